#include "dist/ops/indexing/routes.h"

#include <stdlib.h>

struct owner_search {
    int rank, owner;
};

/* Among replicas, a rank prefers itself, and then the nearest, so that the requests are spread. */
static void consider_owner(void *argument, int rank)
{
    struct owner_search *search = argument;
    if (search->owner < 0 || abs(rank - search->rank) < abs(search->owner - search->rank)) search->owner = rank;
}

/* The patch that holds one element of the table. */
static tsr_patch patch_at(tsr_planner *planner, const tsr_lookup_plan *plan, const tsr_box *element)
{
    struct owner_search search = {planner->rank, -1};
    tsr_layout_visit(plan->holders, element, consider_owner, &search);
    tsr_box block;
    tsr_layout_box(plan->holders, search.owner, &block);
    tsr_patch patch = {search.owner, 0, TSR_NEW(planner->keep, int64_t, plan->lookup->count)};
    int64_t stride = 1;
    for (int i = plan->lookup->count - 1; i >= 0; i--) {
        const int axis = plan->lookup->first + i;
        patch.stride[i] = stride;
        patch.offset -= block.lo[axis] * stride;
        stride *= block.hi[axis] - block.lo[axis];
    }
    return patch;
}

void tsr_key_routes_plan(tsr_planner *planner, const tsr_lookup_plan *plan, int64_t count, tsr_key_routes *routes)
{
    const tsr_lookup *lookup = plan->lookup;
    *routes = (tsr_key_routes){lookup->count, .count = count, .cells = lookup->cells};
    routes->asked = TSR_NEW(planner->keep, int64_t, planner->machine->ranks + 1);
    routes->served = TSR_NEW(planner->keep, int64_t, planner->machine->ranks + 1);
    if (count == 0) return;
    int patches = 1;
    for (int i = 0; i < lookup->count; i++) {
        struct tsr_cut_axis *cut = &routes->cut[i];
        cut->extent = plan->holders->shape.extent[lookup->first + i];
        cut->cuts = tsr_block_starts(planner->keep, plan->holders, lookup->first + i, &cut->starts);
        patches *= cut->cuts;
    }
    routes->patches = TSR_NEW(planner->keep, tsr_patch, patches);
    tsr_box part, element = {.ndim = plan->holders->shape.ndim};
    tsr_layout_box(plan->teams, planner->rank, &part);
    for (int axis = 0; axis < part.ndim; axis++)
        element.lo[axis < lookup->first ? axis : axis + lookup->count] = part.lo[axis];
    for (int patch = 0; patch < patches; patch++) {
        for (int i = lookup->count - 1, rest = patch; i >= 0; rest /= routes->cut[i--].cuts)
            element.lo[lookup->first + i] = routes->cut[i].starts[rest % routes->cut[i].cuts];
        for (int axis = 0; axis < element.ndim; axis++) element.hi[axis] = element.lo[axis] + 1;
        routes->patches[patch] = patch_at(planner, plan, &element);
    }
}

/* The last cut that starts at or before an index. The search has no branch that depends on the index. */
static inline int cut_of(const struct tsr_cut_axis *axis, int64_t index)
{
    int first = 0;
    for (int left = axis->cuts; left > 1; left -= left / 2)
        first += axis->starts[first + left / 2] <= index ? left / 2 : 0;
    return first;
}

typedef struct request {
    int owner;
    int64_t cell;
} request;

static inline request request_for(const tsr_key_routes *routes, int64_t cell)
{
    if (routes->axes == 1) {
        const tsr_patch *patch = &routes->patches[cut_of(routes->cut, cell)];
        return (request){patch->owner, patch->offset + cell};
    }
    int64_t index[TSR_MAX_NDIM];
    index[0] = cell;
    for (int i = routes->axes - 1; i > 0; i--) {
        index[i] = index[0] % routes->cut[i].extent;
        index[0] /= routes->cut[i].extent;
    }
    int number = 0;
    for (int i = 0; i < routes->axes; i++) number = number * routes->cut[i].cuts + cut_of(&routes->cut[i], index[i]);
    const tsr_patch *patch = &routes->patches[number];
    request found = {patch->owner, patch->offset};
    for (int i = 0; i < routes->axes; i++) found.cell += index[i] * patch->stride[i];
    return found;
}

/* Words of host memory. They come from the device's pool if that is the host's, so that they count toward its limit. */
typedef struct host_words {
    int64_t *at;
    tsr_lease lease;
    void *heap;
} host_words;

static void free_words(host_words *words)
{
    tsr_lease_release(&words->lease);
    free(words->heap);
}
#define WORDS_FREED __attribute__((cleanup(free_words)))

