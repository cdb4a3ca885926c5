/* Opening one version of a file on all ranks, and reading boxes of its values. */
#ifndef TSR_DIST_FILES_SOURCE_H
#define TSR_DIST_FILES_SOURCE_H

#include "dist/files/access.h"

/* Open the access's path and read its header. Ranks may fail alone, so the caller agrees on the status, and calls
 * tsr_source_close() in any case. Collective, after the ranks have agreed on the path. */
tsr_status tsr_source_open(const tsr_file_access *access, tsr_source *source);
/* The same on this rank alone. */
tsr_status tsr_source_open_here(const tsr_array_path *path, tsr_source *source);
/* A hash of the file's size and time of last write, which is not negative. */
int64_t tsr_source_version(const tsr_source *source);
/* Read a box with elements into a dense block in the header's order, as values of `dtype`. `*lacks_nan` is set if a
 * value is missing and `dtype` has no NaN. Local. */
tsr_status tsr_source_read(tsr_source *source, const tsr_box *box, tsr_dtype dtype, void *block, bool *lacks_nan);
/* Have `read` fill this rank's block of a blank tensor in host memory, and leave it on the rank's device. Local. */
typedef tsr_status tsr_block_reader(void *argument, const tsr_box *box, void *block);
tsr_status tsr_source_fill_block(const tsr_tensor *blank, tsr_block_reader *read, void *argument);
/* Fail if the elements may have changed since the source was opened. Local, once all ranks have read. */
tsr_status tsr_source_check_unchanged(const tsr_source *source);
void tsr_source_close(tsr_source *source);

#endif
