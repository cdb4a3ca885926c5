/* The ranks are sorted by their blocks' corners, which gives each a place and puts replicas side by side. The places
 * are halved again and again into a binary tree, in which each node has the bounding box of its blocks. */
#include "dist/layout/table.h"

#include <stdlib.h>

struct tsr_box_table {
    int ranks, ndim;
    size_t width; /* A node has this many words: 1 if it has elements, then its lower and upper corners. */
    tsr_replica *replicas;
    int *place_of, *rank_at;
    int64_t nodes[];
};

/* The node of the places from `first` to `end` - 1. Leaves have the even numbers, and each other node lies between its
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

static void write_node(int64_t *node, const tsr_box *box)
{
    node[0] = 1;
    memcpy(node + 1, box->lo, (size_t)box->ndim * sizeof *node);
    memcpy(node + 1 + box->ndim, box->hi, (size_t)box->ndim * sizeof *node);
}

/* Fill in the nodes above the leaves. */
static void find_bounds(tsr_box_table *table, int first, int end)
{
    if (end - first == 1) return;
    const int middle = first + (end - first) / 2;
    find_bounds(table, first, middle);
    find_bounds(table, middle, end);
    tsr_box lower, upper;
    if (!read_node(table, middle, end, &upper)) return; /* The idle ranks come first. */
    const bool has_lower = read_node(table, first, middle, &lower);
    for (int axis = 0; has_lower && axis < table->ndim; axis++) {
        upper.lo[axis] = tsr_min64(upper.lo[axis], lower.lo[axis]);
        upper.hi[axis] = tsr_max64(upper.hi[axis], lower.hi[axis]);
    }
    write_node(table->nodes + node_of(table, first, end), &upper);
}

/* A rank's leaf, while the ranks are being sorted. */
struct entry {
    int rank, width;
    int64_t leaf[];
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    for (int i = 0; i < first->width; i++)
        if (first->leaf[i] != second->leaf[i]) return first->leaf[i] < second->leaf[i] ? -1 : 1;
    return first->rank - second->rank;
}

static void add_leaf(tsr_box_table *table, int place, const struct entry *entry)
{
    const size_t bytes = table->width * sizeof(int64_t);
    memcpy(table->nodes + node_of(table, place, place + 1), entry->leaf, bytes);
    table->place_of[entry->rank] = place;
    table->rank_at[place] = entry->rank;
    const bool repeats = place > 0 && memcmp(table->nodes + node_of(table, place - 1, place), entry->leaf, bytes) == 0;
    const int first = repeats ? table->replicas[table->rank_at[place - 1]].first : entry->rank;
    table->replicas[entry->rank].first = first;
    table->replicas[entry->rank].index = table->replicas[first].count++;
}

static bool add_leaves(tsr_box_table *table, tsr_box_function *boxes, const void *argument)
{
    const size_t size = sizeof(struct entry) + table->width * sizeof(int64_t);
    char *entries = calloc((size_t)table->ranks, size);
    if (!entries) return false;
    for (int rank = 0; rank < table->ranks; rank++) {
        struct entry *entry = (struct entry *)(entries + (size_t)rank * size);
        *entry = (struct entry){.rank = rank, .width = (int)table->width};
        tsr_box box = {.ndim = table->ndim};
        boxes(argument, rank, &box);
        if (box.ndim >= 0 && tsr_box_count(&box) > 0) write_node(entry->leaf, &box);
    }
    qsort(entries, (size_t)table->ranks, size, compare_entries);
    for (int place = 0; place < table->ranks; place++)
        add_leaf(table, place, (const struct entry *)(entries + (size_t)place * size));
    free(entries);
    return true;
}

tsr_box_table *tsr_table_create(int ranks, int ndim, tsr_box_function *boxes, const void *argument)
{
    const size_t width = 1 + 2 * (size_t)ndim;
    const size_t words = 2 * (size_t)ranks * width;
    const size_t lists_bytes = (size_t)ranks * (sizeof(tsr_replica) + 2 * sizeof(int));
    tsr_box_table *table = calloc(1, sizeof *table + words * sizeof(int64_t) + lists_bytes);
    if (!table) return NULL;
    tsr_replica *replicas = (tsr_replica *)(table->nodes + words);
    int *place_of = (int *)(replicas + ranks);
    *table = (tsr_box_table){ranks, ndim, width, replicas, place_of, .rank_at = place_of + ranks};
    if (!add_leaves(table, boxes, argument)) {
        free(table);
        return NULL;
    }
    find_bounds(table, 0, ranks);
    return table;
}

bool tsr_table_box(const tsr_box_table *table, int rank, tsr_box *box)
{
    return read_node(table, table->place_of[rank], table->place_of[rank] + 1, box);
}

int tsr_table_replica_at(const tsr_box_table *table, int rank, int index)
{
    return table->rank_at[table->place_of[table->replicas[rank].first] + index];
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
        visit(argument, table->rank_at[first]);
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
