/* The lags of a sweep. The age of an access is how many planes it lies behind the turn. A read is no younger than the
 * earlier writes of its field, and a write is no younger than any earlier access. */
#include "src/device/stencil.h"

#include <limits.h>

static int larger(int a, int b)
{
    return a > b ? a : b;
}

bool tsr_shifts_across(const tsr_field_access *access, int axis)
{
    for (int other = 0; other < TSR_GRID_NDIM; other++)
        if (other != axis && access->shift[other] != 0) return true;
    return false;
}

bool tsr_shifts_own_field(const tsr_field_access *slots, int load_count, int slot_count)
{
    for (int load = 0; load < load_count; load++)
        for (int store = load_count; store < slot_count; store++)
            if (slots[load].field == slots[store].field && tsr_shifts_across(&slots[load], -1)) return true;
    return false;
}

static void note_age(tsr_sweep *sweep, int field, int age)
{
    sweep->oldest[field] = larger(sweep->oldest[field], age);
    if (age < sweep->newest[field]) sweep->newest[field] = age;
}

void tsr_sweep_plan(const tsr_stencil *stencil, const int *owner, int axis, bool turns_apart, tsr_sweep *out)
{
    int *written = out->output_lag;
    bool is_fresh[TSR_MOST_FIELDS] = {0}; /* A stage has written the field, at age `written`. */
    for (int field = 0; field < stencil->field_count; field++) {
        const bool has_inputs = stencil->fields[field].input_count > 0;
        written[field] = out->oldest[field] = has_inputs ? turns_apart : 0;
        out->newest[field] = has_inputs ? 0 : INT_MAX;
    }
    out->longest_lag = turns_apart;
    for (int at = 0; at < stencil->stage_count; at++) {
        const tsr_stage *stage = &stencil->stages[at];
        const tsr_field_access *stores = stage->slots + tsr_stage_load_count(stage);
        const tsr_field_access *end = stage->slots + stage->kernel.slot_count;
        int lag = 0;
        for (const tsr_field_access *load = stage->slots; load < stores; load++) {
            if (load->field < 0) continue;
            const bool waits = turns_apart && is_fresh[owner[load->field]] && tsr_shifts_across(load, axis);
            lag = larger(lag, written[owner[load->field]] + load->shift[axis] + waits);
        }
        for (const tsr_field_access *store = stores; store < end; store++)
            lag = larger(lag, out->oldest[owner[store->field]]);
        for (const tsr_field_access *access = stage->slots; access < end; access++)
            if (access->field >= 0) note_age(out, owner[access->field], lag - access->shift[axis]);
        for (const tsr_field_access *store = stores; store < end; store++) {
            written[owner[store->field]] = lag;
            is_fresh[owner[store->field]] = true;
        }
        out->lag[at] = lag;
        out->longest_lag = larger(out->longest_lag, lag);
    }
    for (int field = 0; field < stencil->field_count; field++) note_age(out, field, written[field]);
}
