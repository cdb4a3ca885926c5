/* Vector loops for float and complex matrix products that are too thin or too small to repay BLAS's packing. */
#ifndef TSR_KERNELS_CPU_PRODUCTS_H
#define TSR_KERNELS_CPU_PRODUCTS_H

#include "src/base/op.h"

/* Strides count elements. */
typedef struct tsr_matrix {
    char *data;
    int64_t row_stride, column_stride, batch_stride;
    bool conjugate;
} tsr_matrix;

/* Compute c = alpha * a b + beta * c, `batch` times. With NULL `beta`, c is not read. */
typedef struct tsr_matrix_product {
    tsr_dtype dtype;
    int64_t batch, rows, columns, inner;
    tsr_matrix a, b, c;
    const tsr_element *alpha, *beta;
} tsr_matrix_product;

static inline tsr_matrix tsr_matrix_transposed(tsr_matrix matrix)
{
    return (tsr_matrix){matrix.data, matrix.column_stride, matrix.row_stride, matrix.batch_stride, matrix.conjugate};
}

/* The product that gives the same c as its transpose. */
static inline tsr_matrix_product tsr_product_transposed(const tsr_matrix_product *product)
{
    tsr_matrix_product other = *product;
    other.rows = product->columns;
    other.columns = product->rows;
    other.a = tsr_matrix_transposed(product->b);
    other.b = tsr_matrix_transposed(product->a);
    other.c = tsr_matrix_transposed(product->c);
    return other;
}

/* Compute some columns of a product, from `column` on. The order of a sum depends on the extents and the CPU alone. */
typedef void tsr_product_loop(const tsr_matrix_product *product, int64_t column);

enum { TSR_PRODUCT_WIDTHS = 9 };

/* Entry i of a dtype works on 2^i bytes at a time, or is NULL. */
typedef struct tsr_product_loops {
    /* It computes the columns that fill those bytes. Unless that is one column, b and c have a column stride of 1. */
    tsr_product_loop *strip[TSR_DTYPE_COUNT][TSR_PRODUCT_WIDTHS];
    /* It computes one column. The inner index has a stride of 1 in a and b. */
    tsr_product_loop *dots[TSR_DTYPE_COUNT][TSR_PRODUCT_WIDTHS];
} tsr_product_loops;

/* All are vector/products.c, compiled differently. */
extern const tsr_product_loops tsr_products_baseline, tsr_products_avx2, tsr_products_avx512;

#endif
