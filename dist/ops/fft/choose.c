/* Choosing a transform's stages. Each new layout follows from the shape and the axes that are left, so a transform and
 * its inverse settle on one pair of layouts. */
#include <math.h>

#include "dist/ops/fft/fft.h"

/* A block may be this much larger than the least possible, if that gives a simpler grid, or saves an exchange. */
static const double SLACK_FOR_GRID = 1.07, SLACK_FOR_EXCHANGE = 1.5;
/* Other axes than those transformed are cut only as a last resort if they are shorter: they number components. */
enum { LEAST_BATCH = 16 };
enum { MOST_SLICES = 32, HOST_SLICE_BYTES = 512 << 10, DEVICE_SLICE_BYTES = 32 << 20, LEAST_MESSAGE_BYTES = 64 << 10 };
enum { USUAL_PEERS = 64 };

typedef struct cuts {
    int parts[TSR_MAX_NDIM]; /* 0 and 1 both leave an axis whole. */
    double share;            /* The largest block is this part of the whole. */
} cuts;

static cuts cut_further(cuts grid, const tsr_shape *shape, int axis, int ranks)
{
    const int64_t extent = shape->extent[axis];
    grid.parts[axis] = (int)tsr_min64(ranks, extent);
    const int64_t longest = (extent + grid.parts[axis] - 1) / grid.parts[axis];
    grid.share *= (double)longest / (double)extent;
    return grid;
}

/* The first of the longest axes that are not `taken`, or -1. */
static int longest_axis(const tsr_shape *shape, uint32_t taken)
{
    int best = -1;
    for (int axis = 0; axis < shape->ndim; axis++)
        if (!(taken >> axis & 1) && (best < 0 || shape->extent[axis] > shape->extent[best])) best = axis;
    return best;
}

static cuts pencils(cuts grid, const tsr_shape *shape, int first, int second, int ranks, int first_parts)
{
    return cut_further(cut_further(grid, shape, first, first_parts), shape, second, ranks / first_parts);
}

/* Cut the axes that are not `whole`: into slabs if those are even enough, and otherwise into the squarest pencils. */
static cuts spread(cuts grid, const tsr_shape *shape, uint32_t whole, int ranks)
{
    const int longest = longest_axis(shape, whole);
    if (longest < 0) return grid;
    const int next = longest_axis(shape, whole | 1U << longest);
    if (next < 0) return cut_further(grid, shape, longest, ranks);
    if (shape->extent[longest] * shape->extent[next] < ranks)
        return spread(cut_further(grid, shape, longest, ranks), shape, whole | 1U << longest,
                      ranks / (int)shape->extent[longest]);

    const int first = longest < next ? longest : next, second = longest + next - first;
    const int most_parts = (int)tsr_min64(ranks, shape->extent[first]);
    double allowed = INFINITY;
    for (int parts = 1; parts <= most_parts; parts++)
        allowed = fmin(allowed, SLACK_FOR_GRID * pencils(grid, shape, first, second, ranks, parts).share);
    for (int axis = 0; axis < shape->ndim; axis++)
        if (!(whole >> axis & 1) && cut_further(grid, shape, axis, ranks).share <= allowed)
            return cut_further(grid, shape, axis, ranks);
    cuts best = grid;
    int64_t fewest_peers = INT64_MAX;
    for (int parts = 1; parts <= most_parts; parts++) {
        const cuts candidate = pencils(grid, shape, first, second, ranks, parts);
        const int64_t peers = tsr_max64(candidate.parts[first], candidate.parts[second]);
        if (candidate.share > allowed || peers > fewest_peers) continue;
        best = candidate;
        fewest_peers = peers;
    }
    return best;
}

static double share_of(const tsr_layout *layout)
{
    return (double)tsr_shape_count(&layout->largest) / (double)tsr_shape_count(&layout->shape);
}

static uint32_t whole_axes(const tsr_layout *layout)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < layout->shape.ndim; axis++)
        axes |= (uint32_t)(layout->least.extent[axis] == layout->shape.extent[axis]) << axis;
    return axes;
}

