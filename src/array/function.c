/* Finding functions by name, and matching arguments to their parameters. */
#include "src/array/function.h"

#include <math.h>

/* The layer's own rows come first and in a fixed order, since of two equally near hints the earlier is given. */
static tsr_function_list lists[] = {{tsr_elementwise_functions, &lists[1]},
                                    {tsr_fold_functions, &lists[2]},
                                    {tsr_contraction_functions, &lists[3]},
                                    {tsr_shape_functions, &lists[4]},
                                    {tsr_creation_functions, NULL}};

void tsr_functions_register(tsr_function_list *list)
{
    tsr_function_list *last = lists;
    while (last->next) last = last->next;
    last->next = list;
}

static const struct {
    const char *name;
    tsr_object value;
} constants[] = {
    {"pi", {TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = M_PI}},
    {"inf", {TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = INFINITY}},
    {"nan", {TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = NAN}},
    {"int", {TSR_OBJECT_DTYPE, TSR_INT64, .weak = true}},
    {"float", {TSR_OBJECT_DTYPE, TSR_FLOAT64, .weak = true}},
    {"complex", {TSR_OBJECT_DTYPE, TSR_COMPLEX128, .weak = true}},
    {"newaxis", {.kind = TSR_OBJECT_NONE}},
};

const tsr_function *tsr_function_find(const char *name, int forms, tsr_suggestion *suggestion)
{
    for (const tsr_function_list *list = lists; list; list = list->next)
        for (const tsr_function *function = list->rows; function->name; function++) {
            if (!(function->forms & forms)) continue;
            if (*function->name == *name && strcmp(function->name, name) == 0) return function;
            if (suggestion) tsr_suggestion_consider(suggestion, function->name);
        }
    return NULL;
}

bool tsr_function_is_in(const tsr_function *table, const tsr_function *function)
{
    while (table->name && table != function) table++;
    return table == function;
}

tsr_object tsr_builtin_find(const char *name)
{
    const tsr_function *function = tsr_function_find(name, TSR_FORM_FUNCTION, NULL);
    if (function) return (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = function};
    for (tsr_dtype dtype = TSR_BOOL; dtype <= TSR_COMPLEX128; dtype++)
        if (strcmp(tsr_dtype_name(dtype), name) == 0) return (tsr_object){.kind = TSR_OBJECT_DTYPE, .dtype = dtype};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (strcmp(constants[i].name, name) == 0) return constants[i].value;
    return (tsr_object){.kind = TSR_OBJECT_UNSET};
}

void tsr_builtin_suggest(tsr_suggestion *suggestion)
{
    tsr_function_find("", TSR_FORM_FUNCTION, suggestion);
    for (tsr_dtype dtype = TSR_BOOL; dtype <= TSR_COMPLEX128; dtype++)
        tsr_suggestion_consider(suggestion, tsr_dtype_name(dtype));
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        tsr_suggestion_consider(suggestion, constants[i].name);
}

/* As in float32(x), or Python's int(x), which gives a Python number. */
static tsr_object call_type(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *type = arguments->at[1];
    const tsr_object *value = arguments->at[0];
    if (!type->weak) {
        /* NumPy gives an array that has the dtype already as it is. */
        if (tsr_object_shape(value)->ndim > 0 && value->dtype == type->dtype) return *value;
        tsr_object result = tsr_is_numeric(value) ? tsr_object_astype(tracer, value, type->dtype)
                                                  : tsr_tensor_of_nested(tracer, value, &type->dtype);
        result.scalar = tsr_object_shape(&result)->ndim == 0;
        return result;
    }
    const tsr_object number = tsr_to_number(tracer, value, "the argument");
    const double real = tsr_object_real(&number);
    if (type->dtype == TSR_COMPLEX128) return tsr_object_complex(real, tsr_object_imag(&number));
    if (tsr_is_kind(number.dtype, TSR_KIND_COMPLEX)) tsr_refuse(tracer, TSR_ERR_DTYPE, "the argument is complex");
    if (type->dtype == TSR_FLOAT64) return tsr_object_float(real);
    if (tsr_is_kind(number.dtype, TSR_KINDS_BITS)) return tsr_object_int(number.integer);
    if (!(fabs(real) < 0x1p127)) tsr_refuse(tracer, TSR_ERR_DTYPE, "%g cannot be converted to an integer", real);
    return tsr_object_int((tsr_integer)real);
}

