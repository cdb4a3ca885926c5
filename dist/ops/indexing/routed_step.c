/* The step of a rank that asks others for cells, or sends them items.
 *
 * Each request has an item in a parcel of the rank that made it, and in one of the rank that serves it. A gather
 * carries items from the second parcel to the first, and a scatter the other way. A step that runs again keeps its
 * routes and a copy of its keys, and finds new routes only when the keys of some rank have changed. */
#include "dist/ops/indexing/routes.h"
#include "dist/ops/indexing/steps.h"

enum { SURVEY, CLEAR, OWN, SERVE, MOVES };

struct routed_step {
    tsr_dynamic_step base;
    tsr_lookup lookup;
    bool scatters, will_repeat, has_routes;
    int buffers[TSR_INDEXING_SPARE], identity;
    size_t item_bytes;
    /* CLEAR fills the own parcel with the identity, OWN is between that and the list, and SERVE is between the served
     * parcel and the table. */
    tsr_move moves[MOVES];
    tsr_key_routes routes;
    tsr_lease last_keys;
};

typedef struct parcels {
    tsr_lease own, served, spare;
} parcels;

static void release_parcels(parcels *memory)
{
    tsr_lease_release(&memory->own);
    tsr_lease_release(&memory->served);
    tsr_lease_release(&memory->spare);
}

static void take_parcels(struct routed_step *self, tsr_run *run, parcels *memory)
{
    const int ranks = self->base.ctx->machine.ranks;
    const int64_t asked = self->routes.asked[ranks], served = self->routes.served[ranks];
    tsr_move *moves = self->moves;
    tsr_move_resize(&moves[CLEAR], run, self->identity < 0 ? 0 : asked, asked);
    tsr_move_resize(&moves[OWN], run, self->routes.count, asked);
    tsr_move_resize(&moves[SERVE], run, served, moves[SERVE].problem.cells);
    tsr_lease_take(&memory->own, run, asked, self->item_bytes);
    tsr_lease_take(&memory->served, run, served, self->item_bytes);
    tsr_move_take_spare(&moves[OWN], run, &memory->spare);
    tsr_move_take_spare(&moves[SERVE], run, &memory->spare);
}

static void carry(const struct routed_step *self, tsr_run *run, const tsr_memory *arrays, const parcels *memory)
{
    const tsr_key_routes *routes = &self->routes;
    const tsr_memory slots = routes->slots.memory, spare = memory->spare.memory;
    const tsr_memory own[] = {slots, memory->own.memory, arrays[TSR_INDEXING_LIST], spare};
    const tsr_memory serve[] = {routes->requests.memory, arrays[TSR_INDEXING_TABLE], memory->served.memory, spare};
    const tsr_parts asked = {memory->own.memory, .starts = routes->asked};
    const tsr_parts served = {memory->served.memory, .starts = routes->served};
    if (self->identity >= 0) {
        const tsr_memory clear[] = {slots, run->buffers[self->identity], memory->own.memory, spare};
        tsr_move_run(&self->moves[CLEAR], run, clear, NULL);
    }
    if (self->scatters) {
        tsr_move_run(&self->moves[OWN], run, own, NULL);
        tsr_alltoall(&self->base, run, asked, served, self->item_bytes);
        tsr_move_run(&self->moves[SERVE], run, serve, NULL);
    } else {
        tsr_move_run(&self->moves[SERVE], run, serve, NULL);
        tsr_alltoall(&self->base, run, served, asked, self->item_bytes);
        tsr_move_run(&self->moves[OWN], run, own, NULL);
    }
}

static tsr_status exchange(struct routed_step *self, tsr_run *run)
{
    __attribute__((cleanup(release_parcels))) parcels memory = {0};
    tsr_memory arrays[TSR_INDEXING_BUFFERS];
    tsr_locate_share(self->buffers, run, arrays);
    const tsr_memory keys = arrays[TSR_INDEXING_KEYS];
    if (self->will_repeat) tsr_lease_take(&self->last_keys, run, self->routes.count, sizeof(int64_t));
    arrays[TSR_INDEXING_SPARE] = self->last_keys.memory;
    tsr_findings findings = {0};
    tsr_move_run(&self->moves[SURVEY], run, arrays, &findings);
    bool is_stale = !self->has_routes || findings.keys_differ;
    if (!is_stale) take_parcels(self, run, &memory);
    const tsr_status fault = tsr_keys_fault(run, &findings, &self->lookup, keys, self->routes.count);
    TSR_TRY(tsr_dynamic_vote(&self->base, run, fault, &is_stale));
    if (is_stale) {
        release_parcels(&memory);
        TSR_TRY(tsr_key_routes_find(&self->base, run, keys, &self->routes));
        take_parcels(self, run, &memory);
        TSR_TRY(tsr_dynamic_agree(&self->base, run, TSR_OK));
    }
    carry(self, run, arrays, &memory);
    return TSR_OK;
}

