/* Random chains of operations on random views and layouts, against a serial reference. Each chain is run by direct
 * calls and as a plan at every level of optimization, and all must give the same bits.
 * TESSERA_TEST_SEED=N runs that one chain, and prints it. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/reference.h"
#include "tests/support/trial.h"

enum { TENSORS = 3, STEPS = 10, MOST_VARIABLES = TENSORS + 2 * STEPS, MOST_NDIM = 3, MOST_EXTENT = 4, DIRECT = -1 };

/* A tensor or a view, with the element of the reference that each of its positions stands for. */
typedef struct mirror {
    tsr_tensor *tensor;
    test_shape shape;
    int64_t count;
    test_value **element;
    char name[96];
} mirror;

typedef struct chain {
    test_random random;
    tsr_dtype dtype;
    tsr_plan *plan; /* NULL for direct calls */
    bool prints;
    int count;
    mirror variables[MOST_VARIABLES]; /* the caller's tensors, and then temporaries */
    tsr_status status;                /* of the first call that failed */
} chain;

static int pick(chain *c, int64_t low, int64_t high)
{
    return (int)test_random_int(&c->random, low, high);
}

static void note(chain *c, tsr_status status)
{
    if (status != TSR_OK) print_error("%s\n", tsr_error_message());
    if (c->status == TSR_OK) c->status = status;
}

static mirror blank_mirror(test_shape shape)
{
    mirror m = {.shape = shape, .count = 1};
    for (int axis = 0; axis < shape.ndim; axis++) m.count *= shape.extent[axis];
    m.element = test_allocate((size_t)m.count * sizeof *m.element);
    return m;
}

static mirror whole(tsr_tensor *tensor, test_array *array, int number)
{
    mirror m = blank_mirror(array->shape);
    m.tensor = tensor;
    for (int64_t i = 0; i < m.count; i++) m.element[i] = &array->at[i];
    snprintf(m.name, sizeof m.name, "v%d", number);
    return m;
}

/* How a view's axes lie in those of its source. */
typedef struct cut {
    tsr_slice slices[TSR_MAX_NDIM];
    int follows[TSR_MAX_NDIM]; /* for each axis of the view: one of the source, or -1 for a broadcast */
    bool followed[TSR_MAX_NDIM];
    int followed_count;
} cut;

static cut choose_cut(chain *c, const test_shape *from, const test_shape *shape, bool may_broadcast)
{
    cut k = {0};
    for (int axis = 0; axis < from->ndim; axis++) {
        const int index = pick(c, 0, from->extent[axis] - 1);
        k.slices[axis] = TSR_RANGE(index, index + 1);
    }
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int64_t extent = shape->extent[axis];
        const int first = pick(c, 0, 1) ? axis : pick(c, 0, MOST_NDIM);
        k.follows[axis] = -1;
        for (int i = 0; i < from->ndim && k.follows[axis] < 0; i++) {
            const int source = (first + i) % from->ndim;
            if (!k.followed[source] && from->extent[source] >= extent) k.follows[axis] = source;
        }
        if (may_broadcast && pick(c, 0, 9) == 0) k.follows[axis] = -1;
        if (k.follows[axis] < 0) continue;
        k.followed[k.follows[axis]] = true;
        k.followed_count++;
        const int64_t room = from->extent[k.follows[axis]];
        const int64_t step = extent > 1 ? pick(c, 1, (room - 1) / (extent - 1)) : 1;
        const int64_t span = extent > 0 ? (extent - 1) * step + 1 : 0;
        const int64_t low = pick(c, 0, room - span);
        const bool reversed = extent > 0 && pick(c, 0, 3) == 0;
        k.slices[k.follows[axis]] =
            reversed ? TSR_STEP(low + span - 1, low > 0 ? low - 1 : TSR_OPEN, -step) : TSR_STEP(low, low + span, step);
    }
    return k;
}

static tsr_tensor *cut_tensor(chain *c, const mirror *from, const test_shape *shape, const cut *k)
{
    tsr_tensor *view = NULL;
    note(c, tsr_tensor_slice(from->tensor, from->shape.ndim, k->slices, &view));
    for (int axis = from->shape.ndim - 1; axis >= 0; axis--)
        if (!k->followed[axis]) note(c, tsr_tensor_select(test_own(view), axis, 0, &view));
    tsr_axes order = {0};
    for (int axis = 0; axis < shape->ndim; axis++) {
        for (int source = 0; source < k->follows[axis]; source++) order.axis[order.count] += k->followed[source];
        order.count += k->follows[axis] >= 0;
    }
    note(c, tsr_tensor_transpose(test_own(view), order, &view));
    for (int axis = 0; axis < shape->ndim; axis++)
        if (k->follows[axis] < 0) note(c, tsr_tensor_expand_dims(test_own(view), axis, &view));
    note(c, tsr_tensor_broadcast_to(test_own(view), shape->ndim, shape->extent, &view));
    return test_own(view);
}

