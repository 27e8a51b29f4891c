/* One of the ranks that train.num_devices starts; see local_ranks.h. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/cli/console.h"
#include "bindings/cli/job.h"
#include "bindings/cli/rank_channel.h"
#include "bindings/cli/signals.h"
#include "bindings/run/stored.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/json.h"

enum { STEP_NEWS_A_SECOND = 50 };

/* Static, as the thread that reads the second lasts as long as the process. Only rank 0 opens them. */
static int news = -1, orders = -1;
static atomic_bool told_to_stop;

/* A byte asks the run to stop. The pipe's end means that the parent has died. */
static void *follow_parent(void *unused) {
    for (;;) {
        ssize_t got = read(orders, &(char){0}, 1);
        if (got > 0) atomic_store(&told_to_stop, true);
        if (got == 0 || (got < 0 && errno != EINTR)) _exit(GM_EXIT_FAILURE);
    }
    return unused;
}

static gm_status attach(const char *news_path, const char *orders_path, gm_error *err) {
    news = open(news_path, O_WRONLY | O_CLOEXEC);
    orders = news < 0 ? -1 : open(orders_path, O_RDONLY | O_CLOEXEC);
    if (orders < 0)
        return gm_fail(err, GM_E_IO, "cannot reach the process that started the ranks: %s", strerror(errno));
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, follow_parent, NULL);
    if (cause) return gm_fail(err, GM_E_IO, "cannot start a thread: %s", strerror(cause));
    pthread_detach(thread);
    return GM_OK;
}

/* A write fails only once the parent has died, and follow_parent deals with that. */
static void send_news(gm_news head, const void *bytes, size_t size) {
    if (news < 0) return;
    gm_error ignored;
    head.size = size + 1;
    gm_write_all(news, "", &head, sizeof head, &ignored);
    gm_write_all(news, "", bytes, size, &ignored);
    gm_write_all(news, "", "", 1, &ignored);
}

/* Releases `json`. */
static void send_json(gm_news head, json_t *json) {
    char *text = json_dumps(json, JSON_COMPACT);
    if (text) send_news(head, text, strlen(text));
    free(text);
    json_decref(json);
}

static void hear(void *context, gm_severity severity, const char *text) {
    (void)context;
    send_news((gm_news){.kind = GM_NEWS_MESSAGE, .number = (int)severity}, text, strlen(text));
}

static void notice(void *context, gm_event event, const gm_progress *progress) {
    double *last_step_news = context;
    if (event == GM_EVENT_STEPPED) {
        if (gm_seconds() - *last_step_news < 1.0 / STEP_NEWS_A_SECOND) return;
        *last_step_news = gm_seconds();
    }
    json_t *json = gm_progress_to_json(progress);
    gm_speed speed = progress->speed;
    gm_json_set(&json, "speed", json_pack("[fff]", speed.steps, speed.source_tokens, speed.target_tokens));
    send_json((gm_news){.kind = GM_NEWS_EVENT, .number = (int)event}, json);
}

static bool wants_stop(void *context) {
    (void)context;
    return gm_stop_signal() != 0 || atomic_load_explicit(&told_to_stop, memory_order_relaxed);
}

/* The config's own warnings were the parent's to give. */
static gm_status train(gm_pool *pool, const char *path, gm_run_result *result, gm_error *err) {
    char *packed;
    size_t size;
    GM_TRY(gm_read_file(pool, path, SIZE_MAX / 2, &packed, &size, err));
    gm_listener listener = {.hear = hear};
    gm_run_request request;
    json_t *sources;
    bool observed;
    gm_experiment *experiment = NULL;
    gm_status status = gm_unpack_request(pool, packed, size, &request, &sources, &observed, err);
    gm_experiment_request load = {.sources = sources, .trace_listener = listener};
    if (status == GM_OK) status = gm_load_experiment(load, &experiment, err);
    double last_step_news = 0;
    request.experiment = experiment;
    request.world = gm_job_world();
    request.listener = &listener;
    request.observer = (gm_observer){&last_step_news, observed && news >= 0 ? notice : NULL, wants_stop};
    if (status == GM_OK) status = gm_run_experiment(&request, result, err);
    gm_experiment_free(experiment);
    json_decref(sources);
    return status == GM_OK ? gm_share_stop_signal(err) : status;
}

static int run(gm_arguments *args) {
    gm_catch_stop_signals(false);
    gm_world *world = gm_job_world();
    const char **paths = args->operands.items;
    gm_ending end = {.result.outcome = GM_FAILED};
    if (!world) return gm_report_failure(args, GM_E_CONFIG, "only train.num_devices starts this command");
    if (gm_leads(world)) end.status = attach(paths[1], paths[2], &end.error);
    if (end.status != GM_OK) return gm_report_failure(args, end.status, end.error.text);
    end.status = gm_agree(world, train(&args->pool, paths[0], &end.result, &end.error), &end.error);
    if (end.status != GM_OK && !gm_leads(world)) return gm_report_failure(args, end.status, end.error.text);
    if (end.result.summary) send_json((gm_news){.kind = GM_NEWS_SUMMARY}, end.result.summary);
    end.stop_signal = gm_stop_signal();
    send_news((gm_news){.kind = GM_NEWS_END}, &end, sizeof end);
    /* The parent reports it. mpirun needs to hear of a failure only if there are ranks for it to end. */
    return end.status == GM_OK || world->verdict.shared ? GM_EXIT_OK : GM_EXIT_FAILURE;
}

const gm_command gm_command_rank = {.name = "rank",
                                    .usage = "REQUEST NEWS ORDERS",
                                    .doc = "Be one rank of a run; only train.num_devices starts this.",
                                    .min_operands = 3,
                                    .max_operands = 3,
                                    .run = run};
