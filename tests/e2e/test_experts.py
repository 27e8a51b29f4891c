"""The mixture of experts, and the losses and metrics that it adds."""

import numpy as np
import pytest
from pytorch import cases, expert_cases
from ranks import mpirun, needs_mpi
from runs import metrics
from test_pytorch import assert_matches

STEPS = 10
MODEL = f"""
train.model = language_model {{ width = 16, body = transformer {{ layers = 2, other_every = 2,
  other_block = block {{ feed_forward = mixture_of_experts {{ experts = 4, hidden = 24 }} }} }} }}
router.noise, router.importance_weight, router.load_weight, router.switch_weight = 1, 0.1, 0.1, 0.1
local function tokens(count) return synthetic {{ shape = {{ 9 }}, vocab_size = 37, examples = count }} end
train.data = tokens(64) | shuffle {{}} | batch {{ size = 8 }}
train.eval_data = tokens(11) | batch {{ size = 8 }}
train.optimizer = sgd {{ lr = 0.3, momentum = 0.5 }}
train.steps, train.log_every, train.threads, train.clip_norm = {STEPS}, 1, 1, 0.3
"""
ROUTER = "body/2/feed_forward/router"


def train(gimlet, run, *args, config="model.lua"):
    gimlet.write("model.lua", MODEL)
    gimlet("train", config, *args, "-o", run, "--quiet")
    return metrics(gimlet.folder / run)


def assert_same_log(got, expected, tolerance):
    assert len(got) == len(expected) > 0
    for a, b in zip(got, expected, strict=True):
        assert a.pop("split") == b.pop("split")
        assert a == pytest.approx(b, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("name", expert_cases.CASES)
def test_losses_and_updates_match_pytorch(gimlet, root, name):
    expected = np.load(root / f"tests/pytorch/fixtures/{name}.npz")
    expert_cases.write_case(gimlet.folder, name)
    train(gimlet, "probe", *cases.PROBE, config="case.lua")
    before = cases.read_arrays(gimlet.folder / "probe", "params")
    assert expected["log"][:, 2].min() > 0, "nothing was dropped"
    for run, args in {"accumulated": [], "whole": ["train.accumulate=1", "batch.size=8"]}.items():
        log = train(gimlet, run, *args, config="case.lua")
        got = [[line["loss"], line.get("aux_loss", 0), line["dropped"]] for line in log]
        np.testing.assert_allclose(got, expected["log"], rtol=1e-4)
        after = cases.read_arrays(gimlet.folder / run, "params")
        changes = {path: after[path] - before[path] for path in after}
        assert_matches(changes, list(expected["paths"]), expected["changes"], before)


def test_a_padded_batch_has_the_losses_of_the_unpadded_one(gimlet):
    logs = []
    for length in (6, 10):
        targets = np.where(np.arange(length) < 6, expert_cases.TARGETS[:, :length] % 13, -1).astype(np.int32)
        expert_cases.write_case(gimlet.folder, "experts_hap", expert_cases.INPUTS[:, :length], targets)
        weights = ["router.importance_weight=1", "router.switch_weight=1"]
        logs.append(train(gimlet, f"run{length}", *weights, config="case.lua"))
    assert logs[0][0]["dropped"] > 0
    assert_same_log(*logs, 1e-5)


def test_a_language_model_routes_its_context_but_not_its_padding(gimlet):
    # Each window has 16 tokens, of which 8 are only context. The last is cut short, and has 11.
    gimlet.write("text", cases.TEXT[:35] + "\n")
    text = 'text { file = "text", length = 16, stride = 8 } | batch { size = 2 }'
    gimlet.write("prose.lua", f"{MODEL}train.data = {text}\ntrain.eval_data = {text}")
    lopsided = ["router.init=0", "router.k=1", "router.capacity=2", "sgd.lr=0"]
    assert train(gimlet, "run", *lopsided, config="prose.lua")[-1]["dropped"] == pytest.approx(1 - 8 / (3 * 16 + 11))


def test_a_step_of_nothing_but_padding_is_not_called_divergence(gimlet):
    expert_cases.write_case(gimlet.folder, "experts_hap", targets=np.full_like(expert_cases.TARGETS, -1))
    message = gimlet.error("train", "case.lua", "arrays.classes=13", status=1)
    assert "step 1: its examples have no target to predict" in message


def test_a_lua_layer_adds_a_loss(gimlet):
    gimlet.write(
        "pull.lua",
        """define { name = "pull", kind = "layer", doc = "Pulls a number to 3.", apply = function(_, x)
          ops.add_loss((ops.parameter("p", {}, { constant = 0 }) - 3) ^ 2, ops.constant { value = 4 })
          return x
        end }""",
    )
    gimlet.write("pulled.lua", f'{MODEL}require "pull"\ntrain.model.body = pull {{}}')
    settings = ["train.clip_norm=0", "train.optimizer=sgd{lr=1}", "train.accumulate=3"]
    log = train(gimlet, "run", *settings, config="pulled.lua")
    assert [line["aux_loss"] for line in log[:3]] == pytest.approx([9 / 4, 9 / 16, 9 / 64])


def reporting(gimlet, statement):
    gimlet.write(
        "tell.lua",
        f'define {{ name = "tell", kind = "layer", doc = "Tells.", apply = function(_, x) {statement} return x end }}',
    )
    gimlet.write("told.lua", f'{MODEL}require "tell"\ntrain.model.body = sequential {{ layers = {{ tell, tell }} }}')


def test_a_lua_layer_reports_metrics(gimlet):
    pair = """ops.parameter("p", { { "pair", 2 } }, { constant = 3 })"""
    reporting(gimlet, f'ops.report("share", 1, 2) ops.report("share", 2, 10) ops.report("pair", {pair}, 4)')
    log = train(gimlet, "run", "train.accumulate=3", "train.freeze=[*/p]", config="told.lua")
    assert {line["split"] for line in log} == {"train", "eval"}
    assert {(line["share"], line["pair/1"], line["pair/2"]) for line in log} == {(0.25, 0.75, 0.75)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"a b", 1, 1', "report takes a name first"),
        ('"step", 1, 1', "a metric cannot be named 'step'"),
        ('"loss", 1, 1', "'loss' is the name of a loss and of a metric"),
        ('"accuracy", 1, 1', "a metric cannot be named 'accuracy'"),
        ('"size", x, 1', "should be one number or a vector"),
        ('"size", 1', "report: the count is nil"),
    ],
)
def test_a_wrong_report_is_refused(gimlet, arguments, message):
    reporting(gimlet, f"ops.report({arguments})")
    assert message in gimlet.error("plan", "told.lua")


