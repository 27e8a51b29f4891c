/* In the spool, a pair is the ids of both sides. For evaluation, the sizes of both lines follow, and then the lines. */
#include "data/sources/pair_store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "data/tokenizers/sentence.h"

enum { LONG_SOURCE = GM_SOURCE, LONG_TARGET = GM_TARGET, EMPTY_SOURCE, REASONS, KEPT = REASONS };

typedef struct {
    int64_t count, first_line;
} tally;

typedef struct {
    gm_codec codec;
    gm_encoded encoded;
    gm_token_set unknowns;
    int64_t tokens, unknown_line;
} side_reading;

typedef struct {
    gm_pair_store *store;
    const gm_pair_files *files;
    side_reading sides[GM_SIDES];
    tally verdicts[REASONS + 1];
} reading;

static gm_status encode_side(reading *r, int side, gm_span line, int64_t number, gm_error *err) {
    side_reading *s = &r->sides[side];
    s->encoded.ids.count = 0;
    if (!s->encoded.unknowns.count) s->unknown_line = number;
    GM_TRY(gm_encode_sentence(&s->codec, &r->store->columns[side].preparation, line, &s->encoded, err));
    s->tokens += (int64_t)s->encoded.ids.count;
    return s->encoded.ids.count <= INT32_MAX ? GM_OK : gm_fail(err, GM_E_DATA, "it has too many tokens");
}

static int judge(const reading *r, gm_span source) {
    const gm_preparation *preparation = &r->store->columns[GM_SOURCE].preparation;
    size_t markers = (size_t)preparation->marks_start + preparation->marks_end;
    if (!r->store->training) return KEPT;
    if (gm_is_blank_line(source) || r->sides[GM_SOURCE].encoded.ids.count == markers) return EMPTY_SOURCE;
    for (int side = 0; side < GM_SIDES; side++) {
        int64_t most = r->store->max_lengths[side];
        if (most && (int64_t)r->sides[side].encoded.ids.count > most) return side;
    }
    return KEPT;
}

/* Not in a pool, which would keep every smaller copy. */
static gm_stored_pair *new_pair(gm_pair_store *store) {
    if (store->count == store->capacity) {
        int64_t capacity = GM_MAX(2 * store->capacity, 1024);
        gm_stored_pair *pairs = realloc(store->pairs, (size_t)capacity * sizeof *pairs);
        if (!pairs) return NULL;
        store->pairs = pairs;
        store->capacity = capacity;
    }
    return &store->pairs[store->count++];
}

static gm_status keep_pair(const reading *r, const gm_span lines[GM_SIDES], gm_error *err) {
    gm_pair_store *store = r->store;
    gm_stored_pair *pair = new_pair(store);
    if (!pair) return gm_out_of_memory(err);
    pair->offset = gm_spool_size(&store->spool);
    for (int side = 0; side < GM_SIDES; side++) {
        const gm_encoded *encoded = &r->sides[side].encoded;
        pair->lengths[side] = (int32_t)encoded->ids.count;
        store->longest[side] = GM_MAX(store->longest[side], pair->lengths[side]);
        GM_TRY(gm_spool_add(&store->spool, encoded->ids.items, encoded->ids.count * sizeof(int32_t), err));
    }
    if (store->training) return GM_OK;
    size_t sizes[GM_SIDES] = {lines[GM_SOURCE].size, lines[GM_TARGET].size};
    GM_TRY(gm_spool_add(&store->spool, sizes, sizeof sizes, err));
    for (int side = 0; side < GM_SIDES; side++)
        GM_TRY(gm_spool_add(&store->spool, lines[side].bytes, sizes[side], err));
    return GM_OK;
}

static gm_status take_pair(void *context, const gm_span lines[GM_SIDES], int64_t number, gm_error *err) {
    reading *r = context;
    for (int side = 0; side < GM_SIDES; side++)
        GM_TRY(gm_context(err, encode_side(r, side, lines[side], number, err), "'%s', line %" PRId64,
                          gm_path_of_side(r->files, side), number));
    int verdict = judge(r, lines[GM_SOURCE]);
    if (r->verdicts[verdict].count++ == 0) r->verdicts[verdict].first_line = number;
    r->store->dropped += verdict != KEPT;
    return verdict == KEPT ? keep_pair(r, lines, err) : GM_OK;
}

static gm_label describe_reason(const gm_pair_store *store, int reason) {
    if (reason == EMPTY_SOURCE) return gm_format("an empty source");
    const char *side = reason == LONG_SOURCE ? "source" : "target";
    return gm_format("a %s longer than max_%s_length, %" PRId64, side, side, store->max_lengths[reason]);
}

