"""An experiment drawn at random, stopped at steps drawn at random, ends with the bytes of an unbroken run.

GIMLET_TEST_RESUMES says how many.
"""

import os
import random

import pytest
from record_files import as_text
from runs import TEXT, assert_same_run, write_idx

TRANSFORMER = "transformer { layers = 1, block = block { dropout = 0.1, attention = attention { heads = 2 }, %s } }"
TRANSLATOR = (
    f"encoder_decoder {{ width = 8, encoder = {TRANSFORMER % ''}, "
    f"decoder = {TRANSFORMER % 'cross_attention = attention { heads = 2 }'} }}"
)


# Each of these writes its files, and gives a model, a source, and stages that may follow it.


def images(gimlet, draw):
    write_idx(gimlet, "a", draw.randint(6, 20))
    stages = ["random_flip {}", "random_crop { padding = 1 }", "subset { from = 0.2, scatter = true }"]
    model = "classifier { body = mlp { hidden = { 4 }, dropout = 0.2 } }"
    return model, 'idx { images = "a-images", labels = "a-labels" }', stages


def text(gimlet, draw):
    gimlet.write("text.txt", TEXT * 2)
    experts = draw.choice(["", "feed_forward = mixture_of_experts { experts = 3, hidden = 4 }"])
    windows = f'text {{ file = "text.txt", length = 9, stride = {draw.randint(5, 9)} }}'
    source = draw.choice([windows, 'corpus { file = "text.txt", length = 3 }'])
    return f"language_model {{ width = 8, body = {TRANSFORMER % experts} }}", source, []


def spans(gimlet, draw):
    gimlet.write("text.txt", TEXT)
    return TRANSLATOR, f'text {{ file = "text.txt", length = {draw.randint(9, 15)} }} | span_corruption {{}}', []


def pairs(gimlet, draw):
    def sentence():
        return " ".join(draw.choices("abcde", k=draw.randint(1, 6)))

    for name in "ab":
        gimlet.write(f"{name}.tsv", as_text([sentence(), sentence()] for _ in range(draw.randint(4, 12))))
    return TRANSLATOR, 'parallel_text { files = "a.tsv,b.tsv" }', []


def clicks(gimlet, draw):
    def row():
        return [draw.choice("01"), str(draw.randrange(99)), *(f"{draw.getrandbits(32):08x}" for _ in range(8))]

    for name in "ab":
        gimlet.write(f"{name}.tsv", as_text(row() for _ in range(draw.randint(10, 30))))
    settings = (
        f"dense_features = 1, vocab_sizes = {{ {'9, ' * 8}}}, buffer_bytes = {draw.choice([1024, 1500, 1 << 20])}"
    )
    model = "dlrm { embeddings = embedding_tables { width = 4 }, bottom_mlp = { 4 }, top_mlp = { 1 } }"
    return model, f'criteo {{ files = "?.tsv", {settings} }}', []


def table(gimlet, draw):
    rows = [[f"{draw.random():.3f}", "uv"[i % 2], "abc"[i % 3]] for i in range(draw.randint(12, 30))]
    gimlet.write("a.csv", as_text([["n", "c", "label"], *rows], ","))
    return "table_model { l2_weight = 0.1 }", 'tabular { files = "a.csv", label = "label" }', []


def draw_optimizer(draw):
    schedule = draw.choice(
        [
            "0.01",
            "cosine { peak = 0.02, warmup = 2 }",
            "exponential_decay { peak = 0.02, factor = 0.5, every = 3 }",
            "paced { schedule = inverse_sqrt { peak = 0.02, warmup = 2 }, delay = 1, every = 2 }",
        ]
    )
    rule = draw.choice(
        [
            "sgd {",
            "sgd { momentum = 0.9, nesterov = true,",
            "adamw {",
            "lazy_adam {",
            "adagrad {",
            "adafactor { min_dim_size_to_factor = 2, beta1 = 0.5,",
        ]
    )
    return f"{rule} lr = {schedule} }}"


def draw_pipeline(draw, source, stages, has_lengths):
    if not source.startswith("corpus"):  # Its rows continue from batch to batch.
        stages = [*stages, draw.choice(["shuffle {}", "shuffle {}", "shuffle { window = 3 }"])]
    size = f"size = {draw.randint(1, 6)}"
    if has_lengths and draw.random() < 0.7:
        size = f'size = {draw.randint(8, 24)}, unit = "tokens", bucket_window = {draw.randint(2, 30)}'
    chosen = draw.sample(stages, draw.randint(0, len(stages)))
    chosen.sort(key=lambda stage: not stage.startswith("subset"))  # It may not follow a shuffle.
    batch = f"batch {{ {size}, passes = {draw.choice([0, 0, 2, 3])} }}"
    return " | ".join([source, *chosen, batch, *draw.choice([[], ["prefetch { batches = 3 }"]])])


def draw_config(gimlet, draw, family):
    model, source, stages = family(gimlet, draw)
    hooks = draw.choice(["", "", "early_stopping { evaluations = 2, min_improvement = 0.05 }"])
    choices = {
        "model": [model],
        "data": [draw_pipeline(draw, source, stages, family is pairs)],
        "eval_data": [f"{source} | batch {{ size = 8 }}"],
        "optimizer": [draw_optimizer(draw)],
        "optimizer_groups": ["{}", f'{{ group {{ match = {{ "*bias" }}, optimizer = {draw_optimizer(draw)} }} }}'],
        "hooks": [f"{{ {hooks} }}"],
        "precision": ['"fp32"', '"fp32"', '"bf16"', '"fp16"'],
        "accumulate": [1, 1, 2, 3],
        "clip_norm": [0, 0.5],
        "moving_average": [0, 0.9],
        "steps": range(6, 16),
        "seed": range(100),
        "log_every": range(5),
        "eval_every": range(1, 4) if hooks else range(6),
        "checkpoint_every": [0, 0, 4, 7],
        "keep": range(3),
        "threads": [1],
    }
    return "".join(f"train.{name} = {draw.choice(values)}\n" for name, values in choices.items())


@pytest.mark.parametrize("seed", range(int(os.environ.get("GIMLET_TEST_RESUMES", 18))))
def test_any_stop_point_resumes(gimlet, seed):
    draw, families = random.Random(seed), [images, text, spans, pairs, clicks, table]
    config = draw_config(gimlet, draw, families[seed % len(families)])
    print(config)
    gimlet.write("drawn.lua", config)
    unbroken = gimlet.json("train", "drawn.lua", "-o", "unbroken")
    assert unbroken["status"] in ("finished", "early_stopped")
    steps = range(1, unbroken["step"])
    for step in sorted(draw.sample(steps, min(len(steps), 2))):
        stopped = gimlet.json("train", "drawn.lua", "-o", "run", "--stop-at", step)
        assert (stopped["status"], stopped["step"]) == ("stopped", step)
    resumed = gimlet.json("train", "drawn.lua", "-o", "run")
    for key in "status", "step", "train", "eval":
        assert resumed[key] == unbroken[key]
    assert_same_run(gimlet.folder / "run", gimlet.folder / "unbroken")
