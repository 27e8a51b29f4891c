#include "data/files/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* zlib's own gzread would wait on a pipe until its buffer is full, and drops what follows the last member. */
struct gm_reader {
    gm_file_facts facts;
    z_stream inflater;
    bool inside_member, ended;
    size_t start, end; /* The part of `unpacked` that lies ahead. */
    int64_t fetched;   /* The offset that `end` stands for. */
    char name[PATH_MAX];
    char unpacked[2 * GM_MAX_PEEK];
    unsigned char packed[2 * GM_MAX_PEEK];
};

static gm_status cannot_read(const gm_reader *reader, gm_error *err) {
    return gm_fail(err, GM_E_IO, "cannot read %s: %s", reader->name, strerror(errno));
}

static gm_status read_stored(gm_reader *reader, void *bytes, size_t room, size_t *got, gm_error *err) {
    for (;;) {
        ssize_t size = read(reader->facts.descriptor, bytes, room);
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) return cannot_read(reader, err);
        *got = (size_t)size;
        return GM_OK;
    }
}

/* Takes one step through the packed bytes at hand. A file may hold several members, and zeros after them. */
static gm_status inflate_step(gm_reader *reader, gm_error *err) {
    z_stream *z = &reader->inflater;
    if (!reader->inside_member) {
        while (z->avail_in > 0 && *z->next_in == 0) z->next_in++, z->avail_in--;
        if (z->avail_in == 0) return GM_OK;
        if (*z->next_in != 0x1F)
            return gm_fail(err, GM_E_DATA, "%s is damaged: other bytes follow the end of its gzip data", reader->name);
        inflateReset(z);
    }
    int result = inflate(z, Z_NO_FLUSH);
    reader->inside_member = result != Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR) return GM_OK;
    if (result == Z_MEM_ERROR) return gm_out_of_memory(err);
    return gm_fail(err, GM_E_DATA, "%s is damaged: its gzip data is corrupt (%s)", reader->name,
                   z->msg ? z->msg : zError(result));
}

static gm_status read_packed(gm_reader *reader, void *bytes, size_t room, size_t *got, gm_error *err) {
    z_stream *z = &reader->inflater;
    z->next_out = bytes;
    z->avail_out = (uInt)room;
    for (;;) {
        GM_TRY(inflate_step(reader, err));
        *got = room - z->avail_out;
        if (*got > 0) return GM_OK;
        if (z->avail_in > 0) continue;
        size_t size;
        GM_TRY(read_stored(reader, reader->packed, sizeof reader->packed, &size, err));
        if (size == 0 && !reader->inside_member) return GM_OK;
        if (size == 0) return gm_fail(err, GM_E_DATA, "%s is cut off: its gzip data ends too soon", reader->name);
        z->next_in = reader->packed;
        z->avail_in = (uInt)size;
    }
}

gm_status gm_reader_peek(gm_reader *reader, size_t least, gm_span *ahead, gm_error *err) {
    while (reader->end - reader->start < least && !reader->ended) {
        reader->end -= reader->start;
        memmove(reader->unpacked, reader->unpacked + reader->start, reader->end);
        reader->start = 0;
        size_t got, room = sizeof reader->unpacked - reader->end;
        GM_TRY(
            (reader->facts.gzip ? read_packed : read_stored)(reader, reader->unpacked + reader->end, room, &got, err));
        reader->end += got;
        reader->fetched += (int64_t)got;
        reader->ended = got == 0;
    }
    *ahead = (gm_span){reader->unpacked + reader->start, reader->end - reader->start};
    return GM_OK;
}

void gm_reader_skip(gm_reader *reader, size_t size) { reader->start += size; }

gm_status gm_reader_read(gm_reader *reader, void *bytes, size_t size, size_t *got, gm_error *err) {
    for (*got = 0; *got < size;) {
        gm_span ahead;
        GM_TRY(gm_reader_peek(reader, 1, &ahead, err));
        if (ahead.size == 0) break;
        size_t part = GM_MIN(ahead.size, size - *got);
        memcpy((char *)bytes + *got, ahead.bytes, part);
        gm_reader_skip(reader, part);
        *got += part;
    }
    return GM_OK;
}

int64_t gm_reader_tell(const gm_reader *reader) { return reader->fetched - (int64_t)(reader->end - reader->start); }

static gm_status restart_at(gm_reader *reader, int64_t offset, gm_error *err) {
    if (lseek(reader->facts.descriptor, offset, SEEK_SET) < 0) return cannot_read(reader, err);
    reader->fetched = offset;
    reader->start = reader->end = reader->inflater.avail_in = 0;
    reader->inside_member = reader->ended = false;
    return GM_OK;
}

