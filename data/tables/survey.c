#include "data/tables/survey.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/base/random.h"
#include "data/tables/verdict.h"

enum { LABEL = 0, MOST_LISTED = 60 };

typedef struct {
    gm_pool pool;
    gm_table_rows *rows;
    const gm_table_choices *choices;
    GM_ARRAY(gm_surveyed_column) columns; /* As in `rows`. */
    int64_t labelled, unlabelled, training;
    json_t *entries; /* Of the schema, for each column; null for one that is left out. */
} survey;

bool gm_is_held_out(int64_t row, int64_t every) {
    if (!every) return false;
    gm_key key = gm_key_with(gm_key_named(0, "hold out"), (uint64_t)(row / every));
    return (int64_t)(key % (uint64_t)every) == row % every;
}

static gm_strings names_for(const gm_table_choices *choices, gm_column_use use) {
    return use == GM_AS_NUMBER ? choices->numbers : use == GM_AS_CATEGORY ? choices->categories : choices->ignore;
}

static const char *const parameters[] = {
    [GM_AS_NUMBER] = "numbers", [GM_AS_CATEGORY] = "categories", [GM_AS_NOTHING] = "ignore"};

static int32_t find_column(survey *s, const char *name) {
    return gm_find_name(&s->rows->index, (gm_span){name, strlen(name)});
}

/* A TFRecord may bring new columns with any row. */
static gm_status meet_columns(survey *s, gm_error *err) {
    size_t known = s->columns.count;
    for (size_t i = known; i < s->rows->columns.count; i++)
        if (!GM_PUSH(&s->pool, &s->columns,
                     (gm_surveyed_column){s->rows->columns.items[i].name, .is_label = i == LABEL}))
            return gm_out_of_memory(err);
    for (gm_column_use use = GM_AS_NUMBER; use <= GM_AS_NOTHING; use++) {
        gm_strings names = names_for(s->choices, use);
        for (size_t i = 0; i < names.count; i++) {
            int32_t index = find_column(s, names.items[i]);
            if (index < (int32_t)known) continue;
            gm_surveyed_column *column = &s->columns.items[index];
            if (index == LABEL && use == GM_AS_NOTHING)
                return gm_fail(err, GM_E_CONFIG, "ignore names the label, '%s'", column->name);
            if (column->use && column->use != use)
                return gm_fail(err, GM_E_CONFIG, "both %s and %s name the column '%s'", parameters[column->use],
                               parameters[use], column->name);
            column->use = use;
        }
    }
    return GM_OK;
}

static gm_status check_choices(survey *s, gm_error *err) {
    for (gm_column_use use = GM_AS_NUMBER; use <= GM_AS_NOTHING; use++) {
        gm_strings names = names_for(s->choices, use);
        for (size_t i = 0; i < names.count; i++) {
            if (find_column(s, names.items[i]) >= 0) continue;
            gm_nearest nearest = {.wanted = names.items[i]};
            for (size_t j = 0; j < s->columns.count; j++) gm_nearest_offer(&nearest, s->columns.items[j].name);
            return gm_fail(err, GM_E_CONFIG, "%s names '%s', but %s has no such column%s", parameters[use],
                           names.items[i], gm_show_table(s->rows).text, gm_nearest_hint(&nearest).text);
        }
    }
    return GM_OK;
}

/* The label's classes come from all rows, so that a rare one does no harm where it is held out. */
static gm_status observe_row(survey *s, gm_error *err) {
    bool held_out = gm_is_held_out(s->labelled++, s->choices->hold_out_every);
    s->training += !held_out;
    for (size_t i = 0; i < s->columns.count && (i == LABEL || !held_out); i++) {
        gm_surveyed_column *column = &s->columns.items[i];
        gm_observation how = {.most_values = (size_t)GM_MAX(4 * s->choices->max_categories, 4096),
                              .is_label = column->is_label,
                              .is_category = column->use == GM_AS_CATEGORY,
                              .held_out = held_out};
        if (column->use != GM_AS_NOTHING) GM_TRY(gm_observe_cell(&column->profile, s->rows, i, how, err));
    }
    return GM_OK;
}

static gm_status observe_rows(survey *s, gm_error *err) {
    s->rows->takes_all = true;
    GM_TRY(gm_want_column(s->rows, s->choices->label, err));
    for (bool ended;;) {
        GM_TRY(gm_next_row(s->rows, &ended, err));
        if (s->columns.count < s->rows->columns.count) {
            GM_TRY(meet_columns(s, err));
            if (!s->rows->file.is_tfrecord) GM_TRY(check_choices(s, err));
        }
        if (ended) break;
        if (s->rows->columns.items[LABEL].text.size)
            GM_TRY(observe_row(s, err));
        else
            s->unlabelled++;
    }
    GM_TRY(check_choices(s, err));
    if (s->training) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s has no rows%s", gm_show_table(s->rows).text,
                   s->unlabelled ? " with a label" : " to train on");
}

