-- Learns one column of any table from the others: classes or a number, from CSV or TFRecord. See docs/tables.md.
--   gimlet train configs/table.lua TABLE=my.csv LABEL=income
TABLE = REQUIRED.string
LABEL = REQUIRED.string
EVAL  = "" -- Without one, a fixed fifth of TABLE is held out.
WIDTH = 128
STEPS = 4000

local function rows(files)
  return tabular { files = files, label = LABEL, hold_out_every = EVAL == "" and 5 or 0 }
end

train.model     = table_model { body = mlp { hidden = { WIDTH, WIDTH } }, l2_weight = 15 }
train.data      = rows(TABLE) | shuffle {} | batch { size = 256 } | prefetch { batches = 16 }
train.eval_data = rows(EVAL == "" and TABLE or EVAL) | batch { size = 1024 }
train.optimizer = adamw { lr = cosine { peak = 5e-3, warmup = STEPS // 20 }, weight_decay = 0 }
train.steps     = STEPS
train.log_every = 500
