/* Unique elements and sets. Each sorts, compares neighbours, and selects by a mask. */
#include "src/array/building.h"
#include "src/graph/compose/scan.h"
#include "src/graph/compose/sort.h"

enum { WITH_INDEX = 1, WITH_INVERSE = 2, WITH_COUNTS = 4, WITH_ALL = 7 };
/* Up to this many test elements are compared with each element, which fuses and needs no sort. */
enum { MOST_COMPARED = 16 };

static tsr_object select_items(tsr_tracer *tracer, tsr_object a, tsr_object index)
{
    return TSR_CALL(tracer, "getitem", a, index);
}

static tsr_object join(tsr_tracer *tracer, tsr_object first, tsr_object second)
{
    return TSR_CALL(tracer, "concatenate", TSR_TUPLE(tracer, first, second));
}

static int64_t length_of(const tsr_object *a)
{
    return a->view->shape.extent[a->view->shape.ndim - 1];
}

/* All but the first along the last axis if `first` is 1, and all but the last if it is 0. */
static tsr_object all_but_one(tsr_tracer *tracer, const tsr_object *a, int first)
{
    return tsr_sliced(tracer, *a, tsr_ndim_of(*a) - 1, first, first ? TSR_OPEN : -1);
}

static tsr_object one_truth_unless_empty(tsr_tracer *tracer, const tsr_object *a)
{
    return TSR_CALL(tracer, "ones", tsr_object_int(length_of(a) > 0), TSR_DTYPE(TSR_BOOL));
}

/* Whether each sorted item differs from the one before. The items are the elements of a vector, or a matrix's columns.
 */
static tsr_object mark_firsts(tsr_tracer *tracer, const tsr_object *sorted, bool equal_nan)
{
    const tsr_object earlier = all_but_one(tracer, sorted, 0);
    tsr_object differs = tsr_binary(tracer, TSR_OP_NOT_EQUAL, all_but_one(tracer, sorted, 1), earlier);
    if (equal_nan)
        differs = tsr_binary(tracer, TSR_OP_MINIMUM, differs, tsr_binary(tracer, TSR_OP_EQUAL, earlier, earlier));
    if (sorted->view->shape.ndim > 1) differs = TSR_CALL(tracer, "any", differs, tsr_object_int(0));
    return join(tracer, one_truth_unless_empty(tracer, sorted), differs);
}

typedef struct sorted_items {
    tsr_object items, positions, is_first;
} sorted_items;

static sorted_items sort_vector(tsr_tracer *tracer, const tsr_object *vector, bool with_positions, bool equal_nan)
{
    const tsr_sorted sorted =
        tsr_compose_sort(&tracer->graph, tsr_trace_read(tracer, vector), 0, (tsr_sorting){false, true, with_positions});
    sorted_items result = {.items = tsr_trace_keep(tracer, tsr_trace_result(tracer, sorted.elements))};
    if (with_positions) result.positions = tsr_trace_keep(tracer, tsr_trace_result(tracer, sorted.positions));
    result.is_first = mark_firsts(tracer, &result.items, equal_nan);
    return result;
}

/* Sort the slices along an axis as words are, with each slice's elements as its letters. */
static sorted_items sort_slices(tsr_tracer *tracer, const tsr_object *a, int axis)
{
    const int64_t length = a->view->shape.extent[axis];
    const int64_t letters = length > 0 ? tsr_shape_count(&a->view->shape) / length : 0;
    const tsr_object moved = TSR_CALL(tracer, "moveaxis", *a, tsr_object_int(axis), tsr_object_int(-1));
    const tsr_object words =
        TSR_CALL(tracer, "reshape", moved, TSR_TUPLE(tracer, tsr_object_int(letters), tsr_object_int(length)));
    sorted_items result = {0};
    result.positions =
        letters > 0 ? TSR_CALL(tracer, "lexsort", tsr_flipped(tracer, words, 0)) : tsr_counting(tracer, length);
    result.items = TSR_CALL(tracer, "take", words, result.positions, tsr_object_int(1));
    result.is_first = mark_firsts(tracer, &result.items, false);
    return result;
}

