"""Small ranking runs that must match PyTorch's. make_ranking_fixtures.py records PyTorch's side."""

from itertools import count

import numpy as np

STEPS, BATCH, EVAL_EXAMPLES, NUMBERS = 5, 6, 45, 3
ROWS, BAGS = [23, 4, 40, 7], [3, 2, 1, 5]
SPLIT_ABOVE = 10

DCN = "multi_layer_dcn { layers = 2, rank = 3, init = truncated_normal { deviation = 0.3 } }"
# The widths, the pooling, the rest of the model, the optimizer of the tables, and more statements.
CASES = {
    "dlrm_dot": ([4, 4, 4, 4], "mean", "", "sgd { lr = 0.5 }", ""),
    "dlrm_cross": ([4, 4, 4, 4], "sum", "interaction = cross {}", "adagrad { lr = 0.1, initial_sum = 0.1 }", ""),
    "dlrm_dcn": (
        [2, 5, 3, 5],
        "mean",
        f"interaction = {DCN}, concat_dense = false",
        "lazy_adam { lr = 0.05, epsilon = 1e-4 }",
        "train.accumulate, train.clip_norm = 2, 0.3",
    ),
}


def lua_list(numbers):
    return "{ " + ", ".join(map(str, numbers)) + " }"


def write_case(folder, name):
    widths, pooling, model, optimizer, rest = CASES[name]
    (folder / "case.lua").write_text(f"""
synthetic_ranking.vocab_sizes, synthetic_ranking.multi_hot_sizes = {lua_list(ROWS)}, {lua_list(BAGS)}
synthetic_ranking.dense_features = {NUMBERS}
train.data = synthetic_ranking {{}} | batch {{ size = {BATCH} }}
train.eval_data = synthetic_ranking {{ examples = {EVAL_EXAMPLES} }} | batch {{ size = 7 }}
train.model = dlrm {{
  embeddings = embedding_tables {{ widths = {lua_list(widths)}, pooling = "{pooling}", split_above = {SPLIT_ABOVE} }},
  bottom_mlp = {{ 6, 4 }}, top_mlp = {{ 8, 1 }}, {model}
}}
train.optimizer = sgd {{ lr = 0.2 }}
train.optimizer_groups = {{ group {{ match = {{ "embeddings" }}, optimizer = {optimizer} }} }}
train.steps, train.log_every, train.threads, train.seed = {STEPS}, 1, 1, 0
{rest}
""")


def _mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def _key_with(key, number):
    return _mix((_mix((key + 0x9E3779B97F4A7C15) % 2**64) + number * 0x9E3779B97F4A7C15) % 2**64)


def _bits(key):
    """The numbers of core/base/random.h, which never change."""
    for index in count():
        x = (index + key) * 0x9E3779B1 % 2**32
        x = ((x ^ x >> 16) + (key >> 32)) * 0x21F0AAAD % 2**32
        x = (x ^ x >> 15) * 0x735A2D97 % 2**32
        yield x ^ x >> 15


def examples(first, size):
    """The numbers, each table's bags, and the labels that synthetic_ranking gives with the seed 0."""
    source = 0
    for byte in b"synthetic_ranking":
        source = _key_with(source, byte)
    keys = [_key_with(source, index) for index in range(first, first + size)]
    numbers = np.array([[(next(bits) >> 8) / 2**24 for _ in range(NUMBERS)] for bits in map(_bits, keys)])
    streams = [_bits(_key_with(key, 0)) for key in keys]
    bags = [
        np.array([[next(bits) * rows >> 32 for _ in range(slots)] for bits in streams])
        for rows, slots in zip(ROWS, BAGS, strict=True)
    ]
    return numbers, bags, numbers.mean(1) >= 0.5
