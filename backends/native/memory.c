/* Host memory for tensors and for work. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/native/state.h"
#include "src/base/error.h"

enum { HUGE_PAGE = 2 << 20, LARGE = 2 * HUGE_PAGE };

static tsr_status out_of_memory(size_t bytes)
{
    return tsr_fail(TSR_ERR_MEMORY, "the host has no room for %zu more bytes; use more nodes or smaller tensors",
                    bytes);
}

tsr_status tsr_native_reserve(tsr_native_scratch *scratch, size_t bytes)
{
    if (bytes <= scratch->bytes) return TSR_OK;
    void *data = NULL;
    if (posix_memalign(&data, TSR_NATIVE_LINE, bytes) != 0) return out_of_memory(bytes);
    free(scratch->data);
    *scratch = (tsr_native_scratch){data, bytes};
    return TSR_OK;
}

/* Blocks that all start on a huge page would meet, element for element, in the same cache sets. */
static size_t next_stagger(void)
{
    static atomic_uint blocks;
    return (size_t)(atomic_fetch_add(&blocks, 1) % 16) * (4096 + 256);
}

static char *map_huge_pages(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t length = (bytes + page - 1) / page * page;
    char *mapped = mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    const size_t before = (0 - (uintptr_t)mapped) % HUGE_PAGE;
    if (before > 0) munmap(mapped, before);
    munmap(mapped + before + length, HUGE_PAGE - before);
    madvise(mapped + before, length, MADV_HUGEPAGE);
    return mapped + before;
}

/* A page lands by the thread that first touches it, and kernels share a block out in the same way. */
static void touch(void *argument, int thread, int threads)
{
    const tsr_native_scratch *block = argument;
    const int64_t end = tsr_native_share((int64_t)block->bytes, thread + 1, threads);
    for (int64_t at = tsr_native_share((int64_t)block->bytes, thread, threads); at < end; at += 4096)
        block->data[at] = 0;
}

tsr_status tsr_native_allocate(void *state, size_t bytes, void **base)
{
    const tsr_native_state *native = state;
    if (bytes < LARGE) return posix_memalign(base, TSR_NATIVE_LINE, bytes) == 0 ? TSR_OK : out_of_memory(bytes);
    const size_t stagger = next_stagger();
    char *mapped = bytes <= PTRDIFF_MAX ? map_huge_pages(stagger + bytes) : NULL;
    if (!mapped) return out_of_memory(bytes);
    tsr_native_scratch block = {mapped + stagger, bytes};
    if (native->setup.threads > 1) tsr_native_parallel(native, native->setup.threads, touch, &block);
    *base = block.data;
    return TSR_OK;
}

void tsr_native_free(void *state, void *base, size_t bytes)
{
    (void)state;
    const size_t stagger = (uintptr_t)base % HUGE_PAGE;
    if (bytes < LARGE)
        free(base);
    else
        munmap((char *)base - stagger, stagger + bytes);
}
