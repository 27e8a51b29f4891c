"""Runs the manual's examples, and follows its links. docs/development.md says how to write an example."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import manual
import manual_files
import pytest
from conftest import BINARY, ROOT, Gimlet
from ranks import MPI_ENV

# A command is run if it starts like this, and must otherwise be among those below.
RUN = r"(gimlet|mpirun|echo|find|cc|python examples/\S+|examples/\S+|\./\w+)\b|source <\(gimlet completion bash|\w+=\("
NOT_RUN = {
    r"(python3 )?scripts/": "installs packages, builds, or measures for minutes",
    r"(CC=clang )?cmake |cpack |sudo apt install |xargs rm ": "builds or installs; scripts/test-install does these",
    r"GIMLET=\S+ build/venv/bin/pytest ": "runs these tests",
    r"srun ": "needs Slurm; scripts/test-slurm sets one up",
    r"tar xf gpu-check": "needs a GPU",
    r"hf download ": "downloads",
    r"tensorboard ": "starts a server; test_tensorboard.py reads the files with its code",
    r"source <\(gimlet completion zsh": "is for zsh, in which test_editors.py runs it",
}
# Any but those that come of cutting the steps short, and of planning without Criteo's terabyte.
WARNING = r"warning: (?!argument '\S*STEPS.*has no effect|.*/criteo/)"
OUTPUT = ("", "text", "json")  # The languages of blocks that are no examples.

# A piece of a config must train when it follows one of these.
EXPERIMENTS = {
    "nothing": "",
    "images": 'include "fashion_mnist.lua"',
    "text": 'include "char_lm.lua"\nTEXT = "book.txt"',
    "pairs": 'include "translate.lua"\n' + re.sub(r"=(\S+)", r' = "\1"', manual_files.PAIRS),
    "spans": 'include "t5/pretrain.lua"\nTEXT = "book.txt"\ntrain.eval_data = none',
    "clicks": 'include "dlrm.lua"\nTRAIN = "day_0.tsv"',
    "tasks": 'include "multitask.lua"',
}
# Where a bare reference of each kind goes.
SLOTS = {
    "data": "train.data = {} | batch {{ size = 2 }}",
    "tokenizer": 'train.data = text {{ file = "book.txt", length = 4, tokenizer = {} }} | batch {{ size = 2 }}',
}
MODULES = {"mpirun|num_devices": "libgimlet-mpi.so", "sentencepiece|t5|span_corruption": "libgimlet-sentencepiece.so"}


def execute(gimlet, *command):
    """Gives the exit status and all the output, and leaves no process behind."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=gimlet.folder, env=gimlet.env, start_new_session=True, **options) as process:
        try:
            output = process.communicate(timeout=300)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
    return process.returncode, output


def shell(gimlet, script):
    return execute(gimlet, "bash", "-euo", "pipefail", "-c", script)


def commands(block):
    """The lines to run. Fails for one that may be neither run nor left out."""
    lines = [line for line in block.text.replace("\\\n", "").splitlines() if line and not line.startswith("#")]
    for line in lines:
        for script in re.findall(r"^(?:python3 )?(scripts/\S+)", line):
            assert (ROOT / script).exists(), f"{block.place}: there is no {script}"
        assert any(re.match(form, line) for form in (RUN, *NOT_RUN)), f"{block.place}: not in RUN or NOT_RUN: {line}"
    return [line for line in lines if re.match(RUN, line)]


def run_commands(gimlet, block, following):
    """If a block with an error follows, the commands must end with just that."""
    script = manual_files.localize("\n".join(commands(block)))
    status, output = shell(gimlet, script + "\nwait $!" * bool(re.search(" &$", script, re.MULTILINE)))
    if following and following.text.startswith("error:"):
        assert (status, output) == (2, following.text), block.place
    else:
        assert status == 0 and not re.search(WARNING, output), f"{block.place}:\n{script}\n{output}"


def train_piece(gimlet, file, place):
    faults = []
    for name, text in EXPERIMENTS.items():
        gimlet.write("before.lua", text)
        status, output = execute(gimlet, BINARY, "train", "before.lua", file, "train.steps=1", "train.threads=1", "-q")
        assert status in (0, 1, 2), f"{place}, after {name}: exit status {status}\n{output}"
        if status == 0 and "warning" not in output:
            return
        faults.append(f"after {name}: {output}")
    pytest.fail(f"{place} trains with none of EXPERIMENTS:\n" + "\n".join(faults))


