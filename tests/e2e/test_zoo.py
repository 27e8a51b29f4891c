"""configs/hap.lua: eleven models from one file. test_pytorch.py holds their arithmetic to PyTorch's."""

import json
import math
from pathlib import Path

import pytest
from conftest import ROOT
from pytorch import cases, zoo_cases
from ranks import mpirun, needs_mpi

HAP = ROOT / "configs/hap.lua"
PARAMETERS = {
    "Tmlp": 7_087_104,
    "Tmlp2": 7_087_104,
    "Ttransformer": 85_054_464,
    "Tmoe": 509_778_432,
    "Rtransformer": 136_205_824,
    "Rmoe": 560_929_792,
    "Rswitch": 560_929_792,
    "Vtransformer": 85_150_474,
    "Vmoe": 509_874_442,
    "Vswitch": 509_874_442,
    "Vvgg": 139_611_210,
}
SMALL = ["LAYERS=2", "WIDTH=32", "HEADS=2", "SEQLEN=32", "EXPERTS=4", "BATCH=4", "STEPS=3", "train.threads=1"]


@pytest.fixture
def data(gimlet):
    zoo_cases.write_data(gimlet.folder / "data")
    return gimlet.folder / "data"


def logged(run, name="loss", splits=("train",)):
    log = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line[name] for line in log if line["split"] in splits]


@pytest.mark.parametrize("model", PARAMETERS)
def test_the_reference_size_has_the_published_parameters(gimlet, model):
    vocabulary = ["VOCAB=33278"] if model[0] == "R" else []
    assert gimlet.json("plan", HAP, f"MODEL={model}", *vocabulary, "--ranks", 8)["parameters"] == PARAMETERS[model]


@pytest.mark.parametrize(
    ("settings", "capacity", "tokens"),
    [
        ("MODEL=Tmoe", 20, 128),
        ("MODEL=Rmoe VOCAB=9", 20, 128),
        ("MODEL=Rswitch VOCAB=9", 10, 128),
        ("MODEL=Vmoe", 10, 65),
        ("MODEL=Vswitch", 5, 65),
        ("MODEL=Tmoe router.k=4", 40, 128),
        ("MODEL=Tmoe router.group_size=256", 40, 256),
        ("MODEL=Tmoe router.capacity_factor=2", 32, 128),
        ("MODEL=Tmoe router.capacity=7", 7, 128),
    ],
)
def test_the_capacity_follows_the_experts_and_the_router(gimlet, settings, capacity, tokens):
    # With equal logits, every token makes the same choices.
    lopsided = ["LAYERS=2", "WIDTH=12", "EXPERTS=16", "BATCH=2", "STEPS=1", "router.init=0"]
    summary = gimlet.json("train", HAP, *lopsided, *settings.split())
    assert summary["train"]["dropped"] == pytest.approx(1 - capacity / tokens)


@pytest.mark.parametrize("model", PARAMETERS)
def test_every_model_trains_with_the_same_overrides(gimlet, data, model):
    result = gimlet("train", HAP, f"MODEL={model}", *SMALL, f"DATA={data}", "train.log_every=1", "-o", "run", "--json")
    summary = json.loads(result.stdout)
    assert summary["status"] == "finished"
    assert summary["parameters"] < 300_000
    assert summary["train"]["grad_norm"] > 0
    assert len(set(logged(gimlet.folder / "run"))) == 3
    assert model[0] == "T" or math.isfinite(summary["eval"]["loss"])
    assert "over the last" in result.stderr


@needs_mpi
@pytest.mark.parametrize("model", PARAMETERS)
def test_every_model_on_a_mesh_follows_one_rank(gimlet, data, model):
    # Adam's usual epsilon would blow up rounding noise, where a gradient is zero, into whole steps.
    settings = [*SMALL, f"DATA={data}", "PADDING=4", "LR=0.01", "adamw.epsilon=1e-4", "train.log_every=1"]
    settings += ["block.stochastic_depth=0.5"] if model == "Vtransformer" else []
    gimlet("train", HAP, f"MODEL={model}", *settings, "-o", "one")
    mpirun(gimlet, 4, "train", HAP, f"MODEL={model}", *settings, "mesh.model=2", "-o", "mesh")
    for name, splits in ("loss", ("train", "eval")), ("grad_norm", ("train",)):
        expected = logged(gimlet.folder / "one", name, splits)
        assert logged(gimlet.folder / "mesh", name, splits) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("model", ["Rswitch", "Vmoe"])
