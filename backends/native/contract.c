/* Running a contraction tile by tile. */
#include <stdlib.h>

#include "backends/native/contract_blas.h"
#include "backends/native/contract_tiling.h"
#include "backends/native/state.h"
#include "kernels/cpu/block.h"
#include "src/base/error.h"
#include "src/device/routine.h"

/* A transposing copy works in strips this long, so that the lines that it reads stay in the first cache. */
enum { STRIP = 32 };

typedef struct plan {
    tsr_product_tiling tiling;
    tsr_dtype dtype;
    int64_t element_bytes;
    struct tsr_place place[TSR_ROLES];
    bool conjugate[TSR_ROLES];
    int long_side[TSR_ROLES]; /* This side of a permuted tile is unbroken in scratch. */
    int64_t tiles[TSR_GROUPS];
    size_t scratch_offset[TSR_ROLES], scratch_bytes; /* These describe one share's scratch. */
    int shares;
    bool streams; /* The result is too large to stay in the cache. */
    tsr_element one;
} plan;

typedef struct run {
    const plan *plan;
    char *data[TSR_ROLES];
    const tsr_native_scratch *scratch; /* Each share has one. */
    const tsr_element *alpha, *beta;   /* A NULL `beta` stands for 0. */
} run;

/* One group's part of a tile. */
typedef struct span {
    int64_t number, size;
    int64_t offset[TSR_ROLES];
    int64_t extent[TSR_MAX_NDIM];
} span;

typedef struct worker {
    const run *run;
    const plan *plan;
    char *scratch;
    span at[TSR_GROUPS];
    bool stale[TSR_ROLES]; /* The scratch does not hold the tensor's present tile. */
} worker;

static worker start_worker(const run *job, int share)
{
    worker self = {.run = job, .plan = job->plan, .scratch = job->scratch[share].data};
    for (int group = 0; group < TSR_GROUPS; group++) self.at[group].number = -1;
    return self;
}

static void seek(worker *self, int group, int64_t number)
{
    span *at = &self->at[group];
    if (at->number == number) return;
    at->number = number;
    at->size = 1;
    at->offset[TSR_A] = at->offset[TSR_B] = at->offset[TSR_C] = 0;
    const tsr_tiled_group *indices = &self->plan->tiling.group[group];
    for (int i = 0; i < indices->count; i++) {
        const tsr_tiled_index *index = &indices->at[i];
        const int64_t tiles = (index->extent - 1) / index->tile + 1;
        const int64_t first = number % tiles * index->tile;
        number /= tiles;
        at->extent[i] = index->extent - first < index->tile ? index->extent - first : index->tile;
        at->size *= at->extent[i];
        for (int tensor = 0; tensor < TSR_ROLES; tensor++) at->offset[tensor] += first * index->stride[tensor];
    }
    self->stale[TSR_A] |= group != TSR_COLUMNS;
    self->stale[TSR_B] |= group != TSR_ROWS;
}

static char *tile_in_tensor(const worker *self, int tensor)
{
    int64_t offset = 0;
    for (int group = 0; group < TSR_GROUPS; group++) offset += self->at[group].offset[tensor];
    return self->run->data[tensor] + offset * self->plan->element_bytes;
}

/* The matrix that the product sees. */
static tsr_matrix tile_matrix(const worker *self, int tensor)
{
    const plan *p = self->plan;
    const int rows = tsr_side_group(tensor, 0);
    const int columns = tsr_side_group(tensor, 1);
    if (!p->tiling.permuted[tensor])
        return (tsr_matrix){tile_in_tensor(self, tensor), tsr_tile_stride(&p->tiling.group[rows], tensor),
                            tsr_tile_stride(&p->tiling.group[columns], tensor),
                            tsr_tile_stride(&p->tiling.group[TSR_BATCH], tensor), p->conjugate[tensor]};
    const bool by_rows = p->long_side[tensor] == 1;
    return (tsr_matrix){self->scratch + p->scratch_offset[tensor], by_rows ? self->at[columns].size : 1,
                        by_rows ? 1 : self->at[rows].size, 0, p->conjugate[tensor]};
}

