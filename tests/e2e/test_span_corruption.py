"""span_corruption, against the definition in T5's preprocessors."""

import collections
import itertools

import numpy as np
import pytest
from taps import PLUGIN, configure, refusal, take_columns, training_examples

DECODER = "transformer { layers = 1, block = block { cross_attention = attention {} } }"
MODEL = f"encoder_decoder {{ width = 4, encoder = transformer {{ layers = 1 }}, decoder = {DECODER} }}"
# With bytes: the 256, then <s> and </s>, then the sentinels.
END, FIRST_SENTINEL = 257, 357
TEXT = bytes(np.random.default_rng(0).integers(32, 256, 6000, np.uint8))


def t5_counts(length, density=0.15, mean=3):
    noise = min(max(int(np.round(np.float32(length) * np.float32(density))), 1), length - 1)
    return noise, max(int(np.round(np.float32(noise) / np.float32(mean))), 1)


def to_unique_sentinels(tokens, mask):
    """T5's noise_span_to_unique_sentinel, and then the end."""
    previous = np.pad(mask[:-1], (1, 0))
    first = mask & ~previous
    return [*np.where(first, FIRST_SENTINEL + 1 - np.cumsum(first), tokens)[~(mask & previous)], END]


def noise_mask(tokens, given, target):
    """The mask that a pair shows. The pair must be what T5 makes of the tokens with it."""
    given, target = (list(ids[ids >= 0]) for ids in (given, target))
    kept, hidden = (
        [len(list(run)) for is_text, run in itertools.groupby(ids, lambda id: id < 256) if is_text]
        for ids in (given, target)
    )
    mask = np.array(
        [
            noise
            for sizes in itertools.zip_longest(kept, hidden, fillvalue=0)
            for noise in [False] * sizes[0] + [True] * sizes[1]
        ]
    )
    tokens = np.frombuffer(tokens, np.uint8).astype(int)
    assert given == to_unique_sentinels(tokens, mask) and target == to_unique_sentinels(tokens, ~mask)
    return mask


def pipeline(length, options="", source="text", more=""):
    windows = f'{source} {{ file = "text", length = {length}, tokenizer = bytes {{}}{more} }}'
    return f"{windows} | span_corruption {{ {options} }}"


@pytest.mark.parametrize(
    ("length", "density", "mean"),
    [(568, 0.15, 3), (2, 0.15, 3), (30, 0.15, 3), (50, 0.15, 3), (64, 0.5, 1), (99, 0.9, 20)],
)
def test_examples_are_as_t5_defines_them(gimlet, length, density, mean):
    gimlet.write("text", TEXT)
    inputs, targets = training_examples(
        gimlet, pipeline(length, f"noise_density = {density}, mean_span_length = {mean}"), 8
    )
    noise, spans = t5_counts(length, density, mean)
    assert (inputs.shape[1], targets.shape[1]) == (length - noise + spans + 1, noise + spans + 1)
    assert length != 568 or (inputs.shape[1], targets.shape[1]) == (512, 114)  # T5's own lengths.
    for i, pair in enumerate(zip(inputs, targets, strict=True)):
        mask = noise_mask(TEXT[i * length : (i + 1) * length], *pair)
        assert mask.sum() == noise and np.count_nonzero(np.diff(mask)) == 2 * spans - 1 and mask[-1]


def test_every_mask_is_as_likely_and_each_pass_has_its_own(gimlet):
    gimlet.write("text", TEXT[:9])
    stage = pipeline(9, "noise_density = 0.45, mean_span_length = 2")
    inputs, targets = training_examples(gimlet, stage, 2400)
    masks = collections.Counter(tuple(noise_mask(TEXT[:9], *pair)) for pair in zip(inputs, targets, strict=True))
    assert len(masks) == 4 * 3  # The ways to cut 5 kept tokens in two, times those for 4 hidden ones.
    assert sum((count - 200) ** 2 / 200 for count in masks.values()) < 31.3  # Chi-squared at 0.001.


def test_masks_depend_on_the_seed_but_not_on_the_batch(gimlet):
    gimlet.write("text", TEXT)
    whole = training_examples(gimlet, pipeline(100), 6)[0]
    assert (training_examples(gimlet, pipeline(100), 2, steps=3)[0] == whole).all()
    assert (training_examples(gimlet, pipeline(100), 6, "train.seed=7")[0] != whole).any()


@pytest.mark.parametrize(("size", "stride"), [(100, 40), (81, 40), (100, 30)])
def test_evaluation_has_each_token_once_and_the_model_trains(gimlet, size, stride):
    gimlet.write("text", TEXT[:size])
    evaluated = f'{pipeline(40, more=f", stride = {stride}")} | tap {{ path = "tapped" }} | batch {{ size = 2 }}'
    gimlet(
        "train", configure(gimlet, f"{pipeline(40, source='corpus')} | batch {{ size = 2 }}", evaluated, MODEL), *PLUGIN
    )
    edges = [0, *range(40, size, stride), size]
    for (start, end), *pair in zip(itertools.pairwise(edges), *take_columns(gimlet.folder / "tapped"), strict=True):
        assert noise_mask(TEXT[start:end], *pair).sum() == t5_counts(end - start)[0]


def test_other_data_is_refused(gimlet):
    gimlet.write("text", TEXT)
    assert "windows of tokens" in refusal(gimlet, "synthetic { shape = { 4 } } | span_corruption {}", status=2)
    assert "at least 2 tokens" in refusal(gimlet, pipeline(1), status=2)
    assert "needs 2500 sentinels" in refusal(
        gimlet, pipeline(5000, "noise_density = 0.5, mean_span_length = 1"), status=2
    )
