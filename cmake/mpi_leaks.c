/* Linked into the sanitizer build's programs, to tell Open MPI's leaks from gimlet's. */
#include <dlfcn.h>
#include <sanitizer/lsan_interface.h>

#define EXPORTED __attribute__((visibility("default")))

/* Open MPI unloads its parts, and then their leaks would have no name. gimlet itself unloads nothing. */
EXPORTED int dlclose(void *handle) {
    (void)handle;
    return 0;
}

/* These match only what Open MPI's code has allocated, as it never calls gimlet's. */
EXPORTED const char *__lsan_default_suppressions(void) { /* NOLINT(bugprone-reserved-identifier) */
    return "leak:libmpi.so\nleak:libopen-pal.so\nleak:libopen-rte.so\nleak:libpmix.so\nleak:libevent\n"
           "leak:libhwloc.so\nleak:/openmpi/\nleak:/pmix2/\n";
}
