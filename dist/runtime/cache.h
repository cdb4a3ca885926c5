/* The schedules that a context keeps. It changes only in ways that all ranks share, so all find a graph or none does.
 */
#ifndef TSR_DIST_RUNTIME_CACHE_H
#define TSR_DIST_RUNTIME_CACHE_H

#include "dist/runtime/schedule.h"

/* All zeros is empty. */
typedef struct tsr_cache {
    tsr_schedule *newest;
    uint64_t added;
} tsr_cache;

/* NULL if there is none. Local. */
tsr_schedule *tsr_cache_find(const tsr_cache *cache, tsr_hash key);
/* Count a run of a schedule that is in the cache. Logically collective, as are the rest. */
void tsr_cache_use(tsr_cache *cache, tsr_schedule *schedule);
/* Take over a schedule, and release those that have been idle longest if there are too many. */
void tsr_cache_add(tsr_context *ctx, tsr_cache *cache, tsr_hash key, tsr_schedule *schedule);
void tsr_cache_clear(tsr_context *ctx, tsr_cache *cache);

#endif
