/* Finding the nests of a script. They need no message, and all ranks find the same ones. */
#include "dist/planner/nest.h"
#include "dist/planner/phases.h"

enum {
    LEAST_POSITIONS = 1 << 18, /* Kernels of up to this size share code that is compiled once for all shapes. */
    LEAST_GROUPS = 128,        /* A group of threads takes whole rows, and this many groups keep a device busy. */
    FEW_POSITIONS = 8192,      /* A group that has no more than this is soon done, however idle the others are. */
    ROWS_SIDE_BY_SIDE = 32,    /* A group takes this many rows at once if memory is dense across them. */
    MOST_ACROSS_BYTES = 4096,  /* Larger results of folds across the rows leave registers for too few threads. */
    MOST_MOVED = 8,            /* This many small statements may be moved from within a nest to before it. */
    SMALL_POSITIONS = 4096
};

struct candidate {
    tsr_planner *planner;
    tsr_nest_code *nest;
    const tsr_statement *first;
    int wide_members; /* These have the axes along the rows. */
    int moved_count;
    tsr_statement *moved[MOST_MOVED];
};

static uint32_t long_axes(const tsr_shape *shape)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < shape->ndim; axis++)
        if (shape->extent[axis] > 1) axes |= 1U << axis;
    return axes;
}

static int64_t positions_along(const tsr_shape *shape, uint32_t axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        if (axes >> axis & 1) count *= shape->extent[axis];
    return count;
}

/* The first use of the memory of a value, or NULL. */
static const tsr_nest_use *use_of(const struct candidate *candidate, int value)
{
    const tsr_placed *placed = candidate->planner->placed.at;
    for (int i = 0; i < candidate->nest->uses.count; i++)
        if (placed[candidate->nest->uses.at[i].value].home == placed[value].home) return &candidate->nest->uses.at[i];
    return NULL;
}

/* Pair a kernel's axes with those of the nest that walk the same stored axes of what it has written, or only read. */
static uint32_t match_through_uses(const struct candidate *candidate, const tsr_statement *kernel, bool written,
                                   int *to, uint32_t taken)
{
    TSR_EACH_PIECE (piece, kernel) {
        const tsr_nest_use *use = use_of(candidate, piece->value);
        for (int j = 0; use && (use->effect != NULL) == written && j < piece->view.stored_ndim; j++) {
            const int own = piece->view.axis[j], of_nest = use->view.axis[j];
            if (own < 0 || of_nest < 0 || to[own] >= 0 || taken >> of_nest & 1) continue;
            to[own] = of_nest;
            taken |= 1U << of_nest;
        }
    }
    return taken;
}

/* Set `to` to the nest's axis for each of a kernel's, and return the set of them. It is 0 if the kernel does not walk
 * the nest's rows. */
static uint32_t match_axes(const struct candidate *candidate, const tsr_statement *kernel, int *to)
{
    const tsr_nest_code *nest = candidate->nest;
    const tsr_shape *shape = &candidate->first->shape;
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++) to[axis] = -1;
    if (!tsr_statement_is_kernel(kernel)) return 0;
    uint32_t taken = match_through_uses(candidate, kernel, true, to, 0);
    taken = match_through_uses(candidate, kernel, false, to, taken);
    if ((taken & nest->row_axes) != nest->row_axes) return 0;
    for (int axis = 0; axis < kernel->shape.ndim; axis++) {
        if (kernel->shape.extent[axis] == 1) continue;
        const uint32_t left = nest->inner_axes & ~taken;
        if (to[axis] < 0 && left) to[axis] = __builtin_ctz(left);
        if (to[axis] < 0 || shape->extent[to[axis]] != kernel->shape.extent[axis]) return 0;
        taken |= 1U << to[axis];
    }
    return taken == nest->row_axes || taken == (nest->row_axes | nest->inner_axes) ? taken : 0;
}

/* Whether each rank computes the same rows of a kernel as of the first, and holds all that it reads for them. */
static bool stays_on_its_ranks(const struct candidate *candidate, const tsr_statement *kernel, const int *to)
{
    tsr_planner *planner = candidate->planner;
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_term *term = kernel->terms.at[i];
        if (term->kind == TSR_CODE_LOAD && !tsr_load_is_local(planner, term, kernel->placement)) return false;
    }
    tsr_view view = tsr_view_whole(&kernel->shape);
    tsr_view_rearrange(&view, &candidate->first->shape, to);
    const tsr_layout *holders =
        tsr_planner_layout(planner, tsr_layout_through(kernel->placement, &view, TSR_ROW_MAJOR));
    return tsr_layout_same_boxes(holders, candidate->first->placement);
}

static bool add_member(struct candidate *candidate, const tsr_statement *kernel, const int *to)
{
    tsr_planner *planner = candidate->planner;
    return !tsr_operation_for_kernel(planner->script.arena, planner, kernel) &&
           stays_on_its_ranks(candidate, kernel, to) && tsr_nest_add(planner, candidate->nest, kernel, to);
}

