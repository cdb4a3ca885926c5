/* Rank-local contractions through the backend table, on every kind of device that is present.
 * Elements are small whole numbers, so every order of summation must give the reference exactly. */
#include <complex.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "backends/common/packed.h"
#include "src/base/error.h"
#include "src/device/device.h"
#include "src/device/routine.h"
#include "tests/support/kinds.h"

enum { TENSORS = 3, MAX_INDICES = 12, C = 2 };

/* As for einsum, with extents in the order of the letters from 'a'. */
typedef struct problem {
    char letters[TENSORS][MAX_INDICES + 1];
    int64_t extent[MAX_INDICES];
    tsr_dtype dtype;
    bool irregular; /* with gaps, reversed and broadcast axes */
} problem;

typedef struct operand {
    int64_t stride[MAX_INDICES], offset, count;
    double complex *values;
} operand;

typedef struct trial {
    problem problem;
    test_random random;
    operand tensor[TENSORS];
    tsr_contraction contraction;
    bool is_gram; /* B is the memory of a, with the index 'b' where a has 'a'. */
    double complex alpha, beta;
    size_t packing_bytes; /* if not 0, it runs in permuted pieces of at most this size */
} trial;

static bool is_complex(tsr_dtype dtype)
{
    return tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX;
}

static double complex small_number(trial *t)
{
    if (t->problem.dtype == TSR_BOOL) return test_random_int(&t->random, 0, 3) == 0;
    const double real = (double)test_random_int(&t->random, -3, 3);
    return is_complex(t->problem.dtype) ? real + (double)test_random_int(&t->random, -3, 3) * I : real;
}

static tsr_element element_of(tsr_dtype dtype, double complex value)
{
    if (tsr_dtype_kind(dtype) & TSR_KINDS_BITS) return tsr_number_cast(tsr_number_int((int64_t)creal(value)), dtype);
    return tsr_number_cast(tsr_number_complex(creal(value), cimag(value)), dtype);
}

static void lay_out(trial *t, int which)
{
    operand *tensor = &t->tensor[which];
    const char *letters = t->problem.letters[which];
    tensor->count = 1;
    for (size_t i = strlen(letters); i-- > 0;) {
        const int index = letters[i] - 'a';
        const int64_t extent = t->problem.extent[index];
        const int64_t oddity = t->problem.irregular ? test_random_int(&t->random, 0, 9) : 9;
        if (oddity == 0 && which != C) continue;
        if (oddity == 1) tensor->count *= 2;
        tensor->stride[index] = oddity == 2 ? -tensor->count : tensor->count;
        if (oddity == 2) tensor->offset += (extent - 1) * tensor->count;
        tensor->count *= extent + (oddity == 3);
    }
    tensor->values = calloc((size_t)tensor->count, sizeof *tensor->values);
    if (!tensor->values) abort();
    for (int64_t i = 0; i < tensor->count; i++) tensor->values[i] = small_number(t);
}

static void describe(trial *t)
{
    tsr_contraction *out = &t->contraction;
    *out = (tsr_contraction){.dtype = t->problem.dtype,
                             .conjugate_a = test_random_int(&t->random, 0, 1),
                             .conjugate_b = test_random_int(&t->random, 0, 1),
                             .a = {0, t->tensor[0].offset},
                             .b = {t->is_gram ? 0 : 1, t->tensor[1].offset},
                             .c = {2, t->tensor[C].offset}};
    for (int index = 0; index < MAX_INDICES && t->problem.extent[index] > 0; index++) {
        const bool in_a = strchr(t->problem.letters[0], 'a' + index);
        const bool in_b = strchr(t->problem.letters[1], 'a' + index);
        tsr_indices *group = in_a ? (in_b ? &out->batch : &out->rows) : &out->columns;
        if (!strchr(t->problem.letters[C], 'a' + index)) group = &out->inner;
        group->at[group->count++] = (tsr_index){t->problem.extent[index], t->tensor[0].stride[index],
                                                t->tensor[1].stride[index], t->tensor[C].stride[index]};
    }
}

