"""The loss, the gradients and five optimizer steps match PyTorch's to 1e-4, relative, tensor by tensor."""

import json

import numpy as np
import pytest
from pytorch import cases, translation_cases, zoo_cases

TOLERANCE = 1e-4
MODULES = {name: module for module in (cases, translation_cases, zoo_cases) for name in module.CASES}


def assert_matches(arrays, paths, flat, origins=None):
    """With `origins` it compares the changes from them, which is far stricter than comparing the weights."""
    assert sorted(arrays) == sorted(paths)
    pieces = np.split(flat, np.cumsum([arrays[path].size for path in paths])[:-1])
    for path, expected in zip(paths, pieces, strict=True):
        # A key's bias cannot change a softmax. Its true gradient is zero, so it is measured against its weight's.
        yardstick = arrays[path.replace("bias", "weight")] if path.endswith("key/bias") else expected
        # A float32 weight cannot record a change more finely than its last place.
        last_place = np.linalg.norm(np.spacing(origins[path])) if origins else 0
        error = np.linalg.norm(arrays[path].ravel() - expected)
        assert error <= TOLERANCE * np.linalg.norm(yardstick) + last_place, path


@pytest.mark.parametrize("isa", ["", "portable"])
@pytest.mark.parametrize("name", MODULES)
def test_training_matches_pytorch(gimlet, root, name, isa):
    expected = np.load(root / f"tests/pytorch/fixtures/{name}.npz")
    paths = list(expected["paths"])
    MODULES[name].write_case(gimlet.folder, name)
    gimlet("train", "case.lua", *cases.PROBE, "-o", "probe", env={"GIMLET_ISA": isa})
    gimlet("train", "case.lua", "-o", "run", env={"GIMLET_ISA": isa})

    log = [json.loads(line) for line in (gimlet.folder / "run/metrics.jsonl").read_text().splitlines()]
    np.testing.assert_allclose([line["loss"] for line in log], expected["losses"], rtol=TOLERANCE)

    velocities = cases.read_arrays(gimlet.folder / "probe", "optimizer")
    assert_matches({path: velocities[f"{path}/velocity"] for path in paths}, paths, expected["gradients"])

    before, after = (cases.read_arrays(gimlet.folder / run, "params") for run in ("probe", "run"))
    assert_matches({path: after[path] - before[path] for path in after}, paths, expected["changes"], before)


@pytest.mark.parametrize("name", translation_cases.CASES)
def test_logits_match_pytorch(gimlet, root, name):
    expected = np.load(root / f"tests/pytorch/fixtures/{name}.npz")
    translation_cases.write_case(gimlet.folder, name)
    gimlet.write("logits.lua", translation_cases.LOGITS)
    gimlet.write("probe.lua", 'require "logits"\ntrain.model.loss = logits {}')
    gimlet("train", "case.lua", "probe.lua", *cases.PROBE, "-o", "probe")
    logits = cases.read_arrays(gimlet.folder / "probe", "optimizer")["loss/factor/velocity"]
    np.testing.assert_allclose(logits[expected["unpadded"].nonzero()], expected["logits"], atol=1e-5)