def test_without_data_one_random_batch_is_learnt(gimlet, model):
    result = gimlet("train", HAP, f"MODEL={model}", *SMALL, "VOCAB=50", "STEPS=40", "LR=5e-3", "-o", "run")
    assert "DATA is not set" in result.stderr
    first, *_, last = logged(gimlet.folder / "run")
    assert last < first / 2


def test_weights_start_as_in_pytorch(gimlet):
    gimlet("train", HAP, "MODEL=Rmoe", *SMALL, "WIDTH=128", "VOCAB=300", "LR=0", "STEPS=1", "-o", "run")
    weights = cases.read_arrays(gimlet.folder / "run", "params")
    bounds = {
        "body/1/attention/key/weight": math.sqrt(6 / (128 + 3 * 128)),
        "body/1/attention/key/bias": 0,
        "body/1/attention/output/weight": 128**-0.5,
        "body/1/feed_forward/down/weight": 512**-0.5,
        "body/1/feed_forward/down/bias": 512**-0.5,
        "body/2/feed_forward/router/weight": 4**-0.5,
        "body/2/feed_forward/up/weight": (128 * 512) ** -0.5,
        "head/bias": 128**-0.5,
    }
    assert {path: abs(weights[path]).max() for path in bounds} == pytest.approx(bounds, rel=0.05)
    assert weights["tokens"].std() == pytest.approx(1, rel=0.02)


def test_a_corpus_without_its_training_file_says_what_stands_in(gimlet, data):
    def train(run):
        result = gimlet("train", HAP, *SMALL, "SEQLEN=4", f"DATA={data}", "-o", run, "--json")
        return result.stderr, json.loads(result.stdout)["eval"]

    (data / "test.txt").unlink()
    messages, expected = train("whole")
    assert "is its split" not in messages
    (data / "valid.txt").rename(data / "wiki.test.tokens")
    (data / "train.txt").rename(data / "wiki.valid.tokens")
    messages, found = train("partial")
    assert 'wiki.valid.tokens is its split "train"' in messages
    assert 'wiki.test.tokens is its split "valid"' in messages
    assert found == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["MODEL=rmoe"], "expected one of " + ", ".join(PARAMETERS)),
        (["MODEL=Tmlp2", "SEQLEN=128"], "SEQLEN = 128 by WIDTH = 768; the two must be equal"),
        (["MODEL=Vmoe", "SEQLEN=0"], "SEQLEN is 0"),
        (["MODEL=Tmoe", "EXPERTS=1"], "there are only 1"),
        (["DATA=nowhere"], "nowhere"),
        (["DATA=.", "corpus.file=x"], "set either file or folder"),
    ],
)
def test_a_wrong_setting_is_named(gimlet, settings, message):
    assert message in gimlet.error("plan", HAP, *settings)


def test_a_model_without_targets_refuses_to_predict(gimlet):
    gimlet("train", HAP, "MODEL=Tmlp", *SMALL, "-o", "run")
    assert "nothing to predict: the model was trained on data with no target" in gimlet.error("infer", "run", status=1)


def test_a_folder_without_a_corpus_is_named(gimlet):
    assert "holds no train.txt" in gimlet.error("plan", HAP, "DATA=.", status=1)


@pytest.mark.full_size
@pytest.mark.parametrize("config", ["fashion_vit.lua", "fashion_vmoe.lua"])
def test_the_vision_transformers_start_to_learn_fashion_mnist(gimlet, config):
    if not Path("/usr/share/datasets/fashion-mnist").exists():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    summary = gimlet.json("train", ROOT / "configs" / config, "STEPS=100", "LAYERS=2", "WIDTH=32")
    assert summary["eval"]["accuracy"] > 0.55
