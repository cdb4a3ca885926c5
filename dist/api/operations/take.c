#include <tessera/take.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/index.h"

typedef struct take_arguments {
    const tsr_tensor *out, *operand, *indices;
    int axis;
    const tsr_index_options *options;
    tsr_scatter_operation operation;
} take_arguments;

static tsr_keys read_keys(tsr_call *call, const tsr_shape *table)
{
    const take_arguments *given = call->arguments;
    tsr_graph *graph = call->graph;
    tsr_index_options options;
    tsr_compose_require(graph, tsr_options_read(given->options, &options, sizeof options));
    tsr_subscript subscript = {tsr_call_ref(call, given->indices, "the tensor of indices"), .axes = 1};
    tsr_compose_require(graph, tsr_compose_axis(given->axis, table->ndim, &subscript.named_axis));
    const tsr_keys keys = tsr_compose_keys(graph, table, subscript.named_axis, 1, &subscript);
    return options.counts_from_one ? tsr_compose_keys_from(graph, keys, 1) : keys;
}

static void record_gather(tsr_call *call)
{
    const take_arguments *given = call->arguments;
    const tsr_ref *target = tsr_call_target(call, given->out);
    const tsr_ref *table = tsr_call_ref(call, given->operand, "the operand");
    const tsr_keys keys = read_keys(call, &table->view.shape);
    tsr_compose_assign(call->graph, target, tsr_compose_gather(call->graph, table, &keys));
}

tsr_status tsr_gather(tsr_tensor *out, const tsr_tensor *a, int axis, const tsr_tensor *indices,
                      const tsr_index_options *options)
{
    const tsr_tensor *const operands[] = {a, indices};
    return tsr_call_run(__func__, out, 2, operands, record_gather,
                        &(take_arguments){out, a, indices, axis, .options = options});
}

static void record_scatter(tsr_call *call)
{
    static const tsr_op ops[] = {[TSR_SCATTER_REPLACE] = TSR_OP_CAST,      [TSR_SCATTER_ADD] = TSR_OP_ADD,
                                 [TSR_SCATTER_SUBTRACT] = TSR_OP_SUBTRACT, [TSR_SCATTER_MULTIPLY] = TSR_OP_MULTIPLY,
                                 [TSR_SCATTER_MAXIMUM] = TSR_OP_MAXIMUM,   [TSR_SCATTER_MINIMUM] = TSR_OP_MINIMUM};
    const take_arguments *given = call->arguments;
    if ((size_t)given->operation >= sizeof ops / sizeof *ops)
        tsr_raise(&call->graph->arena, TSR_ERR_ARGUMENT, "%d is no tsr_scatter_operation", (int)given->operation);
    const tsr_ref *target = tsr_call_target(call, given->out);
    const tsr_keys keys = read_keys(call, &target->view.shape);
    tsr_compose_scatter(call->graph, ops[given->operation], target, &keys,
                        tsr_call_ref(call, given->operand, "the tensor of values"));
}

tsr_status tsr_scatter(tsr_tensor *out, int axis, const tsr_tensor *indices, const tsr_tensor *values,
                       tsr_scatter_operation operation, const tsr_index_options *options)
{
    const tsr_tensor *const operands[] = {values, indices};
    return tsr_call_run(__func__, out, 2, operands, record_scatter,
                        &(take_arguments){out, values, indices, axis, options, operation});
}
