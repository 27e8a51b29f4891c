/* Child processes that die with this one, and whose last output is kept. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"
#include "core/base/pool.h"

enum { GM_MOST_PROCESSES = 1000 };

/* A zeroed one is not running. */
typedef struct {
    pid_t id; /* 0 once it has ended. */
    int pipe; /* Its standard output and error; -1 once that has closed. */
    int status;
    char output[3072]; /* The end of what it wrote. */
} gm_process;

typedef struct {
    const char *path;
    const char *const *words; /* Ends with NULL. */
    const char *variable;     /* "NAME=VALUE" to set in its environment, or NULL. */
    /* It is another's program: it gets a process group of its own, so that the terminal's signals do not end it before
     * its children have saved, and SIGTERM in place of SIGKILL when this process dies. */
    bool foreign;
    bool shares_output; /* It writes to this process's standard output and error, and none of that is kept. */
} gm_process_options;

/* The file that a command's name stands for, as a shell would find it. */
gm_status gm_find_program(gm_pool *pool, const char *name, const char **path, gm_error *err);
/* The file of this very program. */
gm_status gm_find_self(gm_pool *pool, const char **path, gm_error *err);

gm_status gm_process_start(const gm_process_options *options, gm_process *process, gm_error *err);
/* Does not wait. Once this is true, `status` is set. */
bool gm_process_has_ended(gm_process *process);
/* Waits until one of them ends, or a signal comes, or a moment has passed. */
void gm_process_wait(gm_process *processes, size_t count);
