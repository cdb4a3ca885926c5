/* A rank's log, and the two reports that rank 0 writes from all of them. */
#ifndef TSR_DIST_RUNTIME_LOG_ENTRIES_H
#define TSR_DIST_RUNTIME_LOG_ENTRIES_H

#include <stdio.h>

#include "src/base/hash.h"
#include "src/device/observer.h"

enum { TSR_LOG_ROWS = 1024, TSR_LOG_EVENTS = 1 << 20, TSR_LOG_LABEL = 240 };

/* The totals of all that had one activity and label. */
typedef struct tsr_log_row {
    uint64_t key;
    tsr_activity activity;
    char label[TSR_LOG_LABEL];
    uint64_t calls, bytes;
    double seconds;
    double slowest; /* In a table of several ranks, this is the most seconds that one of them has. */
} tsr_log_row;

/* The last row takes all that finds no room. */
typedef struct tsr_log_table {
    int count;
    tsr_log_row rows[TSR_LOG_ROWS];
} tsr_log_table;

typedef struct tsr_log_event {
    int row;
    uint64_t bytes;
    double start, seconds;
} tsr_log_event;

typedef struct tsr_log {
    tsr_log_table table;
    uint64_t event_count; /* The first TSR_LOG_EVENTS of them are kept, if there is a timeline. */
    tsr_log_event events[];
} tsr_log;

/* The row of an activity and label, which is added if there is none. */
tsr_log_row *tsr_log_row_of(tsr_log_table *table, tsr_activity activity, const char *label);

/* Add a rank's totals to those of the others. */
void tsr_profile_add(tsr_log_table *all, const tsr_log_table *own);
void tsr_profile_print(FILE *stream, tsr_log_table *all, int ranks);

/* Write one rank's part of the timeline. Call it for each rank in order. */
void tsr_timeline_write(FILE *file, const tsr_log *log, int rank, int ranks);

#endif
