"""Every op that components can call gives what NumPy does, and the page of the docs lists it."""

import math
import re

import numpy as np
import pytest
import runs
from modules import TOKENS, component, train, write

erf = np.vectorize(math.erf)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def rotary(x, base, interleaved):
    heads = x.reshape(*x.shape[:2], 2, -1)
    first, second = (slice(0, None, 2), slice(1, None, 2)) if interleaved else (slice(0, 2), slice(2, None))
    turns = np.exp(1j * np.arange(x.shape[1])[:, None, None] * base ** -(np.arange(2) / 2))
    turned, y = (heads[..., first] + 1j * heads[..., second]) * turns, np.empty_like(heads)
    y[..., first], y[..., second] = turned.real, turned.imag
    return y.reshape(x.shape)


def attention(x, causal):
    scores = x @ x.transpose(0, 2, 1) / math.sqrt(8)
    return softmax(np.where(np.tri(12, dtype=bool) | (not causal), scores, -np.inf)) @ x


def centred(x):
    return x - x.mean(-1, keepdims=True)


def rms_norm(x, epsilon):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)


def windows(x, size, stride, padding, border=0):
    """Of x as images [2, 6, 4, 4]: [batch, row, column, channel, row in the window, column in the window]."""
    padded = np.pad(x.reshape(2, 6, 4, 4), [(0, 0), (padding,) * 2, (padding,) * 2, (0, 0)], constant_values=border)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]


def conv(x, w, stride, padding):
    return np.einsum("bhwcij,ijcf->bhwf", windows(x, 2, stride, padding), w.reshape(2, 2, 4, 4))


