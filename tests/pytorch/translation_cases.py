"""Small runs of encoder_decoder, T5 and GPT-2, and their data. make_translation_fixtures.py is PyTorch's side."""

import numpy as np

BATCH, LENGTH = 3, 11
START, END, TOKENS = 1, 2, 14  # The last token is <unk>.

_random = np.random.RandomState(2)  # The legacy generator's numbers never change.
SOURCES, TARGETS = (
    [_random.randint(3, TOKENS - 1, size=_random.randint(1, 13)).tolist() for _ in range(6 * BATCH)] for _ in range(2)
)
TEXT = _random.randint(256, size=6 * BATCH * LENGTH).astype(np.uint8).tobytes()

PAIRS = f"""
train.data = parallel_text {{ source = "source", target = "target", tokenizer = words {{ file = "words" }} }}
  | batch {{ size = {BATCH} }}
"""
SGD = "train.optimizer = sgd { lr = 0.05, momentum = 0.9 }\n"
TRANSLATION = f"""{PAIRS}train.model = encoder_decoder {{
  width = 8, scale_embeddings = true, embedding_init = scaled_normal {{}},
  encoder = transformer {{ layers = 2 }},
  decoder = transformer {{ layers = 2, block = block {{ cross_attention = attention {{}} }} }},
  loss = cross_entropy {{ label_smoothing = 0.1 }},
}}
attention.heads, feed_forward.hidden, feed_forward.activation = 2, 10, "relu"
"""
# The heads are wider than the model, the embeddings have spare rows, and the sentences outrun the buckets.
TINY_T5 = f"""WIDTH, HEADS, HEAD_WIDTH, HIDDEN, LAYERS, DECODER_LAYERS = 8, 2, 6, 10, 2, 3
VOCAB, BUCKETS, MAX_DISTANCE, DROPOUT, Z_LOSS = {TOKENS + 2}, 8, 9, 0, 0.01
{PAIRS}{SGD}"""

CASES = {
    # The large epsilon keeps Adam from blowing up rounding noise, as in the other cases.
    "translation_tied": TRANSLATION
    + "encoder_decoder.tie_embeddings, train.clip_norm = true, 1\n"
    + "train.optimizer = adamw { lr = 0.01, epsilon = 1e-3 }",
    "translation_opennmt": TRANSLATION
    + SGD
    + 'encoder_decoder.positions, encoder_decoder.head_bias = "sinusoidal_halves", true',
    "t5_1_0": f'include "t5/model.lua"\n{TINY_T5}',
    "t5_1_1": f'include "t5/model_1_1.lua"\n{TINY_T5}',
    "gpt2": f"""include "gpt2/model.lua"
WIDTH, HEADS, LAYERS, VOCAB, MAX_POSITIONS, DROPOUT = 8, 2, 2, 256, 16, 0
feed_forward.init, attention.init = scaled_normal {{ gain = 2 }}, scaled_normal {{}}
train.data = text {{ file = "text", tokenizer = bytes {{}}, length = {LENGTH} }} | batch {{ size = {BATCH} }}
{SGD}""",
}

# With this loss, the gradient of "loss/factor" is the logits.
LOGITS = """define { name = "logits", kind = "loss", doc = "Shows the logits.", apply = function(_, logits)
  local factor = ops.parameter("factor", { { "example", 3 }, { "length", 16 }, logits:axis(3) }, { constant = 1 })
  for axis = 1, 2 do factor = ops.slice(factor, { axis = axis, to = logits:size(axis) }) end
  local sum = ops.sum(logits * factor)
  return sum, ops.stop_gradient(sum) * 0 + 1
end }
"""


def write_pairs(folder, sources=SOURCES, targets=TARGETS):
    (folder / "words").write_text("<blank>\n<s>\n</s>\n" + "".join(f"w{i}\n" for i in range(3, TOKENS - 1)))
    for name, lines in ("source", sources), ("target", targets):
        (folder / name).write_text("".join(" ".join(f"w{i}" for i in line) + "\n" for line in lines))


def write_case(folder, name):
    write_pairs(folder)
    (folder / "text").write_bytes(TEXT)
    (folder / "case.lua").write_text(f"train.steps, train.log_every = 5, 1\n{CASES[name]}\n")
