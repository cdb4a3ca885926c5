/* Slices and lists of axes, which are passed by value. */
#ifndef TESSERA_INDEX_H
#define TESSERA_INDEX_H

#include <tessera/dtype.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Python's `start:stop:step`. Negative bounds count from the end, and bounds past an end stop there. */
typedef struct tsr_slice {
    int64_t start, stop, step;
} tsr_slice;

/** As a slice's start or stop: the bound is left out, as in `::-1`. */
#define TSR_OPEN INT64_MIN

/** Axes of a tensor. A negative one counts from the last. All zeros is the empty list. */
typedef struct tsr_axes {
    int count;
    int axis[TSR_MAX_NDIM];
} tsr_axes;

/* Shorthands for C: `:`, `start:stop`, `start:stop:step`, and lists such as TSR_AXES(0, -1). */
#define TSR_ALL ((tsr_slice){TSR_OPEN, TSR_OPEN, 1})
#define TSR_RANGE(start, stop) ((tsr_slice){(start), (stop), 1})
#define TSR_STEP(start, stop, step) ((tsr_slice){(start), (stop), (step)})
#define TSR_AXES(...) ((tsr_axes){(int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), {__VA_ARGS__}})
#define TSR_NO_AXES ((tsr_axes){0, {0}})

/* These stand for two arguments, a count and an array, as in tsr_tensor_create(ctx, TSR_INT8, TSR_SHAPE(4, 5), &a). */
#define TSR_COUNTED(type, ...) (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)), ((type[]){__VA_ARGS__})
#define TSR_SHAPE(...) TSR_COUNTED(const int64_t, __VA_ARGS__)
#define TSR_SLICES(...) TSR_COUNTED(const tsr_slice, __VA_ARGS__)
#define TSR_TENSORS(...) TSR_COUNTED(const tsr_tensor *const, __VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
