#include <inttypes.h>
#include <stdlib.h>

#include "dist/runtime/log/entries.h"

static const char *const activity_names[] = {
    [TSR_ACTIVITY_KERNEL] = "kernel",         [TSR_ACTIVITY_MESSAGES] = "messages",  [TSR_ACTIVITY_WAIT] = "wait",
    [TSR_ACTIVITY_COLLECTIVE] = "collective", [TSR_ACTIVITY_TRANSFER] = "transfer",  [TSR_ACTIVITY_TRACING] = "tracing",
    [TSR_ACTIVITY_PLANNING] = "planning",     [TSR_ACTIVITY_COMPILING] = "compiling"};

tsr_log_row *tsr_log_row_of(tsr_log_table *table, tsr_activity activity, const char *label)
{
    tsr_hash hash = {activity, 0};
    tsr_hash_bytes(&hash, label, strnlen(label, TSR_LOG_LABEL - 1));
    for (int i = 0; i < table->count; i++)
        if (table->rows[i].key == hash.low) return &table->rows[i];
    if (table->count == TSR_LOG_ROWS) return &table->rows[TSR_LOG_ROWS - 1];
    tsr_log_row *row = &table->rows[table->count++];
    *row = (tsr_log_row){.key = hash.low, .activity = activity};
    snprintf(row->label, sizeof row->label, "%s", table->count == TSR_LOG_ROWS ? "all other steps" : label);
    return row;
}

void tsr_profile_add(tsr_log_table *all, const tsr_log_table *own)
{
    for (const tsr_log_row *row = own->rows; row < own->rows + own->count; row++) {
        tsr_log_row *total = tsr_log_row_of(all, row->activity, row->label);
        if (row->calls > total->calls) total->calls = row->calls;
        if (row->seconds > total->slowest) total->slowest = row->seconds;
        total->bytes += row->bytes;
        total->seconds += row->seconds;
    }
}

static int slowest_first(const void *left, const void *right)
{
    const double a = ((const tsr_log_row *)left)->slowest, b = ((const tsr_log_row *)right)->slowest;
    return (a < b) - (a > b);
}

void tsr_profile_print(FILE *stream, tsr_log_table *all, int ranks)
{
    qsort(all->rows, (size_t)all->count, sizeof *all->rows, slowest_first);
    fprintf(stream, "Tessera's profile of %d rank%s\n%10s %9s %9s %9s  %-10s  %s\n", ranks, ranks == 1 ? "" : "s",
            "seconds", "calls", "GB/s", "imbalance", "activity", "step");
    for (const tsr_log_row *row = all->rows; row < all->rows + all->count; row++) {
        char rate[32] = "-";
        if (row->bytes > 0 && row->slowest > 0)
            snprintf(rate, sizeof rate, "%.2f", 1e-9 * (double)row->bytes / row->slowest);
        fprintf(stream, "%10.6f %9" PRIu64 " %9s %9.2f  %-10s  %s\n", row->slowest, row->calls, rate,
                row->seconds > 0 ? row->slowest * ranks / row->seconds : 1, activity_names[row->activity], row->label);
    }
}

/* The Trace Event Format's JSON, with a process for each rank. Times are whole nanoseconds, as microseconds with an
 * exponent, so that the caller's locale cannot change them. */
void tsr_timeline_write(FILE *file, const tsr_log *log, int rank, int ranks)
{
    const uint64_t kept = log->event_count < TSR_LOG_EVENTS ? log->event_count : TSR_LOG_EVENTS;
    fprintf(file, "%s\n{\"ph\": \"M\", \"pid\": %d, \"name\": \"process_name\", \"args\": {\"name\": \"rank %d",
            rank == 0 ? "{\"traceEvents\": [" : ",", rank, rank);
    if (kept < log->event_count) fprintf(file, ", without its last %" PRIu64 " events", log->event_count - kept);
    fputs("\"}}", file);
    for (const tsr_log_event *event = log->events; event < log->events + kept; event++) {
        const tsr_log_row *row = &log->table.rows[event->row];
        fprintf(file,
                ",\n{\"ph\": \"X\", \"pid\": %d, \"tid\": 0, \"cat\": \"%s\", \"name\": \"%s: %s\", \"ts\": %.0fe-3, "
                "\"dur\": %.0fe-3, \"args\": {\"bytes\": %" PRIu64 "}}",
                rank, activity_names[row->activity], activity_names[row->activity], row->label, 1e9 * event->start,
                1e9 * event->seconds, event->bytes);
    }
    if (rank == ranks - 1) fputs("\n]}\n", file);
}
