/* The public calls of the explicit halo exchange. */
#include <inttypes.h>

#include "dist/api/embedding/blocks.h"
#include "dist/api/embedding/ghost_routes.h"
#include "dist/api/tensor.h"
#include "dist/runtime/describe.h"
#include "dist/runtime/overlap.h"
#include "dist/runtime/runtime.h"

struct tsr_halo {
    tsr_context *ctx;
    tsr_halo_options options;
    uint64_t number; /* Its number among the context's halos. */
    tsr_hash key;    /* A hash of what must be the same on all ranks. */
    tsr_location location;
    tsr_device *host;           /* A native device for an exchange on the host beside an accelerator, or NULL. */
    tsr_schedule *schedules[2]; /* Each mode has one, once all ranks have planned it. */
    tsr_halo_mode mode;         /* The mode of the latest exchange. */
    bool is_under_way, has_failed;
    int count;
    tsr_ghosts tensors[];
};

/* This rank's owned elements, and the ghosts that take part in the exchange. */
static tsr_box exchanged_box(const tsr_ghosts *ghosts, const tsr_halo_options *options)
{
    tsr_box box = ghosts->store->backing->owned;
    for (int axis = 0; axis < box.ndim; axis++) {
        box.lo[axis] -= ghosts->width[TSR_BEFORE][axis];
        box.hi[axis] += ghosts->width[TSR_AFTER][axis];
        if (options->periodic[axis]) continue;
        box.lo[axis] = tsr_max64(box.lo[axis], 0);
        box.hi[axis] = tsr_min64(box.hi[axis], ghosts->store->shape.extent[axis]);
    }
    return box;
}

static tsr_status check_overlaps(const tsr_halo *halo, const tsr_ghosts *added)
{
    const tsr_box own = exchanged_box(added, &halo->options);
    for (const tsr_ghosts *earlier = halo->tensors; earlier < added; earlier++) {
        const tsr_box other = exchanged_box(earlier, &halo->options);
        if (tsr_stores_overlap(added->store, &own, earlier->store, &other))
            return tsr_fail(TSR_ERR_ARGUMENT,
                            "with its ghosts it overlaps tensor %td in memory; give each tensor memory of its own",
                            earlier - halo->tensors);
    }
    return TSR_OK;
}

static tsr_status add_tensor(tsr_halo *halo, const tsr_tensor *tensor)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "it is NULL");
    if (tensor->ctx != halo->ctx) return tsr_fail(TSR_ERR_ARGUMENT, "it belongs to another context");
    if (!tsr_tensor_own_layout(tensor) || !tensor->store->backing)
        return tsr_fail(TSR_ERR_ARGUMENT, "it has no ghosts; pass a whole tensor from tsr_tensor_adopt() or "
                                          "tsr_tensor_create_ghosted()");
    for (int i = 0; i < halo->count; i++)
        if (halo->tensors[i].store == tensor->store) return tsr_fail(TSR_ERR_ARGUMENT, "it is tensor %d again", i);
    tsr_ghosts *ghosts = &halo->tensors[halo->count++];
    ghosts->store = tensor->store;
    tsr_store_retain(ghosts->store);
    TSR_TRY(tsr_ghosts_measure(ghosts, &halo->options));
    TSR_TRY(check_overlaps(halo, ghosts));
    tsr_hash_word(&halo->key, tsr_tensor_key(tensor).low);
    tsr_hash_bytes(&halo->key, ghosts->width, sizeof ghosts->width);
    for (int axis = 0; axis < tensor->view.shape.ndim; axis++)
        tsr_hash_word(&halo->key, halo->options.periodic[axis] != 0);
    return TSR_OK;
}

static bool holds(const tsr_halo *halo, tsr_backing_kind kind)
{
    for (int i = 0; i < halo->count; i++) {
        const tsr_backing *backing = halo->tensors[i].store->backing;
        if (backing->kind == kind && backing->has_elements) return true;
    }
    return false;
}

static tsr_status choose_location(tsr_halo *halo)
{
    halo->location = TSR_ON_DEVICE;
    if (halo->ctx->device->backend->is_host || !(halo->options.on_host || holds(halo, TSR_BACKING_MIRRORED)))
        return TSR_OK;
    if (holds(halo, TSR_BACKING_DIRECT))
        return tsr_fail(TSR_ERR_ARGUMENT, "memory that was adopted on the device cannot be exchanged on the host; give "
                                          "it a halo of its own, without on_host");
    halo->location = TSR_ON_HOST;
    return tsr_device_open(tsr_backend_native.kind, 0, &halo->host);
}

