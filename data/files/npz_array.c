/* NumPy's .npz: a zip archive of .npy files, stored or deflated. Members are found through its central directory. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "core/base/files.h"
#include "data/files/array_formats.h"

enum { END_SIZE = 22, LOCATOR_SIZE = 20, ENTRY_SIZE = 46, LOCAL_SIZE = 30, STORED = 0, DEFLATED = 8 };

typedef struct {
    const char *name;
    uint64_t method, crc, packed_size, size, offset;
} member;

/* A little-endian number, or 0 past the end of the archive, which then fails a later check. */
static uint64_t number_at(const gm_bulk *zip, uint64_t at, size_t size) {
    uint64_t number = 0;
    if (at <= zip->size && size <= zip->size - at) memcpy(&number, zip->bytes + at, size);
    return number;
}

static bool has_mark(const gm_bulk *zip, uint64_t at, unsigned third, unsigned fourth) {
    return number_at(zip, at, 4) == ('P' | 'K' << 8 | third << 16 | fourth << 24);
}

static gm_status damaged(const gm_array_file *file, gm_error *err) {
    return gm_fail(err, GM_E_DATA, "%s is cut off or damaged as a zip archive", file->label);
}

static bool find_directory(const gm_bulk *zip, uint64_t *directory) {
    for (size_t back = END_SIZE; back <= GM_MIN(zip->size, END_SIZE + UINT16_MAX); back++) {
        uint64_t end = zip->size - back;
        if (!has_mark(zip, end, 5, 6)) continue;
        bool wide = has_mark(zip, end - LOCATOR_SIZE, 6, 7);
        *directory =
            wide ? number_at(zip, number_at(zip, end - LOCATOR_SIZE + 8, 8) + 48, 8) : number_at(zip, end + 16, 4);
        return true;
    }
    return false;
}

/* Numbers that do not fit 32 bits are in the extra field with the tag 1, in this order. */
static void widen(const gm_bulk *zip, uint64_t at, uint64_t end, member *m) {
    while (at < end && number_at(zip, at, 2) != 1) at += 4 + number_at(zip, at + 2, 2);
    uint64_t *numbers[] = {&m->size, &m->packed_size, &m->offset};
    at += 4;
    for (size_t i = 0; i < GM_COUNT(numbers) && at < end; i++) {
        if (*numbers[i] != UINT32_MAX) continue;
        *numbers[i] = number_at(zip, at, 8);
        at += 8;
    }
}

/* Moves `at` past the entry. The name loses its ".npy", and the offset becomes that of the data. */
static gm_status read_entry(gm_array_file *file, const gm_bulk *zip, uint64_t *at, member *m, gm_error *err) {
    uint64_t name = *at + ENTRY_SIZE, extra = name + number_at(zip, *at + 28, 2),
             end = extra + number_at(zip, *at + 30, 2);
    if (end > zip->size) return damaged(file, err);
    size_t size = extra - name;
    if (size > 4 && memcmp(zip->bytes + extra - 4, ".npy", 4) == 0) size -= 4;
    *m = (member){gm_pool_copy(file->pool, zip->bytes + name, size),
                  number_at(zip, *at + 10, 2),
                  number_at(zip, *at + 16, 4),
                  number_at(zip, *at + 20, 4),
                  number_at(zip, *at + 24, 4),
                  number_at(zip, *at + 42, 4)};
    if (!m->name) return gm_out_of_memory(err);
    widen(zip, extra, end, m);
    *at = end + number_at(zip, *at + 32, 2);
    if (!has_mark(zip, m->offset, 3, 4)) return damaged(file, err);
    m->offset += LOCAL_SIZE + number_at(zip, m->offset + 26, 2) + number_at(zip, m->offset + 28, 2);
    bool fits = m->offset <= zip->size && m->packed_size <= zip->size - m->offset && m->size <= INT64_MAX;
    if (m->method == DEFLATED) fits = fits && m->size / GM_BEST_PACKING <= m->packed_size;
    return fits && (m->method != STORED || m->size == m->packed_size) ? GM_OK : damaged(file, err);
}

