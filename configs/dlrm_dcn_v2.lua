-- DLRM-DCNv2 on Criteo's terabyte of clicks, as TensorFlow's Model Garden trains it; see docs/ranking.md.
--   gimlet plan  configs/dlrm_dcn_v2.lua --ranks 8
--   gimlet train configs/dlrm_dcn_v2.lua ROW_CAP=100000 --params_override=params.yaml --model_dir=runs/dcn
TRAIN, EVAL = "criteo/train/day_*/*", "criteo/eval/day_*/*"
TFRECORD    = false  -- true: nothing else is accepted. false: each file's format is found out.
SYNTHETIC   = false
MODE        = "train_and_eval"
ROW_CAP     = 0      -- If above 0, no table has more rows. In full they take 97 GiB.

DENSE_FEATURES  = 13
VOCAB_SIZES     = { 40000000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 40000000, 3067956, 405282, 10, 2209, 11938,
                    155, 4, 976, 14, 40000000, 40000000, 40000000, 590152, 12973, 108, 36 }
MULTI_HOT       = true
MULTI_HOT_SIZES = { 3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1 }

WIDTH        = 128   -- Of every table, or a list with one for each.
BOTTOM_MLP   = { 512, 256, 128 }
TOP_MLP      = { 1024, 1024, 512, 256, 1 }
INTERACTION  = "multi_layer_dcn"
CONCAT_DENSE = false
DCN_LAYERS, DCN_RANK, DCN_BIAS = 3, 512, true

-- Every table is split over the ranks or, by size, only those with more rows than this; -1: none.
SPLIT_BY_SIZE, SPLIT_ABOVE = true, 50000

BATCH, EVAL_BATCH = 16384, 16384
STEPS             = 256054
EVAL_EVERY        = 1000
EVAL_STEPS        = 1000  -- Batches in an evaluation; -1: all.
CHECKPOINT_EVERY  = 10000 -- 0: none is written, not even at the end.

-- A learning rate is that for a batch of 2048. The other weights follow a schedule only with SGD.
TABLE_OPTIMIZER, DENSE_OPTIMIZER = "SGD", "Adam"
LR, WARMUP, DECAY_START, DECAY_STEPS, DECAY_POWER = 30.0, 8000, 150000, 136054, 1.6
DENSE_LR, DENSE_WARMUP, DENSE_DECAY_START, DENSE_DECAY_STEPS, DENSE_DECAY_POWER = 1.25, 0, 70000, 30000, 2.0

------------------------------------------------------------------------------------------------ The Model Garden's keys

local function as_given(value) return value end

