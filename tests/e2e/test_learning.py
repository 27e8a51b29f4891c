"""Models, schedules, accumulation and parameter groups, through the real binary."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from pytorch.cases import read_arrays

CLASSIFIER = """
train.model = classifier { body = mlp { hidden = { 8, 8 }, dropout = 0.2 } }
train.data = synthetic { shape = { 8 }, classes = 3, examples = 40 } | shuffle {} | batch { size = 12 }
train.steps, train.log_every = 6, 1
"""
LANGUAGE_MODEL = """
train.model = language_model { width = 8, dropout = 0.1, body = transformer { layers = 2 } }
attention.heads, attention.dropout, block.dropout = 2, 0.1, 0.1
train.data = synthetic { shape = { 7 }, vocab_size = 11, examples = 40 } | shuffle {} | batch { size = 12 }
train.steps, train.log_every = 6, 1
"""


def train(gimlet, config, *overrides, run="run"):
    gimlet("train", gimlet.write("config.lua", config), *overrides, "-o", run)
    return gimlet.folder / run


def logged(run, name):
    return [json.loads(line)[name] for line in (run / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0.25", [0.25] * 6),
        ("constant{value=0.5}", [0.5] * 6),
        ("cosine{peak=1,warmup=2}", [0.5, 1, 1, (1 + math.sqrt(0.5)) / 2, 0.5, (1 - math.sqrt(0.5)) / 2]),
        ("cosine{peak=1,final=0.2,steps=2}", [1, 0.6, 0.2, 0.2, 0.2, 0.2]),
        ("cosine{peak=1,warmup=10}", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
        ("linear_decay{peak=1,warmup=1}", [1, 1, 0.8, 0.6, 0.4, 0.2]),
        ("exponential_decay{peak=1,warmup=1,factor=0.5,every=2}", [1, 1, 1, 0.5, 0.5, 0.25]),
        ("inverse_sqrt{peak=1,warmup=2}", [0.5, 1, *(math.sqrt(2 / step) for step in range(3, 7))]),
        ("inverse_sqrt{peak=1,warmup=4,initial=0.2}", [0.4, 0.6, 0.8, 1, math.sqrt(4 / 5), math.sqrt(4 / 6)]),
        ("noam{scale=2,width=16,warmup=4}", [1 / 16, 2 / 16, 3 / 16, 4 / 16, 0.5 / math.sqrt(5), 0.5 / math.sqrt(6)]),
        ("rsqrt_decay{scale=2,warmup=3}", [*[2 / math.sqrt(3)] * 4, 1, 2 / math.sqrt(5)]),
        ("cosine_annealing{peak=1,warmup=2,final=0.2}", [0, 0.5, 0.8, 0.6, 0.4, 0.6 - 0.2 * math.sqrt(3)]),
        ("paced{schedule=exponential_decay{peak=1,factor=0.5},delay=1,every=2}", [1, 1, 1, 0.5, 0.5, 0.25]),
        ("paced{schedule=linear_decay{peak=1},every=2,minimum=0.5}", [1, 1, 2 / 3, 2 / 3, 0.5, 0.5]),
        ("piecewise{values={1,0.1,0.01},boundaries={2,5}}", [1, 1, 0.1, 0.1, 0.1, 0.01]),
    ],
)
def test_schedules(gimlet, schedule, expected):
    run = train(gimlet, CLASSIFIER, f"train.optimizer=sgd{{lr={schedule}}}")
    assert logged(run, "lr") == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("form", ["pytorch", "keras"])
def test_where_adam_adds_epsilon(gimlet, form):
    optimizer = f'train.optimizer=adamw{{lr=0.1,epsilon=0.01,epsilon_form="{form}",weight_decay=0}}'
    before = read_arrays(train(gimlet, CLASSIFIER, optimizer, "train.steps=1"), "params")
    run = train(gimlet, CLASSIFIER, optimizer, "train.steps=2")
    state, root_bias = read_arrays(run, "optimizer"), math.sqrt(1 - 0.999**2)
    for path, weight in read_arrays(run, "params").items():
        mean, root = state[f"{path}/mean"] / (1 - 0.9**2), np.sqrt(state[f"{path}/mean_square"])
        step = root_bias * mean / (root + 0.01) if form == "keras" else mean / (root / root_bias + 0.01)
        np.testing.assert_allclose(weight, before[path] - 0.1 * step, atol=1e-6)


@pytest.mark.parametrize("config", [CLASSIFIER, LANGUAGE_MODEL])
def test_accumulation_equals_one_large_batch_with_dropout_and_clipping(gimlet, config):
    # Steps as large as the embeddings themselves would amplify rounding from one step to the next.
    common = ["train.optimizer=sgd{lr=0.03}", "train.clip_norm=0.1"]
    whole = train(gimlet, config, *common, run="whole")
    parts = train(gimlet, config, *common, "batch.size=4", "train.accumulate=3", run="parts")
    for name in ("loss", "grad_norm"):
        assert logged(parts, name) == pytest.approx(logged(whole, name), rel=1e-5)
    assert min(logged(whole, "grad_norm")) > 0.1
    weights = read_arrays(whole, "params")
    for path, array in read_arrays(parts, "params").items():
        np.testing.assert_allclose(array, weights[path], atol=1e-6)


def test_dropout_acts_only_in_training(gimlet):
    common = ["adamw.lr=0", "train.eval_data=synthetic{shape={8},classes=3,examples=20}|batch{size=7}"]
    dropped = logged(train(gimlet, CLASSIFIER, *common, run="dropped"), "loss")
    plain = logged(train(gimlet, CLASSIFIER, *common, "mlp.dropout=0", run="plain"), "loss")
    assert dropped[0] != plain[0]
    assert dropped[-1] == plain[-1]


def test_the_moving_average_follows_its_formula(gimlet):
    shadow = None
    for step in range(1, 7):
        gimlet("train", gimlet.write("c.lua", CLASSIFIER), "train.moving_average=0.3", "--stop-at", step, "-o", "run")
        weight = read_arrays(gimlet.folder / "run", "params")["head/weight"]
        decay = min(0.3, (1 + step) / (10 + step))
        shadow = weight if shadow is None else decay * shadow + (1 - decay) * weight
        np.testing.assert_allclose(read_arrays(gimlet.folder / "run", "average")["head/weight"], shadow, atol=1e-7)


def test_the_seed_decides_the_weights_and_other_layers_do_not(gimlet):
    def first_layer(run, *overrides):
        return read_arrays(train(gimlet, CLASSIFIER, "adamw.lr=0", *overrides, run=run), "params")["body/1/weight"]

    weight = first_layer("a")
    assert np.array_equal(weight, first_layer("b", "mlp.hidden=[8,3,5]", "train.threads=3"))
    assert not np.array_equal(weight, first_layer("c", "train.seed=1"))


def test_a_shared_block_has_one_set_of_parameters(gimlet):
    config = gimlet.write("c.lua", LANGUAGE_MODEL.replace("layers = 2", "layers = 3, block = shared(block {})"))
    one = gimlet.json("plan", gimlet.write("one.lua", LANGUAGE_MODEL), "transformer.layers=1")
    three = gimlet.json("plan", config)
    assert three["parameters"] == one["parameters"]
    assert three["flops_per_step"] > 2 * one["flops_per_step"]


@pytest.mark.parametrize(
    ("config", "override", "message"),
    [
        (CLASSIFIER, 'train.freeze=["body/1/wieght"]', "did you mean 'body/1/weight'"),
        (CLASSIFIER, 'train.freeze=["*"]', "no parameter is left to train"),
        (CLASSIFIER, 'train.optimizer_groups=[group{match={"tail"},optimizer=sgd{}}]', '"tail" matches no parameter'),
        (
            CLASSIFIER + 'train.freeze = { "head" }',
            'train.optimizer_groups=[group{match={"head/*"},optimizer=sgd{}}]',
            "frozen or in an earlier group",
        ),
        (CLASSIFIER, "train.optimizer=sgd{nesterov=true}", "needs a momentum"),
        (CLASSIFIER, "adamw.lr=piecewise{values={1},boundaries={2}}", "expected 2 values"),
        (CLASSIFIER, "train.model=language_model{width=4,body=mlp{hidden={4}}}", "needs sequences of tokens"),
        (LANGUAGE_MODEL, "train.model=classifier{}", "needs real inputs with one class each"),
        (LANGUAGE_MODEL, "attention.heads=3", "3 heads do not divide the width, 8"),
        (LANGUAGE_MODEL, "block.feed_forward=mlp{hidden={5}}", "train.model.body.block: add:"),
    ],
)
def test_faults_are_found_before_anything_is_written(gimlet, config, override, message):
    assert message in gimlet.error("train", gimlet.write("c.lua", config), override, "-o", "run")
    assert not (gimlet.folder / "run").exists()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("mlp", 235_146),
        ("lm-tiny", 236_928),
        ("lm-wide", 26_858_496),
        ("vgg", 814_122),
        ("switch", 3_694_080),
        ("dlrm", 83_791_809),
    ],
)
def test_benchmarks_have_as_many_parameters_as_their_pytorch_twins(gimlet, root, name, parameters):
    assert gimlet.json("plan", root / f"configs/bench/{name}.lua")["parameters"] == parameters


def test_an_unknown_instruction_set_is_refused(gimlet):
    error = gimlet.error("plan", gimlet.write("c.lua", CLASSIFIER), env={"GIMLET_ISA": "sse9"}, status=1)
    assert "GIMLET_ISA is 'sse9'" in error


@pytest.mark.full_size
@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").exists(), reason="dataset-fashion-mnist is absent")
def test_fashion_mnist_reaches_89_percent(gimlet, root):
    assert gimlet.json("train", root / "configs/fashion_mnist.lua")["eval"]["accuracy"] >= 0.89


def test_the_bits_do_not_depend_on_which_threads_get_to_run(gimlet, root):
    """Confined to one core the threads take turns; with OMP_THREAD_LIMIT there is no team at all."""
    core = min(os.sched_getaffinity(0))
    ways = {
        "free": {},
        "confined": {"preexec_fn": lambda: os.sched_setaffinity(0, {core})},
        "alone": {"env": {"OMP_THREAD_LIMIT": "1"}},
    }
    for run, options in ways.items():
        gimlet(
            "train", root / "configs/bench/lm-tiny.lua", "STEPS=4", "LAYERS=1", "train.threads=2", "-o", run, **options
        )
    assert len({(gimlet.folder / run / "checkpoints/step-00000004.h5").read_bytes() for run in ways}) == 1
