#include "dist/comm/agree.h"

#include "dist/comm/allreduce.h"

enum { TAG = 4 };
enum { EXCERPT_LENGTH = 900, EXCERPT_STRIDE = 600, EXCERPT_TAIL = 100, EXCERPT_SIZE = EXCERPT_LENGTH + sizeof "..." };

/* A hash is the same on all ranks if its maximum equals its minimum, whose complement is the largest complement. */
enum { FAILED, HASH, HASH_COMPLEMENT, TRUSTED, TRUSTED_COMPLEMENT, MAXIMA };

typedef struct agreement {
    uint64_t maxima[MAXIMA]; /* Each becomes the largest of all ranks'. */
    uint64_t flags;          /* They become the union of all ranks'. */
    tsr_small_folds folds;
} agreement;

typedef struct outcome {
    tsr_status status;
    char message[TSR_MESSAGE_SIZE];
} outcome;

static void combine_folds(tsr_small_folds *into, const tsr_small_folds *other)
{
    if (memcmp(into->list, other->list, sizeof into->list) != 0) return;
    size_t slot = 0;
    for (int i = 0; i < TSR_AGREEMENT_SLOTS && into->list[i].count > 0; i++) {
        const struct tsr_small_fold *fold = &into->list[i];
        tsr_host_combine(fold->op, fold->dtype, fold->count, &into->slots[slot], &other->slots[slot]);
        slot += tsr_record_slots(fold->dtype, fold->count);
    }
}

static void combine_claims(agreement *into, const agreement *other)
{
    for (int i = 0; i < MAXIMA; i++)
        if (other->maxima[i] > into->maxima[i]) into->maxima[i] = other->maxima[i];
    into->flags |= other->flags;
}

static void combine(void *others, void *own, int *count,
                    MPI_Datatype *type) // NOLINT(readability-non-const-parameter)
{
    (void)type;
    if (*count == 0) return;
    agreement *into = own;
    const agreement *other = others;
    combine_claims(into, other);
    combine_folds(&into->folds, &other->folds);
}

tsr_status tsr_agreement_create(tsr_context *ctx)
{
    ctx->agreement_type = MPI_DATATYPE_NULL;
    ctx->agreement_op = MPI_OP_NULL;
    int code = MPI_Type_contiguous(sizeof(agreement) / sizeof(uint64_t), MPI_UINT64_T, &ctx->agreement_type);
    if (code == MPI_SUCCESS) code = MPI_Type_commit(&ctx->agreement_type);
    if (code == MPI_SUCCESS) code = MPI_Op_create(combine, 1, &ctx->agreement_op);
    return tsr_mpi_check(code, "making a datatype or operation");
}

void tsr_agreement_release(tsr_context *ctx)
{
    if (ctx->agreement_type != MPI_DATATYPE_NULL) MPI_Type_free(&ctx->agreement_type);
    if (ctx->agreement_op != MPI_OP_NULL) MPI_Op_free(&ctx->agreement_op);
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

/* The maximum of this over the ranks is 0 if `condition` holds on none. Otherwise it is the number of ranks minus the
 * lowest rank on which it holds. */
static int64_t lowest_rank_key(const tsr_context *ctx, bool condition)
{
    return condition ? ctx->machine.ranks - ctx->rank : 0;
}

static tsr_status share_failure(const tsr_context *ctx, tsr_status status, int failed_rank, bool names_rank)
{
    outcome first = {.status = status};
    snprintf(first.message, sizeof first.message, "%s", tsr_error_message());
    TSR_TRY(tsr_comm_broadcast(ctx, &first, sizeof first, failed_rank));
    if (!names_rank) return tsr_fail(first.status, "%s", first.message);
    int64_t differs = first.status != status || strcmp(first.message, tsr_error_message()) != 0;
    TSR_TRY(tsr_comm_max(ctx, &differs, 1));
    if (differs) return tsr_fail(first.status, "rank %d: %s", failed_rank, first.message);
    return status;
}

/* The caller frees the text, which is NULL if there is no memory for it. */
static char *put_into_words(const tsr_claim *claim)
{
    char *words = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&words, &length);
    if (!text) return NULL;
    fputs(claim->call, text);
    if (claim->describe) claim->describe(claim->subject, text);
    fclose(text);
    return words;
}

static tsr_status share_excerpt(const tsr_context *ctx, const char *words, size_t from, int rank, char *excerpt)
{
    if (ctx->rank == rank) snprintf(excerpt, EXCERPT_SIZE, "%s%.*s", from ? "..." : "", EXCERPT_LENGTH, words + from);
    return tsr_comm_broadcast(ctx, excerpt, EXCERPT_SIZE, rank);
}

