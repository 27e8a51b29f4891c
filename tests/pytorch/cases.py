"""Small runs whose losses, gradients and updates must match PyTorch's. make_fixtures.py records PyTorch's side."""

import struct

import h5py
import numpy as np

STEPS = 5
TEXT = "the quick brown fox jumps over the lazy dog, then naps; the dog does not mind at all.\n" * 3
LENGTH = 19
BATCH = 2

_random = np.random.RandomState(0)  # The legacy generator's numbers never change.
IMAGES = _random.randint(256, size=(4 * BATCH * STEPS, 3, 4)).astype(np.uint8)
PHOTOS = np.random.RandomState(1).randint(256, size=(len(IMAGES), 13, 10, 3)).astype(np.uint8)
LABELS = (np.arange(len(IMAGES)) * 7 % 5).astype(np.uint8)

PICTURES = f'train.data = idx {{ images = "images", labels = "labels" }} | batch {{ size = {2 * BATCH} }}\n'
PROSE = (
    f'train.data = text {{ file = "text", tokenizer = bytes {{}}, length = {LENGTH} }} | batch {{ size = {BATCH} }}\n'
)


def classifier(activation, rest):
    body = f'mlp {{ hidden = {{ 9, 7 }}, activation = "{activation}" }}'
    return f"{PICTURES}train.model = classifier {{ body = {body} }}\n{rest}"


def language_model(rest):
    body = "transformer { layers = 2, block = block { attention = attention { heads = 2 } } }"
    return f"{PROSE}train.model = language_model {{ width = 6, body = {body} }}\nfeed_forward.hidden = 10\n{rest}"


# The tutorial's modules, which gimlet finds among its own configs.
LLAMA = """require "llama.model"
train.model = llama { width = 16, layers = 2, block = llama_block { heads = 4, kv_heads = 2, hidden = 10, base = 50 } }
"""

# Broadcasting, sums, slices and a loss of its own, for their gradients.
MODULE = """
define { name = "mixer", kind = "layer", doc = "Mixes.", apply = function(_, x)
  local h = ops.linear("up", x, { "mlp", 6 })
  h = h - ops.mean(h, { axis = -1, keep = true })
  h = h / ops.sqrt(ops.sum(h ^ 2, { axis = 2, keep = true }) + 0.1)
  h = h * ops.parameter("gain", { h:axis(-1) }, { normal = 1 })
  return ops.concat(ops.softmax(ops.slice(h, { to = 4 })), ops.log(1 + ops.exp(ops.slice(h, { from = 3 }))))
end }
define { name = "focal", kind = "loss", doc = "Focal.", apply = function(_, logits, target)
  local log_p = ops.pick(ops.log_softmax(logits), target)
  return -(1 - ops.exp(log_p)) ^ 1.5 * log_p
end }
"""
MIXER = 'require "mixer"\ntrain.model = classifier { body = mixer {}, loss = focal {} }\n'

VGG = """vgg {
  channels = { 4, 5 }, layers = { 2, 1 }, pooled_size = 4, hidden = { 6 }, dropout = 0, hidden_init = scaled_normal {},
}"""
IMAGE_LAYERS = """sequential { layers = {
  conv { channels = 4, size = 4, stride = 2, padding = 2, activation = "tanh" },
  max_pool { size = 3, stride = 1, padding = 1 },
  conv { channels = 5, size = 2, bias = false, activation = "gelu" },
  average_pool { size = 3, stride = 1, padding = 1 },
  adaptive_average_pool { size = 4 },
  patch_embedding { size = 2, overlap = 2, width = 3 },
} }"""


def photo_classifier(body):
    data = PICTURES.replace('"images"', '"photos"')
    return f"{data}train.model = classifier {{ body = {body} }}\ntrain.optimizer = sgd {{ lr = 0.1, momentum = 0.9 }}"


# The keys' biases have no gradient but rounding noise, which Adam and Adagrad would blow up into whole steps. The
# language models therefore get a large epsilon.
CASES = {
    "mlp_adamw": classifier("relu", "train.optimizer = adamw { lr = cosine { peak = 0.05 }, weight_decay = 0.1 }"),
    "mlp_momentum": classifier("tanh", "train.optimizer = sgd { lr = 0.2, momentum = 0.9, weight_decay = 0.01 }"),
    "mlp_nesterov": classifier(
        "silu", "train.optimizer = sgd { lr = 0.2, momentum = 0.8, nesterov = true }\ntrain.accumulate = 2"
    ),
    "mlp_adagrad": classifier("sigmoid", "train.optimizer = adagrad { lr = 0.3, initial_sum = 0.1 }"),
    "mlp_adafactor": classifier(
        "tanh",
        "train.optimizer = adafactor { lr = 0.1, min_dim_size_to_factor = 1, clipping_threshold = 1.1,\n"
        "  weight_decay_rate = 0.2, weight_decay_rate_lr_exponent = 1 }",
    ),
    "mlp_groups": classifier(
        "gelu_tanh",
        'train.optimizer = sgd { lr = 0.5 }\ntrain.freeze = { "body/1" }\ntrain.clip_norm = 0.3\n'
        'train.optimizer_groups = { group { match = { "*/bias" }, optimizer = adamw { lr = 0.05 } } }',
    ),
    "lm_adamw": language_model("train.optimizer = adamw { lr = 0.01, epsilon = 1e-3 }\ntrain.clip_norm = 1"),
    "lm_adagrad": language_model("train.optimizer = adagrad { lr = 0.02, epsilon = 1e-2 }\ntrain.clip_norm = 1"),
    "lm_tied_sgd": language_model("train.optimizer = sgd { lr = 0.2 }\nlanguage_model.tie_embeddings = true"),
    "vgg": photo_classifier(VGG),
    "image_layers": photo_classifier(IMAGE_LAYERS),
    "lua_llama": f"{PROSE}{LLAMA}train.optimizer = sgd {{ lr = 0.05, momentum = 0.9 }}",
    "lua_focal": f"{PICTURES}{MIXER}train.optimizer = sgd {{ lr = 0.2 }}",
}

# One step at a rate of zero leaves the initial weights, with the gradient as the velocity.
PROBE = [
    "train.optimizer=sgd{lr=0,momentum=0.5}",
    "train.optimizer_groups=[]",
    "train.freeze=[]",
    "train.clip_norm=0",
    "train.accumulate=1",
    "train.steps=1",
]


def write_case(folder, name):
    (folder / "images").write_bytes(struct.pack(">4I", 0x803, *IMAGES.shape) + IMAGES.tobytes())
    (folder / "photos").write_bytes(struct.pack(">5I", 0x804, *PHOTOS.shape) + PHOTOS.tobytes())
    (folder / "labels").write_bytes(struct.pack(">2I", 0x801, len(LABELS)) + LABELS.tobytes())
    (folder / "mixer.lua").write_text(MODULE)
    (folder / "text").write_text(TEXT)
    (folder / "case.lua").write_text(f"train.steps = {STEPS}\ntrain.log_every = 1\n{CASES[name]}\n")


def read_arrays(run, group):
    """The arrays below a group of a run's newest checkpoint, by path."""
    arrays = {}

    def collect(path, item):
        if isinstance(item, h5py.Dataset):
            arrays[path] = item[()]

    with h5py.File(max(run.glob("checkpoints/*.h5"))) as checkpoint:
        checkpoint[group].visititems(collect)
    return arrays
