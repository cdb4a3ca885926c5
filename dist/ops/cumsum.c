/* Running sums along an axis, which is the parameter, as an int. Each rank scans its own block. If the axis is split,
 * the blocks' totals are then scanned across the ranks, and each block adds the total of those before it. */
#include <stdio.h>
#include <stdlib.h>

#include "dist/planner/planner.h"
#include "src/array/function.h"
#include "src/array/strides.h"
#include "src/device/routine.h"
#include "src/graph/compose/rearrange.h"

/* The ranges into which a layout cuts the axis are its segments. */
struct choice {
    const tsr_layout *layout; /* The operand and the result share it. */
    int axis, segments;
    int64_t *starts; /* These are the segments' first indices, in order, and then the extent. */
    int totals;      /* This value has the result's blocks, but one element along the axis for each segment. */
    TSR_LIST(const tsr_statement *) rounds; /* These kernels turn the totals into their exclusive scan. */
};

static int axis_of(const tsr_node *node)
{
    const int axis = *(const int *)node->parameters;
    return axis < 0 ? axis + node->operands[0]->view.shape.ndim : axis;
}

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    const tsr_ref *a = node->operands[0];
    int axis = 0;
    tsr_compose_require(graph, tsr_compose_axis(*(const int *)node->parameters, a->view.shape.ndim, &axis));
    if (a->dtype == TSR_FLOAT16) tsr_raise(&graph->arena, TSR_ERR_DTYPE, "cumsum needs float16 terms to be widened");
    *result = (tsr_value){a->dtype, .shape = a->view.shape};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_word(hash, (uint64_t)axis_of(node));
}

static void describe(const tsr_node *node, tsr_description *description)
{
    snprintf(description->parameters.text, sizeof description->parameters.text, ", along axis %d", axis_of(node));
}

static bool may_overlap(const tsr_node *node, int operand)
{
    (void)node, (void)operand;
    return true;
}

static int compare_indices(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t segment_of(const struct choice *choice, const tsr_box *block)
{
    const int64_t *start =
        bsearch(&block->lo[choice->axis], choice->starts, (size_t)choice->segments, sizeof *start, compare_indices);
    return start - choice->starts;
}

/* Adopt a layout, and say whether each of its blocks spans just one segment, as those of a grid do. */
static bool find_segments(tsr_planner *planner, struct choice *choice, const tsr_layout *layout)
{
    int64_t *starts = TSR_NEW(planner->script.arena, int64_t, layout->ranks + 1);
    size_t count = 0;
    tsr_box block;
    for (int rank = 0; rank < layout->ranks; rank++)
        if (tsr_layout_box(layout, rank, &block)) starts[count++] = block.lo[choice->axis];
    qsort(starts, count, sizeof *starts, compare_indices);
    *choice = (struct choice){layout, choice->axis, .starts = starts};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || starts[i] != starts[choice->segments - 1]) starts[choice->segments++] = starts[i];
    starts[choice->segments] = layout->shape.extent[choice->axis];
    for (int rank = 0; rank < layout->ranks; rank++)
        if (tsr_layout_box(layout, rank, &block) && block.hi[choice->axis] != starts[segment_of(choice, &block) + 1])
            return false;
    return true;
}

/* The layout of the operand's holders, or NULL if they should not do the work. They would each compute all of a
 * broadcast, and replicas on unlike devices would round differently. */
static const tsr_layout *operand_layout(tsr_planner *planner, const tsr_term *operand)
{
    if (operand->kind != TSR_CODE_LOAD || tsr_view_repeats(&operand->pieces->view)) return NULL;
    const tsr_layout *layout = tsr_planner_follow(planner, operand->pieces->value, &operand->pieces->view);
    return layout->copies == 1 || planner->machine->uniform ? layout : NULL;
}

static void totals_box(const void *rule, int rank, tsr_box *box)
{
    const struct choice *choice = rule;
    if (!tsr_layout_box(choice->layout, rank, box)) return;
    box->lo[choice->axis] = segment_of(choice, box);
    box->hi[choice->axis] = box->lo[choice->axis] + 1;
}

/* Add a round in which each total from `first` on takes, or adds, the one `distance` before it. That can be done in
 * place, since the earlier total always lies on another rank, and is sent before any is written. */