def test_when_all_choose_one_expert_the_excess_is_dropped_and_counted(gimlet):
    line = train(gimlet, "run", "router.init=0", "router.noise=0", "router.k=1", "router.capacity=2")[0]
    assert [line[f"{ROUTER}/load/{expert}"] for expert in (1, 2, 3, 4)] == [1, 0, 0, 0]
    assert line["dropped"] == line[f"{ROUTER}/dropped"] == pytest.approx(7 / 9)


def test_the_auxiliary_loss_is_reported_apart(gimlet):
    light, heavy = train(gimlet, "light"), train(gimlet, "heavy", "router.switch_weight=5")
    assert [light[0][name] for name in ("loss", "perplexity")] == [heavy[0][name] for name in ("loss", "perplexity")]
    assert heavy[0]["aux_loss"] - light[0]["aux_loss"] == pytest.approx(4.9 * light[0][f"{ROUTER}/switch_loss"])
    assert heavy[1]["loss"] != light[1]["loss"]


def test_details_reach_the_summary_and_tensorboard_but_not_the_console(gimlet):
    gimlet.write("model.lua", MODEL)
    result = gimlet("train", "model.lua", "-o", "run")
    assert "aux_loss" in result.stderr and "dropped" in result.stdout
    assert ROUTER not in result.stderr + result.stdout
    summary = gimlet.json("train", "model.lua", "-o", "run")
    assert sum(summary["eval"][f"{ROUTER}/load/{expert}"] for expert in (1, 2, 3, 4)) == pytest.approx(1)
    assert gimlet.json("eval", "run")["eval"] == summary["eval"]
    assert f"{ROUTER}/load/4".encode() in max(gimlet.folder.glob("run/tensorboard/events*")).read_bytes()


