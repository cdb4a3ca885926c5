/* A block's ghosts are two margins an axis. With corners, a margin also spans the margins of the earlier axes.
 * Margins are given in padded indices, which are the global ones plus the width before, so that none is negative. They
 * are not cut off at the tensor's edges, where no image covers them, so only replicas have identical ones. */
#include "dist/api/embedding/ghost_routes.h"

#include <inttypes.h>

enum { MOST_IMAGES = 1 << 14 };

/* The layers that all blocks have on one side, of those blocks that have a neighbour there. */
static int64_t common_width(const tsr_backing *backing, int side, int axis, bool is_periodic)
{
    const int64_t inner = backing->inner_ghosts[side][axis];
    const int64_t edge = is_periodic ? backing->edge_ghosts[side][axis] : -1;
    return tsr_max64(0, inner < 0 || edge < 0 ? tsr_max64(inner, edge) : tsr_min64(inner, edge));
}

static tsr_status check_width(const tsr_store *store, int side, int axis, int64_t width, bool is_periodic)
{
    const tsr_backing *backing = store->backing;
    if (width < 0 || width > INT32_MAX)
        return tsr_fail(TSR_ERR_ARGUMENT, "%" PRId64 " is no number of layers for axis %d", width, axis);
    if (!backing->has_elements) return TSR_OK;
    const tsr_box *owned = &backing->owned;
    const int64_t has =
        side == TSR_BEFORE ? owned->lo[axis] - backing->padded.lo[axis] : backing->padded.hi[axis] - owned->hi[axis];
    const int64_t to_edge = side == TSR_BEFORE ? owned->lo[axis] : store->shape.extent[axis] - owned->hi[axis];
    const int64_t needs = is_periodic ? width : tsr_min64(width, to_edge);
    if (has >= needs) return TSR_OK;
    return tsr_fail(TSR_ERR_SHAPE,
                    "the exchange needs %" PRId64 " ghost layers %s the block on axis %d, but it has %" PRId64, needs,
                    side == TSR_BEFORE ? "before" : "after", axis, has);
}

tsr_status tsr_ghosts_measure(tsr_ghosts *ghosts, const tsr_halo_options *options)
{
    const tsr_store *store = ghosts->store;
    const int64_t *given[] = {options->before, options->after};
    bool is_given = false;
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++) is_given |= options->before[axis] || options->after[axis];
    for (int axis = 0; axis < store->shape.ndim; axis++)
        for (int side = TSR_BEFORE; side <= TSR_AFTER; side++) {
            const bool is_periodic = options->periodic[axis] != 0;
            const int64_t width = is_given ? given[side][axis] : common_width(store->backing, side, axis, is_periodic);
            TSR_TRY(check_width(store, side, axis, width, is_periodic));
            ghosts->width[side][axis] = width;
        }
    return TSR_OK;
}

typedef struct margin {
    const tsr_ghosts *ghosts;
    const tsr_halo_options *options;
    int axis, side;
} margin;

/* Whether the margin reaches out of the block on one side of an axis. */
static bool spans(const margin *of, int axis, int side)
{
    return axis == of->axis ? side == of->side : axis < of->axis && of->options->corners;
}

static int64_t reach_of_margin(const margin *of, int axis, int side)
{
    return spans(of, axis, side) ? of->ghosts->width[side][axis] : 0;
}

static void margin_box(const void *rule, int rank, tsr_box *box)
{
    const margin *of = rule;
    tsr_box owned;
    if (!tsr_layout_box(of->ghosts->store->layout, rank, &owned)) return;
    for (int axis = 0; axis < owned.ndim; axis++) {
        const int64_t lo = owned.lo[axis] + of->ghosts->width[TSR_BEFORE][axis];
        const int64_t hi = owned.hi[axis] + of->ghosts->width[TSR_BEFORE][axis];
        const bool is_across = axis == of->axis;
        box->lo[axis] = is_across && of->side == TSR_AFTER ? hi : lo - reach_of_margin(of, axis, TSR_BEFORE);
        box->hi[axis] = is_across && of->side == TSR_BEFORE ? lo : hi + reach_of_margin(of, axis, TSR_AFTER);
    }
}

