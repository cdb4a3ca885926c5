/* The one table that every backend fills. */
#ifndef TSR_SRC_DEVICE_BACKEND_H
#define TSR_SRC_DEVICE_BACKEND_H

#include <tessera/device.h>

#include "src/device/contraction.h"
#include "src/device/kernel.h"

enum { TSR_COUNTER_COUNT = TSR_COUNTER_BYTES_BETWEEN_NODES + 1 };

/* A place in a device's memory: what allocate() gave, and a byte offset in it. That is a multiple of 16, or
 * on the host of the size of an element. */
typedef struct tsr_memory {
    void *base;
    size_t offset;
} tsr_memory;

/* Where a caller's buffer lies: `origin` bytes into the buffer `whole`, or with that NULL at the host's address
 * `origin`. */
typedef struct tsr_buffer_place {
    const void *whole;
    uintptr_t origin;
    size_t bytes;
} tsr_buffer_place;

typedef struct tsr_backend_setup {
    int index;   /* It numbers the device as tsr_device_info does. */
    int threads; /* Host work may use this many, which is at least 1. */
    /* Called on each worker thread before its first work, never on the caller's, which is thread 0. May be NULL. */
    void (*bind_thread)(void *binding, int thread);
    void *binding;
    uint64_t *counters; /* They outlive the state. The backend adds to TSR_COUNTER_COMPILATIONS only. */
    bool allows_tf32;
    uint64_t memory_limit; /* If it is not 0, scratch that is taken for speed alone stays a small part of it. */
    void *queue;           /* NULL, or the caller's for all the work, which locate_queue() found on this device */
} tsr_backend_setup;

/* A library routine of one backend. src/device/routine.h gives the names, and the problem that each takes. */
typedef struct tsr_routine {
    const char *name;
    /* Do all that can be done once, as prepare_launch() does. It may be NULL, and may leave `*prepared` NULL. */
    tsr_status (*prepare)(void *state, const void *problem, void **prepared);
    /* The contract of run_launch() holds. */
    tsr_status (*run)(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars);
    /* It is called only if `prepared` is not NULL. */
    void (*release)(void *state, void *prepared);
    /* The scratch that the backend keeps for what was prepared, which other problems reuse. It may be NULL for none. */
    size_t (*scratch_bytes)(const void *prepared);
} tsr_routine;

/* Work on a device runs in the order of the calls, and may still be running when a call returns. One thread at a time
 * uses a state, and several states may be open on one device. A failing slot sets the error message.
 * No slot but enter() changes the caller's current device, or anything else of the process that the caller could
 * notice. */
typedef struct tsr_backend {
    const char *kind;
    /* Whether allocate() gives host memory. Such a backend has finished when a call returns, and its runs never fail.
     */
    bool is_host;
    bool has_cuda_addresses; /* A CUDA-aware MPI can be given what allocate() gave. */

    /* Describe the first `capacity` devices and count them all. With no driver it fails, and the message says why. */
    tsr_status (*list)(tsr_device_info *infos, int capacity, int *count);
    /* Once it has set `*state`, the caller closes that, even if it then fails. */
    tsr_status (*open)(const tsr_backend_setup *setup, void **state);
    void (*close)(void *state);
    /* The index of the device that a caller's stream or queue is on, and the one that a state uses. NULL on the host.
     */
    tsr_status (*locate_queue)(void *queue, int *index);
    void *(*queue)(void *state);

    /* Make the device current on this thread, and then the caller's again. Leave only if entering gave true. Both are
     * NULL where a thread has no current device. */
    bool (*enter)(void *state);
    void (*leave)(void);

    /* `bytes` is never 0. Aligned to 64 bytes or more. Memory may be freed while queued work still uses it. */
    tsr_status (*allocate)(void *state, size_t bytes, void **base);
    void (*free)(void *state, void *base, size_t bytes);
    /* NULL if what allocate() gives is an address, and not a handle. */
    tsr_status (*locate_buffer)(void *state, void *buffer, tsr_buffer_place *place);
    /* Host memory that the device copies to and from at full speed. */
    tsr_status (*allocate_staging)(void *state, size_t bytes, void **host);
    void (*free_staging)(void *state, void *host, size_t bytes);
    /* Both take any byte offset, and return once the host's memory has been read or written. */
    tsr_status (*upload)(void *state, tsr_memory to, const void *from, size_t bytes);
    tsr_status (*download)(void *state, void *to, tsr_memory from, size_t bytes);
    /* Wait for all queued work, and report its failure. */
    tsr_status (*finish)(void *state);

    /* Do all that can be done once. The description outlives the result. Compiling may be left for build(). */
    tsr_status (*prepare_launch)(void *state, const tsr_launch *launch, void **prepared);
    /* Make all that was prepared ready to run. May be NULL. */
    tsr_status (*build)(void *state);

    /* It needs no new memory and waits for no compiler. `buffers` and the scalars are read before the call returns. */
    tsr_status (*run_launch)(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars);

    /* Launches that always run together may be held back and started as one, which saves the host's time. Only
     * run_launch() and finish() are called between hold() and submit(). What the backend learns of the series stays in
     * `*memo`, which starts as NULL and goes to forget() before the launches are released. All three may be NULL. */
    void (*hold)(void *state, void **memo);
    tsr_status (*submit)(void *state);
    void (*forget)(void *state, void *memo);

    /* Allowed while the work is still queued, and before build(). */
    void (*release_launch)(void *state, void *prepared);

    /* These are the library routines that the backend has. The list ends with NULL. */
    const tsr_routine *const *routines;
} tsr_backend;

/* The routine of this name, or NULL if the backend lacks it. */
const tsr_routine *tsr_backend_routine(const tsr_backend *backend, const char *name);

/* The native backend is part of the library. Any other is a module, tessera_KIND.so, in the folder `tessera` beside the
 * library. It is loaded on first use, and exports its table as tsr_backend_KIND. */
extern const tsr_backend tsr_backend_native;

#endif
