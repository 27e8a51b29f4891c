"""What Gin files and the flags of Gin's programs mean."""

import pytest
from runs import bits, write_idx

BASE = """\
train:
  model = @classifier()
  data = [@synthetic(), @batch()]
  eval_data = [@synthetic(), @batch()]
  steps = %STEPS
  threads = 1
classifier.body = @mlp()
mlp.hidden = (%width,)
synthetic:
  shape = [6]
  classes = 3
  examples = 12
batch.size = 4
STEPS = 3
width = 8
"""
DYNAMIC = "from __gin__ import dynamic_registration\n"


@pytest.fixture(autouse=True)
def base(gimlet):
    gimlet.write("base.gin", BASE)


def show(gimlet, text, *more):
    """The values, which the saved config must give again."""
    gimlet.write("main.gin", text)
    values = gimlet.json("show", "base.gin", "main.gin", *more)["values"]
    gimlet.write("saved.lua", gimlet("show", "base.gin", "main.gin", *more).stdout)
    assert gimlet.json("show", "saved.lua")["values"] == values
    return values


def messages(gimlet, text, *more, status=2):
    gimlet.write("main.gin", text)
    return gimlet("show", "base.gin", "main.gin", *more, status=status).stderr


def sizes(values):
    return values["train.data.batch.size"], values["train.eval_data.batch.size"]


def test_the_quickstart_is_the_same_in_both_languages(gimlet, root):
    configs = [root / f"configs/fashion_mnist.{ending}" for ending in ("lua", "gin")]
    assert gimlet.json("diff", *configs) == {"changes": []}
    write_idx(gimlet, "few", 40)
    small = ["train.steps=6", "train.threads=1", "cosine.warmup=2"]
    for pipeline in ("data", "eval_data"):
        small += [f"train.{pipeline}.idx.{part}=few-{part}" for part in ("images", "labels")]
    for config in configs:
        gimlet("train", config, *small, "train.data.batch.size=8", "-o", config.suffix[1:])
    assert bits(gimlet.folder / "lua") == bits(gimlet.folder / "gin") != {}


def test_macros_are_shared_with_lua_and_settle(gimlet):
    gimlet.write("more.lua", "WARMUP = STEPS // 10\nEXTRA = SOURCE | shuffle {}\nif not OFF then train.seed = 5 end")
    text = """
        include 'more.lua'
        adamw.lr = @cosine()
        cosine.warmup = %WARMUP
        cosine.peak = %a/PEAK
        a/PEAK = %LAST
        LAST = 0.5
        OFF = None
        SOURCE = [@synthetic]
        train.data = [%EXTRA, @batch()]
    """
    values = show(gimlet, text, "STEPS=200", "width=5")
    assert values["train.optimizer.lr.warmup"] == 20
    assert values["train.optimizer.lr.peak"] == 0.5
    assert values["train.model.body.hidden"] == [5]
    assert values["train.data"] == "synthetic | shuffle | batch"
    assert values["train.seed"] == 5
    gimlet.write("outer.lua", 'include "base.gin"\nSTEPS = 7\nscope.eval.batch.size = STEPS')
    assert sizes(gimlet.json("show", "outer.lua")["values"]) == (4, 7)


def test_a_list_in_a_macro_serves_lua_and_the_command_line(gimlet):
    gimlet.write("more.lua", "assert(SIZES == { 1, 2 })\ntrain.data = DATA")
    text = "SIZES = [1, 2]\nDATA = [@synthetic, @batch]\ninclude 'more.lua'"
    for override in ("DATA+=prefetch", "DATA=[synthetic,batch,prefetch]", "DATA=synthetic|batch|prefetch"):
        assert show(gimlet, text, override)["train.data"] == "synthetic | batch | prefetch"


