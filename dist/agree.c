/* How ranks reach one outcome of a call. */
#include "dist/context.h"

#include <stdio.h>
#include <string.h>

#include "src/hash.h"

enum { DESCRIPTION_SIZE = 900 };

typedef struct outcome {
    tsr_status status;
    char message[TSR_MESSAGE_SIZE];
} outcome;

tsr_status tsr_mpi_check(int code, const char *call)
{
    if (code == MPI_SUCCESS) return TSR_OK;
    char words[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, words, &length);
    return tsr_fail(TSR_ERR_MPI, "%s failed: %s", call, words);
}

void tsr_defer(tsr_context *ctx, tsr_status status)
{
    if (status == TSR_OK || ctx->deferred != TSR_OK) return;
    ctx->deferred = status;
    snprintf(ctx->deferred_message, sizeof ctx->deferred_message, "%s", tsr_error_message());
}

void tsr_trust(tsr_context *ctx, const void *bytes, size_t count)
{
    tsr_hash hash = {ctx->trusted, 0};
    tsr_hash_bytes(&hash, bytes, count);
    ctx->trusted = hash.low;
}

void tsr_trust_refusal(tsr_context *ctx, tsr_status status)
{
    tsr_trust(ctx, &status, sizeof status);
    ctx->refusals++;
    ctx->refusal = status;
    snprintf(ctx->refusal_message, sizeof ctx->refusal_message, "%s", tsr_error_message());
}

/* Signed, because MPI libraries compare unsigned values wrongly. */
static tsr_status take_largest(const tsr_context *ctx, int64_t *values, int count)
{
    return tsr_mpi_check(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX, ctx->comm), "MPI_Allreduce");
}

static tsr_status broadcast(const tsr_context *ctx, void *data, size_t bytes, int root)
{
    return tsr_mpi_check(MPI_Bcast(data, (int)bytes, MPI_BYTE, root, ctx->comm), "MPI_Bcast");
}

/* The largest of these is 0 if `condition` holds nowhere, and otherwise the ranks less the lowest one where it does. */
static int64_t vote(const tsr_context *ctx, bool condition)
{
    return condition ? ctx->machine.ranks - ctx->rank : 0;
}

static tsr_status share_failure(const tsr_context *ctx, tsr_status status, int failed_rank)
{
    outcome first = {.status = status};
    snprintf(first.message, sizeof first.message, "%s", tsr_error_message());
    TSR_TRY(broadcast(ctx, &first, sizeof first, failed_rank));
    int64_t differs = first.status != status || strcmp(first.message, tsr_error_message()) != 0;
    TSR_TRY(take_largest(ctx, &differs, 1));
    if (differs) return tsr_fail(first.status, "rank %d: %s", failed_rank, first.message);
    return status;
}

static tsr_status share_description(const tsr_context *ctx, const tsr_claim *claim, int rank, char *text)
{
    if (ctx->rank == rank && claim && claim->describe) claim->describe(claim->subject, text, DESCRIPTION_SIZE);
    return broadcast(ctx, text, DESCRIPTION_SIZE, rank);
}

static tsr_status share_mismatch(const tsr_context *ctx, const tsr_claim *claim)
{
    const uint64_t hash = claim ? claim->hash : 0;
    uint64_t first_hash = hash;
    TSR_TRY(broadcast(ctx, &first_hash, sizeof first_hash, 0));
    int64_t differs = vote(ctx, hash != first_hash);
    TSR_TRY(take_largest(ctx, &differs, 1));
    const int other_rank = ctx->machine.ranks - (int)differs;

    char first[DESCRIPTION_SIZE] = "";
    char other[DESCRIPTION_SIZE] = "";
    TSR_TRY(share_description(ctx, claim, 0, first));
    TSR_TRY(share_description(ctx, claim, other_rank, other));
    static const char cure[] = "all ranks must make the same calls, in the same order and with the same arguments";
    if (strcmp(first, other) == 0)
        return tsr_fail(TSR_ERR_MISMATCH, "ranks 0 and %d differ in their call or its arguments%s%s; %s", other_rank,
                        first[0] ? ": " : "", first, cure);
    return tsr_fail(TSR_ERR_MISMATCH, "ranks differ: rank 0 has %s, but rank %d has %s; %s",
                    first[0] ? first : "another call", other_rank, other[0] ? other : "another call", cure);
}

/* If some ranks were refused more often than others, that is the cause to give. */
static tsr_status share_discord(tsr_context *ctx, int64_t refusals)
{
    ctx->is_torn = true;
    int64_t bounds[] = {refusals, -refusals};
    TSR_TRY(take_largest(ctx, bounds, 2));
    if (bounds[0] == -bounds[1])
        return tsr_fail(TSR_ERR_MISMATCH,
                        "ranks differed in the names or numbers that they gave to tsr_plan_set(), tsr_plan_swap(), "
                        "tsr_plan_bind() or tsr_plan_keep(), so the plan's results since then are undefined; bind and "
                        "set its names again, alike on all ranks%s",
                        ctx->checks_every_run ? "" : ", and set TESSERA_CHECK=1 to find the run");
    const bool has_most = refusals == bounds[0];
    int64_t refused = vote(ctx, has_most);
    TSR_TRY(take_largest(ctx, &refused, 1));
    return share_failure(ctx, has_most ? tsr_fail(ctx->refusal, "%s", ctx->refusal_message) : TSR_OK,
                         ctx->machine.ranks - (int)refused);
}

tsr_status tsr_agree(tsr_context *ctx, tsr_status status, tsr_claim *claim)
{
    const bool was_deferred = ctx->deferred != TSR_OK;
    if (was_deferred) status = tsr_fail(ctx->deferred, "%s", ctx->deferred_message);
    const uint64_t trusted = ctx->trusted;
    const int64_t refusals = ctx->refusals;
    ctx->trusted = 0;
    ctx->refusals = 0;
    ctx->deferred = TSR_OK;
    ctx->unsettled = ctx->follows_plan = false;
    if (!tsr_context_has_peers(ctx)) return status;

    if (ctx->device) ctx->device->counters[TSR_COUNTER_COLLECTIVES]++;
    /* The largest complement is that of the smallest hash. */
    enum { FAILED, HASH, COMPLEMENT, FLAG, TORN, TRUSTED, TRUSTED_COMPLEMENT, COUNT };
    const uint64_t hash = claim ? claim->hash : 0;
    int64_t votes[COUNT] = {vote(ctx, status != TSR_OK),
                            (int64_t)hash,
                            (int64_t)~hash,
                            claim && claim->flag,
                            was_deferred,
                            (int64_t)trusted,
                            (int64_t)~trusted};
    tsr_observer *observer = ctx->device ? ctx->device->observer : NULL;
    const double start = tsr_observer_now(observer);
    TSR_TRY(take_largest(ctx, votes, COUNT));
    tsr_observe(observer, TSR_ACTIVITY_WAIT, "agreement between the ranks", 0, start);
    ctx->is_torn |= votes[TORN] != 0;
    const bool is_discord = (uint64_t)votes[TRUSTED] != ~(uint64_t)votes[TRUSTED_COMPLEMENT];
    ctx->discords += is_discord;
    if (claim) claim->flag = votes[FLAG] != 0;
    if (votes[FAILED]) return share_failure(ctx, status, ctx->machine.ranks - (int)votes[FAILED]);
    if ((uint64_t)votes[HASH] != ~(uint64_t)votes[COMPLEMENT]) return share_mismatch(ctx, claim);
    return is_discord ? share_discord(ctx, refusals) : TSR_OK;
}
