#include "core/base/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/macros.h"

/* Copies the rest of the first line of a file that holds `mark`; empty if there is none. */
static void read_after(const char *path, const char *mark, char rest[PATH_MAX]) {
    rest[0] = '\0';
    FILE *file = fopen(path, "re");
    if (!file) return;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        const char *found = strstr(line, mark);
        if (!found) continue;
        found += strlen(mark);
        snprintf(rest, PATH_MAX, "%.*s", (int)strcspn(found, "\n"), found);
        break;
    }
    fclose(file);
}

/* A number, or the ratio of two as in cpu.max. Infinity for "max", or no such file. */
static double read_limit(const char *path, const char *mark) {
    char text[PATH_MAX], *end;
    read_after(path, mark, text);
    double limit = strtod(text, &end), period = strtod(end, NULL);
    if (limit <= 0) return INFINITY;
    return period > 0 ? limit / period : limit;
}

/* The tightest limit on this process's control group and those around it. */
static double group_limit(const char *mark, const char *mount, const char *name) {
    char group[PATH_MAX], path[2 * PATH_MAX];
    read_after("/proc/self/cgroup", mark, group);
    for (double limit = INFINITY;;) {
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        limit = fmin(limit, read_limit(path, ""));
        char *slash = strrchr(group, '/');
        if (!slash) return limit;
        *slash = '\0';
    }
}

static int cores_of(pid_t process) {
    cpu_set_t allowed;
    long cores =
        sched_getaffinity(process, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    double quota = group_limit("0::", "/sys/fs/cgroup", "cpu.max");
    return (int)fmax(1, fmin((double)cores, floor(quota)));
}

int gm_usable_cores(void) { return cores_of(0); }

int gm_cores_of_parent(void) { return cores_of(getppid()); }

int gm_first_usable_core(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 0;
    int core = 0;
    while (core < CPU_SETSIZE && !CPU_ISSET((size_t)core, &allowed)) core++;
    return core;
}

double gm_machine_memory(void) {
    double bytes = 1024 * read_limit("/proc/meminfo", "MemAvailable:");
    return fmin(bytes, (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE));
}

double gm_usable_memory(void) {
    double bytes = fmin(gm_machine_memory(), group_limit("0::", "/sys/fs/cgroup", "memory.max"));
    bytes = fmin(bytes, group_limit(":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"));
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0) bytes = fmin(bytes, (double)limit.rlim_cur);
    return bytes;
}
