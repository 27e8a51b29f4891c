/* Buckets of collectives over MPI's sends and receives. MPI's own non-blocking collectives were slower, take buffers as
 * large as their data, and promise no order of sums.
 *
 * In each phase of a bucket, all that goes to one peer is a row of spans, which both ends cut into the same messages:
 * large spans into pieces, and small ones packed together. Messages are taken in the order that they were posted, never
 * as they arrive, which fixes the order of sums. */
#include <stdlib.h>
#include <string.h>

#include "core/parallel/mpi/mpi_world.h"
#include "core/parallel/mpi/routes.h"
#include "core/parallel/waiting.h"

enum {
    PIECE_BYTES = 256 << 10, /* Stays in the cache from its arrival until it is added. */
    PACK_BYTES = 64 << 10,
    SMALL_BYTES = 16 << 10,
    MOST_MESSAGES = 64,
    MOST_STAGED = 4,
    TAG_SETS = 4096 /* MPI promises tags up to 32767. */
};

typedef struct {
    int turn;
    size_t item, offset;
} cursor;

typedef struct {
    MPI_Request request;
    cursor first;
    size_t bytes;
    size_t packed; /* How many items it packs; 0 for a piece. */
    char *staged;  /* NULL if it goes straight from or to its span. */
} message;

/* One direction of a bucket. Messages and staging buffers are rings. */
typedef struct {
    bool sending;
    cursor next;
    message messages[MOST_MESSAGES];
    size_t posted, taken, staged_posted, staged_taken;
    char *staging;
} lane;

typedef struct {
    gm_started *items;
    size_t count, capacity;
    bool is_moving;
    int phase, tag;
    gm_mesh_axis axis;
    const gm_itinerary *route;
    lane out, in;
} bucket;

typedef struct {
    gm_links links;
    gm_mpi_world *world;
    const gm_mesh *mesh;
    gm_itinerary routes[GM_MESH_AXES];
    bucket buckets[GM_MOST_OPEN_BUCKETS];
    bool has_news;
} mpi_links;

static int peer_rank(const mpi_links *self, const bucket *b, const lane *l, int turn) {
    int at[GM_MESH_AXES];
    memcpy(at, self->mesh->at, sizeof at);
    at[b->axis] = gm_peer_at(b->route, b->phase, turn, l->sending);
    return self->mesh->ranks[at[GM_MESH_DATA] * self->mesh->sizes[GM_MESH_MODEL] + at[GM_MESH_MODEL]];
}

static gm_portion span_at(const bucket *b, const lane *l, int turn, size_t item) {
    return gm_span_at(b->route, b->phase, turn, l->sending, &b->items[item]);
}

static size_t packed_size(gm_portion span) { return GM_ROUND_UP(span.bytes, sizeof(float)); }

/* Finds the lane's next message, and the cursor after it. False if the phase has no more. */
static bool cut_message(const bucket *b, lane *l, message *m, cursor *after) {
    for (cursor *at = &l->next;; at->item++) {
        if (at->item == b->count) *at = (cursor){.turn = at->turn + 1};
        if (at->turn >= gm_count_peers(b->route, b->phase)) return false;
        if (span_at(b, l, at->turn, at->item).bytes) break;
    }
    *m = (message){.first = *after = l->next};
    gm_portion span = span_at(b, l, after->turn, after->item);
    if (span.bytes > SMALL_BYTES) {
        m->bytes = GM_MIN(span.bytes - after->offset, (size_t)PIECE_BYTES);
        after->offset += m->bytes;
        if (after->offset == span.bytes) *after = (cursor){.turn = after->turn, .item = after->item + 1};
        return true;
    }
    for (; after->item < b->count; after->item++, m->packed++) {
        span = span_at(b, l, after->turn, after->item);
        if (span.bytes > SMALL_BYTES || m->bytes + packed_size(span) > PACK_BYTES) break;
        m->bytes += packed_size(span);
    }
    return true;
}

static void deliver(gm_portion span, const char *staged) {
    if (!span.is_added) {
        memcpy(span.data, staged, span.bytes);
        return;
    }
    float *sum = (float *)span.data;
    const float *term = (const float *)staged;
#pragma omp simd
    for (size_t i = 0; i < span.bytes / sizeof(float); i++) sum[i] += term[i];
}

