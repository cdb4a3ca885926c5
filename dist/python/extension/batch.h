/* Where the calls of a Python program are cut into graphs. Tessera does not see the program's loops, but cuts each long
 * stretch at a statement that recurs. A loop's graphs then hold whole steps and are all alike, so one plan serves them.
 * Every choice rests on the graph alone, and so is the same on all ranks. */
#ifndef TSR_DIST_PYTHON_EXTENSION_BATCH_H
#define TSR_DIST_PYTHON_EXTENSION_BATCH_H

#include "dist/runtime/schedule.h"

/* Work on vectors of up to this many elements may be done at once; see vectors.h. */
enum { PY_LONGEST_VECTOR = TSR_MOST_REPLICATED };

/* All zeros is an empty batch. */
typedef struct py_batch {
    int calls;        /* This many calls have recorded nodes. A node's position is the number of its call. */
    int nodes;        /* The figures below cover this many nodes. */
    int64_t largest;  /* No node has more positions. */
    double work;      /* It counts operations on elements. */
    int vector_nodes; /* This many of the last nodes could be done at once, if no work were waiting. */
    uint64_t anchor;  /* The batch ends after a call whose nodes have this signature. It is 0 until it is chosen. */
    bool is_full;     /* It is to run before the next call. */
} py_batch;

/* Note a call that has added nodes. */
void py_batch_extend(py_batch *batch, const tsr_machine *machine, const tsr_graph *graph);
/* Give a graph that is about to run the hints that a loop of program text would, and begin the next batch. */
void py_batch_describe(py_batch *batch, tsr_graph *graph);

#endif
