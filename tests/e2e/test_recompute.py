"""Recomputing activations changes no bit, and trades arithmetic for memory."""

import pytest
from conftest import BINARY
from ranks import mpirun, needs_mpi
from runs import bits, metrics

TRANSFORMER = """
LAYERS, LENGTH = 3, 6
train.model = language_model { width = 16, body = transformer { layers = LAYERS } }
attention.heads, attention.dropout, feed_forward.dropout = 2, 0.1, 0.2
block.dropout, block.stochastic_depth = 0.1, 0.3
train.data = text { file = "text.txt", length = LENGTH } | shuffle {} | batch { size = 4 }
train.steps, train.threads, train.log_every, train.clip_norm = 3, 1, 1, 0.5
"""
EMULATOR = BINARY.parent / "tests/emulator"
EXPERTS = """
train.model.body.block.feed_forward = mixture_of_experts { experts = 4, hidden = 8 }
feed_forward.dropout, router.noise, router.importance_weight, router.load_weight = 0.2, 1, 0.1, 0.1
"""
LLAMA = 'require "llama.block" BLOCK = llama_block { heads = 4, hidden = 24 }'
MLP = "mlp { hidden = { 24, 16 }, activation = 'gelu', dropout = 0.2 }"


@pytest.fixture(autouse=True)
def files(gimlet, root):
    gimlet.write("text.txt", "the quick brown fox jumps over the lazy dog.\n" * 20)
    gimlet.write("lm.lua", TRANSFORMER)
    gimlet.write("llama/block.lua", (root / "configs/llama/block.lua").read_text())


def assert_recomputed_alike(gimlet, plain, recomputed, ranks=1):
    results, costs = [], []
    for name, text in (("plain", plain), ("recomputed", recomputed)):
        gimlet.write(f"{name}.lua", text)
        words = ("train", "lm.lua", f"{name}.lua", "-o", name)
        gimlet(*words) if ranks == 1 else mpirun(gimlet, ranks, *words)
        results.append((bits(gimlet.folder / name), metrics(gimlet.folder / name)))
        costs.append(gimlet.json("plan", "lm.lua", f"{name}.lua", "--ranks", ranks)["flops_per_step"])
    assert results[0] == results[1]
    assert costs[1] > costs[0]


SETTINGS = {
    "plain": "",
    "post-norm": "block.post_norm = true",
    "fp16": "train.precision = 'fp16'",
    "accumulated": "train.accumulate, train.threads = 2, 2",
    "shared": "train.model.body.block = shared(block {}) train.precision = 'bf16'",
    "frozen": "train.freeze = { 'body/1/*' }",
    "experts": EXPERTS,
    "lua": f"{LLAMA} train.model.body.block = BLOCK",
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_block_of_a_transformer(gimlet, setting):
    assert_recomputed_alike(gimlet, SETTINGS[setting], SETTINGS[setting] + " transformer.recompute = true")


@pytest.mark.parametrize(
    "body",
    [
        f"WRAP({MLP})",
        f"transformer {{ layers = 2, block = WRAP(shared({MLP})) }}",
        f"transformer {{ layers = 2, block = shared(WRAP({MLP})) }}",
        "WRAP(transformer { layers = 2, block = WRAP(block { attention = WRAP(attention {}) }) })",
    ],
)
def test_any_layer_in_a_wrapper(gimlet, body):
    text = "local function wrap(layer) return %s end train.model.body = " + body.replace("WRAP", "wrap")
    assert_recomputed_alike(gimlet, text % "layer", text % "recompute { layer = layer }")


@pytest.mark.skipif(not (EMULATOR / "libgimlet-cuda.so").exists(), reason="built without a CUDA toolkit")
def test_on_the_emulated_gpu(gimlet):
    gimlet.env.update(LD_LIBRARY_PATH=str(EMULATOR), CUDA_VISIBLE_DEVICES="0")
    plain = f"train.device = 'cuda' {EXPERTS}"
    assert_recomputed_alike(gimlet, plain, plain + " transformer.recompute = true")


@needs_mpi
@pytest.mark.parametrize(
    ("ranks", "mesh"),
    [
        (3, ""),
        (2, "mesh.model = 2"),
        (2, EXPERTS + "standard_rules.additional = { 'expert=data' }"),
        (4, "mesh.model, standard_rules.activation_dims, standard_rules.parameter_dims = 2, 2, 2"),
    ],
    ids=["data", "model", "experts", "sharded"],
)
def test_on_a_mesh(gimlet, ranks, mesh):
    assert_recomputed_alike(gimlet, mesh, mesh + " transformer.recompute = true", ranks)


def test_split_weights_are_not_kept_whole(gimlet):
    words = ("plan", "lm.lua", "LAYERS=24", "language_model.width=256", "standard_rules.parameter_dims=2", "--ranks=4")
    plain, recomputed = (gimlet.json(*words, f"transformer.recompute={on}")["memory_bytes"] for on in ("false", "true"))
    assert recomputed["activations"] < 1.2 * plain["activations"]


def test_it_may_be_turned_on_when_a_run_resumes(gimlet):
    gimlet("train", "lm.lua", "-o", "unbroken")
    gimlet("train", "lm.lua", "-o", "run", "--stop-at", 1)
    gimlet("train", "lm.lua", "-o", "run", "transformer.recompute=true")
    assert bits(gimlet.folder / "run") == bits(gimlet.folder / "unbroken")


def test_each_further_block_costs_one_activation_and_under_one_forward_pass(gimlet):
    def growth(recompute):
        words = ("plan", "lm.lua", "LENGTH=256", "train.clip_norm=0", f"transformer.recompute={recompute}")
        few, many = (gimlet.json(*words, f"LAYERS={layers}") for layers in (4, 24))
        memory = many["memory_bytes"]["activations"] - few["memory_bytes"]["activations"]
        gradients = many["memory_bytes"]["weights"] - few["memory_bytes"]["weights"]
        return (memory - gradients) / 20, many["flops_per_step"] - few["flops_per_step"]

    (kept, flops), (recomputed, more_flops) = growth("false"), growth("true")
    block_input = 4 * 256 * 16 * 4
    assert recomputed < 1.2 * block_input and kept > 10 * block_input
    assert 1.15 < more_flops / flops <= 4 / 3
