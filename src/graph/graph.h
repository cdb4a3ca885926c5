/* The graph: operations recorded in order, each of which reads and writes views of values.
 *
 * It means what running them one by one would, with every operand read before its destination is written.
 * The calls are strict: shapes and dtypes must match. They run under tsr_arena_try() on the graph's arena, and raise
 * an error whose message names the operation and the values. What they return lasts until the graph is cleared. */
#ifndef TSR_SRC_GRAPH_GRAPH_H
#define TSR_SRC_GRAPH_GRAPH_H

#include "src/base/arena.h"
#include "src/base/op.h"
#include "src/base/view.h"

/* Stored elements that outlast a graph. The distributed layer defines it. */
typedef struct tsr_store tsr_store;

typedef struct tsr_value {
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_store *store;     /* It is borrowed, or NULL for a value that the graph creates. */
    bool kept;            /* Its elements are wanted after the run. Inputs start as kept, and the others do not. */
    uint32_t moving_axes; /* Along these axes, its views lie elsewhere in the next step of a loop. It is only a hint. */
} tsr_value;

/* A view of a value, or of a run-time scalar. To make another view, copy the reference and change `view`. */
typedef struct tsr_ref {
    int value;  /* It indexes the graph's values, or is -1 for a scalar. */
    int scalar; /* It indexes the graph's scalars, if `value` is -1. */
    tsr_dtype dtype;
    tsr_view view;
} tsr_ref;

typedef struct tsr_operation tsr_operation;

/* The parameters of a contraction. Its axes are grouped as a[batch, rows, inner], b[batch, inner, columns] and
 * c[batch, rows, columns]. */
typedef struct tsr_product {
    int batch, rows, columns, inner; /* Each counts the axes of its group. */
    bool conjugate_a, conjugate_b;
    bool accumulates; /* Beta is not 0. Otherwise the target is only written. */
    bool is_scaled;   /* Alpha was given. */
} tsr_product;

/* The operands of a contraction, in order. The old target is one only if the product accumulates. */
enum { TSR_PRODUCT_A, TSR_PRODUCT_B, TSR_PRODUCT_ALPHA, TSR_PRODUCT_BETA, TSR_PRODUCT_OLD_TARGET };

/* The parameters of a literal. Its row-major elements are packed in the graph's scalars, from `first_scalar` on. */
typedef struct tsr_literal {
    tsr_dtype dtype;
    tsr_shape shape;
    int first_scalar;
} tsr_literal;

/* The parameters of a search for the first position of an extreme. `op` is TSR_OP_MAXIMUM or TSR_OP_MINIMUM. */
typedef struct tsr_searching {
    tsr_op op;
    uint32_t axes;
} tsr_searching;

/* One use of an operation. */
typedef struct tsr_node {
    const tsr_operation *operation;
    const void *parameters; /* Their type is the operation's own. */
    int operand_count, result_count;
    const tsr_ref *const *operands;
    const tsr_ref *results;
    int number;   /* tsr_graph_apply() sets these. It is the node's place in the graph's list. */
    int position; /* It is the front end's mark of the operation that recorded the node, or -1. */
} tsr_node;

/* An offset or extent in a graph, and what each step of a loop adds to it. */
typedef struct tsr_drift {
    int64_t *number;
    int64_t change;
} tsr_drift;

/* A result that the next step of a loop reads. `input` is -1 if the graph does not use what the last step left. */
typedef struct tsr_carry {
    int result, input;
} tsr_carry;

/* What a graph says of the loop of which it is a step. All zeros is no loop. */
typedef struct tsr_loop_step {
    /* These four are hints, which choose among ways to run the graph that are all valid. */
    bool moves;             /* Some value has moving axes. */
    bool changes_extents;   /* Some view may have another shape in the next step. */
    bool changes_arguments; /* A function such as roll may be given other numbers, and record other nodes. */
    double expected_runs;

    /* The graph stands for this many further steps. Before each, the numbers drift, and each carried result, which are
     * all the results, takes the place of its input, whose reference is released. */
    int64_t further_steps;
    int drift_count, carry_count;
    const tsr_drift *drifts;
    const tsr_carry *carries;
    bool extents_drift;
} tsr_loop_step;

/* All zeros is an empty graph. */
typedef struct tsr_graph {
    tsr_arena arena;
    TSR_LIST(tsr_value) values;
    TSR_LIST(int) inputs; /* They number the values that have a store. */
    TSR_LIST(tsr_node) nodes;
    TSR_LIST(tsr_element) scalars; /* They are run-time arguments, and no part of the key. */
    const char *remark;            /* It is NULL, or names for messages an option that the nodes do not show. */
    tsr_loop_step loop;
    bool may_fail;       /* The elements of a tensor can make its run fail, and then none of its results is made. */
    bool is_guarded;     /* Its results must not be put at that risk, so recording such work raises TSR_ERR_STATE. */
    const int *position; /* Unless it is NULL, new nodes take their position from it. Clearing keeps it. */
    int failed_node;     /* A run sets it to 0, or to 1 more than the number of a node whose operands were at fault. */
} tsr_graph;

