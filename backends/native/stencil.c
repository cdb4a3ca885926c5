/* The routine "stencil". Each thread takes a range of the tiles, and runs every stage on one before the next. */
#include <math.h>
#include <stdlib.h>

#include "backends/native/launch.h"
#include "backends/native/stencil_tiles.h"
#include "backends/native/upgrade.h"
#include "kernels/cpu/block.h"
#include "kernels/cpu/prefetch.h"
#include "src/base/error.h"

/* A stage as a launch on the rows of a plane. Its cell has the most rows, and the longest, that it will be given. */
typedef struct prepared_stage {
    tsr_launch launch;
    tsr_cell cell;
    int64_t extent[2];
    void *upgradable;
    const void *current; /* This is its form for the current run. */
} prepared_stage;

typedef struct prepared_stencil {
    const tsr_stencil *problem;
    tsr_stencil_tiles tiles;
    /* A thread's part of the shared scratch has its rings, then its tasks, and then their addresses. */
    size_t task_bytes, thread_bytes, scratch_bytes;
    bool streams; /* The outputs would not stay in the cache. */
    int64_t row_strides[2], no_strides[2];
    tsr_access *accesses;
    int count;
    prepared_stage stages[];
} prepared_stencil;

/* What a stage, an input or an output does on one plane of a tile. */
typedef struct task {
    int64_t first_turn;  /* Its first row is done when the sweep of the plane has come to this row. */
    int64_t rows, width; /* The width counts elements. */
    const void *launch;  /* A stage has these three. */
    char *const *addresses;
    const tsr_element *scalars;
    tsr_block inside, outside; /* A copy has these four. */
    int64_t size, plane_bytes;
} task;

typedef struct stencil_run {
    const tsr_native_state *state;
    const prepared_stencil *stencil;
    const tsr_memory *buffers;
    const tsr_element *scalars;
    int thread;
    char *own;
    tsr_region tile;
    task *inputs, *stages, *outputs, *end; /* These are the tasks of one plane, in order. */
} stencil_run;

static void release(void *state, void *prepared)
{
    prepared_stencil *self = prepared;
    for (int i = 0; i < self->count; i++) tsr_native_release_upgradable(state, self->stages[i].upgradable);
    free(self->accesses);
    free(self);
}

/* The offsets and buffers only say which loads lie near each other. A run gives the addresses. */
static void describe_stage(prepared_stencil *self, const tsr_stage *stage, tsr_access *accesses, prepared_stage *out)
{
    const tsr_stencil *problem = self->problem;
    const tsr_stencil_tiles *tiles = &self->tiles;
    for (int i = 0; i < stage->kernel.slot_count; i++) {
        const tsr_field_access *slot = &stage->slots[i];
        const int plane = slot->field + TSR_MOST_FIELDS * (slot->shift[0] - (int)problem->margin.lo[0]);
        accesses[i] =
            (tsr_access){TSR_MAX_SLOTS + plane, slot->shift[1] * tiles->pitch + slot->shift[2], self->row_strides};
        if (slot->field < 0) accesses[i] = (tsr_access){i, 0, self->no_strides};
    }
    for (int axis = 1; axis < TSR_GRID_NDIM; axis++) {
        const int64_t most =
            tiles->extent[axis] + tsr_region_extent(&stage->margin, axis) + (axis == 2 ? 2 * (tiles->line - 1) : 0);
        out->extent[axis - 1] = tsr_max64(tsr_min64(most, tsr_region_extent(&stage->box, axis)), 2);
    }
    /* Rows as long as the pitch would be taken for one dense run, which the shorter rows of a call are not. */
    out->extent[1] += out->extent[1] == tiles->pitch;
    out->cell = (tsr_cell){2, out->extent, .access = accesses};
    /* A thin stage is worth compiling if the whole stencil is, as the face of a block is. */
    const double elsewhere = fmax(tsr_region_count(&problem->domain) - tsr_region_count(&stage->box), 0);
    const double calls = tsr_region_count(&stage->box) / tsr_cells_positions(1, &out->cell);
    out->launch = (tsr_launch){stage->kernel, 1, &out->cell, .expected_runs = calls * fmax(problem->expected_runs, 1),
                               .is_padded = true};
    out->launch.earlier_positions = elsewhere / calls;
}

