#include "bindings/cli/local_ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bindings/cli/job.h"
#include "bindings/cli/rank_channel.h"
#include "bindings/cli/signals.h"
#include "bindings/plugins.h"
#include "bindings/sweep/process.h"
#include "bindings/sweep/words.h"
#include "core/base/files.h"

enum { POLL_MILLISECONDS = 10 };

typedef struct {
    const gm_run_request *request;
    gm_pool pool;
    /* mpirun passes on no descriptor, so the ranks open these through /proc. */
    int packed, news[2], orders[2];
    char *session; /* A folder for mpirun's own files: jobs that share one race to make and remove it. */
    gm_process mpirun;
    gm_text unread;
    json_t *summary;
    gm_ending ending;
    bool ended;
} launch;

static gm_status open_channels(launch *l, gm_error *err) {
    const char *temporary = getenv("TMPDIR");
    char *session = gm_pool_format(&l->pool, "%s/gimlet-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!session) return gm_out_of_memory(err);
    l->session = mkdtemp(session);
    if (!l->session) return gm_fail_on("make the folder", session, err);
    l->packed = memfd_create("request", MFD_CLOEXEC);
    if (l->packed < 0 || pipe2(l->news, O_CLOEXEC) != 0 || pipe2(l->orders, O_CLOEXEC) != 0)
        return gm_fail(err, GM_E_IO, "cannot make a pipe: %s", strerror(errno));
    gm_text text = {0};
    gm_pack_request(&text, l->request);
    gm_status status =
        text.failed ? gm_out_of_memory(err) : gm_write_all(l->packed, "the request", text.bytes, text.size, err);
    gm_text_free(&text);
    return status;
}

static gm_label path_of(int descriptor) { return gm_format("/proc/%d/fd/%d", (int)getpid(), descriptor); }

/* The ranks stay on this machine, also within a Slurm job, and talk through shared memory. They are not bound, as other
 * runs may share the cores; each takes its share of those as threads. */
static const char mpirun_words[] =
    "mpirun --quiet --allow-run-as-root --oversubscribe --bind-to none --mca plm isolated "
    "--mca ras ^slurm,gridengine --mca pml ob1 --mca btl self,vader "
    "--mca oob_tcp_if_include lo";

static gm_status start_mpirun(launch *l, int64_t ranks, gm_error *err) {
    const char *mpirun, *gimlet;
    if (gm_find_program(&l->pool, "mpirun", &mpirun, err) != GM_OK)
        return gm_fail(err, GM_E_IO, "train.num_devices needs Open MPI (on Debian, openmpi-bin): %s", err->text);
    GM_TRY(gm_find_self(&l->pool, &gimlet, err));
    gm_strings fixed, plugins = gm_plugin_arguments(&l->pool);
    GM_TRY(gm_split_command(&l->pool, mpirun_words, &fixed, err));
    gm_label count = gm_format("%" PRId64, ranks);
    gm_label paths[] = {path_of(l->packed), path_of(l->news[1]), path_of(l->orders[0])};
    const char *own[] = {"--mca", "orte_top_session_dir", l->session,    "-n",         count.text, gimlet,
                         "rank",  paths[0].text,          paths[1].text, paths[2].text};
    gm_strings words = gm_join_words(&l->pool, (gm_strings[]){fixed, {own, GM_COUNT(own)}, plugins}, 3);
    if (!plugins.items || !words.items) return gm_out_of_memory(err);
    fflush(NULL);
    gm_process_options options = {.path = mpirun, .words = words.items, .foreign = true, .shares_output = true};
    return gm_process_start(&options, &l->mpirun, err);
}

static void pass_on_event(const gm_observer *observer, gm_event event, const char *text) {
    json_t *json = json_loads(text, 0, NULL);
    gm_progress progress = {0};
    gm_error ignored;
    gm_speed *speed = &progress.speed;
    if (gm_progress_from_json(json, &progress, &ignored) == GM_OK &&
        json_unpack(json, "{s[FFF]}", "speed", &speed->steps, &speed->source_tokens, &speed->target_tokens) == 0)
        observer->notice(observer->context, event, &progress);
    gm_progress_free(&progress);
    json_decref(json);
}

static void take_news(launch *l, gm_news news, const char *bytes) {
    switch (news.kind) {
    case GM_NEWS_MESSAGE: gm_tell(l->request->listener, (gm_severity)news.number, "%s", bytes); break;
    case GM_NEWS_EVENT: pass_on_event(&l->request->observer, (gm_event)news.number, bytes); break;
    case GM_NEWS_SUMMARY: l->summary = json_loads(bytes, 0, NULL); break;
    case GM_NEWS_END: memcpy(&l->ending, bytes, sizeof l->ending); l->ended = true;
    }
}

/* False if nothing came. */
static bool read_news(launch *l, int milliseconds) {
    char block[1 << 14];
    if (poll(&(struct pollfd){.fd = l->news[0], .events = POLLIN}, 1, milliseconds) <= 0) return false;
    ssize_t got = read(l->news[0], block, sizeof block);
    if (got <= 0) return false;
    gm_text *unread = &l->unread;
    gm_text_append(unread, block, (size_t)got);
    for (gm_news news; !unread->failed && unread->size >= sizeof news;) {
        memcpy(&news, unread->bytes, sizeof news);
        size_t size = sizeof news + news.size;
        if (unread->size < size) break;
        take_news(l, news, unread->bytes + sizeof news);
        memmove(unread->bytes, unread->bytes + size, unread->size -= size);
    }
    return true;
}

static gm_status follow(launch *l, gm_error *err) {
    const gm_observer *observer = &l->request->observer;
    for (bool told = false; !gm_process_has_ended(&l->mpirun);) {
        if (!told && observer->wants_stop && observer->wants_stop(observer->context))
            told = write(l->orders[1], "", 1) == 1;
        read_news(l, POLL_MILLISECONDS);
    }
    while (read_news(l, 0)) continue;
    if (l->ended) return GM_OK;
    int status = l->mpirun.status, code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : code > GM_EXIT_SIGNAL ? code - GM_EXIT_SIGNAL : 0;
    if (!number) return gm_fail(err, GM_E_RANKS, "the ranks have ended before the run: mpirun's status is %d", code);
    return gm_fail(err, GM_E_RANKS, "%s was ended by signal %d (%s), and with it the run", code ? "a rank" : "mpirun",
                   number, strsignal(number));
}

static void clear_up(launch *l) {
    const int descriptors[] = {l->packed, l->news[0], l->news[1], l->orders[0], l->orders[1]};
    for (size_t i = 0; i < GM_COUNT(descriptors); i++)
        if (descriptors[i] >= 0) close(descriptors[i]);
    if (l->session) gm_remove_tree(l->session);
    json_decref(l->summary);
    gm_text_free(&l->unread);
    gm_pool_free(&l->pool);
}

static gm_status run_on_local_ranks(const gm_run_request *request, int64_t ranks, gm_run_result *result,
                                    gm_error *err) {
    launch l = {.request = request, .packed = -1, .news = {-1, -1}, .orders = {-1, -1}};
    gm_status status = open_channels(&l, err);
    if (status == GM_OK) status = start_mpirun(&l, ranks, err);
    if (status == GM_OK) status = follow(&l, err);
    if (status == GM_OK) {
        status = l.ending.status;
        *err = l.ending.error;
        *result = l.ending.result;
        result->summary = json_incref(l.summary);
        gm_note_stop_signal(l.ending.stop_signal);
    }
    clear_up(&l);
    return status;
}

gm_status gm_run_on_ranks(gm_run_request request, gm_run_result *result, gm_error *err) {
    const gm_object *train = gm_experiment_train(request.experiment);
    int64_t ranks = ((const gm_train *)train->self)->num_devices;
    *result = (gm_run_result){.outcome = GM_FAILED};
    request.world = gm_job_world();
    /* One task of srun may start ranks of its own, as in a sweep. mpirun cannot run within mpirun. */
    bool launched = request.world || getenv("OMPI_COMM_WORLD_SIZE");
    if (ranks > 1 && !launched) return run_on_local_ranks(&request, ranks, result, err);
    if (ranks > 1 && !gm_experiment_yields_to_launcher(request.experiment)) {
        gm_error_set(err, "it starts ranks of its own, but a launcher has started this process; use one or the other");
        return gm_blame(train, "num_devices", GM_E_CONFIG, err);
    }
    GM_TRY(gm_run_experiment(&request, result, err));
    return gm_share_stop_signal(err);
}
