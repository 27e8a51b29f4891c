/* What the fuzz targets share.
 *
 * A target is a list of cases. An input is a case's name, a newline, and the contents of its files with "<file>"
 * between them. They are written to an empty working folder, and the case reads them as gimlet would. */
#pragma once

#include <stdbool.h>

#include "core/base/error.h"

typedef struct fuzz_case {
    const char *name;
    /* Names, with blanks between them. An empty content leaves no file. So that mutations get past checksums and
     * lengths, a name may end with ":gzip", ":records" or ":sized"; harness.c says what those do to the content. */
    const char *files;
    void (*read)(const struct fuzz_case *);
    const char *config; /* For `read`. */
} fuzz_case;

enum { FUZZ_MOST_CASES = 32 };

/* Each target defines this. It ends with {0}. */
extern const fuzz_case fuzz_cases[FUZZ_MOST_CASES];

/* The working folder, with links followed. */
const char *fuzz_folder(void);

/* Reports a finding. */
_Noreturn void fuzz_fail(const char *format, ...) GM_PRINTF(1, 2);
#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail("%s:%d: not so: %s", __FILE__, __LINE__, #condition))

/* Whether the status is GM_OK. A refusal must give its cause, and so small an input cannot exhaust the memory. */
bool fuzz_accepted(gm_status status, const char *message);
