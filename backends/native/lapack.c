/* One matrix by LAPACK. That reads a row-major array as its transpose, which some tasks can use with no copy. */
#include "backends/native/lapack.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "backends/native/matrices.h"

#define DECLARE(p, orgqr)                                                                                              \
    tsr_getrf p##getrf_;                                                                                               \
    tsr_getrs p##getrs_;                                                                                               \
    tsr_potrf p##potrf_;                                                                                               \
    tsr_geqrf p##geqrf_;                                                                                               \
    tsr_orgqr p##orgqr##_;                                                                                             \
    tsr_geqrt2 p##geqrt2_;                                                                                             \
    tsr_larfb p##larfb_;                                                                                               \
    tsr_triangular p##trsm_, p##trmm_;                                                                                 \
    tsr_gemm_routine p##gemm_
DECLARE(s, orgqr);
DECLARE(d, orgqr);
DECLARE(c, ungqr);
DECLARE(z, ungqr);
#define CALLS(p, orgqr)                                                                                                \
    p##getrf_, p##getrs_, p##potrf_, p##geqrf_, p##orgqr##_, p##geqrt2_, p##larfb_, p##trsm_, p##trmm_, p##gemm_

const tsr_lapack *tsr_lapack_for(tsr_dtype dtype)
{
    static const float singles[3][2] = {{1, 0}, {-1, 0}, {0, 0}};
    static const double doubles[3][2] = {{1, 0}, {-1, 0}, {0, 0}};
    static const tsr_lapack tables[] = {[TSR_FLOAT32] = {CALLS(s, orgqr), singles[0], singles[1], singles[2]},
                                        [TSR_FLOAT64] = {CALLS(d, orgqr), doubles[0], doubles[1], doubles[2]},
                                        [TSR_COMPLEX64] = {CALLS(c, ungqr), singles[0], singles[1], singles[2]},
                                        [TSR_COMPLEX128] = {CALLS(z, ungqr), doubles[0], doubles[1], doubles[2]}};
    return &tables[dtype];
}

/* The scratch is these arrays in order. Two have the matrix's dtype, and the others that of its parts and int. */
enum { COPY, WORK, REALS, INTEGERS, ARRAYS };

typedef struct call {
    const tsr_lapack *lapack;
    const tsr_matrix_options *options;
    const tsr_native_matrix *matrix;
    bool is_complex, is_single;
    size_t size;
    int m, n, width;
    char *array[ARRAYS];
    int length[ARRAYS];
} call;

/* LAPACK's least lengths, with room for its blocked code. */
static void find_lengths(const tsr_matrices *problem, int64_t length[ARRAYS])
{
    enum { BLOCK = 64, REFLECTOR_BLOCK = (BLOCK + 1) * BLOCK };
    const tsr_matrix_task task = problem->options.task;
    const int64_t n = problem->columns, widest = tsr_max64(n, problem->options.width);
    const int64_t square = problem->options.width > 0 ? n * n : 0;
    const bool is_complex = tsr_dtype_kind(problem->dtype) == TSR_KIND_COMPLEX;
    length[COPY] = problem->rows * (task == TSR_MATRIX_QR ? widest : n);
    if (task == TSR_MATRIX_SUBSTITUTE) length[COPY] = 0;
    if (task == TSR_MATRIX_EIGH && square > 0) length[COPY] = 0;
    length[WORK] = task < TSR_MATRIX_QR ? 0 : (2 * BLOCK + 8) * widest + REFLECTOR_BLOCK;
    length[REALS] = 8 * n + 8;
    length[INTEGERS] = 8 * n + 8;
    if (task == TSR_MATRIX_EIGH) length[WORK] += (is_complex ? 1 : 2) * square;
    if (task == TSR_MATRIX_EIGH && is_complex) length[REALS] += 2 * square;
    if (task == TSR_MATRIX_SVD) length[WORK] += (is_complex ? 1 : 4) * square;
    if (task == TSR_MATRIX_SVD && is_complex) length[REALS] += 5 * square;
    if (task == TSR_MATRIX_EIG && !is_complex) length[REALS] += square;
}

