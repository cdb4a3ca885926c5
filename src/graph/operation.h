/* The operation interface. A graph node names an operation, which is a table of functions. Fusion and the planner
 * learn all that they know of a node through that table. */
#ifndef TSR_SRC_GRAPH_OPERATION_H
#define TSR_SRC_GRAPH_OPERATION_H

#include "src/graph/statement.h"

struct tsr_planner;

enum { TSR_MAX_RESULTS = 4 };

/* A node in words, for the message that says how the calls of two ranks differ. */
typedef struct tsr_description {
    const char *name;     /* It starts as the name of the operation. */
    tsr_label parameters; /* It starts empty, and is printed after the operands. */
} tsr_description;

/* A node that is one row of the elementwise table: `op` of its operands at each position, or, if `folded` has the bits
 * of some axes, the fold of its one operand by `op`. */
typedef struct tsr_primitive {
    tsr_op op;
    uint32_t folded;
} tsr_primitive;

/* An operation fills one of three sets of slots. One that leaves a slot of its set NULL is refused when it is used.
 *
 *     A fusible operation is part of kernels:      infer, hash, describe and express.
 *     A standalone one makes steps of its own:     infer, hash, describe, may_overlap, place and lower.
 *     A substitute lowers some fused kernels:      takes_over and lower.
 *
 * Every slot must answer alike on all ranks. Errors are raised on the arena of the graph or the script. */
struct tsr_operation {
    const char *name;

    /* Check the operands and the parameters, set the dtype and shape of each result, and return how many there are.
     * The node's results are the destinations that the caller gave, or NULL. */
    int (*infer)(tsr_graph *graph, const tsr_node *node, tsr_value *results);
    /* Add each parameter that changes the steps. The dtypes and views of operands and results are hashed already. */
    void (*hash)(const tsr_node *node, tsr_hash *hash);
    void (*describe)(const tsr_node *node, tsr_description *description);
    /* Whether a result can be any view of any value. Otherwise each is a whole new value, whose layout `place` sets. */
    bool writes_views;

    /* Give the one effect of `kernel` its term. The kernel starts as a store with the shape of the result. */
    void (*express)(tsr_script *script, const tsr_node *node, tsr_statement *kernel);

    /* Whether a result may take the memory of this operand, element for element. If it may not, or if the two overlap
     * in another way, the operand is copied first. */
    bool (*may_overlap)(const tsr_node *node, int operand);
    /* Give a layout to each result that has none, and ask for operands' layouts with tsr_planner_require(). It is
     * called once for all ranks, and only if some result has elements. */
    void (*place)(struct tsr_planner *planner, tsr_statement *statement);
    /* Add one rank's steps. */
    void (*lower)(struct tsr_planner *planner, const tsr_statement *statement);

    /* Whether the elements of the operands can make its steps fail; see dist/comm/dynamic.h. It then runs even if no
     * result is wanted, and nothing that a later statement writes to a tensor is written before it has succeeded. */
    bool may_fail;

    /* A standalone operation may have this too. It adds kernels that do the work of statement `at` of `before` to the
     * planner's script, or adds nothing and gives false. No value has a layout yet. */
    bool (*expand)(struct tsr_planner *planner, const tsr_script *before, int at);

    /* Whether a standalone operation's results are anchored: they stay where they are, and other values follow. */
    bool anchors;

    /* Whether `lower` is to be called for this kernel, in place of the planner's own lowering. */
    bool (*takes_over)(const struct tsr_planner *planner, const tsr_statement *kernel);

    /* Say whether a node is a primitive, and which, whatever its extents. Small primitives run with no planning. Any
     * sort of operation may leave this NULL. */
    bool (*as_primitive)(const tsr_node *node, tsr_primitive *out);

    /* An operation that is no primitive, has one whole result and cannot fail may have this, and then also runs with no
     * planning when it is small. It computes the result on the host. All arrays are row-major and have elements. */
    void (*evaluate)(const tsr_node *node, const tsr_element *scalars, char *const *operands, char *result);

    /* Estimate a node's time, in operations on elements. If it is NULL, the node counts as a few passes over its data.
     */
    double (*work)(const tsr_node *node);

    /* Registration sets the rest. */
    uint64_t key;      /* This hash of the name is the same in every process. */
    const char *fault; /* It says why the operation cannot be used, or is NULL. */
    const tsr_operation *next;
};

static inline bool tsr_node_is_primitive(const tsr_node *node, tsr_primitive *out)
{
    return node->operation->as_primitive && node->operation->as_primitive(node, out);
}

/* The slots of an operation whose operands and results say all about a node. */
void tsr_hash_no_parameters(const tsr_node *node, tsr_hash *hash);
void tsr_describe_no_parameters(const tsr_node *node, tsr_description *description);
/* Describe a parameter that has a bit for each of some axes. */
void tsr_describe_axes(uint32_t axes, tsr_description *description);
/* The slot of an operation whose results need memory of their own. */
bool tsr_overlap_never(const tsr_node *node, int operand);

/* It is not thread-safe, so call it through TSR_REGISTER_OPERATION. */
void tsr_operation_register(tsr_operation *operation);
/* Register a table when the program or library that holds it is loaded. */
#define TSR_REGISTER_OPERATION(table)                                                                                  \
    __attribute__((constructor)) static void register_##table(void)                                                    \
    {                                                                                                                  \
        tsr_operation_register(&(table));                                                                              \
    }                                                                                                                  \
    struct tsr_operation

/* The operation of this name. It raises TSR_ERR_UNSUPPORTED if there is none. */
const tsr_operation *tsr_operation_find(tsr_arena *arena, const char *name);
/* The substitute that takes over a kernel, or NULL. */
const tsr_operation *tsr_operation_for_kernel(tsr_arena *arena, const struct tsr_planner *planner,
                                              const tsr_statement *kernel);
/* Raise TSR_ERR_STATE if an operation's table is at fault. */
void tsr_operation_check(tsr_arena *arena, const tsr_operation *operation);

#endif