aliases {
  ["runtime.mixed_precision_dtype"] = { to = "train.precision", convert = function(name)
    local known = { mixed_bfloat16 = "bf16", bfloat16 = "bf16", mixed_float16 = "fp16", float16 = "fp16" }
    return known[name] or (name == none or name == nil or name == "float32") and "fp32" or name
  end },
  ["task.use_synthetic_data"]                = "SYNTHETIC",
  ["task.use_tf_record_reader"]              = "TFRECORD",
  ["task.train_data.input_path"]             = "TRAIN",
  ["task.train_data.global_batch_size"]      = "BATCH",
  ["task.validation_data.input_path"]        = "EVAL",
  ["task.validation_data.global_batch_size"] = "EVAL_BATCH",
  ["task.model.num_dense_features"]          = "DENSE_FEATURES",
  ["task.model.vocab_sizes"]                 = "VOCAB_SIZES",
  ["task.model.use_multi_hot"]               = "MULTI_HOT",
  ["task.model.multi_hot_sizes"]             = "MULTI_HOT_SIZES",
  ["task.model.embedding_dim"]               = { to = "WIDTH", convert = as_given },
  ["task.model.bottom_mlp"]                  = "BOTTOM_MLP",
  ["task.model.top_mlp"]                     = "TOP_MLP",
  ["task.model.interaction"]                 = "INTERACTION",
  ["task.model.dcn_num_layers"]              = "DCN_LAYERS",
  ["task.model.dcn_low_rank_dim"]            = "DCN_RANK",
  ["task.model.dcn_use_bias"]                = "DCN_BIAS",
  ["task.model.concat_dense"]                = "CONCAT_DENSE",
  ["task.model.use_partial_tpu_embedding"]   = "SPLIT_BY_SIZE",
  ["task.model.size_threshold"]              = "SPLIT_ABOVE",
  ["trainer.train_steps"]                    = "STEPS",
  ["trainer.validation_interval"]            = "EVAL_EVERY",
  ["trainer.validation_steps"]               = "EVAL_STEPS",
  ["trainer.checkpoint_interval"]            = "CHECKPOINT_EVERY",

  ["trainer.optimizer_config.embedding_optimizer"]                = "TABLE_OPTIMIZER",
  ["trainer.optimizer_config.lr_config.learning_rate"]            = "LR",
  ["trainer.optimizer_config.lr_config.warmup_steps"]             = "WARMUP",
  ["trainer.optimizer_config.lr_config.decay_start_steps"]        = "DECAY_START",
  ["trainer.optimizer_config.lr_config.decay_steps"]              = "DECAY_STEPS",
  ["trainer.optimizer_config.lr_config.decay_exp"]                = "DECAY_POWER",
  ["trainer.optimizer_config.dense_optimizer"]                    = "DENSE_OPTIMIZER",
  ["trainer.optimizer_config.dense_sgd_config.learning_rate"]     = "DENSE_LR",
  ["trainer.optimizer_config.dense_sgd_config.warmup_steps"]      = "DENSE_WARMUP",
  ["trainer.optimizer_config.dense_sgd_config.decay_start_steps"] = "DENSE_DECAY_START",
  ["trainer.optimizer_config.dense_sgd_config.decay_steps"]       = "DENSE_DECAY_STEPS",
  ["trainer.optimizer_config.dense_sgd_config.decay_exp"]         = "DENSE_DECAY_POWER",
}
local function counts(value)
  for _, count in ipairs(type(value) == "table" and #value > 0 and value or { value }) do
    assert(type(count) == "number" and count >= 1 and count % 1 == 0, "expected a count above 0, or a list of those")
  end
end
ignored_keys("they steer TensorFlow on a TPU; here train.device chooses the back end, and no id is dropped", {
  "runtime.distribution_strategy", "runtime.tpu", "task.model.max_ids_per_chip_per_sample",
  "task.model.initialize_tables_on_host", "trainer.use_orbit", "trainer.pipeline_sparse_and_dense_execution",
  ["task.model.max_ids_per_table"] = counts, ["task.model.max_unique_ids_per_table"] = counts,
})

local function choose(macro, name, choices)
  local names = {}
  for known, choice in pairs(choices) do
    if known:lower() == name:lower() then return choice end
    names[#names + 1] = known
  end
  error(("%s is '%s'; expected one of %s"):format(macro, name, table.concat(names, ", ")), 2)
end

------------------------------------------------------------------------------------------------------------------- Data

local capped = {}
for i, size in ipairs(VOCAB_SIZES) do capped[i] = ROW_CAP > 0 and math.min(size, ROW_CAP) or size end
local bags = ({ [true] = MULTI_HOT_SIZES, [false] = {} })[MULTI_HOT]

local function source(files, examples)
  local real = criteo { files = files, format = TFRECORD and "tfrecord" or "auto", row_cap = ROW_CAP,
                        dense_features = DENSE_FEATURES, vocab_sizes = VOCAB_SIZES, multi_hot_sizes = bags }
  if not SYNTHETIC then return real end
  return synthetic_ranking { examples = examples,
                             dense_features = DENSE_FEATURES, vocab_sizes = capped, multi_hot_sizes = bags }
end

assert(EVAL_STEPS == -1 or EVAL_STEPS > 0, "EVAL_STEPS is a number of batches above 0, or -1 for all")
local eval_count = math.max(EVAL_STEPS, 0) * EVAL_BATCH
local eval_data = source(EVAL, math.max(eval_count, EVAL_BATCH)) | subset { max_examples = eval_count }
  | batch { size = EVAL_BATCH } | prefetch {}
train.data = source(TRAIN, 1 << 40) | batch { size = BATCH } | prefetch {}
if MODE ~= "train" then train.eval_data = eval_data end

------------------------------------------------------------------------------------------------------------------ Model

local above = SPLIT_ABOVE < 0 and math.maxinteger or SPLIT_ABOVE
train.model = dlrm {
  embeddings = embedding_tables { [type(WIDTH) == "number" and "width" or "widths"] = WIDTH,
                                  split_above = SPLIT_BY_SIZE and above or 0 },
  interaction = choose("INTERACTION", INTERACTION, {
    dot = dot {}, cross = cross {},
    multi_layer_dcn = multi_layer_dcn { layers = DCN_LAYERS, rank = DCN_RANK, bias = DCN_BIAS },
  }),
  bottom_mlp = BOTTOM_MLP, top_mlp = TOP_MLP, concat_dense = CONCAT_DENSE,
}

--------------------------------------------------------------------------------------------------------------- Training

local function schedule(lr, warmup, start, steps, power)
  return warmup_poly_decay { peak = lr * BATCH / 2048, warmup = warmup, minimum = 0.01,
                             decay_start = start, decay_steps = steps, power = power }
end
local function keras_adagrad(lr) return adagrad { lr = lr, initial_sum = 0.1, epsilon = 1e-7 } end

local lr = schedule(LR, WARMUP, DECAY_START, DECAY_STEPS, DECAY_POWER)
train.optimizer_groups = { group {
  match = { "embeddings" },
  optimizer = choose("TABLE_OPTIMIZER", TABLE_OPTIMIZER, {
    SGD = sgd { lr = lr }, Adagrad = keras_adagrad(lr), Adam = lazy_adam { lr = lr, epsilon = 1e-7 },
  }),
} }
train.optimizer = choose("DENSE_OPTIMIZER", DENSE_OPTIMIZER, {
  SGD = sgd { lr = schedule(DENSE_LR, DENSE_WARMUP, DENSE_DECAY_START, DENSE_DECAY_STEPS, DENSE_DECAY_POWER) },
  Adagrad = keras_adagrad(1e-3),
  Adam = adamw { lr = 1e-3, epsilon = 1e-7, epsilon_form = "keras", weight_decay = 0 },
})

train.steps, train.eval_every = STEPS, EVAL_EVERY
train.checkpoint_every, train.save = CHECKPOINT_EVERY, CHECKPOINT_EVERY > 0