/* The loops that copy a tile from its tensor to scratch, by ascending stride in the tensor. There are at least 2. */
static int copy_loops(const worker *self, int tensor, tsr_stride_pair *loops)
{
    int count = 0;
    int64_t packed = 1;
    for (int pass = 0; pass < 2; pass++) {
        const int group = tsr_side_group(tensor, pass ^ self->plan->long_side[tensor]);
        const tsr_tiled_group *indices = &self->plan->tiling.group[group];
        for (int i = 0; i < indices->count; i++) {
            const tsr_stride_pair loop = {self->at[group].extent[i], packed, indices->at[i].stride[tensor]};
            if (loop.extent == 1) continue;
            packed *= loop.extent;
            int at = count++;
            for (; at > 0 && llabs(loops[at - 1].from) > llabs(loop.from); at--) loops[at] = loops[at - 1];
            loops[at] = loop;
        }
    }
    int kept = count > 0;
    for (int i = 1; i < count; i++) {
        tsr_stride_pair *last = &loops[kept - 1];
        if (loops[i].to == last->to * last->extent && loops[i].from == last->from * last->extent)
            last->extent *= loops[i].extent;
        else
            loops[kept++] = loops[i];
    }
    for (; kept < 2; kept++) loops[kept] = (tsr_stride_pair){1, 0, 0};
    return kept;
}

/* Make the first two loops the ones along which the destination and the source are most nearly unbroken. */
static void choose_plane(tsr_stride_pair *loops, int count)
{
    for (int at = 0; at < 2; at++) {
        int best = at;
        for (int i = at + 1; i < count; i++)
            if (at == 0 ? llabs(loops[i].to) < llabs(loops[best].to)
                        : llabs(loops[i].from) < llabs(loops[0].from) && llabs(loops[i].from) < llabs(loops[best].from))
                best = i;
        if (loops[best].extent == 1) continue;
        const tsr_stride_pair chosen = loops[best];
        for (; best > at; best--) loops[best] = loops[best - 1];
        loops[at] = chosen;
    }
}

/* How a tile passes between its tensor and scratch. */
typedef struct passage {
    const plan *plan;
    const tsr_element *beta; /* It scales the destination, which is not read if it is NULL. */
    bool prefetches;         /* The source is a tensor, and so may not be in the cache. */
    bool streams;            /* The destination is too large for the cache. */
} passage;

static void move_plane(const passage *how, const tsr_stride_pair *loops, char *to, char *from, int64_t ahead)
{
    const int64_t size = how->plan->element_bytes, width = loops[0].extent;
    const tsr_block target = {to, loops[0].to * size, loops[1].to * size};
    const tsr_block source = {from, loops[0].from * size, loops[1].from * size};
    if (how->beta)
        tsr_add_plane(how->plan->dtype, loops, to, from, how->beta);
    else if (how->streams)
        tsr_block_stream(size, width, loops[1].extent, target, source, 0);
    else
        tsr_block_copy(size, width, loops[1].extent, target, source, how->prefetches ? ahead : 0);
}

/* `ahead` is the bytes from the source to that of the next such move. */
static void move(const passage *how, const tsr_stride_pair *loops, int count, char *to, char *from, int64_t ahead)
{
    const int cut = count > 2 ? count - 1 : llabs(loops[0].from) > 1 ? 0 : 1;
    const tsr_stride_pair outer = loops[cut];
    const int64_t to_step = outer.to * how->plan->element_bytes;
    const int64_t from_step = outer.from * how->plan->element_bytes;
    const int64_t strip = count > 2 ? 1 : STRIP;
    for (int64_t i = 0; i < outer.extent; i += strip) {
        const int64_t next = i + strip < outer.extent ? strip * from_step : ahead - i * from_step;
        tsr_stride_pair plane[] = {loops[0], loops[1]};
        if (count > 2) {
            move(how, loops, count - 1, to + i * to_step, from + i * from_step, next);
        } else {
            plane[cut].extent = outer.extent - i < strip ? outer.extent - i : strip;
            move_plane(how, plane, to + i * to_step, from + i * from_step, next);
        }
    }
}

