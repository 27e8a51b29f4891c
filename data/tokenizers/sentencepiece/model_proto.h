/* What converting a SentencePiece model to and from a tokenizer.json needs of sentencepiece_model.proto. */
#pragma once

/* The numbers of fields. */
enum { MODEL_PIECES = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3, MODEL_DENORMALIZER = 5 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TRAINER_MODEL_TYPE = 3, TRAINER_SPACE_AS_SUFFIX = 24, TRAINER_BYTE_FALLBACK = 35 };
enum { NORMALIZER_CHARSMAP = 2, NORMALIZER_ADDS_SPACE = 3, NORMALIZER_DROPS_SPACES = 4 };

/* The types of pieces, and of models. */
enum { NORMAL = 1, UNKNOWN = 2, CONTROL = 3 };
enum { UNIGRAM = 1 };

/* The JSON holds the normalizer's table in base 64. */
static const char base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
