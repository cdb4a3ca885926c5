/* Blocking collectives on host memory, over all the ranks of a context. They do nothing in a context without peers.
 * The ranks must have agreed on the call that makes them. Only tsr_comm_allgather() and tsr_comm_sum_before() add to
 * the context's counters. */
#ifndef TSR_DIST_COMM_COLLECTIVES_H
#define TSR_DIST_COMM_COLLECTIVES_H

#include "dist/comm/context.h"

/* TSR_OK for MPI_SUCCESS, or else TSR_ERR_MPI with MPI's own words. */
tsr_status tsr_mpi_check(int code, const char *call);

tsr_status tsr_comm_barrier(const tsr_context *ctx);
tsr_status tsr_comm_broadcast(const tsr_context *ctx, void *data, size_t bytes, int root);
/* `table` has a row of `row_bytes` for each rank. Each rank has filled its own, and receives the others. */
tsr_status tsr_comm_allgather(const tsr_context *ctx, void *table, size_t row_bytes);
/* Combine words in place. They are signed, because MPI libraries compare unsigned ones wrongly. Sums wrap round. */
tsr_status tsr_comm_max(const tsr_context *ctx, int64_t *words, int count);
tsr_status tsr_comm_min(const tsr_context *ctx, int64_t *words, int count);
tsr_status tsr_comm_sum(const tsr_context *ctx, int64_t *words, int count);
/* Replace each word by its sum over the lower ranks. */
tsr_status tsr_comm_sum_before(const tsr_context *ctx, int64_t *words, int count);
/* Combine fewer than 2^33 bytes in place, bit by bit. They come in fours. */
tsr_status tsr_comm_or(const tsr_context *ctx, void *data, size_t bytes);
/* Add to TSR_COUNTER_COLLECTIVES, if there are peers. */
void tsr_comm_count(const tsr_context *ctx, int collectives);

#endif
