-- DLRM on Criteo's click logs, sized for a laptop; see docs/ranking.md.
--   gimlet train configs/dlrm.lua 'TRAIN=day_*.tsv' EVAL=test.csv
TRAIN    = REQUIRED.string -- A file, a pattern, or several with commas: TSV, CSV with a header, or TFRecord.
EVAL     = ""              -- The same; empty for no evaluation.
ROW_CAP  = 100000          -- The rows of each of the 26 tables. Ids are taken modulo this.
WIDTH    = 16
BATCH    = 128
PASSES   = 1               -- In a second pass, the tables start to learn rare ids by heart. 0: until STEPS.
STEPS    = 1000000000      -- The run ends with its passes, if that is sooner.
LR       = 0.002
TABLE_LR = 0.05

local function clicks(files) return criteo { files = files, row_cap = ROW_CAP } end

train.data = clicks(TRAIN) | shuffle {} | batch { size = BATCH, passes = PASSES } | prefetch { batches = 16 }
if EVAL ~= "" then train.eval_data = clicks(EVAL) | batch { size = 4096 } | prefetch {} end

train.model = dlrm {
  -- Most ids are seen once or never, so their rows start small: as noise they would drown the others.
  embeddings = embedding_tables { width = WIDTH, init = truncated_normal { deviation = 0.01 } },
  bottom_mlp = { 64, WIDTH },
  top_mlp    = { 128, 64, 1 },
}
train.optimizer        = adamw { lr = LR }
train.optimizer_groups = { group { match = { "embeddings" }, optimizer = adagrad { lr = TABLE_LR } } }
train.steps            = STEPS
train.eval_every, train.checkpoint_every = 20000, 20000
