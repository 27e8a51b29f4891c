"""The public interface as lists of lines, in interface/. Each is one promise, so an addition only adds lines."""

import json
import re
import subprocess

from compat.families import CHARACTERS, CLASSIFIER, TEXT
from compat.fixtures import FOLDER, archive_of, steady, unpack
from e2e.conftest import BINARY, ROOT

RANGE = r" in ([\[(])(\S+), (\S+)([\])])"

# Files that only others include or require.
PARTS = ("bench/common.lua", "bench/twin.lua", "gpt2/model.lua", "t5/model.lua", "t5/model_1_1.lua", "t5/pairs.lua")
PARTS += ("llama/", "opennmt/", "published_models.json")
PAIRS = "TRAIN_SOURCE=a TRAIN_TARGET=b EVAL_SOURCE=c EVAL_TARGET=d"
# For the configs that need arguments, or that choose among models.
ARGUMENTS = {
    "char_lm.lua": ["TEXT=a"],
    "distill.lua": [f"TEACHER=e {PAIRS}"],
    "dlrm.lua": ["TRAIN=a EVAL=b"],
    "gpt2/finetune.lua": ["FROM=gpt2/imported.h5 TRAIN=a"],
    "hap.lua": ["", "MODEL=Rmoe DATA=a", "MODEL=Tmlp2", "MODEL=Vswitch DATA=a", "MODEL=Vvgg"],
    "llama.lua": ["TEXT=a"],
    "t5/finetune.lua": ["FROM=t5/imported.h5 TRAIN=a EVAL=b"],
    "t5/pretrain.lua": ["TEXT=a", "TEXT=a VERSION=1.1"],
    "table.lua": ["TABLE=a LABEL=b"],
    "translate.lua": [PAIRS],
    "translate_base.lua": [PAIRS],
}

# In this order, as each may need what those before it wrote.
SUMMARIES = {
    "--version": "--version",
    "show": "show mine.lua",
    "plan": "plan mine.lua",
    "plan --ranks": "plan mine.lua --ranks 3",
    "train": "train mine.lua train.timed_steps=2 -o run",
    "eval": "eval run",
    "eval --from": "eval run --from 0",
    "infer": "infer run --input input",
    "sweep": "sweep mine.lua WIDTH=2,3 --seeds 2 --search tpe --trials 2 -o sweep",
    "sweep without --seeds": "sweep mine.lua WIDTH=2,3 -o grid",
    "diff": "diff run other.lua",
    "report": "report run sweep",
    "checkpoint inspect": "checkpoint inspect run",
    "checkpoint verify": "checkpoint verify run",
    "checkpoint average": "checkpoint average run -o mean.h5",
    "checkpoint export": "checkpoint export run -o exported",
    "list": "list",
    "help": "help",
    "help ops": "help ops",
}
# The keys of these objects are the experiment's own names.
BY_NAME = {"macros", "values", "params", "state", "tensors", "overrides"}


def commands(gimlet):
    for command in gimlet.json("help")["commands"]:
        name, first = command["name"], command["usage"].split()[0]
        yield name
        if re.fullmatch(r"[a-z|]+", first):
            yield from (f"{name} {word}" for word in first.split("|"))
        for flag in command["flags"]:
            value = " VALUE" if flag["value"] else ""
            yield f"{name} --{flag['name']}{value}"
            if flag["letter"]:
                yield f"{name} -{flag['letter']} is --{flag['name']}"


def alternatives(takes):
    """What a parameter takes, from the words of `gimlet help`."""
    start = "a list, each item " * takes.startswith("a list, each item ")
    for part in takes.removeprefix(start).split(", or "):
        yield from (start + one for one in (re.findall(r'"[^"]*"', part) if part.startswith("one of ") else [part]))


def components(gimlet):
    for component in gimlet.json("list")["components"]:
        required = sorted(parameter["name"] for parameter in component["parameters"] if parameter["required"])
        yield f"{component['name']} is of kind {component['kind']}"
        yield f"{component['name']} requires {', '.join(required) or 'nothing'}"
        for parameter in component["parameters"]:
            name = f"{component['name']}.{parameter['name']}"
            yield from (f"{name} takes {one}" for one in alternatives(parameter["takes"]))
            if not parameter["required"]:
                yield f"{name} = {parameter['default_text']}"
            if parameter["may_change"]:
                yield f"{name} may change when a run resumes"


