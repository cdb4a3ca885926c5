#include "dist/layout/nodes.h"

#include <math.h>
#include <stdlib.h>

tsr_nodes *tsr_nodes_create(int ranks, const int *leaders)
{
    size_t count = 0;
    for (int rank = 0; rank < ranks; rank++) count += leaders[rank] == rank;
    tsr_nodes *nodes =
        calloc(1, sizeof *nodes + count * sizeof(int64_t) + (3 * (size_t)ranks + count + 1) * sizeof(int));
    if (!nodes) return NULL;
    atomic_init(&nodes->references, 1);
    nodes->node_of = (int *)(nodes->totals + count);
    nodes->place_of = nodes->node_of + ranks;
    nodes->rank_at = nodes->place_of + ranks;
    nodes->first_place = nodes->rank_at + ranks;
    int *sizes = nodes->first_place + 1;
    for (int rank = 0; rank < ranks; rank++) {
        const int node = leaders[rank] == rank ? nodes->count++ : nodes->node_of[leaders[rank]];
        nodes->node_of[rank] = node;
        nodes->place_of[rank] = sizes[node]++;
    }
    for (int node = 0; node < nodes->count; node++) {
        nodes->common_size = (int)tsr_common_divisor(nodes->common_size, sizes[node]);
        nodes->first_place[node + 1] += nodes->first_place[node];
    }
    for (int rank = 0; rank < ranks; rank++) {
        nodes->place_of[rank] += nodes->first_place[nodes->node_of[rank]];
        nodes->rank_at[nodes->place_of[rank]] = rank;
    }
    return nodes;
}

void tsr_nodes_release(tsr_nodes *nodes)
{
    if (nodes && --nodes->references == 0) free(nodes);
}

struct brick_search {
    const tsr_shape *shape;
    tsr_mapping trial, best;
    double least;
};

/* Try each way to spread `size` ranks over the axes up to `axis`. The `surface` counts the faces that the busiest brick
 * shares with others, in units of its volume. Of equal bricks, the first is the nearest to row-major order. */
static void try_bricks(struct brick_search *search, int axis, int size, double surface)
{
    if (axis < 0) {
        if (size > 1 || surface >= search->least * (1 - 1e-9)) return;
        search->least = surface;
        search->best = search->trial;
        return;
    }
    const int parts = search->trial.parts[axis], longest = (int)tsr_common_divisor(parts, size);
    for (int side = longest; side >= 1; side--) {
        if (longest % side != 0) continue;
        const int bricks = parts / side;
        const double faces = (double)tsr_min64(bricks - 1, 2);
        search->trial.brick[axis] = side;
        try_bricks(search, axis - 1, size / side, surface + faces * bricks / (double)search->shape->extent[axis]);
    }
}

tsr_mapping tsr_mapping_choose(tsr_nodes *nodes, const tsr_shape *shape, const int *parts)
{
    struct brick_search search = {shape, .trial = {nodes, .ndim = shape->ndim}, .least = INFINITY};
    for (int axis = 0; axis < shape->ndim; axis++) search.trial.parts[axis] = parts[axis];
    try_bricks(&search, shape->ndim - 1, nodes->common_size, 0);
    for (int rank = 0; rank < nodes->first_place[nodes->count]; rank++)
        if (tsr_mapping_slot(&search.best, rank) != rank) return search.best;
    return (tsr_mapping){0};
}

int tsr_mapping_slot(const tsr_mapping *mapping, int rank)
{
    const tsr_nodes *nodes = mapping->nodes;
    if (!nodes) return rank;
    int brick = nodes->place_of[rank] / nodes->common_size, within = nodes->place_of[rank] % nodes->common_size;
    int slot = 0;
    for (int axis = mapping->ndim - 1, step = 1; axis >= 0; step *= mapping->parts[axis--]) {
        const int side = mapping->brick[axis], bricks = mapping->parts[axis] / side;
        slot += (brick % bricks * side + within % side) * step;
        brick /= bricks;
        within /= side;
    }
    return slot;
}

int tsr_mapping_rank(const tsr_mapping *mapping, int slot)
{
    const tsr_nodes *nodes = mapping->nodes;
    if (!nodes) return slot;
    int place = 0, step_within = 1, step_of_brick = nodes->common_size;
    for (int axis = mapping->ndim - 1; axis >= 0; axis--) {
        const int side = mapping->brick[axis], part = slot % mapping->parts[axis];
        place += part / side * step_of_brick + part % side * step_within;
        step_of_brick *= mapping->parts[axis] / side;
        step_within *= side;
        slot /= mapping->parts[axis];
    }
    return nodes->rank_at[place];
}
