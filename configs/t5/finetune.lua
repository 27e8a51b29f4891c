-- Fine-tunes a T5 as T5X does. Its shape and vocabulary are those of FROM: an import, or a run of these configs.
--   gimlet train configs/t5/finetune.lua FROM=t5.h5 TRAIN=train.tsv EVAL=val.tsv -o runs/tuned
--   gimlet train configs/t5/finetune.lua FROM=t5.h5 TRAIN_SOURCE=train.en TRAIN_TARGET=train.de \
--       EVAL_SOURCE=val.en EVAL_TARGET=val.de PREFIX="translate English to German: " -o runs/en-de
FROM         = REQUIRED.string
TRAIN        = ""
TRAIN_SOURCE = ""
TRAIN_TARGET = ""
STEPS        = 1000
LR           = 1e-3
BATCH_TOKENS = 2048
MAX_LENGTH   = 512

include "model.lua"
include "pairs.lua"

local base = checkpoint_macros(FROM)
WIDTH, HEADS, HEAD_WIDTH, HIDDEN = base.WIDTH, base.HEADS, base.HEAD_WIDTH, base.HIDDEN
LAYERS, DECODER_LAYERS           = base.LAYERS, base.DECODER_LAYERS
VOCAB, START_ID                  = base.VOCAB, base.START_ID
BUCKETS, MAX_DISTANCE, EPSILON   = base.BUCKETS, base.MAX_DISTANCE, base.EPSILON
ACTIVATION, GATED, TIED          = base.ACTIVATION, base.GATED, base.TIED

local function named(file) return file ~= "" and file or none end

if TRAIN .. TRAIN_SOURCE .. TRAIN_TARGET == "" then error("set TRAIN, or TRAIN_SOURCE and TRAIN_TARGET") end
train.data = parallel_text {
  files = named(TRAIN), source = named(TRAIN_SOURCE), target = named(TRAIN_TARGET),
  tokenizer = borrowed_tokenizer {}, prefix = PREFIX, source_markers = "end",
  max_source_length = MAX_LENGTH, max_target_length = MAX_LENGTH,
} | shuffle {} | batch { size = BATCH_TOKENS, unit = "tokens" }
train.warm_start.from = FROM
train.model.decoding  = greedy {}
train.optimizer       = adafactor { lr = LR }
train.steps           = STEPS
