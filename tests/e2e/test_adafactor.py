"""Adafactor against its definition, worked out here by NumPy in double precision."""

import functools

import numpy as np
import pytest
from ranks import mpirun, needs_mpi
from runs import CLASSIFIER, arrays, assert_same_run, checkpoints, metrics

STEPS = 4

# The axes of each parameter, and the role that each should get: row, column, batch, or - where nothing is factored.
PARAMETERS = {
    "wide": ({"mlp": 4, "embed": 10}, "rc"),  # The smaller side of a matrix is its row, whatever the names.
    "tall": ({"vocab": 7, "embed": 6}, "cr"),
    "square": ({"mlp": 4, "embed": 4}, "rc"),
    "narrow": ({"embed": 2, "mlp": 6}, "--"),
    "vector": ({"embed": 6}, "-"),
    "heads": ({"heads": 2, "embed": 4, "kv": 3}, "crc"),
    "stacked": ({"layers": 3, "embed": 2, "mlp": 4}, "brc"),
    "experts": ({"kv": 3, "features": 4, "mlp": 2, "expert": 2}, "crcb"),
    "gains": ({"layers": 3, "embed": 4}, "b-"),
    "columns": ({"heads": 2, "kv": 3, "relpos_buckets": 2}, "---"),
}

# The loss is the mean of two examples, and sums (w * slope - goal) ^ 2 over the parameters.
MODULE = """
local function bowl(axes)
  local w, slope = ops.parameter("w", axes, { normal = 0.5 }), ops.parameter("slope", axes, { normal = 1 })
  local loss = (w * slope - ops.parameter("goal", axes, { normal = 1 })) ^ 2
  for _ = 1, #axes do loss = ops.sum(loss, { axis = -1 }) end
  return loss
end
define { name = "bowls", kind = "model", doc = "Bowls.", objective = function()
  return %s, 2
end }
"""

CONFIG = f"""
require "bowls"
train.model = bowls {{}}
train.data = synthetic {{ shape = {{ 1 }} }} | batch {{ size = 2 }}
train.optimizer = adafactor {{ lr = 0.2, min_dim_size_to_factor = 4 }}
train.freeze = {{ "*/slope", "*/goal" }}
train.steps, train.checkpoint_every, train.keep, train.threads = {STEPS}, 1, 0, 1
"""

DEFAULTS = {
    "lr": 0.2,
    "factored": True,
    "multiply_by_parameter_scale": True,
    "beta1": 0,
    "decay_rate": 0.8,
    "step_offset": 0,
    "clipping_threshold": 1,
    "epsilon1": 1e-30,
    "epsilon2": 1e-3,
    "weight_decay_rate": 0,
    "weight_decay_rate_lr_exponent": 0,
    "global_norm_clip_threshold": 0,
    "max_parameter_scale": 0,
}

SETTINGS = {
    "defaults": {},
    "momentum": {"beta1": 0.7, "clipping_threshold": 0.6, "weight_decay_rate": 0.05, "epsilon2": 0.45},
    "unfactored": {"factored": False, "beta1": 0.3, "max_parameter_scale": 0.5, "weight_decay_rate_lr_exponent": 2},
    "bare": {"multiply_by_parameter_scale": False, "clipping_threshold": 0, "decay_rate": 0.5, "step_offset": -3},
    "limited": {
        "global_norm_clip_threshold": 3,
        "epsilon1": 0.01,
        "weight_decay_rate": 0.5,
        "weight_decay_rate_lr_exponent": 1.5,
    },
}


def write_bowls(gimlet, parameters):
    def table(axes):
        return ", ".join(f'{{ "{name}", {size} }}' for name, size in axes.items())

    terms = [f'ops.within("{name}", bowl, {{ {table(axes)} }})' for name, (axes, _) in parameters.items()]
    gimlet.write("bowls.lua", MODULE % " + ".join(terms))
    gimlet.write("a.lua", CONFIG)


