-- A VGG on small colour images, where nearly all the work is convolution.
include "common.lua"

train.model = classifier {
  body = vgg { channels = { 32, 64, 128 }, layers = { 2, 2, 2 }, pooled_size = 0, hidden = { 256 }, dropout = 0 },
}
train.data = synthetic { shape = { 32, 32, 3 }, classes = 10 } | batch { size = 64 }
