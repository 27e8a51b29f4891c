"""`gimlet sweep`: spaces, the checks beforehand, searches, seeds and results."""

import json
import statistics
from pathlib import Path

import pytest
from runs import TEXT, assert_same_run, record, snapshot
from sweeps import CONFIG, column, command, events, log_of, planned, script, sweep


def test_a_trial_is_the_run_that_train_makes(gimlet):
    result = sweep(gimlet, "WIDTH=4,8", "LR=0.1,0.001", "train.threads=1")
    assert column(result, "overrides") == [
        {"WIDTH": width, "LR": rate, "train.threads": 1} for width in (4, 8) for rate in (0.1, 0.001)
    ]
    assert (result["status"], result["metric"], result["swept"]) == ("finished", "eval.loss", ["WIDTH", "LR"])
    by_loss = sorted(result["trials"], key=lambda trial: trial["eval"]["loss"])
    assert [trial["rank"] for trial in by_loss] == [1, 2, 3, 4]
    assert result["best"] == by_loss[0]
    trial = result["trials"][2]
    alone = gimlet.json("train", "c.lua", "WIDTH=8", "LR=0.1", "train.threads=1", "-o", "alone")
    assert (trial["status"], trial["step"], trial["eval"]) == ("finished", 9, alone["eval"])
    assert_same_run(trial["output_dir"], gimlet.folder / "alone")
    assert gimlet.json(*record(trial["output_dir"])["command"][1:])["eval"] == alone["eval"]
    assert {path.name for path in (gimlet.folder / "out").iterdir()} == {
        "sweep.jsonl",
        *(Path(folder).name for folder in column(result, "output_dir")),
    }


def test_the_table_is_ranked_by_the_metric(gimlet):
    args = ("LR=1e-4,0.1,0.01", "STEPS=40", "--maximize", "train.loss")
    result = sweep(gimlet, *args)
    heading, *rows = (line.split() for line in gimlet(*command(gimlet, *args)).stdout.splitlines())
    assert heading == ["rank", "name", "status", "step", "train.loss", "eval.loss", "eval.accuracy", "LR"]
    assert [row[-1] for row in rows] == ["0.0001", "0.01", "0.1"]
    assert rows[0][1] == Path(result["best"]["output_dir"]).name


