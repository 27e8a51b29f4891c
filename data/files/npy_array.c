/* NumPy's .npy: a magic string, a version, the size of the header, the header as a Python dict, and the values. */
#include <stdlib.h>
#include <string.h>

#include "data/files/array_formats.h"
#include "data/files/reader.h"

#define MAGIC "\x93NUMPY"

/* What follows the key's colon, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    return at + strspn(at, "'\"") + strspn(at + strspn(at, "'\""), ": ");
}

static gm_status parse_element(gm_array_file *file, const char *text, gm_error *err) {
    if (*text == '[')
        return gm_fail(err, GM_E_DATA, "%s holds records with fields; expected plain numbers", file->label);
    gm_span name = {text + (*text != '\0'), 0};
    name.size = strcspn(name.bytes, "'\"");
    const char *code = name.bytes + (name.size > 0 && strchr("<>|=", *name.bytes));
    bool sized = name.bytes + name.size == code + 2;
    size_t size = sized && strchr("1248", code[1]) ? (size_t)(code[1] - '0') : 0;
    if (size == 0 || !strchr(size == 1 ? "biu" : "iuf", *code))
        return gm_fail(err, GM_E_DATA, "%s holds %s, %s; expected truth values, integers or floats of up to 64 bits",
                       file->label,
                       *code == 'O'                   ? "Python objects"
                       : *code == 'U' || *code == 'S' ? "strings"
                                                      : "another type",
                       gm_show_span(name).text);
    file->element = (gm_element){*code, size, *name.bytes == '>'};
    return GM_OK;
}

/* Python 2 wrote an L after each number. */
static bool parse_shape(gm_array_file *file, const char *text) {
    if (*text++ != '(') return false;
    for (file->rank = 0; *(text += strspn(text, " ,L")) != ')'; file->rank++) {
        char *end;
        int64_t extent = strtoll(text, &end, 10);
        if (end == text || extent < 0) return false;
        if (file->rank < GM_MAX_RANK) file->extents[file->rank] = extent;
        text = end;
    }
    return true;
}

static gm_status check_size(const gm_array_file *file, int64_t found, gm_error *err) {
    int64_t promised = (int64_t)gm_array_file_bytes(file);
    if (found == promised) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s is %s: its header promises %s bytes of values, but %s follow", file->label,
                   found < promised ? "cut off" : "too long", gm_show_count(promised).text,
                   found < promised ? gm_show_count(found).text : "more");
}

gm_status gm_parse_npy_header(gm_array_file *file, gm_span head, int64_t size, gm_error *err) {
    const unsigned char *bytes = (const unsigned char *)head.bytes;
    if (head.size < sizeof MAGIC - 1 || memcmp(bytes, MAGIC, sizeof MAGIC - 1) != 0)
        return gm_fail(err, GM_E_DATA, "%s is not a .npy, .npz or HDF5 file", file->label);
    if (head.size < 12) return gm_fail(err, GM_E_DATA, "%s is cut off inside its header", file->label);
    int version = bytes[6];
    if (version < 1 || version > 3)
        return gm_fail(err, GM_E_DATA, "%s has version %d of the .npy format; expected 1 to 3", file->label, version);
    size_t start = version == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i > 8; i--) length = length << 8 | bytes[i - 1];
    file->header_size = start + length;
    if (file->header_size > head.size) return gm_fail(err, GM_E_DATA, "%s is cut off inside its header", file->label);
    const char *header = gm_pool_copy(file->pool, bytes + start, length);
    if (!header) return gm_out_of_memory(err);
    GM_TRY(parse_element(file, value_of(header, "descr"), err));
    const char *order = value_of(header, "fortran_order");
    file->column_major = gm_after(order, "True");
    if (!parse_shape(file, value_of(header, "shape")) || !(file->column_major || gm_after(order, "False")))
        return gm_fail(err, GM_E_DATA, "%s is damaged: its header has no shape or no order", file->label);
    GM_TRY(gm_check_array_extents(file, err));
    return size < 0 ? GM_OK : check_size(file, size - (int64_t)file->header_size, err);
}

static gm_status read_values(gm_array_file *file, gm_reader *reader, gm_error *err) {
    const gm_file_facts *facts = gm_reader_facts(reader);
    size_t size = gm_array_file_bytes(file), got;
    if (!facts->gzip) GM_TRY(check_size(file, facts->size - (int64_t)file->header_size, err));
    if (size / GM_BEST_PACKING > (size_t)facts->size)
        return gm_fail(err, GM_E_DATA,
                       "%s is cut off: its header promises %s bytes of values, but it is too small to hold them",
                       file->label, gm_show_count((int64_t)size).text);
    if (!facts->gzip && size > GM_BULK_IN_MEMORY)
        return gm_bulk_map(&file->bulk, facts->descriptor, file->header_size + size, err);
    GM_TRY(gm_bulk_allocate(&file->bulk, file->header_size + size, err));
    GM_TRY(gm_reader_read(reader, file->bulk.bytes, file->bulk.size, &got, err));
    /* This is also where gzip's checksum is verified. */
    gm_span rest;
    GM_TRY(gm_reader_peek(reader, 1, &rest, err));
    return check_size(file, (int64_t)(got + rest.size) - (int64_t)file->header_size, err);
}

static gm_status load_npy(gm_array_file *file, gm_error *err) {
    gm_reader *reader;
    GM_TRY(gm_reader_open(file->path, &reader, err));
    gm_status status = read_values(file, reader, err);
    gm_reader_close(reader);
    if (status == GM_OK) file->values = file->bulk.bytes + file->header_size;
    return status;
}

gm_status gm_open_npy(gm_array_file *file, gm_error *err) {
    gm_reader *reader;
    gm_span head;
    GM_TRY(gm_reader_open(file->path, &reader, err));
    const gm_file_facts *facts = gm_reader_facts(reader);
    gm_status status = gm_reader_peek(reader, GM_MAX_PEEK, &head, err);
    if (status == GM_OK) status = gm_parse_npy_header(file, head, facts->gzip ? -1 : facts->size, err);
    gm_reader_close(reader);
    file->load = load_npy;
    if (status != GM_OK || !file->name) return status;
    return gm_fail(err, GM_E_CONFIG, "%s is a .npy file, whose one array has no name; leave out '%s'", file->label,
                   file->name);
}