/* Empty the graph and keep its memory. */
void tsr_graph_clear(tsr_graph *graph);
void tsr_graph_free(tsr_graph *graph);
/* Add all that planning depends on to `hash`, except for the inputs' layouts. */
void tsr_graph_hash(const tsr_graph *graph, tsr_hash *hash);
/* The same without the values' extents, and without the extents and offsets of views. */
void tsr_graph_hash_structure(const tsr_graph *graph, tsr_hash *hash);

/* After a run has failed, the node whose operands were at fault, or NULL. */
static inline const tsr_node *tsr_graph_failed_node(const tsr_graph *graph)
{
    return graph->failed_node > 0 ? &graph->nodes.at[graph->failed_node - 1] : NULL;
}

/* Set `may_fail`, and raise if the graph is guarded. */
void tsr_graph_note_fallible(tsr_graph *graph);

/* Whether some node has a view of this value among its results. */
bool tsr_graph_writes(const tsr_graph *graph, int value);

/* The results of a node, and then its operands, are its references. */
static inline int tsr_node_ref_count(const tsr_node *node)
{
    return node->result_count + node->operand_count;
}

static inline const tsr_ref *tsr_node_ref(const tsr_node *node, int index)
{
    return index < node->result_count ? &node->results[index] : node->operands[index - node->result_count];
}

/* Raise unless a value could have this shape. */
void tsr_graph_check_shape(tsr_graph *graph, const tsr_shape *shape);
/* A copy of `ref` in the graph's arena, whose view the caller may then change. */
tsr_ref *tsr_graph_ref(tsr_graph *graph, const tsr_ref *ref);
/* The whole of a store. The same store gives the same value. */
tsr_ref *tsr_graph_input(tsr_graph *graph, tsr_store *store, tsr_dtype dtype, const tsr_shape *shape);
/* A new value. Its elements are undefined until they are written. */
tsr_ref *tsr_graph_value(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape);
/* A run-time scalar, broadcast to `shape`, or 0-d if that is NULL. Any call takes it as an operand, none as a target.
 */
tsr_ref *tsr_graph_scalar(tsr_graph *graph, tsr_dtype dtype, tsr_element element, const tsr_shape *shape);
/* The same elements as a view of a value: a scalar is stored once and broadcast. */
const tsr_ref *tsr_graph_stored(tsr_graph *graph, const tsr_ref *ref);

/* Append a node, and return its results. They are new values, unless the node has destinations, which only an operation
 * that writes views takes. The references are copied, and so are `parameter_bytes` of the parameters. */
const tsr_ref *tsr_graph_apply(tsr_graph *graph, const tsr_node *node, size_t parameter_bytes);

/* Append a node of another graph, with each of its references as `move` changes it. Nothing is checked again, and the
 * parameters are borrowed. */
void tsr_graph_replay(tsr_graph *graph, tsr_node node, void (*move)(tsr_ref *ref, void *argument), void *argument);

/* A new value with these row-major elements, which are run-time arguments too. Every rank holds all of it. */
const tsr_ref *tsr_graph_literal(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, const void *elements);
/* A new int64 value: 0, 1, 2 and so on, in row-major order. */
const tsr_ref *tsr_graph_index(tsr_graph *graph, const tsr_shape *shape);

/* `op` of its operands, NULL past its arity, written to `target`, or to a new value if that is NULL.
 * TSR_OP_CAST converts to the target's dtype, so it also assigns and copies. Returns what it wrote. */
const tsr_ref *tsr_graph_map(tsr_graph *graph, tsr_op op, const tsr_ref *target, const tsr_ref *a, const tsr_ref *b,
                             const tsr_ref *c);
/* A new value, even if the dtype is the same. */
const tsr_ref *tsr_graph_cast(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a);

/* A new value made of `count` >= 1 parts of one dtype. Part i has the shape of boxes[i], and the boxes tile `shape`.
 * Kernels read through it with no copy. */
const tsr_ref *tsr_graph_pieces(tsr_graph *graph, const tsr_shape *shape, int count, const tsr_ref *const *parts,
                                const tsr_box *boxes);
/* A new value with the elements of `a` in row-major order. */
const tsr_ref *tsr_graph_reshape(tsr_graph *graph, const tsr_ref *a, const tsr_shape *shape);

/* A new value of a's dtype, without the axes whose bits are set. `op` and the dtype are as for tsr_op_identity(),
 * which is what a fold of nothing gives. */
const tsr_ref *tsr_graph_fold(tsr_graph *graph, tsr_op op, const tsr_ref *a, uint32_t axes);
/* The same for the mean of at least one float, in a graph whose sums are exact. */
const tsr_ref *tsr_graph_exact_mean(tsr_graph *graph, const tsr_ref *a, uint32_t axes);

/* Set target = alpha * sum(a * b) + beta * target, with the axes grouped as `product` says, which views can arrange.
 * All have one dtype, which is not float16. Alpha and beta are scalars, or NULL for 1 and for no beta.
 * `product.accumulates` and `product.is_scaled` are ignored. */
void tsr_graph_contract(tsr_graph *graph, tsr_product product, const tsr_ref *target, const tsr_ref *a,
                        const tsr_ref *b, const tsr_ref *alpha, const tsr_ref *beta);

#endif
