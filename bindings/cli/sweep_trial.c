/* The process of one trial. It follows its worker through locks on the sweep's journal and not through signals, which
 * launchers pass on each in its own way, or not at all. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "bindings/cli/console.h"
#include "bindings/cli/job.h"
#include "bindings/cli/local_ranks.h"
#include "bindings/cli/signals.h"
#include "bindings/run/stored.h"
#include "bindings/sweep/journal.h"
#include "bindings/sweep/ticket.h"
#include "core/base/files.h"

/* Static, as the thread that reads them lasts as long as the process. */
static gm_journal journal;
static uint64_t worker;
static atomic_bool told_to_stop;

static const char orphaned[] =
    "the sweep that started this trial has ended, or its file locks do not reach this machine";

static void *follow_worker(void *unused) {
    gm_error err;
    gm_status status = gm_lock_await(&journal, GM_LOCK_GOING, worker, &err);
    atomic_store(&told_to_stop, true);
    if (status == GM_OK) status = gm_lock_await(&journal, GM_LOCK_ALIVE, worker, &err);
    gm_print_error(status == GM_OK ? orphaned : err.text);
    _exit(GM_EXIT_FAILURE);
    return unused;
}

/* An earlier process of the same trial, whose worker has died, may need a moment to follow it. */
static gm_status attach(gm_pool *pool, const gm_ticket *ticket, gm_error *err) {
    const char *folder = gm_parent_folder(pool, ticket->folder);
    GM_TRY(folder ? gm_journal_open(pool, folder, GM_JOURNAL_LOCK, NULL, &journal, err) : gm_out_of_memory(err));
    journal.path = "sweep.jsonl"; /* For messages; the pool ends before the thread. */
    worker = ticket->worker;
    bool alive;
    GM_TRY(gm_lock_is_taken(&journal, GM_LOCK_ALIVE, worker, &alive, err));
    if (!alive) return gm_fail(err, GM_E_IO, "%s", orphaned);
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, follow_worker, NULL);
    if (cause) return gm_fail(err, GM_E_IO, "cannot start a thread: %s", strerror(cause));
    pthread_detach(thread);
    return gm_lock_take(&journal, GM_LOCK_PROCESS, ticket->hash, err);
}

static bool wants_stop(void *context) {
    (void)context;
    return gm_stop_signal() != 0 || atomic_load_explicit(&told_to_stop, memory_order_relaxed);
}

/* The config's own warnings were the sweep's to give. */
static gm_status train(const gm_ticket *ticket, const gm_listener *listener, gm_outcome *outcome, gm_error *err) {
    gm_label threads = gm_format("train.threads=%d", ticket->threads);
    gm_experiment_request load = {.sources = ticket->sources,
                                  .overrides = {&(const char *){threads.text}, ticket->threads > 0},
                                  .world_size = gm_job_world() ? gm_job_world()->size : 0};
    gm_experiment *experiment;
    GM_TRY(gm_load_experiment(load, &experiment, err));
    gm_run_request request = {.experiment = experiment,
                              .command = ticket->command,
                              .folder = ticket->folder,
                              .stop_at = ticket->goal,
                              .measures_at_stop = true,
                              .listener = listener,
                              .observer = {.wants_stop = wants_stop}};
    gm_run_result result;
    gm_status status = gm_run_on_ranks(request, &result, err);
    *outcome = result.outcome;
    json_decref(result.summary);
    gm_experiment_free(experiment);
    return status;
}

static int run(gm_arguments *args) {
    gm_catch_stop_signals(false);
    args->quiet = true;
    gm_listener listener = gm_console_listener(args);
    json_t *document;
    gm_ticket ticket;
    gm_outcome outcome = GM_FAILED;
    gm_error err;
    gm_status status = gm_ticket_read(&args->pool, args->operands.items[0], &document, &ticket, &err);
    if (status == GM_OK && gm_leads(gm_job_world())) status = attach(&args->pool, &ticket, &err);
    if (status == GM_OK) status = train(&ticket, &listener, &outcome, &err);
    json_decref(document);
    if (status != GM_OK || outcome == GM_DIVERGED) return gm_report_failure(args, status, err.text);
    if (outcome != GM_STOPPED || !gm_stop_signal() || !gm_leads(gm_job_world())) return GM_EXIT_OK;
    fprintf(stderr, "saved and stopped by signal %d (%s)\n", gm_stop_signal(), strsignal(gm_stop_signal()));
    return GM_EXIT_SIGNAL + gm_stop_signal();
}

const gm_command gm_command_trial = {
    .name = "trial",
    .usage = "TICKET",
    .doc = "Run one trial of a sweep; only the sweep itself starts this.",
    .details = "To go on with a trial by hand, use: gimlet train DIR/TRIAL/config.lua -o DIR/TRIAL",
    .min_operands = 1,
    .max_operands = 1,
    .run = run};
