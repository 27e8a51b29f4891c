#include "data/tokenizers/tokenizer.h"

/* A source makes a vocabulary only where it has none to borrow. */
static gm_status borrowed_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                               gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    (void)pool, (void)tokenizer, (void)request, (void)chosen, (void)vocabulary;
    return gm_fail(err, GM_E_CONFIG,
                   "borrowed_tokenizer has no vocabulary to borrow; set train.warm_start.from to a model of text, or "
                   "name another tokenizer");
}

const gm_component gm_borrowed_tokenizer = {
    .name = "borrowed_tokenizer",
    .doc = "The tokenizer that the model has already: a warm start's or, in evaluation, the training data's.",
    .kind = &gm_kind_tokenizer,
    .methods = &(const gm_tokenizer_methods){.make = borrowed_make},
};