def test_scopes_follow_gins_rules(gimlet):
    assert sizes(show(gimlet, "eval/batch.size = 9\nbatch.size = 5")) == (5, 9)
    replaced = "train.eval_data = [@synthetic(), @s/t/batch()]\neval/batch.size = 9\nt/batch.size = 1\n"
    assert sizes(show(gimlet, replaced)) == (4, 4)
    assert sizes(show(gimlet, replaced + "s/batch.size = 7")) == (4, 7)
    assert sizes(show(gimlet, replaced + "s/t/batch.size = 6\ns/batch.size = 7")) == (4, 6)
    assert sizes(gimlet.json("show", "saved.lua", "s/t/batch.size=2")["values"]) == (4, 2)


def test_a_scope_may_have_any_name(gimlet):
    text = "train.data = [@v1.small/synthetic(), @train/batch()]\ntrain/batch.size = 2"
    assert sizes(show(gimlet, text)) == (2, 4)
    assert sizes(show(gimlet, text, "train/batch.size=3")) == (3, 4)


def test_a_macro_builds_in_its_own_scope(gimlet):
    text = "train.eval_data = [@synthetic(), %B]\neval/batch.size = 9\nB/batch.size = 7\n"
    assert sizes(show(gimlet, text + "B = @batch()")) == (4, 7)
    assert sizes(show(gimlet, text + "B/macro.value = @batch")) == (4, 9)


@pytest.mark.parametrize(
    "text",
    [
        "USE = @k/gin.singleton()\nk/gin.singleton.constructor = @synthetic\nk/synthetic.examples = 20",
        "USE = @singleton()\nUSE/singleton.constructor = @synthetic\nUSE/synthetic.examples = 20",
        "USE = @k/j/singleton()\nk/singleton.constructor = @synthetic\nk/j/synthetic.examples = 20",
    ],
)
def test_a_singleton_is_one_instance(gimlet, text):
    values = show(gimlet, "train.data = [%USE, @batch()]\ntrain.eval_data = [%USE, @batch()]\n" + text)
    assert values["train.data.synthetic.examples"] == values["train.eval_data.synthetic.examples"] == 20
    assert (gimlet.folder / "saved.lua").read_text().count("data = instances[1]\n  | batch") == 2


@pytest.mark.parametrize(
    "text",
    [
        "gimlet.adamw.beta1 = 0.5",
        "builtin.adamw.beta1 = 0.5",
        "train.optimizer.beta1 = 0.5",
        "train.optimizer:\n  beta1 = 0.5",
        "import pkg.optim\noptim.adamw.beta1 = 0.5",
        DYNAMIC + "import gimlet as g\ng.train.optimizer = @g.adamw()\ng.adamw.beta1 = 0.5",
        DYNAMIC + "from pkg import optim as o\no.adamw.beta1 = 0.5",
        DYNAMIC + "import pkg\npkg.optim.adamw.beta1 = 0.5",
    ],
)
def test_selectors(gimlet, text):
    assert show(gimlet, text)["train.optimizer.beta1"] == 0.5


def test_dynamic_registration_stays_in_its_file(gimlet):
    gimlet.write("plain.gin", "adamw.beta1 = 0.5")
    values = show(gimlet, DYNAMIC + "from pkg import optim as o\ninclude 'plain.gin'", "--gin.o.adamw.beta2=0.25")
    assert (values["train.optimizer.beta1"], values["train.optimizer.beta2"]) == (0.5, 0.25)


def test_an_import_loads_a_lua_module_if_there_is_one(gimlet):
    gimlet.write("pkg/blocks.lua", 'print "loaded"')
    assert messages(gimlet, "import pkg.blocks\nfrom pkg import blocks\nimport absent", status=0).count("loaded") == 1


