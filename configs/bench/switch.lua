-- A transformer whose every second feed-forward layer is a mixture of experts, with one expert for each token.
include "lm-tiny.lua"
STEPS   = 20
VOCAB   = 4096
CONTEXT = 128
WIDTH   = 128

transformer.other_every = 2
transformer.other_block = block {
  attention    = attention { heads = HEADS },
  feed_forward = mixture_of_experts { experts = 8, bias = false, router = router { k = 1 } },
  dropout      = 0.1,
}
