/* The places of sought elements among sorted ones. Either every rank gets all the sorted elements and searches for its
 * own sought ones, or it gets all the sought ones, and the ranks add up what they count in their own blocks. If both
 * operands are too large for that, they are dealt out; see split_search.c. */
#include "dist/ops/sort/steps.h"
#include "dist/planner/library.h"
#include "src/graph/compose/sort.h"

enum { SORTED, SOUGHT };

static bool counts_equal(const tsr_node *node)
{
    return *(const bool *)node->parameters;
}

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = (tsr_value){TSR_INT64, .shape = node->operands[SOUGHT]->view.shape};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_word(hash, counts_equal(node));
}

static void describe(const tsr_node *node, tsr_description *description)
{
    description->name = "searchsorted";
    description->parameters = tsr_label_of(", on the %s side", counts_equal(node) ? "right" : "left");
}

/* Whether even the smaller operand is more than a rank's share of both. */
static bool is_split(const tsr_planner *planner, const tsr_statement *statement)
{
    const int64_t length = statement->terms.at[SORTED]->pieces->view.shape.extent[0];
    const int64_t count = tsr_shape_count(&statement->shape), share = (length + count) / planner->machine->ranks;
    return tsr_min64(length, count) > tsr_max64(share, TSR_MOST_BISECTED_BY_ALL);
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_piece *sorted = statement->terms.at[SORTED]->pieces, *sought = statement->terms.at[SOUGHT]->pieces;
    const tsr_shape *sorted_shape = &sorted->view.shape;
    const int64_t most_replicated = tsr_max64(tsr_shape_count(&statement->shape), TSR_MOST_BISECTED_BY_ALL);
    const tsr_layout *sorted_layout = tsr_planner_replicated(planner, sorted_shape), *layout = NULL;
    if (is_split(planner, statement)) {
        sorted_layout = tsr_planner_ranges(planner, sorted_shape);
        if (!tsr_view_repeats(&sought->view)) layout = tsr_planner_follow(planner, sought->value, &sought->view);
        if (!layout || layout->copies > 1) layout = tsr_planner_ranges(planner, &statement->shape);
    } else if (sorted_shape->extent[0] > most_replicated) {
        sorted_layout = tsr_planner_grid(planner, sorted_shape);
        layout = tsr_planner_replicated(planner, &statement->shape);
    } else if (tsr_view_repeats(&sought->view)) {
        layout = tsr_planner_grid(planner, &statement->shape);
    } else {
        layout = tsr_planner_follow(planner, sought->value, &sought->view);
    }
    tsr_planner_require(planner, statement, SORTED, sorted_layout);
    tsr_planner_require(planner, statement, SOUGHT, layout);
    planner->placed.at[statement->effects.at[0].value].layout = layout;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const int sorted = statement->terms.at[SORTED]->pieces->value, result = statement->effects.at[0].value;
    const tsr_layout *sorted_layout = planner->placed.at[sorted].layout;
    const tsr_bisection bisection = {statement->terms.at[SORTED]->dtype,
                                     tsr_layout_count(sorted_layout, planner->rank),
                                     tsr_layout_count(planner->placed.at[result].layout, planner->rank),
                                     .counts_equal = counts_equal(statement->node),
                                     .sorted = tsr_planner_buffer_of(planner, sorted),
                                     .sought =
                                         tsr_planner_buffer_of(planner, statement->terms.at[SOUGHT]->pieces->value),
                                     .counts = tsr_planner_buffer_of(planner, result)};
    if (is_split(planner, statement)) {
        tsr_lower_split_search(planner, statement, &bisection,
                               sorted_layout->shape.extent[0] + tsr_shape_count(&statement->shape));
        return;
    }
    const tsr_buffer_use uses[] = {
        {bisection.sorted, .reads = true}, {bisection.sought, .reads = true}, {bisection.counts, .writes = true}};
    if (bisection.length == 0)
        tsr_lower_fill(planner, result, (tsr_element){{0}});
    else if (bisection.count > 0)
        tsr_planner_routine(planner, TSR_ROUTINE_BISECT, &bisection, sizeof bisection, 3, uses);
    if (!tsr_layout_is_replicated(sorted_layout)) tsr_lower_allreduce(planner, result, TSR_OP_ADD);
}

static tsr_operation bisect = {"bisect",       infer,         hash, describe, .may_overlap = tsr_overlap_never,
                               .place = place, .lower = lower};
TSR_REGISTER_OPERATION(bisect);
