/* The tasks by ScaLAPACK. PBLAS aborts the program at a bad argument, so every extent and descriptor here is valid by
 * construction, and the work memory is the caller's. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dist/ops/linalg/scalapack.h"
#include "dist/ops/linalg/scalapack/calls.h"
#include "src/base/error.h"

enum { WORK, REALS, INTEGERS, PROBES, WORK_ARRAYS, DESCRIPTOR_LENGTH = 9, ALIGNMENT = 64 };
static const int FIRST = 1;

typedef struct call {
    const tsr_cyclic_task *task;
    int precision; /* It counts s, d, c and z. */
    bool is_complex, is_single;
    size_t size;
    int m, n, width;
    char *array[TSR_CYCLIC_ARRAYS];
    int descriptor[TSR_CYCLIC_ARRAYS][DESCRIPTOR_LENGTH];
    char *vector, *work[WORK_ARRAYS];
    int length[WORK_ARRAYS];
} call;

#define ARRAY(i) c->array[i], &FIRST, &FIRST, c->descriptor[i]
#define SPACE(i) c->work[i], &c->length[i]
#define PICK(s, d, single_complex, z) ((__typeof__(&(s))[]){s, d, single_complex, z}[c->precision])

static call begin_call(const tsr_cyclic_task *task, int context)
{
    call c = {task,
              .is_complex = tsr_dtype_kind(task->dtype) == TSR_KIND_COMPLEX,
              .is_single = tsr_dtype_real(task->dtype) == TSR_FLOAT32,
              .size = tsr_dtype_size(task->dtype),
              .m = task->rows,
              .n = task->columns,
              .width = (int)task->options.width};
    c.precision = 2 * c.is_complex + !c.is_single;
    for (int i = 0; i < TSR_CYCLIC_ARRAYS; i++) {
        /* ScaLAPACK checks the descriptor even of an array that it does not use. */
        const struct tsr_cyclic_array *array = &task->arrays[task->arrays[i].extent[0] > 0 ? i : 0];
        const int leading = array->own[0] > 1 ? array->own[0] : 1;
        const int entries[] = {1, context, array->extent[0], array->extent[1], task->block, task->block, 0, 0, leading};
        memcpy(c.descriptor[i], entries, sizeof entries);
    }
    return c;
}

/* How many of this rank's indices along an axis lie below `index`. */
static int64_t own_below(const call *c, int axis, int64_t index)
{
    const int64_t block = c->task->block, cycle = block * c->task->grid[axis];
    return index / cycle * block + tsr_min64(block, tsr_max64(0, index % cycle - c->task->position[axis] * block));
}

static bool owns(const call *c, int axis, int64_t index)
{
    return index / c->task->block % c->task->grid[axis] == c->task->position[axis];
}

static char *own_column(const call *c, int array, int64_t column)
{
    return c->array[array] + (size_t)(own_below(c, 1, column) * c->task->arrays[array].own[0]) * c->size;
}

/* Entry (i, i) of the first array, or NULL if another rank has it. */
static const char *diagonal_entry(const call *c, int64_t i)
{
    return owns(c, 0, i) && owns(c, 1, i) ? own_column(c, 0, i) + (size_t)own_below(c, 0, i) * c->size : NULL;
}

/* Set the second array to the upper triangle of the first, with zeros below. */
static void take_upper_triangle(const call *c)
{
    const size_t column_bytes = (size_t)c->task->arrays[1].own[0] * c->size;
    for (int64_t j = 0; j < c->n; j++) {
        if (!owns(c, 1, j)) continue;
        const size_t kept = (size_t)own_below(c, 0, j + 1) * c->size;
        memcpy(own_column(c, 1, j), own_column(c, 0, j), kept);
        memset(own_column(c, 1, j) + kept, 0, column_bytes - kept);
    }
}

static int factor_lu(const call *c)
{
    int info = 0;
    PICK(psgetrf_, pdgetrf_, pcgetrf_, pzgetrf_)(&c->n, &c->n, ARRAY(0), (int *)c->work[INTEGERS], &info);
    return info;
}

static int solve(const call *c)
{
    int info = factor_lu(c);
    if (info != 0) return info;
    tsr_pgetrs *getrs = PICK(psgetrs_, pdgetrs_, pcgetrs_, pzgetrs_);
    getrs("N", &c->n, &c->width, ARRAY(0), (int *)c->work[INTEGERS], ARRAY(1), &info, 1);
    return info;
}

