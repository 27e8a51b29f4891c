#include "core/parallel/mpi/routes.h"

#include <string.h>

enum { LONGEST_SIDE = 8 }; /* But for larger prime factors. */

gm_itinerary gm_make_route(int size, int at) {
    gm_itinerary route = {.size = size, .at = at};
    for (int left = size; left > 1; left /= route.sides[route.side_count++]) {
        int side = LONGEST_SIDE;
        while (left % side) side--;
        if (side == 1)
            for (side = LONGEST_SIDE + 1; left % side;) side++;
        route.sides[route.side_count] = side;
    }
    return route;
}

int gm_count_phases(const gm_itinerary *route) { return 1 + 2 * route->side_count; }

static bool is_scattering(const gm_itinerary *route, int phase) { return phase <= route->side_count; }

static int side_of(const gm_itinerary *route, int phase) {
    return is_scattering(route, phase) ? phase - 1 : 2 * route->side_count - phase;
}

/* The places of a phase: `length` of them, `stride` apart. This one is number `own`. */
typedef struct {
    int length, stride, own;
} line;

static line line_of(const gm_itinerary *route, int phase) {
    if (phase == 0) return (line){route->size, 1, route->at};
    int side = side_of(route, phase), stride = 1;
    for (int i = 0; i < side; i++) stride *= route->sides[i];
    return (line){route->sides[side], stride, route->at / stride % route->sides[side]};
}

int gm_count_peers(const gm_itinerary *route, int phase) { return line_of(route, phase).length - 1; }

/* Each starts with its neighbour, so that no rank is everyone's first. */
static int number_at(line places, int turn, bool sending) {
    return (places.own + (sending ? turn + 1 : places.length - turn - 1)) % places.length;
}

int gm_peer_at(const gm_itinerary *route, int phase, int turn, bool sending) {
    line places = line_of(route, phase);
    return route->at + (number_at(places, turn, sending) - places.own) * places.stride;
}

static gm_range part_of(gm_range whole, int parts, int part) {
    int64_t first = whole.count * part / parts;
    return (gm_range){whole.first + first, whole.count * (part + 1) / parts - first};
}

static gm_range between(const int64_t *edges, int part) {
    return (gm_range){edges[part], edges[part + 1] - edges[part]};
}

static gm_portion span_of(const gm_transfer *transfer, const char *data, gm_range range, bool is_added) {
    size_t size = transfer->element_size;
    return (gm_portion){(char *)data + (size_t)range.first * size, (size_t)range.count * size, is_added};
}

static gm_portion all_reduce_span(const gm_itinerary *route, int phase, int peer, bool sending,
                                  const gm_started *started) {
    gm_range shared = {0, started->transfer->count};
    for (int earlier = 1; earlier <= side_of(route, phase); earlier++) {
        line places = line_of(route, earlier);
        shared = part_of(shared, places.length, places.own);
    }
    line places = line_of(route, phase);
    bool scattering = is_scattering(route, phase);
    gm_range part = part_of(shared, places.length, sending == scattering ? peer : places.own);
    return span_of(started->transfer, started->to, part, scattering && !sending);
}

static gm_portion direct_span(const gm_itinerary *route, int peer, bool sending, const gm_started *started) {
    const gm_transfer *transfer = started->transfer;
    if (sending && transfer->collective == GM_ALL_GATHER)
        return span_of(transfer, started->from, (gm_range){0, between(transfer->to_edges, route->at).count}, false);
    if (sending) return span_of(transfer, started->from, between(transfer->from_edges, peer), false);
    if (transfer->collective == GM_REDUCE_SCATTER)
        return span_of(transfer, started->to, (gm_range){0, between(transfer->from_edges, route->at).count}, true);
    return span_of(transfer, started->to, between(transfer->to_edges, peer), false);
}

gm_portion gm_span_at(const gm_itinerary *route, int phase, int turn, bool sending, const gm_started *started) {
    if ((started->transfer->collective == GM_ALL_REDUCE) == (phase == 0)) return (gm_portion){0};
    int peer = number_at(line_of(route, phase), turn, sending);
    return phase ? all_reduce_span(route, phase, peer, sending, started) : direct_span(route, peer, sending, started);
}

void gm_copy_own_part(const gm_itinerary *route, const gm_started *started) {
    const gm_transfer *transfer = started->transfer;
    gm_portion from = transfer->collective == GM_ALL_REDUCE
                          ? span_of(transfer, started->from, (gm_range){0, transfer->count}, false)
                          : direct_span(route, route->at, true, started);
    char *to = transfer->collective == GM_ALL_REDUCE ? started->to : direct_span(route, route->at, false, started).data;
    if (to != from.data) memcpy(to, from.data, from.bytes);
}
