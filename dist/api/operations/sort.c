#include <tessera/sort.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/scan.h"
#include "src/graph/compose/sort.h"

typedef struct ordering {
    const tsr_ref *(*result_of)(tsr_call *call, const struct ordering *given, const tsr_ref *a);
    const tsr_tensor *out, *a, *sorted;
    int axis;
    tsr_accumulation operation;
    const tsr_sort_options *options;
    bool gives_positions, counts_equal;
} ordering;

static void record(tsr_call *call)
{
    const ordering *given = call->arguments;
    const tsr_ref *target = tsr_call_target(call, given->out);
    tsr_compose_assign(call->graph, target, given->result_of(call, given, tsr_call_ref(call, given->a, "the operand")));
}

static tsr_status run(const char *name, ordering given)
{
    return tsr_call_run(name, given.out, 2, (const tsr_tensor *[]){given.a, given.sorted}, record, &given);
}

static const tsr_ref *scan_of(tsr_call *call, const ordering *given, const tsr_ref *a)
{
    static const tsr_op ops[] = {[TSR_ACCUMULATE_ADD] = TSR_OP_ADD,         [TSR_ACCUMULATE_MULTIPLY] = TSR_OP_MULTIPLY,
                                 [TSR_ACCUMULATE_MAXIMUM] = TSR_OP_MAXIMUM, [TSR_ACCUMULATE_MINIMUM] = TSR_OP_MINIMUM,
                                 [TSR_ACCUMULATE_AND] = TSR_OP_BITWISE_AND, [TSR_ACCUMULATE_OR] = TSR_OP_BITWISE_OR,
                                 [TSR_ACCUMULATE_XOR] = TSR_OP_BITWISE_XOR};
    if ((size_t)given->operation >= sizeof ops / sizeof *ops)
        tsr_raise(&call->graph->arena, TSR_ERR_ARGUMENT, "%d is no tsr_accumulation", (int)given->operation);
    return tsr_compose_scan(call->graph, ops[given->operation], a, given->axis);
}

tsr_status tsr_accumulate(tsr_tensor *out, const tsr_tensor *a, tsr_accumulation operation, int axis)
{
    return run(__func__, (ordering){scan_of, out, a, .axis = axis, .operation = operation});
}

static const tsr_ref *sort_of(tsr_call *call, const ordering *given, const tsr_ref *a)
{
    tsr_sort_options options;
    tsr_compose_require(call->graph, tsr_options_read(given->options, &options, sizeof options));
    const tsr_sorting sorting = {options.descending, !given->gives_positions, given->gives_positions};
    const tsr_sorted sorted = tsr_compose_sort(call->graph, a, given->axis, sorting);
    return given->gives_positions ? sorted.positions : sorted.elements;
}

tsr_status tsr_sort(tsr_tensor *out, const tsr_tensor *a, int axis, const tsr_sort_options *options)
{
    return run(__func__, (ordering){sort_of, out, a, .axis = axis, .options = options});
}

tsr_status tsr_argsort(tsr_tensor *out, const tsr_tensor *a, int axis, const tsr_sort_options *options)
{
    return run(__func__, (ordering){sort_of, out, a, .axis = axis, .options = options, .gives_positions = true});
}

static const tsr_ref *places_of(tsr_call *call, const ordering *given, const tsr_ref *a)
{
    const tsr_ref *sorted = tsr_call_ref(call, given->sorted, "the sorted vector");
    return tsr_compose_searchsorted(call->graph, sorted, a, given->counts_equal);
}

tsr_status tsr_searchsorted(tsr_tensor *out, const tsr_tensor *sorted, const tsr_tensor *a, int right)
{
    return run(__func__, (ordering){places_of, out, a, sorted, .counts_equal = right});
}
