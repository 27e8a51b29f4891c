-- A module that builds OpenNMT-tf's optimizers and schedules, with Keras's defaults.
local given = require "opennmt.given"

-- There, accumulation makes every gradient dense, so LazyAdam is Adam.
local ADAM = {
  defaults = { beta_1 = 0.9, beta_2 = 0.999, epsilon = 1e-7, amsgrad = false, weight_decay = 0, global_clipnorm = 0 },
  build = function(lr, o)
    if o.amsgrad then given.refuse "params.optimizer_params.amsgrad: gimlet lacks AMSGrad" end
    if o.weight_decay ~= 0 then
      given.refuse("params.optimizer_params.weight_decay: gimlet lacks a decay that ignores the learning rate; "
        .. "adamw.weight_decay is multiplied by it")
    end
    return adamw { lr = lr, beta1 = o.beta_1, beta2 = o.beta_2, epsilon = o.epsilon, epsilon_form = "keras",
                   weight_decay = 0 }
  end,
}

local OPTIMIZERS = {
  Adam = ADAM,
  LazyAdam = ADAM,
  SGD = {
    defaults = { momentum = 0, nesterov = false, global_clipnorm = 0 },
    build = function(lr, o) return sgd { lr = lr, momentum = o.momentum, nesterov = o.nesterov and o.momentum > 0 } end,
  },
  Adagrad = {
    defaults = { initial_accumulator_value = 0.1, epsilon = 1e-7, global_clipnorm = 0 },
    build = function(lr, o)
      return adagrad { lr = lr, initial_sum = o.initial_accumulator_value, epsilon = o.epsilon }
    end,
  },
}

local SCHEDULES = {
  NoamDecay = {
    defaults = { model_dim = none, warmup_steps = none },
    build = function(lr, o) return noam { scale = lr, width = o.model_dim, warmup = o.warmup_steps } end,
  },
  RsqrtDecay = {
    defaults = { warmup_steps = none },
    build = function(lr, o) return rsqrt_decay { scale = lr, warmup = o.warmup_steps } end,
  },
  InvSqrtDecay = {
    defaults = { warmup_steps = none, initial_learning_rate = 0 },
    build = function(lr, o)
      return inverse_sqrt { peak = lr, warmup = o.warmup_steps, initial = o.initial_learning_rate }
    end,
  },
  CosineAnnealing = {
    defaults = { eta_min = 0, max_step = 1000000, warmup_steps = 0 },
    build = function(lr, o)
      return cosine_annealing { peak = lr, final = o.eta_min, steps = o.max_step, warmup = o.warmup_steps }
    end,
  },
  ExponentialDecay = {
    defaults = { decay_steps = none, decay_rate = none, staircase = false },
    build = function(lr, o)
      if o.staircase then return exponential_decay { peak = lr, factor = o.decay_rate, every = o.decay_steps } end
      return exponential_decay { peak = lr, factor = o.decay_rate ^ (1 / o.decay_steps) }
    end,
  },
}

local function schedule(keys, lr)
  local name = given.value(keys, "params.decay_type")
  if not name then return lr end
  local kind = given.choose("params.decay_type", name, SCHEDULES)
  local mapping = given.value(keys, "params.decay_params", {})
  local options = given.options("params.decay_params", mapping, kind.defaults, "number")
  local delay = given.value(keys, "params.start_decay_steps", 0)
  local every = given.value(keys, "params.decay_step_duration", 1)
  local minimum = given.value(keys, "params.minimum_learning_rate", 0)
  if delay == 0 and every == 1 and minimum == 0 then return kind.build(lr, options) end
  return paced { schedule = kind.build(lr, options), delay = delay, every = every, minimum = minimum }
end

-- Gives the optimizer, and the norm that gradients are clipped to.
return function(keys, lr)
  local kind = given.choose("params.optimizer", given.value(keys, "params.optimizer", "Adam"), OPTIMIZERS)
  local mapping = given.value(keys, "params.optimizer_params", {})
  local options = given.options("params.optimizer_params", mapping, kind.defaults)
  return kind.build(schedule(keys, lr), options), options.global_clipnorm
end
