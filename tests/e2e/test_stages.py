"""The stages that choose and change examples, against NumPy and Pillow."""

import collections
import json

import numpy as np
import pytest
from PIL import Image
from ranks import mpirun, needs_mpi
from runs import assert_same_run
from taps import configure, evaluation_examples, refusal, training_examples

SOURCE = 'arrays { inputs = "x.npy", targets = "y.npy" }'
IMAGES = np.random.default_rng(0).uniform(0.1, 1, (10, 5, 6, 3)).astype("f4")
MEAN, DEVIATION = np.float32([0.1, 0.5, -2]), np.float32([0.5, 3, 0.2])
NORMALIZE = "normalize { mean = { 0.1, 0.5, -2 }, deviation = { 0.5, 3, 0.2 } }"


@pytest.fixture(autouse=True)
def files(gimlet):
    """An example's class is its index."""
    np.save(gimlet.folder / "x.npy", IMAGES)
    np.save(gimlet.folder / "y.npy", np.arange(10))


def choices_made(gimlet, stages, options_of):
    """Which of its options each example became, in 60 passes."""
    made = []
    for image, index in zip(*training_examples(gimlet, f"{SOURCE} | {stages}", 600), strict=True):
        [choice] = [name for name, option in options_of(IMAGES[index]).items() if np.array_equal(option, image)]
        made.append(choice)
    return made


def assert_even(made, count):
    tally = collections.Counter(made)
    expected = len(made) / count
    assert len(tally) == count
    assert all(abs(times - expected) < 4 * expected**0.5 for times in tally.values())
    assert len(set(made[:10])) > 1 and len(set(made[::10])) > 1


def test_crops_are_every_window_of_the_padded_image(gimlet):
    def windows(image):
        padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
        return {(y, x): padded[y : y + 5, x : x + 4] for y in range(3) for x in range(5)}

    assert_even(choices_made(gimlet, "random_crop { size = { 5, 4 }, padding = 1 }", windows), 15)


@pytest.mark.parametrize(
    ("stages", "axes"),
    [
        ("random_flip {}", [(), (1,)]),
        ("random_flip { vertical = true }", [(), (0,), (1,), (0, 1)]),
        ("random_flip {} | random_flip {}", [(), (1,)]),
    ],
)
def test_flips(gimlet, stages, axes):
    assert_even(choices_made(gimlet, stages, lambda image: {each: np.flip(image, each) for each in axes}), len(axes))


def test_evaluation_takes_the_centre_and_never_flips(gimlet):
    pipeline = f"{SOURCE} | random_crop {{ size = {{ 3, 8 }}, padding = 2 }} | random_flip {{ vertical = true }}"
    found, _ = evaluation_examples(gimlet, pipeline, pipeline)
    assert np.array_equal(found, np.pad(IMAGES[:, 1:4], ((0, 0), (0, 0), (1, 1), (0, 0))))


def test_normalize_and_padding_that_is_black_in_either_order(gimlet):
    assert np.array_equal(training_examples(gimlet, f"{SOURCE} | {NORMALIZE}", 10)[0], (IMAGES - MEAN) / DEVIATION)
    crop = "random_crop { padding = 7 }"
    before, _ = training_examples(gimlet, f"{SOURCE} | {crop} | {NORMALIZE}", 50)
    assert np.array_equal(training_examples(gimlet, f"{SOURCE} | {NORMALIZE} | {crop}", 50)[0], before)


@pytest.mark.parametrize("size", [(2, 3), (11, 4), (5, 6)])
def test_resize_is_pillows(gimlet, size):
    np.save(gimlet.folder / "x.npy", IMAGES[..., 0])
    found, _ = training_examples(gimlet, f"{SOURCE} | resize {{ size = {{ {size[0]}, {size[1]} }} }}", 10)
    expected = [Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR) for image in IMAGES[..., 0]]
    np.testing.assert_allclose(found, np.array(expected), rtol=1e-5)