gm_status gm_reader_seek(gm_reader *reader, int64_t offset, gm_error *err) {
    if (offset < reader->fetched - (int64_t)reader->end || (offset > reader->fetched && !reader->facts.gzip))
        GM_TRY(restart_at(reader, reader->facts.gzip ? 0 : offset, err));
    while (offset > reader->fetched) {
        gm_span ahead;
        reader->start = reader->end;
        GM_TRY(gm_reader_peek(reader, 1, &ahead, err));
        if (ahead.size == 0) return gm_fail(err, GM_E_DATA, "%s is shorter than it was", reader->name);
    }
    reader->start = reader->end - (size_t)(reader->fetched - offset);
    return GM_OK;
}

static gm_status refuse_other_archives(const gm_reader *reader, gm_span head, gm_error *err) {
    static const struct {
        const char *name, *magic;
        size_t offset;
    } formats[] = {{"zip", "PK\3\4", 0}, {"bzip2", "1AY&SY", 4}, {"xz", "\3757zXZ", 0}, {"zstd", "(\265/\375", 0}};
    for (size_t i = 0; i < GM_COUNT(formats); i++) {
        size_t offset = formats[i].offset, size = strlen(formats[i].magic);
        if (head.size >= offset + size && memcmp(head.bytes + offset, formats[i].magic, size) == 0)
            return gm_fail(err, GM_E_DATA, "%s is packed with %s; unpack it, or pack it with gzip", reader->name,
                           formats[i].name);
    }
    return GM_OK;
}

static gm_status detect_packing(gm_reader *reader, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_peek(reader, 1, &head, err));
    if (head.size == 1 && head.bytes[0] == 0x1F) GM_TRY(gm_reader_peek(reader, 2, &head, err));
    if (head.size < 2 || memcmp(head.bytes, "\x1F\x8B", 2) != 0) return refuse_other_archives(reader, head, err);
    if (inflateInit2(&reader->inflater, 16 + MAX_WBITS) != Z_OK) return gm_out_of_memory(err);
    reader->inflater.next_in = memcpy(reader->packed, head.bytes, head.size);
    reader->inflater.avail_in = (uInt)head.size;
    reader->end = 0;
    reader->fetched = 0;
    reader->facts.gzip = true;
    return GM_OK;
}

static gm_status start_reading(gm_reader *reader, const char *path, bool any, gm_error *err) {
    snprintf(reader->name, sizeof reader->name, path ? "'%s'" : "%s", path ? path : "standard input");
    /* O_NONBLOCK: a named pipe that is about to be refused must not wait for a writer. */
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | (any ? 0 : O_NONBLOCK)) : fcntl(0, F_DUPFD_CLOEXEC, 0);
    reader->facts = (gm_file_facts){.name = reader->name, .descriptor = file};
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0) return cannot_read(reader, err);
    if (S_ISDIR(info.st_mode)) return gm_fail(err, GM_E_IO, "%s is a folder, not a file", reader->name);
    reader->facts.size = path && S_ISREG(info.st_mode) ? info.st_size : -1;
    if (!any && reader->facts.size < 0)
        return gm_fail(err, GM_E_IO, "%s is a pipe or a device; data is read more than once, so save it to a file",
                       reader->name);
    if (!any && reader->facts.size == 0) return gm_fail(err, GM_E_DATA, "%s is empty", reader->name);
    return detect_packing(reader, err);
}

static gm_status open_reader(const char *path, bool any, gm_reader **reader, gm_error *err) {
    *reader = calloc(1, sizeof **reader);
    if (!*reader) return gm_out_of_memory(err);
    gm_status status = start_reading(*reader, path, any, err);
    if (status != GM_OK) {
        gm_reader_close(*reader);
        *reader = NULL;
    }
    return status;
}

gm_status gm_reader_open(const char *path, gm_reader **reader, gm_error *err) {
    return open_reader(path, false, reader, err);
}

gm_status gm_reader_open_any(const char *path, gm_reader **reader, gm_error *err) {
    return open_reader(path, true, reader, err);
}

const gm_file_facts *gm_reader_facts(const gm_reader *reader) { return &reader->facts; }

void gm_reader_close(gm_reader *reader) {
    if (!reader) return;
    if (reader->facts.gzip) inflateEnd(&reader->inflater);
    if (reader->facts.descriptor >= 0) close(reader->facts.descriptor);
    free(reader);
}
