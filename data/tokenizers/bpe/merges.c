#include "data/tokenizers/bpe/merges.h"

#include <stdlib.h>
#include <string.h>

#include "data/tokenizers/bpe/words.h"

enum { MOST_REMEMBERED = 1 << 18, LONGEST_REMEMBERED = 64 };

/* The token that starts at one byte of a word. Its id is -1 once the one before has taken it in. */
typedef struct {
    int32_t id;
    int64_t before, after;
} symbol;

typedef struct {
    int32_t rank;
    int64_t at;
} candidate;

typedef struct {
    gm_pool pool;
    gm_merge *merges;
    gm_token_set pairs; /* The left and right of each merge, so that a pair's number is its rank. */
    /* Words met before. The ids of word i are those from starts[i] up to starts[i + 1]. */
    gm_token_set words;
    GM_ARRAY(size_t) starts;
    GM_ARRAY(int32_t) ids;
    /* For the word in hand. A heap keeps a very long one from taking quadratic time. */
    GM_ARRAY(symbol) symbols;
    GM_ARRAY(candidate) heap;
} merger;

static gm_span pair_of(const gm_merge *merge) { return (gm_span){(const char *)merge, offsetof(gm_merge, joined)}; }

gm_status gm_open_merges(gm_codec *codec, gm_error *err) {
    const gm_vocabulary *vocabulary = codec->vocabulary;
    merger *m = codec->state = calloc(1, sizeof *m);
    if (!m) return gm_out_of_memory(err);
    m->merges = gm_pool_copy(&m->pool, vocabulary->rules, vocabulary->rules_size);
    if (!m->merges || !GM_PUSH(&m->pool, &m->starts, 0)) return gm_out_of_memory(err);
    bool valid = vocabulary->rules_size % sizeof(gm_merge) == 0;
    for (size_t i = 0; valid && i < vocabulary->rules_size / sizeof(gm_merge); i++) {
        if (!gm_token_set_add(&m->pairs, pair_of(&m->merges[i]))) return gm_out_of_memory(err);
        gm_merge merge = m->merges[i];
        valid = m->pairs.tokens.count == i + 1 && GM_MIN(GM_MIN(merge.left, merge.right), merge.joined) >= 0 &&
                GM_MAX(GM_MAX(merge.left, merge.right), merge.joined) < vocabulary->count;
    }
    return valid ? GM_OK : gm_fail(err, GM_E_DATA, "the vocabulary is damaged: its merges do not fit its tokens");
}

void gm_close_merges(gm_codec *codec) {
    merger *m = codec->state;
    if (!m) return;
    gm_token_set_free(&m->pairs);
    gm_token_set_free(&m->words);
    gm_pool_free(&m->pool);
    free(m);
}

static bool comes_first(candidate a, candidate b) { return a.rank != b.rank ? a.rank < b.rank : a.at < b.at; }

/* Offers the merge of the symbol at `at` with the next, if there is one. */
static bool offer(merger *m, int64_t at) {
    const symbol *symbols = m->symbols.items;
    if (at < 0 || symbols[at].after < 0) return true;
    gm_merge pair = {symbols[at].id, .right = symbols[symbols[at].after].id};
    candidate offered = {gm_token_set_find(&m->pairs, pair_of(&pair)), at};
    if (offered.rank < 0) return true;
    if (!GM_PUSH(&m->pool, &m->heap, offered)) return false;
    size_t i = m->heap.count - 1;
    for (; i > 0 && comes_first(offered, m->heap.items[(i - 1) / 2]); i = (i - 1) / 2)
        m->heap.items[i] = m->heap.items[(i - 1) / 2];
    m->heap.items[i] = offered;
    return true;
}

static candidate take_first(merger *m) {
    candidate *heap = m->heap.items, first = heap[0], last = heap[--m->heap.count];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < m->heap.count; i = child) {
        child += child + 1 < m->heap.count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], last)) break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return first;
}

static bool merge_word(const gm_codec *codec, gm_span word, gm_encoded *encoded) {
    merger *m = codec->state;
    int64_t size = (int64_t)word.size;
    m->symbols.count = m->heap.count = 0;
    for (int64_t i = 0; i < size; i++) {
        symbol byte = {codec->tokens.by_byte[(unsigned char)word.bytes[i]] - 1, i - 1, i + 1 < size ? i + 1 : -1};
        if (!GM_PUSH(&m->pool, &m->symbols, byte)) return false;
    }
    for (int64_t i = 0; i < size; i++)
        if (!offer(m, i)) return false;
    symbol *symbols = m->symbols.items;
    while (m->heap.count > 0) {
        candidate next = take_first(m);
        const gm_merge *merge = &m->merges[next.rank];
        symbol *left = &symbols[next.at];
        if (left->id != merge->left || left->after < 0 || symbols[left->after].id != merge->right) continue;
        symbols[left->after].id = -1;
        *left = (symbol){merge->joined, left->before, symbols[left->after].after};
        if (left->after >= 0) symbols[left->after].before = next.at;
        if (!offer(m, left->before) || !offer(m, next.at)) return false;
    }
    for (int64_t i = 0; i >= 0; i = symbols[i].after)
        if (!gm_add_id(codec, symbols[i].id, (gm_span){word.bytes + i, 1}, encoded)) return false;
    return true;
}

static bool encode_word(const gm_codec *codec, gm_span word, gm_encoded *encoded) {
    merger *m = codec->state;
    int32_t known = gm_token_set_find(&m->words, word);
    if (known >= 0) {
        for (size_t i = m->starts.items[known]; i < m->starts.items[known + 1]; i++)
            if (!GM_PUSH(&encoded->pool, &encoded->ids, m->ids.items[i])) return false;
        return true;
    }
    size_t first = encoded->ids.count;
    if (!merge_word(codec, word, encoded)) return false;
    if (word.size > LONGEST_REMEMBERED || m->words.tokens.count >= MOST_REMEMBERED) return true;
    for (size_t i = first; i < encoded->ids.count; i++)
        if (!GM_PUSH(&m->pool, &m->ids, encoded->ids.items[i])) return false;
    return GM_PUSH(&m->pool, &m->starts, m->ids.count) && gm_token_set_add(&m->words, word);
}

gm_status gm_encode_merging(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err) {
    while (text.size > 0)
        if (!encode_word(codec, gm_take_gpt2_word(&text), encoded)) return gm_out_of_memory(err);
    return GM_OK;
}