static mirror view_of(chain *c, const mirror *from, test_shape shape, const cut *k)
{
    mirror m = blank_mirror(shape);
    m.tensor = cut_tensor(c, from, &shape, k);
    for (int64_t i = 0; i < m.count; i++) {
        int64_t index[TSR_MAX_NDIM];
        int64_t source[TSR_MAX_NDIM];
        test_unravel(&shape, i, index);
        for (int axis = 0; axis < from->shape.ndim; axis++) source[axis] = k->slices[axis].start;
        for (int axis = 0; axis < shape.ndim; axis++)
            if (k->follows[axis] >= 0) source[k->follows[axis]] += index[axis] * k->slices[k->follows[axis]].step;
        m.element[i] = from->element[test_ravel(&from->shape, source)];
    }
    snprintf(m.name, sizeof m.name, "view(%.8s)", from->name);
    return m;
}

static bool same_shape(const test_shape *a, const test_shape *b)
{
    bool same = a->ndim == b->ndim;
    for (int axis = 0; same && axis < a->ndim; axis++) same = a->extent[axis] == b->extent[axis];
    return same;
}

/* Recent variables are likelier, so that there are chains to fuse. */
static const mirror *some_variable(chain *c)
{
    return &c->variables[pick(c, 0, 1) ? c->count - pick(c, 1, 2) : pick(c, 0, c->count - 1)];
}

static mirror operand(chain *c, test_shape shape)
{
    const mirror *from = some_variable(c);
    if (same_shape(&from->shape, &shape) && pick(c, 0, 3)) return *from;
    if (from->count == 0) from = &c->variables[0];
    const cut k = choose_cut(c, &from->shape, &shape, true);
    return view_of(c, from, shape, &k);
}

static mirror temporary(chain *c, tsr_dtype dtype, test_shape shape)
{
    tsr_tensor *tensor = NULL;
    note(c, c->plan ? tsr_plan_temporary(c->plan, dtype, shape.ndim, shape.extent, &tensor)
                    : tsr_tensor_create(test_context(), dtype, shape.ndim, shape.extent, &tensor));
    return whole(test_own(tensor), test_array_zeros(dtype, shape), c->count);
}

/* Call it after the operands are chosen, so that none of them is a temporary that is still to be written. */
static mirror destination(chain *c, test_shape shape)
{
    const mirror *into = pick(c, 0, 2) ? &c->variables[pick(c, 0, TENSORS - 1)] : some_variable(c);
    if (pick(c, 0, 1) && into->count > 0) {
        if (same_shape(&into->shape, &shape) && pick(c, 0, 1)) return *into;
        const cut k = choose_cut(c, &into->shape, &shape, false);
        if (k.followed_count == shape.ndim) return view_of(c, into, shape, &k);
    }
    c->variables[c->count] = temporary(c, c->dtype, shape);
    return c->variables[c->count++];
}

/* Write the reference's results only now, when all operands have been read. */
static void assign(const chain *c, const mirror *out, const test_array *values, const char *name, const mirror *a,
                   const mirror *b)
{
    for (int64_t i = 0; i < out->count; i++) *out->element[i] = test_round(c->dtype, values->at[i]);
    if (c->prints)
        print_message("%s = %s %s %s, %d-d of %" PRId64 "\n", out->name, name, a->name, b ? b->name : "",
                      out->shape.ndim, out->count);
}

/* A float64 result is rounded once, as it would not be by way of long double. */
static test_value arithmetic(tsr_dtype dtype, int which, test_value a, test_value b)
{
    const double x = (double)creall(a);
    const double y = (double)creall(b);
    if (which == 0) return dtype == TSR_FLOAT64 ? x + y : test_add(dtype, a, b);
    if (which == 1) return dtype == TSR_FLOAT64 ? x - y : test_subtract(dtype, a, b);
    if (which == 2) return dtype == TSR_FLOAT64 ? x * y : test_multiply(dtype, a, b);
    return test_maximum(dtype, a, b);
}

