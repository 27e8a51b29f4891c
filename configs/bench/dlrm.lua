-- DCNv2 with 26 tables and bags of 8 ids, where lookups and sparse updates weigh as much as the products.
include "common.lua"
STEPS = 60
ROWS  = 100000

local rows, bags = {}, {}
for t = 1, 26 do rows[t], bags[t] = ROWS, 8 end

train.model = dlrm {
  embeddings = embedding_tables { width = 32, pooling = "sum", init = random_normal { deviation = 0.05 } },
  bottom_mlp = { 64, 32 },
  interaction = multi_layer_dcn { layers = 3, rank = 64 },
  concat_dense = false,
  top_mlp = { 256, 128, 1 },
}
train.data = synthetic_ranking { vocab_sizes = rows, multi_hot_sizes = bags } | batch { size = 1024 }
train.optimizer_groups = { group { match = { "embeddings" }, optimizer = sgd { lr = 0.01 } } }