static gm_status judge_columns(survey *s, gm_error *err) {
    s->entries = json_array();
    for (size_t i = 0; i < s->columns.count; i++) {
        gm_surveyed_column *column = &s->columns.items[i];
        GM_TRY(gm_judge_column(column, s->training, s->labelled + s->unlabelled, err));
        gm_json_append(&s->entries, column->reason
                                        ? json_null()
                                        : gm_describe_column(column, s->training, s->choices->max_categories));
    }
    return s->entries ? GM_OK : gm_out_of_memory(err);
}

static void add_name(gm_text *text, const char *name) { gm_add_escaped(text, (gm_span){name, strlen(name)}); }

static void list_column(const survey *s, size_t index, gm_text *text) {
    const gm_surveyed_column *column = &s->columns.items[index];
    const gm_profile *p = &column->profile;
    size_t categories = json_array_size(json_object_get(json_array_get(s->entries, index), "categories"));
    gm_label notes = gm_format("%s", column->reason ? column->reason : "");
    if (categories) notes = gm_show_count((int64_t)categories);
    if (column->use == GM_AS_NUMBER && p->kinds[GM_CELL_DATE]) notes = gm_format("dates");
    if (!column->reason && p->present < s->training)
        notes = gm_format("%s%s%s missing", notes.text, *notes.text ? "; " : "",
                          gm_show_count(s->training - p->present).text);
    add_name(text, column->name);
    if (*notes.text) gm_text_add(text, " (%s)", notes.text);
}

static void tell_columns(const survey *s, gm_column_use use, const char *heading, const gm_listener *listener) {
    gm_text text = {0};
    size_t count = 0;
    for (size_t i = LABEL + 1; i < s->columns.count; i++) {
        if (s->columns.items[i].use != use || ++count > MOST_LISTED) continue;
        if (count > 1) gm_text_add(&text, ", ");
        list_column(s, i, &text);
    }
    if (count > MOST_LISTED) gm_text_add(&text, " and %zu more", count - MOST_LISTED);
    if (count) gm_tell(listener, GM_NOTE, "%s: %s", heading, gm_text_get(&text));
    gm_text_free(&text);
}

static void tell_label(const survey *s, const gm_listener *listener) {
    enum { MOST_CLASSES = 10 };
    const gm_surveyed_column *label = &s->columns.items[LABEL];
    const json_t *classes = json_object_get(json_array_get(s->entries, LABEL), "categories");
    gm_text text = {0};
    for (size_t i = 0; i < GM_MIN(json_array_size(classes), MOST_CLASSES); i++) {
        if (i) gm_text_add(&text, ", ");
        add_name(&text, json_string_value(json_array_get(classes, i)));
    }
    if (classes)
        gm_tell(listener, GM_NOTE, "the label %s has %zu classes: %s%s", label->name, json_array_size(classes),
                gm_text_get(&text), json_array_size(classes) > MOST_CLASSES ? ", ..." : "");
    else
        gm_tell(listener, GM_NOTE, "the label %s is a number from %g to %g", label->name, label->profile.low,
                label->profile.high);
    gm_text_free(&text);
}

/* They may be two classes, such as "Aa" and "AA", or one, such as "No" and "no". */
static void warn_of_twin_classes(const survey *s, const gm_listener *listener) {
    const json_t *classes = json_object_get(json_array_get(s->entries, LABEL), "categories");
    gm_name_index index = {0};
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const char *name = json_string_value(json_array_get(classes, i));
        int32_t twin = gm_find_name(&index, (gm_span){name, strlen(name)});
        if (twin >= 0)
            gm_tell(listener, GM_WARNING, "'%s' and '%s' count as two classes",
                    json_string_value(json_array_get(classes, (size_t)twin)), name);
        if (twin >= 0 || !gm_index_name(&index, (gm_span){name, strlen(name)})) break;
    }
    gm_name_index_free(&index);
}

static void warn_of_units(const survey *s, const gm_listener *listener) {
    for (size_t i = 0; i < s->columns.count; i++) {
        const gm_profile *p = &s->columns.items[i].profile;
        if (p->quantities >= 10 && 10 * p->quantities >= 9 * p->distinct_words && p->kinds[GM_CELL_WORD] == p->present)
            gm_tell(listener, GM_WARNING, "%s is read as a word; if the column holds numbers, take their units off",
                    p->first[GM_CELL_WORD]);
    }
}

