#include <tessera/fold.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/fold.h"
#include "src/graph/compose/rearrange.h"
#include "src/graph/compose/scan.h"

typedef struct fold_arguments {
    const tsr_tensor *out, *a;
    const tsr_fold_options *options;
    tsr_reduction_kind kind;
    tsr_fold_operation operation; /* Only tsr_fold() uses `operation` and `initial`. */
    tsr_number initial;
} fold_arguments;

static void refuse_unused(tsr_call *call, tsr_reduction_kind kind, const tsr_fold_options *options)
{
    const char *unused = NULL;
    if (options->initial.kind != TSR_NUMBER_NONE && kind > TSR_REDUCE_MIN) unused = "initial";
    if (options->dtype != 0 && kind > TSR_REDUCE_STD) unused = "dtype";
    if (options->ddof != 0 && kind != TSR_REDUCE_VAR && kind != TSR_REDUCE_STD) unused = "ddof";
    if (unused)
        tsr_raise(&call->graph->arena, TSR_ERR_ARGUMENT, "this fold has no use for the option %s; leave it 0", unused);
}

/* The reduction borrows its axes from `options`, which this fills in. */
static tsr_reduction read_reduction(tsr_call *call, tsr_reduction_kind kind, const tsr_ref *a,
                                    tsr_fold_options *options)
{
    const fold_arguments *fold = call->arguments;
    tsr_compose_require(call->graph, tsr_options_read(fold->options, options, sizeof *options));
    tsr_compose_require(call->graph, tsr_dtype_check(options->dtype));
    refuse_unused(call, kind, options);
    if (kind == TSR_REDUCE_VAR || kind == TSR_REDUCE_STD)
        call->graph->remark = tsr_arena_format(&call->graph->arena, "ddof = %.17g", options->ddof);
    const tsr_dtype dtype = options->dtype != 0 ? options->dtype : a->dtype;
    if (kind == TSR_REDUCE_MEAN && !(tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT))
        tsr_raise(&call->graph->arena, TSR_ERR_DTYPE, "a mean cannot be computed in %s; choose a float dtype",
                  tsr_dtype_name(dtype));
    return (tsr_reduction){.kind = kind,
                           .axes = options->axes.count ? &options->axes : NULL,
                           .keepdims = options->keepdims,
                           .dtype = dtype,
                           .ddof = options->ddof,
                           .sums_exactly = call->ctx->machine.reproducible,
                           .is_on_host = call->ctx->machine.all_host};
}

static void record_named(tsr_call *call)
{
    const fold_arguments *fold = call->arguments;
    const tsr_ref *target = tsr_call_target(call, fold->out);
    const tsr_ref *a = tsr_call_ref(call, fold->a, "the operand");
    tsr_fold_options options;
    tsr_reduction reduction = read_reduction(call, fold->kind, a, &options);
    if (options.initial.kind != TSR_NUMBER_NONE)
        reduction.initial = tsr_call_number(call, reduction.dtype, options.initial, "the initial value");
    tsr_compose_assign(call->graph, target, tsr_compose_fold(call->graph, &reduction, a));
}

#define DEFINE(name, which)                                                                                            \
    tsr_status name(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options)                             \
    {                                                                                                                  \
        return tsr_call_run(__func__, out, 1, &a, record_named, &(fold_arguments){out, a, options, .kind = which});    \
    }
DEFINE(tsr_sum, TSR_REDUCE_SUM)
DEFINE(tsr_prod, TSR_REDUCE_PROD)
DEFINE(tsr_max, TSR_REDUCE_MAX)
DEFINE(tsr_min, TSR_REDUCE_MIN)
DEFINE(tsr_mean, TSR_REDUCE_MEAN)
DEFINE(tsr_var, TSR_REDUCE_VAR)
DEFINE(tsr_std, TSR_REDUCE_STD)
DEFINE(tsr_any, TSR_REDUCE_ANY)
DEFINE(tsr_all, TSR_REDUCE_ALL)
DEFINE(tsr_argmax, TSR_REDUCE_ARGMAX)
DEFINE(tsr_argmin, TSR_REDUCE_ARGMIN)

static void record_cumsum(tsr_call *call)
{
    const fold_arguments *fold = call->arguments;
    tsr_graph *graph = call->graph;
    const tsr_ref *target = tsr_call_target(call, fold->out);
    const tsr_ref *terms = tsr_call_ref(call, fold->a, "the operand");
    tsr_fold_options options;
    const tsr_dtype dtype = read_reduction(call, TSR_REDUCE_SUM, terms, &options).dtype;
    if ((options.axes.count != 0 && options.axes.count != 1) || options.keepdims ||
        options.initial.kind != TSR_NUMBER_NONE)
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "a running sum takes at most one axis, and no keepdims or initial");
    const int axis = options.axes.count ? options.axes.axis[0] : 0;
    if (!options.axes.count) terms = tsr_compose_reshape(graph, terms, 1, (const int64_t[]){-1});
    tsr_compose_assign(graph, target,
                       tsr_compose_scan(graph, TSR_OP_ADD, tsr_compose_convert(graph, dtype, terms), axis));
}

tsr_status tsr_cumsum(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options)
{
    return tsr_call_run(__func__, out, 1, &a, record_cumsum, &(fold_arguments){out, a, .options = options});
}

static void record_chosen(tsr_call *call)
{
    const fold_arguments *fold = call->arguments;
    tsr_graph *graph = call->graph;
    const tsr_ref *target = tsr_call_target(call, fold->out);
    const tsr_ref *a = tsr_call_ref(call, fold->a, "the operand");
    static const tsr_reduction_kind kinds[] = {[TSR_FOLD_ADD] = TSR_REDUCE_SUM,
                                               [TSR_FOLD_SUBTRACT] = TSR_REDUCE_SUM,
                                               [TSR_FOLD_MULTIPLY] = TSR_REDUCE_PROD,
                                               [TSR_FOLD_MAXIMUM] = TSR_REDUCE_MAX,
                                               [TSR_FOLD_MINIMUM] = TSR_REDUCE_MIN};
    if ((size_t)fold->operation >= sizeof kinds / sizeof *kinds)
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "%d is no tsr_fold_operation", (int)fold->operation);
    tsr_fold_options options;
    tsr_reduction reduction = read_reduction(call, kinds[fold->operation], a, &options);
    const tsr_ref *initial = tsr_call_number(call, reduction.dtype, fold->initial, "the initial value");
    const bool subtracts = fold->operation == TSR_FOLD_SUBTRACT;
    if (!subtracts) reduction.initial = initial;
    const tsr_ref *result = tsr_compose_fold(graph, &reduction, a);
    if (subtracts)
        result = tsr_graph_map(graph, TSR_OP_SUBTRACT, NULL, tsr_compose_broadcast(graph, initial, &result->view.shape),
                               result, NULL);
    tsr_compose_assign(graph, target, result);
}

tsr_status tsr_fold(tsr_tensor *out, const tsr_tensor *a, tsr_fold_operation operation, tsr_number initial,
                    const tsr_fold_options *options)
{
    const fold_arguments fold = {out, a, options, .operation = operation, .initial = initial};
    return tsr_call_run(__func__, out, 1, &a, record_chosen, &fold);
}
