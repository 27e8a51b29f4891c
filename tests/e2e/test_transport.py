"""Runs the cmocka program of tests/parallel on several ranks."""

import pytest
from conftest import BINARY
from ranks import mpirun, needs_mpi

pytestmark = needs_mpi
PROGRAM = BINARY.parent / "tests/test_transport"


@pytest.mark.parametrize("count", [2, 4])
def test_over_mpi(gimlet, count):
    assert mpirun(gimlet, count, program=PROGRAM).stderr.count("PASSED") == count
