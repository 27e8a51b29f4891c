-- T5 1.1 has a gated GELU and an output layer of its own. These values are those of flan-t5-small.
include "model.lua"
HEADS      = 6
HIDDEN     = 1024
LAYERS     = 8
ACTIVATION = "gelu_tanh"
GATED      = true
TIED       = false