static bool can_move_before(const struct candidate *candidate, const tsr_statement *statement)
{
    if (!tsr_statement_is_kernel(statement) || tsr_shape_count(&statement->shape) > SMALL_POSITIONS) return false;
    TSR_EACH_PIECE (piece, statement) {
        const tsr_nest_use *use = use_of(candidate, piece->value);
        if (use && use->effect) return false;
    }
    for (int e = 0; e < statement->effects.count; e++)
        if (use_of(candidate, statement->effects.at[e].value)) return false;
    return candidate->moved_count < MOST_MOVED;
}

/* The bit of the axis along which a use's elements lie closest. */
static uint32_t densest_axis(const tsr_planner *planner, const tsr_nest_use *use)
{
    const bool is_row_major = planner->placed.at[use->value].layout->order == TSR_ROW_MAJOR;
    uint32_t found = 0;
    for (int j = 0; j < use->view.stored_ndim; j++)
        if (use->view.axis[j] >= 0 && (is_row_major || !found)) found = 1U << use->view.axis[j];
    return found;
}

/* Separate kernels do better if some operands are dense along the rows and some across, since they transpose those in
 * shared memory, and if the rows are few and long, since they split them. */
static bool suits_a_device(const struct candidate *candidate)
{
    const tsr_nest_code *nest = candidate->nest;
    const tsr_shape *block = &candidate->first->placement->largest;
    uint32_t dense_axes = 0;
    int64_t across_bytes = 0;
    for (const tsr_nest_use *use = nest->uses.at; use < nest->uses.at + nest->uses.count; use++) {
        const uint32_t moving = tsr_moving_axes(&use->view);
        if (moving & nest->row_axes && moving & nest->inner_axes) dense_axes |= densest_axis(candidate->planner, use);
        if (!use->is_unfinished || !moving) continue;
        across_bytes += positions_along(block, moving) * (int64_t)tsr_dtype_size(use->effect->term->dtype);
    }
    const int64_t rows_of_group = dense_axes & nest->row_axes ? ROWS_SIDE_BY_SIDE : 1;
    const bool fills_device = positions_along(block, nest->row_axes) >= LEAST_GROUPS * rows_of_group ||
                              positions_along(block, nest->inner_axes) * rows_of_group <= FEW_POSITIONS;
    const bool has_one_order = !(dense_axes & nest->row_axes) || !(dense_axes & nest->inner_axes);
    return fills_device && has_one_order && across_bytes * rows_of_group <= MOST_ACROSS_BYTES;
}

/* Start anew at statement `first`, and take the statements before `end` while they fit. Returns the end of the longest
 * nest that saves a pass, or 0. */
static int grow(struct candidate *candidate, int first, int end)
{
    const tsr_script *script = &candidate->planner->script;
    const tsr_statement *fold = script->statements.at[first];
    const uint32_t axes = long_axes(&fold->shape);
    *candidate =
        (struct candidate){candidate->planner, TSR_NEW(script->arena, tsr_nest_code, 1), fold, .wide_members = 1};
    candidate->nest->row_axes = axes & ~fold->folded;
    candidate->nest->inner_axes = axes & fold->folded;
    int to[TSR_MAX_NDIM], best = 0;
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++) to[axis] = axes >> axis & 1 ? axis : -1;
    if (!add_member(candidate, fold, to)) return 0;
    for (int at = first + 1; at < end; at++) {
        tsr_statement *statement = script->statements.at[at];
        const uint32_t matched = match_axes(candidate, statement, to);
        if (!matched && can_move_before(candidate, statement)) {
            candidate->moved[candidate->moved_count++] = statement;
            continue;
        }
        if (!matched || !add_member(candidate, statement, to) || !suits_a_device(candidate)) break;
        candidate->wide_members += matched == axes;
        if (candidate->wide_members > 1) best = at + 1;
    }
    return best;
}

static bool can_start_nest(const tsr_statement *kernel)
{
    if (!tsr_statement_is_kernel(kernel) || tsr_shape_count(&kernel->placement->largest) <= LEAST_POSITIONS)
        return false;
    const uint32_t axes = long_axes(&kernel->shape);
    const int64_t row = positions_along(&kernel->shape, kernel->folded);
    return axes & ~kernel->folded && row > 1 && positions_along(&kernel->placement->least, kernel->folded) == row;
}

void tsr_nest_kernels(tsr_planner *planner)
{
    const tsr_machine *machine = planner->machine;
    tsr_script *script = &planner->script;
    if (machine->all_host || !machine->like_devices || machine->mechanisms_off & TSR_NESTS) return;
    const int *users = NULL;
    int count = 0;
    for (int at = 0; at < script->statements.count;) {
        struct candidate candidate = {.planner = planner};
        const int end = can_start_nest(script->statements.at[at]) ? grow(&candidate, at, script->statements.count) : 0;
        if (end == 0) {
            script->statements.at[count++] = script->statements.at[at++];
            continue;
        }
        if (!users) users = tsr_count_users(planner, false);
        grow(&candidate, at, end);
        for (int i = 0; i < candidate.moved_count; i++) script->statements.at[count++] = candidate.moved[i];
        script->statements.at[count++] = tsr_nest_finish(planner, candidate.nest, users);
        at = end;
    }
    script->statements.count = count;
}
