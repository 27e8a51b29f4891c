"""Short trainings of every model on CUDA, against the CPU. Each check raises AssertionError, or says what it found.

They need only Python's standard library, as they also run from a bundle on a machine with nothing else.
"""

import json
import os
import subprocess

STEPS = 20

CLASSIFIER = """
train.model = classifier { body = mlp { hidden = { 33, 16 }, activation = "gelu", dropout = 0.1 } }
train.data = synthetic { shape = { 9, 5 }, classes = 7, examples = 200 } | shuffle {} | batch { size = 24 }
train.eval_data = synthetic { shape = { 9, 5 }, classes = 7, examples = 50 } | batch { size = 16 }
"""
LANGUAGE_MODEL = """
train.model = language_model { width = 16, dropout = 0.1, body = transformer { layers = 2 } }
attention.heads, attention.dropout, block.dropout = 2, 0.1, 0.1
train.data = synthetic { shape = { 19 }, vocab_size = 37, examples = 60 } | shuffle {} | batch { size = 2 }
train.eval_data = synthetic { shape = { 19 }, vocab_size = 37, examples = 5 } | batch { size = 3 }
"""
VGG = """
train.model = classifier {
  body = vgg { channels = { 3, 4 }, layers = { 1, 2 }, pooled_size = 3, hidden = { 9 } },
}
vgg.hidden_init = scaled_normal {}
train.data = synthetic { shape = { 9, 8, 3 }, classes = 7, examples = 60 } | shuffle {} | batch { size = 4 }
train.eval_data = synthetic { shape = { 9, 8, 3 }, classes = 7, examples = 5 } | batch { size = 3 }
"""
EXPERTS = """
transformer.layers, block.feed_forward = 1, mixture_of_experts { experts = 3, hidden = 10 }
router.group_size, router.batch_priority, router.capacity_factor, router.noise = 38, true, 0.9, 1
router.importance_weight, router.load_weight, router.switch_weight, train.accumulate = 0.1, 0.1, 0.1, 2
"""
# The tasks' sets differ in length, and no batch size divides one.
MULTITASK = """
CLS_EVAL, DET_EVAL = 5, 3
local body = shared(transformer { layers = 1 })
attention.heads, block.dropout, block.feed_forward = 2, 0.1, mixture_of_experts { experts = 4, hidden = 8 }
router.noise, router.importance_weight, router.load_weight = 1, 0.01, 0.01
local function vision(size, output)
  return vision_transformer { patches = patch_embedding { size = size, width = 8 }, body = body, output = output }
end
train.model = multitask { body = body, tasks = {
  task { name = "cls", router = router { k = 1 }, model = classifier { body = vision(3, "mean") } },
  task { name = "det", router = router { k = 2 }, weight = 0.5, model = detector { body = vision(4, "patches") } },
} }
local function things(count) return synthetic { shape = { 6, 6 }, classes = 3, examples = count } end
local function tasks(cls, det, cls_batch, det_batch)
  local objects = things(det) | scenes { size = 12, min_side = 4, max_side = 8 }
    | cell_targets { size = { 3, 3 }, mask_size = 4 }
  return by_task { tasks = {
    task_data { name = "cls", data = things(cls) | shuffle {} | batch { size = cls_batch } },
    task_data { name = "det", data = objects | shuffle {} | batch { size = det_batch } | prefetch {} },
  } }
end
train.data, train.eval_data = tasks(23, 9, 6, 4), tasks(11, 20, CLS_EVAL, DET_EVAL)
train.hooks = { adaptive_experts { every = 2, patience = 0, max_k = 3, batches = 2, data = tasks(7, 5, 2, 2) } }
"""
# Batches of several shapes, most of them padded.
PAIRS = """
train.data = parallel_text { files = "pairs.tsv", joint_vocabulary = true }
  | shuffle {} | batch { size = 24, unit = "tokens", bucket_width = 3 }
train.eval_data = parallel_text { files = "pairs.tsv" } | batch { size = 9 }
"""
TRANSLATION = """
train.model = encoder_decoder {
  width = 16, dropout = 0.1, tie_embeddings = true, scale_embeddings = true, positions = "sinusoidal_halves",
  encoder = transformer { layers = 1 },
  decoder = transformer { layers = 1, block = block { cross_attention = attention {} } },
}
attention.heads, attention.dropout, block.dropout, cross_entropy.label_smoothing = 2, 0.1, 0.1, 0.1
train.optimizer = sgd { lr = 0.1, momentum = 0.9 }
"""
T5 = """
include "t5/model_1_1.lua"
WIDTH, HEADS, HEAD_WIDTH, HIDDEN, LAYERS, VOCAB, BUCKETS, MAX_DISTANCE, Z_LOSS = 8, 2, 6, 12, 1, 19, 8, 6, 0.01
train.optimizer = adafactor { lr = 0.01 }
"""
# Large and small tables take turns, and their rows divide by no mesh. The evaluation ends with one example.
RANKING = """
synthetic_ranking.vocab_sizes, synthetic_ranking.multi_hot_sizes = { 301, 3, 17, 9, 55 }, { 3, 2, 1, 1, 4 }
train.data = synthetic_ranking { examples = 90 } | shuffle {} | batch { size = 13 }
train.eval_data = synthetic_ranking { examples = 23 } | batch { size = 11 }
train.model = dlrm {
  embeddings = embedding_tables { width = 4, split_above = 10 }, bottom_mlp = { 6, 4 }, top_mlp = { 8, 1 },
}
train.optimizer = sgd { lr = 0.1 }
train.optimizer_groups = { group { match = { "embeddings" }, optimizer = lazy_adam { lr = 0.02, epsilon = 1e-4 } } }
train.accumulate, train.clip_norm = 2, 0.2
"""
DISTILL = """
TEACHING = false
local teacher = language_model { width = 24, dropout = 0.1, body = transformer { layers = 1 } }
local student = language_model { width = 16, dropout = 0.1, body = transformer { layers = 1 } }
train.model = TEACHING and teacher or distill { teacher = teacher, teacher_checkpoint = "teacher", student = student }
train.data = synthetic { shape = { 9 }, vocab_size = 37, examples = 60 } | shuffle {} | batch { size = 4 }
train.eval_data = synthetic { shape = { 9 }, vocab_size = 37, examples = 5 } | batch { size = 3 }
attention.heads, train.optimizer = 2, sgd { lr = 0.05, momentum = 0.9 }
"""
MODELS = {
    "distill": DISTILL,
    "table_model": RANKING
    + "train.model = table_model { body = mlp { hidden = { 9 } }, l2_weight = 15 }\n"
    + "train.optimizer_groups, train.accumulate = {}, 1",
    "dlrm": RANKING,
    "translation": PAIRS + TRANSLATION,
    "t5": PAIRS + T5,
    "multitask": MULTITASK + "train.optimizer = sgd { lr = 0.1, momentum = 0.9 }",
    "experts": LANGUAGE_MODEL + EXPERTS,
    "classifier": CLASSIFIER + "adamw.lr = cosine { peak = 0.01, warmup = 3 }\ntrain.moving_average = 0.9",
    "classifier_sgd": CLASSIFIER + "train.optimizer = sgd { lr = 0.1, momentum = 0.9 }\ntrain.accumulate = 2",
    "vgg": VGG + "train.optimizer = sgd { lr = 0.05, momentum = 0.9 }",
    "language_model": LANGUAGE_MODEL + "train.clip_norm = 1",
    "language_model_adagrad": LANGUAGE_MODEL + "train.optimizer = adagrad { lr = 0.05, initial_sum = 0.01 }",
}
# A larger epsilon keeps Adam from blowing up rounding noise, where a gradient is zero, into whole steps.
ZOO = """
include "hap.lua"
LAYERS, WIDTH, HEADS, EXPERTS, BATCH, VOCAB, LR, adamw.epsilon = 2, 4, 2, 3, 2, 11, 2e-3, 1e-4
SEQLEN = 4
if MODEL:sub(1, 1) == "T" then
  train.eval_data = synthetic { shape = { 4, 4 }, axes = { "length", "embed" }, examples = 3 } | batch { size = 2 }
end
"""
DESIGNS = {
    "T": ("mlp", "mlp2", "transformer", "moe"),
    "R": ("transformer", "moe", "switch"),
    "V": ("transformer", "moe", "switch", "vgg"),
}
MODELS |= {task + design: f'{ZOO}MODEL = "{task}{design}"' for task in DESIGNS for design in DESIGNS[task]}
# A factor that lands on the other side of a rounding moves a 16-bit result far more than a 32-bit one.
TOLERANCES = {"fp32": 1e-4, "tf32": 5e-3, "fp16": 5e-3, "bf16": 1e-2}


