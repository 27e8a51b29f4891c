#include "core/parallel/agreement.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/base/checksum.h"
#include "core/base/text.h"

typedef struct {
    uint32_t status, flags;
    uint32_t text_checksum; /* Of a failure. */
} ballot;

static gm_label describe_rank(const gm_world *world) {
    char host[HOST_NAME_MAX + 1] = {0};
    if (gethostname(host, HOST_NAME_MAX) != 0) host[0] = '\0';
    return gm_format("rank %d on %s", world->rank, host);
}

static gm_status settle(gm_world *world, gm_status status, bool shared, const gm_error *err) {
    world->verdict = (gm_job_failure){status, shared, *err};
    return status;
}

/* The others are out of reach. This rank's own failure, if it has one, tells more than that. */
static gm_status fail_alone(gm_world *world, gm_status own, gm_status status, const gm_error *cause, gm_error *err) {
    if (own != GM_OK && own != GM_E_RANKS) gm_error_prefix(err, own, "%s", describe_rank(world).text);
    if (own == GM_OK) *err = *cause;
    return settle(world, own != GM_OK ? own : status, false, err);
}

static gm_status hear_failure(gm_world *world, const ballot *all, int first, gm_error *err) {
    int alike = 0;
    for (int i = first; i < world->size; i++)
        alike += all[i].status == all[first].status && all[i].text_checksum == all[first].text_checksum;
    gm_error heard = {{0}}, cause;
    if (world->rank == first && alike == world->size)
        gm_error_set(&heard, "%s", err->text);
    else if (world->rank == first)
        gm_error_set(&heard, "%s%s: %s", describe_rank(world).text,
                     alike > 1 ? gm_format(", and %d more", alike - 1).text : "", err->text);
    gm_status status = world->broadcast(world, &heard, sizeof heard, first, &cause);
    if (status != GM_OK) return fail_alone(world, (gm_status)all[world->rank].status, status, &cause, err);
    *err = heard;
    return settle(world, (gm_status)all[first].status, true, err);
}

static gm_status vote(gm_world *world, gm_status own, uint32_t *flags, gm_error *err) {
    ballot mine = {own, flags ? *flags : 0, own == GM_OK ? 0 : gm_crc32c(0, err->text, strlen(err->text))};
    ballot all[GM_MOST_RANKS];
    gm_error cause;
    gm_status status = world->all_gather(world, &mine, sizeof mine, all, &cause);
    if (status != GM_OK) return fail_alone(world, own, status, &cause, err);
    for (int i = 0; i < world->size; i++) {
        if (all[i].status != GM_OK) return hear_failure(world, all, i, err);
        if (flags) *flags |= all[i].flags;
    }
    world->verdict.status = GM_OK;
    return GM_OK;
}

gm_status gm_vote(gm_world *world, uint32_t *flags, gm_error *err) {
    return world ? vote(world, GM_OK, flags, err) : GM_OK;
}

/* These two can strike within a step, where the others wait for this rank's tensors and will never come to a vote. */
enum { SECONDS_AFTER_DEVICE_FAILURE = 5 };

gm_status gm_agree(gm_world *world, gm_status status, gm_error *err) {
    if (!world) return status;
    if (status != GM_OK && world->verdict.status != GM_OK) {
        *err = world->verdict.error;
        return world->verdict.status;
    }
    double timeout = world->timeout;
    if (status == GM_E_DEVICE || status == GM_E_MEMORY) world->timeout = SECONDS_AFTER_DEVICE_FAILURE;
    gm_status agreed = vote(world, status, NULL, err);
    world->timeout = timeout;
    return agreed;
}

typedef struct {
    gm_slow_work *work;
    void *context;
    gm_status status;
    gm_error error;
} errand;

static void *run_errand(void *argument) {
    errand *e = argument;
    e->status = e->work(e->context, &e->error);
    return NULL;
}

static bool ends_within(pthread_t thread, double seconds) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    long nanoseconds = limit.tv_nsec + (long)(seconds * 1e9);
    limit = (struct timespec){limit.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_timedjoin_np(thread, NULL, &limit) == 0;
}

gm_status gm_work_patiently(gm_world *world, gm_slow_work *work, void *context, gm_error *err) {
    if (!world) return work ? work(context, err) : GM_OK;
    errand e = {.work = work, .context = context};
    pthread_t thread;
    int cause = work ? pthread_create(&thread, NULL, run_errand, &e) : 0;
    if (cause) return gm_agree(world, gm_fail(err, GM_E_IO, "cannot start a thread: %s", strerror(cause)), err);
    bool busy = work;
    gm_status status = GM_OK;
    for (uint32_t any_busy = 1; any_busy && status == GM_OK;) {
        busy = busy && !ends_within(thread, world->timeout > 0 ? fmin(world->timeout / 4, 1) : 1);
        any_busy = busy;
        if (!busy && e.status != GM_OK) *err = e.error;
        status = vote(world, busy ? GM_OK : e.status, &any_busy, err);
    }
    if (busy) pthread_join(thread, NULL);
    return status;
}

gm_status gm_share_bytes(gm_world *world, void *bytes, size_t size, gm_error *err) {
    if (!world) return GM_OK;
    GM_TRY(gm_vote(world, NULL, err));
    return world->broadcast(world, bytes, size, 0, err);
}

static gm_status receive_json(gm_world *world, size_t size, json_t **json, gm_error *err) {
    char *text = malloc(size);
    gm_status status = text ? gm_share_bytes(world, text, size, err) : gm_out_of_memory(err);
    json_decref(*json);
    *json = status == GM_OK ? json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
    free(text);
    return status != GM_OK || *json ? status : gm_out_of_memory(err);
}

gm_status gm_share_json(gm_world *world, json_t **json, gm_error *err) {
    if (gm_leads(world) && !*json) return gm_out_of_memory(err);
    if (!world) return GM_OK;
    char *text = gm_leads(world) ? json_dumps(*json, JSON_ENCODE_ANY | JSON_COMPACT) : NULL;
    if (gm_leads(world) && !text) return gm_out_of_memory(err);
    size_t size = text ? strlen(text) : 0;
    gm_status status = gm_share_bytes(world, &size, sizeof size, err);
    if (status == GM_OK) status = text ? gm_share_bytes(world, text, size, err) : receive_json(world, size, json, err);
    free(text);
    return status;
}
