"""Every command that writes, on a full disk, under a limit on file size and in a read-only folder."""

import ctypes
import itertools
import os
import resource
import shutil
import subprocess

import pytest
import sweeps
from pytorch import published_cases
from runs import CLASSIFIER, record, results, saved_steps, snapshot, with_fault

PAGE = resource.getpagesize()
TRAIN = ("train", "tiny.lua", "train.export_on_best=loss", "train.average_last_checkpoints=2", "-o", "disk/out/run")
SWEEP = ("sweep", "swept.lua", "train.threads=1", "-o", "disk/out/sweep")
AVERAGE = ("checkpoint", "average", "run", "-o", "disk/out/mean")
IMPORT = ("checkpoint", "import", "gpt2", "-o")
EXPORT = ("checkpoint", "export", "run", "-o")
REPORT = ("report", "run", "--html", "disk/out/page.html")
# What has been written earlier, and the command that is hindered.
COMMANDS = {
    "train": ((*TRAIN, "--stop-at", 4), TRAIN),
    "sweep": ((*SWEEP, "LR=0.01"), (*SWEEP, "LR=0.01,0.02")),
    "average": ((*AVERAGE, "--last", 1), AVERAGE),
    "import": ((*IMPORT, "disk/out/first.h5"), (*IMPORT, "disk/out/second.h5")),
    "export": ((*EXPORT, "disk/out/first"), (*EXPORT, "disk/out/second")),
    "report": ((*REPORT, "--minimize", "train.loss"), REPORT),
}


