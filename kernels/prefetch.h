/* Asking for memory that is soon to be read. A processor finds a long stream by itself, but only while the loads keep
 * coming: not across the pauses and jumps between tiles. The address need not be valid. */
#ifndef TSR_KERNELS_PREFETCH_H
#define TSR_KERNELS_PREFETCH_H

#include <stdint.h>

enum { TSR_CACHE_LINE = 64, TSR_STREAM_AHEAD = 4096 /* bytes that hide the latency of memory */ };

/* NOLINTBEGIN(performance-no-int-to-ptr): a pointer may not leave its array, but a number may. */
static inline void tsr_prefetch(const void *data, int64_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)data + (uintptr_t)ahead));
}

/* To the second cache, for lines that may lie a power of two apart, of which the first holds few. */
static inline void tsr_prefetch_far(const void *data, int64_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)data + (uintptr_t)ahead), 0, 2);
}
/* NOLINTEND(performance-no-int-to-ptr) */

#endif