static void take_words(host_words *words, tsr_run *run, int64_t count)
{
    if (run->device->backend->is_host) {
        tsr_lease_take(&words->lease, run, count, sizeof(int64_t));
        words->at = words->lease.memory.base;
    } else if (run->status == TSR_OK && count > 0) {
        words->at = words->heap = tsr_allocate((size_t)count * sizeof(int64_t), "the routes of some indices");
        if (!words->at) tsr_run_fail(run, TSR_ERR_MEMORY);
    }
}

/* The device's own words if the host can reach them, and otherwise room for a copy. */
static void reach_words(host_words *words, tsr_run *run, tsr_memory memory, int64_t count)
{
    if (run->device->backend->is_host)
        words->at = (int64_t *)((char *)memory.base + memory.offset);
    else
        take_words(words, run, count);
}

static inline int64_t cell_of(const tsr_key_routes *routes, int64_t key)
{
    return key + (key < 0 ? routes->cells : 0);
}

/* Number each key's request among those to its owner, and count them in `asked`, one place on.
 *
 * A table remembers the latest request for the last cell of each remainder. It misses some repeats, but never those
 * within a range of cells that is shorter than itself. So keys that crowd on a few cells cannot flood their owner. */
static void number_requests(tsr_run *run, tsr_key_routes *routes, const int64_t *keys, int64_t *slots)
{
    enum { LOOK_AHEAD = 16 };
    struct memory {
        int64_t cell, slot;
    };
    const int64_t wanted = tsr_max64(routes->count / 2, tsr_min64(4 * routes->count, 1 << 16));
    const uint64_t size = (uint64_t)tsr_min64(tsr_min64(wanted, routes->cells), UINT32_MAX) | 1;
    WORDS_FREED host_words table = {0};
    if (routes->merges) take_words(&table, run, 2 * (int64_t)size);
    if (run->status != TSR_OK) return;
    struct memory *latest = (struct memory *)table.at;
    if (latest) memset(latest, -1, size * sizeof *latest);
    for (int64_t i = 0; i < routes->count; i++) {
        const int64_t cell = cell_of(routes, keys[i]);
        if (latest && i + LOOK_AHEAD < routes->count)
            __builtin_prefetch(&latest[(uint64_t)cell_of(routes, keys[i + LOOK_AHEAD]) % size]);
        struct memory none = {.cell = -1};
        struct memory *known = latest ? &latest[(uint64_t)cell % size] : &none;
        if (known->cell != cell) *known = (struct memory){cell, routes->asked[request_for(routes, cell).owner + 1]++};
        slots[i] = known->slot;
    }
}

static void list_requests(const tsr_key_routes *routes, const int64_t *keys, int64_t *slots, int64_t *requests)
{
    for (int64_t i = 0; i < routes->count; i++) {
        const request own = request_for(routes, cell_of(routes, keys[i]));
        slots[i] += routes->asked[own.owner];
        requests[slots[i]] = own.cell;
    }
}

/* Set the slots and `asked`, and give this rank's requests. */
static void make_requests(tsr_run *run, int ranks, tsr_memory on_device, tsr_key_routes *routes, host_words *requests)
{
    const size_t bytes = (size_t)routes->count * sizeof(int64_t);
    WORDS_FREED host_words keys = {0}, slots = {0};
    if (routes->count == 0 || !tsr_lease_take(&routes->slots, run, routes->count, sizeof(int64_t))) return;
    reach_words(&keys, run, on_device, routes->count);
    reach_words(&slots, run, routes->slots.memory, routes->count);
    if (keys.heap) tsr_run_fail(run, tsr_device_get(run->device, keys.at, on_device, bytes));
    number_requests(run, routes, keys.at, slots.at);
    for (int rank = 0; rank < ranks; rank++) routes->asked[rank + 1] += routes->asked[rank];
    take_words(requests, run, routes->asked[ranks]);
    if (run->status != TSR_OK) return;
    list_requests(routes, keys.at, slots.at, requests->at);
    if (slots.heap) tsr_run_fail(run, tsr_device_put(run->device, routes->slots.memory, slots.at, bytes));
}

tsr_status tsr_key_routes_find(const tsr_dynamic_step *step, tsr_run *run, tsr_memory keys, tsr_key_routes *routes)
{
    const int ranks = step->ctx->machine.ranks;
    WORDS_FREED host_words requests = {0};
    memset(routes->asked, 0, ((size_t)ranks + 1) * sizeof *routes->asked);
    make_requests(run, ranks, keys, routes, &requests);
    tsr_run_fail(run, tsr_alltoall_starts(step, routes->asked, routes->served));
    tsr_lease_take(&routes->requests, run, routes->served[ranks], sizeof(int64_t));
    TSR_TRY(tsr_dynamic_agree(step, run, TSR_OK));
    tsr_alltoall(step, run, (tsr_parts){{requests.at, 0}, routes->asked, .is_on_host = true},
                 (tsr_parts){routes->requests.memory, .starts = routes->served}, sizeof(int64_t));
    return TSR_OK;
}
