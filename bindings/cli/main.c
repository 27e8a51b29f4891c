/* The `gimlet` program: finds the command, runs it, and makes sure that its output arrived. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bindings/c/loader.h"
#include "bindings/cli/arguments.h"
#include "bindings/cli/console.h"
#include "bindings/cli/job.h"
#include "bindings/cli/usage.h"
#include "core/base/version.h"
#include "core/parallel/launch.h"

/* A new command is one file that defines gm_command_NAME, and one entry here. */
/* clang-format off */
#define COMMANDS(X) \
    X(train) \
    X(eval) \
    X(infer) \
    X(show) \
    X(plan) \
    X(diff) \
    X(sweep) \
    X(run) \
    X(report) \
    X(checkpoint) \
    X(completion) \
    X(annotations) \
    X(list) \
    X(help) \
    X(trial) \
    X(rank)
/* clang-format on */

#define DECLARE(name) extern const gm_command gm_command_##name;
#define ADDRESS(name) &gm_command_##name,
COMMANDS(DECLARE)
const gm_command *const gm_commands[] = {COMMANDS(ADDRESS) NULL};

static int print_version(gm_arguments *args) {
    if (args->json) return gm_print_json(args, json_pack("{ss}", "version", gm_version()));
    printf("gimlet %s\n", gm_version());
    return GM_EXIT_OK;
}

static const gm_command version = {.name = "--version", .usage = "", .doc = "Print the version.", .run = print_version};
static const gm_command overview = {.name = "--help", .usage = "", .doc = "List the commands."};

static int run_with_plugins(gm_arguments *args) {
    gm_plugins plugins = {0};
    gm_error err;
    gm_status status = GM_OK;
    for (size_t i = 0; i < args->plugins.count && status == GM_OK; i++)
        status = gm_load_plugin(&plugins, args->plugins.items[i], &err);
    gm_use_plugins(&plugins);
    int exit_status = status == GM_OK ? args->command->run(args) : gm_report_failure(args, status, err.text);
    gm_use_plugins(NULL);
    gm_pool_free(&plugins.pool);
    return exit_status;
}

static bool is_among(const char *name, const char *const *names) {
    for (; name && *names; names++)
        if (strcmp(name, *names) == 0) return true;
    return false;
}

/* Under a launcher, these run on all ranks together. Any other command is left to rank 0. */
static const char *const joint_commands[] = {"train", "eval", "infer", "trial", "rank", NULL};
/* These would seem to use the ranks, and the processes that they start would take themselves for some. */
static const char *const unlaunchable_commands[] = {"sweep", "run", NULL};

static gm_status check_launch(const gm_arguments *args, gm_error *err) {
    if (!gm_is_launched() || !is_among(args->command->name, unlaunchable_commands)) return GM_OK;
    return gm_fail(err, GM_E_CONFIG,
                   "gimlet %s is one process, but a launcher has started %d; start it by itself, and give its runs "
                   "their ranks with train.num_devices",
                   args->command->name, gm_launched_size());
}

static int dispatch(gm_arguments *args) {
    const char *name = args->argv.count > 1 ? args->argv.items[1] : NULL;
    bool joint = is_among(name, joint_commands);
    if (!joint && gm_launched_rank() > 0) return GM_EXIT_OK;
    if (!name) {
        gm_print_overview(args);
        return gm_report_failure(args, GM_E_CONFIG, "no command was given");
    }
    gm_error err;
    gm_status status = GM_OK;
    if (strcmp(name, version.name) == 0)
        args->command = &version;
    else if (strcmp(name, overview.name) == 0 || strcmp(name, "-h") == 0)
        args->command = &overview;
    else
        status = gm_find_command(name, &args->command, &err);
    bool help = gm_read_common_flags(args);
    if (status == GM_OK && joint) status = gm_join_job(args, &err);
    if (status == GM_OK && !help) status = gm_parse_arguments(args, &err);
    if (status == GM_OK && !help) status = check_launch(args, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    if (args->command == &overview) return gm_print_overview(args);
    return help ? gm_print_command_help(args, args->command) : run_with_plugins(args);
}

/* A file opened later must not take the number of a closed stream, and with it the text meant for that stream.
 * Each stand-in is opened the wrong way round, so that using it still fails. */
static bool reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) != stream)
            return false;
    return true;
}

static int finish_output(int status) {
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fprintf(stderr, "error: cannot write to standard output%s%s\n", errno ? ": " : "", errno ? strerror(errno) : "");
    return status == GM_EXIT_OK ? GM_EXIT_FAILURE : status;
}

/* Another rank may have failed after the last exchange. */
static int hear_other_ranks(const gm_arguments *args, int status) {
    gm_world *world = gm_job_world();
    gm_error err;
    gm_status heard = world && world->verdict.status == GM_OK ? gm_vote(world, NULL, &err) : GM_OK;
    return heard == GM_OK ? status : gm_report_failure(args, heard, err.text);
}

int main(int argc, char **argv) {
    if (!reserve_standard_streams()) return GM_EXIT_FAILURE;
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size becomes an ordinary write error. */
    gm_arguments args = {.argv = {(const char **)argv, (size_t)argc}};
    int status = hear_other_ranks(&args, dispatch(&args));
    gm_pool_free(&args.pool);
    return gm_leave_job(finish_output(status));
}
