"""libgimlet, through tests/native/embedder.c, against the commands."""

import json

import pytest
from native import BUILT, TWINS, run
from runs import CLASSIFIER, LANGUAGE_MODEL, TEXT, assert_same_run, saved_steps


@pytest.fixture(autouse=True)
def experiment(gimlet):
    gimlet.write("a.lua", CLASSIFIER)


def embed(gimlet, *calls, env=None):
    """Each call is "NAME ARGUMENT". Gives the status and the text of each. The library must print nothing."""
    words = [word for call in calls for word in call.partition(" ")[::2]]
    lines = run(BUILT / "embedder", *words, cwd=gimlet.folder, env={**gimlet.env, **(env or {})}, silent=True)
    return [(int(status), text) for _, status, text in (line.split("\t") for line in lines.splitlines())]


def read(gimlet, *calls, env=None):
    """What the calls read; all must succeed."""
    results = embed(gimlet, *calls, env=env)
    assert [status for status, _ in results] == [0] * len(calls), results
    return [text for _, text in results if text]


def test_results_are_the_commands_in_a_locale_with_decimal_commas(gimlet):
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", gimlet.folder / "commas")
    german = {"LOCPATH": str(gimlet.folder), "LC_ALL": "commas"}
    leaks = gimlet.write("leaks.txt", "leak:__argz_add_sep\n")  # glibc loses its copy of LOCPATH.
    german["LSAN_OPTIONS"] = f"suppressions={leaks}:print_suppressions=0"
    gimlet.write("rows.txt", "0.5 0.25 0.75 0\n0.125 1.5 0 1\n0 0 2.5 2\n")
    data = "rows{file='rows.txt'}|batch{size=2}|prefetch"
    overrides = ["LR=0.125", "train.data=" + data, "train.eval_data=" + data, "train.clip_norm=tonumber('0.5')"]
    calls = [f"plugin {TWINS}", "load a.lua", *(f"override {each}" for each in overrides), "resolve", "text"]
    calls += ["train run", "text", "open run", "evaluate", "text", "infer_numbers 50 25 0", "text"]
    settings, summary, evaluation, prediction = map(json.loads, read(gimlet, *calls, env=german))

    plugin = ("--plugin", TWINS)
    shown = gimlet.json("show", "a.lua", *overrides, *plugin)
    assert settings == shown["macros"] | shown["values"]
    expected = gimlet.json("train", "a.lua", *overrides, *plugin, "-o", "command")
    assert summary == expected | {key: summary[key] for key in ("output_dir", "step_seconds", "data_wait")}
    assert_same_run(gimlet.folder / "run", gimlet.folder / "command")
    assert evaluation == gimlet.json("eval", "run", *plugin)
    assert prediction == gimlet.json("infer", "run", *plugin, input="0.5 0.25 0\n")
    assert embed(gimlet, "load a.lua", "override LR=0.5", "resolve", "numbers LR", env=german)[-1] == (1, "0,5 -1 -1")


def test_values_are_read_by_key(gimlet):
    keys = ["WIDTH", "train.model.body.hidden", "train.model.body.bias", "train.optimizer", "train.step"]
    calls = ["text WIDTH", "load a.lua", "override mlp.hidden=[4,5,6]", "resolve"]
    assert embed(gimlet, *calls, *(f"{call} {key}" for key in keys for call in ("text", "numbers"))) == [
        (1, "there is no result to read 'WIDTH' from"),
        *[(0, "")] * 3,
        *[(0, "8"), (1, "8 -1 -1")],
        *[(0, "[4, 5, 6]"), (3, "4 5 -1")],
        *[(0, "true"), (1, "1 -1 -1")],
        *[(0, "adamw"), (-1, "'train.optimizer' is no number; gimlet_text reads it")],
        *[(status, "the result has no 'train.step'; did you mean 'train.steps'?") for status in (1, -1)],
    ]


def test_the_library_starts_no_ranks(gimlet):
    status, text = embed(gimlet, "load a.lua", "override train.num_devices=2", "train run")[-1]
    assert status == 2 and "train.num_devices: the library trains on one rank" in text


