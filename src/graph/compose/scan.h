/* Scans: running folds along an axis. See basic.h for the rules. */
#ifndef TSR_SRC_GRAPH_COMPOSE_SCAN_H
#define TSR_SRC_GRAPH_COMPOSE_SCAN_H

#include "src/graph/compose/basic.h"

/* The parameters of the operation "scan". The axis is not negative, and the operand is not float16. */
typedef struct tsr_scanning {
    tsr_op op;
    int axis;
} tsr_scanning;

/* Whether an operation is among the associative ones that can be scanned. */
bool tsr_op_scans(tsr_op op);
/* The result has a's dtype and shape. Float16 is combined in float32, and each result is rounded once. */
const tsr_ref *tsr_compose_scan(tsr_graph *graph, tsr_op op, const tsr_ref *a, int axis);

#endif
