#include "data/files/protobuf_writer.h"

#include <endian.h>
#include <string.h>

#include "data/files/protobuf.h"

static void put_varint(gm_text *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) gm_text_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    gm_text_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_key(gm_text *out, unsigned field, unsigned wire) { put_varint(out, field << 3 | wire); }

void gm_put_integer(gm_text *out, unsigned field, int64_t value) {
    put_key(out, field, GM_WIRE_VARINT);
    put_varint(out, (uint64_t)value);
}

void gm_put_double(gm_text *out, unsigned field, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_key(out, field, GM_WIRE_FIXED64);
    gm_text_append(out, &(uint64_t){htole64(bits)}, sizeof bits);
}

void gm_put_float(gm_text *out, unsigned field, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_key(out, field, GM_WIRE_FIXED32);
    gm_text_append(out, &(uint32_t){htole32(bits)}, sizeof bits);
}

void gm_put_bytes(gm_text *out, unsigned field, gm_span bytes) {
    put_key(out, field, GM_WIRE_DELIMITED);
    put_varint(out, bytes.size);
    gm_text_append(out, bytes.bytes, bytes.size);
}

void gm_put_message(gm_text *out, unsigned field, gm_text message) {
    out->failed |= message.failed;
    gm_put_bytes(out, field, (gm_span){gm_text_get(&message), message.size});
    gm_text_free(&message);
}
