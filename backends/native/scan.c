/* Scans on the host. Each line is folded in order by one thread, so the threads change no bit. */
#include "backends/native/state.h"
#include "kernels/scalar/dtypes.h"
#include "kernels/scalar/functions.h"
#include "src/device/routine.h"

/* A strip is this many neighbouring lines, so that its last row stays in the cache. */
enum { STRIP_WIDTH = 1024, ELEMENTS_PER_THREAD = 1 << 16 };

/* Scan the same strip in each of some planes. */
typedef void strip_scanner(const tsr_scan *scan, int64_t planes, int64_t width, const void *source, void *destination);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_SCANNER(id, type, kind, op, name)                                                                       \
    static void scan_##type##_##name(const tsr_scan *scan, int64_t planes, int64_t width, const void *source,          \
                                     void *destination)                                                                \
    {                                                                                                                  \
        const type *from = source;                                                                                     \
        type *to = destination;                                                                                        \
        const int64_t inner = scan->inner, end = scan->length * inner;                                                 \
        for (; planes > 0 && inner == 1; planes--, from += end, to += end) {                                           \
            type total = to[0] = from[0];                                                                              \
            for (int64_t i = 1; i < end; i++) to[i] = total = type##_##name(total, from[i]);                           \
        }                                                                                                              \
        for (; planes > 0; planes--, from += end, to += end) {                                                         \
            for (int64_t i = 0; i < width; i++) to[i] = from[i];                                                       \
            for (int64_t row = inner; row < end; row += inner)                                                         \
                for (int64_t i = row; i < row + width; i++) to[i] = type##_##name(to[i - inner], from[i]);             \
        }                                                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define BIT_DTYPES(X, ...) \
    X(TSR_BOOL, tsr_bool, , __VA_ARGS__) \
    X(TSR_INT8, tsr_int8, , __VA_ARGS__)   X(TSR_UINT8, tsr_uint8, , __VA_ARGS__) \
    X(TSR_INT16, tsr_int16, , __VA_ARGS__) X(TSR_UINT16, tsr_uint16, , __VA_ARGS__) \
    X(TSR_INT32, tsr_int32, , __VA_ARGS__) X(TSR_UINT32, tsr_uint32, , __VA_ARGS__) \
    X(TSR_INT64, tsr_int64, , __VA_ARGS__) X(TSR_UINT64, tsr_uint64, , __VA_ARGS__)
#define SCANNERS(X) \
    TSR_ALL_DTYPES(X, TSR_OP_ADD, add) \
    TSR_ALL_DTYPES(X, TSR_OP_MULTIPLY, multiply) \
    TSR_ALL_DTYPES(X, TSR_OP_MAXIMUM, maximum) \
    TSR_ALL_DTYPES(X, TSR_OP_MINIMUM, minimum) \
    TSR_ALL_DTYPES(X, TSR_OP_FMAX, fmax) \
    TSR_ALL_DTYPES(X, TSR_OP_FMIN, fmin) \
    X(TSR_FLOAT32, tsr_float32, , TSR_OP_LOGADDEXP, logaddexp) \
    X(TSR_FLOAT64, tsr_float64, , TSR_OP_LOGADDEXP, logaddexp) \
    BIT_DTYPES(X, TSR_OP_BITWISE_AND, bitwise_and) \
    BIT_DTYPES(X, TSR_OP_BITWISE_OR, bitwise_or) \
    BIT_DTYPES(X, TSR_OP_BITWISE_XOR, bitwise_xor)
/* clang-format on */
SCANNERS(DEFINE_SCANNER)

#define LIST_SCANNER(id, type, kind, op, name) [op][id] = scan_##type##_##name,
static strip_scanner *const scanners[][TSR_DTYPE_COUNT] = {SCANNERS(LIST_SCANNER)};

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
    const int64_t first = tsr_native_share(strips, thread, threads),
                  end = tsr_native_share(strips, thread + 1, threads);
    const int64_t planes = strips_across == 1 ? end - first : 1;
    for (int64_t strip = first; strip < end; strip += planes) {
        const int64_t column = strip % strips_across * STRIP_WIDTH,
                      width = tsr_min64(STRIP_WIDTH, scan->inner - column);
        const int64_t offset = (strip / strips_across * scan->length * scan->inner + column) * size;
        scanners[scan->op][scan->dtype](scan, planes, width, job->from + offset, job->to + offset);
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
