#include "data/files/tfrecord_file.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/checksum.h"

enum { LENGTH = 8, CHECKSUM = 4, LARGEST_RECORD = 256 << 20 };

/* Whether the checksum that follows these bytes is theirs. */
static bool is_intact(const char *bytes, size_t size) {
    uint32_t stored;
    memcpy(&stored, bytes + size, sizeof stored);
    return le32toh(stored) == gm_masked_crc32c(bytes, size);
}

static uint64_t length_of(gm_span head) {
    uint64_t length;
    memcpy(&length, head.bytes, sizeof length);
    return le64toh(length);
}

/* Protocol buffers end at 2 GiB. */
bool gm_starts_tfrecord(gm_span head) {
    return head.size >= GM_TFRECORD_HEAD && length_of(head) <= INT32_MAX && is_intact(head.bytes, LENGTH);
}

gm_status gm_blame_tfrecord(const gm_tfrecords *records, gm_status status, gm_error *err) {
    const gm_file_facts *facts = gm_reader_facts(records->reader);
    return gm_context(err, status, "%s, record %" PRId64 " at byte %" PRId64 "%s", facts->name, records->number,
                      records->offset, facts->gzip ? " (unpacked)" : "");
}

static gm_status refuse(const gm_tfrecords *records, const char *fault, gm_error *err) {
    return gm_blame_tfrecord(records, gm_fail(err, GM_E_DATA, "%s", fault), err);
}

/* The room grows with what is there, and not with what the record's length claims. */
static gm_status read_body(gm_tfrecords *records, size_t size, gm_error *err) {
    gm_text_clear(&records->room);
    while (records->room.size < size) {
        gm_span ahead;
        GM_TRY(gm_reader_peek(records->reader, 1, &ahead, err));
        if (ahead.size == 0) return refuse(records, "the file ends within it", err);
        size_t part = GM_MIN(ahead.size, size - records->room.size);
        gm_text_append(&records->room, ahead.bytes, part);
        if (records->room.failed) return gm_out_of_memory(err);
        gm_reader_skip(records->reader, part);
    }
    return GM_OK;
}

gm_status gm_tfrecords_next(gm_tfrecords *records, gm_span *payload, gm_error *err) {
    gm_span head;
    *payload = (gm_span){0};
    GM_TRY(gm_reader_peek(records->reader, GM_TFRECORD_HEAD, &head, err));
    if (head.size == 0) return GM_OK;
    records->number++;
    records->offset = gm_reader_tell(records->reader);
    if (!gm_starts_tfrecord(head)) {
        if (records->offset == 0)
            return gm_fail(err, GM_E_DATA, "%s is no TFRecord file, or is damaged at its start",
                           gm_reader_facts(records->reader)->name);
        return refuse(records,
                      head.size < GM_TFRECORD_HEAD ? "the file ends within it"
                                                   : "it is damaged: its length does not match its checksum",
                      err);
    }
    size_t size = (size_t)length_of(head);
    if (size > LARGEST_RECORD)
        return refuse(records, gm_format("it is larger than the limit of %s", gm_show_bytes(LARGEST_RECORD).text).text,
                      err);
    gm_reader_skip(records->reader, GM_TFRECORD_HEAD);
    GM_TRY(read_body(records, size + CHECKSUM, err));
    if (!is_intact(records->room.bytes, size))
        return refuse(records, "it is damaged: its content does not match its checksum", err);
    *payload = (gm_span){records->room.bytes, size};
    return GM_OK;
}
