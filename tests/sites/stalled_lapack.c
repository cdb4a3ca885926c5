/* Preloaded, it makes the iterations of LAPACK and ScaLAPACK on float64 fail to converge. */
#include "backends/native/lapack.h"

/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */
void dsyevd_(const char *job, const char *uplo, const int *n, void *a, const int *lda, void *values, void *work,
             const int *lwork, int *iwork, const int *liwork, int *info, size_t job_length, size_t uplo_length)
{
    *info = 1;
}

void dgesdd_(const char *job, const int *m, const int *n, void *a, const int *lda, void *values, void *u,
             const int *ldu, void *vt, const int *ldvt, void *work, const int *lwork, int *iwork, int *info,
             size_t job_length)
{
    *info = 1;
}

void dgeev_(const char *left_job, const char *right_job, const int *n, void *a, const int *lda, void *real_parts,
            void *imaginary_parts, void *left, const int *ldl, void *right, const int *ldr, void *work,
            const int *lwork, int *info, size_t left_length, size_t right_length)
{
    *info = 1;
}

/* ScaLAPACK calls the rest: this one in pdgesvd, the next in pdsyev, and the last in pdsyevd. */
void dbdsqr_(const char *uplo, const int *n, const int *ncvt, const int *nru, const int *ncc, double *d, double *e,
             double *vt, const int *ldvt, double *u, const int *ldu, double *c, const int *ldc, double *work, int *info)
{
    *info = 1;
}

void dsteqr2_(const char *job, const int *n, double *d, double *e, double *z, const int *ldz, const int *rows,
              double *work, int *info)
{
    *info = 1;
}

/* It stays at a first guess, in the middle of the interval that has the root. */
void dlaed4_(const int *n, const int *i, const double *d, const double *z, double *delta, const double *rho,
             double *root, int *info)
{
    *root = d[*i - 1] + (*i < *n ? d[*i] - d[*i - 1] : *rho) / 2;
    for (int j = 0; j < *n; j++) delta[j] = d[j] - *root;
    *info = 1;
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
