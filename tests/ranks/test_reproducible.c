/* Reproducible sums, bit for bit against Shewchuk's exact partial sums, which share no method with the library's. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "tests/support/ranks.h"

enum { MOST_TERMS = 1 << 17, MOST_PARTIALS = 256 };
static double terms[MOST_TERMS], got[MOST_TERMS];

/* Doubles that do not overlap, smallest first, whose exact sum is that of all that was added. */
typedef struct partials {
    int count;
    double at[MOST_PARTIALS];
} partials;

static void add_exactly(partials *sum, double x)
{
    int kept = 0;
    for (int i = 0; i < sum->count; i++) {
        const double y = sum->at[i], total = x + y, from_y = total - x, error = (x - (total - from_y)) + (y - from_y);
        if (error != 0) sum->at[kept++] = error;
        x = total;
    }
    if (x != 0) sum->at[kept++] = x;
    sum->count = kept;
}

/* The sign of sum / divisor less (a + b) / 2. */
static int side_of_middle(partials sum, int divisor, double a, double b)
{
    for (int i = 0; i < sum.count; i++) sum.at[i] *= 2;
    for (int bit = 0; divisor >> bit; bit++) {
        if (!(divisor >> bit & 1)) continue;
        add_exactly(&sum, -ldexp(a, bit));
        add_exactly(&sum, -ldexp(b, bit));
    }
    return sum.count == 0 ? 0 : sum.at[sum.count - 1] > 0 ? 1 : -1;
}

/* Whether `result` is the float nearest to sum / divisor, and in a tie the even one. */
static bool is_nearest_quotient(const partials *sum, int divisor, double result, bool is_single)
{
    const double below = is_single ? nextafterf((float)result, -INFINITY) : nextafter(result, -INFINITY);
    const double above = is_single ? nextafterf((float)result, INFINITY) : nextafter(result, INFINITY);
    const int low = side_of_middle(*sum, divisor, below, result), high = side_of_middle(*sum, divisor, result, above);
    const bool is_even = fmod(result / fmax(above - result, result - below), 2) == 0;
    return isfinite(result) && low >= 0 && high <= 0 && (is_even || (low > 0 && high < 0));
}

static bool is_nearest(const partials *sum, double result, bool is_single)
{
    return is_nearest_quotient(sum, 1, result, is_single);
}

static tsr_context *open_context(int threads)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = threads, .reproducible = 1),
                                &ctx));
    return ctx;
}

/* Run a program on `x`, which is `terms`, and put its `y` into `got`. Both are float64. */
static void evaluate(tsr_context *ctx, const char *text, const tsr_layout *layout)
{
    tsr_tensor *x = NULL, *y = NULL;
    tsr_plan *plan = NULL;
    check_ok(tsr_tensor_create_in(ctx, TSR_FLOAT64, layout, &x));
    check_ok(tsr_tensor_set(x, TSR_ROW_MAJOR, terms));
    check_ok(tsr_plan_create(ctx, text, &plan));
    check_ok(tsr_plan_bind(plan, "x", x));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "y", &y));
    check_ok(tsr_tensor_get(y, TSR_ROW_MAJOR, got));
    tsr_tensor_release(y);
    tsr_tensor_release(x);
    tsr_plan_release(plan);
}

static double evaluate_vector(tsr_context *ctx, const char *text, int64_t count)
{
    tsr_layout *layout = NULL;
    check_ok(tsr_layout_create(ctx, TSR_SHAPE(count), NULL, TSR_ROW_MAJOR, &layout));
    evaluate(ctx, text, layout);
    tsr_layout_release(layout);
    return got[0];
}

/* Terms of either sign, from 2^least up to 2^most. If they `cancel`, the last third undoes the first. */
static void draw_terms(test_random *random, int count, int least, int most, bool cancel)
{
    for (int i = 0; i < count; i++)
        terms[i] = ldexp(2 * test_random_real(random) - 1, (int)test_random_int(random, least, most));
    for (int i = 0; cancel && i < count / 3; i++) terms[count - 1 - i] = -terms[i];
    for (int i = count / 3; cancel && i < count - count / 3; i++) terms[i] = ldexp(terms[i], -60);
}

