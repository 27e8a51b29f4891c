#include "bindings/run/evaluation.h"

#include <inttypes.h>
#include <unistd.h>

#include "bindings/run/evaluation_log.h"
#include "bindings/run/stored.h"
#include "core/base/clock.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"

static gm_status measure(gm_trained *trained, double start, json_t **result, gm_error *err) {
    gm_metrics metrics;
    GM_TRY(gm_trained_evaluate(trained, &metrics, err));
    *result = json_pack("{sI ss sf so}", "step", (json_int_t)trained->step, "weights",
                        gm_weights_names[trained->averaged ? GM_WEIGHTS_AVERAGED : GM_WEIGHTS_LIVE], "seconds",
                        gm_seconds() - start, "eval", gm_metrics_to_json(&metrics));
    return *result ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_evaluate_one(const gm_evaluation *evaluation, const char *path, json_t **result, gm_error *err) {
    *result = NULL;
    double start = gm_seconds();
    gm_trained trained;
    gm_status status =
        gm_trained_open_on(evaluation->world, path, evaluation->overrides, evaluation->listener, &trained, err);
    trained.options = evaluation->load;
    if (status == GM_OK) status = measure(&trained, start, result, err);
    gm_trained_close(&trained);
    status = gm_agree(evaluation->world, status, err);
    if (status != GM_OK) json_decref(*result);
    return status;
}

typedef struct {
    gm_evaluation evaluation; /* With the listener below. */
    const gm_listener *user;
    json_t *heard;
    gm_follower *follower;
    gm_evaluation_log log;
    json_t *results;
    bool overrides_checked;
} series;

/* Every checkpoint would bring the same notes. */
static void hear_once(void *context, gm_severity severity, const char *text) {
    series *s = context;
    if (json_object_get(s->heard, text)) return;
    json_object_set_new_nocheck(s->heard, text, json_true());
    gm_tell(s->user, severity, "%s", text);
}

/* A slip in an override should show now, not hours later at the first checkpoint. */
static gm_status check_overrides(series *s, gm_error *err) {
    if (s->overrides_checked || !s->evaluation.overrides.count || !gm_leads(s->evaluation.world)) return GM_OK;
    gm_folder folder;
    bool has_writer;
    gm_status status = gm_folder_look(s->follower->path, &folder, &has_writer, err);
    json_t *sources = status == GM_OK ? gm_folder_read_sources(&folder) : NULL;
    gm_experiment_request request = {.sources = sources, .overrides = s->evaluation.overrides};
    gm_experiment *experiment = NULL;
    if (sources) status = gm_load_experiment(request, &experiment, err);
    s->overrides_checked = sources != NULL;
    gm_experiment_free(experiment);
    json_decref(sources);
    gm_folder_close(&folder);
    return status;
}

/* A folder that cannot be written loses no result, as each is printed too. */
static void keep(series *s, const json_t *result) {
    if (!s->follower->is_run) return;
    json_t *line = json_deep_copy(result), *overrides = json_array();
    for (size_t i = 0; i < s->evaluation.overrides.count; i++)
        gm_json_append(&overrides, gm_json_string(s->evaluation.overrides.items[i]));
    if (s->evaluation.load.aes) gm_json_append(&overrides, json_string("--aes"));
    gm_json_set(&line, "overrides", overrides);
    gm_error err;
    if (gm_evaluation_log_append(&s->log, line, &err) != GM_OK)
        gm_tell(s->evaluation.listener, GM_WARNING, "the results are not kept with the run: %s", err.text);
    json_decref(line);
}

static gm_status pass_over(series *s, const gm_turn *turn, gm_status status, gm_error *err) {
    gm_world *world = s->evaluation.world;
    if (world && !world->verdict.shared) return status;
    uint32_t lost = gm_leads(world) && gm_series_has_lost((gm_series_item){turn->step, turn->path});
    GM_TRY(gm_vote(world, &lost, err));
    if (!lost && status != GM_E_CHECKPOINT) return status;
    gm_tell(s->evaluation.listener, GM_WARNING, "passing over step %" PRId64 ": %s", turn->step,
            lost ? "its checkpoint has been removed" : err->text);
    return gm_follower_settle(s->follower, false, err);
}

static gm_status take_turn(series *s, const gm_turn *turn, gm_error *err) {
    json_t *result;
    gm_status status = gm_evaluate_one(&s->evaluation, turn->path, &result, err);
    if (status != GM_OK) return pass_over(s, turn, status, err);
    s->overrides_checked = true;
    keep(s, result);
    s->evaluation.show(s->evaluation.context, result);
    if (json_array_append_new(s->results, result) != 0) return gm_out_of_memory(err);
    return gm_follower_settle(s->follower, true, err);
}

static gm_status next_turn(series *s, gm_turn *turn, gm_error *err) {
    gm_world *world = s->evaluation.world;
    uint32_t stops = s->evaluation.wants_stop(s->evaluation.context);
    GM_TRY(gm_vote(world, &stops, err));
    if (!stops && gm_leads(world)) GM_TRY(gm_follower_next(s->follower, turn, err));
    return gm_share_bytes(world, turn, sizeof *turn, err);
}

static gm_status follow(series *s, gm_error *err) {
    for (;;) {
        gm_turn turn = {.kind = GM_TURN_END};
        GM_TRY(next_turn(s, &turn, err));
        if (turn.kind == GM_TURN_END) break;
        GM_TRY(turn.kind == GM_TURN_EVALUATE ? take_turn(s, &turn, err) : check_overrides(s, err));
        if (turn.kind == GM_TURN_WAIT) usleep((useconds_t)(1e6 * turn.pause));
    }
    return GM_OK;
}

gm_status gm_evaluate_series(const gm_evaluation *evaluation, gm_follower *follower, json_t *results, gm_error *err) {
    series s = {*evaluation, evaluation->listener, json_object(), follower, {.run = follower->path}, results, false};
    gm_listener once = {hear_once, &s};
    s.evaluation.listener = &once;
    gm_status status = gm_agree(evaluation->world, follow(&s, err), err);
    gm_evaluation_log_close(&s.log);
    json_decref(s.heard);
    return status;
}
