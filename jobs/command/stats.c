#include "stats.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "outcome.h"

static const struct {
    const char *key;
    tsr_counter counter;
} counters[STATS_COUNTERS] = {{"bytes_received", TSR_COUNTER_BYTES_RECEIVED},
                              {"peak_bytes", TSR_COUNTER_PEAK_BYTES},
                              {"kernels", TSR_COUNTER_KERNELS},
                              {"collectives", TSR_COUNTER_COLLECTIVES},
                              {"bytes_sent", TSR_COUNTER_BYTES_SENT},
                              {"bytes_between_nodes", TSR_COUNTER_BYTES_BETWEEN_NODES}};

/* These two give errno's value, or 0. */
static int check_writable(const char *file)
{
    struct stat about;
    if (stat(file, &about) == 0) return S_ISDIR(about.st_mode) ? EISDIR : access(file, W_OK) == 0 ? 0 : errno;
    if (errno != ENOENT || !*file) return errno;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", file);
    return access(dirname(copy), W_OK) == 0 ? 0 : errno;
}

static int write_json(const char *file, const tsr_context *ctx, const stats *figures)
{
    /* Opening the file that takes standard output a second time would erase what was printed. */
    FILE *stream = tsr_file_is_same("/dev/stdout", file) ? stdout : fopen(file, "w");
    if (!stream) return errno;
    fprintf(stream, "{\n  \"ranks\": %d,\n  \"device\": \"%s\"", tsr_context_ranks(ctx),
            tsr_device_describe(tsr_context_device(ctx))->kind);
    for (int run = 0; run < figures->runs; run++)
        fprintf(stream, "%s%.9f", run ? ", " : ",\n  \"seconds\": [", figures->seconds[run]);
    if (figures->runs) fputc(']', stream);
    for (int i = 0; i < STATS_COUNTERS; i++)
        fprintf(stream, ",\n  \"%s\": %" PRIu64, counters[i].key, figures->counters[i]);
    fputs("\n}\n", stream);
    const bool failed = ferror(stream);
    return (stream == stdout ? fflush(stream) : fclose(stream)) != 0 || failed ? errno : 0;
}

static bool report(MPI_Comm comm, const char *file, int error)
{
    return all_ok(comm, !error, "cannot write the statistics to '%s': %s", file, strerror(error));
}

bool stats_prepare(MPI_Comm comm, const char *file, int runs, stats *out)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    *out = (stats){.runs = runs, .seconds = runs ? calloc((size_t)runs, sizeof *out->seconds) : NULL};
    if (runs && !out->seconds) return report(comm, file, ENOMEM);
    return report(comm, file, rank == 0 ? check_writable(file) : 0);
}

tsr_status stats_count(tsr_context *ctx, stats *figures)
{
    tsr_status status = TSR_OK;
    for (int i = 0; i < STATS_COUNTERS && status == TSR_OK; i++)
        if (figures->runs)
            figures->counters[i] = tsr_device_counter(tsr_context_device(ctx), counters[i].counter);
        else
            status = tsr_context_counter(ctx, counters[i].counter, &figures->counters[i]);
    return status;
}

tsr_status stats_count_nodes(tsr_context *ctx, stats *figures)
{
    return tsr_context_counter(ctx, counters[STATS_COUNTERS - 1].counter, &figures->counters[STATS_COUNTERS - 1]);
}

bool stats_write(MPI_Comm comm, const char *file, const tsr_context *ctx, stats *figures)
{
    if (figures->runs) MPI_Allreduce(MPI_IN_PLACE, figures->seconds, figures->runs, MPI_DOUBLE, MPI_MAX, comm);
    MPI_Allreduce(MPI_IN_PLACE, figures->counters, STATS_COUNTERS, MPI_INT64_T, MPI_MAX, comm);
    return report(comm, file, tsr_context_rank(ctx) == 0 ? write_json(file, ctx, figures) : 0);
}
