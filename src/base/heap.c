#include "src/base/heap.h"

#include "src/base/error.h"

void *tsr_allocate(size_t bytes, const char *what)
{
    void *memory = malloc(bytes);
    return memory ? memory : tsr_fail(NULL, "out of memory: could not allocate %zu bytes for %s", bytes, what);
}

void *tsr_allocate_zeros(size_t count, size_t size, const char *what)
{
    void *memory = calloc(count, size);
    return memory ? memory : tsr_fail(NULL, "out of memory: could not allocate %zu bytes for %s", count * size, what);
}

void tsr_free_variable(const void *variable)
{
    free(*(void *const *)variable);
}