static void read_b_from_a(trial *t)
{
    const operand *a = &t->tensor[0];
    operand *b = &t->tensor[1];
    free(b->values);
    *b = *a;
    b->stride[0] = 0;
    b->stride[1] = a->stride[0];
    b->values = malloc((size_t)a->count * sizeof *a->values);
    if (!b->values) abort();
    memcpy(b->values, a->values, (size_t)a->count * sizeof *a->values);
}

static tsr_index position(const tsr_indices *group, int64_t number, tsr_index at)
{
    for (int i = 0; i < group->count; i++) {
        const tsr_index *index = &group->at[i];
        const int64_t step = number % index->extent;
        at = (tsr_index){1, at.a + step * index->a, at.b + step * index->b, at.c + step * index->c};
        number /= index->extent;
    }
    return at;
}

/* Visit each output: to poison it where it must not be read, or to replace it with the right result. */
static void visit_outputs(trial *t, bool poison)
{
    const tsr_contraction *p = &t->contraction;
    const int64_t rows = tsr_indices_size(&p->rows);
    const int64_t columns = tsr_indices_size(&p->columns);
    const int64_t inner = poison ? 0 : tsr_indices_size(&p->inner);
    tsr_index *terms = calloc((size_t)inner + 1, sizeof *terms);
    if (!terms) abort();
    for (int64_t k = 0; k < inner; k++) terms[k] = position(&p->inner, k, (tsr_index){0});
    for (int64_t n = 0; n < tsr_indices_size(&p->batch) * rows * columns; n++) {
        tsr_index at = {1, p->a.offset, p->b.offset, p->c.offset};
        at = position(&p->batch, n / rows / columns, position(&p->columns, n / rows, position(&p->rows, n, at)));
        double complex sum = 0;
        for (int64_t k = 0; k < inner; k++) {
            const double complex a = t->tensor[0].values[at.a + terms[k].a];
            const double complex b = t->tensor[1].values[at.b + terms[k].b];
            sum += (p->conjugate_a ? conj(a) : a) * (p->conjugate_b ? conj(b) : b);
        }
        double complex *c = &t->tensor[C].values[at.c];
        *c = poison ? NAN : t->alpha * sum + (t->beta == 0 ? 0 : t->beta * *c);
    }
    free(terms);
}

static tsr_status upload(tsr_device *device, const trial *t, int which, tsr_memory *memory)
{
    const size_t size = tsr_dtype_size(t->problem.dtype);
    const size_t bytes = (size_t)t->tensor[which].count * size;
    memory->offset = 16 * (size_t)which;
    TSR_TRY(device->backend->allocate(device->state, memory->offset + bytes, &memory->base));
    char *host = malloc(bytes);
    if (!host) abort();
    for (size_t i = 0; i * size < bytes; i++)
        memcpy(host + i * size, element_of(t->problem.dtype, t->tensor[which].values[i]).bytes, size);
    const tsr_status status = device->backend->upload(device->state, *memory, host, bytes);
    free(host);
    return status;
}

static bool same_number(tsr_dtype dtype, const void *got, const void *want)
{
    const tsr_number x = tsr_number_from(dtype, got);
    const tsr_number y = tsr_number_from(dtype, want);
    return x.integer == y.integer && x.real == y.real && x.imag == y.imag;
}

/* All of c's memory is compared, so a write into its gaps shows too. */
static tsr_status compare(tsr_device *device, const trial *t, tsr_memory memory)
{
    const tsr_dtype dtype = t->problem.dtype;
    const size_t size = tsr_dtype_size(dtype);
    char *host = malloc((size_t)t->tensor[C].count * size);
    if (!host) abort();
    tsr_status status = device->backend->download(device->state, host, memory, (size_t)t->tensor[C].count * size);
    for (size_t i = 0; i < (size_t)t->tensor[C].count && status == TSR_OK; i++)
        if (!same_number(dtype, host + i * size, element_of(dtype, t->tensor[C].values[i]).bytes))
            status =
                tsr_fail(TSR_ERR_STATE, "%s,%s->%s in %s on %s: element %zu is wrong", t->problem.letters[0],
                         t->problem.letters[1], t->problem.letters[C], tsr_dtype_name(dtype), device->info.kind, i);
    free(host);
    return status;
}

