/* An open native device: its threads and their work memory. */
#ifndef TSR_NATIVE_STATE_H
#define TSR_NATIVE_STATE_H

#include "kernels/cpu/loops.h"
#include "src/device/backend.h"

enum { TSR_NATIVE_LINE = 64 };
/* An output of so many bytes would leave the cache before it is read again. */
enum { TSR_NATIVE_LARGE_OUTPUT = 16 << 20 };

/* Work memory that grows when something is prepared, and keeps nothing from one run to the next. */
typedef struct tsr_native_scratch {
    char *data;
    size_t bytes;
} tsr_native_scratch;

typedef struct tsr_native_state {
    tsr_backend_setup setup;
    uint64_t serial; /* No other state has had this number. */
    const tsr_loops *loops;
    tsr_native_scratch shared;
    tsr_native_scratch *own;           /* Each thread has one. */
    struct tsr_native_module *modules; /* The generated code is listed with the last used first. */
    struct tsr_native_hold **holds;    /* The launch that is being prepared lists its modules here. */
} tsr_native_state;

/* Call `work` on up to `threads` threads, the caller's being 0, and wait for them. It is told how many there are, which
 * may be fewer than were asked for. With one, no other thread is woken. */
typedef void tsr_native_work(void *argument, int thread, int threads);
void tsr_native_parallel(const tsr_native_state *state, int threads, tsr_native_work *work, void *argument);

/* Where a thread's even share of `count` things starts. */
static inline int64_t tsr_native_share(int64_t count, int64_t thread, int64_t threads)
{
    return count / threads * thread + count % threads * thread / threads;
}

static inline size_t tsr_native_whole_lines(size_t bytes)
{
    return (bytes + TSR_NATIVE_LINE - 1) / TSR_NATIVE_LINE * TSR_NATIVE_LINE;
}

/* Make it at least this large, and aligned to a cache line. Failure leaves it as it was. */
tsr_status tsr_native_reserve(tsr_native_scratch *scratch, size_t bytes);

extern const tsr_routine tsr_native_gather, tsr_native_scatter, tsr_native_survey, tsr_native_compress;
extern const tsr_routine tsr_native_chain, tsr_native_contraction, tsr_native_scan, tsr_native_search;
extern const tsr_routine tsr_native_transform;
extern const tsr_routine tsr_native_sort, tsr_native_merge, tsr_native_bisect;
extern const tsr_routine tsr_native_stencil;

/* The backend's slots for memory. */
tsr_status tsr_native_allocate(void *state, size_t bytes, void **base);
void tsr_native_free(void *state, void *base, size_t bytes);

#endif
