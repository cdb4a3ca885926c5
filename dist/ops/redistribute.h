/* The way in which program text and Python name a layout. */
#ifndef TSR_DIST_OPS_REDISTRIBUTE_H
#define TSR_DIST_OPS_REDISTRIBUTE_H

#include "src/array/tracer.h"

/* Convert a tuple or list of counts and Nones to at most TSR_MAX_NDIM `parts`, as tsr_layout_create() takes them, and
 * return their number. It refuses what no layout on the tracer's ranks can have. */
int tsr_to_parts(tsr_tracer *tracer, const tsr_object *given, int *parts);

#endif
