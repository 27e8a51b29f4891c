#include "core/train/warm_start.h"

#include <regex.h>
#include <string.h>

#include "core/base/text.h"

const gm_kind gm_kind_warm_start = {.name = "warm_start", .doc = "Where a run's first weights come from."};

static const gm_field warm_start_fields[] = {
    {GM_CHECKPOINT(gm_warm_start, from), .optional = true,
     .doc = "A checkpoint, or a run for its newest; none: random weights. A run that resumes does not read it."},
    {GM_STRINGS(gm_warm_start, rename),
     .doc = "Rules \"MODEL=CHECKPOINT\": a regular expression for the start of a path, and its stored name."},
    {GM_STRINGS(gm_warm_start, skip),
     .doc = "Patterns of the model's parameters that start at random, and of stored ones that are left."},
    {GM_BOOL(gm_warm_start, strict), .def.b = true,
     .doc = "Any other parameter without a match, on either side, is an error; false: a warning."},
    {GM_STRINGS(gm_warm_start, new_vocabularies),
     .doc = "Columns whose tokens or classes come from the data, and not from the checkpoint."},
    {GM_BOOL(gm_warm_start, averaged), .def.b = true, .doc = "Start from the moving average, if there is one."},
    {GM_BOOL(gm_warm_start, continues),
     .doc = "Take the step and the optimizer's state too, and both sets of weights."},
    {0},
};

enum { MOST_GROUPS = 10 };

static int group_at(const char *text) {
    return text[0] == '\\' && text[1] >= '1' && text[1] <= '9' ? text[1] - '0' : 0;
}

/* On success the caller frees `pattern`. */
static gm_status compile_rule(const char *rule, regex_t *pattern, const char **replacement, gm_error *err) {
    const char *sign = strchr(rule, '=');
    if (!sign) return gm_fail(err, GM_E_CONFIG, "\"%s\" should have the form \"MODEL=CHECKPOINT\"", rule);
    gm_error text;
    gm_error_set(&text, "%.*s", (int)(sign - rule), rule);
    int code = regcomp(pattern, text.text, REG_EXTENDED);
    if (code) {
        regerror(code, pattern, text.text, sizeof text.text);
        return gm_fail(err, GM_E_CONFIG, "\"%s\" has a faulty regular expression: %s", rule, text.text);
    }
    *replacement = sign + 1;
    for (const char *at = *replacement; *at; at++) {
        if ((size_t)group_at(at) <= pattern->re_nsub) continue;
        regfree(pattern);
        return gm_fail(err, GM_E_CONFIG, "\"%s\" uses \\%c, but has no such group", rule, at[1]);
    }
    return GM_OK;
}

/* A rule takes whole parts of a path, from its start: "body/1" does not match "body/10/weight". */
static bool apply_rule(const regex_t *pattern, const char *replacement, const char *name, bool empty, gm_text *out) {
    regmatch_t groups[MOST_GROUPS];
    if (regexec(pattern, name, MOST_GROUPS, groups, 0) != 0 || groups[0].rm_so != 0) return false;
    const char *rest = name + groups[0].rm_eo;
    if (!empty && *rest && *rest != '/') return false;
    for (const char *at = replacement; *at; at += group_at(at) ? 2 : 1) {
        regmatch_t group = groups[group_at(at)];
        if (!group_at(at))
            gm_text_append(out, at, 1);
        else if (group.rm_so >= 0)
            gm_text_append(out, name + group.rm_so, (size_t)(group.rm_eo - group.rm_so));
    }
    if (*rest) gm_text_add(out, "%s%s", out->size ? "/" : "", rest + (*rest == '/'));
    return true;
}

gm_status gm_stored_name(gm_pool *pool, gm_strings rename, const char *name, const char **stored, size_t *rule,
                         gm_error *err) {
    *stored = name;
    for (*rule = 0; *rule < rename.count; ++*rule) {
        regex_t pattern;
        const char *replacement;
        GM_TRY(compile_rule(rename.items[*rule], &pattern, &replacement, err));
        gm_text text = {0};
        bool matches = apply_rule(&pattern, replacement, name, *rename.items[*rule] == '=', &text);
        if (matches) *stored = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
        gm_text_free(&text);
        regfree(&pattern);
        if (matches) break;
    }
    return *stored ? GM_OK : gm_out_of_memory(err);
}

static void check_warm_start(const void *object, gm_checker *checker) {
    const gm_warm_start *self = object;
    bool has_options = self->rename.count || self->skip.count || self->new_vocabularies.count || self->continues ||
                       !self->strict || !self->averaged;
    if (!self->from && has_options) gm_complain(checker, "from", "is not set, so the other options would do nothing");
    for (size_t i = 0; i < self->rename.count; i++) {
        regex_t pattern;
        const char *replacement;
        gm_error err;
        if (compile_rule(self->rename.items[i], &pattern, &replacement, &err) == GM_OK)
            regfree(&pattern);
        else
            gm_complain(checker, "rename", "%s", err.text);
    }
}

const gm_component gm_warm_start_component = {.name = "warm_start",
                                              .doc = "Starts a run from the weights of another, to fine-tune them.",
                                              .kind = &gm_kind_warm_start,
                                              .size = sizeof(gm_warm_start),
                                              .fields = warm_start_fields,
                                              .check = check_warm_start};
