#include "data/tokenizers/sentencepiece/pieces.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "core/base/version.h"
#include "data/files/protobuf.h"
#include "data/tokenizers/sentencepiece/charsmap.h"
#include "data/tokenizers/sentencepiece/model_proto.h"

/* The module is never closed: protobuf keeps exit handlers. */
gm_status gm_load_piece_library(const gm_piece_library **library, gm_error *err) {
    void *module = dlopen("libgimlet-sentencepiece.so", RTLD_NOW | RTLD_LOCAL);
    *library = module ? dlsym(module, "gm_sentencepiece_module") : NULL;
    if (!*library)
        return gm_fail(err, GM_E_CONFIG,
                       "the SentencePiece module cannot be loaded (%s); it is built only where SentencePiece is found, "
                       "so install libsentencepiece-dev and build again",
                       dlerror());
    if (strcmp((*library)->version, gm_version()) == 0) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "the SentencePiece module is of gimlet %s, not %s", (*library)->version,
                   gm_version());
}

typedef struct {
    const gm_piece_library *library;
    gm_piece_model *model;
    gm_piece_facts facts;
    gm_span charsmap; /* Unless it is empty, the model has no table, and text goes through this one first. */
} pieces;

static gm_status refuse_model(gm_error *err) {
    return gm_fail(err, GM_E_DATA,
                   "it is not a SentencePiece model, or is damaged; expected a .model file of spm_train");
}

/* The library recurses once for each byte of a piece. */
static gm_status check_member(uint64_t part, gm_wire_field member, gm_error *err) {
    enum { LONGEST_PIECE = 8000 };
    if (part == MODEL_PIECES && member.number == PIECE_TEXT && member.content.size > LONGEST_PIECE)
        return gm_fail(err, GM_E_DATA, "it has a piece of more than %d bytes", LONGEST_PIECE);
    bool is_table = part != MODEL_PIECES && member.number == NORMALIZER_CHARSMAP && member.content.size > 0;
    return is_table ? gm_check_charsmap(member.content, err) : GM_OK;
}

/* For what would crash the library. A field may come more than once, so this looks at every one. */
static gm_status check_model(gm_span model, gm_error *err) {
    for (gm_wire_field part, member; model.size > 0;) {
        if (!gm_take_field(&model, &part)) return refuse_model(err);
        if (part.number != MODEL_PIECES && part.number != MODEL_NORMALIZER && part.number != MODEL_DENORMALIZER)
            continue;
        while (part.content.size > 0) {
            if (!gm_take_field(&part.content, &member)) return refuse_model(err);
            GM_TRY(check_member(part.number, member, err));
        }
    }
    return GM_OK;
}

static gm_status open_model(pieces *p, const gm_vocabulary *vocabulary, gm_error *err) {
    GM_TRY(gm_load_piece_library(&p->library, err));
    GM_TRY(check_model((gm_span){vocabulary->rules, vocabulary->rules_size}, err));
    p->charsmap = gm_grapheme_charsmap(vocabulary);
    gm_text copy = {0};
    if (p->charsmap.size) gm_add_model_without_charsmap(&copy, vocabulary);
    gm_span rules = copy.size ? (gm_span){copy.bytes, copy.size} : (gm_span){vocabulary->rules, vocabulary->rules_size};
    gm_status status =
        copy.failed ? gm_out_of_memory(err) : p->library->open(rules.bytes, rules.size, &p->model, &p->facts, err);
    gm_text_free(&copy);
    return status == GM_E_DATA ? refuse_model(err) : status;
}

gm_status gm_list_pieces(gm_token_set *set, gm_vocabulary *vocabulary, gm_error *err) {
    pieces p = {0};
    GM_TRY(open_model(&p, vocabulary, err));
    bool fits = true;
    for (int32_t id = 0; fits && id < p.facts.count; id++) {
        gm_span piece;
        piece.bytes = p.library->piece(p.model, id, &piece.size);
        fits = gm_token_set_add(set, piece) && gm_pad_tokens(set, id + 1); /* A control piece may repeat another. */
    }
    p.library->close(p.model);
    vocabulary->unknown = p.facts.unknown;
    vocabulary->start = p.facts.start >= 0 ? p.facts.start : p.facts.padding; /* T5 starts with its padding. */
    vocabulary->end = p.facts.end;
    return fits ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_read_piece_model(gm_pool *pool, const char *path, gm_token_set *set, gm_vocabulary *vocabulary,
                              gm_error *err) {
    char *bytes;
    GM_TRY(gm_read_file(pool, path, GM_MOST_TOKENIZER_BYTES, &bytes, &vocabulary->rules_size, err));
    vocabulary->rules = bytes;
    return gm_context(err, gm_list_pieces(set, vocabulary, err), "'%s'", path);
}

gm_status gm_open_pieces(gm_codec *codec, gm_error *err) {
    pieces *p = codec->state = calloc(1, sizeof *p);
    if (!p) return gm_out_of_memory(err);
    GM_TRY(gm_context(err, open_model(p, codec->vocabulary, err), "the vocabulary"));
    if (p->facts.count <= codec->vocabulary->count) return GM_OK;
    return gm_fail(err, GM_E_DATA, "the vocabulary is damaged: it has fewer tokens than its SentencePiece model");
}

void gm_close_pieces(gm_codec *codec) {
    pieces *p = codec->state;
    if (p && p->model) p->library->close(p->model);
    free(p);
}

typedef struct {
    const gm_codec *codec;
    gm_encoded *encoded;
} encoding;

static int take_id(void *context, int32_t id, const char *bytes, size_t size) {
    const encoding *e = context;
    return gm_add_id(e->codec, id == e->codec->vocabulary->unknown ? -1 : id, (gm_span){bytes, size}, e->encoded);
}

gm_status gm_encode_pieces(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err) {
    const pieces *p = codec->state;
    gm_text normalized = {0};
    if (p->charsmap.size) {
        gm_add_normalized(&normalized, p->charsmap, text);
        text = (gm_span){gm_text_get(&normalized), normalized.size};
    }
    gm_status status = normalized.failed ? gm_out_of_memory(err)
                                         : p->library->encode(p->model, text.bytes, text.size, take_id,
                                                              &(encoding){codec, encoded}, err);
    gm_text_free(&normalized);
    return status;
}

static bool is_byte_piece(gm_span token) {
    const unsigned char *b = (const unsigned char *)token.bytes;
    return token.size == strlen("<0x00>") && memcmp(b, "<0x", 3) == 0 && isxdigit(b[3]) && isxdigit(b[4]) &&
           b[5] == '>';
}

/* U+2581 stands for a space. The one that starts a line was never in the text. */
void gm_spell_piece(gm_span token, gm_text *text) {
    static const char space[] = "\u2581";
    if (is_byte_piece(token)) {
        gm_text_append(text, &(char){(char)strtol(token.bytes + 3, NULL, 16)}, 1);
        return;
    }
    for (const char *at; (at = memmem(token.bytes, token.size, space, strlen(space)));) {
        gm_span before = gm_span_take(&token, (size_t)(at - token.bytes));
        gm_text_append(text, before.bytes, before.size);
        if (text->size > 0 && text->bytes[text->size - 1] != '\n') gm_text_append(text, " ", 1);
        gm_span_take(&token, strlen(space));
    }
    gm_text_append(text, token.bytes, token.size);
}
