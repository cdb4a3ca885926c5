/* A thin product runs in slices of its long index that fit the first cache, while later slices are prefetched. */
#include "backends/native/contract_thin.h"

#include <math.h>

#include "kernels/cpu/block.h"
#include "kernels/cpu/loops.h"
#include "kernels/cpu/prefetch.h"

/* The matrix that lacks the long index, or each matrix of a batch, has at most SMALL_BYTES. */
enum { SMALL_BYTES = 16 << 10, BASELINE_SMALL_BYTES = 512 };
/* Products of so few multiplications are not worth a call to BLAS, however their elements lie. */
enum { ANY_STRIDES_VOLUME = 128 };
/* A slice has a multiple of SLICE_STEP rows or terms, so that they fill the blocks of the loops. */
enum { SLICE_BYTES = 4096, SLICE_STEP = 8, AHEAD_BYTES = 4096 };
/* A long sum is rounded less if its slices are first added in runs. */
enum { RUN_TERMS = 1024 };

static const tsr_product_loops *product_loops(void)
{
#ifdef __x86_64__
    const tsr_isa isa = tsr_loops_get()->isa;
    if (isa != TSR_ISA_BASELINE) return isa == TSR_ISA_AVX512 ? &tsr_products_avx512 : &tsr_products_avx2;
#endif
    return &tsr_products_baseline;
}

int tsr_thin_long_group(const tsr_contraction *contraction)
{
    const tsr_indices *groups[] = {&contraction->rows, &contraction->columns, &contraction->inner, &contraction->batch};
    if (!(tsr_dtype_kind(contraction->dtype) & TSR_KINDS_INEXACT)) return -1;
    double extent[TSR_BATCH];
    int longest = TSR_ROWS;
    for (int group = 0; group < TSR_BATCH; group++) {
        if (groups[group]->count > 1) return -1;
        extent[group] = (double)tsr_indices_size(groups[group]);
        if (extent[group] > extent[longest]) longest = group;
    }
    const double small_bytes = tsr_loops_get()->isa == TSR_ISA_BASELINE ? BASELINE_SMALL_BYTES : SMALL_BYTES;
    const double small = small_bytes / (double)tsr_dtype_size(contraction->dtype);
    const double volume = extent[TSR_ROWS] * extent[TSR_COLUMNS] * extent[TSR_INNER];
    const double shortest = fmin(extent[TSR_ROWS], fmin(extent[TSR_COLUMNS], extent[TSR_INNER]));
    if (volume <= ANY_STRIDES_VOLUME) return TSR_BATCH;
    const int long_group = volume / shortest <= small ? TSR_BATCH : longest;
    const bool is_dot = volume == extent[longest];
    const double short_sides = extent[TSR_ROWS] + extent[TSR_COLUMNS] + extent[TSR_INNER] - extent[longest];
    /* BLAS packs nothing to multiply by a vector, and needs no prefetching if the rows are long. */
    const double most_sides = (shortest == 1 ? 1 : 2) * small / SLICE_STEP;
    const bool slices_fit = volume / extent[longest] <= small && short_sides <= most_sides;
    if (long_group != TSR_BATCH && (!slices_fit || is_dot)) return -1;

    /* A slice is a few whole cache lines only if each matrix that it cuts is unbroken along a short side. */
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        bool has_short_side = false, is_unbroken = false;
        for (int side = 0; side < 2; side++) {
            const int group = tsr_side_group(tensor, side);
            if (group == long_group || groups[group]->count == 0) continue;
            has_short_side = true;
            is_unbroken |= tsr_index_stride(&groups[group]->at[0], tensor) == 1;
        }
        if (has_short_side && !is_unbroken && long_group != tsr_absent_group(tensor)) return -1;
    }
    return long_group;
}

/* The widest of a dtype's loops that works on at most `*bytes`, which becomes its width. */
static tsr_product_loop *widest(tsr_product_loop *const *loops, int64_t *bytes)
{
    int power = TSR_PRODUCT_WIDTHS - 1;
    while (power > 0 && (!loops[power] || 1 << power > *bytes)) power--;
    *bytes = 1 << power;
    return loops[power];
}

