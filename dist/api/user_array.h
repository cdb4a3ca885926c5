/* Arrays on the host that a call copies a tensor to or from. One that overlaps the tensor's own memory is replaced by a
 * temporary, so that every element is read before any is written. Both calls are local. */
#ifndef TSR_DIST_API_USER_ARRAY_H
#define TSR_DIST_API_USER_ARRAY_H

#include "dist/api/tensor.h"

typedef struct tsr_user_array {
    const tsr_tensor *tensor;
    bool into_tensor;
    void *given;
    tsr_box box;
    tsr_order order;
    tsr_storage storage; /* It puts `box.lo` at the start of the array, and has no negative stride. */
    void *data;          /* Once the array is open, this is `given` or the temporary. */
} tsr_user_array;

/* Set `data`, with a temporary if one is needed. */
tsr_status tsr_user_array_open(tsr_user_array *array);
/* End the use of the array, whether it was opened or not, after a copy that gave `status`. Returns `status`. */
tsr_status tsr_user_array_close(tsr_user_array *array, tsr_status status);

#endif
