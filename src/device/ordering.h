/* The routines that put elements in order, and search among sorted ones. None takes a complex dtype.
 * In their order -0.0 equals 0.0, and all NaNs are equal and come last, even in a descending sort. */
#ifndef TSR_SRC_DEVICE_ORDERING_H
#define TSR_SRC_DEVICE_ORDERING_H

#include "src/device/routine.h"

static inline tsr_memory tsr_memory_after(tsr_memory memory, size_t bytes)
{
    return (tsr_memory){memory.base, memory.offset + bytes};
}

/* The problem of the routine "sort", which is a stable sort of each row of a row-major array. The arrays start their
 * buffers of the run's table. A run may be given fewer rows, or shorter ones, than were prepared. */
#define TSR_ROUTINE_SORT "sort"
typedef struct tsr_sort_rows {
    tsr_dtype dtype;
    int64_t rows, length; /* Neither is 0. */
    bool descending;
    /* If it is not 0, the sort ascends, and the elements are integers from 0 to 2^bits - 1, which saves time. */
    int bits;
    int elements; /* Without positions, it may be the same buffer as `sorted`, or with one row as `spare`. */
    int sorted;   /* It may be -1 if there are positions. */
    /* It is -1, or gets an int64 for each sorted element: the one in that element's old place in `carried`, or if that
     * is -1, the old place's index in its row plus `first`. */
    int positions, carried;
    int64_t first;
    int spare; /* It has tsr_sort_spare_bytes(), which are overwritten. */
} tsr_sort_rows;

/* There is spare memory for this many rows at a time. */
static inline int64_t tsr_sort_spare_rows(const tsr_sort_rows *sort)
{
    return (sort->rows + 1) / 2;
}

static inline size_t tsr_sort_spare_bytes(const tsr_sort_rows *sort)
{
    const size_t element_bytes = tsr_dtype_size(sort->dtype) + (sort->positions < 0 ? 0 : sizeof(int64_t));
    return (size_t)(tsr_sort_spare_rows(sort) * sort->length) * element_bytes;
}

/* The problem of the routine "merge", which is a stable merge of two sorted runs. A run's table has the dense arrays of
 * the enum, which do not overlap. What was prepared serves any problem of that dtype with no more elements. */
#define TSR_ROUTINE_MERGE "merge"
enum { TSR_MERGE_ELEMENTS, TSR_MERGE_CARRIED, TSR_MERGE_RESULT, TSR_MERGE_BUFFERS };
typedef struct tsr_merging {
    tsr_dtype dtype;
    int64_t count, middle; /* The second run starts at `middle`. One of the two may be empty, which makes it a copy. */
    bool descending;
    bool carries; /* In place of each element, the result gets the int64 that has its old place in CARRIED. */
} tsr_merging;

/* The problem of the routine "bisect", which counts the sorted elements that come before each of some sought ones. A
 * run may be given other sorted elements, and fewer sought ones, than were prepared. */
#define TSR_ROUTINE_BISECT "bisect"
typedef struct tsr_bisection {
    tsr_dtype dtype;
    int64_t length, count; /* There are `length` sorted elements and `count` sought ones, at least 1. */
    bool descending;
    bool counts_equal; /* Equal elements count as coming before. */
    bool seeks_keys;   /* What is sought is given as the uint64 keys of kernels/scalar/keys.h, and not as elements. */
    int sorted, sought, counts; /* The counts are int64. They may replace sought elements of that size. */
    int64_t first;              /* It is added to each count. */
} tsr_bisection;

#endif
