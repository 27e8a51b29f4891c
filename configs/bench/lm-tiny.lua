-- A narrow transformer, where the work between the matrix products shows.
include "common.lua"
STEPS   = 100
VOCAB   = 256
CONTEXT = 64
BATCH   = 16
WIDTH   = 64
HEADS   = 4
LAYERS  = 4

train.model = language_model {
  width = WIDTH,
  body  = transformer { layers = LAYERS, block = block { attention = attention { heads = HEADS }, dropout = 0.1 } },
}
train.data = synthetic { shape = { CONTEXT }, vocab_size = VOCAB } | batch { size = BATCH }