def run_lua(gimlet, block):
    if re.search(r"^define \{", block.text, re.MULTILINE):
        gimlet.write("example.lua", block.text)
        listed = gimlet("list", "--module", "example").stdout
        assert set(re.findall(r'^  name = "(\w+)"', block.text, re.MULTILINE)) <= set(listed.split()), block.place
    elif re.match(r"\w+ \{", block.text) and not block.text.startswith("aliases"):
        for reference in re.split(r"\n(?=\w)", block.text):
            slot = SLOTS[gimlet.json("help", reference.split()[0])["kind"]]
            piece = gimlet.write("example.lua", slot.format(reference + "\n") + "\ntrain.eval_data = none")
            train_piece(gimlet, piece, f"{block.place}: {reference}")
    else:
        train_piece(gimlet, gimlet.write("example.lua", manual_files.localize(block.text)), block.place)


def run_block(gimlet, block, later):
    if block.file:
        gimlet.write(block.file, manual_files.shorten(block.text))
    is_used = block.file and any(block.file in line for sh in later if sh.language == "sh" for line in commands(sh))
    if block.language == "sh":
        run_commands(gimlet, block, later[0] if later else None)
    elif block.language in OUTPUT or is_used:
        pass
    elif block.language == "lua":
        run_lua(gimlet, block)
    elif block.language == "gin":
        train_piece(gimlet, gimlet.write("example.gin", block.text), block.place)
    elif block.language == "python":
        status, output = execute(gimlet, sys.executable, "-c", block.text)
        assert status == 0, f"{block.place}:\n{output}"
    else:
        pytest.fail(f"{block.place}: name the file in its first line, and use it in a later command")


def run_examples(gimlet, blocks):
    code = "".join(block.text for block in blocks if block.language not in OUTPUT)
    for use, module in MODULES.items():
        if re.search(use, code) and not (BINARY.parent / module).exists():
            pytest.skip(f"built without {module}")
    for run, script in manual_files.RUNS.items():
        if re.search(rf"(?<![\w/]){run}\b", code) and f"-o {run}" not in code:
            status, output = shell(gimlet, script)
            assert status == 0, output
    for i, block in enumerate(blocks):
        run_block(gimlet, block, blocks[i + 1 :])


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    manual_files.write_all(Gimlet(folder))
    return folder


@pytest.fixture
def reader(gimlet, stand_ins):
    """Is in a folder like a checkout, with gimlet and the tests' Python in its PATH."""
    shipped = ("configs", "examples")
    shutil.copytree(stand_ins, gimlet.folder, ignore=shutil.ignore_patterns(*shipped), dirs_exist_ok=True)
    for name in shipped:
        (gimlet.folder / name).symlink_to(stand_ins / name)
    path = os.pathsep.join([str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory(prefix="mpi", ignore_cleanup_errors=True) as session:  # As in ranks.py.
        gimlet.env |= MPI_ENV | {"TMPDIR": session, "OMPI_MCA_btl_vader_backing_directory": session}
        gimlet.env |= {"PATH": path, "GIMLET_PATH": str(gimlet.folder / "configs"), "PKG_CONFIG_PATH": str(stand_ins)}
        yield gimlet


@pytest.mark.full_size
@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.blocks(page)])
def test_the_examples_run(reader, page):
    run_examples(reader, manual.blocks(page))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "gimlet plan configs/fashion_mnist.lua WIDHT=3\necho done"),
        ("sh", "gimlet eval nothing &\necho done"),
        ("sh", "make"),
        ("sh", "scripts/absent"),
        ("lua", "mlp.dropuot = 0.1"),
        ("yaml", "# unused.yaml\na: 1"),
        ("python", "open('absent')"),
    ],
)
def test_a_bad_example_fails(reader, language, text):
    with pytest.raises((AssertionError, pytest.fail.Exception), match="the place"):
        run_examples(reader, [manual.Block(language, text, "the place")])


def test_each_reason_not_to_run_a_command_is_needed():
    text = "".join(block.text for page in manual.PAGES for block in manual.blocks(page, "sh"))
    assert [form for form in NOT_RUN if not re.search(f"^{form}", text, re.MULTILINE)] == []


def test_links_lead_somewhere():
    anchors = {(ROOT / page).resolve(): manual.anchors(page) for page in manual.PAGES}
    broken = []
    for page in manual.PAGES:
        for link in manual.links(manual.prose(page)):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent.joinpath(name or Path(page).name).resolve()
            if not target.exists() or (anchor and anchor not in anchors.get(target, ())):
                broken.append(f"{page}: {link}")
    assert broken == []


def test_the_contents_have_each_page_once():
    contents = manual.prose("README.md").partition("\n## Manual\n")[2]
    assert sorted(link for link in manual.links(contents) if link.startswith("docs/")) == manual.PAGES[1:]
