-- The config of an imported GPT-2. `gimlet checkpoint import` adds the model's shape.
--   gimlet eval gpt2.h5 EVAL=book.txt
include "model.lua"
EVAL    = ""
CONTEXT = MAX_POSITIONS

train.model.decoding = greedy {}
if EVAL ~= "" then
  train.eval_data = text { file = EVAL, tokenizer = borrowed_tokenizer {}, length = CONTEXT } | batch { size = 1 }
end
-- It has not been trained here, but a config needs these.
train.data  = synthetic { shape = { CONTEXT }, vocab_size = 1 } | batch { size = 1 }
train.steps = 1
