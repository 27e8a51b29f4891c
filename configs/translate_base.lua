-- The base transformer, with the recipe of OpenNMT-tf's auto_config. It takes the four files of translate.lua.
include "translate.lua"
AUTO_CONFIG = true -- opennmt/settings.lua has the recipe.
LAYERS      = 6
WIDTH       = 512
HEADS       = 8

train.model.positions      = "sinusoidal_halves"
train.model.tie_embeddings = false
train.model.head_bias      = true
train.model.head_init      = scaled_uniform { gain = 3 ^ 0.5, fan = "mean" }
layer_norm.epsilon         = 1e-3
