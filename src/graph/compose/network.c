#include "src/graph/compose/network.h"

#include "src/device/contraction.h"
#include "src/graph/compose/order.h"

/* An operand or a partial product. Its labels are distinct, and it has no axis of extent 1. */
typedef struct term {
    const tsr_ref *ref;
    tsr_labels labels;
    bool conjugate; /* The conjugation has yet to be applied. */
} term;

typedef struct lowering {
    tsr_graph *graph;
    const tsr_network *network;
    tsr_contract_setup setup;
    tsr_dtype dtype; /* The result has this dtype. */
    int first_value; /* This and later values of the graph were made here. */
} lowering;

static uint64_t bit(int label)
{
    return (uint64_t)1 << label;
}

static void append(tsr_labels *labels, const tsr_labels *from, uint64_t wanted)
{
    for (int i = 0; i < from->count; i++)
        if (wanted & ~tsr_label_set(labels) & bit(from->at[i])) labels->at[labels->count++] = from->at[i];
}

static tsr_shape shape_of(const lowering *l, const tsr_labels *labels)
{
    tsr_shape shape = {.ndim = labels->count};
    for (int i = 0; i < labels->count; i++) shape.extent[i] = l->network->extent[labels->at[i]];
    tsr_compose_require(l->graph, tsr_shape_read(shape.ndim, shape.extent, &shape));
    return shape;
}

/* A view of `ref`, whose axes have the labels `from`, with the axes `to`. Labels that it lacks are broadcast. */
static const tsr_ref *arrange(const lowering *l, const tsr_ref *ref, const tsr_labels *from, const tsr_labels *to)
{
    int position[TSR_MAX_NDIM];
    for (int axis = 0; axis < from->count; axis++) {
        position[axis] = -1;
        for (int i = 0; i < to->count; i++)
            if (to->at[i] == from->at[axis]) position[axis] = i;
    }
    const tsr_shape shape = shape_of(l, to);
    tsr_ref *arranged = tsr_graph_ref(l->graph, ref);
    tsr_view_rearrange(&arranged->view, &shape, position);
    return arranged;
}

/* The term's elements as an operand of a map. */
static const tsr_ref *elements_of(const lowering *l, const term *t, const tsr_labels *labels)
{
    const tsr_ref *arranged = arrange(l, t->ref, &t->labels, labels);
    return t->conjugate ? tsr_graph_map(l->graph, TSR_OP_CONJ, NULL, arranged, NULL, NULL) : arranged;
}

static term term_of_operand(const lowering *l, int index)
{
    const tsr_ref *operand = l->network->operands[index];
    const tsr_labels *labels = &l->network->labels[index];
    uint64_t varying = 0;
    for (int axis = 0; axis < labels->count; axis++)
        if (operand->view.shape.extent[axis] != 1) varying |= bit(labels->at[axis]);
    const bool conjugate = (index == 0 && l->setup.conjugate_a) || (index == 1 && l->setup.conjugate_b);
    term t = {.conjugate = conjugate && tsr_dtype_kind(l->dtype) == TSR_KIND_COMPLEX};
    append(&t.labels, labels, varying);
    t.ref = tsr_compose_widen(l->graph, l->dtype, arrange(l, operand, labels, &t.labels));
    return t;
}

static void sum_all_but(const lowering *l, term *t, uint64_t kept)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < t->labels.count; axis++)
        if (!(kept & bit(t->labels.at[axis]))) axes |= 1U << axis;
    if (!axes) return;
    tsr_labels labels = {0};
    append(&labels, &t->labels, kept);
    t->ref = tsr_graph_fold(l->graph, TSR_OP_ADD, t->ref, axes);
    t->labels = labels;
}

/* In a loop that changes its extents, a product with a vector up to this size is not worth a new plan at each step. */
enum { MOST_BYTES_UNPLANNED = 384 << 10 };
/* Nor is any product whose operands' sizes multiply to at most this, as those of two 8 x 8 matrices do. */
enum { MOST_PAIRS_UNPLANNED = 4096 };

static bool is_small(const term *t)
{
    return tsr_shape_count(&t->ref->view.shape) <= MOST_BYTES_UNPLANNED / (int64_t)tsr_dtype_size(t->ref->dtype);
}

