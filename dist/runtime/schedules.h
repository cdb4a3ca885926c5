/* The schedules that a context keeps. It changes only in ways that all ranks share, so all find a graph or none does.
 */
#ifndef TSR_DIST_RUNTIME_SCHEDULES_H
#define TSR_DIST_RUNTIME_SCHEDULES_H

#include "dist/runtime/schedule.h"

enum { TSR_SCHEDULE_BUCKETS = 256 };

/* All zeros is empty. */
typedef struct tsr_schedules {
    tsr_schedule *newest, *oldest;
    tsr_schedule *buckets[TSR_SCHEDULE_BUCKETS];
    int count, transfers;
    size_t weight;
    uint64_t added;
} tsr_schedules;

/* The schedule with this key, or NULL. Local. */
tsr_schedule *tsr_schedules_find(const tsr_schedules *cache, tsr_hash key);
/* The flags of an agreement by which this rank tells the size of a new schedule. Local. */
unsigned tsr_schedules_size_flags(const tsr_schedule *schedule);
/* Count a run of a schedule that is in the cache. Logically collective, as are the rest. */
void tsr_schedules_use(tsr_schedules *cache, tsr_schedule *schedule);
/* Take over a schedule, given the flags that all ranks agreed on. Those that have been idle longest are released if
 * there are too many, or if they take too many bytes. */
void tsr_schedules_add(tsr_schedules *cache, tsr_hash key, unsigned flags, tsr_schedule *schedule);
void tsr_schedules_clear(tsr_schedules *cache);

#endif
