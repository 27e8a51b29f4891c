-- A small student learns to translate from a teacher that TEACHER_CONFIG has trained.
--   gimlet train configs/distill.lua TEACHER=runs/en-de TRAIN_SOURCE=train.en TRAIN_TARGET=train.de \
--       EVAL_SOURCE=val.en EVAL_TARGET=val.de -o runs/en-de-small
--   echo "a dog runs ." | gimlet infer runs/en-de-small/student
-- LAYERS, WIDTH, HEADS and HIDDEN describe the teacher. SOFT_WEIGHT=0 trains the student as if it had none.
TEACHER_CONFIG = "translate.lua" -- Or "translate_base.lua".
include(TEACHER_CONFIG)
TEACHER        = REQUIRED.string
STUDENT        = none -- A run or a checkpoint for the student to start from.
STUDENT_LAYERS = 1
STUDENT_WIDTH  = 64
STUDENT_HEADS  = HEADS
STUDENT_HIDDEN = 4 * STUDENT_WIDTH
TEMPERATURE    = 2
SOFT_WEIGHT    = 1
HARD_WEIGHT    = 1

aliases {
  ["model.teacher.teacher_checkpoint_path"] = "TEACHER",
  ["model.student.student_checkpoint_path"] = { to = "STUDENT", type = "string", convert = function(path)
    return path or none
  end },
  ["params.distill_temperature"] = "TEMPERATURE",
  ["params.distill_loss_rate"]   = "SOFT_WEIGHT",
  ["params.student_loss_rate"]   = "HARD_WEIGHT",
}

train.model = distill {
  teacher = TRANSLATOR, teacher_checkpoint = TEACHER,
  student = TRANSLATOR,
  temperature = TEMPERATURE, soft_weight = SOFT_WEIGHT, hard_weight = HARD_WEIGHT,
}
train.warm_start.from = STUDENT

local student = train.model.student
student.width = STUDENT_WIDTH
for _, stack in ipairs { student.encoder, student.decoder } do
  stack.layers = STUDENT_LAYERS
  stack.block.attention.heads = STUDENT_HEADS
  stack.block.feed_forward.hidden = STUDENT_HIDDEN
end
student.decoder.block.cross_attention.heads = STUDENT_HEADS