/* ScaLAPACK's trtrs misses some zeros on the diagonal, so each rank looks at its own. */
static int substitute(const call *c)
{
    const tsr_matrix_options *options = &c->task->options;
    const tsr_element one = tsr_number_cast(tsr_number_int(1), c->task->dtype);
    tsr_ptrsm *trsm = PICK(pstrsm_, pdtrsm_, pctrsm_, pztrsm_);
    trsm("L", options->is_upper ? "U" : "L", "N", options->has_unit_diagonal ? "U" : "N", &c->n, &c->width, &one,
         ARRAY(0), ARRAY(1));
    for (int i = 0; i < c->n && !options->has_unit_diagonal; i++) {
        if (!diagonal_entry(c, i)) continue;
        const tsr_number pivot = tsr_number_from(c->task->dtype, diagonal_entry(c, i));
        if (pivot.real == 0 && pivot.imag == 0) return i + 1;
    }
    return 0;
}

static int find_pivots(const call *c)
{
    const int info = factor_lu(c);
    for (int64_t i = 0; i < c->n; i++) {
        if (!diagonal_entry(c, i)) continue;
        tsr_number pivot = tsr_number_from(c->task->dtype, diagonal_entry(c, i));
        if (((const int *)c->work[INTEGERS])[own_below(c, 0, i)] != i + 1) {
            pivot.real = -pivot.real;
            pivot.imag = -pivot.imag;
        }
        memcpy(c->vector + (size_t)i * c->size, tsr_number_cast(pivot, c->task->dtype).bytes, c->size);
    }
    return info < 0 ? info : 0;
}

static int cholesky(const call *c)
{
    int info = 0;
    PICK(pspotrf_, pdpotrf_, pcpotrf_, pzpotrf_)("L", &c->n, ARRAY(0), &info, 1);
    for (int64_t j = 0; j < c->n; j++)
        if (owns(c, 1, j)) memset(own_column(c, 0, j), 0, (size_t)own_below(c, 0, j) * c->size);
    /* OpenBLAS lets a NaN pivot pass. */
    for (int i = 0; i < (info == 0 ? c->n : info - 1); i++)
        if (diagonal_entry(c, i) && isnan(tsr_number_from(c->task->dtype, diagonal_entry(c, i)).real)) return i + 1;
    return info;
}

static int qr(const call *c)
{
    int info = 0;
    PICK(psgeqrf_, pdgeqrf_, pcgeqrf_, pzgeqrf_)(&c->m, &c->n, ARRAY(0), c->work[REALS], SPACE(WORK), &info);
    take_upper_triangle(c);
    if (info != 0 || c->width == 0) return info;
    tsr_porgqr *orgqr = PICK(psorgqr_, pdorgqr_, pcungqr_, pzungqr_);
    orgqr(&c->m, &c->width, &c->n, ARRAY(0), c->work[REALS], SPACE(WORK), &info);
    return info;
}

/* With vectors, ScaLAPACK's drivers overwrite the status of their iteration. So the factors must show that they do to a
 * random x what the matrix did. These three vectors are laid out like the first column of the matrix. */
enum { PROBE_X, PROBE_IMAGE, PROBE_HALFWAY, PROBE_VECTORS };

static char *probe_entry(const call *c, int probe, int64_t row)
{
    return c->work[PROBES] + (size_t)(probe * own_below(c, 0, c->n) + own_below(c, 0, row)) * c->size;
}

#define PROBE(i) probe_entry(c, i, 0), &FIRST, &FIRST, c->descriptor[0], &FIRST

static void set_probe(const call *c, int probe, int64_t row, tsr_number value)
{
    memcpy(probe_entry(c, probe, row), tsr_number_cast(value, c->task->dtype).bytes, c->size);
}

/* Add `sign` times the product of an array and one probe to another. */
static void add_product(const call *c, int to, int sign, const char *trans, int array, int from)
{
    const tsr_element one = tsr_number_cast(tsr_number_int(1), c->task->dtype);
    const tsr_element alpha = tsr_number_cast(tsr_number_int(sign), c->task->dtype);
    tsr_pgemv *gemv = PICK(psgemv_, pdgemv_, pcgemv_, pzgemv_);
    gemv(trans, &c->n, &c->n, &alpha, ARRAY(array), PROBE(from), &one, PROBE(to));
}

static void probe_matrix(const call *c)
{
    const tsr_element one = tsr_number_cast(tsr_number_int(1), c->task->dtype);
    memset(c->work[PROBES], 0, (size_t)c->length[PROBES] * c->size);
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < c->n; i++) {
        const double entry = 2 * erand48(seed) - 1;
        if (owns(c, 0, i)) set_probe(c, PROBE_X, i, tsr_number_real(entry));
    }
    tsr_phemv *hemv = PICK(pssymv_, pdsymv_, pchemv_, pzhemv_);
    if (c->task->options.task == TSR_MATRIX_EIGH)
        hemv("U", &c->n, &one, ARRAY(0), PROBE(PROBE_X), &one, PROBE(PROBE_IMAGE));
    else
        add_product(c, PROBE_IMAGE, 1, "N", 0, PROBE_X);
}