@pytest.fixture(autouse=True)
def configs(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    gimlet.write("swept.lua", sweeps.CONFIG)


class Writing:
    """One of the commands, with what it finds and what it should make."""

    def __init__(self, gimlet, name):
        self.gimlet, self.name, self.out = gimlet, name, gimlet.folder / "disk/out"
        earlier, self.command = COMMANDS[name]
        model = shutil.copytree(published_cases.FOLDER / "gpt2", gimlet.folder / "gpt2")
        (model / "tokenizer.json").write_text(published_cases.tokenizer_json("gpt2"))
        gimlet("train", "tiny.lua", "WIDTH=200", "-o", "run")
        self.out.mkdir(parents=True)
        gimlet(*earlier)
        self.start = shutil.copytree(self.out, gimlet.folder / "start")
        self.before = results(self.out)
        gimlet(*self.command)
        self.after = results(self.out)
        assert self.after != self.before
        self.start_again()

    def start_again(self):
        shutil.rmtree(self.out)
        shutil.copytree(self.start, self.out)

    def attempt(self, **options):
        with self.gimlet.start(*self.command, **options) as process:
            stdout, stderr = process.communicate(timeout=300)
        return process.returncode, stdout, stderr

    def assert_failed_cleanly(self, status, stderr, cause):
        assert status == 1 and any(cause in line and "disk/out" in line for line in stderr.splitlines()), stderr
        left = results(self.out)
        assert not [path for path in left if path.endswith((".tmp", "-lock"))]
        if self.name == "train":
            assert saved_steps(self.out / "run")[-1] >= 4
            self.gimlet("checkpoint", "verify", self.out / "run")
        elif self.name == "sweep":
            assert self.before.items() <= left.items()
        else:
            assert left in (self.before, self.after)  # It may be only the last flush that failed.

    def assert_goes_on(self):
        if self.name in ("train", "sweep") or results(self.out) != self.after:
            self.gimlet(*self.command)
        assert results(self.out) == self.after
        self.start_again()


def more_and_more(first):
    return (int(first * (1.7**i - 1)) for i in itertools.count())


@pytest.fixture
def small_disk(gimlet):
    """Makes `disk` a file system of 2 MiB. It is mounted in a namespace of its own, which ends with the test."""
    (gimlet.folder / "mount").mkdir()
    script = "mount -t tmpfs -o size=2m none mount && echo mounted && read _"
    command = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c", script]
    if not shutil.which("unshare"):
        pytest.skip("there is no unshare to mount a tmpfs with")
    with subprocess.Popen(command, cwd=gimlet.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("this user may not mount a tmpfs")
        (gimlet.folder / "disk").symlink_to(f"/proc/{holder.pid}/root{gimlet.folder}/mount")
        yield gimlet.folder / "disk"


def leave_free(disk, size):
    room = os.statvfs(disk)
    (disk / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize - size))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk(gimlet, small_disk, name):
    writing = Writing(gimlet, name)
    for free in more_and_more(2):
        leave_free(small_disk, free * PAGE)
        status, _, stderr = writing.attempt()
        (small_disk / "ballast").unlink()
        if status == 0:
            break
        writing.assert_failed_cleanly(status, stderr, "No space left on device")
        writing.assert_goes_on()
    assert free > 1 and results(writing.out) == writing.after


@pytest.mark.parametrize("name", COMMANDS)
def test_a_disk_that_is_full_for_one_call(gimlet, name):
    """This needs no right to mount, and also reaches the flushes and the renaming."""
    writing, failures = Writing(gimlet, name), 0
    stride = {"train": 37, "sweep": 7, "average": 9, "import": 29}.get(name, 1)
    for at in itertools.count(1, stride):
        status, _, stderr = with_fault(gimlet, "full", at, *writing.command, FAULT_PATH="/out/")
        if "fault in" not in stderr:
            break
        if "fault in unlink" not in stderr and (status or "fault in mkdir" not in stderr):  # Those need no room.
            writing.assert_failed_cleanly(status, stderr, "No space left on device")
            writing.assert_goes_on()
            failures += 1
        writing.start_again()
    assert failures > 1


def file_size_limit(size):
    """Python gives SIGXFSZ its deadly effect back before it starts a program."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_limit_on_file_size(gimlet, name):
    writing = Writing(gimlet, name)
    for size in (0, 2000, 5000):
        status, _, stderr = writing.attempt(preexec_fn=file_size_limit(size))
        writing.assert_failed_cleanly(status, stderr, "File too large")
        writing.assert_goes_on()


def heed_permissions():
    """Root overrides them, unless it gives up that capability."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


@pytest.fixture
def protect(gimlet):
    """Gives a function that makes a folder and all within it read-only, or writable again."""

    def change(folder, read_only=True):
        subprocess.run(["chmod", "-R", "a-w" if read_only else "u+w", folder], check=True)

    probe = gimlet.write("probe", "")
    change(probe)
    if subprocess.run(["test", "-w", probe], preexec_fn=heed_permissions, check=False).returncode == 0:
        pytest.skip("permissions do not bind this user")
    yield change
    change(gimlet.folder, False)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_read_only_folder(gimlet, protect, name):
    writing = Writing(gimlet, name)
    protect(writing.out)
    status, _, stderr = writing.attempt(preexec_fn=heed_permissions)
    writing.assert_failed_cleanly(status, stderr, "Permission denied")
    assert results(writing.out) == writing.before
    protect(writing.out, False)
    writing.assert_goes_on()


def test_a_read_only_run_serves_every_reader(gimlet, protect):
    train = ("train", "tiny.lua", "-o", "run")
    gimlet(*train)
    readers = [train, ("eval", "run"), ("infer", "run"), ("report", "run"), ("checkpoint", "verify", "run")]
    outputs = [gimlet(*reader, input="0 0 0 0 0 0\n").stdout for reader in readers]
    protect(gimlet.folder / "run")
    before = snapshot(gimlet.folder / "run")
    assert [gimlet(*reader, input="0 0 0 0 0 0\n", preexec_fn=heed_permissions).stdout for reader in readers] == outputs
    assert snapshot(gimlet.folder / "run") == before


def test_read_only_checkpoints_are_refused_before_the_first_step(gimlet, protect):
    train, run = ("train", "tiny.lua", "train.checkpoint_every=0", "-o", "run"), gimlet.folder / "run"
    gimlet(*train, "--stop-at", 3)
    protect(run / "checkpoints")
    assert "run/checkpoints': Permission denied" in gimlet.error(*train, status=1, preexec_fn=heed_permissions)
    assert record(run)["summary"]["step"] == 3


def test_too_little_room_is_told_of_before_the_first_step(gimlet, small_disk):
    train = ("train", "tiny.lua", "WIDTH=3000", "STEPS=1000", "--stop-at", 1, "-q", "-o")  # A state of 469 KiB.
    assert gimlet(*train, "disk/fits", "train.keep=3").stderr == ""
    shutil.rmtree(small_disk / "fits")
    assert "will need 2.3 MiB, as 5 of 468.8 KiB" in gimlet(*train, "disk/tight", "train.keep=4").stderr
    assert "as 250 of" in gimlet(*train, "disk/all", "train.keep=0").stderr


def test_a_limit_on_file_size_is_told_of_before_the_first_step(gimlet):
    stderr = gimlet.error("train", "tiny.lua", "WIDTH=3000", status=1, preexec_fn=file_size_limit(100 << 10))
    assert stderr.index("takes 468.8 KiB, but files are limited to 100.0 KiB") < stderr.index("step  2/12")
