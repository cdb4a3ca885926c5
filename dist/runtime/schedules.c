#include "dist/runtime/schedules.h"

enum { MOST_SCHEDULES = 512, MOST_WEIGHT = 96 << 20, LEAST_WEIGHT = 32 << 10, MOST_DOUBLINGS = 16 };
/* Each slab of a transfer has a schedule of its own, and those must not crowd out the caller's plans. */
enum { MOST_TRANSFERS = 32 };

tsr_schedule *tsr_schedules_find(const tsr_schedules *cache, tsr_hash key)
{
    tsr_schedule *schedule = cache->buckets[key.low % TSR_SCHEDULE_BUCKETS];
    while (schedule && !tsr_hash_equal(schedule->key, key)) schedule = schedule->next_in_bucket;
    return schedule;
}

static void unlink_by_age(tsr_schedules *cache, const tsr_schedule *schedule)
{
    *(schedule->newer ? &schedule->newer->older : &cache->newest) = schedule->older;
    *(schedule->older ? &schedule->older->newer : &cache->oldest) = schedule->newer;
}

static void link_as_newest(tsr_schedules *cache, tsr_schedule *schedule)
{
    schedule->newer = NULL;
    schedule->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = schedule;
    cache->newest = schedule;
}

void tsr_schedules_use(tsr_schedules *cache, tsr_schedule *schedule)
{
    unlink_by_age(cache, schedule);
    link_as_newest(cache, schedule);
    schedule->runs++;
}

static void release(tsr_schedules *cache, tsr_schedule *schedule)
{
    tsr_schedule **link = &cache->buckets[schedule->key.low % TSR_SCHEDULE_BUCKETS];
    while (*link != schedule) link = &(*link)->next_in_bucket;
    *link = schedule->next_in_bucket;
    unlink_by_age(cache, schedule);
    cache->count--;
    cache->transfers -= schedule->is_transfer;
    cache->weight -= schedule->weight;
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
    tsr_schedule **bucket = &cache->buckets[key.low % TSR_SCHEDULE_BUCKETS];
    schedule->next_in_bucket = *bucket;
    *bucket = schedule;
    link_as_newest(cache, schedule);
    cache->count++;
    cache->transfers += schedule->is_transfer;
    cache->weight += schedule->weight;
    tsr_schedule *transfer = cache->transfers > MOST_TRANSFERS ? cache->oldest : NULL;
    while (transfer && !transfer->is_transfer) transfer = transfer->newer;
    if (transfer) release(cache, transfer);
    while (cache->oldest != schedule && (cache->count > MOST_SCHEDULES || cache->weight > MOST_WEIGHT))
        release(cache, cache->oldest);
}

void tsr_schedules_clear(tsr_schedules *cache)
{
    while (cache->newest) release(cache, cache->newest);
}
