"""Checkpoints as h5py sees them, and the commands that read them: `checkpoint` and `eval`."""

import json
import shutil

import h5py
import numpy as np
import pytest
from runs import (
    CLASSIFIER,
    FROM_FILES,
    LANGUAGE_MODEL,
    TEXT,
    arrays,
    checkpoints,
    crc32c,
    flip_bit,
    metrics,
    snapshot,
    write_idx,
)


@pytest.fixture
def run(gimlet):
    gimlet("train", gimlet.write("tiny.lua", CLASSIFIER), "-o", "run")
    return gimlet.folder / "run"


@pytest.fixture
def text_run(gimlet):
    gimlet.write("text.txt", TEXT)
    gimlet("train", gimlet.write("lm.lua", LANGUAGE_MODEL), "-o", "text-run")
    return gimlet.folder / "text-run"


def test_h5py_reads_everything_and_the_checksums_are_standard(run, text_run):
    assert crc32c(b"123456789") == 0xE3069283
    for folder, step in ((run, 12), (text_run, 9)):
        path = checkpoints(folder)[-1]
        with h5py.File(path) as file:
            assert dict(file.attrs) == {"format_version": 1, "step": step}
            for name, array in arrays(path).items():
                assert file[name].attrs["crc32c"] == crc32c(array.tobytes()), name
                assert file[name].chunks is None and h5py.h5o.get_info(file[name].id).ctime == 0
                if name.split("/")[0] in ("params", "optimizer", "average"):
                    assert array.dtype == np.float32 and len(file[name].attrs["axes"]) == array.ndim
            assert file["config"][()].decode() == (folder / "config.lua").read_text()
            assert json.loads(file["sources"][()])["files"][0]["text"] in (CLASSIFIER, LANGUAGE_MODEL)
            assert json.loads(file["state"][()])["eval"]["metrics"]["loss"] == metrics(folder)[-1]["loss"]


def test_the_vocabulary_is_stored(text_run):
    stored = arrays(checkpoints(text_run)[-1])
    text, offsets = stored["data/vocabularies/input/bytes"].tobytes(), stored["data/vocabularies/input/offsets"]
    tokens = [text[start:end].decode() for start, end in zip(offsets, offsets[1:], strict=False)]
    del tokens[json.loads(stored["data/spec"].item())["columns"][0]["vocabulary"]["unknown"]]
    assert sorted(tokens) == sorted(set(TEXT))


def test_inspect(gimlet, run):
    first, last = checkpoints(run)
    found = gimlet.json("checkpoint", "inspect", "run")
    assert (found["step"], found["format_version"], found["moving_average"]) == (12, 1, True)
    with h5py.File(last) as file:
        assert found["tensors"] == {
            name: {"dtype": "f32", "shape": list(array.shape), "axes": [a.decode() for a in file[name].attrs["axes"]]}
            for name, array in arrays(last).items()
            if array.dtype == np.float32
        }
    assert found["parameters"] == sum(a.size for name, a in arrays(last).items() if name.startswith("params/"))
    text = gimlet("checkpoint", "inspect", first).stdout
    assert "step        8\n" in text and all(name in text for name in found["tensors"])


def test_verify_names_the_file_and_the_array(gimlet, run):
    assert gimlet("checkpoint", "verify", "run").stdout.count(": ok\n") == 2
    name = next(name for name in arrays(checkpoints(run)[0]) if name.startswith("optimizer/"))
    flip_bit(checkpoints(run)[0], name)
    before = snapshot(run)
    found = gimlet.json("checkpoint", "verify", "run", checkpoints(run)[1], status=1)
    assert not found["ok"] and [item["ok"] for item in found["checkpoints"]] == [False, True, True]
    assert name in found["checkpoints"][0]["error"]
    assert "step-00000008.h5" in gimlet.error("checkpoint", "verify", "run/checkpoints", status=1)
    assert snapshot(run) == before


FOREIGN = {
    "external link": ("link to somewhere else", lambda file: file.update(extra=h5py.ExternalLink("other.h5", "/x"))),
    "soft link": ("link to somewhere else", lambda file: file.update(extra=h5py.SoftLink("/config"))),
    "external storage": ("another file", lambda file: file.create_dataset("x", (4,), "f4", external=[("raw", 0, 16)])),
    "filter": ("compressed", lambda file: file.create_dataset("x", data=np.ones(4, "f4"), compression="lzf")),
    "virtual": ("another file", lambda file: file.create_virtual_dataset("x", h5py.VirtualLayout((4,), "f4"))),
    "unwritten": ("within the file", lambda file: file.create_dataset("x", (2**40,), "f4")),
    "float64": ("type", lambda file: file.create_dataset("x", data=np.ones(4))),
    "no checksum": ("crc32c", lambda file: file["config"].attrs.pop("crc32c")),
    "no state": ("no array 'state'", lambda file: file.pop("state")),
    "no version": ("format_version", lambda file: file.attrs.pop("format_version")),
}


