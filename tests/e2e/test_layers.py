"""The settings of the shared layers: initial weights, the choice of blocks, stochastic depth."""

import math

import numpy as np
import pytest
from pytorch import cases

# With zero weights and no norm, the gradient of a branch's last bias is the share of the examples that took it.
STACK = """
BATCH = 4000
train.model = output_sum { body = transformer { layers = 3, norm = none, block = block { norm = none } } }
attention.heads, attention.init, feed_forward.init = 1, 0, 0
train.data = synthetic { shape = { 3, 2 }, axes = { "length", "embed" } } | batch { size = BATCH }
train.optimizer = sgd { lr = 0, momentum = 0.5 }
train.steps, train.threads = 1, 1
"""
WIDE = """
train.model = classifier { body = mlp { hidden = { 900 } } }
train.data = synthetic { shape = { 100 }, classes = 2 } | batch { size = 1 }
train.optimizer, train.steps = sgd { lr = 0 }, 1
"""


@pytest.mark.parametrize(
    ("law", "deviation", "uniform"),
    [
        ("scaled_uniform{}", 0.1 / math.sqrt(3), True),
        ("scaled_uniform{gain=3^0.5,fan='mean'}", 1 / math.sqrt(500), True),
        ("scaled_normal{gain=2,fan='out'}", 2 / 30, False),
        ("random_uniform{bound=3}", math.sqrt(3), True),
        ("random_normal{deviation=0.5}", 0.5, False),
    ],
)
def test_parameters_start_by_their_law(gimlet, law, deviation, uniform):
    gimlet.write("c.lua", WIDE)
    gimlet("train", "c.lua", f"mlp.init={law}", f"mlp.bias_init={law}", "classifier.head_bias_init=-2", "-o", "run")
    start = cases.read_arrays(gimlet.folder / "run", "params")
    for values, tolerance in (start["body/1/weight"], 0.01), (start["body/1/bias"], 0.1):
        assert values.std() == pytest.approx(deviation, rel=tolerance)
        assert abs(values.mean()) < deviation * tolerance
        assert (abs(values).max() <= deviation * math.sqrt(3) * (1 + 1e-6)) == uniform
    assert list(start["head/bias"]) == [-2, -2]


def test_chosen_layers_take_the_other_block(gimlet):
    gimlet.write("c.lua", STACK + "transformer.layers, transformer.other_block = 7, mlp { hidden = { 2 } }")
    gimlet("train", "c.lua", "BATCH=1", "transformer.other_every=3", "transformer.other_layers=[1]", "-o", "run")
    paths = cases.read_arrays(gimlet.folder / "run", "params")
    assert [i for i in range(1, 8) if f"body/{i}/1/weight" in paths] == [1, 3, 6]
    assert [i for i in range(1, 8) if f"body/{i}/attention/key/weight" in paths] == [2, 4, 5, 7]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["transformer.other_block=block"], "no layer takes it"),
        (["transformer.other_every=2"], "there is no other_block"),
        (["transformer.other_block=block", "transformer.other_layers=[4]"], "there is no layer 4"),
        (["transformer.block=matrix_square"], "each example must be a square matrix"),
        (["train.data=synthetic{shape={3},vocab_size=5}|batch{size=1}"], "needs data with a real input"),
        (
            [
                "train.model.body=vision_transformer{patches=mlp{hidden={2}},body=block}",
                "synthetic.shape=[3]",
                "synthetic.axes=[]",
            ],
            "patch",
        ),
    ],
)
def test_a_stack_that_makes_no_sense_is_refused(gimlet, settings, message):
    gimlet.write("c.lua", STACK)
    assert message in gimlet.error("plan", "c.lua", *settings)


def kept_shares(gimlet, run, *settings):
    """For each layer and each of its two branches."""
    gimlet.write("c.lua", STACK + "block.stochastic_depth = 0.5")
    gimlet("train", "c.lua", *settings, "-o", run)
    velocities = cases.read_arrays(gimlet.folder / run, "optimizer")
    branches = ("attention/output", "feed_forward/down")
    shares = np.array([[velocities[f"body/{i}/{name}/bias/velocity"] for name in branches] for i in (1, 2, 3)])
    assert (shares[..., 0] == shares[..., 1]).all()
    return shares[..., 0]


def test_stochastic_depth_grows_with_the_layer(gimlet):
    shares = kept_shares(gimlet, "plain", "block.rescale_kept=false")
    expected = np.array([[1], [0.75], [0.5]])
    assert abs(shares - expected).max() < 0.03
    assert shares[2, 0] != shares[2, 1]
    np.testing.assert_allclose(kept_shares(gimlet, "rescaled"), shares / expected, rtol=1e-4)
    halves = kept_shares(gimlet, "halves", "block.rescale_kept=false", "BATCH=2000", "train.accumulate=2")
    np.testing.assert_allclose(halves, shares, rtol=1e-6)


def test_stochastic_depth_drops_whole_examples_and_only_in_training(gimlet):
    settings = ["BATCH=1", "block.rescale_kept=false", "synthetic.shape=[50,2]"]
    draws = [kept_shares(gimlet, f"run{seed}", *settings, f"train.seed={seed}") for seed in range(4)]
    assert set(np.round(draws, 5).flat) == {0, 1}

    settings = ["feed_forward.bias_init=1", "train.eval_data=synthetic{shape={3,2},examples=9}|batch{size=9}"]
    with_it, without = (gimlet.json("train", "c.lua", *settings, f"block.stochastic_depth={rate}") for rate in (0.5, 0))
    assert with_it["eval"] == without["eval"]
    assert with_it["train"] != without["train"]


def test_a_tied_head_can_have_a_bias(gimlet):
    gimlet.write(
        "c.lua",
        """train.model = language_model { width = 4, body = block {}, tie_embeddings = true, head_bias = true }
        train.data = synthetic { shape = { 3 }, vocab_size = 7 } | batch { size = 2 }
        train.steps = 1""",
    )
    gimlet("train", "c.lua", "-o", "run")
    weights = cases.read_arrays(gimlet.folder / "run", "params")
    assert "head/weight" not in weights
    assert np.count_nonzero(weights["head/bias"]) == 7
