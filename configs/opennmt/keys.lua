-- The keys of OpenNMT-tf's YAML files, for translate.lua; see docs/opennmt.md.
AUTO_CONFIG = false
OPENNMT     = {} -- The keys that were given, of those whose meaning depends on others. settings.lua applies them.

-- A key that is null is kept as `none`.
local function kept(key, type)
  return { to = "OPENNMT", type = type, convert = function(value, earlier)
    local keys = {}
    for name, other in pairs(earlier) do keys[name] = other end
    if value == nil then keys[key] = none else keys[key] = value end
    return keys
  end }
end

local KEPT = {
  string = {
    "data.source_vocabulary", "data.target_vocabulary", "params.optimizer", "params.decay_type", "train.batch_type",
    "eval.batch_type", "eval.scorers", "eval.external_evaluators", "params.freeze_layers",
  },
  integer = {
    "params.decay_step_duration", "params.start_decay_steps", "params.num_hypotheses", "params.sampling_topk",
    "params.minimum_decoding_length", "params.maximum_decoding_length", "train.batch_size", "train.sample_buffer_size",
    "train.prefetch_buffer_size", "eval.batch_size", "eval.length_bucket_width", "infer.n_best",
  },
  number = { "params.minimum_learning_rate", "params.length_penalty", "params.sampling_temperature" },
  boolean = { "eval.save_eval_predictions" },
}
for type, keys in pairs(KEPT) do
  for _, key in ipairs(keys) do aliases { [key] = kept(key, type) } end
end
for _, key in ipairs { "params.optimizer_params", "params.decay_params", "data.source_tokenization",
                       "data.target_tokenization", "data.source_sequence_controls" } do
  aliases { [key] = kept(key) }
end

-- `if_null` is what OpenNMT-tf's null amounts to; without it, null leaves a macro as it is.
local function to(target, type, if_null)
  return { to = target, type = type, convert = function(value, earlier)
    if value ~= nil then return value end
    if if_null ~= nil then return if_null end
    return earlier
  end }
end

local function files(macro)
  return { to = macro, type = "string", convert = function(names)
    return type(names) == "table" and table.concat(names, ",") or names or ""
  end }
end

local function metric(name)
  return name and (name:lower():gsub("^chrf%+%+$", "chrf_pp")) or ""
end

local function unquoted(number) return tonumber(number) or number end

local function early_stopping_hooks(given)
  if given == nil then return {} end
  if type(given) ~= "table" or not given.steps then error("expected a mapping with steps", 0) end
  for key in pairs(given) do
    if key ~= "metric" and key ~= "min_improvement" and key ~= "steps" then
      error(("it has no key '%s', only metric, min_improvement and steps"):format(key), 0)
    end
  end
  return { early_stopping { metric = metric(given.metric or "loss"), evaluations = unquoted(given.steps),
                            min_improvement = unquoted(given.min_improvement or 0) } }
end

local PAIRS, BATCH, FOR_EVER = "train.data.parallel_text.", "train.data.batch.", 1000000000

