/* How a file's stored elements stand for values: netCDF's conventions for packed, unsigned and missing data, as
 * Python's netCDF4 package applies them. All of this is local. */
#ifndef TSR_DIST_FILES_ENCODING_H
#define TSR_DIST_FILES_ENCODING_H

#include "src/base/dtype.h"

enum { TSR_MOST_ATTRIBUTE_VALUES = 16 };

/* An attribute of an array. A text has no values, and one that is absent has neither. */
typedef struct tsr_attribute {
    int64_t count; /* It may exceed the values that there is room for. */
    tsr_dtype dtype;
    tsr_number values[TSR_MOST_ATTRIBUTE_VALUES];
    char text[64];
} tsr_attribute;

/* `*out` starts as all zeros. */
typedef tsr_status tsr_attribute_reader(const void *array, const char *name, tsr_attribute *out);

/* All zeros stands for elements that are their own values. */
typedef struct tsr_encoding {
    bool is_declared; /* The array has an attribute of these conventions that changes its values. */
    bool is_packed;
    double scale, offset;
    tsr_dtype product, unpacked; /* Scaling gives the first, and adding the offset gives the second. */
    int marker_count;
    tsr_element markers[TSR_MOST_ATTRIBUTE_VALUES + 1]; /* These mean "missing", and NaN is saved as the first. */
    bool keeps_nan;                                     /* The only marker is the format's default, so NaN stays NaN. */
    bool has_least, has_most;
    tsr_element least, most; /* Stored elements outside these are missing too. */
} tsr_encoding;

/* Read an array's encoding. `*stored` becomes unsigned or bool if the attributes say so. With `has_default_fill`,
 * netCDF's default fill value marks missing elements unless the array has a fill value of its own, or is of bytes. */
tsr_status tsr_encoding_read(tsr_attribute_reader *read, const void *array, bool has_default_fill, tsr_dtype *stored,
                             tsr_encoding *out);

bool tsr_encoding_is_plain(const tsr_encoding *encoding);
/* The dtype of the values, if none of them is a missing integer. */
tsr_dtype tsr_encoding_dtype(const tsr_encoding *encoding, tsr_dtype stored);
/* Whether the values are integers of which some may be missing. They can then be decoded as float64 too. */
bool tsr_encoding_may_widen(const tsr_encoding *encoding, tsr_dtype stored);

/* Turn `count` stored elements at the start of `block` into values of `dtype`, in place. A missing value becomes NaN,
 * or, if `dtype` has none, sets `*lacks_nan`. */
tsr_status tsr_decode(const tsr_encoding *encoding, tsr_dtype stored, tsr_dtype dtype, int64_t count, void *block,
                      bool *lacks_nan);
/* The reverse, into `elements`. It fails for a value that would not read back, beyond the rounding of packing. */
tsr_status tsr_encode(const tsr_encoding *encoding, tsr_dtype dtype, tsr_dtype stored, int64_t count,
                      const void *values, void *elements);

void tsr_swap_bytes(tsr_dtype dtype, int64_t count, void *block);

#endif
