-- The base transformer, with the recipe of OpenNMT-tf's auto_config. It takes the four files of translate.lua.
include "translate.lua"
AUTO_CONFIG = true -- opennmt/settings.lua has the recipe.
LAYERS      = 6
WIDTH       = 512
HEADS       = 8
TIED        = false

encoder_decoder.positions = "sinusoidal_halves"
encoder_decoder.head_bias = true
encoder_decoder.head_init = scaled_uniform { gain = 3 ^ 0.5, fan = "mean" }
layer_norm.epsilon        = 1e-3
