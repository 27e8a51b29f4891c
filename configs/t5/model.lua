-- T5's model, for a config that adds the data. These values are those of t5-small, of version 1.0.
WIDTH          = 512
HEADS          = 8
HEAD_WIDTH     = 64
HIDDEN         = 2048
LAYERS         = 6
DECODER_LAYERS = LAYERS
VOCAB          = 32128
START_ID       = 0
BUCKETS        = 32
MAX_DISTANCE   = 128
EPSILON        = 1e-6
ACTIVATION     = "relu"
GATED          = false
TIED           = true
DROPOUT        = 0.1
Z_LOSS         = 1e-4

local init = scaled_normal {}
local norm = rms_norm { epsilon = EPSILON }

-- The scores are not scaled, so the queries start smaller.
local function attend(position_bias)
  return attention {
    heads = HEADS, head_width = HEAD_WIDTH, bias = false, scale_scores = false, dropout = DROPOUT,
    position_bias = position_bias, init = init, query_init = scaled_normal { gain = HEAD_WIDTH ^ -0.5 },
  }
end

local function stack(layers, cross_attention)
  local distances = relative_buckets {
    buckets = BUCKETS, max_distance = MAX_DISTANCE, init = scaled_uniform { gain = 3 ^ 0.5, fan = "mean" },
  }
  return transformer {
    layers = layers, norm = norm, output_dropout = DROPOUT,
    block = block {
      attention = attend(shared(distances)), cross_attention = cross_attention, norm = norm, dropout = DROPOUT,
      feed_forward = feed_forward {
        hidden = HIDDEN, activation = ACTIVATION, gated = GATED, bias = false, dropout = DROPOUT, init = init,
      },
    },
  }
end

train.model = encoder_decoder {
  width = WIDTH, vocab_size = VOCAB, start_id = START_ID, positions = "absent", dropout = DROPOUT,
  share_embeddings = true, tie_embeddings = TIED, scale_output = TIED,
  embedding_init = random_normal { deviation = 1 }, head_init = init,
  encoder = stack(LAYERS, none),
  decoder = stack(DECODER_LAYERS, attend(none)),
  loss    = cross_entropy { z_loss = Z_LOSS },
}
