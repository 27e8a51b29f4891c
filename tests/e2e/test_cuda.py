"""The CUDA back end, with the emulator as its GPU."""

import json
import re
import subprocess

import pytest
from conftest import BINARY
from gpu import models

EMULATOR = BINARY.parent / "tests/emulator"
FAULT_STATUS = 70

pytestmark = pytest.mark.skipif(not (EMULATOR / "libgimlet-cuda.so").exists(), reason="built without a CUDA toolkit")


@pytest.fixture
def gpu(gimlet):
    gimlet.env.update(LD_LIBRARY_PATH=str(EMULATOR), CUDA_VISIBLE_DEVICES="0")
    gimlet.write("c.lua", models.MODELS["classifier"] + "\ntrain.steps = 20")
    return gimlet


def trainer(gpu, model):
    return models.Trainer(BINARY, gpu.folder, model, gpu.env)


@pytest.mark.parametrize("model", models.MODELS)
def test_each_model_follows_the_cpu(gpu, model):
    models.follows_the_cpu(trainer(gpu, model))


@pytest.mark.parametrize("precision", ["tf32", "bf16", "fp16"])
def test_each_precision_follows_the_cpu(gpu, precision):
    models.follows_the_cpu(trainer(gpu, "classifier"), precision)


def test_tf32_reaches_cublas(gpu):
    runs = trainer(gpu, "classifier")
    assert runs.train("tf32", "cuda", "train.precision=tf32") != runs.train("fp32", "cuda")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_run_resumes_to_the_same_bits(gpu, precision):
    models.resumes_to_the_same_bits(trainer(gpu, "classifier"), precision)


def test_a_run_moves_between_devices(gpu):
    models.resumes_on_the_other_device(trainer(gpu, "classifier"))


def test_eval_and_infer_agree_with_the_cpu(gpu):
    gpu("train", "c.lua", "-o", "run")
    line = " ".join(["0.5"] * 45)
    losses, odds = [], []
    for device in ("cuda", "cpu"):
        losses.append(gpu.json("eval", "run", f"train.device={device}")["eval"]["loss"])
        odds.append(gpu.json("infer", "run", f"train.device={device}", input=line)["probabilities"])
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)
    assert odds[0] == pytest.approx(odds[1], abs=1e-5)


@pytest.mark.parametrize("workload", ["mlp", "lm-tiny", "switch", "dlrm", "vgg", "lm-wide"])
def test_a_plan_is_fused_as_on_the_cpu(gpu, root, workload):
    cpu, cuda = (gpu.json("plan", root / f"configs/bench/{workload}.lua", f"train.device={d}") for d in ("cpu", "cuda"))
    assert cuda["device"] != "cpu"
    assert all(cpu[key] == cuda[key] for key in ("ops_per_step", "moved_bytes_per_step"))


def test_the_host_does_not_wait_or_launch_kernels_step_by_step(gpu):
    def counts(steps, log_every):
        overrides = [f"train.steps={steps}", f"train.log_every={log_every}"]
        stderr = gpu("train", "c.lua", *overrides, env={"EMULATOR_COUNTS": "1"}).stderr
        return map(int, re.search(r"(\d+) kernel launches, (\d+) graph launches, (\d+) waits", stderr).groups())

    (kernels, graphs, waits), (more_kernels, more_graphs, more_waits) = counts(10, 0), counts(60, 0)
    assert (more_kernels, more_graphs) == (kernels, graphs + 50)
    assert more_waits < waits + 25  # Not none: the progress bar is brought up to date once a second.
    assert list(counts(60, 1))[2] >= waits + 50


def test_running_ahead_changes_no_result(gpu):
    stepwise, ahead = (gpu.json("train", "c.lua", f"train.log_every={every}") for every in (1, 0))
    assert (ahead["train"], ahead["eval"]) == (stepwise["train"], stepwise["eval"])


def test_divergence_is_traced_to_its_step(gpu):
    overrides = ["train.optimizer=sgd{lr=piecewise{values={0.1,1e30},boundaries={8}}}", "train.checkpoint_every=5"]
    found = [gpu.json("train", "c.lua", *overrides, f"train.device={d}", "-o", d, status=1) for d in ("cuda", "cpu")]
    assert [(summary["status"], summary["step"]) for summary in found] == [("diverged", 10)] * 2
    assert [path.name for path in (gpu.folder / "cuda/checkpoints").iterdir()] == ["step-00000005.h5"]


def test_nothing_is_saved_after_the_gpu_fails(gpu):
    result = gpu(
        "train", "c.lua", "train.checkpoint_every=2", "-o", "run", "--json", env={"EMULATOR_FAIL_AT": "150"}, status=1
    )
    assert "illegal memory access" in result.stderr
    saved = int(max((gpu.folder / "run/checkpoints").iterdir()).stem[5:])
    assert 0 < saved <= json.loads(result.stdout)["step"] < 20
    assert gpu.json("train", "c.lua", "-o", "run")["eval"] == gpu.json("train", "c.lua")["eval"]


@pytest.mark.parametrize(
    ("env", "cause"),
    [({"CUDA_VISIBLE_DEVICES": ""}, "no CUDA-capable device"), ({"EMULATOR_MAJOR": "7"}, "compute capability 7.0")],
)
def test_without_a_usable_gpu_auto_falls_back_and_cuda_fails(gpu, env, cause):
    result = gpu("train", "c.lua", "--json", env=env)
    assert json.loads(result.stdout)["device"] == "cpu"
    assert result.stderr.count("running on the CPU") == 1 and cause in result.stderr
    error = gpu.error("train", "c.lua", "train.device=cuda", "-o", "run", env=env, status=1)
    assert "there is no usable GPU" in error and cause in error
    assert not (gpu.folder / "run").exists()


def test_a_model_too_large_for_the_gpu_is_refused_with_both_sizes(gpu):
    error = gpu.error("train", "c.lua", "mlp.hidden=[8000,8000]", env={"EMULATOR_MEMORY": str(672 << 20)}, status=1)
    assert re.search(r"too large for the GPU's memory: it needs 1\.\d GiB .* and 512\.0 MiB is free", error)


def run_planted(gpu, fault, order):
    env = {**gpu.env, "EMULATOR_ORDER": str(order)}
    return subprocess.run([EMULATOR / "planted", fault], env=env, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("order", [0, 1, 7])
def test_the_emulator_passes_a_right_program(gpu, order):
    assert run_planted(gpu, "none", order).returncode == 0


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("missing_barrier", 1, "wrong result"),
        ("divergent_barrier", FAULT_STATUS, "not all of a block reaches a barrier"),
        ("near_overrun", FAULT_STATUS, "an overrun wrote byte 257"),
        ("far_overrun", FAULT_STATUS, "an overrun at byte"),
        ("host_dereference", FAULT_STATUS, "the host touched memory"),
        ("host_pointer", FAULT_STATUS, "was given a host pointer"),
        ("missing_stream_wait", 1, "wrong result"),
        ("missing_event_wait", 1, "wrong result"),
        ("unwritten", 1, "wrong result"),
        ("wrong_leading_dimension", 1, "wrong result"),
        ("short_leading_dimension", 1, "unsupported value"),
    ],
)
def test_the_emulator_catches_a_planted_fault(gpu, fault, status, message):
    result = run_planted(gpu, fault, order=1)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
