/* The strides that NumPy's array would have in a tensor's place, which decide whether its reshape is a view or a copy.
 * They say nothing of where Tessera keeps the elements. A new result starts as row-major, and an operation for which
 * NumPy chooses another order passes it through one of these calls. Each returns `result`. */
#ifndef TSR_SRC_ARRAY_STRIDES_H
#define TSR_SRC_ARRAY_STRIDES_H

#include <tessera/index.h>

#include "src/array/object.h"

tsr_object tsr_strides_row_major(tsr_object result);
tsr_object tsr_strides_column_major(tsr_object result);
/* `order` has the axes from the slowest to the fastest. It may leave out those of extent 1. */
tsr_object tsr_strides_ordered(tsr_object result, const tsr_axes *order);
/* As order='K' in a copy of `operand`, which may be any object, of any shape. */
tsr_object tsr_strides_like(tsr_object result, const tsr_object *operand);
/* Column-major if `operand` is contiguous in that order alone. */
tsr_object tsr_strides_fortran_if(tsr_object result, const tsr_object *operand);
tsr_object tsr_strides_elementwise(tsr_object result, int count, const tsr_object *operands);
/* NULL `axes` are all of them. */
tsr_object tsr_strides_folded(tsr_object result, const tsr_object *operand, const tsr_axes *axes);
/* For a concatenation, or with `new_axis` not -1 a stack. */
tsr_object tsr_strides_joined(tsr_object result, int count, const tsr_object *operands, int new_axis);
/* For a product, whose operands are broadcast to `ndim` axes: those of the result, and then any that are summed. */
tsr_object tsr_strides_walked(tsr_object result, int ndim, int count, const tsr_object *operands);
/* For what index arrays select. `item` is what one index does, and their axes stand before its axis `first`. */
tsr_object tsr_strides_gathered(tsr_object result, const tsr_object *item, int first, int count,
                                const tsr_object *arrays);
/* For the real or imaginary part of a complex tensor. */
tsr_object tsr_strides_part(tsr_object result, const tsr_object *operand);
/* For the sliding windows along an axis. */
tsr_object tsr_strides_windows(tsr_object result, const tsr_object *operand, int axis);

/* The axes of a tensor from the slowest to the fastest, as order='K' reads them. */
tsr_axes tsr_strides_order_of(const tsr_object *tensor);
/* Whether NumPy holds the elements of a tensor with no gaps, in this order. */
bool tsr_strides_are_dense(const tsr_object *tensor, tsr_order order);
/* Whether NumPy gives the reshape of `operand` as a view. If so, `result` takes that view's strides. */
bool tsr_strides_reshape(const tsr_object *result, const tsr_object *operand);

#endif
