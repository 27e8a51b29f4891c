-- Pretrains T5 on a text file with span corruption, and trains its tokenizer first. The last hundredth is held out.
--   gimlet train configs/t5/pretrain.lua TEXT=books.txt -o runs/t5
TEXT    = REQUIRED.string
VERSION = "1.0"
PIECES  = 32000
CONTEXT = 568 -- Gives inputs of 512 tokens.
BATCH   = 128
STEPS   = 524288
WARMUP  = 10000

include(({ ["1.0"] = "model.lua", ["1.1"] = "model_1_1.lua" })[VERSION] or error("VERSION is 1.0 or 1.1"))
VOCAB    = 0
START_ID = -1
DROPOUT  = 0

local pieces = sentencepiece { size = PIECES, extra_ids = 100, size_multiple = 128 }
train.data = text { file = TEXT, tokenizer = pieces, length = CONTEXT, to = 0.99 }
  | shuffle {} | span_corruption {} | batch { size = BATCH } | prefetch {}
train.eval_data = text { file = TEXT, tokenizer = borrowed_tokenizer {}, length = CONTEXT, from = 0.99 }
  | span_corruption {} | batch { size = BATCH }
train.optimizer = adafactor { lr = rsqrt_decay { warmup = WARMUP } }
train.steps     = STEPS
