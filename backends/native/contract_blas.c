#include "backends/native/contract_blas.h"

#include <cblas.h>
#include <complex.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "backends/native/contract_thin.h"
#include "kernels/cpu/block.h"
#include "src/device/host_limits.h"

static pthread_mutex_t blas_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t blas_is_free = PTHREAD_COND_INITIALIZER;
static int blas_users, blas_threads;
static int host_blas_threads;
/* OpenMP builds of OpenBLAS follow the calling thread's OpenMP count. From 0.3.24 they heed nothing else, and earlier
 * ones overwrite it in openblas_set_num_threads(). */
static _Thread_local int host_openmp_threads;

/* OpenBLAS maps a buffer for each caller, keeps it, and tries for ever if it is refused one. A tiny call makes it take
 * the first while there is room. */
tsr_status tsr_blas_prepare(int callers)
{
    enum { BUFFER_BYTES = 128 << 20 };
    static atomic_int most_callers;
    const int known = most_callers;
    if (callers <= known) return TSR_OK;
    TSR_TRY(tsr_host_check_room((size_t)(callers - known) * BUFFER_BYTES, "OpenBLAS"));
    tsr_blas_enter(1);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, 1, 1, 1, &(double){1}, 1, 0, &(double){0}, 1);
    tsr_blas_leave();
    most_callers = callers;
    return TSR_OK;
}

void tsr_blas_enter(int threads)
{
    /* OpenBLAS's threads wait for each other, so it would hang in a team that OpenMP had cut short. */
    if (threads > omp_get_thread_limit()) threads = omp_get_thread_limit();
    host_openmp_threads = omp_get_max_threads();
    omp_set_num_threads(threads);
    pthread_mutex_lock(&blas_lock);
    while (blas_users > 0 && blas_threads != threads) pthread_cond_wait(&blas_is_free, &blas_lock);
    if (blas_users++ == 0) {
        blas_threads = threads;
        host_blas_threads = openblas_get_num_threads();
        if (host_blas_threads != threads) openblas_set_num_threads(threads);
    }
    pthread_mutex_unlock(&blas_lock);
}

void tsr_blas_leave(void)
{
    pthread_mutex_lock(&blas_lock);
    if (--blas_users == 0) {
        if (host_blas_threads != blas_threads) openblas_set_num_threads(host_blas_threads);
        pthread_cond_broadcast(&blas_is_free);
    }
    pthread_mutex_unlock(&blas_lock);
    omp_set_num_threads(host_openmp_threads);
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

#define DEFINE_READ(name, type)                                                                                        \
    static type read_##name(const tsr_element *element)                                                                \
    {                                                                                                                  \
        type value = 0;                                                                                                \
        if (element) memcpy(&value, element->bytes, sizeof value);                                                     \
        return value;                                                                                                  \
    }

/* Sums are kept in 64 bits. Narrowing one at the end wraps an integer, and makes a bool of a count. */
#define DEFINE_MULTIPLY(name, type)                                                                                    \
    DEFINE_READ(name, type)                                                                                            \
    static void multiply_##name(const tsr_matrix_product *given)                                                       \
    {                                                                                                                  \
        const tsr_matrix_product p = *given;                                                                           \
        const uint64_t alpha = read_##name(p.alpha);                                                                   \
        const uint64_t beta = read_##name(p.beta);                                                                     \
        for (int64_t n = 0; n < p.batch; n++)                                                                          \
            for (int64_t j = 0; j < p.columns; j++)                                                                    \
                for (int64_t i = 0; i < p.rows; i++) {                                                                 \
                    const type *a = (const type *)p.a.data + n * p.a.batch_stride + i * p.a.row_stride;                \
                    const type *b = (const type *)p.b.data + n * p.b.batch_stride + j * p.b.column_stride;             \
                    type *c = (type *)p.c.data + n * p.c.batch_stride + i * p.c.row_stride + j * p.c.column_stride;    \
                    uint64_t sum = 0;                                                                                  \
                    for (int64_t k = 0; k < p.inner; k++)                                                              \
                        sum += (uint64_t)a[k * p.a.column_stride] * b[k * p.b.row_stride];                             \
                    *c = (type)(alpha * sum + (p.beta ? beta * *c : 0));                                               \
                }                                                                                                      \
    }

#define DEFINE_MOVE(name, type, wide, kind)                                                                            \
    DEFINE_READ(name, type)                                                                                            \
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

DEFINE_MULTIPLY(bit, bool)
DEFINE_MULTIPLY(uint8, uint8_t)
DEFINE_MULTIPLY(uint16, uint16_t)
DEFINE_MULTIPLY(uint32, uint32_t)
DEFINE_MULTIPLY(uint64, uint64_t)
DEFINE_MOVE(float32, float, double, real)
DEFINE_MOVE(float64, double, double, real)
DEFINE_MOVE(complex64, float complex, double complex, complex)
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
    default: tsr_multiply_thin(product); break;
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
    const tsr_matrix *x = p->b.conjugate ? &p->b : &p->a; /* BLAS can conjugate only its first vector. */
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
    const tsr_matrix_product other = tsr_product_transposed(product);
    if (product->rows == 1 && product->columns == 1)
        dot(product);
    else if (product->columns == 1 && !product->b.conjugate)
        gemv(product);
    else if (product->rows == 1 && !product->a.conjugate)
        gemv(&other);
    else
        gemm(for_blas(&product->c, product->rows, product->columns).is_transposed ? &other : product);
}

