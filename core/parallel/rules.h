/* The components that give a mesh its rules. */
#pragma once

#include "core/base/text.h"
#include "core/config/tree.h"
#include "core/parallel/mesh.h"

extern const gm_kind gm_kind_rules;
extern const gm_component gm_standard_rules, gm_custom_rules;

/* The rules of an object of that kind, in order, and the field that holds those which the user wrote. */
typedef struct {
    gm_rules rules;
    const char *field;
} gm_rule_list;

gm_status gm_list_rules(gm_pool *pool, const gm_object *object, gm_rule_list *list, gm_error *err);
/* Whether the standard rules have one for this name. */
bool gm_is_standard_axis(const char *name);
/* "embed=data" */
gm_label gm_show_rule(gm_rule rule);
