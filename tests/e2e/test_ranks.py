"""The commands on many ranks: agreeing, failing, stopping and resuming."""

import json
import math
import os
import re
import signal
import time
from pathlib import Path

import h5py
import pytest
from conftest import BINARY
from native import build_plugin
from ranks import MPI_ENV, emulated_gpus, launched, mpirun, needs_mpi, needs_nccl
from runs import (
    CLASSIFIER,
    FROM_FILES,
    LANGUAGE_MODEL,
    TEXT,
    assert_same_run,
    bits,
    checkpoints,
    crc32c,
    flip_bit,
    metrics,
    record,
    saved_steps,
    wait_until,
    write_idx,
)

pytestmark = needs_mpi

ENDLESS = ("STEPS=1e9", "train.eval_every=0", "train.checkpoint_every=0", "train.log_every=1")
SHARDED = ("mesh.model=2", "standard_rules.parameter_dims=2")

# A source that notes each example that a rank reads, and that can fail, or be slow, on one rank.
PROBE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int rank(void) { return getenv("OMPI_COMM_WORLD_RANK") ? atoi(getenv("OMPI_COMM_WORLD_RANK")) : 0; }
static int64_t start(gimlet_host *g, int64_t examples) {
    g->add_column(g, "input", (gimlet_shape){1, {{"feature", 2}}}, 0);
    g->add_column(g, "target", (gimlet_shape){0}, 2);
    return g->integer(g, "examples");
}
static void load(gimlet_host *g) { if (rank() == 1) sleep(g->integer(g, "delay")); }
static void take(gimlet_host *g, int64_t pass, int64_t index) {
    char name[32];
    snprintf(name, sizeof name, "%s-%d", g->training(g) ? "train" : "eval", rank());
    FILE *file = fopen(name, "a");
    fprintf(file, "%d\n", (int)index);
    fclose(file);
    if (index == g->integer(g, "bad")) g->fail(g, NULL, "record %d is bad", (int)index);
    float *input = g->room(g, "input");
    input[0] = index % 2, input[1] = index * 0.1f;
    *(int32_t *)g->room(g, "target") = index % 2;
}
static void follow(gimlet_host *g) {
    fprintf(stderr, "the hook ran\n");
    g->remember(g, "enough", rank() == 0 && g->step(g) >= 3);
}
static int has_had_enough(gimlet_host *g) { return g->recall(g, "enough", 0); }
GIMLET_PLUGIN("probe", g) {
    GIMLET_DEFINE(g, &(gimlet_component){.size = sizeof(gimlet_component), .name = "probe", .kind = "source",
                                         .doc = "Notes.", .open = start, .load = load, .read = take});
    GIMLET_FIELD(g, "examples", "integer", NULL, NULL, "How many.");
    GIMLET_FIELD(g, "bad", "integer", "-1", NULL, "It fails.");
    GIMLET_FIELD(g, "delay", "integer", "0", NULL, "Of rank 1.");
    GIMLET_DEFINE(g, &(gimlet_component){.size = sizeof(gimlet_component), .name = "whim", .kind = "hook",
                                         .doc = "Stops.", .after_log = follow, .wants_stop = has_had_enough});
}
"""
PROBED = """
BAD = -1
train.model = classifier { body = mlp { hidden = { 4 } } }
train.data = probe { examples = 100, bad = BAD } | batch { size = 5 }
train.eval_data = probe { examples = 8 } | batch { size = 6 } | prefetch {}
train.steps, train.threads, train.log_every, train.checkpoint_every = 4, 1, 1, 2
"""


@pytest.fixture(autouse=True)
def run(gimlet):
    gimlet.env.update(MPI_ENV)
    gimlet.write("c.lua", CLASSIFIER)
    return gimlet.folder / "run"


@pytest.fixture
def probed(gimlet):
    gimlet.write("p.lua", PROBED)
    return ("train", "p.lua", "--plugin", "./" + build_plugin(gimlet, PROBE), "-o", "run")


def assert_close_runs(run, other):
    assert len(metrics(run)) == len(metrics(other))
    for line, expected in zip(metrics(run), metrics(other), strict=True):
        assert line == pytest.approx(expected, abs=1e-4)


def the_error(done):
    """The one error of a job, from its label on."""
    assert done.stderr.count("error: ") == 1, done.stderr
    return done.stderr[done.stderr.index("error: ") :]


def descendants(pid):
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def process_of(rank, ancestor):
    mark = f"\0OMPI_COMM_WORLD_RANK={rank}\0".encode()
    return next(pid for pid in descendants(ancestor.pid) if mark in b"\0" + Path(f"/proc/{pid}/environ").read_bytes())


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def wait_for_steps(run, process):
    log = run / "metrics.jsonl"
    wait_until(lambda: log.exists() and log.read_text().count("\n") > 3, process)


# Checkpoints.


def test_a_run_saved_on_two_by_two_goes_on_on_one_and_on_three_ranks(gimlet, run):
    gimlet.write("lm.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    command = ("train", "lm.lua", "train.data.batch.size=6", "train.eval_every=3", "--json")
    gimlet(*command, "-o", "alone")
    first = mpirun(gimlet, 4, *command, *SHARDED, "-o", "run", "--stop-at", 3)
    summary = json.loads(first.stdout)
    assert (summary["status"], summary["ranks"], summary["mesh"]) == ("stopped", 4, {"data": 2, "model": 2})
    assert record(run)["summary"] == summary
    assert first.stderr.count("step 2/9") == first.stderr.count("to resume") == 1
    assert json.loads(gimlet(*command, "-o", "run", "--stop-at", 6).stdout)["ranks"] == 1
    assert json.loads(mpirun(gimlet, 3, *command, "-o", "run").stdout)["mesh"] == {"data": 3, "model": 1}
    assert_close_runs(run, gimlet.folder / "alone")
    assert "already ended" in mpirun(gimlet, 2, *command, "-o", "run").stderr


def test_a_killed_rank_ends_the_job_and_the_same_command_resumes_to_the_same_bits(gimlet, run):
    command = ("train", "c.lua", *SHARDED, "train.eval_every=0", "train.checkpoint_every=20", "-q")
    with launched(gimlet, 2, *command, "STEPS=1e9", "-o", "run") as job:
        wait_until(lambda: checkpoints(run), job)
        os.kill(process_of(1, job), signal.SIGKILL)
        job.communicate(timeout=60)
    assert job.returncode != 0
    stop = ("STEPS=1e9", "--stop-at", saved_steps(run)[-1] + 7)
    mpirun(gimlet, 2, *command, *stop, "-o", "run")
    mpirun(gimlet, 2, *command, *stop, "-o", "unbroken")
    assert_same_run(run, gimlet.folder / "unbroken")


def test_only_rank_0_needs_the_folder_and_it_passes_over_a_damaged_checkpoint(gimlet, run):
    gimlet("train", "c.lua", "-o", "alone")
    gimlet("train", "c.lua", "-o", "run", "--stop-at", 6)
    flip_bit(checkpoints(run)[-1], "params/body/1/weight")
    elsewhere = gimlet.write("elsewhere/c.lua", CLASSIFIER).parent
    command = ("train", "c.lua", "-o", "run")
    done = mpirun(gimlet, 1, *command, ":", "-n", 1, "-wdir", elsewhere, BINARY, *command)
    assert "resuming from step 4" in done.stderr and done.stderr.count("does not match its checksum") == 1
    assert [path.name for path in elsewhere.iterdir()] == ["c.lua"]
    assert_close_runs(run, gimlet.folder / "alone")


# Data.


def test_each_rank_reads_its_own_examples_and_evaluation_counts_each_once(gimlet, probed):
    summary = json.loads(mpirun(gimlet, 3, *probed, "train.steps=2", "--json").stdout)

    def read(name):
        return [int(word) for word in (gimlet.folder / name).read_text().split()]

    assert [read(f"train-{rank}") for rank in range(3)] == [[0, 5], [1, 2, 6, 7], [3, 4, 8, 9]]
    # The last batch has fewer examples than there are ranks, so all have it.
    assert [set(read(f"eval-{rank}")) for rank in range(3)] == [{0, 1, 6, 7}, {2, 3, 6, 7}, {4, 5, 6, 7}]
    assert summary["eval"] == pytest.approx(gimlet.json("eval", "run", *probed[2:4])["eval"], abs=1e-6)


# Failures.


def test_a_fault_that_all_ranks_have_is_reported_once(gimlet):
    done = mpirun(gimlet, 2, "train", "c.lua", "WIDHT=4", "--json", status=2)
    assert the_error(done).startswith("error: argument 'WIDHT=4'")
    assert "did you mean 'WIDTH'" in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(
    ("other", "text"),
    [
        (("train", "absent.lua"), "absent.lua"),
        (("train", "c.lua", "LR=0.5", "train.threads=2"), "but:\n  train.optimizer.lr: 0.5 here, 0.01 on rank 0\n-"),
        (("train", "c.lua", "--stop-at", 3), "--stop-at: 3 here, 0 on rank 0"),
        (("eval", "run"), "the command: eval here, train on rank 0"),
    ],
)
def test_a_rank_that_starts_otherwise_is_named(gimlet, run, other, text):
    error = the_error(mpirun(gimlet, 1, "train", "c.lua", "-o", "run", ":", "-n", 1, BINARY, *other, status=2))
    assert error.startswith(f"error: rank 1 on {os.uname().nodename}: ") and text in error
    assert not run.exists()


def test_ranks_that_see_other_data_under_one_name_are_refused(gimlet):
    for name, salt in (("train", 0), ("test", 0), ("other/train", 1), ("other/test", 0)):
        write_idx(gimlet, name, 8, salt)
    config = gimlet.write("f.lua", FROM_FILES)
    command = ("train", config, "TRAIN=/proc/self/cwd/train", "EVAL=/proc/self/cwd/test")
    done = mpirun(gimlet, 1, *command, ":", "-n", 1, "-wdir", gimlet.folder / "other", BINARY, *command, status=2)
    assert "train-images: {" in the_error(done) and "labels" not in the_error(done)


def test_a_bad_record_on_one_rank_fails_the_run(gimlet, run, probed):
    error = the_error(mpirun(gimlet, 2, *probed, "BAD=14", status=1, timeout=60)).splitlines()[0]
    assert error.startswith("error: rank 1 on ") and error.count("step 3") == 1 and error.endswith("record 14 is bad")
    assert (record(run)["status"], record(run)["summary"]["error"]) == ("failed", error.removeprefix("error: "))
    assert saved_steps(run) == [2]


def test_a_full_disk_at_a_save_fails_the_run(gimlet, run):
    gimlet("train", "c.lua", "WIDTH=50000", "-o", "run", "--stop-at", 1)
    limit = ("--fsize=1500000", BINARY)  # Part of the way through the first tensors.
    command = ("train", "c.lua", "WIDTH=50000", *SHARDED, "-o", "run", "--stop-at", 2)
    tcp = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}  # Shared memory is a larger file.
    done = mpirun(gimlet, 2, *limit, *command, program="prlimit", env=tcp, status=1, timeout=60)
    assert "cannot save the checkpoint" in the_error(done) and "File too large" in the_error(done)
    assert record(run)["status"] == "failed"
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-00000001.h5"]


def test_state_that_is_not_finite_on_one_rank_is_never_saved(gimlet, run):
    gimlet("train", "c.lua", "-o", "run", "--stop-at", 1)
    with h5py.File(checkpoints(run)[0], "r+") as file:
        average = file["average/body/1/weight"]  # The training loss never sees it, and its last column is rank 1's.
        average[-1, -1] = math.inf
        average.attrs.modify("crc32c", crc32c(average[...].tobytes()))
    done = mpirun(gimlet, 2, "train", "c.lua", "mesh.model=2", "-o", "run", status=1, timeout=60)
    assert "diverged at step 4: the weights or the optimizer's state are no longer finite" in the_error(done)
    assert (record(run)["status"], saved_steps(run)) == ("diverged", [1])


def test_slow_loading_on_one_rank_is_no_timeout(gimlet, probed):
    gimlet(*probed, "train.steps=1")
    slow = ("train.eval_data.probe.delay=3", "mesh.timeout=2")
    assert mpirun(gimlet, 2, "eval", "run", *probed[2:4], *slow).stdout.startswith("step 1 ")


@needs_nccl
def test_a_gpu_that_fails_within_a_step_ends_the_job_long_before_the_timeout(gimlet):
    command = ("train", "c.lua", "train.device=cuda", "-o", "run", "-q")
    faulty = (":", "-n", 1, "env", "EMULATOR_FAIL_AT=200", BINARY, *command)
    done = mpirun(gimlet, 1, *command, *faulty, env=emulated_gpus(2), status=1, timeout=120)
    assert re.search("error: rank 1 on .*illegal", done.stderr), done.stderr


# Stopping.


@needs_nccl
def test_gpus_stop_at_the_same_step_between_log_lines(gimlet, run):
    command = ("train", "c.lua", *ENDLESS, "train.log_every=20", "train.device=cuda", "--json", "-q")
    with launched(gimlet, 2, *command, "-o", "run", env=emulated_gpus(2)) as job:
        wait_for_steps(run, job)
        os.kill(process_of(1, job), signal.SIGTERM)
        step = json.loads(job.communicate(timeout=120)[0])["step"]
    assert (job.returncode, saved_steps(run)) == (128 + signal.SIGTERM, [step])


def test_hooks_run_on_rank_0_and_stop_all(gimlet, probed):
    done = mpirun(gimlet, 2, *probed, "train.hooks={whim{}}", "--json", timeout=60)
    summary = json.loads(done.stdout)
    assert (summary["status"], summary["step"], done.stderr.count("the hook ran")) == ("early_stopped", 3, 3)


@pytest.mark.parametrize(("rank", "number"), [(1, signal.SIGTERM), (None, signal.SIGUSR1)])
def test_a_signal_to_one_rank_or_to_mpirun_saves_and_stops_all(gimlet, run, rank, number):
    with launched(gimlet, 2, "train", "c.lua", *ENDLESS, "-o", "run", "--json", "-q") as job:
        wait_for_steps(run, job)
        os.kill(job.pid if rank is None else process_of(rank, job), number)
        summary = json.loads(job.communicate(timeout=60)[0])
    assert (job.returncode, summary["status"]) == (128 + number, "stopped")
    assert saved_steps(run) == [summary["step"]]


# train.num_devices and WORLD_SIZE.


def test_num_devices_gives_the_run_of_a_launcher_and_its_config_repeats_it(gimlet, run):
    mpirun(gimlet, 2, "train", "c.lua", *SHARDED, "-o", "launched")
    plain = {name: value for name, value in gimlet.env.items() if not name.startswith("OMPI_")}
    gimlet.env, usual = plain, gimlet.env
    done = gimlet("train", "/dev/stdin", *SHARDED, "train.num_devices=2", "-o", "run", input=CLASSIFIER)
    gimlet.env = usual
    assert done.stdout.startswith("finished at step 12\n") and "2 (data 1 x model 2)" in done.stdout
    assert done.stderr.count("step 12/12  train") == done.stderr.count("step 12/12  eval") == 1
    assert gimlet.json("train", "run/config.lua", "-o", "again")["ranks"] == 2
    assert bits(run) == bits(gimlet.folder / "launched") == bits(gimlet.folder / "again")
    assert json.loads(mpirun(gimlet, 4, "train", "run/config.lua", "--json").stdout)["ranks"] == 4
    done = mpirun(gimlet, 2, "train", "run/config.lua", "train.num_devices=2", status=2)
    assert "a launcher has started this process" in the_error(done)


def test_num_devices_fails_as_one_rank_does(gimlet, probed):
    done = gimlet(*probed, "BAD=14", "train.num_devices=2", "--json", status=1)
    assert "record 14 is bad" in the_error(done) and "mpirun" not in done.stderr
    assert json.loads(done.stdout)["status"] == "failed"
    assert "train.seed: 0 -> 1" in gimlet.error(*probed, "BAD=14", "train.seed=1", "train.num_devices=2")
    assert "needs Open MPI" in gimlet.error(*probed, "train.num_devices=2", env={"PATH": "/absent"}, status=1)


@pytest.mark.parametrize(("whom", "number"), [("group", signal.SIGINT), (1, signal.SIGTERM), (1, signal.SIGKILL)])
def test_signals_under_num_devices(gimlet, run, whom, number):
    command = ("train", "c.lua", *ENDLESS, "train.num_devices=2", "-o", "run", "--json", "-q")
    with gimlet.start(*command, start_new_session=True) as process:
        try:
            wait_for_steps(run, process)
            os.kill(-process.pid if whom == "group" else process_of(whom, process), number)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    if number == signal.SIGKILL:
        assert process.returncode == 1 and "a rank was ended by signal 9" in json.loads(stdout)["error"]
    else:
        assert (process.returncode, stderr) == (128 + number, "")
        assert saved_steps(run) == [json.loads(stdout)["step"]]


def test_local_ranks_die_with_their_parent(gimlet, run):
    command = ("train", "c.lua", *ENDLESS, "train.num_devices=2", "-o", "run", "-q")
    with gimlet.start(*command, env={"TMPDIR": str(gimlet.folder)}) as process:
        try:
            wait_for_steps(run, process)
            started = descendants(process.pid)
        finally:
            process.kill()
    deadline = time.monotonic() + 60
    while not all(map(has_ended, started)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_world_size_is_the_number_of_ranks_and_a_run_keeps_its_own(gimlet, run):
    gimlet.write("w.lua", 'include "c.lua"\nassert(WORLD_SIZE > 1)\nWIDTH = 4 * WORLD_SIZE')
    hidden = "train.model.body.hidden"
    assert gimlet.json("show", "w.lua", "train.num_devices=3")["values"][hidden] == [12]
    assert json.loads(mpirun(gimlet, 4, "show", "w.lua", "--json").stdout)["values"][hidden] == [16]
    assert "cannot depend on it" in gimlet.error("show", "c.lua", "train.num_devices=WORLD_SIZE+1")
    summary = json.loads(mpirun(gimlet, 2, "train", "w.lua", "-o", "run", "--stop-at", 5, "--json").stdout)
    assert summary["parameters"] == gimlet.json("plan", "w.lua", "train.num_devices=2")["parameters"]
    assert gimlet.json("eval", "run", "train.eval_data.batch.size=2")["eval"] == pytest.approx(summary["eval"])
    error = gimlet.error("train", "w.lua", "train.num_devices=3", "-o", "run")
    assert "WORLD_SIZE, which was 2 and is now 3" in error and f"{run}/config.lua" in error
    assert gimlet.json("train", "run/config.lua", "-o", "run")["parameters"] == summary["parameters"]
    assert gimlet.json("eval", "run", "EXAMPLES=7")["step"] == 12


def test_trials_and_scripts_start_their_own_ranks(gimlet):
    gimlet.write("w.lua", 'include "c.lua"\nWIDTH = 4 * WORLD_SIZE')
    gimlet("sweep", "w.lua", "train.num_devices=1,2", "-j", 2, "-o", "out")
    summaries = [record(path.parent)["summary"] for path in gimlet.folder.glob("out/*/run.json")]
    assert sorted((summary["ranks"], summary["parameters"]) for summary in summaries) == [(1, 43), (2, 83)]
    gimlet("sweep", "w.lua", "LR=0.1,0.2", "--launcher", "mpirun -n 2", "-o", "launched")
    assert [record(path.parent)["summary"]["ranks"] for path in gimlet.folder.glob("launched/*/run.json")] == [2, 2]
    gimlet.write("s.lua", 'return gimlet.train { configs = { "c.lua" }, overrides = { "train.num_devices=2" } }.ranks')
    assert json.loads(gimlet("run", "--json", "s.lua").stdout) == 2


# Other commands.


def test_eval_and_infer_print_once_what_one_rank_does(gimlet):
    gimlet.write("lm.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    gimlet.write("prompts", "the\nlazy dog\n")
    gimlet("train", "lm.lua", "train.checkpoint_every=4", "-o", "run")
    infer = ("infer", "run", "--input", "prompts")
    assert mpirun(gimlet, 2, *infer, "mesh.model=2").stdout == gimlet(*infer).stdout
    flip_bit(checkpoints(gimlet.folder / "run")[1], "config")
    alone = gimlet.json("eval", "run", "--from", 0)["evaluations"]
    done = mpirun(gimlet, 4, "eval", "run", "--from", 0, *SHARDED, "--json")
    together = json.loads(done.stdout)["evaluations"]
    assert [result["step"] for result in together] == [4, 9] and done.stderr.count("passing over step 8") == 1
    assert [result["eval"] for result in together] == [pytest.approx(result["eval"], rel=1e-5) for result in alone]
    assert len((gimlet.folder / "run/evaluations.jsonl").read_text().splitlines()) == 4


def test_other_commands_act_once_or_refuse(gimlet):
    assert mpirun(gimlet, 2, "--version").stdout == gimlet("--version").stdout
    done = mpirun(gimlet, 2, "sweep", "c.lua", "LR=0.1,0.2", "-o", "out", status=2)
    assert "is one process, but a launcher has started 2" in the_error(done)
