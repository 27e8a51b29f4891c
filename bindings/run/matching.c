#include "bindings/run/matching.h"

#include <inttypes.h>
#include <string.h>

#include "bindings/run/restore.h"
#include "core/config/tree.h"
#include "core/optim/group.h"
#include "models/distill.h"

/* One of the model's parameters. */
typedef struct {
    const char *name, *stored_name;
    bool taken;
} wanted;

typedef struct {
    gm_pool *pool;
    gm_matching *m;
    GM_ARRAY(wanted) parameters;
    bool *rule_used, *skip_used, *array_used;
    size_t taken;
    gm_differences faults, skipped;
} matcher;

static bool is_skipped(matcher *s, const char *name) {
    bool skipped = false;
    for (size_t i = 0; i < s->m->rules.skip.count; i++)
        if (gm_path_matches(s->m->rules.skip.items[i], name)) skipped = s->skip_used[i] = true;
    return skipped;
}

static const gm_stored_array *find(const matcher *s, const char *folder, const char *name, const char *rest) {
    gm_error path; /* Roomier than a label. */
    gm_error_set(&path, "%s/%s%s", folder, name, rest);
    const gm_stored_array *array = gm_checkpoint_find(s->m->checkpoint, path.text);
    return array && array->is_tensor ? array : NULL;
}

static gm_status match_parameter(matcher *s, const gm_tensor *tensor, const char *name, gm_error *err) {
    wanted w = {.name = name};
    size_t rule;
    const char *own = s->m->part == GM_FOR_TEACHER ? gm_after(name, GM_TEACHER "/") : name;
    GM_TRY(gm_stored_name(s->pool, s->m->rules.rename, own, &w.stored_name, &rule, err));
    s->rule_used[rule] = true;
    const gm_stored_array *array = find(s, "params", w.stored_name, "");
    if (array) s->array_used[array - gm_checkpoint_arrays(s->m->checkpoint).items] = true;
    bool skipped = is_skipped(s, name);
    w.taken = !skipped && array && gm_type_equal(&array->type, &tensor->type);
    s->taken += w.taken;
    gm_label label = strcmp(own, w.stored_name) ? gm_format("%s (as %s)", own, w.stored_name) : gm_format("%s", own);
    if (!w.taken)
        gm_add_difference(skipped ? &s->skipped : &s->faults, label.text, array ? &array->type : NULL, &tensor->type);
    return GM_PUSH(s->pool, &s->parameters, w) ? GM_OK : gm_out_of_memory(err);
}

/* The teacher that a checkpoint may hold is no part of its model. */
static void find_unused(matcher *s) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(s->m->checkpoint);
    for (size_t i = 0; i < arrays.count; i++) {
        const char *name = gm_parameter_path(arrays.items[i].path);
        if (!name || !arrays.items[i].is_tensor || s->array_used[i] || gm_belongs_to_teacher(name)) continue;
        gm_add_difference(is_skipped(s, name) ? &s->skipped : &s->faults, name, &arrays.items[i].type, NULL);
    }
}

static gm_status check_all_used(const matcher *s, const char *field, gm_strings rules, const bool *used,
                                gm_error *err) {
    for (size_t i = 0; i < rules.count; i++)
        if (!used[i])
            return gm_blame(s->m->owner, field,
                            gm_fail(err, GM_E_CONFIG, "\"%s\" matches no parameter%s", rules.items[i],
                                    gm_show_differences(&s->faults).text),
                            err);
    return GM_OK;
}

