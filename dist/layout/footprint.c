/* Count one array's bytes up from its lowest, and the other's down from its highest. They meet if the distance between
 * those two bytes is a sum of whole strides of both arrays, each used at most extent - 1 times, and of an offset within
 * the two elements. */
#include "dist/layout/footprint.h"

#include <stdlib.h>

enum { MOST_STEPS = 1 << 20 };

typedef struct term {
    int64_t stride, most_uses;
    int64_t reach, divisor; /* This term and the later ones sum to at most `reach`, in multiples of `divisor`. */
} term;

typedef struct search {
    int count;
    term terms[2 * TSR_MAX_NDIM + 1]; /* They are sorted by falling stride, and end with one of zeros. */
    int64_t steps;
} search;

tsr_footprint tsr_footprint_of(const void *buffer, uintptr_t origin, size_t element_bytes, const tsr_storage *storage,
                               const tsr_box *box)
{
    const int64_t size = (int64_t)element_bytes;
    tsr_footprint footprint = {buffer, .element_bytes = size};
    if (tsr_box_count(box) == 0) return footprint;
    int64_t lowest = tsr_storage_first(storage, box);
    footprint.span = size;
    for (int axis = 0; axis < box->ndim; axis++) {
        const int64_t extent = box->hi[axis] - box->lo[axis];
        if (extent == 1) continue;
        const int64_t stride_bytes = llabs(storage->stride[axis]) * size;
        lowest += tsr_min64(0, storage->stride[axis] * (extent - 1));
        footprint.span += stride_bytes * (extent - 1);
        footprint.extent[footprint.ndim] = extent;
        footprint.stride[footprint.ndim++] = stride_bytes;
    }
    footprint.first = origin + (uintptr_t)(lowest * size);
    return footprint;
}

static void add_terms(search *sum, const tsr_footprint *footprint)
{
    for (int axis = 0; axis < footprint->ndim; axis++) {
        const int64_t stride = footprint->stride[axis];
        int at = 0;
        while (at < sum->count && sum->terms[at].stride > stride) at++;
        if (sum->terms[at].stride != stride) {
            for (int i = sum->count++; i > at; i--) sum->terms[i] = sum->terms[i - 1];
            sum->terms[at] = (term){.stride = stride};
        }
        sum->terms[at].most_uses += footprint->extent[axis] - 1;
    }
}

/* Whether the terms from `index` on can add up to `distance`. */
static bool adds_up(search *sum, int index, int64_t distance)
{
    if (distance == 0 || ++sum->steps > MOST_STEPS) return true;
    const term *own = &sum->terms[index];
    if (distance < 0 || distance > own->reach || distance % own->divisor != 0) return false;
    const int64_t beyond_rest = tsr_max64(0, distance - own[1].reach);
    const int64_t most = tsr_min64(own->most_uses, distance / own->stride);
    for (int64_t uses = (beyond_rest + own->stride - 1) / own->stride; uses <= most; uses++)
        if (adds_up(sum, index + 1, distance - uses * own->stride)) return true;
    return false;
}

bool tsr_footprints_overlap(const tsr_footprint *a, const tsr_footprint *b)
{
    if (a->buffer != b->buffer || a->span == 0 || b->span == 0) return false;
    const uintptr_t a_end = a->first + (uintptr_t)a->span;
    const uintptr_t b_end = b->first + (uintptr_t)b->span;
    if (a_end <= b->first || b_end <= a->first) return false;

    search sum = {0};
    add_terms(&sum, a);
    add_terms(&sum, b);
    for (int i = sum.count - 1; i >= 0; i--) {
        term *own = &sum.terms[i];
        own->reach = own->stride * own->most_uses + own[1].reach;
        own->divisor = tsr_common_divisor(own->stride, own[1].divisor);
    }
    const int64_t distance = (int64_t)(b_end - 1 - a->first);
    for (int64_t within = 0; within <= a->element_bytes + b->element_bytes - 2; within++)
        if (adds_up(&sum, 0, distance - within)) return true;
    return false;
}
