"""encoder_decoder, the options of cross_entropy, and the configs of T5 and GPT-2. test_pytorch.py has their twins."""

import numpy as np
import pytest
from gpu.models import PAIRS, T5, TRANSLATION, write_pairs
from pytorch.cases import PROBE, read_arrays
from ranks import mpirun, needs_mpi
from runs import assert_same_run, bits, metrics

EXPERTS = """
block.feed_forward = mixture_of_experts { experts = 4, hidden = 8 }
router.capacity, router.switch_weight, router.importance_weight = 2, 0.1, 0.1
"""
LEARNED = 'encoder_decoder.positions, encoder_decoder.max_positions, block.post_norm = "learned", 16, true\n'
MODELS = {"plain": TRANSLATION, "t5": T5, "experts": TRANSLATION + EXPERTS, "learned": TRANSLATION + LEARNED}


def write_model(gimlet, model="plain"):
    write_pairs(gimlet.folder)
    gimlet.write("model.lua", f"{PAIRS}{MODELS[model]}train.steps, train.log_every, train.threads = 8, 1, 1\n")


@pytest.mark.parametrize("model", MODELS)
def test_padding_changes_no_result(gimlet, model):
    write_model(gimlet, model)
    # Dropout draws by the place in the batch.
    steady = ["DROPOUT=0"] if model == "t5" else [f"{name}.dropout=0" for name in ("train.model", "attention", "block")]
    for run, padding in ("tight", ""), ("padded", ", bucket_width = 16, pad_to_boundary = true"):
        data = f"parallel_text {{ files = 'pairs.tsv', joint_vocabulary = true }} | batch {{ size = 23{padding} }}"
        gimlet.write("data.lua", f"train.data = {data}")
        size = f"train.eval_data.batch.size={9 if padding else 1}"
        gimlet("train", "model.lua", "data.lua", size, *steady, *PROBE, "-o", run)
    for padded, tight in zip(metrics(gimlet.folder / "padded"), metrics(gimlet.folder / "tight"), strict=True):
        assert padded.pop("split") == tight.pop("split")
        assert padded == pytest.approx(tight, rel=1e-5)
    padded, tight = (read_arrays(gimlet.folder / run, "optimizer") for run in ("padded", "tight"))
    for path, gradient in tight.items():
        np.testing.assert_allclose(padded[path], gradient, rtol=1e-4, atol=1e-6, err_msg=path)


@pytest.mark.parametrize("model", ["t5", "experts"])
def test_neither_a_resume_nor_recomputing_changes_a_bit(gimlet, model):
    write_model(gimlet, model)
    gimlet("train", "model.lua", "-o", "whole")
    gimlet("train", "model.lua", "-o", "stopped", "--stop-at", 3)
    gimlet("train", "model.lua", "-o", "stopped")
    assert_same_run(gimlet.folder / "stopped", gimlet.folder / "whole")
    gimlet("train", "model.lua", "transformer.recompute=true", "-o", "recomputed")
    assert bits(gimlet.folder / "recomputed") == bits(gimlet.folder / "whole")


@needs_mpi
@pytest.mark.parametrize(
    ("model", "data", "split", "dims"),
    [("plain", 1, 2, 1), ("plain", 2, 1, 1), ("t5", 1, 2, 1), ("t5", 2, 2, 2), ("experts", 2, 2, 1)],
)
def test_a_mesh_follows_one_rank(gimlet, model, data, split, dims):
    write_model(gimlet, model)
    gimlet("train", "model.lua", "-o", "one")
    layout = [f"mesh.model={split}", f"standard_rules.activation_dims={dims}", f"standard_rules.parameter_dims={dims}"]
    mpirun(gimlet, data * split, "train", "model.lua", *layout, "-o", "many")
    one, many = ([line["loss"] for line in metrics(gimlet.folder / run)] for run in ("one", "many"))
    assert many == pytest.approx(one, abs=1e-4)


@pytest.mark.parametrize(
    ("share", "tie", "matrices"),
    [
        ("false", "false", {"source/tokens", "target/tokens", "head/weight"}),
        ("false", "true", {"source/tokens", "target/tokens"}),
        ("true", "false", {"tokens", "head/weight"}),
        ("true", "true", {"tokens"}),
    ],
)
def test_embeddings_are_shared_as_asked(gimlet, share, tie, matrices):
    write_model(gimlet)
    gimlet(
        "train", "model.lua", f"train.model.share_embeddings={share}", f"train.model.tie_embeddings={tie}", "-o", "r"
    )
    assert {path for path in read_arrays(gimlet.folder / "r", "params") if "coder/" not in path} == matrices


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["train.model.decoder.block.cross_attention=none"], "never sees the source"),
        (["train.model.encoder.block.cross_attention=attention"], "not in the decoder"),
        (["attention.position_bias=relative_buckets"], "cannot have a position_bias"),
        (["attention.position_bias=relative_buckets{max_distance=16}"], "half of the 32 buckets"),
        (["train.model.share_embeddings=true", "train.data.parallel_text.joint_vocabulary=false"], "one vocabulary"),
        (["train.model.start_id=15"], "only 15 tokens"),
        (["train.model.vocab_size=14"], "has 15 tokens"),
        (["train.model.positions=learned", "train.model.max_positions=6"], "too few for 7 tokens"),
        (["train.model.width=15", "attention.heads=1"], "even width"),
        (["train.data=synthetic{shape={3},classes=2}|batch{size=2}", "train.eval_data=none"], "pairs of sequences"),
    ],
)
def test_mistakes_are_named_before_a_run(gimlet, overrides, words):
    write_model(gimlet)
    assert words in gimlet.error("train", "model.lua", *overrides, "-o", "run")
    assert not (gimlet.folder / "run").exists()


