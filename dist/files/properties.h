/* What a file keeps when another takes its place. */
#ifndef TSR_DIST_FILES_PROPERTIES_H
#define TSR_DIST_FILES_PROPERTIES_H

#include <tessera/status.h>

/* Give a file or folder the owner, permissions, access lists and extended attributes of an earlier one, as far as the
 * user has the right. It does nothing if there is no earlier one. Local. */
tsr_status tsr_properties_copy(const char *earlier, const char *file);

#endif
