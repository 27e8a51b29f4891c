"""The ranking model, its optimizers, and its tables over several ranks."""

import json

import numpy as np
import pytest
from gpu.models import RANKING
from pytorch import cases, ranking_cases
from ranks import emulated_gpus, mpirun, needs_mpi, needs_nccl
from runs import assert_same_run, metrics
from sklearn.metrics import roc_auc_score
from test_pytorch import TOLERANCE, assert_matches

SMALL = RANKING + "train.steps, train.log_every, train.threads = 6, 1, 1\n"
REFERENCE = """
local big = 40000000
synthetic_ranking.vocab_sizes = { big, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, big, 3067956, 405282, 10, 2209,
  11938, 155, 4, 976, 14, big, big, big, 590152, 12973, 108, 36 }
synthetic_ranking.multi_hot_sizes = { 3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10,
  3, 1, 1 }
train.data = synthetic_ranking {} | batch { size = 16384 }
train.model = dlrm {
  embeddings = embedding_tables { width = 128, split_above = 0 }, interaction = multi_layer_dcn {},
  bottom_mlp = { 512, 256, 128 }, top_mlp = { 1024, 1024, 512, 256, 1 }, concat_dense = false,
}
train.optimizer_groups = { group { match = { "embeddings" }, optimizer = sgd {} } }
train.steps = 1
"""


def losses(run):
    return [line["loss"] for line in metrics(run)]


@pytest.mark.parametrize("name", ranking_cases.CASES)
def test_each_interaction_matches_pytorch(gimlet, root, name):
    expected = np.load(root / f"tests/pytorch/fixtures/{name}.npz")
    paths = list(expected["paths"])
    ranking_cases.write_case(gimlet.folder, name)
    gimlet("train", "case.lua", *cases.PROBE, "-o", "probe")
    scores = gimlet.json("train", "case.lua", "-o", "run")["eval"]

    np.testing.assert_allclose(losses(gimlet.folder / "run")[:-1], expected["losses"], rtol=TOLERANCE)
    names = ("loss", "auc", "accuracy", "prediction_mean", "label_mean")
    assert scores == pytest.approx({name: float(expected[f"eval_{name}"]) for name in names}, rel=TOLERANCE)
    velocities = cases.read_arrays(gimlet.folder / "probe", "optimizer")
    assert_matches({path: velocities[f"{path}/velocity"] for path in paths}, paths, expected["gradients"])
    before, after = (cases.read_arrays(gimlet.folder / run, "params") for run in ("probe", "run"))
    assert_matches({path: after[path] - before[path] for path in after}, paths, expected["changes"], before)


def test_infer_gives_the_probabilities_that_evaluation_scored(gimlet):
    ranking_cases.write_case(gimlet.folder, "dlrm_dcn")
    scores = gimlet.json("train", "case.lua", "-o", "run")["eval"]
    numbers, bags, labels = ranking_cases.examples(0, ranking_cases.EVAL_EXAMPLES)
    np.savetxt(gimlet.folder / "inputs.txt", np.hstack([numbers, *bags]), "%.9g")
    probabilities = np.float64(gimlet("infer", "run", "--input", "inputs.txt").stdout.split())
    assert roc_auc_score(labels, probabilities) == pytest.approx(scores["auc"])
    assert probabilities.mean() == pytest.approx(scores["prediction_mean"], abs=1e-6)

    # The mean of a bag leaves out its empty slots.
    bags = ["5 5 5", "-1 5 -1", "5 6 5", "-1 -1 -1", "5 23 5"]
    result = gimlet("infer", "run", input="".join(f"1 1 1 {bag} 0 0 0 0 0 0 0 0\n" for bag in bags), status=1)
    full, sparse, other, _ = map(float, result.stdout.split())
    assert full == pytest.approx(sparse, abs=1e-6) and full != pytest.approx(other, abs=1e-6)
    assert "line 5: value 5 is 23, but C1 has ids from 0 to 22" in result.stderr


def test_infer_reads_rows_as_criteo_does(gimlet):
    rows = [[str(i % 2), str(i * i - 3), f"{i * 0x1A2B3C4D % 2**32:08x}", f"a{i % 3}"] for i in range(1, 13)]
    gimlet.write("log.tsv", "".join("\t".join(row) + "\n" for row in rows))
    source = 'criteo { files = "log.tsv", dense_features = 1, vocab_sizes = { 50, 7 }, multi_hot_sizes = { 3, 1 } }'
    model = "train.model = dlrm { bottom_mlp = { 8 }, top_mlp = { 1 } }\ntrain.steps, train.threads = 3, 1\n"
    gimlet.write(
        "c.lua", f"{model}local rows = {source} | batch {{ size = 4 }}\ntrain.data, train.eval_data = rows, rows"
    )
    scores = gimlet.json("train", "c.lua", "-o", "run")["eval"]
    labelled = gimlet("infer", "run", "--input", "log.tsv").stdout
    assert np.float64(labelled.split()).mean() == pytest.approx(scores["prediction_mean"], abs=1e-6)
    gimlet.write("new.csv", "\ufeffi1,C1,C2\r\n" + "".join(",".join(row[1:]) + "\r\n" for row in rows))
    assert gimlet("infer", "run", "--input", "new.csv").stdout == labelled
    assert "line 1, column 2: " in gimlet.error("infer", "run", input="3\txyz\ta1\n", status=1)


