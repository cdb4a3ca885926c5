/* Running sums on the host. Each line is summed in order by one thread, so the threads change no bit. */
#include "backends/native/state.h"
#include "kernels/scalar/dtypes.h"
#include "kernels/scalar/functions.h"
#include "src/device/routine.h"

/* A strip is this many neighbouring lines, so that its last row stays in the cache. */
enum { STRIP_WIDTH = 1024, ELEMENTS_PER_THREAD = 1 << 16 };

typedef void strip_scanner(const tsr_scan *scan, int64_t width, const void *source, void *destination);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_SCANNER(id, type, ...)                                                                                  \
    static void scan_##type(const tsr_scan *scan, int64_t width, const void *source, void *destination)                \
    {                                                                                                                  \
        const type *from = source;                                                                                     \
        type *to = destination;                                                                                        \
        const int64_t inner = scan->inner, end = scan->length * inner;                                                 \
        for (int64_t i = 0; i < width; i++) to[i] = from[i];                                                           \
        if (inner == 1) {                                                                                              \
            type total = from[0];                                                                                      \
            for (int64_t i = 1; i < end; i++) to[i] = total = type##_add(total, from[i]);                              \
            return;                                                                                                    \
        }                                                                                                              \
        for (int64_t row = inner; row < end; row += inner)                                                             \
            for (int64_t i = row; i < row + width; i++) to[i] = type##_add(to[i - inner], from[i]);                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
TSR_ALL_DTYPES(DEFINE_SCANNER, )

#define LIST_SCANNER(id, type, ...) [id] = scan_##type,
static strip_scanner *const scanners[] = {TSR_ALL_DTYPES(LIST_SCANNER, )};

struct job {
    const tsr_scan *scan;
    const char *from;
    char *to;
};

static void scan_share(void *argument, int thread, int threads)
{
    const struct job *job = argument;
    const tsr_scan *scan = job->scan;
    const int64_t size = (int64_t)tsr_dtype_size(scan->dtype);
    const int64_t strips_across = (scan->inner + STRIP_WIDTH - 1) / STRIP_WIDTH;
    const int64_t strips = scan->outer * strips_across;
    const int64_t end = tsr_native_share(strips, thread + 1, threads);
    for (int64_t strip = tsr_native_share(strips, thread, threads); strip < end; strip++) {
        const int64_t column = strip % strips_across * STRIP_WIDTH;
        const int64_t offset = (strip / strips_across * scan->length * scan->inner + column) * size;
        scanners[scan->dtype](scan, tsr_min64(STRIP_WIDTH, scan->inner - column), job->from + offset, job->to + offset);
    }
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_native_state *native = state;
    const tsr_scan *scan = problem;
    const tsr_memory from = buffers[scan->from], to = buffers[scan->to];
    struct job job = {scan, (const char *)from.base + from.offset, (char *)to.base + to.offset};
    const int64_t worthwhile = scan->outer * scan->length * scan->inner / ELEMENTS_PER_THREAD;
    tsr_native_parallel(native, (int)tsr_min64(worthwhile, native->setup.threads), scan_share, &job);
    return TSR_OK;
}

const tsr_routine tsr_native_scan = {TSR_ROUTINE_SCAN, .run = run};
