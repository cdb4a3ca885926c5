/* Reading and writing through index arrays and masks. See basic.h for the rules.
 *
 * Some neighbouring axes of a table are indexed, and each position of them is a cell. A key is the row-major number of
 * a cell, or that less the number of cells. A list has the table's shape, with that of the keys in place of those axes.
 * A key that is out of range fails the run, before anything is written. */
#ifndef TSR_SRC_GRAPH_COMPOSE_INDEX_H
#define TSR_SRC_GRAPH_COMPOSE_INDEX_H

#include "src/graph/compose/basic.h"

enum { TSR_KEYS_ARE_GOOD = -1 };

/* The parameters of the operations "gather", "scatter" and "check_indices". */
typedef struct tsr_lookup {
    int first, count; /* These are the indexed axes. */
    int named_axis;   /* The message for a bad key names this axis. It may be TSR_KEYS_ARE_GOOD. */
    bool is_distinct; /* No two keys name one cell. */
    tsr_op op;        /* A scatter combines by this, or assigns with TSR_OP_CAST. */
    int64_t cells;
    bool is_shifted; /* Negative keys have been lowered by `cells`, so that all of them are bad. */
} tsr_lookup;

/* The operands of those operations, in order. A scatter's table is also its result. */
enum { TSR_LOOKUP_KEYS, TSR_LOOKUP_TABLE, TSR_LOOKUP_LIST };

/* Keys of any integer dtype for `axes` axes. Those that are known to be good are not negative, and are distinct. */
typedef struct tsr_subscript {
    const tsr_ref *keys;
    int axes, named_axis;
} tsr_subscript;

typedef struct tsr_keys {
    const tsr_ref *keys; /* They are int64. */
    tsr_lookup lookup;
    tsr_shape list;
} tsr_keys;

tsr_shape tsr_list_shape(tsr_graph *graph, const tsr_lookup *lookup, const tsr_shape *table, const tsr_shape *keys);
/* Broadcast subscripts of neighbouring axes of `table`, from `first` on, and combine them into one array of keys. */
tsr_keys tsr_compose_keys(tsr_graph *graph, const tsr_shape *table, int first, int count,
                          const tsr_subscript *subscripts);
/* Have the keys of one subscript count from `origin`, with none counting from the end. */
tsr_keys tsr_compose_keys_from(tsr_graph *graph, tsr_keys keys, int origin);
/* The list of the keys' cells. */
const tsr_ref *tsr_compose_gather(tsr_graph *graph, const tsr_ref *table, const tsr_keys *keys);
/* For each key in row-major order, set its cell to `op` of the cell and its item, or with TSR_OP_CAST to the item. The
 * list has the table's dtype. */
void tsr_compose_scatter(tsr_graph *graph, tsr_op op, const tsr_ref *table, const tsr_keys *keys, const tsr_ref *list);

/* Have the run fail unless all of some integers are from 0 to `cells` - 1. */
void tsr_compose_check_range(tsr_graph *graph, const tsr_ref *numbers, int64_t cells, int named_axis);

/* A vector of the elements of `a` at which a mask of its shape is true, or with NULL for `a`, of their row-major
 * numbers. The mask has just `count` true elements. */
const tsr_ref *tsr_compose_compress(tsr_graph *graph, const tsr_ref *mask, const tsr_ref *a, int64_t count);

#endif
