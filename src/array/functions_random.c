/* NumPy's module `random`, and its generators. An element is a function of its row-major position and of the draw's
 * key, which is a run-time scalar. So values are the same on any ranks and device, and a draw in a loop keeps its plan.
 * Each builder serves the module's function and the generator's method, whose first parameter is "self". */
#include <math.h>

#include "src/array/function.h"
#include "src/graph/compose/create.h"

/* Up to this many values, scaling 53 random bits leaves no bias that could be seen. */
enum { MOST_SCALED = 1 << 24 };

typedef struct draw {
    tsr_tracer *tracer;
    const tsr_arguments *arguments;
    tsr_stream *stream;
    tsr_shape shape;
    bool is_single; /* The result is a number that the host computes. */
} draw;

/* The step and the output function of SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t mix(uint64_t seed, uint64_t steps)
{
    uint64_t z = seed + (steps + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

static uint64_t next_key(tsr_stream *stream)
{
    return mix(stream->seed, stream->draws++);
}

/* The stream of the call's generator, which is about to change. */
static tsr_stream *open_stream(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *self = arguments->method ? arguments->at[0] : NULL;
    if (self && self->kind != TSR_OBJECT_GENERATOR)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s is no generator; make one with np.random.default_rng(seed)",
                   tsr_object_describe(self).text);
    tsr_generator *generator = self ? &self->mutable->generator : &tracer->generator;
    if (generator->changed_in != tracer->attempts) generator->before = generator->now;
    generator->changed_in = tracer->attempts;
    tsr_replay_cancel(tracer);
    return &generator->now;
}

static uint64_t add_to_seed(tsr_tracer *tracer, uint64_t seed, const tsr_object *object)
{
    for (int i = 0; tsr_is_sequence(object) && i < object->count; i++)
        seed = add_to_seed(tracer, seed, &object->items[i]);
    if (tsr_is_sequence(object)) return seed;
    const tsr_integer value = tsr_to_integer(tracer, object, "the seed");
    if (object->is_vast) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the seed is negative, or has a part of over 127 bits");
    if (value < 0)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the seed is %s; it cannot be negative", tsr_integer_text(value).text);
    return mix(mix(seed, (uint64_t)value), (uint64_t)(value >> 64));
}

/* Where NumPy would ask the system for entropy, the seed is drawn, so that each run of a job gives the same values. */
static tsr_stream seeded_stream(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *seed = tsr_argument(arguments, "seed");
    return (tsr_stream){.seed = seed ? add_to_seed(tracer, 0, seed) : next_key(open_stream(tracer, arguments))};
}

static tsr_object call_seed(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_stream seeded = seeded_stream(tracer, arguments);
    *open_stream(tracer, arguments) = seeded;
    return TSR_NONE;
}

static tsr_object call_default_rng(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    if (arguments->at[0] && arguments->at[0]->kind == TSR_OBJECT_GENERATOR) return *arguments->at[0];
    const tsr_stream seeded = seeded_stream(tracer, arguments);
    const tsr_object generator = tsr_mutable_create(tracer, TSR_OBJECT_GENERATOR);
    generator.mutable->generator.now = seeded;
    return generator;
}

/* With no size, the result has the shape of `out`, or else that of the distribution's parameters. */
static draw begin_draw(tsr_tracer *tracer, const tsr_arguments *arguments, int count, const tsr_object *parameters)
{
    const tsr_object *size = tsr_argument(arguments, "size"), *out = tsr_argument(arguments, "out");
    const tsr_object *extents = tsr_argument(arguments, "*");
    if (extents && extents->count > 0) size = extents;
    draw job = {tracer, arguments, open_stream(tracer, arguments), .is_single = !size && !out};
    for (int i = 0; i < count; i++) job.is_single &= tsr_object_shape(&parameters[i])->ndim == 0;
    if (count > 0) job.shape = tsr_common_shape(tracer, count, parameters);
    if (!size && !out) return job;
    tsr_view spread = tsr_view_whole(&job.shape);
    job.shape = size ? tsr_to_shape(tracer, size) : *tsr_object_shape(out);
    tsr_require(tracer, tsr_compose_broadcast_to(&spread, &job.shape));
    return job;
}

/* Float64 values of TSR_OP_RANDOM or TSR_OP_NORMAL, with the next key. */
static tsr_object draw_values(const draw *job, tsr_op op)
{
    const uint64_t key = next_key(job->stream), position = 0;
    if (!job->is_single) {
        const tsr_ref *values = tsr_compose_random(&job->tracer->graph, op, &job->shape, key);
        return tsr_trace_keep(job->tracer, tsr_trace_result(job->tracer, values));
    }
    double value = 0;
    tsr_host_apply(op, TSR_UINT64, 1, &value, &position, &key);
    return tsr_object_scalar(TSR_FLOAT64, &value);
}

