/* TFRecord files, the tf.Example in each record, and the images in those. */
#include "tests/fuzz/sources.h"

#define NUMBERS "SOURCE = tfrecord { files = 'a', input = { 'x', 'y' } }"
#define IDS " tfrecord.ids, tfrecord.vocab_sizes, tfrecord.multi_hot_sizes = { 'city', 'tags' }, { 9, 5 }, { 1, 3 }"
#define CRITEO "SOURCE = criteo { files = 'a', dense_features = 2, vocab_sizes = { 9, 5 }, multi_hot_sizes = { 1, 2 } }"

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"frames", "a", fuzz_source, NUMBERS},
    {"numbers", "a:records", fuzz_source, NUMBERS},
    {"ids", "a:records", fuzz_source, NUMBERS IDS},
    {"stream", "a:records", fuzz_source, NUMBERS " tfrecord.buffer_bytes, tfrecord.classes = 1024, 3"},
    {"images", "a:records", fuzz_source, "SOURCE = tfrecord { files = 'a', size = { 2, 2 }, channels = 1 }"},
    {"criteo", "a:records", fuzz_source, CRITEO},
    {"table", "a:records input:records", fuzz_source, "SOURCE = tabular { files = 'a', label = 'label' }"},
    {0},
};
