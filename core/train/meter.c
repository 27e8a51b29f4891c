#include "core/train/meter.h"

#include <stdlib.h>

#include "core/parallel/agreement.h"

static void add_tokens(gm_token_counts *sum, gm_token_counts more) {
    sum->source += more.source;
    sum->target += more.target;
}

void gm_meter_add(gm_meter *meter, int64_t steps, gm_token_counts tokens, double seconds) {
    meter->steps += steps;
    meter->seconds += seconds;
    add_tokens(&meter->tokens, tokens);
}

static gm_status sum_over_ranks(gm_world *world, gm_token_counts *tokens, gm_error *err) {
    gm_token_counts *parts = calloc((size_t)world->size, sizeof *parts);
    gm_status status = parts ? gm_vote(world, NULL, err) : gm_out_of_memory(err);
    if (status == GM_OK) status = world->all_gather(world, tokens, sizeof *tokens, parts, err);
    *tokens = (gm_token_counts){0};
    for (int i = 0; status == GM_OK && i < world->size; i++) add_tokens(tokens, parts[i]);
    free(parts);
    return status;
}

gm_status gm_meter_read(gm_meter *meter, gm_world *world, gm_speed *speed, gm_error *err) {
    if (world) GM_TRY(sum_over_ranks(world, &meter->tokens, err));
    double rate = meter->seconds > 0 ? 1 / meter->seconds : 0;
    *speed = (gm_speed){rate * (double)meter->steps, rate * meter->tokens.source, rate * meter->tokens.target};
    *meter = (gm_meter){0};
    return GM_OK;
}