static void match_positions(tsr_tracer *tracer, const tsr_function *function, int count, const tsr_object *given,
                            tsr_arguments *arguments)
{
    const bool gathers = arguments->method && function->forms & TSR_FORM_GATHERS && count > 2;
    for (int i = 0; i < count || (function->parameters[i] && *function->parameters[i] == '*'); i++) {
        if (!function->parameters[i])
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "%d arguments are too many; it takes at most %d",
                       count - arguments->method, i - arguments->method);
        if (*function->parameters[i] == '*' || (gathers && i == 1)) {
            const tsr_object rest = tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count - i, given + i);
            arguments->at[i] = tsr_arena_copy(&tracer->scratch, &rest, sizeof rest);
            return;
        }
        arguments->at[i] = &given[i];
    }
}

static void match_keyword(tsr_tracer *tracer, const tsr_function *function, const char *keyword,
                          const tsr_object *value, tsr_arguments *arguments)
{
    for (int i = 0; function->parameters[i]; i++) {
        if (strcmp(function->parameters[i], keyword) != 0) continue;
        if (arguments->at[i]) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument '%s' is given twice", keyword);
        arguments->at[i] = value;
        return;
    }
    tsr_suggestion suggestion = {.name = keyword};
    for (int i = 0; function->parameters[i]; i++) tsr_suggestion_consider(&suggestion, function->parameters[i]);
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "the keyword argument '%.100s' is not supported%s", keyword,
               tsr_suggestion_text(&suggestion, ""));
}

static void check_arguments(tsr_tracer *tracer, const tsr_function *function, const tsr_arguments *arguments)
{
    for (int i = 0; function->parameters[i]; i++) {
        if (i < function->required && !arguments->at[i])
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument '%s' is missing", function->parameters[i]);
        if (tsr_is_given(arguments->at[i]) && strcmp(function->parameters[i], "out") == 0)
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument 'out' is not supported; write out[...] = instead");
    }
}

tsr_object tsr_function_call(tsr_tracer *tracer, const tsr_object *callee, const tsr_call_site *site, int count,
                             const tsr_object *given)
{
    static const tsr_function conversion = {"conversion", TSR_FORM_FUNCTION, call_type, 0, 1, {"value"}};
    if (callee->kind != TSR_OBJECT_FUNCTION && callee->kind != TSR_OBJECT_DTYPE)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s cannot be called; if a variable hides a function, write np. in front",
                   tsr_object_describe(callee).text);
    const tsr_function *function = callee->kind == TSR_OBJECT_DTYPE ? &conversion : callee->function;
    if (site->method && !tsr_is_numeric(given))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no attribute '%s'", tsr_object_describe(given).text,
                   function->name);
    tracer->function_name = function->name;
    tsr_arguments arguments = {.variant = function->variant, .method = site->method};
    const int positional = count - site->keywords.count;
    match_positions(tracer, function, positional, given, &arguments);
    for (int i = positional; i < count; i++)
        match_keyword(tracer, function, site->keywords.at[i - positional], &given[i], &arguments);
    check_arguments(tracer, function, &arguments);
    if (function == &conversion) arguments.at[1] = callee;
    const tsr_object result = function->call(tracer, &arguments);
    tracer->function_name = NULL;
    return result;
}

tsr_object tsr_function_call_named(tsr_tracer *tracer, const char *name, const tsr_call_site *site, int count,
                                   const tsr_object *given)
{
    const int forms = TSR_FORM_BOTH | TSR_FORM_ATTRIBUTE | TSR_FORM_SYNTAX;
    const tsr_function *function = tsr_function_find(name, forms, NULL);
    const tsr_object callee =
        function ? (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = function} : tsr_builtin_find(name);
    if (callee.kind == TSR_OBJECT_UNSET || (function && function->forms & TSR_FORM_PYTHON)) {
        tsr_suggestion suggestion = {.name = name};
        tsr_function_find("", forms, &suggestion);
        tsr_refuse(tracer, TSR_ERR_NAME, "there is no function '%.100s'%s", name, tsr_suggestion_text(&suggestion, ""));
    }
    if (!function && count == 0) return callee;
    tsr_call_site call = *site;
    call.method = function && count > 0 && !(function->forms & (TSR_FORM_FUNCTION | TSR_FORM_SYNTAX));
    return tsr_function_call(tracer, &callee, &call, count, given);
}