def write_pairs(folder):
    def sentence(first, length):
        return " ".join(f"w{(first + 3 * i) % 11}" for i in range(length))

    lines = [f"{sentence(n, 1 + n % 7)}\t{sentence(2 * n, 1 + n * n % 5)}\n" for n in range(23)]
    (folder / "pairs.tsv").write_text("".join(lines))


class Trainer:
    """Trains one of the models in subfolders of `folder`. `limit` gives the seconds that a training may take."""

    def __init__(self, binary, folder, model, env=None, limit=lambda: 300):
        self.binary, self.folder, self.env, self.limit = binary, folder, env or os.environ, limit
        write_pairs(folder)
        (folder / "model.lua").write_text(f"{MODELS[model]}\ntrain.steps, train.log_every = {STEPS}, 1\n")
        if model == "distill":
            self.train("teacher", "cpu", "TEACHING=true")

    def train(self, run, device, *args):
        command = [self.binary, "train", "model.lua", f"train.device={device}", "-o", run, "--json", "--quiet", *args]
        options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
        result = subprocess.run(command, timeout=self.limit(), **options)
        assert result.returncode == 0, result.stderr
        assert json.loads(result.stdout)["device"] == device
        return [json.loads(line)["loss"] for line in (self.folder / run / "metrics.jsonl").read_text().splitlines()]

    def checkpoint(self, run):
        return max((self.folder / run).glob("checkpoints/*.h5")).read_bytes()


def compare(losses, expected, tolerance):
    assert len(losses) == len(expected) == STEPS + 1
    worst = max(abs(a - b) for a, b in zip(losses, expected, strict=True))
    assert worst <= tolerance, f"the losses differ by {worst:.1e}"
    return f"losses within {worst:.1e}"


def follows_the_cpu(trainer, precision="fp32"):
    losses = (trainer.train(device, device, f"train.precision={precision}") for device in ("cuda", "cpu"))
    return compare(*losses, TOLERANCES[precision])


def resumes_to_the_same_bits(trainer, precision="fp32"):
    setting = f"train.precision={precision}"
    whole = trainer.train("whole", "cuda", setting)
    trainer.train("stopped", "cuda", setting, "--stop-at", "7")
    assert trainer.train("stopped", "cuda", setting) == whole, "the losses differ"
    assert trainer.checkpoint("stopped") == trainer.checkpoint("whole"), "the checkpoints differ"
    return "same bits"


def resumes_on_the_other_device(trainer):
    trainer.train("moved", "cuda", "--stop-at", "7")
    trainer.train("moved", "cpu", "--stop-at", "13")
    return compare(trainer.train("moved", "cuda"), trainer.train("cpu", "cpu"), TOLERANCES["fp32"])
