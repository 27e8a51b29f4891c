#include "core/ops/bag/op.h"
#include "core/optim/optimizer.h"

typedef struct {
    gm_object *lr;
    double momentum, weight_decay;
    bool nesterov;
} sgd;

static const gm_field sgd_fields[] = {
    {GM_SLOT(sgd, lr, gm_kind_schedule), .def.r = 0.01, .doc = "The learning rate."},
    {GM_REAL(sgd, momentum), .range = "[0, 1)", .doc = "The share of the velocity that is kept at each step."},
    {GM_BOOL(sgd, nesterov), .doc = "Step from where the momentum is heading."},
    {GM_REAL(sgd, weight_decay), .range = "[0, inf)", .doc = "This multiple of each weight is added to its gradient."},
    {0},
};

static void check_sgd(const void *self, gm_checker *checker) {
    const sgd *s = self;
    if (s->nesterov && s->momentum == 0) gm_complain(checker, "nesterov", "it needs a momentum above 0");
}

static gm_rates sgd_rates(const void *self, gm_moment now) {
    return (gm_rates){.lr = (float)gm_schedule_at(((const sgd *)self)->lr, now)};
}

static void sgd_trace(const void *self, gm_graph *g, const char *parameter, gm_update update) {
    const sgd *s = self;
    if (update.gradient.of_bags) { /* It is sparse, so there is neither momentum nor decay. */
        gm_descend_bags(g, update.gradient.of_bags, update.factor, update.rates);
        return;
    }
    if (s->momentum > 0) update.state[0] = gm_optimizer_state(g, parameter, "velocity", update.weight, 0);
    gm_update_sgd(g, update, (gm_sgd_attrs){(float)s->momentum, (float)s->weight_decay, s->nesterov});
}

static bool sgd_takes_sparse(const void *self) {
    const sgd *s = self;
    return s->momentum == 0 && s->weight_decay == 0;
}

const gm_component gm_sgd = {
    .name = "sgd",
    .doc = "Stochastic gradient descent, with momentum if asked.",
    .kind = &gm_kind_optimizer,
    .size = sizeof(sgd),
    .fields = sgd_fields,
    .check = check_sgd,
    .methods = &(const gm_optimizer_methods){.rates = sgd_rates, .trace = sgd_trace, .takes_sparse = sgd_takes_sparse}};