/* The default layout is taken if it serves, since other tensors are likely to have it. Ranks that are left are idle. */
static const tsr_layout *layout_of_cuts(tsr_planner *planner, const tsr_shape *shape, uint32_t whole,
                                        const cuts *chosen)
{
    const tsr_layout *usual = tsr_planner_grid(planner, shape);
    if (usual->copies == 1 && !(whole & ~whole_axes(usual)) && share_of(usual) <= SLACK_FOR_GRID * chosen->share)
        return usual;
    return tsr_planner_layout(planner, tsr_layout_of_parts(planner->machine->ranks, shape, chosen->parts));
}

/* The same blocks, with another extent for the last axis, which is whole in them. */
static const tsr_layout *with_last_extent(tsr_planner *planner, const tsr_layout *layout, int64_t extent)
{
    const int last = layout->shape.ndim - 1;
    if (layout->shape.extent[last] == extent) return layout;
    tsr_view view = tsr_view_whole(&layout->shape);
    tsr_view_select(&view, last, 0);
    tsr_view_insert(&view, last, extent);
    return tsr_planner_layout(planner, tsr_layout_through(layout, &view, TSR_ROW_MAJOR));
}

/* A transform that is under way. */
struct progress {
    tsr_planner *planner;
    const tsr_fft *fft;
    tsr_shape shape;
    uint32_t left; /* These axes are still to be done. */
};

/* A forward transform takes the axes from the last to the first, and a backward one retraces its steps. */
static uint32_t latest_of(const tsr_fft *fft, uint32_t axes)
{
    const bool is_forward = tsr_transform_direction(fft->kind) == TSR_TRANSFORM_FORWARD;
    return 1U << (is_forward ? __builtin_ctz(axes) : 31 - __builtin_clz(axes));
}

/* A layout in which as many as possible of the next axes are whole. */
static const tsr_layout *next_layout(const struct progress *progress)
{
    const tsr_fft *fft = progress->fft;
    tsr_shape shape = progress->shape;
    const int ranks = progress->planner->machine->ranks, last = shape.ndim - 1;
    uint32_t components = 0, next = progress->left;
    for (int axis = 0; axis < shape.ndim; axis++)
        components |= (uint32_t)(!(fft->axes >> axis & 1) && shape.extent[axis] < LEAST_BATCH) << axis;
    while (next != latest_of(fft, next)) next &= ~latest_of(fft, next);
    const cuts uncut = {.share = 1};
    cuts chosen = spread(uncut, &shape, next, ranks);
    uint32_t whole = next;
    for (uint32_t axes = progress->left; axes; axes &= ~latest_of(fft, axes)) {
        const cuts candidate = spread(uncut, &shape, axes | components, ranks);
        if (candidate.share > SLACK_FOR_EXCHANGE * chosen.share) continue;
        chosen = candidate;
        whole = axes;
        break;
    }
    if (fft->kind == TSR_TRANSFORM_TO_REAL && whole >> last & 1) shape.extent[last] = fft->real_length;
    return with_last_extent(progress->planner, layout_of_cuts(progress->planner, &shape, whole, &chosen),
                            progress->shape.extent[last]);
}

/* The axes that can be done in a layout. */
static uint32_t ready_axes(const struct progress *progress, const tsr_layout *layout)
{
    const uint32_t real_axis = 1U << (progress->shape.ndim - 1), ready = progress->left & whole_axes(layout);
    if (progress->fft->kind == TSR_TRANSFORM_FROM_REAL && progress->left & ~ready & real_axis) return 0;
    if (progress->fft->kind == TSR_TRANSFORM_TO_REAL && ready != progress->left) return ready & ~real_axis;
    return ready;
}

struct slicing {
    const tsr_layout *layout;
    int axis, count, number;
};

static void slice_box(const void *rule, int rank, tsr_box *box)
{
    const struct slicing *slicing = rule;
    if (!tsr_layout_box(slicing->layout, rank, box)) return;
    int64_t lo, hi;
    tsr_split_range(box->hi[slicing->axis] - box->lo[slicing->axis], slicing->count, slicing->number, &lo, &hi);
    box->hi[slicing->axis] = box->lo[slicing->axis] + hi;
    box->lo[slicing->axis] += lo;
}

