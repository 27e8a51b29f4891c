-- T5's evaluation data: a file with a tab in each line, or two files whose lines go together.
EVAL        = ""
EVAL_SOURCE = ""
EVAL_TARGET = ""
PREFIX      = ""

local function named(file) return file ~= "" and file or none end

local pairs_of_text = parallel_text {
  files = named(EVAL), source = named(EVAL_SOURCE), target = named(EVAL_TARGET),
  tokenizer = borrowed_tokenizer {}, prefix = PREFIX, source_markers = "end",
}
if EVAL .. EVAL_SOURCE .. EVAL_TARGET ~= "" then
  train.eval_data = pairs_of_text | batch { size = 32, bucket_width = 5 }
end