static tsr_object find_inverse(tsr_tracer *tracer, const sorted_items *sorted)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_ref *firsts =
        tsr_compose_scan(graph, TSR_OP_ADD, tsr_to_ref(tracer, &sorted->is_first, TSR_INT64, NULL), 0);
    const tsr_ref *numbers = tsr_compose_with_number(graph, TSR_OP_SUBTRACT, firsts, tsr_number_int(1));
    const tsr_ref *inverse = tsr_compose_unsort(graph, tsr_trace_read(tracer, &sorted->positions), numbers);
    return tsr_trace_keep(tracer, tsr_trace_result(tracer, inverse));
}

static tsr_object count_repeats(tsr_tracer *tracer, const sorted_items *sorted)
{
    const tsr_object starts = TSR_CALL(tracer, "flatnonzero", sorted->is_first);
    const tsr_object length =
        TSR_CALL(tracer, "full", tsr_object_int(length_of(&starts) > 0), tsr_object_int(length_of(&sorted->is_first)));
    return tsr_binary(tracer, TSR_OP_SUBTRACT, join(tracer, all_but_one(tracer, &starts, 1), length), starts);
}

/* The result is a tuple unless only the values are `wanted`. `axis` may be NULL. */
static tsr_object unique(tsr_tracer *tracer, const tsr_object *operand, const tsr_object *axis, int wanted,
                         bool equal_nan)
{
    const tsr_object a = tsr_as_array(tracer, operand);
    const tsr_shape *shape = &a.view->shape;
    const int along = axis ? tsr_axis_or(tracer, axis, shape->ndim, 0) : 0;
    const bool has_slices = axis && shape->ndim > 1;
    const tsr_object vector = has_slices ? a : tsr_flat(tracer, a);
    const sorted_items sorted = has_slices
                                    ? sort_slices(tracer, &a, along)
                                    : sort_vector(tracer, &vector, wanted & (WITH_INDEX | WITH_INVERSE), equal_nan);
    tsr_object results[4], index = TSR_NONE;
    int count = 0;
    if (has_slices || wanted & WITH_INDEX) index = select_items(tracer, sorted.positions, sorted.is_first);
    results[count++] = has_slices ? TSR_CALL(tracer, "take", a, index, tsr_object_int(along))
                                  : select_items(tracer, sorted.items, sorted.is_first);
    if (has_slices) results[0] = tsr_strides_moved(results[0], along, 1, 0);
    if (wanted & WITH_INDEX) results[count++] = index;
    const tsr_object counts = wanted & WITH_COUNTS ? count_repeats(tracer, &sorted) : TSR_NONE;
    if (wanted & WITH_INVERSE) {
        const tsr_object inverse = find_inverse(tracer, &sorted);
        const tsr_object extents = tsr_sequence_of_integers(tracer, shape->ndim, shape->extent);
        results[count++] = axis ? inverse : TSR_CALL(tracer, "reshape", inverse, extents);
    }
    if (wanted & WITH_COUNTS) results[count++] = counts;
    return wanted ? tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, results) : results[0];
}

static tsr_object call_unique(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    int wanted = tsr_flag_or(tracer, tsr_argument(arguments, "return_index"), false) ? WITH_INDEX : 0;
    if (tsr_flag_or(tracer, tsr_argument(arguments, "return_inverse"), false)) wanted |= WITH_INVERSE;
    if (tsr_flag_or(tracer, tsr_argument(arguments, "return_counts"), false)) wanted |= WITH_COUNTS;
    const bool equal_nan = tsr_flag_or(tracer, tsr_argument(arguments, "equal_nan"), true);
    return unique(tracer, arguments->at[0], tsr_argument(arguments, "axis"), wanted, equal_nan);
}

