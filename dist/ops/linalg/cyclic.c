/* Large matrices by ScaLAPACK, one after another: copy to the block-cyclic layout, call the module on the host, and
 * copy back. The tasks that iterate are given the transpose, whose vectors come out as the rows that they owe.
 */
#include "dist/planner/cyclic.h"

#include <inttypes.h>
#include <limits.h>

#include "backends/native/contract_blas.h"
#include "dist/comm/collectives.h"
#include "dist/comm/dynamic.h"
#include "dist/ops/linalg/method.h"
#include "dist/ops/linalg/scalapack.h"
#include "src/device/modules.h"

enum { NONE = -1 };

/* The operand that each array starts as, and the result that it ends as. */
static const struct role {
    int operand[TSR_CYCLIC_ARRAYS], result[TSR_CYCLIC_ARRAYS];
    bool is_transposed, gives_vector;
    int block;
} roles[] = {
    [TSR_MATRIX_SOLVE] = {{0, 1, NONE}, {NONE, 0, NONE}, false, false, 64},
    [TSR_MATRIX_SUBSTITUTE] = {{0, 1, NONE}, {NONE, 0, NONE}, false, false, 64},
    [TSR_MATRIX_PIVOTS] = {{0, NONE, NONE}, {NONE, NONE, NONE}, false, true, 64},
    [TSR_MATRIX_CHOLESKY] = {{0, NONE, NONE}, {0, NONE, NONE}, false, false, 32},
    [TSR_MATRIX_QR] = {{0, NONE, NONE}, {1, 0, NONE}, false, false, 32},
    [TSR_MATRIX_EIGH] = {{0, NONE, NONE}, {NONE, 1, NONE}, true, true, 32},
    [TSR_MATRIX_SVD] = {{0, NONE, NONE}, {NONE, 1, 2}, true, true, 32},
};

bool tsr_has_scalapack(const tsr_machine *machine)
{
    return TSR_HAS_SCALAPACK && !(machine->mechanisms_off & TSR_SCALAPACK);
}

/* The squarest grid that leaves at most an eighth of the ranks idle, and gives each some blocks in both directions. */
static tsr_cyclic_member choose_grid(const tsr_matrices *whole, int ranks)
{
    enum { LEAST_SIDE = 16 };
    const int64_t across = tsr_max64(1, whole->columns / LEAST_SIDE);
    const int64_t usable = tsr_min64(ranks, across * tsr_min64(ranks, tsr_max64(1, whole->rows / LEAST_SIDE)));
    int64_t fewer = 1;
    for (int64_t side = 2; side * side <= usable && side <= across; side++)
        if (8 * (usable % side) <= usable) fewer = side;
    const bool is_tall = whole->rows >= 2 * whole->columns;
    const int64_t rows = is_tall ? usable / fewer : fewer, columns = tsr_min64(across, usable / rows);
    const int64_t fitting = tsr_min64(whole->rows / (2 * rows), whole->columns / (2 * columns));
    const int64_t block = tsr_max64(1, tsr_min64(roles[whole->options.task].block, fitting));
    return (tsr_cyclic_member){.grid = {.ranks = {rows, columns}, .block = {block, block}}};
}

static void place(tsr_planner *planner, tsr_statement *statement, tsr_matrix_choice *choice)
{
    const int ranks = planner->machine->ranks;
    const tsr_cyclic_member first = choose_grid(&choice->whole, ranks);
    const int64_t rows = first.grid.ranks[0], columns = first.grid.ranks[1];
    const int64_t widest = tsr_max64(choice->whole.columns, choice->whole.options.width);
    const int64_t own_rows = tsr_cyclic_extent(&first, 0, choice->whole.rows);
    if (tsr_max64(widest, choice->whole.rows) > INT_MAX || own_rows * tsr_cyclic_extent(&first, 1, widest) > INT_MAX)
        tsr_raise(planner->script.arena, TSR_ERR_UNSUPPORTED,
                  "ScaLAPACK cannot count a rank's part of a matrix of %" PRId64 " x %" PRId64 "; use more ranks",
                  choice->whole.rows, widest);
    tsr_cyclic_member *members = TSR_NEW(planner->script.arena, tsr_cyclic_member, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        members[rank] = first;
        members[rank].position[0] = rank < rows * columns ? rank / columns : NONE;
        members[rank].position[1] = rank < rows * columns ? rank % columns : NONE;
    }
    choice->own = members;
    choice->batch = tsr_planner_replicated(planner, &choice->batch_shape);
    for (int i = 0; i <= tsr_task_solves(choice->whole.options.task); i++) {
        const tsr_view *view = &statement->terms.at[i]->pieces->view;
        if (tsr_view_repeats(view)) tsr_planner_require(planner, statement, i, tsr_planner_grid(planner, &view->shape));
    }
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_shape *shape = &statement->effects.at[i].view.shape;
        const bool is_vector = i == 0 && roles[choice->whole.options.task].gives_vector;
        planner->placed.at[statement->effects.at[i].value].layout =
            is_vector ? tsr_planner_replicated(planner, shape) : tsr_planner_grid(planner, shape);
    }
}

