/* The files are cut into pieces by their sizes alone, and a record belongs to the piece in which it starts. A pass
 * visits the pieces in order or, for a shuffle, in a random one. Stored runs resume through these rules. */
#include "data/sources/record_stream.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/files.h"
#include "core/config/file_list.h"
#include "core/config/tree.h"
#include "data/stages/permutation.h"

enum { PIECES_IN_BUFFER = 64 };

/* Where checkpoints have the position in a cursor. */
enum { CURSOR_PASS, CURSOR_INDEX, CURSOR_FIRST, CURSOR_PIECE, CURSOR_OFFSET };

static int64_t piece_size(const gm_record_stream *s) { return s->buffer_bytes / PIECES_IN_BUFFER; }
static int64_t piece_count(const gm_record_stream *s) { return s->first_pieces[s->files.count]; }

static size_t file_of_piece(const gm_record_stream *s, int64_t piece) {
    size_t low = 0, high = s->files.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(s->first_pieces[middle] <= piece ? &low : &high) = middle;
    }
    return low;
}

static gm_status open_file(gm_record_stream *s, size_t index, gm_error *err) {
    if (s->file && s->file_index == index) return GM_OK;
    gm_record_file_close(s->file);
    s->file_index = index;
    GM_TRY(gm_record_file_open(s->files.items[index], s->columns, &s->file, err));
    s->undivided[index] = !gm_record_file_divides(s->file);
    return GM_OK;
}

/* Goes to `place`, and reads the record there, if its piece has one. */
static gm_status enter_piece(gm_record_stream *s, gm_error *err) {
    int64_t piece = s->place.piece;
    /* A subset is the same examples in every pass. */
    if (s->part.shuffled && !s->part.limit)
        piece = (int64_t)gm_permute(gm_key_with(s->key, (uint64_t)s->place.pass), (uint64_t)piece,
                                    (uint64_t)piece_count(s));
    size_t file = file_of_piece(s, piece);
    int64_t from = (piece - s->first_pieces[file]) * piece_size(s);
    s->ahead = (gm_file_record){0};
    if (from == 0 || !s->undivided[file]) GM_TRY(open_file(s, file, err));
    if (from > 0 && s->undivided[file]) return GM_OK;
    s->until = s->undivided[file] ? INT64_MAX : from + piece_size(s);
    GM_TRY(s->place.offset ? gm_record_file_seek(s->file, s->place.offset, err)
                           : gm_record_file_enter(s->file, from, s->until, err));
    return gm_record_file_next(s->file, s->until, &s->ahead, err);
}

/* Leaves a record in `ahead`, from the piece at `place` or a later one, unless the pass ends. */
static gm_status find_record(gm_record_stream *s, gm_error *err) {
    for (; s->place.piece < piece_count(s); s->place.piece++, s->place.offset = 0) {
        GM_TRY(enter_piece(s, err));
        if (s->ahead.content.bytes) return GM_OK;
    }
    if (s->place.index > 0) return GM_OK;
    if (s->files.count == 1) return gm_fail(err, GM_E_DATA, "'%s' holds no examples", s->files.items[0]);
    return gm_fail(err, GM_E_DATA, "none of the %zu files holds an example", s->files.count);
}

/* Takes `ahead` in, and reads the next of its pass. */
static gm_status hold_next(gm_record_stream *s, gm_error *err) {
    gm_file_record *record = &s->ahead;
    gm_held_record held = {s->contents.size, record->offset, (uint32_t)record->content.size, (uint32_t)s->file_index,
                           record->is_row};
    gm_text_append(&s->contents, record->content.bytes, record->content.size);
    if (s->contents.failed || !GM_PUSH(&s->pool, &s->held, held)) return gm_out_of_memory(err);
    *record = (gm_file_record){0};
    if (++s->place.index == s->part.limit) return GM_OK;
    GM_TRY(gm_record_file_next(s->file, s->until, record, err));
    if (record->content.bytes) return GM_OK;
    s->place.piece++;
    s->place.offset = 0;
    return find_record(s, err);
}

static bool is_full(const gm_record_stream *s) {
    return s->contents.size + s->held.count * sizeof(gm_held_record) >= (size_t)s->buffer_bytes;
}

/* Whether the records at hand make whole batches from `index` on. */
static bool fills_batches(const gm_record_stream *s, int64_t index, int64_t batch_size) {
    int64_t left = s->start.index + (int64_t)s->held.count - index;
    return left > 0 && left % batch_size == 0;
}

/* A batch never needs two parts. So the last part of a pass also holds the start of the next, to fill its last batch.
 */
