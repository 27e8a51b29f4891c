"""Every mesh and rule set trains as one rank does."""

import numpy as np
import pytest
from conftest import ROOT
from gpu.models import MULTITASK
from ranks import mpirun, needs_mpi
from runs import arrays, checkpoints, metrics

pytestmark = needs_mpi

STEPS = 20
# The vocabulary and the batches divide by no mesh. The last batch of the evaluation has one example.
TOKENS = """
local function tokens(count) return synthetic { shape = { 9 }, vocab_size = 37, examples = count } end
train.data = tokens(60) | shuffle {} | batch { size = 7 }
train.eval_data = tokens(11) | batch { size = 5 }
"""
TRANSFORMER = """
train.model = language_model { width = 16, dropout = 0.1, body = transformer { layers = 2 } }
attention.heads, attention.dropout, block.dropout, feed_forward.dropout = 4, 0.1, 0.1, 0.1
"""
ADAMW = "train.optimizer, train.accumulate = adamw { lr = 0.01 }, 2\n"
MODELS = {
    "multitask": MULTITASK
    + 'train.optimizer, standard_rules.additional = sgd { lr = 0.1, momentum = 0.9 }, { "expert=data" }\n',
    "vgg": """
train.model = classifier {
  body = vgg { channels = { 4, 6 }, layers = { 1, 2 }, pooled_size = 3, hidden = { 8, 10 }, dropout = 0.1 },
}
vgg.hidden_init = scaled_normal { gain = 2 }
train.data = synthetic { shape = { 9, 8, 3 }, classes = 7, examples = 60 } | shuffle {} | batch { size = 5 }
train.eval_data = synthetic { shape = { 9, 8, 3 }, classes = 7, examples = 6 } | batch { size = 5 }
train.optimizer = sgd { lr = 0.1, momentum = 0.9 }
""",
    "transformer": TOKENS + TRANSFORMER + ADAMW,
    "tied": TOKENS + TRANSFORMER + "language_model.tie_embeddings, train.moving_average = true, 0.9\n",
    "sparse": TOKENS + TRANSFORMER + "train.optimizer = adagrad { lr = 0.05, initial_sum = 0.01 }\n",
    "lua": TOKENS
    + ADAMW
    + """require "llama.model"
train.model = llama { width = 16, layers = 2, block = llama_block { heads = 4, kv_heads = 2, hidden = 24 } }
""",
    "classifier": """
train.model = classifier { body = mlp { hidden = { 12, 8, 20 }, activation = "gelu", dropout = 0.1 } }
train.data = synthetic { shape = { 9, 5 }, classes = 7, examples = 200 } | shuffle {} | batch { size = 10 }
train.eval_data = synthetic { shape = { 9, 5 }, classes = 7, examples = 50 } | batch { size = 16 }
train.optimizer = sgd { lr = 0.1, momentum = 0.9 }
""",
}
SETTINGS = f"train.steps, train.log_every, train.threads, train.clip_norm = {STEPS}, 1, 1, 0.3\n"

MESHES = [(2, 1), (1, 2), (2, 2), (4, 1)]
RULE_SETS = [(1, 1), (2, 1), (1, 2), (2, 2)]


def train(gimlet, run, *args, mesh=(1, 1), rules=(1, 1), status=0):
    command = ["train", "model.lua", *args, "-o", run, "--quiet"]
    env = {"GIMLET_PATH": str(ROOT / "configs")}
    if mesh == (1, 1):
        return gimlet(*command, env=env, status=status)
    dims = [
        f"standard_rules.{name}_dims={count}" for name, count in zip(("activation", "parameter"), rules, strict=True)
    ]
    return mpirun(gimlet, mesh[0] * mesh[1], *command, f"mesh.model={mesh[1]}", *dims, env=env, status=status)


def check_against_one_rank(gimlet, model, *args, tolerance=1e-4, **layout):
    gimlet.write("model.lua", MODELS[model] + SETTINGS)
    train(gimlet, "one", *args)
    train(gimlet, "many", *args, **layout)
    expected, got = metrics(gimlet.folder / "one"), metrics(gimlet.folder / "many")
    assert len(expected) == STEPS + 1
    assert any((line.get("grad_norm") or 0) > 0.3 for line in expected), "nothing was clipped"
    for a, b in zip(got, expected, strict=True):
        for name in {"loss", "grad_norm"} & b.keys():
            assert a[name] == pytest.approx(b[name], abs=tolerance), f"{name} at step {b['step']}"
    return got, expected