static tsr_status fill_in(tsr_halo *halo, int count, tsr_tensor *const *tensors, const tsr_halo_options *options)
{
    TSR_TRY(tsr_options_read(options, &halo->options, sizeof halo->options));
    for (int i = 0; i < count; i++) {
        const tsr_status status = add_tensor(halo, tensors[i]);
        if (status != TSR_OK) return tsr_fail(status, "tensor %d: %s", i, tsr_error_message());
    }
    tsr_hash_word(&halo->key, halo->options.corners != 0);
    return choose_location(halo);
}

static void print_ghosts(FILE *text, const tsr_ghosts *ghosts, const tsr_halo_options *options)
{
    const tsr_store *store = ghosts->store;
    tsr_shape periodic = store->shape;
    for (int axis = 0; axis < periodic.ndim; axis++) periodic.extent[axis] = options->periodic[axis] != 0;
    const tsr_view whole = tsr_view_whole(&store->shape);
    fprintf(text, "; periodic %s", tsr_shape_text(&periodic).text);
    tsr_print_layers(text, periodic.ndim, ghosts->width[TSR_BEFORE], ghosts->width[TSR_AFTER]);
    fputs(" of ", text);
    tsr_print_view(text, store->dtype, &whole, &store->shape, store);
}

static void describe_halo(const void *subject, FILE *text)
{
    const tsr_halo *halo = subject;
    fprintf(text, " with halo number %" PRIu64 ", of %d tensors, %s corners", halo->number, halo->count,
            halo->options.corners ? "with" : "without");
    for (int i = 0; i < halo->count; i++) print_ghosts(text, &halo->tensors[i], &halo->options);
}

static tsr_status agree_on_halo(const tsr_halo *halo, tsr_status status, const char *call)
{
    return tsr_agree(halo->ctx, status,
                     &(tsr_claim){call, halo->key.low + halo->number, describe_halo, .subject = halo});
}

/* Report this rank's failure to the others, whatever call they are in. */
static tsr_status refuse(tsr_context *ctx, const char *name, tsr_status status)
{
    return tsr_error_name(tsr_agree_in(ctx, status, name), name);
}

tsr_status tsr_halo_create(int count, tsr_tensor *const *tensors, const tsr_halo_options *options, tsr_halo **out)
{
    tsr_context *ctx = NULL;
    for (int i = 0; tensors && i < count && !ctx; i++) ctx = tsr_tensor_context(tensors[i]);
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: there is no tensor; pass at least one", __func__);
    TSR_TRY(tsr_require_data(ctx, __func__));
    if (!out) return refuse(ctx, __func__, tsr_fail(TSR_ERR_ARGUMENT, "out is NULL"));
    tsr_halo *halo = tsr_allocate_zeros(1, sizeof *halo + (size_t)count * sizeof(tsr_ghosts), "a halo");
    if (!halo) return refuse(ctx, __func__, TSR_ERR_MEMORY);
    *halo = (tsr_halo){ctx, .number = ctx->halos + 1};
    const tsr_status status = agree_on_halo(halo, fill_in(halo, count, tensors, options), __func__);
    ctx->halos += status == TSR_OK;
    if (status == TSR_OK)
        *out = halo;
    else
        tsr_halo_release(halo);
    return tsr_error_name(status, __func__);
}

static void route_tensors(tsr_routes *routes, const void *argument)
{
    const tsr_halo *halo = argument;
    for (int i = 0; i < halo->count; i++)
        tsr_ghosts_route(routes, &halo->tensors[i], &halo->options, halo->mode, i, halo->location);
}

static tsr_status reach_blocks(const tsr_halo *halo, tsr_schedule *schedule)
{
    const tsr_use use = {halo->location, .reads = true, .writes = true};
    for (int i = 0; i < halo->count; i++)
        TSR_TRY(tsr_store_reach(halo->tensors[i].store, use, &schedule->memory[i].base));
    return TSR_OK;
}

/* Plan the mode if this is its first use, and agree that all ranks can run it. Collective. */
static tsr_status prepare_mode(tsr_halo *halo)
{
    tsr_context *ctx = halo->ctx;
    tsr_device *device = halo->host ? halo->host : ctx->device;
    const tsr_routing routing = {halo->count, halo->mode == TSR_HALO_ADD, route_tensors, halo};
    tsr_schedule *made = NULL;
    tsr_status status = halo->schedules[halo->mode] ? TSR_OK : tsr_schedule_create_routes(ctx, device, &routing, &made);
    status = agree_on_halo(halo, status, routing.adds ? "an exchange that adds" : "an exchange that fills");
    if (status != TSR_OK)
        tsr_schedule_release(made);
    else if (made)
        halo->schedules[halo->mode] = made;
    return status;
}

