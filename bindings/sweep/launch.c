#include "bindings/sweep/launch.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/plugins.h"
#include "bindings/sweep/ticket.h"
#include "bindings/sweep/words.h"
#include "core/base/machine.h"

static size_t count_device_nodes(void) {
    glob_t nodes;
    size_t count = glob("/dev/nvidia[0-9]*", GLOB_NOSORT, NULL, &nodes) == 0 ? nodes.gl_pathc : 0;
    globfree(&nodes);
    return count;
}

/* As CUDA reads the variable, the list ends at the first entry that names no device, such as -1. */
static gm_status list_gpus(gm_pool *pool, gm_strings *gpus, gm_error *err) {
    GM_ARRAY(const char *) found = {0};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (size_t i = 0, count = visible ? 0 : count_device_nodes(); i < count; i++) {
        const char *number = gm_pool_format(pool, "%zu", i);
        if (!number || !GM_PUSH(pool, &found, number)) return gm_out_of_memory(err);
    }
    while (visible && (strspn(visible, "0123456789") || !strncmp(visible, "GPU-", 4) || !strncmp(visible, "MIG-", 4))) {
        size_t size = strcspn(visible, ",");
        const char *name = gm_pool_copy(pool, visible, size);
        if (!name || !GM_PUSH(pool, &found, name)) return gm_out_of_memory(err);
        visible += size + strspn(visible + size, ", ");
    }
    *gpus = (gm_strings){found.items, found.count};
    return GM_OK;
}

gm_status gm_launcher_find(gm_study *study, gm_launcher *launcher, gm_error *err) {
    GM_TRY(gm_find_self(&study->pool, &launcher->gimlet, err));
    launcher->program = launcher->gimlet;
    const char *command = study->request->launcher;
    GM_TRY(list_gpus(&study->pool, &launcher->gpus, err));
    study->may_find_gpu = command || launcher->gpus.count;
    if (!command) return GM_OK;
    gm_status status = gm_split_command(&study->pool, command, &launcher->launcher, err);
    if (status == GM_OK) status = gm_find_program(&study->pool, launcher->launcher.items[0], &launcher->program, err);
    return gm_context(err, status, "--launcher");
}

void gm_launcher_share_out(const gm_study *study, gm_launcher *launcher) {
    size_t trials = study->search == GM_SEARCH_TPE ? (size_t)study->draws * study->seeds : study->trials.count;
    launcher->slots = GM_MAX(1, GM_MIN((size_t)study->request->jobs, trials));
    if (launcher->slots > 1)
        launcher->threads = GM_MAX(1, gm_usable_cores() / (int)launcher->slots);
    else
        launcher->gpus.count = 0;
}

static int share_of_threads(const gm_launcher *launcher, const gm_trial *trial) {
    return launcher->threads ? (int)GM_MAX(1, launcher->threads / trial->ranks) : 0;
}

static gm_status launch(gm_pool *pool, const gm_study *study, const gm_launcher *launcher, const char *gpu,
                        uint64_t worker, const gm_trial *trial, gm_process *process, gm_error *err) {
    const char *path = gm_ticket_path(pool, trial->folder);
    const gm_strings plugins = gm_plugin_arguments(pool);
    const gm_strings train[] = {{(const char *[]){launcher->gimlet, "train"}, 2},
                                study->request->files,
                                trial->arguments,
                                plugins,
                                {(const char *[]){"-o", trial->folder}, 2}};
    const gm_strings words[] = {launcher->launcher, {(const char *[]){launcher->gimlet, "trial", path}, 3}, plugins};
    gm_ticket ticket = {.hash = trial->hash,
                        .worker = worker,
                        .sources = trial->sources,
                        .command = gm_join_words(pool, train, GM_COUNT(train)),
                        .goal = trial->goal,
                        .threads = trial->threads ? 0 : share_of_threads(launcher, trial)};
    gm_process_options options = {.path = launcher->program,
                                  .words = gm_join_words(pool, words, GM_COUNT(words)).items,
                                  .variable = gpu ? gm_pool_format(pool, "CUDA_VISIBLE_DEVICES=%s", gpu) : NULL,
                                  .foreign = launcher->launcher.count > 0};
    if (!path || !plugins.items || !ticket.command.items || !options.words || (gpu && !options.variable))
        return gm_out_of_memory(err);
    GM_TRY(gm_ticket_write(path, &ticket, err));
    return gm_process_start(&options, process, err);
}

/* One for each rank of the trial, as a list for CUDA_VISIBLE_DEVICES. */
static void list_own_gpus(gm_text *list, gm_strings gpus, size_t slot, size_t ranks) {
    for (size_t i = 0; i < GM_MIN(ranks, gpus.count); i++)
        gm_text_add(list, "%s%s", i ? "," : "", gpus.items[(slot * ranks + i) % gpus.count]);
}

gm_status gm_launch(const gm_study *study, const gm_launcher *launcher, size_t slot, uint64_t worker,
                    const gm_trial *trial, gm_process *process, gm_error *err) {
    gm_pool pool = {0};
    gm_text gpus = {0};
    list_own_gpus(&gpus, launcher->gpus, slot, (size_t)trial->ranks);
    gm_status status = gpus.failed ? gm_out_of_memory(err)
                                   : launch(&pool, study, launcher, gpus.size ? gm_text_get(&gpus) : NULL, worker,
                                            trial, process, err);
    gm_text_free(&gpus);
    gm_pool_free(&pool);
    return status;
}

/* One that stays does no harm. */
void gm_remove_ticket(const gm_trial *trial) {
    gm_pool pool = {0};
    const char *path = gm_ticket_path(&pool, trial->folder);
    if (path) unlink(path);
    gm_pool_free(&pool);
}
