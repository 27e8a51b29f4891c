#include "core/partition/schedule.h"

#include <string.h>

#include "core/graph/record.h"
#include "core/ops/exchange/op.h"
#include "core/ops/regroup/op.h"
#include "core/parallel/links.h"

/* Large enough to hide the cost of starting, and small enough that the terms on their way take little memory. */
static const int64_t bucket_bytes = 8 << 20;

/* What is known of a node. Nodes are named by their index plus one, so that 0 is none. */
typedef struct {
    bool early, placed;   /* Early: it is a reduction's start, or only prepares one. */
    int32_t first_waiter; /* Of the early nodes that can follow this one. */
    int32_t next_waiter;
    int32_t finish;         /* Of a start. */
    int32_t next_in_bucket; /* Likewise. */
} note;

typedef struct {
    int32_t first, last;
    int64_t bytes;
    int64_t age; /* Of one that has started: how many did before it. */
} bucket;

typedef struct {
    gm_graph *g;
    gm_node *nodes; /* In the old order, by name. */
    note *notes;
    bucket filling[GM_MESH_AXES], open[GM_MOST_OPEN_BUCKETS];
    int64_t started;
} scheduler;

static gm_exchange_attrs *attrs_of(const gm_node *node) { return node->attrs; }

static bool starts_reduction(const gm_node *node) {
    if (node->op != &gm_op_start_exchange) return false;
    gm_collective collective = attrs_of(node)->transfer->collective;
    return collective == GM_ALL_REDUCE || collective == GM_REDUCE_SCATTER;
}

static void place(scheduler *s, int32_t n);

static void add_to_bucket(scheduler *s, bucket *b, int32_t start) {
    *(b->first ? &s->notes[b->last].next_in_bucket : &b->first) = start;
    b->last = start;
    b->bytes += attrs_of(&s->nodes[start])->nominal_bytes;
}

static void release_waiters(scheduler *s, int32_t n) {
    for (int32_t waiter = s->notes[n].first_waiter; waiter; waiter = s->notes[waiter].next_waiter) {
        if (s->nodes[waiter].op == &gm_op_regroup) {
            place(s, waiter);
        } else {
            add_to_bucket(s, &s->filling[attrs_of(&s->nodes[waiter])->transfer->axis], waiter);
        }
    }
}

static void place(scheduler *s, int32_t n) {
    s->notes[n].placed = true;
    if (!GM_PUSH(&s->g->pool, &s->g->nodes, s->nodes[n])) gm_graph_out_of_memory(s->g);
    release_waiters(s, n);
}

static void finish_bucket(scheduler *s, int number) {
    int32_t first = s->open[number].first;
    s->open[number] = (bucket){0};
    for (int32_t start = first; start; start = s->notes[start].next_in_bucket) place(s, s->notes[start].finish);
}

/* A number that is free, or else that of the oldest. The last is left for exchanges that finish at once. */
static int next_number(const scheduler *s) {
    int oldest = 0;
    for (int number = 0; number < GM_MOST_OPEN_BUCKETS - 1; number++) {
        if (!s->open[number].first) return number;
        if (s->open[number].age < s->open[oldest].age) oldest = number;
    }
    return oldest;
}

static void start_bucket(scheduler *s, bucket *b, int number) {
    finish_bucket(s, number);
    s->open[number] = *b;
    s->open[number].age = s->started++;
    *b = (bucket){0};
    for (int32_t start = s->open[number].first; start; start = s->notes[start].next_in_bucket) {
        gm_transfer *transfer = attrs_of(&s->nodes[start])->transfer;
        transfer->bucket = number;
        transfer->closes_bucket = !s->notes[start].next_in_bucket;
        place(s, start);
    }
}

/* To start one may finish another, and so fill the next. */
static void start_full_buckets(scheduler *s) {
    for (;;) {
        bucket *full = &s->filling[s->filling[GM_MESH_DATA].bytes >= bucket_bytes ? GM_MESH_DATA : GM_MESH_MODEL];
        if (full->bytes < bucket_bytes) return;
        start_bucket(s, full, next_number(s));
    }
}

/* The node's turn in the old order has come. */
static void reach(scheduler *s, int32_t n) {
    const gm_node *node = &s->nodes[n];
    if (!node->op || s->notes[n].placed) return;
    if (starts_reduction(node)) {
        start_bucket(s, &s->filling[attrs_of(node)->transfer->axis], next_number(s));
    } else if (node->op == &gm_op_start_exchange) {
        start_bucket(s, &(bucket){.first = n}, GM_MOST_OPEN_BUCKETS - 1);
        finish_bucket(s, GM_MOST_OPEN_BUCKETS - 1);
    } else if (node->op == &gm_op_finish_exchange) {
        finish_bucket(s, attrs_of(node)->transfer->bucket);
    } else {
        place(s, n);
    }
}

/* Of the memory of a value. */
typedef struct {
    int32_t writer, readers;
} usage;

/* Finds the node that each early one must follow, and the finish of each start. */
static void study(scheduler *s, int32_t count, usage *uses, int32_t *follows) {
    const gm_graph *g = s->g;
    for (int32_t n = 1; n <= count; n++) {
        const gm_node *node = &s->nodes[n];
        if (!node->op) continue;
        follows[n] = uses[gm_storage(g, node->in[0]).id].writer;
        if (node->op == &gm_op_finish_exchange) s->notes[follows[n]].finish = n;
        s->nodes[n].pinned = starts_reduction(node->op == &gm_op_finish_exchange ? &s->nodes[follows[n]] : node);
        for (int i = 0; i < node->op->inputs; i++) {
            usage *use = &uses[gm_storage(g, node->in[i]).id];
            use->readers++;
            if (node->in[i].id && (node->op->updates & GM_BIT(i))) use->writer = n;
        }
        for (int i = 0; i < node->op->outputs; i++) uses[node->out[i].id].writer = n;
    }
    for (int32_t n = count; n > 0; n--) {
        if (!starts_reduction(&s->nodes[n]) && !s->notes[n].early) continue;
        note *before = &s->notes[follows[n]];
        s->notes[n].next_waiter = before->first_waiter;
        before->first_waiter = n;
        before->early = s->nodes[follows[n]].op == &gm_op_regroup;
    }
}

/* An all-reduce of terms that only it reads can take their memory. */
static void allow_in_place(scheduler *s, int32_t count, const usage *uses) {
    for (gm_node *node = s->nodes + 1; node <= s->nodes + count; node++) {
        if (node->op != &gm_op_finish_exchange || attrs_of(node)->transfer->collective != GM_ALL_REDUCE) continue;
        if (uses[gm_storage(s->g, node->in[1]).id].readers == 2) node->in[1] = GM_ABSENT;
    }
}

void gm_schedule_exchanges(gm_graph *g) {
    size_t count = g->nodes.count;
    scheduler s = {.g = g,
                   .nodes = gm_graph_alloc(g, count + 1, sizeof *s.nodes),
                   .notes = gm_graph_alloc(g, count + 1, sizeof *s.notes)};
    usage *uses = gm_graph_alloc(g, g->values.count, sizeof *uses);
    int32_t *follows = gm_graph_alloc(g, count + 1, sizeof *follows);
    if (g->status != GM_OK || !count) return;
    memcpy(s.nodes + 1, g->nodes.items, count * sizeof *s.nodes);
    g->nodes.count = 0;
    study(&s, (int32_t)count, uses, follows);
    allow_in_place(&s, (int32_t)count, uses);

    release_waiters(&s, 0);
    for (int32_t n = 1; n <= (int32_t)count; n++) {
        start_full_buckets(&s);
        reach(&s, n);
    }
}
