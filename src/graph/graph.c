#include "src/graph/graph.h"

#include "src/graph/operation.h"

void tsr_graph_clear(tsr_graph *graph)
{
    tsr_arena_reset(&graph->arena);
    *graph = (tsr_graph){.arena = graph->arena, .position = graph->position};
}

void tsr_graph_free(tsr_graph *graph)
{
    tsr_arena_free(&graph->arena);
    tsr_graph_clear(graph);
}

static void hash_graph(const tsr_graph *graph, bool has_numbers, tsr_hash *hash)
{
    tsr_hash_word(hash, (uint64_t)graph->values.count << 32 | (uint64_t)graph->nodes.count);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        tsr_hash_word(hash,
                      (uint64_t)value->shape.ndim << 16 | value->dtype << 8 | (value->store ? 2 : 0) | value->kept);
        if (has_numbers) tsr_hash_numbers(hash, value->shape.ndim, value->shape.extent);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        tsr_hash_word(hash, node->operation->key + (uint64_t)node->operand_count);
        for (int j = 0; j < tsr_node_ref_count(node); j++) {
            const tsr_ref *ref = tsr_node_ref(node, j);
            tsr_hash_word(hash, ref->value >= 0 ? (uint64_t)ref->value : ~((uint64_t)ref->scalar << 8 | ref->dtype));
            (has_numbers ? tsr_view_hash : tsr_view_hash_structure)(&ref->view, hash);
        }
        node->operation->hash(node, hash);
    }
}

void tsr_graph_hash(const tsr_graph *graph, tsr_hash *hash)
{
    hash_graph(graph, true, hash);
}

void tsr_graph_hash_structure(const tsr_graph *graph, tsr_hash *hash)
{
    hash_graph(graph, false, hash);
}

void tsr_graph_note_fallible(tsr_graph *graph)
{
    graph->may_fail = true;
    if (graph->is_guarded) tsr_raise(&graph->arena, TSR_ERR_STATE, "earlier work must run first");
}

bool tsr_graph_writes(const tsr_graph *graph, int value)
{
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].result_count; j++)
            if (graph->nodes.at[i].results[j].value == value) return true;
    return false;
}

tsr_ref *tsr_graph_ref(tsr_graph *graph, const tsr_ref *ref)
{
    return tsr_arena_copy(&graph->arena, ref, sizeof *ref);
}

static tsr_ref *set_whole(const tsr_graph *graph, int value, tsr_ref *ref)
{
    ref->value = value;
    ref->dtype = graph->values.at[value].dtype;
    tsr_view_set_whole(&ref->view, &graph->values.at[value].shape);
    return ref;
}

static tsr_ref *whole(tsr_graph *graph, int value)
{
    return set_whole(graph, value, TSR_NEW(&graph->arena, tsr_ref, 1));
}

void tsr_graph_check_shape(tsr_graph *graph, const tsr_shape *shape)
{
    tsr_shape checked;
    const tsr_status status = tsr_shape_read(shape->ndim, shape->extent, &checked);
    if (status != TSR_OK) tsr_reraise(&graph->arena, status);
}

static int add_value(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape)
{
    tsr_graph_check_shape(graph, shape);
    return TSR_PUSH(&graph->arena, graph->values, (tsr_value){.dtype = dtype, .shape = *shape});
}

tsr_ref *tsr_graph_value(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape)
{
    return whole(graph, add_value(graph, dtype, shape));
}

tsr_ref *tsr_graph_input(tsr_graph *graph, tsr_store *store, tsr_dtype dtype, const tsr_shape *shape)
{
    for (int i = graph->inputs.count - 1; i >= 0; i--)
        if (graph->values.at[graph->inputs.at[i]].store == store) return whole(graph, graph->inputs.at[i]);
    const int value = TSR_PUSH(&graph->arena, graph->values, (tsr_value){dtype, *shape, store, .kept = true});
    (void)TSR_PUSH(&graph->arena, graph->inputs, value);
    return whole(graph, value);
}

tsr_ref *tsr_graph_scalar(tsr_graph *graph, tsr_dtype dtype, tsr_element element, const tsr_shape *shape)
{
    tsr_ref *ref = TSR_NEW(&graph->arena, tsr_ref, 1);
    ref->value = -1;
    ref->scalar = TSR_PUSH(&graph->arena, graph->scalars, element);
    ref->dtype = dtype;
    if (shape) ref->view.shape = *shape;
    return ref;
}

const tsr_ref *tsr_graph_stored(tsr_graph *graph, const tsr_ref *ref)
{
    if (ref->value >= 0) return ref;
    tsr_ref single = *ref;
    single.view.shape.ndim = 0;
    tsr_ref *broadcast = tsr_graph_ref(graph, tsr_graph_cast(graph, ref->dtype, &single));
    broadcast->view.shape = ref->view.shape;
    return broadcast;
}

static void check_destination(tsr_graph *graph, const tsr_node *node, const tsr_ref *target, const tsr_value *result)
{
    const bool has_shape = tsr_shape_equal(&target->view.shape, &result->shape);
    const bool is_writable = target->value >= 0 && !tsr_view_repeats(&target->view);
    if (has_shape && target->dtype == result->dtype && is_writable) return;
    tsr_description description = {.name = node->operation->name};
    node->operation->describe(node, &description);
    const char *name = description.name;
    if (!has_shape)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                  "%s: shape mismatch: the destination has shape %s, but the result has %s", name,
                  tsr_shape_text(&target->view.shape).text, tsr_shape_text(&result->shape).text);
    if (target->dtype != result->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s: the destination is %s, but the result is %s; convert with astype",
                  name, tsr_dtype_name(target->dtype), tsr_dtype_name(result->dtype));
    tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "%s: the destination is a constant or a broadcast, so it is read-only",
              name);
}

