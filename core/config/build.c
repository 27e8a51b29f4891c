/* From a resolved tree to the C structs of its components. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/config/tree.h"

typedef struct {
    gm_pool *pool;
    gm_checker *checker;
    GM_ARRAY(gm_object *) shared;
    gm_error *err;
} builder;

static gm_status build_instance(builder *b, const gm_instance *instance, gm_object **object);

static gm_object *new_object(builder *b, const gm_component *component, const gm_instance *instance) {
    gm_object *object = GM_NEW(b->pool, gm_object, 1);
    void *self = gm_pool_alloc(b->pool, 1, component->size);
    if (!object || !self) return NULL;
    *object = (gm_object){component, instance, self};
    if (component->introduce) component->introduce(self, object);
    return object;
}

static double real_of(const gm_value *value) { return value->type == GM_VALUE_INT ? (double)value->i : value->r; }

static gm_status build_slot(builder *b, const gm_field *field, const gm_value *value, gm_object **object) {
    if (value->type == GM_VALUE_INSTANCE) return build_instance(b, value->instance, object);
    const gm_component *constant = field->kind->from_number;
    *object = new_object(b, constant, NULL);
    if (!*object) return gm_out_of_memory(b->err);
    *(double *)((char *)(*object)->self + constant->fields[0].offset) = real_of(value);
    return GM_OK;
}

static int choice_index(const gm_field *field, const char *choice) {
    int index = 0;
    while (field->choices[index] && strcmp(field->choices[index], choice) != 0) index++;
    return index;
}

static gm_status fill_item(builder *b, const gm_field *field, const gm_value *value, void *item) {
    if (value->type == GM_VALUE_NONE) return GM_OK;
    switch (field->type) {
    case GM_FIELD_BOOL: *(bool *)item = value->b; break;
    case GM_FIELD_INT: *(int64_t *)item = value->type == GM_VALUE_INT ? value->i : 0; break;
    case GM_FIELD_REAL: *(double *)item = real_of(value); break;
    case GM_FIELD_STRING:
    case GM_FIELD_FILE: *(const char **)item = value->s; break;
    case GM_FIELD_CHOICE: *(int *)item = choice_index(field, value->s); break;
    case GM_FIELD_SLOT:
    case GM_FIELD_PIPELINE: return build_slot(b, field, value, item);
    }
    return GM_OK;
}

size_t gm_item_size(const gm_field *field) {
    switch (field->type) {
    case GM_FIELD_BOOL: return sizeof(bool);
    case GM_FIELD_INT: return sizeof(int64_t);
    case GM_FIELD_REAL: return sizeof(double);
    case GM_FIELD_CHOICE: return sizeof(int);
    default: return sizeof(void *);
    }
}

static gm_status fill_field(builder *b, const gm_field *field, const gm_value *value, void *member) {
    if (value->type != GM_VALUE_LIST && value->type != GM_VALUE_PIPELINE) return fill_item(b, field, value, member);
    GM_LIST_OF(char) list = {gm_pool_alloc(b->pool, value->list.count, gm_item_size(field)), value->list.count};
    if (!list.items) return gm_out_of_memory(b->err);
    memcpy(member, &list, sizeof list);
    for (size_t i = 0; i < list.count; i++)
        GM_TRY(fill_item(b, field, &value->list.items[i], list.items + i * gm_item_size(field)));
    return GM_OK;
}

static gm_status build_instance(builder *b, const gm_instance *instance, gm_object **object) {
    for (size_t i = 0; instance->shared && i < b->shared.count; i++) {
        *object = b->shared.items[i];
        if ((*object)->instance == instance) return GM_OK;
    }
    const gm_component *component = instance->component;
    *object = new_object(b, component, instance);
    if (!*object || (instance->shared && !GM_PUSH(b->pool, &b->shared, *object))) return gm_out_of_memory(b->err);
    for (size_t i = 0, count = gm_field_count(component); i < count; i++) {
        const gm_field *field = &component->fields[i];
        GM_TRY(fill_field(b, field, &instance->values[i], (char *)(*object)->self + field->offset));
    }
    if (b->checker && component->check && !instance->faulty) {
        b->checker->object = *object;
        component->check((*object)->self, b->checker);
    }
    return GM_OK;
}

gm_status gm_build_checked(gm_pool *pool, const gm_instance *root, gm_checker *checker, gm_object **object,
                           gm_error *err) {
    return build_instance(&(builder){.pool = pool, .checker = checker, .err = err}, root, object);
}

gm_status gm_build(gm_pool *pool, const gm_instance *root, gm_object **object, gm_error *err) {
    return gm_build_checked(pool, root, NULL, object, err);
}

void gm_complain(gm_checker *checker, const char *field, const char *format, ...) {
    gm_error fault;
    va_list args;
    va_start(args, format);
    vsnprintf(fault.text, sizeof fault.text, format, args);
    va_end(args);
    checker->hear(checker, field, fault.text);
}
