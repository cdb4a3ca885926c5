/* The functions that tell of dtypes and of objects, and that give a tensor's values to the host. */
#include <float.h>
#include <math.h>

#include "src/array/building.h"

/* The dtype of a tensor or a NumPy scalar, or one that is named. */
static tsr_dtype dtype_of(tsr_tracer *tracer, const tsr_object *object)
{
    if (tsr_is_numeric(object) && !object->weak) return object->dtype;
    return tsr_to_dtype(tracer, object, TSR_FLOAT64);
}

static bool can_cast(tsr_tracer *tracer, tsr_dtype from, tsr_dtype to, const tsr_object *casting)
{
    enum { SAME_KIND, SAFE, UNSAFE };
    switch (tsr_word_among(tracer, casting, "casting", TSR_WORDS("same_kind", "safe", "unsafe", "no", "equiv"))) {
    case SAME_KIND: return tsr_casts_in_kind(from, to);
    case SAFE: return tsr_promote(from, to) == to;
    case UNSAFE: return true;
    default: return from == to;
    }
}

void tsr_check_cast(tsr_tracer *tracer, tsr_dtype from, tsr_dtype to, const tsr_object *casting)
{
    if (!can_cast(tracer, from, to, casting))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "cannot cast the dtype %s to %s under the rule '%s'; convert with astype",
                   tsr_dtype_name(from), tsr_dtype_name(to), tsr_is_given(casting) ? casting->text : "same_kind");
}

static tsr_object call_can_cast(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_dtype from = dtype_of(tracer, arguments->at[0]);
    const tsr_dtype to = tsr_to_dtype(tracer, arguments->at[1], TSR_FLOAT64);
    return tsr_object_bool(can_cast(tracer, from, to, arguments->at[2] ? arguments->at[2] : &TSR_STRING("safe")));
}

static tsr_object call_result_type(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    if (given->count == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "at least one tensor or dtype is needed");
    tsr_object *operands = TSR_NEW(&tracer->scratch, tsr_object, given->count);
    for (int i = 0; i < given->count; i++)
        operands[i] =
            tsr_is_numeric(&given->items[i]) ? given->items[i] : TSR_DTYPE(dtype_of(tracer, &given->items[i]));
    return TSR_DTYPE(tsr_result_type(given->count, operands));
}

static tsr_object call_promote_types(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_dtype first = tsr_to_dtype(tracer, arguments->at[0], TSR_FLOAT64);
    return TSR_DTYPE(tsr_promote(first, tsr_to_dtype(tracer, arguments->at[1], TSR_FLOAT64)));
}

static tsr_object call_dtype(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return TSR_DTYPE(tsr_to_dtype(tracer, arguments->at[0], TSR_FLOAT64));
}

/* NumPy's abstract types, such as np.floating, are constants that hold one of these names. */
static bool has_kind(tsr_tracer *tracer, tsr_dtype dtype, const tsr_object *kind)
{
    static const int kinds[] = {TSR_KIND_BOOL,  TSR_KIND_SIGNED,  TSR_KIND_UNSIGNED, TSR_KINDS_INTEGER,
                                TSR_KIND_FLOAT, TSR_KIND_COMPLEX, TSR_KINDS_INEXACT, TSR_KINDS_NUMBER};
    if (kind->kind == TSR_OBJECT_DTYPE) return kind->dtype == dtype;
    if (kind->kind == TSR_OBJECT_TUPLE) {
        bool found = false;
        for (int i = 0; i < kind->count; i++) found |= has_kind(tracer, dtype, &kind->items[i]);
        return found;
    }
    const char *const *names = TSR_WORDS("bool", "signed integer", "unsigned integer", "integral", "real floating",
                                         "complex floating", "inexact", "numeric");
    return tsr_is_kind(dtype, kinds[tsr_word_among(tracer, kind, "a kind that is no dtype", names)]);
}

static tsr_object call_isdtype(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_object_bool(has_kind(tracer, tsr_to_dtype(tracer, arguments->at[0], TSR_FLOAT64), arguments->at[1]));
}

/* The bits of the fraction, and the power of 2 that the largest finite number lies just below. */
static void float_format(tsr_dtype dtype, int *fraction_bits, int *top_exponent)
{
    *fraction_bits = dtype == TSR_FLOAT16 ? 10 : dtype == TSR_FLOAT32 ? FLT_MANT_DIG - 1 : DBL_MANT_DIG - 1;
    *top_exponent = dtype == TSR_FLOAT16 ? 16 : dtype == TSR_FLOAT32 ? FLT_MAX_EXP : DBL_MAX_EXP;
}

double tsr_largest_float(tsr_dtype dtype)
{
    int fraction_bits, top_exponent;
    float_format(dtype, &fraction_bits, &top_exponent);
    return ldexp(2 - ldexp(1, -fraction_bits), top_exponent - 1);
}

static tsr_object scalar_of(tsr_dtype dtype, double value)
{
    const tsr_element element = tsr_number_cast(tsr_number_real(value), dtype);
    return tsr_object_scalar(dtype, &element);
}

