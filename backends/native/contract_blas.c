#include "backends/native/contract_blas.h"

#include <cblas.h>
#include <complex.h>
#include <pthread.h>
#include <string.h>

static pthread_mutex_t blas_lock = PTHREAD_MUTEX_INITIALIZER;
static int blas_users;
static int host_blas_threads;

void tsr_blas_enter(void)
{
    pthread_mutex_lock(&blas_lock);
    if (blas_users++ == 0) {
        host_blas_threads = openblas_get_num_threads();
        if (host_blas_threads != 1) openblas_set_num_threads(1);
    }
    pthread_mutex_unlock(&blas_lock);
}

void tsr_blas_leave(void)
{
    pthread_mutex_lock(&blas_lock);
    if (--blas_users == 0 && host_blas_threads != 1) openblas_set_num_threads(host_blas_threads);
    pthread_mutex_unlock(&blas_lock);
}

/* The textbook product, as in BLAS: the operator calls a library function to recover infinities. */
static inline double complex complex_times(double complex x, double complex y)
{
    return __builtin_complex(creal(x) * creal(y) - cimag(x) * cimag(y), creal(x) * cimag(y) + cimag(x) * creal(y));
}

static inline double real_times(double x, double y)
{
    return x * y;
}

static inline uint64_t integer_times(uint64_t x, uint64_t y)
{
    return x * y;
}

static inline double complex complex_flip(double complex x, bool conjugate)
{
    return conjugate ? conj(x) : x;
}

#define real_flip(x, conjugate) (x)
#define integer_flip(x, conjugate) (x)

/* Sums are kept in a wide type. Narrowing it at the end wraps an integer, and makes a bool of a count. */
#define DEFINE_MULTIPLY(name, type, wide, kind)                                                                        \
    static type read_##name(const tsr_element *element)                                                                \
    {                                                                                                                  \
        type value = 0;                                                                                                \
        if (element) memcpy(&value, element->bytes, sizeof value);                                                     \
        return value;                                                                                                  \
    }                                                                                                                  \
    static void multiply_##name(const tsr_matrix_product *given)                                                       \
    {                                                                                                                  \
        const tsr_matrix_product p = *given;                                                                           \
        const wide alpha = read_##name(p.alpha);                                                                       \
        const wide beta = read_##name(p.beta);                                                                         \
        for (int64_t n = 0; n < p.batch; n++)                                                                          \
            for (int64_t j = 0; j < p.columns; j++)                                                                    \
                for (int64_t i = 0; i < p.rows; i++) {                                                                 \
                    const type *a = (const type *)p.a.data + n * p.a.batch_stride + i * p.a.row_stride;                \
                    const type *b = (const type *)p.b.data + n * p.b.batch_stride + j * p.b.column_stride;             \
                    type *c = (type *)p.c.data + n * p.c.batch_stride + i * p.c.row_stride + j * p.c.column_stride;    \
                    wide sum = 0;                                                                                      \
                    for (int64_t k = 0; k < p.inner; k++)                                                              \
                        sum += kind##_times(kind##_flip(a[k * p.a.column_stride], p.a.conjugate),                      \
                                            kind##_flip(b[k * p.b.row_stride], p.b.conjugate));                        \
                    if (alpha != 1) sum = kind##_times(alpha, sum);                                                    \
                    if (p.beta) sum += beta == 1 ? *c : kind##_times(beta, *c);                                        \
                    *c = (type)sum;                                                                                    \
                }                                                                                                      \
    }

