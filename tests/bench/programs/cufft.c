/* Race a 3-D transform and its inverse in Tessera against bare cuFFT calls on one GPU. Neither side scales. */
#include <cuda_runtime_api.h>
#include <cufftXt.h>
#include <stdlib.h>

#include "tests/bench/support/bench.h"

typedef struct round_trip {
    bench_block whole;
    size_t bytes;
    void *input, *spectrum, *output;
    cufftHandle there, back;
} round_trip;

static void require(int failure)
{
    if (failure) bench_fail("a call of CUDA or cuFFT failed");
}

static void run(void *state)
{
    const round_trip *trip = state;
    require(cufftXtExec(trip->there, trip->input, trip->spectrum, CUFFT_FORWARD));
    require(cufftXtExec(trip->back, trip->spectrum, trip->output, CUFFT_INVERSE));
}

static void finish(void *state)
{
    (void)state;
    require(cudaDeviceSynchronize());
}

static void check(void *state, bench_checksum *part)
{
    const round_trip *trip = state;
    require(cudaMemcpy(trip->whole.data, trip->output, trip->bytes, cudaMemcpyDeviceToHost));
    bench_add_checksum(&trip->whole, part);
}

int main(int argc, char **argv)
{
    static const cufftType types[][2] = {[TSR_FLOAT32] = {CUFFT_R2C, CUFFT_C2R},
                                         [TSR_FLOAT64] = {CUFFT_D2Z, CUFFT_Z2D},
                                         [TSR_COMPLEX128] = {CUFFT_Z2Z, CUFFT_Z2Z}};
    const bench_work work = bench_start(argc, argv);
    round_trip trip = {0};
    bench_side sides[] = {bench_tessera(&work),
                          {.name = "cuFFT", .state = &trip, .run = run, .finish = finish, .check = check}};
    const bench_array *array = &work.inputs[0];
    const int n[] = {(int)array->shape[0], (int)array->shape[1], (int)array->shape[2]};
    trip.whole = bench_slab(array, 0, 1);
    trip.bytes = (size_t)bench_count(&trip.whole) * tsr_dtype_size(array->dtype);
    bench_fill(&trip.whole, 0);
    require(cudaMalloc(&trip.input, trip.bytes));
    require(cudaMalloc(&trip.spectrum, 2 * trip.bytes));
    require(cudaMalloc(&trip.output, trip.bytes));
    require(cudaMemcpy(trip.input, trip.whole.data, trip.bytes, cudaMemcpyHostToDevice));
    require(cufftPlan3d(&trip.there, n[0], n[1], n[2], types[array->dtype][0]));
    require(cufftPlan3d(&trip.back, n[0], n[1], n[2], types[array->dtype][1]));
    bench_race(sides, 2);
    bench_tessera_release(&sides[0]);
    free(trip.whole.data);
    MPI_Finalize();
    return 0;
}
