#include "dist/ops/contraction/panels.h"

#include <math.h>

/* Below this, messages cost their latency, so there is one stage. */
static const double SMALL_FETCH_BYTES = 256 << 10;
/* So there is below this part of the result: cutting that into strips, or passing over it again, would cost more. */
static const double SMALL_PART_OF_RESULT = 1.0 / 16;
/* With memory to spare, panels have this size, or more if there would otherwise be over USUAL_STAGES. */
static const double USUAL_PANEL_BYTES = 16 << 20;
/* Two panels are alive at once, and each is packed, received and assembled. The rest is a margin. */
static const double PANEL_COPIES = 8;

enum { USUAL_STAGES = 8, MOST_STAGES = 256, MOST_CUTS = 6 };

/* The largest that any rank has. */
typedef struct demand {
    double bytes[2]; /* It counts each operand's bytes, among the ranks that must fetch some. */
    double result_bytes;
    int64_t extent[TSR_MAX_INDICES];
} demand;

static demand measure(const tsr_index_space *space, const tsr_split *split)
{
    demand most = {0};
    for (int rank = 0; rank < space->ranks; rank++) {
        tsr_share share;
        if (!tsr_split_share(space, split, rank, &share)) continue;
        for (int index = 0; index < space->count; index++)
            most.extent[index] = tsr_max64(most.extent[index], share.hi[index] - share.lo[index]);
        const tsr_box result = tsr_share_box(space, &share, TSR_C);
        most.result_bytes = fmax(most.result_bytes, (double)tsr_box_count(&result) * space->element_bytes);
        for (int tensor = TSR_A; tensor <= TSR_B; tensor++) {
            const tsr_box box = tsr_share_box(space, &share, tensor);
            if (tsr_held_count(space->tensor[tensor].holders, rank, &box) < tsr_box_count(&box))
                most.bytes[tensor] = fmax(most.bytes[tensor], (double)tsr_box_count(&box) * space->element_bytes);
        }
    }
    return most;
}

bool tsr_panels_cut(const tsr_index_space *space, const tsr_panels *panels, int tensor)
{
    return panels->index >= 0 && tsr_group_of(space, panels->index) != tsr_absent_group(tensor);
}

/* The index that leaves the widest panels within `budget`, since wide panels multiply fastest. */
static tsr_panels widest_panels(const tsr_index_space *space, const demand *most, double budget)
{
    tsr_panels best = {.index = -1};
    double best_merit = -INFINITY;
    for (int index = 0; index < space->count; index++) {
        const tsr_panels panels = {.index = index};
        double cut = 0;
        for (int tensor = TSR_A; tensor <= TSR_B; tensor++)
            if (tsr_panels_cut(space, &panels, tensor)) cut += most->bytes[tensor];
        if (cut == 0 || most->extent[index] < 2) continue;
        const double uncut = most->bytes[TSR_A] + most->bytes[TSR_B] - cut;
        const double width = (double)most->extent[index] * fmin(1, (budget - uncut) / cut);
        const double merit = width > 0 && tsr_group_of(space, index) == TSR_INNER ? 2 * width : width;
        if (merit <= best_merit) continue;
        best_merit = merit;
        best.index = index;
        best.width = (int64_t)fmax(width, ceil((double)most->extent[index] / MOST_STAGES));
    }
    return best;
}

/* One rank's range of the index, cut where it starts or stops holding an operand, so that it uses its own in place. */
typedef struct schedule {
    int count; /* This is the number of segments. */
    int64_t cut[MOST_CUTS];
    int64_t start;
    bool holds_some;
} schedule;

static void add_cut(schedule *plan, int64_t at)
{
    for (int i = 0; i <= plan->count; i++)
        if (plan->cut[i] == at) return;
    int i = ++plan->count;
    for (; i > 0 && plan->cut[i - 1] > at; i--) plan->cut[i] = plan->cut[i - 1];
    plan->cut[i] = at;
}

/* A rank starts with what it holds, while its first messages travel. If it holds a part of both operands, it starts at
 * the sum of their places, as in Cannon's algorithm, so that no rank is asked by all its neighbours at once. */