#define DEFINE_MOVE(name, type, wide, kind)                                                                            \
    static void move_##name(const tsr_stride_pair *loops, char *to, const char *from, const tsr_element *scale)        \
    {                                                                                                                  \
        const tsr_stride_pair run = loops[0];                                                                          \
        const tsr_stride_pair outer = loops[1];                                                                        \
        const wide beta = read_##name(scale);                                                                          \
        for (int64_t j = 0; j < outer.extent; j++) {                                                                   \
            type *restrict out = (type *)to + j * outer.to;                                                            \
            const type *restrict in = (const type *)from + j * outer.from;                                             \
            if (beta == 1)                                                                                             \
                for (int64_t i = 0; i < run.extent; i++) out[i * run.to] += in[i * run.from];                          \
            else                                                                                                       \
                for (int64_t i = 0; i < run.extent; i++)                                                               \
                    out[i * run.to] = (type)(in[i * run.from] + kind##_times(beta, out[i * run.to]));                  \
        }                                                                                                              \
    }

DEFINE_MULTIPLY(bit, bool, uint64_t, integer)
DEFINE_MULTIPLY(uint8, uint8_t, uint64_t, integer)
DEFINE_MULTIPLY(uint16, uint16_t, uint64_t, integer)
DEFINE_MULTIPLY(uint32, uint32_t, uint64_t, integer)
DEFINE_MULTIPLY(uint64, uint64_t, uint64_t, integer)
DEFINE_MULTIPLY(float32, float, double, real)
DEFINE_MOVE(float32, float, double, real)
DEFINE_MULTIPLY(float64, double, double, real)
DEFINE_MOVE(float64, double, double, real)
DEFINE_MULTIPLY(complex64, float complex, double complex, complex)
DEFINE_MOVE(complex64, float complex, double complex, complex)
DEFINE_MULTIPLY(complex128, double complex, double complex, complex)
DEFINE_MOVE(complex128, double complex, double complex, complex)

void tsr_multiply_loops(const tsr_matrix_product *product)
{
    switch (product->dtype) {
    case TSR_BOOL: multiply_bit(product); break;
    case TSR_INT8:
    case TSR_UINT8: multiply_uint8(product); break;
    case TSR_INT16:
    case TSR_UINT16: multiply_uint16(product); break;
    case TSR_INT32:
    case TSR_UINT32: multiply_uint32(product); break;
    case TSR_INT64:
    case TSR_UINT64: multiply_uint64(product); break;
    case TSR_FLOAT32: multiply_float32(product); break;
    case TSR_FLOAT64: multiply_float64(product); break;
    case TSR_COMPLEX64: multiply_complex64(product); break;
    default: multiply_complex128(product); break;
    }
}

void tsr_add_plane(tsr_dtype dtype, const tsr_stride_pair *loops, char *to, const char *from, const tsr_element *beta)
{
    switch (dtype) {
    case TSR_FLOAT32: move_float32(loops, to, from, beta); break;
    case TSR_FLOAT64: move_float64(loops, to, from, beta); break;
    case TSR_COMPLEX64: move_complex64(loops, to, from, beta); break;
    default: move_complex128(loops, to, from, beta); break;
    }
}

static const tsr_element ZERO;

static tsr_matrix transposed(tsr_matrix matrix)
{
    return (tsr_matrix){matrix.data, matrix.column_stride, matrix.row_stride, matrix.batch_stride, matrix.conjugate};
}

static tsr_matrix_product transposed_product(const tsr_matrix_product *p)
{
    return (tsr_matrix_product){p->dtype,         p->batch,         p->columns,       p->rows,  p->inner,
                                transposed(p->b), transposed(p->a), transposed(p->c), p->alpha, p->beta};
}

typedef struct blas_matrix {
    enum CBLAS_TRANSPOSE form;
    bool is_transposed;
    int leading;
} blas_matrix;

static blas_matrix for_blas(const tsr_matrix *matrix, int64_t rows, int64_t columns)
{
    const int leading = tsr_leading_dimension(rows, matrix->row_stride, columns, matrix->column_stride);
    if (leading > 0) return (blas_matrix){matrix->conjugate ? CblasConjNoTrans : CblasNoTrans, false, leading};
    const int across = tsr_leading_dimension(columns, matrix->column_stride, rows, matrix->row_stride);
    return (blas_matrix){matrix->conjugate ? CblasConjTrans : CblasTrans, true, across};
}

static int increment(int64_t count, int64_t stride)
{
    return count > 1 ? (int)stride : 1;
}

static void dot(const tsr_matrix_product *p)
{
    const int count = (int)p->inner;
    const tsr_matrix *x = p->b.conjugate ? &p->b : &p->a; /* the one that BLAS can conjugate */
    const tsr_matrix *y = p->b.conjugate ? &p->a : &p->b;
    const int x_step = increment(count, p->b.conjugate ? x->row_stride : x->column_stride);
    const int y_step = increment(count, p->b.conjugate ? y->column_stride : y->row_stride);
    const bool mixed = x->conjugate != y->conjugate;
    union {
        float single;
        double twice;
        double complex pair;
    } sum = {0};
    if (p->dtype == TSR_FLOAT32)
        sum.single = (float)cblas_dsdot(count, (const float *)x->data, x_step, (const float *)y->data, y_step);
    else if (p->dtype == TSR_FLOAT64)
        sum.twice = cblas_ddot(count, (const double *)x->data, x_step, (const double *)y->data, y_step);
    else if (p->dtype == TSR_COMPLEX64)
        (mixed ? cblas_cdotc_sub : cblas_cdotu_sub)(count, x->data, x_step, y->data, y_step, &sum);
    else
        (mixed ? cblas_zdotc_sub : cblas_zdotu_sub)(count, x->data, x_step, y->data, y_step, &sum);

    /* What is left is the product of alpha and the sum. */
    tsr_element alpha = *p->alpha;
    const tsr_element one = tsr_op_identity(TSR_OP_MULTIPLY, p->dtype);
    const tsr_matrix left = {.data = (char *)alpha.bytes};
    const tsr_matrix right = {.data = (char *)&sum, .conjugate = y->conjugate};
    tsr_multiply_loops(&(tsr_matrix_product){p->dtype, 1, 1, 1, 1, left, right, p->c, &one, p->beta});
}

static void gemv(const tsr_matrix_product *p)
{
    const blas_matrix a = for_blas(&p->a, p->rows, p->inner);
    const int m = (int)(a.is_transposed ? p->inner : p->rows);
    const int n = (int)(a.is_transposed ? p->rows : p->inner);
    const int x_step = increment(p->inner, p->b.row_stride);
    const int y_step = increment(p->rows, p->c.row_stride);
    /* Some releases scale y by a beta of 0, which would keep a NaN. */
    const tsr_element one = tsr_op_identity(TSR_OP_MULTIPLY, p->dtype);
    const tsr_element *beta = p->beta ? p->beta : &one;
    const size_t size = tsr_dtype_size(p->dtype);
    for (int64_t i = 0; i < p->rows && !p->beta; i++) memset(p->c.data + i * y_step * (int64_t)size, 0, size);
    if (p->dtype == TSR_FLOAT32)
        cblas_sgemv(CblasColMajor, a.form, m, n, read_float32(p->alpha), (const float *)p->a.data, a.leading,
                    (const float *)p->b.data, x_step, read_float32(beta), (float *)p->c.data, y_step);
    else if (p->dtype == TSR_FLOAT64)
        cblas_dgemv(CblasColMajor, a.form, m, n, read_float64(p->alpha), (const double *)p->a.data, a.leading,
                    (const double *)p->b.data, x_step, read_float64(beta), (double *)p->c.data, y_step);
    else
        (p->dtype == TSR_COMPLEX64 ? cblas_cgemv : cblas_zgemv)(CblasColMajor, a.form, m, n, p->alpha, p->a.data,
                                                                a.leading, p->b.data, x_step, beta, p->c.data, y_step);
}

/* With c column-major. */
static void gemm(const tsr_matrix_product *p)
{
    const blas_matrix a = for_blas(&p->a, p->rows, p->inner);
    const blas_matrix b = for_blas(&p->b, p->inner, p->columns);
    const int leading = for_blas(&p->c, p->rows, p->columns).leading;
    const int m = (int)p->rows;
    const int n = (int)p->columns;
    const int k = (int)p->inner;
    const tsr_element *beta = p->beta ? p->beta : &ZERO;
    if (p->dtype == TSR_FLOAT32)
        cblas_sgemm(CblasColMajor, a.form, b.form, m, n, k, read_float32(p->alpha), (const float *)p->a.data, a.leading,
                    (const float *)p->b.data, b.leading, read_float32(beta), (float *)p->c.data, leading);
    else if (p->dtype == TSR_FLOAT64)
        cblas_dgemm(CblasColMajor, a.form, b.form, m, n, k, read_float64(p->alpha), (const double *)p->a.data,
                    a.leading, (const double *)p->b.data, b.leading, read_float64(beta), (double *)p->c.data, leading);
    else
        (p->dtype == TSR_COMPLEX64 ? cblas_cgemm : cblas_zgemm)(CblasColMajor, a.form, b.form, m, n, k, p->alpha,
                                                                p->a.data, a.leading, p->b.data, b.leading, beta,
                                                                p->c.data, leading);
}

void tsr_multiply_blas(const tsr_matrix_product *product)
{
    const tsr_matrix_product other = transposed_product(product);
    if (product->rows == 1 && product->columns == 1)
        dot(product);
    else if (product->columns == 1 && !product->b.conjugate)
        gemv(product);
    else if (product->rows == 1 && !product->a.conjugate)
        gemv(&other);
    else
        gemm(for_blas(&product->c, product->rows, product->columns).is_transposed ? &other : product);
}