static size_t array_bytes(const tsr_matrices *problem, int array, int64_t length)
{
    const size_t size = tsr_dtype_size(array == REALS ? tsr_dtype_real(problem->dtype) : problem->dtype);
    return tsr_native_whole_lines((size_t)length * (array == INTEGERS ? sizeof(int) : size));
}

size_t tsr_lapack_scratch_bytes(const tsr_matrices *problem)
{
    if (problem->rows > INT_MAX || problem->options.width > INT_MAX) return 0;
    int64_t length[ARRAYS];
    size_t bytes = 0;
    find_lengths(problem, length);
    for (int i = 0; i < ARRAYS; i++) {
        if (i != COPY && length[i] > INT_MAX) return 0;
        bytes += array_bytes(problem, i, length[i]);
    }
    return bytes;
}

/* Part `index` of an array, counting both parts of a complex element. */
static double get_part(const call *c, const void *array, int64_t index)
{
    return c->is_single ? ((const float *)array)[index] : ((const double *)array)[index];
}

static void set_part(const call *c, void *array, int64_t index, double value)
{
    if (c->is_single)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

static double diagonal_part(const call *c, const void *matrix, int64_t index, int part)
{
    return get_part(c, matrix, index * (c->n + 1) * (1 + c->is_complex) + part);
}

static void copy_by_columns(const call *c)
{
    tsr_transpose(c->size, c->m, c->n, c->array[COPY], c->m, c->matrix->a, c->n);
}

static int factor_lu(const call *c)
{
    int info = 0;
    copy_by_columns(c);
    c->lapack->getrf(&c->n, &c->n, c->array[COPY], &c->n, (int *)c->array[INTEGERS], &info);
    return info;
}

/* Multiply the transpose of the row-major solution from the right by the inverse of a triangle. */
static void divide_by(const call *c, const void *triangle, const char *uplo, const char *trans, const char *diagonal)
{
    c->lapack->trsm("R", uplo, trans, diagonal, &c->width, &c->n, c->lapack->one, triangle, &c->n,
                    c->matrix->results[0], &c->width, 1, 1, 1, 1);
}

static int solve(const call *c)
{
    int info = factor_lu(c);
    if (info != 0) return info;
    const int *pivots = (int *)c->array[INTEGERS];
    const size_t row_bytes = (size_t)c->width * c->size;
    char *x = c->matrix->results[0];
    if (c->width == 1) {
        memcpy(x, c->matrix->b, (size_t)c->n * c->size);
        c->lapack->getrs("N", &c->n, &c->width, c->array[COPY], &c->n, pivots, x, &c->n, &info, 1);
        return 0;
    }
    int *source = (int *)c->array[INTEGERS] + c->n;
    for (int i = 0; i < c->n; i++) source[i] = i;
    for (int i = 0; i < c->n; i++) {
        const int row = source[pivots[i] - 1];
        source[pivots[i] - 1] = source[i];
        memcpy(x + (size_t)i * row_bytes, (const char *)c->matrix->b + (size_t)row * row_bytes, row_bytes);
    }
    divide_by(c, c->array[COPY], "L", "T", "U");
    divide_by(c, c->array[COPY], "U", "T", "N");
    return 0;
}

static int substitute(const call *c)
{
    const void *a = c->matrix->a;
    for (int i = 0; i < c->n && !c->options->has_unit_diagonal; i++)
        if (diagonal_part(c, a, i, 0) == 0 && diagonal_part(c, a, i, c->is_complex) == 0) return i + 1;
    memcpy(c->matrix->results[0], c->matrix->b, (size_t)c->n * (size_t)c->width * c->size);
    divide_by(c, a, c->options->is_upper ? "L" : "U", "N", c->options->has_unit_diagonal ? "U" : "N");
    return 0;
}

static int find_pivots(const call *c)
{
    factor_lu(c);
    const int *exchanged = (int *)c->array[INTEGERS];
    const int parts = 1 + c->is_complex;
    for (int64_t i = 0; i < c->n; i++)
        for (int part = 0; part < parts; part++) {
            const double value = diagonal_part(c, c->array[COPY], i, part);
            set_part(c, c->matrix->results[0], i * parts + part, exchanged[i] == i + 1 ? value : -value);
        }
    return 0;
}

/* OpenBLAS is faster on the lower triangle, by more than the transposes cost. It lets a NaN pivot pass. */
static int cholesky(const call *c)
{
    enum { STRIP = 32 };
    char *copy = c->array[COPY], *factor = c->matrix->results[0];
    const size_t row_bytes = (size_t)c->n * c->size;
    for (int64_t top = 0; top < c->n; top += STRIP) {
        const int64_t end = tsr_min64(top + STRIP, c->n);
        const char *strip = (const char *)c->matrix->a + (size_t)top * row_bytes;
        tsr_transpose(c->size, end - top, end, copy + (size_t)top * c->size, c->n, strip, c->n);
    }
    int info = 0;
    c->lapack->potrf("L", &c->n, copy, &c->n, &info, 1);
    for (int i = 0; i < (info > 0 ? info - 1 : c->n); i++)
        if (isnan(diagonal_part(c, copy, i, 0))) return i + 1;
    for (int64_t top = 0; top < c->n; top += STRIP) {
        const int64_t end = tsr_min64(top + STRIP, c->n);
        tsr_transpose(c->size, end, end - top, factor + (size_t)top * row_bytes, c->n, copy + (size_t)top * c->size,
                      c->n);
        for (size_t i = (size_t)top; i < (size_t)end; i++)
            memset(factor + i * row_bytes + (i + 1) * c->size, 0, row_bytes - (i + 1) * c->size);
    }
    return info;
}

static int qr(const call *c)
{
    char *copy = c->array[COPY], *taus = c->array[REALS];
    int info = 0;
    copy_by_columns(c);
    c->lapack->geqrf(&c->m, &c->n, copy, &c->m, taus, c->array[WORK], &c->length[WORK], &info);
    tsr_take_triangle(c->size, c->n, c->matrix->results[0], copy, c->m);
    if (c->width == 0) return 0;
    c->lapack->orgqr(&c->m, &c->width, &c->n, copy, &c->m, taus, c->array[WORK], &c->length[WORK], &info);
    tsr_transpose(c->size, c->width, c->m, c->matrix->results[1], c->width, copy, c->m);
    return 0;
}

/* LAPACK sees the conjugate matrix, whose eigenvectors as columns are the rows of V^H. */
static int eigh(const call *c)
{
    const char *job = c->width > 0 ? "V" : "N";
    void *a = c->width > 0 ? c->matrix->results[1] : c->array[COPY], *values = c->matrix->results[0];
    int *integers = (int *)c->array[INTEGERS], info = 0;
    memcpy(a, c->matrix->a, (size_t)c->n * (size_t)c->n * c->size);
    if (c->is_complex)
        (c->is_single ? cheevd_ : zheevd_)(job, "U", &c->n, a, &c->n, values, c->array[WORK], &c->length[WORK],
                                           c->array[REALS], &c->length[REALS], integers, &c->length[INTEGERS], &info, 1,
                                           1);
    else
        (c->is_single ? ssyevd_ : dsyevd_)(job, "U", &c->n, a, &c->n, values, c->array[WORK], &c->length[WORK],
                                           integers, &c->length[INTEGERS], &info, 1, 1);
    return info;
}

/* LAPACK sees the transpose, so its left vectors are the rows of V^H, and its V^H is U. */
static int svd(const call *c)
{
    const char *job = c->width > 0 ? "S" : "N";
    void *const *results = c->matrix->results;
    int *integers = (int *)c->array[INTEGERS], info = 0;
    memcpy(c->array[COPY], c->matrix->a, (size_t)c->n * (size_t)c->n * c->size);
    if (c->is_complex)
        (c->is_single ? cgesdd_ : zgesdd_)(job, &c->n, &c->n, c->array[COPY], &c->n, results[0], results[2], &c->n,
                                           results[1], &c->n, c->array[WORK], &c->length[WORK], c->array[REALS],
                                           integers, &info, 1);
    else
        (c->is_single ? sgesdd_ : dgesdd_)(job, &c->n, &c->n, c->array[COPY], &c->n, results[0], results[2], &c->n,
                                           results[1], &c->n, c->array[WORK], &c->length[WORK], integers, &info, 1);
    return info;
}

/* LAPACK gives a conjugate pair of vectors as two neighbouring columns, of the real and the imaginary parts. */
static void unpack_real_eig(const call *c, const void *real, const void *imaginary, const void *vectors)
{
    const int64_t n = c->n;
    for (int64_t j = 0; j < n; j++) {
        const double imaginary_part = get_part(c, imaginary, j);
        set_part(c, c->matrix->results[0], 2 * j, get_part(c, real, j));
        set_part(c, c->matrix->results[0], 2 * j + 1, imaginary_part);
        const int64_t first = imaginary_part < 0 ? j - 1 : j;
        for (int64_t i = 0; i < c->width; i++) {
            const double second = imaginary_part == 0 ? 0 : get_part(c, vectors, (first + 1) * n + i);
            set_part(c, c->matrix->results[1], 2 * (j * n + i), get_part(c, vectors, first * n + i));
            set_part(c, c->matrix->results[1], 2 * (j * n + i) + 1, imaginary_part < 0 ? -second : second);
        }
    }
}

static int eig(const call *c)
{
    const char *job = c->width > 0 ? "V" : "N";
    char *copy = c->array[COPY], *real = c->array[REALS];
    int info = 0;
    copy_by_columns(c);
    if (c->is_complex) {
        (c->is_single ? cgeev_ : zgeev_)("N", job, &c->n, copy, &c->n, c->matrix->results[0], NULL, &c->n,
                                         c->matrix->results[1], &c->n, c->array[WORK], &c->length[WORK], real, &info, 1,
                                         1);
        return info;
    }
    char *imaginary = real + (size_t)c->n * c->size, *vectors = imaginary + (size_t)c->n * c->size;
    (c->is_single ? sgeev_ : dgeev_)("N", job, &c->n, copy, &c->n, real, imaginary, NULL, &c->n, vectors, &c->n,
                                     c->array[WORK], &c->length[WORK], &info, 1, 1);
    if (info == 0) unpack_real_eig(c, real, imaginary, vectors);
    return info;
}

int tsr_lapack_task(const tsr_matrices *problem, const tsr_native_matrix *matrix, void *scratch)
{
    static int (*const tasks[TSR_MATRIX_TASKS])(const call *) = {solve, substitute, find_pivots, cholesky,
                                                                 qr,    eigh,       svd,         eig};
    call c = {tsr_lapack_for(problem->dtype),
              &problem->options,
              matrix,
              .is_complex = tsr_dtype_kind(problem->dtype) == TSR_KIND_COMPLEX,
              .is_single = tsr_dtype_real(problem->dtype) == TSR_FLOAT32,
              .size = tsr_dtype_size(problem->dtype),
              .m = (int)problem->rows,
              .n = (int)problem->columns,
              .width = (int)problem->options.width};
    int64_t length[ARRAYS];
    find_lengths(problem, length);
    char *next = scratch;
    for (int i = 0; i < ARRAYS; i++) {
        c.array[i] = next;
        c.length[i] = (int)tsr_min64(length[i], INT_MAX);
        next += array_bytes(problem, i, length[i]);
    }
    return tasks[problem->options.task](&c);
}
