#include "bindings/run/events.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/checksum.h"
#include "core/base/json.h"
#include "data/files/protobuf.h"
#include "data/files/protobuf_writer.h"

/* The fields' numbers, from TensorBoard's event.proto, summary.proto, tensor.proto and hparams/plugin_data.proto. */
enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION_LOG = 7 };
enum { SESSION_LOG_STATUS = 1, SESSION_LOG_START = 1 };
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_SCALAR = 2, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { TENSOR_TYPE = 1, TENSOR_FLOAT = 1, TENSOR_SHAPE = 2, SHAPE_AXIS = 2 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1, PLUGIN_CONTENT = 2, CONTENT_START = 3, CONTENT_END = 4 };
enum { START_HYPERPARAMETER = 1, START_TIME = 5, END_STATUS = 1, END_TIME = 2, END_SUCCESS = 1, END_FAILURE = 2 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2, ANY_NUMBER = 2, ANY_STRING = 3, ANY_BOOL = 4 };

static void put_string(gm_text *out, unsigned field, const char *text) {
    gm_put_bytes(out, field, (gm_span){text, strlen(text)});
}

/* A message whose one field is `inner`. */
static gm_text around(unsigned field, gm_text inner) {
    gm_text outer = {0};
    gm_put_message(&outer, field, inner);
    return outer;
}

/* Records: the size, its checksum, the event, and its checksum. */

static uint32_t stored_checksum(const void *bytes, size_t size) { return htole32(gm_masked_crc32c(bytes, size)); }

static void put_checked(gm_text *records, const void *bytes, size_t size) {
    gm_text_append(records, bytes, size);
    gm_text_append(records, &(uint32_t){stored_checksum(bytes, size)}, sizeof(uint32_t));
}

static void put_record(gm_text *records, const void *event, size_t size) {
    put_checked(records, &(uint64_t){htole64(size)}, sizeof(uint64_t));
    put_checked(records, event, size);
}

/* The time and the step always come first, which gm_events_next relies on. */
static void put_event(gm_text *records, double time, int64_t step, unsigned field, gm_text content) {
    gm_text event = {0};
    gm_put_double(&event, EVENT_TIME, time);
    gm_put_integer(&event, EVENT_STEP, step);
    gm_put_message(&event, field, content);
    records->failed |= event.failed;
    put_record(records, gm_text_get(&event), event.size);
    gm_text_free(&event);
}

static bool read_checked(FILE *file, void *bytes, size_t size) {
    uint32_t checksum;
    return fread(bytes, size, 1, file) == 1 && fread(&checksum, sizeof checksum, 1, file) == 1 &&
           checksum == stored_checksum(bytes, size);
}

static bool parse_start(const uint8_t *event, size_t size, double *time, int64_t *step) {
    gm_span rest = {(const char *)event, size};
    gm_wire_field first, second;
    uint64_t bits;
    if (!gm_take_field(&rest, &first) || first.number != EVENT_TIME || first.wire != GM_WIRE_FIXED64 ||
        !gm_take_field(&rest, &second) || second.number != EVENT_STEP || second.wire != GM_WIRE_VARINT)
        return false;
    memcpy(&bits, first.content.bytes, sizeof bits);
    memcpy(time, &(uint64_t){le64toh(bits)}, sizeof *time);
    gm_take_varint(&second.content, &bits);
    *step = (int64_t)bits;
    return true;
}

/* A tag follows its length, so a metric with such a name, which has its split in front, is not taken for it. */
static bool has_speeds(const uint8_t *event, size_t size, int64_t step) {
    gm_label tag = gm_format("%c%s", (int)strlen(GM_STEPS_PER_SECOND), GM_STEPS_PER_SECOND);
    return step && memmem(event, size, tag.text, strlen(tag.text));
}