def update(w, g, state, roles, step, o):
    def over(x, wanted):
        return x.mean(tuple(i for i, role in enumerate(roles) if role in wanted), keepdims=True)

    def blend(name, fresh, old_share):
        state[name] = old_share * state.get(name, 0) + (1 - old_share) * fresh
        return state[name]

    beta, squares = 1 - (step - o["step_offset"]) ** -o["decay_rate"], g * g + o["epsilon1"]
    if o["factored"] and "r" in roles:
        rows, columns = blend("v_row", over(squares, "c"), beta), blend("v_col", over(squares, "r"), beta)
        u = g / np.sqrt(rows / over(rows, "r") * columns)
    else:
        u = g / np.sqrt(blend("v", squares, beta))
    if o["clipping_threshold"]:
        u = u / np.maximum(1, np.sqrt(over(u * u, "rc-")) / o["clipping_threshold"])
    if o["multiply_by_parameter_scale"]:
        u = u * np.minimum(np.maximum(np.sqrt(over(w * w, "rc-")), o["epsilon2"]), o["max_parameter_scale"] or np.inf)
    delta = blend("m", o["lr"] * u, o["beta1"]) if o["beta1"] else o["lr"] * u
    decay, exponent = o["weight_decay_rate"], o["weight_decay_rate_lr_exponent"]
    return (1 - ((decay or 1) * o["lr"] ** exponent if exponent else decay)) * w - delta


def assert_follows_definition(gimlet, parameters, settings, *more, clip_norm=0, train=None):
    """`train` runs the command, if that is not plain gimlet."""
    write_bowls(gimlet, parameters)
    gimlet("train", "a.lua", "train.optimizer=sgd{lr=0}", "train.steps=1", "-o", "start")
    overrides = [f"train.optimizer.{name}={str(value).lower()}" for name, value in settings.items()]
    (train or gimlet)("train", "a.lua", *overrides, *more, f"train.clip_norm={clip_norm}", "-o", "run")
    start, end = (arrays(checkpoints(gimlet.folder / run)[-1]) for run in ("start", "run"))
    w, slope, goal = ({p: start[f"params/{p}/{n}"].astype(float) for p in parameters} for n in ("w", "slope", "goal"))
    options, states = {**DEFAULTS, **settings}, {p: {} for p in parameters}
    for step in range(1, STEPS + 1):
        g = {p: slope[p] * (w[p] * slope[p] - goal[p]) for p in parameters}
        for limit in filter(None, (clip_norm, options["global_norm_clip_threshold"])):
            norm = np.sqrt(sum((x * x).sum() for x in g.values()))
            g = {p: x * min(1, limit / norm) for p, x in g.items()}
        w = {p: update(w[p], g[p], states[p], parameters[p][1], step, options) for p in parameters}
    expected = {f"optimizer/{p}/w/{name}": x for p in parameters for name, x in states[p].items()}
    assert sorted(name for name in end if name.startswith("optimizer/")) == sorted(expected)
    for name, x in {**expected, **{f"params/{p}/w": w[p] for p in parameters}}.items():
        np.testing.assert_allclose(end[name], x.squeeze(), rtol=1e-4, atol=1e-5 * abs(x).max(), err_msg=name)


@pytest.mark.parametrize("name", SETTINGS)
def test_updates_follow_the_definition(gimlet, name):
    assert_follows_definition(gimlet, PARAMETERS, SETTINGS[name])


@needs_mpi
@pytest.mark.parametrize(("name", "activation_dims"), [("momentum", 1), ("limited", 2), ("unfactored", 1)])
def test_split_parameters_follow_the_definition(gimlet, name, activation_dims):
    rules = f"standard_rules{{activation_dims={activation_dims},parameter_dims=2,additional={{'expert=data'}}}}"
    overrides = ["mesh.model=2", f"mesh.rules={rules}"]
    assert_follows_definition(
        gimlet, PARAMETERS, SETTINGS[name], *overrides, train=functools.partial(mpirun, gimlet, 4)
    )


@pytest.mark.parametrize("clip_norm", [2, 5])
def test_the_lower_of_two_norm_limits_holds(gimlet, clip_norm):
    assert_follows_definition(gimlet, PARAMETERS, SETTINGS["limited"], clip_norm=clip_norm)


def test_given_roles_win_over_the_standard_ones(gimlet):
    parameters = {"a": ({"heads": 2, "mine": 4, "kv": 3}, "brc"), "b": ({"heads": 5, "mine": 4}, "b-")}
    assert_follows_definition(gimlet, parameters, {}, "adafactor.logical_factor_rules=[mine=row,heads=batch]")


