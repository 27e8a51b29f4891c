-- A small transformer that learns to translate from two files with one sentence on each line.
--   gimlet train configs/translate.lua TRAIN_SOURCE=train.en TRAIN_TARGET=train.de \
--       EVAL_SOURCE=val.en EVAL_TARGET=val.de -o runs/en-de
--   echo "a dog runs ." | gimlet infer runs/en-de
-- It also takes a YAML file of OpenNMT-tf's through --params_override; see docs/opennmt.md.
TRAIN_SOURCE = REQUIRED.string
TRAIN_TARGET = REQUIRED.string
EVAL_SOURCE  = REQUIRED.string
EVAL_TARGET  = REQUIRED.string
STEPS        = 1600
WARMUP       = STEPS // 8
LR           = 3e-3
LAYERS       = 3
WIDTH        = 128
HEADS        = 4
HIDDEN       = 4 * WIDTH
TIED         = true
DROPOUT      = 0.1
SMOOTHING    = 0.1
BATCH_TOKENS = 2048
MIN_COUNT    = 2
TOKENIZER    = words { min_count = MIN_COUNT } -- Or subwords: sentencepiece { size = 8000 }
BEAM_WIDTH   = 4
MAX_LENGTH   = 100

include "opennmt/keys.lua"

local xavier = scaled_uniform { gain = 3 ^ 0.5, fan = "mean" }
local attend = attention { heads = HEADS, dropout = DROPOUT, init = xavier }

local function stack(cross_attention)
  return transformer { layers = LAYERS, block = block {
    attention = attend, cross_attention = cross_attention, dropout = DROPOUT,
    feed_forward = feed_forward { hidden = HIDDEN, activation = "relu", dropout = DROPOUT, init = xavier },
  } }
end

DECODING   = beam_search { beam_width = BEAM_WIDTH, length_penalty = 1, max_tokens = MAX_LENGTH }
TRANSLATOR = encoder_decoder {
  width = WIDTH, dropout = DROPOUT, embedding_init = scaled_normal {}, scale_embeddings = true,
  tie_embeddings = TIED,
  encoder  = stack(none),
  decoder  = stack(attend),
  decoding = DECODING,
  loss     = cross_entropy { label_smoothing = SMOOTHING },
}
TRAIN_PAIRS = parallel_text {
  source = TRAIN_SOURCE, target = TRAIN_TARGET, tokenizer = TOKENIZER,
  max_source_length = MAX_LENGTH, max_target_length = MAX_LENGTH,
}
train.model      = TRANSLATOR
train.data       = TRAIN_PAIRS | shuffle {} | batch { size = BATCH_TOKENS, unit = "tokens" }
train.eval_data  = parallel_text { source = EVAL_SOURCE, target = EVAL_TARGET, tokenizer = TOKENIZER }
                 | batch { size = 32, bucket_width = 5 }
train.scorers    = { bleu {}, chrf {} }
train.optimizer  = adamw { lr = linear_decay { peak = LR, warmup = WARMUP }, beta2 = 0.98, weight_decay = 0 }
train.clip_norm  = 1
train.steps      = STEPS
train.eval_every = 400

if AUTO_CONFIG or next(OPENNMT) then include "opennmt/settings.lua" end
