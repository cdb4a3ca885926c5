/* Sorts, and searches among sorted elements. Every sort is stable, and a partition is a sort. */
#include "src/array/building.h"
#include "src/graph/compose/sort.h"

#define SENDS_SEARCHED                                                                                                 \
    "The smaller operand, to all ranks. If both are large, each rank gets an even part of both, and returns the "      \
    "counts."

enum { GIVES_ELEMENTS, GIVES_POSITIONS, IN_PLACE };
/* Each key takes a sort and a gather of its own. */
enum { MOST_KEYS = 1 << 16 };

static void check_places(tsr_tracer *tracer, const tsr_object *kth, int64_t length)
{
    const bool is_one = tsr_is_numeric(kth) && tsr_object_shape(kth)->ndim == 0;
    const tsr_object places = is_one ? TSR_TUPLE(tracer, *kth) : tsr_sequence_of(tracer, kth);
    for (int i = 0; i < places.count; i++) {
        const int64_t place = tsr_to_int64(tracer, &places.items[i], "kth");
        if (place < -length || place >= length)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "kth is %lld, but the axis has %lld elements", (long long)place,
                       (long long)length);
    }
}

/* `kth` is NULL except in a partition. */
static tsr_object sort_along(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_object *kth)
{
    const int variant = arguments->variant;
    if (tsr_argument(arguments, "order")) tsr_refuse(tracer, TSR_ERR_PROGRAM, "order= is for dtypes with fields");
    const tsr_sorting sorting = {tsr_flag_or(tracer, tsr_argument(arguments, "descending"), false),
                                 variant != GIVES_POSITIONS, variant == GIVES_POSITIONS};
    const tsr_object *given_axis = arguments->at[kth ? 2 : 1];
    bool flattens = given_axis && !tsr_is_given(given_axis) && variant != IN_PLACE;
    int axis = given_axis && !flattens ? tsr_to_axis(tracer, given_axis) : -1;
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    flattens |= variant == GIVES_POSITIONS && a.view->shape.ndim == 0;
    if (flattens) a = tsr_flat(tracer, a);
    tsr_require(tracer, tsr_compose_axis(axis, a.view->shape.ndim, &axis));
    if (kth && tsr_shape_count(&a.view->shape) > 0) check_places(tracer, kth, a.view->shape.extent[axis]);

    const tsr_sorted sorted = tsr_compose_sort(&tracer->graph, tsr_trace_read(tracer, &a), axis, sorting);
    if (variant == GIVES_POSITIONS) return tsr_trace_result(tracer, sorted.positions);
    const tsr_object result = tsr_strides_like(tsr_trace_result(tracer, sorted.elements), &a);
    if (variant == GIVES_ELEMENTS) return result;
    TSR_CALL(tracer, "setitem", a, (tsr_object){.kind = TSR_OBJECT_ELLIPSIS}, result);
    return TSR_NONE;
}

static tsr_object call_sort(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_word_among(tracer, tsr_argument(arguments, "kind"), "kind",
                   TSR_WORDS("stable", "quicksort", "mergesort", "heapsort"));
    if (tsr_argument(arguments, "kind") && tsr_argument(arguments, "stable"))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "give kind= or stable=, but not both");
    return sort_along(tracer, arguments, NULL);
}

static tsr_object call_partition(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_word_among(tracer, tsr_argument(arguments, "kind"), "kind", TSR_WORDS("introselect"));
    return sort_along(tracer, arguments, arguments->at[1]);
}

static tsr_object call_sort_complex(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object sorted = TSR_CALL(tracer, "sort", *arguments->at[0]);
    const bool is_narrow =
        tsr_is_kind(sorted.dtype, TSR_KINDS_INTEGER) && tsr_dtype_size(sorted.dtype) <= sizeof(int16_t);
    return tsr_object_astype(tracer, &sorted,
                             is_narrow || sorted.dtype == TSR_COMPLEX64 ? TSR_COMPLEX64 : TSR_COMPLEX128);
}

static tsr_object call_lexsort(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int axis = arguments->at[1] ? tsr_to_axis(tracer, arguments->at[1]) : -1;
    const tsr_object given = tsr_sequence_of(tracer, arguments->at[0]);
    if (given.count == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "at least one key is needed");
    if (given.count > MOST_KEYS)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "a sort by %d keys is over the limit of %d", given.count, MOST_KEYS);
    const tsr_held *held = tracer->held;
    tsr_object positions = TSR_NONE;
    for (int i = 0; i < given.count; i++) {
        const tsr_object key = tsr_as_array(tracer, &given.items[i]);
        const tsr_ref *earlier = i > 0 ? tsr_trace_read(tracer, &positions) : NULL;
        const tsr_ref *further = tsr_compose_sort_further(&tracer->graph, tsr_trace_read(tracer, &key), earlier, axis);
        positions = tsr_carried(tracer, held, tsr_trace_result(tracer, further));
    }
    return positions;
}

