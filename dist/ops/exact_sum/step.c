/* Outputs are summed a batch at a time, and a device's terms come to the host a window at a time, so the step's own
 * memory is bounded. */
#include "dist/ops/exact_sum/step.h"

#include <fenv.h>
#include <omp.h>

#include "dist/comm/groups.h"
#include "kernels/exact/accumulator.h"

enum { BATCH = 2048, WINDOW_BYTES = 8 << 20, TERMS_FOR_THREADS = 1 << 15 };

/* The start of the staging memory. The ranks add up all of it, as far as a batch uses it. */
struct batch {
    int64_t failures;
    tsr_accumulator sums[];
};

struct exact_sum {
    tsr_group_step base;
    tsr_dtype dtype;
    int64_t size, parts; /* An element has `size` bytes and `parts` accumulators. */
    tsr_terms terms;
    int64_t outputs, divisor;
    int result, staging;
    size_t window; /* Terms arrive, and results leave, at this offset in the staging memory. */
};

/* Terms [first, first + count) of a batch, on the host. */
typedef struct host_terms {
    const char *data;
    int64_t first, count;
} host_terms;

/* Add the terms [from, to). Those of the output that they start in go to `first_sums`. */
static void add_range(const struct exact_sum *self, const host_terms *terms, int64_t from, int64_t to,
                      tsr_accumulator *first_sums, tsr_accumulator *sums)
{
    fenv_t host; /* The host program's mode may round upwards, flush subnormals or trap. */
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    for (int64_t at = from, output = (terms->first + from) / self->terms.count; at < to; output++) {
        const int64_t end = tsr_min64(to, (output + 1) * self->terms.count - terms->first);
        tsr_accumulator *sum = at == from ? first_sums : &sums[output * self->parts];
        tsr_accumulator_add(sum, self->dtype, end - at, terms->data + at * self->size);
        at = end;
    }
    fesetenv(&host);
}

/* A thread may share its first output with the threads before it, so it keeps that apart until all are done. */
static void add_on_threads(const struct exact_sum *self, const host_terms *terms, tsr_accumulator *sums)
{
    if (self->base.ctx->threads == 1 || terms->count < TERMS_FOR_THREADS) {
        add_range(self, terms, 0, terms->count, &sums[terms->first / self->terms.count * self->parts], sums);
        return;
    }
#pragma omp parallel num_threads(self->base.ctx->threads)
    {
        int64_t from, to;
        tsr_accumulator own[2] = {0};
        tsr_split_range(terms->count, omp_get_num_threads(), omp_get_thread_num(), &from, &to);
        add_range(self, terms, from, to, own, sums);
        const int64_t output = (terms->first + from) / self->terms.count;
#pragma omp barrier
#pragma omp critical(tsr_exact_sum)
        for (int part = 0; part < self->parts; part++)
            tsr_accumulator_join(&sums[output * self->parts + part], &own[part]);
    }
}

static tsr_status add_batch(const struct exact_sum *self, const tsr_run *run, int64_t first, int64_t outputs,
                            struct batch *batch)
{
    const int64_t total = outputs * self->terms.count;
    const bool is_host = run->device->backend->is_host;
    char *window = (char *)batch + self->window;
    for (host_terms terms = {0}; terms.first < total; terms.first += terms.count) {
        tsr_memory from = run->buffers[self->terms.buffer];
        from.offset += (size_t)((self->terms.offset + first * self->terms.count + terms.first) * self->size);
        terms.count = is_host ? total : tsr_min64(total - terms.first, WINDOW_BYTES / self->size);
        terms.data = is_host ? (const char *)from.base + from.offset : window;
        if (!is_host) TSR_TRY(tsr_device_get(run->device, window, from, (size_t)(terms.count * self->size)));
        add_on_threads(self, &terms, batch->sums);
    }
    return TSR_OK;
}

