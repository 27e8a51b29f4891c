/* Sets of images: CIFAR-10's records, and COCO's annotations. */
#include "tests/fuzz/sources.h"

#define FOLDER "SOURCE = cifar10 { folder = '.' } OTHER = cifar10 { folder = '.', split = 'test' }"

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"files", "a", fuzz_source, "SOURCE = cifar10 { files = 'a' }"},
    {"folder", "data_batch_1.bin.gz:gzip test_batch.bin data_batch_1.bin", fuzz_source, FOLDER},
    {"coco", "coco.json a.png", fuzz_source,
     "SOURCE = coco { annotations = 'coco.json', images = '.', size = { 4, 4 } }"},
    {0},
};