def write_classifier(gimlet, values, labels):
    np.savez(gimlet.folder / "train.npz", x=np.float32([[0], [9]]), y=np.int32([0, 1]))
    np.savez(gimlet.folder / "test.npz", x=np.float32(values)[:, None], y=np.int32(labels))
    gimlet.write(
        "c.lua",
        """local function file(name)
  return arrays { inputs = name, input_name = "x", targets = name, target_name = "y" }
end
train.data, train.eval_data = file "train.npz" | batch { size = 2 }, file "test.npz" | batch { size = 8 }
train.model, train.optimizer = classifier { head_init = 0 }, sgd {}
train.steps, train.threads = 1, 1""",
    )


@pytest.mark.parametrize(("ranks", "batch"), [(1, 1), (1, 8), (1, 100), pytest.param(3, 7, marks=needs_mpi)])
def test_auc_is_that_of_the_whole_set(gimlet, ranks, batch):
    """The scores tie, and the first batches have no positive."""
    labels = np.arange(61) >= 40
    values = np.random.RandomState(0).randint(4, size=len(labels)) + labels
    write_classifier(gimlet, 2**values, labels)  # Powers of two, whose products are exact.
    command = ["train", "c.lua", f"train.eval_data.batch.size={batch}", "--json"]
    summary = json.loads((gimlet(*command) if ranks == 1 else mpirun(gimlet, ranks, *command)).stdout)
    assert summary["eval"]["auc"] == pytest.approx(roc_auc_score(labels, values), abs=1e-12)


def test_auc_is_undefined_without_a_positive(gimlet):
    write_classifier(gimlet, [1, 2, 3], [0, 0, 0])
    summary = gimlet.json("train", "c.lua", "-o", "run")
    assert (summary["status"], summary["eval"]["auc"]) == ("finished", None)
    assert gimlet.json("eval", "run")["eval"]["auc"] is None


def test_tables_start_truncated_normal_and_dense_layers_as_glorot(gimlet):
    gimlet.write("c.lua", SMALL)
    wide = ["synthetic_ranking.vocab_sizes=[9000,3,3,3,3]", "embedding_tables.width=16", "dlrm.top_mlp=[200,1]"]
    gimlet("train", "c.lua", *wide, "dlrm.bottom_mlp=[16]", *cases.PROBE, "-o", "run")
    weights = cases.read_arrays(gimlet.folder / "run", "params")
    table, dense = weights["embeddings/large_16"] * 4, weights["top/1/weight"]
    assert np.abs(table).max() == pytest.approx(2, abs=1e-3)
    assert table.std() == pytest.approx(0.8796, abs=5e-3)
    assert np.mean(np.abs(table) < 1) == pytest.approx(0.6827 / 0.9545, abs=5e-3)
    assert np.abs(dense).max() == pytest.approx(np.sqrt(6 / sum(dense.shape)), rel=1e-2)


def test_which_tables_are_large_changes_no_result(gimlet):
    gimlet.write("c.lua", SMALL)
    for threshold in (0, 10, 1000):
        gimlet("train", "c.lua", f"embedding_tables.split_above={threshold}", "-o", threshold)
    for run in ("0", "1000"):
        assert losses(gimlet.folder / run) == pytest.approx(losses(gimlet.folder / "10"), abs=1e-6)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "lazy_adam"])
def test_a_step_needs_nothing_as_large_as_a_table(gimlet, optimizer):
    """Work on every row would need a dense gradient, among the activations or the accumulators."""
    gimlet.write("c.lua", SMALL)
    settings = [f"group.optimizer={optimizer}", "train.precision=fp16"]
    small, large = (
        gimlet.json("plan", "c.lua", *settings, f"synthetic_ranking.vocab_sizes=[{rows},3,3,3,3]")["memory_bytes"]
        for rows in (10**5, 10**6)
    )
    states = {"sgd": 0, "adagrad": 1, "lazy_adam": 2}[optimizer]
    assert large["activations"] == small["activations"]
    assert large["optimizer"] - small["optimizer"] == states * (large["weights"] - small["weights"])


def test_a_short_last_update_takes_nothing_from_the_one_before(gimlet):
    """26 examples make a full update of 2 batches, and then one of a single short batch."""
    gimlet.write("c.lua", SMALL + "train.data = synthetic_ranking { examples = 26 } | batch { size = 10, passes = 1 }")
    gimlet("train", "c.lua", "-o", "parts")
    gimlet("train", "c.lua", "train.accumulate=1", "train.data.batch.size=20", "-o", "whole")
    parts, whole = (cases.read_arrays(gimlet.folder / run, "params") for run in ("parts", "whole"))
    assert len(metrics(gimlet.folder / "parts", "train")) == 2
    for path, array in whole.items():
        np.testing.assert_allclose(parts[path], array, atol=1e-5)


