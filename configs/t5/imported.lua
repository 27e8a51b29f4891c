-- The config of an imported T5. `gimlet checkpoint import` adds the model's shape.
--   gimlet eval t5.h5 EVAL=pairs.tsv
include "model.lua"
include "pairs.lua"
START_ID = -1
Z_LOSS   = 0

train.model.decoding = greedy {}
-- It has not been trained here, but a config needs these.
train.data  = synthetic { shape = { 1 }, vocab_size = 1 } | batch { size = 1 }
train.steps = 1
