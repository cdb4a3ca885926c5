/* Running folds along an axis. The parameters are a tsr_scanning. Each rank scans its own block. If the axis is split,
 * the blocks' totals are then scanned across the ranks, and each block takes in the total of those before it. */
#include "src/graph/compose/scan.h"
#include "dist/planner/library.h"
#include "src/device/routine.h"

/* The ranges into which a layout cuts the axis are its segments. */
struct choice {
    const tsr_layout *layout; /* The operand and the result share it. */
    tsr_op op;
    int axis, segments;
    int64_t *starts; /* These are the segments' first indices, in order, and then the extent. */
    int totals;      /* This value has the result's blocks, but one element along the axis for each segment. */
    TSR_LIST(const tsr_statement *) rounds; /* These kernels turn the totals into their exclusive scan. */
};

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = (tsr_value){node->operands[0]->dtype, .shape = node->operands[0]->view.shape};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_scanning *scanning = node->parameters;
    tsr_hash_word(hash, (uint64_t)scanning->axis << 32 | scanning->op);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const tsr_scanning *scanning = node->parameters;
    description->parameters = tsr_label_of(", by %s along axis %d", tsr_op_name(scanning->op), scanning->axis);
}

static bool may_overlap(const tsr_node *node, int operand)
{
    (void)node, (void)operand;
    return true;
}

static int segment_of(const struct choice *choice, const tsr_box *block)
{
    int first = 0;
    for (int left = choice->segments; left > 1; left -= left / 2)
        if (choice->starts[first + left / 2] <= block->lo[choice->axis]) first += left / 2;
    return first;
}

/* Adopt a layout, and say whether each of its blocks spans just one segment, as those of a grid do. */
static bool find_segments(tsr_planner *planner, struct choice *choice, const tsr_layout *layout)
{
    choice->layout = layout;
    choice->segments = tsr_block_starts(planner->script.arena, layout, choice->axis, &choice->starts);
    tsr_box block;
    for (int rank = 0; rank < layout->ranks; rank++)
        if (tsr_layout_box(layout, rank, &block) &&
            block.hi[choice->axis] != choice->starts[segment_of(choice, &block) + 1])
            return false;
    return true;
}

/* The layout of the operand's holders, or NULL if they should not do the work. They would each compute all of a
 * broadcast, and replicas on unlike devices would round differently. */
static const tsr_layout *operand_layout(tsr_planner *planner, const tsr_term *operand)
{
    if (operand->kind != TSR_CODE_LOAD || tsr_view_repeats(&operand->pieces->view)) return NULL;
    const tsr_layout *layout = tsr_planner_follow(planner, operand->pieces->value, &operand->pieces->view);
    return layout->copies == 1 || planner->machine->like_devices ? layout : NULL;
}

static void totals_box(const void *rule, int rank, tsr_box *box)
{
    const struct choice *choice = rule;
    if (!tsr_layout_box(choice->layout, rank, box)) return;
    box->lo[choice->axis] = segment_of(choice, box);
    box->hi[choice->axis] = box->lo[choice->axis] + 1;
}

/* Add a round in which each total from `first` on takes, or is combined with, the one `distance` before it. That can be
 * done in place, since the earlier total always lies on another rank, and is sent before any is written. */
static void add_round(tsr_planner *planner, struct choice *choice, int64_t first, int64_t distance, bool combines)
{
    tsr_script *script = &planner->script;
    tsr_view later = tsr_view_whole(&script->values.at[choice->totals].shape);
    tsr_view earlier = later;
    tsr_view_slice(&later, choice->axis, first, 1, choice->segments - first);
    tsr_view_slice(&earlier, choice->axis, first - distance, 1, choice->segments - first);
    tsr_term *terms[TSR_MAX_ARITY] = {tsr_term_load(script, choice->totals, &earlier),
                                      tsr_term_load(script, choice->totals, &later)};
    tsr_term *term = combines ? tsr_term_apply(script, choice->op, terms[0]->dtype, terms) : terms[0];
    tsr_statement *round = tsr_statement_store(script, choice->totals, &later, term);
    round->placement = tsr_planner_holders(planner, choice->totals, &later);
    (void)TSR_PUSH(script->arena, choice->rounds, round);
}

