"""A day's commands give the same results with closed streams, in a German locale, and on paths with odd names."""

import os
import shutil

import pytest
from native import run
from pytorch import published_cases
from runs import bits, metrics, record, results

CONFIG = """include "table.lua"
TABLE, LABEL, WIDTH, STEPS = [=[%s.csv]=], "label", 4, 6
train.optimizer.lr, batch.size, train.moving_average = 0.015, 8, 0.5
train.threads, train.log_every, train.checkpoint_every = 1, 1, 2
"""
TABLE = "size,town,label\n" + "".join(f"{i * 0.37:.2f},{'Köln' if i % 3 else 'Bonn'},{i % 2}\n" for i in range(40))


class Day:
    """The name is that of the working folder, and part of that of each file."""

    def __init__(self, gimlet, name="plain"):
        self.gimlet, self.name, self.folder = gimlet, name, gimlet.folder / name
        self.run = self.folder / f"run {name}"
        shutil.rmtree(self.folder, ignore_errors=True)
        gimlet.write(f"{name}/{name}.lua", os.fsencode(CONFIG % name))
        gimlet.write(f"{name}/{name}.csv", TABLE)
        model = shutil.copytree(published_cases.FOLDER / "gpt2", self.folder / f"gpt2 {name}")
        (model / "tokenizer.json").write_text(published_cases.tokenizer_json("gpt2"))

    def commands(self):
        name, config, run = self.name, f"{self.name}.lua", self.run.name
        return {
            "show": ("show", config, "train.clip_norm=0.5"),
            "plan": ("plan", config),
            "stop": ("train", config, f"TABLE={name}.csv", "-o", run, "--stop-at", 3),
            "resume": ("train", f"{run}/config.lua", "-o", run),
            "eval": ("eval", run, "--json"),
            "infer": ("infer", run, "--input", f"{name}.csv", "--json"),
            "diff": ("diff", run, config),
            "sweep": ("sweep", config, "train.optimizer.lr=0.5,0.25", "-o", f"sweep {name}"),
            "report": ("report", f"sweep {name}", "--csv", "--html", f"{name}.html"),
            "verify": ("checkpoint", "verify", run),
            "average": ("checkpoint", "average", run),
            "export": ("checkpoint", "export", f"{run}/avg", "-o", f"export {name}"),
            "import": ("checkpoint", "import", f"gpt2 {name}", "-o", f"{name}.h5"),
            "inspect": ("checkpoint", "inspect", f"{name}.h5"),
        }

    def __call__(self, command, **options):
        return self.gimlet(*self.commands()[command], cwd=self.folder, errors="surrogateescape", **options)

    def outputs(self, **options):
        return {command: self(command, **options).stdout for command in self.commands()}

    def files(self):
        assert record(self.run)["status"] == "finished"
        page = self.folder / f"{self.name}.html"  # It has the times of steps.
        assert page.read_text().startswith("<!") and page.read_text().endswith("</html>\n")
        return results(self.folder) | {page.name: None}


def without_times(outputs):
    return {command: text for command, text in outputs.items() if command not in ("stop", "resume", "report")}


@pytest.mark.parametrize("closed", [(1,), (2,), (0, 1, 2)], ids=str)
def test_streams_that_are_closed_at_the_start(gimlet, closed):
    """A file that took the number of one would get the text meant for it."""
    day = Day(gimlet)
    outputs, files = day.outputs(), day.files()
    day = Day(gimlet)
    for command, output in outputs.items():
        lost = 1 in closed and output != ""
        done = day(command, status=int(lost), preexec_fn=lambda: [*map(os.close, closed)])
        assert ("cannot write to standard output" in done.stderr) == (lost and 2 not in closed)
    assert day.files() == files


def test_training_and_sweeps_outlive_the_reader_of_their_output(gimlet):
    day = Day(gimlet)
    files = day.outputs() and day.files()
    day = Day(gimlet)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        for command in day.commands():
            unread = command in ("stop", "resume", "sweep")
            day(command, **({"stdout": pipe, "stderr": pipe, "status": 1} if unread else {}))
    assert day.files() == files


def test_a_german_locale(gimlet):
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", gimlet.folder / "de_DE")
    german = {"LOCPATH": str(gimlet.folder), "LC_ALL": "de_DE", "LANG": "de_DE"}
    assert run("printf", "%.1f", 1, env=os.environ | german) == "1,0"
    day = Day(gimlet)
    outputs, files = day.outputs(), day.files()
    day = Day(gimlet)
    assert without_times(day.outputs(env=german)) == without_times(outputs)
    assert day.files() == files


@pytest.mark.parametrize(
    "name",
    ["données d'été 实验", 'lr=0.1, [2] "100%s" $x *', os.fsdecode("Größe".encode("latin-1"))],
    ids=["spaces and accents", "signs of shells and patterns", "not UTF-8"],
)
def test_paths_with_odd_names(gimlet, name):
    plain, odd = Day(gimlet), Day(gimlet, name)
    expected, outputs = plain.outputs(), odd.outputs()
    for command in "eval", "infer", "diff":
        assert outputs[command] == expected[command]
    assert bits(odd.run / "avg") == bits(plain.run / "avg") and metrics(odd.run) == metrics(plain.run)
    assert outputs["report"].count("finished") == 2 and len(odd.files()) == len(plain.files())
    (odd.folder / f"{name}.csv").write_text(TABLE.replace("0.37", "0.38"))
    assert "has changed" in gimlet.error(*odd.commands()["resume"], "train.steps=7", cwd=odd.folder, errors="replace")
