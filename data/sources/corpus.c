/* Text as PyTorch's word-level language models read it. The tokens are cut into one run for each row of a batch
 * ("batchify"), and the runs into windows ("segmentify"). Example i is window i / rows of run i % rows. */
#include <inttypes.h>
#include <string.h>

#include "core/base/files.h"
#include "core/config/tree.h"
#include "data/files/folders.h"
#include "data/tokenizers/text_pass.h"
#include "data/tokenizers/token_file.h"

extern const gm_component gm_words;

enum { TRAIN, VALID, TEST, SPLITS };
static const char *const split_names[] = {"train", "valid", "test", NULL};

/* PyTorch's examples call a split train.txt, and the published archive wiki.train.tokens. */
static bool is_split(const char *path, int split) {
    const char *name = gm_last_name(path);
    return strcmp(name, gm_format("%s.txt", split_names[split]).text) == 0 ||
           strcmp(name, gm_format("wiki.%s.tokens", split_names[split]).text) == 0;
}

/* Those that the folder has, in the order of the splits. */
static gm_status list_splits(gm_pool *pool, const char *folder, gm_strings *files, gm_error *err) {
    gm_strings all;
    GM_TRY(gm_list_folder(pool, folder, &all, err));
    *files = (gm_strings){GM_NEW(pool, const char *, SPLITS), 0};
    if (!files->items) return gm_out_of_memory(err);
    for (int split = 0; split < SPLITS; split++) {
        size_t i = 0;
        while (i < all.count && !is_split(all.items[i], split)) i++;
        if (i < all.count) files->items[files->count++] = all.items[i];
    }
    return GM_OK;
}

typedef struct {
    const char *file, *folder;
    int split;
    gm_strings dictionary;
    gm_object *tokenizer;
    int64_t length, vocab_size, vocab_multiple;
} corpus;

static const gm_field corpus_fields[] = {
    {GM_FILE(corpus, file), .optional = true, .doc = "A UTF-8 file of words between white space, plain or gzip."},
    {GM_FILE(corpus, folder), .optional = true, .list_folder = list_splits,
     .doc = "In place of file and dictionary: a folder whose train.txt, valid.txt and test.txt make the vocabulary."},
    {GM_CHOICE(corpus, split, split_names), .def.s = "train",
     .doc = "Which of the folder's files. Without train.txt, valid.txt is for training and test.txt for both others."},
    {GM_INT(corpus, length), .required = true, .range = "[1, 2147483647]", .doc = "Tokens in one example."},
    {GM_FILES(corpus, dictionary),
     .doc = "The files whose words make the vocabulary, numbered by first use; empty: file alone."},
    {GM_SLOT(corpus, tokenizer, gm_kind_tokenizer), .optional = true,
     .doc = "What a token is, and how the dictionary makes the vocabulary; none: every word."},
    {GM_INT(corpus, vocab_size), .range = "[0, 100000000]",
     .doc = "Pads the vocabulary to this size; 0: it stays as it is."},
    {GM_INT(corpus, vocab_multiple), .range = "[0, 1000000]",
     .doc = "Then pads it by at least one more token, to a multiple of this; 0: it stays as it is."},
    {0},
};

typedef struct {
    gm_vocabulary own_vocabulary;
    gm_token_census words;
    gm_token_file file;
    gm_strings dictionary;
    int64_t rows, row_size;
} corpus_state;

static void corpus_check(const void *object, gm_checker *checker) {
    const corpus *self = object;
    if (!self->file == !self->folder)
        gm_complain(checker, NULL, "set either file or folder");
    else if (self->folder && self->dictionary.count)
        gm_complain(checker, "dictionary", "a folder is its own dictionary");
    else if (self->file && self->split != TRAIN)
        gm_complain(checker, "split", "chooses among the files of a folder, so it does not go with file");
}