/* Gives the member that `file` names, or the last if it names none, and the names of all. */
static gm_status find_member(gm_array_file *file, const gm_bulk *zip, member *found, gm_array_names *names,
                             gm_error *err) {
    uint64_t at;
    if (!find_directory(zip, &at)) return damaged(file, err);
    while (has_mark(zip, at, 1, 2)) {
        member m;
        GM_TRY(read_entry(file, zip, &at, &m, err));
        if (!GM_PUSH(file->pool, names, m.name)) return gm_out_of_memory(err);
        if (!file->name || strcmp(file->name, m.name) == 0) *found = m;
    }
    return GM_OK;
}

/* The member's first `size` bytes. */
static gm_status unpack(const gm_array_file *file, const gm_bulk *zip, member m, unsigned char *bytes, size_t size,
                        gm_error *err) {
    const unsigned char *packed = zip->bytes + m.offset;
    if (m.method == STORED) {
        memcpy(bytes, packed, size);
        return GM_OK;
    }
    if (m.method != DEFLATED)
        return gm_fail(err, GM_E_DATA, "%s is packed by another method than deflate", file->label);
    z_stream z = {.next_in = packed, .next_out = bytes};
    if (inflateInit2(&z, -MAX_WBITS) != Z_OK) return gm_out_of_memory(err);
    for (int result = Z_OK; result == Z_OK && z.next_out < bytes + size; result = inflate(&z, Z_NO_FLUSH)) {
        z.avail_in = (uInt)GM_MIN(packed + m.packed_size - z.next_in, INT32_MAX);
        z.avail_out = (uInt)GM_MIN(bytes + size - z.next_out, INT32_MAX);
    }
    bool whole = z.next_out == bytes + size;
    inflateEnd(&z);
    return whole ? GM_OK : damaged(file, err);
}

static gm_status map_archive(const gm_array_file *file, gm_bulk *zip, gm_error *err) {
    struct stat info;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    gm_status status = descriptor < 0 || fstat(descriptor, &info) != 0
                           ? gm_fail_on("read", file->path, err)
                           : gm_bulk_map(zip, descriptor, (size_t)info.st_size, err);
    if (descriptor >= 0) close(descriptor);
    return status;
}

/* A large stored member stays where it is, and `file` takes over the mapping. */
static gm_status read_values(gm_array_file *file, gm_bulk *zip, gm_error *err) {
    member m = {0};
    GM_TRY(find_member(file, zip, &m, &(gm_array_names){0}, err));
    if (m.size != file->header_size + gm_array_file_bytes(file))
        return gm_fail(err, GM_E_DATA, "%s changed while it was read", file->label);
    const unsigned char *bytes = zip->bytes + m.offset;
    if (m.method == STORED && m.size > GM_BULK_IN_MEMORY) {
        file->bulk = *zip;
        *zip = (gm_bulk){0};
    } else {
        GM_TRY(gm_bulk_allocate(&file->bulk, m.size, err));
        GM_TRY(unpack(file, zip, m, file->bulk.bytes, m.size, err));
        bytes = file->bulk.bytes;
    }
    if (crc32_z(0, bytes, m.size) != m.crc)
        return gm_fail(err, GM_E_DATA, "%s is damaged: its checksum is wrong", file->label);
    file->values = bytes + file->header_size;
    return GM_OK;
}

static gm_status read_header(gm_array_file *file, gm_bulk *zip, gm_error *err) {
    member m = {0};
    gm_array_names names = {0};
    GM_TRY(find_member(file, zip, &m, &names, err));
    GM_TRY(gm_choose_array(file, names, err));
    unsigned char head[1 << 14];
    size_t size = GM_MIN(m.size, sizeof head);
    GM_TRY(unpack(file, zip, m, head, size, err));
    return gm_parse_npy_header(file, (gm_span){(const char *)head, size}, (int64_t)m.size, err);
}

static gm_status with_archive(gm_array_file *file, gm_status (*use)(gm_array_file *, gm_bulk *, gm_error *),
                              gm_error *err) {
    gm_bulk zip = {0};
    gm_status status = map_archive(file, &zip, err);
    if (status == GM_OK) status = use(file, &zip, err);
    gm_bulk_free(&zip);
    return status;
}

static gm_status load_npz(gm_array_file *file, gm_error *err) { return with_archive(file, read_values, err); }

gm_status gm_open_npz(gm_array_file *file, gm_error *err) {
    file->load = load_npz;
    return with_archive(file, read_header, err);
}