/* Identifiers seldom have fractions, so these are rather numbers in a notation that is not read. */
static void warn_of_lost_numbers(const survey *s, const gm_listener *listener) {
    for (const gm_surveyed_column *c = s->columns.items; c < s->columns.items + s->columns.count; c++) {
        const gm_profile *p = &c->profile;
        bool looks_unique = c->reason && strcmp(c->reason, "an identifier") == 0;
        if (looks_unique && p->has_fractions && p->first[GM_CELL_WORD] && 10 * p->kinds[GM_CELL_NUMBER] >= p->present)
            gm_tell(listener, GM_WARNING, "%s is not a number, so the column is left out, though %s of its values are",
                    p->first[GM_CELL_WORD], gm_show_count(p->kinds[GM_CELL_NUMBER]).text);
    }
}

static void tell_findings(const survey *s, const gm_listener *listener) {
    int64_t held = s->labelled - s->training;
    gm_tell_litter(s->rows, listener);
    gm_tell(listener, GM_NOTE, "%s: %s rows to train on%s", gm_show_table(s->rows).text,
            gm_show_count(s->training).text, held ? gm_format(", and %s held out", gm_show_count(held).text).text : "");
    gm_tell_unlabelled(s->rows, s->unlabelled, listener);
    tell_label(s, listener);
    warn_of_twin_classes(s, listener);
    warn_of_units(s, listener);
    warn_of_lost_numbers(s, listener);
    tell_columns(s, GM_AS_NUMBER, "numbers", listener);
    tell_columns(s, GM_AS_CATEGORY, "categories", listener);
    tell_columns(s, GM_AS_NOTHING, "left out", listener);
    gm_tell(listener, GM_NOTE,
            "to correct this, name columns in tabular.numbers, tabular.categories or tabular.ignore");
}

typedef struct {
    const char *key;
    json_t *entry;
} keyed_entry;

static int by_key(const void *a, const void *b) {
    return strcmp(((const keyed_entry *)a)->key, ((const keyed_entry *)b)->key);
}

/* In the order of their names, so that the order in the file changes nothing. NULL when memory runs out. */
static json_t *ordered_features(survey *s) {
    keyed_entry *used = GM_NEW(&s->pool, keyed_entry, s->columns.count);
    size_t count = 0;
    gm_text key = {0};
    for (size_t i = LABEL + 1; used && i < s->columns.count; i++) {
        const char *name = s->columns.items[i].name;
        if (s->columns.items[i].reason) continue;
        gm_text_clear(&key);
        gm_fold_name(&key, (gm_span){name, strlen(name)});
        used[count] =
            (keyed_entry){gm_pool_format(&s->pool, "%s\n%s", gm_text_get(&key), name), json_array_get(s->entries, i)};
        if (!used[count++].key || key.failed) used = NULL;
    }
    gm_text_free(&key);
    if (!used) return NULL;
    qsort(used, count, sizeof *used, by_key);
    json_t *features = json_array();
    for (size_t i = 0; i < count; i++) gm_json_append(&features, json_incref(used[i].entry));
    return features;
}

static gm_status write_schema(survey *s, gm_pool *pool, const char **schema, gm_error *err) {
    json_t *json = json_pack("{sO so}", "label", json_array_get(s->entries, LABEL), "columns", ordered_features(s));
    bool is_empty = json && !json_array_size(json_object_get(json, "columns"));
    gm_text text = {0};
    gm_json_write(&text, json, GM_JSON_LINE);
    *schema = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
    gm_text_free(&text);
    json_decref(json);
    if (!is_empty) return *schema ? GM_OK : gm_out_of_memory(err);
    return gm_fail(err, GM_E_DATA,
                   "%s has no column to learn from; name one that is left out in tabular.numbers or tabular.categories",
                   gm_show_table(s->rows).text);
}

gm_status gm_survey_table(gm_pool *pool, gm_table_rows *rows, const gm_table_choices *choices,
                          const gm_listener *listener, const char **schema, int64_t *training_rows, gm_error *err) {
    survey s = {.rows = rows, .choices = choices};
    gm_status status = observe_rows(&s, err);
    if (status == GM_OK) status = judge_columns(&s, err);
    if (status == GM_OK) tell_findings(&s, listener);
    if (status == GM_OK) status = write_schema(&s, pool, schema, err);
    *training_rows = s.training;
    for (size_t i = 0; i < s.columns.count; i++) gm_profile_free(&s.columns.items[i].profile);
    json_decref(s.entries);
    gm_pool_free(&s.pool);
    return status;
}
