/* Loading a series of files, named by a path with `*` in it, as one tensor with a new first axis. */
#ifndef TSR_DIST_FILES_SERIES_H
#define TSR_DIST_FILES_SERIES_H

#include "dist/files/access.h"

/* Say whether the access's file name has a `*`, and no file has that very name. Collective, after the ranks have agreed
 * on the path. */
tsr_status tsr_series_detect(const tsr_file_access *access, bool *is_series);
/* The caller releases `*out` even after a failure. Collective. */
tsr_status tsr_series_load(tsr_file_access *access, tsr_tensor **out);

#endif
