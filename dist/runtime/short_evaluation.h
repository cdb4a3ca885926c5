/* Evaluating a graph on the short path, in the context's scratch memory. */
#ifndef TSR_DIST_RUNTIME_SHORT_EVALUATION_H
#define TSR_DIST_RUNTIME_SHORT_EVALUATION_H

#include "dist/runtime/schedule.h"

enum { TSR_SHORT_MOST_OPERANDS = 64 };

/* The scratch memory starts with a table of this size. */
size_t tsr_short_table_bytes(const tsr_graph *graph);
/* Each of the schedule's ports has a storage. It is collective if an input is spread. */
tsr_status tsr_short_evaluate(tsr_context *ctx, const tsr_schedule *schedule, const tsr_storage *storages,
                              const tsr_graph *graph, tsr_run *run);

#endif