static tsr_object call_standard_unique(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    static const tsr_fields fields[] = {[WITH_INVERSE] = TSR_FIELDS_UNIQUE_INVERSE,
                                        [WITH_COUNTS] = TSR_FIELDS_UNIQUE_COUNTS,
                                        [WITH_ALL] = TSR_FIELDS_UNIQUE_ALL};
    const tsr_object result = unique(tracer, arguments->at[0], NULL, arguments->variant, false);
    return arguments->variant ? tsr_with_fields(result, fields[arguments->variant]) : result;
}

static tsr_object is_among(tsr_tracer *tracer, const tsr_object *elements, const tsr_object *tests)
{
    if (length_of(tests) <= MOST_COMPARED) {
        tsr_object found = TSR_CALL(tracer, "zeros_like", *elements, TSR_KEYWORD("dtype"), TSR_DTYPE(TSR_BOOL));
        for (int i = 0; i < length_of(tests); i++)
            found = tsr_binary(
                tracer, TSR_OP_MAXIMUM, found,
                tsr_binary(tracer, TSR_OP_EQUAL, *elements, select_items(tracer, *tests, tsr_object_int(i))));
        return found;
    }
    /* A search would compare uint64 and signed integers as float64, in which large neighbours are equal. */
    const bool are_integers =
        tsr_is_kind(elements->dtype, TSR_KINDS_INTEGER) && tsr_is_kind(tests->dtype, TSR_KINDS_INTEGER);
    if (are_integers && tsr_promote(elements->dtype, tests->dtype) == TSR_FLOAT64) {
        const tsr_object wrapped = tsr_converted(tracer, *elements, tests->dtype);
        const tsr_object is_unchanged = tsr_binary(tracer, TSR_OP_EQUAL, wrapped, *elements);
        return tsr_binary(tracer, TSR_OP_MINIMUM, is_unchanged, is_among(tracer, &wrapped, tests));
    }
    const tsr_object sorted = TSR_CALL(tracer, "sort", *tests);
    const tsr_object places = TSR_CALL(tracer, "searchsorted", sorted, *elements);
    /* A gather from a split table would hold more than a second search does. */
    const bool is_split = tracer->runner.ranks > 1 && length_of(tests) > TSR_MOST_BISECTED_BY_ALL;
    if (is_split && !tsr_is_kind(tsr_promote(sorted.dtype, elements->dtype), TSR_KIND_COMPLEX)) {
        const tsr_object ends = TSR_CALL(tracer, "searchsorted", sorted, *elements, TSR_STRING("right"));
        const tsr_object is_number = tsr_binary(tracer, TSR_OP_EQUAL, *elements, *elements);
        return tsr_binary(tracer, TSR_OP_MINIMUM, is_number, tsr_binary(tracer, TSR_OP_LESS, places, ends));
    }
    const tsr_object within = tsr_binary(tracer, TSR_OP_MINIMUM, places, tsr_object_int(length_of(tests) - 1));
    return tsr_binary(tracer, TSR_OP_EQUAL, TSR_CALL(tracer, "take", sorted, within), *elements);
}

static tsr_object call_isin(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_word_among(tracer, tsr_argument(arguments, "kind"), "kind", TSR_WORDS("sort", "table"));
    const bool inverts = tsr_flag_or(tracer, tsr_argument(arguments, "invert"), false);
    const tsr_object elements = tsr_as_array(tracer, arguments->at[0]), tests = tsr_flat(tracer, *arguments->at[1]);
    const tsr_object found =
        tsr_binary(tracer, TSR_OP_NOT_EQUAL, is_among(tracer, &elements, &tests), tsr_object_bool(inverts));
    return tsr_strides_row_major(tsr_as_array(tracer, &found));
}

/* Operand `which` of a set function, as a vector without repeats. */
static tsr_object set_of(tsr_tracer *tracer, const tsr_arguments *arguments, int which)
{
    if (tsr_flag_or(tracer, tsr_argument(arguments, "assume_unique"), false))
        return tsr_flat(tracer, *arguments->at[which]);
    return unique(tracer, arguments->at[which], NULL, 0, true);
}