static tsr_object apply(const draw *job, tsr_op op, tsr_object a, tsr_object b)
{
    return tsr_trace_keep(job->tracer, tsr_ufunc(job->tracer, op, &a, &b));
}

static tsr_object convert(const draw *job, tsr_object a, tsr_dtype dtype)
{
    return a.dtype == dtype ? a : tsr_trace_keep(job->tracer, tsr_object_astype(job->tracer, &a, dtype));
}

/* Half the sum of two squares of normal values is exponential, and needs no logarithm of the device's. */
static tsr_object draw_exponential(const draw *job)
{
    const tsr_object x = draw_values(job, TSR_OP_NORMAL), y = draw_values(job, TSR_OP_NORMAL);
    const tsr_object sum = apply(job, TSR_OP_ADD, apply(job, TSR_OP_MULTIPLY, x, x), apply(job, TSR_OP_MULTIPLY, y, y));
    return apply(job, TSR_OP_MULTIPLY, sum, tsr_object_float(0.5));
}

/* Uint64 values below `limit`, which is at most 2^53. */
static tsr_object draw_scaled(const draw *job, double limit)
{
    return convert(job, apply(job, TSR_OP_MULTIPLY, draw_values(job, TSR_OP_RANDOM), tsr_object_float(limit)),
                   TSR_UINT64);
}

/* Uint64 values below `span`, which is from 1 to 2^64. */
static tsr_object draw_below(const draw *job, tsr_integer span)
{
    if (span <= MOST_SCALED) return draw_scaled(job, (double)span);
    const tsr_object high = apply(job, TSR_OP_LEFT_SHIFT, draw_scaled(job, 0x1p32), tsr_object_int(32));
    const tsr_object bits = apply(job, TSR_OP_BITWISE_OR, high, draw_scaled(job, 0x1p32));
    return span > UINT64_MAX ? bits : apply(job, TSR_OP_REMAINDER, bits, tsr_object_int(span));
}

/* One number is Python's, and a size of () gives a 0-d array. */
static tsr_object finish(const draw *job, tsr_object values, bool is_python)
{
    if (values.kind == TSR_OBJECT_NUMBER) return is_python ? tsr_object_python(tsr_object_number(&values)) : values;
    values.scalar = job->is_single;
    return values;
}

/* The variant is the operation that draws. A uniform float32 keeps 24 bits, so that it stays below 1. */
static tsr_object call_standard(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const draw job = begin_draw(tracer, arguments, 0, NULL);
    const tsr_dtype dtype = tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), TSR_FLOAT64);
    if (dtype != TSR_FLOAT64 && dtype != TSR_FLOAT32)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "the dtype must be float32 or float64, not %s", tsr_dtype_name(dtype));
    if (dtype == TSR_FLOAT64 || arguments->variant == TSR_OP_NORMAL)
        return finish(&job, convert(&job, draw_values(&job, (tsr_op)arguments->variant), dtype), true);
    const tsr_object steps = convert(&job, draw_scaled(&job, 0x1p24), dtype);
    return finish(&job, apply(&job, TSR_OP_MULTIPLY, steps, tsr_object_float(0x1p-24)), true);
}

static tsr_object real_parameter(tsr_tracer *tracer, const tsr_arguments *arguments, const char *name, double otherwise)
{
    const tsr_object *given = tsr_argument(arguments, name);
    const tsr_object value = given ? tsr_to_operand(tracer, given) : tsr_object_float(otherwise);
    if (tsr_is_kind(value.dtype, TSR_KIND_COMPLEX)) tsr_refuse(tracer, TSR_ERR_DTYPE, "%s cannot be complex", name);
    return tsr_trace_keep(tracer, tsr_object_astype(tracer, &value, TSR_FLOAT64));
}

/* Refuse the call, now or at the next flush, if any element of `faults` is true. */
static void refuse_if_any(tsr_tracer *tracer, tsr_object faults, const char *message)
{
    if (faults.kind == TSR_OBJECT_NUMBER) {
        if (faults.integer) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "%s", message);
        return;
    }
    const tsr_object fault = TSR_CALL(tracer, "any", faults);
    tsr_trace_check(tracer, tsr_trace_read(tracer, &fault), message);
}

enum distribution { UNIFORM, NORMAL, EXPONENTIAL, LAPLACE, LOGNORMAL };

