"""OpenNMT-tf's YAML files drive the translation configs. Expected values follow OpenNMT-tf's manual and formulas."""

import json
import math
from pathlib import Path

import pytest
import sentencepiece
from conftest import ROOT
from ranks import mpirun, needs_mpi
from runs import arrays, assert_same_run, checkpoints, logged_steps, metrics, saved_steps

SMALL, BASE, DISTILL = (ROOT / f"configs/{name}.lua" for name in ("translate", "translate_base", "distill"))
TINY = ["LAYERS=1", "WIDTH=8", "HEADS=2", "train.threads=1"]
DATA = "--params_override=data.yml"

QUICKSTART = """
model_dir: run/

data:
  train_features_file: src.txt
  train_labels_file: tgt.txt
  eval_features_file: src.txt
  eval_labels_file: tgt.txt
  source_vocabulary: src.vocab
  target_vocabulary: tgt.vocab
"""

WMT = """
# Pieces of one vocabulary, and a stop by BLEU.
model_dir: wmt_ende
auto_config: true
data:
  train_features_file: [src.txt, src.txt]
  train_labels_file: [tgt.txt, tgt.txt]
  train_files_weights: [3, 1]
  eval_features_file: src.txt
  eval_labels_file: tgt.txt
  source_vocabulary: joint.vocab
  target_vocabulary: joint.vocab
  source_tokenization: &pieces
    type: SentencePieceTokenizer
    params:
      model: joint.model
  target_tokenization:
    mode: none
    sp_model_path: joint.model
params:
  dropout: 0.2
  beam_width: 2
  length_penalty: 0.6
  maximum_decoding_length: 6
  average_loss_in_time: true
  coverage_penalty: 0
  decay_params:
    model_dim: 8
    warmup_steps: 20
train:
  batch_size: 48
  effective_batch_size: 90
  max_step: 8
  sample_buffer_size: 8
  save_checkpoints_steps: 2
  save_summary_steps: 1
  keep_checkpoint_max: 3
  average_last_checkpoints: 2
  moving_average_decay: null
eval:
  steps: 2
  external_evaluators: BLEU
  export_on_best: bleu
  export_format: checkpoint
  early_stopping: {metric: bleu, min_improvement: 0.2, steps: 4}
infer:
  batch_size: 32
"""


def override(keys):
    return "--params_override=" + json.dumps(keys)


def shown(gimlet, *args, config=SMALL):
    return gimlet.json("show", config, DATA, *args)["values"]


def below(values, prefix):
    return {path.removeprefix(prefix): value for path, value in values.items() if path.startswith(prefix)}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def files(gimlet, monkeypatch):
    monkeypatch.chdir(gimlet.folder)
    lines = [[f"w{(3 * n + 5 * i) % 7}" for i in range(1 + n % 5)] for n in range(20)]
    gimlet.write("src.txt", "".join(" ".join(line) + "\n" for line in lines))
    gimlet.write("tgt.txt", "".join(" ".join(reversed(line)).upper() + "\n" for line in lines))
    gimlet.write("src.vocab", "<blank>\n<s>\n</s>\n" + "".join(f"w{i}\n" for i in range(5)))
    gimlet.write("tgt.vocab", "<blank>\n<s>\n</s>\n" + "".join(f"W{i}\n" for i in range(7)))
    gimlet.write("data.yml", QUICKSTART)


def test_the_quickstart_trains_in_its_model_dir_and_resumes_there(gimlet):
    command = ["train", BASE, DATA, "train.max_step=4", "train.effective_batch_size=null", *TINY]
    assert gimlet.json(*command, "--stop-at", 2)["output_dir"] == str(gimlet.folder / "run")
    assert gimlet.json(*command)["num_steps"] == 2
    stored = arrays(checkpoints("run")[-1])
    assert stored["params/source/tokens"].shape == (8 + 1, 8) and stored["params/target/tokens"].shape == (10 + 1, 8)
    assert "not 'run/'" in gimlet(*command, "-o", "other").stderr
    assert metrics("other") == metrics("run")
    assert "/runs/" in gimlet.json("train", "run/config.lua", "--stop-at", 1)["output_dir"]


