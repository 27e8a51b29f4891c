-- A vision mixture of experts that classifies and detects at once, with adaptive expert selection.
--   gimlet train configs/multitask.lua -o runs/multitask
-- It detects in scenes composed from Fashion-MNIST, or with COCO=FOLDER in COCO's images.
DATA = "/usr/share/datasets/fashion-mnist"
COCO = ""
COCO_TRAIN, COCO_TRAIN_IMAGES = "annotations/instances_train2017.json", "train2017" -- Within that folder.
COCO_EVAL, COCO_EVAL_IMAGES = "annotations/instances_val2017.json", "val2017"

STEPS   = 4000
LAYERS  = 4
WIDTH   = 64
EXPERTS = 8
K       = 2
AES     = true
CLS_BATCH, DET_BATCH = 128, 16
DET_WEIGHT = 1
GROUP = 8 -- Images that share the experts' slots.
PATCH = COCO == "" and 8 or 16 -- For detection: the pixels along a cell, and the cells along an image.
GRID  = COCO == "" and 6 or 14

local mixture = mixture_of_experts { experts = EXPERTS, hidden = 2 * WIDTH, same_init = true,
                                     router = router { k = K } } -- Each task's own takes this one's place.
local body = shared(transformer { layers = LAYERS, other_every = 2, other_block = block { feed_forward = mixture } })
attention.heads     = 4
feed_forward.hidden = 2 * WIDTH

local function routing(tokens)
  return router { k = K, group_size = GROUP * tokens, capacity_multiple = 4,
                  noise = 1, importance_weight = 0.005, load_weight = 0.005 }
end

local function vision(output, patch, overlap)
  local patches = patch_embedding { size = patch, overlap = overlap, width = WIDTH }
  return vision_transformer { patches = patches, body = body, output = output }
end

train.model = multitask {
  body = body,
  tasks = {
    task { name = "cls", router = routing(16), model = classifier { body = vision("mean", 7, 4) } },
    task { name = "det", router = routing(GRID * GRID), weight = DET_WEIGHT,
           model = detector { body = vision("patches", PATCH, 2 * PATCH) } },
  },
}

local function garments(name)
  return idx { images = DATA .. "/" .. name .. "-images-idx3-ubyte.gz",
               labels = DATA .. "/" .. name .. "-labels-idx1-ubyte.gz" }
end

local function objects(things, annotations, images, part)
  local size = PATCH * GRID
  if COCO == "" then return things | scenes { size = size } end
  return coco { annotations = COCO .. "/" .. annotations, images = COCO .. "/" .. images, size = { size, size } } | part
end

local function tasks(name, annotations, images, part, order)
  local things = garments(name) | part
  local cls = things
  local det = objects(things, annotations, images, part) | cell_targets { size = { GRID, GRID } }
  if order then cls, det = cls | order, det | order end
  return by_task { tasks = {
    task_data { name = "cls", data = cls | batch { size = CLS_BATCH } },
    task_data { name = "det", data = det | batch { size = DET_BATCH } },
  } }
end

-- The last twelfth of the training data is held out for the selection.
train.data      = tasks("train", COCO_TRAIN, COCO_TRAIN_IMAGES, subset { to = 11 / 12 }, shuffle {})
train.eval_data = tasks("t10k", COCO_EVAL, COCO_EVAL_IMAGES, subset {})
if AES then
  local held_out = tasks("train", COCO_TRAIN, COCO_TRAIN_IMAGES, subset { from = 11 / 12 })
  train.hooks = { adaptive_experts { every = 100, patience = 250, max_k = math.min(4, EXPERTS), data = held_out } }
end

train.optimizer      = adamw { lr = cosine { peak = 3e-3, warmup = STEPS // 30 }, weight_decay = 0.05 }
train.clip_norm      = 1
train.moving_average = 0.99
train.steps          = STEPS
