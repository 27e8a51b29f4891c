/* Normalizing text by a SentencePiece model's table, in the way of the transformers library. SentencePiece replaces the
 * longest match. That library goes by graphemes: one of under six bytes is replaced whole by its shortest match, which
 * can drop a second accent, and any other goes character by character. A published model should get the same ids here
 * as there, so its vocabulary is marked for that way. */
#pragma once

#include "core/base/pool.h"
#include "core/train/data.h"
#include "data/files/span.h"

/* Adds the mark to the `rules`, as a field that SentencePiece ignores. False when memory runs out. */
bool gm_normalize_by_graphemes(gm_pool *pool, gm_vocabulary *vocabulary);
/* The table of a marked vocabulary; otherwise empty. */
gm_span gm_grapheme_charsmap(const gm_vocabulary *vocabulary);
/* Appends the model without its table, for text that has been through the next function. */
void gm_add_model_without_charsmap(gm_text *model, const gm_vocabulary *vocabulary);
void gm_add_normalized(gm_text *normalized, gm_span charsmap, gm_span text);

/* SentencePiece itself follows a table's offsets wherever they lead, so it must get no damaged one. */
gm_status gm_check_charsmap(gm_span charsmap, gm_error *err);
