#include "core/optim/group.h"

#include <fnmatch.h>

#include "core/config/tree.h"

typedef struct {
    gm_strings match;
    gm_object *optimizer;
} group;

const gm_kind gm_kind_optimizer_group = {.name = "optimizer_group",
                                         .doc = "Gives some parameters their own optimizer."};

static const gm_field group_fields[] = {
    {GM_STRINGS(group, match), .required = true, .doc = "Patterns of parameter paths, such as \"*/bias\" or \"head\"."},
    {GM_SLOT(group, optimizer, gm_kind_optimizer), .required = true, .doc = "Updates the parameters that match."},
    {0},
};

const gm_component gm_group = {.name = "group",
                               .doc = "The parameters whose paths match, unless an earlier group has them.",
                               .kind = &gm_kind_optimizer_group,
                               .size = sizeof(group),
                               .fields = group_fields};

static const group *group_at(const gm_grouping *grouping, size_t index) { return grouping->groups.items[index]->self; }

const gm_object *gm_optimizer_at(const gm_grouping *grouping, size_t index) {
    return index ? group_at(grouping, index - 1)->optimizer : grouping->optimizer;
}

bool gm_path_matches(const char *pattern, const char *parameter) {
    return fnmatch(pattern, parameter, FNM_LEADING_DIR) == 0;
}

static bool any_matches(gm_strings patterns, const char *parameter) {
    for (size_t i = 0; i < patterns.count; i++)
        if (gm_path_matches(patterns.items[i], parameter)) return true;
    return false;
}

int gm_optimizer_for(const gm_grouping *grouping, const char *parameter) {
    if (any_matches(grouping->freeze, parameter)) return GM_FROZEN;
    for (size_t i = 0; i < grouping->groups.count; i++)
        if (any_matches(group_at(grouping, i)->match, parameter)) return (int)i + 1;
    return 0;
}

static gm_status check_patterns(gm_strings patterns, gm_variable *const *parameters, size_t count, gm_error *err) {
    for (size_t p = 0; p < patterns.count; p++) {
        gm_nearest nearest = {.wanted = patterns.items[p]};
        size_t i = 0;
        for (; i < count && !gm_path_matches(patterns.items[p], parameters[i]->name); i++)
            gm_nearest_offer(&nearest, parameters[i]->name);
        if (i == count)
            return gm_fail(err, GM_E_CONFIG, "\"%s\" matches no parameter (`gimlet plan` lists them)%s",
                           patterns.items[p], gm_nearest_hint(&nearest).text);
    }
    return GM_OK;
}

static size_t count_given_to(const gm_grouping *grouping, int optimizer, gm_variable *const *parameters, size_t count) {
    size_t given = 0;
    for (size_t i = 0; i < count; i++) given += gm_optimizer_for(grouping, parameters[i]->name) == optimizer;
    return given;
}

gm_status gm_check_grouping(const gm_grouping *grouping, gm_variable *const *parameters, size_t count, gm_error *err) {
    gm_status status = check_patterns(grouping->freeze, parameters, count, err);
    if (status == GM_OK && count_given_to(grouping, GM_FROZEN, parameters, count) == count)
        status = gm_fail(err, GM_E_CONFIG, "no parameter is left to train");
    GM_TRY(gm_blame(grouping->owner, "freeze", status, err));
    for (size_t i = 0; i < grouping->groups.count; i++) {
        status = check_patterns(group_at(grouping, i)->match, parameters, count, err);
        if (status == GM_OK && count_given_to(grouping, (int)i + 1, parameters, count) == 0)
            status = gm_fail(err, GM_E_CONFIG, "every parameter that matches is frozen or in an earlier group");
        GM_TRY(gm_blame(grouping->groups.items[i], "match", status, err));
    }
    for (size_t i = 0; i < gm_optimizer_count(grouping); i++) {
        const gm_object *optimizer = gm_optimizer_at(grouping, i);
        const gm_optimizer_methods *methods = optimizer->component->methods;
        if (methods->check_parameters) GM_TRY(methods->check_parameters(optimizer->self, parameters, count, err));
    }
    return GM_OK;
}
