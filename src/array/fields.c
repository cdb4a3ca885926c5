/* The names of the items of NumPy's results, as in `eigh(a).eigenvalues` and `finfo(float32).eps`. */
#include "src/array/function.h"

enum { MOST_FIELDS = 12 };

static const char *const names[TSR_FIELDS_END][MOST_FIELDS + 1] = {
    [TSR_FIELDS_EIG] = {"eigenvalues", "eigenvectors"},
    [TSR_FIELDS_QR] = {"Q", "R"},
    [TSR_FIELDS_SVD] = {"U", "S", "Vh"},
    [TSR_FIELDS_SLOGDET] = {"sign", "logabsdet"},
    [TSR_FIELDS_UNIQUE_ALL] = {"values", "indices", "inverse_indices", "counts"},
    [TSR_FIELDS_UNIQUE_COUNTS] = {"values", "counts"},
    [TSR_FIELDS_UNIQUE_INVERSE] = {"values", "inverse_indices"},
    [TSR_FIELDS_FINFO] = {"bits", "min", "max", "dtype", "eps", "smallest_normal", "tiny", "smallest_subnormal",
                          "epsneg", "nmant", "precision", "resolution"},
    [TSR_FIELDS_IINFO] = {"bits", "min", "max", "dtype"},
};

tsr_object tsr_with_fields(tsr_object tuple, tsr_fields fields)
{
    tuple.fields = (uint8_t)fields;
    return tuple;
}

const char *tsr_field_name(tsr_fields fields, int position)
{
    return names[fields][position];
}

static int position_of(int fields, const char *name)
{
    for (int i = 0; names[fields][i]; i++)
        if (strcmp(names[fields][i], name) == 0) return i;
    return -1;
}

bool tsr_is_field(const char *name)
{
    for (int fields = 0; fields < TSR_FIELDS_END; fields++)
        if (position_of(fields, name) >= 0) return true;
    return false;
}

static tsr_object call_getattr(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *object = arguments->at[0];
    if (arguments->at[1]->kind != TSR_OBJECT_STRING) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the name must be a string");
    const char *name = arguments->at[1]->text;
    const int position = position_of(object->fields, name);
    if (position >= 0) return object->items[position];
    const tsr_object attribute = {TSR_OBJECT_FUNCTION, .function = tsr_function_find(name, TSR_FORM_ATTRIBUTE, NULL)};
    tracer->function_name = NULL;
    if (attribute.function) return tsr_function_call(tracer, &attribute, &(tsr_call_site){.method = true}, 1, object);
    if (tsr_is_numeric(object) && tsr_function_find(name, TSR_FORM_METHOD, NULL))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected '(' after a method; write .%s()", name);
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no attribute '%.100s'", tsr_object_describe(object).text, name);
}

static const tsr_function field_functions[] = {
    {"getattr", TSR_FORM_SYNTAX | TSR_FORM_ANY_OBJECT, TSR_SENDS_NOTHING, call_getattr, 0, 2, {"object", "name"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(field_functions);