@pytest.mark.parametrize(
    ("axes", "override", "message"),
    [
        ({"embed": 2, "mine": 3}, "train.seed=0", "'p/w' is f32[embed 2, mine 3]: its axis 'mine' has no role"),
        ({"embed": 2, "mlp": 3, "relpos_buckets": 2}, "train.seed=0", "no other can have the role none"),
        ({"embed": 2}, "adafactor.logical_factor_rules=[embed=rows]", "then row, column, batch or none"),
        ({"embed": 2}, "adafactor.logical_factor_rules=[kv=row,embde=row]", "named 'embde'; did you mean 'embed'?"),
    ],
)
def test_faults_are_named(gimlet, axes, override, message):
    write_bowls(gimlet, {"p": (axes, "")})
    assert message in gimlet.error("train", "a.lua", override)


def test_a_step_offset_cannot_reach_the_step(gimlet):
    write_bowls(gimlet, {"p": PARAMETERS["vector"]})
    message = gimlet.error("train", "a.lua", "adafactor.step_offset=1", status=1)
    assert "train.optimizer.step_offset: it must be below the step, which is 1" in message


def test_a_group_limits_only_its_own_gradients(gimlet):
    write_bowls(gimlet, {"a": PARAMETERS["vector"], "b": PARAMETERS["vector"]})
    group = "group { match = { 'b' }, optimizer = adafactor { lr = 0.2, global_norm_clip_threshold = 0.01 } }"
    gimlet.write("group.lua", f"train.optimizer_groups = {{ {group} }}")
    gimlet("train", "a.lua", "group.lua", "train.steps=1", "-o", "run")
    state = arrays(checkpoints(gimlet.folder / "run")[-1])
    assert state["optimizer/b/w/v"].sum() == pytest.approx(0.01**2, rel=1e-5) and state["optimizer/a/w/v"].sum() > 0.1


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("classifier { body = mlp { hidden = { 16, 16 } } }", "shape = { 6 }, classes = 3"),
        (
            "classifier { body = sequential { layers = { conv { channels = 8 }, conv { channels = 8 } } } }",
            "shape = { 6, 6, 3 }, classes = 3",
        ),
        (
            "classifier { body = vision_transformer { patches = patch_embedding { size = 2, width = 8 },"
            " body = transformer { layers = 1 } } }",
            "shape = { 6, 6, 3 }, classes = 3",
        ),
        (
            "language_model { width = 8, body = block { feed_forward = mixture_of_experts { experts = 4 } } }",
            "shape = { 6 }, vocab_size = 9",
        ),
        ("language_model { width = 8, body = transformer { layers = 1 } }", "shape = { 6 }, vocab_size = 9"),
    ],
)
def test_built_in_models_have_all_their_roles_and_learn(gimlet, model, data):
    gimlet.write(
        "a.lua",
        f"""train.model, train.data = {model}, synthetic {{ {data}, examples = 8 }} | batch {{ size = 8 }}
        train.optimizer = adafactor {{ lr = 0.03, min_dim_size_to_factor = 4, epsilon2 = 0.1 }}
        train.steps, train.log_every, train.threads = 40, 1, 1""",
    )
    gimlet("train", "a.lua", "-o", "run")
    log = metrics(gimlet.folder / "run")
    assert log[-1]["loss"] < 0.8 * log[0]["loss"]


def test_a_detector_has_all_its_roles(gimlet):
    gimlet.write(
        "a.lua",
        """train.model = detector { body = vision_transformer {
          patches = patch_embedding { size = 8, width = 8 }, body = transformer { layers = 1 }, output = "patches" } }
        train.data = synthetic { shape = { 28, 28 }, classes = 3, examples = 8 } | scenes { size = 48 }
                   | cell_targets { size = { 6, 6 } } | batch { size = 2 }
        train.optimizer, train.steps = adafactor { lr = 0.03, min_dim_size_to_factor = 4 }, 1""",
    )
    state = gimlet.json("plan", "a.lua")["state"]
    assert {"optimizer/head/boxes/weight/v_row", "optimizer/head/masks/weight/v_row"} <= set(state)


def test_it_resumes_to_the_same_bits(gimlet):
    gimlet.write(
        "a.lua", CLASSIFIER + "train.optimizer = adafactor { lr = 0.1, beta1 = 0.5, min_dim_size_to_factor = 4 }"
    )
    command = ("train", "a.lua", "-o")
    gimlet(*command, "whole")
    gimlet(*command, "parts", "--stop-at", 5)
    gimlet(*command, "parts")
    assert_same_run(gimlet.folder / "parts", gimlet.folder / "whole")