static void whole_sums_are_correctly_rounded(void **state)
{
    (void)state;
    const int ranges[][2] = {{0, 0},      {-20, 20},      {-40, 40},  {-60, 60},   {-100, 100}, {-160, 160},
                             {-999, 999}, {-1074, -1000}, {940, 999}, {980, 1012}, {-150, -120}};
    test_random random = {1};
    for (int threads = 1; threads <= 3; threads += 2) {
        tsr_context *ctx = open_context(threads);
        for (int i = 0; i < 2 * TEST_COUNT(ranges); i++) {
            const int count = i % 3 ? (threads == 1 ? 5003 : 20011) : MOST_TERMS - 1, *range = ranges[i / 2];
            draw_terms(&random, count, range[0], range[1], i % 2);
            if (i % 4 == 3) memset(terms + 1000, 0, 3000 * sizeof *terms);
            partials wide = {0}, narrow = {0};
            for (int j = 0; j < count; j++) add_exactly(&wide, terms[j]);
            check_that(is_nearest(&wide, evaluate_vector(ctx, "y = sum(x)", count), false), "float64, case %d", i);
            if (range[1] > 100 || range[1] < -130) continue;
            for (int j = 0; j < count; j++) add_exactly(&narrow, (float)terms[j]);
            const double result = evaluate_vector(ctx, "y = sum(x.astype(float32)).astype(float64)", count);
            check_that(is_nearest(&narrow, result, true), "float32, case %d", i);
        }
        tsr_context_release(ctx);
    }
}

/* All terms but one are as large as their exponent allows, and of one sign, so running sums get as full as they can.
 * The small one moves the slices' edges past them a bit at a time, and the counts leave every length of tail. */
static void the_fullest_slices_are_exact(void **state)
{
    (void)state;
    tsr_context *ctx = open_context(1);
    for (int i = 0; i < 96; i++) {
        const int span = i / 2, count = 1024 * test_ranks() + span;
        const double sign = i % 2 ? -1 : 1;
        partials sum = {0};
        for (int j = 0; j < count; j++) {
            terms[j] = ldexp(sign * nextafter(1, 0), j == 0 ? -span : 0);
            add_exactly(&sum, terms[j]);
        }
        const char *text = span % 2 ? "y = sum(x)" : "y = imag(sum(x * 1j + 3))";
        check_that(is_nearest(&sum, evaluate_vector(ctx, text, count), false), "case %d", i);
    }
    tsr_context_release(ctx);
}

/* The smallest bits decide the result: in a tie, or after all else cancels. */
static void the_smallest_terms_count_where_they_matter(void **state)
{
    (void)state;
    enum { LONG = 40001 };
    const double half = DBL_EPSILON / 2;
    const struct {
        double first, second, filler, sum;
    } cases[] = {{1, half, 0x1p-900, 1 + DBL_EPSILON},
                 {1, half, -0x1p-900, 1},
                 {1 + DBL_EPSILON, half, -DBL_TRUE_MIN, 1 + DBL_EPSILON},
                 {1, 0.25, 0x1p-900, 1.25},
                 {0x1p1015, -0x1p1015, 0x1p-900, (LONG - 2) * 0x1p-900},
                 {0x1p1000, -0x1p1000, DBL_TRUE_MIN, (LONG - 2) * DBL_TRUE_MIN},
                 {0x1p200, -0x1p200, -3, -3.0 * (LONG - 2)}};
    const char *const programs[] = {"y = sum(x)", "y = imag(sum(x * 1j + 1))", "y = sum(stack([x * 0, x]), 1)[1]"};
    for (int threads = 1; threads <= 3; threads += 2) {
        tsr_context *ctx = open_context(threads);
        for (int i = 0; i < TEST_COUNT(cases) * TEST_COUNT(programs); i++) {
            const int which = i % TEST_COUNT(cases);
            for (int j = 0; j < LONG; j++) terms[j] = cases[which].filler;
            terms[1] = cases[which].first;
            terms[LONG - 2] = cases[which].second;
            const double sum = evaluate_vector(ctx, programs[i / TEST_COUNT(cases)], LONG);
            check_that(sum == cases[which].sum, "case %d gives %a", i, sum);
        }
        for (int j = 0; j < LONG; j++) terms[j] = j == 0 ? 0x1p100 : j == 1 ? 0x1p76 : 0x1p-140;
        check_true(evaluate_vector(ctx, "y = sum(x.astype(float32)).astype(float64)", LONG) == 0x1p100 + 0x1p77);
        tsr_context_release(ctx);
    }
}

