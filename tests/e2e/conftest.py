"""End-to-end tests run the real binary: $GIMLET, or the release build."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("GIMLET", ROOT / "build/release/gimlet")).resolve()
SANITIZER_STATUS = 99
SANITIZED = BINARY.exists() and b"libasan" in BINARY.read_bytes()
# Up to gcc 13 and LLVM 16, the sanitizer misreads a loaded library's thread-local block that happens to lie 16 bytes
# into a page, and its leak check then crashes. It finds those blocks without this guess too.
os.environ["ASAN_OPTIONS"] = "intercept_tls_get_addr=0"


class Gimlet:
    """Runs gimlet in a test's own folder."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {
            **os.environ,
            "CUDA_VISIBLE_DEVICES": "",  # The same results on a machine that has a GPU.
            "XDG_CACHE_HOME": f"{folder}-cache",  # Beside the folder, whose listing tests compare.
            "ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:exitcode={SANITIZER_STATUS}:allocator_may_return_null=1",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start(self, *args, env=None, **options):
        options = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([BINARY, *map(str, args)], env={**self.env, **(env or {})}, text=True, **options)

    def __call__(self, *args, status=0, input="", **options):
        with self.start(*args, stdin=subprocess.PIPE, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, f"exit status {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(args, status, stdout, stderr)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def error(self, *args, status=2, **options):
        return self(*args, status=status, **options).stderr


@pytest.fixture
def gimlet(tmp_path):
    return Gimlet(tmp_path)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def sample_data():
    """Gives the path of a public data set in $GIMLET_SAMPLE_DATA, or skips the test."""

    def find(name):
        path = Path(os.environ.get("GIMLET_SAMPLE_DATA", ROOT.parent / "shared/data")) / name
        if not path.exists():
            pytest.skip(f"the sample data {name} is absent; set GIMLET_SAMPLE_DATA")
        return path.resolve()

    return find
