#include "models/layers/router.h"

#include <inttypes.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/noise/op.h"
#include "core/train/model.h"
#include "core/train/tally.h"
#include "models/layers/balance.h"

const gm_kind gm_kind_router = {.name = "router", .doc = "Decides which experts of a mixture see each token."};

gm_routing gm_apply_router(gm_graph *g, const char *name, const gm_object *router, gm_val x, int64_t experts) {
    if (gm_graph_status(g) != GM_OK) return (gm_routing){0};
    gm_enter_object(g, name, router);
    gm_routing routing = ((const gm_router_methods *)router->component->methods)->route(router->self, g, x, experts);
    gm_leave(g);
    gm_blame_in_graph(g, router);
    return routing;
}

gm_val gm_rearrange_tokens(gm_graph *g, gm_val x, gm_type type) {
    gm_type have = gm_type_of(g, x);
    if (gm_graph_status(g) != GM_OK) return GM_ABSENT;
    type.dtype = GM_F32;
    type.axes[type.rank - 1] = gm_last_axis(g, x);
    if (gm_rows(&have) != gm_rows(&type)) {
        x = gm_reshape(g, x, GM_TYPE(GM_F32, {"batch", gm_rows(&have)}, gm_last_axis(g, x)));
        x = gm_slice(g, x, (gm_slice_attrs){0, 0, gm_rows(&type)});
    }
    return gm_reshape(g, x, type);
}

typedef struct {
    int64_t k, group_size, capacity, capacity_multiple;
    double capacity_factor, noise, importance_weight, load_weight, switch_weight;
    bool batch_priority, renormalize;
    gm_object *init;
} router;

static const double usual_capacity_factor = 1.25;

static const gm_field router_fields[] = {
    {GM_INT(router, k), .def.i = 2, .range = "[1, 65536]", .doc = "The number of experts that each token chooses."},
    {GM_INT(router, group_size), .range = "[0, 16777216]",
     .doc = "The tokens that share the experts' slots. It must divide those of a training batch; 0: one example's."},
    {GM_REAL(router, capacity_factor), .range = "[0, 65536]",
     .doc = "An expert has tokens * k * this / experts slots in a group, rounded up; 0: 1.25, unless capacity is set."},
    {GM_INT(router, capacity_multiple), .def.i = 1, .range = "[1, 65536]",
     .doc = "That number of slots is raised to a multiple of this."},
    {GM_INT(router, capacity), .range = "[0, inf)", .doc = "An expert's slots in a group, in place of the factor."},
    {GM_BOOL(router, batch_priority), .doc = "Serve tokens by their largest gate, and not by their position."},
    {GM_BOOL(router, renormalize), .doc = "Scale the gates of a token's choices to sum to 1."},
    {GM_REAL(router, noise), .range = "[0, 1e6]",
     .doc = "In training, the logits get normal noise with a deviation of this over the number of experts."},
    {GM_REAL(router, importance_weight), .range = "[0, 1e6]",
     .doc = "Of the loss that evens out the sums of the gates."},
    {GM_REAL(router, load_weight), .range = "[0, 1e6]",
     .doc = "Of the loss that evens out the expected numbers of tokens. It applies only where there is noise."},
    {GM_REAL(router, switch_weight), .range = "[0, 1e6]", .doc = "Of the Switch Transformer's balancing loss."},
    {GM_SLOT(router, init, gm_kind_initializer), .def.s = "scaled_uniform", .doc = "How the weights start."},
    {0},
};

static void router_check(const void *self, gm_checker *checker) {
    const router *r = self;
    if (r->capacity && r->capacity_factor > 0)
        gm_complain(checker, "capacity",
                    "capacity is %" PRId64 " and capacity_factor is %g: set one, and leave the other 0", r->capacity,
                    r->capacity_factor);
}

/* [groups, tokens, 1]. The groups keep the name of the batch, so that a mesh splits them as it does that. */
static gm_type find_groups(const router *r, gm_graph *g, gm_val x) {
    gm_type type = gm_type_of(g, x);
    const gm_pass *pass = gm_pass_of(g);
    int64_t tokens = gm_rows(&type), size = gm_rows_per_example(&type);
    /* In prediction no group holds tokens of two examples, as an answer must not depend on its batch. */
    if (r->group_size && !pass->position.id && (!pass->predicting || size % r->group_size == 0)) size = r->group_size;
    if (pass->clock.id && tokens % size != 0)
        gm_graph_fail(g, GM_E_SHAPE,
                      "group_size is %" PRId64 ", which does not divide the %" PRId64 " tokens of a batch (%" PRId64
                      " examples of %" PRId64 ")",
                      size, tokens, type.axes[0].size, gm_rows_per_example(&type));
    return GM_TYPE(GM_F32, {"batch", GM_CEIL_DIV(tokens, size)}, {"length", GM_MIN(size, tokens)}, {"route", 1});
}