static tsr_status run_packed(tsr_device *device, const trial *t, const tsr_memory *buffers, const tsr_element *alpha,
                             const tsr_element *beta)
{
    const tsr_backend *backend = device->backend;
    tsr_packed *packed = NULL;
    size_t bytes = 0;
    void *scratch = NULL;
    TSR_TRY(tsr_packed_prepare(backend, device->state, &t->contraction, t->packing_bytes, &packed, &bytes));
    assert_in_range(bytes, 1, t->packing_bytes);
    tsr_status status = backend->allocate(device->state, bytes, &scratch);
    if (status == TSR_OK && backend->build) status = backend->build(device->state);
    if (status == TSR_OK) status = tsr_packed_run(packed, buffers, scratch, alpha, beta);
    tsr_packed_release(packed);
    if (scratch) backend->free(device->state, scratch, bytes);
    return status;
}

static tsr_status run_on_device(tsr_device *device, const trial *t, const tsr_memory *buffers)
{
    const tsr_backend *backend = device->backend;
    const tsr_element alpha = element_of(t->problem.dtype, t->alpha);
    const tsr_element beta = element_of(t->problem.dtype, t->beta);
    if (t->packing_bytes > 0) return run_packed(device, t, buffers, &alpha, &beta);
    void *prepared = NULL;
    const tsr_routine *routine = tsr_backend_routine(backend, TSR_ROUTINE_CONTRACTION);
    TSR_TRY(routine->prepare(device->state, &t->contraction, &prepared));
    tsr_status status = backend->build ? backend->build(device->state) : TSR_OK;
    if (status == TSR_OK)
        status = routine->run(device->state, &t->contraction, prepared, buffers, (const tsr_element[]){alpha, beta});
    routine->release(device->state, prepared);
    return status;
}

/* The trial has its problem, and may have `is_gram` and `packing_bytes`. */
static tsr_status try_trial(tsr_device *device, trial t, uint64_t seed)
{
    const problem *given = &t.problem;
    t.random = (test_random){seed};
    for (int which = 0; which < TENSORS; which++) lay_out(&t, which);
    if (t.is_gram) read_b_from_a(&t);
    describe(&t);
    if (t.is_gram && seed % 5) t.contraction.conjugate_a = t.contraction.conjugate_b = false;
    t.alpha = small_number(&t);
    if (t.alpha == 0) t.alpha = 1;
    t.beta = seed % 2 ? small_number(&t) : 0;
    if (t.beta == 0 && tsr_dtype_kind(given->dtype) & TSR_KINDS_INEXACT) visit_outputs(&t, true);

    tsr_memory buffers[TENSORS] = {{0}};
    tsr_status status = TSR_OK;
    for (int which = 0; which < TENSORS && status == TSR_OK; which++)
        status = upload(device, &t, which, &buffers[which]);
    if (status == TSR_OK) status = run_on_device(device, &t, buffers);
    visit_outputs(&t, false);
    if (status == TSR_OK) status = compare(device, &t, buffers[C]);
    for (int which = 0; which < TENSORS; which++) {
        const size_t bytes = buffers[which].offset + (size_t)t.tensor[which].count * tsr_dtype_size(given->dtype);
        if (buffers[which].base) device->backend->free(device->state, buffers[which].base, bytes);
        free(t.tensor[which].values);
    }
    return status;
}

static tsr_status try_problem(tsr_device *device, const problem *given, uint64_t seed)
{
    return try_trial(device, (trial){.problem = *given}, seed);
}

