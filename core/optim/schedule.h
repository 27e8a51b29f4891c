/* A value that depends on the step, such as a learning rate. */
#pragma once

#include "core/config/component.h"

extern const gm_kind gm_kind_schedule;

typedef struct {
    int64_t step;    /* The update being made, from 1. */
    int64_t steps;   /* Of the whole run. */
    gm_error *fault; /* Optional: where a schedule that gives NaN says why. */
} gm_moment;

typedef struct {
    double (*at)(const void *self, gm_moment now);
} gm_schedule_methods;

double gm_schedule_at(const gm_object *schedule, gm_moment now);

extern const gm_component gm_constant, gm_cosine, gm_linear_decay, gm_exponential_decay, gm_inverse_sqrt, gm_piecewise;
extern const gm_component gm_cosine_annealing, gm_noam, gm_rsqrt_decay, gm_paced, gm_warmup_poly_decay;
