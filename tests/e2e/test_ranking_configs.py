"""configs/dlrm.lua, and configs/dlrm_dcn_v2.lua under the Model Garden's flags."""

import json

import pytest
from conftest import ROOT
from record_files import multi_hot_examples, tfrecords
from runs import logged_steps, saved_steps

FULL = ROOT / "configs/dlrm_dcn_v2.lua"
BIG = 40000000
VOCAB_SIZES = [BIG, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, BIG, 3067956, 405282, 10]
VOCAB_SIZES += [2209, 11938, 155, 4, 976, 14, BIG, BIG, BIG, 590152, 12973, 108, 36]
MULTI_HOT_SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
TPU_KEYS = {
    "runtime.distribution_strategy": "tpu",
    "task.model.max_ids_per_chip_per_sample": 128,
    "task.model.max_ids_per_table": 15000,
    "task.model.max_unique_ids_per_table": [4096] * 26,
    "task.model.initialize_tables_on_host": "false",
    "trainer.use_orbit": "true",
    "trainer.pipeline_sparse_and_dense_execution": "true",
}
REFERENCE = TPU_KEYS | {
    "runtime.mixed_precision_dtype": "mixed_bfloat16",
    "task.use_synthetic_data": "false",
    "task.use_tf_record_reader": "true",
    "task.train_data": {"input_path": "train/day_*/*", "global_batch_size": 16384},
    "task.validation_data": {"input_path": "eval/day_*/*", "global_batch_size": 16384},
    "task.model.vocab_sizes": VOCAB_SIZES,
    "task.model.multi_hot_sizes": MULTI_HOT_SIZES,
    "task.model.use_multi_hot": "true",
    "task.model.concat_dense": "false",
    "task.model.embedding_dim": 128,
    "task.model.use_partial_tpu_embedding": "false",
    "task.model.size_threshold": 0,
    "trainer.checkpoint_interval": 0,
    "trainer.validation_steps": 1000,
}
SMALL = {
    "task.train_data": {"input_path": "train/day_*/*", "global_batch_size": 8},
    "task.validation_data": {"input_path": "eval/day_*/*", "global_batch_size": 6},
    "task.model.embedding_dim": 4,
    "task.model.bottom_mlp": [8, 4],
    "task.model.top_mlp": [8, 1],
    "task.model.dcn_low_rank_dim": 4,
    "trainer.train_steps": 4,
    "trainer.validation_interval": 2,
}
EVAL = list(multi_hot_examples(20, VOCAB_SIZES, MULTI_HOT_SIZES, seed=1))


def override(*changes):
    """The flag with these dotted keys, as a nested Python dictionary."""
    tree = {}
    for change in (REFERENCE, *changes):
        for key, value in change.items():
            *parents, last = key.split(".")
            branch = tree
            for name in parents:
                branch = branch.setdefault(name, {})
            branch[last] = value
    return f"--params_override={tree}"


@pytest.fixture
def small(gimlet):
    """Gives the command that trains a small model from multi-hot TFRecord files."""
    gimlet.write("train/day_0/part-0", tfrecords(multi_hot_examples(12, VOCAB_SIZES, MULTI_HOT_SIZES)))
    gimlet.write("eval/day_23/part-0", tfrecords(EVAL))
    return lambda changes: ("train", FULL, override(SMALL, changes), "ROW_CAP=50", "train.threads=1", "--model_dir=run")


def test_the_laptop_config_ranks_real_clicks(gimlet, sample_data):
    rows = [row for path in sorted(sample_data("criteo").glob("*.tsv")) for row in path.read_bytes().splitlines(True)]
    gimlet.write("train.tsv", b"".join(rows[:16000]))
    gimlet.write("test.tsv", b"".join(rows[16000:]))
    files = "TRAIN=train.tsv", "EVAL=test.tsv"
    result = gimlet("train", ROOT / "configs/dlrm.lua", *files, "train.threads=1", "train.save=false", "--json")
    summary = json.loads(result.stdout)
    assert "step 100  train" in result.stderr and " left" not in result.stderr
    assert summary["step"] == 125 and summary["eval"]["auc"] >= 0.745


@pytest.mark.parametrize("ranks", [1, 8, 64])
def test_the_full_model_is_planned_without_its_data(gimlet, ranks):
    result = gimlet("plan", FULL, override(), "--ranks", ranks, "--json")
    assert json.loads(result.stdout)["parameters"] == 26_151_671_809
    assert "no file matches" in result.stderr
    [note] = [line for line in result.stderr.splitlines() if "TPU" in line]
    assert all(key in note for key in TPU_KEYS)


def test_training_needs_the_data_and_the_memory(gimlet, small):
    assert "no file matches" in gimlet.error("train", FULL, "ROW_CAP=9", "TRAIN=absent/*")
    assert "TiB" in gimlet.error("train", FULL, override({"task.model.embedding_dim": 8192}), status=1)