/* Quote the words of two ranks around their first difference. */
static tsr_status share_difference(const tsr_context *ctx, const char *words, int other_rank)
{
    static const char cure[] = "all ranks must make the same calls, in the same order and with the same arguments";
    char first[EXCERPT_SIZE] = "", other[EXCERPT_SIZE] = "";
    for (size_t from = 0;; from += EXCERPT_STRIDE) {
        TSR_TRY(share_excerpt(ctx, words, from, 0, first));
        TSR_TRY(share_excerpt(ctx, words, from, other_rank, other));
        const bool is_end = strlen(first) < EXCERPT_LENGTH || strlen(other) < EXCERPT_LENGTH;
        if (is_end || strncmp(first, other, EXCERPT_LENGTH - EXCERPT_TAIL) != 0) break;
    }
    if (strcmp(first, other) == 0)
        return tsr_fail(TSR_ERR_MISMATCH, "ranks 0 and %d differ in their call or its arguments: %s; %s", other_rank,
                        first, cure);
    return tsr_fail(TSR_ERR_MISMATCH, "ranks differ: rank 0 has %s, but rank %d has %s; %s", first, other_rank, other,
                    cure);
}

static uint64_t hash_of(const tsr_claim *claim)
{
    tsr_hash hash = {claim->hash, 0};
    tsr_hash_bytes(&hash, claim->call, strlen(claim->call));
    return hash.low;
}

static tsr_status share_mismatch(const tsr_context *ctx, const tsr_claim *claim)
{
    uint64_t first_hash = hash_of(claim);
    TSR_TRY(tsr_comm_broadcast(ctx, &first_hash, sizeof first_hash, 0));
    int64_t differs = lowest_rank_key(ctx, hash_of(claim) != first_hash);
    TSR_TRY(tsr_comm_max(ctx, &differs, 1));
    const int other_rank = ctx->machine.ranks - (int)differs;
    TSR_FREED char *words = ctx->rank == 0 || ctx->rank == other_rank ? put_into_words(claim) : NULL;
    return share_difference(ctx, words ? words : claim->call, other_rank);
}

/* Report that ranks differed in their local calls. If some were refused more often than others, quote that refusal. */
static tsr_status share_local_mismatch(tsr_context *ctx, int64_t refusals)
{
    ctx->replicas_may_differ = true;
    int64_t bounds[] = {refusals, -refusals};
    TSR_TRY(tsr_comm_max(ctx, bounds, 2));
    if (bounds[0] == -bounds[1])
        return tsr_fail(TSR_ERR_MISMATCH,
                        "ranks differed in the plan that they used, or in the names or numbers that they gave to "
                        "tsr_plan_set(), tsr_plan_swap(), tsr_plan_bind() or tsr_plan_keep(), so its results since "
                        "then are undefined; bind and set its names again, alike on all ranks%s",
                        ctx->trusts_ranks ? ", and set TESSERA_CHECK=1 to find the run" : "");
    const bool has_most = refusals == bounds[0];
    int64_t refused = lowest_rank_key(ctx, has_most);
    TSR_TRY(tsr_comm_max(ctx, &refused, 1));
    return share_failure(ctx, has_most ? tsr_fail(ctx->refusal, "%s", ctx->refusal_message) : TSR_OK,
                         ctx->machine.ranks - (int)refused, true);
}

static void fill_in(agreement *data, const tsr_context *ctx, tsr_status status, const tsr_claim *claim)
{
    data->maxima[FAILED] = (uint64_t)lowest_rank_key(ctx, status != TSR_OK);
    data->maxima[HASH] = hash_of(claim);
    data->maxima[HASH_COMPLEMENT] = ~data->maxima[HASH];
    data->maxima[TRUSTED] = ctx->trusted;
    data->maxima[TRUSTED_COMPLEMENT] = ~ctx->trusted;
    data->flags |= claim->flags | (ctx->deferred != TSR_OK ? TSR_FLAG_FAILURE_DEFERRED : 0);
    if (!claim->is_of_graph) data->flags |= TSR_FLAG_NO_GRAPH;
}

static tsr_status share_outcome(tsr_context *ctx, tsr_status status, const tsr_claim *claim, const agreement *data,
                                int64_t refusals)
{
    const uint64_t *maxima = data->maxima;
    const bool is_mismatch = maxima[HASH] != ~maxima[HASH_COMPLEMENT];
    const bool is_local_mismatch = maxima[TRUSTED] != ~maxima[TRUSTED_COMPLEMENT];
    ctx->mismatches += is_mismatch || is_local_mismatch;
    ctx->graphs_differed = is_mismatch && !(data->flags & TSR_FLAG_NO_GRAPH);
    ctx->replicas_may_differ |=
        (data->flags & TSR_FLAG_FAILURE_DEFERRED) || (is_mismatch && data->flags & TSR_FLAG_MERGED);
    const bool names_rank = !(data->flags & TSR_FLAG_FAULT_IN_DATA);
    if (maxima[FAILED]) return share_failure(ctx, status, ctx->machine.ranks - (int)maxima[FAILED], names_rank);
    if (is_mismatch) return share_mismatch(ctx, claim);
    return is_local_mismatch ? share_local_mismatch(ctx, refusals) : TSR_OK;
}

/* A blocking allreduce cannot be watched, and MPI's nonblocking one takes twice as long. This one doubles its distance
 * in each round. A rank's share may so arrive twice, which changes no maximum and no union. It carries no folds. */