bool gm_events_next(FILE *file, double *time, int64_t *step, int64_t last_step, gm_text *speeds) {
    for (uint64_t size; read_checked(file, &size, sizeof size);) {
        size = le64toh(size);
        uint8_t *event = malloc(size);
        bool valid = event && read_checked(file, event, size) && parse_start(event, size, time, step);
        bool passes = valid && has_speeds(event, size, *step);
        if (passes && *step <= last_step) put_record(speeds, event, size);
        free(event);
        if (!passes) return valid;
    }
    return false;
}

/* Events. */

void gm_events_begin(gm_text *records, double time) {
    gm_text version = {0}, log = {0};
    gm_text_add(&version, "brain.Event:2");
    put_event(records, time, 0, EVENT_VERSION, version);
    gm_put_integer(&log, SESSION_LOG_STATUS, SESSION_LOG_START);
    put_event(records, time, 0, EVENT_SESSION_LOG, log);
}

void gm_events_scalars(gm_text *records, double time, int64_t step, const char *split, const json_t *metrics) {
    gm_text summary = {0};
    const char *name;
    const json_t *metric;
    json_object_foreach((json_t *)metrics, name, metric) {
        gm_text value = {0}, tag = {0};
        gm_text_add(&tag, "%s%s%s", split ? split : "", split ? "/" : "", name);
        gm_put_message(&value, VALUE_TAG, tag);
        gm_put_float(&value, VALUE_SCALAR, json_is_number(metric) ? (float)json_number_value(metric) : NAN);
        gm_put_message(&summary, SUMMARY_VALUE, value);
    }
    put_event(records, time, step, EVENT_SUMMARY, summary);
}

/* The plug-in keeps its data in a summary's metadata. The summary needs a tensor all the same: an empty one. */
static void put_plugin_event(gm_text *records, double time, const char *tag, gm_text content) {
    gm_text plugin = {0}, tensor = {0}, value = {0};
    put_string(&plugin, PLUGIN_NAME, "hparams");
    gm_put_message(&plugin, PLUGIN_CONTENT, content);
    gm_put_integer(&tensor, TENSOR_TYPE, TENSOR_FLOAT);
    gm_put_message(&tensor, TENSOR_SHAPE, around(SHAPE_AXIS, (gm_text){0}));
    put_string(&value, VALUE_TAG, tag);
    gm_put_message(&value, VALUE_TENSOR, tensor);
    gm_put_message(&value, VALUE_METADATA, around(METADATA_PLUGIN, plugin));
    put_event(records, time, 0, EVENT_SUMMARY, around(SUMMARY_VALUE, value));
}

static gm_text hyperparameter(const json_t *value) {
    gm_text any = {0};
    bool exact = json_is_real(value) || (json_is_integer(value) && fabs(json_number_value(value)) < 0x1p53);
    if (exact) {
        gm_put_double(&any, ANY_NUMBER, json_number_value(value));
    } else if (json_is_boolean(value)) {
        gm_put_integer(&any, ANY_BOOL, json_is_true(value));
    } else {
        gm_text text = {0};
        gm_json_write_plain(&text, value);
        gm_put_message(&any, ANY_STRING, text);
    }
    return any;
}

void gm_events_hyperparameters(gm_text *records, double time, const json_t *values) {
    gm_text start = {0};
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)values, name, value) {
        gm_text entry = {0};
        put_string(&entry, ENTRY_KEY, name);
        gm_put_message(&entry, ENTRY_VALUE, hyperparameter(value));
        gm_put_message(&start, START_HYPERPARAMETER, entry);
    }
    gm_put_double(&start, START_TIME, time);
    put_plugin_event(records, time, "_hparams_/session_start_info", around(CONTENT_START, start));
}

void gm_events_end(gm_text *records, double time, bool success) {
    gm_text end = {0};
    gm_put_integer(&end, END_STATUS, success ? END_SUCCESS : END_FAILURE);
    gm_put_double(&end, END_TIME, time);
    put_plugin_event(records, time, "_hparams_/session_end_info", around(CONTENT_END, end));
}
