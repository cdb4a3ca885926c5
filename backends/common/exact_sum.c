/* The routine "exact sum" on a queue. Few long sums are split among the groups, and a second run joins the shares. */
#include "backends/common/queue.h"
#include "kernels/exact/device.h"
#include "src/device/routine.h"

enum {
    SHARES_PER_UNIT = 3,     /* Sums are split until there are this many shares. */
    LEAST_SHARED_TERMS = 48, /* One thread adds a shorter sum. */
    TERMS_PER_LANE = 256,    /* A thread adds this many to pay for meeting the others, if there are sums enough. */
    LEAST_TERMS_PER_LANE = 8
};

static int64_t wanted_shares(const tsr_queue *queue)
{
    return (int64_t)SHARES_PER_UNIT * queue->tuning.units;
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    tsr_queue *queue = state;
    TSR_TRY(tsr_queue_reserve(queue, &queue->scratch, 2 * (size_t)wanted_shares(queue) * sizeof(tsr_accumulator)));
    tsr_text source = {0};
    tsr_queue_kernel *function = NULL;
    tsr_exact_device_source(&source, ((const tsr_exact_sums *)problem)->dtype, queue->tuning.threads);
    const tsr_status status = tsr_queue_request(queue, &source, 0, &function);
    tsr_text_free(&source);
    *prepared = function;
    return status;
}

static int choose_lane_bits(const tsr_queue *queue, int64_t sums, int64_t count)
{
    const int most = __builtin_ctz((unsigned)queue->tuning.threads);
    if (count < LEAST_SHARED_TERMS || most < TSR_EXACT_LEAST_LANE_BITS) return 0;
    int bits = TSR_EXACT_LEAST_LANE_BITS;
    for (; bits < most; bits++) {
        const bool fills_device = sums >= wanted_shares(queue) << (most - bits);
        if (count >> (bits + 1) < (fills_device ? TERMS_PER_LANE : LEAST_TERMS_PER_LANE)) break;
    }
    return bits;
}

static tsr_status dispatch(tsr_queue *queue, const tsr_queue_kernel *function, tsr_exact_block block, tsr_memory from,
                           tsr_memory to)
{
    const int threads = queue->tuning.threads;
    block.from = (int64_t)from.offset;
    block.to = (int64_t)to.offset;
    block.groups =
        tsr_min64(tsr_divide_up(block.sums << block.split_bits, threads >> block.lane_bits), queue->tuning.groups);
    void *const pointers[] = {from.base, to.base};
    return tsr_queue_dispatch(queue, function,
                              &(tsr_dispatch){block.groups, threads, 2, pointers, &block, sizeof block, 0});
}

static tsr_status run(void *state, const void *argument, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    tsr_queue *queue = state;
    const tsr_exact_sums *problem = argument;
    const int part_bits = tsr_dtype_kind(problem->dtype) == TSR_KIND_COMPLEX;
    tsr_exact_block block = {.sums = problem->outputs << part_bits, .count = problem->count, .part_bits = part_bits};
    if (block.sums == 0) return TSR_OK;
    block.lane_bits = choose_lane_bits(queue, block.sums, block.count);
    while (block.sums << block.split_bits < wanted_shares(queue) &&
           block.count >> (block.lane_bits + block.split_bits + 1) >= LEAST_SHARED_TERMS)
        block.split_bits++;

    tsr_memory from = buffers[0];
    if (block.split_bits > 0) {
        const tsr_memory shares = {queue->scratch.base, 0};
        TSR_TRY(dispatch(queue, prepared, block, from, shares));
        from = shares;
        block = (tsr_exact_block){
            .sums = block.sums, .count = INT64_C(1) << block.split_bits, .lane_bits = block.lane_bits, .joins = 1};
    }
    block.divisor = problem->divisor;
    return dispatch(queue, prepared, block, from, buffers[1]);
}

static void release(void *state, void *prepared)
{
    tsr_queue_release(state, prepared);
}

const tsr_routine tsr_queue_exact_sum = {TSR_ROUTINE_EXACT_SUM, prepare, run, .release = release};