static void binary_step(chain *c, test_shape shape)
{
    static const struct {
        const char *name;
        tsr_status (*call)(tsr_tensor *, const tsr_tensor *, const tsr_tensor *);
    } calls[] = {{"add", tsr_add}, {"subtract", tsr_subtract}, {"multiply", tsr_multiply}, {"maximum", tsr_maximum}};
    const int which = pick(c, 0, TEST_COUNT(calls) - 1);
    const mirror a = operand(c, shape);
    const mirror b = operand(c, shape);
    const mirror out = destination(c, shape);
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; i < out.count; i++) values->at[i] = arithmetic(c->dtype, which, *a.element[i], *b.element[i]);
    note(c, calls[which].call(out.tensor, a.tensor, b.tensor));
    assign(c, &out, values, calls[which].name, &a, &b);
}

static void where_step(chain *c, test_shape shape)
{
    const mirror a = operand(c, shape);
    const mirror b = operand(c, shape);
    const mirror less = temporary(c, TSR_BOOL, shape);
    const mirror out = destination(c, shape);
    const int number = pick(c, 0, 2);
    tsr_tensor *constant = NULL;
    note(c, tsr_tensor_constant(a.tensor, tsr_number_int(number), &constant));
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; i < out.count; i++)
        values->at[i] = test_less(*a.element[i], *b.element[i]) ? number : *b.element[i];
    note(c, tsr_less(less.tensor, a.tensor, b.tensor));
    note(c, tsr_where(out.tensor, less.tensor, test_own(constant), b.tensor));
    assign(c, &out, values, "where less", &a, &b);
}

static void reshape_step(chain *c, test_shape shape)
{
    test_shape turned = shape;
    for (int axis = 0; axis < shape.ndim; axis++) turned.extent[axis] = shape.extent[shape.ndim - 1 - axis];
    const mirror a = operand(c, turned);
    const mirror out = destination(c, shape);
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; i < out.count; i++) values->at[i] = *a.element[i];
    note(c, tsr_reshape(out.tensor, a.tensor));
    assign(c, &out, values, "reshape", &a, NULL);
}

static void roll_step(chain *c, test_shape shape)
{
    const mirror a = operand(c, shape);
    const mirror out = destination(c, shape);
    tsr_axes axes = {.count = shape.ndim};
    int64_t shifts[TSR_MAX_NDIM] = {0};
    for (int axis = 0; axis < shape.ndim; axis++) {
        axes.axis[axis] = axis;
        shifts[axis] = pick(c, 0, 2);
    }
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; i < out.count; i++) {
        int64_t index[TSR_MAX_NDIM];
        test_unravel(&shape, i, index);
        for (int axis = 0; axis < shape.ndim; axis++)
            for (int step = 0; step < shifts[axis]; step++)
                if (++index[axis] == shape.extent[axis]) index[axis] = 0;
        values->at[test_ravel(&shape, index)] = *a.element[i];
    }
    note(c, tsr_roll(out.tensor, a.tensor, axes, shifts));
    assign(c, &out, values, "roll", &a, NULL);
}

/* Join two operands, or one and some padding. */
static void join_step(chain *c, test_shape shape)
{
    const int axis = pick(c, 0, shape.ndim - 1);
    test_shape first = shape;
    test_shape second = shape;
    first.extent[axis] = pick(c, 0, shape.extent[axis]);
    second.extent[axis] -= first.extent[axis];
    const bool pads = pick(c, 0, 2) == 0;
    const mirror a = operand(c, first);
    const mirror b = operand(c, second);
    const mirror out = destination(c, shape);
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; i < out.count; i++) {
        int64_t index[TSR_MAX_NDIM];
        test_unravel(&shape, i, index);
        const mirror *part = index[axis] < first.extent[axis] ? &a : &b;
        if (part == &b) index[axis] -= first.extent[axis];
        values->at[i] = pads && part == &b ? 1 : *part->element[test_ravel(&part->shape, index)];
    }
    int64_t widths[2][TSR_MAX_NDIM] = {{0}};
    widths[1][axis] = second.extent[axis];
    note(c, pads ? tsr_pad(out.tensor, a.tensor, widths[0], widths[1], tsr_number_int(1))
                 : tsr_concatenate(out.tensor, TSR_TENSORS(a.tensor, b.tensor), axis));
    assign(c, &out, values, pads ? "pad" : "concatenate", &a, pads ? NULL : &b);
}

