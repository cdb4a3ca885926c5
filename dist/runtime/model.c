#include "dist/runtime/model.h"

#include <stdlib.h>

typedef struct rank_totals {
    uint64_t tensor_bytes, work_bytes;
    uint64_t counters[TSR_COUNTER_COUNT];
} rank_totals;

struct tsr_model {
    int ranks;
    uint64_t limit;
    const tsr_nodes *nodes;
    rank_totals rank[];
};

tsr_model *tsr_model_create(const tsr_machine *machine)
{
    tsr_model *model = calloc(1, sizeof *model + (size_t)machine->ranks * sizeof(rank_totals));
    if (!model) return NULL;
    model->ranks = machine->ranks;
    model->nodes = machine->nodes;
    model->limit = machine->memory_limit ? machine->memory_limit : UINT64_MAX;
    return model;
}

static void raise_peak(rank_totals *own, uint64_t bytes)
{
    if (bytes > own->counters[TSR_COUNTER_PEAK_BYTES]) own->counters[TSR_COUNTER_PEAK_BYTES] = bytes;
}

static void update_memory(rank_totals *own)
{
    own->counters[TSR_COUNTER_BYTES_IN_USE] = own->tensor_bytes + own->work_bytes;
    raise_peak(own, own->counters[TSR_COUNTER_BYTES_IN_USE]);
}

void tsr_model_hold(tsr_model *model, const tsr_layout *layout, tsr_dtype dtype, int change)
{
    for (int rank = 0; rank < model->ranks; rank++) {
        rank_totals *own = &model->rank[rank];
        own->tensor_bytes += (uint64_t)(change * tsr_layout_count(layout, rank)) * tsr_dtype_size(dtype);
        if (own->tensor_bytes + own->work_bytes > model->limit) own->work_bytes = 0;
        update_memory(own);
    }
}

/* Leases are only guessed, so they count toward the peak but cause no refusal. */
tsr_status tsr_model_run(tsr_model *model, const tsr_figures *figures)
{
    for (int rank = 0; rank < model->ranks; rank++) {
        const uint64_t needed = model->rank[rank].tensor_bytes + figures[rank].work_bytes;
        if (needed > model->limit)
            return tsr_fail(TSR_ERR_MEMORY,
                            "out of memory: rank %d would need %s, but the memory limit is %s; use smaller tensors, "
                            "more ranks or more memory",
                            rank, tsr_bytes_text((double)needed).text, tsr_bytes_text((double)model->limit).text);
    }
    for (int rank = 0; rank < model->ranks; rank++) {
        rank_totals *own = &model->rank[rank];
        if (figures[rank].work_bytes > own->work_bytes) own->work_bytes = figures[rank].work_bytes;
        update_memory(own);
        raise_peak(own, own->counters[TSR_COUNTER_BYTES_IN_USE] + figures[rank].leased_bytes);
        tsr_figures_count(&figures[rank], own->counters);
    }
    return TSR_OK;
}

void tsr_model_drop_work(tsr_model *model)
{
    for (int rank = 0; rank < model->ranks; rank++) {
        model->rank[rank].work_bytes = 0;
        update_memory(&model->rank[rank]);
    }
}

uint64_t tsr_model_counter(const tsr_model *model, tsr_counter counter)
{
    uint64_t largest = 0;
    const tsr_nodes *nodes = counter == TSR_COUNTER_BYTES_BETWEEN_NODES ? model->nodes : NULL;
    for (int node = 0; nodes && node < nodes->count; node++) {
        uint64_t total = 0;
        for (int place = nodes->first_place[node]; place < nodes->first_place[node + 1]; place++)
            total += model->rank[nodes->rank_at[place]].counters[counter];
        if (total > largest) largest = total;
    }
    for (int rank = 0; rank < model->ranks; rank++)
        if (model->rank[rank].counters[counter] > largest) largest = model->rank[rank].counters[counter];
    return largest;
}

void tsr_model_reset_counters(tsr_model *model)
{
    for (int rank = 0; rank < model->ranks; rank++) {
        memset(model->rank[rank].counters, 0, sizeof model->rank[rank].counters);
        update_memory(&model->rank[rank]);
    }
}
