/* Finding functions by name, and matching arguments to their parameters. */
#include "src/array/function.h"

#include <math.h>

#include "src/array/building.h"

/* The commonest rows come first, since a search goes through them in order. */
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

const tsr_function_list *tsr_function_lists(void)
{
    return lists;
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
    {"e", {TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = M_E}},
    {"euler_gamma", {TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = 0.57721566490153286}},
    {"bool_", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_BOOL}},
    {"intc", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_INT32}},
    {"int_", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_INT64}},
    {"intp", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_INT64}},
    {"uintp", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_UINT64}},
    {"half", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_FLOAT16}},
    {"single", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_FLOAT32}},
    {"double", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_FLOAT64}},
    {"csingle", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_COMPLEX64}},
    {"cdouble", {.kind = TSR_OBJECT_DTYPE, .dtype = TSR_COMPLEX128}},
    {"signedinteger", {TSR_OBJECT_STRING, .text = "signed integer"}},
    {"unsignedinteger", {TSR_OBJECT_STRING, .text = "unsigned integer"}},
    {"integer", {TSR_OBJECT_STRING, .text = "integral"}},
    {"floating", {TSR_OBJECT_STRING, .text = "real floating"}},
    {"complexfloating", {TSR_OBJECT_STRING, .text = "complex floating"}},
    {"inexact", {TSR_OBJECT_STRING, .text = "inexact"}},
    {"number", {TSR_OBJECT_STRING, .text = "numeric"}},
    {"newaxis", {.kind = TSR_OBJECT_NONE}},
};

const tsr_function *tsr_function_find(const char *name, int forms, tsr_suggestion *suggestion)
{
    for (const tsr_function_list *list = lists; list; list = list->next)
        for (const tsr_function *function = list->rows; function->name; function++)
            if (function->forms & forms && *function->name == *name && strcmp(function->name, name) == 0)
                return function;
    for (const tsr_function_list *list = lists; suggestion && list; list = list->next)
        for (const tsr_function *function = list->rows; function->name; function++)
            if (function->forms & forms) tsr_suggestion_consider_builtin(suggestion, function->name);
    return NULL;
}

static bool starts_with(const char *text, const char *start)
{
    return *text == *start && strncmp(text, start, strlen(start)) == 0;
}

static const char ufunc_prefix[] = "ufunc.", method_prefix[] = "ndarray.";

const tsr_function *tsr_ufunc_method_find(const char *name)
{
    return tsr_function_find(tsr_label_of("%s%s", ufunc_prefix, name).text, TSR_FORM_METHOD, NULL);
}

bool tsr_is_module(const char *name)
{
    for (const tsr_function_list *list = lists; list; list = list->next)
        for (const tsr_function *function = list->rows; function->name; function++)
            if (starts_with(function->name, name) && function->name[strlen(name)] == '.' &&
                function->forms & TSR_FORM_FUNCTION)
                return true;
    return false;
}

bool tsr_function_is_in(const tsr_function *table, const tsr_function *function)
{
    while (table->name && table != function) table++;
    return table == function;
}

tsr_object tsr_builtin_find(const char *name)
{
    const tsr_function *function = tsr_function_find(name, TSR_FORM_FUNCTION | TSR_FORM_SUBSCRIPT, NULL);
    if (function) return (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = function};
    for (tsr_dtype dtype = TSR_BOOL; dtype <= TSR_COMPLEX128; dtype++)
        if (strcmp(tsr_dtype_name(dtype), name) == 0) return (tsr_object){.kind = TSR_OBJECT_DTYPE, .dtype = dtype};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (strcmp(constants[i].name, name) == 0) return constants[i].value;
    return (tsr_object){.kind = TSR_OBJECT_UNSET};
}

void tsr_builtin_suggest(tsr_suggestion *suggestion)
{
    tsr_function_find("", TSR_FORM_FUNCTION | TSR_FORM_SUBSCRIPT, suggestion);
    for (tsr_dtype dtype = TSR_BOOL; dtype <= TSR_COMPLEX128; dtype++)
        tsr_suggestion_consider_builtin(suggestion, tsr_dtype_name(dtype));
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        tsr_suggestion_consider_builtin(suggestion, constants[i].name);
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
        if (given[i].kind != TSR_OBJECT_UNSET) arguments->at[i] = &given[i];
    }
}

