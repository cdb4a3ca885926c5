/* The only code that calls FFTW, which is under the GPL. It is built as a module of its own. */
#include <fftw3.h>
#include <pthread.h>

#include "backends/native/line_library.h"

/* Of FFTW's calls, only those that execute a plan are thread-safe. */
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

/* FFTW names the calls of each precision by a prefix. */
#define DEFINE_CALLS(prefix)                                                                                           \
    static void *prefix##_plan_line(const tsr_line_problem *problem, void *from, void *to)                             \
    {                                                                                                                  \
        const prefix##_iodim64 line = {problem->length, 1, 1};                                                         \
        const unsigned flags = problem->planning == TSR_PLAN_MEASURE ? FFTW_MEASURE : FFTW_ESTIMATE;                   \
        const int sign = problem->kind == TSR_TRANSFORM_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;                        \
        if (problem->planning == TSR_PLAN_FORGET) prefix##_forget_wisdom();                                            \
        switch (problem->kind) {                                                                                       \
        case TSR_TRANSFORM_FROM_REAL: return prefix##_plan_guru64_dft_r2c(1, &line, 0, NULL, from, to, flags);         \
        case TSR_TRANSFORM_TO_REAL: return prefix##_plan_guru64_dft_c2r(1, &line, 0, NULL, from, to, flags);           \
        default: return prefix##_plan_guru64_dft(1, &line, 0, NULL, from, to, sign, flags);                            \
        }                                                                                                              \
    }                                                                                                                  \
    static void prefix##_execute_line(const tsr_line_problem *problem, void *plan, void *from, void *to)               \
    {                                                                                                                  \
        switch (problem->kind) {                                                                                       \
        case TSR_TRANSFORM_FROM_REAL: prefix##_execute_dft_r2c(plan, from, to); break;                                 \
        case TSR_TRANSFORM_TO_REAL: prefix##_execute_dft_c2r(plan, from, to); break;                                   \
        default: prefix##_execute_dft(plan, from, to);                                                                 \
        }                                                                                                              \
    }
DEFINE_CALLS(fftw)
DEFINE_CALLS(fftwf)

/* FFTW may copy the line, and for a large prime factor it makes convolutions of about twice that length. */
static size_t inner_bytes(const tsr_line_problem *problem)
{
    int64_t largest_prime = problem->length;
    for (int64_t factor = 2; factor * factor <= largest_prime; factor++)
        while (largest_prime % factor == 0 && largest_prime > factor) largest_prime /= factor;
    const size_t size = problem->dtype == TSR_COMPLEX128 ? sizeof(fftw_complex) : sizeof(fftwf_complex);
    return (size_t)(problem->length + 5 * largest_prime) * size;
}

static void *plan_line(const tsr_line_problem *problem, void *from, void *to)
{
    pthread_mutex_lock(&planner_lock);
    void *plan = (problem->dtype == TSR_COMPLEX128 ? fftw_plan_line : fftwf_plan_line)(problem, from, to);
    pthread_mutex_unlock(&planner_lock);
    return plan;
}

static void execute(const tsr_line_problem *problem, void *plan, void *from, void *to)
{
    (problem->dtype == TSR_COMPLEX128 ? fftw_execute_line : fftwf_execute_line)(problem, plan, from, to);
}

static void destroy(const tsr_line_problem *problem, void *plan)
{
    pthread_mutex_lock(&planner_lock);
    if (problem->dtype == TSR_COMPLEX128)
        fftw_destroy_plan(plan);
    else
        fftwf_destroy_plan(plan);
    pthread_mutex_unlock(&planner_lock);
}

const tsr_line_library tsr_fftw_lines = {inner_bytes, plan_line, execute, destroy};