static gm_portion piece_of(const bucket *b, const lane *l, const message *m) {
    gm_portion span = span_at(b, l, m->first.turn, m->first.item);
    return (gm_portion){span.data + m->first.offset, m->bytes, span.is_added};
}

/* Fills a staged message that goes out, or empties one that has come in. */
static void stage(const bucket *b, const lane *l, const message *m) {
    if (!m->packed) deliver(piece_of(b, l, m), m->staged);
    char *staged = m->staged;
    for (size_t i = 0; i < m->packed; i++) {
        gm_portion span = span_at(b, l, m->first.turn, m->first.item + i);
        if (!span.bytes) continue;
        if (l->sending)
            memcpy(staged, span.data, span.bytes);
        else
            deliver(span, staged);
        staged += packed_size(span);
    }
}

static size_t staging_size(const lane *l) { return l->sending ? PACK_BYTES : PIECE_BYTES; }

static bool post_next(mpi_links *self, const bucket *b, lane *l) {
    message *m = &l->messages[l->posted % MOST_MESSAGES];
    cursor after;
    if (l->posted - l->taken == MOST_MESSAGES || !cut_message(b, l, m, &after)) return false;
    gm_portion piece = piece_of(b, l, m);
    if (m->packed || piece.is_added) {
        if (l->staged_posted - l->staged_taken == MOST_STAGED) return false;
        piece.data = m->staged = l->staging + l->staged_posted++ % MOST_STAGED * staging_size(l);
        if (l->sending) stage(b, l, m);
    }
    l->next = after;
    l->posted++;
    int peer = peer_rank(self, b, l, m->first.turn), bytes = (int)m->bytes;
    int code = l->sending ? MPI_Isend(piece.data, bytes, MPI_BYTE, peer, b->tag, MPI_COMM_WORLD, &m->request)
                          : MPI_Irecv(piece.data, bytes, MPI_BYTE, peer, b->tag, MPI_COMM_WORLD, &m->request);
    return gm_mpi_check(self->world, code, "a collective");
}

static bool take_oldest(mpi_links *self, const bucket *b, lane *l) {
    if (l->taken == l->posted) return false;
    message *m = &l->messages[l->taken % MOST_MESSAGES];
    MPI_Status status;
    int done = 0, bytes = (int)m->bytes;
    if (!gm_mpi_check(self->world, MPI_Test(&m->request, &done, &status), "a collective") || !done) return false;
    if (!l->sending) MPI_Get_count(&status, MPI_BYTE, &bytes);
    if (bytes != (int)m->bytes)
        return gm_mpi_fail(self->world, "rank %d expected %zu bytes from rank %d, but got %d: their steps differ",
                           self->world->world.rank, m->bytes, status.MPI_SOURCE, bytes);
    if (m->staged && !l->sending) stage(b, l, m);
    l->staged_taken += m->staged != NULL;
    l->taken++;
    return self->has_news = true;
}

static bool advance_lane(mpi_links *self, const bucket *b, lane *l) {
    bool has_moved = false;
    while (!self->world->failed && (post_next(self, b, l) || (!self->world->failed && take_oldest(self, b, l))))
        has_moved = true;
    return has_moved;
}

static void advance(mpi_links *self, bucket *b) {
    while (b->is_moving && !self->world->failed) {
        bool has_sent = advance_lane(self, b, &b->out), has_received = advance_lane(self, b, &b->in);
        if (b->out.taken < b->out.posted || b->in.taken < b->in.posted) {
            if (has_sent || has_received) continue;
            return;
        }
        b->out.next = b->in.next = (cursor){0};
        if (++b->phase < gm_count_phases(b->route)) continue;
        b->is_moving = false;
        b->count = 0;
    }
}

static void progress(gm_links *links) {
    mpi_links *self = (mpi_links *)links;
    for (int i = 0; i < GM_MOST_OPEN_BUCKETS; i++) advance(self, &self->buckets[i]);
}

static bool is_sound(mpi_links *self) {
    if (self->world->failed) self->links.error = self->world->failure;
    return !self->world->failed;
}

