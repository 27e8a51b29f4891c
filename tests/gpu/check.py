"""What scripts/gpu-check runs: every check of the CUDA back end that needs a GPU, with one report."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import models

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
DEADLINE = time.monotonic() + 450


class SkippedError(Exception):
    pass


def time_left(most=90):
    return min(most, DEADLINE - time.monotonic())


def output_of(*command, limit=90):
    env = {**os.environ, "GIMLET_TEST_CUDA": "1"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=ROOT, env=env, **options) as process:
        try:
            output = process.communicate(timeout=time_left(limit))[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output[-3000:]
    return output


def card():
    if not shutil.which("nvidia-smi"):
        raise SkippedError("there is no nvidia-smi to name it")
    return output_of("nvidia-smi", "--query-gpu=name,compute_cap,memory.total,driver_version", "--format=csv,noheader")


def unit_test(name):
    return output_of(BUILD / "tests" / name).splitlines()[-1]


def gpu_count():
    """For the checks that need several."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = len(card().splitlines() if visible is None else visible.split(","))
    if count < 2:
        raise SkippedError("there is only one GPU")
    if not shutil.which("mpirun") or not (BUILD / "libgimlet-mpi.so").exists():
        raise SkippedError("there is no mpirun, or gimlet was built without MPI")
    return count


def collectives():
    count = gpu_count()
    output_of("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(count), BUILD / "tests/test_transport")
    return f"on {count} GPUs"


def mesh_follows_the_cpu(trainer, rows, columns):
    mesh = [f"train.num_devices={rows * columns}", f"mesh.model={columns}", "standard_rules.parameter_dims=2"]
    return models.compare(trainer.train("mesh", "cuda", *mesh), trainer.train("cpu", "cpu"), models.TOLERANCES["fp32"])


def on_mesh(rows, columns):
    if gpu_count() < rows * columns:
        raise SkippedError("there are too few GPUs")
    return on_model(mesh_follows_the_cpu, "language_model", rows, columns)


def sanitized(tool):
    program = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not program:
        raise SkippedError("there is no compute-sanitizer")
    return output_of(program, "--tool", tool, "--error-exitcode", "1", BUILD / "tests/test_ops").splitlines()[-1]


def on_model(check, model, *args):
    with tempfile.TemporaryDirectory() as folder:
        return check(models.Trainer(BUILD / "gimlet", Path(folder), model, limit=time_left), *args)


def benchmark():
    probe = subprocess.run(
        [sys.executable, "-c", "import torch; assert torch.cuda.is_available()"],
        capture_output=True,
        timeout=time_left(),
    )
    if probe.returncode:
        raise SkippedError("this Python has no PyTorch that sees a GPU")
    return output_of(sys.executable, "scripts/bench.py", "--device", "cuda", "--rounds", "1", "--eager", limit=180)


def all_checks():
    """The slow ones come last, so that running out of time costs least."""
    yield "The card", card
    for name in ("test_cuda_device", "test_ops", "test_decoding"):
        yield name, functools.partial(unit_test, name)
    for model in models.MODELS:
        yield f"{model} follows the CPU", functools.partial(on_model, models.follows_the_cpu, model)
    for precision in ("tf32", "bf16", "fp16"):
        yield (
            f"{precision} follows the CPU",
            functools.partial(on_model, models.follows_the_cpu, "language_model", precision),
        )
    for precision in ("fp32", "fp16"):
        yield (
            f"{precision} resumes",
            functools.partial(on_model, models.resumes_to_the_same_bits, "language_model", precision),
        )
    yield "A run moves between devices", functools.partial(on_model, models.resumes_on_the_other_device, "classifier")
    yield "NCCL on one GPU", functools.partial(unit_test, "test_transport")
    yield "NCCL on all GPUs", collectives
    for rows, columns in ((2, 1), (1, 2), (2, 2)):
        yield f"A mesh of {rows} x {columns} follows the CPU", functools.partial(on_mesh, rows, columns)
    yield "The benchmark, in fp32", benchmark
    for tool in ("memcheck", "racecheck"):
        yield f"test_ops under compute-sanitizer's {tool}", functools.partial(sanitized, tool)


def attempt(check):
    if time.monotonic() > DEADLINE:
        return "FAILED", "no time was left"
    try:
        return "passed", check().strip()
    except SkippedError as reason:
        return "SKIPPED", str(reason)
    except (AssertionError, OSError, subprocess.TimeoutExpired) as error:
        return "FAILED", str(error).strip()


def main(report):
    verdicts = []
    with open(report, "w") as file:
        for title, check in all_checks():
            start = time.monotonic()
            verdict, details = attempt(check)
            verdicts.append(verdict)
            text = f"{verdict:8}{title} ({time.monotonic() - start:.0f} s)\n" + "".join(
                f"        {line}\n" for line in details.splitlines()
            )
            for stream in (file, sys.stdout):
                print(text, end="", file=stream, flush=True)
        total = ", ".join(f"{verdicts.count(verdict)} {verdict.lower()}" for verdict in ("passed", "FAILED", "SKIPPED"))
        print(total, file=file)
    print(f"{total}; the report is {report}")
    return "FAILED" in verdicts


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