/* Slices are small enough for the cache and the memory bound, and large enough for their messages. Their layouts leave
 * the rest of the shape to no rank. */
static void slice_stage(tsr_planner *planner, tsr_dtype dtype, tsr_fft_stage *stage)
{
    const tsr_layout *layout = stage->whole.before;
    const tsr_machine *machine = planner->machine;
    const int64_t for_messages = tsr_min64(machine->ranks, USUAL_PEERS) * LEAST_MESSAGE_BYTES;
    const int64_t slice_bytes = tsr_max64(machine->all_host ? HOST_SLICE_BYTES : DEVICE_SLICE_BYTES, for_messages);
    const int64_t wanted =
        tsr_min64(MOST_SLICES, tsr_shape_count(&layout->largest) * (int64_t)tsr_dtype_size(dtype) / slice_bytes);
    struct slicing slicing = {layout, .count = 1};
    for (int axis = 0; axis < layout->shape.ndim; axis++) {
        const int count = (int)tsr_min64(wanted, layout->largest.extent[axis]);
        if (!(stage->axes >> axis & 1) && count > slicing.count) slicing = (struct slicing){layout, axis, count, 0};
    }
    if (slicing.count == 1) return;
    tsr_fft_sides *slices = TSR_NEW(planner->script.arena, tsr_fft_sides, slicing.count);
    const int64_t last_extent = stage->whole.after->shape.extent[layout->shape.ndim - 1];
    for (; slicing.number < slicing.count; slicing.number++) {
        const tsr_layout *before = tsr_planner_layout(
            planner, tsr_layout_tabulate(machine->ranks, &layout->shape, TSR_ROW_MAJOR, slice_box, &slicing));
        slices[slicing.number] = (tsr_fft_sides){before, with_last_extent(planner, before, last_extent)};
    }
    stage->slice_count = slicing.count;
    stage->slices = slices;
}

/* Whether the ranks that hold an operand can start on it, with no rank doing far more than its share. */
static bool can_start(const struct progress *progress, const tsr_layout *start)
{
    if (!start || !ready_axes(progress, start)) return false;
    return tsr_shape_count(&start->largest) <= TSR_MOST_REPLICATED ||
           share_of(start) <= 2 * share_of(next_layout(progress));
}

const tsr_fft_method *tsr_fft_choose(tsr_planner *planner, const tsr_fft *fft, const tsr_shape *shape, tsr_dtype dtype,
                                     const tsr_layout *start)
{
    tsr_fft_method *method = TSR_NEW(planner->script.arena, tsr_fft_method, 1);
    method->start = start;
    struct progress progress = {planner, fft, *shape, fft->axes};
    const int last = shape->ndim - 1;
    while (progress.left) {
        const bool stays = method->stage_count == 0 && can_start(&progress, start);
        const tsr_layout *layout = stays ? start : next_layout(&progress);
        const uint32_t axes = ready_axes(&progress, layout);
        if (axes >> last & 1 && fft->kind == TSR_TRANSFORM_TO_REAL)
            progress.shape.extent[last] = fft->real_length;
        else if (axes >> last & 1)
            progress.shape = tsr_transform_spectrum(fft->kind, progress.shape);
        progress.left &= ~axes;
        tsr_fft_stage *stage = &method->stages[method->stage_count++];
        *stage = (tsr_fft_stage){
            axes, {layout, with_last_extent(planner, layout, progress.shape.extent[last])}, 1, &stage->whole};
    }
    /* Real results cannot be computed in place, so of two stages it is better to stream the one that gives them. */
    const bool starts_in_place = method->stages[0].whole.before == start;
    method->first_streamed = starts_in_place && method->stage_count == 2 && fft->kind == TSR_TRANSFORM_TO_REAL;
    if (starts_in_place && method->stage_count == 1) return method;
    for (int i = method->first_streamed; i < method->stage_count; i += 2)
        slice_stage(planner, dtype, &method->stages[i]);
    return method;
}
