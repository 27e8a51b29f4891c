#include "core/ops/exchange/op.h"

static gm_status exchange_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = ((const gm_exchange_attrs *)call->attrs)->result;
    return GM_OK;
}

const gm_op gm_op_start_exchange = {.name = "start_exchange",
                                    .inputs = 1,
                                    .outputs = 1,
                                    .attrs_size = sizeof(gm_exchange_attrs),
                                    .overwrites = GM_BIT(0),
                                    .communicates = true,
                                    .infer = exchange_infer,
                                    GM_KERNELS(start_exchange)};

const gm_op gm_op_finish_exchange = {.name = "finish_exchange",
                                     .inputs = 2,
                                     .outputs = 1,
                                     .attrs_size = sizeof(gm_exchange_attrs),
                                     .optional_inputs = GM_BIT(1),
                                     .overwrites = GM_BIT(0),
                                     .communicates = true,
                                     .infer = exchange_infer,
                                     GM_KERNELS(finish_exchange)};
