-- The eleven benchmark models of HAP (Zhang et al., EuroSys 2024); see docs/zoo.md.
--   gimlet train configs/hap.lua MODEL=Rmoe DATA=wikitext-2 LAYERS=2 WIDTH=64 HEADS=4
-- A name's first letter gives the task. T: random vectors; R: WikiText-2; V: CIFAR-10.
MODEL = "Rtransformer"

local models = { "Tmlp", "Tmlp2", "Ttransformer", "Tmoe", "Rtransformer", "Rmoe", "Rswitch",
                 "Vtransformer", "Vmoe", "Vswitch", "Vvgg" }
local known = false
for _, name in ipairs(models) do known = known or name == MODEL end
assert(known, ("MODEL is '%s'; expected one of %s"):format(MODEL, table.concat(models, ", ")))
local task, design = MODEL:sub(1, 1), MODEL:sub(2)

DATA    = ""              -- The data set's folder. Without it, random data of the same shape stands in.
VOCAB   = 0               -- The vocabulary's size before padding. 0: the data's, or WikiText-2's if there is none.
PADDING = WORLD_SIZE      -- The vocabulary grows to the next multiple of this.
EXPERTS = 2 * WORLD_SIZE
BATCH   = 32 * WORLD_SIZE
LAYERS  = 12
WIDTH   = 768
HEADS   = 12
SEQLEN  = task == "V" and 64 or design == "mlp2" and WIDTH or 128
DROPOUT = 0.1
LR      = 5e-4
STEPS   = 100

for name, value in pairs { PADDING = PADDING, EXPERTS = EXPERTS, LAYERS = LAYERS, WIDTH = WIDTH, SEQLEN = SEQLEN } do
  assert(value >= 1 and value % 1 == 0, ("%s is %s; expected a whole number from 1"):format(name, value))
end

-- Weights start as in PyTorch, which gives biases the law of their weights.
local as_weights = scaled_uniform {}

---------------------------------------------------------------------------------------------------------------- Layers

local function post_norm_block(feed_forward_layer, drop_feed_forward)
  return block {
    -- Xavier's law, for the query, the key and the value as one matrix.
    attention = attention { heads = HEADS, dropout = DROPOUT,
                            init = scaled_uniform { gain = 1.5 ^ 0.5 }, output_init = scaled_uniform {} },
    feed_forward = feed_forward_layer, post_norm = true, dropout = DROPOUT, drop_feed_forward = drop_feed_forward,
  }
end

-- HAP leaves an image's class token out of the count that gives the capacity.
local function mixture(k, tokens)
  local factor = task == "V" and 1.25 * tokens / (tokens + 1) or nil
  return mixture_of_experts {
    experts = EXPERTS, activation = "relu", bias = false,
    init    = random_uniform { bound = 1 / math.sqrt(WIDTH * 4 * WIDTH) },
    router  = router { k = k, capacity_factor = factor, init = scaled_uniform { fan = "out" } },
  }
end

local choices = ({ moe = 2, switch = 1 })[design] -- How many experts a token takes, in every second layer.

local function encoder(tokens)
  return transformer {
    layers = LAYERS, norm = none,
    block  = post_norm_block(feed_forward { activation = "relu", dropout = DROPOUT, bias_init = as_weights }, true),
    other_block = choices and post_norm_block(mixture(choices, tokens), false) or none,
    other_every = choices and 2 or 0,
  }
end

local function repeated(layer) return transformer { layers = LAYERS, block = layer, norm = none } end
local function dense(activation) return mlp { hidden = { WIDTH }, activation = activation, bias_init = as_weights } end

local function vision_encoder()
  local across = 32 -- Patches in a row.
  while across * across > SEQLEN do across = across // 2 end
  if across * across ~= SEQLEN then
    print(("An image cannot be cut into SEQLEN = %d square patches, so it gets %d."):format(SEQLEN, across * across))
  end
  return vision_transformer {
    patches = patch_embedding { size = 32 // across, width = WIDTH, bias_init = as_weights },
    body    = encoder(across * across), output = "class_token", position_init = 0,
  }
end

-- VGG-19 at the default size. WIDTH scales every layer, and a stage has at most LAYERS convolutions.
local function scaled_vgg()
  local function scaled(size) return 8 * math.ceil(size * WIDTH / 768 / 8) end -- A mesh can split multiples of 8.
  local few, many = math.min(2, LAYERS), math.min(4, LAYERS)
  return vgg {
    channels = { scaled(64), scaled(128), scaled(256), scaled(512), scaled(512) },
    layers   = { few, few, many, many, many },
    hidden   = { scaled(4096), scaled(4096) }, dropout = DROPOUT,
  }
end

------------------------------------------------------------------------------------------------------ Models and data

local train_source, eval_source

if task == "T" then
  local body
  if design == "mlp" then
    body = repeated(dense "sigmoid")
  elseif design == "mlp2" then
    assert(SEQLEN == WIDTH, ("Tmlp2 squares a matrix of SEQLEN = %d by WIDTH = %d; the two must be equal")
                              :format(SEQLEN, WIDTH))
    body = repeated(sequential { layers = { dense "identity", matrix_square {}, matrix_square {} } })
  else
    body = encoder(SEQLEN)
  end
  train.model  = output_sum { body = body }
  train_source = synthetic { shape = { SEQLEN, WIDTH }, axes = { "length", "embed" }, high = 1 / 6, examples = BATCH }

elseif task == "R" then
  train.model = language_model {
    width = WIDTH, body = encoder(SEQLEN), positions = "sinusoidal", scale_embeddings = true,
    embedding_init = random_normal { deviation = 1 }, head_bias = true, head_bias_init = as_weights,
  }
  if DATA ~= "" then
    train_source = corpus { folder = DATA, length = SEQLEN, vocab_size = VOCAB, vocab_multiple = PADDING }
    eval_source  = corpus { folder = DATA, length = SEQLEN, split = "valid" }
  else
    local padded = ((VOCAB ~= 0 and VOCAB or 33278) // PADDING + 1) * PADDING
    train_source = synthetic { shape = { SEQLEN }, vocab_size = padded, examples = BATCH }
  end

else
  train.model = design == "vgg" and classifier { body = scaled_vgg(), head_init = random_normal { deviation = 0.01 } }
                                 or classifier { body = vision_encoder(), head_bias_init = as_weights }
  if DATA ~= "" then
    train_source = cifar10 { folder = DATA }
    eval_source  = cifar10 { folder = DATA, split = "test" }
  else
    train_source = synthetic { shape = { 32, 32, 3 }, classes = 10, examples = BATCH }
  end
end

if task ~= "T" then
  if DATA == "" then print "DATA is not set, so one random batch stands in for the training and evaluation data." end
  train.eval_data = (eval_source or train_source) | batch { size = BATCH }
end
train.data = train_source | batch { size = BATCH }

-------------------------------------------------------------------------------------------------------------- The loop

train.optimizer   = adamw { lr = LR, weight_decay = 0 }
train.clip_norm   = 0.5
train.steps       = STEPS
train.log_every   = 10
train.timed_steps = 50
if choices then train.mesh.rules.additional = { "expert=data" } end