static gm_status hold_part(gm_record_stream *s, gm_part_start start, int64_t index, const gm_taking *taking,
                           gm_error *err) {
    bool follows = s->holding && s->ahead.content.bytes && memcmp(&start, &s->place, sizeof start) == 0;
    s->holding = false;
    s->start = s->place = start;
    s->held.count = 0;
    gm_text_clear(&s->contents);
    if (!follows) s->ahead = (gm_file_record){0};
    if (!follows) GM_TRY(find_record(s, err));
    while (s->ahead.content.bytes && !(is_full(s) && fills_batches(s, index, taking->size))) GM_TRY(hold_next(s, err));
    s->part.examples = (gm_range){start.index, (int64_t)s->held.count};
    for (;;) {
        if (!s->ahead.content.bytes) s->place = (gm_part_start){.pass = s->place.pass + 1};
        if (fills_batches(s, index, taking->size) || (taking->passes && s->place.pass >= taking->passes)) break;
        if (!s->ahead.content.bytes) GM_TRY(find_record(s, err));
        GM_TRY(hold_next(s, err));
    }
    if (s->ahead.content.bytes) s->place.offset = s->ahead.offset;
    gm_text_append(&s->contents, (char[GM_RECORD_SLACK]){0}, GM_RECORD_SLACK);
    s->holding = !s->contents.failed;
    return s->holding ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_record_stream_take(gm_stage *source, gm_taking *taking, gm_error *err) {
    gm_record_stream *s = source->state;
    int64_t *at = taking->cursor.at, index = at[CURSOR_INDEX];
    gm_part_start start = {at[CURSOR_PASS], at[CURSOR_FIRST], at[CURSOR_PIECE], at[CURSOR_OFFSET]};
    if (start.index < 0 || start.index > index || start.piece < 0 || start.offset < 0)
        return gm_fail(err, GM_E_DATA, "the stored position is none in these files");
    if (!s->holding || memcmp(&start, &s->start, sizeof start) != 0)
        GM_TRY(gm_blame(source->object, "files", hold_part(s, start, index, taking, err), err));
    int64_t left = start.index + (int64_t)s->held.count - index;
    taking->taken = (gm_range){index, GM_MAX(GM_MIN(left, taking->size), 0)};
    at[CURSOR_INDEX] += taking->taken.count;
    if (left > taking->size) return GM_OK;
    taking->cursor = (gm_cursor){.at = {[CURSOR_PASS] = s->place.pass,
                                        [CURSOR_INDEX] = s->place.index,
                                        [CURSOR_FIRST] = s->place.index,
                                        [CURSOR_PIECE] = s->place.piece,
                                        [CURSOR_OFFSET] = s->place.offset}};
    return GM_OK;
}

static gm_status cut_pieces(gm_record_stream *s, int64_t *bytes, gm_error *err) {
    GM_TRY(gm_expand_file_list(&s->pool, s->list, &s->files, err));
    s->first_pieces = GM_NEW(&s->pool, int64_t, s->files.count + 1);
    s->undivided = GM_NEW(&s->pool, bool, s->files.count);
    if (!s->first_pieces || !s->undivided) return gm_out_of_memory(err);
    for (size_t i = 0; i < s->files.count; i++) {
        struct stat info;
        const char *path = s->files.items[i];
        if (stat(path, &info) != 0) return gm_fail_on("read", path, err);
        if (!S_ISREG(info.st_mode))
            return gm_fail(err, GM_E_IO,
                           "'%s' is a pipe or a device; data is read more than once, so save it to a file", path);
        s->first_pieces[i + 1] = s->first_pieces[i] + GM_CEIL_DIV(info.st_size, piece_size(s));
        *bytes += info.st_size;
    }
    return GM_OK;
}

gm_status gm_record_stream_open(gm_stage *source, gm_error *err) {
    gm_record_stream *s = source->state;
    int64_t bytes = 0;
    s->key = gm_key_named(source->options->seed, "pieces");
    source->part = &s->part;
    source->spec.examples = GM_UNCOUNTED;
    GM_TRY(cut_pieces(s, &bytes, err));
    /* Of larger data, only the first record: it shows the source what to expect. */
    gm_status status = find_record(s, err);
    do {
        if (status == GM_OK) status = hold_next(s, err);
    } while (status == GM_OK && bytes <= s->buffer_bytes && s->ahead.content.bytes && !is_full(s));
    GM_TRY(status);
    gm_text_append(&s->contents, (char[GM_RECORD_SLACK]){0}, GM_RECORD_SLACK);
    if (s->contents.failed) return gm_out_of_memory(err);
    if (s->ahead.content.bytes) return GM_OK;
    source->part = NULL;
    source->spec.examples = (int64_t)s->held.count;
    return GM_OK;
}

gm_status gm_record_stream_load(gm_stage *source, gm_error *err) {
    if (source->part) return GM_OK;
    gm_batch room;
    source->spec.batch_size = 1;
    GM_TRY(gm_allocate_batch(source, &room, err));
    for (int64_t i = 0; i < source->spec.examples; i++)
        GM_TRY(gm_methods_of(source)->read(source, &(gm_pick){0, i}, 1, room.columns, err));
    return GM_OK;
}

void gm_record_stream_close(gm_stage *source) {
    gm_record_stream *s = source->state;
    gm_record_file_close(s->file);
    gm_text_free(&s->contents);
    gm_pool_free(&s->pool);
}

static const gm_held_record *find_held(const gm_record_stream *s, gm_pick pick) {
    uint64_t index = (uint64_t)(pick.index - s->start.index);
    return index < s->held.count ? &s->held.items[index] : NULL;
}

gm_status gm_held_record_of(const gm_record_stream *s, const gm_pick *picks, int64_t count, const gm_held_record **held,
                            gm_error *err) {
    enum { CACHE_LINE = 64, MOST_AHEAD = 512 };
    const gm_held_record *soon = count > 4 ? find_held(s, picks[2]) : NULL;
    if (soon) __builtin_prefetch(find_held(s, picks[4]));
    for (size_t at = 0; soon && at < GM_MIN(soon->size, MOST_AHEAD); at += CACHE_LINE)
        __builtin_prefetch(s->contents.bytes + soon->at + at);
    if (!(*held = find_held(s, picks[0])))
        return gm_fail(err, GM_E_DATA,
                       "a later stage picks examples from all over the data, which is too large to be held whole; "
                       "raise buffer_bytes");
    return GM_OK;
}

gm_status gm_blame_held(const gm_record_stream *s, const gm_held_record *held, int64_t cell, gm_status status,
                        gm_error *err) {
    return gm_blame_record((gm_record_fault){s->files.items[held->file], held->offset, cell}, s->columns, status, err);
}
