#include "core/parallel/rules.h"

#include <string.h>

#include "core/config/axis_choice.h"

typedef struct {
    int64_t activation_dims, parameter_dims;
    gm_strings additional;
} standard_rules;

typedef struct {
    gm_strings list;
} custom_rules;

const gm_kind gm_kind_rules = {.name = "rules", .doc = "Says which axes of tensors are split over the mesh."};

static const char *axis_name(gm_mesh_axis axis) { return axis == GM_NO_MESH_AXIS ? "none" : gm_mesh_axis_names[axis]; }

gm_label gm_show_rule(gm_rule rule) { return gm_format("%s=%s", rule.name, axis_name(rule.axis)); }

enum { MOST_STANDARD_RULES = 16 };

static size_t list_standard(const standard_rules *s, gm_rule *rules) {
    static const char *const whole[] = {"relpos_buckets", "abspos_buckets", "length",
                                        "layers",         "stack",          "mlp_activations"};
    size_t count = 0;
    rules[count++] = (gm_rule){"batch", GM_MESH_DATA};
    rules[count++] = (gm_rule){"vocab", GM_MESH_MODEL};
    if (s->activation_dims == 1 && s->parameter_dims == 1) rules[count++] = (gm_rule){"embed", GM_NO_MESH_AXIS};
    rules[count++] = (gm_rule){"mlp", GM_MESH_MODEL};
    rules[count++] = (gm_rule){"heads", GM_MESH_MODEL};
    rules[count++] = (gm_rule){"kv", GM_NO_MESH_AXIS};
    rules[count++] = (gm_rule){"joined_kv", GM_MESH_MODEL};
    if (s->activation_dims == 2) rules[count++] = (gm_rule){"embed", GM_MESH_MODEL};
    if (s->parameter_dims == 2) rules[count++] = (gm_rule){"embed", GM_MESH_DATA};
    for (size_t i = 0; i < GM_COUNT(whole); i++) rules[count++] = (gm_rule){whole[i], GM_NO_MESH_AXIS};
    rules[count++] = (gm_rule){"table_rows", GM_MESH_DATA};
    rules[count++] = (gm_rule){"table_columns", GM_MESH_MODEL};
    return count;
}

bool gm_is_standard_axis(const char *name) {
    gm_rule rules[MOST_STANDARD_RULES];
    for (size_t i = list_standard(&(standard_rules){.activation_dims = 1, .parameter_dims = 1}, rules); i-- > 0;)
        if (strcmp(rules[i].name, name) == 0) return true;
    return false;
}

static gm_status add_rule(gm_pool *pool, const char *text, gm_rule *rules, size_t count, gm_error *err) {
    static const char *const targets[] = {"none", "data", "model", NULL};
    gm_rule *rule = &rules[count];
    int target;
    GM_TRY(gm_read_axis_choice(pool, text, targets, &rule->name, &target, err));
    rule->axis = (gm_mesh_axis)(GM_NO_MESH_AXIS + target);
    for (const gm_rule *earlier = rules; earlier < rule; earlier++)
        if (strcmp(earlier->name, rule->name) == 0 && (earlier->axis == GM_NO_MESH_AXIS || earlier->axis == rule->axis))
            return gm_fail(err, GM_E_CONFIG, "\"%s\" can never apply, as \"%s\" comes before it", text,
                           gm_show_rule(*earlier).text);
    return GM_OK;
}

static gm_status list_rules(gm_pool *pool, const gm_object *object, gm_rule_list *list, gm_error *err) {
    bool standard = object->component == &gm_standard_rules;
    gm_strings texts =
        standard ? ((const standard_rules *)object->self)->additional : ((const custom_rules *)object->self)->list;
    gm_rule *rules = GM_NEW(pool, gm_rule, MOST_STANDARD_RULES + texts.count);
    *list = (gm_rule_list){{rules, 0}, standard ? "additional" : "list"};
    if (!rules) return gm_out_of_memory(err);
    if (standard) list->rules.count = list_standard(object->self, rules);
    for (size_t i = 0; i < texts.count; i++) GM_TRY(add_rule(pool, texts.items[i], rules, list->rules.count++, err));
    return GM_OK;
}

gm_status gm_list_rules(gm_pool *pool, const gm_object *object, gm_rule_list *list, gm_error *err) {
    gm_status status = list_rules(pool, object, list, err);
    return gm_blame(object, list->field, status, err);
}

static void check_rules(const void *self, gm_checker *checker) {
    (void)self;
    gm_pool pool = {0};
    gm_rule_list list;
    gm_error err;
    if (list_rules(&pool, checker->object, &list, &err) != GM_OK) gm_complain(checker, list.field, "%s", err.text);
    gm_pool_free(&pool);
}

static const gm_field standard_fields[] = {
    {GM_INT(standard_rules, activation_dims), .def.i = 1, .range = "[1, 2]",
     .doc = "With 2, the embed axis of activations is split along model too."},
    {GM_INT(standard_rules, parameter_dims), .def.i = 1, .range = "[1, 2]",
     .doc = "With 2, the embed axis of parameters and their state is split along data: full sharding."},
    {GM_STRINGS(standard_rules, additional), .doc = "Rules that follow the standard ones, such as \"expert=data\"."},
    {0},
};

const gm_component gm_standard_rules = {.name = "standard_rules",
                                        .doc = "T5X's rule sets: the batch is split along data, and heads, mlp and "
                                               "vocab along model. Large embedding tables are split along both.",
                                        .kind = &gm_kind_rules,
                                        .size = sizeof(standard_rules),
                                        .fields = standard_fields,
                                        .check = check_rules};

static const gm_field custom_fields[] = {
    {GM_STRINGS(custom_rules, list), .required = true,
     .doc = "The rules in order, each \"NAME=data\", \"NAME=model\" or \"NAME=none\"."},
    {0},
};

const gm_component gm_custom_rules = {.name = "custom_rules",
                                      .doc = "Only the rules that are listed.",
                                      .kind = &gm_kind_rules,
                                      .size = sizeof(custom_rules),
                                      .fields = custom_fields,
                                      .check = check_rules};
