/* What a run must know of the model `distill`: where its teacher's weights come from, and which part to export. */
#pragma once

#include "core/train/model.h"

/* The teacher's parameters lie below this. The student's have the paths that they would have without a teacher. */
#define GM_TEACHER "teacher"

typedef struct {
    gm_object *teacher;
    const char *teacher_checkpoint;
    gm_object *student;
    double temperature, soft_weight, hard_weight;
} gm_distillation;

/* NULL for any other model. */
const gm_distillation *gm_distillation_of(const gm_object *model);
/* The student of a distillation; any other model itself. */
const gm_object *gm_student_of(const gm_object *model);
bool gm_belongs_to_teacher(const char *parameter);

extern const gm_component gm_distill;
