/* Taking turns among the workers of one node that share a cache. A turn lasts until its process ends. */
#ifndef TSR_KERNELS_JIT_WORKER_TURN_H
#define TSR_KERNELS_JIT_WORKER_TURN_H

#include "src/base/hash.h"

/* Wait up to about `seconds` until no other worker has this key and few enough are compiling, and say whether that came
 * about. Unless `is_awaited`, give up at once if another has the key or too many are waiting. */
bool tsr_turn_take(const char *cache, tsr_hash key, bool is_awaited, double seconds);

#endif