/* Without both a sum and a row or column index, a product reuses nothing, and is better fused with its neighbours. */
static bool is_matrix_product(const lowering *l, const term *a, const term *b, uint64_t kept)
{
    const uint64_t in_a = tsr_label_set(&a->labels);
    const uint64_t in_b = tsr_label_set(&b->labels);
    const bool has_vector = !(in_a & ~in_b) || !(in_b & ~in_a);
    if (l->graph->loop.changes_extents && is_small(a) && is_small(b)) {
        const int64_t pairs = tsr_shape_count(&a->ref->view.shape) * tsr_shape_count(&b->ref->view.shape);
        if (has_vector || pairs <= MOST_PAIRS_UNPLANNED) return false;
    }
    return (in_a & in_b & ~kept) && in_a != in_b;
}

static term multiply_and_sum(const lowering *l, const term *a, const term *b, uint64_t kept)
{
    const uint64_t all = tsr_label_set(&a->labels) | tsr_label_set(&b->labels);
    term product = {0};
    if (all == (all & tsr_label_set(&l->network->output))) append(&product.labels, &l->network->output, all);
    append(&product.labels, a->labels.count >= b->labels.count ? &a->labels : &b->labels, all);
    append(&product.labels, &a->labels, all);
    append(&product.labels, &b->labels, all);
    const tsr_ref *left = elements_of(l, a, &product.labels);
    product.ref = tsr_graph_map(l->graph, TSR_OP_MULTIPLY, NULL, left, elements_of(l, b, &product.labels), NULL);
    sum_all_but(l, &product, kept);
    return product;
}

/* Write to `into`, whose labels are those that are kept, and any of extent 1. */
static void multiply_matrices(const lowering *l, const term *into, const term *a, const term *b, bool scaled)
{
    const uint64_t in_a = tsr_label_set(&a->labels);
    const uint64_t in_b = tsr_label_set(&b->labels);
    const uint64_t batch = in_a & in_b & tsr_label_set(&into->labels);
    const uint64_t inner = in_a & in_b & ~batch;
    tsr_labels a_axes = {0};
    append(&a_axes, &into->labels, batch);
    tsr_labels b_axes = a_axes;
    append(&a_axes, &into->labels, in_a & ~in_b);
    tsr_labels c_axes = a_axes;
    append(&a_axes, &a->labels, inner);
    append(&b_axes, &a->labels, inner);
    append(&b_axes, &into->labels, in_b & ~in_a);
    append(&c_axes, &into->labels, in_b & ~in_a);
    const tsr_product product = {.batch = __builtin_popcountll(batch),
                                 .rows = __builtin_popcountll(in_a & ~in_b),
                                 .columns = __builtin_popcountll(in_b & ~in_a),
                                 .inner = __builtin_popcountll(inner),
                                 .conjugate_a = a->conjugate,
                                 .conjugate_b = b->conjugate};
    tsr_graph_contract(l->graph, product, arrange(l, into->ref, &into->labels, &c_axes),
                       arrange(l, a->ref, &a->labels, &a_axes), arrange(l, b->ref, &b->labels, &b_axes),
                       scaled ? l->setup.alpha : NULL, scaled ? l->setup.beta : NULL);
}

static term multiply(const lowering *l, const term *a, const term *b, uint64_t kept)
{
    if (!is_matrix_product(l, a, b, kept)) return multiply_and_sum(l, a, b, kept);
    term product = {0};
    append(&product.labels, &a->labels, kept & tsr_label_set(&b->labels));
    append(&product.labels, &a->labels, kept);
    append(&product.labels, &b->labels, kept);
    const tsr_shape shape = shape_of(l, &product.labels);
    product.ref = tsr_graph_value(l->graph, a->ref->dtype, &shape);
    multiply_matrices(l, &product, a, b, false);
    return product;
}

static const tsr_ref *scaled_by(const lowering *l, const tsr_ref *factor, const tsr_ref *a)
{
    const tsr_ref *each =
        tsr_compose_widen(l->graph, l->dtype, tsr_compose_broadcast(l->graph, factor, &a->view.shape));
    return tsr_graph_map(l->graph, TSR_OP_MULTIPLY, NULL, each, a, NULL);
}

