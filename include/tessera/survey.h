/* Surveys: where each rank of a context runs, and on what. */
#ifndef TESSERA_SURVEY_H
#define TESSERA_SURVEY_H

#include <tessera/context.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_survey tsr_survey;

/** What is known of a rank. The survey owns it, and later releases may add members at the end. */
typedef struct tsr_rank_info {
    int rank;
    const char *host;
    int cpu_count;
    const int *cpus;       /**< The OS indices of the rank's own share, ascending. */
    const char *cpus_text; /**< The same as ranges, such as "0-3,8-11". */
    int threads;
    int shares_cores; /**< One of its threads shares a core with another thread of the context. */
    const tsr_device_info *device;
    int mpi_takes_device; /**< Messages go straight from and to the device's memory. */
} tsr_rank_info;

/** Tell every rank about every rank. Release `*out` with tsr_survey_release(), before or after `ctx`.
 *  Errors: TSR_ERR_UNSUPPORTED for a model, whose ranks run nowhere. Collective. */
tsr_status tsr_survey_create(tsr_context *ctx, tsr_survey **out);
/** NULL is allowed. Local. */
void tsr_survey_release(tsr_survey *survey);

/** Borrowed from the survey; NULL if `rank` is out of range. Local. */
const tsr_rank_info *tsr_survey_rank(const tsr_survey *survey, int rank);
/** How this rank's MPI library names itself, or NULL for an engine. Borrowed from the survey. Local. */
const char *tsr_survey_mpi_library(const tsr_survey *survey);
/** Whether that library says that it takes CUDA addresses. Local. */
int tsr_survey_mpi_is_cuda_aware(const tsr_survey *survey);

/** On rank 0, print a line for each rank with its host, CPUs, threads and device, and a warning if threads share a
 * core, or ranks a GPU while others are idle. Other ranks ignore `stream`. Errors: those of tsr_survey_create(), and
 * TSR_ERR_FILE. Collective. */
tsr_status tsr_context_print_ranks(tsr_context *ctx, FILE *stream);

#ifdef __cplusplus
}
#endif
#endif