static schedule make_schedule(const tsr_index_space *space, const tsr_share *share, int index, int rank)
{
    const int64_t lo = share->lo[index];
    const int64_t length = share->hi[index] - lo;
    schedule plan = {.count = 1, .cut = {lo, lo + length}, .start = lo};
    for (int tensor = TSR_A; tensor <= TSR_B; tensor++) {
        const tsr_box needed = tsr_share_box(space, share, tensor);
        tsr_box held;
        if (!tsr_layout_box(space->tensor[tensor].holders, rank, &held) || !tsr_box_intersect(&held, &needed)) continue;
        for (int axis = 0; axis < held.ndim; axis++) {
            const int64_t own = held.hi[axis] - held.lo[axis];
            if (space->tensor[tensor].index[axis] != index || own == length ||
                tsr_box_count(&held) / own < tsr_box_count(&needed) / length)
                continue;
            add_cut(&plan, held.lo[axis]);
            add_cut(&plan, held.hi[axis]);
            plan.start = lo + (plan.start - lo + held.lo[axis] - lo) % length;
            plan.holds_some = true;
        }
    }
    return plan;
}

static int64_t panels_in(const schedule *plan, int segment, int64_t width)
{
    return (plan->cut[segment + 1] - plan->cut[segment] - 1) / width + 1;
}

static int panel_count(const schedule *plan, int64_t width)
{
    int64_t count = 0;
    for (int segment = 0; segment < plan->count; segment++) count += panels_in(plan, segment, width);
    return (int)count;
}

/* The panel that begins nearest to the start. */
static int64_t first_panel(const schedule *plan, int64_t width)
{
    int64_t before = 0;
    int segment = 0;
    for (; plan->cut[segment + 1] <= plan->start; segment++) before += panels_in(plan, segment, width);
    const double within =
        (double)(plan->start - plan->cut[segment]) / (double)(plan->cut[segment + 1] - plan->cut[segment]);
    return before + llround(within * (double)panels_in(plan, segment, width));
}

bool tsr_panel_share(const tsr_index_space *space, const tsr_split *split, const tsr_panels *panels, int rank,
                     int stage, tsr_share *share)
{
    if (!tsr_split_share(space, split, rank, share)) return false;
    if (panels->index < 0) return stage == 0;
    const schedule plan = make_schedule(space, share, panels->index, rank);
    const int count = panel_count(&plan, panels->width);
    if (stage >= count) return false;
    int64_t panel = (stage + (plan.holds_some ? first_panel(&plan, panels->width) : rank)) % count;
    int segment = 0;
    for (; panel >= panels_in(&plan, segment, panels->width); segment++)
        panel -= panels_in(&plan, segment, panels->width);
    int64_t *lo = &share->lo[panels->index];
    int64_t *hi = &share->hi[panels->index];
    tsr_split_range(plan.cut[segment + 1] - plan.cut[segment], panels_in(&plan, segment, panels->width), panel, lo, hi);
    *lo += plan.cut[segment];
    *hi += plan.cut[segment];
    return true;
}

tsr_panels tsr_panels_choose(const tsr_index_space *space, const tsr_split *split)
{
    const demand most = measure(space, split);
    const double bytes = most.bytes[TSR_A] + most.bytes[TSR_B];
    const double allowed = fmax(0, space->spare_bytes - split->result_bytes) / PANEL_COPIES;
    const double small = fmax(SMALL_FETCH_BYTES, SMALL_PART_OF_RESULT * most.result_bytes);
    if (bytes <= fmin(small, allowed)) return (tsr_panels){.index = -1, .stages = 1};
    tsr_panels panels = widest_panels(space, &most, fmin(allowed, fmax(USUAL_PANEL_BYTES, bytes / USUAL_STAGES)));
    panels.stages = 1;
    for (int rank = 0; rank < space->ranks && panels.index >= 0; rank++) {
        tsr_share share;
        if (!tsr_split_share(space, split, rank, &share)) continue;
        const schedule plan = make_schedule(space, &share, panels.index, rank);
        panels.stages = (int)tsr_max64(panels.stages, panel_count(&plan, panels.width));
    }
    return panels;
}
