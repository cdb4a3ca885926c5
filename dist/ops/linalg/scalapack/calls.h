/* The calls of BLACS and ScaLAPACK that the module makes, in Fortran's convention. The last arguments are the lengths
 * of the strings. */
#ifndef TSR_DIST_OPS_LINALG_SCALAPACK_CALLS_H
#define TSR_DIST_OPS_LINALG_SCALAPACK_CALLS_H

#include <mpi.h>
#include <stddef.h>

int Csys2blacs_handle(MPI_Comm comm);
void Cfree_blacs_system_handle(int system);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridexit(int context);
void Cblacs_freebuff(int context, int waits);

/* A distributed matrix, the row and the column where the part in question starts, and its descriptor. */
#define TSR_MATRIX(name) void *name, const int *name##_row, const int *name##_column, const int *name##_descriptor
#define TSR_WORK(name) void *name, const int *name##_length
#define TSR_VECTOR(name) TSR_MATRIX(name), const int *name##_step

typedef void tsr_pgemv(const char *trans, const int *m, const int *n, const void *alpha, TSR_MATRIX(a), TSR_VECTOR(x),
                       const void *beta, TSR_VECTOR(y));
typedef void tsr_phemv(const char *uplo, const int *n, const void *alpha, TSR_MATRIX(a), TSR_VECTOR(x),
                       const void *beta, TSR_VECTOR(y));
typedef void tsr_pgetrf(const int *m, const int *n, TSR_MATRIX(a), int *pivots, int *info);
typedef void tsr_pgetrs(const char *trans, const int *n, const int *sides, TSR_MATRIX(a), const int *pivots,
                        TSR_MATRIX(b), int *info, size_t);
typedef void tsr_ptrsm(const char *side, const char *uplo, const char *trans, const char *diagonal, const int *m,
                       const int *n, const void *alpha, TSR_MATRIX(a), TSR_MATRIX(b));
typedef void tsr_ppotrf(const char *uplo, const int *n, TSR_MATRIX(a), int *info, size_t);
typedef void tsr_pgeqrf(const int *m, const int *n, TSR_MATRIX(a), void *tau, TSR_WORK(work), int *info);
typedef void tsr_porgqr(const int *m, const int *n, const int *k, TSR_MATRIX(a), const void *tau, TSR_WORK(work),
                        int *info);
typedef void tsr_psyev(const char *job, const char *uplo, const int *n, TSR_MATRIX(a), void *values, TSR_MATRIX(z),
                       TSR_WORK(work), int *info, size_t, size_t);
typedef void tsr_pheev(const char *job, const char *uplo, const int *n, TSR_MATRIX(a), void *values, TSR_MATRIX(z),
                       TSR_WORK(work), TSR_WORK(reals), int *info, size_t, size_t);
typedef void tsr_psyevd(const char *job, const char *uplo, const int *n, TSR_MATRIX(a), void *values, TSR_MATRIX(z),
                        TSR_WORK(work), TSR_WORK(integers), int *info, size_t, size_t);
typedef void tsr_pheevd(const char *job, const char *uplo, const int *n, TSR_MATRIX(a), void *values, TSR_MATRIX(z),
                        TSR_WORK(work), TSR_WORK(reals), TSR_WORK(integers), int *info, size_t, size_t);
typedef void tsr_real_pgesvd(const char *left_job, const char *right_job, const int *m, const int *n, TSR_MATRIX(a),
                             void *values, TSR_MATRIX(u), TSR_MATRIX(vt), TSR_WORK(work), int *info, size_t, size_t);
typedef void tsr_complex_pgesvd(const char *left_job, const char *right_job, const int *m, const int *n, TSR_MATRIX(a),
                                void *values, TSR_MATRIX(u), TSR_MATRIX(vt), TSR_WORK(work), void *reals, int *info,
                                size_t, size_t);

tsr_pgemv psgemv_, pdgemv_, pcgemv_, pzgemv_;
tsr_phemv pssymv_, pdsymv_, pchemv_, pzhemv_;
tsr_pgetrf psgetrf_, pdgetrf_, pcgetrf_, pzgetrf_;
tsr_pgetrs psgetrs_, pdgetrs_, pcgetrs_, pzgetrs_;
tsr_ptrsm pstrsm_, pdtrsm_, pctrsm_, pztrsm_;
tsr_ppotrf pspotrf_, pdpotrf_, pcpotrf_, pzpotrf_;
tsr_pgeqrf psgeqrf_, pdgeqrf_, pcgeqrf_, pzgeqrf_;
tsr_porgqr psorgqr_, pdorgqr_, pcungqr_, pzungqr_;
tsr_psyev pssyev_, pdsyev_;
tsr_pheev pcheev_, pzheev_;
tsr_psyevd pssyevd_, pdsyevd_;
tsr_pheevd pcheevd_, pzheevd_;
tsr_real_pgesvd psgesvd_, pdgesvd_;
tsr_complex_pgesvd pcgesvd_, pzgesvd_;

#endif
