#include "dist/ops/indexing/moves.h"

/* Append the loops of some axes, joining neighbours that both arrays walk evenly. Returns how many there are. */
static int add_loops(tsr_index_loop *loops, const tsr_shape *shape, int first, int end, const tsr_spacing *table,
                     const tsr_spacing *list)
{
    int count = 0;
    for (int axis = first; axis < end; axis++) {
        tsr_index_loop loop = {shape->extent[axis], table->stride[axis], list ? list->stride[axis] : 0};
        if (loop.extent == 1) continue;
        if (count > 0 && loops[count - 1].table_stride == loop.extent * loop.table_stride &&
            loops[count - 1].list_stride == loop.extent * loop.list_stride)
            loop.extent *= loops[--count].extent;
        loops[count++] = loop;
    }
    return count;
}

tsr_move tsr_move_make(const char *name, tsr_dtype dtype, const tsr_lookup *lookup, const tsr_shape *shape,
                       const tsr_spacing *table, const tsr_spacing *list, int64_t count)
{
    const int end = lookup->first + lookup->count;
    tsr_indexing problem = {dtype, lookup->op, lookup->is_distinct, count, .item_stride = list->item};
    problem.outer_loops = add_loops(problem.loops, shape, 0, lookup->first, table, list);
    tsr_index_loop *cell_loops = problem.loops + problem.outer_loops;
    cell_loops[0] = (tsr_index_loop){1, .table_stride = table->item};
    problem.cell_loops = (int)tsr_max64(add_loops(cell_loops, shape, lookup->first, end, table, NULL), 1);
    problem.cells = tsr_index_positions(cell_loops, problem.cell_loops);
    problem.inner_loops = add_loops(cell_loops + problem.cell_loops, shape, end, shape->ndim, table, list);
    return (tsr_move){name, .problem = problem};
}

tsr_move tsr_move_survey(int64_t count, int64_t cells)
{
    return (tsr_move){TSR_ROUTINE_SURVEY, .problem = {TSR_INT64, .count = count, cells, .cell_loops = 1}};
}

tsr_status tsr_move_prepare(tsr_move *move, tsr_device *device)
{
    if (move->problem.count == 0) return TSR_OK;
    tsr_move_release(move, device);
    const tsr_routine *routine = move->routine = tsr_backend_routine(device->backend, move->name);
    if (routine->prepare) TSR_TRY(routine->prepare(device->state, &move->problem, &move->prepared));
    if (routine->scratch_bytes) TSR_TRY(tsr_device_count_scratch(device, routine->scratch_bytes(move->prepared)));
    move->prepared_count = move->problem.count;
    move->prepared_cells = move->problem.cells;
    return TSR_OK;
}

void tsr_move_release(tsr_move *move, tsr_device *device)
{
    if (move->prepared) move->routine->release(device->state, move->prepared);
    move->prepared = NULL;
    move->prepared_count = 0;
}

void tsr_move_resize(tsr_move *move, tsr_run *run, int64_t count, int64_t cells)
{
    tsr_device *device = run->device;
    move->problem.count = count;
    move->problem.cells = cells;
    const bool fits = count == 0 || (count <= move->prepared_count && cells <= move->prepared_cells);
    if (fits || run->status != TSR_OK) return;
    tsr_run_fail(run, tsr_move_prepare(move, device));
    if (run->status == TSR_OK && device->backend->build) tsr_run_fail(run, device->backend->build(device->state));
    if (run->status != TSR_OK) tsr_move_release(move, device);
}

void tsr_move_take_spare(const tsr_move *move, tsr_run *run, tsr_lease *spare)
{
    if (move->problem.count == 0 || run->device->backend->is_host || strcmp(move->name, TSR_ROUTINE_SCATTER) != 0)
        return;
    tsr_lease_take(spare, run, (int64_t)tsr_scatter_spare_bytes(&move->problem), 1);
}

void tsr_move_run(const tsr_move *move, tsr_run *run, const tsr_memory *buffers, tsr_findings *findings)
{
    if (move->problem.count == 0 || run->status != TSR_OK) return;
    tsr_indexing problem = move->problem;
    problem.findings = findings;
    tsr_run_fail(run, move->routine->run(run->device->state, &problem, move->prepared, buffers, NULL));
}

tsr_status tsr_keys_fault(tsr_run *run, const tsr_findings *findings, const tsr_lookup *lookup, tsr_memory keys,
                          int64_t count)
{
    enum { AT_ONCE = 2048 };
    int64_t some[AT_ONCE];
    for (int64_t done = 0; findings->has_bad_key && run->status == TSR_OK && done < count; done += AT_ONCE) {
        const int64_t length = tsr_min64(AT_ONCE, count - done);
        const tsr_memory from = {keys.base, keys.offset + (size_t)done * sizeof *some};
        tsr_run_fail(run, tsr_device_get(run->device, some, from, (size_t)length * sizeof *some));
        for (int64_t i = 0; run->status == TSR_OK && i < length; i++) {
            if (some[i] >= -lookup->cells && some[i] < lookup->cells) continue;
            const int64_t index = lookup->is_shifted && some[i] < 0 ? some[i] + lookup->cells : some[i];
            return tsr_fail(TSR_ERR_ARGUMENT, "index %lld is out of bounds for axis %d with size %lld",
                            (long long)index, lookup->named_axis, (long long)lookup->cells);
        }
    }
    return TSR_OK;
}
