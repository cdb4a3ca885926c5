/* The method `reduceat` of the ufuncs. A segment's result starts as its first element, and `at` brings in the rest. */
#include "src/array/building.h"

static tsr_object read_starts(tsr_tracer *tracer, const tsr_object *indices, int64_t extent)
{
    const tsr_object starts = tsr_as_array_of(tracer, indices, 1, 1);
    const bool is_empty = tsr_extent_of(starts, 0) == 0;
    if (!is_empty && !tsr_is_kind(starts.dtype, TSR_KINDS_BITS))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "the indices must be integers, not %s", tsr_dtype_name(starts.dtype));
    const tsr_object wide = tsr_converted(tracer, starts, TSR_INT64);
    for (int side = 0; !is_empty && side < 2; side++) {
        const tsr_object extreme = TSR_CALL(tracer, side ? "max" : "min", wide);
        const int64_t index = tsr_to_int64(tracer, &extreme, "an index");
        if (index < 0 || index >= extent)
            tsr_refuse(tracer, TSR_ERR_ARGUMENT, "index %lld is out of bounds for an axis of extent %lld",
                       (long long)index, (long long)extent);
    }
    return wide;
}

static tsr_object call_reduceat(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object ufunc = *arguments->at[0], zero = tsr_object_int(0), one = tsr_object_int(1);
    const tsr_object given = tsr_as_array_of(tracer, arguments->at[1], 1, TSR_MAX_NDIM);
    const int axis = tsr_axis_or(tracer, tsr_argument(arguments, "axis"), tsr_ndim_of(given), 0);
    const int64_t extent = tsr_extent_of(given, axis);
    const tsr_object starts = read_starts(tracer, arguments->at[2], extent);
    const int64_t segments = tsr_extent_of(starts, 0);

    const tsr_object sample = tsr_converted(tracer, tsr_counting(tracer, 1), given.dtype);
    const tsr_object reduced =
        TSR_CALL(tracer, "ufunc.reduce", ufunc, sample, zero, tsr_optional(tsr_argument(arguments, "dtype")));
    const tsr_object a =
        TSR_CALL(tracer, "moveaxis", tsr_converted(tracer, given, reduced.dtype), tsr_object_int(axis), zero);
    const tsr_object result = TSR_CALL(tracer, "take", a, starts, zero);
    if (segments > 0) {
        const tsr_object steps = TSR_CALL(tracer, "diff", starts, TSR_KEYWORD("append"), tsr_object_int(extent));
        const tsr_object rests = TSR_CALL(tracer, "maximum", tsr_binary(tracer, TSR_OP_SUBTRACT, steps, one), zero);
        const tsr_object owners = TSR_CALL(tracer, "repeat", tsr_counting(tracer, segments), rests);
        const tsr_object before = tsr_binary(tracer, TSR_OP_SUBTRACT, TSR_CALL(tracer, "cumsum", rests), rests);
        const tsr_object shifts =
            tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_binary(tracer, TSR_OP_ADD, starts, one), before);
        const tsr_object places = tsr_binary(tracer, TSR_OP_ADD, tsr_counting(tracer, tsr_extent_of(owners, 0)),
                                             TSR_CALL(tracer, "take", shifts, owners));
        TSR_CALL(tracer, "ufunc.at", ufunc, result, owners, TSR_CALL(tracer, "take", a, places, zero));
    }
    const tsr_object moved = TSR_CALL(tracer, "moveaxis", result, zero, tsr_object_int(axis));
    return tsr_with_order(tracer, TSR_CALL(tracer, "copy", moved), &TSR_STRING("K"), &given);
}

static const tsr_function functions[] = {
    {"ufunc.reduceat",
     TSR_FORM_METHOD,
     "The elements whose segment's result lies on another rank.",
     call_reduceat,
     0,
     3,
     {"ufunc", "array", "indices", "axis", "dtype", "out"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(functions);
