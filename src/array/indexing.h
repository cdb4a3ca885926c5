/* Index arrays and masks, for the subscripts of index.c and for builders. The rules of tracer.h hold. What makes a
 * result of a size that only a run can tell flushes, so it needs its operands to be held. */
#ifndef TSR_SRC_ARRAY_INDEXING_H
#define TSR_SRC_ARRAY_INDEXING_H

#include "src/array/building.h"
#include "src/graph/compose/index.h"

#define TSR_SENDS_REQUESTED "The requests, and the elements that they name. A small table goes whole to every rank."
#define TSR_SENDS_SCATTERED "The values, to the owners of their places. A small table's partial results are combined."
#define TSR_SENDS_SELECTED "A count, and then the selected elements whose new place is on another rank."

/* An array of integers, which indexes `axes` axes by their row-major positions, or a mask of that many axes. */
typedef struct tsr_index_array {
    tsr_object array;
    int axis, axes;
    int named_axis; /* Messages give the first of the axes this number. */
} tsr_index_array;

/* What a subscript selects. */
typedef struct tsr_selection {
    tsr_object tensor; /* It is the view of the basic indices, in which the axes of the arrays are still whole. */
    bool element;      /* Every axis has an integer index, so NumPy gives a scalar. */
    bool copies;       /* An index is a 0-d array, so NumPy gives a copy. */
    bool is_apart;     /* The arrays and integers are not side by side, so the arrays' axes come first in a result. */
    int array_count;
    const tsr_index_array *arrays;
} tsr_selection;

/* index.c */

/* A tensor or sequence as an array of indices. An empty list has integers. It is held. */
tsr_object tsr_to_indices(tsr_tracer *tracer, const tsr_object *object);
/* As ufunc.at(), with the operation of a ufunc. */
void tsr_index_apply(tsr_tracer *tracer, tsr_op op, const tsr_object *tensor, const tsr_object *index,
                     const tsr_object *value);

/* functions_take.c */

/* A tuple of the indices along each axis of some positions, which are numbered by these strides. */
tsr_object tsr_unravel(tsr_tracer *tracer, const tsr_object *flat, const tsr_shape *shape, const int64_t *stride);

/* selection.c */

/* Where a tensor of any dtype is not zero, as row-major positions. It is held. */
tsr_object tsr_flat_nonzero(tsr_tracer *tracer, const tsr_object *tensor);
/* A value, cast and broadcast for an assignment. NumPy first drops its leading axes of extent 1, if it `may_drop`. */
const tsr_ref *tsr_fit_value(tsr_tracer *tracer, const tsr_object *value, tsr_dtype dtype, const tsr_shape *shape,
                             bool may_drop);
/* The rest take a selection with at least one array. */
tsr_object tsr_selection_get(tsr_tracer *tracer, const tsr_selection *selection);
/* Whether there is one mask, and the value is the same for each of its positions. */
bool tsr_selection_is_masked_fill(const tsr_selection *selection, const tsr_object *value);
/* For such a selection, write `value` where the mask is true. It broadcasts to the selection's tensor. */
void tsr_selection_fill(tsr_tracer *tracer, const tsr_selection *selection, const tsr_object *value);
/* Combine by `op` in the order of the indices, or assign with TSR_OP_CAST. */
void tsr_selection_set(tsr_tracer *tracer, const tsr_selection *selection, tsr_op op, const tsr_object *value);

#endif
