#include "models/ranking/components.h"

#include "models/layers/initializer.h"
#include "models/models.h"
#include "models/ranking/embedding.h"
#include "models/ranking/interaction.h"

extern const gm_component gm_table_model;

const gm_component *const gm_ranking_components[] = {&gm_dlrm,
                                                     &gm_table_model,
                                                     &gm_embedding_tables,
                                                     &gm_dot_interaction,
                                                     &gm_cross_interaction,
                                                     &gm_multi_layer_dcn,
                                                     &gm_glorot_uniform,
                                                     &gm_truncated_normal,
                                                     &gm_scaled_truncated_normal,
                                                     NULL};
