-- GPT-2's model, for a config that adds the data. These values are those of the smallest; DistilGPT2 has 6 layers.
WIDTH         = 768
HEADS         = 12
HIDDEN        = 4 * WIDTH
LAYERS        = 12
VOCAB         = 50257
MAX_POSITIONS = 1024
EPSILON       = 1e-5
ACTIVATION    = "gelu_tanh"
TIED          = true
DROPOUT       = 0.1

local init = random_normal { deviation = 0.02 }
-- The sum of all the branches starts at the same size, whatever the depth.
local output_init = random_normal { deviation = 0.02 / math.sqrt(2 * LAYERS) }
local norm = layer_norm { epsilon = EPSILON }

train.model = language_model {
  width = WIDTH, vocab_size = VOCAB, max_positions = MAX_POSITIONS, dropout = DROPOUT,
  tie_embeddings = TIED, embedding_init = init, head_init = init,
  body = transformer {
    layers = LAYERS, norm = norm,
    block = block {
      norm = norm, dropout = DROPOUT,
      attention = attention { heads = HEADS, dropout = DROPOUT, init = init, output_init = output_init },
      feed_forward = feed_forward { hidden = HIDDEN, activation = ACTIVATION, init = init, output_init = output_init },
    },
  },
}