static double value_at(const call *c, int index)
{
    return c->is_single ? ((const float *)c->vector)[index] : ((const double *)c->vector)[index];
}

/* Whether this rank's entries of the image are those that the factors give. The tolerance is a little wider than that
 * of LAPACK's tests. */
static bool factors_hold(const call *c)
{
    const bool is_eigh = c->task->options.task == TSR_MATRIX_EIGH;
    add_product(c, PROBE_HALFWAY, 1, is_eigh ? "C" : "N", 1, PROBE_X);
    for (int i = 0; i < c->n; i++) {
        if (!owns(c, 0, i)) continue;
        tsr_number entry = tsr_number_from(c->task->dtype, probe_entry(c, PROBE_HALFWAY, i));
        entry.real *= value_at(c, i);
        entry.imag *= value_at(c, i);
        set_probe(c, PROBE_HALFWAY, i, entry);
    }
    add_product(c, PROBE_IMAGE, -1, "N", is_eigh ? 1 : 2, PROBE_HALFWAY);
    const double norm = fmax(fabs(value_at(c, 0)), fabs(value_at(c, c->n - 1)));
    const double tolerance = 60 * (c->n + 100.0) * (c->is_single ? FLT_EPSILON : DBL_EPSILON) * norm;
    for (int i = 0; i < c->n; i++) {
        if (!owns(c, 0, i) || !owns(c, 1, 0)) continue;
        const tsr_number error = tsr_number_from(c->task->dtype, probe_entry(c, PROBE_IMAGE, i));
        if (!(hypot(error.real, error.imag) <= tolerance)) return false;
    }
    return true;
}

static int eigh(const call *c)
{
    int info = 0;
    if (c->width == 0 && c->is_complex)
        (c->is_single ? pcheev_ : pzheev_)("N", "U", &c->n, ARRAY(0), c->vector, ARRAY(1), SPACE(WORK), SPACE(REALS),
                                           &info, 1, 1);
    else if (c->width == 0)
        (c->is_single ? pssyev_ : pdsyev_)("N", "U", &c->n, ARRAY(0), c->vector, ARRAY(1), SPACE(WORK), &info, 1, 1);
    else if (c->is_complex)
        (c->is_single ? pcheevd_ : pzheevd_)("V", "U", &c->n, ARRAY(0), c->vector, ARRAY(1), SPACE(WORK), SPACE(REALS),
                                             SPACE(INTEGERS), &info, 1, 1);
    else
        (c->is_single ? pssyevd_ : pdsyevd_)("V", "U", &c->n, ARRAY(0), c->vector, ARRAY(1), SPACE(WORK),
                                             SPACE(INTEGERS), &info, 1, 1);
    return info;
}

static int svd(const call *c)
{
    const char *job = c->width > 0 ? "V" : "N";
    int info = 0;
    if (c->is_complex)
        (c->is_single ? pcgesvd_ : pzgesvd_)(job, job, &c->n, &c->n, ARRAY(0), c->vector, ARRAY(2), ARRAY(1),
                                             SPACE(WORK), c->work[REALS], &info, 1, 1);
    else
        (c->is_single ? psgesvd_ : pdgesvd_)(job, job, &c->n, &c->n, ARRAY(0), c->vector, ARRAY(2), ARRAY(1),
                                             SPACE(WORK), &info, 1, 1);
    return info;
}

/* The lengths are upper bounds on those of ScaLAPACK's manual. Its queries are not used, since some ask for too little,
 * and in single precision they round. */
static void find_lengths(const tsr_cyclic_task *task, int64_t length[WORK_ARRAYS])
{
    const tsr_matrix_task kind = task->options.task;
    const bool is_complex = tsr_dtype_kind(task->dtype) == TSR_KIND_COMPLEX;
    const int64_t n = task->columns, block = task->block, width = tsr_max64(n, task->options.width);
    const int64_t rows = task->rows / task->grid[0] + block, columns = width / task->grid[1] + block;
    const int64_t panels = 4 * (rows + columns + 2 * block) * block + 32 * n;
    length[WORK] = kind < TSR_MATRIX_QR ? 0 : panels;
    length[REALS] = kind < TSR_MATRIX_QR ? 0 : 32 * width + 8;
    length[INTEGERS] = 8 * (rows + n + task->grid[1]) + block;
    length[PROBES] = kind < TSR_MATRIX_EIGH ? 0 : PROBE_VECTORS * rows;
    if (task->options.width == 0) return;
    if (kind == TSR_MATRIX_EIGH && is_complex) length[REALS] += 3 * rows * columns + panels;
    if (kind == TSR_MATRIX_EIGH && !is_complex) length[WORK] += 2 * rows * columns;
    /* The vectors are rotated in a layout of whole rows or columns. */
    if (kind == TSR_MATRIX_SVD) length[WORK] += 2 * n * (n / (task->grid[0] * task->grid[1]) + block);
}

