/* The tokenizer kind: how a vocabulary is made, and what a codec needs to use it. */
#pragma once

#include "data/tokenizers/codec.h"

extern const gm_kind gm_kind_tokenizer;

/* What a source asks a tokenizer for. */
typedef struct {
    gm_strings files; /* The training text. Read only if the tokenizer does not load its vocabulary. */
    bool sentences;   /* Each line is an example, so the vocabulary needs `start` and `end`, and no "\n". */
    const gm_listener *listener;
    int64_t tokens; /* Comes back: how many the files hold, if that was found on the way. Otherwise 0. */
} gm_vocabulary_request;

/* Builds, trains or loads the tokenizer's vocabulary, in the pool. */
gm_status gm_make_vocabulary(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                             const gm_vocabulary **vocabulary, gm_error *err);

/* Whether the tokenizer could have made the vocabulary. One that only reads other tokenizers' files fits any. */
bool gm_tokenizer_fits(const gm_component *tokenizer, const gm_vocabulary *vocabulary);

/* Only `make` sees the component's fields: a checkpoint's vocabulary is all that encoding has. */
typedef struct gm_tokenizer_methods {
    bool any_bytes;   /* The text need not be UTF-8. */
    bool knows_bytes; /* It has a token for every byte, and so needs none for unknown text. */
    /* Adds the tokens to `chosen`, in order, and sets the rest of the vocabulary, whose ids arrive as -1. */
    gm_status (*make)(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request, gm_token_set *chosen,
                      gm_vocabulary *vocabulary, gm_error *err);

    /* Where tokens are stretches of the text: takes the first off `text`, or gives nothing if none is left. */
    gm_span (*split)(gm_span *text);
    /* In place of `split`. The text holds no special token. */
    gm_status (*encode)(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err);
    /* Optional: make and free the codec's `state`. `close` is called even if `open` failed. */
    gm_status (*open)(gm_codec *codec, gm_error *err);
    void (*close)(gm_codec *codec);
    /* Optional, for tokens that are not simply their text: appends one to `text`. */
    void (*spell)(gm_span token, gm_text *text);
} gm_tokenizer_methods;

/* Corpora such as WikiText spell their rare words this way already, and so share the token. */
#define GM_UNKNOWN_WORD "<unk>"

enum { GM_T5_SENTINELS = 100, GM_MOST_SENTINELS = 1000, GM_MOST_TOKENIZER_BYTES = 256 << 20 };

/* "<extra_id_7>" */
gm_label gm_sentinel_name(int64_t number);

/* For the `check` of a component with the field special_tokens. */
void gm_check_special_tokens(gm_strings tokens, gm_checker *checker);

/* For `make`. These give false when memory runs out. */
/* Adds a token unless the set has it, and gives its id. */
bool gm_add_named_token(gm_token_set *set, const char *name, int64_t *id);
/* Adds <s> and </s>, as the vocabulary's `start` and `end`, where it has none. */
bool gm_add_sentence_marks(gm_token_set *set, gm_vocabulary *vocabulary);
/* Grows the set to `size` with tokens that no text gives. */
bool gm_pad_tokens(gm_token_set *set, int64_t size);
bool gm_is_padding_token(gm_span token);
/* Adds a token unless the set has it, and lists it among the vocabulary's `special`. */
bool gm_add_special_token(gm_pool *pool, gm_token_set *set, gm_span token, gm_vocabulary *vocabulary);
bool gm_add_special_tokens(gm_pool *pool, gm_token_set *set, gm_strings tokens, gm_vocabulary *vocabulary);
/* Adds T5's sentinels as special tokens, with number 0 last. */
bool gm_add_sentinels(gm_pool *pool, gm_token_set *set, int64_t count, gm_vocabulary *vocabulary);
/* Adds the vocabulary's tokens to a set. */
bool gm_unpack_tokens(const gm_vocabulary *vocabulary, gm_token_set *set);

/* Gives the vocabulary the tokens of the set, in its order. */
gm_status gm_pack_tokens(gm_pool *pool, const gm_token_set *set, gm_vocabulary *vocabulary, gm_error *err);
