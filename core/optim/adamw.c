#include <math.h>

#include "core/optim/optimizer.h"

enum { PYTORCH, KERAS };
static const char *const epsilon_forms[] = {"pytorch", "keras", NULL};

typedef struct {
    gm_object *lr;
    double beta1, beta2, epsilon, weight_decay;
    int epsilon_form;
} adamw;

/* clang-format off */
#define ADAM_FIELDS \
    {GM_SLOT(adamw, lr, gm_kind_schedule), .def.r = 1e-3, .doc = "The learning rate."}, \
    {GM_REAL(adamw, beta1), .def.r = 0.9, .range = "[0, 1)", .doc = "Decay of the mean of the gradient."}, \
    {GM_REAL(adamw, beta2), .def.r = 0.999, .range = "[0, 1)", .doc = "Decay of the mean of its square."}, \
    {GM_REAL(adamw, epsilon), .def.r = 1e-8, .range = "[1e-37, inf)", .doc = "Added to the root of that mean."}
/* clang-format on */

static const gm_field adamw_fields[] = {
    ADAM_FIELDS,
    {GM_REAL(adamw, weight_decay), .def.r = 0.01, .range = "[0, inf)",
     .doc = "Each step shrinks the weights by this times the learning rate; 0 gives plain Adam."},
    {GM_CHOICE(adamw, epsilon_form, epsilon_forms), .def.s = "pytorch",
     .doc = "Whether epsilon is added after the root is corrected for its bias, or, as in Keras, before."},
    {0},
};

static gm_rates adamw_rates(const void *self, gm_moment now) {
    const adamw *a = self;
    double mean_bias = 1 - pow(a->beta1, (double)now.step), root_bias = sqrt(1 - pow(a->beta2, (double)now.step));
    bool keras = a->epsilon_form == KERAS;
    return (gm_rates){.lr = (float)gm_schedule_at(a->lr, now),
                      .mean_correction = (float)((keras ? root_bias : 1) / mean_bias),
                      .root_correction = (float)(keras ? 1 : 1 / root_bias)};
}

static void adamw_trace(const void *self, gm_graph *g, const char *parameter, gm_update update) {
    const adamw *a = self;
    update.state[0] = gm_optimizer_state(g, parameter, "mean", update.weight, 0);
    update.state[1] = gm_optimizer_state(g, parameter, "mean_square", update.weight, 0);
    gm_adamw_attrs attrs = {.beta1 = (float)a->beta1,
                            .beta2 = (float)a->beta2,
                            .epsilon = (float)a->epsilon,
                            .weight_decay = (float)a->weight_decay,
                            .rest1 = (float)(1 - a->beta1),
                            .rest2 = (float)(1 - a->beta2)};
    gm_update_adamw(g, update, attrs);
}

const gm_component gm_adamw = {.name = "adamw",
                               .doc = "Adam with decoupled weight decay.",
                               .kind = &gm_kind_optimizer,
                               .size = sizeof(adamw),
                               .fields = adamw_fields,
                               .methods = &(const gm_optimizer_methods){.rates = adamw_rates, .trace = adamw_trace}};

static const gm_field lazy_fields[] = {ADAM_FIELDS, {0}};

static gm_rates lazy_rates(const void *self, gm_moment now) {
    adamw a = *(const adamw *)self;
    a.epsilon_form = KERAS;
    return adamw_rates(&a, now);
}

static bool lazy_takes_sparse(const void *self) {
    (void)self;
    return true;
}

const gm_component gm_lazy_adam = {.name = "lazy_adam",
                                   .doc = "Adam that changes only the rows of an embedding that were looked up, and "
                                          "their means, as PyTorch's SparseAdam.",
                                   .kind = &gm_kind_optimizer,
                                   .size = sizeof(adamw),
                                   .fields = lazy_fields,
                                   .methods = &(const gm_optimizer_methods){
                                       .rates = lazy_rates, .trace = adamw_trace, .takes_sparse = lazy_takes_sparse}};
