/* Errors are statuses that gain context on the way up. Library code never exits, aborts or prints. */
#pragma once

#include "core/base/macros.h"

typedef enum {
    GM_OK,
    GM_E_CONFIG, /* The command line or the experiment is wrong. */
    GM_E_SHAPE,  /* The model does not fit its data, or itself. */
    GM_E_DATA,
    GM_E_CHECKPOINT,
    GM_E_IO,
    GM_E_MEMORY,
    GM_E_DEVICE,
    GM_E_RANKS, /* Another rank has been lost, or has not answered in time. */
} gm_status;

/* The user asked for something that cannot work, as against something having failed. */
#define gm_is_config_fault(status) ((status) == GM_E_CONFIG || (status) == GM_E_SHAPE)

/* The text is inline, so that reporting needs no memory and a Lua error has nothing to leak. */
typedef struct {
    char text[4096];
} gm_error;

void gm_error_set(gm_error *err, const char *format, ...) GM_PRINTF(2, 3);
void gm_error_prefix(gm_error *err, gm_status status, const char *format, ...) GM_PRINTF(3, 4);

/* Sets the text and gives the status. A macro, so that analysers can see which status that is. */
#define gm_fail(err, status, ...) (gm_error_set(err, __VA_ARGS__), (status))
#define gm_out_of_memory(err) gm_fail(err, GM_E_MEMORY, "out of memory")

/* Puts "context: " before the text of a failure, and leaves GM_OK untouched. Evaluates `status` once. */
#define gm_context(err, status, ...)                                                                                   \
    __extension__({                                                                                                    \
        gm_status gm_context_status = (status);                                                                        \
        gm_error_prefix(err, gm_context_status, __VA_ARGS__);                                                          \
        gm_context_status;                                                                                             \
    })

/* Returns a failure to the caller. Only for functions that own nothing at that point. */
#define GM_TRY(call)                                                                                                   \
    do {                                                                                                               \
        gm_status gm_try_status = (call);                                                                              \
        if (gm_try_status != GM_OK) return gm_try_status;                                                              \
    } while (0)

/* Where library code sends what the user should hear, though nothing failed. A zeroed one hears nothing. */
typedef enum { GM_NOTE, GM_WARNING } gm_severity;
typedef struct {
    void (*hear)(void *context, gm_severity severity, const char *text);
    void *context;
} gm_listener;

void gm_tell(const gm_listener *listener, gm_severity severity, const char *format, ...) GM_PRINTF(3, 4);