static tsr_status prepare(void *state, const void *argument, void **prepared)
{
    tsr_native_state *native = state;
    const tsr_stencil *problem = argument;
    size_t slots = 1;
    for (int i = 0; i < problem->stage_count; i++) slots += (size_t)problem->stages[i].kernel.slot_count;
    prepared_stencil *self = calloc(1, sizeof *self + (size_t)problem->stage_count * sizeof *self->stages);
    tsr_access *accesses = self ? calloc(slots, sizeof *accesses) : NULL;
    if (!accesses) {
        free(self);
        return tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing the tiles of a stencil");
    }
    self->problem = problem;
    self->accesses = accesses;
    self->streams = tsr_region_count(&problem->domain) * sizeof(double) >= TSR_NATIVE_LARGE_OUTPUT;
    tsr_stencil_tiles_choose(native, problem, &self->tiles);
    self->row_strides[0] = self->tiles.pitch;
    self->row_strides[1] = 1;
    size_t tasks = (size_t)problem->stage_count;
    for (int i = 0; i < problem->field_count; i++)
        tasks += (size_t)(problem->fields[i].input_count + problem->fields[i].output_count);
    self->task_bytes = tasks * sizeof(task);
    self->thread_bytes = self->tiles.bytes + tsr_native_whole_lines(self->task_bytes + slots * sizeof(char *));
    self->scratch_bytes = self->thread_bytes * (size_t)native->setup.threads;
    tsr_status status = tsr_native_reserve(&native->shared, self->scratch_bytes);
    for (; status == TSR_OK && self->count < problem->stage_count; self->count++) {
        prepared_stage *stage = &self->stages[self->count];
        describe_stage(self, &problem->stages[self->count], accesses, stage);
        accesses += stage->launch.kernel.slot_count;
        status = tsr_native_prepare_upgradable_tile(native, &stage->launch, &stage->upgradable);
    }
    if (status == TSR_OK)
        *prepared = self;
    else
        release(state, self);
    return status;
}

/* Where the tile keeps a field at the first position of a region, or at a shift from there. */
static char *in_tile(const stencil_run *job, int field, const tsr_region *region, const int *shift)
{
    const tsr_stencil_tiles *tiles = &job->stencil->tiles;
    const tsr_region *margin = &job->stencil->problem->margin;
    const tsr_ring *ring = &tiles->rings[field];
    const int64_t plane = (region->lo[0] + shift[0] - job->tile.lo[0] - margin->lo[0]) % ring->planes;
    const int64_t row = region->lo[1] + shift[1] - job->tile.lo[1] - margin->lo[1];
    const int64_t column = region->lo[2] + shift[2] - job->tile.lo[2] + tiles->indent;
    return job->own + ring->offset + (size_t)plane * ring->plane_bytes + (row * tiles->pitch + column) * ring->size;
}

static char *in_buffer(const stencil_run *job, int buffer, int64_t element, int64_t size)
{
    return (char *)job->buffers[buffer].base + job->buffers[buffer].offset + element * size;
}

/* Set `part` to what a box has of one plane within a margin of the tile, and say whether there is any. */
static bool find_part(const stencil_run *job, const tsr_region *box, const tsr_region *margin, int64_t plane,
                      tsr_region *part)
{
    if (plane < box->lo[0] || plane >= box->hi[0]) return false;
    *part = tsr_region_widened(job->tile, margin);
    part->lo[0] = tsr_max64(part->lo[0], plane);
    part->hi[0] = tsr_min64(part->hi[0], plane + 1);
    return tsr_region_intersect(part, box);
}

static task *add_task(stencil_run *job, const tsr_region *part, int lag)
{
    task *added = job->end++;
    added->first_turn = part->lo[1] + lag;
    added->rows = tsr_region_extent(part, 1);
    added->width = tsr_region_extent(part, 2);
    return added;
}

