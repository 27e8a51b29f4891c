#include "bindings/sweep/draft.h"

#include <string.h>

#include "bindings/run/stored.h"
#include "core/base/json.h"
#include "core/config/print.h"
#include "core/config/schema.h"

gm_status gm_read_sources(gm_study *study, gm_error *err) {
    gm_experiment_request request = {.files = study->request->files, .unresolved = true, .keeps_faulty = true};
    gm_strings words = study->request->spaces;
    request.overrides.items = GM_NEW(&study->pool, const char *, words.count);
    if (!request.overrides.items) return gm_out_of_memory(err);
    for (size_t i = 0; i < words.count; i++)
        if (gm_after(words.items[i], GM_GIN_SEARCH_PATHS))
            request.overrides.items[request.overrides.count++] = words.items[i];
    gm_experiment *experiment;
    gm_status status = gm_load_experiment(request, &experiment, err);
    if (!experiment) return status;
    /* Once the files could be read and run, overrides may yet mend their faults. */
    const gm_program *program = gm_experiment_program(experiment);
    if (program->statements.count || program->macros.count || program->incomplete) status = GM_OK;
    study->sources = gm_experiment_sources(experiment);
    json_object_del(study->sources, "world_size"); /* Each trial has its own. */
    gm_experiment_free(experiment);
    return study->sources ? status : gm_out_of_memory(err);
}

gm_status gm_draft_at(const gm_study *study, const double *positions, gm_draft *draft, gm_error *err) {
    for (size_t i = 0; i < study->spaces.count; i++) {
        const gm_space *space = &study->spaces.items[i];
        for (size_t name = 0; name < space->names.count; name++) {
            gm_setting setting = {gm_override_at(&draft->pool, space, name, positions[i]), .swept = gm_is_swept(space)};
            if (!setting.text || !GM_PUSH(&draft->pool, &draft->settings, setting)) return gm_out_of_memory(err);
        }
    }
    return GM_OK;
}

void gm_draft_free(gm_draft *draft) {
    gm_experiment_free(draft->experiment);
    gm_pool_free(&draft->pool);
    *draft = (gm_draft){0};
}

gm_strings gm_draft_arguments(gm_pool *pool, const gm_draft *draft) {
    gm_strings arguments = {.items = GM_NEW(pool, const char *, draft->settings.count)};
    for (size_t i = 0; i < draft->settings.count && arguments.items; i++) {
        if (draft->settings.items[i].dropped) continue;
        arguments.items[arguments.count] = gm_pool_string(pool, draft->settings.items[i].text);
        if (!arguments.items[arguments.count++]) return (gm_strings){0};
    }
    return arguments;
}

const char *gm_draft_label(gm_pool *pool, const gm_draft *draft) {
    gm_text text = {0};
    for (size_t i = 0; i < draft->settings.count; i++) {
        const gm_setting *setting = &draft->settings.items[i];
        if (setting->swept && !setting->dropped) gm_text_add(&text, "%s%s", text.size ? " " : "", setting->text);
    }
    const char *label = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
    gm_text_free(&text);
    return label;
}

/* Finding an override in the experiment. */

static bool is_at(gm_place place, const gm_setting *setting) {
    return place.file && place.line == 0 && strcmp(place.file, setting->text) == 0;
}

static const gm_macro *find_macro(const gm_program *program, const gm_setting *setting) {
    for (size_t i = 0; i < program->macros.count; i++)
        for (size_t j = 0; j < program->macros.items[i].assignments.count; j++)
            if (is_at(program->macros.items[i].assignments.items[j].place, setting)) return &program->macros.items[i];
    return NULL;
}

static const gm_statement *find_statement(const gm_program *program, const gm_setting *setting) {
    for (size_t i = program->statements.count; i-- > 0;)
        if (is_at(program->statements.items[i].place, setting)) return &program->statements.items[i];
    return NULL;
}

const gm_macro *gm_macro_set_by(const gm_draft *draft, const gm_setting *setting) {
    const gm_macro *macro = find_macro(gm_experiment_program(draft->experiment), setting);
    return macro && macro->read ? macro : NULL;
}

const gm_field *gm_field_set_by(const gm_draft *draft, const gm_setting *setting) {
    const gm_statement *statement = find_statement(gm_experiment_program(draft->experiment), setting);
    const gm_resolution *resolution = gm_experiment_resolution(draft->experiment);
    for (size_t i = 0; statement && i < resolution->contests.count; i++) {
        gm_claims claims = resolution->contests.items[i].claims;
        for (size_t j = 0; j < claims.count; j++)
            if (claims.items[j].statement == statement && claims.items[j].verdict == GM_CLAIM_WINS)
                return resolution->contests.items[i].field;
    }
    return NULL;
}

/* Loading. */

static gm_status load(const gm_study *study, gm_draft *draft, const gm_listener *listener, gm_error *err) {
    gm_experiment_free(draft->experiment);
    draft->experiment = NULL;
    gm_experiment_request request = {.sources = study->sources,
                                     .overrides = gm_draft_arguments(&draft->pool, draft),
                                     .listener = listener,
                                     .keeps_faulty = true};
    return request.overrides.items ? gm_load_experiment(request, &draft->experiment, err) : gm_out_of_memory(err);
}

