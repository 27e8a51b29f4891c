-- Fine-tunes a GPT-2 on a text file. Its shape and vocabulary are those of FROM: an import, or a run of these configs.
--   gimlet train configs/gpt2/finetune.lua FROM=gpt2.h5 TRAIN=book.txt -o runs/book
include "model.lua"
FROM  = REQUIRED.string
TRAIN = REQUIRED.string
EVAL  = "" -- Without one, the last tenth of TRAIN is held out.
STEPS = 1000
LR    = 5e-5
BATCH = 8

local base = checkpoint_macros(FROM)
WIDTH, HEADS, HIDDEN, LAYERS = base.WIDTH, base.HEADS, base.HIDDEN, base.LAYERS
VOCAB, MAX_POSITIONS         = base.VOCAB, base.MAX_POSITIONS
EPSILON, ACTIVATION, TIED    = base.EPSILON, base.ACTIVATION, base.TIED
CONTEXT                      = math.min(256, MAX_POSITIONS)

local function windows(file, from, to)
  return text { file = file, tokenizer = borrowed_tokenizer {}, length = CONTEXT, from = from, to = to }
end

local holds_out = EVAL == ""
train.data            = windows(TRAIN, 0, holds_out and 0.9 or 1) | shuffle {} | batch { size = BATCH }
train.eval_data       = (holds_out and windows(TRAIN, 0.9, 1) or windows(EVAL, 0, 1)) | batch { size = BATCH }
train.warm_start.from = FROM
train.model.decoding  = greedy {}
train.optimizer       = adamw { lr = linear_decay { peak = LR, warmup = STEPS // 20 } }
train.clip_norm       = 1
train.steps           = STEPS
