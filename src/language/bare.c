/* In a text that imports NumPy, a bare built-in gives Python's result or is refused, so the text runs alike in both.
 * In other texts it is NumPy's function, except for `max` and `min` of several numbers. */
#include "src/language/bare.h"

#include <math.h>
#include <stdlib.h>

typedef struct bare_call {
    tsr_tracer *tracer;
    bool follows_python; /* The text imports NumPy. */
    const struct builtin *builtin;
    tsr_object numpy; /* This is NumPy's function of the same name. */
    const tsr_call_site *site;
    int count; /* It counts the arguments, with the keywords. */
    const tsr_object *given;
} bare_call;

struct builtin {
    const char *name;
    tsr_object (*call)(const bare_call *call);
    const char *spellings; /* A refusal offers these. */
};

static bool is_named(const bare_call *call, const char *name)
{
    return strcmp(call->builtin->name, name) == 0;
}

static tsr_object call_numpy(const bare_call *call)
{
    return tsr_function_call(call->tracer, &call->numpy, call->site, call->count, call->given);
}

_Noreturn static void refuse_ambiguous(const bare_call *call)
{
    tsr_refuse(call->tracer, TSR_ERR_PROGRAM, "Python's %s and NumPy's differ on these arguments; write %s",
               call->builtin->name, call->builtin->spellings);
}

/* For arguments that Python's built-in does not take, or on which its result may differ from NumPy's. */
static tsr_object call_numpy_unless_python(const bare_call *call)
{
    if (call->follows_python) refuse_ambiguous(call);
    return call_numpy(call);
}

static bool is_single(const tsr_object *object)
{
    return tsr_is_numeric(object) && tsr_object_shape(object)->ndim == 0;
}

static bool are_single(int count, const tsr_object *objects)
{
    for (int i = 0; i < count; i++)
        if (!is_single(&objects[i])) return false;
    return true;
}

static bool holds_tensor(const tsr_object *sequence)
{
    for (int i = 0; i < sequence->count; i++)
        if (sequence->items[i].kind == TSR_OBJECT_TENSOR) return true;
    return false;
}

/* Python has a result for a tensor of one axis. It walks the rows of any other, which NumPy does not. */
static bool is_one_vector(const bare_call *call)
{
    return call->count == 1 && tsr_object_shape(call->given)->ndim == 1;
}

static tsr_object fetch(tsr_tracer *tracer, const tsr_object *single)
{
    tsr_object number = tsr_to_number(tracer, single, "an argument");
    number.weak = single->weak;
    return number;
}

/* The result is one of the items itself, with its own type, so the host must know their values. An item displaces an
 * earlier one only by beating it, so the first wins a tie, and a NaN wins only in first place. */
