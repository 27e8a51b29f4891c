#include "core/train/notebook.h"

#include <string.h>

#include "core/parallel/agreement.h"

/* Stands before each example's notes. */
typedef struct {
    int64_t example;
    size_t size;
} heading;

static gm_status note_example(gm_text *entries, const gm_scoring *scoring, const gm_scored_example *example,
                              int64_t index, gm_error *err) {
    heading head = {index, 0};
    size_t start = entries->size;
    gm_text_append(entries, &head, sizeof head);
    GM_TRY(scoring->scorer->note(scoring->self, example, entries, err));
    if (entries->failed) return gm_out_of_memory(err);
    head.size = entries->size - start - sizeof head;
    memcpy(entries->bytes + start, &head, sizeof head);
    return GM_OK;
}

gm_status gm_take_notes(gm_notebook *book, const gm_scoring *scoring, const gm_array *outputs, const gm_data_spec *spec,
                        const gm_batch *batch, const gm_mesh *mesh, gm_error *err) {
    gm_label name = gm_format("%s%s", scoring->prefix, scoring->scorer->truth);
    int truth = gm_find_column(spec, name.text);
    if (truth < 0)
        return gm_fail(err, GM_E_SHAPE, "%s%s needs a column '%s' in the evaluation data", scoring->prefix,
                       scoring->scorer->metrics[0], name.text);
    gm_range own = gm_own_examples(mesh, batch->size);
    for (int64_t row = own.first; row < own.first + own.count; row++) {
        gm_scored_example example = {.truth = gm_example_of(batch->columns[truth], row)};
        for (int i = 0; i < scoring->count; i++) example.outputs[i] = gm_example_of(outputs[i], row);
        GM_TRY(note_example(&book->entries, scoring, &example, book->examples + row, err));
    }
    book->examples += batch->size;
    return GM_OK;
}

typedef struct {
    gm_pool pool;
    const gm_scoring *scoring;
    int64_t examples;
    const char *entries; /* Of all ranks. */
    size_t size;
    double values[GM_MAX_SCORED];
} verdict;

static gm_status gather_entries(verdict *v, gm_world *world, gm_error *err) {
    size_t mine = v->size, *sizes = GM_NEW(&v->pool, size_t, (size_t)world->size);
    if (!sizes) return gm_out_of_memory(err);
    GM_TRY(gm_vote(world, NULL, err));
    GM_TRY(world->all_gather(world, &mine, sizeof mine, sizes, err));
    for (int i = 1; gm_leads(world) && i < world->size; i++) v->size += sizes[i];
    char *all = gm_pool_alloc(&v->pool, v->size, 1);
    if (!all) return gm_out_of_memory(err);
    GM_TRY(gm_vote(world, NULL, err));
    GM_TRY(world->gather(world, v->entries, mine, sizes, all, err));
    v->entries = all;
    return GM_OK;
}

/* Ranks that share an example have the same notes on it, and one copy is kept. */
static gm_status score_in_order(void *context, gm_error *err) {
    verdict *v = context;
    const char **entries = GM_NEW(&v->pool, const char *, (size_t)v->examples);
    char *notes = gm_pool_alloc(&v->pool, v->size, 1);
    if (!entries || !notes) return gm_out_of_memory(err);
    heading head;
    for (size_t at = 0; at < v->size; at += sizeof head + head.size) {
        memcpy(&head, v->entries + at, sizeof head);
        entries[head.example] = v->entries + at;
    }
    size_t size = 0;
    for (int64_t i = 0; i < v->examples; i++, size += head.size) {
        memcpy(&head, entries[i], sizeof head);
        memcpy(notes + size, entries[i] + sizeof head, head.size);
    }
    return v->scoring->scorer->score(v->scoring->self, notes, size, v->values, err);
}

gm_status gm_score_notes(const gm_notebook *book, const gm_scoring *scoring, gm_world *world, gm_metrics metrics,
                         gm_error *err) {
    verdict v = {.scoring = scoring,
                 .examples = book->examples,
                 .entries = gm_text_get(&book->entries),
                 .size = book->entries.size};
    gm_status status = world ? gather_entries(&v, world, err) : GM_OK;
    if (status == GM_OK) status = gm_work_patiently(world, gm_leads(world) ? score_in_order : NULL, &v, err);
    gm_pool_free(&v.pool);
    GM_TRY(status);
    GM_TRY(gm_share_bytes(world, v.values, sizeof v.values, err));
    for (int i = 0; scoring->scorer->metrics[i]; i++)
        gm_find_metric(metrics, gm_format("%s%s", scoring->prefix, scoring->scorer->metrics[i]).text)->value =
            v.values[i];
    return GM_OK;
}
