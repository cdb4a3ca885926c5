/* Race Tessera against a fused loop in MPI + OpenMP + C, which the first word names. Arrays are float64, in slabs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

typedef struct loop {
    const bench_work *work;
    bench_block in[2], out[2];
    bool is_replicated; /* whether every rank holds the whole of the outputs */
} loop;

static void chain(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data, *restrict b = self->in[1].data;
    double *restrict c = self->out[0].data;
    const int64_t count = bench_count(&self->in[0]);
#pragma omp parallel for simd
    for (int64_t i = 0; i < count; i++) {
        const double sum = a[i] + b[i];
        c[i] = (sum < 0 ? 0 : sum) + b[i];
    }
}

static void distance(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data, *restrict b = self->in[1].data;
    const int64_t count = bench_count(&self->in[0]);
    double sum = 0;
#pragma omp parallel for simd simdlen(32) reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
    MPI_Allreduce(&sum, self->out[0].data, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void moments(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data;
    const int64_t count = bench_count(&self->in[0]);
    double first = 0, second = 0;
#pragma omp parallel for simd simdlen(32) reduction(+ : first, second)
    for (int64_t i = 0; i < count; i++) {
        first += a[i];
        second += a[i] * a[i];
    }
    double sums[] = {first, second};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) *(double *)self->out[i].data = sums[i];
}

/* The same without OpenMP, whose entry would cost more than the loop. */
static void tiny_moments(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data;
    const int64_t count = bench_count(&self->in[0]);
    double first = 0, second = 0;
#pragma omp simd reduction(+ : first, second)
    for (int64_t i = 0; i < count; i++) {
        first += a[i];
        second += a[i] * a[i];
    }
    double sums[] = {first, second};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) *(double *)self->out[i].data = sums[i];
}

static void row_sums(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data;
    double *restrict sums = self->out[0].data;
    const int64_t rows = self->in[0].extent[0], columns = self->in[0].extent[1];
#pragma omp parallel for
    for (int64_t i = 0; i < rows; i++) {
        double sum = 0;
#pragma omp simd simdlen(32) reduction(+ : sum)
        for (int64_t j = 0; j < columns; j++) sum += a[i * columns + j];
        sums[i] = sum;
    }
}

static void column_sums(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data;
    double *sums = self->out[0].data;
    const int64_t rows = self->in[0].extent[0], columns = self->in[0].extent[1];
    memset(sums, 0, (size_t)columns * sizeof *sums);
#pragma omp parallel for reduction(+ : sums[:columns])
    for (int64_t i = 0; i < rows; i++)
#pragma omp simd
        for (int64_t j = 0; j < columns; j++) sums[j] += a[i * columns + j];
    MPI_Allreduce(MPI_IN_PLACE, sums, (int)columns, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void middle_sums(void *state)
{
    const loop *self = state;
    const double *restrict a = self->in[0].data;
    const int64_t planes = self->in[0].extent[0], rows = self->in[0].extent[1], columns = self->in[0].extent[2];
#pragma omp parallel for
    for (int64_t i = 0; i < planes; i++) {
        double *restrict sums = (double *)self->out[0].data + i * columns;
        memset(sums, 0, (size_t)columns * sizeof *sums);
        for (int64_t j = 0; j < rows; j++)
#pragma omp simd
            for (int64_t k = 0; k < columns; k++) sums[k] += a[(i * rows + j) * columns + k];
    }
}

static void copy(void *state)
{
    const loop *self = state;
    memcpy(self->out[0].data, self->in[0].data, (size_t)bench_count(&self->in[0]) * sizeof(double));
}

static void check(void *state, bench_checksum *part)
{
    const loop *self = state;
    if (self->is_replicated && self->work->rank != 0) return;
    for (int i = 0; i < self->work->output_count; i++) bench_add_checksum(&self->out[i], part);
}

static const struct {
    const char *name;
    void (*run)(void *state);
    bool is_replicated;
} loops[] = {{"chain", chain, false},
             {"distance", distance, true},
             {"moments", moments, true},
             {"tiny_moments", tiny_moments, true},
             {"row_sums", row_sums, false},
             {"column_sums", column_sums, true},
             {"middle_sums", middle_sums, false},
             {"memcpy", copy, false}};

static bench_side by_hand(const bench_work *work, loop *self)
{
    size_t found = 0;
    while (!work->words[0] || strcmp(work->words[0], loops[found].name) != 0)
        if (++found == sizeof loops / sizeof *loops) bench_fail("there is no such loop");
    if (work->input_count > 2 || work->output_count > 2) bench_fail("too many tensors");
    *self = (loop){.work = work, .is_replicated = loops[found].is_replicated};
    for (int i = 0; i < work->input_count; i++) {
        self->in[i] = bench_slab(&work->inputs[i], work->rank, work->ranks);
        bench_fill(&self->in[i], i);
    }
    for (int i = 0; i < work->output_count; i++)
        self->out[i] = self->is_replicated ? bench_slab(&work->outputs[i], 0, 1)
                                           : bench_slab(&work->outputs[i], work->rank, work->ranks);
    if (loops[found].run == copy) return (bench_side){.name = "memcpy", .state = self, .run = copy};
    return (bench_side){.name = "by hand", .state = self, .run = loops[found].run, .check = check};
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    loop state;
    bench_side sides[] = {bench_tessera(&work), by_hand(&work, &state)};
    bench_race(sides, 2);
    bench_tessera_release(&sides[0]);
    for (int i = 0; i < 2; i++) {
        free(state.in[i].data);
        free(state.out[i].data);
    }
    MPI_Finalize();
    return 0;
}