/* The collectives of some sums, in which `second` decides whether the tiny terms matter. */
static uint64_t collectives_of_sums(tsr_context *ctx, double second, int runs)
{
    enum { LONG = 20001 };
    for (int j = 0; j < LONG; j++) terms[j] = j == 0 ? 1 : j == 1 ? second : 0x1p-900;
    const uint64_t before = tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_COLLECTIVES);
    for (int run = 0; run < runs; run++)
        check_true(evaluate_vector(ctx, "y = sum(x)", LONG) == 1 + fmax(second, DBL_EPSILON));
    return tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_COLLECTIVES) - before;
}

static void a_tie_takes_no_more_collectives_than_another_sum(void **state)
{
    (void)state;
    const double clear = 0.25, tie = DBL_EPSILON / 2;
    tsr_context *ctx = open_context(1);
    collectives_of_sums(ctx, clear, 1);
    const uint64_t usual = collectives_of_sums(ctx, clear, 1);
    check_equal(collectives_of_sums(ctx, tie, 3), 3 * usual);
    tsr_context_release(ctx);
}

/* Terms of all sizes cancel in pairs, and leave those that fill one bin many times over, zeros and subnormals. */
static void sums_of_terms_of_all_sizes_are_exact(void **state)
{
    (void)state;
    enum { SETS = MOST_TERMS / 4 - 1, LONG = 4 * SETS + 1 };
    const char *const programs[] = {"y = sum(x)", "y = imag(sum(x.astype(complex128) * 1j))",
                                    "y = sum(x.astype(float32)).astype(float64)",
                                    "y = real(sum(x.astype(complex64))).astype(float64)"};
    tsr_context *ctx = open_context(2);
    test_random random = {3};
    for (int i = 0; i < 4 * TEST_COUNT(programs); i++) {
        const bool is_single = i / 4 >= 2;
        const double tiny = is_single ? FLT_TRUE_MIN : DBL_TRUE_MIN, left[] = {1.75, -1.75, 3 * tiny, -3 * tiny};
        draw_terms(&random, LONG, is_single ? -149 : -1074, is_single ? 127 : 1023, false);
        for (int64_t j = 0; j < SETS; j++) {
            terms[LONG - 1 - 2 * j] = -terms[2 * j];
            terms[2 * j + 1] = left[i % 4];
            terms[LONG - 2 - 2 * j] = j % 2 ? 0.0 : -0.0;
        }
        terms[LONG / 2] = 0;
        const double sum = evaluate_vector(ctx, programs[i / 4], LONG);
        check_that(sum == SETS * left[i % 4], "case %d gives %a", i, sum);
    }
    tsr_context_release(ctx);
}

/* In each row, the terms of a lane have one size and sign, so that its running sum gets as full as it can. Those of
 * other lanes cancel them, and only some subnormals remain. */
static void float32_of_each_exponent_is_exact(void **state)
{
    (void)state;
    enum { LONG = 4096, SIZES = MOST_TERMS / LONG, EXPONENTS = 277 };
    const double leading[] = {1, -1, 2 - FLT_EPSILON, -2 + FLT_EPSILON};
    tsr_context *ctx = open_context(1);
    tsr_layout *layout = NULL;
    check_ok(tsr_layout_create(ctx, TSR_SHAPE(SIZES, LONG), (int[]){TSR_SPLIT, TSR_WHOLE}, TSR_ROW_MAJOR, &layout));
    for (int first = 0; first < 4 * EXPONENTS; first += SIZES) {
        for (int j = 0; j < MOST_TERMS; j++) {
            const int which = first + j / LONG;
            const double term = ldexp(leading[which % 4], which / 4 % EXPONENTS - 149);
            terms[j] = j % 32 < 16 ? term : -term;
            if (j % 1024 == 15 || j % 1024 == 31) terms[j] = FLT_TRUE_MIN;
        }
        const bool is_complex = first / SIZES % 3 == 0;
        evaluate(ctx,
                 is_complex ? "y = real(x.astype(complex64).sum(1)).astype(float64)"
                            : "y = x.astype(float32).sum(1).astype(float64)",
                 layout);
        for (int row = 0; row < SIZES; row++)
            check_that(got[row] == 8 * (double)FLT_TRUE_MIN, "case %d gives %a", first + row, got[row]);
    }
    tsr_layout_release(layout);
    tsr_context_release(ctx);
}

enum { PATTERN = 64 };