static int combine_under_watch(const tsr_context *ctx, agreement *data)
{
    const int ranks = ctx->machine.ranks;
    int code = MPI_SUCCESS;
    for (int distance = 1; distance < ranks && code == MPI_SUCCESS; distance *= 2) {
        const int source = (ctx->rank + ranks - distance) % ranks, target = (ctx->rank + distance) % ranks;
        const int bytes = offsetof(agreement, folds);
        agreement other;
        MPI_Request receipt = MPI_REQUEST_NULL, sending = MPI_REQUEST_NULL;
        code = MPI_Isend(data, bytes, MPI_BYTE, target, TAG, ctx->comm, &sending);
        if (code == MPI_SUCCESS) code = MPI_Irecv(&other, bytes, MPI_BYTE, source, TAG, ctx->comm, &receipt);
        if (code == MPI_SUCCESS) code = ctx->watch->wait(ctx->watch, distance == 1, &receipt);
        if (code == MPI_SUCCESS) code = ctx->watch->wait(ctx->watch, false, &sending);
        if (code == MPI_SUCCESS) combine_claims(data, &other);
    }
    return code;
}

static tsr_status agree(tsr_context *ctx, tsr_status status, tsr_claim *claim, agreement *data)
{
    if (ctx->deferred != TSR_OK) status = tsr_fail(ctx->deferred, "%s", ctx->deferred_message);
    fill_in(data, ctx, status, claim);
    const int64_t refusals = ctx->refusals;
    ctx->trusted = 0;
    ctx->refusals = 0;
    ctx->deferred = TSR_OK;
    ctx->unsettled = ctx->follows_plan = ctx->owes_agreement = false;
    if (!tsr_context_has_peers(ctx)) return status;
    TSR_WHILE_CURRENT(ctx->device); /* The messages of a halo exchange may be under way. */
    const int code = ctx->watch
                         ? combine_under_watch(ctx, data)
                         : MPI_Allreduce(MPI_IN_PLACE, data, 1, ctx->agreement_type, ctx->agreement_op, ctx->comm);
    TSR_TRY(tsr_mpi_check(code, "MPI_Allreduce"));
    claim->flags = (unsigned)data->flags & ~(unsigned)TSR_FLAG_NO_GRAPH;
    return share_outcome(ctx, status, claim, data, refusals);
}

tsr_status tsr_agree(tsr_context *ctx, tsr_status status, tsr_claim *claim)
{
    agreement data = {0};
    if (!tsr_context_has_peers(ctx) || !ctx->device) return agree(ctx, status, claim, &data);
    ctx->device->counters[TSR_COUNTER_COLLECTIVES]++;
    const double start = tsr_observer_now(ctx->device->observer);
    status = agree(ctx, status, claim, &data);
    tsr_observe(ctx->device->observer, TSR_ACTIVITY_WAIT, "agreement between the ranks", 0, start);
    return status;
}

tsr_status tsr_agree_and_gather(tsr_context *ctx, tsr_status status, tsr_claim *claim, const void *row, size_t bytes,
                                void **table)
{
    *table = status == TSR_OK ? tsr_allocate((size_t)ctx->machine.ranks * bytes + 1, "a table of the ranks") : NULL;
    if (!*table) return tsr_agree(ctx, status == TSR_OK ? TSR_ERR_MEMORY : status, claim);
    TSR_TRY(tsr_agree(ctx, TSR_OK, claim));
    memcpy((char *)*table + (size_t)ctx->rank * bytes, row, bytes);
    return tsr_comm_allgather(ctx, *table, bytes);
}

void tsr_agree_to_release(tsr_context *ctx)
{
    char message[TSR_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", tsr_error_message());
    for (bool differed = true; differed;) {
        const uint64_t before = ctx->mismatches;
        (void)agree(ctx, TSR_OK, &(tsr_claim){.call = "tsr_context_release"}, &(agreement){0});
        differed = ctx->mismatches != before;
    }
    tsr_error_set("%s", message);
}

static tsr_status agree_with_folds(tsr_context *ctx, tsr_small_folds *folds)
{
    tsr_claim *claim = ctx->pending_claim;
    ctx->pending_claim = NULL;
    claim->hash = ~claim->hash; /* A rank that makes this claim without folds is at another point of its run. */
    agreement data = {.flags = TSR_FLAG_MERGED, .folds = *folds};
    const tsr_status status = agree(ctx, TSR_OK, claim, &data);
    *folds = data.folds;
    return status;
}

tsr_status tsr_agree_in_run(tsr_context *ctx, tsr_run *run, tsr_small_folds *folds)
{
    if (run->status != TSR_OK) tsr_defer(ctx, tsr_fail(run->status, "%s", run->message));
    const tsr_status status = folds ? agree_with_folds(ctx, folds) : tsr_agree_in(ctx, TSR_OK, "a run that has failed");
    run->status = TSR_OK; /* The step returns the outcome, which then replaces this rank's own failure. */
    run->is_abandoned = status != TSR_OK;
    return status;
}
