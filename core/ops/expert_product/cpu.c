/* Expert by expert: its filled slots of all the groups are packed into one matrix, for one large product. */
#include "core/ops/activation/cpu.h"
#include "core/backends/cpu/product.h"
#include "core/ops/cast/cpu.h"
#include "core/ops/cast/scalar.h"
#include "core/ops/expert_product/op.h"

typedef struct {
    gm_call call; /* First, as a product's epilogue is given only this. */
    gm_expert_sizes n;
    int64_t expert, count;
    int64_t *rows; /* Where each packed row lies among all the slots. */
    float *x, *y, *weight;
} packing;

static packing start_packing(const gm_call *call) {
    packing p = {.call = *call, .n = gm_expert_sizes_of(call), .rows = call->scratch};
    int64_t room = GM_ROUND_UP(p.n.rows, 8);
    p.x = (float *)(p.rows + room);
    p.y = p.x + room * p.n.in;
    p.weight = p.y + room * p.n.out;
    return p;
}

static int64_t filled_slots(const gm_call *call, const gm_expert_sizes *n, int64_t expert, int64_t group) {
    return (int64_t)*gm_floats_at(call->in[GM_EXPERT_FILLED], group * n->experts + expert);
}

static void list_rows(packing *p) {
    p->count = 0;
    for (int64_t group = 0; group < p->n.groups; group++)
        for (int64_t slot = 0, end = filled_slots(&p->call, &p->n, p->expert, group); slot < end; slot++)
            p->rows[p->count++] = p->expert * p->n.rows + group * p->n.slots + slot;
}

typedef struct {
    const int64_t *rows;
    gm_operand from;
    float *to;
} copying;

static void pack_share(const gm_call *call, void *context, gm_share share) {
    const copying *c = context;
    gm_dtype rounded = ((const gm_expert_attrs *)call->attrs)->rounded;
    int64_t width = gm_columns(c->from.type);
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *x = gm_floats_at(c->from, c->rows[row] * width);
        float *y = c->to + row * width;
        if (rounded == GM_BF16) {
            GM_SIMD for (int64_t i = 0; i < width; i++) y[i] = gm_from_bf16(gm_to_bf16(x[i]));
        } else if (rounded == GM_F16) {
            GM_SIMD for (int64_t i = 0; i < width; i++) y[i] = gm_from_f16(gm_to_f16(x[i]));
        } else {
            GM_SIMD for (int64_t i = 0; i < width; i++) y[i] = x[i];
        }
    }
}

static const float *pack(const packing *p, gm_operand from, float *to) {
    gm_parallel(&p->call, p->count, (double)gm_columns(from.type), pack_share, &(copying){p->rows, from, to});
    return to;
}

static const float *weight_of(const packing *p) {
    gm_operand all = p->call.in[GM_EXPERT_WEIGHT];
    gm_type type = GM_TYPE(all.type->dtype, all.type->axes[1], all.type->axes[2]);
    gm_operand own = {&type, (char *)all.data + p->expert * gm_bytes(&type)};
    return type.dtype == GM_F32 ? own.data : GM_CPU(widen)(&p->call, own, p->weight);
}

static void unpack_tile(const gm_call *call, gm_tile tile) {
    const packing *p = (const packing *)call;
    gm_activation activation = ((const gm_expert_attrs *)call->attrs)->activation;
    const float *bias = gm_optional_floats_at(call->in[GM_EXPERT_BIAS], p->expert * p->n.out + tile.column);
    for (int64_t row = tile.row; row < tile.row + tile.rows; row++) {
        int64_t at = p->rows[row] * p->n.out + tile.column;
        float *z = p->y + row * p->n.out + tile.column, *y = gm_floats_at(call->out[0], at);
        const float *factors = gm_optional_floats_at(call->in[GM_EXPERT_FACTORS], at);
        if (bias) gm_add_floats(z, bias, tile.columns);
        if (factors) {
            GM_SIMD for (int64_t i = 0; i < tile.columns; i++) y[i] = z[i] * factors[i];
        } else {
            GM_CPU(activate_floats)(activation, z, y, gm_optional_floats_at(call->out[1], at), tile.columns);
        }
    }
}

bool GM_CPU(expert_product)(const gm_call *call) {
    packing p = start_packing(call);
    for (; p.expert < p.n.experts; p.expert++) {
        list_rows(&p);
        if (!p.count) continue;
        gm_product product = {.a = pack(&p, call->in[GM_EXPERT_X], p.x),
                              .b = weight_of(&p),
                              .c = p.y,
                              .m = p.count,
                              .n = p.n.out,
                              .k = p.n.in,
                              .b_transposed = ((const gm_expert_attrs *)call->attrs)->transposed,
                              .epilogue = unpack_tile};
        GM_CPU(multiply_matrices)(&p.call, &product);
    }
    return true;
}

bool GM_CPU(expert_product_back)(const gm_call *call) {
    packing p = start_packing(call);
    for (; p.expert < p.n.experts; p.expert++) {
        list_rows(&p);
        gm_product product = {.a = pack(&p, call->in[GM_EXPERT_X], p.x),
                              .b = pack(&p, call->in[GM_EXPERT_DZ], p.y),
                              .c = gm_floats_at(call->out[0], p.expert * p.n.in * p.n.out),
                              .m = p.n.in,
                              .n = p.n.out,
                              .k = p.count,
                              .a_transposed = true};
        GM_CPU(multiply_matrices)(call, &product);
    }
    return true;
}

static void sum_share(const gm_call *call, void *context, gm_share share) {
    const gm_expert_sizes *n = context;
    for (int64_t expert = share.begin; expert < share.end; expert++) {
        float *sums = gm_floats_at(call->out[0], expert * n->in);
        gm_fill_floats(sums, 0, n->in);
        for (int64_t group = 0; group < n->groups; group++) {
            const float *x = gm_floats_at(call->in[GM_EXPERT_X], (expert * n->rows + group * n->slots) * n->in);
            for (int64_t slot = 0, end = filled_slots(call, n, expert, group); slot < end; slot++)
                gm_add_floats(sums, x + slot * n->in, n->in);
        }
    }
}

bool GM_CPU(expert_sum)(const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    gm_parallel(call, n.experts, (double)(n.rows * n.in), sum_share, &n);
    return true;
}