static tsr_status write_batch(const struct exact_sum *self, const tsr_run *run, int64_t first, int64_t outputs,
                              struct batch *batch)
{
    char *window = (char *)batch + self->window;
    const tsr_dtype real = tsr_dtype_real(self->dtype);
    for (int64_t i = 0; i < outputs * self->parts; i++)
        tsr_accumulator_round(&batch->sums[i], self->divisor, real, window + i * (self->size / self->parts));
    tsr_memory to = run->buffers[self->result];
    to.offset += (size_t)(first * self->size);
    return tsr_device_put(run->device, to, window, (size_t)(outputs * self->size));
}

static size_t batch_bytes(const struct exact_sum *self, int64_t outputs)
{
    return sizeof(struct batch) + (size_t)(outputs * self->parts) * sizeof(tsr_accumulator);
}

static tsr_status share_batch(const struct exact_sum *self, tsr_run *run, int64_t outputs, struct batch *batch)
{
    batch->failures = run->status != TSR_OK;
    const int words = (int)(batch_bytes(self, outputs) / sizeof(int64_t));
    TSR_TRY(tsr_group_step_sum(&self->base, (int64_t *)batch, words));
    return tsr_group_step_share_failure(&self->base, run, batch->failures > 0);
}

static tsr_status run_sum(tsr_step *step, tsr_run *run)
{
    const struct exact_sum *self = (struct exact_sum *)step;
    struct batch *batch = (void *)((char *)run->buffers[self->staging].base + run->buffers[self->staging].offset);
    for (int64_t first = 0; first < self->outputs; first += BATCH) {
        const int64_t outputs = tsr_min64(BATCH, self->outputs - first);
        memset(batch, 0, batch_bytes(self, outputs));
        if (run->status == TSR_OK) tsr_run_fail(run, add_batch(self, run, first, outputs, batch));
        if (self->base.has_peers) TSR_TRY(share_batch(self, run, outputs, batch));
        if (run->status == TSR_OK) tsr_run_fail(run, write_batch(self, run, first, outputs, batch));
    }
    return TSR_OK;
}

static void count_traffic(tsr_planner *planner, const struct exact_sum *self, const tsr_layout *layout)
{
    tsr_planner_note(planner, "exact sum on the host, among %d rank%s", layout->copies, layout->copies > 1 ? "s" : "");
    if (!self->base.has_peers) return;
    planner->figures.collectives += (uint64_t)(self->outputs + BATCH - 1) / BATCH;
    if (tsr_layout_replica(layout, planner->rank).count > 1)
        tsr_planner_receive(planner, batch_bytes(self, self->outputs));
}

void tsr_exact_step(tsr_planner *planner, const tsr_effect *fold, tsr_terms terms)
{
    static const tsr_step_kind kind = {.prepare = tsr_group_step_prepare,
                                       .connect = tsr_group_step_connect,
                                       .run = run_sum,
                                       .release = tsr_group_step_release,
                                       .communicates = true,
                                       .activity = TSR_ACTIVITY_COLLECTIVE};
    const int result = fold->value;
    const tsr_layout *layout = planner->placed.at[result].layout;
    const tsr_dtype dtype = planner->script.values.at[result].dtype;
    struct exact_sum *self = TSR_NEW(planner->keep, struct exact_sum, 1);
    *self = (struct exact_sum){.base = tsr_group_step_make(&kind, planner->ctx, layout, planner->rank),
                               .dtype = dtype,
                               .size = (int64_t)tsr_dtype_size(dtype),
                               .parts = tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX ? 2 : 1,
                               .terms = terms,
                               .outputs = tsr_layout_count(layout, planner->rank),
                               .divisor = fold->averages ? terms.on_all_ranks : 1,
                               .result = tsr_planner_buffer_of(planner, result)};
    const int64_t most = tsr_min64(BATCH, self->outputs);
    const int64_t fetched = planner->machine->all_host ? 0 : tsr_min64(most * terms.count * self->size, WINDOW_BYTES);
    self->window = batch_bytes(self, most);
    self->staging =
        tsr_planner_buffer(planner, TSR_SPACE_STAGING, self->window + (size_t)tsr_max64(fetched, most * self->size));
    tsr_planner_use(planner, terms.buffer);
    tsr_planner_use(planner, self->result);
    tsr_planner_use(planner, self->staging);
    tsr_planner_add(planner, &self->base.step);
    count_traffic(planner, self, layout);
}
