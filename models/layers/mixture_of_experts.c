#include <inttypes.h>

#include "core/ops/dispatch/op.h"
#include "core/ops/expert_product/op.h"
#include "models/layers/router.h"

typedef struct {
    int64_t experts, hidden;
    int activation;
    bool bias, same_init;
    gm_object *router, *init, *bias_init;
} mixture;

static const gm_field mixture_fields[] = {
    {GM_INT(mixture, experts), .def.i = 8, .range = "[1, 65536]", .doc = "The number of experts."},
    {GM_INT(mixture, hidden), .range = "[0, inf)",
     .doc = "The width between an expert's projections; 0: four times the input's."},
    {GM_CHOICE(mixture, activation, gm_activation_names), .def.s = "gelu", .doc = "Follows the first projection."},
    {GM_BOOL(mixture, bias), .def.b = true, .doc = "Whether the experts' projections have biases."},
    {GM_SLOT(mixture, router, gm_kind_router), .def.s = "router", .doc = "Chooses each token's experts."},
    GM_INIT_FIELDS(mixture),
    {GM_BOOL(mixture, same_init), .doc = "Start all the experts from the same values."},
    {0},
};

static void mixture_check(const void *self, gm_checker *checker) {
    const mixture *m = self;
    const gm_router_methods *methods = m->router->component->methods;
    int64_t k = methods->k ? methods->k(m->router->self) : 1;
    if (k > m->experts)
        gm_complain(checker, "experts", "each token chooses k = %" PRId64 " experts, but there are only %" PRId64, k,
                    m->experts);
}

static gm_val project(const mixture *m, gm_graph *g, const char *name, gm_val slots, const gm_routes *routes,
                      gm_axis features, gm_activation activation) {
    gm_axis experts = {"expert", m->experts}, from = gm_last_axis(g, slots);
    gm_fans fans = {from.size, features.size};
    gm_init init = gm_initial(m->init, fans), bias_init = gm_initial(m->bias_init, fans);
    gm_val (*declare)(gm_graph *, const char *, gm_type, gm_init) = m->same_init ? gm_declare_repeated : gm_declare;
    gm_enter(g, name);
    gm_val weight = declare(g, "weight", GM_TYPE(GM_F32, experts, from, features), init);
    gm_val bias = m->bias ? declare(g, "bias", GM_TYPE(GM_F32, experts, features), bias_init) : GM_ABSENT;
    gm_leave(g);
    return gm_expert_product(g, slots, routes, weight, bias, activation);
}

static gm_routing route(const mixture *m, gm_graph *g, gm_val x) {
    const gm_model_task *task = gm_pass_of(g)->task;
    if (!task || !task->router) return gm_apply_router(g, "router", m->router, x, m->experts);
    return gm_apply_router(g, gm_format("router/%s", task->name).text, task->router, x, m->experts);
}

static gm_val mixture_apply(const void *self, gm_graph *g, gm_val x) {
    const mixture *m = self;
    gm_type type = gm_type_of(g, x);
    if (type.dtype != GM_F32 || type.rank < 2)
        return gm_graph_fail(g, GM_E_SHAPE, "it needs a batch of real vectors, but is given %s",
                             gm_show_type(&type).text);
    gm_axis width = gm_last_axis(g, x), hidden = {"mlp", m->hidden ? m->hidden : 4 * width.size};
    gm_routing routing = route(m, g, x);
    const gm_routes *routes = &routing.routes;
    gm_val slots = gm_dispatch(g, gm_rearrange_tokens(g, x, gm_type_of(g, routing.gates)), routes);
    slots = project(m, g, "up", slots, routes, hidden, m->activation);
    slots = project(m, g, "down", slots, routes, width, GM_IDENTITY);
    return gm_rearrange_tokens(g, gm_combine_slots(g, slots, routes, routing.gates), type);
}

const gm_component gm_mixture_of_experts = {
    .name = "mixture_of_experts",
    .doc = "Several feed-forward layers, of which each token passes through a few. It goes in a block's feed_forward.",
    .kind = &gm_kind_layer,
    .size = sizeof(mixture),
    .fields = mixture_fields,
    .check = mixture_check,
    .methods = &(const gm_layer_methods){mixture_apply}};