@pytest.mark.parametrize(
    ("space", "values"),
    [
        ("WIDTH=1,2*3, 2^4", [1, 6, 16]),
        ("WIDTH=choice(3,math.max(4,5))", [3, 5]),
        ("WIDTH=range(2,8,2)", [2, 4, 6]),
        ("WIDTH=range(1,4)", [1, 2, 3]),
        ("WIDTH=range(2^3,2,-3)", [8, 5]),
        ("LR=range(0.1,0.7,0.1)", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
        ("mlp.hidden=[4,4],{5},[]", [[4, 4], [5], []]),
        ("mlp.hidden+=2,[3,4]", ["2", "[3,4]"]),
        ("mlp.activation=relu,gelu", ["relu", "gelu"]),
        ("eval/batch.size=3,4", [3, 4]),
        ("train.optimizer=sgd,adamw{lr=1e-3,beta1=0.8}", ["sgd", "adamw{lr=1e-3,beta1=0.8}"]),
        ("train.optimizer=sgd,'adamw{lr=1e-3}'", ["sgd", "adamw{lr=1e-3}"]),
    ],
)
def test_values_are_read_by_the_type_of_what_they_replace(gimlet, space, values):
    got = [overrides[space.partition("=")[0]] for overrides in planned(gimlet, space)]
    assert json.dumps(got) == json.dumps(values)
    assert not (gimlet.folder / "out").exists()


def test_text_stays_as_typed(gimlet):
    config = CONFIG + 'NAME = ""\ntrain.seed = #NAME'
    names = [
        overrides["NAME"] for overrides in planned(gimlet, """NAME=1,"a,b",it's,x=[1,2],'',"(\\"" """, config=config)
    ]
    assert names == ["1", "a,b", "it's", "x=[1,2]", "", '("']
    assert planned(gimlet, "NAME= a ") == [{"NAME": " a "}]


def test_other_tools_flags_go_to_every_trial_whole(gimlet):
    gimlet.write("elsewhere/short.gin", "train.steps = 2")
    flags = ["--gin_search_paths=nowhere,elsewhere", "--gin_file=short.gin", "--gin_bindings=mlp.hidden = [3, 4]"]
    result = sweep(gimlet, *flags, "LR=0.1,0.2")
    assert column(result, "step") == [2, 2]
    assert gimlet.json("show", result["best"]["output_dir"] + "/config.lua")["values"]["train.model.body.hidden"] == [
        3,
        4,
    ]


def test_paired_values(gimlet):
    """hydra-ecosystem/hydra#1258"""
    result = sweep(gimlet, "WIDTH,LR=(4,0.1),(8,0.01)", "--seeds", 3)
    assert column(result, "overrides") == [
        {"WIDTH": width, "LR": rate, "train.seed": seed} for width, rate in ((4, 0.1), (8, 0.01)) for seed in range(3)
    ]
    assert column(result, "status") == ["finished"] * 6
    assert planned(gimlet, "mlp.hidden,LR=[[4,5],0.1],[[6],0.2]")[0] == {"mlp.hidden": [4, 5], "LR": 0.1}


def test_seeds_give_mean_and_spread(gimlet):
    result = sweep(gimlet, "LR=0.001,0.1", "train.seed=5", "--seeds", 3)
    assert [overrides["train.seed"] for overrides in column(result, "overrides")] == [5, 6, 7] * 2
    for group, trials in zip(result["groups"], (result["trials"][:3], result["trials"][3:]), strict=True):
        losses = [trial["eval"]["loss"] for trial in trials]
        assert group["eval"]["loss"] == pytest.approx(statistics.mean(losses))
        assert group["eval_std"]["loss"] == pytest.approx(statistics.stdev(losses))
        assert group["eval_std"]["loss"] > 0
        assert group["output_dirs"] == [trial["output_dir"] for trial in trials]
    assert result["best"] == min(result["groups"], key=lambda group: group["eval"]["loss"])
    table = gimlet(*command(gimlet, "LR=0.001,0.1", "train.seed=5", "--seeds", 3)).stdout.splitlines()
    assert table[1].split()[4:6] == [f"{result['best'][key]['loss']:#.5g}" for key in ("eval", "eval_std")]


@pytest.mark.parametrize(
    ("space", "kind"),
    [
        ("WIDTH=uniform(2,5)", int),
        ("WIDTH=loguniform(2,5)", int),
        ("batch.size=uniform(2,5)", int),
        ("mlp.hidden.1=uniform(2.0,5.0)", int),
        ("COUNT=uniform(2,5)", int),
        ("LR=uniform(2,5)", float),
        ("adamw.lr=loguniform(2,5)", float),
        ("DECAY=uniform(2.0,5.0)", float),
    ],
)
def test_draws_are_whole_where_they_replace_a_whole_number(gimlet, space, kind):
    config = CONFIG.replace("size = 12", "size = 4") + "DECAY, COUNT = 0, REQUIRED.integer\n"
    config += "adamw.weight_decay, train.seed = DECAY, COUNT"
    name = space.partition("=")[0]
    extra = [] if name == "COUNT" else ["COUNT=1"]
    values = [overrides[name] for overrides in planned(gimlet, *extra, space, "--trials", 24, config=config)]
    assert {type(value) for value in values} == {kind}
    assert set(values) == {2, 3, 4, 5} if kind is int else len(values) == 24 and 2 <= min(values) < max(values) < 5


def test_more_draws_and_more_spaces_keep_the_earlier_draws(gimlet):
    def rates(*args):
        return [overrides["LR"] for overrides in planned(gimlet, *args, "LR=loguniform(1e-4,1)")]

    first = rates("--trials", 3)
    assert rates("mlp.dropout=uniform(0,1)", "--trials", 5)[:3] == first
    assert not set(first) & set(rates("--trials", 3, "--search-seed", 1))


def test_duplicates_run_once(gimlet):
    """optuna/optuna#2021"""
    result = sweep(gimlet, "WIDTH=2,3,1+2,4", "LR=0.1,0.2", "--trials", 100, *script(gimlet, 'echo >>log; exec "$@"'))
    assert len(result["trials"]) == len(log_of(gimlet)) == len(list(gimlet.folder.glob("out/*/run.json"))) == 6


def test_a_name_stands_for_the_resolved_values_alone(gimlet):
    def name(*args):
        return Path(sweep(gimlet, *args, "--dry-run")["trials"][0]["output_dir"]).name

    # Stored sweeps are found again by these names, so this value must hold in every release.
    assert name() == "699d41a3578e"
    assert name("WIDTH=4") == name("mlp.hidden=[4]", "train.threads=3", "train.device=cpu", "adamw.beta1=0.9")
    assert len({name(), name("WIDTH=4"), name("mlp.hidden=[4,4]"), name("train.seed=1"), name("LR=0.010000001")}) == 5
    assert "are one trial" in gimlet(*command(gimlet, "train.threads=1,2", "--dry-run")).stderr


def test_an_override_need_only_act_in_some_trial(gimlet):
    result = gimlet(*command(gimlet, "train.optimizer=adamw,sgd", "sgd.momentum=0.5,0.9", "--json"))
    assert column(json.loads(result.stdout), "overrides") == [
        {"train.optimizer": "adamw"},
        {"train.optimizer": "sgd", "sgd.momentum": 0.5},
        {"train.optimizer": "sgd", "sgd.momentum": 0.9},
    ]
    assert "warning" not in result.stderr
    # Even if no draw happens to show that it does.
    for seed in range(3):
        assert planned(gimlet, "train.optimizer=adamw,sgd", "sgd.momentum=0.5", "--trials", 1, "--search-seed", seed)


def test_a_macro_may_exist_in_only_some_trials(gimlet):
    config = CONFIG + "DEEP = false\nif DEEP then MORE = 3; mlp.hidden = { WIDTH, MORE } end"
    found = planned(gimlet, "DEEP=false,true", "MORE=uniform(4,5)", "--trials", 12, config=config)
    assert sorted(found, key=str) == [{"DEEP": False}, {"DEEP": True, "MORE": 4}, {"DEEP": True, "MORE": 5}]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["LR=uniform(1)", "--trials", 2], "write it as uniform(LOW,HIGH)"),
        (["LR=uniform(0,1", "--trials", 2], "')' is missing"),
        (["LR=uniform(2,1)", "--trials", 2], "must be below"),
        (["LR=uniform(a,1)", "--trials", 2], "expected a finite number, but got 'a'"),
        (["LR=uniform(0,1/0)", "--trials", 2], "expected a finite number"),
        (["LR=loguniform(0,1)", "--trials", 2], "must be above 0"),
        (["LR=logunifrom(1,2)", "--trials", 2], "did you mean 'loguniform'?"),
        (["LR=uniform(0,1),2", "--trials", 2], "must be the whole space"),
        (["LR=2*uniform(0,1)", "--trials", 2], "uniform"),
        (["WIDTH=range(1,5,0)"], "the step is 0"),
        (["WIDTH=range(5,1)"], "the range is empty"),
        (["WIDTH=1,,2"], "a choice is empty"),
        (["WIDTH=choice()"], "a choice is empty"),
        (["WIDTH=1,2]"], "']' closes nothing"),
        (["WIDTH='1,2"], "a quote is not closed"),
        (["WIDTH,LR=(1,2),(3)"], "expected 2 values in brackets"),
        (["WIDTH,LR=range(1,3)"], "only choices can be paired"),
        (["WIDTH,=(1,2)"], "a name is missing"),
        (["WIDTH=1,2", "WIDTH=3"], "WIDTH is swept already"),
        (["WDTH=1,2"], "did you mean 'WIDTH'?"),
        (["SPARE=1,2"], "nothing reads SPARE"),
        (["WIDTH=1,2", "sgd.momentum=0.5"], "the experiment has no sgd\n  and that is so in every trial"),
        (["WIDTH=1,2,0"], "in the trial with WIDTH=0"),
        (["train.optimizer=sgd,adamx", "--search", "tpe", "--trials", 1], "did you mean 'adamw'?"),
        (["mlp.dropout=uniform(0,1.001)", "--search", "tpe", "--trials", 20], "mlp.dropout=1.00"),
        (["eval/synthetic.shape=[6],[7]"], "in the trial with eval/synthetic.shape=[7]"),
        (["train.freeze=[],[nothing]"], "in the trial with train.freeze=[nothing]"),
        (["LR=1,2", "--minimize", "eval.los"], "did you mean 'eval.loss'?"),
        (["LR=1,2", "--maximize", "bleu"], "the metrics are eval.loss, eval.accuracy, train.loss"),
        (["LR=1,2", "train.eval_data=none", "--maximize", "eval.accuracy"], "without train.eval_data"),
        (["LR=1,2", "--minimize", "loss", "--maximize", "loss"], "not both"),
        (["WIDTH=range(1,102)", "STEPS=range(1,101)"], "10,100 trials, and the limit is 10,000"),
        (["WIDTH=range(1,1e11)", "STEPS=range(1,1e11)"], "1e+22 trials"),
        (["WIDTH=range(1,5002)", "--seeds", 2], "10,002 trials"),
        (["LR=1,2", "--trials", 10001], "the limit is 10,000"),
        (["LR=uniform(0,1)"], "needs --trials"),
        (["LR=uniform(0,1)", "--search", "grid"], "a grid cannot cover"),
        (["LR=1,2", "--search", "bayes"], "must be grid, random or tpe"),
        (["LR=1,2", "--search-seed", 1], "no effect on a grid"),
        (["LR=1,2", "--prune", "median"], "must be asha"),
        (["LR=1,2", "--rungs", 3], "needs --prune"),
        (["LR=1,2", "-j", 0], "at least 1"),
        (["train.seed=1,2", "--seeds", 2], "use one"),
        (["LR=1,2", "--launcher", "no-such-launcher -n1"], "there is no program 'no-such-launcher'"),
        (["LR=1,2", "--launcher", "env; true"], "needs a shell"),
        (["missing.lua", "LR=1,2"], "missing.lua"),
    ],
)
def test_faults_are_refused_before_anything_runs(gimlet, args, message):
    assert message in gimlet.error(*command(gimlet, *args, config=CONFIG + "SPARE = 1"))
    assert not (gimlet.folder / "out").exists()


