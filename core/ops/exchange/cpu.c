#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/graph/device.h"
#include "core/ops/exchange/op.h"

static const gm_transfer *transfer_of(const gm_call *call) {
    return ((const gm_exchange_attrs *)call->attrs)->transfer;
}

bool GM_CPU(start_exchange)(const gm_call *call) {
    gm_links *links = call->device->links;
    return links->start(links, transfer_of(call), call->in[0].data, call->out[0].data);
}

bool GM_CPU(finish_exchange)(const gm_call *call) {
    gm_links *links = call->device->links;
    if (!links->finish(links, transfer_of(call)->bucket)) return false;
    if (call->out[0].data != call->in[0].data)
        memcpy(call->out[0].data, call->in[0].data, (size_t)gm_bytes(call->out[0].type));
    return true;
}