/* The upper triangle of a column-major c. */
static void syrk(const tsr_matrix_product *p)
{
    const blas_matrix a = for_blas(&p->a, p->rows, p->inner);
    const int leading = for_blas(&p->c, p->rows, p->columns).leading;
    const int n = (int)p->rows;
    const int k = (int)p->inner;
    const tsr_element *beta = p->beta ? p->beta : &ZERO;
    if (p->dtype == TSR_FLOAT32)
        cblas_ssyrk(CblasColMajor, CblasUpper, a.form, n, k, read_float32(p->alpha), (const float *)p->a.data,
                    a.leading, read_float32(beta), (float *)p->c.data, leading);
    else if (p->dtype == TSR_FLOAT64)
        cblas_dsyrk(CblasColMajor, CblasUpper, a.form, n, k, read_float64(p->alpha), (const double *)p->a.data,
                    a.leading, read_float64(beta), (double *)p->c.data, leading);
    else
        (p->dtype == TSR_COMPLEX64 ? cblas_csyrk : cblas_zsyrk)(CblasColMajor, CblasUpper, a.form, n, k, p->alpha,
                                                                p->a.data, a.leading, beta, p->c.data, leading);
}

/* The product for the rows from `top` to `bottom` of c, and its columns from `left` to `right`. */
static tsr_matrix_product crop(tsr_matrix_product p, int64_t top, int64_t bottom, int64_t left, int64_t right)
{
    const int64_t size = (int64_t)tsr_dtype_size(p.dtype);
    p.rows = bottom - top;
    p.columns = right - left;
    p.a.data += top * p.a.row_stride * size;
    p.b.data += left * p.b.column_stride * size;
    p.c.data += (top * p.c.row_stride + left * p.c.column_stride) * size;
    return p;
}

/* Copy the elements above the diagonal of c, in the columns from `left` to `right` and the rows from `top` on, to their
 * places below it. */
static void mirror(const tsr_matrix_product *p, int64_t top, int64_t left, int64_t right)
{
    enum { STRIP = 32 };
    const int64_t size = (int64_t)tsr_dtype_size(p->dtype), down = size, across = p->c.column_stride * size;
    const int64_t width = right - left > STRIP ? STRIP : 1;
    for (int64_t first = left; first < right; first += width) {
        const int64_t count = tsr_min64(width, right - first);
        const tsr_block upper = {p->c.data + top * down + first * across, across, down};
        const tsr_block lower = {p->c.data + first * down + top * across, down, across};
        if (first > top) tsr_block_copy(size, count, first - top, lower, upper, 0);
        if (count > 1) mirror(p, first, first, first + count);
    }
}

/* The first column of a part. The parts have equal areas, of the upper triangle if `is_halved`. */
static int64_t first_column(int64_t columns, bool is_halved, int part, int parts)
{
    const double area = (double)part / parts;
    return (int64_t)((double)columns * (is_halved ? sqrt(area) : area));
}

void tsr_multiply_symmetric(const tsr_matrix_product *product, bool is_symmetric, int part, int parts)
{
    const tsr_matrix_product p = product->c.row_stride == 1 ? *product : tsr_product_transposed(product);
    const bool is_halved = is_symmetric || !p.beta;
    const int64_t left = first_column(p.columns, is_halved, part, parts);
    const int64_t right = first_column(p.columns, is_halved, part + 1, parts);
    if (left == right) return;
    const tsr_matrix_product rectangle = crop(p, 0, is_halved ? left : p.rows, left, right);
    if (rectangle.rows > 0) tsr_multiply_blas(&rectangle);
    if (!is_halved) return;
    const tsr_matrix_product square = crop(p, left, right, left, right);
    syrk(&square);
    mirror(&p, 0, left, right);
}
