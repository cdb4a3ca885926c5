#include "dist/api/user_array.h"

#include "dist/runtime/overlap.h"

static tsr_footprint footprint_of(const tsr_user_array *array)
{
    return tsr_footprint_of(NULL, (uintptr_t)array->given, tsr_dtype_size(array->tensor->dtype), &array->storage,
                            &array->box);
}

static void copy_elements(const tsr_user_array *array, void *to, const void *from)
{
    tsr_strided_copy(&array->box, array->order, tsr_dtype_size(array->tensor->dtype), to, &array->storage, from,
                     &array->storage);
}

tsr_status tsr_user_array_open(tsr_user_array *array)
{
    const tsr_store *store = array->tensor->store;
    const tsr_footprint footprint = footprint_of(array);
    const bool overlaps = store && tsr_store_overlaps_array(store, &footprint);
    array->data = overlaps ? malloc((size_t)footprint.span) : array->given;
    if (!overlaps) return TSR_OK;
    if (!array->data)
        return tsr_fail(TSR_ERR_MEMORY, "out of memory: the array overlaps the tensor, and a copy of it needs %s",
                        tsr_bytes_text((double)footprint.span).text);
    if (array->into_tensor) copy_elements(array, array->data, array->given);
    return TSR_OK;
}

tsr_status tsr_user_array_close(tsr_user_array *array, tsr_status status)
{
    if (!array->data) return status;
    const bool is_temporary = array->data != array->given;
    if (status == TSR_OK && !array->into_tensor) {
        if (is_temporary) copy_elements(array, array->given, array->data);
        const tsr_footprint footprint = footprint_of(array);
        tsr_overlap_note_array_write(array->tensor->ctx, &footprint);
    }
    if (is_temporary) free(array->data);
    return status;
}