gm_status gm_draft_probe(const gm_study *study, gm_draft *draft, gm_error *err) {
    gm_status status = load(study, draft, NULL, err);
    return draft->experiment ? GM_OK : status;
}

/* The line of `messages` that is about the setting. */
static const char *message_about(gm_draft *draft, const gm_setting *setting, const char *messages) {
    gm_error place = gm_show_place((gm_place){setting->text, 0});
    const char *start = strstr(messages, place.text);
    if (!start) return gm_pool_format(&draft->pool, "%s: it reaches nothing", place.text);
    return gm_pool_copy(&draft->pool, start, strlen(place.text) + strcspn(start + strlen(place.text), "\n"));
}

/* A macro that a file assigns is kept though nothing reads it, as it may be required. */
static gm_status mark_if_idle(gm_draft *draft, gm_setting *setting, const char *messages, gm_error *err) {
    const gm_program *program = gm_experiment_program(draft->experiment);
    const char **idle = gm_experiment_resolution(draft->experiment)->idle;
    const gm_macro *macro = find_macro(program, setting);
    const gm_statement *statement = find_statement(program, setting);
    if (program->incomplete || gm_after(setting->text, "--gin_bindings=") || /* It may hold other statements too. */
        !(macro ? !macro->read : statement && idle && idle[statement - program->statements.items]))
        return GM_OK;
    setting->dropped = !macro || macro->assignments.items[0].place.line == 0;
    setting->idle = message_about(draft, setting, messages);
    return setting->idle ? GM_OK : gm_out_of_memory(err);
}

static void collect(void *context, gm_severity severity, const char *text) {
    if (severity == GM_WARNING) gm_text_append(context, text, strlen(text) + 1);
}

/* Warnings are in `heard` end to end. Those of idle overrides matter only if they hold for every trial. */
static void pass_warnings_on(gm_study *study, gm_draft *draft, const gm_text *heard) {
    for (size_t at = 0; at < heard->size; at += strlen(heard->bytes + at) + 1) {
        const char *warning = heard->bytes + at;
        bool of_idle = false;
        for (size_t i = 0; i < draft->settings.count; i++) {
            gm_setting *setting = &draft->settings.items[i];
            if (!setting->idle || !strstr(warning, gm_show_place((gm_place){setting->text, 0}).text)) continue;
            const char *copy = gm_pool_string(&draft->pool, warning);
            if (copy) setting->idle = copy;
            of_idle = true;
        }
        if (!of_idle) gm_warn_once(study, warning);
    }
}

gm_status gm_draft_load(gm_study *study, gm_draft *draft, gm_error *err) {
    gm_text heard = {0};
    gm_status status = GM_OK;
    for (bool dropped_more = true; dropped_more;) {
        gm_text_clear(&heard);
        status = load(study, draft, &(gm_listener){collect, &heard}, err);
        dropped_more = false;
        for (size_t i = 0; i < draft->settings.count && draft->experiment && status != GM_E_MEMORY; i++) {
            gm_setting *setting = &draft->settings.items[i];
            if (setting->idle) continue;
            if (mark_if_idle(draft, setting, status == GM_OK ? "" : err->text, err) != GM_OK) status = GM_E_MEMORY;
            dropped_more |= setting->dropped && status != GM_E_MEMORY;
        }
    }
    if (status == GM_OK) pass_warnings_on(study, draft, &heard);
    gm_text_free(&heard);
    return status;
}

/* Overrides as JSON. */

static bool is_data(const gm_term *term) {
    for (size_t i = 0; term && term->type == GM_TERM_LIST && i < term->items.count; i++)
        if (!is_data(term->items.items[i])) return false;
    return term && (term->type == GM_TERM_BOOL || term->type == GM_TERM_INT || term->type == GM_TERM_REAL ||
                    term->type == GM_TERM_STRING || term->type == GM_TERM_LIST);
}

/* NULL for what is best shown as it was typed: text, references, and items to append. */
static const gm_term *value_as_read(const gm_draft *draft, const gm_setting *setting) {
    if (!draft->experiment || strchr(setting->text, '=')[-1] == '+') return NULL;
    const gm_program *program = gm_experiment_program(draft->experiment);
    const gm_macro *macro = find_macro(program, setting);
    for (size_t i = 0; macro && i < macro->assignments.count; i++)
        if (is_at(macro->assignments.items[i].place, setting)) return macro->assignments.items[i].value;
    const gm_field *field = gm_field_set_by(draft, setting);
    const gm_statement *statement = find_statement(program, setting);
    return !statement || (field && gm_field_takes_text(field)) ? NULL : statement->value->expression;
}

json_t *gm_draft_overrides(const gm_draft *draft) {
    json_t *overrides = json_object();
    for (size_t i = 0; i < draft->settings.count; i++) {
        const gm_setting *setting = &draft->settings.items[i];
        if (setting->dropped) continue;
        const char *equals = strchr(setting->text, '=');
        const gm_term *value = value_as_read(draft, setting);
        json_t *name = gm_json_bytes(setting->text, (size_t)(equals - setting->text));
        gm_json_set(&overrides, json_string_value(name),
                    is_data(value) ? gm_term_json(value) : gm_json_string(equals + 1));
        json_decref(name);
    }
    return overrides;
}
