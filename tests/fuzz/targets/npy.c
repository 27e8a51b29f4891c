/* NumPy's .npy and .npz. */
#include "tests/fuzz/sources.h"

#define PAIR "SOURCE = arrays { inputs = 'x', targets = 'y' }"

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"plain", "x y", fuzz_source, PAIR},
    {"gzip", "x:gzip y:gzip", fuzz_source, PAIR},
    {"channels", "x y", fuzz_source, PAIR " arrays.channels_first, arrays.classes = true, 3"},
    {"other", "x y other", fuzz_source, PAIR " OTHER = arrays { inputs = 'other', targets = 'y' }"},
    {"named", "x", fuzz_source, "SOURCE = arrays { inputs = 'x', input_name = 'x', target_name = 'y' }"},
    {0},
};
