"""Runs the real binary, or another program, on several ranks of this machine."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import pytest
from conftest import BINARY, ROOT

needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpirun") and (BINARY.parent / "libgimlet-mpi.so").exists()), reason="built without MPI"
)
EMULATOR = BINARY.parent / "tests/emulator"
needs_nccl = pytest.mark.skipif(not (EMULATOR / "libnccl.so.2").exists(), reason="built without CUDA or NCCL")

# In the environment, so that it also reaches an mpirun that gimlet starts.
MPI_ENV = dict(
    line.split("=", 1) for line in (ROOT / "tests/parallel/mpi.env").read_text().splitlines() if line[:1].isupper()
) | {"LSAN_OPTIONS": "print_suppressions=0"}


def emulated_gpus(count):
    """The environment of a machine with so many."""
    return {"LD_LIBRARY_PATH": str(EMULATOR), "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(count)))}


@contextmanager
def launched(gimlet, count, *args, program=BINARY, prefix=(), flags=(), env=None, **options):
    """Gives the mpirun process of `gimlet ARGS` on `count` ranks, and ends it if it outlasts the block.

    `prefix` goes before mpirun, and `flags` after it. Among the arguments, ":", "-n", N, BINARY starts further ranks
    with another command.
    """
    options = {"cwd": gimlet.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    # Jobs that share a folder for their session files race to make and remove it. Sockets need its name short.
    with tempfile.TemporaryDirectory(prefix="mpi", ignore_cleanup_errors=True) as session:
        own = {"TMPDIR": session, "OMPI_MCA_btl_vader_backing_directory": session}
        command = [str(word) for word in (*prefix, "mpirun", *flags, "-n", count, program, *args)]
        env = {**gimlet.env, **MPI_ENV, **own, **(env or {})}
        with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, text=True, **options) as process:
            try:
                yield process
            finally:
                process.terminate()  # A killed mpirun would leave its ranks behind.


def mpirun(gimlet, count, *args, status=0, timeout=300, **options):
    """Runs `gimlet ARGS` on `count` ranks to its end. A status of None stands for any failure."""
    with launched(gimlet, count, *args, **options) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    expected = process.returncode != 0 if status is None else process.returncode == status
    assert expected, f"exit status {process.returncode}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)