static bool make_room(mpi_links *self, bucket *b) {
    if (b->count < b->capacity) return true;
    size_t capacity = 2 * b->capacity + 16;
    gm_started *items = realloc(b->items, capacity * sizeof *items);
    if (!items) return gm_mpi_fail(self->world, "out of memory");
    b->items = items;
    b->capacity = capacity;
    return true;
}

static void close_bucket(mpi_links *self, bucket *b) {
    b->axis = b->items[0].transfer->axis;
    b->route = &self->routes[b->axis];
    b->phase = 0;
    b->is_moving = true;
    advance(self, b);
}

static bool start(gm_links *links, const gm_transfer *transfer, const void *from, void *to) {
    mpi_links *self = (mpi_links *)links;
    bucket *b = &self->buckets[transfer->bucket];
    if (b->is_moving) gm_mpi_fail(self->world, "bucket %d was used again before it had finished", transfer->bucket);
    if (self->world->failed || !make_room(self, b)) return is_sound(self);
    b->items[b->count] = (gm_started){transfer, from, to};
    gm_copy_own_part(&self->routes[transfer->axis], &b->items[b->count++]);
    if (transfer->closes_bucket) close_bucket(self, b);
    return is_sound(self);
}

static void time_out(mpi_links *self, const bucket *b) {
    const lane *l = b->in.taken < b->in.posted ? &b->in : &b->out;
    cursor at = l->messages[l->taken % MOST_MESSAGES].first;
    const gm_world *world = &self->world->world;
    gm_mpi_fail(self->world, "rank %d waited %g s for rank %d, in %s along '%s': " GM_TIMEOUT_ADVICE, world->rank,
                world->timeout, peer_rank(self, b, l, at.turn),
                gm_describe_collective(b->items[at.item].transfer->collective), gm_mesh_axis_names[b->axis]);
}

static bool finish(gm_links *links, int number) {
    mpi_links *self = (mpi_links *)links;
    bucket *b = &self->buckets[number];
    if (b->count && !b->is_moving) close_bucket(self, b);
    gm_waiting waiting = gm_begin_waiting(self->world->world.timeout);
    while (b->is_moving && !self->world->failed) {
        self->has_news = false;
        progress(links); /* Of all buckets: a peer may be waiting on another. */
        if (b->is_moving && !self->world->failed && !gm_keep_waiting(&waiting, self->has_news)) time_out(self, b);
    }
    return is_sound(self);
}

static void close_links(gm_links *links) {
    mpi_links *self = (mpi_links *)links;
    for (bucket *b = self->buckets; b < self->buckets + GM_MOST_OPEN_BUCKETS; b++) {
        if (b->count) gm_mpi_fail(self->world, "rank %d stopped in the middle of a step", self->world->world.rank);
        free(b->items);
        free(b->out.staging);
        free(b->in.staging);
    }
    free(self);
}

gm_status gm_mpi_link(gm_world *world, const gm_mesh *mesh, gm_links **links, gm_error *err) {
    mpi_links *self = calloc(1, sizeof *self);
    if (!self) return gm_out_of_memory(err);
    self->links = (gm_links){.start = start, .finish = finish, .progress = progress, .close = close_links};
    self->world = (gm_mpi_world *)world;
    self->mesh = mesh;
    for (int axis = 0; axis < GM_MESH_AXES; axis++)
        self->routes[axis] = gm_make_route(mesh->sizes[axis], mesh->at[axis]);
    int first_tag = GM_MPI_FIRST_LINK_TAG + self->world->links_made++ % TAG_SETS * GM_MOST_OPEN_BUCKETS;
    for (int i = 0; i < GM_MOST_OPEN_BUCKETS; i++) {
        bucket *b = &self->buckets[i];
        b->tag = first_tag + i;
        b->out.sending = true;
        b->out.staging = calloc(MOST_STAGED, staging_size(&b->out));
        b->in.staging = calloc(MOST_STAGED, staging_size(&b->in));
        if (b->out.staging && b->in.staging) continue;
        close_links(&self->links);
        return gm_out_of_memory(err);
    }
    *links = &self->links;
    return GM_OK;
}
