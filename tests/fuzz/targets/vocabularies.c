/* The files of every tokenizer, and the text that they cut. */
#include "tests/fuzz/sources.h"

#define TEXT(tokenizer) "SOURCE = text { file = 'input', length = 3, tokenizer = " tokenizer " }"
#define PAIRS(tokenizer) "SOURCE = parallel_text { files = 'input', tokenizer = " tokenizer " }"
#define FOLDER "huggingface_tokenizer { folder = '.' }"
#define CONFIGS " config.json tokenizer_config.json added_tokens.json"

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"characters", "input", fuzz_source, TEXT("characters {}")},
    {"bytes", "input:gzip", fuzz_source, TEXT("bytes {}")},
    {"words", "input", fuzz_source, TEXT("words { min_count = 2, size = 9, size_multiple = 4 }")},
    {"corpus", "input", fuzz_source, "SOURCE = corpus { file = 'input', length = 2 }"},
    {"pairs", "input target", fuzz_source,
     "SOURCE = parallel_text { source = 'input', target = 'target', prefix = 'a ', source_markers = 'both',\n"
     "  max_source_length = 9, max_target_length = 9 }\n"
     "BATCH = batch { size = 16, unit = 'tokens', bucket_window = 5, passes = 1 }"},
    {"word_file", "input words", fuzz_source, PAIRS("words { file = 'words' }")},
    {"pieces", "input model", fuzz_source, PAIRS("sentencepiece { file = 'model', extra_ids = 2 }")},
    {"merges", "input merges.txt vocab.json", fuzz_source,
     TEXT("byte_bpe { file = 'vocab.json', merges = 'merges.txt' }")},
    {"json", "input tokenizer.json" CONFIGS, fuzz_source, TEXT(FOLDER)},
    {"folder", "input spiece.model" CONFIGS, fuzz_source, PAIRS(FOLDER)},
    {0},
};
