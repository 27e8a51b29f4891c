/* Checks a call of an op by name against the table. */
#include <math.h>
#include <string.h>

#include "core/config/schema.h"
#include "models/named_ops.h"

/* NULL if there is none. */
static const gm_named_op *find_named_op(const char *name) {
    for (const gm_named_op *op = gm_named_ops; op->name; op++)
        if (strcmp(op->name, name) == 0) return op;
    return NULL;
}

static gm_status take_operands(const gm_named_op *op, gm_op_arguments arguments, gm_op_use *use, gm_error *err) {
    size_t most = 0;
    for (; op->operands[most]; most++) {
        if (most < arguments.operand_count) use->in[most] = arguments.operands[most];
        if (!use->in[most].id && !strchr(op->operands[most], '?'))
            return gm_fail(err, GM_E_SHAPE, "the operand '%s' is missing", op->operands[most]);
    }
    if (arguments.operand_count <= most) return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "it takes %zu operand%s, but got %zu", most, most == 1 ? "" : "s",
                   arguments.operand_count);
}

static bool admits(const gm_field *option, double value) {
    if (option->type == GM_FIELD_BOOL) return value == 0 || value == 1;
    return gm_field_admits(option, value) && (option->type == GM_FIELD_REAL || value == floor(value));
}

static double default_of(const gm_field *option) {
    if (option->required) return NAN;
    return option->type == GM_FIELD_BOOL  ? option->def.b
           : option->type == GM_FIELD_INT ? (double)option->def.i
                                          : option->def.r;
}

static gm_status take_options(const gm_named_op *op, gm_op_arguments arguments, gm_op_use *use, gm_error *err) {
    const gm_component schema = {.name = "it", .fields = op->options};
    size_t count = gm_field_count(&schema);
    for (size_t i = 0; i < count; i++) use->options[i] = default_of(&op->options[i]);
    for (size_t i = 0; i < arguments.option_count; i++) {
        gm_op_option given = arguments.options[i];
        int index = gm_find_field(&schema, given.name);
        if (index < 0) return gm_fail(err, GM_E_SHAPE, "%s", gm_no_such_field(&schema, given.name).text);
        if (!admits(&op->options[index], given.value))
            return gm_fail(err, GM_E_SHAPE, "%s takes %s, but got %s", given.name,
                           gm_describe_field(&op->options[index]).text, gm_show_real(given.value).text);
        use->options[index] = given.value;
    }
    for (size_t i = 0; i < count; i++)
        if (isnan(use->options[i]))
            return gm_fail(err, GM_E_SHAPE, "%s is required; it takes %s", op->options[i].name,
                           gm_describe_field(&op->options[i]).text);
    return GM_OK;
}

static void refuse_name(gm_graph *g, const char *name) {
    gm_nearest search = {.wanted = name};
    for (const gm_named_op *op = gm_named_ops; op->name; op++) gm_nearest_offer(&search, op->name);
    gm_graph_fail(g, GM_E_SHAPE, "there is no op '%s'%s", name, gm_nearest_hint(&search).text);
}

gm_op_results gm_call_named_op(gm_graph *g, const char *name, gm_op_arguments arguments) {
    const gm_named_op *op = find_named_op(name);
    if (!op) refuse_name(g, name);
    if (!op || gm_graph_status(g) != GM_OK) return (gm_op_results){0};
    gm_op_use use = {.g = g, .variant = op->variant};
    gm_error fault;
    gm_status status = take_operands(op, arguments, &use, &fault);
    if (status == GM_OK) status = take_options(op, arguments, &use, &fault);
    if (status != GM_OK) gm_graph_fail(g, status, "%s", fault.text);
    if (status == GM_OK) use.results.values[0] = op->trace(&use);
    gm_error *err = gm_graph_error(g);
    if (!err) return use.results;
    /* The message may start with the name of an inner op, which the user never wrote. */
    size_t inner = strspn(err->text, "abcdefghijklmnopqrstuvwxyz_");
    gm_error_set(err, "%s: %s", name, err->text + (err->text[inner] == ':' && inner ? inner + 2 : 0));
    return (gm_op_results){0};
}
