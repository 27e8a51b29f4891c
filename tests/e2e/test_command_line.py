"""What all commands share: flags, help, and how output and failures reach the caller."""

import json
import os
import re
import subprocess
import sys

import pytest
from conftest import BINARY


def test_version(gimlet):
    assert re.fullmatch(r"gimlet \d+\.\d+\.\d+\n", gimlet("--version").stdout)
    assert gimlet("--version").stdout.split()[1] == gimlet.json("--version")["version"]


def test_every_command_has_help(gimlet):
    overview = gimlet("help").stdout
    assert overview == gimlet("--help").stdout == gimlet(status=2).stdout
    commands = gimlet.json("help")["commands"]
    assert {"train", "show", "diff", "list", "help"} <= {command["name"] for command in commands}
    for command in commands:
        text = gimlet(command["name"], "--no-such-flag", "--help").stdout
        assert command["doc"] in overview
        assert gimlet("help", command["name"]).stdout.startswith(text)
        assert all(f"--{flag['name']}" in text for flag in command["flags"])


def test_components_are_listed_and_described(gimlet):
    optimizers = gimlet.json("list", "optimizer")["components"]
    assert {"adamw", "sgd"} <= {component["name"] for component in optimizers}
    assert {component["kind"] for component in optimizers} == {"optimizer"}
    assert gimlet.json("help", "adamw") in optimizers
    assert "  beta1 = 0.9\n" in gimlet("help", "adamw").stdout
    assert "  adamw " in gimlet("list").stdout
    both = gimlet("help", "train").stdout
    assert "--stop-at" in both and "  steps = REQUIRED\n" in both


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shwo"], "there is no command 'shwo'; did you mean 'show'?"),
        (["show", "a.lua", "--unresolve"], "show has no flag '--unresolve'; did you mean '--unresolved'?"),
        (["show", "a.lua", "--train.steps=3"], "an override has no dashes before it: train.steps=3"),
        (["show", "a.lua", "--WIDTH=3"], "an override has no dashes before it: WIDTH=3"),
        (["show", "a.lua", "--logging=3"], "show has no flag '--logging'; see 'gimlet help show'"),
        (["show", "a.lua", "-z"], "show has no flag '-z'"),
        (["show", "a.lua", "--why"], "--why needs a value"),
        (["show", "a.lua", "--why=a", "--why", "b"], "--why is given twice"),
        (["show", "a.lua", "--unresolved=no"], "--unresolved takes no value"),
        (["show"], "too few arguments"),
        (["show", "lr=1/config.lua"], "'lr=1/config.lua' is no file but an override"),
        (["eval", "--config_path", "a.lua"], "eval also needs the run: --output_dir DIR"),
        (["train", "--gin_bindings", "N=1"], "train also needs a config: --config_path FILE"),
        (["diff", "a", "b", "c"], "unexpected argument 'c'"),
        (["diff", "a", "b", "N=1"], "diff takes no overrides"),
        (["help", "admaw"], "did you mean 'adamw'?"),
        (["list", "optimiser"], "did you mean 'optimizer'?"),
        (["show", "caf\udce9.lua"], "cannot read 'caf"),
    ],
)
def test_a_bad_command_line(gimlet, arguments, message):
    result = gimlet(*arguments, "--json", status=2, errors="replace")
    assert message in result.stderr
    assert f"error: {json.loads(result.stdout)['error']}\n" == result.stderr


def test_a_file_is_never_an_override_or_after_two_dashes_a_flag(gimlet):
    gimlet.write("N=1", "train.seed = 1")
    gimlet.write("-x.lua", "train.seed = 2")
    shown = gimlet("show", "--unresolved", "N=1", "--", "-x.lua").stdout
    assert shown == "train.seed = 1 -- N=1:1\ntrain.seed = 2 -- -x.lua:1\n"


def test_quiet_keeps_warnings(gimlet):
    gimlet.write("a.lua", "print 'hello'\nUNUSED = 1")
    warning = "warning: a.lua:2: nothing reads the macro UNUSED\n"
    assert gimlet("show", "a.lua", "--unresolved").stderr == "a.lua:1: hello\n" + warning
    assert gimlet("show", "a.lua", "--unresolved", "-q").stderr == warning


@pytest.mark.parametrize("arguments", [["--version"], ["list", "--json"]])
def test_output_that_is_lost_is_a_failure(gimlet, arguments):
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in gimlet.error(*arguments, stdout=full, status=1)
    assert "cannot write to standard output" in gimlet.error(*arguments, preexec_fn=lambda: os.close(1), status=1)


def test_the_reference_of_components_is_current(root):
    page = subprocess.run(
        [sys.executable, root / "scripts/components_page.py", BINARY], capture_output=True, check=True
    )
    assert page.stdout == (root / "docs/components.md").read_bytes(), (
        "run: python3 scripts/components_page.py > docs/components.md"
    )
