"""A sweep never passes off the result of other code, data or values as that of a point."""

from sweeps import CONFIG, column, command, sweep

SCHEDULE = """define { name = "mine", kind = "schedule", doc = "A constant.",
  parameters = { { "peak", "number", default = 0.01, doc = "The rate." } },
  at = function(self) return self.peak * %s end }"""


def test_trials_on_changed_data_are_warned_of(gimlet):
    config = """SIZE, train.steps = 1, 1
    train.model = language_model { width = 4, body = mlp { hidden = { 4 } } }
    train.data = text { file = "book.txt", length = 4 } | batch { size = SIZE }"""
    gimlet.write("book.txt", "abc" * 20)
    for _ in range(2):
        assert "has changed" not in gimlet(*command(gimlet, "SIZE=1,2", config=config)).stderr
    gimlet.write("book.txt", "cab" * 20)
    for space in ("SIZE=1,2", "SIZE=3,2"):
        assert "book.txt' has changed since trial" in gimlet(*command(gimlet, space)).stderr
    assert "has changed" not in gimlet(*command(gimlet, "SIZE=3,4")).stderr


def test_trials_from_an_earlier_warm_start_are_warned_of(gimlet):
    args = command(gimlet, "warm_start.from=base", "LR=0.01,0.02")
    gimlet("train", "c.lua", "-o", "base", "--stop-at", 2)
    for pruning in (["--prune", "asha"], []):  # So each trial has resumed, and has not read `base` again.
        assert "has changed" not in gimlet(*args, *pruning).stderr
    gimlet("train", "c.lua", "-o", "base")
    assert "base' has changed since trial" in gimlet(*args).stderr


def test_an_edited_module_makes_new_trials(gimlet):
    config = f'require "mine"\n{CONFIG}train.optimizer.lr = mine {{ peak = LR }}'
    results = []
    for factor in (0, 1, 0):
        gimlet.write("mine.lua", SCHEDULE % factor)
        results.append(sweep(gimlet, "LR=0.01,0.02", config=config))
    still, learning, still_again = results
    assert not set(column(still, "output_dir")) & set(column(learning, "output_dir"))
    assert max(each["loss"] for each in column(learning, "eval")) < still["best"]["eval"]["loss"]
    assert still_again == still


def test_a_trial_that_was_continued_with_other_values_is_warned_of(gimlet):
    first, second = column(sweep(gimlet, "LR=0.01,0.02", "--prune", "asha"), "output_dir")
    gimlet("train", f"{first}/config.lua", "-o", first, "train.threads=1", "train.log_every=1", "mesh.timeout=50")
    assert "was continued" not in gimlet(*command(gimlet, "LR=0.01,0.02")).stderr
    gimlet("train", f"{second}/config.lua", "-o", second, "train.steps=20")
    assert "(LR=0.02) was continued with another train.steps" in gimlet(*command(gimlet, "LR=0.01,0.02")).stderr


def test_pruning_needs_checkpoints(gimlet):
    assert "train.save is false" in gimlet.error(*command(gimlet, "LR=0.1,0.2", "train.save=false", "--prune", "asha"))