struct cyclic_step {
    tsr_dynamic_step base;
    tsr_cyclic_task task;
    tsr_box batch;
    int64_t index; /* This matrix of the batch is the step's. */
    int arrays[TSR_CYCLIC_ARRAYS], vectors;
    size_t vector_bytes;
    const tsr_scalapack *module;
};

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    const void *module = NULL;
    if (tsr_module_find("scalapack", "tsr_scalapack_module", &module) != TSR_OK)
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "a large matrix needs ScaLAPACK (Debian's libscalapack-mpi-dev), which does not load: %s; with "
                        "TESSERA_WITHOUT=scalapack, a matrix that fits is taken whole",
                        tsr_error_message());
    ((struct cyclic_step *)step)->module = module;
    if (tsr_blas_prepare(1) == TSR_OK) return TSR_OK;
    tsr_buffer_trim(device);
    return tsr_blas_prepare(1);
}

static char *address_of(const tsr_run *run, int buffer)
{
    return buffer < 0 ? NULL : (char *)run->buffers[buffer].base + run->buffers[buffer].offset;
}

static tsr_status compute(const struct cyclic_step *self, const tsr_cyclic_session *session, tsr_run *run, void *work)
{
    const tsr_context *ctx = self->base.ctx;
    void *arrays[TSR_CYCLIC_ARRAYS];
    for (int i = 0; i < TSR_CYCLIC_ARRAYS; i++) arrays[i] = address_of(run, self->arrays[i]);
    char *vector = self->vectors < 0 ? NULL : address_of(run, self->vectors) + (size_t)self->index * self->vector_bytes;
    if (vector) memset(vector, 0, self->vector_bytes);
    int code = 0;
    if (self->task.position[0] >= 0) {
        tsr_blas_enter(ctx->threads);
        code = self->module->run(&self->task, session, arrays, vector, work);
        tsr_blas_leave();
    }
    if (vector) tsr_run_fail(run, tsr_comm_or(ctx, vector, self->vector_bytes));
    if (code < 0) tsr_run_fail(run, tsr_fail(TSR_ERR_UNSUPPORTED, "ScaLAPACK refused its argument %d", -code));
    /* A rank may know only of its own bad pivots, and the first of all is the cause. */
    int64_t first = code > 0 ? code : INT64_MAX;
    tsr_run_fail(run, tsr_comm_min(ctx, &first, 1));
    if (first == INT64_MAX) return TSR_OK;
    return tsr_fault_report(tsr_task_fault(self->task.options.task), &self->batch, self->index, (int)first);
}

/* No rank enters ScaLAPACK until all are known to be sound, to have their memory, and to have room for its own. */
static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct cyclic_step *self = (struct cyclic_step *)step;
    tsr_cyclic_session session;
    TSR_LEASED tsr_lease work = {0};
    tsr_run_fail(run, self->module->open(&self->task, self->base.ctx->comm, &session));
    if (tsr_lease_take(&work, run, (int64_t)session.work_bytes, 1))
        tsr_run_fail(run, tsr_device_leave_room(run->device, session.inner_bytes, session.copy_bytes, "ScaLAPACK"));
    tsr_status status = tsr_dynamic_agree(&self->base, run, TSR_OK);
    if (status == TSR_OK) status = tsr_dynamic_agree(&self->base, run, compute(self, &session, run, work.memory.base));
    self->module->close(&session);
    return status;
}

/* Copy between one matrix of the step's batch, in a view of a value, and one of its arrays. */
static void copy_matrix(tsr_planner *planner, const tsr_matrix_choice *choice, const struct cyclic_step *step,
                        int array, int value, tsr_view view, bool into_tensor)
{
    for (int64_t axis = choice->batch_shape.ndim - 1, rest = step->index; axis >= 0; axis--) {
        tsr_view_select(&view, (int)axis, rest % choice->batch_shape.extent[axis]);
        rest /= choice->batch_shape.extent[axis];
    }
    if (roles[choice->whole.options.task].is_transposed)
        tsr_view_rearrange(&view, &(tsr_shape){2, {view.shape.extent[1], view.shape.extent[0]}}, (const int[]){1, 0});
    const tsr_address address = tsr_planner_address(planner, value, &view);
    const tsr_cyclic_copy copy = {choice->whole.dtype,
                                  into_tensor,
                                  planner->placed.at[value].layout,
                                  &view,
                                  choice->own,
                                  choice->own,
                                  address.buffer,
                                  step->arrays[array],
                                  .matrix = {address.offset, {address.stride[0], address.stride[1]}},
                                  .local.stride = {1, tsr_max64(1, step->task.arrays[array].own[0])}};
    tsr_routes routes = {.planner = planner};
    tsr_route_cycles(&routes, &copy);
    tsr_routes_lower(&routes);
}

