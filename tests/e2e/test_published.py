"""Importing, fine-tuning and exporting tiny models that transformers saved, against its recorded answers."""

import json
import resource
import shutil
import signal
import struct
import subprocess

import numpy as np
import pytest
from conftest import BINARY, ROOT
from native import run
from pytorch import published_cases as case
from ranks import mpirun, needs_mpi
from runs import CLASSIFIER, arrays, assert_same_run, checkpoints, metrics, snapshot
from safetensors.numpy import load_file, save_file
from tokenizing.varied_text import varied_lines

ANSWERS = json.loads((case.FOLDER / "answers.json").read_text())
IMPORT = ("checkpoint", "import", "model", "-o", "model.h5")
EXPORT = ("checkpoint", "export")
QUERY = "encoder.block.1.layer.0.SelfAttention.q.weight"


def make_folder(gimlet, name, **changes):
    folder = shutil.copytree(case.FOLDER / name, gimlet.folder / "model")
    (folder / "tokenizer.json").write_text(case.tokenizer_json(name))
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))
    gimlet.write("data", case.TEXT if name == "gpt2" else "".join(f"{a}\t{b}\n" for a, b in case.PAIRS))
    return folder


def weights(folder):
    return load_file(folder / "model.safetensors")


def parameters(path):
    return {name: array for name, array in arrays(path).items() if name.startswith("params/")}


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name, array in wanted.items():
        np.testing.assert_array_equal(found[name], array, name)


def assert_same_tokenizer(found, wanted):
    ours, theirs = json.loads(found), json.loads(wanted)
    for key in "normalizer", "pre_tokenizer", "added_tokens":
        assert ours.get(key) == theirs[key]
    ours, theirs = ours["model"], theirs["model"]
    if theirs["type"] == "BPE":
        assert ours["vocab"] == theirs["vocab"] and [merge.split(" ") for merge in ours["merges"]] == theirs["merges"]
    else:
        assert ours["vocab"] == [[piece, float(np.float32(score))] for piece, score in theirs["vocab"]]
        assert ours["unk_id"] == theirs["unk_id"]


def evaluation(name):
    return ("EVAL=data", "train.threads=1", *(() if name == "gpt2" else (f"PREFIX={case.PREFIX}",)))


def tuning(name):
    family, more = ("gpt2", ("CONTEXT=6", "BATCH=2", "LR=0.01")) if name == "gpt2" else ("t5", ("LR=0.01", "Z_LOSS=0"))
    config = ROOT / "configs" / family / "finetune.lua"
    return ("train", config, "FROM=model.h5", "TRAIN=data", "STEPS=8", "train.log_every=1", *evaluation(name), *more)


def refusal(gimlet):
    before = set(gimlet.folder.rglob("*"))
    message = gimlet.error(*IMPORT, status=1)
    assert set(gimlet.folder.rglob("*")) == before
    return message


@pytest.mark.parametrize("name", case.NAMES)
def test_an_import_answers_as_transformers_does_and_exports_the_same_tensors(gimlet, name):
    original = weights(make_folder(gimlet, name))
    result = gimlet.json(*IMPORT)
    count = sum(array.size for array in original.values())
    assert result == {"path": "model.h5", "model_type": name.partition("_")[0], "parameters": count}
    shutil.rmtree(gimlet.folder / "model")
    loss = gimlet.json("eval", "model.h5", *evaluation(name))["eval"]["loss"]
    assert loss == pytest.approx(ANSWERS[name]["loss"], rel=1e-5)
    prompts = "".join(prompt + "\n" for prompt in case.PROMPTS)
    lines = gimlet("infer", "model.h5", f"greedy.max_tokens={case.TOKENS}", "--json", input=prompts).stdout.splitlines()
    outputs = [json.loads(line)["continuation" if name == "gpt2" else "translation"] for line in lines]
    assert outputs == ANSWERS[name]["outputs"]

    assert gimlet.json(*EXPORT, "model.h5", "-o", "out") == result | {"path": "out"}
    assert_same(weights(gimlet.folder / "out"), original)
    exported, saved = (
        json.loads((at / "config.json").read_text()) for at in (gimlet.folder / "out", case.FOLDER / name)
    )
    assert exported.pop("tie_word_embeddings") == (name != "t5_1_1") and exported.items() <= saved.items()
    assert_same_tokenizer((gimlet.folder / "out/tokenizer.json").read_text(), case.tokenizer_json(name))