def test_a_stopped_run_resumes_to_the_same_bits(gimlet):
    gimlet.write("c.lua", SMALL)
    gimlet("train", "c.lua", "-o", "stopped", "--stop-at", 3)
    for run in ("stopped", "unbroken"):
        gimlet("train", "c.lua", "-o", run)
    assert_same_run(gimlet.folder / "stopped", gimlet.folder / "unbroken")


LAYOUTS = {
    "four": (4, []),
    "unaccumulated": (3, ["train.accumulate=1", "mesh.shares=[3,1,2]", "embedding_tables.split_above=0"]),
    "grid": (4, ["mesh.model=2", "standard_rules.parameter_dims=2", "dlrm.interaction=multi_layer_dcn{rank=4}"]),
    "rows_on_model": (4, ["mesh.model=2", 'mesh.rules=custom_rules{list={"batch=data","table_rows=model"}}']),
    "sgd": (4, ["group.optimizer=sgd{lr=0.5}", "train.accumulate=1", "train.clip_norm=0"]),
    "dense_gradients": (2, ["group.optimizer=sgd{lr=0.1,momentum=0.9}"]),
}


def check_against_one_rank(gimlet, ranks, settings, **options):
    gimlet.write("c.lua", SMALL)
    gimlet("train", "c.lua", *(word for word in settings if not word.startswith("mesh.")), "-o", "one")
    mpirun(gimlet, ranks, "train", "c.lua", *settings, "-o", "many", **options)
    expected, got = metrics(gimlet.folder / "one"), metrics(gimlet.folder / "many")
    assert "train.clip_norm=0" in settings or max(line.get("grad_norm", 0) for line in expected) > 0.2, "never clipped"
    for a, b in zip(got, expected, strict=True):
        for name in {"loss", "grad_norm", "auc"} & b.keys():
            assert a[name] == pytest.approx(b[name], abs=1e-5), f"{name} at step {b['step']}"
    whole, split = (cases.read_arrays(gimlet.folder / run, "params") for run in ("one", "many"))
    for path, array in whole.items():
        np.testing.assert_allclose(split[path], array, atol=1e-4)


@needs_mpi
@pytest.mark.parametrize("layout", LAYOUTS)
def test_split_tables_follow_one_rank(gimlet, layout):
    check_against_one_rank(gimlet, *LAYOUTS[layout])


@needs_mpi
@needs_nccl
@pytest.mark.parametrize("layout", ["four", "sgd"])
def test_split_tables_on_gpus_follow_one_cpu(gimlet, layout):
    check_against_one_rank(gimlet, 3, LAYOUTS[layout][1], env=emulated_gpus(3))
    assert json.loads((gimlet.folder / "many/run.json").read_text())["summary"]["device"] == "cuda"


@needs_mpi
def test_a_checkpoint_resumes_on_another_number_of_ranks(gimlet):
    gimlet.write("c.lua", SMALL)
    gimlet("train", "c.lua", "-o", "one")
    mpirun(gimlet, 3, "train", "c.lua", "-o", "moved", "--stop-at", 2)
    mpirun(gimlet, 2, "train", "c.lua", "-o", "moved")
    assert losses(gimlet.folder / "moved") == pytest.approx(losses(gimlet.folder / "one"), abs=1e-5)


@pytest.mark.parametrize("ranks", [1, 8, 64])
def test_the_reference_model_is_planned(gimlet, ranks):
    gimlet.write("c.lua", REFERENCE)
    plan = gimlet.json("plan", "c.lua", "--ranks", ranks)
    assert plan["parameters"] == 26_151_671_809
    assert plan["memory_bytes"]["weights"] == pytest.approx(4 * (204_184_588 * 128 / ranks + 16_044_545), rel=1e-6)


def test_a_model_too_large_for_the_machine_is_refused(gimlet):
    gimlet.write("c.lua", REFERENCE)
    said = gimlet.error("train", "c.lua", "embedding_tables.width=65536", "dlrm.interaction=none", status=1)
    assert "too large for memory" in said and "weights 48.7 TiB" in said


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("embedding_tables.widths=[4,4]", "it has 2 widths, but the data has 5 categorical features"),
        ("dlrm.bottom_mlp=[6]", "must have one width, but they have from 4 to 6"),
        ("dlrm.top_mlp=[6]", "it must end with 1"),
        ("synthetic_ranking.multi_hot_sizes=[1]", "expected 5, one for each of vocab_sizes, got 1"),
    ],
)
def test_mistakes_are_named(gimlet, setting, message):
    gimlet.write("c.lua", SMALL)
    assert message in gimlet.error("plan", "c.lua", setting)
