/* Numbers as text, in the manner of Python and of NumPy. */
#ifndef TSR_SRC_LANGUAGE_FORMAT_H
#define TSR_SRC_LANGUAGE_FORMAT_H

#include "src/array/object.h"

/* As str() writes a number by itself. */
tsr_label tsr_format_number(const tsr_object *number);

/* How the floats of one array are written. */
typedef struct tsr_float_style {
    bool scientific, plus;
    int left, right; /* They count the characters before the point, and after it. */
    int decimals, exponent_digits;
} tsr_float_style;

/* What gives the elements of one array a common width. */
typedef struct tsr_format {
    tsr_dtype dtype;
    int integer_width;
    tsr_float_style real, imag;
} tsr_format;

tsr_format tsr_format_choose(tsr_dtype dtype, int64_t count, const char *elements);
tsr_label tsr_format_element(const tsr_format *format, const void *element);

#endif
