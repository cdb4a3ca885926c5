/* The ranks are halved again and again into a binary tree. Each node has the bounding box of its ranks' blocks. */
#include "dist/layout/table.h"

#include <stdlib.h>

struct tsr_box_table {
    int ranks, ndim;
    size_t width; /* A node has this many words: 1 if it has elements, then its lower and upper corners. */
    tsr_replica *replicas;
    int64_t nodes[];
};

/* The node of the ranks from `first` to `end` - 1. Leaves have the even places, and each other node lies between its
 * two halves. */
static size_t node_of(const tsr_box_table *table, int first, int end)
{
    const size_t middle = ((size_t)first + (size_t)end) / 2;
    return (2 * middle - (end - first > 1)) * table->width;
}

static bool read_node(const tsr_box_table *table, int first, int end, tsr_box *box)
{
    const int64_t *node = table->nodes + node_of(table, first, end);
    box->ndim = table->ndim;
    for (int axis = 0; axis < table->ndim; axis++) {
        box->lo[axis] = node[1 + axis];
        box->hi[axis] = node[1 + table->ndim + axis];
    }
    return node[0] != 0;
}

/* Fill in a node and those below it. Say whether it has elements, and if so set `box` to its bounds. */
static bool fill_node(tsr_box_table *table, int first, int end, tsr_box_function *boxes, const void *argument,
                      tsr_box *box)
{
    if (end - first == 1) {
        *box = (tsr_box){.ndim = table->ndim};
        boxes(argument, first, box);
        if (box->ndim < 0 || tsr_box_count(box) == 0) return false;
    } else {
        const int middle = first + (end - first) / 2;
        tsr_box upper;
        const bool has_lower = fill_node(table, first, middle, boxes, argument, box);
        const bool has_upper = fill_node(table, middle, end, boxes, argument, has_lower ? &upper : box);
        if (!has_lower && !has_upper) return false;
        for (int axis = 0; has_lower && has_upper && axis < table->ndim; axis++) {
            box->lo[axis] = tsr_min64(box->lo[axis], upper.lo[axis]);
            box->hi[axis] = tsr_max64(box->hi[axis], upper.hi[axis]);
        }
    }
    int64_t *node = table->nodes + node_of(table, first, end);
    node[0] = 1;
    memcpy(node + 1, box->lo, (size_t)table->ndim * sizeof *node);
    memcpy(node + 1 + table->ndim, box->hi, (size_t)table->ndim * sizeof *node);
    return true;
}

/* Find the ranks with identical blocks, through a hash table with open addressing. */
static bool find_replicas(tsr_box_table *table)
{
    const size_t places = 2 * (size_t)table->ranks;
    const size_t bytes = table->width * sizeof(int64_t);
    int *seen = calloc(places, sizeof *seen); /* Each place holds a rank plus 1, or 0 if it is free. */
    if (!seen) return false;
    for (int rank = 0; rank < table->ranks; rank++) {
        const int64_t *leaf = table->nodes + node_of(table, rank, rank + 1);
        tsr_hash hash = {0};
        tsr_hash_bytes(&hash, leaf, bytes);
        size_t at = hash.low % places;
        while (seen[at] && memcmp(table->nodes + node_of(table, seen[at] - 1, seen[at]), leaf, bytes) != 0)
            at = (at + 1) % places;
        if (!seen[at]) seen[at] = rank + 1;
        const int first = seen[at] - 1;
        table->replicas[rank].first = first;
        table->replicas[rank].index = table->replicas[first].count++;
    }
    free(seen);
    return true;
}

tsr_box_table *tsr_table_create(int ranks, int ndim, tsr_box_function *boxes, const void *argument)
{
    const size_t width = 1 + 2 * (size_t)ndim;
    const size_t words = 2 * (size_t)ranks * width;
    tsr_box_table *table = calloc(1, sizeof *table + words * sizeof(int64_t) + (size_t)ranks * sizeof(tsr_replica));
    if (!table) return NULL;
    *table = (tsr_box_table){ranks, ndim, width, (tsr_replica *)(table->nodes + words)};
    tsr_box bounds;
    fill_node(table, 0, ranks, boxes, argument, &bounds);
    if (find_replicas(table)) return table;
    free(table);
    return NULL;
}

bool tsr_table_box(const tsr_box_table *table, int rank, tsr_box *box)
{
    return read_node(table, rank, rank + 1, box);
}

tsr_replica tsr_table_replica(const tsr_box_table *table, int rank)
{
    tsr_replica replica = table->replicas[rank];
    replica.count = table->replicas[replica.first].count;
    return replica;
}

static void visit_node(const tsr_box_table *table, int first, int end, const tsr_box *box, tsr_rank_visitor *visit,
                       void *argument)
{
    tsr_box bounds;
    if (!read_node(table, first, end, &bounds) || !tsr_box_intersect(&bounds, box)) return;
    if (end - first == 1) {
        visit(argument, first);
        return;
    }
    const int middle = first + (end - first) / 2;
    visit_node(table, first, middle, box, visit, argument);
    visit_node(table, middle, end, box, visit, argument);
}

void tsr_table_visit(const tsr_box_table *table, const tsr_box *box, tsr_rank_visitor *visit, void *argument)
{
    visit_node(table, 0, table->ranks, box, visit, argument);
}
