"""Long runs, which log, evaluate, export and save all the way, hold no more at their end than after their start."""

import os
import random
import re
from pathlib import Path

import pytest
from runs import CLASSIFIER, held, record

pytestmark = pytest.mark.full_size  # AddressSanitizer holds on to freed memory.

BUSY = ("train.log_every=20", "train.eval_every=200", "train.export_on_best=loss", "train.threads=1")
SENTENCES = """
local attend = attention { heads = 1 }
local function stack(cross)
  return transformer { layers = 1, block = block { attention = attend, cross_attention = cross } }
end
train.model = encoder_decoder { width = 4, encoder = stack(none), decoder = stack(attend) }
train.data = parallel_text { files = "pairs.tsv" } | shuffle {} | batch { size = 1 } | prefetch {}
train.eval_data = parallel_text { files = "pairs.tsv" } | subset { max_examples = 8 } | batch { size = 2 }
train.optimizer = sgd { lr = 0.01 }
"""


def holdings(gimlet, step, config, *args):
    """The peak of memory in KiB, and the open files and threads, of a run that has come to the save of that step."""
    command = ("train", config, *BUSY, *args, f"train.steps={step + 1}", "train.checkpoint_every=1000")
    with held(gimlet, step // 1000, *command, "-o", f"run-{step}") as process:
        status = Path(f"/proc/{process.pid}/status").read_text()
        files = len(os.listdir(f"/proc/{process.pid}/fd"))
    assert record(gimlet.folder / f"run-{step}")["status"] == "finished"
    peak, threads = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) for name in ("VmHWM", "Threads"))
    print(f"step {step}: a peak of {peak} KiB, {files} files, {threads} threads")
    return peak, (files, threads)


def assert_flat(gimlet, early, late, slack, *args):
    (first, first_counts), (last, last_counts) = holdings(gimlet, early, *args), holdings(gimlet, late, *args)
    assert last - first < slack and last_counts == first_counts


def write_pairs(gimlet, count, longest):
    draw = random.Random(0)

    def sentence():
        return " ".join(draw.choices("abcdef", k=draw.randint(1, longest)))

    gimlet.write("pairs.tsv", "".join(f"{sentence()}\t{sentence()}\n" for _ in range(count)))


def test_200_000_steps_of_a_classifier(gimlet):
    assert_flat(gimlet, 10_000, 200_000, 512, gimlet.write("c.lua", CLASSIFIER))


def test_sentences_of_many_lengths(gimlet):
    write_pairs(gimlet, 300, 6)
    assert_flat(gimlet, 10_000, int(os.environ.get("GIMLET_TEST_STEPS", 50_000)), 512, gimlet.write("c.lua", SENTENCES))


def test_more_shapes_than_the_cache_of_plans_holds(gimlet):
    write_pairs(gimlet, 4000, 50)
    assert_flat(gimlet, 2000, 5000, 8192, gimlet.write("c.lua", SENTENCES))
