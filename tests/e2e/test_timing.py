"""The time of steps: train.timed_steps, and the wait for data."""

import re

from runs import CLASSIFIER, record


def test_the_mean_and_spread_of_the_last_steps(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    done = gimlet("train", "tiny.lua", "train.timed_steps=4", "train.log_every=3", "-o", "run")
    assert re.findall(r"step time [\d.]+ \+- [\d.]+ ms over the last (\d+)", done.stderr) == ["1", "3", "4", "4"]
    summary = record(gimlet.folder / "run")["summary"]
    mean, spread = summary["step_seconds_mean"], summary["step_seconds_std"]
    assert mean > 0 and spread > 0
    assert f"{1000 * mean:.3f} +- {1000 * spread:.3f} ms" in done.stdout
    assert gimlet.json("train", "tiny.lua", "train.timed_steps=1", "STEPS=20", "-o", "run")["step_seconds_std"] == 0


def test_the_wait_for_data_is_a_share_of_the_steps_past_the_warm_up(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    assert gimlet.json("train", "tiny.lua", "--stop-at", 2, "-o", "run")["data_wait"] is None
    assert 0 < gimlet.json("train", "tiny.lua", "-o", "run")["data_wait"] < 1