def test_none_and_required(gimlet):
    assert show(gimlet, "train.eval_data = None")["train.eval_data"] is None
    text = "SEED = %gin.REQUIRED\ntrain.seed = %SEED\nCOPY = %SEED\ntrain.keep = %COPY"
    assert messages(gimlet, text).splitlines() == [
        "error: main.gin:1: the macro SEED is required, but nothing sets it; add SEED=VALUE to the command line"
    ]
    assert show(gimlet, text, "--gin.SEED=4")["train.keep"] == show(gimlet, text, "SEED=4")["train.seed"] == 4
    gimlet.write("typed.lua", "SEED = REQUIRED.integer")
    assert show(gimlet, text, "typed.lua", "SEED=4", "--gin.SEED=%gin.REQUIRED")["train.seed"] == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "adamv.lr = 1\nadamw.betta1 = 2\ntrain.optimizer = @sgdd()",
            [
                "1: there is no component 'adamv'; did you mean 'adamw'?",
                "2: adamw has no parameter 'betta1'",
                "3: there is no component 'sgdd'",
            ],
        ),
        ("train.seed = %STEPZ\ntrain.keep = %GONE", ["1: the macro STEPZ is not set; did you", "2: the macro GONE"]),
        ("A = %B\nB = [%A]\ntrain.seed = %A", ["1: macros are defined in a circle: A -> B -> A"]),
        ("\nSTEPS = [%STEPS]", ["2: STEPS does not settle"]),
        ("trian.data.batch.size = 1", ["1: 'trian.data' is no module that has been imported", "mean 'train'?"]),
        (DYNAMIC + "adamw.beta1 = 0.5", ["2: 'adamw' has not been imported"]),
        ("train.seed = 'x'", ["1: train.seed: expected a whole number"]),
        ("train.seed = [1]", ["1: train.seed: expected a whole number"]),
        ("train.seed = b'x'", ["1: no parameter takes Python's bytes"]),
        ("train.data = []", ["1: train.data: expected a component of kind data"]),
        ("train.data = [@synthetic(), 3]", ["1: train.data.2: expected a component of kind data"]),
        ("train.freeze = [%gin.REQUIRED]", ["1: train.freeze.1 is required"]),
        ("train.model = @k/singleton()", ["1: the macro k/gin.singleton.constructor is not set"]),
        ("evall/batch.size = 1", ["1: there is no scope 'evall'; did you mean 'eval'?"]),
        ("block.attention = @attention()\nA = {(1,): 2}", ["2: the keys of a dict"]),
    ],
)
def test_faults(gimlet, text, expected):
    found = messages(gimlet, text)
    for part in expected:
        assert (f"main.gin:{part}" if part[0].isdigit() else part) in found


def test_gins_traps_are_reported(gimlet):
    assert "main.gin:1: the minus before STEPS has no effect" in messages(gimlet, "train.seed = -%STEPS", status=0)
    assert "main.gin:1: nothing reads the macro STEP" in messages(gimlet, "STEP = 1", status=0)
    again = messages(gimlet, "include 'base.gin'\nSTEPS = 9\ninclude 'base.gin'", status=0)
    assert "main.gin:2: STEPS is set back by base.gin:14" in again
    assert "there is no macro 'STEP'; did you mean 'STEPS'?" in messages(gimlet, "", "--gin.STEP=1")
    scoped = "train.eval_data = None\ntrain.data = [@synthetic(), @a/batch()]\na/batch.size = 2"
    assert "loses everywhere" in messages(gimlet, scoped, "--gin.batch.size=1")


def test_includes_try_gins_places_and_then_the_sibling(gimlet):
    gimlet.write("sub/a.gin", "include 'b.gin'")
    for seed, folder in enumerate(["sub", "q", "p", "."]):
        gimlet.write(f"{folder}/b.gin", f"train.seed = {seed}")
        assert show(gimlet, "include 'sub/a.gin'", "--gin_search_paths=p,q")["train.seed"] == seed


def test_files_come_in_order_and_bindings_after_them(gimlet):
    gimlet.write("p/found.gin", "STEPS = 5\ntrain.seed = 1\ntrain.keep = 1")
    gimlet.write("any.txt", "train.keep = 2  # Gin, whatever its name.")
    gimlet.write("last.lua", "train.seed = STEPS")
    flags = "--gin.STEPS=6 --gin_file base.gin --gin_file=found.gin --gin_file=any.txt --config_path last.lua"
    values = gimlet.json("show", *flags.split(), "--gin_search_paths", "p", "--gin_bindings=")["values"]
    assert (values["train.steps"], values["train.seed"], values["train.keep"]) == (6, 6, 2)