@pytest.mark.parametrize("rules", RULE_SETS, ids=str)
@pytest.mark.parametrize("mesh", MESHES, ids=str)
def test_a_transformer_follows_one_rank(gimlet, mesh, rules):
    got, expected = check_against_one_rank(gimlet, "transformer", mesh=mesh, rules=rules)
    assert [line["accuracy"] for line in got] == pytest.approx([line["accuracy"] for line in expected])


@pytest.mark.parametrize("rules", [(1, 1), (2, 2)], ids=str)
@pytest.mark.parametrize("model", [name for name in MODELS if name != "transformer"])
def test_other_models_follow_one_rank(gimlet, model, rules):
    check_against_one_rank(gimlet, model, mesh=(2, 2), rules=rules)


@pytest.mark.parametrize("rules", [(2, 1), (1, 2)], ids=str)
def test_vgg_follows_one_rank_under_the_other_rules(gimlet, rules):
    check_against_one_rank(gimlet, "vgg", mesh=(2, 2), rules=rules)


@pytest.mark.parametrize(("precision", "tolerance"), [("bf16", 1e-2), ("fp16", 5e-3)])
def test_16_bits_follow_one_rank(gimlet, precision, tolerance):
    setting = f"train.precision={precision}"
    check_against_one_rank(gimlet, "transformer", setting, tolerance=tolerance, mesh=(2, 2), rules=(2, 2))


@pytest.mark.parametrize(
    ("mesh", "rules"),
    [
        ((1, 3), ["length=model", "abspos_buckets=model"]),
        ((2, 2), ["batch=model", "vocab=data", "embed=model", "joined_kv=data"]),
    ],
    ids=str,
)
def test_rules_of_ones_own_train_and_decode_as_one_rank(gimlet, mesh, rules):
    gimlet.write("model.lua", MODELS["tied"] + SETTINGS)
    layout = [f"mesh.model={mesh[1]}", "mesh.rules=custom_rules{list={" + ",".join(map(repr, rules)) + "}}"]
    train(gimlet, "one")
    mpirun(gimlet, mesh[0] * mesh[1], "train", "model.lua", *layout, "-o", "many")
    losses = [[line["loss"] for line in metrics(gimlet.folder / run)] for run in ("one", "many")]
    assert losses[1] == pytest.approx(losses[0], abs=1e-4)
    infer = ("infer", "one", "--input", gimlet.write("prompts", "1 2 3\n4\n"), "sample.max_tokens=12")
    assert mpirun(gimlet, mesh[0] * mesh[1], *infer, *layout).stdout == gimlet(*infer).stdout


def test_one_key_head_serves_every_rank(gimlet):
    check_against_one_rank(gimlet, "lua", "llama_block.kv_heads=1", mesh=(1, 2))


def test_a_vocabulary_that_does_not_divide_is_stored_as_it_is(gimlet):
    check_against_one_rank(gimlet, "sparse", mesh=(1, 4))
    one, many = (arrays(checkpoints(gimlet.folder / run)[-1]) for run in ("one", "many"))
    for name in ("params/tokens", "params/head/weight", "optimizer/tokens/sum_square"):
        assert 37 in many[name].shape
        np.testing.assert_allclose(many[name], one[name], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("override", "mesh", "rules", "words"),
    [
        ("feed_forward.hidden=33", (1, 2), (1, 1), ["'body/1/feed_forward/up/weight'", "mlp", "2 ranks along model"]),
        ("train.seed=1", (3, 1), (1, 2), ["'tokens'", "embed", "3 ranks along data"]),
        ("attention.heads=2", (1, 4), (1, 1), ["body/1/attention", "2 heads", "4 ranks"]),
    ],
)
def test_what_does_not_divide_is_refused_by_name(gimlet, override, mesh, rules, words):
    gimlet.write("model.lua", MODELS["transformer"] + SETTINGS)
    message = train(gimlet, "run", override, mesh=mesh, rules=rules, status=2).stderr
    for word in words:
        assert word in message
    assert not (gimlet.folder / "run").exists()