/* Blames the folder, if the source has one in place of this field. */
static gm_status blame_files(const gm_stage *stage, const char *field, gm_status status, gm_error *err) {
    return gm_blame(stage->object, ((const corpus *)stage->object->self)->folder ? "folder" : field, status, err);
}

static gm_status find_split(gm_stage *stage, gm_error *err) {
    const corpus *self = stage->object->self;
    corpus_state *state = stage->state;
    gm_strings *files = &state->dictionary;
    GM_TRY(list_splits(stage->pool, self->folder, files, err));
    int split = self->split;
    if (files->count == 2 && !is_split(files->items[0], TRAIN) && split != TEST) {
        split++;
        gm_tell(stage->options->listener, GM_WARNING, "'%s' has no train.txt, so %s is its split \"%s\"", self->folder,
                gm_last_name(files->items[self->split]), split_names[self->split]);
    }
    for (size_t i = 0; i < files->count; i++)
        if (is_split(files->items[i], split)) state->file.path = files->items[i];
    if (state->file.path) return GM_OK;
    return gm_fail(err, GM_E_DATA, "'%s' holds no %s.txt", self->folder, split_names[split]);
}

/* Every word of the dictionary, by first use. That also counts the source's own file, if it is among them. */
static gm_status gather_words(gm_stage *stage, const char *field, gm_error *err) {
    corpus_state *state = stage->state;
    state->words = (gm_token_census){gm_words.methods, .line_end_word = state->file.line_end_word};
    for (size_t i = 0; i < state->dictionary.count; i++) {
        state->words.count = 0;
        gm_strings file = {&state->dictionary.items[i], 1};
        GM_TRY(gm_blame(stage->object, field, gm_take_census(&state->words, file, err), err));
        if (strcmp(file.items[0], state->file.path) == 0) state->file.total = state->words.count;
    }
    state->own_vocabulary = gm_empty_vocabulary(gm_words.name);
    return GM_OK;
}

static gm_status gather_tokens(gm_stage *stage, const char *field, gm_error *err) {
    const corpus *self = stage->object->self;
    corpus_state *state = stage->state;
    GM_TRY(gm_find_vocabulary(stage, self->tokenizer, state->dictionary, field, &state->file, err));
    state->own_vocabulary = *state->file.vocabulary;
    return gm_unpack_tokens(&state->own_vocabulary, &state->words.seen) ? GM_OK : gm_out_of_memory(err);
}

/* Words without <unk> get it as their first padding. */
static gm_status pad_vocabulary(gm_stage *stage, gm_error *err) {
    const corpus *self = stage->object->self;
    corpus_state *state = stage->state;
    gm_token_set *tokens = &state->words.seen;
    int64_t words = (int64_t)tokens->tokens.count, size = GM_MAX(words, self->vocab_size);
    if (self->vocab_multiple > 0) size = GM_ROUND_UP(size + 1, self->vocab_multiple);
    if (!self->tokenizer && !gm_add_named_token(tokens, GM_UNKNOWN_WORD, &state->own_vocabulary.unknown))
        return gm_out_of_memory(err);
    int64_t needed = (int64_t)tokens->tokens.count;
    if (self->vocab_size > 0 && (self->vocab_size < words || size < needed))
        return gm_fail(err, GM_E_CONFIG, "is %" PRId64 ", but the text has %" PRId64 " different tokens%s",
                       self->vocab_size, words, needed > words ? ", and " GM_UNKNOWN_WORD " needs one more" : "");
    if (!gm_pad_tokens(tokens, size)) return gm_out_of_memory(err);
    state->file.vocabulary = &state->own_vocabulary;
    return gm_pack_tokens(stage->pool, tokens, &state->own_vocabulary, err);
}