@pytest.mark.parametrize("name", case.NAMES)
def test_fine_tuning_takes_the_shape_from_the_checkpoint_and_survives_an_export(gimlet, name):
    make_folder(gimlet, name)
    gimlet(*IMPORT)
    done = gimlet(*tuning(name), "-o", "run", "--json")
    assert "warning" not in done.stderr
    window = ("CONTEXT=6",) if name == "gpt2" else ()
    before = gimlet.json("eval", "model.h5", *evaluation(name), *window)["eval"]["loss"]
    after = json.loads(done.stdout)["eval"]["loss"]
    assert after < before - 0.05
    gimlet(*tuning(name), "FROM=run", "STEPS=1", "-o", "again")
    (gimlet.folder / "model.h5").unlink()
    assert gimlet.json("eval", "run", "EVAL=data")["eval"]["loss"] == pytest.approx(after)
    gimlet(*EXPORT, "run", "-o", "out")
    gimlet("checkpoint", "import", "out", "-o", "back.h5")
    assert_same(parameters(gimlet.folder / "back.h5"), parameters(checkpoints(gimlet.folder / "run")[-1]))
    assert gimlet.json("eval", "back.h5", *evaluation(name), *window)["eval"]["loss"] == pytest.approx(after)


def test_fine_tuning_refuses_what_is_no_such_model(gimlet):
    make_folder(gimlet, "gpt2")
    assert "cannot read the run or checkpoint 'model.h5'" in gimlet.error(*tuning("t5"))
    gimlet(*IMPORT)
    assert "'model.h5' has no macro HEAD_WIDTH" in gimlet.error(*tuning("t5"))
    assert "add EVAL=FILE" in gimlet.error("eval", "model.h5")
    assert "no vocabulary to borrow" in gimlet.error(*tuning("gpt2"), "warm_start.from=none")


def test_an_installed_gimlet_finds_the_mappings(gimlet):
    make_folder(gimlet, "t5")
    run("cmake", "--install", BINARY.parent, "--prefix", gimlet.folder / "prefix")
    families = gimlet.folder / "prefix/share/gimlet/configs/published_models.json"
    families.write_text(families.read_text().replace('"shared.weight"]', '"only.here"]'))
    done = subprocess.run(
        ["prefix/bin/gimlet", *IMPORT], cwd=gimlet.folder, capture_output=True, text=True, check=False
    )
    assert "'only.here' is missing" in done.stderr


def write_raw(path, tensors):
    """Each tensor is its dtype and an array with its bits."""
    header, end = {}, 0
    for name, (dtype, array) in tensors.items():
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end + array.nbytes]}
        end += array.nbytes
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + b"".join(array.tobytes() for _, array in tensors.values()))


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_shards_of_any_precision_and_older_layouts(gimlet, name):
    folder = make_folder(gimlet, name)
    shards, wanted = [{}, {}], {}
    for i, (key, array) in enumerate(weights(folder).items()):
        half, bits = array.astype(np.float16), array.view(np.uint32)
        forms = [("F32", array, array), ("F16", half, half), ("BF16", (bits >> 16).astype(np.uint16), bits >> 16 << 16)]
        dtype, stored, value = forms[i % 3]
        wanted[key] = value.view(np.float32) if dtype == "BF16" else value.astype(np.float32)
        shards[i % 2][key.removeprefix("transformer.")] = dtype, stored
    shards[0]["lm_head.weight"] = "F32", wanted["shared.weight" if name == "t5" else "transformer.wte.weight"]
    stray = (
        "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight" if name == "t5" else "h.1.attn.bias"
    )
    shards[1][stray] = "BOOL", np.ones((1, 1, 3, 3), bool)
    (folder / "model.safetensors").unlink()
    for i, shard in enumerate(shards):
        write_raw(folder / f"{i}.safetensors", shard)
    index = {key: f"{i}.safetensors" for i, shard in enumerate(shards) for key in shard}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    gimlet(*IMPORT)
    gimlet(*EXPORT, "model.h5", "-o", "out")
    assert_same(weights(gimlet.folder / "out"), wanted)

    (gimlet.folder / "model.h5").unlink()
    write_raw(folder / "1.safetensors", shards[1] | {"lm_head.weight": shards[0]["lm_head.weight"]})
    assert "'lm_head.weight' is in both" in refusal(gimlet)
    (folder / "1.safetensors").unlink()
    assert "model/1.safetensors': No such file" in refusal(gimlet)


