#include "bindings/c/host.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bindings/c/data.h"
#include "bindings/c/recording.h"

enum { LONGEST_NAME = 64 };

static void fail_with(gm_host *host, gm_status status, const char *format, va_list args) {
    if (host->status != GM_OK) return;
    gm_error message;
    vsnprintf(message.text, sizeof message.text, format, args);
    host->status = gm_fail(host->err, status, "%s", message.text);
}

void gm_host_fail(gm_host *host, gm_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_with(host, status, format, args);
    va_end(args);
}

static void fail(gimlet_host *g, const char *field, const char *format, ...) {
    gm_host *host = gm_host_of(g);
    if (host->status != GM_OK) return;
    int index = field && host->object ? gm_find_field(host->object->component, field) : -1;
    if (index >= 0) host->faulty_field = host->object->component->fields[index].name;
    va_list args;
    va_start(args, format);
    fail_with(host,
              host->registration ? GM_E_CONFIG
              : host->recording  ? GM_E_SHAPE
                                 : GM_E_DATA,
              format ? format : "it failed, and gave no reason", args);
    va_end(args);
    if (field && index < 0) gm_error_prefix(host->err, host->status, "%s", field);
}

static int failed(gimlet_host *g) { return gm_host_of(g)->status != GM_OK; }

static int training(gimlet_host *g) {
    gm_host *host = gm_host_of(g);
    if (!gm_host_allows(host, host->feeding || host->recording, "training")) return false;
    return host->feeding ? host->feeding->stage->options->training : gm_recording_is_training(host->recording);
}

void gm_host_start(gm_host *host, const void *self, const char *function, gm_error *err) {
    *host = (gm_host){.table = {.size = sizeof host->table, .fail = fail, .failed = failed, .training = training},
                      .object = self ? gm_plugin_object(self) : NULL,
                      .function = function,
                      .err = err};
    if (self) host->adapter = (gm_adapter *)host->object->component;
    gm_offer_field_calls(&host->table);
    gm_offer_registration_calls(&host->table);
    gm_offer_recording_calls(&host->table);
    gm_offer_data_calls(&host->table);
    gm_offer_loop_calls(&host->table);
}

gm_status gm_host_finish(const gm_host *host) {
    gm_status status = gm_context(host->err, host->status, "%s.%s, in the plug-in '%s'", host->adapter->component.name,
                                  host->function, host->adapter->plugin->name);
    return gm_blame(host->object, host->faulty_field, status, host->err);
}

bool gm_host_allows(gm_host *host, bool allowed, const char *call) {
    if (!allowed) gm_host_fail(host, GM_E_CONFIG, "g->%s cannot be called here", call);
    return allowed && host->status == GM_OK;
}

bool gm_host_check_name(gm_host *host, const char *what, const char *name, const char *others) {
    size_t size = 0;
    while (name && name[size] &&
           (isalnum((unsigned char)name[size]) || name[size] == '_' || strchr(others, name[size])))
        size++;
    if (size && size <= LONGEST_NAME && !name[size] && name[0] != '/' && name[size - 1] != '/' && !strstr(name, "//"))
        return true;
    gm_host_fail(host, GM_E_CONFIG, "'%s' cannot be the name of %s: use 1 to %d letters, digits and underscores%s%s",
                 name ? name : "NULL", what, LONGEST_NAME, *others ? ", and between them " : "", others);
    return false;
}

const char *gm_host_keep_name(gm_host *host, const char *name) {
    gm_adapter *adapter = host->adapter;
    for (size_t i = 0; i < adapter->names.count; i++)
        if (strcmp(adapter->names.items[i], name) == 0) return adapter->names.items[i];
    const char *copy = gm_pool_string(&adapter->plugins->pool, name);
    if (copy && GM_PUSH(&adapter->plugins->pool, &adapter->names, copy)) return copy;
    gm_host_fail(host, GM_E_MEMORY, "out of memory");
    return NULL;
}

bool gm_host_take_shape(gm_host *host, gimlet_shape shape, gm_dtype dtype, gm_type *type) {
    if (shape.rank < 0 || shape.rank > GM_MAX_RANK)
        gm_host_fail(host, GM_E_SHAPE, "a shape has 0 to %d axes, but this has %d", GM_MAX_RANK, shape.rank);
    *type = (gm_type){.dtype = dtype, .rank = shape.rank};
    for (int i = 0; i < shape.rank && host->status == GM_OK; i++) {
        gimlet_axis axis = shape.axes[i];
        if (!gm_host_check_name(host, "an axis", axis.name, "")) break;
        if (axis.size < 1) gm_host_fail(host, GM_E_SHAPE, "the axis '%s' has the size %ld", axis.name, (long)axis.size);
        type->axes[i] = (gm_axis){gm_host_keep_name(host, axis.name), axis.size};
    }
    return host->status == GM_OK;
}

gimlet_shape gm_public_shape(const gm_type *type) {
    gimlet_shape shape = {.rank = type ? type->rank : 1};
    _Static_assert(GM_COUNT(shape.axes) >= GM_MAX_RANK, "a plug-in must be able to see every axis");
    for (int i = 0; i < (int)GM_COUNT(shape.axes); i++)
        shape.axes[i] =
            type && i < type->rank ? (gimlet_axis){type->axes[i].name, type->axes[i].size} : (gimlet_axis){"", 1};
    return shape;
}
