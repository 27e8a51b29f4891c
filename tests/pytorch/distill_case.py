"""A small distillation between two encoder-decoders. make_distill_fixture.py records PyTorch's side."""

TEMPERATURE, SOFT_WEIGHT, HARD_WEIGHT, SMOOTHING = 3, 0.7, 0.4, 0.1

# The teacher has dropout, which must not act, and a sharper head than it would start with.
MODELS = f"""TEACHER = encoder_decoder {{
  width = 8, scale_embeddings = true, embedding_init = scaled_normal {{}}, positions = "sinusoidal_halves",
  dropout = 0.5, head_bias = true, head_init = scaled_normal {{ gain = 3 }},
  encoder = transformer {{ layers = 2, block = block {{ dropout = 0.5 }} }},
  decoder = transformer {{ layers = 2, block = block {{ cross_attention = attention {{}} }} }},
}}
STUDENT = encoder_decoder {{
  width = 8, scale_embeddings = true, embedding_init = scaled_normal {{}}, tie_embeddings = true,
  encoder = transformer {{ layers = 2 }},
  decoder = transformer {{ layers = 2, block = block {{ cross_attention = attention {{}} }} }},
  loss = cross_entropy {{ label_smoothing = {SMOOTHING} }},
}}
DISTILL = distill {{
  teacher = TEACHER, teacher_checkpoint = "teacher", student = STUDENT,
  temperature = {TEMPERATURE}, soft_weight = {SOFT_WEIGHT}, hard_weight = {HARD_WEIGHT},
}}
MODEL = DISTILL
train.model = MODEL
attention.heads, feed_forward.hidden, feed_forward.activation = 2, 10, "relu"
train.steps, train.log_every, train.threads = 5, 1, 1
"""
MAKE_TEACHER = ["MODEL=TEACHER", "train.seed=1", "train.steps=1", "train.optimizer=sgd{lr=0}", "-o", "teacher"]