aliases {
  ["model_dir"]   = "--output-dir",
  ["auto_config"] = "AUTO_CONFIG",

  ["data.train_features_file"] = { files "TRAIN_SOURCE", kept("data.train_features_file", "string") },
  ["data.train_labels_file"]   = files "TRAIN_TARGET",
  ["data.eval_features_file"]  = files "EVAL_SOURCE",
  ["data.eval_labels_file"]    = files "EVAL_TARGET",
  ["data.train_files_weights"] = to(PAIRS .. "weights", "number", {}),

  ["params.learning_rate"]   = to("LR", "number"),
  ["params.dropout"]         = to("DROPOUT", "number"),
  ["params.label_smoothing"] = to("SMOOTHING", "number", 0.0),
  ["params.beam_width"]      = to("BEAM_WIDTH", "integer", 1),

  ["train.max_step"]                 = to("STEPS", "integer", FOR_EVER),
  ["train.effective_batch_size"]     = to("train.effective_batch_size", "integer", 0),
  ["train.maximum_features_length"]  = to(PAIRS .. "max_source_length", "integer", 0),
  ["train.maximum_labels_length"]    = to(PAIRS .. "max_target_length", "integer", 0),
  ["train.length_bucket_width"]      = to(BATCH .. "bucket_width", "integer", 0),
  ["train.batch_size_multiple"]      = to(BATCH .. "size_multiple", "integer", 1),
  ["train.pad_to_bucket_boundary"]   = to(BATCH .. "pad_to_boundary", "boolean", false),
  ["train.save_summary_steps"]       = to("train.log_every", "integer", 0),
  ["train.save_checkpoints_steps"]   = to("train.checkpoint_every", "integer", 0),
  ["train.keep_checkpoint_max"]      = to("train.keep", "integer", 0),
  ["train.moving_average_decay"]     = to("train.moving_average", "number", 0),
  ["train.average_last_checkpoints"] = to("train.average_last_checkpoints", "integer", 0),
  ["train.single_pass"] = { to = BATCH .. "passes", type = "boolean", convert = function(on) return on and 1 or 0 end },

  ["eval.steps"]               = to("train.eval_every", "integer", 0),
  ["eval.max_exports_to_keep"] = to("train.keep_exports", "integer", 0),
  ["eval.export_on_best"]      = { to = "train.export_on_best", type = "string", convert = metric },
  ["eval.early_stopping"]      = { to = "train.hooks", convert = early_stopping_hooks },

  ["infer.batch_size"]       = "--batch-size",
  ["infer.with_scores"]      = "--scores",
  ["score.with_token_level"] = "--token-scores",
}

local function lacks(what, only) return { lacks = what, only = only } end

aliases {
  ["data.example_weights"]                = lacks "weights for single examples",
  ["data.train_alignments"]               = lacks "guided alignment",
  ["data.source_embedding"]               = lacks "files of pretrained embeddings",
  ["data.target_embedding"]               = lacks "files of pretrained embeddings",
  ["data.target_sequence_controls.start"] = lacks("targets without a start token", true),
  ["data.target_sequence_controls.end"]   = lacks("targets without an end token", true),

  ["params.average_loss_in_time"]                = lacks("a loss that is divided by sentences, not tokens", true),
  ["params.regularization"]                      = lacks "l1 and l2 penalties",
  ["params.coverage_penalty"]                    = lacks("a coverage penalty", 0),
  ["params.replace_unknown_target"]              = lacks("the replacement of unknown words by attention", false),
  ["params.scheduled_sampling_type"]             = lacks("scheduled sampling", "constant"),
  ["params.scheduled_sampling_read_probability"] = lacks("scheduled sampling", 1),
  ["params.scheduled_sampling_k"]                = lacks("scheduled sampling", 0),
  ["params.guided_alignment_type"]               = lacks "guided alignment",
  ["params.guided_alignment_weight"]             = lacks("guided alignment", 1),
  ["params.decoding_noise"]                      = lacks "decoding noise",
  ["params.decoding_subword_token"]              = lacks "decoding noise",
  ["params.decoding_subword_token_is_spacer"]    = lacks "decoding noise",
  ["params.contrastive_learning"]                = lacks("contrastive learning", false),
  ["params.max_margin_eta"]                      = lacks("contrastive learning", 0.1),
  ["params.mask_loss_outliers"]                  = lacks("the masking of outliers", false),

  ["eval.export_format"]    = lacks("exports to SavedModel, TFLite and CTranslate2", "checkpoint"),
  ["infer.batch_type"]      = lacks("batches of tokens in `gimlet infer`", "examples"),
  ["infer.with_alignments"] = lacks "the output of alignments",
  ["score.with_alignments"] = lacks "the output of alignments",
}

ignored_keys("`gimlet infer` sorts its inputs by length itself, and scores in the batches that it translates in",
             { "infer.length_bucket_width", "score.length_bucket_width", "score.batch_size", "score.batch_type" })
ignored_keys("the batch size comes from the memory plan, with no trial runs",
             { "train.batch_size_autotune_scale", "train.batch_size_autotune_timeout" })
ignored_keys("every checkpoint holds its vocabularies", { "data.export_vocabulary_assets" })

-- As in OpenNMT-tf, a file may leave the evaluation out.
if OPENNMT["data.train_features_file"] then EVAL_SOURCE, EVAL_TARGET = "", "" end
