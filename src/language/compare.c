/* Python's truth and operators, where the operands are not NumPy's: None, strings, dtypes, tuples and lists. */
#include "src/language/machine.h"
#include "src/language/text.h"

bool tsr_python_truth(tsr_tracer *tracer, const tsr_object *object)
{
    const tsr_object plain = tsr_list_items(object);
    if (tsr_is_numeric(&plain)) return tsr_to_truth(tracer, &plain);
    if (tsr_is_sequence(&plain) || tsr_is_range(&plain)) return tsr_iterable_length(tracer, &plain) > 0;
    return plain.kind == TSR_OBJECT_STRING ? *plain.text != '\0' : plain.kind != TSR_OBJECT_NONE;
}

static bool is_numpy(const tsr_object *object)
{
    return tsr_is_numeric(object) && !object->weak;
}

/* Whether == is NumPy's, or Python's on two numbers. */
static bool compares_as_numbers(const tsr_object *a, const tsr_object *b)
{
    return is_numpy(a) || is_numpy(b) || (tsr_is_numeric(a) && tsr_is_numeric(b));
}

/* A dtype equals its name, and Python's type of the same elements. */
static bool equals_dtype(tsr_tracer *tracer, const tsr_object *dtype, const tsr_object *other)
{
    const bool is_comparable = other->kind == TSR_OBJECT_DTYPE || other->kind == TSR_OBJECT_STRING;
    if (!is_comparable)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a dtype cannot be compared with %s", tsr_object_describe(other).text);
    return dtype->dtype == tsr_to_dtype(tracer, other, dtype->dtype);
}

static bool are_equal(tsr_tracer *tracer, const tsr_object *a, const tsr_object *b)
{
    if (compares_as_numbers(a, b)) {
        const tsr_object is_equal = tsr_operator_binary(tracer, TSR_OP_EQUAL, a, b);
        return tsr_to_truth(tracer, &is_equal);
    }
    if (a->kind == TSR_OBJECT_DTYPE) return equals_dtype(tracer, a, b);
    if (b->kind == TSR_OBJECT_DTYPE) return equals_dtype(tracer, b, a);
    if (a->kind != b->kind) return false;
    if (a->kind == TSR_OBJECT_STRING) return strcmp(a->text, b->text) == 0;
    if (a->kind == TSR_OBJECT_NONE) return true;
    if (!tsr_is_sequence(a)) tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s cannot be compared", tsr_object_describe(a).text);
    bool is_equal = a->count == b->count;
    for (int i = 0; is_equal && i < a->count; i++) is_equal = are_equal(tracer, &a->items[i], &b->items[i]);
    return is_equal;
}

static bool contains(tsr_tracer *tracer, const tsr_object *sequence, const tsr_object *item)
{
    tsr_object items = *sequence;
    tsr_expand_ranges(tracer, &items);
    if (!tsr_is_sequence(&items))
        tsr_refuse(tracer, TSR_ERR_PROGRAM,
                   "'in' takes a tuple, a list or a range, not %s; for a tensor, write (a == x).any()",
                   tsr_object_describe(sequence).text);
    for (int i = 0; i < items.count; i++)
        if (are_equal(tracer, item, &items.items[i])) return true;
    return false;
}

tsr_object tsr_python_binary(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    if (op == TSR_IN) return tsr_object_bool(contains(tracer, b, a));
    if (op == TSR_IS) {
        if (tsr_is_given(a) && tsr_is_given(b))
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "'is' only tests for None; compare other values with ==");
        return tsr_object_bool(a->kind == b->kind);
    }
    if ((op == TSR_OP_EQUAL || op == TSR_OP_NOT_EQUAL) && !compares_as_numbers(a, b))
        return tsr_object_bool(are_equal(tracer, a, b) == (op == TSR_OP_EQUAL));
    if (a->kind != TSR_OBJECT_STRING) return tsr_operator_binary(tracer, op, a, b);
    if (op != TSR_OP_ADD || b->kind != TSR_OBJECT_STRING)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the operator %s does not take a string and %s; write an f-string",
                   tsr_operator_text(op), tsr_object_describe(b).text);
    return tsr_string_join(tracer, TSR_OBJECTS(*a, *b));
}