static gm_status make_vocabulary(gm_stage *stage, gm_error *err) {
    const corpus *self = stage->object->self;
    corpus_state *state = stage->state;
    const char *field = self->folder ? "folder" : state->dictionary.count ? "dictionary" : "file";
    if (!state->dictionary.count) state->dictionary = (gm_strings){&state->file.path, 1};
    GM_TRY((self->tokenizer ? gather_tokens : gather_words)(stage, field, err));
    GM_TRY(gm_blame(stage->object, "vocab_size", pad_vocabulary(stage, err), err));
    gm_token_set_free(&state->words.seen);
    return GM_OK;
}

static gm_status borrow_vocabulary(gm_stage *stage, gm_error *err) {
    const gm_object *tokenizer = ((const corpus *)stage->object->self)->tokenizer;
    const gm_component *given = tokenizer ? tokenizer->component : &gm_words;
    gm_token_file *file = &((corpus_state *)stage->state)->file;
    return gm_blame(stage->object, "tokenizer", gm_borrow_vocabulary(stage, given, &file->vocabulary, err), err);
}

/* Evaluation is one run with a padded last window, so it predicts every token but the first, in any batch size. */
static gm_status count_windows(gm_stage *stage, gm_error *err) {
    const corpus *self = stage->object->self;
    corpus_state *state = stage->state;
    bool training = stage->options->training;
    state->rows = training ? GM_MAX(stage->options->batch_size, 1) : 1;
    state->row_size = state->file.total / state->rows;
    int64_t targets = GM_MAX(state->row_size - 1, 0);
    stage->spec.examples = state->rows * (training ? targets / self->length : GM_CEIL_DIV(targets, self->length));
    if (stage->spec.examples > 0) return GM_OK;
    gm_label need = training ? gm_format("a batch of %" PRId64 " rows of length %" PRId64 " needs %s", state->rows,
                                         self->length, gm_show_count(state->rows * (self->length + 1)).text)
                             : gm_format("one example needs 2");
    return gm_fail(err, GM_E_DATA, "'%s' is too short: it has %s tokens, and %s", state->file.path,
                   gm_show_count(state->file.total).text, need.text);
}

static gm_status corpus_open(gm_stage *stage, gm_error *err) {
    const corpus *self = stage->object->self;
    corpus_state *state = stage->state;
    state->file = (gm_token_file){self->file, .line_end_word = self->tokenizer ? NULL : "<eos>"};
    state->dictionary = self->dictionary;
    if (self->folder) GM_TRY(gm_blame(stage->object, "folder", find_split(stage, err), err));
    GM_TRY((stage->options->model_spec ? borrow_vocabulary : make_vocabulary)(stage, err));
    GM_TRY(blame_files(stage, "file", gm_count_tokens(&state->file, err), err));
    gm_set_token_columns(&stage->spec, self->length, state->file.vocabulary);
    return blame_files(stage, "file", count_windows(stage, err), err);
}

static gm_status corpus_load(gm_stage *stage, gm_error *err) {
    gm_token_file *file = &((corpus_state *)stage->state)->file;
    return blame_files(stage, "file", gm_load_tokens(file, stage, err), err);
}

static gm_status corpus_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const corpus_state *state = stage->state;
    int64_t length = ((const corpus *)stage->object->self)->length;
    for (int64_t i = 0; i < count; i++) {
        int64_t start = picks[i].index % state->rows * state->row_size + picks[i].index / state->rows * length;
        gm_read_window(&state->file, (gm_token_window){start, .length = length}, columns, i);
    }
    return GM_OK;
}

static void corpus_close(gm_stage *stage) {
    corpus_state *state = stage->state;
    gm_token_set_free(&state->words.seen);
    gm_token_file_close(&state->file);
}

const gm_component gm_corpus = {
    .name = "corpus",
    .doc = "Words as WikiText has them. Each row of a training batch continues the same row of the batch before.",
    .kind = &gm_kind_data,
    .size = sizeof(corpus),
    .fields = corpus_fields,
    .check = corpus_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(corpus_state), .open = corpus_open,
                                         .load = corpus_load, .read = corpus_read, .close = corpus_close},
};