def test_each_key_reaches_its_parameter(gimlet):
    tables, dense = "train.optimizer_groups.1.optimizer", "train.optimizer"
    schedule = {"learning_rate": 2, "warmup_steps": 3, "decay_start_steps": 5, "decay_steps": 7, "decay_exp": 1.5}
    keys = {
        "task.train_data": {"input_path": "/a/*", "global_batch_size": 4096},
        "task.validation_data": {"input_path": "/b/*", "global_batch_size": 10},
        "task.model.num_dense_features": 5,
        "task.model.vocab_sizes": [7, 9],
        "task.model.multi_hot_sizes": [2, 3],
        "task.model.embedding_dim": [4, 6],
        "task.model.dcn_num_layers": 2,
        "task.model.dcn_use_bias": "false",
        "task.model.concat_dense": "true",
        "task.model.use_partial_tpu_embedding": "true",
        "task.model.size_threshold": 8,
        "trainer.optimizer_config": {
            "embedding_optimizer": "Adagrad",
            "lr_config": schedule,
            "dense_optimizer": "SGD",
            "dense_sgd_config": {name: 2 * value for name, value in schedule.items()},
        },
    }
    expected = {
        "train.precision": "bf16",
        "train.data.criteo.files": "/a/*",
        "train.data.criteo.format": "tfrecord",
        "train.data.criteo.dense_features": 5,
        "train.data.criteo.vocab_sizes": [7, 9],
        "train.data.criteo.multi_hot_sizes": [2, 3],
        "train.eval_data.criteo.files": "/b/*",
        "train.eval_data.subset.max_examples": 10000,
        "train.model.embeddings.widths": [4, 6],
        "train.model.embeddings.split_above": 8,
        "train.model.interaction.layers": 2,
        "train.model.interaction.bias": False,
        "train.model.concat_dense": True,
        tables: "adagrad",
        dense: "sgd",
    }
    for name, value in {"peak": 4, "warmup": 3, "decay_start": 5, "decay_steps": 7, "power": 1.5}.items():
        expected |= {f"{tables}.lr.{name}": value, f"{dense}.lr.{name}": 2 * value}
    values = gimlet.json("show", FULL, override(keys))["values"]
    assert {path: values[path] for path in expected} == expected

    keys = {"task.model.interaction": "dot", "task.model.use_multi_hot": "false", "task.use_synthetic_data": "true"}
    values = gimlet.json("show", FULL, override(keys), "ROW_CAP=20")["values"]
    assert values["train.model.interaction"] == "dot" and values["train.model.embeddings.split_above"] == 0
    assert values["train.data.synthetic_ranking.vocab_sizes"] == [min(size, 20) for size in VOCAB_SIZES]
    assert values["train.data.synthetic_ranking.multi_hot_sizes"] == []
    assert "expected one of" in gimlet.error("show", FULL, override({"task.model.interaction": "sum"}))


@pytest.mark.parametrize(("batches", "examples"), [(2, 12), (1000, 20), (-1, 20)])
def test_it_trains_from_tfrecords_and_evaluates_so_many_batches(gimlet, small, batches, examples):
    summary = gimlet.json(*small({"trainer.validation_steps": batches}))
    assert summary["eval"]["label_mean"] == pytest.approx(sum(row["label"] for row in EVAL[:examples]) / examples)
    assert logged_steps(gimlet.folder / "run", "eval") == [2, 4]


def test_an_interval_of_0_writes_no_checkpoint(gimlet, small):
    summary = gimlet.json(*small({}))
    assert saved_steps(gimlet.folder / "run") == []
    again = gimlet(*small({}), "--json")
    assert "already ended at step 4" in again.stderr and json.loads(again.stdout) == summary
    assert gimlet.json(*small({"trainer.train_steps": 5}))["num_steps"] == 5


def test_a_run_without_checkpoints_does_not_offer_to_resume(gimlet, small):
    assert "to resume" not in gimlet(*small({}), "--stop-at", 1).stderr
    assert "to resume" in gimlet(*small({"trainer.checkpoint_interval": 3})[:-1], "--stop-at", 1).stderr


@pytest.mark.parametrize("value", ["many", 0, 1.5, [4, "x"], {"a": 1}])
def test_the_form_of_an_ignored_limit_is_checked(gimlet, value):
    message = gimlet.error("show", FULL, override({"task.model.max_ids_per_table": value}))
    assert "task.model.max_ids_per_table: expected a count above 0, or a list of those" in message


def test_one_mode_trains_and_another_evaluates(gimlet, small):
    command = small({"trainer.checkpoint_interval": 3})
    assert not gimlet.json(*command, "--mode=train")["eval"]
    assert saved_steps(gimlet.folder / "run") == [3, 4]
    evaluation = gimlet.json(*command, "--mode", "eval")
    both = gimlet.json(*command[:-1], "--model_dir=both", "--mode=train_and_eval")
    assert evaluation == {"step": 4, "eval": both["eval"]}
    assert "must be train, eval or train_and_eval" in gimlet.error(*command, "--mode=test")
    assert "also needs the run" in gimlet.error(*command[:-1], "--mode=eval")
