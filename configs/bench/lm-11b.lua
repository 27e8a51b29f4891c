-- Eleven billion parameters, fully sharded, to plan rather than to run here:
--   gimlet plan configs/bench/lm-11b.lua --topology 64x8 --device-memory 80
include "lm-tiny.lua"
VOCAB   = 32128
CONTEXT = 2048
BATCH   = 128
WIDTH   = 4096
HEADS   = 32
LAYERS  = 53

train.optimizer = adafactor { lr = inverse_sqrt { peak = 0.01, warmup = 10 } }
train.precision = "bf16"
train.mesh      = mesh { model = 8, rules = standard_rules { activation_dims = 2, parameter_dims = 2 } }