/* The items are in the order of their names in fields.c. */
static tsr_object call_finfo(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    const tsr_dtype dtype = tsr_dtype_real(tsr_is_numeric(given) ? given->dtype : dtype_of(tracer, given));
    if (!tsr_is_kind(dtype, TSR_KIND_FLOAT))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "%s is not a float or complex dtype; use iinfo", tsr_dtype_name(dtype));
    int fraction_bits, top_exponent;
    float_format(dtype, &fraction_bits, &top_exponent);
    const double largest = tsr_largest_float(dtype), epsilon = ldexp(1, -fraction_bits),
                 tiny = ldexp(1, 2 - top_exponent);
    const int digits = (int)-log10(epsilon);
    const tsr_object facts =
        TSR_TUPLE(tracer, tsr_object_int(8 * (int)tsr_dtype_size(dtype)), scalar_of(dtype, -largest),
                  scalar_of(dtype, largest), TSR_DTYPE(dtype), scalar_of(dtype, epsilon), scalar_of(dtype, tiny),
                  scalar_of(dtype, tiny), scalar_of(dtype, tiny * epsilon), scalar_of(dtype, epsilon / 2),
                  tsr_object_int(fraction_bits), tsr_object_int(digits), scalar_of(dtype, pow(10, -digits)));
    return tsr_with_fields(facts, TSR_FIELDS_FINFO);
}

static tsr_object call_iinfo(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    const tsr_dtype dtype = tsr_is_numeric(given) ? given->dtype : dtype_of(tracer, given);
    if (!tsr_is_kind(dtype, TSR_KINDS_INTEGER))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "%s is not an integer dtype; use finfo for floats", tsr_dtype_name(dtype));
    const int bits = 8 * (int)tsr_dtype_size(dtype);
    const tsr_integer values = (tsr_integer)1 << bits;
    const tsr_integer least = tsr_is_kind(dtype, TSR_KIND_SIGNED) ? -values / 2 : 0;
    const tsr_object facts = TSR_TUPLE(tracer, tsr_object_int(bits), tsr_object_int(least),
                                       tsr_object_int(least + values - 1), TSR_DTYPE(dtype));
    return tsr_with_fields(facts, TSR_FIELDS_IINFO);
}

/* The variant is the answer for a complex object. */
static tsr_object call_is_complex_object(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_object_bool(tsr_is_kind(tsr_to_operand(tracer, arguments->at[0]).dtype, TSR_KIND_COMPLEX) ==
                           arguments->variant);
}

static tsr_object call_isscalar(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    (void)tracer;
    return tsr_object_bool(arguments->at[0]->scalar || arguments->at[0]->kind == TSR_OBJECT_STRING);
}

enum { OF_ONE, OF_ALL };

static tsr_object call_bytes(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *x = arguments->at[0];
    const int64_t count = arguments->variant == OF_ALL ? tsr_shape_count(tsr_object_shape(x)) : 1;
    if (!tsr_is_numeric(x) && x->kind != TSR_OBJECT_DTYPE)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected a tensor or a dtype, not %s", tsr_object_describe(x).text);
    return tsr_object_int((tsr_integer)count * (int)tsr_dtype_size(x->dtype));
}

/* One integer counts in row-major order, and several are one for each axis. */
static tsr_object call_item(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object element = *arguments->at[0];
    const tsr_shape *shape = tsr_object_shape(&element);
    const int64_t count = tsr_shape_count(shape);
    tsr_object index = tsr_optional(arguments->at[1]);
    if (arguments->at[1] && tsr_is_numeric(&index)) {
        const int64_t position = tsr_to_int64(tracer, &index, "an index");
        const tsr_object extents = tsr_sequence_of_integers(tracer, shape->ndim, shape->extent);
        index = TSR_CALL(tracer, "unravel_index", tsr_object_int(position < 0 ? position + count : position), extents);
    }
    if (arguments->at[1]) element = tsr_index_get(tracer, &element, &index);
    if (tsr_shape_count(tsr_object_shape(&element)) != 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%s is not one element", tsr_object_describe(&element).text);
    const tsr_object number = tsr_to_single(tracer, &element);
    return tsr_as_lists(tracer, &number);
}

static tsr_object call_tolist(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_as_lists(tracer, arguments->at[0]);
}

static const tsr_function dtype_functions[] = {
    {"can_cast", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_can_cast, 0, 2, {"from_", "to", "casting"}},
    {"result_type", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_result_type, 0, 0, {"*"}},
    {"promote_types", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_promote_types, 0, 2, {"type1", "type2"}},
    {"dtype", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_dtype, 0, 1, {"dtype"}},
    {"isdtype", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_isdtype, 0, 2, {"dtype", "kind"}},
    {"issubdtype", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_isdtype, 0, 2, {"arg1", "arg2"}},
    {"finfo", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_finfo, 0, 1, {"dtype"}},
    {"iinfo", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_iinfo, 0, 1, {"int_type"}},
    {"iscomplexobj", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_is_complex_object, true, 1, {"x"}},
    {"isrealobj", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_is_complex_object, false, 1, {"x"}},
    {"isscalar", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_isscalar, 0, 1, {"element"}},
    {"itemsize", TSR_FORM_ATTRIBUTE | TSR_FORM_ANY_OBJECT, TSR_SENDS_NOTHING, call_bytes, OF_ONE, 1, {"a"}},
    {"nbytes", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_bytes, OF_ALL, 1, {"a"}},
    {"item", TSR_FORM_METHOD | TSR_FORM_GATHERS, TSR_SENDS_VALUE, call_item, 0, 1, {"a", "index"}},
    {"tolist",
     TSR_FORM_METHOD,
     "All elements, to all ranks. A list has a limit on its items.",
     call_tolist,
     0,
     1,
     {"a"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(dtype_functions);
