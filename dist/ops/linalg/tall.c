/* TSQR across the ranks. Each factors its own rows, and the R of a few ranks at a time are stacked and factored again,
 * until one is left. On the way back, each rank multiplies its Q by its square of the Q of the level above. */
#include "dist/ops/linalg/method.h"

enum { WIDEST_FAN = 8 };

/* The values of one level of the tree. `q` and `factor` are -1 if they are not needed. */
typedef struct level {
    int a, q;      /* They share a layout. */
    int r, factor; /* They share a layout, in which each rank that has rows of `a` has one square. */
} level;

typedef struct tree {
    TSR_LIST(level) levels;
} tree;

static const tsr_layout *cut_rows(tsr_planner *planner, const tsr_shape *shape, int parts, int rank_step)
{
    return tsr_cut_layout(planner, shape, shape->ndim - 2, parts, rank_step);
}

/* If the ranks are few, every one factors the top level, and so has R and its own square with no further message. */
static const tsr_layout *upper_layout(tsr_planner *planner, const tsr_shape *shape, int parts, int rank_step)
{
    const bool is_shared = parts == 1 && planner->machine->ranks <= WIDEST_FAN;
    return is_shared ? tsr_small_layout(planner, shape) : cut_rows(planner, shape, parts, rank_step);
}

static void place(tsr_planner *planner, tsr_statement *statement, tsr_matrix_choice *choice)
{
    const tsr_matrices *whole = &choice->whole;
    const tsr_dtype dtype = whole->dtype;
    const int64_t stack_bytes = WIDEST_FAN * whole->batch * (int64_t)tsr_matrix_result_bytes(whole, 0);
    const int fan = stack_bytes <= tsr_largest_small_matrix(planner->machine) ? WIDEST_FAN : 2;
    int parts = (int)tsr_min64(planner->machine->ranks, whole->rows / (2 * whole->columns)), rank_step = 1;
    tsr_shape shape = statement->terms.at[0]->pieces->view.shape;
    const tsr_layout *layout = cut_rows(planner, &shape, parts, rank_step);
    tsr_planner_require(planner, statement, 0, layout);

    tree *made = TSR_NEW(planner->script.arena, tree, 1);
    const bool has_q = whole->options.width > 0;
    level next = {statement->terms.at[0]->pieces->value, has_q ? statement->effects.at[1].value : -1, -1, -1};
    if (has_q) planner->placed.at[next.q].layout = layout;
    while (parts > 1) {
        shape.extent[shape.ndim - 2] = parts * whole->columns;
        const tsr_layout *squares = cut_rows(planner, &shape, parts, rank_step);
        next.r = tsr_planner_value(planner, dtype, squares);
        if (has_q) next.factor = tsr_planner_value(planner, dtype, squares);
        (void)TSR_PUSH(planner->script.arena, made->levels, next);
        parts = (parts + fan - 1) / fan;
        rank_step *= fan;
        layout = upper_layout(planner, &shape, parts, rank_step);
        next = (level){tsr_planner_value(planner, dtype, layout), -1, -1, -1};
        if (has_q) next.q = tsr_planner_value(planner, dtype, layout);
    }
    next.r = statement->effects.at[0].value;
    planner->placed.at[next.r].layout = upper_layout(planner, &statement->effects.at[0].view.shape, 1, rank_step);
    (void)TSR_PUSH(planner->script.arena, made->levels, next);
    choice->own = made;
}

static void copy_value(tsr_planner *planner, int to, int from)
{
    tsr_script *script = &planner->script;
    const tsr_view whole = tsr_view_whole(&script->values.at[to].shape);
    tsr_statement *copy = tsr_statement_store(script, to, &whole, tsr_term_load(script, from, &whole));
    tsr_lower_end(planner, tsr_lower_begin(planner, copy));
}

static int buffer_or_none(tsr_planner *planner, int value)
{
    return value < 0 ? -1 : tsr_planner_buffer_of(planner, value);
}

/* The problem has no rows if the rank has none at this level. */
static tsr_tall_qr add_first_half(tsr_planner *planner, const tsr_matrices *whole, const level *at)
{
    tsr_box box;
    if (!tsr_layout_box(planner->placed.at[at->a].layout, planner->rank, &box)) return (tsr_tall_qr){0};
    tsr_tall_qr problem = {whole->dtype,
                           whole->batch,
                           box.hi[box.ndim - 2] - box.lo[box.ndim - 2],
                           whole->columns,
                           .a = tsr_planner_buffer_of(planner, at->a),
                           .r = tsr_planner_buffer_of(planner, at->r),
                           .q = buffer_or_none(planner, at->q),
                           .factor = -1};
    problem.tree = tsr_planner_buffer(planner, TSR_SPACE_WORK, (size_t)whole->batch * tsr_tall_qr_tree_bytes(&problem));
    const tsr_buffer_use uses[] = {{problem.a, .reads = true},
                                   {problem.r, .writes = true},
                                   {problem.q, .writes = true},
                                   {problem.tree, .writes = true}};
    tsr_planner_routine(planner, TSR_ROUTINE_TALL_QR, &problem, sizeof problem, sizeof uses / sizeof *uses, uses);
    return problem;
}

static void add_second_half(tsr_planner *planner, tsr_tall_qr problem, const level *at)
{
    problem.is_second_half = true;
    problem.a = problem.r = -1;
    problem.factor = buffer_or_none(planner, at->factor);
    const tsr_buffer_use uses[] = {
        {problem.factor, .reads = true}, {problem.q, true, true}, {problem.tree, .reads = true}};
    tsr_planner_routine(planner, TSR_ROUTINE_TALL_QR, &problem, sizeof problem, sizeof uses / sizeof *uses, uses);
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_matrix_choice *choice = statement->choice;
    const tree *made = choice->own;
    const level *levels = made->levels.at;
    const int count = made->levels.count, blocks = planner->placed.at[levels[0].a].layout->blocks;
    tsr_planner_note(planner, "TSQR of %d block%s of rows, in %d level%s", blocks, blocks == 1 ? "" : "s", count,
                     count == 1 ? "" : "s");
    tsr_tall_qr *problems = TSR_NEW(planner->script.arena, tsr_tall_qr, count);
    for (int i = 0; i < count; i++) {
        if (i > 0) copy_value(planner, levels[i].a, levels[i - 1].r);
        problems[i] = add_first_half(planner, &choice->whole, &levels[i]);
    }
    for (int i = count - 1; i >= 0 && levels[0].q >= 0; i--) {
        if (i < count - 1) copy_value(planner, levels[i].factor, levels[i + 1].q);
        if (problems[i].rows > 0) add_second_half(planner, problems[i], &levels[i]);
    }
}

const tsr_matrix_method tsr_method_tall = {place, lower};