static tsr_object choose_extreme(const bare_call *call, int count, const tsr_object *items)
{
    tsr_tracer *tracer = call->tracer;
    if (count == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the sequence is empty, so there are no elements to choose");
    const tsr_op beats = is_named(call, "max") ? TSR_OP_GREATER : TSR_OP_LESS;
    int chosen = 0;
    tsr_object extreme = fetch(tracer, &items[0]);
    for (int i = 1; i < count; i++) {
        const tsr_object number = fetch(tracer, &items[i]);
        const tsr_object wins = tsr_operator_binary(tracer, (int)beats, &number, &extreme);
        if (!tsr_to_truth(tracer, &wins)) continue;
        chosen = i;
        extreme = number;
    }
    return items[chosen];
}

/* Python passes over a NaN that is not the first element, where NumPy gives NaN. */
static void check_for_late_nan(const bare_call *call, const tsr_object *extreme)
{
    tsr_tracer *tracer = call->tracer;
    const tsr_object zero = tsr_object_int(0);
    const tsr_object first = tsr_index_get(tracer, call->given, &zero);
    const tsr_object starts_with_nan = tsr_ufunc(tracer, TSR_OP_ISNAN, &first, NULL);
    const tsr_object has_nan = tsr_ufunc(tracer, TSR_OP_ISNAN, extreme, NULL);
    const tsr_object differs = tsr_ufunc(tracer, TSR_OP_NOT_EQUAL, &has_nan, &starts_with_nan);
    tsr_trace_check(tracer, tsr_trace_read(tracer, &differs),
                    is_named(call, "max") ? "Python's max and NumPy's differ on a NaN; write np.max(a) to get the NaN, "
                                            "or np.max(np.where(np.isnan(a), -np.inf, a)) to pass over it"
                                          : "Python's min and NumPy's differ on a NaN; write np.min(a) to get the NaN, "
                                            "or np.min(np.where(np.isnan(a), np.inf, a)) to pass over it");
}

static tsr_object call_extreme(const bare_call *call)
{
    const tsr_object *first = call->given;
    if (call->count > 1) {
        if (are_single(call->count, call->given)) return choose_extreme(call, call->count, call->given);
        const tsr_object *second = &call->given[1];
        const bool compares_sequences = tsr_is_sequence(first) && tsr_is_sequence(second);
        const bool is_no_axis =
            tsr_object_shape(second)->ndim > 0 || (is_single(second) && tsr_is_kind(second->dtype, TSR_KINDS_INEXACT));
        if (compares_sequences || is_no_axis) refuse_ambiguous(call);
    } else if (tsr_is_sequence(first)) {
        if (!are_single(first->count, first->items)) refuse_ambiguous(call);
        return choose_extreme(call, first->count, first->items);
    }
    if (!call->follows_python || !is_one_vector(call)) return call_numpy_unless_python(call);
    const tsr_object extreme = call_numpy(call);
    if (tsr_is_kind(extreme.dtype, TSR_KINDS_INEXACT)) check_for_late_nan(call, &extreme);
    return extreme;
}

/* Python adds in the elements' own dtype. NumPy widens small integers, and float16 while it adds. */
static bool is_summed_alike(tsr_dtype dtype)
{
    if (tsr_is_kind(dtype, TSR_KINDS_INTEGER)) return dtype == TSR_INT64 || dtype == TSR_UINT64;
    return dtype != TSR_FLOAT16;
}

static tsr_object add_items(const bare_call *call)
{
    tsr_object total = tsr_object_int(0);
    for (int i = 0; i < call->given->count; i++)
        total = tsr_operator_binary(call->tracer, TSR_OP_ADD, &total, &call->given->items[i]);
    return total;
}

/* Whether a list of numbers and 0-d tensors has one sum, up to rounding, in Python and in NumPy. */
static bool has_one_sum(const bare_call *call)
{
    const tsr_object *list = call->given;
    tsr_dtype common = TSR_BOOL;
    for (int i = 0; i < list->count; i++) {
        const tsr_object *item = &list->items[i];
        if (!item->weak && !is_summed_alike(item->dtype)) return false;
        common = tsr_promote(common, item->dtype);
    }
    return common == tsr_result_type(list->count, list->items);
}

/* Whether a list of Python's integers has a sum that NumPy's int64 would wrap or round. */
static bool overflows_int64(const tsr_object *list)
{
    int64_t total = 0;
    bool overflows = false;
    for (int i = 0; i < list->count; i++) {
        const tsr_object *item = &list->items[i];
        if (item->kind != TSR_OBJECT_NUMBER || tsr_is_kind(item->dtype, TSR_KINDS_INEXACT)) return false;
        overflows |= item->dtype == TSR_UINT64 || __builtin_add_overflow(total, item->integer, &total);
    }
    return overflows;
}

/* A second argument of `sum` is where Python starts, and NumPy's axis. Only 0 gives one result as both. */
static bool is_zero(const tsr_object *x)
{
    return x->kind == TSR_OBJECT_NUMBER && x->weak && x->dtype == TSR_INT64 && x->integer == 0;
}

static tsr_object call_sum(const bare_call *call)
{
    const tsr_object *first = call->given;
    if (!tsr_is_sequence(first)) {
        const bool has_plain_start = call->count == 1 || (call->count == 2 && is_zero(&call->given[1]));
        const tsr_shape *shape = tsr_object_shape(first);
        const bool agrees =
            has_plain_start && shape->ndim == 1 && shape->extent[0] > 0 && is_summed_alike(first->dtype);
        return agrees ? call_numpy(call) : call_numpy_unless_python(call);
    }
    const bool is_flat = are_single(first->count, first->items);
    if (!is_flat && holds_tensor(first)) refuse_ambiguous(call);
    if (!is_flat || call->count > 2) return call_numpy_unless_python(call);
    const tsr_object *second = call->count == 2 ? &call->given[1] : NULL;
    if (second && !tsr_is_given(second)) return call_numpy_unless_python(call);
    if (second && !is_zero(second)) refuse_ambiguous(call);
    if (call->follows_python) return add_items(call);
    if (holds_tensor(first) ? !has_one_sum(call) : overflows_int64(first)) refuse_ambiguous(call);
    return call_numpy(call);
}

/* `any` and `all`. Python's gives a Python bool, whose `+` and `~` are those of an integer. */
static tsr_object call_quantifier(const bare_call *call)
{
    const tsr_object *first = call->given;
    const bool is_one_list = call->count == 1 && tsr_is_sequence(first);
    if (is_one_list && !are_single(first->count, first->items)) refuse_ambiguous(call);
    if (!call->follows_python || !(is_one_list || is_one_vector(call))) return call_numpy_unless_python(call);
    const tsr_object truth = call_numpy(call);
    return tsr_object_bool(tsr_to_truth(call->tracer, &truth));
}

static tsr_object call_abs(const bare_call *call)
{
    const tsr_object *x = call->given;
    if (!call->follows_python || call->count != 1 || !tsr_is_numeric(x) || !x->weak) return call_numpy(call);
    if (x->kind == TSR_OBJECT_NUMBER) return tsr_weak_arithmetic(call->tracer, TSR_OP_ABS, x, NULL);
    tsr_object size = call_numpy(call);
    size.weak = true;
    return size;
}

static tsr_object call_bool(const bare_call *call)
{
    const tsr_object *x = call->given;
    if (!call->follows_python || call->count != 1) return call_numpy(call);
    if (tsr_is_sequence(x)) return tsr_object_bool(x->count > 0);
    if (!tsr_is_numeric(x) || tsr_shape_count(tsr_object_shape(x)) != 1) refuse_ambiguous(call);
    return tsr_object_bool(tsr_to_truth(call->tracer, x));
}

/* Python rounds the exact value, where NumPy rounds its product with a power of ten. */
static tsr_object round_python_number(const bare_call *call, const tsr_object *x, int64_t digits)
{
    const bool is_whole = tsr_is_kind(x->dtype, TSR_KINDS_BITS);
    if (is_whole && digits >= 0) return tsr_object_int(x->integer);
    if (!is_whole && !(fabs(x->real) < 0x1p53) && digits >= 0) return *x;
    if (digits < 0 || digits > 340) refuse_ambiguous(call);
    return tsr_object_float(strtod(tsr_label_of("%.*f", (int)digits, x->real).text, NULL));
}

/* With no digits, Python's result is an int, even for a NumPy scalar. */
static tsr_object call_round(const bare_call *call)
{
    tsr_tracer *tracer = call->tracer;
    const tsr_object *x = call->given;
    if (!call->follows_python) return call_numpy(call);
    if (call->count > 2 || !tsr_is_numeric(x) || !x->scalar || tsr_is_kind(x->dtype, TSR_KIND_COMPLEX))
        refuse_ambiguous(call);
    if (call->count == 1 || !tsr_is_given(&call->given[1])) {
        const tsr_object number = tsr_to_number(tracer, x, "the argument");
        const bool is_whole = tsr_is_kind(x->dtype, TSR_KINDS_BITS);
        return TSR_CALL(tracer, "int", is_whole ? number : tsr_object_float(rint(number.real)));
    }
    return x->weak ? round_python_number(call, x, tsr_to_int64(tracer, &call->given[1], "the digits"))
                   : call_numpy(call);
}

/* Python's `pow` and `divmod` are its operators. */
static tsr_object call_operators(const bare_call *call)
{
    if (!call->follows_python || call->count != 2) return call_numpy_unless_python(call);
    const tsr_object *a = &call->given[0], *b = &call->given[1];
    if (is_named(call, "pow")) return tsr_operator_binary(call->tracer, TSR_OP_POWER, a, b);
    const tsr_object quotient = tsr_operator_binary(call->tracer, TSR_OP_FLOOR_DIVIDE, a, b);
    return TSR_TUPLE(call->tracer, quotient, tsr_operator_binary(call->tracer, TSR_OP_REMAINDER, a, b));
}

static const struct builtin builtins[] = {
    {"max", call_extreme,
     "np.max(a) or np.max(a, axis=0) to fold the elements, or np.maximum(a, b) for the larger of two values"},
    {"min", call_extreme,
     "np.min(a) or np.min(a, axis=0) to fold the elements, or np.minimum(a, b) for the smaller of two values"},
    {"sum", call_sum,
     "np.sum(a) or np.sum(a, axis=0) to fold the elements, or a[0] + a[1] + ... to add the items as Python does"},
    {"any", call_quantifier,
     "np.any(a) or np.any(a, axis=0) to fold the elements, or a[0] or a[1] or ... to test the items as Python does"},
    {"all", call_quantifier,
     "np.all(a) or np.all(a, axis=0) to fold the elements, or a[0] and a[1] and ... to test the items as Python does"},
    {"round", call_round, "np.round(a, decimals), or int(np.round(x)) for an integer"},
    {"pow", call_operators, "np.pow(a, b), or a ** b"},
    {"divmod", call_operators, "np.divmod(a, b), or a // b and a % b"},
    {"abs", call_abs, "np.abs(a)"},
    {"bool", call_bool, "np.bool(a) to convert each element, or np.any(a) or np.all(a) for one truth"},
};

static const struct builtin *find_builtin(const char *name)
{
    for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++)
        if (strcmp(builtins[i].name, name) == 0) return &builtins[i];
    return NULL;
}

