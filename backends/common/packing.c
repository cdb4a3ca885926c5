#include "backends/common/packing.h"

#include <stdlib.h>

#include "backends/common/gemm.h"

enum { ALIGNMENT = 256 /* Each packed operand takes a multiple of this many elements. */ };

static tsr_indices *group_of(tsr_contraction *contraction, int group)
{
    return (tsr_indices *[]){&contraction->rows, &contraction->columns, &contraction->inner,
                             &contraction->batch}[group];
}

static int64_t reach(const tsr_index *index, int tensor)
{
    return llabs(tsr_index_stride(index, tensor));
}

/* The tensor whose order a group keeps: one that stays in place, if any does. */
static int leader_of(const bool *permuted, int group)
{
    int leader = TSR_C;
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        if (group == tsr_absent_group(tensor)) continue;
        leader = tensor;
        if (!permuted[tensor]) break;
    }
    return leader;
}

static int64_t least_reach(const tsr_indices *indices, int tensor)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < indices->count; i++)
        if (reach(&indices->at[i], tensor) < least) least = reach(&indices->at[i], tensor);
    return least;
}

/* Give a tensor's indices of one group strides with no gaps, from `step` on, in the order of the leader's in `given`.
 */
static void close_up(tsr_indices *packed, const tsr_indices *given, int tensor, int leader, int64_t step)
{
    for (int i = 0; i < given->count; i++) {
        int64_t stride = step;
        for (int j = 0; j < given->count; j++) {
            const int64_t lead = reach(&given->at[i], leader) - reach(&given->at[j], leader);
            if (lead > 0 || (lead == 0 && j < i)) stride *= given->at[j].extent;
        }
        *(int64_t *[]){&packed->at[i].a, &packed->at[i].b, &packed->at[i].c}[tensor] = stride;
    }
}

/* The side that has the tensor's smallest stride stays its unbroken one, which often spares the copy a transposition.
 */
static void move_to_scratch(tsr_packing *packing, tsr_contraction given, int tensor)
{
    const int first = tsr_side_group(tensor, 0), second = tsr_side_group(tensor, 1);
    const bool swaps = least_reach(group_of(&given, second), tensor) < least_reach(group_of(&given, first), tensor);
    const int order[] = {swaps ? second : first, swaps ? first : second, TSR_BATCH};
    tsr_contraction *product = &packing->product;
    int64_t count = 1;
    for (int i = 0; i < 3; i++) {
        const tsr_indices *indices = group_of(&given, order[i]);
        close_up(group_of(product, order[i]), indices, tensor, leader_of(packing->permuted, order[i]), count);
        count *= tsr_indices_size(indices);
    }
    const size_t size = tsr_dtype_size(product->dtype);
    *(struct tsr_place *[]){&product->a, &product->b, &product->c}[tensor] =
        (struct tsr_place){TSR_PACKING_BUFFER, (int64_t)(packing->bytes / size)};
    product->conjugate_a &= tensor != TSR_A;
    product->conjugate_b &= tensor != TSR_B;
    packing->elements += count;
    packing->bytes += (size_t)((count + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT) * size;
}

tsr_packing tsr_packing_choose(const tsr_contraction *contraction)
{
    tsr_packing best = {.product = *contraction};
    int64_t least = INT64_MAX;
    for (unsigned choice = 0; choice < 1U << TSR_ROLES && least > 0; choice++) {
        tsr_packing tried = {{choice & 1, choice >> 1 & 1, choice >> 2 & 1}, *contraction, 0, 0};
        for (int tensor = 0; tensor < TSR_ROLES; tensor++)
            if (tried.permuted[tensor]) move_to_scratch(&tried, *contraction, tensor);
        tsr_gemm gemm;
        if (tried.elements >= least || !tsr_gemm_find(&tried.product, &gemm) || !tsr_gemm_is_thick(&gemm)) continue;
        least = tried.elements;
        best = tried;
    }
    return best;
}
