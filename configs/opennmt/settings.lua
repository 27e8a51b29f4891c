-- Changes what translate.lua has set, by OpenNMT-tf's auto_config and by the keys that keys.lua has gathered.
local given = require "opennmt.given"
local build_optimizer = require "opennmt.optimizers"

local keys = {}
for key, value in pairs(OPENNMT) do keys[key] = value end
local function get(key, default, if_null) return given.value(keys, key, default, if_null) end

------------------------------------------------------------------------------------------------------------ auto_config

if AUTO_CONFIG then
  STEPS, WARMUP, LR = 500000, 8000, 2.0
  BATCH_TOKENS, EFFECTIVE_BATCH_TOKENS = 3072 * WORLD_SIZE, 25000
  train.effective_batch_size = EFFECTIVE_BATCH_TOKENS
  train.eval_every, train.checkpoint_every = 5000, 5000
  train.keep, train.average_last_checkpoints = 8, 8

  local optimizer = get("params.optimizer", "LazyAdam")
  for key, value in pairs {
    ["params.optimizer"]               = optimizer,
    ["params.optimizer_params"]        = optimizer:find "Adam" and { beta_1 = 0.9, beta_2 = 0.998 } or {},
    ["params.decay_type"]              = "NoamDecay",
    ["params.decay_params"]            = { model_dim = WIDTH, warmup_steps = WARMUP },
    ["params.length_penalty"]          = 0,
    ["params.maximum_decoding_length"] = 250,
    ["train.batch_type"]               = "tokens",
  } do
    if keys[key] == nil then keys[key] = value end
  end
end

------------------------------------------------------------------------------------------------------------- Tokenizers

local function sentencepiece_from(key, options, name)
  local known = { [name] = none, mode = options.mode and "none" }
  return sentencepiece { file = given.options(key, options, known)[name] }
end

-- A SentencePiece tokenizer, or nil where white space cuts the text.
local function subwords(key)
  local tokenization = get(key)
  if not tokenization then return nil end
  if type(tokenization) ~= "table" then
    given.refuse("%s: gimlet lacks files of tokenization options; write them below the key", key)
  end
  local name, options = "OpenNMTTokenizer", tokenization
  if tokenization.type then
    local parts = given.options(key, tokenization, { type = none, params = {} })
    name, options, key = parts.type, parts.params, key .. ".params"
    given.choose(key:gsub("params$", "type"), name,
                 { SpaceTokenizer = true, SentencePieceTokenizer = true, OpenNMTTokenizer = true })
  end
  if name == "SentencePieceTokenizer" then return sentencepiece_from(key, options, "model") end
  if name == "OpenNMTTokenizer" then
    local is_sentencepiece = options.mode == "none" and options.sp_model_path
    if is_sentencepiece then return sentencepiece_from(key, options, "sp_model_path") end
    if options.mode ~= "space" then
      given.refuse("%s.mode: gimlet lacks '%s'; it has space, and none with sp_model_path. Tokenize the files first",
                   key, options.mode or "conservative")
    end
  end
  given.options(key, options, { mode = options.mode })
end

local function tokenizer_of(side)
  local key = ("data.%s_vocabulary"):format(side)
  local pieces, file = subwords(("data.%s_tokenization"):format(side)), get(key)
  if pieces then ignored_keys("the SentencePiece model is the vocabulary", { key }) end
  return pieces or file and words { file = file } or TOKENIZER, pieces or file
end

local source_tokenizer, source_is_given = tokenizer_of "source"
local target_tokenizer, target_is_given = tokenizer_of "target"
local controls = given.options("data.source_sequence_controls", get("data.source_sequence_controls", {}),
                               { start = false, ["end"] = false })

local function set_tokens(text)
  local without_end, with_end = controls.start and "start" or "neither", controls.start and "both" or "end"
  text.source_markers = controls["end"] and with_end or without_end
  if not (source_is_given or target_is_given) then return end
  text.tokenizer = source_tokenizer
  if source_tokenizer == target_tokenizer then
    text.joint_vocabulary = true
  else
    text.target_tokenizer = target_tokenizer
  end
end

------------------------------------------------------------------------------------------------------------------- Data

local function unit_of(key, default)
  return given.choose(key, get(key, default), { examples = "examples", tokens = "tokens" })
end

-- A batch size is for one replica, and counts examples unless something says otherwise.
local size = get("train.batch_size", nil, 0)
local unit = unit_of("train.batch_type", size and "examples" or "tokens")
if size and size ~= 0 and unit == "tokens" then BATCH_TOKENS = size * WORLD_SIZE end
if size == 0 or (not size and unit == "examples") then
  size = "auto"
else
  size = unit == "tokens" and BATCH_TOKENS or size * WORLD_SIZE
end