static void gather(worker *self, int tensor)
{
    if (!self->plan->tiling.permuted[tensor] || !self->stale[tensor]) return;
    self->stale[tensor] = false;
    tsr_stride_pair loops[TSR_MAX_LOOPS];
    const int count = copy_loops(self, tensor, loops);
    choose_plane(loops, count);
    const passage how = {self->plan, .prefetches = true};
    move(&how, loops, count, tile_matrix(self, tensor).data, tile_in_tensor(self, tensor), 0);
}

/* Set c to the tile in scratch plus beta * c. */
static void scatter(const worker *self, const tsr_element *beta)
{
    tsr_stride_pair loops[TSR_MAX_LOOPS];
    const int count = copy_loops(self, TSR_C, loops);
    for (int i = 0; i < count; i++) loops[i] = (tsr_stride_pair){loops[i].extent, loops[i].from, loops[i].to};
    choose_plane(loops, count);
    const passage how = {self->plan, beta, .streams = self->plan->streams};
    move(&how, loops, count, tile_in_tensor(self, TSR_C), tile_matrix(self, TSR_C).data, 0);
    if (how.streams) tsr_loops_get()->fence();
}

static void seek_output(worker *self, int64_t task)
{
    const plan *p = self->plan;
    const int first = p->tiling.columns_first ? TSR_COLUMNS : TSR_ROWS;
    const int second = p->tiling.columns_first ? TSR_ROWS : TSR_COLUMNS;
    seek(self, first, task % p->tiles[first]);
    seek(self, second, task / p->tiles[first] % p->tiles[second]);
    seek(self, TSR_BATCH, task / p->tiles[first] / p->tiles[second]);
}

/* Sum some of the inner tiles into a part of c's tile, wherever the product sees it. */
static void sum_tiles(worker *self, int64_t first, int64_t end, int part)
{
    const plan *p = self->plan;
    const tsr_element *beta = p->tiling.permuted[TSR_C] ? NULL : self->run->beta;
    for (int64_t tile = first; tile < end; tile++) {
        seek(self, TSR_INNER, tile);
        gather(self, TSR_A);
        gather(self, TSR_B);
        const tsr_matrix_product product = {.dtype = p->dtype,
                                            .batch = self->at[TSR_BATCH].size,
                                            .rows = self->at[TSR_ROWS].size,
                                            .columns = self->at[TSR_COLUMNS].size,
                                            .inner = self->at[TSR_INNER].size,
                                            .a = tile_matrix(self, TSR_A),
                                            .b = tile_matrix(self, TSR_B),
                                            .c = tile_matrix(self, TSR_C),
                                            .alpha = self->run->alpha,
                                            .beta = tile == first ? beta : &p->one};
        if (p->tiling.is_symmetric)
            tsr_multiply_symmetric(&product, !beta, part, p->tiling.parts);
        else
            (p->tiling.plain_loops ? tsr_multiply_loops : tsr_multiply_blas)(&product);
    }
}

static int64_t task_count(const plan *p)
{
    if (p->tiling.splits_inner) return p->tiles[TSR_INNER];
    return p->tiles[TSR_BATCH] * p->tiles[TSR_ROWS] * p->tiles[TSR_COLUMNS] * p->tiling.parts;
}

static void run_share(const run *job, int share)
{
    worker self = start_worker(job, share);
    const plan *p = self.plan;
    const int64_t first = tsr_native_share(task_count(p), share, p->shares);
    const int64_t end = tsr_native_share(task_count(p), share + 1, p->shares);
    if (p->tiling.splits_inner) {
        seek_output(&self, 0);
        sum_tiles(&self, first, end, 0);
        return;
    }
    for (int64_t task = first; task < end; task++) {
        seek_output(&self, task / p->tiling.parts);
        sum_tiles(&self, 0, p->tiles[TSR_INNER], (int)(task % p->tiling.parts));
        if (p->tiling.permuted[TSR_C]) scatter(&self, self.run->beta);
    }
}

static void run_shares(void *argument, int thread, int threads)
{
    const run *job = argument;
    for (int share = thread; share < job->plan->shares; share += threads) run_share(job, share);
}