static bool answers_to(const char *parameter, const char *word)
{
    const char *second = strchr(parameter, '|');
    if (!second) return strcmp(parameter, word) == 0;
    return (starts_with(parameter, word) && parameter + strlen(word) == second) || answers_to(second + 1, word);
}

const tsr_object *tsr_argument(const tsr_arguments *arguments, const char *name)
{
    const char *const *parameters = arguments->function->parameters;
    for (int i = 0; parameters[i]; i++)
        if (tsr_is_given(arguments->at[i]) && answers_to(parameters[i], name)) return arguments->at[i];
    return NULL;
}

/* Some keywords can change nothing here. `device` and `like` can only ask for the context's own arrays, as None does,
 * and `subok` is about subclasses, which tensors do not have. */
static bool is_idle_keyword(const tsr_function *function, const char *keyword, const tsr_object *value)
{
    if (strcmp(keyword, "device") == 0 || strcmp(keyword, "like") == 0) return !tsr_is_given(value);
    bool has_subok = starts_with(function->name, "broadcast_");
    for (int i = 0; function->parameters[i]; i++) has_subok |= strcmp(function->parameters[i], "order") == 0;
    return has_subok && strcmp(keyword, "subok") == 0;
}

static void match_keyword(tsr_tracer *tracer, const tsr_function *function, const char *keyword,
                          const tsr_object *value, tsr_arguments *arguments)
{
    if (value->kind == TSR_OBJECT_UNSET) return;
    for (int i = 0; function->parameters[i]; i++) {
        if (!answers_to(function->parameters[i], keyword)) continue;
        if (arguments->at[i]) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument '%s' is given twice", keyword);
        /* A mask of True is NumPy's default, so a fold with no identity needs no `initial` for it. */
        const bool is_true = value->kind == TSR_OBJECT_NUMBER && value->dtype == TSR_BOOL && value->integer;
        if (!is_true || strcmp(keyword, "where") != 0) arguments->at[i] = value;
        return;
    }
    if (is_idle_keyword(function, keyword, value)) return;
    tsr_suggestion suggestion = {.name = keyword};
    for (int i = 0; function->parameters[i]; i++) tsr_suggestion_consider(&suggestion, function->parameters[i]);
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "the keyword argument '%.100s' is not supported%s", keyword,
               tsr_suggestion_text(&suggestion, ""));
}

static void check_receiver(tsr_tracer *tracer, const tsr_function *function, const tsr_object *object)
{
    const bool needs_ufunc = starts_with(function->name, ufunc_prefix);
    const bool is_ufunc = object->kind == TSR_OBJECT_FUNCTION && object->function->forms & TSR_FORM_UFUNC;
    if (needs_ufunc ? is_ufunc : tsr_is_numeric(object) || function->forms & TSR_FORM_ANY_OBJECT) return;
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no attribute '%s'", tsr_object_describe(object).text,
               function->name + (needs_ufunc ? strlen(ufunc_prefix) : 0));
}

static tsr_arguments match_arguments(tsr_tracer *tracer, const tsr_function *function, const tsr_call_site *site,
                                     int count, const tsr_object *given)
{
    tsr_arguments arguments = {.variant = function->variant, .method = site->method, .function = function};
    const int positional = count - site->keywords.count;
    match_positions(tracer, function, positional, given, &arguments);
    for (int i = positional; i < count; i++)
        match_keyword(tracer, function, site->keywords.at[i - positional], &given[i], &arguments);
    for (int i = 0; i < function->required; i++)
        if (!arguments.at[i])
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument '%.*s' is missing",
                       (int)strcspn(function->parameters[i], "|"), function->parameters[i]);
    return arguments;
}