def test_faults_are_reported_together_and_once(gimlet):
    assert gimlet.error(*command(gimlet, "A=range(1)", "B=1,")).count("error:") == 2
    assert gimlet.error(*command(gimlet, "WIDTH=-1,4,0", "LR=0.1,0.2,0.3")).count("error:") == 2


def test_each_trial_s_files_and_shapes_are_checked(gimlet):
    gimlet.write("a.txt", TEXT)
    config = """FILE, HEADS = "a.txt", 2
    train.model = language_model { width = 8, body = transformer { layers = 1 } }
    attention.heads = HEADS
    train.data, train.steps = text { file = FILE, length = 6 } | batch { size = 2 }, 1"""
    assert "b.txt': No such file" in gimlet.error(*command(gimlet, "FILE=a.txt,b.txt", config=config))
    assert "in the trial with HEADS=3" in gimlet.error(*command(gimlet, "HEADS=2,3"))
    result = sweep(gimlet, "HEADS=2,4")
    assert result["metric"] == "train.loss"
    assert result["best"]["train"]["loss"] == min(train["loss"] for train in column(result, "train"))


def test_the_folder_must_be_fit_for_a_sweep(gimlet):
    gimlet.write("c.lua", CONFIG)
    gimlet("train", "c.lua", "-o", "run")
    gimlet.write("other/sweep.jsonl", "precious")
    gimlet.write("newer/sweep.jsonl", '{"format": "gimlet sweep", "format_version": 2}\n')
    before = snapshot(gimlet.folder)
    assert "needs a folder" in gimlet.error("sweep", "c.lua", "LR=1,2")
    for folder, message in {
        "run": "is a run",
        "c.lua": "is a file",
        "other": "not a sweep's",
        "newer": "newer",
    }.items():
        assert message in gimlet.error(*command(gimlet, "LR=1,2", output=folder))
    assert snapshot(gimlet.folder) == before


