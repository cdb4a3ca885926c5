/* The methods of the ufuncs, as far as they are calls of the ufunc itself. */
#include <math.h>

#include "src/array/building.h"

/* A ufunc whose order of operands matters takes one step for each position, so there is a limit to those. */
enum { MOST_STEPS = 1024 };

/* The ufuncs whose reduction may go in any order. Each is a fold, or else has an identity. */
static const struct reduction {
    const char *ufunc, *fold;
    double identity;
} reductions[] = {
    {"add", .fold = "sum"},
    {"multiply", .fold = "prod"},
    {"maximum", .fold = "max"},
    {"minimum", .fold = "min"},
    {"fmax", .fold = "nanmax"},
    {"fmin", .fold = "nanmin"},
    {"logical_and", .fold = "all"},
    {"logical_or", .fold = "any"},
    {"logical_xor", .identity = 0},
    {"bitwise_and", .identity = -1},
    {"bitwise_or", .identity = 0},
    {"bitwise_xor", .identity = 0},
    {"hypot", .identity = 0},
    {"gcd", .identity = 0},
    {"logaddexp", .identity = -INFINITY},
    {"logaddexp2", .identity = -INFINITY},
};

static const char *binary_name(tsr_tracer *tracer, const tsr_object *ufunc)
{
    if (ufunc->function->required != 2)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has one operand, and this method needs two", ufunc->function->name);
    return ufunc->function->name;
}

static tsr_object one_result(tsr_tracer *tracer, const char *ufunc, int count, const tsr_object *operands)
{
    const tsr_object result = tsr_call(tracer, ufunc, count, operands);
    if (!tsr_is_numeric(&result))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has two results, and this method needs one", ufunc);
    return result;
}

static tsr_object combined(tsr_tracer *tracer, const char *ufunc, tsr_object a, tsr_object b)
{
    return one_result(tracer, ufunc, TSR_OBJECTS(a, b));
}

/* The first or second of each pair of neighbours. Neighbours mostly lie on one rank. */
static tsr_object every_other(tsr_tracer *tracer, tsr_object a, int axis, int start)
{
    tsr_view view = *a.view;
    tsr_view_slice(&view, axis, tsr_extent_of(a, axis) > 1 ? start : 0, 2, tsr_extent_of(a, axis) / 2);
    return tsr_trace_view(tracer, &a, &view);
}

/* A tensor of the shape that a reduction has while it keeps its axes, as those of this file do until their end. */
static tsr_object filled_along(tsr_tracer *tracer, tsr_object a, const tsr_axes *axes, tsr_object value)
{
    tsr_shape shape = a.view->shape;
    for (int i = 0; i < axes->count; i++) shape.extent[axes->axis[i]] = 1;
    return TSR_CALL(tracer, "full", tsr_sequence_of_integers(tracer, shape.ndim, shape.extent), value);
}

static tsr_object reduce_by_pairs(tsr_tracer *tracer, const char *ufunc, tsr_object a, int axis, tsr_object identity)
{
    tsr_object left_over = filled_along(tracer, a, &TSR_AXES(axis), identity);
    for (int64_t count = tsr_extent_of(a, axis); count > 0; count /= 2) {
        if (count % 2) left_over = combined(tracer, ufunc, left_over, tsr_sliced(tracer, a, axis, count - 1, count));
        a = combined(tracer, ufunc, every_other(tracer, a, axis, 0), every_other(tracer, a, axis, 1));
    }
    return left_over;
}

static void check_steps(tsr_tracer *tracer, const char *ufunc, int64_t count)
{
    if (count > MOST_STEPS)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%s goes one position at a time, and takes at most %d, not %lld", ufunc,
                   MOST_STEPS, (long long)count);
}

/* `a` in the dtype that the ufunc gives for operands of `dtype`. */
static tsr_object in_result_dtype(tsr_tracer *tracer, const char *ufunc, tsr_object a, tsr_dtype dtype)
{
    const tsr_object sample = tsr_converted(tracer, tsr_object_bool(true), dtype);
    const tsr_dtype result = combined(tracer, ufunc, sample, sample).dtype;
    const bool has_bools = dtype == TSR_BOOL || a.dtype == TSR_BOOL || strcmp(ufunc, "logical_xor") == 0;
    if (result == TSR_BOOL && !has_bools)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "%s gives bools, so this method does not take the dtype %s", ufunc,
                   tsr_dtype_name(dtype));
    return tsr_converted(tracer, a, result);
}

/* With no axis, the whole of `a` is the one term. */
static tsr_object term_of(tsr_tracer *tracer, tsr_object a, const tsr_axes *axes, int64_t position)
{
    return axes->count > 0 ? tsr_sliced(tracer, a, axes->axis[0], position, position + 1) : a;
}