/* How many periodic copies of the tensor a margin reaches into on one side. */
static int64_t copies_beyond(const margin *of, int axis, int side)
{
    const int64_t extent = of->ghosts->store->shape.extent[axis];
    return of->options->periodic[axis] ? (reach_of_margin(of, axis, side) + extent - 1) / extent : 0;
}

static int64_t copies_along(const margin *of, int axis)
{
    return copies_beyond(of, axis, TSR_BEFORE) + 1 + copies_beyond(of, axis, TSR_AFTER);
}

static int count_images(tsr_routes *routes, const margin *of)
{
    int64_t count = 1;
    for (int axis = 0; axis < of->ghosts->store->shape.ndim; axis++) {
        count *= copies_along(of, axis);
        if (count > MOST_IMAGES)
            tsr_raise(routes->planner->script.arena, TSR_ERR_UNSUPPORTED,
                      "the ghosts reach into over %d periodic copies of the tensor; use fewer layers, or no corners",
                      MOST_IMAGES);
    }
    return (int)count;
}

/* One copy of the tensor, as far as it lies in the padded shape. */
static tsr_image image_of(const margin *of, const tsr_shape *padded, int64_t number, tsr_halo_mode mode)
{
    tsr_image image = {.box.ndim = padded->ndim};
    for (int axis = 0; axis < padded->ndim; number /= copies_along(of, axis++)) {
        const int64_t extent = of->ghosts->store->shape.extent[axis];
        const int64_t copy = number % copies_along(of, axis) - copies_beyond(of, axis, TSR_BEFORE);
        const int64_t origin = of->ghosts->width[TSR_BEFORE][axis] + copy * extent;
        const int64_t rebase = mode == TSR_HALO_ADD ? origin : 0;
        image.box.lo[axis] = tsr_max64(origin, 0) - rebase;
        image.box.hi[axis] = tsr_min64(origin + extent, padded->extent[axis]) - rebase;
        image.shift[axis] = mode == TSR_HALO_ADD ? origin : -origin;
    }
    return image;
}

static void route_margin(tsr_routes *routes, const margin *of, tsr_halo_mode mode, const tsr_endpoint *owners)
{
    const tsr_store *store = of->ghosts->store;
    const tsr_layout *layout = store->layout;
    tsr_shape padded = store->shape;
    tsr_endpoint ghosts = *owners;
    for (int axis = 0; axis < padded.ndim; axis++) {
        padded.extent[axis] += of->ghosts->width[TSR_BEFORE][axis] + of->ghosts->width[TSR_AFTER][axis];
        ghosts.storage.offset -= of->ghosts->width[TSR_BEFORE][axis] * ghosts.storage.stride[axis];
    }
    ghosts.boxes =
        tsr_planner_layout(routes->planner, tsr_layout_tabulate(layout->ranks, &padded, layout->order, margin_box, of));
    const int count = count_images(routes, of);
    tsr_image *images = TSR_NEW(routes->planner->script.arena, tsr_image, count);
    for (int i = 0; i < count; i++) images[i] = image_of(of, &padded, i, mode);
    const bool adds = mode == TSR_HALO_ADD;
    tsr_routes_add(routes, store->dtype, adds ? owners : &ghosts, adds ? &ghosts : owners, count, images);
}

void tsr_ghosts_route(tsr_routes *routes, const tsr_ghosts *ghosts, const tsr_halo_options *options, tsr_halo_mode mode,
                      int array, tsr_location location)
{
    const tsr_store *store = ghosts->store;
    if (tsr_shape_count(&store->shape) == 0) return;
    const tsr_endpoint owners = {array, store->layout, tsr_store_storage(store, location)};
    for (int axis = 0; axis < store->shape.ndim; axis++)
        for (int side = TSR_BEFORE; side <= TSR_AFTER; side++)
            if (ghosts->width[side][axis] > 0)
                route_margin(routes, &(margin){ghosts, options, axis, side}, mode, &owners);
}
