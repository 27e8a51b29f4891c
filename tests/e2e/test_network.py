"""Two ranks on two hosts, which are network namespaces joined by one cable and nothing else."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY
from ranks import launched, mpirun, needs_mpi
from runs import CLASSIFIER, assert_same_run, saved_steps, wait_until

pytestmark = needs_mpi

NETWORK, ADDRESSES = "192.0.2.0/24", ["192.0.2.1", "192.0.2.2"]
TIMEOUT = 3
GRACE = 20  # For a busy machine.
ENDLESS = ["STEPS=1000000", "train.checkpoint_every=20", "train.eval_every=0", "train.log_every=10"]
# Stands in for ssh.
AGENT = """#!/bin/sh
shift
exec ip netns exec {} unshare --uts sh -c "hostname second; $*"
"""


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


class Hosts:
    def __init__(self, gimlet):
        self.gimlet = gimlet
        self.names = [f"gimlet-test-{os.getpid()}-{host}" for host in range(2)]
        agent = gimlet.write("agent", AGENT.format(self.names[1]))
        agent.chmod(0o755)
        settings = {"plm_rsh_agent": agent, "btl": "self,tcp", "btl_tcp_if_include": NETWORK}
        self.options = {
            "prefix": ["ip", "netns", "exec", self.names[0]],
            "flags": ["--host", ",".join(ADDRESSES)],
            "env": {f"OMPI_MCA_{name}": str(value) for name, value in settings.items()}
            | {"OMPI_MCA_oob_tcp_if_include": NETWORK},
        }

    def lay_cable(self):
        ip("-n", self.names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", self.names[1])
        for name, address in zip(self.names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", "cable")
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "cable", "up")

    def set_cable(self, state):
        ip("-n", self.names[1], "link", "set", "cable", state)

    def hasten_tcp(self):
        """mpirun itself waits for a host that is out of reach until TCP gives up, by default after 15 minutes."""
        ip("netns", "exec", self.names[0], "sh", "-c", "echo 1 > /proc/sys/net/ipv4/tcp_retries2")

    def processes(self, host):
        return [int(pid) for pid in ip("netns", "pids", self.names[host]).split()]

    def ranks(self, host):
        found = []
        for pid in self.processes(host):
            with contextlib.suppress(OSError):
                found += [pid] if Path(f"/proc/{pid}/exe").readlink() == BINARY else []
        return found

    def remove(self, host):
        for pid in self.processes(host):  # Only this test has started any there.
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        ip("netns", "delete", self.names[host])


@pytest.fixture
def hosts(gimlet):
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    made = Hosts(gimlet)
    gimlet.write("c.lua", CLASSIFIER)
    with contextlib.ExitStack() as cleanup:
        try:
            for host, name in enumerate(made.names):
                ip("netns", "add", name)
                cleanup.callback(made.remove, host)
            made.lay_cable()
        except subprocess.CalledProcessError as error:
            pytest.skip(f"this machine makes no network namespaces: {error.stderr.strip()}")
        yield made


def kill_the_second_rank(hosts):
    (pid,) = hosts.ranks(1)
    os.kill(pid, signal.SIGKILL)


def cut_the_cable(hosts):
    hosts.set_cable("down")


@pytest.mark.parametrize(
    ("harm", "messages"),
    [
        (kill_the_second_rank, ["signal 9", "MPI failed on rank 0"]),
        (cut_the_cable, [f"rank 0 waited {TIMEOUT} s for"]),
    ],
)
def test_a_broken_job_ends_in_time_and_resumes_to_the_same_bits(gimlet, hosts, harm, messages):
    command = ["train", "c.lua", *ENDLESS, f"mesh.timeout={TIMEOUT}", "--quiet"]
    run = gimlet.folder / "run"
    with launched(gimlet, 2, *command, "-o", run, **hosts.options) as job:
        wait_until(lambda: saved_steps(run), job)
        assert [len(hosts.ranks(host)) for host in range(2)] == [1, 1]
        harm(hosts)
        deadline = time.monotonic() + TIMEOUT + GRACE
        while hosts.ranks(0) or hosts.ranks(1):
            assert time.monotonic() < deadline, "a rank outlives its job"
            time.sleep(0.05)
        hosts.hasten_tcp()
        job.wait(GRACE)
        os.set_blocking(job.stderr.fileno(), False)  # The second host's daemon may still hold it.
        said = job.stderr.buffer.read().decode()
    assert job.returncode != 0 and any(message in said for message in messages), said

    hosts.set_cable("up")
    command += ["--stop-at", saved_steps(run)[-1] + 30]
    mpirun(gimlet, 2, *command, "-o", run, **hosts.options)
    mpirun(gimlet, 2, *command, "-o", "unbroken")
    assert_same_run(run, gimlet.folder / "unbroken")
