/* Shapes, and boxes of indices. */
#ifndef TSR_SRC_BASE_SHAPE_H
#define TSR_SRC_BASE_SHAPE_H

#include <stdbool.h>
#include <tessera/dtype.h>
#include <tessera/status.h>

/* Entries from `ndim` on mean nothing, here and in boxes. */
typedef struct tsr_shape {
    int ndim;
    int64_t extent[TSR_MAX_NDIM];
} tsr_shape;

/* The indices lo <= i < hi on each axis. */
typedef struct tsr_box {
    int ndim;
    int64_t lo[TSR_MAX_NDIM], hi[TSR_MAX_NDIM];
} tsr_box;

/* Check a caller's shape: 0 to 16 axes, none negative, and few enough elements for any byte count to fit an int64. */
tsr_status tsr_shape_read(int ndim, const int64_t *extent, tsr_shape *out);
tsr_status tsr_order_check(tsr_order order);
int64_t tsr_shape_count(const tsr_shape *shape);
bool tsr_shape_equal(const tsr_shape *a, const tsr_shape *b);
/* Set the strides, in elements, of a dense array. */
void tsr_shape_strides(const tsr_shape *shape, tsr_order order, int64_t *stride);

/* Text for messages, by value, as in printf("%s", tsr_shape_text(&shape).text). */
typedef struct tsr_label {
    char text[384];
} tsr_label;
/* What printf() would print, cut off if it is too long. */
tsr_label tsr_label_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A shape as Python writes it, such as "(2, 3)". */
tsr_label tsr_shape_text(const tsr_shape *shape);
/* A size in binary units, such as "1.5 GiB". */
tsr_label tsr_bytes_text(double bytes);

tsr_box tsr_box_whole(const tsr_shape *shape);
tsr_shape tsr_box_shape(const tsr_box *box);
int64_t tsr_box_count(const tsr_box *box);
bool tsr_box_equal(const tsr_box *a, const tsr_box *b);
/* Move a box by `by->lo`. */
void tsr_box_shift(tsr_box *box, const tsr_box *by);
/* Remove the axes whose bits are set. */
void tsr_box_project(tsr_box *box, uint32_t axes);
/* Narrow `box` to what it shares with `other`, and say whether that has elements. */
bool tsr_box_intersect(tsr_box *box, const tsr_box *other);

/* The greatest common divisor, which is not negative. That of a number and 0 is the number's magnitude. */
int64_t tsr_common_divisor(int64_t a, int64_t b);
int tsr_largest_prime_factor(int number);

static inline int64_t tsr_min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tsr_max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
