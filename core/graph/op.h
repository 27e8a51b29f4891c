/* An op is one folder of core/ops with its shapes, its gradient and its kernels. Nothing switches on ops. */
#pragma once

#include "core/graph/graph.h"
#include "core/graph/layout.h"

enum { GM_MAX_INPUTS = 10, GM_MAX_OUTPUTS = 4 };

typedef struct gm_op gm_op;
typedef struct gm_tape gm_tape;

typedef enum { GM_PHASE_FORWARD, GM_PHASE_RECOMPUTE, GM_PHASE_BACKWARD, GM_PHASE_UPDATE } gm_phase;

/* The part of a step that a node belongs to. A pass that rewrites a node gives the new ones its scope and its mark. */
typedef struct {
    gm_phase phase;
    int32_t stretch; /* From 1, in a stretch that is recomputed. */
} gm_mark;

typedef struct {
    const gm_op *op; /* NULL once another node has absorbed it. */
    gm_val in[GM_MAX_INPUTS], out[GM_MAX_OUTPUTS];
    void *attrs;
    const char *scope; /* Where it was traced, as "body/1/". A gradient's node has that of its forward node. */
    gm_mark mark;
    bool pinned; /* It travels in a bucket with others, so it is never repeated, and reads what it does now. */
    unsigned wanted_outputs; /* Optional ones that it makes even if nothing reads them. */
} gm_node;

typedef struct {
    const gm_type *type; /* NULL when absent. */
    void *data;          /* NULL when absent, and before the plan is bound to memory. */
} gm_operand;

/* A node, ready to run. */
typedef struct {
    const gm_op *op;
    gm_operand in[GM_MAX_INPUTS], out[GM_MAX_OUTPUTS];
    const void *attrs;
    void *scratch;
    int threads;
    struct gm_device *device;
} gm_call;

typedef enum { GM_ISA_PORTABLE, GM_ISA_AVX2, GM_ISA_AVX512, GM_ISA_COUNT } gm_isa;

/* Kernels never allocate. False means that a library under one has failed. */
typedef bool gm_cpu_kernel(const gm_call *call);

#define GM_BIT(index) (1U << (index))

struct gm_op {
    const char *name;
    int inputs, outputs;
    size_t attrs_size;
    unsigned optional_inputs;  /* May be absent. */
    unsigned optional_outputs; /* Absent when nothing reads them. */
    unsigned overwrites;       /* Inputs whose memory output 0 may take, when nothing reads them later. */
    unsigned updates;          /* Inputs that it changes. Such a node is never dropped, nor moved past. */
    bool communicates;         /* With other ranks. */

    /* Rejects bad inputs, and gives the types of the outputs. */
    gm_status (*infer)(const gm_call *call, gm_type *out, gm_error *err);
    /* Adds nodes for the gradients of the inputs, given that of output 0. NULL if there are none. */
    void (*grad)(gm_tape *tape, const gm_node *node);
    /* Optional: changes `node` so that it also does the work of `reader`, the only reader of its output 0. */
    bool (*absorb)(gm_node *node, const gm_node *reader);
    /* Optional: its matrix arithmetic, and the bytes of scratch memory that its CPU kernel needs. */
    double (*flops)(const gm_call *call);
    int64_t (*scratch)(const gm_call *call);

    /* How its work can be split over a mesh; see layout.h. Without `axes`, every rank does all of it. */
    const char *axes;
    unsigned linear;
    /* Optional: adjusts the layout, which starts from the two above, to a call. */
    void (*layout)(const gm_call *call, gm_layout *layout);
    /* Optional: adds the nodes for one rank's part, and gives their outputs. `node` has that rank's parts of the
     * inputs, and its own copy of the attributes. Without this, that node is added as it is. */
    gm_node (*localize)(gm_graph *g, gm_node node, const gm_parts *parts);
    /* Optional, for a node that cannot give partial sums because of what it has absorbed: adds the separate nodes
     * again, and gives the values that stand for its outputs. False if it has absorbed nothing. */
    bool (*unfuse)(gm_graph *g, const gm_node *node, gm_val *out);

    gm_cpu_kernel *cpu[GM_ISA_COUNT];
};

/* An op's cpu.c is compiled once for each instruction set, and the device picks one. */
#ifdef __x86_64__
#define GM_DECLARE_KERNELS(name) gm_cpu_kernel gm_##name##_portable, gm_##name##_avx2, gm_##name##_avx512
#define GM_KERNELS(name) .cpu = {gm_##name##_portable, gm_##name##_avx2, gm_##name##_avx512}
#else
#define GM_DECLARE_KERNELS(name) gm_cpu_kernel gm_##name##_portable
#define GM_KERNELS(name) .cpu = {gm_##name##_portable}
#endif

#define GM_DECLARE_OP(name)                                                                                            \
    GM_DECLARE_KERNELS(name);                                                                                          \
    extern const gm_op gm_op_##name

/* Adds a node, copying `attrs`. The result's `out` holds its values, which are absent after a failure. */
gm_node gm_emit(gm_graph *g, const gm_op *op, const gm_val in[GM_MAX_INPUTS], const void *attrs);
#define GM_IN(...) ((const gm_val[GM_MAX_INPUTS]){__VA_ARGS__})

/* For `infer`: fails unless the operand is absent or has this type. `role` names it in the message. */
gm_status gm_expect(gm_operand operand, const char *role, gm_type type, gm_error *err);
/* `type` with another element. */
gm_type gm_with_dtype(const gm_type *type, gm_dtype dtype);
/* `type` without its last axis, if it has one. */
gm_type gm_without_last_axis(const gm_type *type);