/* The bits of the sum of a pattern of terms, repeated. Each rank takes all of them. */
static uint32_t sum_of_repeats(const float *pattern, int64_t repeats)
{
    tsr_context *ctx = NULL;
    tsr_tensor *row = NULL, *rows = NULL, *sum = NULL;
    uint32_t bits = 0;
    check_ok(
        tsr_context_create(MPI_COMM_SELF, TSR_OPTIONS(tsr_context_options, .threads = 1, .reproducible = 1), &ctx));
    check_ok(tsr_tensor_from_array(ctx, TSR_FLOAT32, TSR_SHAPE(PATTERN), TSR_ROW_MAJOR, pattern, &row));
    check_ok(tsr_tensor_broadcast_to(row, TSR_SHAPE(repeats, PATTERN), &rows));
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT32, 0, NULL, &sum));
    check_ok(tsr_sum(sum, rows, NULL));
    check_ok(tsr_tensor_get(sum, TSR_ROW_MAJOR, &bits));
    tsr_tensor *made[] = {row, rows, sum};
    for (int i = 0; i < TEST_COUNT(made); i++) tsr_tensor_release(made[i]);
    tsr_context_release(ctx);
    return bits;
}

/* The largest floats cancel, and so do all but the lowest bits of the others. */
static void millions_of_float32_of_all_sizes_are_exact(void **state)
{
    (void)state;
    enum { REPEATS = 1 << 17, HALF = PATTERN / 2 };
    float pattern[PATTERN] = {FLT_MAX, -FLT_MAX};
    for (int j = 0; j < HALF; j++) {
        if (j > 1) pattern[j] = nextafterf(j % 2 ? -2 : 2, 0);
        pattern[HALF + j] = j % 2 ? -0x1p-15F : nextafterf(0x1p-15F, 1);
    }
    check_equal(sum_of_repeats(pattern, REPEATS), (uint32_t)(127 - 15 - 23 + 4 + 17) << 23);
}

/* Terms of each exponent overflow their bins in both directions, and leave only the subnormals between them. */
static void bins_of_float64_pass_on_their_overflows(void **state)
{
    (void)state;
    enum { LONG = 1 << 14, SIZES = MOST_TERMS / LONG };
    tsr_context *ctx = open_context(1);
    tsr_layout *layout = NULL;
    check_ok(tsr_layout_create(ctx, TSR_SHAPE(SIZES, LONG), (int[]){TSR_SPLIT, TSR_WHOLE}, TSR_ROW_MAJOR, &layout));
    const int firsts[] = {-1026, -1018, -4, 1016};
    for (int i = 0; i < 2 * TEST_COUNT(firsts); i++) {
        for (int j = 0; j < MOST_TERMS; j++) {
            const double term = ldexp(nextafter(2, 0), firsts[i / 2] + j / LONG);
            terms[j] = j % 128 < 2 ? DBL_TRUE_MIN : j % 2 ? -term : term;
        }
        evaluate(ctx, i % 2 ? "y = real(x.astype(complex128).sum(1))" : "y = x.sum(1)", layout);
        for (int row = 0; row < SIZES; row++)
            check_that(got[row] == 256 * DBL_TRUE_MIN, "row %d of case %d gives %a", row, i, got[row]);
    }
    tsr_layout_release(layout);
    tsr_context_release(ctx);
}

static void subnormals_count_where_the_host_flushes_them(void **state)
{
    (void)state;
#ifdef __x86_64__
    const float pattern[PATTERN] = {FLT_TRUE_MIN, FLT_MAX, -FLT_MAX, [31] = FLT_TRUE_MIN};
    const unsigned before = _mm_getcsr();
    _mm_setcsr(before | _MM_DENORMALS_ZERO_ON | _MM_FLUSH_ZERO_ON);
    const uint32_t sums[] = {sum_of_repeats(pattern, 10), sum_of_repeats(pattern, 10000)};
    _mm_setcsr(before);
    check_equal(sums[0], 20);
    check_equal(sums[1], 20000);
#else
    skip();
#endif
}

static void the_rounding_mode_of_the_host_changes_no_sum(void **state)
{
    (void)state;
    const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const float patterns[][PATTERN] = {{0x1p100F, 0x1p-100F, -0x1p-101F, -0x1p100F}, {1, 0x1p-100F, -0x1p-101F, -1}};
    for (int i = 0; i < 4 * TEST_COUNT(modes); i++) {
        const int doublings = i / 2 % 2 ? 10 : 4;
        const int before = fegetround();
        fesetround(modes[i / 4]);
        const uint32_t bits = sum_of_repeats(patterns[i % 2], 1 << doublings);
        check_equal(fegetround(), modes[i / 4]);
        fesetround(before);
        check_equal(bits, (uint32_t)(127 - 101 + doublings) << 23);
    }
}

