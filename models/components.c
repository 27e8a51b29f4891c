#include "models/components.h"

#include "models/decoding/decoder.h"
#include "models/distill.h"
#include "models/layers/images.h"
#include "models/layers/position_bias.h"
#include "models/layers/router.h"
#include "models/losses/loss.h"
#include "models/metrics/ngrams.h"
#include "models/models.h"
#include "models/ranking/embedding.h"
#include "models/ranking/interaction.h"

const gm_component *const gm_model_components[] = {&gm_classifier,
                                                   &gm_language_model,
                                                   &gm_encoder_decoder,
                                                   &gm_output_sum,
                                                   &gm_detector,
                                                   &gm_dlrm,
                                                   &gm_table_model,
                                                   &gm_embedding_tables,
                                                   &gm_dot_interaction,
                                                   &gm_cross_interaction,
                                                   &gm_multi_layer_dcn,
                                                   &gm_multitask,
                                                   &gm_distill,
                                                   &gm_task,
                                                   &gm_vision_transformer,
                                                   &gm_matrix_square,
                                                   &gm_recomputed_layer,
                                                   &gm_patch_embedding,
                                                   &gm_vgg,
                                                   &gm_conv,
                                                   &gm_max_pool,
                                                   &gm_average_pool,
                                                   &gm_adaptive_average_pool,
                                                   &gm_sequential,
                                                   &gm_mlp,
                                                   &gm_transformer,
                                                   &gm_block,
                                                   &gm_attention,
                                                   &gm_relative_buckets,
                                                   &gm_feed_forward,
                                                   &gm_mixture_of_experts,
                                                   &gm_router,
                                                   &gm_layer_norm,
                                                   &gm_rms_norm,
                                                   &gm_cross_entropy_loss,
                                                   &gm_greedy,
                                                   &gm_sample,
                                                   &gm_beam_search,
                                                   &gm_bleu,
                                                   &gm_chrf,
                                                   &gm_filled,
                                                   &gm_random_uniform_law,
                                                   &gm_random_normal_law,
                                                   &gm_scaled_uniform,
                                                   &gm_scaled_normal,
                                                   &gm_glorot_uniform,
                                                   &gm_truncated_normal,
                                                   &gm_scaled_truncated_normal,
                                                   NULL};