/* How the columns of a slice are computed. */
typedef struct method {
    const tsr_product_loops *loops;
    int64_t element_bytes;
    tsr_product_loop *dots; /* It is NULL if strips are used. */
    bool has_vectors;       /* A strip may have several columns. */
    bool packs_b;           /* Each b is first copied, so that its rows are unbroken. */
} method;

static method choose_method(const tsr_matrix_product *p)
{
    method how = {product_loops(), .element_bytes = (int64_t)tsr_dtype_size(p->dtype)};
    const bool can_pack = p->inner * p->columns * how.element_bytes <= SMALL_BYTES && p->rows >= 4 && p->columns >= 4;
    how.has_vectors = p->columns > 1 && p->c.column_stride == 1 && (p->b.column_stride == 1 || can_pack);
    how.packs_b = how.has_vectors && p->b.column_stride != 1;
    int64_t bytes = p->inner * how.element_bytes / 2;
    if (!how.has_vectors && p->a.column_stride == 1 && p->b.row_stride == 1)
        how.dots = widest(how.loops->dots[p->dtype], &bytes);
    return how;
}

static void multiply_columns(const method *how, const tsr_matrix_product *p)
{
    for (int64_t column = 0; column < p->columns;) {
        int64_t bytes = (how->has_vectors ? p->columns - column : 1) * how->element_bytes;
        tsr_product_loop *loop = how->dots ? how->dots : widest(how->loops->strip[p->dtype], &bytes);
        loop(p, column);
        column += bytes >> __builtin_ctzll((uint64_t)how->element_bytes);
    }
}

/* Copy the `count` first matrices of b to `to`, with unbroken rows, and make the product use them. */
static void pack_b(const method *how, tsr_matrix_product *p, int64_t count, char *to)
{
    const int64_t size = how->element_bytes, elements = p->inner * p->columns;
    for (int64_t n = 0; n < count; n++) {
        const tsr_block from = {p->b.data + n * p->b.batch_stride * size, p->b.column_stride * size,
                                p->b.row_stride * size};
        tsr_block_copy(size, p->columns, p->inner, (tsr_block){to + n * elements * size, size, p->columns * size}, from,
                       0);
    }
    p->b = (tsr_matrix){to, p->columns, 1, count > 1 ? elements : 0, p->b.conjugate};
}

/* How a product moves along its long index. */
typedef struct walk {
    int group;
    int64_t extent, slice;
    int64_t step[TSR_ROLES];  /* The bytes from one position to the next, or 0 in a matrix that lacks the index. */
    int64_t ahead[TSR_ROLES]; /* It is 0 for a matrix that is not prefetched. */
} walk;

static int64_t *extent_of(tsr_matrix_product *p, int group)
{
    if (group == TSR_BATCH) return &p->batch;
    return group == TSR_ROWS ? &p->rows : &p->inner;
}

static walk plan_walk(const tsr_matrix_product *p, int64_t size)
{
    const int64_t in_a = p->rows * p->inner, in_b = p->inner * p->columns, in_c = p->rows * p->columns;
    walk w = {TSR_BATCH, p->batch, .step = {p->a.batch_stride, p->b.batch_stride, p->c.batch_stride}};
    int64_t used[TSR_ROLES] = {in_a, in_b, in_c};
    const bool has_dots = p->a.column_stride == 1 && p->b.row_stride == 1;
    const bool has_long_sums = p->inner > p->rows && tsr_max64(in_a, in_b) * size > SMALL_BYTES && !has_dots;
    if (p->batch == 1 && !has_long_sums) {
        w = (walk){TSR_ROWS, p->rows, .step = {p->a.row_stride, 0, p->c.row_stride}};
        memcpy(used, (int64_t[]){p->inner, 0, p->columns}, sizeof used);
    } else if (p->batch == 1) {
        w = (walk){TSR_INNER, p->inner, .step = {p->a.column_stride, p->b.row_stride, 0}};
        memcpy(used, (int64_t[]){p->rows, p->columns, 0}, sizeof used);
    }
    const int64_t bytes = (used[TSR_A] + used[TSR_B] + used[TSR_C]) * size;
    w.slice = tsr_max64(1, SLICE_BYTES / bytes);
    if (w.group != TSR_BATCH) w.slice = (w.slice + SLICE_STEP - 1) / SLICE_STEP * SLICE_STEP;
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        const bool is_stream = w.step[tensor] > 0 && w.step[tensor] <= 2 * used[tensor];
        w.step[tensor] *= size;
        if (is_stream && w.slice < w.extent) w.ahead[tensor] = tsr_max64(AHEAD_BYTES, w.slice * w.step[tensor]);
    }
    return w;
}