def ops(gimlet):
    for op in gimlet.json("help", "ops")["ops"]:
        operands, _, options = op["call"].removesuffix(")").partition("{ ")
        yield operands.removesuffix(", ") + ")"
        for option in filter(None, re.split(r", (?=[a-z])", options.removesuffix(" }"))):
            yield f"{op['name']} {{ {option} }}"


def symbols(gimlet):
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", BINARY.parent / "libgimlet.so.1"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def key_paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            below = f"{path}.{'*' if path.rpartition('.')[2] in BY_NAME else key}"
            yield below
            yield from key_paths(item, below)


def json_keys(gimlet):
    gimlet.write("mine.lua", CLASSIFIER)
    gimlet.write("other.lua", CLASSIFIER + "WIDTH = 5")
    gimlet.write("input", "0 0 0 1 1 1\n")
    for name, command in SUMMARIES.items():
        yield from key_paths(gimlet.json(*command.split()), f"{name}: ")
    yield from key_paths(gimlet.json("show", "absent.lua", status=2), "a failure: ")
    gimlet.write("text", TEXT)
    on_text = f"train char_lm.lua {CHARACTERS} STEPS=1".split()
    gimlet(*on_text, "-o", "cold")
    gimlet(*on_text, "warm_start.from=cold", "-o", "warm")
    (gimlet.folder / "pairs").mkdir()
    unpack(archive_of("encoder_decoder"), gimlet.folder / "pairs")
    yield from key_paths(
        gimlet.json("checkpoint", "vocabulary", "pairs/run", "-o", "tokens"), "checkpoint vocabulary: "
    )
    for run in ("run", "warm"):
        yield from key_paths(json.loads((gimlet.folder / run / "run.json").read_text()), "run.json: ")
    for path in (gimlet.folder / name for name in ("run/metrics.jsonl", "run/evaluations.jsonl", "sweep/sweep.jsonl")):
        for line in path.read_text().splitlines():
            yield from key_paths(json.loads(line), f"{path.name}: ")


def resolved(gimlet, config, arguments):
    for family in re.findall(r"FROM=(\w+)/", arguments):
        (gimlet.folder / family).mkdir()
        unpack(archive_of(family), gimlet.folder / family)
    shown = steady(gimlet.json("show", ROOT / "configs" / config, *arguments.split()), gimlet.folder)
    return [f"{name} = {json.dumps(value)}" for name, value in (shown["macros"] | shown["values"]).items()]


def config_lists():
    names = sorted(path.relative_to(ROOT / "configs").as_posix() for path in ROOT.glob("configs/**/*.*"))
    for config in (name for name in names if not name.startswith(PARTS)):
        for arguments in ARGUMENTS.get(config, [""]):
            choice = "".join(f"-{value}" for value in re.findall(r"(?:MODEL|VERSION)=(\S+)", arguments))
            yield f"configs/{config}{choice}", lambda gimlet, c=config, a=arguments: resolved(gimlet, c, a)
    yield "config_files", lambda gimlet: names


# Under each list's name, what gives its lines today.
LISTS = {make.__name__: make for make in (commands, components, ops, symbols, json_keys)} | dict(config_lists())


def path_of(name):
    return FOLDER / f"interface/{name}.txt"


def recorded_lines(name):
    return set(path_of(name).read_text().splitlines()) if path_of(name).exists() else set()


def widens(old, new):
    """Whether the lines differ only in a range, of which the new one holds the old."""
    before, after = re.search(RANGE, old), re.search(RANGE, new)
    if not before or re.sub(RANGE, "", old) != re.sub(RANGE, "", new):
        return False
    if not after:
        return True
    lows, highs = ([(float(m[at]), m[end] in "(]") for m in (before, after)] for at, end in ((2, 1), (3, 4)))
    return lows[1] <= lows[0] and highs[1] >= highs[0]


def broken(recorded, present):
    """The recorded lines that no longer hold."""
    return sorted(old for old in recorded - present if not any(widens(old, new) for new in present - recorded))