def test_tensors_of_many_pieces_arrive_whole(gimlet):
    rows = 199_999
    folder = make_folder(gimlet, "t5_1_1", vocab_size=rows)
    random = np.random.default_rng(0)
    tensors = weights(folder) | {
        key: random.random((rows, 8), np.float32) for key in ("shared.weight", "lm_head.weight")
    }
    save_file(tensors, folder / "model.safetensors")
    gimlet(*IMPORT)
    stored = parameters(gimlet.folder / "model.h5")
    assert (stored["params/tokens"] == tensors["shared.weight"]).all()
    assert (stored["params/head/weight"] == tensors["lm_head.weight"].T).all()
    gimlet(*EXPORT, "model.h5", "-o", "out")
    assert_same(weights(gimlet.folder / "out"), tensors)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("t5", {"model_type": "bert"}, "the model_type 'bert' is an unknown architecture; gimlet knows t5, gpt2"),
        ("t5", {"model_type": None}, "it has no model_type"),
        ("t5", {"architectures": ["T5EncoderModel"]}, 'architectures is ["T5EncoderModel"], which gimlet does not'),
        ("t5", {"dense_act_fn": "mish"}, 'dense_act_fn is "mish", which gimlet does not have; it has "relu"'),
        ("t5", {"d_model": "8"}, 'd_model is "8"; expected a number'),
        ("t5", {"d_model": -8}, "width"),
        ("t5", {"vocab_size": 141.0}, "vocab_size must be a whole number"),
        ("t5", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx is true"),
        ("gpt2", {"scale_attn_weights": False}, "scale_attn_weights is false"),
        ("gpt2", {"n_head": 3}, "heads"),
        ("gpt2", {"tie_word_embeddings": False}, "'lm_head.weight' is missing"),
    ],
)
def test_a_config_that_gimlet_cannot_follow_is_refused(gimlet, name, changes, message):
    make_folder(gimlet, name, **changes)
    error = refusal(gimlet)
    assert message in error and "config.json" in error


def test_an_import_names_the_generation_settings_that_it_leaves_out(gimlet):
    make_folder(gimlet, "t5", eos_token_id=1, pad_token_id=0)
    usual = {"_from_model_config": True, "transformers_version": "4.0", "eos_token_id": 1}
    gimlet.write("model/generation_config.json", json.dumps(usual))
    assert "warning" not in gimlet(*IMPORT).stderr
    gimlet.write("model/generation_config.json", json.dumps(usual | {"num_beams": 4, "pad_token_id": 2}))
    assert "sets num_beams, pad_token_id, which gimlet does not read" in gimlet(*IMPORT[:-1], "other.h5").stderr


def test_every_tensor_that_does_not_fit_is_named(gimlet):
    folder = make_folder(gimlet, "t5")
    tensors = weights(folder)
    del tensors["decoder.final_layer_norm.weight"]
    tensors |= {QUERY: tensors[QUERY].T.copy(), "extra": np.ones(2), "lm_head.weight": tensors["shared.weight"] + 1}
    tensors["encoder.final_layer_norm.weight"] = np.ones(8, np.int8)
    save_file(tensors, folder / "model.safetensors")
    assert sorted(line.strip() for line in refusal(gimlet).splitlines()[1:]) == [
        "'decoder.final_layer_norm.weight' is missing",
        f"'{QUERY}' has the shape [8, 12]; expected [12, 8]",
        "'encoder.final_layer_norm.weight' is I8; expected F32, F16 or BF16",
        "'extra' is no part of that model",
        "'lm_head.weight' differs from 'shared.weight', to which it is tied",
    ]


def test_a_file_that_does_not_fit_its_header_is_refused(gimlet):
    path = make_folder(gimlet, "t5") / "model.safetensors"
    whole = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", whole)[0]
    header = json.loads(whole[8:start])
    begin, end = header[QUERY]["data_offsets"]

    def with_query(**changes):
        text = json.dumps(header | {QUERY: header[QUERY] | changes}).encode()
        return struct.pack("<Q", len(text)) + text + whole[start:]

    for content, message in [
        (b"", "it is cut off"),
        (whole[:100], "its header would take"),
        (whole[:-1], "tensor 'shared.weight': its data_offsets end at"),
        (whole + b"xy", "its last 2 bytes belong to no tensor"),
        (whole[:8] + b"!" + whole[9:], "its header is not a JSON object"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (with_query(data_offsets=[begin, 2**62]), f"'{QUERY}': its data_offsets end at"),
        (with_query(data_offsets=[end, begin]), f"'{QUERY}': its data_offsets are not a start and an end"),
        (with_query(data_offsets=[begin - 4, end - 4]), f"'{QUERY}': its data_offsets start at {begin - 4}"),
        (with_query(shape=[2**40, 2**40]), f"'{QUERY}': its data_offsets span 384 bytes"),
        (with_query(shape=[-12, -8]), f"'{QUERY}': its shape"),
    ]:
        path.write_bytes(content)
        error = refusal(gimlet)
        assert message in error and "model/model.safetensors" in error
    path.rename(path.with_name("pytorch_model.bin"))
    assert "save_pretrained" in refusal(gimlet)


def small_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))


