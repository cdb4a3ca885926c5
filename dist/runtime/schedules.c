#include "dist/runtime/schedules.h"

/* The weight of a schedule is the number of its graph's operations. */
enum { MOST_SCHEDULES = 512, MOST_WEIGHT = 1 << 17 };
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

static void release_from(tsr_schedule **link)
{
    while (*link) {
        tsr_schedule *schedule = *link;
        *link = schedule->older;
        tsr_schedule_release(schedule);
    }
}

static void release_old_transfers(tsr_schedules *cache)
{
    int transfers = 0;
    for (tsr_schedule **link = &cache->newest; *link;) {
        tsr_schedule *schedule = *link;
        if (schedule->is_transfer && ++transfers > MOST_TRANSFERS) {
            *link = schedule->older;
            tsr_schedule_release(schedule);
        } else {
            link = &schedule->older;
        }
    }
}

void tsr_schedules_add(tsr_schedules *cache, tsr_hash key, tsr_schedule *schedule)
{
    schedule->key = key;
    schedule->number = ++cache->added;
    schedule->older = cache->newest;
    cache->newest = schedule;
    if (schedule->is_transfer) release_old_transfers(cache);
    tsr_schedule **link = &schedule->older;
    int64_t weight = schedule->weight;
    for (int count = 1; *link && count < MOST_SCHEDULES && weight + (*link)->weight <= MOST_WEIGHT; count++) {
        weight += (*link)->weight;
        link = &(*link)->older;
    }
    release_from(link);
}

void tsr_schedules_clear(tsr_schedules *cache)
{
    release_from(&cache->newest);
}
