#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "models/decoding/decoder.h"

typedef struct {
    int64_t beam_width, n_best, max_tokens, min_tokens;
    double length_penalty;
} beam_search;

static const gm_field beam_search_fields[] = {
    {GM_INT(beam_search, beam_width), .def.i = 4, .range = "[1, 4096]", .doc = "How many hypotheses are kept."},
    {GM_REAL(beam_search, length_penalty), .range = "[-10, 10]",
     .doc = "Ranks by log-probability / ((5 + length) / 6) ^ this. Above 0, it favours longer results."},
    {GM_INT(beam_search, n_best), .def.i = 1, .range = "[1, inf)", .doc = "How many results each input gets."},
    GM_LENGTH_FIELDS(beam_search),
    {0},
};

static void beam_search_check(const void *self, gm_checker *checker) {
    const beam_search *b = self;
    if (b->n_best > b->beam_width)
        gm_complain(checker, "n_best", "n_best is %" PRId64 ", but a beam_width of %" PRId64 " keeps no more than that",
                    b->n_best, b->beam_width);
}

/* One candidate more stands in for a barred end. */
static gm_search beam_search_search(const void *self) {
    const beam_search *b = self;
    return (gm_search){b->beam_width, b->beam_width + (b->min_tokens > 0), b->max_tokens, b->n_best};
}

typedef struct {
    const gm_trail *trail;
    double total; /* Its log-probability. */
    int32_t beam; /* Which row of the example's holds its past. */
} hypothesis;

/* One example's, best first. */
typedef struct {
    hypothesis *items;
    int64_t count;
    bool finished; /* All of them are. */
} hypotheses;

typedef struct {
    hypothesis parent;
    int32_t token;
    double total, rank;
    int64_t order; /* Settles ties. */
} extension;

typedef struct {
    const beam_search *self;
    gm_decoding *decoding;
    extension *extensions; /* Of the example in hand. */
    bool *taken;           /* Of its rows. */
} searcher;

static bool has_ended(const searcher *s, const gm_trail *trail) { return trail && trail->token == s->decoding->end; }

static int by_falling_rank(const void *a, const void *b) {
    const extension *x = a, *y = b;
    return x->rank != y->rank ? (x->rank < y->rank) - (x->rank > y->rank)
                              : (x->order > y->order) - (x->order < y->order);
}

/* Gives their number. A finished hypothesis has one, which is itself. */
static int64_t list_extensions(const searcher *s, const hypotheses *h, const gm_candidates *rows) {
    int64_t count = 0;
    int32_t end = s->decoding->end;
    for (const hypothesis *parent = h->items; parent < h->items + h->count; parent++) {
        int64_t length = parent->trail ? parent->trail->count : 0;
        double penalty = pow((5.0 + (double)length + 1) / 6, s->self->length_penalty);
        bool ended = has_ended(s, parent->trail);
        const gm_candidates *next = &rows[parent->beam];
        for (int64_t i = 0; i < (ended ? 1 : next->logits.count); i++) {
            int32_t token = ended ? end : gm_candidate_id(next, i);
            if (token == end && length < s->self->min_tokens) continue;
            double total = parent->total + (ended ? 0 : next->logits.values[i] - next->log_sum);
            s->extensions[count] = (extension){*parent, token, total, total / penalty, count};
            count++;
        }
    }
    return count;
}

/* The first unfinished child of a hypothesis stays in its row. The others take rows that nothing needs any more. */
static void assign_rows(const searcher *s, hypotheses *h, int32_t *chosen, int32_t *sources) {
    for (int64_t beam = 0; beam < s->self->beam_width; beam++) {
        s->taken[beam] = false;
        sources[beam] = -1;
    }
    for (int64_t i = 0; i < h->count; i++) {
        int32_t parent = s->extensions[i].parent.beam;
        h->items[i].beam = has_ended(s, h->items[i].trail) ? 0 : s->taken[parent] ? -1 : parent;
        if (!has_ended(s, h->items[i].trail)) s->taken[parent] = true;
    }
    for (int32_t i = 0, spare = 0; i < h->count; i++) {
        hypothesis *child = &h->items[i];
        if (child->beam < 0) {
            while (s->taken[spare]) spare++;
            child->beam = spare++;
            sources[child->beam] = s->extensions[i].parent.beam;
        }
        if (!has_ended(s, child->trail)) chosen[child->beam] = child->trail->token;
    }
}

static gm_status advance(const searcher *s, hypotheses *h, int64_t first_row, gm_error *err) {
    gm_decoding *d = s->decoding;
    int64_t count = list_extensions(s, h, d->candidates + first_row);
    qsort(s->extensions, (size_t)count, sizeof *s->extensions, by_falling_rank);
    h->count = GM_MIN(count, s->self->beam_width);
    h->finished = true;
    for (int64_t i = 0; i < h->count; i++) {
        const extension *e = &s->extensions[i];
        const gm_trail *trail = e->parent.trail;
        if (!has_ended(s, trail) && !(trail = gm_extend_trail(d, trail, e->token))) return gm_out_of_memory(err);
        h->items[i] = (hypothesis){.trail = trail, .total = e->total};
        h->finished &= has_ended(s, trail);
    }
    assign_rows(s, h, d->chosen + first_row, d->sources + first_row);
    return GM_OK;
}

/* Where there are fewer sequences than n_best, the rest are empty and impossible. */
static gm_status give_results(const searcher *s, const hypotheses *h, gm_sequence *results, gm_error *err) {
    for (int64_t i = 0; i < s->self->n_best; i++) {
        results[i].score = i < h->count ? h->items[i].total : -INFINITY;
        GM_TRY(gm_follow_trail(s->decoding, i < h->count ? h->items[i].trail : NULL, &results[i], err));
    }
    return GM_OK;
}

static gm_status beam_search_decode(const void *self, gm_decoding *d, gm_error *err) {
    const beam_search *b = self;
    size_t width = (size_t)b->beam_width;
    searcher s = {b, d, .taken = GM_NEW(&d->scratch, bool, width)};
    hypotheses *all = GM_NEW(&d->scratch, hypotheses, (size_t)d->examples);
    hypothesis *items = GM_NEW(&d->scratch, hypothesis, (size_t)d->examples * width);
    if (!s.taken || !all || !items) return gm_out_of_memory(err);
    for (int64_t e = 0; e < d->examples; e++) all[e] = (hypotheses){.items = items + e * b->beam_width, .count = 1};

    for (int64_t i = 0, unfinished = d->examples; i < d->tokens && unfinished > 0; i++) {
        GM_TRY(d->step(d, err));
        if (!s.extensions) s.extensions = GM_NEW(&d->scratch, extension, width * (size_t)d->candidates->logits.count);
        if (!s.extensions) return gm_out_of_memory(err);
        for (int64_t e = 0; e < d->examples; e++) {
            if (all[e].finished) continue;
            GM_TRY(advance(&s, &all[e], e * b->beam_width, err));
            unfinished -= all[e].finished;
        }
    }
    for (int64_t e = 0; e < d->examples; e++) GM_TRY(give_results(&s, &all[e], d->sequences + e * b->n_best, err));
    return GM_OK;
}

const gm_component gm_beam_search = {.name = "beam_search",
                                     .doc = "Keeps the likeliest few sequences at each step, and gives the best.",
                                     .kind = &gm_kind_decoding,
                                     .size = sizeof(beam_search),
                                     .fields = beam_search_fields,
                                     .check = beam_search_check,
                                     .methods = &(const gm_decoder_methods){beam_search_search, beam_search_decode}};
