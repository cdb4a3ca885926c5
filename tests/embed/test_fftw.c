/* Fourier transforms from C, in a host program that uses FFTW itself. */
#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/ranks.h"

enum { SIDE = 64, COUNT = SIDE * SIDE * SIDE };

#define CALL(...) TSR_ARRAY_CALL(test_context(), __VA_ARGS__)

static double complex field[COUNT], result[COUNT];

static tsr_array number(tsr_number value)
{
    return tsr_array_number(test_context(), value);
}

/* The generator of the NAS Parallel Benchmarks. */
static double next_uniform(uint64_t *state)
{
    *state = *state * 1220703125 % (UINT64_C(1) << 46);
    return ldexp((double)*state, -46);
}

/* The squares of the wavenumbers, along an axis that `later_axes` others follow. */
static tsr_array squared_waves(int later_axes)
{
    tsr_array squares =
        CALL("square", CALL("fft.fftfreq", number(tsr_number_int(SIDE)), number(tsr_number_real(1.0 / SIDE))));
    for (int axis = 0; axis < later_axes; axis++) squares = CALL("expand_dims", squares, number(tsr_number_int(-1)));
    return squares;
}

/* The sixth step of NAS FT, class S. */
static void evolve(void)
{
    uint64_t state = 314159265;
    for (int i = 0; i < COUNT; i++) {
        const double real = next_uniform(&state);
        field[i] = real + next_uniform(&state) * I;
    }
    tsr_tensor *u = NULL, *v = NULL;
    check_ok(tsr_tensor_from_array(test_context(), TSR_COMPLEX128, 3, (const int64_t[]){SIDE, SIDE, SIDE},
                                   TSR_ROW_MAJOR, field, &u));
    const tsr_array k2 = CALL("add", CALL("add", squared_waves(0), squared_waves(1)), squared_waves(2));
    const tsr_array decay = CALL("exp", CALL("multiply", k2, number(tsr_number_real(-4e-6 * M_PI * M_PI * 6))));
    check_ok(tsr_array_to_tensor(CALL("fft.ifftn", CALL("multiply", CALL("fft.fftn", tsr_array_from_tensor(u)), decay)),
                                 &v));
    check_ok(tsr_tensor_get(v, TSR_ROW_MAJOR, result));
    tsr_tensor_release(u);
    tsr_tensor_release(v);
}

static void nas_ft_class_s_gives_its_checksum(void **state)
{
    (void)state;
    evolve();
    double complex sum = 0;
    for (int j = 1; j <= 1024; j++) sum += result[(5 * j % SIDE * SIDE + 3 * j % SIDE) * SIDE + j % SIDE];
    const double complex published = 554.2683411902 + 493.2597244941 * I;
    check_true(cabs(sum - published) <= 1e-12 * cabs(published));
}

/* The host's cleanup would spoil any plan of Tessera's that it could reach. */
static void the_hosts_fftw_and_tesseras_share_nothing(void **state)
{
    (void)state;
    if (!HAS_PRIVATE_FFTW) skip();
    static double complex first[COUNT];
    char *before = fftw_export_wisdom_to_string();
    evolve();
    memcpy(first, result, sizeof first);
    char *after = fftw_export_wisdom_to_string();
    check_true(strcmp(before, after) == 0 && !strstr(after, "codelet"));
    free(before);
    free(after);
    fftw_destroy_plan(fftw_plan_dft_1d(SIDE, field, result, FFTW_FORWARD, FFTW_MEASURE));
    fftw_cleanup();
    evolve();
    bool is_same = true;
    for (int i = 0; i < COUNT; i++) is_same &= first[i] == result[i];
    check_true(is_same);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(nas_ft_class_s_gives_its_checksum),
                                       cmocka_unit_test(the_hosts_fftw_and_tesseras_share_nothing)};
    return test_ranks_main("FFTW", tests, TEST_COUNT(tests));
}
