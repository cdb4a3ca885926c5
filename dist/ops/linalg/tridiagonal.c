/* Tridiagonal systems along an axis of b, which is the parameter, as an int. The operands are b and then the three
 * bands, each of which has b's shape or is one line that all the systems share. Each rank takes whole lines. */
#include <stdio.h>

#include "dist/ops/linalg/batches.h"

static int axis_of(const tsr_node *node)
{
    return *(const int *)node->parameters;
}

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = (tsr_value){node->operands[0]->dtype, .shape = node->operands[0]->view.shape};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_word(hash, (uint64_t)axis_of(node));
}

static void describe(const tsr_node *node, tsr_description *description)
{
    description->parameters = tsr_label_of(", along axis %d", axis_of(node));
}

static bool is_shared(const tsr_statement *statement, int band)
{
    return statement->node->operands[1 + band]->view.shape.ndim < statement->shape.ndim;
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const int axis = axis_of(statement->node);
    const tsr_layout *lines = tsr_batch_layout(planner, statement->terms.at[0], 1U << axis);
    const tsr_layout *layout = tsr_batch_spread(planner, lines, &statement->shape, 1U << axis);
    const tsr_shape line = {1, {statement->shape.extent[axis]}};
    tsr_planner_require(planner, statement, 0, layout);
    for (int band = 0; band < TSR_BANDS; band++)
        tsr_planner_require(planner, statement, 1 + band,
                            is_shared(statement, band) ? tsr_planner_replicated(planner, &line) : layout);
    planner->placed.at[statement->effects.at[0].value].layout = layout;
    statement->choice = lines;
}

/* Add the routine for this rank's lines, and return the buffer of their faults. */
static int add_routine(tsr_planner *planner, const tsr_statement *statement, const tsr_box *lines)
{
    const int axis = axis_of(statement->node);
    tsr_tridiagonal problem = {statement->terms.at[0]->dtype,
                               1,
                               statement->shape.extent[axis],
                               1,
                               .b = tsr_planner_buffer_of(planner, statement->terms.at[0]->pieces->value),
                               .x = tsr_planner_buffer_of(planner, statement->effects.at[0].value)};
    for (int i = 0; i < axis; i++) problem.outer *= lines->hi[i] - lines->lo[i];
    problem.inner = tsr_box_count(lines) / problem.outer;
    problem.faults = tsr_planner_buffer(planner, TSR_SPACE_WORK, (size_t)tsr_box_count(lines) * sizeof(int32_t));
    tsr_buffer_use uses[TSR_BANDS + 3] = {
        [TSR_BANDS] = {problem.b, .reads = true}, {problem.x, .writes = true}, {problem.faults, .writes = true}};
    for (int band = 0; band < TSR_BANDS; band++) {
        problem.bands[band] = tsr_planner_buffer_of(planner, statement->terms.at[1 + band]->pieces->value);
        problem.is_shared[band] = is_shared(statement, band);
        uses[band] = (tsr_buffer_use){problem.bands[band], .reads = true};
    }
    tsr_planner_routine(planner, TSR_ROUTINE_TRIDIAGONAL, &problem, sizeof problem, sizeof uses / sizeof *uses, uses);
    return problem.faults;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    tsr_box lines;
    const bool works = tsr_layout_box(statement->choice, planner->rank, &lines);
    const int faults = works ? add_routine(planner, statement, &lines) : -1;
    tsr_faults_check(planner, statement, TSR_FAULT_SINGULAR, works ? &lines : NULL, faults);
}

static tsr_operation solve_tridiagonal = {
    "solve_tridiagonal", infer,           hash, describe, .may_overlap = tsr_overlap_never, .place = place,
    .lower = lower,      .may_fail = true};
TSR_REGISTER_OPERATION(solve_tridiagonal);