def test_a_resumed_run_keeps_its_bits(gimlet):
    whole = train(gimlet, "whole", "train.accumulate=2")
    train(gimlet, "stopped", "train.accumulate=2", "--stop-at", 4)
    assert train(gimlet, "stopped", "train.accumulate=2") == whole
    files = [max((gimlet.folder / run).glob("checkpoints/*.h5")).read_bytes() for run in ("whole", "stopped")]
    assert files[0] == files[1]


def test_a_short_last_group_is_routed_as_a_group_of_its_own(gimlet):
    # Of the 11 examples, the last 3 are one and a half groups in a batch of 8, and the last 1 a batch of its own in 2.
    log = train(gimlet, "run", "router.group_size=18", "router.capacity_factor=0.8")
    in_pairs = gimlet.json("eval", "run", "train.eval_data.batch.size=2")["eval"]
    assert in_pairs["dropped"] > 0
    assert {name: log[-1][name] for name in in_pairs} == pytest.approx(in_pairs, rel=1e-5)


def test_experts_can_start_alike(gimlet):
    for same in (True, False):
        train(gimlet, str(same), *cases.PROBE, f"mixture_of_experts.same_init={str(same).lower()}")
        weight = cases.read_arrays(gimlet.folder / str(same), "params")["body/2/feed_forward/up/weight"]
        assert weight[0].std() > 0.1 and [np.array_equal(weight[0], other) for other in weight[1:]] == [same] * 3


def test_decoding_drops_nothing(gimlet):
    gimlet.write("text", cases.TEXT)
    data = 'train.data = text { file = "text", length = 16 } | batch { size = 2 }\ntrain.eval_data = none\n'
    gimlet.write("prose.lua", MODEL + data + "router.group_size = 32\ntrain.steps = 60")
    train(gimlet, "run", config="prose.lua")
    texts = [gimlet("infer", "run", f"router.capacity={slots}", input="the quick\n").stdout for slots in (1, 99)]
    assert texts[0] == texts[1] and len(set(texts[0])) > 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            ["router.group_size=20"],
            "group_size is 20, which does not divide the 72 tokens of a batch (8 examples of 9)",
        ),
        (["router.capacity=3", "router.capacity_factor=2"], "capacity is 3 and capacity_factor is 2"),
        (["router.k=5"], "k = 5 experts, but there are only 4"),
    ],
)
def test_settings_that_do_not_fit_are_named(gimlet, settings, message):
    gimlet.write("model.lua", MODEL)
    assert message in gimlet.error("train", "model.lua", *settings, "-o", "run")
    assert not (gimlet.folder / "run").exists()


ON_DATA = 'standard_rules.additional=["expert=data"]'
ON_MODEL = 'mesh.rules=custom_rules{list={"batch=data","expert=model"}}'


@needs_mpi
@pytest.mark.parametrize(
    ("ranks", "layout", "settings"),
    [
        (2, [ON_DATA], ["train.accumulate=2", "mixture_of_experts.same_init=true"]),
        (4, [ON_DATA], ["train.accumulate=2", "router.group_size=18", "router.batch_priority=true"]),
        (4, [ON_DATA, "mesh.model=2"], ["train.optimizer=adafactor{lr=0.01}", "attention.bias=false"]),
        (4, [ON_MODEL, "mesh.model=2"], []),
        (2, [], ["router.group_size=24"]),  # Whole experts, and a group that lies on both ranks.
    ],
)
def test_split_experts_follow_one_rank(gimlet, ranks, layout, settings):
    expected = train(gimlet, "one", *settings)
    assert any(line.get("grad_norm", 0) > 0.3 for line in expected), "nothing was clipped"
    mpirun(gimlet, ranks, "train", "model.lua", *settings, *layout, "-o", "many", "--quiet", timeout=60)
    assert_same_log(metrics(gimlet.folder / "many"), expected, 1e-4)
