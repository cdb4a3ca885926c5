/* Ranks are matched with devices at least cost, by successive shortest paths: each rank in turn is added along the
 * cheapest chain of moves. The cost counts first the load on a device, then distance, then the order of the ranks. */
#include "dist/topology/choice.h"

#include <stdint.h>
#include <string.h>

#include "src/base/arena.h"

/* Each outweighs any sum of the costs below it. */
static const int64_t load_cost = INT64_C(1) << 44;
static const int64_t distance_cost = INT64_C(1) << 28;

typedef struct option {
    int device;
    int64_t cost;
} option;

typedef struct node_device {
    const tsr_candidate *seen_as;
    int load;
    /* The cheapest way to bring one more rank here ends with `last_rank` taking its `candidate`. */
    int64_t path_cost;
    int last_rank, candidate;
} node_device;

typedef struct matching {
    tsr_arena arena;
    tsr_topology *topology;
    int ranks;
    const tsr_request *requests;
    tsr_assignment *choices;
    option **options; /* They are indexed by rank, and then by candidate. */
    TSR_LIST(node_device) devices;
} matching;

/* Slices of one GPU share its PCI address, so within a kind the UUID decides. An index is the last resort. */
static bool same_device(const tsr_candidate *a, const tsr_candidate *b)
{
    const bool same_kind = strcmp(a->kind, b->kind) == 0;
    const bool have_pci = a->pci[0] && b->pci[0];
    if (a->uuid[0] && b->uuid[0] && (same_kind || !have_pci)) return strcmp(a->uuid, b->uuid) == 0;
    if (have_pci) return strcmp(a->pci, b->pci) == 0;
    return same_kind && a->index == b->index;
}

static int device_of(matching *m, const tsr_candidate *candidate)
{
    for (int i = 0; i < m->devices.count; i++)
        if (same_device(m->devices.at[i].seen_as, candidate)) return i;
    return TSR_PUSH(&m->arena, m->devices, (node_device){.seen_as = candidate});
}

/* Where a candidate comes among the rank's own, by PCI address, which keeps those of one socket together. */
static int position_of(const tsr_request *request, int candidate)
{
    int position = 0;
    for (int i = 0; i < request->candidate_count; i++) {
        const int order = strcmp(request->candidates[i].pci, request->candidates[candidate].pci);
        position += order < 0 || (order == 0 && i < candidate);
    }
    return position;
}

/* Other things equal, ranks spread over the whole machine in their order, so that neighbours stay close. */
static option *options_of(matching *m, int rank)
{
    const tsr_request *request = &m->requests[rank];
    option *options = TSR_NEW(&m->arena, option, request->candidate_count);
    const int even_position = rank * request->candidate_count / m->ranks;
    for (int i = 0; i < request->candidate_count; i++) {
        cpu_set_t nearest;
        const int distance = tsr_topology_distance(m->topology, request->candidates[i].pci, &request->mask, &nearest);
        const int64_t offset = position_of(request, i) - even_position;
        options[i] = (option){device_of(m, &request->candidates[i]), distance * distance_cost + offset * offset};
    }
    return options;
}

/* Try each option of `rank` at the end of a path that costs `cost` so far, and say whether any path got cheaper. */
static bool extend_paths(matching *m, int rank, int64_t cost)
{
    bool improved = false;
    for (int i = 0; i < m->requests[rank].candidate_count; i++) {
        const option *next = &m->options[rank][i];
        node_device *device = &m->devices.at[next->device];
        if (cost + next->cost >= device->path_cost) continue;
        device->path_cost = cost + next->cost;
        device->last_rank = rank;
        device->candidate = i;
        improved = true;
    }
    return improved;
}

static const option *taken_by(const matching *m, int rank)
{
    return &m->options[rank][m->choices[rank].candidate];
}

static void find_paths(matching *m, int new_rank)
{
    for (int i = 0; i < m->devices.count; i++) m->devices.at[i].path_cost = INT64_MAX;
    for (bool improved = extend_paths(m, new_rank, 0); improved;) {
        improved = false;
        for (int rank = 0; rank < new_rank; rank++) {
            const int64_t cost = m->devices.at[taken_by(m, rank)->device].path_cost;
            if (cost != INT64_MAX && extend_paths(m, rank, cost - taken_by(m, rank)->cost)) improved = true;
        }
    }
}

static void add_rank(matching *m, int new_rank)
{
    find_paths(m, new_rank);
    node_device *end = &m->devices.at[m->options[new_rank][0].device];
    for (node_device *device = m->devices.at; device < m->devices.at + m->devices.count; device++)
        if (device->path_cost != INT64_MAX &&
            device->path_cost + device->load * load_cost < end->path_cost + end->load * load_cost)
            end = device;
    end->load++;
    while (end->last_rank != new_rank) {
        node_device *left = &m->devices.at[taken_by(m, end->last_rank)->device];
        m->choices[end->last_rank].candidate = end->candidate;
        end = left;
    }
    m->choices[new_rank].candidate = end->candidate;
}

/* A scheduler may hide GPUs from every rank, so those on the PCI bus count as well as those that some rank sees. */
static void count_idle_gpus(matching *m)
{
    int taken = 0, seen = 0;
    for (const node_device *device = m->devices.at; device < m->devices.at + m->devices.count; device++) {
        if (!device->seen_as->pci[0]) continue;
        seen++;
        taken += device->load > 0;
    }
    for (int rank = 0; rank < m->ranks; rank++) {
        const node_device *device = &m->devices.at[taken_by(m, rank)->device];
        const bool shares_gpu = device->load > 1 && device->seen_as->pci[0];
        const int on_bus = shares_gpu ? tsr_topology_count_alike(m->topology, device->seen_as->pci) : 0;
        m->choices[rank].idle_gpus = shares_gpu ? (on_bus > seen ? on_bus : seen) - taken : 0;
    }
}

static void match(void *argument)
{
    matching *m = argument;
    m->options = TSR_NEW(&m->arena, option *, m->ranks);
    for (int rank = 0; rank < m->ranks; rank++) {
        m->options[rank] = options_of(m, rank);
        add_rank(m, rank);
    }
    count_idle_gpus(m);
}

tsr_status tsr_choose_devices(tsr_topology *topology, int ranks, const tsr_request *requests, tsr_assignment *choices)
{
    matching m = {.topology = topology, .ranks = ranks, .requests = requests, .choices = choices};
    const tsr_status status = tsr_arena_try(&m.arena, match, &m);
    tsr_arena_free(&m.arena);
    return status;
}
