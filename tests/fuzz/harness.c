#include "tests/fuzz/harness.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "core/base/checksum.h"
#include "core/base/files.h"
#include "data/files/span.h"

/* A reader that believes a damaged header would claim that much of the disk. libFuzzer reports the signal. */
enum { LARGEST_FILE = 64 << 20 };

static char folder[PATH_MAX];
static int first_folder;
static bool shows_refusals;

const char *fuzz_folder(void) { return folder; }

void fuzz_fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    abort();
}

bool fuzz_accepted(gm_status status, const char *message) {
    if (status == GM_OK) return true;
    if (shows_refusals) fprintf(stderr, "refused: %s\n", message);
    if (status == GM_E_MEMORY) fuzz_fail("it ran out of memory: %s", message);
    size_t size = strlen(message);
    while (size && message[size - 1] == '\n') size--;
    if (size == 0 || (size > 1 && memcmp(message + size - 2, ": ", 2) == 0))
        fuzz_fail("a refusal gives no cause: \"%s\"", message);
    return false;
}

/* Takes what comes before the mark, and the mark. Without one, that is all. */
static gm_span take_until(gm_span *rest, const char *mark) {
    const char *found = memmem(rest->bytes, rest->size, mark, strlen(mark));
    gm_span taken = gm_span_take(rest, found ? (size_t)(found - rest->bytes) : rest->size);
    if (found) gm_span_take(rest, strlen(mark));
    return taken;
}

static void add_gzip(gm_text *file, gm_span content) {
    unsigned char packed[4096];
    z_stream z = {.next_in = (const unsigned char *)content.bytes, .avail_in = (uInt)content.size};
    FUZZ_CHECK(deflateInit2(&z, Z_NO_COMPRESSION, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    for (int result = Z_OK; result == Z_OK; gm_text_append(file, packed, sizeof packed - z.avail_out)) {
        z.next_out = packed;
        z.avail_out = sizeof packed;
        result = deflate(&z, Z_FINISH);
    }
    deflateEnd(&z);
}

static void add_checked(gm_text *file, const void *bytes, size_t size) {
    gm_text_append(file, bytes, size);
    gm_text_append(file, &(uint32_t){htole32(gm_masked_crc32c(bytes, size))}, sizeof(uint32_t));
}

/* A TFRecord file of the payloads between "<part>". */
static void add_records(gm_text *file, gm_span content) {
    while (content.size) {
        gm_span payload = take_until(&content, "<part>");
        add_checked(file, &(uint64_t){htole64(payload.size)}, sizeof(uint64_t));
        add_checked(file, payload.bytes, payload.size);
    }
}

/* As in safetensors: the length of what comes before "<part>", that, and the rest. */
static void add_sized(gm_text *file, gm_span content) {
    gm_span header = take_until(&content, "<part>");
    gm_text_append(file, &(uint64_t){htole64(header.size)}, sizeof(uint64_t));
    gm_text_append(file, header.bytes, header.size);
    gm_text_append(file, content.bytes, content.size);
}

static bool is(gm_span span, const char *text) {
    return span.size == strlen(text) && memcmp(span.bytes, text, span.size) == 0;
}

static void write_file(const char *name, gm_span form, gm_span content) {
    gm_text file = {0};
    if (is(form, "gzip")) add_gzip(&file, content);
    if (is(form, "records")) add_records(&file, content);
    if (is(form, "sized")) add_sized(&file, content);
    if (form.size) content = (gm_span){file.bytes, file.size};
    gm_error err;
    int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    FUZZ_CHECK(descriptor >= 0 && content.size > 0);
    if (gm_write_all(descriptor, name, content.bytes, content.size, &err) != GM_OK) fuzz_fail("%s", err.text);
    close(descriptor);
    gm_text_free(&file);
}

/* With no contents, this only removes the files. */
static void replace_files(const fuzz_case *c, gm_span contents) {
    for (gm_span names = {c->files, strlen(c->files)}; names.size;) {
        gm_span form = take_until(&names, " "), name = take_until(&form, ":");
        gm_span content = take_until(&contents, "<file>");
        gm_label path = gm_format("%.*s", (int)name.size, name.bytes);
        unlink(path.text);
        if (content.size) write_file(path.text, form, content);
    }
}

/* Any other name stands for some case too, so that no mutation is wasted. */
static const fuzz_case *choose_case(gm_span name) {
    size_t count = 0;
    do {
        if (is(name, fuzz_cases[count].name)) return &fuzz_cases[count];
    } while (fuzz_cases[++count].name);
    if (shows_refusals) fprintf(stderr, "refused: there is no case %s\n", gm_show_span(name).text);
    return &fuzz_cases[gm_crc32c(0, name.bytes, name.size) % count];
}

static void remove_folder(void) { rmdir(folder); }

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gimlet-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    FUZZ_CHECK(mkdtemp(path) && realpath(path, folder));
    atexit(remove_folder);
    first_folder = open(".", O_RDONLY | O_DIRECTORY);
    shows_refusals = getenv("GIMLET_FUZZ_VERBOSE");
    FUZZ_CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGEST_FILE, LARGEST_FILE}) == 0);
    return 0;
}

static int first_free_descriptor(void) {
    int descriptor = dup(first_folder);
    close(descriptor);
    return descriptor;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    gm_span input = {size ? (const char *)bytes : "", size};
    const fuzz_case *c = choose_case(take_until(&input, "\n"));
    int free_before = first_free_descriptor();
    FUZZ_CHECK(chdir(folder) == 0);
    replace_files(c, input);
    c->read(c);
    replace_files(c, (gm_span){"", 0});
    FUZZ_CHECK(fchdir(first_folder) == 0);
    if (first_free_descriptor() != free_before) fuzz_fail("a file was left open");
    return 0;
}