def test_auto_config_is_the_published_recipe(gimlet):
    recipe = {
        "train.optimizer": "adamw",
        "train.optimizer.beta1": 0.9,
        "train.optimizer.beta2": 0.998,
        "train.optimizer.epsilon": 1e-7,
        "train.optimizer.epsilon_form": "keras",
        "train.optimizer.weight_decay": 0,
        "train.optimizer.lr": "noam",
        "train.optimizer.lr.scale": 2,
        "train.optimizer.lr.warmup": 8000,
        "train.clip_norm": 0,
        "train.model.loss.label_smoothing": 0.1,
        "train.model.decoding.beam_width": 4,
        "train.model.decoding.length_penalty": 0,
        "train.model.decoding.max_tokens": 250,
        "train.data.batch.size": 3072,
        "train.data.batch.unit": "tokens",
        "train.data.shuffle.window": 0,
        "train.data.parallel_text.max_source_length": 100,
        "train.data.parallel_text.max_target_length": 100,
        "train.effective_batch_size": 25000,
        "train.steps": 500000,
        "train.keep": 8,
        "train.average_last_checkpoints": 8,
        "train.eval_data.batch.bucket_width": 5,
    }
    for values, width in (shown(gimlet, config=BASE), 512), (shown(gimlet, "auto_config=true"), 128):
        assert {path: values[path] for path in recipe} == recipe
        assert values["train.optimizer.lr.width"] == width
    assert shown(gimlet, "train.num_devices=4", config=BASE)["train.data.batch.size"] == 4 * 3072


def test_keys_that_a_file_leaves_out_keep_the_values_of_the_config(gimlet):
    macros = [f"{split}_{side}={file}" for split in ("TRAIN", "EVAL") for side, file in
              (("SOURCE", "src.txt"), ("TARGET", "tgt.txt"))]  # fmt: skip
    plain = gimlet.json("show", SMALL, *macros)["values"]
    done = gimlet("show", SMALL, DATA, "data.source_vocabulary=null", "data.target_vocabulary=null", "--json")
    assert json.loads(done.stdout)["values"] == plain


KEYS = [
    ({"train": {"batch_size": 64}}, {"data.batch.size": 128, "data.batch.unit": "examples"}),
    ({"train": {"batch_size": 500, "batch_type": "tokens"}}, {"data.batch.size": 1000, "data.batch.unit": "tokens"}),
    ({"auto_config": True, "train": {"batch_size": 500}}, {"data.batch.size": 1000, "data.batch.unit": "tokens"}),
    ({"train": {"batch_size": 0, "batch_type": "tokens"}}, {"data.batch.size": "auto"}),
    ({"train": {"sample_buffer_size": None, "prefetch_buffer_size": 3}},
     {"data": "parallel_text | batch | prefetch", "data.prefetch.batches": 3}),
    ({"train": {"sample_buffer_size": 1000, "single_pass": True, "length_bucket_width": 2,
                "pad_to_bucket_boundary": True, "maximum_features_length": 70, "maximum_labels_length": None}},
     {"data.shuffle.window": 1000, "data.batch.passes": 1, "data.batch.bucket_width": 2,
      "data.batch.pad_to_boundary": True, "data.parallel_text.max_source_length": 70,
      "data.parallel_text.max_target_length": 0}),
    ({"train": {"save_checkpoints_steps": None, "moving_average_decay": 0.999, "max_step": None}},
     {"checkpoint_every": 0, "moving_average": 0.999, "steps": 10**9}),
    ({"data": {"source_sequence_controls": {"end": True}, "target_sequence_controls": {"start": True, "end": True},
               "source_tokenization": {"type": "SpaceTokenizer"}, "target_tokenization": {"mode": "space"}}},
     {"data.parallel_text.source_markers": "end", "eval_data.parallel_text.source_markers": "end"}),
    ({"data": {"target_vocabulary": "src.vocab"}}, {"data.parallel_text.joint_vocabulary": True}),
    ({"data": {"eval_features_file": None, "eval_labels_file": None}}, {"eval_data": None}),
    ({"params": {"dropout": 0.3, "label_smoothing": 0}},
     {"model.dropout": 0.3, "model.decoder.block.dropout": 0.3, "model.decoder.block.cross_attention.dropout": 0.3,
      "model.encoder.block.feed_forward.dropout": 0.3, "model.loss.label_smoothing": 0}),
    ({"params": {"optimizer": "SGD", "learning_rate": 1, "optimizer_params": {"momentum": 0.9, "global_clipnorm": 5}}},
     {"optimizer": "sgd", "optimizer.lr": 1, "optimizer.momentum": 0.9, "clip_norm": 5}),
    ({"params": {"optimizer": "Adagrad"}}, {"optimizer.initial_sum": 0.1, "optimizer.epsilon": 1e-7, "clip_norm": 0}),
    ({"auto_config": True, "params": {"optimizer_params": {"beta_1": 0.8}, "decay_type": None}},
     {"optimizer.beta1": 0.8, "optimizer.beta2": 0.999, "optimizer.lr": 2}),
    ({"params": {"beam_width": 5, "minimum_decoding_length": 2}, "infer": {"n_best": 3}},
     {"model.decoding.beam_width": 5, "model.decoding.n_best": 3, "model.decoding.min_tokens": 2}),
    ({"params": {"beam_width": 5, "num_hypotheses": 0}}, {"model.decoding.n_best": 5}),
    ({"params": {"beam_width": 1, "sampling_topk": 0, "sampling_temperature": 0.7}},
     {"model.decoding": "sample", "model.decoding.top_k": 0, "model.decoding.temperature": 0.7}),
    ({"eval": {"scorers": ["bleu", "chrf++"], "export_on_best": "chrf++", "max_exports_to_keep": 2, "steps": 50,
               "batch_size": 900, "batch_type": "tokens", "length_bucket_width": 3,
               "early_stopping": {"steps": 2}}},
     {"scorers.2.word_order": 2, "export_on_best": "chrf_pp", "keep_exports": 2, "eval_every": 50,
      "eval_data.batch.size": 900, "eval_data.batch.unit": "tokens", "eval_data.batch.bucket_width": 3,
      "hooks.1.metric": "loss", "hooks.1.evaluations": 2}),
]  # fmt: skip


