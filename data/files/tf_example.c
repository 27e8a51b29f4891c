#include "data/files/tf_example.h"

#include <endian.h>
#include <string.h>

#include "data/files/protobuf.h"

static gm_status malformed(gm_error *err) { return gm_fail(err, GM_E_DATA, "it is no valid tf.Example"); }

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
        if (!gm_take_varint(&values, &value)) return malformed(err);
        if (!GM_PUSH(&example->pool, &example->ints, (int64_t)value)) return gm_out_of_memory(err);
    }
    return GM_OK;
}

/* Numbers come packed, or one to a field. */
static gm_status add_list(gm_span list, gm_tf_kind kind, gm_tf_example *example, gm_error *err) {
    for (gm_wire_field part; list.size > 0;) {
        if (!gm_take_field(&list, &part)) return malformed(err);
        if (part.number != 1) continue;
        if (kind == GM_TF_FLOATS && (part.wire == GM_WIRE_DELIMITED || part.wire == GM_WIRE_FIXED32))
            GM_TRY(add_floats(part.content, example, err));
        else if (kind == GM_TF_INTS && (part.wire == GM_WIRE_DELIMITED || part.wire == GM_WIRE_VARINT))
            GM_TRY(add_ints(part.content, example, err));
        else if (part.wire != GM_WIRE_DELIMITED)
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
    for (gm_wire_field list; lists.size > 0;) {
        if (!gm_take_field(&lists, &list)) return malformed(err);
        if (list.number > GM_TF_INTS) continue;
        if (list.wire != GM_WIRE_DELIMITED) return malformed(err);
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
    for (gm_wire_field part; entry.size > 0;) {
        if (!gm_take_field(&entry, &part) || (part.number <= 2 && part.wire != GM_WIRE_DELIMITED))
            return malformed(err);
        if (part.number == 1) feature.name = part.content;
        if (part.number == 2) GM_TRY(read_lists(part.content, &feature, example, err));
    }
    return GM_PUSH(&example->pool, &example->features, feature) ? GM_OK : gm_out_of_memory(err);
}

/* Reads every field 1 of a message, and passes over the others. */
static gm_status read_members(gm_span message, gm_status (*read)(gm_span, gm_tf_example *, gm_error *),
                              gm_tf_example *example, gm_error *err) {
    for (gm_wire_field member; message.size > 0;) {
        if (!gm_take_field(&message, &member) || (member.number == 1 && member.wire != GM_WIRE_DELIMITED))
            return malformed(err);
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
