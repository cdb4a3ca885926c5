/* The problem of the routine "transform": discrete Fourier transforms along some axes of a dense row-major array. */
#ifndef TSR_SRC_DEVICE_TRANSFORM_H
#define TSR_SRC_DEVICE_TRANSFORM_H

#include "src/base/dtype.h"
#include "src/base/shape.h"

#define TSR_ROUTINE_TRANSFORM "transform"

/* The real axis of a real transform is the last. Of its n positions, the complex side has the first n / 2 + 1. */
typedef enum tsr_transform_kind {
    TSR_TRANSFORM_FORWARD,
    TSR_TRANSFORM_BACKWARD,
    TSR_TRANSFORM_FROM_REAL, /* It is forward, along the real axis first. */
    TSR_TRANSFORM_TO_REAL    /* It is backward, along the real axis last. */
} tsr_transform_kind;

/* `from` stays as it is, unless it is also `to`, which the complex kinds allow, or `spare`. TSR_TRANSFORM_TO_REAL
 * ignores what breaks the symmetry of a real array's spectrum, as NumPy does. */
typedef struct tsr_transform {
    tsr_transform_kind kind;
    tsr_dtype dtype; /* It is that of the complex side. */
    tsr_shape shape; /* It has the lengths of the transforms, so it is that of a real side. No extent is 0. */
    uint32_t axes;
    double scale;    /* The results are multiplied by it. */
    int from, to;    /* These buffers of the run's table start with the arrays. */
    int spare;       /* For TSR_TRANSFORM_TO_REAL, this buffer is as large as `from`, and may be overwritten. */
    bool is_replica; /* Other ranks solve the same problem, and must get the same bits. */
} tsr_transform;

static inline bool tsr_transform_is_real(tsr_transform_kind kind)
{
    return kind == TSR_TRANSFORM_FROM_REAL || kind == TSR_TRANSFORM_TO_REAL;
}

/* The complex kind of the same direction. */
static inline tsr_transform_kind tsr_transform_direction(tsr_transform_kind kind)
{
    const bool is_forward = kind == TSR_TRANSFORM_FORWARD || kind == TSR_TRANSFORM_FROM_REAL;
    return is_forward ? TSR_TRANSFORM_FORWARD : TSR_TRANSFORM_BACKWARD;
}

/* The shape of the complex side of a transform of these lengths. */
static inline tsr_shape tsr_transform_spectrum(tsr_transform_kind kind, tsr_shape shape)
{
    if (tsr_transform_is_real(kind)) shape.extent[shape.ndim - 1] = shape.extent[shape.ndim - 1] / 2 + 1;
    return shape;
}

/* The product of the extents of the axes from `first` up to `end`. */
static inline int64_t tsr_extents_product(const tsr_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) product *= shape->extent[axis];
    return product;
}

#endif
