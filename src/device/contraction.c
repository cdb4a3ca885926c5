#include "src/device/contraction.h"

#include <limits.h>

/* Walk `index` from its other end. */
static void reverse(tsr_contraction *contraction, tsr_index *index)
{
    contraction->a.offset += (index->extent - 1) * index->a;
    contraction->b.offset += (index->extent - 1) * index->b;
    contraction->c.offset += (index->extent - 1) * index->c;
    *index = (tsr_index){index->extent, -index->a, -index->b, -index->c};
}

static int64_t leading_stride(const tsr_index *index)
{
    if (index->c != 0) return index->c;
    return index->a != 0 ? index->a : index->b;
}

static void insert(tsr_contraction *contraction, tsr_indices *group, tsr_index index)
{
    if (index.extent == 1) return;
    if (leading_stride(&index) < 0) reverse(contraction, &index);
    int at = group->count++;
    for (; at > 0 && leading_stride(&group->at[at - 1]) > leading_stride(&index); at--)
        group->at[at] = group->at[at - 1];
    group->at[at] = index;
}

static bool continues(const tsr_index *first, const tsr_index *next)
{
    return next->a == first->a * first->extent && next->b == first->b * first->extent &&
           next->c == first->c * first->extent;
}

static void join(tsr_indices *group)
{
    int kept = 0;
    for (int i = 0; i < group->count; i++) {
        if (kept > 0 && continues(&group->at[kept - 1], &group->at[i]))
            group->at[kept - 1].extent *= group->at[i].extent;
        else
            group->at[kept++] = group->at[i];
    }
    group->count = kept;
}

tsr_contraction tsr_contraction_simplify(const tsr_contraction *contraction)
{
    tsr_contraction simple = *contraction;
    simple.batch.count = simple.rows.count = simple.columns.count = simple.inner.count = 0;
    if (tsr_dtype_kind(simple.dtype) != TSR_KIND_COMPLEX) simple.conjugate_a = simple.conjugate_b = false;
    for (int i = 0; i < contraction->batch.count; i++) {
        const tsr_index index = contraction->batch.at[i];
        tsr_indices *group = index.a == 0 ? &simple.columns : &simple.batch;
        insert(&simple, index.b == 0 ? &simple.rows : group, index);
    }
    for (int i = 0; i < contraction->rows.count; i++) insert(&simple, &simple.rows, contraction->rows.at[i]);
    for (int i = 0; i < contraction->columns.count; i++) insert(&simple, &simple.columns, contraction->columns.at[i]);
    for (int i = 0; i < contraction->inner.count; i++) insert(&simple, &simple.inner, contraction->inner.at[i]);
    join(&simple.batch);
    join(&simple.rows);
    join(&simple.columns);
    join(&simple.inner);
    return simple;
}

static tsr_indices swap_operands(tsr_indices group)
{
    for (int i = 0; i < group.count; i++) {
        const tsr_index index = group.at[i];
        group.at[i] = (tsr_index){index.extent, index.b, index.a, index.c};
    }
    return group;
}

tsr_contraction tsr_contraction_swap(const tsr_contraction *contraction)
{
    return (tsr_contraction){.dtype = contraction->dtype,
                             .conjugate_a = contraction->conjugate_b,
                             .conjugate_b = contraction->conjugate_a,
                             .batch = swap_operands(contraction->batch),
                             .rows = swap_operands(contraction->columns),
                             .columns = swap_operands(contraction->rows),
                             .inner = swap_operands(contraction->inner),
                             .a = contraction->b,
                             .b = contraction->a,
                             .c = contraction->c};
}

int64_t tsr_indices_size(const tsr_indices *indices)
{
    int64_t size = 1;
    for (int i = 0; i < indices->count; i++) size *= indices->at[i].extent;
    return size;
}

bool tsr_scale_is_zero(tsr_dtype dtype, const tsr_element *scale)
{
    const tsr_number number = tsr_number_from(dtype, scale->bytes);
    return number.integer == 0 && number.real == 0 && number.imag == 0;
}

int tsr_leading_dimension(int64_t rows, int64_t row_stride, int64_t columns, int64_t column_stride)
{
    if (rows > INT_MAX || columns > INT_MAX || (rows > 1 && row_stride != 1)) return 0;
    if (columns == 1) return (int)rows;
    return column_stride >= rows && column_stride <= INT_MAX ? (int)column_stride : 0;
}

uint64_t tsr_contraction_bytes(const tsr_contraction *contraction)
{
    const uint64_t rows = (uint64_t)tsr_indices_size(&contraction->rows),
                   columns = (uint64_t)tsr_indices_size(&contraction->columns);
    const uint64_t elements = rows * columns + (rows + columns) * (uint64_t)tsr_indices_size(&contraction->inner);
    return elements * (uint64_t)tsr_indices_size(&contraction->batch) * tsr_dtype_size(contraction->dtype);
}