static void long_sums_keep_infinities_and_nans_apart(void **state)
{
    (void)state;
    const double cases[][3] = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, 1, -INFINITY},
                               {INFINITY, -INFINITY, NAN},     {NAN, NAN, NAN},
                               {INFINITY, NAN, NAN},           {1, -NAN, NAN}};
    const char *const programs[] = {"y = sum(x)", "y = sum(x.astype(float32)).astype(float64)"};
    tsr_context *ctx = open_context(1);
    const int places[][2] = {{2000, 2001}, {2000, MOST_TERMS - 1}, {2016, 2017}, {2017, 2048}, {2047, 2048}};
    for (int i = 0; i < 2 * TEST_COUNT(places) * TEST_COUNT(cases); i++) {
        const double *which = cases[i / 2 / TEST_COUNT(places)];
        const int *at = places[i / 2 % TEST_COUNT(places)];
        draw_terms(&(test_random){4}, MOST_TERMS, -100, 100, false);
        terms[at[0]] = which[0];
        terms[at[1]] = which[1];
        const double sum = evaluate_vector(ctx, programs[i % 2], MOST_TERMS);
        check_that(isnan(which[2]) ? isnan(sum) : sum == which[2], "case %d gives %a", i, sum);
    }
    tsr_context_release(ctx);
}

static void edges_are_as_in_one_exact_addition(void **state)
{
    (void)state;
    enum { REPEATS = 1000 };
    const double tiny = DBL_TRUE_MIN, half = DBL_EPSILON / 2;
    const struct {
        double terms[4];
        int repeats;
        double sum;
    } cases[] = {{{1e16, 1, -1e16, 1}, REPEATS, 2000},
                 {{DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX}, REPEATS, 0},
                 {{DBL_MAX, tiny, -DBL_MAX, 0}, REPEATS, REPEATS * tiny},
                 {{-DBL_MAX, 1, 1, 1}, REPEATS, -INFINITY},
                 {{DBL_MAX, 0x1p970, 0, 0}, 1, INFINITY},
                 {{DBL_MAX, 0x1p970, -tiny, 0}, 1, DBL_MAX},
                 {{1, half, 0, 0}, 1, 1},
                 {{-1, -half, -tiny, 0}, 1, -1 - DBL_EPSILON},
                 {{1, half, DBL_EPSILON, 0}, 1, 1 + 2 * DBL_EPSILON},
                 {{-0.0, -0.0, -0.0, -0.0}, REPEATS, 0},
                 {{1, 1, 1, 1}, 0, 0},
                 {{INFINITY, -DBL_MAX, -DBL_MAX, 1}, REPEATS, INFINITY},
                 {{1, 2, 3, -INFINITY}, 1, -INFINITY},
                 {{INFINITY, 1, 1, -INFINITY}, 1, NAN},
                 {{1, -NAN, 1, 1}, REPEATS, NAN}};
    tsr_context *ctx = open_context(1);
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        for (int j = 0; j < 4 * cases[i].repeats; j++) terms[j] = cases[i].terms[j % 4];
        const double sum = evaluate_vector(ctx, "y = sum(x)", (int64_t)4 * cases[i].repeats), want = cases[i].sum;
        check_that((isnan(want) ? isnan(sum) : sum == want) && !signbit(sum) == !signbit(want), "case %d gives %a", i,
                   sum);
    }
    tsr_context_release(ctx);
}

enum { PLANES = 5, ROWS = 2311, COLUMNS = 7, COUNT = PLANES * ROWS * COLUMNS };

