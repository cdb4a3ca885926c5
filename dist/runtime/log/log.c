/* Each rank keeps its log in memory that it takes at the start, and sends it to rank 0 at the end. */
#include "dist/runtime/log/log.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "dist/runtime/log/entries.h"

enum { WANTS_TIMELINE = 1, WANTS_PROFILE = 2, TAG = 77 };

typedef struct logger {
    tsr_observer observer;
    int wants;
    double origin;
    FILE *file;        /* Only rank 0 has the timeline's file. */
    tsr_log_table all; /* Only rank 0 adds up all the ranks' totals. */
    tsr_log *log;
} logger;

static void record(tsr_observer *observer, tsr_activity activity, const char *label, uint64_t bytes, double start)
{
    const double seconds = tsr_observer_now(observer) - start;
    const logger *self = (logger *)observer;
    tsr_log *log = self->log;
    tsr_log_row *row = tsr_log_row_of(&log->table, activity, label);
    row->calls++;
    row->bytes += bytes;
    row->seconds += seconds;
    if (self->wants & WANTS_TIMELINE && log->event_count++ < TSR_LOG_EVENTS)
        log->events[log->event_count - 1] =
            (tsr_log_event){(int)(row - log->table.rows), bytes, start - self->origin, seconds};
}

static size_t log_bytes(uint64_t events)
{
    return sizeof(tsr_log) + (events < TSR_LOG_EVENTS ? events : TSR_LOG_EVENTS) * sizeof(tsr_log_event);
}

/* Only the first context that the job's first process leads has the plain name. */
static tsr_status open_timeline(const tsr_context *ctx, const char *name, FILE **file)
{
    static atomic_int opened;
    const int number = atomic_fetch_add(&opened, 1);
    int leader = 0;
    if (ctx->comm != MPI_COMM_NULL) MPI_Comm_rank(MPI_COMM_WORLD, &leader);
    char path[PATH_MAX];
    snprintf(path, sizeof path, leader || number ? "%s.%d.%d" : "%s", name, leader, number);
    *file = fopen(path, "we");
    return *file ? TSR_OK : tsr_fail(TSR_ERR_FILE, "TESSERA_TRACE: cannot write '%.1000s': %s", path, strerror(errno));
}

static void release(logger *self)
{
    if (!self) return;
    if (self->file) fclose(self->file);
    free(self->log);
    free(self);
}

static tsr_status create(const tsr_context *ctx, int wants, const char *name, logger **out)
{
    logger *self = *out = calloc(1, sizeof *self);
    if (self) self->log = calloc(1, log_bytes(wants & WANTS_TIMELINE ? TSR_LOG_EVENTS : 0));
    if (!self || !self->log) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a trace or a profile");
    self->observer.record = record;
    self->wants = wants;
    return ctx->rank == 0 && wants & WANTS_TIMELINE ? open_timeline(ctx, name, &self->file) : TSR_OK;
}

static tsr_status start(tsr_context *ctx, int wants, const char *name)
{
    logger *self = NULL;
    const tsr_status status = tsr_agree_in(ctx, create(ctx, wants, name, &self), "the start of a profile");
    if (status != TSR_OK || !self) {
        release(self);
        return status;
    }
    /* The ranks leave an agreement at about the same moment, which aligns their clocks. */
    self->origin = tsr_observer_now(&self->observer);
    ctx->device->observer = &self->observer;
    return TSR_OK;
}

tsr_status tsr_log_start(tsr_context *ctx)
{
    const char *name = secure_getenv("TESSERA_TRACE");
    const char *profile = getenv("TESSERA_PROFILE");
    int wants = (name && name[0] ? WANTS_TIMELINE : 0) |
                (profile && profile[0] && strcmp(profile, "0") != 0 ? WANTS_PROFILE : 0);
    TSR_TRY(tsr_comm_broadcast(ctx, &wants, sizeof wants, 0));
    return !wants || ctx->is_model ? TSR_OK : start(ctx, wants, name);
}

tsr_status tsr_log_start_profile(tsr_context *ctx)
{
    return start(ctx, WANTS_PROFILE, NULL);
}

static void report(const tsr_context *ctx, logger *self)
{
    const int room = (int)log_bytes(self->wants & WANTS_TIMELINE ? TSR_LOG_EVENTS : 0);
    for (int rank = 0; rank < ctx->machine.ranks; rank++) {
        if (rank > 0 && MPI_Recv(self->log, room, MPI_BYTE, rank, TAG, ctx->comm, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return;
        tsr_profile_add(&self->all, &self->log->table);
        if (self->file) tsr_timeline_write(self->file, self->log, rank, ctx->machine.ranks);
    }
    if (self->wants & WANTS_PROFILE) tsr_profile_print(stderr, &self->all, ctx->machine.ranks);
    if (self->file && (fflush(self->file) != 0 || ferror(self->file)))
        fprintf(stderr, "TESSERA_TRACE: the timeline is incomplete: %s\n", strerror(errno));
}

void tsr_log_finish(tsr_context *ctx)
{
    logger *self = ctx->device ? (logger *)ctx->device->observer : NULL;
    if (!self) return;
    ctx->device->observer = NULL;
    int finalized = 0;
    if (tsr_context_has_peers(ctx)) MPI_Finalized(&finalized);
    if (!finalized && ctx->rank == 0) report(ctx, self);
    if (!finalized && ctx->rank > 0)
        MPI_Send(self->log, (int)log_bytes(self->log->event_count), MPI_BYTE, 0, TAG, ctx->comm);
    release(self);
}
