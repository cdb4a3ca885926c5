/* The bytes that a strided array occupies, and whether two arrays have one in common. */
#ifndef TSR_DIST_LAYOUT_FOOTPRINT_H
#define TSR_DIST_LAYOUT_FOOTPRINT_H

#include "dist/layout/layout.h"

typedef struct tsr_footprint {
    const void *buffer; /* `first` counts from this cl_mem, or is an address if this is NULL. */
    uintptr_t first;    /* The lowest element starts at this byte. */
    int64_t span;       /* The highest element ends this many bytes after `first`. It is 0 with no elements. */
    int64_t element_bytes;
    int ndim;
    int64_t extent[TSR_MAX_NDIM], stride[TSR_MAX_NDIM]; /* Strides count bytes, and are not negative. */
} tsr_footprint;

/* The footprint of the elements of `box`, in an array whose element number 0 lies at `origin`. */
tsr_footprint tsr_footprint_of(const void *buffer, uintptr_t origin, size_t element_bytes, const tsr_storage *storage,
                               const tsr_box *box);
/* The answer is exact, except that a search of over a million steps gives up and says true. */
bool tsr_footprints_overlap(const tsr_footprint *a, const tsr_footprint *b);

#endif