const tsr_ref *tsr_graph_apply(tsr_graph *graph, const tsr_node *node, size_t parameter_bytes)
{
    tsr_arena *arena = &graph->arena;
    const tsr_operation *operation = node->operation;
    tsr_operation_check(arena, operation);
    tsr_value inferred[TSR_MAX_RESULTS];
    const int count = operation->infer(graph, node, inferred);
    if (operation->may_fail) tsr_graph_note_fallible(graph);
    if (node->results && (!operation->writes_views || node->result_count != count))
        tsr_raise(arena, TSR_ERR_ARGUMENT, "%s does not take these destinations", operation->name);
    const size_t bytes = (size_t)count * sizeof(tsr_ref);
    tsr_ref *results = node->results ? tsr_arena_copy(arena, node->results, bytes) : tsr_arena_alloc(arena, 1, bytes);
    for (int i = 0; i < count; i++) {
        const tsr_value *result = &inferred[i];
        if (node->results)
            check_destination(graph, node, &results[i], result);
        else
            set_whole(graph, add_value(graph, result->dtype, &result->shape), &results[i]);
    }
    const tsr_ref **operands = TSR_NEW(arena, const tsr_ref *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) operands[i] = tsr_graph_ref(graph, node->operands[i]);
    const void *parameters = parameter_bytes ? tsr_arena_copy(arena, node->parameters, parameter_bytes) : NULL;
    (void)TSR_PUSH(arena, graph->nodes,
                   (tsr_node){operation, parameters, node->operand_count, count, operands, results, graph->nodes.count,
                              graph->position ? *graph->position : -1});
    return results;
}

void tsr_graph_replay(tsr_graph *graph, tsr_node node, void (*move)(tsr_ref *ref, void *argument), void *argument)
{
    const tsr_ref **operands = TSR_NEW(&graph->arena, const tsr_ref *, node.operand_count);
    tsr_ref *results = tsr_arena_copy(&graph->arena, node.results, (size_t)node.result_count * sizeof *results);
    for (int i = 0; i < node.operand_count; i++) {
        tsr_ref *operand = tsr_graph_ref(graph, node.operands[i]);
        move(operand, argument);
        operands[i] = operand;
    }
    for (int i = 0; i < node.result_count; i++) move(&results[i], argument);
    node.operands = operands;
    node.results = results;
    (void)TSR_PUSH(&graph->arena, graph->nodes, node);
}

const tsr_ref *tsr_graph_literal(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, const void *elements)
{
    const tsr_literal literal = {dtype, *shape, graph->scalars.count};
    const tsr_node node = {tsr_operation_find(&graph->arena, "literal"), .parameters = &literal};
    const tsr_ref *result = tsr_graph_apply(graph, &node, sizeof literal);
    const size_t bytes = (size_t)tsr_shape_count(shape) * tsr_dtype_size(dtype);
    for (size_t at = 0; at < bytes; at += sizeof(tsr_element)) {
        tsr_element element = {0};
        memcpy(&element, (const char *)elements + at, bytes - at < sizeof element ? bytes - at : sizeof element);
        (void)TSR_PUSH(&graph->arena, graph->scalars, element);
    }
    return result;
}

const tsr_ref *tsr_graph_reshape(tsr_graph *graph, const tsr_ref *a, const tsr_shape *shape)
{
    a = tsr_graph_stored(graph, a);
    const tsr_node node = {tsr_operation_find(&graph->arena, "reshape"), shape, 1, .operands = &a};
    return tsr_graph_apply(graph, &node, sizeof *shape);
}

void tsr_graph_contract(tsr_graph *graph, tsr_product product, const tsr_ref *target, const tsr_ref *a,
                        const tsr_ref *b, const tsr_ref *alpha, const tsr_ref *beta)
{
    /* Beta 0 must not read the target, and that cannot be left to a kernel that multiplies by it. */
    const tsr_number factor = beta ? tsr_number_from(a->dtype, &graph->scalars.at[beta->scalar]) : tsr_number_int(0);
    product.accumulates = factor.integer != 0 || factor.real != 0 || factor.imag != 0;
    beta = tsr_graph_scalar(graph, a->dtype, tsr_number_cast(factor, a->dtype), &target->view.shape);
    if (tsr_shape_count(&a->view.shape) == 0) {
        tsr_graph_map(graph, product.accumulates ? TSR_OP_MULTIPLY : TSR_OP_CAST, target, beta, target, NULL);
        return;
    }
    product.is_scaled = alpha != NULL;
    if (!alpha) alpha = tsr_graph_scalar(graph, a->dtype, tsr_number_cast(tsr_number_int(1), a->dtype), NULL);
    a = tsr_graph_stored(graph, a);
    b = tsr_graph_stored(graph, b);
    const tsr_ref *operands[] = {a, b, alpha, beta, target};
    const int count = TSR_PRODUCT_OLD_TARGET + product.accumulates;
    const tsr_node node = {
        tsr_operation_find(&graph->arena, "contraction"), &product, count, 1, operands, .results = target};
    tsr_graph_apply(graph, &node, sizeof product);
}