def test_what_gimlet_does_not_write_is_refused(gimlet, run):
    for cause, edit in FOREIGN.values():
        path = shutil.copy(checkpoints(run)[-1], gimlet.folder / "edited.h5")
        with h5py.File(path, "r+") as file:
            edit(file)
        assert cause in gimlet.error("checkpoint", "verify", path, status=1)


def test_paths_that_hold_no_checkpoint(gimlet):
    gimlet.write("empty/notes.txt", "not HDF5")
    for command in (["eval"], ["checkpoint", "inspect"], ["checkpoint", "verify"]):
        assert "'nowhere': No such file" in gimlet.error(*command, "nowhere")
        assert "'empty' has no" in gimlet.error(*command, "empty", status=1)
        assert "damaged or no checkpoint" in gimlet.error(*command, "empty/notes.txt", status=1)
    assert "did you mean 'verify'" in gimlet.error("checkpoint", "verfy", "empty")


def test_eval_repeats_the_evaluation_of_training(gimlet, run, text_run):
    for folder in (run, text_run):
        line = metrics(folder)[-1]
        assert gimlet.json("eval", folder) == {"step": line.pop("step"), "eval": dict(list(line.items())[1:])}


def test_eval_passes_over_a_damaged_checkpoint_and_changes_nothing(gimlet, run):
    flip_bit(checkpoints(run)[-1], "state")
    before = snapshot(run)
    result = gimlet("eval", "run", "--json")
    assert json.loads(result.stdout)["step"] == 8 and "step-00000012.h5' is damaged" in result.stderr
    assert "'state' does not match" in gimlet.error("eval", checkpoints(run)[-1], status=1)
    assert snapshot(run) == before


def reference_evaluation(stored, prefix, pixels, labels):
    """The classifier of FROM_FILES in NumPy."""
    by_shape = {array.shape: array.astype(float) for name, array in stored.items() if name.startswith(prefix)}
    hidden = np.maximum(np.array(pixels) / 255 @ by_shape[6, 8] + by_shape[8,], 0)
    logits = hidden @ by_shape[8, 3] + by_shape[3,]
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(labels)), labels]
    return pytest.approx({"loss": losses.mean(), "accuracy": (logits.argmax(1) == labels).mean()}, rel=1e-5)


def test_eval_needs_only_the_checkpoint_and_the_new_data(gimlet):
    write_idx(gimlet, "train", 10)
    write_idx(gimlet, "test", 7)
    gimlet("train", gimlet.write("files.lua", FROM_FILES), "train.moving_average=0.9", "-o", "run")
    path = checkpoints(gimlet.folder / "run")[-1].rename(gimlet.folder / "model.h5")
    shutil.rmtree(gimlet.folder / "run")
    for old in [*gimlet.folder.glob("t*-*"), gimlet.folder / "files.lua"]:
        old.unlink()
    assert "train.eval_data.idx.images" in gimlet.error("eval", path)
    other = write_idx(gimlet, "other", 11, salt=2)
    averaged = gimlet("eval", path, "EVAL=other", "--json")
    assert "moving average" in averaged.stderr
    assert json.loads(averaged.stdout)["eval"] == reference_evaluation(arrays(path), "average/", *other)
    live = gimlet("eval", path, "EVAL=other", "train.moving_average=0", "--json")
    assert "moving average" not in live.stderr and live.stdout != averaged.stdout
    assert json.loads(live.stdout)["eval"] == reference_evaluation(arrays(path), "params/", *other)


def test_eval_overrides_that_cannot_work(gimlet, run):
    assert "does not fit" in gimlet.error("eval", "run", "WIDTH=9")
    assert "absent in the model" in gimlet.error("eval", "run", "train.model.body.hidden=[]")
    assert "did you mean 'WIDTH'" in gimlet.error("eval", "run", "WIDHT=9")
    assert "nothing to evaluate on" in gimlet.error("eval", "run", "train.eval_data=none")
    assert "have no effect" in gimlet("eval", "run", "LR=0.5").stderr
