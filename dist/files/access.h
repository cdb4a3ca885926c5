/* One collective use of a file: what its ranks must agree on, and how its failures are worded. */
#ifndef TSR_DIST_FILES_ACCESS_H
#define TSR_DIST_FILES_ACCESS_H

#include "dist/files/format.h"
#include "dist/tensor.h"

typedef struct tsr_file_access {
    tsr_context *ctx;
    const char *doing; /* such as "loading" */
    const char *path;
    tsr_location at;
    tsr_header header;
    tsr_box box;          /* the part of the array that is used */
    tsr_hash arrangement; /* the layout and view of a tensor that the caller gave */
} tsr_file_access;

/* Fill in `at`, and clear the header and the box. Local. */
tsr_status tsr_file_access_begin(tsr_file_access *access, tsr_context *ctx, const char *doing, const char *path);
/* Have the ranks also agree on how the caller's tensor lies. Local. */
void tsr_file_access_involve(tsr_file_access *access, const tsr_tensor *tensor);
/* Name the file in the message if `status` is a failure, and agree on that, the path, the header and the box. */
tsr_status tsr_file_access_agree(const tsr_file_access *access, tsr_status status);

/* Make a blank tensor in `layout`, and release that. A NULL layout stands for lack of memory. Local. */
tsr_status tsr_file_access_create(const tsr_file_access *access, tsr_layout *layout, tsr_tensor **out);

/* Move a box by `by->lo`. */
void tsr_box_shift(tsr_box *box, const tsr_box *by);

#endif