/* Between runs the routes are parked, so that the pool can take their memory if a tensor needs it. */
static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    struct routed_step *self = (struct routed_step *)step;
    tsr_lease *const kept[] = {&self->last_keys, &self->routes.slots, &self->routes.requests};
    for (size_t i = 0; i < sizeof kept / sizeof(tsr_lease *); i++) self->has_routes &= tsr_lease_resume(kept[i]);
    const tsr_status status = exchange(self, run);
    self->has_routes = self->will_repeat && status == TSR_OK && run->status == TSR_OK;
    self->will_repeat = true;
    for (size_t i = 0; i < sizeof kept / sizeof(tsr_lease *); i++)
        (self->has_routes ? tsr_lease_park : tsr_lease_release)(kept[i]);
    return status;
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct routed_step *self = (struct routed_step *)step;
    for (int i = 0; i < MOVES; i++) TSR_TRY(tsr_move_prepare(&self->moves[i], device));
    return TSR_OK;
}

static void release(tsr_step *step, tsr_device *device)
{
    struct routed_step *self = (struct routed_step *)step;
    for (int i = 0; i < MOVES; i++) tsr_move_release(&self->moves[i], device);
    tsr_lease_release(&self->last_keys);
    tsr_lease_release(&self->routes.slots);
    tsr_lease_release(&self->routes.requests);
}

/* The counts that only a run can tell start as those of the rank's own keys. */
static void plan_moves(struct routed_step *self, const tsr_lookup_share *share)
{
    tsr_shape item = share->block;
    for (int i = 0; i < self->lookup.count; i++) item.extent[self->lookup.first + i] = 1;
    tsr_spacing parcel = {.item = tsr_shape_count(&item)};
    tsr_shape_strides(&item, TSR_ROW_MAJOR, parcel.stride);
    self->item_bytes = (size_t)parcel.item * tsr_dtype_size(share->dtype);

    tsr_lookup packing = self->lookup;
    packing.is_distinct = !self->routes.merges;
    if (packing.is_distinct) packing.op = TSR_OP_CAST;
    tsr_move *moves = self->moves;
    moves[SURVEY] = tsr_move_survey(share->count, self->lookup.cells);
    moves[CLEAR] = tsr_move_make(TSR_ROUTINE_GATHER, share->dtype, &packing, &item, &(tsr_spacing){.item = 0}, &parcel,
                                 self->identity < 0 ? 0 : share->count);
    moves[SERVE] = tsr_move_of_block(share, &self->lookup, &parcel, share->has_cells ? share->count : 0);
    moves[OWN] = tsr_move_make(moves[SERVE].name, share->dtype, &packing, &item, &parcel, &share->list, share->count);
    moves[CLEAR].problem.cells = moves[OWN].problem.cells = share->count;
}

void tsr_add_routed_step(tsr_planner *planner, const tsr_statement *statement, const tsr_lookup_share *share)
{
    static const tsr_step_kind kind = {
        .prepare = prepare, .run = run_step, .release = release, .communicates = true, .activity = TSR_ACTIVITY_WAIT};
    const tsr_lookup_plan *plan = statement->choice;
    struct routed_step *self = TSR_NEW(planner->keep, struct routed_step, 1);
    self->lookup = *plan->lookup;
    self->scatters = share->scatters;
    self->will_repeat = planner->will_repeat;
    memcpy(self->buffers, share->buffers, sizeof self->buffers);
    self->identity = plan->identity < 0 ? -1 : tsr_planner_buffer_of(planner, plan->identity);
    if (planner->ctx) tsr_key_routes_plan(planner, plan, share->count, &self->routes);
    self->routes.merges = !self->lookup.is_distinct && (self->lookup.op == TSR_OP_CAST || plan->identity >= 0);
    plan_moves(self, share);

    const uint64_t members = (uint64_t)plan->teams->copies;
    self->base.step.bytes = (uint64_t)share->count * self->item_bytes;
    const uint64_t with_requests = self->base.step.bytes + (uint64_t)share->count * sizeof(int64_t);
    tsr_planner_note(planner, "exchange within teams of %d ranks; the bytes are a guess, for evenly scattered indices",
                     plan->teams->copies);
    tsr_planner_estimate(planner, with_requests - with_requests / members, 4);
    /* Beside the two parcels, each key has a slot and a request, and a copy if the routes are kept. */
    const uint64_t words = (uint64_t)share->count * (self->will_repeat ? 3 : 2);
    tsr_planner_estimate_leases(planner, 2 * self->base.step.bytes + words * sizeof(int64_t));
    tsr_planner_use(planner, self->identity);
    tsr_planner_add_dynamic(planner, statement, &self->base, &kind, true);
}