/* Apply alpha and beta to the whole contraction, and round it to the result. */
static const tsr_ref *finish(const lowering *l, const term *total)
{
    tsr_graph *graph = l->graph;
    const tsr_ref *result = elements_of(l, total, &l->network->output);
    if (l->setup.alpha) result = scaled_by(l, l->setup.alpha, result);
    if (l->setup.beta && !tsr_scale_is_zero(l->setup.beta->dtype, &graph->scalars.at[l->setup.beta->scalar])) {
        const tsr_ref *old = scaled_by(l, l->setup.beta, tsr_compose_widen(graph, l->dtype, l->setup.target));
        result = tsr_graph_map(graph, TSR_OP_ADD, NULL, result, old, NULL);
    }
    if (l->setup.target) return tsr_graph_map(graph, TSR_OP_CAST, l->setup.target, result, NULL, NULL);
    const bool is_new = result->value >= l->first_value && result->dtype == l->dtype &&
                        tsr_view_is_whole(&result->view, &graph->values.at[result->value].shape);
    return is_new ? result : tsr_graph_cast(graph, l->dtype, result);
}

/* A matrix product writes the result in its final order of axes, with no copy. */
static const tsr_ref *multiply_last(const lowering *l, const term *a, const term *b)
{
    const uint64_t kept = tsr_label_set(&l->network->output);
    if (!is_matrix_product(l, a, b, kept) || a->ref->dtype != l->dtype) {
        const term total = multiply(l, a, b, kept);
        return finish(l, &total);
    }
    const tsr_shape shape = shape_of(l, &l->network->output);
    const term into = {.ref = l->setup.target ? l->setup.target : tsr_graph_value(l->graph, l->dtype, &shape),
                       .labels = l->network->output};
    multiply_matrices(l, &into, a, b, true);
    return into.ref;
}

/* The operands, each summed over the labels that nothing else has. `sets` gets the labels that are left. */
static term *begin_terms(const lowering *l, uint64_t *sets)
{
    const int count = l->network->count;
    term *terms = TSR_NEW(&l->graph->arena, term, count);
    uint64_t seen = 0;
    uint64_t needed = tsr_label_set(&l->network->output);
    for (int i = 0; i < count; i++) {
        terms[i] = term_of_operand(l, i);
        needed |= seen & tsr_label_set(&terms[i].labels);
        seen |= tsr_label_set(&terms[i].labels);
    }
    for (int i = 0; i < count; i++) {
        sum_all_but(l, &terms[i], needed);
        sets[i] = tsr_label_set(&terms[i].labels);
    }
    return terms;
}

static const tsr_ref *multiply_all(const lowering *l)
{
    const tsr_network *network = l->network;
    uint64_t sets[TSR_MAX_EINSUM_OPERANDS];
    term *terms = begin_terms(l, sets);
    if (network->count == 1) return finish(l, &terms[0]);
    if (network->count == 2) return multiply_last(l, &terms[0], &terms[1]);
    tsr_pairing *pairing = TSR_NEW(&l->graph->arena, tsr_pairing, network->count - 1);
    if (!tsr_order_pairs(network->count, sets, tsr_label_set(&network->output), network->extent, pairing))
        tsr_raise(&l->graph->arena, TSR_ERR_SHAPE,
                  "einsum needs a partial product of more than %d axes; join axes with reshape", TSR_MAX_NDIM);
    for (int i = 0; i < network->count - 2; i++, pairing++)
        terms[pairing->left] = multiply(l, &terms[pairing->left], &terms[pairing->right], pairing->kept);
    return multiply_last(l, &terms[pairing->left], &terms[pairing->right]);
}

const tsr_ref *tsr_network_contract(tsr_graph *graph, const tsr_network *network, const tsr_contract_setup *setup)
{
    lowering l = {.graph = graph, .network = network, .first_value = graph->values.count};
    if (setup) l.setup = *setup;
    const tsr_dtype operand_dtype = network->operands[0]->dtype;
    l.dtype = l.setup.converts ? l.setup.dtype : operand_dtype;
    bool is_empty = false;
    for (int i = 0; i < network->count; i++) {
        if (network->operands[i]->dtype != operand_dtype)
            tsr_raise(&graph->arena, TSR_ERR_DTYPE, "cannot contract %s with %s; convert one with astype",
                      tsr_dtype_name(operand_dtype), tsr_dtype_name(network->operands[i]->dtype));
        is_empty = is_empty || tsr_shape_count(&network->operands[i]->view.shape) == 0;
    }
    const tsr_shape shape = shape_of(&l, &network->output);
    if (l.setup.target) tsr_compose_check_target(graph, l.setup.target, l.dtype, &shape);
    if (!is_empty) return multiply_all(&l);
    const term zero = {.ref = tsr_compose_number(graph, tsr_compose_wide_dtype(l.dtype), tsr_number_int(0), NULL)};
    return finish(&l, &zero);
}