/* Values with no offset and a scale of 1. The log-normal ones are their logarithms. */
static tsr_object draw_standard(const draw *job, enum distribution kind)
{
    if (kind != EXPONENTIAL && kind != LAPLACE)
        return draw_values(job, kind == UNIFORM ? TSR_OP_RANDOM : TSR_OP_NORMAL);
    const tsr_object values = draw_exponential(job);
    return kind == LAPLACE ? apply(job, TSR_OP_SUBTRACT, values, draw_exponential(job)) : values;
}

static tsr_object call_distribution(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const enum distribution kind = (enum distribution)arguments->variant;
    const bool is_uniform = kind == UNIFORM, is_log = kind == LOGNORMAL;
    const tsr_object parameters[] = {real_parameter(tracer, arguments,
                                                    is_uniform ? "low"
                                                    : is_log   ? "mean"
                                                               : "loc",
                                                    0),
                                     real_parameter(tracer, arguments,
                                                    is_uniform ? "high"
                                                    : is_log   ? "sigma"
                                                               : "scale",
                                                    1)};
    const draw job = begin_draw(tracer, arguments, 2, parameters);
    const tsr_object offset = parameters[0];
    const tsr_object scale = is_uniform ? apply(&job, TSR_OP_SUBTRACT, parameters[1], offset) : parameters[1];
    if (!is_uniform)
        refuse_if_any(tracer, apply(&job, TSR_OP_LESS, scale, tsr_object_int(0)), "the scale cannot be negative");
    const tsr_object values =
        apply(&job, TSR_OP_ADD, apply(&job, TSR_OP_MULTIPLY, draw_standard(&job, kind), scale), offset);
    return finish(&job, is_log ? TSR_CALL(tracer, "exp", values) : values, true);
}

static bool holds_value(tsr_dtype dtype, tsr_integer value)
{
    return dtype == TSR_BOOL ? value == 0 || value == 1 : tsr_integer_fits(value, dtype);
}

/* As in NumPy, a float is cut to a whole number. */
static tsr_integer read_bound(tsr_tracer *tracer, const tsr_object *bound, const char *what)
{
    const bool is_float = tsr_is_numeric(bound) && tsr_is_kind(bound->dtype, TSR_KIND_FLOAT);
    const tsr_object whole = is_float && tsr_object_shape(bound)->ndim == 0 ? TSR_CALL(tracer, "int", *bound) : *bound;
    return tsr_to_integer(tracer, &whole, what);
}

static tsr_object call_integers(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *first = arguments->at[arguments->method], *second = tsr_argument(arguments, "high");
    const tsr_object *endpoint = tsr_argument(arguments, "endpoint"), *type = tsr_argument(arguments, "dtype");
    const tsr_integer low = second ? read_bound(tracer, first, "low") : 0;
    const tsr_integer high = read_bound(tracer, second ? second : first, "high");
    const bool includes_high = endpoint && tsr_to_truth(tracer, endpoint);
    const tsr_dtype dtype = tsr_to_dtype(tracer, type, TSR_INT64);
    if (!tsr_is_kind(dtype, TSR_KINDS_BITS))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "the dtype %s does not hold integers", tsr_dtype_name(dtype));
    if (low > high || (low == high && !includes_high))
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "low is %s and high is %s, so there is no integer to draw",
                   tsr_integer_text(low).text, tsr_integer_text(high).text);
    const tsr_integer last = high - !includes_high;
    if (!holds_value(dtype, low) || !holds_value(dtype, last))
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the integers from %s to %s are out of bounds for %s",
                   tsr_integer_text(low).text, tsr_integer_text(last).text, tsr_dtype_name(dtype));
    const draw job = begin_draw(tracer, arguments, 0, NULL);
    const tsr_object wrapped = apply(&job, TSR_OP_ADD, draw_below(&job, last - low + 1), tsr_object_int((uint64_t)low));
    return finish(&job, convert(&job, wrapped, dtype), !arguments->method && !type);
}

/* What a permutation or a choice is of. An integer stands for its arange, which is not made. */
typedef struct population {
    tsr_object array; /* It is None for an integer. */
    int axis;
    int64_t count;
} population;

static population read_population(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *axis = tsr_argument(arguments, "axis");
    population from = {tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[arguments->method])), 0, 0};
    const tsr_shape *shape = tsr_object_shape(&from.array);
    if (shape->ndim > 0) {
        tsr_require(tracer, tsr_compose_axis(axis ? tsr_to_axis(tracer, axis) : 0, shape->ndim, &from.axis));
        from.count = shape->extent[from.axis];
        return from;
    }
    from.count = tsr_to_int64(tracer, &from.array, "a population that has no axes");
    if (from.count < 0)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the population is %lld; it cannot be negative", (long long)from.count);
    from.array = TSR_NONE;
    return from;
}