/* Check `got` against the sums of `values`, whose axes in the bits of `folded` are summed. */
static void check_axes(const char *text, const double *values, int folded)
{
    const int shape[] = {PLANES, ROWS, COLUMNS};
    int kept[3], summed[3], wrong = 0;
    for (int axis = 0; axis < 3; axis++) {
        kept[axis] = folded >> axis & 1 ? 1 : shape[axis];
        summed[axis] = shape[axis] / kept[axis];
    }
    const int outputs = kept[0] * kept[1] * kept[2];
    for (int output = 0; output < outputs; output++) {
        partials sum = {0};
        for (int i = 0; i < COUNT / outputs; i++) {
            const int plane = output / kept[2] / kept[1] + i / summed[2] / summed[1];
            const int row = output / kept[2] % kept[1] + i / summed[2] % summed[1];
            add_exactly(&sum, values[(plane * ROWS + row) * COLUMNS + output % kept[2] + i % summed[2]]);
        }
        wrong += !is_nearest(&sum, got[output], false);
    }
    check_that(wrong == 0, "%d sums of '%s' are wrong", wrong, text);
}

static void axes_products_and_views_are_exact_in_any_layout(void **state)
{
    (void)state;
    static double squares[COUNT];
    draw_terms(&(test_random){2}, COUNT, -30, 30, false);
    for (int i = 0; i < COUNT; i++) squares[i] = terms[i] * terms[i];
    const struct {
        const char *text;
        const double *values;
        int folded;
    } cases[] = {{"y = sum(x)", terms, 7},
                 {"y = x.sum(axis=0)", terms, 1},
                 {"y = x.sum(axis=1)", terms, 2},
                 {"y = x.sum(axis=(0, 2))", terms, 5},
                 {"y = x.sum(axis=(1, 2))", terms, 6},
                 {"y = roll(x[::-1], 3, axis=1).sum(axis=(0, 1))", terms, 3},
                 {"y = x.T.sum(axis=0).T", terms, 4},
                 {"y = x.sum(axis=1); z = x.max(axis=1); x[...] = 2 * x", terms, 2},
                 {"y = imag((x * (3 + 1j)).sum(axis=1))", terms, 2},
                 {"y = vdot(x, x)", squares, 7},
                 {"v = x.reshape(-1); y = v @ v", squares, 7},
                 {"y = einsum('ijk,ijk->i', x, x)", squares, 6}};
    const int parts[][3] = {{TSR_SPLIT, TSR_SPLIT, TSR_SPLIT},
                            {TSR_SPLIT, TSR_WHOLE, TSR_WHOLE},
                            {TSR_WHOLE, TSR_WHOLE, TSR_WHOLE},
                            {test_ranks() > 1 ? 2 : 1, TSR_WHOLE, test_ranks() > 3 ? 2 : 1}};
    tsr_context *ctx = open_context(2);
    const bool is_native = test_is_native();
    for (int i = 0; i < TEST_COUNT(cases) * TEST_COUNT(parts); i++) {
        const int which = i / TEST_COUNT(parts), cut = i % TEST_COUNT(parts);
        if (!is_native && !test_is_full() && cut != which % TEST_COUNT(parts)) continue;
        tsr_layout *layout = NULL;
        check_ok(tsr_layout_create(ctx, TSR_SHAPE(PLANES, ROWS, COLUMNS), parts[cut],
                                   (cut + which) % 3 ? TSR_ROW_MAJOR : TSR_COLUMN_MAJOR, &layout));
        evaluate(ctx, cases[which].text, layout);
        tsr_layout_release(layout);
        check_axes(cases[which].text, cases[which].values, cases[which].folded);
    }
    tsr_context_release(ctx);
}

static bool is_nearest_mean(const double *of, int count, double result, bool is_single)
{
    partials sum = {0};
    for (int i = 0; i < count; i++) add_exactly(&sum, is_single ? (float)of[i] : of[i]);
    return is_nearest_quotient(&sum, count, result, is_single);
}

