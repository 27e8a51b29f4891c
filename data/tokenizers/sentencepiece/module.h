/* The C face of the SentencePiece library. It is a module, so that only those who use it wait for C++ to load. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

typedef struct gm_piece_model gm_piece_model;

typedef struct {
    int64_t count;
    int64_t unknown, start, end, padding; /* Ids, or -1. */
} gm_piece_facts;

typedef struct {
    int64_t size; /* The most pieces. */
    const char *algorithm;
    double character_coverage;
} gm_piece_training;

/* Receives bytes that last for the call. Returns 0 when memory runs out. */
typedef int gm_take_bytes(void *context, int32_t id, const char *bytes, size_t size);

typedef struct {
    const char *version;
    /* From the bytes of a .model file. */
    gm_status (*open)(const char *bytes, size_t size, gm_piece_model **model, gm_piece_facts *facts, gm_error *err);
    void (*close)(gm_piece_model *model);
    const char *(*piece)(const gm_piece_model *model, int32_t id, size_t *size);
    /* Hands over each id with the text that it covers. */
    gm_status (*encode)(const gm_piece_model *model, const char *text, size_t size, gm_take_bytes *take, void *context,
                        gm_error *err);
    /* Every line ends with "\n". Hands over the bytes of the model. */
    gm_status (*train)(const gm_piece_training *training, const char *lines, size_t size, gm_take_bytes *take,
                       void *context, gm_error *err);
} gm_piece_library;
