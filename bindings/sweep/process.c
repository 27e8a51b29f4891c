#include "bindings/sweep/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/files.h"

enum { MOMENT_MILLISECONDS = 100, CANNOT_RUN = 127 };

static bool is_program(const char *path) { return gm_is_file(path) && access(path, X_OK) == 0; }

gm_status gm_find_program(gm_pool *pool, const char *name, const char **path, gm_error *err) {
    *path = name;
    if (strchr(name, '/'))
        return is_program(name) ? GM_OK : gm_fail(err, GM_E_CONFIG, "'%s' is not a program that can be run", name);
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/usr/bin:/bin";; folder++) {
        int size = (int)strcspn(folder, ":");
        *path = gm_pool_format(pool, "%.*s%s%s", size, folder, size ? "/" : "", name);
        if (!*path) return gm_out_of_memory(err);
        if (is_program(*path)) return GM_OK;
        folder += size;
        if (!*folder) return gm_fail(err, GM_E_CONFIG, "there is no program '%s' in PATH", name);
    }
}

gm_status gm_find_self(gm_pool *pool, const char **path, gm_error *err) {
    char found[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", found, sizeof found);
    if (size < 0) return gm_fail(err, GM_E_IO, "cannot find the gimlet program: %s", strerror(errno));
    *path = gm_pool_copy(pool, found, (size_t)size);
    return *path ? GM_OK : gm_out_of_memory(err);
}

/* A new list, of borrowed strings. */
static const char **environment_with(const char *variable) {
    size_t count = 0, kept = 0, name_size = variable ? strcspn(variable, "=") + 1 : 0;
    while (environ[count]) count++;
    const char **list = calloc(count + 2, sizeof *list);
    if (!list) return NULL;
    for (size_t i = 0; i < count; i++)
        if (!variable || strncmp(environ[i], variable, name_size) != 0) list[kept++] = environ[i];
    list[kept] = variable;
    return list;
}

/* Between fork and exec, where only the calls that a signal handler may make are safe. */
static _Noreturn void become(const gm_process_options *options, const char **environment, int output, pid_t parent) {
    static const char message[] = "the program could not be started\n";
    signal(SIGPIPE, SIG_DFL);
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (options->shares_output) output = STDERR_FILENO;
    bool ready = (options->shares_output || (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)) &&
                 input >= 0 && dup2(input, STDIN_FILENO) >= 0 && (!options->foreign || setpgid(0, 0) == 0) &&
                 prctl(PR_SET_PDEATHSIG, options->foreign ? SIGTERM : SIGKILL) == 0 && getppid() == parent;
    if (ready) execve(options->path, (char *const *)options->words, (char *const *)environment);
    _exit(write(output, message, sizeof message - 1) < 0 ? EXIT_FAILURE : CANNOT_RUN);
}

gm_status gm_process_start(const gm_process_options *options, gm_process *process, gm_error *err) {
    const char **environment = environment_with(options->variable);
    if (!environment) return gm_out_of_memory(err);
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 ? fork() : -1;
    if (child == 0) become(options, environment, ends[1], parent);
    int cause = errno;
    free(environment);
    if (ends[1] >= 0) close(ends[1]);
    if (child < 0) {
        if (ends[0] >= 0) close(ends[0]);
        return gm_fail(err, GM_E_IO, "cannot start '%s': %s", options->path, strerror(cause));
    }
    if (options->foreign) setpgid(child, child); /* Here too, so that the group exists whichever runs first. */
    *process = (gm_process){.id = child, .pipe = ends[0]};
    return GM_OK;
}

/* False once there is nothing more for now. */
static bool read_output(gm_process *process) {
    char block[sizeof process->output / 3];
    ssize_t got = process->pipe < 0 ? -1 : read(process->pipe, block, sizeof block);
    if (got == 0) {
        close(process->pipe);
        process->pipe = -1;
    }
    if (got <= 0) return false;
    size_t size = strlen(process->output), kept = GM_MIN(size, sizeof process->output - 1 - (size_t)got);
    memmove(process->output, process->output + size - kept, kept);
    for (ssize_t i = 0; i < got; i++)
        if (block[i]) process->output[kept++] = block[i];
    process->output[kept] = '\0';
    return true;
}

/* Reads no more than a pipe holds, so that a child of the process that writes on cannot keep us here. */
static void drain(gm_process *process) {
    for (int blocks = 0; blocks < 64 && read_output(process);) blocks++;
}

/* Where SIGCHLD is ignored the status is lost, and stays 0. */
bool gm_process_has_ended(gm_process *process) {
    if (waitpid(process->id, &process->status, WNOHANG) == 0) return false;
    drain(process);
    if (process->pipe >= 0) close(process->pipe);
    process->id = 0;
    return true;
}

void gm_process_wait(gm_process *processes, size_t count) {
    struct pollfd pipes[GM_MOST_PROCESSES];
    /* A pipe closes just before its process can be reaped, so the waits that follow start short. */
    for (long nanoseconds = MOMENT_MILLISECONDS * 1000000L, waits = 0; waits < 12; waits++, nanoseconds *= 2) {
        bool ended = false, ending = false;
        for (size_t i = 0; i < count; i++)
            pipes[i] = (struct pollfd){.fd = processes[i].id ? processes[i].pipe : -1, .events = POLLIN};
        ppoll(pipes, count, &(struct timespec){.tv_nsec = nanoseconds}, NULL);
        for (size_t i = 0; i < count; i++) {
            if (!processes[i].id) continue;
            drain(&processes[i]);
            ended |= gm_process_has_ended(&processes[i]);
            ending |= pipes[i].fd >= 0 && processes[i].pipe < 0;
        }
        if (ended || (waits == 0 && !ending)) return;
        if (waits == 0) nanoseconds = 25000;
    }
}
