/* The routines that move elements by index. Their problems number no buffers: a run's table has those of the enum. */
#ifndef TSR_SRC_DEVICE_INDEXING_H
#define TSR_SRC_DEVICE_INDEXING_H

#include "src/device/routine.h"

/* A table has `cells`, and a list has an item for each of `count` int64 keys. A cell or an item has one element for
 * each position of the outer and inner loops. A key is the number of a cell, or that less `cells`. Any other is bad,
 * and leaves undefined values in what the routine writes. */
enum { TSR_INDEXING_KEYS, TSR_INDEXING_TABLE, TSR_INDEXING_LIST, TSR_INDEXING_SPARE, TSR_INDEXING_BUFFERS };

/* "gather" sets each item to its key's cell. */
#define TSR_ROUTINE_GATHER "gather"
/* "scatter" sets each key's cell to `op` of the cell and the item, in the order of the keys. TSR_OP_CAST gives the
 * item. If tsr_scatter_merges(), items of one cell may be combined with each other first, the same way on every run.
 * A device that is not the host overwrites tsr_scatter_spare_bytes(). */
#define TSR_ROUTINE_SCATTER "scatter"
/* "survey" only looks at the keys. If the spare buffer is not NULL, it compares them with that and then copies them
 * there. */
#define TSR_ROUTINE_SURVEY "survey"

typedef struct tsr_index_loop {
    int64_t extent, table_stride, list_stride; /* Strides count elements. */
} tsr_index_loop;

typedef struct tsr_findings {
    bool has_bad_key, keys_differ;
} tsr_findings;

/* A run may have a lower `count` and fewer `cells` than were prepared. */
typedef struct tsr_indexing {
    tsr_dtype dtype;
    tsr_op op;
    bool is_distinct; /* No two keys name one cell. */
    int64_t count, cells;
    int64_t table_offset; /* The first cell starts at this element. */
    int64_t item_stride;
    /* The outer loops are followed by at least one that numbers the cells in row-major order, and by the inner loops.
     * The extent of the first loop of the cells is not used. */
    int outer_loops, cell_loops, inner_loops;
    tsr_index_loop loops[TSR_MAX_NDIM];
    tsr_findings *findings; /* Unless it is NULL, a run waits for the device, and sets what it has found there. */
} tsr_indexing;

static inline int64_t tsr_index_positions(const tsr_index_loop *loops, int count)
{
    int64_t positions = 1;
    for (int i = 0; i < count; i++) positions *= loops[i].extent;
    return positions;
}

static inline const tsr_index_loop *tsr_inner_loops(const tsr_indexing *problem)
{
    return problem->loops + problem->outer_loops + problem->cell_loops;
}

/* The elements of one item. */
static inline int64_t tsr_item_elements(const tsr_indexing *problem)
{
    return tsr_index_positions(problem->loops, problem->outer_loops) *
           tsr_index_positions(tsr_inner_loops(problem), problem->inner_loops);
}

/* Whether `op` is a fold with an element that changes no other. A complex 1 would turn infinities into NaNs. */
static inline bool tsr_scatter_merges(tsr_op op, tsr_dtype dtype)
{
    if (dtype == TSR_FLOAT16) return false;
    if (op == TSR_OP_MULTIPLY) return tsr_dtype_kind(dtype) != TSR_KIND_COMPLEX;
    return op == TSR_OP_ADD || op == TSR_OP_MAXIMUM || op == TSR_OP_MINIMUM;
}

/* The spare buffer holds three arrays of this size, for sorting the keys, and then the sort's own work or the items. */
static inline size_t tsr_scatter_key_bytes(const tsr_indexing *problem)
{
    return ((size_t)problem->count + 31) / 32 * 32 * sizeof(int64_t);
}

static inline size_t tsr_scatter_spare_bytes(const tsr_indexing *problem)
{
    if (problem->is_distinct) return 0;
    const size_t key_bytes = tsr_scatter_key_bytes(problem);
    const size_t list_bytes = (size_t)(problem->count * tsr_item_elements(problem)) * tsr_dtype_size(problem->dtype);
    const size_t with_totals = list_bytes + list_bytes / 16;
    return 3 * key_bytes + (with_totals > 2 * key_bytes ? with_totals : 2 * key_bytes);
}

/* "compress" copies, in order, the elements at which a mask is true. A run's table has these three dense arrays. */
#define TSR_ROUTINE_COMPRESS "compress"
enum { TSR_COMPRESSION_MASK, TSR_COMPRESSION_FROM, TSR_COMPRESSION_TO, TSR_COMPRESSION_BUFFERS };
typedef struct tsr_compression {
    tsr_dtype dtype;
    int64_t length;
    bool gives_positions; /* Element i is the int64 `first` + i, and is read from no buffer. */
    int64_t first;
    /* If it is not NULL, a run writes no element, but waits for the device and sets it to the number of them. */
    int64_t *total;
    int64_t room; /* No more elements than this are written. */
} tsr_compression;

#endif