/* Which of -0 and 0 is their maximum depends on the order, as in NumPy. Adding 0 leaves only the second. */
static mirror without_negative_zeros(chain *c, mirror a)
{
    bool has_zero = false;
    for (int64_t i = 0; i < a.count; i++) has_zero |= *a.element[i] == 0;
    if (!has_zero) return a;
    const mirror sum = temporary(c, c->dtype, a.shape);
    tsr_tensor *zero = NULL;
    note(c, tsr_tensor_constant(a.tensor, tsr_number_int(0), &zero));
    note(c, tsr_add(sum.tensor, a.tensor, test_own(zero)));
    for (int64_t i = 0; i < a.count; i++) *sum.element[i] = *a.element[i];
    return sum;
}

/* Floats take the maximum, because the rounding of their sums may depend on the layout. */
static void fold_step(chain *c, test_shape shape)
{
    const int axis = pick(c, 0, shape.ndim);
    test_shape longer = {.ndim = shape.ndim + 1};
    for (int i = 0; i < longer.ndim; i++)
        longer.extent[i] = i == axis ? pick(c, 1, MOST_EXTENT) : shape.extent[i - (i > axis)];
    const bool sums = test_kind(c->dtype) != 'f';
    const mirror a = sums ? operand(c, longer) : without_negative_zeros(c, operand(c, longer));
    const mirror out = destination(c, shape);
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; i < a.count; i++) {
        int64_t index[TSR_MAX_NDIM];
        test_unravel(&longer, i, index);
        const bool is_first = index[axis] == 0;
        for (int j = axis; j < shape.ndim; j++) index[j] = index[j + 1];
        test_value *value = &values->at[test_ravel(&shape, index)];
        *value = is_first ? *a.element[i] : (sums ? test_add : test_maximum)(c->dtype, *value, *a.element[i]);
    }
    note(c, (sums ? tsr_sum : tsr_max)(out.tensor, a.tensor, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(axis))));
    assign(c, &out, values, "fold", &a, NULL);
}

static void matmul_step(chain *c, test_shape shape)
{
    const int64_t inner = pick(c, 0, MOST_EXTENT);
    const int64_t columns = shape.extent[1];
    const mirror a = operand(c, TEST_SHAPE(shape.extent[0], inner));
    const mirror b = operand(c, TEST_SHAPE(inner, columns));
    const int variables = c->count;
    const mirror out = destination(c, shape);
    const int beta = c->count == variables ? pick(c, 0, 2) : 0;
    test_array *values = test_array_zeros(c->dtype, shape);
    for (int64_t i = 0; columns > 0 && i < out.count; i++) {
        values->at[i] = test_multiply(c->dtype, beta, *out.element[i]);
        for (int64_t k = 0; k < inner; k++) {
            const test_value term =
                test_multiply(c->dtype, *a.element[i / columns * inner + k], *b.element[k * columns + i % columns]);
            values->at[i] = test_add(c->dtype, values->at[i], term);
        }
    }
    note(c,
         tsr_matmul(out.tensor, a.tensor, b.tensor, TSR_OPTIONS(tsr_contract_options, .beta = tsr_number_int(beta))));
    assign(c, &out, values, "matmul", &a, &b);
}

static void step(chain *c, test_shape shape)
{
    const int which = pick(c, 0, 11);
    if (which == 0)
        where_step(c, shape);
    else if (which == 1)
        reshape_step(c, shape);
    else if (which == 2)
        roll_step(c, shape);
    else if (which == 3 && shape.ndim > 0)
        join_step(c, shape);
    else if (which == 4 || which == 5)
        fold_step(c, shape);
    else if (which <= 8 && shape.ndim == 2 && test_kind(c->dtype) != 'f')
        matmul_step(c, shape);
    else
        binary_step(c, shape);
}

static test_shape some_shape(chain *c)
{
    if (pick(c, 0, 3) == 0) return some_variable(c)->shape;
    test_shape shape = {.ndim = pick(c, 0, MOST_NDIM)};
    for (int axis = 0; axis < shape.ndim; axis++) shape.extent[axis] = pick(c, 0, 19) ? pick(c, 1, MOST_EXTENT) : 0;
    return shape;
}

/* Add the last variables into the caller's tensors, so that a wrong temporary shows. */
static void last_steps(chain *c)
{
    for (int v = c->count - 1; v >= TENSORS && v >= c->count - 2; v--) {
        const mirror *a = &c->variables[v];
        const mirror *into = &c->variables[v % TENSORS];
        const cut k = choose_cut(c, &into->shape, &a->shape, false);
        if (k.followed_count != a->shape.ndim) continue;
        const mirror out = view_of(c, into, a->shape, &k);
        test_array *values = test_array_zeros(c->dtype, a->shape);
        for (int64_t i = 0; i < out.count; i++)
            values->at[i] = arithmetic(c->dtype, 0, *out.element[i], *a->element[i]);
        note(c, tsr_add(out.tensor, out.tensor, a->tensor));
        assign(c, &out, values, "add", &out, a);
    }
}

