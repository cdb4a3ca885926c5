/* Contraction: target = alpha * sum(a * b) + beta * target. The parameters are a tsr_product. */
#include <math.h>
#include <stdio.h>

#include "dist/ops/contraction/choice.h"

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    const tsr_product *product = node->parameters;
    const tsr_ref *left = node->operands[TSR_PRODUCT_A], *right = node->operands[TSR_PRODUCT_B];
    const tsr_shape *a = &left->view.shape, *b = &right->view.shape;
    if (left->dtype != right->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "contraction: the operands are %s and %s; convert one with astype",
                  tsr_dtype_name(left->dtype), tsr_dtype_name(right->dtype));
    const int paired = product->batch + product->inner;
    for (int i = 0; i < paired; i++)
        if (a->extent[i < product->batch ? i : product->rows + i] != b->extent[i])
            tsr_raise(&graph->arena, TSR_ERR_SHAPE, "contraction: shape mismatch: %s and %s differ in a paired extent",
                      tsr_shape_text(a).text, tsr_shape_text(b).text);
    *result = (tsr_value){left->dtype, .shape = *a};
    tsr_shape *shape = &result->shape;
    shape->ndim = product->batch + product->rows;
    if (shape->ndim + product->columns > TSR_MAX_NDIM)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "contraction: the result would have over %d axes", TSR_MAX_NDIM);
    for (int i = 0; i < product->columns; i++) shape->extent[shape->ndim++] = b->extent[paired + i];
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_product *product = node->parameters;
    const int fields[] = {product->batch,       product->rows,        product->columns,     product->inner,
                          product->conjugate_a, product->conjugate_b, product->accumulates, product->is_scaled};
    tsr_hash_bytes(hash, fields, sizeof fields);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const tsr_product *product = node->parameters;
    snprintf(description->parameters.text, sizeof description->parameters.text, "%s%s",
             product->conjugate_a ? ", conjugate_a" : "", product->conjugate_b ? ", conjugate_b" : "");
}

static bool may_overlap(const tsr_node *node, int operand)
{
    (void)node;
    return operand == TSR_PRODUCT_OLD_TARGET;
}

/* A product makes one pass, or is bound by its arithmetic. */
static double work(const tsr_node *node)
{
    enum { PRODUCTS_AT_A_TIME = 4 };
    const tsr_product *product = node->parameters;
    const tsr_shape *right = &node->operands[TSR_PRODUCT_B]->view.shape;
    const int64_t left_count = tsr_shape_count(&node->operands[TSR_PRODUCT_A]->view.shape);
    double products = (double)left_count;
    for (int axis = right->ndim - product->columns; axis < right->ndim; axis++) products *= (double)right->extent[axis];
    const int64_t pass = tsr_max64(left_count, tsr_shape_count(&node->results->view.shape));
    return fmax((double)pass, products / PRODUCTS_AT_A_TIME);
}

static tsr_operation contraction = {"contraction",
                                    infer,
                                    hash,
                                    describe,
                                    .writes_views = true,
                                    .may_overlap = may_overlap,
                                    .expand = tsr_contraction_expand,
                                    .place = tsr_contraction_place,
                                    .lower = tsr_contraction_lower,
                                    .work = work};
TSR_REGISTER_OPERATION(contraction);