def test_the_command_line_applies_in_order(gimlet):
    gimlet.write("nine.gin", "STEPS = 9")
    words = ["--gin.STEPS=4", "STEPS=5", "--gin_bindings=include 'nine.gin'", "--params_override=STEPS=6"]
    for shift, last in enumerate([6, 4, 5, 9]):
        assert show(gimlet, "", *words[shift:], *words[:shift])["train.steps"] == last


def test_bindings_may_define_macros_and_leave_out_quotes(gimlet):
    flags = ["train.seed=%new", "new=7", "train.optimizer=sgd{lr=0.5}", "mlp.activation=gelu", "STEPS=2*4"]
    values = show(gimlet, "", *[f"--gin.{flag}" for flag in flags])
    assert (values["train.seed"], values["train.optimizer.lr"], values["train.steps"]) == (7, 0.5, 8)
    assert values["train.model.body.activation"] == "gelu"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gin.STEPS"], "'--gin.STEPS' has no value"),
        (["--gin_file"], "--gin_file needs a value"),
        (["--gin_file=absent.gin"], "cannot read 'absent.gin': there is no such file in"),
        (["--gin_binding=A=1"], "did you mean '--gin_bindings'?"),
        (["--model_dir=a", "-o", "b"], "given twice"),
        (["--output_dir=a", "--model_dir=b"], "given twice"),
    ],
)
def test_bad_flags(gimlet, flags, message):
    assert message in gimlet.error("train", "base.gin", *flags)


def test_a_run_outlives_its_files(gimlet):
    gimlet.write("lib/data", "include 'sizes.gin'\ntrain.eval_data = [@idx(), @batch()]\nidx.images = %IMAGES")
    gimlet.write("lib/sizes.gin", "idx.labels = %LABELS\nIMAGES = 'a-images'\nLABELS = 'a-labels'")
    gimlet.write("wide.gin", "width = 5")
    gimlet.write("more.yaml", "train:\n  seed: 3\n")
    gimlet.write("test.gin", "train.threads = 1")
    write_idx(gimlet, "a", 9), write_idx(gimlet, "other/b", 14, salt=1)
    flags = ["--gin_file=base.gin", "--gin_file=data", "--gin_search_paths=lib", "--gin_bindings=include 'wide.gin'"]
    flags += ["--params_override=more.yaml", "--gin.synthetic.shape=[2,3]", "--model_dir=run"]
    assert "ignoring --model_dir" in gimlet("plan", *flags).stderr
    trained = gimlet.json("train", *flags)
    for name in ("base.gin", "lib/data", "lib/sizes.gin", "wide.gin", "more.yaml"):
        (gimlet.folder / name).unlink()
    assert gimlet.json("eval", "--output_dir=run", "IMAGES=a-images", "--gin_file=test.gin")["eval"] == trained["eval"]
    other = gimlet.json("eval", "run", "IMAGES=other/b-images", "LABELS=other/b-labels")
    assert other["eval"] != trained["eval"]
    nearby = ["--model_dir=../run", "--gin.IMAGES='b-images'", "--params_override={LABELS: b-labels}"]
    assert gimlet.json("eval", *nearby, cwd=gimlet.folder / "other") == other
    assert gimlet.json("train", "run/config.lua", "--gin.train.steps=5", "--output_dir", "run")["step"] == 5


def test_a_sweep_takes_the_flags(gimlet):
    gimlet.write("lib/more.gin", "train.keep = 2")
    flags = ["--gin_file=base.gin", "--gin_file=more.gin", "--gin_search_paths=none,lib", "--model_dir=sweep"]
    flags += ["--gin.synthetic.shape=[2,3]", "--params_override=STEPS=2,train.seed=4"]
    gimlet("sweep", *flags, "width=3,5")
    runs = [gimlet.json("show", config)["values"] for config in (gimlet.folder / "sweep").glob("**/config.lua")]
    keys = ("model.body.hidden", "data.synthetic.shape", "steps", "seed", "keep")
    assert sorted([run[f"train.{key}"] for key in keys] for run in runs) == [[[w], [2, 3], 2, 4, 2] for w in (3, 5)]
    assert "width is swept already" in gimlet.error("sweep", *flags, "width=3,5", "--gin.width=4")