def test_no_output_is_replaced_or_left_half_written(gimlet):
    make_folder(gimlet, "t5")
    gimlet(*IMPORT)
    (gimlet.folder / "empty").mkdir()
    before = snapshot(gimlet.folder)
    assert "'model.h5' exists already" in gimlet.error(*IMPORT)
    for taken in ("model", "model.h5"):
        assert "exists already" in gimlet.error(*EXPORT, "model.h5", "-o", taken)
    assert "-o FILE.h5" in gimlet.error(*IMPORT[:3])
    assert "downloads nothing" in gimlet.error("checkpoint", "import", "google-t5/t5-small", "-o", "new.h5")
    for command in (*IMPORT[:4], "new.h5"), (*EXPORT, "model.h5", "-o", "empty"):
        assert "File too large" in gimlet.error(*command, status=1, preexec_fn=small_disk, restore_signals=False)
    assert snapshot(gimlet.folder) == before
    gimlet(*EXPORT, "model.h5", "-o", "empty/")
    assert weights(gimlet.folder / "empty")


def test_any_model_exports_the_weights_that_it_predicts_with(gimlet):
    gimlet("train", gimlet.write("model.lua", CLASSIFIER), "-o", "run")
    assert gimlet.json(*EXPORT, "run", "-o", "out")["model_type"] is None
    stored = arrays(checkpoints(gimlet.folder / "run")[-1])
    averages = {key.removeprefix("average/"): array for key, array in stored.items() if key.startswith("average/")}
    assert_same(weights(gimlet.folder / "out"), averages)
    assert (gimlet.folder / "out/config.lua").read_text() == (gimlet.folder / "run/config.lua").read_text()


def test_a_model_that_bindings_changed_is_not_passed_off_as_its_family(gimlet):
    make_folder(gimlet, "t5")
    gimlet(*IMPORT)
    gimlet(*tuning("t5"), "attention.scale_scores=true", "STEPS=1", "-o", "run")
    assert "scale_scores is true, not false" in gimlet(*EXPORT, "run", "-o", "out").stderr
    assert sorted(path.name for path in (gimlet.folder / "out").iterdir()) == ["config.lua", "model.safetensors"]


def pretraining(gimlet):
    gimlet.env["XDG_CACHE_HOME"] = str(gimlet.folder / "cache")
    gimlet.write("text", "\n".join(line for line in varied_lines(300) if line.isascii() and "<" not in line) * 5)
    shape = ("VERSION=1.1", "WIDTH=8", "HEADS=2", "HEAD_WIDTH=4", "HIDDEN=8", "LAYERS=1", "PIECES=150", "CONTEXT=20")
    recipe = ("BATCH=4", "STEPS=6", "WARMUP=100", "train.log_every=1", "train.threads=1")
    return ("train", ROOT / "configs/t5/pretrain.lua", "TEXT=text", *shape, *recipe)


def test_pretraining_resumes_and_leads_to_fine_tuning_and_an_export(gimlet):
    command = pretraining(gimlet)
    assert "warning" not in gimlet(*command, "-o", "unbroken").stderr
    gimlet(*command, "-o", "run", "--stop-at", 3)
    gimlet(*command, "-o", "run")
    assert_same_run(gimlet.folder / "run", gimlet.folder / "unbroken")
    gimlet.write("data", "".join(f"{a}\t{b}\n" for a, b in case.PAIRS))
    tuned = gimlet.json(*tuning("t5"), "FROM=run", "-o", "tuned")["eval"]["loss"]
    assert gimlet.json(*EXPORT, "tuned", "-o", "out")["model_type"] == "t5"
    (gimlet.folder / "out/spiece.model").unlink()
    gimlet("checkpoint", "import", "out", "-o", "back.h5")
    assert gimlet.json("eval", "back.h5", *evaluation("t5"))["eval"]["loss"] == pytest.approx(tuned)


@needs_mpi
def test_meshes_follow_one_rank(gimlet):
    make_folder(gimlet, "t5")
    gimlet(*IMPORT)
    for name, command, split in ("pretrained", pretraining(gimlet), 1), ("tuned", tuning("t5"), 2):
        gimlet(*command, "-o", name)
        mpirun(gimlet, 2, *command, f"mesh.model={split}", "-o", f"{name}-split")
        one, many = ([line["loss"] for line in metrics(gimlet.folder / each)] for each in (name, f"{name}-split"))
        assert many == pytest.approx(one, abs=1e-4)
