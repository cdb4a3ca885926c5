#include <string.h>
#include <tessera/survey.h>
#include <unistd.h>

#include "dist/comm/cuda_aware.h"
#include "dist/topology/binding.h"
#include "src/base/arena.h"

/* What a rank tells the others. */
typedef struct report {
    char host[256];
    tsr_assignment choice;
    tsr_device_info device;
    bool mpi_takes_device;
} report;

struct tsr_survey {
    tsr_arena arena;
    int ranks;
    void *reports; /* Each rank has one. */
    tsr_rank_info *infos;
    char mpi_library[MPI_MAX_LIBRARY_VERSION_STRING];
    bool mpi_is_cuda_aware;
};

static const char *ranges_text(tsr_arena *arena, const int *values, int count)
{
    const size_t size = (size_t)count * sizeof "1023," + 1;
    char *text = TSR_NEW(arena, char, size);
    size_t used = 0;
    for (int i = 0; i < count; i++) {
        const bool continues = i > 0 && values[i - 1] + 1 == values[i];
        if (continues && i + 1 < count && values[i] + 1 == values[i + 1]) continue;
        const char *separator = continues ? "-" : ",";
        used += (size_t)snprintf(text + used, size - used, "%s%d", i > 0 ? separator : "", values[i]);
    }
    return text;
}

static void read_reports(void *argument)
{
    tsr_survey *survey = argument;
    survey->infos = TSR_NEW(&survey->arena, tsr_rank_info, survey->ranks);
    for (int rank = 0; rank < survey->ranks; rank++) {
        const report *told = (const report *)survey->reports + rank;
        int *cpus = TSR_NEW(&survey->arena, int, CPU_COUNT(&told->choice.cpus));
        int count = 0;
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &told->choice.cpus)) cpus[count++] = cpu;
        survey->infos[rank] = (tsr_rank_info){.rank = rank,
                                              .host = told->host,
                                              .cpu_count = count,
                                              .cpus = cpus,
                                              .cpus_text = ranges_text(&survey->arena, cpus, count),
                                              .threads = told->choice.threads,
                                              .shares_cores = told->choice.shares_cores,
                                              .device = &told->device,
                                              .mpi_takes_device = told->mpi_takes_device};
    }
}

static void describe_mpi(tsr_survey *survey)
{
    int length = 0;
    MPI_Get_library_version(survey->mpi_library, &length);
    survey->mpi_library[strcspn(survey->mpi_library, "\n")] = '\0';
    survey->mpi_is_cuda_aware = tsr_mpi_is_cuda_aware();
}

static tsr_status fill(const char *name, tsr_context *ctx, tsr_survey *survey)
{
    report own = {
        .choice = ctx->binding->choice, .device = ctx->device->info, .mpi_takes_device = ctx->mpi_takes_device};
    gethostname(own.host, sizeof own.host - 1);
    survey->ranks = ctx->machine.ranks;
    if (ctx->comm != MPI_COMM_NULL) describe_mpi(survey);
    TSR_TRY(tsr_agree_and_gather(ctx, TSR_OK, &(tsr_claim){.call = name}, &own, sizeof own, &survey->reports));
    return tsr_agree_in(ctx, tsr_arena_try(&survey->arena, read_reports, survey), name);
}

static tsr_status create(const char *name, tsr_context *ctx, tsr_survey **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", name);
    if (!out) return tsr_agree_in(ctx, tsr_fail(TSR_ERR_ARGUMENT, "%s: out is NULL", name), name);
    if (ctx->is_model)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "%s: a model's ranks run nowhere; survey a real context", name);
    tsr_survey *survey = tsr_allocate_zeros(1, sizeof *survey, "a survey");
    const tsr_status status = survey ? fill(name, ctx, survey) : tsr_agree_in(ctx, TSR_ERR_MEMORY, name);
    if (status == TSR_OK)
        *out = survey;
    else
        tsr_survey_release(survey);
    return status;
}

tsr_status tsr_survey_create(tsr_context *ctx, tsr_survey **out)
{
    return create(__func__, ctx, out);
}

void tsr_survey_release(tsr_survey *survey)
{
    if (!survey) return;
    tsr_arena_free(&survey->arena);
    free(survey->reports);
    free(survey);
}

const tsr_rank_info *tsr_survey_rank(const tsr_survey *survey, int rank)
{
    return survey && rank >= 0 && rank < survey->ranks ? &survey->infos[rank] : NULL;
}

const char *tsr_survey_mpi_library(const tsr_survey *survey)
{
    return survey && survey->mpi_library[0] ? survey->mpi_library : NULL;
}

int tsr_survey_mpi_is_cuda_aware(const tsr_survey *survey)
{
    return survey && survey->mpi_is_cuda_aware;
}

static void warn_of_gpus(const tsr_survey *survey, FILE *stream)
{
    const report *reports = survey->reports;
    int sharing = 0, staging = 0;
    for (const report *told = reports; told < reports + survey->ranks; told++) {
        sharing += told->choice.idle_gpus > 0;
        staging += strcmp(told->device.kind, "cuda") == 0 && !told->mpi_takes_device;
    }
    if (sharing > 0)
        fprintf(stream,
                "warning: %d of %d ranks share a GPU while others on their nodes are not used; let each rank see all "
                "the job's GPUs (sbatch --gpus-per-node), and name no one device\n",
                sharing, survey->ranks);
    if (staging > 0 && survey->mpi_is_cuda_aware && survey->ranks > 1)
        fputs("note: MPI says that it is CUDA-aware, but messages pass through host memory; if its transport takes "
              "GPU addresses too, set TESSERA_STAGING=0\n",
              stream);
}

static tsr_status print_ranks(const tsr_survey *survey, FILE *stream)
{
    if (!stream) return tsr_fail(TSR_ERR_ARGUMENT, "tsr_context_print_ranks: stream is NULL");
    int crowded = 0;
    for (const tsr_rank_info *info = survey->infos; info < survey->infos + survey->ranks; info++) {
        const tsr_device_info *device = info->device;
        fprintf(stream, "rank %d on %s: cpus %s, %d thread%s%s, %s:%d %s%s%s\n", info->rank, info->host,
                info->cpus_text, info->threads, info->threads == 1 ? "" : "s",
                info->shares_cores ? " (shared core)" : "", device->kind, device->index, device->name,
                device->pci[0] ? " at " : "", device->pci);
        crowded += info->shares_cores;
    }
    if (crowded > 0)
        fprintf(stream,
                "warning: threads share a core on %d of %d ranks, which slows all ranks; use fewer ranks or threads, "
                "or give each rank more cores (mpirun --bind-to none, or srun --cpus-per-task)\n",
                crowded, survey->ranks);
    warn_of_gpus(survey, stream);
    if (fflush(stream) != 0 || ferror(stream))
        return tsr_fail(TSR_ERR_FILE, "tsr_context_print_ranks: cannot write to the stream");
    return TSR_OK;
}

tsr_status tsr_context_print_ranks(tsr_context *ctx, FILE *stream)
{
    tsr_survey *survey = NULL;
    TSR_TRY(create(__func__, ctx, &survey));
    const tsr_status status = survey && ctx->rank == 0 ? print_ranks(survey, stream) : TSR_OK;
    tsr_survey_release(survey);
    return tsr_agree_in(ctx, status, __func__);
}