def test_a_smoothed_loss_gives_no_perplexity(gimlet):
    write_model(gimlet)
    summary = gimlet.json("train", "model.lua", "-o", "run")
    assert "perplexity" not in summary["train"]
    assert summary["eval"]["perplexity"] == pytest.approx(np.exp(summary["eval"]["loss"]))


LOG_SUM = np.log(np.exp([2, 1, 0, -1]).sum())


@pytest.mark.parametrize(
    ("options", "loss"),
    [("", 0.440190), ("label_smoothing = 0.1", 0.640190), ("z_loss = 0.01", 0.440190 + 0.01 * LOG_SUM**2)],
)
def test_smoothing_and_z_loss_count_in_training_only(gimlet, options, loss):
    np.savez(gimlet.folder / "one.npz", x=np.float32([[2, 1, 0, -1]]), y=[0])
    gimlet.write(
        "given.lua",
        """define { name = "given", kind = "model", doc = "Its input is its logits.",
          parameters = { { "loss", "loss", required = true, doc = "Scores them." } },
          objective = function(self, batch)
            return ops.apply("loss", self.loss, batch.input * ops.parameter("one", {}, { constant = 1 }), batch.target)
          end }""",
    )
    gimlet.write(
        "model.lua",
        f"""require "given"
        local data = arrays {{ inputs = "one.npz", input_name = "x", target_name = "y", classes = 4 }}
          | batch {{ size = 1 }}
        train.model, train.data, train.eval_data = given {{ loss = cross_entropy {{ {options} }} }}, data, data""",
    )
    summary = gimlet.json("train", "model.lua", *PROBE, "-o", "run")
    assert summary["train"]["loss"] == pytest.approx(loss, abs=1e-6)
    assert summary["eval"]["loss"] == pytest.approx(0.440190, abs=1e-6)


@pytest.mark.parametrize(
    ("config", "overrides", "parameters"),
    [("t5/model", [], 60_506_624), ("t5/model_1_1", [], 76_961_152), ("gpt2/model", ["LAYERS=6"], 81_912_576)],
)
def test_published_shapes_have_their_parameter_counts(gimlet, root, config, overrides, parameters):
    data = ["train.data=synthetic{shape={8},vocab_size=32100}|batch{size=2}", "train.steps=1"]
    assert gimlet.json("plan", root / f"configs/{config}.lua", *data, *overrides)["parameters"] == parameters


def test_t5_starts_as_t5x_does(gimlet):
    write_model(gimlet, "t5")
    gimlet("train", "model.lua", "WIDTH=64", "HEAD_WIDTH=16", "HIDDEN=100", *PROBE, "-o", "run")
    weights = read_arrays(gimlet.folder / "run", "params")
    fans = {"tokens": 1, "head/weight": 64, "encoder/1/feed_forward/down/weight": 100}
    for part, fan in ("query", 64 * 16), ("key", 64), ("output", 32):
        fans |= {f"decoder/1/{name}/{part}/weight": fan for name in ("attention", "cross_attention")}
    assert {path: weights[path].std() ** -2 for path in fans} == pytest.approx(fans, rel=0.15)


@pytest.mark.parametrize("config", ["translate", "translate_base"])
def test_the_recipes_learn(gimlet, root, config):
    lines = [[f"w{(3 * n + 5 * i) % 7}" for i in range(1 + n % 3)] for n in range(21)]
    gimlet.write("source", "".join(" ".join(line) + "\n" for line in lines))
    gimlet.write("target", "".join(" ".join(reversed(line)).upper() + "\n" for line in lines))
    files = [f"{split}_{side.upper()}={side}" for split in ("TRAIN", "EVAL") for side in ("source", "target")]
    small = ["STEPS=250", "WARMUP=50", "LAYERS=1", "WIDTH=32", "BATCH_TOKENS=64", "train.threads=1"]
    if config == "translate_base":
        small += ["EFFECTIVE_BATCH_TOKENS=100", "LR=0.5", "train.checkpoint_every=25"]
    summary = gimlet.json("train", root / f"configs/{config}.lua", *files, *small, "-o", "run")
    assert summary["eval"]["accuracy"] > 0.95
