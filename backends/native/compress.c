/* Compression on the host. The mask is cut into parts, which threads count and then copy. */
#include <string.h>

#include "backends/native/state.h"
#include "kernels/scalar/base.h"
#include "kernels/scalar/dtypes.h"
#include "src/device/indexing.h"

enum { PARTS = 256, ELEMENTS_PER_THREAD = 1 << 17, BYTE_RUN = 240, GROUP = sizeof(uint64_t) };

static bool group_is_false(const tsr_bool *mask)
{
    uint64_t group = 0;
    memcpy(&group, mask, sizeof group);
    return group == 0;
}

/* Copy the first `wanted` true elements from position `at` on. A group with none is skipped. In the others a false one
 * is overwritten by the next, so that no branch depends on it. */
typedef void copier(const tsr_bool *mask, const void *source, int64_t at, void *destination, int64_t wanted);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_COPIER(name, type, element)                                                                             \
    static void name(const tsr_bool *mask, const void *source, int64_t at, void *destination, int64_t wanted)          \
    {                                                                                                                  \
        const type *from = source;                                                                                     \
        type *to = destination;                                                                                        \
        int64_t done = 0;                                                                                              \
        while (done + GROUP <= wanted) {                                                                               \
            while (group_is_false(mask + at)) at += GROUP;                                                             \
            _Pragma("GCC unroll 8") for (int i = 0; i < GROUP; i++, at++)                                              \
            {                                                                                                          \
                to[done] = element;                                                                                    \
                done += mask[at] != 0;                                                                                 \
            }                                                                                                          \
        }                                                                                                              \
        for (; done < wanted; at++) {                                                                                  \
            to[done] = element;                                                                                        \
            done += mask[at] != 0;                                                                                     \
        }                                                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define DEFINE_ELEMENT_COPIER(id, type, ...) DEFINE_COPIER(copy_##type, type, from[at])
TSR_ALL_DTYPES(DEFINE_ELEMENT_COPIER, )
DEFINE_COPIER(copy_positions, int64_t, *from + at)

#define LIST_COPIER(id, type, ...) [id] = copy_##type,
static copier *const copiers[] = {TSR_ALL_DTYPES(LIST_COPIER, )};

struct job {
    const tsr_compression *problem;
    const tsr_memory *buffers;
    int parts;
    int64_t starts[PARTS + 1]; /* So many true elements come before each part. */
};

static void *address_of(const struct job *job, int buffer)
{
    return (char *)job->buffers[buffer].base + job->buffers[buffer].offset;
}

/* Short runs are counted in bytes, of which a vector holds the most. */
static int64_t count_true(const tsr_bool *mask, int64_t length)
{
    int64_t total = 0, at = 0;
    for (; at + BYTE_RUN <= length; at += BYTE_RUN) {
        uint8_t count = 0;
        for (int i = 0; i < BYTE_RUN; i++) count += mask[at + i] != 0;
        total += count;
    }
    for (; at < length; at++) total += mask[at] != 0;
    return total;
}

static void count_share(void *argument, int thread, int threads)
{
    struct job *job = argument;
    const tsr_bool *mask = address_of(job, TSR_COMPRESSION_MASK);
    for (int part = thread; part < job->parts; part += threads) {
        const int64_t start = tsr_native_share(job->problem->length, part, job->parts);
        const int64_t end = tsr_native_share(job->problem->length, part + 1, job->parts);
        job->starts[part + 1] = count_true(mask + start, end - start);
    }
}

static void copy_share(void *argument, int thread, int threads)
{
    const struct job *job = argument;
    const tsr_compression *problem = job->problem;
    copier *const copy = problem->gives_positions ? copy_positions : copiers[problem->dtype];
    const void *from = problem->gives_positions ? &problem->first : address_of(job, TSR_COMPRESSION_FROM);
    char *to = address_of(job, TSR_COMPRESSION_TO);
    for (int part = thread; part < job->parts && job->starts[part] < problem->room; part += threads)
        copy(address_of(job, TSR_COMPRESSION_MASK), from, tsr_native_share(problem->length, part, job->parts),
             to + (size_t)job->starts[part] * tsr_dtype_size(problem->dtype),
             tsr_min64(job->starts[part + 1], problem->room) - job->starts[part]);
}

static tsr_status run(void *state, const void *given, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_native_state *native = state;
    const tsr_compression *problem = given;
    const int64_t worthwhile = tsr_min64(problem->length / ELEMENTS_PER_THREAD + 1, PARTS);
    struct job job = {problem, buffers, .parts = (int)tsr_min64(worthwhile, native->setup.threads)};
    tsr_native_parallel(native, job.parts, count_share, &job);
    for (int part = 0; part < job.parts; part++) job.starts[part + 1] += job.starts[part];
    if (problem->total)
        *problem->total = job.starts[job.parts];
    else
        tsr_native_parallel(native, job.parts, copy_share, &job);
    return TSR_OK;
}

const tsr_routine tsr_native_compress = {TSR_ROUTINE_COMPRESS, .run = run};
