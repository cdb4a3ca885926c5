/* The loops that keep the first position of each row's extreme. */
#ifndef TSR_KERNELS_CPU_VECTOR_SEARCH_H
#define TSR_KERNELS_CPU_VECTOR_SEARCH_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/scalar/functions.h"

static inline void prefetch_run(const void *run, int64_t bytes, int64_t ahead)
{
    for (int64_t at = 0; at < bytes; at += TSR_CACHE_LINE) tsr_prefetch(run, ahead + at);
}

/* A search along the rows looks at one only if its extreme may win. A NaN beats any number, and ties with another NaN.
 * `lane` is an integer type as wide as the elements, and has room for a column's number. */
/* NOLINTBEGIN(misc-redundant-expression) */
#define SEARCH(name, type, lane, beats)                                                                                \
    static void name##_along(const tsr_searched_rows *given, void *leaders, int64_t *positions)                        \
    {                                                                                                                  \
        const tsr_searched_rows tile = *given;                                                                         \
        const int64_t size = sizeof(type);                                                                             \
        const lane width = (lane)tile.width;                                                                           \
        for (int64_t r = 0; r < tile.rows; r++) {                                                                      \
            const type extreme = ((const type *)tile.extremes)[r], leader = ((type *)leaders)[r];                      \
            const bool wins = extreme != extreme ? leader == leader : extreme beats leader;                            \
            const bool ties = extreme != extreme ? leader != leader : extreme == leader;                               \
            if (!wins && !(ties && tile.first < positions[r])) continue;                                               \
            const type *row = (const type *)tile.elements + r * width;                                                 \
            prefetch_run(row, width *size, tile.rows *width *size);                                                    \
            lane column = width;                                                                                       \
            for (lane i = 0; i < width; i++) {                                                                         \
                const lane match = ((row[i] == extreme) | (row[i] != row[i])) ? i : width;                             \
                column = match < column ? match : column;                                                              \
            }                                                                                                          \
            const int64_t position = tile.first + column * tile.step;                                                  \
            if (wins || position < positions[r]) positions[r] = position;                                              \
            ((type *)leaders)[r] = extreme;                                                                            \
        }                                                                                                              \
    }                                                                                                                  \
    static void name##_across(const tsr_searched_rows *given, void *into, int64_t *restrict positions)                 \
    {                                                                                                                  \
        const tsr_searched_rows tile = *given;                                                                         \
        const int64_t size = sizeof(type);                                                                             \
        type *restrict leaders = into;                                                                                 \
        for (int64_t i = 0; i < tile.width; i++) {                                                                     \
            const type *column = (const type *)tile.elements + i * tile.pitch;                                         \
            const int64_t position = tile.first + i * tile.step;                                                       \
            if (tile.pitch > tile.rows) prefetch_run(column, tile.rows *size, 2 * tile.pitch * size);                  \
            _Pragma("omp simd") for (int64_t r = 0; r < tile.rows; r++)                                                \
            {                                                                                                          \
                const type value = column[r], leader = leaders[r];                                                     \
                const int64_t held = positions[r];                                                                     \
                const bool is_nan = value != value;                                                                    \
                const bool wins = (value beats leader) | (is_nan & (leader == leader));                                \
                const bool leads = wins | (((value == leader) | is_nan) & (position < held));                          \
                leaders[r] = leads ? value : leader;                                                                   \
                positions[r] = leads ? position : held;                                                                \
            }                                                                                                          \
        }                                                                                                              \
    }
#define SEARCHED_DTYPES(X)                                                                                             \
    X(TSR_BOOL, tsr_bool, int16_t)                                                                                     \
    X(TSR_INT8, tsr_int8, int16_t)                                                                                     \
    X(TSR_UINT8, tsr_uint8, int16_t)                                                                                   \
    X(TSR_INT16, tsr_int16, int16_t)                                                                                   \
    X(TSR_UINT16, tsr_uint16, int16_t)                                                                                 \
    X(TSR_INT32, tsr_int32, int32_t)                                                                                   \
    X(TSR_UINT32, tsr_uint32, int32_t)                                                                                 \
    X(TSR_FLOAT32, tsr_float32, int32_t)                                                                               \
    X(TSR_INT64, tsr_int64, int64_t)                                                                                   \
    X(TSR_UINT64, tsr_uint64, int64_t)                                                                                 \
    X(TSR_FLOAT64, tsr_float64, int64_t)
#define SEARCHES(id, type, lane)                                                                                       \
    SEARCH(type##_search_maximum, type, lane, >) SEARCH(type##_search_minimum, type, lane, <)
SEARCHED_DTYPES(SEARCHES)
/* NOLINTEND(misc-redundant-expression) */

#define SEARCH_ENTRY(id, type, lane)                                                                                   \
    [id] = {{type##_search_minimum_along, type##_search_minimum_across},                                               \
            {type##_search_maximum_along, type##_search_maximum_across}},
static const tsr_searches search[TSR_DTYPE_COUNT][2] = {SEARCHED_DTYPES(SEARCH_ENTRY)};

#endif
