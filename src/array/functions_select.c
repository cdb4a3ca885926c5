/* The functions that select elements, and whose results have sizes that only a run can tell. */
#include "src/array/indexing.h"

static tsr_object call_flatnonzero(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_flat_nonzero(tracer, arguments->at[0]);
}

static tsr_object call_nonzero(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object tensor = tsr_to_tensor(tracer, arguments->at[0]);
    const tsr_shape *shape = &tensor.view->shape;
    if (shape->ndim == 0) tsr_refuse(tracer, TSR_ERR_SHAPE, "a 0-d tensor has no positions; reshape it to one axis");
    const tsr_object flat = tsr_flat_nonzero(tracer, &tensor);
    if (shape->ndim == 1) return TSR_TUPLE(tracer, flat);
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(shape, TSR_ROW_MAJOR, stride);
    return tsr_unravel(tracer, &flat, shape, stride);
}

static tsr_object call_argwhere(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object tensor = tsr_to_tensor(tracer, arguments->at[0]);
    if (tensor.view->shape.ndim > 0)
        return tsr_strides_column_major(
            TSR_CALL(tracer, "stack", TSR_CALL(tracer, "nonzero", tensor), tsr_object_int(1)));
    const int64_t extent[] = {tsr_flat_nonzero(tracer, &tensor).view->shape.extent[0], 0};
    return TSR_CALL(tracer, "zeros", tsr_sequence_of_integers(tracer, 2, extent), TSR_DTYPE(TSR_INT64));
}

enum { COMPRESS, COMPRESS_METHOD, EXTRACT };

/* A condition may be shorter than the axis, or longer if the rest is false. */
static tsr_object call_compress(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool is_method = arguments->variant == COMPRESS_METHOD;
    const tsr_object condition = tsr_to_tensor(tracer, arguments->at[is_method]);
    if (arguments->variant != EXTRACT && condition.view->shape.ndim != 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the condition must have one axis, unlike %s",
                   tsr_object_describe(&condition).text);
    const tsr_object positions = tsr_flat_nonzero(tracer, &condition);
    return TSR_CALL(tracer, "take", *arguments->at[!is_method], positions,
                    tsr_optional(tsr_argument(arguments, "axis")));
}

/* The extent of an axis, or with NULL for `axis`, the size. A 0-d tensor has one axis here. */
static int64_t extent_along(tsr_tracer *tracer, const tsr_object *tensor, const tsr_object *axis)
{
    const tsr_shape *shape = &tensor->view->shape;
    if (!axis || shape->ndim == 0) return tsr_shape_count(shape);
    return shape->extent[tsr_axis_or(tracer, axis, shape->ndim, 0)];
}

/* The source of each place in the result is the number of runs that end at or before it. */
static tsr_object call_repeat_each(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object tensor = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    const tsr_object *axis = tsr_argument(arguments, "axis");
    const int64_t extent = extent_along(tracer, &tensor, axis);
    const tsr_object given = tsr_to_indices(tracer, arguments->at[1]);
    const int64_t count = tsr_shape_count(&given.view->shape);
    if (given.view->shape.ndim > 1 || (count != 1 && count != extent))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the counts have shape %s, but there are %lld elements to repeat",
                   tsr_shape_text(&given.view->shape).text, (long long)extent);
    const tsr_object counts =
        TSR_CALL(tracer, "broadcast_to", tsr_converted(tracer, given, TSR_INT64), tsr_object_int(extent));
    const tsr_object least = TSR_CALL(tracer, "min", counts, TSR_KEYWORD("initial"), tsr_object_int(0));
    const tsr_object sum = TSR_CALL(tracer, "sum", counts, TSR_KEYWORD("dtype"), TSR_DTYPE(TSR_FLOAT64));
    if (tsr_to_int64(tracer, &least, "a count") < 0) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "a count is negative");
    /* A float64 sum cannot wrap round, and is exact for any size that memory could hold. */
    const double total = tracer->runner.has_data ? tsr_to_single(tracer, &sum).real : (double)extent;
    if (total > 0x1p53) tsr_refuse(tracer, TSR_ERR_SHAPE, "the result would have %g elements along the axis", total);
    const tsr_object ends = TSR_CALL(tracer, "zeros", tsr_object_int((int64_t)total + 1), TSR_DTYPE(TSR_INT64));
    TSR_CALL(tracer, "add.at", ends, TSR_CALL(tracer, "cumsum", counts), tsr_object_int(1));
    const tsr_object places = tsr_sliced(tracer, ends, 0, 0, -1);
    return TSR_CALL(tracer, "take", tensor, TSR_CALL(tracer, "cumsum", places), tsr_optional(axis));
}

static const tsr_function functions[] = {
    {"flatnonzero", TSR_FORM_FUNCTION, TSR_SENDS_SELECTED, call_flatnonzero, 0, 1, {"a"}},
    {"nonzero", TSR_FORM_BOTH, TSR_SENDS_SELECTED, call_nonzero, 0, 1, {"a|x"}},
    {"argwhere", TSR_FORM_FUNCTION | TSR_FORM_WRAPS, TSR_SENDS_SELECTED, call_argwhere, 0, 1, {"a"}},
    {"compress", TSR_FORM_FUNCTION, TSR_SENDS_SELECTED, call_compress, COMPRESS, 2, {"condition", "a", "axis", "out"}},
    {"compress",
     TSR_FORM_METHOD,
     TSR_SENDS_SELECTED,
     call_compress,
     COMPRESS_METHOD,
     2,
     {"a", "condition", "axis", "out"}},
    {"extract", TSR_FORM_FUNCTION, TSR_SENDS_SELECTED, call_compress, EXTRACT, 2, {"condition", "arr"}},
    {"repeat_each", TSR_FORM_SYNTAX, TSR_SENDS_REQUESTED, call_repeat_each, 0, 2, {"a", "counts", "axis"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(functions);