/* Floats use all their bits, so that any change of rounding shows. */
static test_array *some_array(chain *c, test_shape shape)
{
    test_array *array = test_array_random(c->dtype, shape, &c->random, -9, 9);
    for (int64_t i = 0; i < array->count && test_kind(c->dtype) == 'f'; i++)
        array->at[i] = test_round(c->dtype, 4 * test_random_real(&c->random) - 2);
    return array;
}

/* Check the caller's tensors against the reference, and return their values in `results`. */
static void run_chain(uint64_t seed, int mode, bool prints, const test_array **results)
{
    static const tsr_dtype dtypes[] = {TSR_INT32, TSR_FLOAT64, TSR_INT64, TSR_FLOAT32, TSR_UINT8, TSR_FLOAT16};
    chain c = {.random = {seed}, .dtype = dtypes[seed % TEST_COUNT(dtypes)], .prints = prints};
    test_array *arrays[TENSORS];
    test_shape shape = {.ndim = pick(&c, 2, MOST_NDIM)};
    for (; c.count < TENSORS; c.count++) {
        const bool changes = c.count == 0 || pick(&c, 0, 2) == 0;
        for (int axis = 0; changes && axis < shape.ndim; axis++) shape.extent[axis] = pick(&c, MOST_EXTENT, 7);
        arrays[c.count] = some_array(&c, shape);
        c.variables[c.count] = whole(test_tensor_anywhere(arrays[c.count], &c.random), arrays[c.count], c.count);
    }
    if (mode != DIRECT) check_ok(tsr_plan_begin(test_context(), &c.plan));
    for (int i = 0; i < STEPS; i++) {
        if (pick(&c, 0, 3) == 0) shape = some_shape(&c);
        step(&c, shape);
    }
    last_steps(&c);
    if (c.plan) {
        note(&c, tsr_plan_end(c.plan));
        note(&c, tsr_plan_optimize(c.plan, (tsr_optimization)mode));
        note(&c, tsr_plan_run(c.plan));
        tsr_plan_release(c.plan);
    }
    check_that(c.status == TSR_OK, "seed %" PRIu64 ", mode %d: a call failed", seed, mode);
    for (int v = 0; v < TENSORS; v++) {
        char name[64];
        snprintf(name, sizeof name, "seed %" PRIu64 ", mode %d, v%d", seed, mode, v);
        results[v] = test_expect(c.variables[v].tensor, arrays[v], 0, name);
    }
}

/* Both equal the reference, so only the signs of zeros are left to differ. */
static bool same_bits(const test_array *a, const test_array *b)
{
    for (int64_t i = 0; i < a->count; i++)
        if (a->at[i] == 0 && !signbit(creall(a->at[i])) != !signbit(creall(b->at[i]))) return false;
    return true;
}

static void try_seed(uint64_t seed, bool exhaustive, bool prints)
{
    const test_array *fused[TENSORS];
    run_chain(seed, TSR_OPTIMIZE_ALL, prints, fused);
    const int modes[] = {TSR_OPTIMIZE_NONE, TSR_OPTIMIZE_REUSE, DIRECT};
    for (int i = 0; i < (exhaustive ? TEST_COUNT(modes) : 1); i++) {
        const test_array *unfused[TENSORS];
        run_chain(seed, modes[i], false, unfused);
        for (int v = 0; v < TENSORS; v++)
            check_that(same_bits(fused[v], unfused[v]), "seed %" PRIu64 ", mode %d: v%d differs from the fused one",
                       seed, modes[i], v);
    }
    test_release_all();
}

static void chains_match_the_reference_fused_or_not(void **state)
{
    (void)state;
    const char *chosen = getenv("TESSERA_TEST_SEED");
    if (chosen) {
        try_seed(strtoull(chosen, NULL, 10), true, true);
        return;
    }
    const bool native = test_is_native();
    const int seeds = (native ? 60 : 1) * (test_is_full() ? 30 : 1);
    for (int i = 0; i < seeds; i++) try_seed((uint64_t)test_ranks() * 100000 + (uint64_t)i, native, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(chains_match_the_reference_fused_or_not)};
    return test_ranks_main("property", tests, TEST_COUNT(tests));
}