local data, window = TRAIN_PAIRS, get("train.sample_buffer_size", -1, 0)
if window ~= 0 then data = data | shuffle { window = math.max(window, 0) } end
data = data | batch { size = size, unit = unit, bucket_width = unit == "examples" and 1 or 0 }
local ahead = get("train.prefetch_buffer_size", 0)
if ahead > 0 then data = data | prefetch { batches = ahead } end
train.data = data
set_tokens(train.data.parallel_text)

------------------------------------------------------------------------------------------------------------- Evaluation

if EVAL_SOURCE == "" and EVAL_TARGET == "" then
  train.eval_data, train.scorers = none, {}
  ignored_keys("there are no evaluation files", {
    "eval.batch_size", "eval.batch_type", "eval.length_bucket_width", "eval.scorers", "eval.external_evaluators",
    "eval.save_eval_predictions", "eval.steps", "eval.max_exports_to_keep",
  })
elseif EVAL_SOURCE == "" or EVAL_TARGET == "" then
  train.eval_data = none
  given.refuse("data.eval_%s_file is missing; give both evaluation files, or neither",
               EVAL_SOURCE == "" and "features" or "labels")
else
  set_tokens(train.eval_data.parallel_text)
  local batches = train.eval_data.batch
  batches.unit = unit_of("eval.batch_type", "examples")
  batches.size, batches.bucket_width = get("eval.batch_size", 32), get("eval.length_bucket_width", 5, 0)

  local key = keys["eval.scorers"] ~= nil and "eval.scorers" or "eval.external_evaluators"
  local scorers, known = {}, { bleu = bleu {}, chrf = chrf {}, ["chrf++"] = chrf { word_order = 2 } }
  for i, name in ipairs(given.list(keys, key)) do
    scorers[i] = given.choose(key, name:lower(), known)
  end
  -- Predictions are saved whenever they are scored.
  if #scorers == 0 and get "eval.save_eval_predictions" then scorers[1] = bleu {} end
  if keys[key] ~= nil or keys["eval.save_eval_predictions"] ~= nil then train.scorers = scorers end
end

--------------------------------------------------------------------------------------------------------------- Training

for _, name in ipairs { "optimizer", "optimizer_params", "decay_type", "decay_params" } do
  if keys["params." .. name] ~= nil then
    train.optimizer, train.clip_norm = build_optimizer(keys, LR)
    break
  end
end
if not get "params.decay_type" then
  ignored_keys("there is no decay_type", {
    "params.decay_params", "params.start_decay_steps", "params.decay_step_duration", "params.minimum_learning_rate",
  })
end

local LAYERS_BY_NAME = {
  encoder = "encoder", ["encoder/layers"] = "encoder/[0-9]*", ["encoder/layer_norm"] = "encoder/norm",
  decoder = "[dh]e*", -- The decoder, and the head if there is one.
  ["decoder/layers"] = "decoder/[0-9]*", ["decoder/layer_norm"] = "decoder/norm",
  ["decoder/output_layer"] = "head", examples_inputter = "*tokens",
  features_inputter = "source/tokens", labels_inputter = "target/tokens",
}
local BRANCHES = { [""] = "", ["/self_attention"] = "/attention*", ["/attention"] = "/cross_attention*",
                   ["/attention/0"] = "/cross_attention*", ["/ffn"] = "/feed_forward*" }

local function frozen_pattern(path)
  local stack, layer, rest = path:match "^(%a+)/layers/(%d+)(.*)$"
  if stack and BRANCHES[rest] then return ("%s/%d%s"):format(stack, layer + 1, BRANCHES[rest]) end
  local name = path:gsub("^examples_inputter/", ""):gsub("_inputter/embedding$", "_inputter")
  return LAYERS_BY_NAME[name] or given.refuse(
    "params.freeze_layers: gimlet lacks a layer '%s'; train.freeze takes the paths that `gimlet plan` lists", path)
end

local frozen = {}
for i, path in ipairs(given.list(keys, "params.freeze_layers")) do frozen[i] = frozen_pattern(path) end
train.freeze = frozen

--------------------------------------------------------------------------------------------------------------- Decoding

local n_best, top_k = get("params.num_hypotheses", get("infer.n_best", 1)), get("params.sampling_topk", 1)
local most, least = get("params.maximum_decoding_length", MAX_LENGTH, 250), get("params.minimum_decoding_length", 0)
if top_k == 1 then
  ignored_keys("nothing is sampled while sampling_topk is 1", { "params.sampling_temperature" })
  DECODING = beam_search { beam_width = BEAM_WIDTH, n_best = n_best == 0 and BEAM_WIDTH or n_best, max_tokens = most,
                           min_tokens = least, length_penalty = get("params.length_penalty", 1, 0) }
elseif BEAM_WIDTH > 1 or n_best > 1 then
  given.refuse "params.sampling_topk: sampling needs beam_width: 1, and gives one hypothesis"
else
  ignored_keys("sampling ranks nothing", { "params.length_penalty" })
  DECODING = sample { top_k = top_k, temperature = get("params.sampling_temperature", 1), max_tokens = most,
                      min_tokens = least }
end