/* Losing more than a tenth is seldom meant. */
static gm_status report_drops(const reading *r, gm_error *err) {
    const gm_pair_store *store = r->store;
    int64_t kept = r->verdicts[KEPT].count, all = kept;
    gm_error drops = {{0}};
    for (int reason = 0; reason < REASONS; reason++) {
        tally t = r->verdicts[reason];
        all += t.count;
        if (t.count)
            gm_error_set(&drops, "%s; dropped %s with %s (the first on line %" PRId64 ")", drops.text,
                         gm_show_count(t.count).text, describe_reason(store, reason).text, t.first_line);
    }
    gm_error_set(&drops, "'%s': kept %s of %s pairs%s", r->files->paths[GM_SOURCE],
                 kept ? gm_show_count(kept).text : "none", gm_show_count(all).text, drops.text);
    if (!kept) return gm_fail(err, GM_E_DATA, "%s", drops.text);
    if (store->training && (kept < all || store->max_lengths[GM_SOURCE] || store->max_lengths[GM_TARGET]))
        gm_tell(store->listener, (all - kept) * 10 > all ? GM_WARNING : GM_NOTE, "%s", drops.text);
    return GM_OK;
}

/* Ties go by first use. It clears the counts of those that it lists. */
static gm_error take_commonest(gm_token_set *set) {
    enum { LISTED = 10 };
    gm_error list = {{0}};
    for (size_t place = 0; place < GM_MIN(set->tokens.count, (size_t)LISTED); place++) {
        gm_token *best = set->tokens.items;
        for (size_t i = 0; i < set->tokens.count; i++)
            if (set->tokens.items[i].uses > best->uses) best = &set->tokens.items[i];
        gm_error_set(&list, "%s%s%s x%s", list.text, place ? ", " : "", gm_show_span(best->text).text,
                     gm_show_count(best->uses).text);
        best->uses = 0;
    }
    return list;
}

static void report_unknowns(reading *r, int side) {
    side_reading *s = &r->sides[side];
    int64_t count = s->encoded.unknowns.count;
    if (!count) return;
    gm_tell(r->store->listener, GM_NOTE,
            "'%s': the vocabulary lacks %s of %s %s tokens (%.3g%%), which are read as unknown; the first is %s, on "
            "line %" PRId64 "; the commonest: %s",
            gm_path_of_side(r->files, side), gm_show_count(count).text, gm_show_count(s->tokens).text,
            side == GM_SOURCE ? "source" : "target", 100.0 * (double)count / (double)s->tokens,
            s->encoded.unknowns.first.text, s->unknown_line, take_commonest(&s->unknowns).text);
}

static gm_status read_files(reading *r, gm_error *err) {
    for (int side = 0; side < GM_SIDES; side++) {
        r->sides[side].encoded.unknowns.tally = &r->sides[side].unknowns;
        GM_TRY(gm_codec_open(&r->sides[side].codec, r->store->columns[side].vocabulary, err));
    }
    GM_TRY(gm_read_pairs(r->files, take_pair, r, err));
    GM_TRY(report_drops(r, err));
    for (int side = 0; side < GM_SIDES; side++) report_unknowns(r, side);
    return GM_OK;
}

gm_status gm_store_pairs(gm_pair_store *store, const gm_pair_files *files, gm_error *err) {
    reading r = {store, .files = files};
    gm_status status = read_files(&r, err);
    for (int side = 0; side < GM_SIDES; side++) {
        gm_codec_close(&r.sides[side].codec);
        gm_pool_free(&r.sides[side].encoded.pool);
        gm_token_set_free(&r.sides[side].unknowns);
    }
    return status;
}

void gm_pair_store_free(gm_pair_store *store) {
    free(store->pairs);
    gm_spool_free(&store->spool);
    *store = (gm_pair_store){0};
}

/* Where the ids of that side start; for GM_SIDES, where they all end. */
static int64_t offset_of(const gm_stored_pair *pair, int side) {
    int64_t offset = pair->offset;
    for (int before = 0; before < side; before++) offset += pair->lengths[before] * (int64_t)sizeof(int32_t);
    return offset;
}

gm_status gm_read_stored_ids(const gm_pair_store *store, int64_t index, int side, int32_t *ids, int64_t width,
                             gm_error *err) {
    const gm_stored_pair *pair = &store->pairs[index];
    for (int64_t i = pair->lengths[side]; i < width; i++) ids[i] = -1;
    return gm_spool_read(&store->spool, offset_of(pair, side), ids, (size_t)pair->lengths[side] * sizeof *ids, err);
}

gm_status gm_read_stored_text(const gm_pair_store *store, int64_t index, int side, gm_text *text, gm_error *err) {
    size_t sizes[GM_SIDES];
    int64_t offset = offset_of(&store->pairs[index], GM_SIDES);
    GM_TRY(gm_spool_read(&store->spool, offset, sizes, sizeof sizes, err));
    offset += (int64_t)(sizeof sizes + (side == GM_TARGET ? sizes[GM_SOURCE] : 0));
    char piece[4096];
    for (size_t done = 0, size; done < sizes[side]; done += size) {
        size = GM_MIN(sizes[side] - done, sizeof piece);
        GM_TRY(gm_spool_read(&store->spool, offset + (int64_t)done, piece, size, err));
        gm_text_append(text, piece, size);
    }
    return text->failed ? gm_out_of_memory(err) : GM_OK;
}