static void set_under_way(tsr_halo *halo, bool is_under_way)
{
    const int change = is_under_way ? 1 : -1;
    halo->is_under_way = is_under_way;
    halo->ctx->runtime->exchanges_under_way += change;
    for (const tsr_ghosts *ghosts = halo->tensors; ghosts < halo->tensors + halo->count; ghosts++) {
        tsr_backing *backing = ghosts->store->backing;
        backing->exchanges[halo->mode] += change;
        for (int axis = 0; halo->mode == TSR_HALO_FILL && axis < ghosts->store->shape.ndim; axis++) {
            const bool has_layers = ghosts->width[TSR_BEFORE][axis] > 0 || ghosts->width[TSR_AFTER][axis] > 0;
            if (halo->options.periodic[axis] && has_layers) backing->periodic_fills[axis] += change;
        }
    }
}

/* Run one half of the exchange, and keep a failure for the next agreement, since the neighbours go on. */
static void run_half(tsr_halo *halo, int half)
{
    tsr_context *ctx = halo->ctx;
    tsr_schedule *schedule = halo->schedules[halo->mode];
    set_under_way(halo, half == 0);
    tsr_backings_hold(ctx);
    tsr_status status = half == 1 && halo->has_failed ? tsr_fail(TSR_ERR_STATE, "the halo exchange failed as it began")
                                                      : reach_blocks(halo, schedule);
    status = tsr_schedule_run_half(ctx, schedule, half, status);
    if (status == TSR_OK && halo->location == TSR_ON_DEVICE) status = tsr_context_yield_device(ctx);
    status = tsr_backings_settle(ctx, status);
    halo->has_failed = status != TSR_OK;
    tsr_defer(ctx, status);
    ctx->unsettled = true;
}

/* A fill writes the ghosts that the reverse reads, so the two cannot be under way on one tensor together. */
static tsr_status check_other_mode(const tsr_halo *halo, tsr_halo_mode mode)
{
    const tsr_halo_mode other = mode == TSR_HALO_FILL ? TSR_HALO_ADD : TSR_HALO_FILL;
    for (int i = 0; i < halo->count; i++)
        if (halo->tensors[i].store->backing->exchanges[other] > 0)
            return tsr_fail(TSR_ERR_STATE, "tensor %d is in another halo's exchange, in the other mode; end that first",
                            i);
    return TSR_OK;
}

static tsr_status begin_exchange(const char *name, tsr_halo *halo, tsr_halo_mode mode)
{
    if (!halo) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the halo is NULL", name);
    TSR_TRY(tsr_require_data(halo->ctx, name));
    if (halo->is_under_way)
        return refuse(halo->ctx, name, tsr_fail(TSR_ERR_STATE, "an exchange is under way; call tsr_halo_end() first"));
    if (mode != TSR_HALO_FILL && mode != TSR_HALO_ADD)
        return refuse(halo->ctx, name, tsr_fail(TSR_ERR_ARGUMENT, "%d is no tsr_halo_mode", (int)mode));
    if (check_other_mode(halo, mode) != TSR_OK) return refuse(halo->ctx, name, TSR_ERR_STATE);
    halo->mode = mode;
    if (!halo->schedules[mode] || !halo->ctx->trusts_ranks) TSR_TRY(tsr_error_name(prepare_mode(halo), name));
    run_half(halo, 0);
    return TSR_OK;
}

static tsr_status end_exchange(const char *name, tsr_halo *halo)
{
    if (!halo) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the halo is NULL", name);
    tsr_context *ctx = halo->ctx;
    if (!halo->is_under_way)
        return refuse(ctx, name, tsr_fail(TSR_ERR_STATE, "no exchange is under way; call tsr_halo_begin() first"));
    run_half(halo, 1);
    if (tsr_context_has_peers(ctx) && !ctx->checks_every_run) return TSR_OK;
    return tsr_error_name(tsr_agree_in(ctx, TSR_OK, "the end of a halo exchange"), name);
}

tsr_status tsr_halo_begin(tsr_halo *halo, tsr_halo_mode mode)
{
    return begin_exchange(__func__, halo, mode);
}

tsr_status tsr_halo_end(tsr_halo *halo)
{
    return end_exchange(__func__, halo);
}

tsr_status tsr_halo_exchange(tsr_halo *halo, tsr_halo_mode mode)
{
    TSR_TRY(begin_exchange(__func__, halo, mode));
    return end_exchange(__func__, halo);
}

void tsr_halo_release(tsr_halo *halo)
{
    if (!halo) return;
    if (halo->is_under_way) run_half(halo, 1);
    tsr_schedule_release(halo->schedules[TSR_HALO_FILL]);
    tsr_schedule_release(halo->schedules[TSR_HALO_ADD]);
    tsr_device_close(halo->host);
    for (int i = 0; i < halo->count; i++) tsr_store_release(halo->tensors[i].store);
    free(halo);
}