static void add_copy(stencil_run *job, int field, const tsr_patch *patch, const tsr_region *part, int lag)
{
    const tsr_stencil_tiles *tiles = &job->stencil->tiles;
    task *copy = add_task(job, part, lag);
    const int64_t size = copy->size = tiles->rings[field].size;
    int64_t element = patch->offset;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) element += part->lo[axis] * patch->stride[axis];
    copy->inside = (tsr_block){in_tile(job, field, part, (int[TSR_GRID_NDIM]){0}), size, tiles->pitch * size};
    copy->outside =
        (tsr_block){in_buffer(job, patch->buffer, element, size), patch->stride[2] * size, patch->stride[1] * size};
    copy->plane_bytes = patch->stride[0] * size;
}

static void add_stage(stencil_run *job, int number, const tsr_region *part, char **addresses)
{
    const tsr_stage *stage = &job->stencil->problem->stages[number];
    for (const tsr_code *line = stage->kernel.code; line < stage->kernel.code + stage->kernel.code_count; line++) {
        if (line->kind != TSR_CODE_LOAD && line->kind != TSR_CODE_STORE) continue;
        const tsr_field_access *slot = &stage->slots[line->slot];
        addresses[line->slot] = slot->field < 0
                                    ? in_buffer(job, slot->buffer, slot->offset, (int64_t)tsr_dtype_size(line->dtype))
                                    : in_tile(job, slot->field, part, slot->shift);
    }
    task *added = add_task(job, part, job->stencil->tiles.rows.lag[number]);
    added->launch = job->stencil->stages[number].current;
    added->addresses = addresses;
    added->scalars = job->scalars + stage->first_scalar;
}

/* Rows of whole cache lines are the fastest. What is computed past the margin is wrong, but nothing needs it. */
static void widen_to_lines(const stencil_run *job, const tsr_region *box, tsr_region *part)
{
    const int64_t line = job->stencil->tiles.line, start = job->tile.lo[2] - job->stencil->tiles.indent;
    part->lo[2] = tsr_max64(start + (part->lo[2] - start) / line * line, box->lo[2]);
    part->hi[2] = tsr_min64(start + (part->hi[2] - start + line - 1) / line * line, box->hi[2]);
}

static void list_tasks(stencil_run *job, int64_t turn)
{
    const tsr_stencil *problem = job->stencil->problem;
    const tsr_stencil_tiles *tiles = &job->stencil->tiles;
    tsr_region part;
    job->end = job->inputs = (task *)(job->own + tiles->bytes);
    for (int i = 0; i < problem->field_count; i++) {
        const tsr_field *field = &problem->fields[i];
        for (const tsr_patch *input = field->inputs; input < field->inputs + field->input_count; input++)
            if (find_part(job, &input->box, &field->margin, turn, &part)) add_copy(job, i, input, &part, 0);
    }
    job->stages = job->end;
    char **addresses = (char **)(job->own + tiles->bytes + job->stencil->task_bytes);
    for (int i = 0; i < problem->stage_count; i++) {
        const tsr_stage *stage = &problem->stages[i];
        if (!find_part(job, &stage->box, &stage->margin, turn - tiles->planes.lag[i], &part)) continue;
        widen_to_lines(job, &stage->box, &part);
        add_stage(job, i, &part, addresses);
        addresses += stage->kernel.slot_count;
    }
    job->outputs = job->end;
    for (int i = 0; i < problem->field_count; i++) {
        const tsr_field *field = &problem->fields[i];
        const int owner = tiles->owner[i];
        for (const tsr_patch *output = field->outputs; output < field->outputs + field->output_count; output++)
            if (find_part(job, &output->box, &(tsr_region){0}, turn - tiles->planes.output_lag[owner], &part))
                add_copy(job, i, output, &part, tiles->rows.output_lag[owner]);
    }
}

static tsr_block from_row(tsr_block block, int64_t row)
{
    block.data += row * block.across;
    return block;
}

/* Ask for the inputs of one row of the sweep. Past a plane's last row come the first of the next. */
static void prefetch_row(const stencil_run *job, int64_t turn)
{
    for (const task *input = job->inputs; input < job->stages; input++) {
        const int64_t row = turn - input->first_turn;
        if (row < 0 || input->outside.along != input->size ||
            (row >= input->rows && input->rows < job->stencil->tiles.band))
            continue;
        const int64_t start = row < input->rows ? row * input->outside.across
                                                : input->plane_bytes + (row - input->rows) * input->outside.across;
        for (int64_t at = 0; at < input->width * input->size; at += TSR_CACHE_LINE)
            tsr_prefetch(input->outside.data, start + at);
    }
}