static problem random_problem(test_random *random, tsr_dtype dtype, int64_t most_work)
{
    static const unsigned holders[] = {7, 5, 5, 6, 6, 3, 3}; /* bits for a, b and c */
    static const int64_t longest[] = {3, 9, 40, 150};
    problem p = {.dtype = dtype, .irregular = test_random_int(random, 0, 1)};
    const int count = (int)test_random_int(random, 0, 7);
    for (int index = 0; index < count; index++) {
        const int64_t extent = test_random_int(random, 1, longest[test_random_int(random, 0, 3)]);
        p.extent[index] = extent < most_work ? extent : most_work;
        most_work /= p.extent[index];
        const unsigned held = holders[test_random_int(random, 0, TEST_COUNT(holders) - 1)];
        for (int which = 0; which < TENSORS; which++) {
            if (!(held >> which & 1)) continue;
            const size_t length = strlen(p.letters[which]);
            const int64_t at = test_random_int(random, 0, (int64_t)length);
            p.letters[which][length] = p.letters[which][at];
            p.letters[which][at] = (char)('a' + index);
        }
    }
    return p;
}

static tsr_device *open_device(const char *kind, int threads)
{
    tsr_device *device = NULL;
    if (tsr_device_open_with(kind, &(tsr_backend_setup){.threads = threads}, &device) == TSR_OK) return device;
    assert_string_not_equal(kind, "native");
    print_message("no %s device: %s\n", kind, tsr_error_message());
    skip();
    abort(); /* CMocka does not declare that skip() never returns. */
}

static const tsr_dtype INEXACT[] = {TSR_FLOAT64, TSR_COMPLEX64, TSR_FLOAT32, TSR_COMPLEX128};

/* A device that compiles kernels gets few dtypes, unless the run is a full one. */
static int inexact_count(const tsr_device *device)
{
    return device->backend->is_host || device->info.is_gpu || test_is_full() ? TEST_COUNT(INEXACT) : 2;
}

static void random_contractions_match_the_reference(void **state)
{
    tsr_device *device = open_device(*state, 3);
    test_random random = {1};
    const int trials = test_is_full() ? 3000 : 300;
    for (int i = 0; i < trials; i++) {
        const problem p = random_problem(&random, INEXACT[i / 2 % inexact_count(device)], i % 5 ? 4000 : 100000);
        check_ok(try_problem(device, &p, (uint64_t)i));
    }
    tsr_device_close(device);
}

/* Each is large enough for several tiles and threads. */
static const problem LARGE[] = {
    {{"ac", "cb", "ab"}, {150, 131, 70}, TSR_FLOAT64, false},
    {{"ca", "bc", "ba"}, {67, 150, 140}, TSR_FLOAT64, false},
    {{"ac", "cb", "ab"}, {5, 3, 40001}, TSR_FLOAT64, false},
    {{"a", "a", ""}, {200003}, TSR_FLOAT64, false},
    {{"ab", "b", "a"}, {701, 300}, TSR_FLOAT64, false},
    {{"dac", "dcb", "dab"}, {3, 2, 4, 9001}, TSR_FLOAT64, false},
    {{"dac", "dbc", "dab"}, {33, 20, 17, 70}, TSR_FLOAT64, false},
    {{"acb", "dc", "dba"}, {45, 50, 41, 12}, TSR_FLOAT64, false},
    {{"fbea", "ecfd", "dcba"}, {11, 12, 9, 13, 10, 11}, TSR_FLOAT64, false},
    {{"aecd", "bdfe", "fbca"}, {6, 10, 14, 24, 48, 5}, TSR_FLOAT64, false},
    {{"agfe", "cbdg", "dfecba"}, {9, 5, 6, 5, 10, 4, 12}, TSR_FLOAT64, false},
};

static void large_contractions_match_the_reference(void **state)
{
    tsr_device *device = open_device(*state, 3);
    for (int i = 0; i < TEST_COUNT(LARGE); i++)
        for (int variant = 0; variant < 3; variant++) {
            problem p = LARGE[i];
            p.dtype = INEXACT[variant == 0 ? 0 : (i + variant) % inexact_count(device)];
            p.irregular = variant == 2;
            check_ok(try_problem(device, &p, (uint64_t)i * 3 + (uint64_t)variant));
        }
    tsr_device_close(device);
}

