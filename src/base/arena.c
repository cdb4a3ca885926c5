#include "src/base/arena.h"

#include <limits.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK = 16 << 10, LARGEST_CHUNK = 4 << 20 };

struct tsr_chunk {
    struct tsr_chunk *next;
    size_t size;
    max_align_t data[];
};

struct tsr_exit {
    jmp_buf jump;
    volatile tsr_status raised;
};

static void catch_raised(struct tsr_exit *exit, tsr_arena *const *arenas, void (*work)(void *), void *argument)
{
    if (!*arenas) {
        if (setjmp(exit->jump) == 0) work(argument);
        return;
    }
    struct tsr_exit *const outer = (*arenas)->exit;
    (*arenas)->exit = exit;
    catch_raised(exit, arenas + 1, work, argument);
    (*arenas)->exit = outer;
}

tsr_status tsr_arenas_try(tsr_arena *const *arenas, void (*work)(void *), void *argument)
{
    struct tsr_exit exit;
    exit.raised = TSR_OK;
    catch_raised(&exit, arenas, work, argument);
    return exit.raised;
}

tsr_status tsr_arena_try(tsr_arena *arena, void (*work)(void *), void *argument)
{
    return tsr_arenas_try((tsr_arena *[]){arena, NULL}, work, argument);
}

void tsr_reraise(tsr_arena *arena, tsr_status status)
{
    arena->exit->raised = status;
    longjmp(arena->exit->jump, 1);
}

void tsr_raise(tsr_arena *arena, tsr_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tsr_error_set_list(format, arguments);
    va_end(arguments);
    tsr_reraise(arena, status);
}

/* Move on to a chunk that holds `bytes`: the next one that was kept, or a new one before it. */
static void advance(tsr_arena *arena, size_t bytes)
{
    struct tsr_chunk **link = arena->current ? &arena->current->next : &arena->first;
    if (!*link || (*link)->size < bytes) {
        size_t size = arena->current ? 2 * arena->current->size : FIRST_CHUNK;
        if (size > LARGEST_CHUNK) size = LARGEST_CHUNK;
        if (size < bytes) size = bytes;
        if (arena->allowance && *arena->allowance < size)
            tsr_raise(arena, TSR_ERR_MEMORY,
                      "out of memory: planning needs more than the tensors leave of the memory limit; "
                      "join fewer tensors at a time, or raise the limit");
        if (arena->allowance) *arena->allowance -= size;
        arena->grew = true;
        struct tsr_chunk *chunk = malloc(sizeof *chunk + size);
        if (!chunk) tsr_raise(arena, TSR_ERR_MEMORY, "out of memory: could not allocate %zu bytes for planning", size);
        *chunk = (struct tsr_chunk){.next = *link, .size = size};
        *link = chunk;
    }
    arena->current = *link;
    arena->used = 0;
}

static void *take(tsr_arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        tsr_raise(arena, TSR_ERR_MEMORY, "out of memory: planning needs %zu items of %zu bytes", count, size);
    bytes = (bytes + _Alignof(max_align_t) - 1) & ~(_Alignof(max_align_t) - 1);
    if (!arena->current || arena->current->size - arena->used < bytes) advance(arena, bytes);
    void *memory = (char *)arena->current->data + arena->used;
    arena->used += bytes;
    return memory;
}

void *tsr_arena_alloc(tsr_arena *arena, size_t count, size_t size)
{
    return memset(take(arena, count, size), 0, count * size);
}

void *tsr_arena_copy(tsr_arena *arena, const void *from, size_t bytes)
{
    void *memory = take(arena, bytes, 1);
    return bytes ? memcpy(memory, from, bytes) : memory;
}

char *tsr_arena_format(tsr_arena *arena, const char *format, ...)
{
    char text[TSR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return tsr_arena_copy(arena, text, strlen(text) + 1);
}

void *tsr_arena_grow(tsr_arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity) return items;
    if (count > INT_MAX / 2) tsr_raise(arena, TSR_ERR_MEMORY, "out of memory: a plan has over %d items", count);
    const int grown = count ? 2 * count : 4;
    void *moved = take(arena, (size_t)grown, size);
    if (count) memcpy(moved, items, (size_t)count * size);
    *capacity = grown;
    return moved;
}

void tsr_arena_reset(tsr_arena *arena)
{
    arena->current = NULL;
    arena->used = 0;
}

void tsr_arena_rewind(tsr_arena *arena, const tsr_arena *earlier)
{
    arena->current = earlier->current;
    arena->used = earlier->used;
}

size_t tsr_arena_bytes(const tsr_arena *arena)
{
    size_t bytes = 0;
    for (const struct tsr_chunk *chunk = arena->first; chunk; chunk = chunk->next) bytes += chunk->size;
    return bytes;
}

void tsr_arena_free(tsr_arena *arena)
{
    while (arena->first) {
        struct tsr_chunk *next = arena->first->next;
        free(arena->first);
        arena->first = next;
    }
    tsr_arena_reset(arena);
}
