/* Makes the tree from the top down. Each instance takes the bindings that name its component, and the paths that
 * were handed down to it. */
#include <stdlib.h>
#include <string.h>

#include "core/config/print.h"
#include "core/config/resolver.h"
#include "core/config/schema.h"

enum { MOST_DEPTH = 32, MOST_INSTANCES = 20000, MOST_ATTEMPTS = 32 };

/* An instance that is being made. */
typedef struct {
    gm_instance *instance;
    const gm_term *reference;
    size_t order; /* Of its arguments. */
    gm_strings scopes;
    gm_descents routes;
    int depth;
} frame;

static gm_status fill_instance(gm_resolver *r, frame *f);

static bool is_prefix(gm_strings prefix, gm_strings scopes) {
    if (prefix.count > scopes.count) return false;
    for (size_t i = 0; i < prefix.count; i++)
        if (strcmp(prefix.items[i], scopes.items[i]) != 0) return false;
    return true;
}

static gm_status add_routes(gm_resolver *r, gm_descents *routes, gm_descents more) {
    for (size_t i = 0; i < more.count; i++)
        if (!GM_PUSH(r->pool, routes, more.items[i])) return gm_out_of_memory(r->err);
    return GM_OK;
}

static int compare_routes(const void *left, const void *right) {
    const gm_descent *a = left, *b = right;
    if (a->statement != b->statement) return a->statement < b->statement ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

/* One statement can come to a shared instance by several ways, and must count once. */
static void sort_routes(gm_descents *routes) {
    if (routes->count < 2) return;
    qsort(routes->items, routes->count, sizeof *routes->items, compare_routes);
    size_t kept = 1;
    for (size_t i = 1; i < routes->count; i++)
        if (compare_routes(&routes->items[kept - 1], &routes->items[i]) != 0) routes->items[kept++] = routes->items[i];
    routes->count = kept;
}

static gm_status gather_routes(gm_resolver *r, frame *f) {
    const gm_component *component = f->instance->component;
    for (size_t i = 0; i < f->routes.count; i++) {
        gm_descent route = f->routes.items[i];
        gm_step step = route.statement->path.items[route.step];
        if (step.name && gm_find_field(component, step.name) >= 0) continue;
        gm_claim claim = {.statement = route.statement, .verdict = GM_CLAIM_WRONG};
        claim.reason = gm_pool_string(r->pool, gm_no_such_field(component, gm_show_step(step).text).text);
        if (!claim.reason) return gm_out_of_memory(r->err);
        gm_note_claim(r, &claim);
    }
    for (size_t i = 0; i < r->program->statements.count; i++) {
        const gm_statement *statement = &r->program->statements.items[i];
        if (statement->component == component && is_prefix(statement->scopes, f->scopes) &&
            !GM_PUSH(r->pool, &f->routes, (gm_descent){statement, 0}))
            return gm_out_of_memory(r->err);
    }
    sort_routes(&f->routes);
    return GM_OK;
}

/* A user's component never takes the place of a built-in one's default. */
static gm_status find_default(gm_resolver *r, const gm_component *owner, gm_term *reference) {
    bool builtin = gm_registry_find_builtin(r->registry, owner->name) == owner;
    reference->component = (builtin ? gm_registry_find_builtin : gm_registry_find)(r->registry, reference->text);
    if (reference->component) return GM_OK;
    return gm_fail(r->err, GM_E_CONFIG, "%s has the default '%s', which is no component", owner->name, reference->text);
}

static gm_status add_claim(gm_resolver *r, gm_claims *claims, gm_claim claim) {
    if (!GM_PUSH(r->pool, claims, claim)) return gm_out_of_memory(r->err);
    size_t at = claims->count - 1;
    for (; at > 0 && claims->items[at - 1].order > claim.order; at--) claims->items[at] = claims->items[at - 1];
    claims->items[at] = claim;
    return GM_OK;
}

static gm_status gather_claims(gm_resolver *r, const frame *f, const gm_field *field, gm_claims *claims) {
    gm_term *fallback = GM_NEW(r->pool, gm_term, 1);
    if (!fallback) return gm_out_of_memory(r->err);
    *fallback = gm_field_default(field);
    if (fallback->type == GM_TERM_REFERENCE && !fallback->component)
        GM_TRY(find_default(r, f->instance->component, fallback));
    /* A missing value is reported at the reference that lacks it. */
    gm_place place = fallback->type == GM_TERM_REQUIRED ? f->instance->place : (gm_place){0};
    GM_TRY(add_claim(r, claims, (gm_claim){.value = fallback, .place = place, .rank = -1}));
    int own_rank = (int)f->scopes.count;
    for (size_t i = 0; i < f->routes.count; i++) {
        const gm_statement *statement = f->routes.items[i].statement;
        size_t step = f->routes.items[i].step;
        const char *name = statement->path.items[step].name;
        if (!name || strcmp(name, field->name) != 0) continue;
        gm_claim claim = {statement,
                          step + 1,
                          statement->value,
                          statement->place,
                          .order = gm_order_of(r, statement),
                          .rank = step ? own_rank : (int)statement->scopes.count};
        GM_TRY(add_claim(r, claims, claim));
    }
    for (size_t i = 0; i < f->reference->entries.count; i++) {
        const gm_entry *argument = &f->reference->entries.items[i];
        gm_claim claim = {.value = argument->value, .place = argument->place, .rank = own_rank, .order = f->order};
        if (strcmp(argument->key->text, field->name) == 0) GM_TRY(add_claim(r, claims, claim));
    }
    return GM_OK;
}

static gm_status enter_scopes(gm_resolver *r, const frame *parent, const gm_field *field, frame *child) {
    gm_strings own = child->reference->scopes;
    const char **names = GM_NEW(r->pool, const char *, parent->scopes.count + 1 + own.count);
    if (!names) return gm_out_of_memory(r->err);
    size_t count = 0;
    for (size_t i = 0; i < parent->scopes.count; i++) names[count++] = parent->scopes.items[i];
    if (field->scope) names[count++] = field->scope;
    for (size_t i = 0; i < own.count; i++) {
        names[count++] = own.items[i];
        if (strcmp(own.items[i], GM_ROOT_SCOPE) == 0) count = 0;
    }
    for (size_t i = 0; i < own.count; i++) GM_TRY(gm_note_scope(r, own.items[i]));
    child->scopes = (gm_strings){names, count};
    return GM_OK;
}

static gm_status refuse_tree(gm_resolver *r, gm_place place) {
    if (place.file) gm_error_prefix(r->err, GM_E_CONFIG, "%s", gm_show_place(place).text);
    return GM_E_CONFIG;
}

static gm_status count_instances(gm_resolver *r, size_t more, gm_place place) {
    r->instances += more;
    if (r->instances <= MOST_INSTANCES) return GM_OK;
    gm_error_set(r->err, "the experiment has more than %s instances", gm_show_count(MOST_INSTANCES).text);
    return refuse_tree(r, place);
}

static gm_status new_instance(gm_resolver *r, frame *f, const char *path, gm_place place) {
    const gm_component *component = f->reference->component;
    if (f->depth > MOST_DEPTH) {
        gm_error_set(r->err, "references are nested more than %d deep; does a binding put %s inside itself?",
                     MOST_DEPTH, component->name);
        return refuse_tree(r, place);
    }
    GM_TRY(count_instances(r, 1, place));
    size_t count = gm_field_count(component);
    gm_instance instance = {.component = component,
                            .path = path,
                            .place = place,
                            .scopes = f->reference->scopes,
                            .values = GM_NEW(r->pool, gm_value, count),
                            .places = GM_NEW(r->pool, gm_place, count),
                            .shared = f->reference->shared != NULL};
    f->instance = gm_pool_copy(r->pool, &instance, sizeof instance);
    return f->instance && instance.values && instance.places ? GM_OK : gm_out_of_memory(r->err);
}

static gm_status use_again(gm_resolver *r, gm_shared *shared, const gm_weighed *holding, const char *path) {
    if (!shared->size) {
        gm_error_set(r->err, "%s: the shared %s would contain itself", path, shared->instance->component->name);
        return refuse_tree(r, holding->claim->place);
    }
    GM_TRY(count_instances(r, shared->size, holding->claim->place));
    return add_routes(r, &shared->late, holding->below);
}

static gm_status instantiate(gm_resolver *r, const frame *parent, const gm_field *field, const gm_weighed *holding,
                             const char *path, gm_instance **instance) {
    const gm_term *reference = holding->value;
    *instance = reference->instance;
    if (*instance) return GM_OK;
    frame child = {.reference = reference, .order = holding->claim->order | 1, .depth = parent->depth + 1};
    gm_shared *shared = reference->shared ? gm_shared_record(r, reference->shared, holding->claim->order) : NULL;
    if (reference->shared && !shared) return gm_out_of_memory(r->err);
    *instance = shared ? shared->instance : NULL;
    if (*instance) return use_again(r, shared, holding, path);

    size_t before = r->instances;
    gm_place place = reference->place.file ? reference->place : parent->instance->place;
    GM_TRY(new_instance(r, &child, path, place));
    GM_TRY(enter_scopes(r, parent, field, &child));
    GM_TRY(add_routes(r, &child.routes, holding->below));
    *instance = child.instance;
    if (shared) {
        shared->instance = child.instance;
        child.order = shared->order | 1;
        GM_TRY(add_routes(r, &child.routes, shared->known));
    }
    GM_TRY(fill_instance(r, &child));
    if (shared) shared->size = r->instances - before;
    return GM_OK;
}

static gm_status fill_value(gm_resolver *r, frame *f, const gm_field *field, bool item, const gm_weighed *holding,
                            const char *path, gm_value *value) {
    const gm_term *term = holding->value;
    if (!path) return gm_out_of_memory(r->err);
    if (term->type != GM_TERM_REFERENCE || !gm_field_takes_references(field) || term->component->kind != field->kind ||
        (field->list && !item))
        return gm_convert(r, field, item, path, holding, value, &f->instance->faulty);
    value->type = GM_VALUE_INSTANCE;
    GM_TRY(instantiate(r, f, field, holding, path, &value->instance));
    f->instance->faulty |= value->instance->faulty;
    return GM_OK;
}

static gm_status fill_items(gm_resolver *r, frame *f, const gm_field *field, const gm_content *content,
                            const char *path, gm_value *value) {
    size_t count = content->items.count;
    if (!count && !field->list) return GM_OK;
    value->type = field->list ? GM_VALUE_LIST : GM_VALUE_PIPELINE;
    value->list.count = count;
    value->list.items = GM_NEW(r->pool, gm_value, count);
    const gm_component **stages = GM_NEW(r->pool, const gm_component *, count);
    if (!value->list.items || !stages) return gm_out_of_memory(r->err);
    for (size_t i = 0; i < count && !field->list; i++) stages[i] = content->items.items[i].value->component;
    for (size_t i = 0; i < count; i++)
        GM_TRY(fill_value(r, f, field, true, &content->items.items[i], gm_item_path(r->pool, path, stages, count, i),
                          &value->list.items[i]));
    return GM_OK;
}

static gm_status fill_field(gm_resolver *r, frame *f, size_t index) {
    gm_instance *instance = f->instance;
    const gm_field *field = &instance->component->fields[index];
    const char *path = gm_pool_format(r->pool, "%s.%s", instance->path, field->name);
    if (!path) return gm_out_of_memory(r->err);
    if (field->scope) GM_TRY(gm_note_scope(r, field->scope));
    gm_contest contest = {.instance = instance, .field = field};
    gm_content content;
    GM_TRY(gather_claims(r, f, field, &contest.claims));
    GM_TRY(gm_weigh(r, field, path, contest.claims, &content));
    GM_TRY(gm_note_overwritten(r, field, path, contest.claims, &content));
    for (size_t i = 0; i < contest.claims.count; i++) gm_note_claim(r, &contest.claims.items[i]);
    if (!GM_PUSH(r->pool, &r->result->contests, contest)) return gm_out_of_memory(r->err);
    instance->places[index] = content.place;
    if (content.has_items) return fill_items(r, f, field, &content, path, &instance->values[index]);
    return fill_value(r, f, field, false, &content.whole, path, &instance->values[index]);
}

static gm_status fill_instance(gm_resolver *r, frame *f) {
    gm_audit_arguments(r, f->reference); /* Only now is it certain that text from the command line is a reference. */
    GM_TRY(gather_routes(r, f));
    for (size_t i = 0, count = gm_field_count(f->instance->component); i < count; i++) GM_TRY(fill_field(r, f, i));
    return GM_OK;
}

static gm_status make_tree(gm_resolver *r, const gm_component *root) {
    r->outcomes = GM_NEW(r->pool, gm_fate, r->program->statements.count);
    if (!r->outcomes) return gm_out_of_memory(r->err);
    r->instances = 0;
    r->partial = false;
    r->result->contests.count = 0;
    gm_term reference = {.type = GM_TERM_REFERENCE, .component = root};
    frame top = {.reference = &reference};
    GM_TRY(new_instance(r, &top, root->name, (gm_place){0}));
    r->result->root = top.instance;
    return fill_instance(r, &top);
}

/* Whether each shared instance was made knowing all the paths that lead to it. Readies them for another attempt. */
static bool shared_paths_are_known(gm_resolver *r) {
    bool known = true;
    for (size_t i = 0; i < r->shared.count; i++) {
        gm_shared *shared = r->shared.items[i];
        sort_routes(&shared->late);
        known &= shared->late.count == shared->known.count;
        for (size_t j = 0; known && j < shared->late.count; j++)
            known = compare_routes(&shared->late.items[j], &shared->known.items[j]) == 0;
        *shared = (gm_shared){.name = shared->name, .order = shared->order, .known = shared->late};
    }
    return known;
}

static void hear_complaint(gm_checker *checker, const char *field, const char *text) {
    gm_error fault;
    gm_blame(checker->object, field, gm_fail(&fault, GM_E_CONFIG, "%s", text), &fault);
    gm_problem_add(checker->context, GM_PROBLEM_ERROR, (gm_place){0}, "%s", fault.text);
}

gm_status gm_resolve(gm_pool *pool, const gm_registry *registry, const gm_program *program, gm_resolution *resolution,
                     gm_problems *problems, gm_error *err) {
    *resolution = (gm_resolution){0};
    gm_resolver r = {pool, registry, program, resolution, problems, .err = err};
    const gm_component *root = gm_registry_find_builtin(registry, "train");
    if (!root) return gm_fail(err, GM_E_CONFIG, "the component 'train' is not registered");
    GM_TRY(gm_audit_names(&r));
    gm_problems before = *problems;
    for (int attempt = 1;; attempt++) {
        GM_TRY(make_tree(&r, root));
        if (shared_paths_are_known(&r)) break;
        if (attempt == MOST_ATTEMPTS)
            return gm_fail(err, GM_E_CONFIG, "the paths into shared instances keep replacing one another");
        *problems = before;
    }
    GM_TRY(gm_audit_outcomes(&r));
    gm_checker checker = {.hear = hear_complaint, .context = problems};
    return gm_build_checked(pool, resolution->root, program->incomplete ? NULL : &checker, &resolution->object, err);
}

gm_status gm_resolve_reference(gm_pool *pool, const gm_registry *registry, const gm_term *reference, gm_object **object,
                               gm_problems *problems, gm_error *err) {
    gm_resolver r = {pool, registry, &(gm_program){0}, &(gm_resolution){0}, problems, .err = err};
    frame top = {.reference = reference};
    GM_TRY(new_instance(&r, &top, reference->component->name, reference->place));
    GM_TRY(fill_instance(&r, &top));
    gm_checker checker = {.hear = hear_complaint, .context = problems};
    return gm_build_checked(pool, top.instance, &checker, object, err);
}