def test_a_run_stops_and_resumes(gimlet):
    calls = [
        "load a.lua",
        "stop_at 3",
        "train run",
        "text status",
        "stop_at 0",
        "last_step 7",
        "train run",
        "text step",
    ]
    assert read(gimlet, *calls, "last_step 0", "train run", "text status") == ["stopped", "7", "finished"]
    gimlet("train", "a.lua", "-o", "unbroken")
    assert_same_run(gimlet.folder / "run", gimlet.folder / "unbroken")
    calls = ["load a.lua", "override LR=0.5", "override STEPS=14", "train run", "allow_changes", "train run"]
    results = embed(gimlet, *calls)
    assert [status for status, _ in results] == [0, 0, 0, 2, 0, 0]
    assert "train.optimizer.lr" in results[3][1]
    assert saved_steps(gimlet.folder / "run")[-1] == 14


def test_a_language_model_answers_as_the_command_does(gimlet):
    gimlet.write("lm.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    calls = ["load lm.lua", "train run", "model_override sample.max_tokens=12", "open run", "infer_text the", "text"]
    answers = read(gimlet, *calls, "evaluate", "infer_text the", "text")
    expected = gimlet("infer", "run", "sample.max_tokens=12", "--json", input="the\nthe\n").stdout
    assert answers == expected.splitlines()
    results = embed(gimlet, "listen", "open run", "infer_text Q", "infer_numbers 100", "infer_text \udcff")
    assert results[-4:] == [
        (1, "input 1: the vocabulary lacks 'Q', which the model reads as unknown"),
        (0, ""),
        (1, "the model reads text, not numbers"),
        (1, "the byte 0xFF is not valid UTF-8"),
    ]


def test_plugins_belong_to_their_context(gimlet):
    calls = ["load a.lua", "override train.trainer=rounds", "resolve"]
    results = embed(gimlet, f"plugin {TWINS}", *calls, "new context", *calls, f"plugin {TWINS}", "resolve")
    assert [status for status, _ in results] == [0, 0, 0, 0, 0, 0, 0, 2, 0, 0]


@pytest.mark.parametrize(
    ("calls", "status", "message"),
    [
        (["resolve"], 2, "the config has no file"),
        (["load NULL"], 2, "the argument 'file' is NULL"),
        (["load absent.lua", "train run"], 2, "absent.lua"),
        (["load a.lua", "override STEPS", "resolve"], 2, "NAME=VALUE"),
        (["load a.lua", "override train.keep=-1", "override mlp.dropout=2", "resolve"], 2, "got 2|argument"),
        (["plugin absent.so"], 2, "cannot load the plug-in 'absent.so'"),
        (["open absent", "evaluate"], 1, "cannot read the run or checkpoint 'absent'"),
        (["load a.lua", "size -8", "train run"], 2, "set it to sizeof(gimlet_train_options)"),
        (["load a.lua", "size 8", "train run"], 0, ""),
        (["load a.lua", "size 8", "from_the_future", "train run"], 2, "needs a newer gimlet"),
        (["load a.lua", "override train.optimizer=sgd{lr=1e38}", "train run"], 1, "diverged at step"),
        (["load a.lua", "override train.optimizer=sgd{lr=1e38}", "train run", "text status"], 0, "diverged"),
        (["load a.lua", "train run", "open run", "infer_numbers 1 2"], 1, "expected 6 numbers, got 2"),
        (["load a.lua", "train run", "open run", "infer_text 1 2"], 1, "the model reads numbers, not text"),
        (["load a.lua", "train run", "open run", "infer_numbers", "text step"], 1, "there is no result"),
    ],
)
def test_a_failure_is_a_status_and_a_text(gimlet, calls, status, message):
    result = embed(gimlet, *calls)[-1]
    assert result[0] == status and message in result[1], result


def test_lua_components_are_traced_without_signals_too(gimlet):
    gimlet.write(
        "m.lua", 'define { name = "half", kind = "layer", doc = "Halves.", apply = function(_, x) return x * 0.5 end }'
    )
    gimlet.write("b.lua", 'require "m"\nclassifier.body = half')
    calls = ["load a.lua", "load b.lua", "train run", "text eval", "open run", "evaluate", "text eval"]
    trained, evaluated = map(json.loads, read(gimlet, *calls))
    assert trained == evaluated == gimlet.json("train", "a.lua", "b.lua")["eval"]
