/* The step that ends a fold, by combining the partial results of the ranks that hold the same block.
 *
 * Small results with the same ranks travel as one record, whose first slot says whether any rank has failed.
 * A large one travels alone, as an array that MPI may cut up, or of which each rank may get only a part.
 * The smallest records can share an agreement. */
#ifndef TSR_DIST_COMM_ALLREDUCE_H
#define TSR_DIST_COMM_ALLREDUCE_H

#include "dist/comm/groups.h"

enum { TSR_ALLREDUCE_CHUNK_BYTES = 4 << 20 };

/* This rank's block of one result. */
typedef struct tsr_segment {
    int buffer;
    tsr_op op;
    tsr_dtype dtype;
    int64_t count;
    size_t offset; /* The bytes before it in the record. */
} tsr_segment;

typedef struct tsr_allreduce {
    TSR_LIST(tsr_segment) segments;
    bool is_record;
    size_t unit; /* The bytes of the record, or else of one element. */
    int staging; /* A host buffer for the record, or for one chunk of the array. */
    /* Unless it is 0, so many ranks share the array, and each gets only the elements from its start to the next. */
    int part_count;
    const int64_t *starts;
} tsr_allreduce;

/* The elements of each part that one chunk of the array has. */
static inline int64_t tsr_part_chunk(size_t unit, int part_count)
{
    return tsr_max64(TSR_ALLREDUCE_CHUNK_BYTES / (int64_t)unit / part_count, 1);
}

static inline size_t tsr_segment_bytes(const tsr_segment *segment)
{
    return (size_t)segment->count * tsr_dtype_size(segment->dtype);
}

/* The slots of a record that so many elements take. A slot is a tsr_element. */
static inline size_t tsr_record_slots(tsr_dtype dtype, int64_t count)
{
    return ((size_t)count * tsr_dtype_size(dtype) + sizeof(tsr_element) - 1) / sizeof(tsr_element);
}

/* The step of `rank`, among the ranks that hold its block of `layout`. It is in `arena`, as the segments must be. */
tsr_step *tsr_step_allreduce(tsr_arena *arena, tsr_context *ctx, const tsr_layout *layout, int rank,
                             const tsr_allreduce *allreduce);
/* Whether the first of this rank's steps that communicates is an allreduce that can also serve as an agreement. */
bool tsr_steps_merge_agreement(const tsr_step *first);

#endif