/* In the order of the shares, so that each run gives the same bits. */
static void add_partial_sums(const run *job)
{
    for (int share = 0; share < job->plan->shares; share++) {
        worker self = start_worker(job, share);
        seek_output(&self, 0);
        scatter(&self, share == 0 ? job->beta : &job->plan->one);
    }
}

static tsr_status run_prepared(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    (void)problem;
    const tsr_element *alpha = &scalars[TSR_ALPHA], *beta = &scalars[TSR_BETA];
    tsr_native_state *native = state;
    const plan *p = prepared;
    run job = {
        .plan = p, .scratch = native->own, .alpha = alpha, .beta = tsr_scale_is_zero(p->dtype, beta) ? NULL : beta};
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        const tsr_memory memory = buffers[p->place[tensor].buffer];
        job.data[tensor] = (char *)memory.base + memory.offset + p->place[tensor].offset * p->element_bytes;
    }
    if (!p->tiling.plain_loops) tsr_blas_enter(1);
    tsr_native_parallel(native, p->shares, run_shares, &job);
    if (!p->tiling.plain_loops) tsr_blas_leave();
    if (p->tiling.splits_inner) add_partial_sums(&job);
    return TSR_OK;
}

/* The side on which the tensor has its smallest stride. */
static int long_side(const tsr_product_tiling *tiling, int tensor)
{
    int best = 0;
    int64_t least = INT64_MAX;
    for (int side = 0; side < 2; side++) {
        const tsr_tiled_group *group = &tiling->group[tsr_side_group(tensor, side)];
        for (int i = 0; i < group->count; i++)
            if (group->at[i].tile > 1 && llabs(group->at[i].stride[tensor]) < least) {
                least = llabs(group->at[i].stride[tensor]);
                best = side;
            }
    }
    return best;
}

static plan make_plan(const tsr_contraction *contraction, const tsr_backend_setup *setup)
{
    const tsr_contraction simple = tsr_contraction_simplify(contraction);
    plan p = {.tiling = tsr_product_tiling_choose(&simple, setup->threads, setup->memory_limit),
              .dtype = simple.dtype,
              .element_bytes = (int64_t)tsr_dtype_size(simple.dtype),
              .place = {simple.a, simple.b, simple.c},
              .conjugate = {simple.conjugate_a, simple.conjugate_b, false},
              .one = tsr_op_identity(TSR_OP_MULTIPLY, simple.dtype)};
    for (int group = 0; group < TSR_GROUPS; group++) p.tiles[group] = tsr_tiles_along(&p.tiling.group[group]);
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        p.long_side[tensor] = long_side(&p.tiling, tensor);
        p.scratch_offset[tensor] = p.scratch_bytes;
        p.scratch_bytes += tsr_tile_bytes(&p.tiling, tensor, (size_t)p.element_bytes);
    }
    const int64_t outputs =
        tsr_indices_size(&simple.batch) * tsr_indices_size(&simple.rows) * tsr_indices_size(&simple.columns);
    p.streams = outputs * p.element_bytes >= TSR_NATIVE_LARGE_OUTPUT;
    p.shares = task_count(&p) < p.tiling.threads ? (int)task_count(&p) : p.tiling.threads;
    return p;
}

static void release(void *state, void *prepared)
{
    (void)state;
    free(prepared);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_contraction *contraction = problem;
    tsr_native_state *native = state;
    const plan made = make_plan(contraction, &native->setup);
    if (!made.tiling.plain_loops) TSR_TRY(tsr_blas_prepare(made.shares));
    for (int share = 0; share < made.shares; share++)
        TSR_TRY(tsr_native_reserve(&native->own[share], made.scratch_bytes));
    plan *p = malloc(sizeof *p);
    if (!p) return tsr_fail(TSR_ERR_MEMORY, "out of memory: could not prepare a contraction");
    *p = made;
    *prepared = p;
    return TSR_OK;
}

static size_t scratch_bytes(const void *prepared)
{
    const plan *p = prepared;
    return p->scratch_bytes * (size_t)p->shares;
}

const tsr_routine tsr_native_contraction = {TSR_ROUTINE_CONTRACTION, prepare, run_prepared, release, scratch_bytes};