static tsr_object search(tsr_tracer *tracer, const tsr_object *sorted, const tsr_object *sought, bool counts_equal)
{
    const tsr_object a = tsr_to_tensor(tracer, sorted), v = tsr_to_tensor(tracer, sought);
    const tsr_dtype dtype = tsr_promote(a.dtype, v.dtype);
    const tsr_ref *places = tsr_compose_searchsorted(&tracer->graph, tsr_to_ref(tracer, &a, dtype, NULL),
                                                     tsr_to_ref(tracer, &v, dtype, NULL), counts_equal);
    return tsr_trace_scalar_result(tracer, places);
}

static tsr_object call_searchsorted(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool counts_equal =
        tsr_word_among(tracer, tsr_argument(arguments, "side"), "side", TSR_WORDS("left", "right"));
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    if (tsr_argument(arguments, "sorter")) {
        const tsr_object sorter = tsr_to_tensor(tracer, tsr_argument(arguments, "sorter"));
        if (!tsr_is_kind(sorter.dtype, TSR_KINDS_INTEGER) || !tsr_shape_equal(&sorter.view->shape, &a.view->shape))
            tsr_refuse(tracer, TSR_ERR_SHAPE, "sorter must be integers of the shape %s, not %s",
                       tsr_shape_text(&a.view->shape).text, tsr_object_describe(&sorter).text);
        a = TSR_CALL(tracer, "getitem", a, sorter);
    }
    return search(tracer, &a, arguments->at[1], counts_equal);
}

/* The bins' direction is found where they lie, so nothing waits for it. */
static tsr_object call_digitize(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool counts_equal = !tsr_flag_or(tracer, tsr_argument(arguments, "right"), false);
    const tsr_object x = tsr_as_array(tracer, arguments->at[0]), bins = tsr_as_array(tracer, arguments->at[1]);
    if (tsr_is_kind(tsr_promote(x.dtype, bins.dtype), TSR_KIND_COMPLEX))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "complex numbers cannot be put in bins");
    if (bins.view->shape.ndim != 1 || bins.view->shape.extent[0] < 2) return search(tracer, &bins, &x, counts_equal);
    const int64_t count = bins.view->shape.extent[0];
    const tsr_object lower = tsr_sliced(tracer, bins, 0, 0, -1), upper = tsr_sliced(tracer, bins, 0, 1, TSR_OPEN);
    const tsr_object falls = TSR_CALL(tracer, "any", tsr_binary(tracer, TSR_OP_LESS, upper, lower));
    const tsr_object rises = TSR_CALL(tracer, "any", tsr_binary(tracer, TSR_OP_GREATER, upper, lower));
    const tsr_object turns = tsr_binary(tracer, TSR_OP_MINIMUM, falls, rises);
    tsr_trace_check(tracer, tsr_to_ref(tracer, &turns, TSR_BOOL, NULL),
                    "digitize: the bins must rise or fall throughout");
    const tsr_object rising = TSR_CALL(tracer, "where", falls, tsr_flipped(tracer, bins, 0), bins);
    const tsr_object places = search(tracer, &rising, &x, counts_equal);
    return tsr_either(tracer, falls, tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_object_int(count), places), places);
}

/* clang-format off */
#define SORT(name, forms, variant) \
    {name, forms, TSR_SENDS_SORTED, call_sort, variant, 1, {"a|x", "axis", "kind", "order", "stable", "descending"}}
#define PARTITION(name, forms, variant) \
    {name, forms, TSR_SENDS_SORTED, call_partition, variant, 2, {"a", "kth", "axis", "kind", "order"}}

static const tsr_function sort_functions[] = {
    SORT("sort", TSR_FORM_FUNCTION, GIVES_ELEMENTS),
    SORT("sort", TSR_FORM_METHOD, IN_PLACE),
    SORT("argsort", TSR_FORM_BOTH, GIVES_POSITIONS),
    PARTITION("partition", TSR_FORM_FUNCTION, GIVES_ELEMENTS),
    PARTITION("partition", TSR_FORM_METHOD, IN_PLACE),
    PARTITION("argpartition", TSR_FORM_BOTH, GIVES_POSITIONS),
    {"sort_complex", TSR_FORM_FUNCTION, TSR_SENDS_SORTED, call_sort_complex, 0, 1, {"a"}},
    {"lexsort", TSR_FORM_FUNCTION, "What a sort and a gather do, for each key.", call_lexsort, 0, 1, {"keys", "axis"}},
    {"searchsorted", TSR_FORM_BOTH, SENDS_SEARCHED, call_searchsorted, 0, 2, {"a|x1", "v|x2", "side", "sorter"}},
    {"digitize", TSR_FORM_FUNCTION, SENDS_SEARCHED, call_digitize, 0, 2, {"x", "bins", "right"}},
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(sort_functions);
