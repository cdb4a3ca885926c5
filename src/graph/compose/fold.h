/* NumPy's folds. See basic.h for the rules. */
#ifndef TSR_SRC_GRAPH_COMPOSE_FOLD_H
#define TSR_SRC_GRAPH_COMPOSE_FOLD_H

#include "src/graph/compose/basic.h"

typedef enum tsr_reduction_kind {
    TSR_REDUCE_SUM,
    TSR_REDUCE_PROD,
    TSR_REDUCE_MAX,
    TSR_REDUCE_MIN,
    TSR_REDUCE_MEAN, /* In an integer dtype, the wrapped sum is divided and then truncated, as in NumPy. */
    TSR_REDUCE_VAR,  /* Var and std need a float or complex dtype, and give the dtype of its real part. */
    TSR_REDUCE_STD,
    TSR_REDUCE_ANY, /* Any and all give bool. */
    TSR_REDUCE_ALL,
    TSR_REDUCE_ARGMAX, /* Argmax and argmin give a row-major position within the folded axes, as an int64. */
    TSR_REDUCE_ARGMIN
} tsr_reduction_kind;

typedef struct tsr_reduction {
    tsr_reduction_kind kind;
    const tsr_axes *axes; /* NULL for all. An empty list folds none. */
    bool keepdims;
    /* Always set: the elements are converted to it, and the result has it, except as noted above.
     * Float16 is combined in float32 and rounded once. Any, all, argmax and argmin ignore it. */
    tsr_dtype dtype;
    const tsr_ref *initial; /* NULL, or 0-d of any dtype, which is cast to `dtype`. For sum, prod, max and min. */
    double ddof;            /* Only var and std use it. */
    bool sums_exactly;      /* The graph will be run in reproducible mode. */
    bool is_on_host;        /* Every rank will run the graph in host memory. */
} tsr_reduction;

const tsr_ref *tsr_compose_fold(tsr_graph *graph, const tsr_reduction *reduction, const tsr_ref *a);

#endif
