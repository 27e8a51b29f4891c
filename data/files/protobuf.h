/* Reading protobuf's wire format. The functions take from the front of `rest`, and give false if it is malformed. */
#pragma once

#include "data/files/span.h"

/* How a field is written. */
enum { GM_WIRE_VARINT = 0, GM_WIRE_FIXED64 = 1, GM_WIRE_DELIMITED = 2, GM_WIRE_FIXED32 = 5 };

typedef struct {
    uint64_t number;
    int wire;
    gm_span content;
} gm_wire_field;

static inline bool gm_take_varint(gm_span *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        unsigned char byte = (unsigned char)*gm_span_take(rest, 1).bytes;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

static inline bool gm_take_field(gm_span *rest, gm_wire_field *taken) {
    uint64_t key, size;
    if (!gm_take_varint(rest, &key) || key >> 3 == 0) return false;
    *taken = (gm_wire_field){key >> 3, (int)(key & 7), *rest};
    switch (taken->wire) {
    case GM_WIRE_VARINT:
        if (!gm_take_varint(rest, &size)) return false;
        taken->content.size -= rest->size;
        return true;
    case GM_WIRE_DELIMITED:
        if (!gm_take_varint(rest, &size)) return false;
        break;
    case GM_WIRE_FIXED64: size = 8; break;
    case GM_WIRE_FIXED32: size = 4; break;
    default: return false;
    }
    if (size > rest->size) return false;
    taken->content = gm_span_take(rest, (size_t)size);
    return true;
}

/* The content of the last field with this number; empty if the message lacks it. */
static inline gm_span gm_field_of(gm_span message, uint64_t number) {
    gm_span found = {"", 0};
    for (gm_wire_field field; gm_take_field(&message, &field);)
        if (field.number == number) found = field.content;
    return found;
}