static tsr_object call_union(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object both = join(tracer, tsr_flat(tracer, *arguments->at[0]), tsr_flat(tracer, *arguments->at[1]));
    return unique(tracer, &both, NULL, 0, true);
}

static tsr_object call_intersection(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool gives_indices = tsr_flag_or(tracer, tsr_argument(arguments, "return_indices"), false);
    tsr_object sets[2], origins[2] = {TSR_NONE, TSR_NONE};
    for (int i = 0; i < 2; i++) {
        sets[i] =
            gives_indices ? unique(tracer, arguments->at[i], NULL, WITH_INDEX, true) : set_of(tracer, arguments, i);
        if (!gives_indices) continue;
        origins[i] = sets[i].items[1];
        sets[i] = sets[i].items[0];
    }
    const tsr_object both = join(tracer, sets[0], sets[1]);
    const sorted_items sorted = sort_vector(tracer, &both, gives_indices, false);
    const tsr_object is_shared = tsr_unary(tracer, TSR_OP_INVERT, all_but_one(tracer, &sorted.is_first, 1));
    tsr_object results[3] = {select_items(tracer, all_but_one(tracer, &sorted.items, 0), is_shared)};
    if (!gives_indices) return results[0];
    const tsr_object all_origins = join(tracer, origins[0], origins[1]);
    for (int i = 0; i < 2; i++)
        results[1 + i] = select_items(tracer, all_origins,
                                      select_items(tracer, all_but_one(tracer, &sorted.positions, i), is_shared));
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, 3, results);
}

static tsr_object call_symmetric_difference(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object first = set_of(tracer, arguments, 0), both = join(tracer, first, set_of(tracer, arguments, 1));
    const sorted_items sorted = sort_vector(tracer, &both, false, false);
    const tsr_object is_last =
        join(tracer, all_but_one(tracer, &sorted.is_first, 1), one_truth_unless_empty(tracer, &both));
    return select_items(tracer, sorted.items, tsr_binary(tracer, TSR_OP_MINIMUM, sorted.is_first, is_last));
}

static tsr_object call_difference(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object set = set_of(tracer, arguments, 0), removed = tsr_flat(tracer, *arguments->at[1]);
    return select_items(tracer, set, tsr_unary(tracer, TSR_OP_INVERT, is_among(tracer, &set, &removed)));
}

/* clang-format off */
#define SENDS "What a sort does, and then the selected elements, so that the result is balanced."
#define FUNCTION(name, call, variant, required, ...) {name, TSR_FORM_FUNCTION, SENDS, call, variant, required, {__VA_ARGS__}}

static const tsr_function set_functions[] = {
    FUNCTION("unique", call_unique, 0, 1, "ar", "return_index", "return_inverse", "return_counts", "axis", "equal_nan",
             "sorted"),
    FUNCTION("unique_values", call_standard_unique, 0, 1, "x"),
    FUNCTION("unique_inverse", call_standard_unique, WITH_INVERSE, 1, "x"),
    FUNCTION("unique_counts", call_standard_unique, WITH_COUNTS, 1, "x"),
    FUNCTION("unique_all", call_standard_unique, WITH_ALL, 1, "x"),
    FUNCTION("union1d", call_union, 0, 2, "ar1", "ar2"),
    FUNCTION("intersect1d", call_intersection, 0, 2, "ar1", "ar2", "assume_unique", "return_indices"),
    FUNCTION("setxor1d", call_symmetric_difference, 0, 2, "ar1", "ar2", "assume_unique"),
    FUNCTION("setdiff1d", call_difference, 0, 2, "ar1", "ar2", "assume_unique"),
    {"isin", TSR_FORM_FUNCTION | TSR_FORM_WRAPS, "What a sort of the test elements does, and a search among them.", call_isin, 0, 2,
     {"element|x1", "test_elements|x2", "assume_unique", "invert", "kind"}},
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(set_functions);
