/* gimlet inside your program: C99 or C++. docs/c-interface.md describes it.
 *
 * Nothing here exits, prints or touches a signal, and the program's locale changes no result. A context, with its
 * configs and models, serves one thread at a time. Strings are copied, and handles may be freed in any order. */
#ifndef GIMLET_GIMLET_H
#define GIMLET_GIMLET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GIMLET_API __attribute__((visibility("default")))

typedef struct gimlet gimlet;               /* A context: plug-ins, and the last error and result. */
typedef struct gimlet_config gimlet_config; /* Experiment files and overrides. */
typedef struct gimlet_model gimlet_model;   /* A trained model. */

/* What the functions that give an int give: the exit statuses of the `gimlet` program. */
enum { GIMLET_OK = 0, GIMLET_FAILED = 1, GIMLET_BAD_CONFIG = 2 };

GIMLET_API const char *gimlet_version(void);

/* NULL when memory runs out. */
GIMLET_API gimlet *gimlet_new(void);
GIMLET_API void gimlet_free(gimlet *context);
/* Why the last call that failed did so, one fault to a line. Never NULL. */
GIMLET_API const char *gimlet_error(const gimlet *context);
/* Notes and warnings go to `hear`. Without it they are dropped. */
GIMLET_API void gimlet_listen(gimlet *context, void (*hear)(void *data, int is_warning, const char *text), void *data);
/* As --plugin. The file stays loaded until the program ends. */
GIMLET_API int gimlet_load_plugin(gimlet *context, const char *file);

/* The calls that resolve, train, evaluate and infer leave a result: what the command prints with --json. These two
 * read it by a key, such as "eval.loss" or "train.model.body.hidden". */
/* A string as it stands, anything else as JSON; for the key "", the whole. It lasts until the next gimlet_text.
 * NULL on failure. */
GIMLET_API const char *gimlet_text(gimlet *context, const char *key);
/* Copies a number, or up to `room` of a list of them. Gives how many there are, or -1 on failure. */
GIMLET_API int64_t gimlet_numbers(gimlet *context, const char *key, double *numbers, size_t room);

/* NULL on failure. */
GIMLET_API gimlet_config *gimlet_config_new(gimlet *context);
GIMLET_API void gimlet_config_free(gimlet_config *config);
/* These two add to the config, as the command line does. Their faults show when it is resolved. */
GIMLET_API int gimlet_load(gimlet_config *config, const char *file);
GIMLET_API int gimlet_override(gimlet_config *config, const char *name_and_value);
/* Reads and checks the config. The result has its macros and its values. */
GIMLET_API int gimlet_resolve(gimlet_config *config);

/* Zero it, and set `size` to sizeof(gimlet_train_options). */
typedef struct {
    size_t size;
    const char *output_dir; /* As -o. NULL: a new one under runs/. */
    int64_t stop_at;        /* As --stop-at. */
    /* Hears each step. If it gives other than 0, the run saves and stops. */
    int (*progress)(void *data, int64_t step, double loss);
    void *data;
    int64_t allow_changes; /* As --allow-changes. */
} gimlet_train_options;

/* Trains or resumes, first resolving the config if that is still to do. `options` may be NULL. The result is the
 * summary. A run that diverges fails, and has a summary too. */
GIMLET_API int gimlet_train(gimlet_config *config, const gimlet_train_options *options);

/* Opens a run or a checkpoint. `overrides` is NULL, or a list that ends with NULL. NULL on failure. */
GIMLET_API gimlet_model *gimlet_model_open(gimlet *context, const char *path, const char *const *overrides);
GIMLET_API void gimlet_model_free(gimlet_model *model);
/* One pass over train.eval_data. */
GIMLET_API int gimlet_evaluate(gimlet_model *model);
/* Answer one input: a prompt, or an example's features or ids. */
GIMLET_API int gimlet_infer_text(gimlet_model *model, const char *text);
GIMLET_API int gimlet_infer_numbers(gimlet_model *model, const double *numbers, size_t count);

#ifdef __cplusplus
}
#endif
#endif
