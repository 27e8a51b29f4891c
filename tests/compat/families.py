"""How the fixture of each model family is made. Only recording runs these.

Each function writes tiny data, leaves a run that has stopped half way, and gives the checks. A check is a command, its
input and, if only some keys of its answer are to be recorded, those.
"""

import shutil

import numpy as np
from compat.fixtures import HERE
from e2e.data_files import idx_bytes
from pytorch import published_cases

STOP, STEPS = 21, 40
LOOP = f"STEPS={STEPS} train.threads=1 train.log_every=5 train.eval_every=10 train.checkpoint_every=0 train.keep=1"
MODULES = {"t5": ["sentencepiece"]}

TEXT = "the naïve fox jumps over the lazy dog.\nthe dog sleeps, and the fox runs.\n" * 4
WORDS = {"a": "ein", "dog": "Hund", "fox": "Fuchs", "runs": "läuft", "sees": "sieht", "here": "hier"}
PAIRS = f"TRAIN_SOURCE={HERE}/source TRAIN_TARGET={HERE}/target EVAL_SOURCE={HERE}/source EVAL_TARGET={HERE}/target"
TRANSLATOR = f"{PAIRS} LAYERS=1 WIDTH=8 HEADS=2 HIDDEN=8 BATCH_TOKENS=48 MAX_LENGTH=6 BEAM_WIDTH=2 LR=0.03"
TRANSLATOR += " DROPOUT=0.05 beam_search.length_penalty=2"
PICTURES = f"DATA={HERE} train.data.batch.size=4"
CHARACTERS = f"TEXT={HERE}/text LAYERS=1 WIDTH=8 HEADS=2 CONTEXT=8 BATCH=4 sample.max_tokens=8"

CLASSIFIER = """\
WIDTH, STEPS, LR = 8, 40, 0.02
local function examples(count) return synthetic { shape = { 6 }, classes = 3, examples = count } end
train.model = classifier { body = mlp { hidden = { WIDTH }, dropout = 0.2 } }
train.data = examples(10) | shuffle {} | batch { size = 3 }
train.eval_data = examples(13) | batch { size = 5 }
train.optimizer = adamw { lr = LR }
train.accumulate, train.moving_average = 2, 0.9
train.hooks = { early_stopping { evaluations = 5 } }
train.steps, train.threads = STEPS, 1
"""


