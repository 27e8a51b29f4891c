#include "data/files/tf_example.h"

#include <endian.h>
#include <string.h>

/* How a field is written. */
enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

typedef struct {
    uint64_t number;
    int wire;
    gm_span content;
} field;

static gm_status malformed(gm_error *err) { return gm_fail(err, GM_E_DATA, "it is no valid tf.Example"); }

static inline bool take_varint(gm_span *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        unsigned char byte = (unsigned char)*gm_span_take(rest, 1).bytes;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

static inline bool take_field(gm_span *rest, field *taken) {
    uint64_t key, size;
    if (!take_varint(rest, &key) || key >> 3 == 0) return false;
    *taken = (field){key >> 3, (int)(key & 7), *rest};
    switch (taken->wire) {
    case VARINT:
        if (!take_varint(rest, &size)) return false;
        taken->content.size -= rest->size;
        return true;
    case DELIMITED:
        if (!take_varint(rest, &size)) return false;
        break;
    case FIXED64: size = 8; break;
    case FIXED32: size = 4; break;
    default: return false;
    }
    if (size > rest->size) return false;
    taken->content = gm_span_take(rest, (size_t)size);
    return true;
}

static gm_status add_floats(gm_span values, gm_tf_example *example, gm_error *err) {
    if (values.size % sizeof(float)) return malformed(err);
    while (values.size > 0) {
        uint32_t bits;
        float value;
        memcpy(&bits, gm_span_take(&values, sizeof bits).bytes, sizeof bits);
        bits = le32toh(bits);
        memcpy(&value, &bits, sizeof value);
        if (!GM_PUSH(&example->pool, &example->floats, value)) return gm_out_of_memory(err);
    }
    return GM_OK;
}

static gm_status add_ints(gm_span values, gm_tf_example *example, gm_error *err) {
    while (values.size > 0) {
        uint64_t value;
        if (!take_varint(&values, &value)) return malformed(err);
        if (!GM_PUSH(&example->pool, &example->ints, (int64_t)value)) return gm_out_of_memory(err);
    }
    return GM_OK;
}

/* Numbers come packed, or one to a field. */
static gm_status add_list(gm_span list, gm_tf_kind kind, gm_tf_example *example, gm_error *err) {
    for (field part; list.size > 0;) {
        if (!take_field(&list, &part)) return malformed(err);
        if (part.number != 1) continue;
        if (kind == GM_TF_FLOATS && (part.wire == DELIMITED || part.wire == FIXED32))
            GM_TRY(add_floats(part.content, example, err));
        else if (kind == GM_TF_INTS && (part.wire == DELIMITED || part.wire == VARINT))
            GM_TRY(add_ints(part.content, example, err));
        else if (part.wire != DELIMITED)
            return malformed(err);
        else if (!GM_PUSH(&example->pool, &example->bytes, part.content))
            return gm_out_of_memory(err);
    }
    return GM_OK;
}

static size_t values_of(const gm_tf_example *example, gm_tf_kind kind) {
    return kind == GM_TF_BYTES    ? example->bytes.count
           : kind == GM_TF_FLOATS ? example->floats.count
                                  : example->ints.count;
}

/* A second list of the same kind continues the first, and one of another kind replaces it. */
static gm_status read_lists(gm_span lists, gm_tf_feature *feature, gm_tf_example *example, gm_error *err) {
    for (field list; lists.size > 0;) {
        if (!take_field(&lists, &list)) return malformed(err);
        if (list.number > GM_TF_INTS) continue;
        if (list.wire != DELIMITED) return malformed(err);
        gm_tf_kind kind = (gm_tf_kind)list.number;
        if (kind != feature->kind) feature->first = values_of(example, kind);
        feature->kind = kind;
        GM_TRY(add_list(list.content, kind, example, err));
        feature->count = values_of(example, kind) - feature->first;
    }
    return GM_OK;
}

static gm_status read_entry(gm_span entry, gm_tf_example *example, gm_error *err) {
    gm_tf_feature feature = {.name = {"", 0}};
    for (field part; entry.size > 0;) {
        if (!take_field(&entry, &part) || (part.number <= 2 && part.wire != DELIMITED)) return malformed(err);
        if (part.number == 1) feature.name = part.content;
        if (part.number == 2) GM_TRY(read_lists(part.content, &feature, example, err));
    }
    return GM_PUSH(&example->pool, &example->features, feature) ? GM_OK : gm_out_of_memory(err);
}

/* Reads every field 1 of a message, and passes over the others. */
static gm_status read_members(gm_span message, gm_status (*read)(gm_span, gm_tf_example *, gm_error *),
                              gm_tf_example *example, gm_error *err) {
    for (field member; message.size > 0;) {
        if (!take_field(&message, &member) || (member.number == 1 && member.wire != DELIMITED)) return malformed(err);
        if (member.number == 1) GM_TRY(read(member.content, example, err));
    }
    return GM_OK;
}

static gm_status read_features(gm_span features, gm_tf_example *example, gm_error *err) {
    return read_members(features, read_entry, example, err);
}

gm_status gm_read_tf_example(gm_span record, gm_tf_example *example, gm_error *err) {
    example->features.count = example->bytes.count = example->floats.count = example->ints.count = 0;
    return read_members(record, read_features, example, err);
}

const gm_tf_feature *gm_find_tf_feature(const gm_tf_example *example, const char *name) {
    size_t size = strlen(name);
    for (size_t i = example->features.count; i-- > 0;) {
        const gm_tf_feature *feature = &example->features.items[i];
        if (feature->name.size == size && memcmp(feature->name.bytes, name, size) == 0) return feature;
    }
    return NULL;
}

const char *gm_tf_kind_name(gm_tf_kind kind) { return (const char *[]){"no", "bytes", "float", "int64"}[kind]; }
