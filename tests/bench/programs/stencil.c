/* Race Tessera against a stencil in MPI + OpenMP + C: slabs with ghost planes, which travel while the interior is
 * computed. The words are the points, 7 or 27, and then `periodic` or `fixed`. */
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

typedef struct stencil {
    const bench_work *work;
    bool is_full, is_periodic;
    bench_block u, v;
    double *ghosts[2];
    int neighbours[2];
} stencil;

/* `r[i][j]` is the row that is i - 1 planes and j - 1 rows away. */
static inline double star(const double *r[3][3], int64_t left, int64_t k, int64_t right)
{
    return 0.4 * r[1][1][k] +
           0.1 * (r[0][1][k] + r[2][1][k] + r[1][0][k] + r[1][2][k] + r[1][1][left] + r[1][1][right]);
}

static inline double cube(const double *r[3][3], int64_t left, int64_t k, int64_t right)
{
#define FACES(k) (r[0][1][k] + r[2][1][k] + r[1][0][k] + r[1][2][k])
#define EDGES(k) (r[0][0][k] + r[0][2][k] + r[2][0][k] + r[2][2][k])
    return 0.4 * r[1][1][k] + 0.05 * (FACES(k) + r[1][1][left] + r[1][1][right]) +
           0.02 * (EDGES(k) + FACES(left) + FACES(right)) + 0.0075 * (EDGES(left) + EDGES(right));
}

static void compute_row(const stencil *self, const double *r[3][3], double *restrict out, int64_t n)
{
    if (self->is_full) {
#pragma omp simd
        for (int64_t k = 1; k < n - 1; k++) out[k] = cube(r, k - 1, k, k + 1);
    } else {
#pragma omp simd
        for (int64_t k = 1; k < n - 1; k++) out[k] = star(r, k - 1, k, k + 1);
    }
    if (!self->is_periodic) return;
    out[0] = self->is_full ? cube(r, n - 1, 0, 1) : star(r, n - 1, 0, 1);
    out[n - 1] = self->is_full ? cube(r, n - 2, n - 1, 0) : star(r, n - 2, n - 1, 0);
}

static const double *plane_at(const stencil *self, int64_t i)
{
    const int64_t *extent = self->u.extent;
    if (self->work->ranks == 1) i = (i + extent[0]) % extent[0];
    if (i < 0 || i == extent[0]) return self->ghosts[i > 0];
    return (const double *)self->u.data + i * extent[1] * extent[2];
}

static void compute_planes(const stencil *self, int64_t first, int64_t end)
{
    const int64_t rows = self->u.extent[1], n = self->u.extent[2], margin = !self->is_periodic;
#pragma omp parallel for if (end - first > 1)
    for (int64_t i = first; i < end; i++) {
        const double *planes[] = {plane_at(self, i - 1), plane_at(self, i), plane_at(self, i + 1)};
        for (int64_t j = margin; j < rows - margin; j++) {
            const int64_t near[] = {j ? j - 1 : rows - 1, j, j + 1 < rows ? j + 1 : 0};
            const double *r[3][3];
            for (int p = 0; p < 3; p++)
                for (int q = 0; q < 3; q++) r[p][q] = planes[p] + near[q] * n;
            compute_row(self, r, (double *)self->v.data + (i * rows + j) * n, n);
        }
    }
}

static void run(void *state)
{
    const stencil *self = state;
    const int64_t planes = self->u.extent[0];
    const int count = (int)(self->u.extent[1] * self->u.extent[2]);
    MPI_Request requests[4];
    for (int side = 0; side < 2; side++) {
        const int peer = self->work->ranks > 1 ? self->neighbours[side] : MPI_PROC_NULL;
        MPI_Irecv(self->ghosts[side], count, MPI_DOUBLE, peer, !side, MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(plane_at(self, side * (planes - 1)), count, MPI_DOUBLE, peer, side, MPI_COMM_WORLD,
                  &requests[2 + side]);
    }
    compute_planes(self, 1, planes - 1);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    if (self->neighbours[0] != MPI_PROC_NULL) compute_planes(self, 0, 1);
    if (self->neighbours[1] != MPI_PROC_NULL) compute_planes(self, planes - 1, planes);
}

static void check(void *state, bench_checksum *part)
{
    bench_add_checksum(&((stencil *)state)->v, part);
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (!work.words[0] || !work.words[1]) bench_fail("give the points and the boundary");
    stencil self = {&work, .is_full = strcmp(work.words[0], "27") == 0,
                    .is_periodic = strcmp(work.words[1], "periodic") == 0,
                    .u = bench_slab(&work.inputs[0], work.rank, work.ranks),
                    .v = bench_slab(&work.outputs[0], work.rank, work.ranks)};
    bench_fill(&self.u, 0);
    for (int side = 0; side < 2; side++) {
        const int peer = work.rank + 2 * side - 1;
        const bool exists = self.is_periodic || (peer >= 0 && peer < work.ranks);
        self.neighbours[side] = exists ? (peer + work.ranks) % work.ranks : MPI_PROC_NULL;
        self.ghosts[side] = bench_allocate((size_t)(self.u.extent[1] * self.u.extent[2]) * sizeof(double));
    }
    bench_side sides[] = {bench_tessera(&work), {.name = "by hand", .state = &self, .run = run, .check = check}};
    bench_race(sides, 2);
    bench_tessera_release(&sides[0]);
    void *arrays[] = {self.u.data, self.v.data, self.ghosts[0], self.ghosts[1]};
    for (int i = 0; i < 4; i++) free(arrays[i]);
    MPI_Finalize();
    return 0;
}
