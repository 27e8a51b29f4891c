/* An optimizer says what its rates are at a step, and adds the nodes that update one parameter. */
#pragma once

#include "core/graph/variables.h"
#include "core/ops/update/op.h"
#include "core/optim/schedule.h"

extern const gm_kind gm_kind_optimizer;

typedef struct {
    gm_rates (*rates)(const void *self, gm_moment now);
    /* `update` lacks only its state. */
    void (*trace)(const void *self, gm_graph *g, const char *parameter, gm_update update);
    /* Optional: whether it leaves alone the rows whose gradient is zero. Only then is a gradient left sparse. */
    bool (*takes_sparse)(const void *self);
    /* Optional: a limit, if above 0, on the joint norm of the gradients of its own parameters. */
    double (*clip_norm)(const void *self);
    /* Optional: holds its settings against all the model's parameters. */
    gm_status (*check_parameters)(const void *self, gm_variable *const *parameters, size_t count, gm_error *err);
} gm_optimizer_methods;

/* A tensor in the shape of the weight, saved as "optimizer/PARAMETER/NAME". */
gm_val gm_optimizer_state(gm_graph *g, const char *parameter, const char *name, gm_val weight, double initial);
/* A small tensor of another shape, which every rank holds whole. It starts as zeros. */
gm_val gm_optimizer_summary(gm_graph *g, const char *parameter, const char *name, gm_type type);

extern const gm_component gm_sgd, gm_adamw, gm_lazy_adam, gm_adagrad, gm_adafactor;