static void means_are_rounded_once(void **state)
{
    (void)state;
    enum { MEANS = 600, EACH = 33, LONG = MEANS * EACH };
    const int ranges[][2] = {{0, 8}, {-100, 100}, {-149, -140}, {-1074, -1068}, {-999, 999}};
    test_random random = {8};
    tsr_context *ctx = open_context(2);
    for (int i = 0; i < TEST_COUNT(ranges); i++) {
        draw_terms(&random, LONG, ranges[i][0], ranges[i][1], false);
        for (int is_single = 0; is_single <= (ranges[i][0] >= -149); is_single++) {
            char text[100];
            const char *dtype = is_single ? "float32" : "float64";
            snprintf(text, sizeof text, "y = mean(x.reshape(-1, %d), 1, dtype=%s).astype(float64)", EACH, dtype);
            evaluate_vector(ctx, text, LONG);
            for (int64_t row = 0; row < MEANS; row++)
                check_that(is_nearest_mean(terms + row * EACH, EACH, got[row], is_single), "%s, range %d", text, i);
            snprintf(text, sizeof text, "y = mean(x, dtype=%s).astype(float64)", dtype);
            check_that(is_nearest_mean(terms, LONG, evaluate_vector(ctx, text, LONG), is_single), "%s, range %d", text,
                       i);
        }
    }
    const struct {
        double terms[4], mean;
    } cases[] = {{{DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX}, DBL_MAX},
                 {{0x1p-1073}, 0},
                 {{0x3p-1074}, 0x1p-1074},
                 {{-0x6p-1074}, -0x2p-1074},
                 {{4, 0x1p-51}, 1},
                 {{4, 0x1p-51, 0x1p-1074}, 1 + 0x1p-52},
                 {{1, -INFINITY}, -INFINITY}};
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        memcpy(terms, cases[i].terms, sizeof cases[i].terms);
        check_that(evaluate_vector(ctx, "y = mean(x)", 4) == cases[i].mean, "case %d gives %a", i, got[0]);
    }
    check_true(isnan(evaluate_vector(ctx, "y = mean(x)", 0)));
    tsr_context_release(ctx);
}

/* Through the C calls, on unlike ranks. */
static void a_long_sum_on_mixed_devices_is_exact(void **state)
{
    (void)state;
    enum { REPEATS = 1100001 };
    tsr_context *ctx = NULL;
    tsr_tensor *row = NULL, *rows = NULL, *sum = NULL;
    double value = 0;
    check_ok(tsr_context_create(MPI_COMM_WORLD,
                                TSR_OPTIONS(tsr_context_options, .device = test_rank() % 2 ? "native" : NULL,
                                            .threads = 1 + test_rank() % 3, .reproducible = 1),
                                &ctx));
    check_ok(tsr_tensor_from_array(ctx, TSR_FLOAT64, TSR_SHAPE(3), TSR_ROW_MAJOR, (double[]){1e30, 1, -1e30}, &row));
    check_ok(tsr_tensor_broadcast_to(row, TSR_SHAPE(REPEATS, 3), &rows));
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, 0, NULL, &sum));
    check_ok(tsr_sum(sum, rows, NULL));
    check_ok(tsr_tensor_item(sum, TSR_FLOAT64, &value));
    check_true(value == REPEATS);
    check_ok(tsr_tensor_set(row, TSR_ROW_MAJOR, (double[]){DBL_MAX, DBL_MAX, DBL_MAX}));
    check_ok(tsr_mean(sum, row, NULL));
    check_ok(tsr_tensor_item(sum, TSR_FLOAT64, &value));
    check_true(value == DBL_MAX);
    tsr_tensor *made[] = {row, rows, sum};
    for (int i = 0; i < TEST_COUNT(made); i++) tsr_tensor_release(made[i]);
    tsr_context_release(ctx);
    if (test_ranks() > 1)
        check_error(tsr_context_create(MPI_COMM_WORLD,
                                       TSR_OPTIONS(tsr_context_options, .reproducible = test_rank() == 1), &ctx),
                    TSR_ERR_MISMATCH, "rank 1 has tsr_context_create with reproducible = 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_sums_are_correctly_rounded),
        cmocka_unit_test(the_fullest_slices_are_exact),
        cmocka_unit_test(the_smallest_terms_count_where_they_matter),
        cmocka_unit_test(a_tie_takes_no_more_collectives_than_another_sum),
        cmocka_unit_test(sums_of_terms_of_all_sizes_are_exact),
        cmocka_unit_test(float32_of_each_exponent_is_exact),
        cmocka_unit_test(millions_of_float32_of_all_sizes_are_exact),
        cmocka_unit_test(bins_of_float64_pass_on_their_overflows),
        cmocka_unit_test(subnormals_count_where_the_host_flushes_them),
        cmocka_unit_test(the_rounding_mode_of_the_host_changes_no_sum),
        cmocka_unit_test(long_sums_keep_infinities_and_nans_apart),
        cmocka_unit_test(edges_are_as_in_one_exact_addition),
        cmocka_unit_test(axes_products_and_views_are_exact_in_any_layout),
        cmocka_unit_test(means_are_rounded_once),
        cmocka_unit_test(a_long_sum_on_mixed_devices_is_exact),
    };
    return test_ranks_main("reproducible", tests, TEST_COUNT(tests));
}