static void shuffle(test_random *random, char *letters)
{
    for (int64_t i = (int64_t)strlen(letters) - 1; i > 0; i--) {
        const int64_t other = test_random_int(random, 0, i);
        const char letter = letters[i];
        letters[i] = letters[other];
        letters[other] = letter;
    }
}

/* One index is long, and the others end anywhere in a vector or a block of rows. */
static void thin_products_match_the_reference(void **state)
{
    static const char *const forms[][TENSORS] = {{"dac", "dcb", "dab"}, {"dac", "dbc", "dab"}, {"dca", "dcb", "dab"}};
    static const int64_t most_short[] = {1, 4, 4, 19, 19, 70};
    tsr_device *devices[] = {open_device(*state, 1), open_device(*state, 3)};
    test_random random = {3};
    for (int i = 0; i < (test_is_full() ? 6000 : 600); i++) {
        problem p = {.dtype = INEXACT[i / 2 % TEST_COUNT(INEXACT)], .irregular = i % 7 == 0};
        const int64_t form = test_random_int(&random, 0, TEST_COUNT(forms) - 1);
        for (int which = 0; which < TENSORS; which++) {
            memcpy(p.letters[which], forms[form][which], sizeof "dac");
            if (i % 3 == 0) shuffle(&random, p.letters[which]);
        }
        for (int index = 0; index < 3; index++)
            p.extent[index] =
                test_random_int(&random, 1, most_short[test_random_int(&random, 0, TEST_COUNT(most_short) - 1)]);
        p.extent[3] = i % 5 ? 1 : 2;
        const int64_t long_index = test_random_int(&random, 0, 3);
        p.extent[long_index] = 1;
        const int64_t most_long = (i % 11 ? 100000 : 1000000) / (p.extent[0] * p.extent[1] * p.extent[2] * p.extent[3]);
        p.extent[long_index] = test_random_int(&random, 1, tsr_min64(most_long + 1, 50000));
        check_ok(try_problem(devices[i / 8 % 2], &p, (uint64_t)i));
    }
    for (int i = 0; i < TEST_COUNT(devices); i++) tsr_device_close(devices[i]);
}

static const problem GRAMS[] = {
    {{"ca", "cb", "ab"}, {131, 131, 70}, TSR_FLOAT64, false},
    {{"ac", "bc", "ba"}, {67, 67, 150}, TSR_FLOAT64, false},
    {{"ca", "cb", "ab"}, {50, 50, 1500}, TSR_FLOAT64, false},
    {{"dca", "dcb", "dab"}, {70, 70, 9, 25}, TSR_FLOAT64, false},
    {{"dac", "dbc", "ab"}, {66, 66, 40, 3}, TSR_FLOAT64, false},
    {{"ca", "cb", "ab"}, {3, 3, 900}, TSR_FLOAT64, false},
};

static void products_with_their_own_transposes_match_the_reference(void **state)
{
    for (int threads = 1; threads <= 3; threads += 2) {
        tsr_device *device = open_device(*state, threads);
        for (int i = 0; i < TEST_COUNT(GRAMS); i++)
            for (int variant = 0; variant < 2 * TEST_COUNT(INEXACT); variant++) {
                trial t = {GRAMS[i], .is_gram = true};
                t.problem.dtype = INEXACT[variant / 2];
                t.problem.irregular = (i + variant) % 3 == 0;
                check_ok(try_trial(device, t, (uint64_t)i * 8 + (uint64_t)variant));
            }
        tsr_device_close(device);
    }
}

/* None is a matrix product as it lies. The limits, in elements, cut the sum, the rows, the batch and nothing. */
static const struct {
    problem problem;
    size_t elements;
} THICK[] = {
    {{{"fbea", "ecfd", "dcba"}, {13, 10, 11, 12, 15, 19}, TSR_FLOAT64, false}, 41000},
    {{{"fbea", "cefd", "dbca"}, {13, 21, 11, 12, 10, 13}, TSR_FLOAT64, false}, 60000},
    {{{"dgac", "bcgd", "agb"}, {129, 130, 11, 12, 1, 1, 3}, TSR_FLOAT64, false}, 53000},
    {{{"dac", "cbd", "ab"}, {131, 128, 13, 10}, TSR_FLOAT64, false}, 1 << 20},
};