def test_draws_follow_the_seed_but_not_the_batch_size_or_a_resume(gimlet):
    pipeline = f"{SOURCE} | shuffle {{}} | random_crop {{ padding = 2 }} | random_flip {{}}"
    whole, _ = training_examples(gimlet, pipeline, 21)
    assert np.array_equal(training_examples(gimlet, pipeline, 3, steps=7)[0], whole)
    unshuffled = pipeline.replace("| shuffle {}", "")
    assert not np.array_equal(*(training_examples(gimlet, unshuffled, 9, f"train.seed={seed}")[0] for seed in (1, 2)))
    config = configure(gimlet, f"{pipeline} | {NORMALIZE} | batch {{ size = 3 }} | prefetch {{}}", steps=9)
    gimlet("train", config, "-o", "unbroken")
    gimlet("train", config, "-o", "resumed", "--stop-at", 4)
    gimlet("train", config, "-o", "resumed")
    assert_same_run(gimlet.folder / "resumed", gimlet.folder / "unbroken")


@needs_mpi
def test_draws_do_not_depend_on_the_number_of_ranks(gimlet):
    data = f"{SOURCE} | shuffle {{}} | random_crop {{ padding = 2 }} | random_flip {{}} | {NORMALIZE}"
    config = configure(gimlet, data + " | batch { size = 7 }", steps=5)
    alone = gimlet.json("train", config)["train"]["loss"]
    assert json.loads(mpirun(gimlet, 2, "train", config, "--json").stdout)["train"]["loss"] == pytest.approx(
        alone, 1e-5
    )


def test_infer_normalizes_numbers(gimlet):
    data = f"{SOURCE} | {NORMALIZE} | batch {{ size = 10 }}"
    loss = gimlet.json("train", configure(gimlet, data, data, steps=20), "-o", "run")["eval"]["loss"]
    lines = "".join(f"{image.ravel().tolist()}\n" for image in IMAGES)
    answers = map(json.loads, gimlet("infer", "run", "--json", input=lines).stdout.splitlines())
    assert -np.mean([np.log(each["probabilities"][i]) for i, each in enumerate(answers)]) == pytest.approx(loss, 1e-4)
    assert "is not normalized" in gimlet.error("eval", "run", f"train.eval_data={SOURCE} | batch {{ size = 2 }}")


@pytest.mark.parametrize("scatter", ["false", "true"])
def test_subsets_share_out_the_examples_whatever_the_seed(gimlet, scatter):
    def classes(bounds, seed):
        pipeline = f"{SOURCE} | subset {{ {bounds}, scatter = {scatter} }} | shuffle {{}}"
        return set(training_examples(gimlet, pipeline, 30, f"train.seed={seed}")[1])

    kept, held_out = classes("to = 0.6", 1), classes("from = 0.6", 2)
    assert len(kept) == 6 and held_out == set(range(10)) - kept
    assert (held_out == {6, 7, 8, 9}) == (scatter == "false")


def test_one_batch_of_synthetic_features_for_ever(gimlet):
    pipeline = 'synthetic { shape = { 50, 8 }, axes = { "length", "embed" }, low = -1, high = 1 / 6 }'
    [found] = training_examples(gimlet, pipeline + " | subset { max_examples = 4 }", 4, steps=3, target=False)
    assert np.array_equal(found, np.tile(found[:4], (3, 1, 1))) and not np.array_equal(found[0], found[1])
    assert -1 <= found.min() < -0.95 and 0.12 < found.max() <= 1 / 6
    assert "f32[length 50, embed 8]" in refusal(gimlet, f"{pipeline} | {NORMALIZE}", status=2)


@pytest.mark.parametrize(
    ("training", "evaluation", "cause"),
    [
        ("shuffle {} | subset { to = 0.5 }", None, "other examples in each pass"),
        (
            "random_crop { size = { 8, 2 }, padding = 1 }",
            None,
            "is 8 x 2, but with their padding the images are only 7",
        ),
        ("resize { size = { 8 } }", None, "expected two numbers"),
        ("normalize { mean = { 1, 2 }, deviation = { 1 } }", None, "mean: has 2 numbers"),
        (f"{NORMALIZE} | {NORMALIZE}", None, "normalized already"),
        (NORMALIZE, "shuffle {}", "is not normalized, but the training data's is"),
        (NORMALIZE, NORMALIZE.replace("3", "4"), "is normalized by other numbers"),
    ],
)
def test_mistakes(gimlet, training, evaluation, cause):
    assert cause in refusal(gimlet, f"{SOURCE} | {training}", evaluation and f"{SOURCE} | {evaluation}", status=2)