static tsr_object take_members(tsr_tracer *tracer, const population *from, tsr_object positions)
{
    if (!tsr_is_given(&from->array)) return positions;
    return TSR_CALL(tracer, "take", from->array, positions, tsr_object_int(from->axis));
}

/* The positions in the order of random keys. With weights, a key is an exponential time of arrival at that rate. */
static tsr_object draw_order(draw job, int64_t count, const tsr_object *weights)
{
    job.shape = (tsr_shape){1, {count}};
    job.is_single = false;
    const tsr_object keys =
        weights ? apply(&job, TSR_OP_DIVIDE, draw_exponential(&job), *weights) : draw_values(&job, TSR_OP_RANDOM);
    return TSR_CALL(job.tracer, "argsort", keys);
}

static tsr_object call_permutation(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const population from = read_population(tracer, arguments);
    const tsr_object order = draw_order(begin_draw(tracer, arguments, 0, NULL), from.count, NULL);
    const tsr_object members = take_members(tracer, &from, order);
    if (tsr_object_shape(&members)->ndim < 2) return members;
    tsr_view view = *from.array.view;
    tsr_view_select(&view, from.axis, 0);
    const tsr_object member = tsr_trace_view(tracer, &from.array, &view);
    return tsr_strides_gathered(members, &member, from.axis, 0, NULL);
}

static tsr_object call_shuffle(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *array = arguments->at[arguments->method];
    if (tsr_object_shape(array)->ndim == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s cannot be shuffled in place; use permutation()",
                   tsr_object_describe(array).text);
    const tsr_object shuffled = call_permutation(tracer, arguments);
    tsr_trace_write(tracer, array, tsr_trace_read(tracer, &shuffled));
    return TSR_NONE;
}

/* NumPy's tolerance for their sum is the square root of the dtype's epsilon. */
static tsr_object read_probabilities(const draw *job, int64_t count)
{
    tsr_tracer *tracer = job->tracer;
    const tsr_object *given = tsr_argument(job->arguments, "p");
    const double tolerance = given->kind == TSR_OBJECT_TENSOR && given->dtype == TSR_FLOAT32 ? sqrt(0x1p-23) : 0x1p-26;
    const tsr_object p = real_parameter(tracer, job->arguments, "p", 0);
    if (!tsr_shape_equal(tsr_object_shape(&p), &(tsr_shape){1, {count}}))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "p has shape %s, but there are %lld to choose from",
                   tsr_shape_text(tsr_object_shape(&p)).text, (long long)count);
    refuse_if_any(tracer, apply(job, TSR_OP_LESS, p, tsr_object_int(0)), "a probability is negative");
    const tsr_object excess = apply(job, TSR_OP_SUBTRACT, TSR_CALL(tracer, "sum", p), tsr_object_int(1));
    const tsr_object is_near =
        apply(job, TSR_OP_LESS_EQUAL, TSR_CALL(tracer, "abs", excess), tsr_object_float(tolerance));
    refuse_if_any(tracer, TSR_CALL(tracer, "invert", is_near), "the probabilities do not sum to 1");
    return p;
}

/* The running sums are of integers, since those of floats would depend on the ranks. */
static tsr_object draw_weighted(const draw *job, tsr_object p)
{
    tsr_tracer *tracer = job->tracer;
    const tsr_object weights = convert(job, apply(job, TSR_OP_MULTIPLY, p, tsr_object_float(0x1p52)), TSR_INT64);
    const tsr_object scaled =
        apply(job, TSR_OP_MULTIPLY, draw_values(job, TSR_OP_RANDOM), TSR_CALL(tracer, "sum", weights));
    return TSR_CALL(tracer, "searchsorted", TSR_CALL(tracer, "cumsum", weights), convert(job, scaled, TSR_INT64),
                    TSR_STRING("right"));
}

static tsr_object draw_distinct(const draw *job, int64_t count, const tsr_object *p)
{
    tsr_tracer *tracer = job->tracer;
    const int64_t wanted = tsr_shape_count(&job->shape);
    if (wanted > count)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "%lld cannot be chosen from %lld with no repeats", (long long)wanted,
                   (long long)count);
    if (p)
        refuse_if_any(tracer, apply(job, TSR_OP_LESS, TSR_CALL(tracer, "count_nonzero", *p), tsr_object_int(wanted)),
                      "fewer probabilities are above 0 than are to be chosen with no repeats");
    const tsr_object first =
        TSR_CALL(tracer, "getitem", draw_order(*job, count, p), TSR_CALL(tracer, "slice", tsr_object_int(wanted)));
    const tsr_object shape = tsr_sequence_of_integers(tracer, job->shape.ndim, job->shape.extent);
    return TSR_CALL(tracer, "copy", TSR_CALL(tracer, "reshape", first, shape));
}

