/* Stores that share memory. The runtime lists those whose addresses the caller knows, because it adopted or borrowed
 * them, and compares each newly adopted one with the list. All calls are local. */
#ifndef TSR_DIST_RUNTIME_OVERLAP_H
#define TSR_DIST_RUNTIME_OVERLAP_H

#include "dist/layout/footprint.h"
#include "dist/runtime/schedule.h"

/* Listing a store again does nothing. It stays listed until it is released. */
void tsr_overlap_list(tsr_store *store);
/* List a newly adopted store, and say what it overlaps on this rank, ghosts included. */
tsr_overlap tsr_overlap_find(tsr_store *store);

/* Whether the elements of two stores in these boxes, which may include ghosts, share memory. NULL is a whole block with
 * its ghosts. */
bool tsr_stores_overlap(const tsr_store *a, const tsr_box *in_a, const tsr_store *b, const tsr_box *in_b);
bool tsr_store_overlaps_array(const tsr_store *store, const tsr_footprint *array);

/* Count a write to this memory as one to each other store that lies in it, whose mirror is then stale. */
void tsr_overlap_note_write(tsr_store *store);
void tsr_overlap_note_array_write(tsr_context *ctx, const tsr_footprint *array);
/* Before a graph runs, download the mirrors that hold newer values of the memory that its inputs lie in. */
void tsr_overlap_settle_mirrors(tsr_context *ctx, const tsr_graph *graph);

/* TSR_ERR_ARGUMENT if the schedule writes to an input of the graph that shares memory with another that it uses. */
tsr_status tsr_overlap_check(const tsr_schedule *schedule, const tsr_graph *graph);

#endif
