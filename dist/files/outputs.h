/* The arrays of one save, and which of them go to the same file. */
#ifndef TSR_DIST_FILES_OUTPUTS_H
#define TSR_DIST_FILES_OUTPUTS_H

#include "dist/files/access.h"

typedef struct tsr_output {
    tsr_file_access access; /* Its tensor is NULL if the path is only checked. */
    tsr_sink sink;
    bool follows_another;    /* An earlier output goes to the same file. */
    struct tsr_output *next; /* The outputs of one file form a list, in the order given. */
} tsr_output;

/* Set `follows_another` and `next`, and refuse outputs that share a target or cannot be saved. Collective. */
tsr_status tsr_outputs_group(tsr_context *ctx, int count, tsr_output *outputs);

/* The format in which a path is saved. `original` is its file, open for reading, or -1 if there is none.
 * `*keeps_original` says whether the file holds other arrays that must be kept. Local. */
tsr_status tsr_output_format(const tsr_array_path *path, int original, const tsr_file_format **format,
                             bool *keeps_original);

#endif