/* Compute the positions from `first` to `end` of the long index. */
static void multiply_slices(const method *how, const walk *w, const tsr_matrix_product *whole, int64_t first,
                            int64_t end)
{
    _Alignas(TSR_CACHE_LINE) char packed[SMALL_BYTES];
    const tsr_element one = tsr_op_identity(TSR_OP_MULTIPLY, whole->dtype);
    tsr_matrix_product slice = *whole;
    tsr_matrix *matrices[] = {&slice.a, &slice.b, &slice.c};
    const bool packs_once = how->packs_b && w->group == TSR_ROWS;
    if (packs_once) pack_b(how, &slice, 1, packed);
    const tsr_matrix b = slice.b;
    char *const start[] = {slice.a.data, slice.b.data, slice.c.data};
    for (int64_t at = first; at < end; at += w->slice) {
        const int64_t count = *extent_of(&slice, w->group) = tsr_min64(w->slice, end - at);
        if (how->packs_b) slice.b = b;
        for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
            char *data = matrices[tensor]->data = start[tensor] + at * w->step[tensor];
            const int64_t bytes = w->ahead[tensor] ? count * w->step[tensor] : 0;
            for (int64_t line = 0; line < bytes; line += TSR_CACHE_LINE) tsr_prefetch(data, w->ahead[tensor] + line);
        }
        if (how->packs_b && !packs_once) pack_b(how, &slice, slice.batch, packed);
        multiply_columns(how, &slice);
        if (w->group == TSR_INNER) slice.beta = &one;
    }
}

/* Sum each run of terms in a dense matrix, and add that to c. */
static void sum_in_runs(const walk *w, const tsr_matrix_product *p)
{
    _Alignas(TSR_CACHE_LINE) char sums[SMALL_BYTES];
    const tsr_element one = tsr_op_identity(TSR_OP_MULTIPLY, p->dtype);
    tsr_matrix_product run = *p;
    run.c = (tsr_matrix){sums, p->columns, .column_stride = 1};
    run.beta = NULL;
    const method how = choose_method(&run);
    /* Adding a run is a batch of products of the number 1 by a row. */
    tsr_matrix_product add = {
        p->dtype,      p->rows,        1, p->columns, 1, .a.data = (char *)&one, .b = run.c, .c = p->c,
        .alpha = &one, .beta = p->beta};
    add.b.batch_stride = run.c.row_stride;
    add.c.batch_stride = p->c.row_stride;
    const method adding = choose_method(&add);
    for (int64_t first = 0; first < p->inner; first += RUN_TERMS) {
        multiply_slices(&how, w, &run, first, tsr_min64(first + RUN_TERMS, p->inner));
        multiply_columns(&adding, &add);
        add.beta = &one;
    }
}

/* Whether the product is better done as its transpose: the long index should not be the columns, and vectors should. */
static bool is_better_transposed(const tsr_matrix_product *p, int64_t small)
{
    if (p->rows * p->columns > small && p->rows != p->columns) return p->columns > p->rows;
    if (p->rows == 1) return p->c.column_stride != 1 || p->b.column_stride != 1;
    return p->c.row_stride == 1 && (p->columns > 1 || p->a.row_stride == 1);
}

void tsr_multiply_thin(const tsr_matrix_product *product)
{
    const int64_t size = (int64_t)tsr_dtype_size(product->dtype), small = SMALL_BYTES / size;
    tsr_matrix_product p = is_better_transposed(product, small) ? tsr_product_transposed(product) : *product;
    const walk w = plan_walk(&p, size);
    if (w.group == TSR_INNER && p.inner > RUN_TERMS && p.rows * p.columns <= small) {
        sum_in_runs(&w, &p);
        return;
    }
    const method how = choose_method(&p);
    multiply_slices(&how, &w, &p, 0, w.extent);
}