static size_t work_bytes(const tsr_cyclic_task *task, int array, int64_t length)
{
    const size_t size = tsr_dtype_size(array == REALS ? tsr_dtype_real(task->dtype) : task->dtype);
    return ((size_t)length * (array == INTEGERS ? sizeof(int) : size) / ALIGNMENT + 1) * ALIGNMENT;
}

static tsr_status refuse_count(void)
{
    return tsr_fail(TSR_ERR_UNSUPPORTED, "ScaLAPACK cannot count a rank's work memory; use more ranks");
}

/* A bound on what PBLAS and BLACS allocate. PBLAS holds a few panels of the rank's rows and columns. BLACS holds what
 * has been sent and not yet received, which in a ring may be a panel for each rank. The vectors of eigh are sorted
 * through such sends, and those of svd are also packed for them and unpacked. Both count the bytes of a buffer in an
 * int. */
static tsr_status bound_inner_bytes(const tsr_cyclic_task *task, tsr_cyclic_session *session)
{
    enum { PBLAS_BLOCK = 32, HELD_PANELS = 4 };
    const int64_t size = (int64_t)tsr_dtype_size(task->dtype), block = tsr_max64(task->block, PBLAS_BLOCK);
    const int64_t rows = task->rows / task->grid[0] + task->block;
    const int64_t columns = tsr_max64(task->columns, task->options.width) / task->grid[1] + task->block;
    const int64_t panels = (HELD_PANELS + task->grid[1]) * rows + (HELD_PANELS + task->grid[0]) * columns;
    const int64_t share = (int64_t)task->arrays[0].own[0] * task->arrays[0].own[1];
    const bool has_vectors = task->options.task >= TSR_MATRIX_EIGH && task->options.width > 0;
    const bool packs_share = has_vectors && task->options.task == TSR_MATRIX_SVD;
    const int copies = packs_share ? 3 : has_vectors;
    session->copy_bytes = (size_t)(copies * share * size);
    session->inner_bytes = session->copy_bytes + (size_t)(panels * block * size);
    const int64_t longest = packs_share ? share : tsr_max64(rows, columns) * block;
    return longest * size <= INT_MAX ? TSR_OK : refuse_count();
}

static tsr_status open_session(const tsr_cyclic_task *task, MPI_Comm comm, tsr_cyclic_session *session)
{
    *session = (tsr_cyclic_session){.system = Csys2blacs_handle(comm)};
    session->context = session->system;
    Cblacs_gridinit(&session->context, "Row", task->grid[0], task->grid[1]);
    if (task->position[0] < 0) return TSR_OK;
    find_lengths(task, session->lengths);
    for (int i = 0; i < WORK_ARRAYS; i++) {
        if (session->lengths[i] > INT_MAX) return refuse_count();
        session->work_bytes += work_bytes(task, i, session->lengths[i]);
    }
    return bound_inner_bytes(task, session);
}

static int run(const tsr_cyclic_task *task, const tsr_cyclic_session *session, void *const *arrays, void *vector,
               void *work)
{
    static int (*const tasks[])(const call *) = {solve, substitute, find_pivots, cholesky, qr, eigh, svd};
    call c = begin_call(task, session->context);
    c.vector = vector;
    for (int i = 0; i < TSR_CYCLIC_ARRAYS; i++) c.array[i] = arrays[i];
    char *next = work;
    for (int i = 0; i < WORK_ARRAYS; i++) {
        c.work[i] = next;
        c.length[i] = (int)session->lengths[i];
        next += work_bytes(task, i, session->lengths[i]);
    }
    const bool is_probed = task->options.task >= TSR_MATRIX_EIGH && c.width > 0;
    if (is_probed) probe_matrix(&c);
    int info = tasks[task->options.task](&c);
    if (is_probed && !factors_hold(&c) && info == 0) info = 1;
    const bool is_first = task->position[0] == 0 && task->position[1] == 0;
    if (task->options.task >= TSR_MATRIX_EIGH && !is_first)
        memset(vector, 0, (size_t)c.n * tsr_dtype_size(tsr_dtype_real(task->dtype)));
    return info;
}

static void close_session(const tsr_cyclic_session *session)
{
    if (session->context >= 0) {
        Cblacs_freebuff(session->context, false);
        Cblacs_gridexit(session->context);
    }
    Cfree_blacs_system_handle(session->system);
}

extern const tsr_scalapack tsr_scalapack_module;
const tsr_scalapack tsr_scalapack_module = {open_session, run, close_session};
