"""The loss, the gradients and five optimizer steps match PyTorch's to 1e-4, relative, tensor by tensor."""

import json

import numpy as np
import pytest
from pytorch import cases, zoo_cases

TOLERANCE = 1e-4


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
@pytest.mark.parametrize("name", [*cases.CASES, *zoo_cases.CASES])
def test_training_matches_pytorch(gimlet, root, name, isa):
    expected = np.load(root / f"tests/pytorch/fixtures/{name}.npz")
    paths = list(expected["paths"])
    (cases if name in cases.CASES else zoo_cases).write_case(gimlet.folder, name)
    gimlet("train", "case.lua", *cases.PROBE, "-o", "probe", env={"GIMLET_ISA": isa})
    gimlet("train", "case.lua", "-o", "run", env={"GIMLET_ISA": isa})

    log = [json.loads(line) for line in (gimlet.folder / "run/metrics.jsonl").read_text().splitlines()]
    np.testing.assert_allclose([line["loss"] for line in log], expected["losses"], rtol=TOLERANCE)

    velocities = cases.read_arrays(gimlet.folder / "probe", "optimizer")
    assert_matches({path: velocities[f"{path}/velocity"] for path in paths}, paths, expected["gradients"])

    before, after = (cases.read_arrays(gimlet.folder / run, "params") for run in ("probe", "run"))
    assert_matches({path: after[path] - before[path] for path in after}, paths, expected["changes"], before)