static tsr_object reduce_in_order(tsr_tracer *tracer, const char *ufunc, tsr_object a, const tsr_axes *axes,
                                  const tsr_object *initial, const tsr_object *where)
{
    if (axes->count > 1) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the order matters to %s, so it reduces one axis", ufunc);
    const int64_t count = axes->count > 0 ? tsr_extent_of(a, axes->axis[0]) : 1;
    if (!initial && (where || count == 0))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no identity, so 'where' or an empty axis needs 'initial'", ufunc);
    const int64_t steps = tsr_shape_count(&a.view->shape) > 0 ? count : 0;
    check_steps(tracer, ufunc, steps);
    const tsr_object mask =
        where ? TSR_CALL(tracer, "broadcast_to", tsr_to_mask(tracer, where), TSR_CALL(tracer, "shape", a)) : TSR_NONE;
    tsr_object result = initial ? filled_along(tracer, a, axes, tsr_converted(tracer, *initial, a.dtype))
                                : TSR_CALL(tracer, "copy", term_of(tracer, a, axes, 0));
    for (int64_t i = !initial; i < steps; i++) {
        const tsr_object next = combined(tracer, ufunc, result, term_of(tracer, a, axes, i));
        result = where ? tsr_either(tracer, term_of(tracer, mask, axes, i), next, result) : next;
    }
    return result;
}

static tsr_object reduce_by_steps(tsr_tracer *tracer, const tsr_arguments *arguments, const struct reduction *known,
                                  tsr_object axis)
{
    const char *ufunc = arguments->at[0]->function->name;
    const tsr_object *initial = tsr_argument(arguments, "initial");
    const tsr_object *where = tsr_argument(arguments, "where");
    const bool keeps_axes = tsr_flag_or(tracer, tsr_argument(arguments, "keepdims"), false);
    tsr_object a = tsr_as_array(tracer, arguments->at[1]);
    /* NumPy lets a 0-d array be reduced along a plain axis of 0 or -1. */
    if (tsr_ndim_of(a) == 0 && tsr_is_numeric(&axis) && tsr_axis_or(tracer, &axis, 1, 0) == 0) axis = TSR_NONE;
    const tsr_axes axes = tsr_axes_or_all(tracer, &axis, tsr_ndim_of(a));
    const tsr_object *out = tsr_argument(arguments, "out");
    const tsr_dtype usual = out && out->kind == TSR_OBJECT_TENSOR ? tsr_promote(a.dtype, out->dtype) : a.dtype;
    a = in_result_dtype(tracer, ufunc, a, tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), usual));
    if (known) {
        const tsr_object number =
            isfinite(known->identity) ? tsr_object_int((int)known->identity) : tsr_object_float(known->identity);
        const tsr_object identity = tsr_converted(tracer, tsr_to_strong(tracer, &number), a.dtype);
        if (where) a = TSR_CALL(tracer, "where", tsr_to_mask(tracer, where), a, identity);
        for (int i = 0; i < axes.count; i++) a = reduce_by_pairs(tracer, ufunc, a, axes.axis[i], identity);
        a = combined(tracer, ufunc, initial ? tsr_converted(tracer, *initial, a.dtype) : identity, a);
    } else {
        a = reduce_in_order(tracer, ufunc, a, &axes, initial, where);
    }
    if (!keeps_axes) a = TSR_CALL(tracer, "squeeze", a, axis);
    a.scalar = tsr_ndim_of(a) == 0;
    return tsr_strides_folded(a, arguments->at[1], &axes);
}

static tsr_object call_reduce(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const char *ufunc = binary_name(tracer, arguments->at[0]);
    const struct reduction *known = NULL;
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++)
        if (strcmp(reductions[i].ufunc, ufunc) == 0) known = &reductions[i];
    const tsr_object axis = arguments->at[2] ? *arguments->at[2] : tsr_object_int(0);
    if (!known || !known->fold) return reduce_by_steps(tracer, arguments, known, axis);
    /* The folds find their arguments by name. */
    tsr_arguments passed = *arguments;
    const tsr_function *fold = tsr_function_find(known->fold, TSR_FORM_FUNCTION, NULL);
    passed.variant = fold->variant;
    passed.at[0] = arguments->at[1];
    passed.at[2] = &axis;
    return fold->call(tracer, &passed);
}

static tsr_object call_outer(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const char *ufunc = binary_name(tracer, arguments->at[0]);
    const tsr_object b = tsr_as_array(tracer, arguments->at[2]);
    const tsr_object a = tsr_padded_with_axes(tracer, tsr_as_array(tracer, arguments->at[1]), 0, tsr_ndim_of(b));
    const tsr_object *where = tsr_argument(arguments, "where");
    const tsr_object out = tsr_optional(where ? arguments->at[3] : NULL); /* Otherwise the caller stores the result. */
    return TSR_CALL(tracer, ufunc, a, b, out, tsr_optional(where), tsr_optional(arguments->at[4]));
}

