/* The host that a plug-in's function gets: the public table of calls, and behind it what those calls work on. */
#pragma once

#include <jansson.h>

#include "bindings/c/include/gimlet/plugin.h"
#include "bindings/plugins.h"
#include "core/graph/type.h"
#include "core/optim/schedule.h"

/* A plug-in's component, as the registry holds it. */
typedef struct gm_adapter {
    gm_component component; /* First, so that an object leads here. */
    gimlet_component given;
    gm_plugins *plugins; /* Its pool holds all of this. */
    const gm_plugin *plugin;
    gm_place place;
    GM_ARRAY(gm_field) fields;
    GM_ARRAY(const char *) names; /* Of axes and columns, which outlive the calls that give them. */
} gm_adapter;

/* The `self` of such a component starts with its object. */
static inline const gm_object *gm_plugin_object(const void *self) { return *(const gm_object *const *)self; }

typedef struct {
    gimlet_host table; /* First, so that a call leads here. */
    const gm_object *object;
    gm_adapter *adapter;
    const char *function; /* The plug-in's, for messages. */

    gm_status status;
    gm_error *err;
    const char *faulty_field;
    gm_label item;

    /* Only what the function at hand may use is set. */
    const gm_moment *now;
    struct gm_registration *registration;
    struct gm_recording *recording;
    struct gm_feeding *feeding;
    struct gm_watching *watching;
} gm_host;

/* `self` is that of a plug-in's component, or NULL while the plug-in starts. The first failure goes to `err`. */
void gm_host_start(gm_host *host, const void *self, const char *function, gm_error *err);
/* The host's status, with the object blamed for a failure. */
gm_status gm_host_finish(const gm_host *host);
void gm_host_fail(gm_host *host, gm_status status, const char *format, ...) GM_PRINTF(3, 4);
/* Whether the call can go on: nothing has failed, and it is `allowed` here, or else that is the failure. */
bool gm_host_allows(gm_host *host, bool allowed, const char *call);
/* False, and a failure, unless `name` is made of letters, digits and underscores, and of `others`. */
bool gm_host_check_name(gm_host *host, const char *what, const char *name, const char *others);

/* A copy that lasts as long as the component. NULL after a failure. */
const char *gm_host_keep_name(gm_host *host, const char *name);
bool gm_host_take_shape(gm_host *host, gimlet_shape shape, gm_dtype dtype, gm_type *type);
/* For NULL, a shape that is safe to index and to divide by. */
gimlet_shape gm_public_shape(const gm_type *type);

/* The object in a slot of this kind, or in an item of one. NULL for none, and after a failure. */
const gm_object *gm_host_slot(gm_host *host, const char *field, const gm_kind *kind);

/* Each of these fills in its own calls. */
void gm_offer_field_calls(gimlet_host *table);
void gm_offer_registration_calls(gimlet_host *table);
void gm_offer_recording_calls(gimlet_host *table);
void gm_offer_data_calls(gimlet_host *table);
void gm_offer_loop_calls(gimlet_host *table);

static inline gm_host *gm_host_of(gimlet_host *g) { return (gm_host *)g; }