static void packed_contractions_match_the_reference(void **state)
{
    tsr_device *device = open_device(*state, 2);
    for (int i = 0; i < TEST_COUNT(THICK); i++)
        for (int variant = 0; variant < 2 * inexact_count(device); variant++) {
            problem p = THICK[i].problem;
            p.dtype = INEXACT[variant / 2];
            p.irregular = (i + variant / 2) % 2;
            const size_t bytes = THICK[i].elements * tsr_dtype_size(p.dtype) * (p.irregular ? 2 : 1);
            check_ok(try_trial(device, (trial){p, .packing_bytes = bytes}, (uint64_t)i * 8 + (uint64_t)variant));
        }
    /* CUDA packs this by its own choice. */
    const problem large = {{"dac", "cbd", "ab"}, {530, 520, 13, 11}, TSR_FLOAT64, false};
    check_ok(try_problem(device, &large, 1));
    tsr_device_close(device);
}

static void integers_wrap_and_bools_saturate(void **state)
{
    tsr_device *device = open_device(*state, 1);
    test_random random = {2};
    const bool all = inexact_count(device) == TEST_COUNT(INEXACT);
    for (int dtype = TSR_BOOL; dtype <= (all ? TSR_UINT64 : TSR_INT8); dtype++) {
        for (int i = 0; i < 10; i++) {
            const problem p = random_problem(&random, dtype, 4000);
            check_ok(try_problem(device, &p, (uint64_t)i));
        }
        check_ok(try_problem(device, &(problem){{"ac", "cb", "ab"}, {70, 40, 300}, dtype, false}, 1));
    }
    tsr_device_close(device);
}

static void *run_engine(void *outcome)
{
    tsr_device *device = NULL;
    tsr_status *status = outcome;
    *status = tsr_device_open_with("native", &(tsr_backend_setup){.threads = 2}, &device);
    for (int i = 0; i < 4 && *status == TSR_OK; i++) *status = try_problem(device, &LARGE[i % 2], (uint64_t)i);
    tsr_device_close(device);
    return NULL;
}

static void two_engines_leave_the_blas_threads_as_they_were(void **state)
{
    (void)state;
    void (*set_threads)(int) = NULL;
    int (*get_threads)(void) = NULL;
    *(void **)&set_threads = dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    *(void **)&get_threads = dlsym(RTLD_DEFAULT, "openblas_get_num_threads");
    set_threads(2);
    const int before = get_threads();
    pthread_t other;
    tsr_status outcomes[2];
    check_equal(pthread_create(&other, NULL, run_engine, &outcomes[0]), 0);
    run_engine(&outcomes[1]);
    check_equal(pthread_join(other, NULL), 0);
    check_equal(outcomes[0], TSR_OK);
    check_equal(outcomes[1], TSR_OK);
    check_equal(get_threads(), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON("native", random_contractions_match_the_reference),
        TEST_ON("native", large_contractions_match_the_reference),
        TEST_ON("native", thin_products_match_the_reference),
        TEST_ON("native", products_with_their_own_transposes_match_the_reference),
        TEST_ON("native", packed_contractions_match_the_reference),
        TEST_ON("native", integers_wrap_and_bools_saturate),
        cmocka_unit_test(two_engines_leave_the_blas_threads_as_they_were),
        TEST_ON("cuda", random_contractions_match_the_reference),
        TEST_ON("cuda", large_contractions_match_the_reference),
        TEST_ON("cuda", packed_contractions_match_the_reference),
        TEST_ON("cuda", integers_wrap_and_bools_saturate),
        TEST_ON("opencl", random_contractions_match_the_reference),
        TEST_ON("opencl", large_contractions_match_the_reference),
        TEST_ON("opencl", integers_wrap_and_bools_saturate),
    };
    return cmocka_run_group_tests_name("local contraction", tests, NULL, NULL);
}
