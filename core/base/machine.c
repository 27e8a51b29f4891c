#include "core/base/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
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

/* 0 if it is not there. */
static double read_amount(const char *path, const char *mark) {
    char text[PATH_MAX];
    read_after(path, mark, text);
    return strtod(text, NULL);
}

/* The tightest limit on this process's control group and those around it. With `used`, each is lowered by that entry
 * of the group's memory.stat. */
static double group_limit(const char *mark, const char *mount, const char *name, const char *used) {
    char group[PATH_MAX], path[2 * PATH_MAX];
    read_after("/proc/self/cgroup", mark, group);
    for (double limit = INFINITY;;) {
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        double own = read_limit(path, "");
        snprintf(path, sizeof path, "%s%s/memory.stat", mount, group);
        limit = fmin(limit, used ? own - read_amount(path, used) : own);
        char *slash = strrchr(group, '/');
        if (!slash) return limit;
        *slash = '\0';
    }
}

static int cores_of(pid_t process) {
    cpu_set_t allowed;
    long cores =
        sched_getaffinity(process, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    double quota = group_limit("0::", "/sys/fs/cgroup", "cpu.max", NULL);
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

static double memory_within_limits(bool less_used) {
    double bytes = gm_machine_memory();
    bytes = fmin(bytes, group_limit("0::", "/sys/fs/cgroup", "memory.max", less_used ? "anon " : NULL));
    bytes = fmin(bytes, group_limit(":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                    less_used ? "total_rss " : NULL));
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0) return bytes;
    return fmin(bytes, (double)limit.rlim_cur - (less_used ? 1024 * read_amount("/proc/self/status", "VmSize:") : 0));
}

double gm_usable_memory(void) { return memory_within_limits(false); }

double gm_spare_memory(void) { return memory_within_limits(true); }

long gm_cache_bytes(void) {
    static _Thread_local long bytes = -1;
    if (bytes < 0) bytes = GM_MAX(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
    return bytes;
}
