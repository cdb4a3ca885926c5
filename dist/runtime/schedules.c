#include "dist/runtime/schedules.h"

enum { MOST_SCHEDULES = 512, MOST_WEIGHT = 96 << 20, LEAST_WEIGHT = 32 << 10, MOST_DOUBLINGS = 16 };
/* Each slab of a transfer has a schedule of its own, and those must not crowd out the caller's plans. */
enum { MOST_TRANSFERS = 32 };

tsr_schedule *tsr_schedules_find(const tsr_schedules *cache, tsr_hash key)
{
    tsr_schedule *schedule = cache->newest;
    while (schedule && !tsr_hash_equal(schedule->key, key)) schedule = schedule->older;
    return schedule;
}

void tsr_schedules_use(tsr_schedules *cache, tsr_schedule *schedule)
{
    tsr_schedule **link = &cache->newest;
    while (*link != schedule) link = &(*link)->older;
    *link = schedule->older;
    schedule->older = cache->newest;
    cache->newest = schedule;
    schedule->runs++;
}

static void release(tsr_schedule **link)
{
    tsr_schedule *schedule = *link;
    *link = schedule->older;
    tsr_schedule_release(schedule);
}

/* One flag is set for each doubling, so the union of all ranks' flags tells the largest size. */
unsigned tsr_schedules_size_flags(const tsr_schedule *schedule)
{
    unsigned flags = 0;
    for (int i = 0; i < MOST_DOUBLINGS && (size_t)LEAST_WEIGHT << i < schedule->bytes; i++) flags |= 1U << i;
    return flags * TSR_FLAG_FIRST_SIZE;
}

void tsr_schedules_add(tsr_schedules *cache, tsr_hash key, unsigned flags, tsr_schedule *schedule)
{
    schedule->weight = (size_t)LEAST_WEIGHT << __builtin_popcount(flags / TSR_FLAG_FIRST_SIZE);
    schedule->key = key;
    schedule->number = ++cache->added;
    schedule->older = cache->newest;
    cache->newest = schedule;
    int count = 1, transfers = schedule->is_transfer;
    size_t weight = schedule->weight;
    for (tsr_schedule **link = &schedule->older; *link;) {
        const bool is_old_transfer = (*link)->is_transfer && ++transfers > MOST_TRANSFERS;
        if (is_old_transfer || ++count > MOST_SCHEDULES || (weight += (*link)->weight) > MOST_WEIGHT)
            release(link);
        else
            link = &(*link)->older;
    }
}

void tsr_schedules_clear(tsr_schedules *cache)
{
    while (cache->newest) release(&cache->newest);
}
