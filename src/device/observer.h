/* Timing what a rank does, for whoever watches its device. */
#ifndef TSR_SRC_DEVICE_OBSERVER_H
#define TSR_SRC_DEVICE_OBSERVER_H

#include <stdint.h>
#include <time.h>

typedef enum tsr_activity {
    TSR_ACTIVITY_KERNEL,
    TSR_ACTIVITY_MESSAGES, /* The rank starts its messages. */
    TSR_ACTIVITY_WAIT,     /* The rank waits for messages, or for the others to agree. */
    TSR_ACTIVITY_COLLECTIVE,
    TSR_ACTIVITY_TRANSFER, /* Data moves between the host and the device. */
    TSR_ACTIVITY_TRACING,  /* The rank interprets a program, or records a call on arrays. */
    TSR_ACTIVITY_PLANNING,
    TSR_ACTIVITY_COMPILING /* The backend prepares a plan's kernels, and may wait for a compiler. */
} tsr_activity;

typedef struct tsr_observer tsr_observer;
struct tsr_observer {
    /* Something that began at `start` has just ended. The label is Tessera's own text, and is borrowed. */
    void (*record)(tsr_observer *self, tsr_activity activity, const char *label, uint64_t bytes, double start);
};

/* In seconds. With a NULL observer, these two cost nothing. */
static inline double tsr_observer_now(const tsr_observer *observer)
{
    struct timespec now = {0};
    if (observer) clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void tsr_observe(tsr_observer *observer, tsr_activity activity, const char *label, uint64_t bytes,
                               double start)
{
    if (observer) observer->record(observer, activity, label, bytes, start);
}

#endif
