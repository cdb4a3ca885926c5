/* File formats, and the place that a path names. All of this is local, and messages leave the path to the caller. */
#ifndef TSR_DIST_FILES_FORMAT_H
#define TSR_DIST_FILES_FORMAT_H

#include <limits.h>

#include "src/shape.h"

typedef struct tsr_format tsr_format;

typedef struct tsr_location {
    const tsr_format *format;
    char file[PATH_MAX];
    const char *dataset; /* within the caller's path; NULL if a file holds one array */
} tsr_location;

/* An array in a file. */
typedef struct tsr_header {
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_order order;
    bool swapped;   /* its byte order is not this machine's */
    int64_t offset; /* of the first element, in bytes, where the elements lie in one piece */
} tsr_header;

struct tsr_format {
    tsr_status (*inspect)(const tsr_location *at, tsr_header *header);
    /* Read a box with elements into a dense block, in the header's order and this machine's byte order. */
    tsr_status (*read)(const tsr_location *at, const tsr_header *header, const tsr_box *box, void *block);
    /* Fail if an array cannot be saved at this place, for a reason that the format knows. */
    tsr_status (*check_save)(const tsr_location *at);
    /* Make the empty file `draft` into what should replace `at`, but for the elements, and set `header->offset`. */
    tsr_status (*lay_out)(const tsr_location *at, const char *draft, tsr_header *header);
};

extern const tsr_format tsr_format_npy, tsr_format_hdf5;

tsr_status tsr_location_parse(const char *path, tsr_location *out);
bool tsr_path_ends_with(const char *path, const char *ending);

/* Set the dtype, shape and orders from the dictionary of an .npy header, which ends with a NUL. */
tsr_status tsr_npy_parse(const char *text, tsr_header *header);

#endif
