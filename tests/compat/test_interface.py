"""Nothing that is recorded of the interface goes away or changes, and nothing is added to it unawares."""

import pytest
from compat.interface import LISTS, broken, recorded_lines
from e2e.conftest import Gimlet


@pytest.mark.parametrize("name", LISTS)
def test_it_is_as_recorded(tmp_path, name):
    recorded, present = recorded_lines(name), set(LISTS[name](Gimlet(tmp_path)))
    lost, new = broken(recorded, present), sorted(present - recorded)
    assert not lost, "\n".join(["users may depend on these, which no longer hold:", *lost])
    assert not new, "\n".join(["run scripts/record-compat to record these:", *new])


@pytest.mark.parametrize(
    ("now", "holds"),
    [
        ("a number in [0, 1]", True),
        ("a number in (-1, inf)", True),
        ("a number", True),
        ("a number in (0, 1)", False),
        ("a number in [0, 0.5]", False),
        ("a whole number in [0, 9]", False),
    ],
)
def test_a_range_may_only_widen(now, holds):
    assert (not broken({"a.b takes a number in [0, 1)"}, {f"a.b takes {now}"})) == holds