static void add_round(tsr_planner *planner, struct choice *choice, int64_t first, int64_t distance, bool adds)
{
    tsr_script *script = &planner->script;
    tsr_view later = tsr_view_whole(&script->values.at[choice->totals].shape);
    tsr_view earlier = later;
    tsr_view_slice(&later, choice->axis, first, 1, choice->segments - first);
    tsr_view_slice(&earlier, choice->axis, first - distance, 1, choice->segments - first);
    tsr_term *terms[TSR_MAX_ARITY] = {tsr_term_load(script, choice->totals, &earlier),
                                      tsr_term_load(script, choice->totals, &later)};
    tsr_term *term = adds ? tsr_term_apply(script, TSR_OP_ADD, terms[0]->dtype, terms) : terms[0];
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
    choice->axis = axis_of(statement->node);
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
                           .to = tsr_planner_buffer_of(planner, statement->effects.at[0].value)};
    tsr_step *step = tsr_step_routine(planner->keep, TSR_ROUTINE_SCAN, &scan, sizeof scan, 0, NULL);
    step->bytes = 2 * planner->buffers.at[scan.to].bytes;
    tsr_planner_use(planner, scan.from);
    tsr_planner_use(planner, scan.to);
    tsr_planner_add(planner, step);
    planner->figures.kernels++;
}

/* Copy the last sums of this rank's block to its totals, or with `adds`, add its totals to the whole block. */
static void combine_with_totals(tsr_planner *planner, const tsr_statement *statement, tsr_box block, bool adds)
{
    const struct choice *choice = statement->choice;
    const tsr_effect *result = &statement->effects.at[0];
    tsr_view repeated = tsr_view_whole(&planner->script.values.at[choice->totals].shape);
    tsr_view_select(&repeated, choice->axis, segment_of(choice, &block));
    tsr_view_insert(&repeated, choice->axis, statement->shape.extent[choice->axis]);
    const tsr_address totals = tsr_planner_address(planner, choice->totals, &repeated);
    const tsr_address sums = tsr_planner_address(planner, result->value, &result->view);
    const tsr_kernel kernel = tsr_kernel_copy(planner->keep, statement->terms.at[0]->dtype, adds);
    const tsr_address *to = adds ? &sums : &totals;
    if (!adds) block.lo[choice->axis] = block.hi[choice->axis] - 1;
    tsr_cell *cell = TSR_NEW(planner->keep, tsr_cell, 1);
    *cell = tsr_cell_make(planner->keep, &kernel, block.ndim, block.lo, block.hi, 0,
                          (const tsr_address *[]){adds ? &totals : &sums, to, to});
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

static tsr_operation cumsum = {"cumsum",       infer,         hash, describe, .may_overlap = may_overlap,
                               .place = place, .lower = lower};
TSR_REGISTER_OPERATION(cumsum);

static tsr_object call_cumsum(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const bool has_axis = tsr_is_given(arguments->at[1]);
    const int axis = has_axis ? tsr_to_axis(tracer, arguments->at[1]) : 0;
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    const tsr_dtype widest_integer = tsr_is_kind(a.dtype, TSR_KIND_UNSIGNED) ? TSR_UINT64 : TSR_INT64;
    const tsr_dtype dtype =
        tsr_to_dtype(tracer, arguments->at[2], tsr_is_kind(a.dtype, TSR_KINDS_BITS) ? widest_integer : a.dtype);
    const bool flattens = !has_axis || a.view->shape.ndim == 0;
    const tsr_ref *terms = tsr_trace_read(tracer, &a);
    if (flattens) terms = tsr_compose_reshape(graph, terms, 1, (const int64_t[]){-1});
    terms = tsr_compose_widen(graph, dtype, terms);
    const tsr_ref *sums = tsr_graph_apply(graph, &(tsr_node){&cumsum, &axis, 1, .operands = &terms}, sizeof axis);
    const tsr_object result = tsr_trace_result(tracer, tsr_compose_convert(graph, dtype, sums));
    return flattens ? result : tsr_strides_elementwise(result, 1, &a);
}

static const tsr_function functions[] = {{"cumsum",
                                          TSR_FORM_BOTH,
                                          "The totals of the blocks, if the axis is split.",
                                          call_cumsum,
                                          0,
                                          1,
                                          {"a", "axis", "dtype", "out"}},
                                         {0}};
TSR_REGISTER_FUNCTIONS(functions);
