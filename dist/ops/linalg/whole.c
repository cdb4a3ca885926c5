/* Each rank works on whole matrices: its own part of a batch, or a small matrix that all the ranks hold. A solve with
 * many right-hand sides and few matrices divides the sides instead. */
#include <inttypes.h>

#include "dist/ops/linalg/method.h"

enum { LEAST_DIVIDED_ELEMENTS = 1 << 14 };

/* The bits of a shape's axes that follow those of the batch. */
static uint32_t inner_axes(const tsr_matrix_choice *choice, const tsr_shape *shape)
{
    return (1U << shape->ndim) - (1U << choice->batch_shape.ndim);
}

static const tsr_layout *with_batch(tsr_planner *planner, const tsr_matrix_choice *choice, const tsr_shape *shape)
{
    return tsr_batch_spread(planner, choice->batch, shape, inner_axes(choice, shape));
}

static bool divides_sides(const tsr_machine *machine, const tsr_matrices *problem)
{
    const int64_t sides = problem->options.width;
    return tsr_task_solves(problem->options.task) && problem->batch < machine->ranks && sides >= 2 * problem->rows &&
           sides * problem->rows >= LEAST_DIVIDED_ELEMENTS;
}

static void place(tsr_planner *planner, tsr_statement *statement, tsr_matrix_choice *choice)
{
    const bool solves = tsr_task_solves(choice->whole.options.task);
    const tsr_term *leader = statement->terms.at[0];
    const tsr_shape *shape = &leader->pieces->view.shape;
    if (solves && tsr_view_repeats(&leader->pieces->view)) leader = statement->terms.at[1];
    const bool divides = divides_sides(planner->machine, &choice->whole);
    choice->batch = divides ? tsr_planner_replicated(planner, &choice->batch_shape)
                            : tsr_batch_layout(planner, leader, inner_axes(choice, shape));
    tsr_planner_require(planner, statement, 0, with_batch(planner, choice, shape));
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_effect *result = &statement->effects.at[i];
        shape = &result->view.shape;
        const tsr_layout *layout = divides ? tsr_cut_layout(planner, shape, shape->ndim - 1, planner->machine->ranks, 1)
                                           : with_batch(planner, choice, shape);
        planner->placed.at[result->value].layout = layout;
        if (solves) tsr_planner_require(planner, statement, 1, layout);
    }
}

static void note_method(tsr_planner *planner, const tsr_matrix_choice *choice)
{
    const tsr_matrices *whole = &choice->whole;
    const char *ranks = choice->batch->copies > 1 ? "every rank alike" : "one rank";
    if (choice->batch->blocks > 1) ranks = "each rank its own";
    if (divides_sides(planner->machine, whole)) ranks = "each rank its own right-hand sides";
    const bool is_on_device =
        !planner->backend->is_host && tsr_planner_has_routine(planner, tsr_matrices_routine(whole));
    const char *means = is_on_device ? "the device's solver library" : "LAPACK";
    if (tsr_matrices_are_tiny(whole)) means = "a kernel for tiny matrices";
    if (whole->batch == 1)
        tsr_planner_note(planner, "one whole matrix by %s: %s", means, ranks);
    else
        tsr_planner_note(planner, "a batch of %" PRId64 " by %s: %s", whole->batch, means, ranks);
}

/* Add the routine for this rank's block of the first result, and return the buffer of its faults. */
static int add_routine(tsr_planner *planner, const tsr_statement *statement, const tsr_box *batch, const tsr_box *block)
{
    const tsr_matrix_choice *choice = statement->choice;
    tsr_matrices problem = choice->whole;
    problem.batch = tsr_box_count(batch);
    problem.a = tsr_planner_buffer_of(planner, statement->terms.at[0]->pieces->value);
    problem.b = -1;
    if (tsr_task_solves(problem.options.task)) {
        problem.b = tsr_planner_buffer_of(planner, statement->terms.at[1]->pieces->value);
        problem.options.width = block->hi[block->ndim - 1] - block->lo[block->ndim - 1];
    }
    for (int i = 0; i < TSR_MATRIX_RESULTS; i++)
        problem.results[i] =
            i < statement->effects.count ? tsr_planner_buffer_of(planner, statement->effects.at[i].value) : -1;
    problem.faults = tsr_planner_buffer(planner, TSR_SPACE_WORK, (size_t)problem.batch * sizeof(int32_t));
    const tsr_buffer_use uses[] = {{problem.a, .reads = true},           {problem.b, .reads = true},
                                   {problem.results[0], .writes = true}, {problem.results[1], .writes = true},
                                   {problem.results[2], .writes = true}, {problem.faults, .writes = true}};
    tsr_planner_routine(planner, tsr_matrices_routine(&problem), &problem, sizeof problem, sizeof uses / sizeof *uses,
                        uses);
    return problem.faults;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_matrix_choice *choice = statement->choice;
    tsr_box batch, block;
    const bool works = tsr_layout_box(choice->batch, planner->rank, &batch) &&
                       tsr_layout_box(planner->placed.at[statement->effects.at[0].value].layout, planner->rank, &block);
    note_method(planner, choice);
    const int faults = works ? add_routine(planner, statement, &batch, &block) : -1;
    if (statement->node->operation->may_fail)
        tsr_faults_check(planner, statement, tsr_task_fault(choice->whole.options.task), works ? &batch : NULL, faults);
}

const tsr_matrix_method tsr_method_whole = {place, lower};