static tsr_object call_choice(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const population from = read_population(tracer, arguments);
    const tsr_object *replace = tsr_argument(arguments, "replace");
    const bool repeats = !replace || tsr_to_truth(tracer, replace), has_p = tsr_argument(arguments, "p");
    const draw job = begin_draw(tracer, arguments, 0, NULL);
    if (from.count == 0 && tsr_shape_count(&job.shape) > 0)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "there is nothing to choose from");
    const tsr_object p = has_p ? read_probabilities(&job, from.count) : TSR_NONE;
    tsr_object positions;
    if (!repeats)
        positions = draw_distinct(&job, from.count, has_p ? &p : NULL);
    else
        positions =
            has_p ? draw_weighted(&job, p) : convert(&job, draw_below(&job, tsr_max64(from.count, 1)), TSR_INT64);
    if (job.is_single) positions = tsr_to_single(tracer, &positions);
    return take_members(tracer, &from, finish(&job, positions, true));
}

#define SENDS_SORTED "What a sort of random keys sends, and the elements that change rank."
#define SENDS_CHOSEN "The elements that are chosen. With no repeats, also what a sort of random keys sends."

/* clang-format off */
#define FUNCTION(name, sends, call, variant, required, ...) \
    {"random." name, TSR_FORM_FUNCTION, sends, call, variant, required, {__VA_ARGS__}}
#define METHOD(name, sends, call, variant, required, ...) \
    {"Generator." name, TSR_FORM_METHOD | TSR_FORM_ANY_OBJECT, sends, call, variant, 1 + (required), {"self", __VA_ARGS__}}
#define BOTH(...) FUNCTION(__VA_ARGS__), METHOD(__VA_ARGS__)

static const tsr_function random_functions[] = {
    FUNCTION("seed", TSR_SENDS_NOTHING, call_seed, 0, 0, "seed"),
    FUNCTION("default_rng", TSR_SENDS_NOTHING, call_default_rng, 0, 0, "seed"),
    FUNCTION("rand", TSR_SENDS_NOTHING, call_standard, TSR_OP_RANDOM, 0, "*"),
    FUNCTION("randn", TSR_SENDS_NOTHING, call_standard, TSR_OP_NORMAL, 0, "*"),
    FUNCTION("random_sample", TSR_SENDS_NOTHING, call_standard, TSR_OP_RANDOM, 0, "size"),
    FUNCTION("randint", TSR_SENDS_NOTHING, call_integers, 0, 1, "low", "high", "size", "dtype"),
    METHOD("integers", TSR_SENDS_NOTHING, call_integers, 0, 1, "low", "high", "size", "dtype", "endpoint"),
    BOTH("random", TSR_SENDS_NOTHING, call_standard, TSR_OP_RANDOM, 0, "size", "dtype", "out"),
    BOTH("standard_normal", TSR_SENDS_NOTHING, call_standard, TSR_OP_NORMAL, 0, "size", "dtype", "out"),
    BOTH("uniform", TSR_SENDS_UNALIGNED, call_distribution, UNIFORM, 0, "low", "high", "size"),
    BOTH("normal", TSR_SENDS_UNALIGNED, call_distribution, NORMAL, 0, "loc", "scale", "size"),
    BOTH("exponential", TSR_SENDS_UNALIGNED, call_distribution, EXPONENTIAL, 0, "scale", "size"),
    BOTH("standard_exponential", TSR_SENDS_NOTHING, call_distribution, EXPONENTIAL, 0, "size"),
    BOTH("laplace", TSR_SENDS_UNALIGNED, call_distribution, LAPLACE, 0, "loc", "scale", "size"),
    BOTH("lognormal", TSR_SENDS_UNALIGNED, call_distribution, LOGNORMAL, 0, "mean", "sigma", "size"),
    BOTH("permutation", SENDS_SORTED, call_permutation, 0, 1, "x", "axis"),
    BOTH("shuffle", SENDS_SORTED, call_shuffle, 0, 1, "x", "axis"),
    BOTH("choice", SENDS_CHOSEN, call_choice, 0, 1, "a", "size", "replace", "p", "axis"),
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(random_functions);
