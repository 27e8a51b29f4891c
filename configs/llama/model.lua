-- A language model with no learned positions, since its blocks have rotary ones.
require "llama.block"

local function logits(self, tokens, data)
  local vocab = { "vocab", data.input.classes }
  local x = ops.embed(ops.parameter("tokens", { vocab, { "embed", self.width } }, { normal = 0.02 }), tokens)
  x = ops.apply("body", transformer { layers = self.layers, block = self.block, norm = rms_norm {} }, x)
  return ops.linear("head", x, vocab, { bias = false })
end

define {
  name = "llama",
  kind = "model",
  doc = "Predicts each next token with a stack of Llama-style blocks.",
  parameters = {
    { "width", "integer", required = true, range = "[1, inf)", doc = "The size of a token's vector." },
    { "layers", "integer", default = 4, range = "[1, 10000]", doc = "The number of blocks." },
    { "block", "layer", default = llama_block {}, doc = "Each has its own parameters." },
    { "loss", "loss", default = cross_entropy {}, doc = "Scores the logits." },
    { "decoding", "decoding", default = sample {}, may_change = true, doc = "How `infer` continues a prompt." },
  },
  objective = function(self, batch, data)
    return ops.apply("loss", self.loss, logits(self, batch.input, data), batch.target)
  end,
  predict = logits,
}
