/* Making and releasing contexts, and asking about them. */
#include <tessera/communicator.h>

#include "dist/comm/cuda_aware.h"
#include "dist/runtime/log/log.h"
#include "dist/runtime/runtime.h"
#include "dist/topology/binding.h"
#include "dist/topology/find_nodes.h"
#include "dist/topology/request.h"
#include "src/device/registry.h"

enum { MOST_THREADS = 1024, MOST_MODEL_RANKS = 1 << 20 };

static tsr_status read_options(const tsr_context_options *given, tsr_context **out, tsr_context_options *options)
{
    TSR_TRY(tsr_options_read(given, options, sizeof *options));
    if (!out) return tsr_fail(TSR_ERR_ARGUMENT, "cannot make a context: out is NULL");
    if (options->threads < 0 || options->threads > MOST_THREADS)
        return tsr_fail(TSR_ERR_ARGUMENT, "%d threads were asked for; use 1 to %d, or 0 for one a core",
                        options->threads, MOST_THREADS);
    return TSR_OK;
}

static uint64_t hash_of_hardware(const tsr_context *ctx)
{
    const tsr_device_info *info = &ctx->device->info;
    const char *const texts[] = {info->kind, info->name, info->platform, info->blas};
    tsr_hash hash = {0};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) tsr_hash_bytes(&hash, texts[i], strlen(texts[i]));
    return hash.low;
}

static bool is_switched_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] && strcmp(value, "0") != 0;
}

/* Collective. */
static tsr_status describe_machine(tsr_context *ctx, const tsr_context_options *options)
{
    const uint64_t memory_limit = options->memory_limit;
    const tsr_backend *backend = ctx->device->backend;
    ctx->mpi_takes_device = backend->is_host || (backend->has_cuda_addresses && ctx->comm != MPI_COMM_NULL &&
                                                 tsr_mpi_takes_cuda_addresses());

    const uint64_t hardware = hash_of_hardware(ctx);
    tsr_hash blas = {0};
    tsr_hash_numbers(&blas, 2, (const int64_t[]){ctx->threads, (int64_t)memory_limit});
    enum { HARDWARE, NOT_HARDWARE, BLAS, NOT_BLAS, IS_HOST, LIMIT, TRUSTS_RUNS, MECHANISMS_OFF, COUNT };
    int64_t least[COUNT] = {
        [HARDWARE] = (int64_t)hardware,
        [NOT_HARDWARE] = (int64_t)~hardware,
        [BLAS] = (int64_t)blas.low,
        [NOT_BLAS] = (int64_t)~blas.low,
        [IS_HOST] = backend->is_host,
        [LIMIT] = memory_limit > 0 && memory_limit < INT64_MAX ? (int64_t)memory_limit : INT64_MAX,
        [TRUSTS_RUNS] = !is_switched_on("TESSERA_CHECK"),
        [MECHANISMS_OFF] = tsr_mechanisms_switched_off(),
    };
    TSR_TRY(tsr_comm_min(ctx, least, COUNT));
    ctx->machine.like_devices = least[HARDWARE] == ~least[NOT_HARDWARE];
    ctx->machine.like_blas = ctx->machine.like_devices && least[BLAS] == ~least[NOT_BLAS];
    if (!ctx->is_model) ctx->machine.all_host = least[IS_HOST] != 0;
    ctx->machine.memory_limit = least[LIMIT] == INT64_MAX ? 0 : (uint64_t)least[LIMIT];
    ctx->machine.mechanisms_off = (unsigned)least[MECHANISMS_OFF];
    ctx->checks_every_run = !least[TRUSTS_RUNS];
    ctx->trusts_ranks = !tsr_context_has_peers(ctx) || (options->trusts_ranks && !ctx->checks_every_run);
    return TSR_OK;
}

/* A model may be of a machine whose devices this one lacks, so only the name of its device is checked. */
static tsr_status equip_model(tsr_context *ctx, const tsr_context_options *options)
{
    tsr_device_name name;
    TSR_TRY(tsr_device_name_read(options->device, &name));
    ctx->threads = options->threads > 0 ? options->threads : 1;
    ctx->machine.all_host = !name.kind || strcmp(name.kind, tsr_backend_native.kind) == 0;
    static const tsr_routine *const no_routines[] = {NULL};
    static const tsr_backend not_built = {.routines = no_routines};
    if (tsr_registry_backend(name.kind ? name.kind : tsr_backend_native.kind, &ctx->modelled) != TSR_OK)
        ctx->modelled = &not_built;
    return tsr_device_open(tsr_backend_native.kind, 0, &ctx->device);
}

static bool can_communicate(const tsr_context *ctx)
{
    int finalized = 0;
    if (ctx->comm != MPI_COMM_NULL) MPI_Finalized(&finalized);
    return ctx->comm != MPI_COMM_NULL && !finalized;
}

static void release_members(tsr_context *ctx)
{
    tsr_log_finish(ctx);
    tsr_runtime_release(ctx);
    tsr_device_close(ctx->device);
    tsr_binding_release(ctx->binding);
    tsr_nodes_release(ctx->machine.nodes);
    if (!can_communicate(ctx)) return;
    tsr_agreement_release(ctx);
    MPI_Comm_free(&ctx->comm);
}

