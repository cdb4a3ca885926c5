/* Asking for memory that is soon to be read. A processor finds a long stream by itself, but only while the loads keep
 * coming: not across the pauses and jumps between tiles. The address need not be valid. */
#ifndef TSR_KERNELS_CPU_PREFETCH_H
#define TSR_KERNELS_CPU_PREFETCH_H

#include <stdint.h>

enum { TSR_CACHE_LINE = 64 };

/* A single stream is prefetched sparsely: one line in TSR_PREFETCH_STRIDE bytes, TSR_STREAM_AHEAD bytes on. Asking for
 * each of its lines can halve its speed. Streams that alternate, or run beside stores, need each line, half as far on.
 */
enum { TSR_PREFETCH_STRIDE = 256, TSR_STREAM_AHEAD = 4096 };

/* Prefetch into the second cache. The first holds few lines that lie a power of two apart, and on some processors a
 * stream that is prefetched into it arrives a third slower than one that is not prefetched at all. */
/* NOLINTBEGIN(performance-no-int-to-ptr): a pointer may not leave its array, but a number may. */
static inline void tsr_prefetch(const void *data, int64_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)data + (uintptr_t)ahead), 0, 2);
}
/* NOLINTEND(performance-no-int-to-ptr) */

#endif