/* The next band's inputs are asked for a little at a time, so that they arrive while the stages compute. */
static void run_band(const stencil_run *job, int64_t turn)
{
    const int64_t band = job->stencil->tiles.band;
    int64_t asked = 0;
    for (const task *each = job->inputs; each < job->end; each++) {
        const int64_t first = tsr_max64(turn - each->first_turn, 0);
        const int64_t end = tsr_min64(turn + band - each->first_turn, each->rows);
        const bool is_stage = each >= job->stages && each < job->outputs;
        for (; is_stage && asked * (job->outputs - job->stages) < (each - job->stages + 1) * band; asked++)
            if (job->stencil->streams) prefetch_row(job, turn + band + asked);
        if (first >= end) continue;
        if (is_stage) {
            tsr_native_run_rows(job->state, each->launch, job->thread, each->width, first, end, each->addresses,
                                each->scalars);
            continue;
        }
        const tsr_block inside = from_row(each->inside, first), outside = from_row(each->outside, first);
        if (each < job->stages)
            tsr_block_copy(each->size, each->width, end - first, inside, outside, 0);
        else if (job->stencil->streams)
            tsr_block_stream(each->size, each->width, end - first, outside, inside, band * outside.across);
        else
            tsr_block_copy(each->size, each->width, end - first, outside, inside, 0);
    }
}

static void run_tile(stencil_run *job)
{
    const tsr_stencil_tiles *tiles = &job->stencil->tiles;
    const tsr_region *tile = &job->tile, *margin = &job->stencil->problem->margin;
    for (int64_t plane = tile->lo[0] + margin->lo[0]; plane < tile->hi[0] + tiles->planes.longest_lag; plane++) {
        list_tasks(job, plane);
        for (int64_t row = tile->lo[1] + margin->lo[1]; row < tile->hi[1] + tiles->rows.longest_lag; row += tiles->band)
            run_band(job, row);
    }
}

static int64_t count_tiles(const tsr_stencil_tiles *tiles)
{
    return tiles->count[0] * tiles->count[1] * tiles->count[2];
}

static void run_tiles(void *argument, int thread, int threads)
{
    stencil_run job = *(const stencil_run *)argument;
    const tsr_stencil *problem = job.stencil->problem;
    const tsr_stencil_tiles *tiles = &job.stencil->tiles;
    const int64_t end = tsr_native_share(count_tiles(tiles), thread + 1, threads);
    job.thread = thread;
    job.own = job.state->shared.data + (size_t)thread * job.stencil->thread_bytes;
    for (int64_t tile = tsr_native_share(count_tiles(tiles), thread, threads); tile < end; tile++) {
        int64_t rest = tile;
        for (int axis = TSR_GRID_NDIM - 1; axis >= 0; rest /= tiles->count[axis--]) {
            job.tile.lo[axis] = problem->domain.lo[axis] + rest % tiles->count[axis] * tiles->extent[axis];
            job.tile.hi[axis] = tsr_min64(job.tile.lo[axis] + tiles->extent[axis], problem->domain.hi[axis]);
        }
        run_tile(&job);
    }
    job.state->loops->fence();
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)problem;
    const tsr_native_state *native = state;
    prepared_stencil *self = prepared;
    for (int i = 0; i < self->count; i++)
        self->stages[i].current = tsr_native_upgrade(state, self->stages[i].upgradable);
    const int threads = (int)tsr_min64(native->setup.threads, count_tiles(&self->tiles));
    tsr_native_parallel(native, threads, run_tiles, &(stencil_run){native, self, buffers, .scalars = scalars});
    return TSR_OK;
}

static size_t scratch_bytes(const void *prepared)
{
    return ((const prepared_stencil *)prepared)->scratch_bytes;
}

const tsr_routine tsr_native_stencil = {TSR_ROUTINE_STENCIL, prepare, run, release, .scratch_bytes = scratch_bytes};
