/* Optimizer updates: one pass over a weight, its gradient and its state, in place. */
#pragma once

#include "core/ops/gradient.h"

/* What changes from step to step is an input, so that one plan serves the whole run. */
typedef struct {
    float lr;
    float mean_correction, root_correction; /* Adam's 1 / (1 - beta1^t) and 1 / sqrt(1 - beta2^t). */
    float renewal, shrinkage;               /* Adafactor's weight of the new squares, and its decay of the weight. */
} gm_rates;

#define GM_RATES_TYPE GM_TYPE(GM_F32, {"rates", sizeof(gm_rates) / sizeof(float)})

typedef struct {
    gm_val weight;
    gm_gradient gradient; /* When sparse it must be merged, and only its rows are updated. */
    gm_val factor;        /* A scalar that multiplies the gradient first, or GM_SKIP_UPDATE. */
    gm_val rates;
    gm_val state[2];
} gm_update;

typedef struct {
    float momentum, weight_decay;
    bool nesterov;
} gm_sgd_attrs;

typedef struct {
    float beta1, beta2, epsilon, weight_decay;
    float rest1, rest2; /* 1 - beta, taken before rounding to float, which would cost 0.999 four digits. */
} gm_adamw_attrs;

typedef struct {
    float epsilon;
} gm_adagrad_attrs;

typedef struct {
    bool descends;
} gm_assign_attrs;

/* State: the velocity, if there is momentum. */
void gm_update_sgd(gm_graph *g, gm_update update, gm_sgd_attrs attrs);
/* State: the means of the gradient and of its square. */
void gm_update_adamw(gm_graph *g, gm_update update, gm_adamw_attrs attrs);
/* State: the sum of the gradient's squares. */
void gm_update_adagrad(gm_graph *g, gm_update update, gm_adagrad_attrs attrs);

/* For a rule that other ops have worked out. The factor only decides whether the update is skipped. */
/* weight -= lr * direction */
void gm_update_along(gm_graph *g, gm_update update, gm_val direction);
/* state = x */
void gm_update_state(gm_graph *g, gm_update update, gm_val state, gm_val x);

enum { GM_UPDATE_WEIGHT, GM_UPDATE_GRADIENT, GM_UPDATE_ROWS, GM_UPDATE_FACTOR, GM_UPDATE_RATES, GM_UPDATE_STATE };

GM_DECLARE_OP(sgd);
GM_DECLARE_OP(adamw);
GM_DECLARE_OP(adagrad);
GM_DECLARE_OP(assign);
