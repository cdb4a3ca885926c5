/* The operations on matrices, one for each tsr_matrix_task, and the choice of a method from the shape. */
#include <inttypes.h>
#include <stdio.h>

#include "dist/comm/context.h"
#include "dist/ops/linalg/method.h"
#include "src/graph/compose/matrix.h"

enum { LEAST_TALL_ASPECT = 4, LEAST_TALL_ELEMENTS = 1 << 14 };

static tsr_matrices problem_of(const tsr_node *node, tsr_shape *batch)
{
    const tsr_ref *a = node->operands[0];
    *batch = a->view.shape;
    batch->ndim -= 2;
    return (tsr_matrices){*(const tsr_matrix_options *)node->parameters, a->dtype, tsr_shape_count(batch),
                          batch->extent[batch->ndim], .columns = batch->extent[batch->ndim + 1]};
}

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *results)
{
    (void)graph;
    tsr_shape batch;
    const tsr_matrices problem = problem_of(node, &batch);
    const int count = tsr_matrix_result_count(&problem.options);
    for (int i = 0; i < count; i++) results[i] = tsr_matrix_value(&problem, &batch, i);
    return count;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_matrix_options *options = node->parameters;
    tsr_hash_word(hash, (uint64_t)options->width << 2 | options->is_upper << 1 | options->has_unit_diagonal);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const tsr_matrix_options *options = node->parameters;
    description->parameters =
        tsr_label_of("%s%s", options->is_upper ? ", upper" : "", options->has_unit_diagonal ? ", unit diagonal" : "");
}

/* One GPU is faster than many ranks of ScaLAPACK, which runs on the host, so there a matrix stays whole for longer. */
int64_t tsr_largest_small_matrix(const tsr_machine *machine)
{
    enum { PART_OF_LIMIT = 16 };
    const int64_t bytes = machine->all_host ? TSR_MOST_SHARED_BYTES : (int64_t)2 << 30;
    return machine->memory_limit > 0 ? tsr_min64(bytes, (int64_t)(machine->memory_limit / PART_OF_LIMIT)) : bytes;
}

static int64_t matrix_bytes(const tsr_matrices *problem)
{
    const bool is_qr = problem->options.task == TSR_MATRIX_QR;
    const int64_t columns = is_qr ? tsr_max64(problem->columns, problem->options.width) : problem->columns;
    return problem->rows * columns * (int64_t)tsr_dtype_size(problem->dtype);
}

static bool is_tall(const tsr_machine *machine, const tsr_matrices *problem)
{
    if (problem->options.task != TSR_MATRIX_QR || problem->options.width > problem->columns) return false;
    if (problem->rows < LEAST_TALL_ASPECT * problem->columns) return false;
    if (problem->rows * problem->columns < LEAST_TALL_ELEMENTS) return false;
    const bool all_ranks_work = problem->rows / machine->ranks >= 2 * problem->columns;
    const bool has_small_r = (int64_t)tsr_matrix_result_bytes(problem, 0) <= tsr_largest_small_matrix(machine);
    return all_ranks_work || has_small_r || !tsr_has_scalapack(machine);
}

/* Refuse a matrix that only one rank can work on, unless it fits there with its copy and its results. */
static void require_room(tsr_planner *planner, const tsr_matrices *problem)
{
    uint64_t bytes = 2 * (uint64_t)matrix_bytes(problem);
    for (int i = 0; i < tsr_matrix_result_count(&problem->options); i++) bytes += tsr_matrix_result_bytes(problem, i);
    const uint64_t limit = planner->machine->memory_limit;
    const bool fits_device = !planner->ctx || tsr_buffer_check(planner->ctx->device, bytes) == TSR_OK;
    if (fits_device && (limit == 0 || bytes <= limit)) return;
    const char *reason = "eig and eigvals take each matrix on one rank";
    if (problem->options.task != TSR_MATRIX_EIG)
        reason = "to spread it over the ranks, build Tessera with ScaLAPACK (Debian's libscalapack-mpi-dev)";
    tsr_raise(planner->script.arena, TSR_ERR_MEMORY,
              "a matrix of %" PRId64 " x %" PRId64 " needs %s or more on one rank, and does not fit; %s", problem->rows,
              problem->columns, tsr_bytes_text((double)bytes).text, reason);
}

static const tsr_matrix_method *choose(tsr_planner *planner, const tsr_matrices *problem)
{
    const tsr_machine *machine = planner->machine;
    const bool has_few = problem->batch == 1 || problem->batch < machine->ranks;
    if (has_few && is_tall(machine, problem)) return &tsr_method_tall;
    const bool is_large = matrix_bytes(problem) > tsr_largest_small_matrix(machine);
    const bool should_spread = is_large && problem->batch < machine->ranks;
    const bool is_eig = problem->options.task == TSR_MATRIX_EIG;
    if (should_spread && !is_eig && tsr_has_scalapack(machine)) return &tsr_method_cyclic;
    if (should_spread || is_eig) require_room(planner, problem);
    return &tsr_method_whole;
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    tsr_matrix_choice *choice = TSR_NEW(planner->script.arena, tsr_matrix_choice, 1);
    choice->whole = problem_of(statement->node, &choice->batch_shape);
    choice->method = choose(planner, &choice->whole);
    choice->method->place(planner, statement, choice);
    if (tsr_task_iterates(choice->whole.options.task)) tsr_planner_require(planner, statement, 1, choice->batch);
    statement->choice = choice;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_matrix_choice *choice = statement->choice;
    if (tsr_task_iterates(choice->whole.options.task)) {
        tsr_box batch;
        const bool has_matrices = tsr_layout_box(choice->batch, planner->rank, &batch);
        const int flags = tsr_planner_buffer_of(planner, statement->terms.at[1]->pieces->value);
        tsr_faults_check(planner, statement, TSR_FAULT_NOT_FINITE, has_matrices ? &batch : NULL, flags);
    }
    choice->method->lower(planner, statement);
}

#define DEFINE(operation, can_fail)                                                                                    \
    static tsr_operation operation = {#operation,                                                                      \
                                      infer,                                                                           \
                                      hash,                                                                            \
                                      describe,                                                                        \
                                      .may_overlap = tsr_overlap_never,                                                \
                                      .place = place,                                                                  \
                                      .lower = lower,                                                                  \
                                      .may_fail = (can_fail)};                                                         \
    TSR_REGISTER_OPERATION(operation)

DEFINE(solve, true);
DEFINE(solve_triangular, true);
DEFINE(pivots, false);
DEFINE(cholesky, true);
DEFINE(qr, false);
DEFINE(eigh, true);
DEFINE(svd, true);
DEFINE(eig, true);