def test_a_dry_run_tells_what_is_left_and_changes_nothing(gimlet):
    sweep(gimlet, "WIDTH=4")
    before = snapshot(gimlet.folder)
    result = sweep(gimlet, "WIDTH=4,5", "--dry-run")
    assert (result["status"], column(result, "status")) == ("planned", ["finished", "pending"])
    assert snapshot(gimlet.folder) == before


def test_a_wider_space_runs_only_what_is_new(gimlet):
    launcher = script(gimlet, 'echo $TRIAL >>log; exec "$@"')
    first = sweep(gimlet, "WIDTH=4,5", *launcher)
    second = sweep(gimlet, "WIDTH=3,4,5", "LR=0.01,0.1", "-j", 2, *launcher)
    assert len(log_of(gimlet)) == len(set(log_of(gimlet))) == 6
    assert set(column(first, "output_dir")) < set(column(second, "output_dir"))


def test_editing_the_config_changes_no_later_trial(gimlet):
    launcher = script(gimlet, 'echo "train.steps = 3" >>c.lua; exec "$@"')
    result = sweep(gimlet, "LR=uniform(0,0.1)", "--search", "tpe", "--trials", 2, *launcher)
    assert column(result, "step") == [9, 9]


# TPE. The learning rate is a bowl around X = 0.3 with KIND = "b", and is the metric.

