#include "data/components.h"

extern const gm_component gm_idx, gm_cifar10, gm_image_folder, gm_arrays_source, gm_text_source, gm_corpus,
    gm_synthetic;
extern const gm_component gm_synthetic_ranking;
extern const gm_component gm_criteo, gm_tfrecord;
extern const gm_component gm_subset, gm_resize, gm_random_crop, gm_random_flip, gm_normalize_stage;
extern const gm_component gm_coco, gm_scenes, gm_cell_targets, gm_by_task, gm_task_data;
extern const gm_component gm_parallel_text, gm_tabular;
extern const gm_component gm_shuffle, gm_batch_stage, gm_prefetch;
extern const gm_component gm_characters, gm_bytes_tokenizer, gm_words, gm_sentencepiece, gm_byte_bpe,
    gm_huggingface_tokenizer, gm_borrowed_tokenizer;
extern const gm_component gm_span_corruption;

/* clang-format off */
const gm_component *const gm_data_components[] = {
    &gm_idx,
    &gm_cifar10,
    &gm_image_folder,
    &gm_coco,
    &gm_arrays_source,
    &gm_tabular,
    &gm_text_source,
    &gm_corpus,
    &gm_parallel_text,
    &gm_criteo,
    &gm_tfrecord,
    &gm_synthetic,
    &gm_synthetic_ranking,
    &gm_subset,
    &gm_shuffle,
    &gm_resize,
    &gm_random_crop,
    &gm_random_flip,
    &gm_normalize_stage,
    &gm_scenes,
    &gm_cell_targets,
    &gm_span_corruption,
    &gm_batch_stage,
    &gm_prefetch,
    &gm_by_task,
    &gm_task_data,
    &gm_characters,
    &gm_bytes_tokenizer,
    &gm_words,
    &gm_sentencepiece,
    &gm_byte_bpe,
    &gm_huggingface_tokenizer,
    &gm_borrowed_tokenizer,
    NULL,
};
/* clang-format on */
