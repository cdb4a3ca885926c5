/* The calls of OpenBLAS's LAPACK and BLAS that Tessera makes, in Fortran's convention, with a table for each dtype.
 * The last arguments are the lengths of the strings. */
#ifndef TSR_NATIVE_LAPACK_H
#define TSR_NATIVE_LAPACK_H

#include "src/base/dtype.h"

typedef void tsr_getrf(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
typedef void tsr_getrs(const char *trans, const int *n, const int *sides, const void *a, const int *lda,
                       const int *pivots, void *b, const int *ldb, int *info, size_t);
typedef void tsr_potrf(const char *uplo, const int *n, void *a, const int *lda, int *info, size_t);
typedef void tsr_geqrf(const int *m, const int *n, void *a, const int *lda, void *tau, void *work, const int *lwork,
                       int *info);
typedef void tsr_orgqr(const int *m, const int *n, const int *k, void *a, const int *lda, const void *tau, void *work,
                       const int *lwork, int *info);
typedef void tsr_geqrt2(const int *m, const int *n, void *a, const int *lda, void *t, const int *ldt, int *info);
typedef void tsr_larfb(const char *side, const char *trans, const char *direction, const char *storage, const int *m,
                       const int *n, const int *k, const void *v, const int *ldv, const void *t, const int *ldt,
                       void *c, const int *ldc, void *work, const int *ldwork, size_t, size_t, size_t, size_t);
/* This is the form of trsm and of trmm. */
typedef void tsr_triangular(const char *side, const char *uplo, const char *trans, const char *diagonal, const int *m,
                            const int *n, const void *alpha, const void *a, const int *lda, void *b, const int *ldb,
                            size_t, size_t, size_t, size_t);
typedef void tsr_gemm_routine(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
                              const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
                              const void *beta, void *c, const int *ldc, size_t, size_t);

typedef struct tsr_lapack {
    tsr_getrf *getrf;
    tsr_getrs *getrs;
    tsr_potrf *potrf;
    tsr_geqrf *geqrf;
    tsr_orgqr *orgqr;
    tsr_geqrt2 *geqrt2;
    tsr_larfb *larfb;
    tsr_triangular *trsm, *trmm;
    tsr_gemm_routine *gemm;
    const void *one, *minus_one, *zero;
} tsr_lapack;

const tsr_lapack *tsr_lapack_for(tsr_dtype dtype);

/* The real and complex forms of these differ in their arguments. */
typedef void tsr_syevd(const char *job, const char *uplo, const int *n, void *a, const int *lda, void *values,
                       void *work, const int *lwork, int *iwork, const int *liwork, int *info, size_t, size_t);
typedef void tsr_heevd(const char *job, const char *uplo, const int *n, void *a, const int *lda, void *values,
                       void *work, const int *lwork, void *rwork, const int *lrwork, int *iwork, const int *liwork,
                       int *info, size_t, size_t);
typedef void tsr_real_gesdd(const char *job, const int *m, const int *n, void *a, const int *lda, void *values, void *u,
                            const int *ldu, void *vt, const int *ldvt, void *work, const int *lwork, int *iwork,
                            int *info, size_t);
typedef void tsr_complex_gesdd(const char *job, const int *m, const int *n, void *a, const int *lda, void *values,
                               void *u, const int *ldu, void *vt, const int *ldvt, void *work, const int *lwork,
                               void *rwork, int *iwork, int *info, size_t);
typedef void tsr_real_geev(const char *left_job, const char *right_job, const int *n, void *a, const int *lda,
                           void *real_parts, void *imaginary_parts, void *left, const int *ldl, void *right,
                           const int *ldr, void *work, const int *lwork, int *info, size_t, size_t);
typedef void tsr_complex_geev(const char *left_job, const char *right_job, const int *n, void *a, const int *lda,
                              void *values, void *left, const int *ldl, void *right, const int *ldr, void *work,
                              const int *lwork, void *rwork, int *info, size_t, size_t);
tsr_syevd ssyevd_, dsyevd_;
tsr_heevd cheevd_, zheevd_;
tsr_real_gesdd sgesdd_, dgesdd_;
tsr_complex_gesdd cgesdd_, zgesdd_;
tsr_real_geev sgeev_, dgeev_;
tsr_complex_geev cgeev_, zgeev_;

#endif
