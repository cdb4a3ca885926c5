/* The routine "chain". Each thread takes a range of the tiles, and runs all the launches on one before the next. */
#include <stdlib.h>

#include "backends/native/launch.h"
#include "backends/native/upgrade.h"
#include "src/base/error.h"
#include "src/device/routine.h"

typedef struct chain_link {
    void *upgradable;
    const void *launch; /* This is its form for the current run. */
} chain_link;

typedef struct prepared_chain {
    const tsr_tiled_launches *problem;
    size_t table_bytes, thread_bytes; /* A thread's part of the shared scratch has its table of buffers, then tiles. */
    int count;
    chain_link links[]; /* Those of the whole tiles come first. */
} prepared_chain;

typedef struct chain_run {
    const tsr_native_state *state;
    const prepared_chain *chain;
    const tsr_memory *buffers;
    const tsr_element *scalars;
} chain_run;

/* The spare line keeps tiles from lying a multiple of 4096 bytes apart, where loads wait on unrelated stores. */
static size_t room_for(const tsr_moving_buffer *buffer)
{
    return buffer->private_bytes ? tsr_native_whole_lines(buffer->private_bytes) + TSR_NATIVE_LINE : 0;
}

static void release(void *state, void *prepared)
{
    prepared_chain *chain = prepared;
    for (int i = 0; i < chain->count; i++) tsr_native_release_upgradable(state, chain->links[i].upgradable);
    free(chain);
}

static tsr_status prepare(void *state, const void *argument, void **prepared)
{
    tsr_native_state *native = state;
    const tsr_tiled_launches *problem = argument;
    const int count = problem->whole.count + problem->rest.count;
    prepared_chain *chain = calloc(1, sizeof *chain + (size_t)count * sizeof *chain->links);
    if (!chain) return tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing a chain of kernels");
    chain->problem = problem;
    chain->table_bytes = tsr_native_whole_lines((size_t)problem->buffer_count * sizeof(tsr_memory));
    chain->thread_bytes = chain->table_bytes;
    for (int i = 0; i < problem->buffer_count; i++) chain->thread_bytes += room_for(&problem->buffers[i]);
    tsr_status status = tsr_native_reserve(&native->shared, chain->thread_bytes * (size_t)native->setup.threads);
    for (; status == TSR_OK && chain->count < count; chain->count++) {
        const int past_whole = chain->count - problem->whole.count;
        const tsr_launch *launch =
            past_whole < 0 ? &problem->whole.launches[chain->count] : &problem->rest.launches[past_whole];
        status = tsr_native_prepare_upgradable_tile(native, launch, &chain->links[chain->count].upgradable);
    }
    if (status == TSR_OK)
        *prepared = chain;
    else
        release(state, chain);
    return status;
}

static void locate_tile(const chain_run *job, int64_t tile, char *own)
{
    const tsr_tiled_launches *problem = job->chain->problem;
    tsr_memory *table = (tsr_memory *)own;
    size_t offset = job->chain->table_bytes;
    for (int i = 0; i < problem->buffer_count; i++) {
        const tsr_moving_buffer *buffer = &problem->buffers[i];
        const tsr_memory *memory = &job->buffers[buffer->buffer];
        if (buffer->private_bytes)
            table[i] = (tsr_memory){own, offset};
        else
            table[i] = (tsr_memory){(char *)memory->base + memory->offset + tile * buffer->step, 0};
        offset += room_for(buffer);
    }
}

static void run_tiles(void *argument, int thread, int threads)
{
    const chain_run *job = argument;
    const tsr_tiled_launches *problem = job->chain->problem;
    char *own = job->state->shared.data + (size_t)thread * job->chain->thread_bytes;
    const int64_t tiles = problem->whole.tiles + problem->rest.tiles;
    const int64_t end = tsr_native_share(tiles, thread + 1, threads);
    for (int64_t tile = tsr_native_share(tiles, thread, threads); tile < end; tile++) {
        const bool is_whole = tile < problem->whole.tiles;
        const tsr_tile_work *work = is_whole ? &problem->whole : &problem->rest;
        const chain_link *links = job->chain->links + (is_whole ? 0 : problem->whole.count);
        const tsr_element *scalars = job->scalars;
        locate_tile(job, tile, own);
        for (int i = 0; i < work->count; i++) {
            tsr_native_run_tile(job->state, links[i].launch, thread, (const tsr_memory *)own, scalars);
            scalars += work->launches[i].kernel.scalar_count;
        }
    }
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)problem;
    const tsr_native_state *native = state;
    prepared_chain *chain = prepared;
    for (int i = 0; i < chain->count; i++)
        chain->links[i].launch = tsr_native_upgrade(state, chain->links[i].upgradable);
    tsr_native_parallel(native, native->setup.threads, run_tiles, &(chain_run){native, chain, buffers, scalars});
    return TSR_OK;
}

const tsr_routine tsr_native_chain = {TSR_ROUTINE_CHAIN, prepare, run, .release = release};