@pytest.mark.parametrize(("keys", "expected"), KEYS)
def test_what_keys_mean_on_two_replicas(gimlet, keys, expected):
    values = below(shown(gimlet, override(keys), "train.num_devices=2"), "train.")
    assert {path: values[path] for path in expected} == expected


def cosine_annealing(n):
    return 0.1 * n / 3 if n < 3 else 0.01 + 0.045 * (1 + math.cos(math.pi * n / 12))


SCHEDULES = [
    ("NoamDecay", {"model_dim": 16, "warmup_steps": 3}, lambda n: 0.1 / 4 * min((n + 1) ** -0.5, (n + 1) * 3**-1.5)),
    ("RsqrtDecay", {"warmup_steps": 3}, lambda n: 0.1 / math.sqrt(max(n, 3))),
    (
        "InvSqrtDecay",
        {"warmup_steps": 3, "initial_learning_rate": 0.04},
        lambda n: 0.04 + 0.02 * (n + 1) if n + 1 <= 3 else 0.1 * math.sqrt(3 / (n + 1)),
    ),
    ("CosineAnnealing", {"warmup_steps": 3, "eta_min": 0.01, "max_step": 12}, cosine_annealing),
    ("ExponentialDecay", {"decay_steps": 3, "decay_rate": 0.5}, lambda n: 0.1 * 0.5 ** (n / 3)),
    ("ExponentialDecay", {"decay_steps": 3, "decay_rate": 0.5, "staircase": True}, lambda n: 0.1 * 0.5 ** (n // 3)),
]


@pytest.mark.parametrize(("name", "options", "formula"), SCHEDULES, ids=[case[0] for case in SCHEDULES])
def test_each_decay_gives_the_rates_of_its_formula(gimlet, name, options, formula):
    params = {"optimizer": "Adam", "learning_rate": 0.1, "decay_type": name, "decay_params": options}
    params |= {"start_decay_steps": 2, "decay_step_duration": 2, "minimum_learning_rate": 0.005}
    keys = {"params": params, "train": {"max_step": 16, "save_summary_steps": 1}, "eval": {"scorers": None}}
    gimlet("train", SMALL, DATA, override(keys), *TINY)
    expected = [max(formula(max(done - 2, 0) // 2), 0.005) for done in range(16)]
    assert [line["lr"] for line in metrics("run", "train")] == pytest.approx(expected, rel=1e-5)


def test_quoted_numbers_are_numbers_within_mappings_too(gimlet):
    def values(number):
        params = {"decay_type": "InvSqrtDecay", "decay_params": {"warmup_steps": number(7)}}
        params |= {"optimizer": "Adam", "optimizer_params": {"beta_1": number(0.5)}}
        keys = {"params": params, "eval": {"early_stopping": {"steps": number(4), "min_improvement": number(0.25)}}}
        return gimlet.json("show", SMALL, DATA, override(keys))["values"]

    assert values(str) == values(lambda number: number)


FROZEN = [
    (SMALL, ["decoder"], ("decoder/",)),
    (BASE, ["decoder", "examples_inputter/features_inputter"], ("decoder/", "head/", "source/")),
    (BASE, ["encoder/layers/0", "decoder/output_layer"], ("encoder/1/", "head/")),
    (BASE, "decoder/layers/1/self_attention", ("decoder/2/attention",)),
]


@pytest.mark.parametrize(("config", "layers", "prefixes"), FROZEN)
def test_frozen_layers_alone_stay_as_they_were(gimlet, config, layers, prefixes):
    keys = {
        "params": {"freeze_layers": layers, "optimizer": "SGD", "learning_rate": 0.5, "decay_type": None},
        "train": {"max_step": 2, "save_checkpoints_steps": 1, "effective_batch_size": None},
        "eval": {"scorers": None},
    }
    gimlet("train", config, DATA, override(keys), *TINY, "LAYERS=2")
    first, second = (below(arrays(path), "params/") for path in checkpoints("run"))
    names = [name for name in first if not name.endswith("key/bias")]  # Its gradient is zero.
    still = [name for name in names if (first[name] == second[name]).all()]
    assert still == [name for name in names if name.startswith(prefixes)]


LACKING = [
    "data.example_weights: w.txt",
    "data.train_alignments: a.txt",
    "data.source_embedding: {path: glove.txt}",
    "data.target_sequence_controls: {end: false}",
    "data.source_tokenization: {type: OpenNMTTokenizer, params: {mode: aggressive}}",
    "data.source_tokenization: {type: CharacterTokenizer}",
    "data.source_tokenization: {mode: space, case_markup: true}",
    "data.target_tokenization: {type: SentencePieceTokenizer, params: {model: m, nbest_size: 8}}",
    "data.target_tokenization: aggressive.yml",
    "params.regularization: {type: l2, scale: 1e-4}",
    "params.coverage_penalty: 0.2",
    "params.average_loss_in_time: false",
    "params.replace_unknown_target: true",
    "params.decoding_noise: [{dropout: 0.1}]",
    "params.optimizer: Nadam",
    "params.optimizer_params: {clipnorm: 1}",
    "params.optimizer_params: {weight_decay: 0.01}",
    "params.decay_type: RNMTPlusDecay",
    "params.freeze_layers: [encoder/position_encoder]",
    "eval.scorers: [bleu, rouge]",
    "eval.export_format: ctranslate2",
    "infer.with_alignments: hard",
    "score.with_alignments: soft",
]


@pytest.mark.parametrize("line", LACKING)
def test_what_gimlet_lacks_is_named(gimlet, line):
    gimlet.write("more.yml", line.replace(".", ":\n  ", 1))
    errors = gimlet.error("train", SMALL, DATA, "--params_override=more.yml").splitlines()
    assert len(errors) == 1 and line.split(":")[0] in errors[0] and "gimlet lacks" in errors[0]
    assert not Path("run").exists()


def test_all_faults_come_together_with_their_lines(gimlet):
    gimlet.write("more.yml", "params:\n  beam_widht: 2\n  coverage_penalty: 1\ntrain:\n  max_step: soon\n  foo: 1\n")
    errors = gimlet.error("show", SMALL, DATA, "--params_override=more.yml")
    for part in "more.yml:2", "'params.beam_width'", "more.yml:3: params.coverage_penalty", "more.yml:5", "more.yml:6":
        assert part in errors


def test_half_of_the_evaluation_data_is_refused(gimlet):
    assert "data.eval_labels_file is missing" in gimlet.error("show", SMALL, DATA, "data.eval_labels_file=null")


def test_keys_without_effect_are_named(gimlet):
    keys = {"params": {"start_decay_steps": 5, "sampling_temperature": 2}, "score": {"batch_size": 8}}
    notes = gimlet("show", SMALL, DATA, override(keys)).stderr
    for key in "params.start_decay_steps", "params.sampling_temperature", "score.batch_size":
        assert f"ignoring {key}" in notes


def test_infer_and_score_keys_stand_for_flags(gimlet):
    keys = {"infer": {"with_scores": True, "n_best": 2, "batch_size": 2}, "score": {"with_token_level": True}}
    gimlet("train", SMALL, DATA, override(keys), "STEPS=2", "MAX_LENGTH=8", *TINY)
    translate, score = ["infer", "run", "--input=src.txt"], ["infer", "run", "--input=src.txt", "--targets=tgt.txt"]
    assert "|||" not in gimlet(*translate, "BEAM_WIDTH=3").stdout
    translations = gimlet(*translate, DATA, override(keys)).stdout
    assert translations == gimlet(*translate, "--scores").stdout and translations.count("|||") == 40
    assert gimlet(*score, DATA, override(keys)).stdout == gimlet(*score, "--token-scores").stdout


def test_unknown_tokens_are_reported_with_their_rate_and_the_ten_commonest(gimlet):
    words = [f"u{i}" for i in range(12) for _ in range(i + 1)] + ["w0"] * 22
    gimlet.write("src.txt", "".join(" ".join(words[i::20]) + "\n" for i in range(20)))
    notes = gimlet("plan", SMALL, DATA, *TINY).stderr
    assert "lacks 78 of 100 source tokens (78%)" in notes
    assert "the commonest: " + ", ".join(f"'u{i}' x{i + 1}" for i in range(11, 1, -1)) + "\n" in notes


def test_the_wmt_recipe_resumes_to_the_same_bits_exports_and_average(gimlet):
    sentencepiece.SentencePieceTrainer.train(
        input="src.txt,tgt.txt", model_prefix="joint", vocab_size=15, minloglevel=2
    )
    gimlet.write("wmt.yml", WMT)
    command = ["train", BASE, "--params_override=wmt.yml", *TINY, "encoder_decoder.share_embeddings=true"]
    assert "the SentencePiece model is the vocabulary" in gimlet(*command, "-o", "unbroken").stderr
    for step in 3, 4:
        gimlet(*command, "--stop-at", step)
    gimlet(*command)
    assert_same_run("wmt_ende", "unbroken")
    assert saved_steps("wmt_ende") == [4, 6, 8] and logged_steps("wmt_ende", "eval") == [2, 4, 6, 8]
    for part in "export", "avg", "eval":
        ours, theirs = (contents(Path(run, part)) for run in ("wmt_ende", "unbroken"))
        assert ours and ours == theirs
    assert arrays(checkpoints("wmt_ende")[-1])["params/tokens"].shape == (15, 8)

    Path("joint.model").unlink()
    assert len(gimlet("infer", "wmt_ende/avg", "--input=src.txt").stdout.splitlines()) == 20


@pytest.mark.parametrize("config", [SMALL, BASE], ids=["small", "base"])
def test_distillation_takes_the_keys_of_its_own_and_averages_the_student(gimlet, config):
    gimlet.write("data.yml", QUICKSTART + "train: {effective_batch_size: 1}\nparams: {maximum_decoding_length: 8}\n")
    gimlet("train", config, DATA, "STEPS=2", *TINY, "-o", "teacher")
    keys = {
        "model": {"teacher": {"teacher_checkpoint_path": "teacher"}, "student": {"student_checkpoint_path": None}},
        "params": {"distill_temperature": 3, "distill_loss_rate": 0.5, "student_loss_rate": 2, "beam_width": 2},
        "train": {"max_step": 2, "save_checkpoints_steps": 1, "average_last_checkpoints": 2},
    }
    command = [DISTILL, DATA, override(keys), f"TEACHER_CONFIG={config.name}", "STUDENT_WIDTH=4", *TINY]
    model = below(gimlet.json("show", *command)["values"], "train.model.")
    assert [model[name] for name in ("temperature", "soft_weight", "hard_weight")] == [3, 0.5, 2]
    assert model["student.decoding.beam_width"] == 2
    assert "warning" not in gimlet("train", *command).stderr
    first, second = (arrays(path)["params/target/tokens"] for path in checkpoints("run"))
    (student,) = Path("run/student").glob("**/*.h5")
    assert arrays(student)["params/target/tokens"] == pytest.approx((first + second) / 2, abs=1e-7)


def test_a_warm_start_keeps_the_subwords_of_its_checkpoint(gimlet):
    command = ["train", SMALL, DATA, "data.source_vocabulary=null", "data.target_vocabulary=null", *TINY]
    command += ["TOKENIZER=sentencepiece{size=20}", "MAX_LENGTH=20", "STEPS=2"]
    gimlet(*command, "-o", "first")
    gimlet.write("few.txt", "w1 w2\n")
    gimlet(*command, "TRAIN_SOURCE=few.txt", "TRAIN_TARGET=few.txt", "warm_start.from=first", "LR=0", "-o", "second")
    first, second = (arrays(checkpoints(run)[-1]) for run in ("first", "second"))
    kept = [name for name in first if name.startswith(("params/", "data/vocabularies/"))]
    assert kept and all(first[name].tobytes() == second[name].tobytes() for name in kept)


@needs_mpi
def test_a_single_pass_with_accumulation_on_two_replicas(gimlet):
    keys = {"train": {"single_pass": True, "batch_size": 2, "effective_batch_size": 8}, "eval": {"scorers": None}}
    mpirun(gimlet, 2, "train", SMALL, DATA, override(keys), *TINY)
    assert saved_steps("run") == [3]  # Five batches of four pairs, two to an update.
