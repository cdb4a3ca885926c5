/* Copies between strided arrays in host memory. */
#include "dist/layout/layout.h"

/* One loop of a nest, which is listed outermost first. Steps are in bytes. */
typedef struct loop {
    int64_t extent, to_step, from_step;
} loop;

static void copy_loops(const loop *loops, int count, int64_t size, char *to, const char *from)
{
    if (count <= 0 || (count == 1 && loops->to_step == size && loops->from_step == size)) {
        memcpy(to, from, (size_t)((count > 0 ? loops->extent : 1) * size));
        return;
    }
    for (int64_t i = 0; i < loops->extent; i++)
        copy_loops(loops + 1, count - 1, size, to + i * loops->to_step, from + i * loops->from_step);
}

void tsr_strided_copy(const tsr_box *box, tsr_order order, size_t size, void *to, const tsr_storage *to_storage,
                      const void *from, const tsr_storage *from_storage)
{
    if (tsr_box_count(box) == 0) return;
    const int64_t bytes = (int64_t)size;
    loop loops[TSR_MAX_NDIM];
    for (int i = 0; i < box->ndim; i++) {
        const int axis = order == TSR_COLUMN_MAJOR ? box->ndim - 1 - i : i;
        loops[i] =
            (loop){box->hi[axis] - box->lo[axis], to_storage->stride[axis] * bytes, from_storage->stride[axis] * bytes};
    }
    copy_loops(loops, box->ndim, bytes, (char *)to + tsr_storage_first(to_storage, box) * bytes,
               (const char *)from + tsr_storage_first(from_storage, box) * bytes);
}