tsr_object tsr_accumulate_by_steps(tsr_tracer *tracer, const tsr_object *ufunc, tsr_object a, int axis, tsr_dtype dtype)
{
    const char *name = binary_name(tracer, ufunc);
    tsr_require(tracer, tsr_compose_axis(axis, tsr_ndim_of(a), &axis));
    const tsr_object terms = in_result_dtype(tracer, name, a, dtype);
    const int64_t count = tsr_shape_count(&a.view->shape) > 0 ? tsr_extent_of(a, axis) : 1;
    check_steps(tracer, name, count);
    tsr_object *totals = TSR_NEW(&tracer->scratch, tsr_object, count);
    totals[0] = count == 1 ? terms : tsr_sliced(tracer, terms, axis, 0, 1);
    for (int64_t i = 1; i < count; i++)
        totals[i] = combined(tracer, name, totals[i - 1], tsr_sliced(tracer, terms, axis, i, i + 1));
    return tsr_strides_elementwise(tsr_joined(tracer, axis, (int)count, totals), 1, &a);
}

/* Round k updates each element that is named more than k times. The rounds work on a list of those elements, which is
 * written back at the end, so a failure leaves `a` as it was. */
void tsr_at_by_rounds(tsr_tracer *tracer, const tsr_object *ufunc, tsr_object a, tsr_object indices,
                      const tsr_object *b)
{
    const tsr_shape *shape = &a.view->shape;
    const tsr_object numbered = TSR_CALL(tracer, "reshape", tsr_counting(tracer, tsr_shape_count(shape)),
                                         tsr_sequence_of_integers(tracer, shape->ndim, shape->extent));
    const tsr_object named = TSR_CALL(tracer, "getitem", numbered, indices);
    tsr_object operands[2] = {TSR_NONE, TSR_NONE}, values = TSR_NONE;
    if (b) values = tsr_flat(tracer, TSR_CALL(tracer, "broadcast_to", *b, TSR_CALL(tracer, "shape", named)));
    const tsr_object places = tsr_flat(tracer, named);
    if (tsr_extent_of(places, 0) == 0) return;
    const tsr_object by_place = TSR_CALL(tracer, "argsort", places),
                     sorted = TSR_CALL(tracer, "take", places, by_place);
    /* The list has an element where its place first occurs among the sorted ones. */
    const tsr_object firsts = TSR_CALL(tracer, "searchsorted", sorted, sorted);
    const tsr_object rounds =
        tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_counting(tracer, tsr_extent_of(places, 0)), firsts);
    const tsr_object by_round = TSR_CALL(tracer, "argsort", rounds);
    const tsr_object ends = TSR_CALL(tracer, "cumsum", TSR_CALL(tracer, "bincount", rounds));
    if (b) values = TSR_CALL(tracer, "take", values, TSR_CALL(tracer, "take", by_place, by_round));
    const tsr_object slots = TSR_CALL(tracer, "take", firsts, by_round), list = TSR_CALL(tracer, "take", a, sorted);
    const tsr_held *held = tracer->held;
    const tsr_arena scratch = tracer->scratch;
    for (int64_t round = 0, start = 0; round < tsr_extent_of(ends, 0); round++) {
        const tsr_object bound = TSR_CALL(tracer, "getitem", ends, tsr_object_int(round));
        const int64_t end = tsr_to_int64(tracer, &bound, "the end of a round");
        const tsr_object own = tsr_sliced(tracer, slots, 0, start, end);
        operands[0] = TSR_CALL(tracer, "take", list, own);
        if (b) operands[1] = tsr_sliced(tracer, values, 0, start, end);
        const tsr_object updated = one_result(tracer, ufunc->function->name, b ? 2 : 1, operands);
        TSR_CALL(tracer, "put", list, own, tsr_converted(tracer, updated, a.dtype));
        tracer->held = held;
        tsr_arena_rewind(&tracer->scratch, &scratch);
        start = end;
    }
    TSR_CALL(tracer, "put", a, sorted, TSR_CALL(tracer, "take", list, firsts));
}

static const tsr_function ufunc_methods[] = {
    {"ufunc.reduce",
     TSR_FORM_METHOD,
     "Partial results, if it is a fold such as `sum`. Otherwise the slices that it combines.",
     call_reduce,
     0,
     2,
     {"ufunc", "array", "axis", "dtype", "out", "keepdims", "initial", "where"}},
    {"ufunc.outer",
     TSR_FORM_METHOD,
     TSR_SENDS_UNALIGNED,
     call_outer,
     0,
     3,
     {"ufunc", "A", "B", "out", "dtype", "where"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(ufunc_methods);