def write_pictures(gimlet, side):
    """Under Fashion-MNIST's names. The class is the third of the rows that is bright. Gives two as lines of input."""
    labels = np.arange(24, dtype=np.uint8) % 3
    pixels = 40 * np.random.default_rng(0).integers(0, 2, (24, side, side), dtype=np.uint8)
    pixels += np.uint8(200) * (np.arange(side) * 3 // side == labels[:, None])[..., None]
    for split in ("train", "t10k"):
        gimlet.write(f"{split}-images-idx3-ubyte.gz", idx_bytes(pixels))
        gimlet.write(f"{split}-labels-idx1-ubyte.gz", idx_bytes(labels))
    return lines(" ".join(f"{value / 255:.3f}" for value in picture.flat) for picture in pixels[:2])


def write_pairs(gimlet):
    random = np.random.default_rng(0)
    sentences = [random.choice([*WORDS], random.integers(2, 5)) for _ in range(24)]
    gimlet.write("source", lines(" ".join(words) for words in sentences))
    gimlet.write("target", lines(" ".join(map(WORDS.get, words)) for words in sentences))
    return "a dog runs\nfox sees a dog\n"


def lines(items):
    return "".join(f"{item}\n" for item in items)


def reading(path, text, *overrides):
    """The checks of any checkpoint. An override makes gimlet read the stored sources, and not the resolved config."""
    return [
        (["checkpoint", "verify", path], ""),
        (["checkpoint", "inspect", path], ""),
        (["eval", path, *overrides], ""),
        (["infer", path], text),
    ]


def stopped_run(gimlet, arguments, text):
    gimlet("train", *f"{arguments} {LOOP}".split(), "-o", "run", "--stop-at", STOP)
    resume = ["train", "run/config.lua", "-o", "run"]
    return [
        *reading("run", text),
        (["eval", "run", "train.threads=2"], ""),
        (["show", "run/config.lua"], ""),
        (["report", "run"], ""),
        ([*resume, "--stop-at", str(STOP + 4)], ""),
        (["report", "run"], ""),
        (resume, "", "status", "step"),  # Many steps spread a rounding error past any useful tolerance.
    ]


def classifier(gimlet):
    """With all that a checkpoint may hold: a moving average, a hook's state and a loss scale."""
    gimlet.write("mine.lua", CLASSIFIER)
    checks = stopped_run(gimlet, "mine.lua train.export_on_best=loss train.keep_exports=1", "0 0.2 0.4 0.6 0.8 1\n")
    half = ["train", "mine.lua", "train.precision=fp16", "-o", "fp16"]
    gimlet(*half, "--stop-at", STEPS - 1)
    return [(["eval", "run/export"], ""), *checks, (half, "")]


def vgg(gimlet):
    return stopped_run(gimlet, f"fashion_vgg.lua {PICTURES} WIDTH=2", write_pictures(gimlet, 8))


def vision_transformer(gimlet):
    return stopped_run(gimlet, f"fashion_vit.lua {PICTURES} LAYERS=1 WIDTH=4 HEADS=2", write_pictures(gimlet, 14))


def experts(gimlet):
    sizes = "LAYERS=2 WIDTH=4 HEADS=2 EXPERTS=3 router.group_size=8"
    return stopped_run(gimlet, f"fashion_vmoe.lua {PICTURES} {sizes}", write_pictures(gimlet, 14))


def multitask(gimlet):
    sizes = "LAYERS=2 WIDTH=4 EXPERTS=3 K=1 CLS_BATCH=4 DET_BATCH=2 GROUP=1 PATCH=4 GRID=2 attention.heads=2"
    scenes = "scenes.min_side=4 scenes.max_side=6 scenes.max_objects=1 detector.max_objects=2"
    arguments = f"multitask.lua DATA={HERE} {sizes} {scenes} adaptive_experts.every=5"
    checks = stopped_run(gimlet, arguments, write_pictures(gimlet, 14))
    return [(["infer", "run", "multitask.task=det"], "0 0 1 1 1 1 0 0 " * 8 + "\n"), *checks]


def language_model(gimlet):
    gimlet.write("text", TEXT)
    return stopped_run(gimlet, f"char_lm.lua {CHARACTERS}", "the fox\nnaïve\n")


def lua_model(gimlet):
    gimlet.write("text", TEXT)
    return stopped_run(gimlet, f"llama.lua {CHARACTERS}", "the fox\nnaïve\n")


def encoder_decoder(gimlet):
    return stopped_run(gimlet, f"translate.lua {TRANSLATOR}", write_pairs(gimlet))


def distillation(gimlet):
    text = write_pairs(gimlet)
    gimlet("train", "translate.lua", *f"{TRANSLATOR} {LOOP}".split(), "-o", "teacher")
    checks = stopped_run(gimlet, f"distill.lua TEACHER={HERE}/teacher {TRANSLATOR} STUDENT_WIDTH=4", text)
    gimlet("train", "run/config.lua", "-o", "whole")
    (gimlet.folder / "whole/student").rename(gimlet.folder / "student")
    for name in ("teacher", "whole"):
        shutil.rmtree(gimlet.folder / name)
    return [*reading("student", text), *checks]


def dlrm(gimlet):
    random = np.random.default_rng(0)
    rows = [[i % 2, *random.integers(0, 50, 13), *(f"{n:08x}" for n in random.integers(0, 99, 26))] for i in range(20)]
    rows = ["\t".join(map(str, row)) for row in rows]
    gimlet.write("clicks.tsv", lines(rows))
    sizes = "ROW_CAP=5 WIDTH=2 BATCH=4 PASSES=0 dlrm.bottom_mlp=[4,2] dlrm.top_mlp=[2,1]"
    return stopped_run(gimlet, f"dlrm.lua TRAIN={HERE}/clicks.tsv EVAL={HERE}/clicks.tsv {sizes}", lines(rows[:2]))


def table(gimlet):
    header = "size,colour,day,kind"
    colours, kinds = ("red", "grün", "blue"), ("small", "large")
    rows = [f"{i * 1.5 if i % 7 else ''},{colours[i % 3]},2020-01-{i + 1:02},{kinds[i > 14]}" for i in range(30)]
    gimlet.write("rows.csv", lines([header, *rows]))
    arguments = f"table.lua TABLE={HERE}/rows.csv LABEL=kind WIDTH=4 train.data.batch.size=8"
    return stopped_run(gimlet, arguments, lines([header, rows[0], rows[20]]))


def imported(gimlet, name, data, sizes):
    """The weights are random, and of a few thousand parameters."""
    folder = shutil.copytree(published_cases.FOLDER / name, gimlet.folder / "published")
    (folder / "tokenizer.json").write_text(published_cases.tokenizer_json(name))
    gimlet("checkpoint", "import", "published", "-o", "imported.h5")
    shutil.rmtree(folder)
    gimlet.write("data", data)
    text, evaluated = lines(published_cases.PROMPTS[:2]), f"EVAL={HERE}/data"
    arguments = f"{name}/finetune.lua FROM={HERE}/imported.h5 TRAIN={HERE}/data {evaluated} LR=0.01 greedy.max_tokens=6"
    return [
        *reading("imported.h5", "", evaluated)[:-1],
        (["infer", "imported.h5", "greedy.max_tokens=6"], text),
        (["checkpoint", "export", "imported.h5", "-o", "exported"], ""),
        *stopped_run(gimlet, f"{arguments} {sizes}", text),
    ]


def t5(gimlet):
    return imported(gimlet, "t5", lines(map("\t".join, published_cases.PAIRS)), "")


def gpt2(gimlet):
    return imported(gimlet, "gpt2", published_cases.TEXT, "CONTEXT=6 BATCH=2")


def sweep(gimlet):
    """The dry run fails if the trials' names have changed. The last sweep finishes those that were pruned."""
    gimlet.write("mine.lua", CLASSIFIER)
    search = ["sweep", "mine.lua", "LR=loguniform(1e-3,1e-1)", "WIDTH=4,8", "-o", "run", "--search", "tpe"]
    pruning = [*search, "--trials", "3", "--prune", "asha", "--rungs", "1"]
    gimlet(*pruning)
    commands = [["report", "run"], [*pruning, "--dry-run"], [*search, "--trials", "3"], ["report", "run"]]
    return [(command, "") for command in commands]


FAMILIES = [classifier, vgg, vision_transformer, experts, multitask, language_model, lua_model]
FAMILIES += [encoder_decoder, distillation, dlrm, table, t5, gpt2, sweep]