/* A shift by one segment makes the scan exclusive, and recursive doubling does the rest. */
static void plan_totals(tsr_planner *planner, struct choice *choice, tsr_dtype dtype)
{
    tsr_shape shape = choice->layout->shape;
    shape.extent[choice->axis] = choice->segments;
    tsr_layout *layout = tsr_layout_tabulate(choice->layout->ranks, &shape, choice->layout->order, totals_box, choice);
    choice->totals = tsr_planner_value(planner, dtype, tsr_planner_layout(planner, layout));
    add_round(planner, choice, 1, 1, false);
    for (int64_t distance = 1; 1 + distance < choice->segments; distance *= 2)
        add_round(planner, choice, 1 + distance, distance, true);
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    struct choice *choice = TSR_NEW(planner->script.arena, struct choice, 1);
    const tsr_scanning *scanning = statement->node->parameters;
    choice->op = scanning->op;
    choice->axis = scanning->axis;
    const tsr_layout *layout = operand_layout(planner, statement->terms.at[0]);
    if (!layout || !find_segments(planner, choice, layout))
        find_segments(planner, choice, tsr_planner_grid(planner, &statement->shape));
    tsr_planner_require(planner, statement, 0, choice->layout);
    planner->placed.at[statement->effects.at[0].value].layout = choice->layout;
    if (choice->segments > 1) plan_totals(planner, choice, statement->terms.at[0]->dtype);
    statement->choice = choice;
}

static void scan_block(tsr_planner *planner, const tsr_statement *statement, const tsr_box *block)
{
    const struct choice *choice = statement->choice;
    const tsr_term *operand = statement->terms.at[0];
    const tsr_shape shape = tsr_box_shape(block);
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(&shape, choice->layout->order, stride);
    const int64_t length = shape.extent[choice->axis], inner = stride[choice->axis];
    const tsr_scan scan = {operand->dtype,
                           tsr_shape_count(&shape) / (length * inner),
                           length,
                           inner,
                           .from = tsr_planner_buffer_of(planner, operand->pieces->value),
                           .to = tsr_planner_buffer_of(planner, statement->effects.at[0].value),
                           .op = choice->op};
    const tsr_buffer_use uses[] = {{scan.from, .reads = true}, {scan.to, .writes = true}};
    tsr_planner_routine(planner, TSR_ROUTINE_SCAN, &scan, sizeof scan, 2, uses);
}

/* The kernel that sets slot 2 to `op` of slots 0 and 1. */
static tsr_kernel combining_kernel(tsr_arena *arena, tsr_op op, tsr_dtype dtype)
{
    const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = dtype},
                             {TSR_CODE_LOAD, .dtype = dtype, .slot = 1},
                             {TSR_CODE_APPLY, op, dtype, .argument = {0, 1}},
                             {TSR_CODE_STORE, .dtype = dtype, .slot = 2, .argument = {2}}};
    return (tsr_kernel){sizeof code / sizeof *code, 3, 0, tsr_arena_copy(arena, code, sizeof code)};
}

/* Copy the end of this rank's block to its totals, or if it `spreads`, combine its totals with the whole block. */
static void combine_with_totals(tsr_planner *planner, const tsr_statement *statement, tsr_box block, bool spreads)
{
    const struct choice *choice = statement->choice;
    const tsr_effect *result = &statement->effects.at[0];
    tsr_view repeated = tsr_view_whole(&planner->script.values.at[choice->totals].shape);
    tsr_view_select(&repeated, choice->axis, segment_of(choice, &block));
    tsr_view_insert(&repeated, choice->axis, statement->shape.extent[choice->axis]);
    const tsr_address totals = tsr_planner_address(planner, choice->totals, &repeated);
    const tsr_address sums = tsr_planner_address(planner, result->value, &result->view);
    const tsr_dtype dtype = statement->terms.at[0]->dtype;
    const tsr_kernel kernel =
        spreads ? combining_kernel(planner->keep, choice->op, dtype) : tsr_kernel_copy(planner->keep, dtype, false);
    const tsr_address *to = spreads ? &sums : &totals;
    if (!spreads) block.lo[choice->axis] = block.hi[choice->axis] - 1;
    tsr_cell *cell = TSR_NEW(planner->keep, tsr_cell, 1);
    *cell = tsr_cell_make(planner->keep, &kernel, block.ndim, block.lo, block.hi, 0,
                          (const tsr_address *[]){spreads ? &totals : &sums, to, to});
    tsr_planner_launch(planner, &(tsr_launch){kernel, 1, .cells = cell}, NULL);
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const struct choice *choice = statement->choice;
    tsr_box block;
    const bool has_block = tsr_layout_box(choice->layout, planner->rank, &block);
    if (has_block) scan_block(planner, statement, &block);
    if (choice->segments == 1) return;
    tsr_planner_note(planner, "scan the totals of %d blocks in %d round%s", choice->segments, choice->rounds.count,
                     choice->rounds.count == 1 ? "" : "s");
    if (has_block) combine_with_totals(planner, statement, block, false);
    for (int i = 0; i < choice->rounds.count; i++)
        tsr_lower_end(planner, tsr_lower_begin(planner, choice->rounds.at[i]));
    if (has_block && segment_of(choice, &block) > 0) combine_with_totals(planner, statement, block, true);
}

static tsr_operation scan = {"scan", infer, hash, describe, .may_overlap = may_overlap, .place = place, .lower = lower};
TSR_REGISTER_OPERATION(scan);
