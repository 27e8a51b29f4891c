#include "core/optim/optimizer.h"

typedef struct {
    gm_object *lr;
    double initial_sum, epsilon;
} adagrad;

static const gm_field adagrad_fields[] = {
    {GM_SLOT(adagrad, lr, gm_kind_schedule), .def.r = 0.01, .doc = "The learning rate."},
    {GM_REAL(adagrad, initial_sum), .range = "[0, inf)", .doc = "Where each sum of squared gradients starts."},
    {GM_REAL(adagrad, epsilon), .def.r = 1e-10, .range = "[1e-37, inf)", .doc = "Added to the root of that sum."},
    {0},
};

static gm_rates adagrad_rates(const void *self, gm_moment now) {
    return (gm_rates){.lr = (float)gm_schedule_at(((const adagrad *)self)->lr, now)};
}

static void adagrad_trace(const void *self, gm_graph *g, const char *parameter, gm_update update) {
    const adagrad *a = self;
    update.state[0] = gm_optimizer_state(g, parameter, "sum_square", update.weight, a->initial_sum);
    gm_update_adagrad(g, update, (gm_adagrad_attrs){(float)a->epsilon});
}

static bool adagrad_takes_sparse(const void *self) {
    (void)self;
    return true;
}

const gm_component gm_adagrad = {.name = "adagrad",
                                 .doc = "Divides each step by the root of the sum of squared gradients.",
                                 .kind = &gm_kind_optimizer,
                                 .size = sizeof(adagrad),
                                 .fields = adagrad_fields,
                                 .methods = &(const gm_optimizer_methods){.rates = adagrad_rates,
                                                                          .trace = adagrad_trace,
                                                                          .takes_sparse = adagrad_takes_sparse}};
