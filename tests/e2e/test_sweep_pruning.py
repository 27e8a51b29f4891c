"""`gimlet sweep --prune asha`."""

import statistics
from pathlib import Path

from runs import bits, logged_steps, metrics, saved_steps
from sweeps import CONFIG, column, events, script, sweep

SCHEDULED = CONFIG + "adamw.lr, train.threads = cosine { peak = LR, warmup = 2 }, 1"
RATES = "LR=1e-5,0.1,1e-4,0.003,0.2,0.001,0.01,0.03,0.05"
ASHA = ("--prune", "asha")


def loss_at(trial, step):
    return next(line["loss"] for line in metrics(trial["output_dir"], "eval") if line["step"] == step)


def halve(points, loss, rungs):
    """Successive halving, done here on the losses of runs that went the whole way. Gives each point's last step."""
    ends, alive = [rungs[0]] * len(points), range(len(points))
    for rung, following in zip(rungs, rungs[1:], strict=False):
        alive = sorted(alive, key=lambda i, rung=rung: loss(points[i], rung))[: max(1, len(alive) // 3)]
        for i in alive:
            ends[i] = following
    return ends


def test_the_best_third_go_on_from_their_checkpoints(gimlet):
    full = sweep(gimlet, RATES, "STEPS=45", "train.eval_every=5", config=SCHEDULED, output="full")
    pruned = sweep(gimlet, RATES, "STEPS=45", *ASHA)
    assert column(pruned, "step") == halve(full["trials"], loss_at, [5, 15, 45])
    for trial, unbroken in zip(pruned["trials"], full["trials"], strict=True):
        rungs = [step for step in (5, 15, 45) if step <= trial["step"]]
        assert trial["status"] == ("finished" if trial["step"] == 45 else "pruned")
        assert saved_steps(trial["output_dir"]) == logged_steps(trial["output_dir"], "eval") == rungs
        assert trial["eval"]["loss"] == loss_at(unbroken, trial["step"])
    winner, unbroken = pruned["best"], full["trials"][column(pruned, "step").index(45)]
    weights = [name for name in bits(winner["output_dir"]) if name.startswith(("params", "optimizer"))]
    assert weights
    assert all(bits(winner["output_dir"])[name] == bits(unbroken["output_dir"])[name] for name in weights)

    assert sweep(gimlet, RATES, "STEPS=45", *ASHA) == pruned
    assert len(events(gimlet.folder / "out", "start")) == 9 + 3 + 1
    assert column(sweep(gimlet, RATES, "STEPS=45"), "eval") == column(full, "eval")


def test_a_trial_that_is_poor_at_step_100_gives_up_its_slot(gimlet):
    """hydra-ecosystem/hydra#1954"""
    result = sweep(gimlet, "LR=1e-7,0.01,1e-6", "STEPS=900", *ASHA)
    assert column(result, "step") == [100, 900, 100]
    assert column(result, "status") == ["pruned", "finished", "pruned"]
    assert [event["goal"] for event in events(gimlet.folder / "out", "start")] == [100, 100, 100, 300, 900]


def test_a_sweep_that_is_killed_at_any_trial_prunes_as_an_unbroken_one(gimlet):
    args = ("LR=1e-5,0.1,0.003,0.2,0.01,0.03", "STEPS=45", *ASHA, "--rungs", 1)
    unbroken = sweep(gimlet, *args, config=SCHEDULED, output="unbroken")
    # In turn: before a trial begins, and after it has ended but before the sweep knows.
    killer = script(gimlet, 'if [ -e odd ]; then rm odd; "$@"; else : >odd; fi; kill -9 $PPID')
    for _ in range(2 * (6 + 2)):
        gimlet("sweep", "c.lua", *args, "-o", "out", *killer, status=-9)
    resumed = sweep(gimlet, *args, "--launcher", "false")
    assert [column(resumed, key) for key in ("step", "eval")] == [column(unbroken, key) for key in ("step", "eval")]
    assert not list(gimlet.folder.glob("out/*.ticket"))


def test_a_trial_that_is_killed_once_it_has_saved_at_a_rung_does_not_count_as_promoted(gimlet):
    args = ("LR=1e-5,0.1,0.003", "STEPS=45", *ASHA, "--rungs", 1)
    unbroken = sweep(gimlet, *args, config=SCHEDULED, output="unbroken")
    killer = script(gimlet, '"$@"; sed -i s/stopped/running/ out/$TRIAL/run.json; kill -9 $PPID')
    gimlet("sweep", "c.lua", *args, "-o", "out", *killer, status=-9)
    resumed = sweep(gimlet, *args, config=SCHEDULED)
    assert column(unbroken, "step")[0] == 15
    assert [column(resumed, key) for key in ("step", "eval")] == [column(unbroken, key) for key in ("step", "eval")]


def test_seeds_are_pruned_together_by_their_mean(gimlet):
    args = ("LR=1e-5,0.1,0.003", "STEPS=45", "--seeds", 2)
    full = sweep(gimlet, *args, "train.eval_every=5", config=SCHEDULED, output="full")["trials"]
    pairs = [full[i : i + 2] for i in (0, 2, 4)]
    ends = halve(pairs, lambda pair, step: statistics.mean(loss_at(trial, step) for trial in pair), [5, 15, 45])
    result = sweep(gimlet, *args, *ASHA, "-j", 2)
    assert column(result, "step") == [end for end in ends for _ in range(2)]
    assert sorted(group["status"] for group in result["groups"]) == ["finished", "pruned", "pruned"]


def test_the_next_best_goes_on_when_the_best_fails(gimlet):
    args = ("LR=1e-7,0.05,0.01,1e30", "STEPS=90", *ASHA)
    best = Path(sweep(gimlet, *args, "--dry-run")["trials"][1]["output_dir"]).name
    launcher = script(gimlet, f'[ $TRIAL = {best} ] && [ -e out/{best} ] && exit 3; exec "$@"')
    result = sweep(gimlet, *args, *launcher, status=1)
    assert column(result, "status") == ["pruned", "failed", "finished", "diverged"]


def test_rungs_that_fall_on_one_step(gimlet):
    for steps in (1, 2):
        result = sweep(gimlet, "LR=0.1,0.2,0.3", f"STEPS={steps}", *ASHA, "--rungs", 4)
        assert (result["best"]["step"], min(column(result, "step"))) == (steps, 1)


def test_tpe_with_pruning_and_parallel_trials(gimlet):
    result = sweep(gimlet, "LR=loguniform(1e-5,0.1)", "STEPS=45", "--search", "tpe", "--trials", 14, *ASHA, "-j", 3)
    assert len(result["trials"]) == 14
    assert set(column(result, "status")) == {"finished", "pruned"}
    assert sum(column(result, "step")) < 14 * 45 / 2
