-- A small vision transformer on Fashion-MNIST.
--   gimlet train configs/fashion_vit.lua -o runs/vit
include "fashion_mnist.lua"
STEPS  = 6000
LAYERS = 4
HEADS  = 4
WIDTH  = 64
HIDDEN = 2 * WIDTH

train.model = classifier {
  body = vision_transformer {
    patches = patch_embedding { size = 7, overlap = 4, width = WIDTH },
    body    = transformer { layers = LAYERS },
  },
}
attention.heads     = HEADS
feed_forward.hidden = HIDDEN
train.optimizer     = adamw { lr = cosine { peak = 3e-3, warmup = STEPS // 20 }, weight_decay = 0.05 }
train.clip_norm     = 1
