/* CSV with its encodings, numbers and dates, and Criteo's text. */
#include "tests/fuzz/sources.h"

#define TABLE "SOURCE = tabular { files = 'a', label = 'label' }"
#define CRITEO "SOURCE = criteo { files = 'a', dense_features = 2, vocab_sizes = { 9, 500 } }"

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"table", "a input", fuzz_source, TABLE},
    {"parts", "a:gzip b", fuzz_source, "SOURCE = tabular { files = '?', label = 'label' }"},
    {"other", "a other", fuzz_source, TABLE " OTHER = tabular { files = 'other', label = 'label' }"},
    {"told", "a input", fuzz_source,
     "SOURCE = tabular { files = 'a', label = 'label', names = { 'n', 'c', 'i', 'label' }, numbers = { 'n' },\n"
     "  categories = { 'c' }, ignore = { 'i' }, missing = { '-9' }, max_categories = 2, hold_out_every = 3,\n"
     "  delimiter = ':', encoding = 'latin1', decimal = 'comma', dates = 'day_first' }"},
    {"criteo", "a input", fuzz_source, CRITEO},
    {"stream", "a b:gzip", fuzz_source,
     "SOURCE = criteo { files = '?', dense_features = 2, vocab_sizes = { 9, 500 }, multi_hot_sizes = { 1, 3 },\n"
     "  row_cap = 7, buffer_bytes = 1024 }"},
    {0},
};
