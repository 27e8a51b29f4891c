#include <inttypes.h>

#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/tokenizers/token_file.h"

typedef struct {
    const char *file;
    gm_object *tokenizer;
    int64_t length, stride;
    double from, to;
} text;

static const gm_field text_fields[] = {
    {GM_FILE(text, file), .required = true, .doc = "A UTF-8 text file, plain or gzip."},
    {GM_SLOT(text, tokenizer, gm_kind_tokenizer), .def.s = "characters", .doc = "What a token is."},
    {GM_INT(text, length), .required = true, .range = "[1, 2147483647]", .doc = "Tokens in one example."},
    {GM_INT(text, stride), .range = "[0, inf)",
     .doc = "Tokens from the start of one example to that of the next, at most length; 0: length."},
    {GM_REAL(text, from), .def.r = 0, .range = "[0, 1)", .doc = "Where to start, as a share of the file's tokens."},
    {GM_REAL(text, to), .def.r = 1, .range = "(0, 1]", .doc = "Where to end, as a share of the file's tokens."},
    {0},
};

typedef struct {
    gm_token_file file;
    int64_t stride;
} text_state;

static void text_check(const void *object, gm_checker *checker) {
    const text *self = object;
    if (self->from >= self->to)
        gm_complain(checker, "from", "is %s, which is not below to, %s", gm_show_real(self->from).text,
                    gm_show_real(self->to).text);
    if (self->stride > self->length)
        gm_complain(checker, "stride", "is %" PRId64 ", which would skip text; expected at most length, %" PRId64,
                    self->stride, self->length);
}

/* Training takes whole windows only. Evaluation takes a short one too, so that it predicts every token but the first.
 */
static gm_status count_windows(gm_stage *stage, gm_error *err) {
    const text *self = stage->object->self;
    text_state *state = stage->state;
    gm_token_file *file = &state->file;
    file->first = (int64_t)(self->from * (double)file->total);
    file->count = (int64_t)(self->to * (double)file->total) - file->first;
    state->stride = self->stride > 0 ? self->stride : self->length;
    int64_t least = stage->options->training ? self->length + 1 : 2;
    if (file->count < least)
        return gm_fail(err, GM_E_DATA, "'%s' is too short: it has %s tokens%s, and one example needs %s", self->file,
                       gm_show_count(file->count).text, file->count < file->total ? " between from and to" : "",
                       gm_show_count(least).text);
    int64_t rest = GM_MAX(file->count - 1 - self->length, 0);
    stage->spec.examples = 1 + (stage->options->training ? rest / state->stride : GM_CEIL_DIV(rest, state->stride));
    return GM_OK;
}

static gm_status text_open(gm_stage *stage, gm_error *err) {
    const text *self = stage->object->self;
    gm_token_file *file = &((text_state *)stage->state)->file;
    file->path = self->file;
    GM_TRY(gm_find_vocabulary(stage, self->tokenizer, (gm_strings){&file->path, 1}, "file", file, err));
    GM_TRY(gm_blame(stage->object, "file", gm_count_tokens(file, err), err));
    GM_TRY(gm_blame(stage->object, "file", count_windows(stage, err), err));
    gm_set_token_columns(&stage->spec, self->length, file->vocabulary);
    return GM_OK;
}

static gm_status text_load(gm_stage *stage, gm_error *err) {
    gm_token_file *file = &((text_state *)stage->state)->file;
    return gm_blame(stage->object, "file", gm_load_tokens(file, stage, err), err);
}

static gm_status text_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const text_state *state = stage->state;
    int64_t length = ((const text *)stage->object->self)->length;
    for (int64_t i = 0; i < count; i++) {
        int64_t start = picks[i].index * state->stride;
        /* In evaluation, the targets that the window before has counted. */
        int64_t overlap = stage->options->training || start == 0 ? 0 : length - state->stride;
        gm_read_window(&state->file, (gm_token_window){start, length, overlap}, columns, i);
    }
    return GM_OK;
}

static void text_close(gm_stage *stage) { gm_token_file_close(&((text_state *)stage->state)->file); }

const gm_component gm_text_source = {
    .name = "text",
    .doc = "Windows of tokens from a text file. The target of each token is the next one.",
    .kind = &gm_kind_data,
    .size = sizeof(text),
    .fields = text_fields,
    .check = text_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(text_state), .open = text_open, .load = text_load,
                                         .read = text_read, .close = text_close},
};
