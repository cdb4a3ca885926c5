/* Memory that is freed all at once, for parsing, recording and planning.
 *
 * Such code holds nothing but arena memory, so it needs no cleanup: it runs under tsr_arena_try(), and an error, its
 * own or a lack of memory, leaves straight for that call. Code that holds anything else returns a tsr_status. */
#ifndef TSR_SRC_BASE_ARENA_H
#define TSR_SRC_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "src/base/error.h"

/* All zeros is an empty arena. */
typedef struct tsr_arena {
    struct tsr_chunk *first, *current;
    size_t used;
    struct tsr_exit *exit;
    size_t *allowance; /* Unless it is NULL, new chunks are paid for from these bytes, which other arenas may share. */
    bool grew;         /* The arena has called malloc since its owner cleared this flag. */
} tsr_arena;

/* Call `work(argument)`, and return TSR_OK or what it raised on this arena. Calls may nest. */
tsr_status tsr_arena_try(tsr_arena *arena, void (*work)(void *), void *argument);
/* The same for work that may raise on any of several arenas. The list ends with NULL. */
tsr_status tsr_arenas_try(tsr_arena *const *arenas, void (*work)(void *), void *argument);
/* Leave for the innermost tsr_arena_try(), with a new message or with the one that is set. */
_Noreturn void tsr_raise(tsr_arena *arena, tsr_status status, const char *format, ...) TSR_PRINTF(3);
_Noreturn void tsr_reraise(tsr_arena *arena, tsr_status status);

/* These give memory that is aligned for any type, or raise TSR_ERR_MEMORY. New memory is zeroed. */
void *tsr_arena_alloc(tsr_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *tsr_arena_copy(tsr_arena *arena, const void *from, size_t bytes) __attribute__((returns_nonnull));
char *tsr_arena_format(tsr_arena *arena, const char *format, ...) TSR_PRINTF(2);
#define TSR_NEW(arena, type, count) ((type *)tsr_arena_alloc(arena, (size_t)(count), sizeof(type)))

/* Forget what was allocated but keep the memory, so that the same work again calls no malloc. */
void tsr_arena_reset(tsr_arena *arena);
/* Forget only what was allocated since `earlier` was copied from the arena. */
void tsr_arena_rewind(tsr_arena *arena, const tsr_arena *earlier);
/* The memory that the arena holds, in use or not. */
size_t tsr_arena_bytes(const tsr_arena *arena);
void tsr_arena_free(tsr_arena *arena);

/* A growing array in an arena. All zeros is empty. A push may move the items. */
#define TSR_LIST(type)                                                                                                 \
    struct {                                                                                                           \
        type *at;                                                                                                      \
        int count, capacity;                                                                                           \
    }
/* Append the value and give its index. The value must not itself push to the list. */
#define TSR_PUSH(arena, list, ...)                                                                                     \
    ((list).at = tsr_arena_grow(arena, (list).at, (list).count, &(list).capacity, sizeof(__typeof__(*(list).at))),     \
     (list).at[(list).count] = (__VA_ARGS__), tsr_arena_next(&(list).count))
void *tsr_arena_grow(tsr_arena *arena, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));
static inline int tsr_arena_next(int *count)
{
    return (*count)++;
}

#endif
