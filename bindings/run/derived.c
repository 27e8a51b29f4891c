#include "bindings/run/derived.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/run/output_lock.h"
#include "bindings/run/restore.h"
#include "bindings/run/stored.h"
#include "checkpoints/average.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/train/train.h"
#include "models/distill.h"

/* The key of the state that lists the steps which a checkpoint was made from. */
static const char made_from[] = "made_from";

gm_status gm_describe(const gm_experiment *experiment, gm_description *description, gm_error *err) {
    gm_experiment_text(experiment, &description->config);
    description->sources = gm_experiment_sources(experiment);
    return description->sources && !description->config.failed ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_describe_student(const gm_experiment *experiment, gm_description *description, gm_error *err) {
    const gm_train *train = gm_experiment_train(experiment)->self;
    gm_text text = {0};
    gm_experiment_text_with_model(experiment, gm_student_of(train->model)->instance, &text);
    gm_experiment_request request = {.text = gm_text_get(&text), .text_name = "student.lua"};
    gm_experiment *student = NULL;
    gm_status status = text.failed ? gm_out_of_memory(err) : gm_load_experiment(request, &student, err);
    if (status == GM_OK) status = gm_describe(student, description, err);
    gm_experiment_free(student);
    gm_text_free(&text);
    return status;
}

void gm_description_free(gm_description *description) {
    gm_text_free(&description->config);
    json_decref(description->sources);
    *description = (gm_description){0};
}

bool gm_is_teacher_tensor(const char *path) {
    return gm_parameter_path(path) && gm_belongs_to_teacher(gm_parameter_path(path));
}

typedef struct {
    gm_derivation request;
    gm_pool pool;
    GM_ARRAY(gm_checkpoint *) sources;
    bool passed_over; /* Some checkpoint, as it is not regular. */
    json_t *steps, *state;
    const char *folder, *path; /* The first is NULL if the output is a file. */
} deriver;

static int64_t step_of(const gm_checkpoint *checkpoint) { return gm_checkpoint_get_header(checkpoint)->step; }

static bool is_input(const deriver *d, const char *path) {
    struct stat one, other;
    for (size_t i = 0; stat(path, &one) == 0 && i < d->sources.count; i++)
        if (stat(gm_checkpoint_path(d->sources.items[i]), &other) == 0 && one.st_dev == other.st_dev &&
            one.st_ino == other.st_ino)
            return true;
    return false;
}

/* Keeps them newest first, and equal steps in the order given. */
static gm_status add_source(deriver *d, gm_series_item item, gm_error *err) {
    if (is_input(d, item.path)) return gm_fail(err, GM_E_CONFIG, "'%s' is named twice", item.path);
    if (!GM_PUSH(&d->pool, &d->sources, NULL)) return gm_out_of_memory(err);
    gm_checkpoint *opened, **sources = d->sources.items;
    size_t at = --d->sources.count;
    GM_TRY(gm_series_open(item, &opened, err));
    for (; at > 0 && step_of(sources[at - 1]) < step_of(opened); at--) sources[at] = sources[at - 1];
    sources[at] = opened;
    d->sources.count++;
    return GM_OK;
}

static gm_status add_newest_sources(deriver *d, bool *lost, gm_error *err) {
    gm_series series;
    GM_TRY(gm_list_checkpoints(&d->pool, d->request.run, &series, err));
    for (size_t i = 0; i < series.count && d->sources.count < (size_t)d->request.most; i++) {
        bool irregular = d->request.only_regular && !gm_series_is_regular(series, i, d->request.every);
        d->passed_over |= irregular;
        if (irregular) continue;
        gm_status status = add_source(d, series.items[i], err);
        if (status == GM_OK) continue;
        *lost = gm_series_has_lost(series.items[i]);
        if (*lost) continue;
        if (status != GM_E_CHECKPOINT) return status;
        gm_tell(d->request.listener, GM_WARNING, "%s", err->text);
    }
    return GM_OK;
}

static gm_status open_sources(deriver *d, gm_error *err) {
    for (size_t i = 0; i < d->request.inputs.count; i++) GM_TRY(add_source(d, d->request.inputs.items[i], err));
    bool lists = d->request.run;
    for (int listings = 0; lists && listings < GM_MOST_LISTINGS; listings++) {
        bool lost = false;
        GM_TRY(add_newest_sources(d, &lost, err));
        lists = lost && !d->sources.count;
    }
    if (!d->sources.count) return gm_fail(err, GM_E_CHECKPOINT, "there is no usable checkpoint to average");
    if (d->passed_over && d->sources.count < (size_t)d->request.most)
        gm_tell(d->request.listener, GM_WARNING,
                "the average is of %zu in place of %" PRId64
                " checkpoints, as the others are at no multiple of train.checkpoint_every; `gimlet checkpoint average` "
                "takes those too",
                d->sources.count, d->request.most);
    for (size_t i = 1; i < d->sources.count; i++) GM_TRY(gm_check_alike(d->sources.items[i], d->sources.items[0], err));
    return GM_OK;
}

static gm_status check_replaceable(const deriver *d, const char *path, gm_error *err) {
    if (is_input(d, path)) return gm_fail(err, GM_E_CONFIG, "the output would replace its own input, '%s'", path);
    gm_checkpoint *old;
    bool derived = gm_checkpoint_open(path, &old, err) == GM_OK &&
                   json_object_get(gm_checkpoint_get_header(old)->state, made_from);
    gm_checkpoint_close(old);
    return derived ? GM_OK
                   : gm_fail(err, GM_E_CONFIG, "'%s' is in the way, and is no earlier average or student", path);
}

static gm_status choose_path(deriver *d, gm_error *err) {
    const char *output = d->request.output, *extension = strrchr(output, '.');
    if (gm_is_url(output)) return gm_fail(err, GM_E_CONFIG, "cannot write '%s': %s", output, GM_URL_ADVICE);
    if (extension && strcmp(extension, ".h5") == 0 && !gm_is_folder(output)) {
        d->path = output;
        if (gm_is_file(output)) return check_replaceable(d, output, err);
        const char *parent = gm_parent_folder(&d->pool, output);
        return parent ? gm_make_folders(parent, err) : gm_out_of_memory(err);
    }
    d->folder = gm_absolute_path(&d->pool, gm_absolute_path(&d->pool, NULL, output), "checkpoints");
    d->path = d->folder ? gm_series_path(&d->pool, d->folder, step_of(d->sources.items[0])) : NULL;
    if (!d->path) return gm_out_of_memory(err);
    gm_series earlier;
    GM_TRY(gm_series_list(&d->pool, output, &earlier, err));
    if (earlier.count) /* They would be hidden from whoever names the folder. */
        return gm_fail(err, GM_E_CONFIG, "'%s' holds checkpoints; name another folder for the output", output);
    GM_TRY(gm_series_list(&d->pool, d->folder, &earlier, err));
    for (size_t i = 0; i < earlier.count; i++) GM_TRY(check_replaceable(d, earlier.items[i].path, err));
    return gm_make_folders(d->folder, err);
}

/* The newest's evaluation says nothing of the mean. */
static gm_status make_state(deriver *d, gm_error *err) {
    d->steps = json_array();
    for (size_t i = d->sources.count; i > 0; i--)
        gm_json_append(&d->steps, json_integer(step_of(d->sources.items[i - 1])));
    d->state = json_deep_copy(gm_checkpoint_get_header(d->sources.items[0])->state);
    gm_json_set(&d->state, made_from, json_incref(d->steps));
    if (d->sources.count > 1) gm_json_set(&d->state, "eval", json_pack("{si s{}}", "step", 0, "metrics"));
    return d->state ? GM_OK : gm_out_of_memory(err);
}

static gm_status write_mean(const deriver *d, gm_error *err) {
    const gm_description *student = d->request.student;
    gm_checkpoint_header header = *gm_checkpoint_get_header(d->sources.items[0]);
    header.state = d->state;
    if (student) {
        header.config = gm_text_get(&student->config);
        header.sources = student->sources;
    }
    gm_averaging averaging = {d->sources.items, d->sources.count, &header, student ? gm_is_teacher_tensor : NULL};
    GM_TRY(gm_checkpoint_average(averaging, d->path, err));
    if (!d->folder) return GM_OK;
    GM_TRY(gm_series_remove_after(d->folder, header.step, err));
    return gm_series_prune(d->folder, (gm_retention){.newest = 1, .up_to = -1}, err);
}

static gm_status derive(deriver *d, json_t **result, gm_error *err) {
    GM_TRY(open_sources(d, err));
    GM_TRY(choose_path(d, err));
    GM_TRY(make_state(d, err));
    gm_output_lock lock;
    GM_TRY(gm_lock_output(d->folder ? d->folder : d->path, &lock, err));
    gm_status status = write_mean(d, err);
    gm_unlock_output(&lock);
    if (status != GM_OK || !result) return status;
    *result = json_pack("{so sI sO}", "path", gm_json_string(d->path), "step", (json_int_t)step_of(d->sources.items[0]),
                        "steps", d->steps);
    return *result ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_derive_checkpoint(gm_derivation derivation, json_t **result, gm_error *err) {
    deriver d = {.request = derivation};
    gm_status status = derive(&d, result, err);
    for (size_t i = 0; i < d.sources.count; i++) gm_checkpoint_close(d.sources.items[i]);
    json_decref(d.steps);
    json_decref(d.state);
    gm_pool_free(&d.pool);
    return status;
}