static gm_status judge(const matcher *s, const gm_listener *listener, gm_error *err) {
    const gm_matching *m = s->m;
    const char *path = gm_checkpoint_path(m->checkpoint);
    GM_TRY(check_all_used(s, "rename", m->rules.rename, s->rule_used, err));
    GM_TRY(check_all_used(s, "skip", m->rules.skip, s->skip_used, err));
    if (!s->taken || (s->faults.count && m->rules.strict)) {
        const char *advice = m->part == GM_FOR_TEACHER ? "give the teacher the config that it was trained with"
                             : s->taken                ? "rename or skip these, or set strict = false"
                                                       : "no parameter would be taken";
        gm_error_set(err, "the model does not fit '%s'; %s:%s", path, advice, gm_show_differences(&s->faults).text);
        return gm_blame(m->owner, m->field, GM_E_SHAPE, err);
    }
    gm_tell(listener, GM_NOTE, "%s takes %zu of its %zu tensors from '%s', of step %" PRId64 "%s%s",
            m->part == GM_FOR_TEACHER ? "the teacher" : "the model", s->taken, s->parameters.count, path,
            gm_checkpoint_get_header(m->checkpoint)->step, s->skipped.count ? ", and skips:" : "",
            gm_show_differences(&s->skipped).text);
    if (s->faults.count)
        gm_tell(listener, GM_WARNING, "these have no match, so the model's start at random:%s",
                gm_show_differences(&s->faults).text);
    return GM_OK;
}

static const wanted *find_taken(const matcher *s, const char *name, size_t size) {
    for (const wanted *w = s->parameters.items; w < s->parameters.items + s->parameters.count; w++)
        if (w->taken && strlen(w->name) == size && strncmp(w->name, name, size) == 0) return w;
    return NULL;
}

/* `lacks` is set if there should have been one. */
static const gm_stored_array *source_of(const matcher *s, const gm_tensor *tensor, bool *lacks) {
    const gm_warm_start *rules = &s->m->rules;
    const char *weight = gm_parameter_path(tensor->path), *name = weight ? weight : gm_after(tensor->path, "average/");
    const char *state = gm_after(tensor->path, "optimizer/"), *last = strrchr(tensor->path, '/');
    const gm_stored_array *array = NULL;
    if (name) {
        const wanted *w = find_taken(s, name, strlen(name));
        if (w && (rules->continues ? !weight : rules->averaged)) array = find(s, "average", w->stored_name, "");
        return w && !array ? find(s, "params", w->stored_name, "") : array;
    }
    const wanted *w = state ? find_taken(s, state, (size_t)(last - state)) : NULL;
    if (!rules->continues || (state && !w)) return NULL;
    array = w ? find(s, "optimizer", w->stored_name, last) : gm_checkpoint_find(s->m->checkpoint, tensor->path);
    *lacks = !array || !gm_type_equal(&array->type, &tensor->type);
    return *lacks ? NULL : array;
}

static gm_status list_transfers(const matcher *s, gm_tensors state, const gm_listener *listener, gm_error *err) {
    const char *first_lacking = NULL;
    for (size_t i = 0; i < state.count; i++) {
        bool lacks = false;
        gm_transfer_in transfer = {state.items[i], source_of(s, state.items[i], &lacks)};
        if (transfer.array && !GM_PUSH(s->pool, &s->m->transfers, transfer)) return gm_out_of_memory(err);
        if (lacks && !first_lacking) first_lacking = state.items[i]->path;
    }
    if (first_lacking) gm_tell_of_fresh_state(listener, first_lacking);
    if (s->m->rules.averaged && !s->m->rules.continues && gm_has_moving_average(s->m->checkpoint))
        gm_tell(listener, GM_NOTE, "those weights are the checkpoint's moving average");
    return GM_OK;
}

gm_status gm_match(gm_pool *pool, gm_matching *matching, gm_tensors state, const gm_listener *listener, gm_error *err) {
    matcher s = {pool, matching, .rule_used = GM_NEW(pool, bool, matching->rules.rename.count + 1),
                 .skip_used = GM_NEW(pool, bool, matching->rules.skip.count + 1),
                 .array_used = GM_NEW(pool, bool, gm_checkpoint_arrays(matching->checkpoint).count)};
    if (!s.rule_used || !s.skip_used || !s.array_used) return gm_out_of_memory(err);
    matching->transfers.count = 0;
    for (size_t i = 0; i < state.count; i++) {
        const char *name = gm_parameter_path(state.items[i]->path);
        if (name && (matching->part == GM_FOR_ALL || gm_belongs_to_teacher(name) == (matching->part == GM_FOR_TEACHER)))
            GM_TRY(match_parameter(&s, state.items[i], name, err));
    }
    find_unused(&s);
    GM_TRY(judge(&s, listener, err));
    return list_transfers(&s, state, listener, err);
}
