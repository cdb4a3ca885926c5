/* The host rounds the sums a batch at a time, once the ranks have added them up, so the step's own memory is bounded.
 * A device that holds all the terms of its sums rounds them itself, and the host does not wait for it. */
#include "dist/ops/exact_sum/step.h"

#include <fenv.h>
#include <inttypes.h>
#include <omp.h>

#include "dist/comm/groups.h"
#include "kernels/exact/accumulator.h"
#include "src/device/routine.h"

enum { BATCH = 2048, TERMS_FOR_THREADS = 1 << 15 };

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
    int device_sums;            /* A device leaves the accumulators of a batch in this buffer. */
    size_t window;              /* Results leave from this offset in the staging memory. */
    const tsr_routine *routine; /* It is NULL if the host adds the terms, or if there are none. */
    void *prepared;
};

/* The terms of a batch, on the host. */
typedef struct host_terms {
    const char *data;
    int64_t count;
} host_terms;

/* Add the terms [from, to). Those of the output that they start in go to `first_sums`. */
static void add_range(const struct exact_sum *self, const host_terms *terms, int64_t from, int64_t to,
                      tsr_accumulator *first_sums, tsr_accumulator *sums)
{
    fenv_t host; /* The host program's mode may round upwards, flush subnormals or trap. */
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    for (int64_t at = from, output = from / self->terms.count; at < to; output++) {
        const int64_t end = tsr_min64(to, (output + 1) * self->terms.count);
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
        add_range(self, terms, 0, terms->count, sums, sums);
        return;
    }
#pragma omp parallel num_threads(self->base.ctx->threads)
    {
        int64_t from, to;
        tsr_accumulator own[2] = {0};
        tsr_split_range(terms->count, omp_get_num_threads(), omp_get_thread_num(), &from, &to);
        add_range(self, terms, from, to, own, sums);
        const int64_t output = from / self->terms.count;
#pragma omp barrier
#pragma omp critical(tsr_exact_sum)
        for (int part = 0; part < self->parts; part++)
            tsr_accumulator_join(&sums[output * self->parts + part], &own[part]);
    }
}

static tsr_memory terms_from(const struct exact_sum *self, const tsr_run *run, int64_t output)
{
    tsr_memory terms = run->buffers[self->terms.buffer];
    terms.offset += (size_t)((self->terms.offset + output * self->terms.count) * self->size);
    return terms;
}

static tsr_status sum_on_device(const struct exact_sum *self, const tsr_run *run, int64_t first, int64_t outputs,
                                int64_t divisor, int to)
{
    const tsr_exact_sums problem = {self->dtype, outputs, self->terms.count, divisor};
    const tsr_memory buffers[] = {terms_from(self, run, first), run->buffers[to]};
    return self->routine->run(run->device->state, &problem, self->prepared, buffers, NULL);
}

static size_t sums_bytes(const struct exact_sum *self, int64_t outputs)
{
    return (size_t)(outputs * self->parts) * sizeof(tsr_accumulator);
}

static tsr_status add_batch(const struct exact_sum *self, const tsr_run *run, int64_t first, int64_t outputs,
                            struct batch *batch)
{
    if (self->terms.count == 0) return TSR_OK;
    if (self->routine) {
        TSR_TRY(sum_on_device(self, run, first, outputs, 0, self->device_sums));
        return tsr_device_get(run->device, batch->sums, run->buffers[self->device_sums], sums_bytes(self, outputs));
    }
    const tsr_memory from = terms_from(self, run, first);
    add_on_threads(self, &(host_terms){(const char *)from.base + from.offset, outputs * self->terms.count},
                   batch->sums);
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
    return sizeof(struct batch) + sums_bytes(self, outputs);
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
    if (self->routine && !self->base.has_peers)
        return run->status == TSR_OK ? sum_on_device(self, run, 0, self->outputs, self->divisor, self->result) : TSR_OK;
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

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct exact_sum *self = (struct exact_sum *)step;
    TSR_TRY(tsr_group_step_prepare(step, device));
    if (device->backend->is_host || self->terms.count == 0) return TSR_OK;
    self->routine = tsr_backend_routine(device->backend, TSR_ROUTINE_EXACT_SUM);
    if (!self->routine)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "the %s backend has no exact sums; use another device",
                        device->backend->kind);
    return self->routine->prepare(device->state, &(tsr_exact_sums){.dtype = self->dtype}, &self->prepared);
}

static void release(tsr_step *step, tsr_device *device)
{
    const struct exact_sum *self = (struct exact_sum *)step;
    if (self->prepared) self->routine->release(device->state, self->prepared);
    tsr_group_step_release(step, device);
}

static void count_traffic(tsr_planner *planner, const struct exact_sum *self, const tsr_layout *layout)
{
    tsr_planner_note(planner, "exact sum of %" PRId64 " terms each, among %d rank%s", self->terms.on_all_ranks,
                     layout->copies, layout->copies > 1 ? "s" : "");
    if (!self->base.has_peers) return;
    planner->figures.collectives += (uint64_t)(self->outputs + BATCH - 1) / BATCH;
    tsr_planner_count_collective(planner, layout, batch_bytes(self, self->outputs));
}

void tsr_exact_step(tsr_planner *planner, const tsr_effect *fold, tsr_terms terms)
{
    static const tsr_step_kind kind = {.prepare = prepare,
                                       .connect = tsr_group_step_connect,
                                       .run = run_sum,
                                       .release = release,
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
    self->window = batch_bytes(self, most);
    self->staging = tsr_planner_buffer(planner, TSR_SPACE_STAGING, self->window + (size_t)(most * self->size));
    if (!planner->machine->all_host && self->base.has_peers) {
        self->device_sums = tsr_planner_buffer(planner, TSR_SPACE_WORK, sums_bytes(self, most));
        tsr_planner_use(planner, self->device_sums);
    }
    tsr_planner_use(planner, terms.buffer);
    tsr_planner_use(planner, self->result);
    tsr_planner_use(planner, self->staging);
    tsr_planner_add(planner, &self->base.step);
    count_traffic(planner, self, layout);
}