def adaptive_means(whole, count):
    spans = [range(i * whole // count, math.ceil((i + 1) * whole / count)) for i in range(count)]
    return np.array([[(at in span) / len(span) for at in range(whole)] for span in spans])


POSITIONS = np.arange(12)[None].repeat(2, 0)

# x is [2, 12, 8], v is [8] and w is [8, 8]; `ids` count along the sequences, and so pass the end of x's vectors.
# `images` and `kernel` are x and w under other axes.
CASES = {
    "ops.add(x, v) - ops.subtract(v, x) * ops.multiply(x, 2)": lambda x, v, w: x + v - (v - x) * x * 2,
    "ops.divide(x, v * v + 1) + 3 / (1 + x * x) - (2 - x) / 4": lambda x, v, w: (
        x / (v * v + 1) + 3 / (1 + x * x) - (2 - x) / 4
    ),
    "ops.affine(-x, { scale = 2, shift = 1 }) - 1": lambda x, v, w: -2 * x,
    "ops.power(ops.abs(x), { exponent = 1.5 }) + x ^ 3": lambda x, v, w: abs(x) ** 1.5 + x**3,
    "ops.exp(x) + ops.log(ops.sqrt(x ^ 2))": lambda x, v, w: np.exp(x) + np.log(abs(x)),
    "ops.clamp(x, { low = -0.5 }) + ops.clamp(x, { high = 0.2 })": lambda x, v, w: x.clip(-0.5) + x.clip(None, 0.2),
    "ops.relu(x) + ops.gelu(x)": lambda x, v, w: x.clip(0) + x * (1 + erf(x / math.sqrt(2))) / 2,
    "ops.gelu_tanh(x)": lambda x, v, w: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "ops.silu(x) + ops.sigmoid(x) + ops.tanh(x)": lambda x, v, w: (x + 1) / (1 + np.exp(-x)) + np.tanh(x),
    "ops.stop_gradient(x) * ops.constant { value = 3 }": lambda x, v, w: 3 * x,
    "ops.dropout(x, { rate = 0 })": lambda x, v, w: x,
    "ops.sum(x) + ops.sum(x, { axis = 'length' })": lambda x, v, w: x.sum() + x.sum(1),
    "ops.mean(x) + ops.mean(x, { axis = 1 })": lambda x, v, w: x.mean() + x.mean(0),
    "x - ops.mean(x, { axis = -1, keep = true })": lambda x, v, w: centred(x),
    "ops.softmax(x + 1000) + ops.log_softmax(x)": lambda x, v, w: softmax(x) + np.log(softmax(x)),
    "ops.slice(x, { from = 2, to = -3 })": lambda x, v, w: x[..., 1:-2],
    "ops.concat(x, ops.slice(x, { axis = 2, from = -1 }), { axis = 2 })": lambda x, v, w: np.hstack([x, x[:, -1:]]),
    "ops.pick(x, ids)": lambda x, v, w: (x * np.eye(12, 8)).sum(-1),
    "ops.one_hot(ids, { classes = 5 })": lambda x, v, w: np.eye(12, 5)[POSITIONS],
    "ops.mark_padding(ids) * ops.add_loss(ops.constant { value = 2 }, ops.constant { value = 1 })": (
        lambda x, v, w: np.full((2, 12), 2)
    ),
    "ops.mask(ids) + ops.to_real(ops.positions(x))": lambda x, v, w: 1 + POSITIONS,
    "ops.embed(w, ids)": lambda x, v, w: (np.eye(12, 8) @ w)[POSITIONS],
    "ops.dense(x, w, v) + ops.dense(x, w, { transposed = true })": lambda x, v, w: x @ w + v + x @ w.T,
    "ops.matmul(x, ops.transpose(x))": lambda x, v, w: x @ x.transpose(0, 2, 1),
    "ops.transpose(x, { axis = 1, other_axis = 'embed' })": lambda x, v, w: x.T,
    "ops.conv(images, kernel, ops.slice(v, { to = 4 }))": lambda x, v, w: conv(x, w, 1, 0) + v[:4],
    "ops.conv(images, kernel, { stride = 3, padding = 2 })": lambda x, v, w: conv(x, w, 3, 2),
    "ops.max_pool(x)": lambda x, v, w: x.reshape(2, 6, 2, 4, 2, 1).max((2, 4)),
    "ops.max_pool(images, { size = 3, stride = 2, padding = 1 })": lambda x, v, w: windows(x, 3, 2, 1, -9).max((4, 5)),
    "ops.average_pool(images, { size = 3, padding = 1 })": lambda x, v, w: windows(x, 3, 3, 1).mean((4, 5)),
    "ops.adaptive_average_pool(images, { height = 4, width = 7 })": lambda x, v, w: np.einsum(
        "bijc,hi,wj->bhwc", x.reshape(2, 6, 4, 4), adaptive_means(6, 4), adaptive_means(4, 7)
    ),
    "ops.layer_norm(x, v, v)": lambda x, v, w: rms_norm(centred(x), 1e-5) * v + v,
    "ops.rms_norm(x, { epsilon = 0.5 })": lambda x, v, w: rms_norm(x, 0.5),
    "ops.rotary(x, { heads = 2 })": lambda x, v, w: rotary(x, 10000, False),
    "ops.rotary(x, { heads = 2, base = 9, interleaved = true })": lambda x, v, w: rotary(x, 9, True),
    "ops.attention(x, x, x, { heads = 1 })": lambda x, v, w: attention(x, True),
    "ops.attention(x, x, x, { heads = 1, cross = true })": lambda x, v, w: attention(x, False),
    "(ops.cross_entropy(x, ids))": lambda x, v, w: -(np.log(softmax(x)) * np.eye(12, 8)).sum(),
}

# The gradient of sum(probe * y) is y, and a step of SGD at rate 1 takes it from a probe of zeros.
OBJECTIVE = """objective = function(_, batch)
local x = ops.parameter("x", { { "batch", 2 }, { "length", 12 }, { "embed", 8 } }, { uniform = 2 })
local v = ops.parameter("v", { x:axis(3) }, { normal = 1 })
local w = ops.parameter("w", { x:axis(3), { "mlp", 8 } }, { normal = 1 })
local images = ops.reshape(x, { x:axis(1), { "height", 6 }, { "width", 4 }, { "embed", 4 } })
local kernel = ops.reshape(w, { { "kernel_height", 2 }, { "kernel_width", 2 }, { "embed", 4 }, { "mlp", 4 } })
local ids, loss = ops.positions(x), ops.sum(ops.stop_gradient(x) * 0)
for i, y in ipairs { %s } do
  local axes = {}
  for n, size in ipairs(y.shape) do axes[n] = { n == 1 and y:axis(1)[1] or "axis_" .. n, size } end
  loss = loss - ops.sum(y * ops.parameter(i, axes, { constant = 0 }))
end
return loss, 1"""


def test_each_op_gives_what_numpy_does(gimlet):
    config = 'train.model, train.optimizer, train.freeze = mine {}, sgd { lr = 1 }, { "x", "v", "w" }'
    write(gimlet, component("mine", "model", OBJECTIVE % ",\n".join(CASES)), config, TOKENS)
    found = runs.arrays(runs.checkpoints(train(gimlet, "run", "e.lua", "train.steps=1"))[-1])
    inputs = [found[f"params/{name}"].astype(np.float64) for name in "xvw"]
    for i, (text, reference) in enumerate(CASES.items(), 1):
        expected = np.asarray(reference(*inputs))
        assert found[f"params/{i}"].shape == expected.shape, text
        np.testing.assert_allclose(found[f"params/{i}"], expected, rtol=1e-5, atol=3e-5, err_msg=text)


def test_no_gradient_passes_stop_gradient(gimlet):
    body = (
        'objective = function()\nlocal w = ops.parameter("w", {}, { constant = 3 }) return w * ops.stop_gradient(w), 1'
    )
    write(gimlet, component("mine", "model", body), "train.model, train.optimizer = mine {}, sgd { lr = 0.5 }")
    found = runs.arrays(runs.checkpoints(train(gimlet, "run", "e.lua", "train.steps=1"))[-1])
    assert found["params/w"] == pytest.approx(3 - 0.5 * 3)


def test_the_page_has_the_table_of_ops_and_each_has_a_case(gimlet, root):
    listed = gimlet.json("help", "ops")["ops"]
    page = (root / "docs/lua-components.md").read_text()
    assert "\n".join(f"| `{op['call']}` | {op['doc']} |" for op in listed) in page
    assert {op["name"] for op in listed} == set(re.findall(r"ops\.(\w+)", " ".join(CASES)))
