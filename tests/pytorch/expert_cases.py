"""Mixtures of experts whose losses and updates must match PyTorch's. make_expert_fixtures.py records PyTorch's side."""

import json

import numpy as np

STEPS, BATCH, ACCUMULATE, LENGTH, EXPERTS, RATE = 3, 4, 2, 10, 5, 0.5

_random = np.random.RandomState(0)  # The legacy generator's numbers never change.
INPUTS = _random.randn(STEPS * ACCUMULATE * BATCH, LENGTH, 6).astype(np.float32)
TARGETS = _random.randint(13, size=INPUTS.shape[:2]).astype(np.int32)
# The batches of one update have different counts of targets and of groups, and some groups are all padding.
_lengths = _random.randint(3, LENGTH + 1, size=len(TARGETS))
_lengths[[2, 3, 13]] = 0
TARGETS[np.arange(LENGTH) >= _lengths[:, None]] = -1

WEIGHTS = {"importance_weight": 0.3, "load_weight": 0.5, "switch_weight": 0.2}
# The settings of the mixture, and those of its router.
CASES = {
    "experts_vmoe": (
        {"activation": "gelu_tanh", "bias": True},
        {"k": 2, "group_size": 2 * LENGTH, "capacity_factor": 0.7, "capacity_multiple": 4, "batch_priority": True}
        | {"noise": 1, **WEIGHTS},
    ),
    "experts_hap": ({"activation": "relu", "bias": False}, {"k": 2, "capacity_factor": 1.25}),
    "experts_top3": ({"activation": "silu", "bias": True}, {"k": 3, "capacity": 4, "renormalize": True, **WEIGHTS}),
}

MODULE = """
define { name = "tagger", kind = "model", doc = "Labels each token.",
  parameters = { { "body", "layer", required = true, doc = "Mixes." } },
  objective = function(self, batch)
    ops.mark_padding(batch.target)
    local x = ops.linear("stem", batch.input, { "embed", 6 })
    return ops.cross_entropy(ops.linear("head", ops.apply("body", self.body, 2 * x), { "classes", 13 }), batch.target)
  end }
"""


def fields(settings):
    return ", ".join(f"{name} = {json.dumps(value)}" for name, value in settings.items())


def write_case(folder, name, inputs=INPUTS, targets=TARGETS):
    mixture, router = CASES[name]
    np.save(folder / "inputs.npy", inputs)
    np.save(folder / "targets.npy", targets)
    (folder / "tagger.lua").write_text(MODULE)
    (folder / "case.lua").write_text(f"""
require "tagger"
train.model = tagger {{
  body = mixture_of_experts {{
    experts = {EXPERTS}, hidden = 7, bias_init = scaled_uniform {{}}, {fields(mixture)},
    router = router {{ {fields(router)} }},
  }},
}}
train.data = arrays {{ inputs = "inputs.npy", targets = "targets.npy" }} | batch {{ size = {BATCH} }}
train.optimizer = sgd {{ lr = {RATE} }}
train.steps, train.accumulate, train.log_every, train.threads = {STEPS}, {ACCUMULATE}, 1, 1
""")