tsr_object tsr_function_call(tsr_tracer *tracer, const tsr_object *callee, const tsr_call_site *site, int count,
                             const tsr_object *given)
{
    static const tsr_function conversion = {"conversion", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_type, 0, 1,
                                            {"value"}};
    if (callee->kind != TSR_OBJECT_FUNCTION && callee->kind != TSR_OBJECT_DTYPE)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s cannot be called; if a variable hides a function, write np. in front",
                   tsr_object_describe(callee).text);
    const tsr_function *function = callee->kind == TSR_OBJECT_DTYPE ? &conversion : callee->function;
    if (site->method) check_receiver(tracer, function, given);
    const tsr_held held = {count, given, tracer->held};
    if (!held.next) tracer->function_name = function->name;
    tracer->held = &held;
    tsr_arguments arguments = match_arguments(tracer, function, site, count, given);
    if (function == &conversion) arguments.at[1] = callee;
    tsr_object result = function->call(tracer, &arguments);
    if (function->forms & TSR_FORM_WRAPS) result.is_temporary = false;
    if (function->forms & TSR_FORM_UFUNC) result = tsr_ufunc_finish(tracer, &arguments, result);
    if (tsr_argument(&arguments, "out")) result = tsr_output_store(tracer, &arguments, &result);
    tracer->held = held.next;
    if (!held.next) tracer->function_name = NULL;
    return result;
}

static tsr_object function_object(const tsr_function *function)
{
    return (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = function};
}

static const tsr_function *find_in_any_form(const char *name)
{
    const int members = TSR_FORM_METHOD | TSR_FORM_ATTRIBUTE;
    if (starts_with(name, method_prefix)) return tsr_function_find(name + strlen(method_prefix), members, NULL);
    const tsr_function *function = tsr_function_find(name, TSR_FORM_FUNCTION | TSR_FORM_SUBSCRIPT, NULL);
    if (function && !(function->forms & TSR_FORM_PYTHON)) return function;
    function = tsr_function_find(name, members | TSR_FORM_SYNTAX, NULL);
    return function && !(function->forms & TSR_FORM_PYTHON) ? function : NULL;
}

/* If `name` is like "add.at", give the method, and put the ufunc before the arguments. */
static const tsr_function *bind_ufunc(tsr_tracer *tracer, const char *name, int *count, const tsr_object **given)
{
    const char *dot = strchr(name, '.');
    if (!dot) return NULL;
    const size_t length = (size_t)(dot - name);
    const char *owner = memcpy(TSR_NEW(&tracer->scratch, char, length + 1), name, length);
    const tsr_function *ufunc = tsr_function_find(owner, TSR_FORM_UFUNC, NULL);
    const tsr_function *method = ufunc ? tsr_ufunc_method_find(dot + 1) : NULL;
    if (!method) return NULL;
    tsr_object *all = TSR_NEW(&tracer->scratch, tsr_object, *count + 1);
    all[0] = function_object(ufunc);
    for (int i = 0; i < *count; i++) all[i + 1] = (*given)[i];
    ++*count;
    *given = all;
    return method;
}

tsr_object tsr_function_call_named(tsr_tracer *tracer, const char *name, const tsr_call_site *site, int count,
                                   const tsr_object *given)
{
    const tsr_function *function = find_in_any_form(name);
    if (!function) function = bind_ufunc(tracer, name, &count, &given);
    const tsr_object callee = function ? function_object(function) : tsr_builtin_find(name);
    if (!function && (callee.kind == TSR_OBJECT_UNSET || callee.kind == TSR_OBJECT_FUNCTION)) {
        tsr_suggestion suggestion = {.name = name};
        tsr_function_find("", TSR_FORM_BOTH | TSR_FORM_ATTRIBUTE | TSR_FORM_SYNTAX, &suggestion);
        tsr_refuse(tracer, TSR_ERR_NAME, "there is no function '%.100s'%s", name, tsr_suggestion_text(&suggestion, ""));
    }
    if (!function && count == 0) return callee;
    const bool is_member = function && !(function->forms & (TSR_FORM_FUNCTION | TSR_FORM_SYNTAX | TSR_FORM_SUBSCRIPT));
    tsr_call_site call = *site;
    call.method = count > 0 && (is_member || starts_with(name, method_prefix));
    return tsr_function_call(tracer, &callee, &call, count, given);
}

tsr_object tsr_call(tsr_tracer *tracer, const char *name, int count, const tsr_object *given)
{
    tsr_call_site site = {.method = false};
    tsr_object *values = TSR_NEW(&tracer->scratch, tsr_object, count);
    int value_count = 0;
    for (int i = 0; i < count; i++) {
        if (given[i].kind == TSR_OBJECT_UNSET && given[i].text)
            (void)TSR_PUSH(&tracer->scratch, site.keywords, given[i].text);
        else
            values[value_count++] = tsr_trace_keep(tracer, given[i]);
    }
    return tsr_trace_keep(tracer, tsr_function_call_named(tracer, name, &site, value_count, values));
}
