/* One collective use of a file: what its ranks must agree on, and how its failures are worded. */
#ifndef TSR_DIST_FILES_ACCESS_H
#define TSR_DIST_FILES_ACCESS_H

#include "dist/api/tensor.h"
#include "dist/files/format.h"

/* The layout that the caller names for a new tensor, by `count` parts or as a whole. All zeros names none. */
typedef struct tsr_named_layout {
    int count;
    const int *parts;
    const tsr_layout *layout;
} tsr_named_layout;

typedef struct tsr_file_access {
    tsr_context *ctx;
    const char *call, *doing; /* Messages use these, such as "tsr_tensor_load" and "loading". */
    const char *path;
    tsr_array_path at;
    bool has_header;
    tsr_header header;
    tsr_box box;              /* This part of the array is used. */
    const tsr_tensor *tensor; /* It is NULL unless the caller gave one. */
    tsr_named_layout named;
} tsr_file_access;

/* Fill in `at`, and clear the header and the box. Refused while a plan is being recorded. Local. */
tsr_status tsr_file_access_begin(tsr_file_access *access, tsr_context *ctx, const char *call, const char *doing,
                                 const char *path);
/* Name the file in the message if `status` is a failure, and agree on that, the path, the header and the box. */
tsr_status tsr_file_access_agree(const tsr_file_access *access, tsr_status status);
/* Make the tensor that a whole array is loaded into. The caller releases `*out` even after a failure. Local. */
tsr_status tsr_file_access_create(const tsr_file_access *access, tsr_dtype dtype, const tsr_shape *shape,
                                  tsr_order order, tsr_tensor **out);

#endif