BOWL = CONFIG + 'X, KIND = 0.0, "a"\nadamw.lr = (X - 0.3) ^ 2 + (KIND == "b" and 0 or 1)\ntrain.steps = 1'
TPE = ("KIND=a,b,c", "--search", "tpe", "--minimize", "train.lr")


def test_tpe_closes_in_and_resumes_to_the_same_trials(gimlet):
    whole = sweep(gimlet, "X=uniform(-1,1)", *TPE, "--trials", 22, config=BOWL, output="whole")
    values = [train["lr"] for train in column(whole, "train")]
    assert statistics.median(values[10:]) < statistics.median(values[:10]) / 10
    assert planned(gimlet, "X=uniform(-1,1)", *TPE, "--trials", 22) == column(whole, "overrides")[:10]
    for count in (12, 22, 15):
        part = sweep(gimlet, "X=uniform(-1,1)", *TPE, "--trials", count)
        assert column(part, "overrides") == column(whole, "overrides")[:count]
    wider = sweep(gimlet, "X=uniform(-2,2)", *TPE, "--trials", 23)
    assert column(wider, "overrides")[:22] == column(whole, "overrides")
    assert len(events(gimlet.folder / "out", "start")) == 23
    # Results under another config say nothing of this one.
    assert len(planned(gimlet, "X=uniform(-1,1)", "WIDTH=3", *TPE, "--trials", 22)) == 10


def test_tpe_goes_on_past_a_draw_that_the_config_refuses(gimlet):
    config = BOWL + '\nif math.abs(X - 0.3) < 0.01 then error "too good" end'
    args = ("X=uniform(-1,1)", "KIND=b", *TPE[1:], "--trials", 20)
    result = sweep(gimlet, *args, config=config, status=1)
    failed = [trial for trial in result["trials"] if trial["status"] != "finished"]
    assert len(result["trials"]) == 20
    assert failed
    assert all("too good" in trial["error"] and abs(trial["overrides"]["X"] - 0.3) < 0.01 for trial in failed)
    assert sweep(gimlet, *args, status=1) == result


def test_a_swept_value_without_effect_is_warned_of(gimlet):
    stderr = gimlet(*command(gimlet, "WIDTH=4,8,16", "mlp.hidden=[6]", "--dry-run")).stderr
    assert stderr.count("give the same values") == 1 and "'WIDTH=4' and 'WIDTH=8'" in stderr
    assert "give the same values" not in gimlet(*command(gimlet, "WIDTH=4,8", "--trials", "9", "--dry-run")).stderr


def test_a_url_is_no_folder(gimlet):
    assert "mount" in gimlet.error(*command(gimlet, "WIDTH=4,8", output="gs://bucket/sweep"))
    assert not (gimlet.folder / "gs:").exists()
