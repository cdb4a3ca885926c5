/* Race a 3-D transform and its inverse in Tessera against FFTW-MPI, with estimated and with measured plans. FFTW leaves
 * its spectrum transposed, and neither side scales. The input is float64 or complex128. */
#include <fftw3-mpi.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

typedef struct round_trip {
    bench_block slab;
    size_t row_bytes, padded_bytes; /* FFTW pads each real row to the size of its spectrum. */
    void *input, *spectrum, *output;
    fftw_plan there, back;
} round_trip;

static void run(void *state)
{
    const round_trip *trip = state;
    fftw_execute(trip->there);
    fftw_execute(trip->back);
}

static void copy_rows(const round_trip *trip, void *to, size_t to_pitch, const void *from, size_t from_pitch)
{
    for (size_t row = 0; row < (size_t)(trip->slab.extent[0] * trip->slab.extent[1]); row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, trip->row_bytes);
}

static void check(void *state, bench_checksum *part)
{
    const round_trip *trip = state;
    copy_rows(trip, trip->slab.data, trip->row_bytes, trip->output, trip->padded_bytes);
    bench_add_checksum(&trip->slab, part);
}

static round_trip plan(const bench_work *work, unsigned rigour)
{
    const bench_array *array = &work->inputs[0];
    const int64_t *n = array->shape;
    const bool is_real = array->dtype == TSR_FLOAT64;
    const int64_t waves = is_real ? n[2] / 2 + 1 : n[2];
    if (n[0] % work->ranks || n[1] % work->ranks) bench_fail("the ranks must divide the first two extents");
    round_trip trip = {bench_slab(array, work->rank, work->ranks), (size_t)n[2] * tsr_dtype_size(array->dtype),
                       .padded_bytes = (size_t)waves * sizeof(fftw_complex)};
    const size_t bytes = (size_t)(n[0] * n[1] / work->ranks) * trip.padded_bytes;
    void *x = trip.input = bench_allocate(bytes), *h = trip.spectrum = bench_allocate(bytes);
    void *y = trip.output = bench_allocate(bytes);
    const unsigned there = rigour | FFTW_MPI_TRANSPOSED_OUT,
                   back = rigour | FFTW_MPI_TRANSPOSED_IN | FFTW_DESTROY_INPUT;
    trip.there = is_real ? fftw_mpi_plan_dft_r2c_3d(n[0], n[1], n[2], x, h, MPI_COMM_WORLD, there)
                         : fftw_mpi_plan_dft_3d(n[0], n[1], n[2], x, h, MPI_COMM_WORLD, FFTW_FORWARD, there);
    trip.back = is_real ? fftw_mpi_plan_dft_c2r_3d(n[0], n[1], n[2], h, y, MPI_COMM_WORLD, back)
                        : fftw_mpi_plan_dft_3d(n[0], n[1], n[2], h, y, MPI_COMM_WORLD, FFTW_BACKWARD, back);
    bench_fill(&trip.slab, 0);
    copy_rows(&trip, x, trip.padded_bytes, trip.slab.data, trip.row_bytes);
    return trip;
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    fftw_mpi_init();
    round_trip trips[2];
    trips[0] = plan(&work, FFTW_ESTIMATE); /* It comes first, or it would use what the other has measured. */
    trips[1] = plan(&work, FFTW_MEASURE);
    bench_side sides[] = {bench_tessera(&work),
                          {.name = "FFTW estimated", .state = &trips[0], .run = run, .check = check},
                          {.name = "FFTW measured", .state = &trips[1], .run = run, .check = check}};
    bench_race(sides, 3);
    bench_tessera_release(&sides[0]);
    for (round_trip *trip = trips; trip < trips + 2; trip++) {
        fftw_destroy_plan(trip->there);
        fftw_destroy_plan(trip->back);
        free(trip->slab.data);
        free(trip->input);
        free(trip->spectrum);
        free(trip->output);
    }
    fftw_mpi_cleanup();
    MPI_Finalize();
    return 0;
}
