"""Completion in the shells, and annotations for the Lua language server."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from conftest import BINARY
from runs import CLASSIFIER


@pytest.fixture(autouse=True)
def files(gimlet):
    gimlet.write("my configs/main.lua", CLASSIFIER)
    gimlet.write("plain.lua", CLASSIFIER)
    gimlet.write("needs.gin", "TEXT = %gin.REQUIRED\nFAST = True\nlower = %TEXT\nx.y = 1")
    gimlet.write("notes.txt", "")


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("ev", ["eval"]),
        ("--v", ["--version"]),
        ("help ada", ["adafactor", "adagrad", "adamw", "adaptive_average_pool", "adaptive_experts"]),
        ("list tok", ["tokenizer"]),
        ("checkpoint v", ["verify", "vocabulary"]),
        ("completion ", ["bash", "zsh"]),
        ("train ", ["my configs/", "needs.gin", "plain.lua"]),
        ("train --sto", ["--stop-at"]),
        ("eval run --w", ["--watch", "--weights"]),
        ("eval run --weights ", ["averaged", "live"]),
        ("train --gin_f", ["--gin_file"]),
        ("train -o ", ["my configs/"]),
        ("train --stop-at ", []),
        ("train --params_override=no", ["notes.txt"]),
        ("train plain.lua W", ["WIDTH="]),
        ("train 'my configs'/*.lua -o run W", ["WIDTH="]),
        ("train --gin_file=needs.gin --gin.T", ["TEXT="]),
        ("train needs.gin TEXT=no", ["notes.txt"]),
        ("train needs.gin FAST=", ["false", "true"]),
        ("train plain.lua adam", ["adamw."]),
        ("train plain.lua adamw.be", ["adamw.beta1=", "adamw.beta2="]),
        ("train plain.lua eval/batch.s", ["batch.size=", "batch.size_multiple="]),
        ("train plain.lua train.optimizer.l", ["train.optimizer.lr="]),
        ("train plain.lua train.optimizer=sgd train.optimizer.m", ["train.optimizer.momentum="]),
        ("train plain.lua train.optimizer=ada", ["adafactor", "adagrad", "adamw"]),
        ("train plain.lua train.model.body.activation=ge", ["gelu", "gelu_tanh"]),
        ("train absent.lua mlp.bias=t", ["true"]),
        ("show plain.lua --why train.see", ["train.seed"]),
        ("nonsense ", []),
    ],
)
def test_offers(gimlet, line, names):
    assert gimlet.json("completion", "--line", f"gimlet {line}") == names


def test_a_run_offers_its_macros(gimlet):
    gimlet("train", "plain.lua", "STEPS=1", "-o", "run")
    assert gimlet.json("completion", "--line", "gimlet eval run EX") == ["EXAMPLES="]


def test_a_command_on_the_line_is_not_run(gimlet):
    assert gimlet.json("completion", "--line", "gimlet train $(>ran) `>ran` plain.lua W") == ["WIDTH="]
    assert not (gimlet.folder / "ran").exists()


SHELLS = {
    "bash": (["--norc", "--noprofile", "-i"], "source <(gimlet completion bash)"),
    "zsh": (["-f", "-i"], "autoload compinit; compinit -u -D; source <(gimlet completion zsh)"),
}
TYPED = {
    "gimlet sh\tplain\tWI\t3": ["show", "plain.lua", "WIDTH=3"],
    "gimlet show my\tm\tST\t1": ["show", "my configs/main.lua", "STEPS=1"],
    "gimlet show 'my c\tm\t": ["show", "my configs/main.lua"],
    "gimlet show ~/pl\tadamw.wei\t0": ["show", "HOME/plain.lua", "adamw.weight_decay=0"],
    "gimlet show plain.lua train.optimizer=sg\t--unr\t": ["show", "plain.lua", "train.optimizer=sgd", "--unresolved"],
    "gimlet show --gin_file=ne\t--gin.FA\tf\t": ["show", "--gin_file=needs.gin", "--gin.FAST=false"],
}


def read_until(terminal, pattern):
    seen = ""
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(gimlet, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    options, setup = SHELLS[shell]
    terminal, other_end = pty.openpty()
    env = {**gimlet.env, "PATH": f"{BINARY.parent}:{os.environ['PATH']}", "HOME": str(gimlet.folder), "TERM": "vt100"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    command = ["setsid", "--ctty", shell, *options]
    with subprocess.Popen(command, cwd=gimlet.folder, env=env, **streams) as process:
        try:
            os.write(terminal, f"""{setup}; say() {{ printf '<%s>' "$@"; echo =; }}; PS1='ready''?'\n""".encode())
            read_until(terminal, r"ready\?")
            for keys, words in TYPED.items():
                os.write(terminal, f"{keys}\x02\x01say \n".encode())  # Control-A goes to the start of the line.
                line = read_until(terminal, r"(?s)<gimlet><(.*)>=.*ready\?")[1]
                assert line.replace(str(gimlet.folder), "HOME").split("><") == words
        finally:
            process.kill()
            os.close(terminal)
            os.close(other_end)


def test_annotations_have_every_parameter(gimlet):
    text = gimlet("annotations").stdout
    for component in gimlet.json("list")["components"]:
        block = re.search(rf"---@class \(exact\) gimlet\.arguments\.{component['name']}\n(.+\n)*", text)[0]
        assert re.findall(r"---@field (\w+)", block) == [parameter["name"] for parameter in component["parameters"]]
    assert "---@field hidden? (integer)[] # " in text


GOOD = """\
adamw.weight_decay, scope.eval.batch.size, train.optimizer.lr.peak = 0.05, 500, 1e-3
train.data.batch.size, train.data[2].size = 3, 3
train.data = scope.a(idx {}) | shared(shuffle {}) | batch { size = 1e3 }
train.model = classifier { body = mlp }
builtin.mlp.bias, train.eval_data = false, none
"""
BAD = """\
train.model = clasifier {}
adamw.weight_decy = 0.05
train.model = classifier { body = mlp { activation = "rellu" } }
train.optimizer = adamw { beta1 = "high" }
train.optimizer.lr.peek = 1
train.model = classifier { body = adamw {} }
"""


@pytest.mark.skipif(not shutil.which("lua-language-server"), reason="lua-language-server is not installed")
def test_the_language_server_finds_the_faults_and_no_others(gimlet, root):
    work = shutil.copytree(root / "configs", gimlet.folder / "work")
    gimlet.write("work/gimlet.meta.lua", gimlet("annotations").stdout)
    gimlet.write("work/saved.lua", gimlet("show", "plain.lua").stdout)
    gimlet.write("work/good.lua", GOOD)
    gimlet.write("work/bad.lua", BAD)
    command = ["lua-language-server", "--check", work, f"--logpath={gimlet.folder}/log"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    assert set(re.findall(r"(\w+\.lua:\d+):\d+", output)) == {f"bad.lua:{i + 1}" for i in range(BAD.count("\n"))}
