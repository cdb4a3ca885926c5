/* What the CUDA and OpenCL backends share: a queue of work on one device, and the kernels compiled for it.
 * A backend's state starts with a tsr_queue, and supplies a tsr_driver. */
#ifndef TSR_BACKENDS_COMMON_QUEUE_H
#define TSR_BACKENDS_COMMON_QUEUE_H

#include "kernels/gpu/generate.h"
#include "src/base/hash.h"
#include "src/device/backend.h"

typedef struct tsr_queue tsr_queue;
/* A kernel that has been asked for. It is shared by all who ask for the same text. */
typedef struct tsr_queue_kernel tsr_queue_kernel;

/* One run of a kernel, which takes `pointer_count` buffers and then `block` by value. */
typedef struct tsr_dispatch {
    int64_t groups; /* There are fewer than 2^31. */
    int threads;
    int pointer_count;
    void *const *pointers; /* Each is from allocate(), or is NULL. */
    const void *block;
    size_t block_bytes;  /* It is a multiple of 8, and `block` can be read up to the next multiple of 16. */
    size_t shared_bytes; /* Only kernels for matrix units take this dynamic shared memory, and never in a series. */
} tsr_dispatch;

/* The calls of a device's API that the shared code needs beyond those of the backend's table. */
typedef struct tsr_driver {
    /* Make a program from source. Give also what load() would make it from, to be freed with free(). */
    tsr_status (*compile)(tsr_queue *queue, const char *source, void **program, void **binary, size_t *bytes);
    tsr_status (*load)(tsr_queue *queue, const void *binary, size_t bytes, void **program);
    /* Allowed while the program's kernels are still queued, and after each that was found has been dropped. */
    void (*unload)(tsr_queue *queue, void *program);
    tsr_status (*find)(tsr_queue *queue, void *program, const char *name, void **kernel);
    void (*drop)(void *kernel); /* This slot may be NULL. */
    tsr_status (*dispatch)(tsr_queue *queue, void *kernel, const tsr_dispatch *dispatch);
} tsr_driver;

/* Device memory that only grows. All zeros is none. */
typedef struct tsr_queue_scratch {
    void *base;
    size_t bytes;
} tsr_queue_scratch;

/* The backend fills the members above `functions`, and zeroes the rest. */
struct tsr_queue {
    const tsr_backend *backend;
    const tsr_driver *driver;
    tsr_device_info info;
    tsr_tuning tuning;
    tsr_hash target; /* It hashes all that decides what compile() gives, but the source. */
    uint64_t *counters;

    tsr_queue_kernel *functions; /* The kernel that was last asked for comes first. */
    int idle_count, unbuilt_count;
    struct tsr_queue_family *families;
    tsr_hash prelude;          /* It hashes the text that programs start with. */
    tsr_queue_scratch scratch; /* Any run may overwrite it. */
    tsr_queue_scratch partial; /* A routine leaves results here for a launch, which may itself need the scratch. */
};

/* Free what the shared code holds, when the backend closes. */
void tsr_queue_clear(tsr_queue *queue);

/* Ask for the kernel that `source` defines after tsr_device_prelude(dtypes), under the name TSR_ENTRY. It can run after
 * the next tsr_queue_build(). A dtype that the device lacks is TSR_ERR_UNSUPPORTED. */
tsr_status tsr_queue_request(tsr_queue *queue, const tsr_text *source, unsigned dtypes, tsr_queue_kernel **out);
/* Accepts NULL. The kernel stays for a while, in case it is asked for again. */
void tsr_queue_release(tsr_queue *queue, tsr_queue_kernel *function);
tsr_status tsr_queue_dispatch(tsr_queue *queue, const tsr_queue_kernel *function, const tsr_dispatch *dispatch);

enum { TSR_MOST_SIZES = 48 };

/* A kernel that may serve other sizes too, and those that it then takes as arguments. */
typedef struct tsr_sized_kernel {
    tsr_queue_kernel *function;
    int size_count;
    int64_t sizes[TSR_MOST_SIZES];
} tsr_sized_kernel;

/* The same two calls for a source with the sizes of kernels/gpu/sizes.h, whose pointers and block take at most
 * `argument_bytes`. */
tsr_status tsr_queue_request_sized(tsr_queue *queue, const tsr_text *source, unsigned dtypes, size_t argument_bytes,
                                   tsr_sized_kernel *out);
tsr_status tsr_queue_dispatch_sized(tsr_queue *queue, const tsr_sized_kernel *kernel, const tsr_dispatch *dispatch);
void tsr_queue_forget_families(tsr_queue *queue);

/* Make `scratch` at least this large. It may move. */
tsr_status tsr_queue_reserve(tsr_queue *queue, tsr_queue_scratch *scratch, size_t bytes);
void tsr_queue_free(tsr_queue *queue, tsr_queue_scratch *scratch);

/* Slots of the backend's table, whose state is a tsr_queue. */
tsr_status tsr_queue_build(void *state);
tsr_status tsr_queue_prepare_launch(void *state, const tsr_launch *launch, void **prepared);
tsr_status tsr_queue_run_launch(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars);
void tsr_queue_release_launch(void *state, void *prepared);
extern const tsr_routine tsr_queue_gather, tsr_queue_scatter, tsr_queue_survey, tsr_queue_compress;
extern const tsr_routine tsr_queue_stencil;
extern const tsr_routine tsr_queue_contraction, tsr_queue_scan;
extern const tsr_routine tsr_queue_nest, tsr_queue_exact_sum;
extern const tsr_routine tsr_queue_sort, tsr_queue_merge, tsr_queue_bisect;
extern const tsr_routine tsr_queue_tiny_matrices, tsr_queue_tridiagonal;
/* A scan uses this much of the start of the queue's scratch. */
struct tsr_scan;
size_t tsr_queue_scan_scratch_bytes(const tsr_queue *queue, const struct tsr_scan *scan);

/* Fill `pci` and `uuid` in the one form that both kinds of device report. */
void tsr_info_set_pci(tsr_device_info *info, unsigned domain, unsigned bus, unsigned device, unsigned function);
void tsr_info_set_uuid(tsr_device_info *info, const unsigned char bytes[16]);

#endif
