/* Race c = a @ b in Tessera against one OpenBLAS call a rank, with nothing exchanged. The ranks share out the longest
 * of the three indices. If that is the contracted one, their results are left as partial sums. */
#include <cblas.h>
#include <stdlib.h>

#include "tests/bench/support/bench.h"

typedef struct product {
    bench_block a, b, c;
} product;

static void multiply(void *state)
{
    const product *p = state;
    const int m = (int)p->a.extent[0], k = (int)p->a.extent[1], n = (int)p->b.extent[1];
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, p->a.data, k, p->b.data, n, 0, p->c.data, n);
}

static bench_block part_of(const bench_array *array, int cut_axis, const bench_work *work)
{
    bench_block block = {.array = array, .extent = {array->shape[0], array->shape[1]}};
    if (cut_axis >= 0) {
        block.offset[cut_axis] = array->shape[cut_axis] * work->rank / work->ranks;
        block.extent[cut_axis] = array->shape[cut_axis] * (work->rank + 1) / work->ranks - block.offset[cut_axis];
    }
    block.data = bench_allocate((size_t)bench_count(&block) * sizeof(double));
    return block;
}

static void check(void *state, bench_checksum *part)
{
    const product *p = state;
    const bool is_partial = p->b.extent[0] < p->b.array->shape[0];
    if (is_partial)
        MPI_Allreduce(MPI_IN_PLACE, p->c.data, (int)bench_count(&p->c), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (p->b.offset[0] == 0) bench_add_checksum(&p->c, part);
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    const bool cuts_inner = work.inputs[0].shape[1] > work.inputs[0].shape[0];
    product self = {part_of(&work.inputs[0], cuts_inner, &work), part_of(&work.inputs[1], cuts_inner ? 0 : -1, &work),
                    part_of(&work.outputs[0], cuts_inner ? -1 : 0, &work)};
    bench_fill(&self.a, 0);
    bench_fill(&self.b, 1);
    bench_side sides[] = {bench_tessera(&work), {.name = "OpenBLAS", .state = &self, .run = multiply, .check = check}};
    bench_race(sides, 2);
    bench_tessera_release(&sides[0]);
    free(self.a.data);
    free(self.b.data);
    free(self.c.data);
    MPI_Finalize();
    return 0;
}
