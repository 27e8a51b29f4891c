#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/utf8.h"

static void write_text(gm_error *err, const char *format, va_list args) {
    gm_error written; /* The arguments may point into err. */
    if (vsnprintf(written.text, sizeof written.text, format, args) >= (int)sizeof written.text) {
        size_t end = gm_character_start(written.text, sizeof written.text - sizeof "...");
        memcpy(written.text + end, "...", sizeof "...");
    }
    memcpy(err->text, written.text, strlen(written.text) + 1);
}

void gm_error_set(gm_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_text(err, format, args);
    va_end(args);
}

void gm_error_prefix(gm_error *err, gm_status status, const char *format, ...) {
    if (status == GM_OK) return;
    gm_error context;
    va_list args;
    va_start(args, format);
    write_text(&context, format, args);
    va_end(args);
    gm_error_set(err, "%s: %s", context.text, err->text);
}

void gm_tell(const gm_listener *listener, gm_severity severity, const char *format, ...) {
    if (!listener || !listener->hear) return;
    gm_error message;
    va_list args;
    va_start(args, format);
    write_text(&message, format, args);
    va_end(args);
    listener->hear(listener->context, severity, message.text);
}
