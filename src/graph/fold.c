/* The operation that combines the elements of its operand along some axes. */
#include <stdio.h>

#include "src/graph/operation.h"

struct fold {
    tsr_op op;
    uint32_t axes;
    bool averages; /* The sum is divided by its count before it is rounded, as only an exact sum can be. */
};

static tsr_shape kept_shape(const tsr_shape *shape, uint32_t axes)
{
    tsr_shape kept = {0};
    for (int axis = 0; axis < shape->ndim; axis++)
        if (!(axes >> axis & 1)) kept.extent[kept.ndim++] = shape->extent[axis];
    return kept;
}

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    const struct fold *fold = node->parameters;
    const tsr_ref *a = node->operands[0];
    *result = (tsr_value){a->dtype, .shape = kept_shape(&a->view.shape, fold->axes)};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const struct fold *fold = node->parameters;
    tsr_hash_word(hash, (uint64_t)fold->axes << 32 | fold->op << 1 | fold->averages);
}

void tsr_describe_axes(uint32_t axes, tsr_description *description)
{
    tsr_shape list = {0};
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++)
        if (axes >> axis & 1) list.extent[list.ndim++] = axis;
    snprintf(description->parameters.text, sizeof description->parameters.text, ", along axes %.80s",
             tsr_shape_text(&list).text);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const struct fold *fold = node->parameters;
    description->name = tsr_op_name(fold->op);
    tsr_describe_axes(fold->axes, description);
}

static void express(tsr_script *script, const tsr_node *node, tsr_statement *kernel)
{
    const struct fold *fold = node->parameters;
    tsr_effect *effect = &kernel->effects.at[0];
    kernel->shape = node->operands[0]->view.shape;
    kernel->folded = fold->axes;
    effect->term = tsr_term_of_ref(script, node->operands[0]);
    effect->folds = true;
    effect->averages = fold->averages;
    effect->op = fold->op;
}

static bool as_primitive(const tsr_node *node, tsr_primitive *out)
{
    const struct fold *fold = node->parameters;
    *out = (tsr_primitive){fold->op, fold->axes};
    return !fold->averages;
}

static tsr_operation folding = {"fold", infer, hash, describe, .express = express, .as_primitive = as_primitive};
TSR_REGISTER_OPERATION(folding);

static const tsr_ref *add_fold(tsr_graph *graph, struct fold fold, const tsr_ref *a)
{
    const tsr_shape *shape = &a->view.shape;
    tsr_graph_check_shape(graph, shape);
    if (tsr_shape_count(shape) == 0) {
        const tsr_shape kept = kept_shape(shape, fold.axes);
        return tsr_graph_cast(graph, a->dtype,
                              tsr_graph_scalar(graph, a->dtype, tsr_op_identity(fold.op, a->dtype), &kept));
    }
    fold.axes &= (1U << shape->ndim) - 1;
    if (fold.axes == 0) return tsr_graph_cast(graph, a->dtype, a);
    return tsr_graph_apply(graph, &(tsr_node){&folding, &fold, 1, .operands = &a}, sizeof fold);
}

const tsr_ref *tsr_graph_fold(tsr_graph *graph, tsr_op op, const tsr_ref *a, uint32_t axes)
{
    return add_fold(graph, (struct fold){op, axes, .averages = false}, a);
}

const tsr_ref *tsr_graph_exact_mean(tsr_graph *graph, const tsr_ref *a, uint32_t axes)
{
    return add_fold(graph, (struct fold){TSR_OP_ADD, axes, .averages = true}, a);
}