static tsr_cyclic_task describe_task(const tsr_statement *statement, const tsr_cyclic_member *own)
{
    const tsr_matrices *whole = &((const tsr_matrix_choice *)statement->choice)->whole;
    const struct role *role = &roles[whole->options.task];
    tsr_cyclic_task task = {whole->options,
                            whole->dtype,
                            (int)whole->rows,
                            (int)whole->columns,
                            {(int)own->grid.ranks[0], (int)own->grid.ranks[1]},
                            {(int)own->position[0], (int)own->position[1]},
                            .block = (int)own->grid.block[0]};
    for (int i = 0; i < TSR_CYCLIC_ARRAYS; i++) {
        const bool is_result = role->result[i] != NONE && role->result[i] < statement->effects.count;
        if (!is_result && role->operand[i] == NONE) continue;
        const tsr_shape *shape = is_result ? &statement->effects.at[role->result[i]].view.shape
                                           : &statement->terms.at[role->operand[i]]->pieces->view.shape;
        for (int axis = 0; axis < 2; axis++) {
            const int64_t extent = shape->extent[shape->ndim - 2 + axis];
            task.arrays[i].extent[axis] = (int)extent;
            task.arrays[i].own[axis] = own->position[0] < 0 ? 0 : (int)tsr_cyclic_extent(own, axis, extent);
        }
    }
    return task;
}

static void lower_matrix(tsr_planner *planner, const tsr_statement *statement, const tsr_cyclic_task *task,
                         int64_t index)
{
    static const tsr_step_kind kind = {.prepare = prepare, .run = run_step, .communicates = true};
    const tsr_matrix_choice *choice = statement->choice;
    const struct role *role = &roles[task->options.task];
    struct cyclic_step *step = TSR_NEW(planner->keep, struct cyclic_step, 1);
    *step = (struct cyclic_step){{{.kind = &kind}, planner->ctx, statement->node->number, NONE},
                                 *task,
                                 tsr_box_whole(&choice->batch_shape),
                                 index,
                                 .vectors = NONE,
                                 .vector_bytes = tsr_matrix_result_bytes(&choice->whole, 0)};
    if (role->gives_vector) step->vectors = tsr_planner_buffer_of(planner, statement->effects.at[0].value);
    tsr_buffer_use uses[TSR_CYCLIC_ARRAYS + 1] = {[TSR_CYCLIC_ARRAYS] = {step->vectors, index > 0, true}};
    for (int i = 0; i < TSR_CYCLIC_ARRAYS; i++) {
        const size_t elements = (size_t)task->arrays[i].own[0] * (size_t)task->arrays[i].own[1];
        step->arrays[i] = tsr_planner_buffer(planner, TSR_SPACE_WORK, (elements + 1) * tsr_dtype_size(task->dtype));
        uses[i] = (tsr_buffer_use){step->arrays[i], role->operand[i] != NONE,
                                   role->result[i] != NONE && role->result[i] < statement->effects.count};
        if (!uses[i].reads) continue;
        const tsr_piece *operand = statement->terms.at[role->operand[i]]->pieces;
        copy_matrix(planner, choice, step, i, operand->value, operand->view, false);
    }
    tsr_planner_add_on_host(planner, &step->base.step, TSR_CYCLIC_ARRAYS + 1, uses);
    tsr_planner_estimate(planner, 0, 3);
    planner->figures.kernels++;
    for (int i = 0; i < TSR_CYCLIC_ARRAYS; i++) {
        if (!uses[i].writes) continue;
        const tsr_effect *result = &statement->effects.at[role->result[i]];
        copy_matrix(planner, choice, step, i, result->value, result->view, true);
    }
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_matrix_choice *choice = statement->choice;
    const tsr_cyclic_task task = describe_task(statement, (const tsr_cyclic_member *)choice->own + planner->rank);
    tsr_planner_note(planner, "ScaLAPACK on a grid of %d x %d, with blocks of %d", task.grid[0], task.grid[1],
                     task.block);
    for (int64_t index = 0; index < choice->whole.batch; index++) lower_matrix(planner, statement, &task, index);
}

const tsr_matrix_method tsr_method_cyclic = {place, lower};
