/* Choosing the loops for this CPU, and the core's own use of them. */
#include "kernels/cpu/loops.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/prefetch.h"
#include "kernels/scalar/dtypes.h"
#include "kernels/scalar/functions.h"

static tsr_loops chosen;

static void choose(void)
{
    tsr_loops_fill_baseline(&chosen);
#ifdef __x86_64__
    const char *limit = getenv("TESSERA_ISA");
    if (limit && strcmp(limit, "baseline") == 0) return;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
    tsr_loops_fill_avx2(&chosen);
    if (limit && strcmp(limit, "avx2") == 0) return;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        tsr_loops_fill_avx512(&chosen);
#endif
}

const tsr_loops *tsr_loops_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return &chosen;
}

#define IDENTITY(id, type, ...)                                                                                        \
    case id: {                                                                                                         \
        type value = type##_identity_add();                                                                            \
        if (op == TSR_OP_MULTIPLY) value = type##_identity_multiply();                                                 \
        if (op == TSR_OP_MAXIMUM) value = type##_identity_maximum();                                                   \
        if (op == TSR_OP_MINIMUM) value = type##_identity_minimum();                                                   \
        memcpy(element.bytes, &value, sizeof value);                                                                   \
    } break;

tsr_element tsr_op_identity(tsr_op op, tsr_dtype dtype)
{
    tsr_element element = {{0}};
    switch (dtype) {
        TSR_ALL_DTYPES(IDENTITY, )
    }
    return element;
}

void tsr_host_apply(tsr_op op, tsr_dtype dtype, int64_t count, void *out, const void *a, const void *b)
{
    tsr_loops_get()->apply[dtype][op](count, out, a, b, NULL);
}

/* The order of two operands decides which of two zeros or two NaNs comes out. So this computes both orders, and where
 * they differ takes the result with the lower bytes. */
void tsr_host_combine(tsr_op op, tsr_dtype dtype, int64_t count, void *into, const void *other)
{
    const size_t size = tsr_dtype_size(dtype);
    const size_t total = (size_t)count * size;
    _Alignas(TSR_CACHE_LINE) char exchanged[4096];
    for (size_t done = 0; done < total; done += sizeof exchanged) {
        const size_t bytes = total - done < sizeof exchanged ? total - done : sizeof exchanged;
        char *own = (char *)into + done;
        const char *theirs = (const char *)other + done;
        tsr_host_apply(op, dtype, (int64_t)(bytes / size), exchanged, theirs, own);
        tsr_host_apply(op, dtype, (int64_t)(bytes / size), own, own, theirs);
        if (memcmp(exchanged, own, bytes) == 0) continue;
        for (size_t at = 0; at < bytes; at += size)
            if (memcmp(exchanged + at, own + at, size) < 0) memcpy(own + at, exchanged + at, size);
    }
}

void tsr_host_cast(tsr_dtype to_dtype, tsr_dtype from_dtype, int64_t count, void *to, const void *from)
{
    tsr_loops_get()->cast[from_dtype][to_dtype](count, to, from, NULL, NULL);
}
