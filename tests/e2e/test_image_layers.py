"""Convolution, pooling and VGG. test_pytorch.py and test_named_ops.py check what they compute."""

import math

import numpy as np
import pytest
import runs
from modules import component, train, write


def experiment(gimlet, body, shape="12, 10, 3"):
    data = f"synthetic {{ shape = {{ {shape} }}, classes = 10 }} | batch {{ size = 2 }}"
    gimlet.write("e.lua", f"train.model = classifier {{ body = {body} }}\ntrain.data, train.steps = {data}, 1")
    return "e.lua"


def weights_after(gimlet, *overrides):
    return runs.arrays(runs.checkpoints(train(gimlet, "run", "e.lua", "train.steps=1", *overrides))[-1])


def test_the_default_is_vgg_19(gimlet):
    assert gimlet.json("plan", experiment(gimlet, "vgg {}", "32, 32, 3"))["parameters"] == 139_611_210


def test_vgg_starts_with_its_own_deviations(gimlet):
    experiment(gimlet, "vgg { channels = { 16, 64 }, layers = { 1, 1 }, pooled_size = 2, hidden = { 40 } }", "8, 8")
    found = weights_after(gimlet, "train.optimizer=sgd{lr=0}")
    assert found["params/body/stages/2/1/weight"].std() == pytest.approx(math.sqrt(2 / (9 * 64)), rel=0.03)
    assert found["params/body/hidden/1/weight"].std() == pytest.approx(0.01, rel=0.03)
    assert not any(array.any() for path, array in found.items() if path.endswith("bias"))


def test_the_first_of_equals_gets_the_gradient_of_a_max_pool(gimlet):
    body = """objective = function()
local x = ops.parameter("x", { { "batch", 1 }, { "height", 2 }, { "width", 5 } }, { constant = -1 })
return ops.sum(ops.max_pool(x, { size = 3, stride = 2, padding = 1 })), 1"""
    write(gimlet, component("mine", "model", body), "train.model, train.optimizer = mine {}, sgd { lr = 1 }")
    np.testing.assert_array_equal(-1 - weights_after(gimlet)["params/x"][0], [[1, 1, 0, 1, 0], [0, 0, 0, 0, 0]])


def test_adafactor_knows_the_axes_of_kernels(gimlet):
    layers = "conv { channels = 4 }, conv { channels = 6 }, patch_embedding { size = 2, width = 8 }"
    experiment(gimlet, f"sequential {{ layers = {{ {layers} }} }}")
    found = weights_after(gimlet, "train.optimizer=adafactor{lr=0.1,min_dim_size_to_factor=1}")
    assert all(np.isfinite(array).all() for path, array in found.items() if path.startswith("params/"))
    assert found["params/body/1/bias"].any()


@pytest.mark.parametrize(
    ("body", "shape", "message"),
    [
        ("patch_embedding { size = 4, width = 8 }", "12, 10, 3", "patches of size 4 do not divide images of 12 by 10"),
        ("patch_embedding { size = 2, width = 8, overlap = 3 }", "12, 10", "3 is odd"),
        ("conv { channels = 4, size = 11 }", "12, 10, 3", "a kernel of 11 by 11 does not fit"),
        ("conv { channels = 4 }", "12", "should be real images"),
        ("patch_embedding { size = 2, width = 8 }", "12", "should be real images"),
        ("vgg {}", "2, 3, 4, 5", "should be real images"),
        ("max_pool { size = 11 }", "12, 10", "a window of size 11 does not fit"),
        ("average_pool { padding = 2 }", "12, 10", "the padding is 2, but should be at most half the size, 2"),
        ("vgg {}", "28, 28", "the images are too small for 5 stages"),
        ("vgg { channels = { 8, 8 } }", "32, 32", "`channels` has 2 stages, but `layers` has 5"),
    ],
)
def test_a_layer_that_does_not_fit_is_refused(gimlet, body, shape, message):
    error = gimlet.error("plan", experiment(gimlet, body, shape))
    assert message in error
    assert "e.lua:1" in error
