#include "data/tokenizers/sentencepiece/training.h"

static const char *const algorithms[] = {"unigram", "bpe", NULL};

typedef struct {
    const char *file;
    int64_t size;
    int algorithm;
    double character_coverage;
    int64_t max_lines;
    gm_strings special_tokens;
    int64_t extra_ids, size_multiple;
} sentencepiece;

static const gm_field sentencepiece_fields[] = {
    {GM_FILE(sentencepiece, file), .optional = true, .doc = "A .model file to load."},
    {GM_INT(sentencepiece, size), .range = "[0, 10000000]",
     .doc = "In place of file: trains a model of at most this many pieces on the training text."},
    {GM_CHOICE(sentencepiece, algorithm, algorithms), .def.s = "unigram", .doc = "How training chooses the pieces."},
    {GM_REAL(sentencepiece, character_coverage), .def.r = 1, .range = "[0.98, 1]",
     .doc = "The share of the training text's characters that get a piece; the rarest are unknown."},
    {GM_INT(sentencepiece, max_lines), .def.i = 1000000, .range = "[1, inf)",
     .doc = "Training takes at most this many lines, evenly spaced."},
    {GM_STRINGS(sentencepiece, special_tokens),
     .doc = "Tokens that are never cut up. Those that the model lacks get the ids after its own."},
    {GM_INT(sentencepiece, extra_ids), .range = "[0, 1000]",
     .doc = "Then adds this many of T5's sentinels, with <extra_id_0> last."},
    {GM_INT(sentencepiece, size_multiple), .def.i = 1, .range = "[1, 1000000]",
     .doc = "Then pads the vocabulary to a multiple of this."},
    {0},
};

static void sentencepiece_check(const void *object, gm_checker *checker) {
    const sentencepiece *self = object;
    if (!self->file == !self->size)
        gm_complain(checker, NULL, "set either file, to load a model, or size, to train one");
    gm_check_special_tokens(self->special_tokens, checker);
}

static gm_status sentencepiece_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                                    gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    const sentencepiece *self = tokenizer->self;
    gm_piece_training training = {self->size, algorithms[self->algorithm], self->character_coverage};
    GM_TRY(self->file ? gm_read_piece_model(pool, self->file, chosen, vocabulary, err)
                      : gm_train_piece_model(pool, &training, self->max_lines, request, chosen, vocabulary, err));
    bool fits = gm_add_sentence_marks(chosen, vocabulary) &&
                gm_add_special_tokens(pool, chosen, self->special_tokens, vocabulary) &&
                gm_add_sentinels(pool, chosen, self->extra_ids, vocabulary) &&
                gm_pad_tokens(chosen, GM_ROUND_UP((int64_t)chosen->tokens.count, self->size_multiple));
    return fits ? GM_OK : gm_out_of_memory(err);
}

const gm_component gm_sentencepiece = {
    .name = "sentencepiece",
    .doc = "SentencePiece's subwords, from a model that is loaded or trained. Needs the SentencePiece module.",
    .kind = &gm_kind_tokenizer,
    .size = sizeof(sentencepiece),
    .fields = sentencepiece_fields,
    .check = sentencepiece_check,
    .methods = &(const gm_tokenizer_methods){.make = sentencepiece_make,
                                             .encode = gm_encode_pieces,
                                             .open = gm_open_pieces,
                                             .close = gm_close_pieces,
                                             .spell = gm_spell_piece},
};
