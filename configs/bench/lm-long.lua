-- The size of the smallest GPT-2, for a GPU. Its sequences are long enough for attention to show.
include "lm-wide.lua"
VOCAB   = 50304
CONTEXT = 1024
LAYERS  = 12