/* Make a context from one that has only its ranks, and take over its communicator. Collective. */
static tsr_status create(tsr_context *bare, const tsr_context_options *given, tsr_context **out)
{
    tsr_context_options options;
    tsr_status status = read_options(given, out, &options);
    tsr_context *ctx = malloc(sizeof *ctx);
    if (!ctx && status == TSR_OK) status = tsr_fail(TSR_ERR_MEMORY, "out of memory for a context");
    bare->machine.reproducible = options.reproducible != 0;
    const tsr_label call =
        tsr_label_of("tsr_context_create with reproducible = %d, trusts_ranks = %d and allow_tf32 = %d",
                     options.reproducible != 0, options.trusts_ranks != 0, options.allow_tf32 != 0);
    status = tsr_agree_in(bare, status, call.text);
    if (status != TSR_OK || !ctx || !out) {
        release_members(bare);
        free(ctx);
        return status;
    }
    *ctx = *bare;
    status = ctx->is_model ? equip_model(ctx, &options) : tsr_binding_create(ctx, &options);
    if (status == TSR_OK) status = describe_machine(ctx, &options);
    if (status == TSR_OK) status = tsr_find_nodes(ctx, options.ranks_per_node);
    if (status == TSR_OK) status = tsr_agree_in(ctx, tsr_runtime_create(ctx), "tsr_context_create");
    if (status == TSR_OK) status = tsr_log_start(ctx);
    if (status != TSR_OK) {
        tsr_context_release(ctx);
        return status;
    }
    if (options.bind_caller && ctx->binding) tsr_topology_bind(ctx->binding->topology, &ctx->binding->choice.cpus);
    tsr_device_reset_counters(ctx->device);
    *out = ctx;
    return TSR_OK;
}

static tsr_status check_communicator(MPI_Comm comm)
{
    int initialized = 0;
    int finalized = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (!initialized || finalized)
        return tsr_fail(TSR_ERR_MPI, "tsr_context_create: MPI is not running; call MPI_Init() first, or use "
                                     "tsr_context_create_engine(), which needs no MPI");
    if (comm == MPI_COMM_NULL) return tsr_fail(TSR_ERR_ARGUMENT, "tsr_context_create: comm is MPI_COMM_NULL");
    int is_inter = 0;
    TSR_TRY(tsr_mpi_check(MPI_Comm_test_inter(comm, &is_inter), "MPI_Comm_test_inter"));
    if (is_inter)
        return tsr_fail(TSR_ERR_ARGUMENT,
                        "tsr_context_create: comm is an intercommunicator; merge it with MPI_Intercomm_merge()");
    return TSR_OK;
}

tsr_status tsr_context_create(MPI_Comm comm, const tsr_context_options *options, tsr_context **out)
{
    TSR_TRY(check_communicator(comm));
    tsr_context bare = {.comm = MPI_COMM_NULL};
    TSR_TRY(tsr_mpi_check(MPI_Comm_dup(comm, &bare.comm), "MPI_Comm_dup"));
    MPI_Comm_set_errhandler(bare.comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(bare.comm, &bare.rank);
    MPI_Comm_size(bare.comm, &bare.machine.ranks);
    const tsr_status status = tsr_agreement_create(&bare);
    if (status != TSR_OK) release_members(&bare);
    return status == TSR_OK ? create(&bare, options, out) : status;
}

tsr_status tsr_context_create_engine(const tsr_context_options *options, tsr_context **out)
{
    return create(&(tsr_context){.comm = MPI_COMM_NULL, .machine.ranks = 1}, options, out);
}

tsr_status tsr_context_create_model(int ranks, const tsr_context_options *options, tsr_context **out)
{
    if (ranks < 1 || ranks > MOST_MODEL_RANKS)
        return tsr_fail(TSR_ERR_ARGUMENT, "a model of %d ranks was asked for; use 1 to %d", ranks, MOST_MODEL_RANKS);
    return create(&(tsr_context){.comm = MPI_COMM_NULL, .machine.ranks = ranks, .is_model = true}, options, out);
}

void tsr_context_release(tsr_context *ctx)
{
    if (!ctx) return;
    if (can_communicate(ctx)) tsr_agree_to_release(ctx);
    release_members(ctx);
    free(ctx);
}

int tsr_context_rank(const tsr_context *ctx)
{
    return ctx ? ctx->rank : 0;
}

int tsr_context_ranks(const tsr_context *ctx)
{
    return ctx ? ctx->machine.ranks : 0;
}

int tsr_context_threads(const tsr_context *ctx)
{
    return ctx ? ctx->threads : 0;
}

tsr_device *tsr_context_device(const tsr_context *ctx)
{
    return ctx ? ctx->device : NULL;
}

void *tsr_context_queue(const tsr_context *ctx)
{
    return ctx && ctx->device->backend->queue ? ctx->device->backend->queue(ctx->device->state) : NULL;
}

tsr_status tsr_sync(tsr_context *ctx)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    return tsr_agree_in(ctx, ctx->device->backend->finish(ctx->device->state), __func__);
}
