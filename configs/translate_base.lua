-- The base transformer, with the recipe of OpenNMT-tf's auto_config. It takes the four files of translate.lua.
include "translate.lua"
STEPS                  = 500000
WARMUP                 = 8000
LR                     = 2
LAYERS                 = 6
WIDTH                  = 512
HEADS                  = 8
BATCH_TOKENS           = 3072
EFFECTIVE_BATCH_TOKENS = 25000

train.model.positions      = "sinusoidal_halves"
train.model.tie_embeddings = false
train.model.head_bias      = true
train.model.head_init      = scaled_uniform { gain = 3 ^ 0.5, fan = "mean" }
layer_norm.epsilon         = 1e-3

train.optimizer = adamw {
  lr = noam { scale = LR, width = WIDTH, warmup = WARMUP },
  beta2 = 0.998, epsilon = 1e-7, epsilon_form = "keras", weight_decay = 0,
}
train.clip_norm                = 0
train.effective_batch_size     = EFFECTIVE_BATCH_TOKENS
train.eval_every               = 5000
train.checkpoint_every         = 5000
train.keep                     = 8
train.average_last_checkpoints = 8
