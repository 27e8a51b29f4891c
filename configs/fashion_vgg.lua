-- A small VGG on Fashion-MNIST.
include "fashion_mnist.lua"
WIDTH, STEPS = 32, 4500

train.model = classifier {
  body = vgg {
    channels = { WIDTH, 2 * WIDTH }, layers = { 2, 2 }, pooled_size = 0, hidden = { 8 * WIDTH }, dropout = 0.3,
  },
}
train.data.batch.size = 64
train.eval_every = 0
