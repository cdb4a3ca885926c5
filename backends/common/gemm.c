#include "backends/common/gemm.h"

#include <limits.h>

#include "kernels/gpu/contraction.h"

/* Multiply-adds that hide the cost of starting one call among several. */
static const double WORTH_A_CALL = 1 << 27;
/* Matrices in a batch, and parts of a sum, that are shorter than these leave a BLAS bound by memory. */
enum { SHORTEST_BATCHED_SIDE = 16, SHORTEST_PART_OF_SUM = 128 };

static const tsr_index NO_INDEX = {1, 0, 0, 0};

static tsr_index take(tsr_indices *group, int at)
{
    if (at >= group->count) return NO_INDEX;
    const tsr_index index = group->at[at];
    group->at[at] = group->at[--group->count];
    return index;
}

static bool read_operand(tsr_gemm *gemm, int tensor, const int64_t *extent, const int64_t *stride)
{
    const int plain = tsr_leading_dimension(extent[0], stride[0], extent[1], stride[1]);
    gemm->transposed[tensor] = plain == 0 || gemm->conjugate[tensor];
    gemm->leading[tensor] =
        gemm->transposed[tensor] ? tsr_leading_dimension(extent[1], stride[1], extent[0], stride[0]) : plain;
    return gemm->leading[tensor] > 0;
}

static void take_batch(tsr_gemm *gemm)
{
    int best = gemm->outputs.count;
    int64_t longest = 1;
    for (int i = 0; i < gemm->outputs.count; i++) {
        const tsr_index *index = &gemm->outputs.at[i];
        if (index->extent <= longest || index->extent > INT_MAX || index->a < 0 || index->b < 0) continue;
        longest = index->extent;
        best = i;
    }
    gemm->batch = take(&gemm->outputs, best);
}

/* With one index of each group as the matrices' own. Gives the multiply-adds of one matrix product, or 0. */
static double try_indices(tsr_contraction rest, int row, int column, int inner, tsr_gemm *gemm)
{
    const tsr_index m = take(&rest.rows, row);
    const tsr_index n = take(&rest.columns, column);
    const tsr_index k = take(&rest.inner, inner);
    *gemm = (tsr_gemm){.dtype = rest.dtype,
                       .place = {rest.a, rest.b, rest.c},
                       .leading[TSR_C] = tsr_leading_dimension(m.extent, m.c, n.extent, n.c),
                       .conjugate = {rest.conjugate_a, rest.conjugate_b},
                       .outputs = rest.batch,
                       .sums = rest.inner};
    if (gemm->leading[TSR_C] == 0 ||
        !read_operand(gemm, TSR_A, (int64_t[]){m.extent, k.extent}, (int64_t[]){m.a, k.a}) ||
        !read_operand(gemm, TSR_B, (int64_t[]){k.extent, n.extent}, (int64_t[]){k.b, n.b}))
        return 0;
    gemm->rows = (int)m.extent;
    gemm->columns = (int)n.extent;
    gemm->inner = (int)k.extent;
    for (int i = 0; i < rest.rows.count; i++) gemm->outputs.at[gemm->outputs.count++] = rest.rows.at[i];
    for (int i = 0; i < rest.columns.count; i++) gemm->outputs.at[gemm->outputs.count++] = rest.columns.at[i];
    take_batch(gemm);
    return (double)m.extent * (double)n.extent * (double)k.extent;
}

static bool pays(const tsr_gemm *gemm, double each)
{
    const double call = each * (double)gemm->batch.extent;
    if (call <= TSR_SMALL_PRODUCT || (gemm->rows == 1 && gemm->columns == 1)) return false;
    if (gemm->batch.extent > 1 && (gemm->rows < SHORTEST_BATCHED_SIDE || gemm->columns < SHORTEST_BATCHED_SIDE))
        return false;
    if (gemm->sums.count > 0 && gemm->inner < SHORTEST_PART_OF_SUM) return false;
    return gemm->outputs.count + gemm->sums.count == 0 || call >= WORTH_A_CALL;
}

bool tsr_gemm_find(const tsr_contraction *contraction, tsr_gemm *out)
{
    if (!(tsr_dtype_kind(contraction->dtype) & TSR_KINDS_INEXACT)) return false;
    tsr_contraction simple = tsr_contraction_simplify(contraction);
    double most = 0;
    for (int turn = 0; turn < 2; turn++, simple = tsr_contraction_swap(&simple))
        for (int column = 0; column == 0 || column < simple.columns.count; column++)
            for (int inner = 0; inner == 0 || inner < simple.inner.count; inner++)
                for (int row = 0; row == 0 || row < simple.rows.count; row++) {
                    tsr_gemm gemm;
                    const double each = try_indices(simple, row, column, inner, &gemm);
                    if (each <= most || !pays(&gemm, each)) continue;
                    most = each;
                    *out = gemm;
                }
    return most > 0;
}

bool tsr_gemm_is_thick(const tsr_gemm *gemm)
{
    enum { THICK = 128 };
    return gemm->outputs.count + gemm->sums.count == 0 && gemm->rows >= THICK && gemm->columns >= THICK &&
           gemm->inner >= THICK;
}

tsr_index tsr_gemm_call(const tsr_gemm *gemm, int64_t number)
{
    tsr_index at = {.extent = number % tsr_indices_size(&gemm->sums)};
    const tsr_indices *loops[] = {&gemm->sums, &gemm->outputs};
    for (int kind = 0; kind < 2; kind++)
        for (const tsr_index *index = loops[kind]->at; index < loops[kind]->at + loops[kind]->count; index++) {
            const int64_t step = number % index->extent;
            at = (tsr_index){at.extent, at.a + step * index->a, at.b + step * index->b, at.c + step * index->c};
            number /= index->extent;
        }
    return at;
}
