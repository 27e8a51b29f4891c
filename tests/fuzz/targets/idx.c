/* IDX files, gzip, and the lines of numbers that `gimlet infer` takes in their place. */
#include "tests/fuzz/sources.h"

#define PAIR "SOURCE = idx { images = 'images', labels = 'labels' }"

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"plain", "images labels input", fuzz_source, PAIR},
    {"gzip", "images:gzip labels:gzip input:gzip", fuzz_source, PAIR},
    {"other", "images labels other", fuzz_source, PAIR " OTHER = idx { images = 'other', labels = 'labels' }"},
    {0},
};
