/* Families of published models, as configs/published_models.json describes them: how the keys of a config.json set the
 * macros of a config, and what each parameter is called. docs/published-models.md gives the format. */
#pragma once

#include "bindings/lua/experiment.h"
#include "checkpoints/safetensors.h"
#include "core/train/learner.h"

/* An object with each family under its model_type. The file is found as an included one is. */
gm_status gm_read_families(json_t **families, gm_error *err);

/* A model of a family, as one config.json describes it. Set the first two members and zero the rest. */
typedef struct {
    const json_t *family;
    const gm_vocabulary *vocabulary;
    gm_pool pool;
    gm_experiment *experiment;
    json_t *macros;
    gm_data_spec spec;
    gm_learner *learner; /* Never allocated. */
    GM_ARRAY(gm_tensor *) parameters;
    gm_tensor_layout *layouts; /* One for each of those. */
    int64_t parameter_count;   /* Their elements. */
} gm_published_model;

/* Makes the experiment. Refuses options that the family lacks. Call gm_published_close after a failure too. */
gm_status gm_published_configure(gm_published_model *model, const json_t *config, gm_error *err);
/* Then finds its parameters and their layouts. */
gm_status gm_published_trace(gm_published_model *model, gm_error *err);
void gm_published_close(gm_published_model *model);

/* A new config.json with the family's keys for these macros, or NULL if they lack one that the family has. */
json_t *gm_published_config(const json_t *family, const json_t *macros);
