/* The first rank of each node gathers the requests, chooses for all, and hands the choices out. */
#include "dist/topology/binding.h"

#include <omp.h>
#include <stdlib.h>

#include "dist/topology/request.h"

typedef struct node {
    MPI_Comm comm; /* It is MPI_COMM_NULL if the context has no peers. */
    int rank, ranks;
    tsr_request *requests; /* Only the node's first rank has these two tables. */
    tsr_assignment *choices;
} node;

static tsr_status join_node(const tsr_context *ctx, node *here)
{
    if (!tsr_context_has_peers(ctx)) return TSR_OK;
    TSR_TRY(tsr_mpi_check(MPI_Comm_split_type(ctx->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &here->comm),
                          "MPI_Comm_split_type"));
    MPI_Comm_rank(here->comm, &here->rank);
    MPI_Comm_size(here->comm, &here->ranks);
    if (here->rank != 0) return TSR_OK;
    here->requests = calloc((size_t)here->ranks, sizeof *here->requests);
    here->choices = calloc((size_t)here->ranks, sizeof *here->choices);
    if (!here->requests || !here->choices) return tsr_fail(TSR_ERR_MEMORY, "out of memory for choosing devices");
    return TSR_OK;
}

static tsr_status prepare(tsr_context *ctx, const tsr_context_options *options, tsr_request *request)
{
    ctx->binding = calloc(1, sizeof *ctx->binding);
    if (!ctx->binding) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a context");
    TSR_TRY(tsr_topology_load(false, &ctx->binding->topology));
    return tsr_request_make(ctx->binding->topology, options, request);
}

static bool names_pci_device(int ranks, const tsr_request *requests)
{
    for (int rank = 0; rank < ranks; rank++)
        for (int i = 0; i < requests[rank].candidate_count; i++)
            if (requests[rank].candidates[i].pci[0]) return true;
    return false;
}

static tsr_status choose(tsr_topology *topology, int ranks, const tsr_request *requests, tsr_assignment *choices)
{
    tsr_topology *with_pci = NULL;
    if (names_pci_device(ranks, requests)) {
        TSR_TRY(tsr_topology_load(true, &with_pci));
        topology = with_pci;
    }
    tsr_status status = tsr_choose_devices(topology, ranks, requests, choices);
    if (status == TSR_OK) status = tsr_choose_cpus(topology, ranks, requests, choices);
    tsr_topology_release(with_pci);
    return status;
}

static tsr_status choose_on_node(const node *here, const tsr_request *request, tsr_binding *binding)
{
    if (here->comm == MPI_COMM_NULL) return choose(binding->topology, 1, request, &binding->choice);
    TSR_TRY(tsr_mpi_check(
        MPI_Gather(request, sizeof *request, MPI_BYTE, here->requests, sizeof *request, MPI_BYTE, 0, here->comm),
        "MPI_Gather"));
    tsr_status status = TSR_OK;
    if (here->rank == 0) status = choose(binding->topology, here->ranks, here->requests, here->choices);
    const int bytes = sizeof binding->choice;
    TSR_TRY(tsr_mpi_check(MPI_Scatter(here->choices, bytes, MPI_BYTE, &binding->choice, bytes, MPI_BYTE, 0, here->comm),
                          "MPI_Scatter"));
    return status;
}

/* Workers get a core each only if they fill the share. Fewer would crowd onto the same cores as those of other jobs. */
static void bind_thread(void *argument, int thread)
{
    const tsr_binding *binding = argument;
    const bool has_core = binding->choice.threads == binding->core_count && thread < binding->core_count;
    tsr_topology_bind(binding->topology, has_core ? &binding->cores[thread] : &binding->choice.cpus);
}

static tsr_status open_device(tsr_context *ctx, const tsr_candidate *candidate, const tsr_context_options *options)
{
    tsr_binding *binding = ctx->binding;
    binding->cores = calloc((size_t)CPU_COUNT(&binding->choice.cpus) + 1, sizeof *binding->cores);
    if (!binding->cores) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a context");
    binding->core_count = tsr_topology_split(binding->topology, &binding->choice.cpus, TSR_UNIT_CORE, binding->cores);
    ctx->threads = binding->choice.threads;
    /* A user who has OpenMP bind its threads keeps that binding. */
    const tsr_backend_setup setup = {.index = candidate->index,
                                     .threads = ctx->threads,
                                     .bind_thread = omp_get_proc_bind() == omp_proc_bind_false ? bind_thread : NULL,
                                     .binding = binding,
                                     .allows_tf32 = options->allow_tf32 != 0,
                                     .memory_limit = options->memory_limit,
                                     .queue = options->queue};
    ctx->shares_queue = options->queue != NULL;
    return tsr_device_open_with(candidate->kind, &setup, &ctx->device);
}

tsr_status tsr_binding_create(tsr_context *ctx, const tsr_context_options *options)
{
    node here = {.comm = MPI_COMM_NULL, .ranks = 1};
    tsr_request request = {0};
    tsr_status status = join_node(ctx, &here);
    if (status == TSR_OK) status = prepare(ctx, options, &request);
    if (status == TSR_OK) request.most_threads = tsr_topology_most_threads(ctx->binding->topology, here.ranks);
    static const char call[] = "tsr_context_create";
    status = tsr_agree_in(ctx, status, call);
    if (status == TSR_OK) status = tsr_agree_in(ctx, choose_on_node(&here, &request, ctx->binding), call);
    if (status == TSR_OK)
        status =
            tsr_agree_in(ctx, open_device(ctx, &request.candidates[ctx->binding->choice.candidate], options), call);
    if (status == TSR_OK) tsr_device_limit_memory(ctx->device, options->memory_limit, here.ranks);
    if (here.comm != MPI_COMM_NULL) MPI_Comm_free(&here.comm);
    free(here.requests);
    free(here.choices);
    return status;
}

void tsr_binding_release(tsr_binding *binding)
{
    if (!binding) return;
    tsr_topology_release(binding->topology);
    free(binding->cores);
    free(binding);
}