tsr_object tsr_bare_find(const char *name)
{
    /* A variable `e` that was never given must not pass for Euler's number. */
    if (strcmp(name, "e") == 0) return (tsr_object){.kind = TSR_OBJECT_UNSET};
    tsr_object found = tsr_builtin_find(name);
    if (find_builtin(name)) found.weak = true;
    return found;
}

bool tsr_is_bare(const tsr_object *callee)
{
    const bool is_bool = callee->kind == TSR_OBJECT_DTYPE && callee->dtype == TSR_BOOL;
    return callee->weak && (is_bool || callee->kind == TSR_OBJECT_FUNCTION);
}

tsr_object tsr_bare_call(tsr_program *program, const tsr_object *callee, const tsr_call_site *site, int count,
                         const tsr_object *given)
{
    const char *name = callee->kind == TSR_OBJECT_FUNCTION ? callee->function->name : tsr_dtype_name(callee->dtype);
    tsr_tracer *tracer = &program->tracer;
    bare_call call = {tracer, program->code.imports_numpy, find_builtin(name), *callee, site, count, given};
    call.numpy.weak = false;
    tracer->function_name = name;
    const bool is_positional = count > 0 && site->keywords.count == 0;
    const tsr_object result = is_positional ? call.builtin->call(&call) : call_numpy_unless_python(&call);
    tracer->function_name = NULL;
    return result;
}