/* Absent if there can be no padding. */
static gm_val mask_of_groups(gm_graph *g, gm_val x, gm_type groups) {
    gm_val mask = gm_pass_of(g)->mask;
    gm_type have = gm_type_of(g, mask), column = gm_type_of(g, x), rows = gm_without_last_axis(&column);
    column.axes[column.rank - 1] = groups.axes[2];
    if (!mask.id && gm_rows(&column) == gm_rows(&groups)) return GM_ABSENT;
    if (mask.id && !gm_type_equal(&have, &rows))
        return gm_graph_fail(g, GM_E_SHAPE, "it is given the tokens %s, but the model's mask of padding is %s",
                             gm_show_type(&rows).text, gm_show_type(&have).text);
    return gm_rearrange_tokens(g, mask.id ? gm_reshape(g, mask, column) : gm_fill(g, column, 1), groups);
}

static gm_route_attrs choose_rule(const router *r, gm_graph *g) {
    const gm_pass *pass = gm_pass_of(g);
    /* Decoding drops nothing: its tokens come a few at a time, and the text must not depend on how many. */
    return (gm_route_attrs){.k = pass->task && pass->task->k ? pass->task->k : r->k,
                            .capacity = pass->position.id ? INT64_MAX : r->capacity,
                            .multiple = r->capacity_multiple,
                            .factor = r->capacity_factor > 0 ? r->capacity_factor : usual_capacity_factor};
}

static gm_val between_0_and_1(gm_graph *g, gm_val x) { return gm_map(g, x, (gm_map_attrs){GM_MAP_CLAMP, 0, 1}); }

static void add_balancing_losses(const router *r, gm_graph *g, const gm_balance *b) {
    const struct {
        const char *name;
        double weight;
        gm_val (*trace)(gm_graph *, const gm_balance *);
    } losses[] = {{"importance_loss", r->importance_weight, gm_importance_loss},
                  {"load_loss", b->logits.id == b->noisy_logits.id ? 0 : r->load_weight, gm_load_loss},
                  {"switch_loss", r->switch_weight, gm_switch_loss}};
    gm_val total = GM_ABSENT;
    gm_val groups = b->mask.id ? gm_sum_all(g, between_0_and_1(g, gm_sum_along(g, b->mask, 1)))
                               : gm_fill(g, GM_SCALAR(GM_F32), (float)gm_type_of(g, b->logits).axes[0].size);
    for (size_t i = 0; i < GM_COUNT(losses); i++) {
        if (losses[i].weight == 0) continue;
        gm_val loss = losses[i].trace(g, b), weighted = gm_affine(g, loss, losses[i].weight, 0);
        gm_report_here(g, losses[i].name, loss, groups);
        total = total.id ? gm_add(g, total, weighted) : weighted;
    }
    if (total.id) gm_add_loss(g, "aux_loss", total, groups);
}

static void report_load(gm_graph *g, gm_val demand, gm_val filled) {
    gm_val of_experts = gm_reshape(g, gm_sum_along(g, demand, 0), GM_TYPE(GM_F32, gm_last_axis(g, demand)));
    gm_val choices = gm_sum_all(g, demand), dropped = gm_add(g, choices, gm_affine(g, gm_sum_all(g, filled), -1, 0));
    gm_report(g, "dropped", dropped, choices);
    gm_report_here(g, "dropped", dropped, choices);
    gm_report_here(g, "load", of_experts, choices);
}

static gm_routing router_route(const void *self, gm_graph *g, gm_val x, int64_t experts) {
    const router *r = self;
    gm_type groups = find_groups(r, g, x), tokens = gm_without_last_axis(&groups);
    /* This axis is not named "expert", as every rank routes its tokens among all the experts. */
    gm_axis width = gm_last_axis(g, x), choices = {"route", experts};
    gm_init init = gm_initial(r->init, (gm_fans){width.size, experts});
    gm_val logits = gm_dense(g, x, gm_declare(g, "weight", GM_TYPE(GM_F32, width, choices), init), GM_ABSENT);
    gm_balance b = {.mask = mask_of_groups(g, x, groups), .deviation = r->noise / (double)experts};
    gm_val noisy = gm_add_noise(g, logits, b.deviation);
    b.logits = gm_rearrange_tokens(g, logits, groups);
    b.noisy_logits = noisy.id == logits.id ? b.logits : gm_rearrange_tokens(g, noisy, groups);
    b.gates = gm_softmax_of(g, b.noisy_logits, false);

    gm_routes routes = gm_route(g, b.noisy_logits, r->batch_priority ? b.gates : GM_ABSENT,
                                b.mask.id ? gm_reshape(g, b.mask, tokens) : GM_ABSENT, choose_rule(r, g));
    gm_val chosen = between_0_and_1(g, gm_affine(g, gm_to_real(g, routes.places), 1, -GM_NOT_CHOSEN));
    b.last_choice = routes.last_choice;
    b.demand = gm_sum_along(g, chosen, 1);
    add_balancing_losses(r, g, &b);
    report_load(g, b.demand, routes.filled);
    return (gm_routing){routes, r->renormalize ? gm_shares_of(g, gm_multiply(g, b.gates, chosen)) : b.gates};
}

static int64_t router_k(const void *self) { return ((const router *)self)->k; }

const gm_component gm_router = {.name = "router",
                                .doc =
                                    "Sends each token to the k experts with the largest gates, while they have room.",
                                .kind = &gm_kind_router,
                                .size = sizeof(router),
                                .fields = router_fields,
                                .check = router_check,
                                .methods = &(const gm_router_methods){router_route, router_k}};
