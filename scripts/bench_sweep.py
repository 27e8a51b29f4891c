#!/usr/bin/env python3
"""Measures sweeps, for the figures in docs/sweeps.md: their overhead, ASHA on Fashion-MNIST, and TPE against Optuna.

Run it with a Python that has tests/requirements.txt, after building the release preset.
"""

import argparse
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from measuring import GIMLET, ROOT, answer

TINY = """
local examples = synthetic { shape = { 784 }, classes = 10, examples = 256 }
train.model = classifier { body = mlp { hidden = { 16 } } }
train.data, train.eval_data = examples | batch { size = 32 }, examples | batch { size = 32 }
train.steps = 10
"""


def sweep(config: str | Path, *arguments: object) -> Any:
    """Runs a sweep in a new folder, of a config file or of a config's text."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(config, str):
            Path(folder, "config.lua").write_text(config)
            config = Path(folder, "config.lua")
        command = [GIMLET, "sweep", config, *arguments, "-o", f"{folder}/sweep", "--json", "-q"]
        start = time.perf_counter()
        result = answer(*command)
        seconds = time.perf_counter() - start
        return {**result, "seconds": seconds, "checkpoints": len(list(Path(folder).rglob("*.h5")))}


def overhead(_: argparse.Namespace) -> None:
    for flags in ("-j 1 train.threads=1", "-j 1", "-j 2"):
        before = os.times()
        results = [sweep(TINY, "train.seed=range(0,100)", *flags.split()) for _ in range(5)]
        processor = 1000 * (sum(os.times()[2:4]) - sum(before[2:4])) / 500
        assert all(result["checkpoints"] == 100 for result in results)
        times = sorted(1000 * result["seconds"] / 100 for result in results)
        print(f"{flags}: {times[2]:.1f} ms a trial ({times[0]:.1f} to {times[-1]:.1f}), {processor:.1f} ms of CPU")


def asha(options: argparse.Namespace) -> None:
    arguments = [
        f"STEPS={options.steps}",
        "WIDTH=64,128,256,512",
        "train.optimizer.lr.peak=loguniform(1e-4,3e-2)",
        "adamw.weight_decay=loguniform(1e-4,0.3)",
        "mlp.dropout=uniform(0,0.5)",
        *("--trials", 27, "--search-seed", options.search_seed, "--maximize", "eval.accuracy", "-j", 2),
    ]
    for name, flags in {"every trial in full": [], "--prune asha": ["--prune", "asha"]}.items():
        result = sweep(ROOT / "configs/fashion_mnist.lua", *arguments, *flags)
        steps = sum(trial["step"] for trial in result["trials"])
        finished = sorted(trial["eval"]["accuracy"] for trial in result["trials"] if trial["status"] == "finished")
        print(
            f"| {name} | {100 * finished[-1]:.2f}% | {steps:,} ({100 * steps / 27 / options.steps:.0f}%) | "
            f"finished: {' '.join(f'{100 * value:.2f}' for value in finished)}",
            flush=True,
        )


class Problem(NamedTuple):
    """A test function, shifted so that its minimum is 0: in Python for Optuna, and in Lua for gimlet."""

    bounds: list[tuple[float, float]]
    python: Callable[[list[float]], float]
    lua: str


HARTMANN = [
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381)),
]


def branin(x: list[float]) -> float:
    valley = x[1] - 5.1 * (x[0] / 2 / math.pi) ** 2 + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / 8 / math.pi) * (math.cos(x[0]) + 1)


def hartmann(x: list[float]) -> float:
    wells = (c * math.exp(-sum(a[i] * (x[i] - p[i] / 1e4) ** 2 for i in range(6))) for c, a, p in HARTMANN)
    return 3.32237 - sum(wells)


def ackley(x: list[float]) -> float:
    radius, ripple = math.sqrt(sum(v * v for v in x) / 5), sum(math.cos(2 * math.pi * v) for v in x) / 5
    return 20 + math.e - 20 * math.exp(-0.2 * radius) - math.exp(ripple)


PROBLEMS = {
    "Branin": Problem(
        [(-5, 10), (0, 15)],
        branin,
        "(x[2] - 5.1 * (x[1] / 2 / pi) ^ 2 + 5 * x[1] / pi - 6) ^ 2 + 10 * (1 - 1 / 8 / pi) * (cos(x[1]) + 1)",
    ),
    "Rosenbrock": Problem(
        [(-2.048, 2.048)] * 4,
        lambda x: sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(3)),
        "sum(3, function(i) return 100 * (x[i + 1] - x[i] ^ 2) ^ 2 + (1 - x[i]) ^ 2 end)",
    ),
    "Styblinski-Tang": Problem(
        [(-5, 5)] * 4,
        lambda x: sum((v**4 - 16 * v**2 + 5 * v) / 2 + 39.16617 for v in x),
        "sum(4, function(i) return (x[i] ^ 4 - 16 * x[i] ^ 2 + 5 * x[i]) / 2 + 39.16617 end)",
    ),
    "Ackley": Problem(
        [(-32.768, 32.768)] * 5,
        ackley,
        "20 + exp(1) - 20 * exp(-0.2 * (sum(5, function(i) return x[i] ^ 2 end) / 5) ^ 0.5)"
        " - exp(sum(5, function(i) return cos(2 * pi * x[i]) end) / 5)",
    ),
    "Hartmann": Problem(
        [(0, 1)] * 6,
        hartmann,
        f"3.32237 - sum(4, function(j) local w = ({str(HARTMANN).translate(str.maketrans('[]()', '{}{}'))})[j]"
        " return w[1] * exp(-sum(6, function(i) return w[2][i] * (x[i] - w[3][i] / 1e4) ^ 2 end)) end)",
    ),
}

# The function's value becomes the learning rate of a run of one step, which reports it as a metric.
AS_EXPERIMENT = """
local x, pi, cos, exp = {{ {names} }}, math.pi, math.cos, math.exp
local function sum(count, term) local total = 0 for i = 1, count do total = total + term(i) end return total end
train.model = classifier {{ body = mlp {{ hidden = {{ 1 }} }} }}
train.data = synthetic {{ shape = {{ 1 }}, classes = 2 }} | batch {{ size = 1 }}
train.optimizer, train.steps, train.threads = sgd {{ lr = {value} }}, 1, 1
"""


def best_of_gimlet(problem: Problem, trials: int, seed: int) -> float:
    spaces = {f"X{i}": f"uniform({low},{high})" for i, (low, high) in enumerate(problem.bounds)}
    config = AS_EXPERIMENT.format(names=", ".join(spaces), value=problem.lua)
    flags = ["--search", "tpe", "--trials", trials, "--search-seed", seed, "--minimize", "train.lr"]
    best = sweep(config, *map("=".join, spaces.items()), *flags)["best"]
    value = problem.python(list(best["overrides"].values()))
    assert math.isclose(value, best["train"]["lr"], rel_tol=1e-5), "the function differs between Lua and Python"
    return value


def best_of_optuna(problem: Problem, trials: int, sampler: optuna.samplers.BaseSampler) -> float:
    def objective(trial: optuna.Trial) -> float:
        return problem.python([trial.suggest_float(f"X{i}", *bounds) for i, bounds in enumerate(problem.bounds)])

    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, n_trials=trials)
    return study.best_value


def show_quartiles(values: list[float]) -> str:
    low, median, high = statistics.quantiles(values)
    return f"{median:.3g} ({low:.3g} to {high:.3g})"


def tpe(options: argparse.Namespace) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seeds, trials = range(20), options.trials
    print(f"| Function | Dimensions | Random | Optuna {optuna.__version__} | gimlet |")
    for name, problem in PROBLEMS.items():
        columns = [
            [best_of_optuna(problem, trials, optuna.samplers.RandomSampler(seed)) for seed in seeds],
            [best_of_optuna(problem, trials, optuna.samplers.TPESampler(seed=seed)) for seed in seeds],
            [best_of_gimlet(problem, trials, seed) for seed in seeds],
        ]
        print(f"| {name} | {len(problem.bounds)} | {' | '.join(map(show_quartiles, columns))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("overhead").set_defaults(run=overhead)
    pruning, search = commands.add_parser("asha"), commands.add_parser("tpe")
    pruning.set_defaults(run=asha)
    pruning.add_argument("--steps", type=int, default=4500)
    pruning.add_argument("--search-seed", type=int, default=0)
    search.set_defaults(run=tpe)
    search.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
