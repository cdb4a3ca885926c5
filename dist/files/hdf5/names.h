/* Where in a file a save to a name goes. */
#ifndef TSR_DIST_FILES_HDF5_NAMES_H
#define TSR_DIST_FILES_HDF5_NAMES_H

#include "dist/files/hdf5/library.h"

typedef struct tsr_hdf5_place {
    char path[PATH_MAX];  /* It starts at the root, and has no soft link, dot or doubled slash. */
    size_t found_length;  /* This much of the path exists. */
    haddr_t found_object; /* That part names the object at this address. */
    bool has_dataset;
} tsr_hdf5_place;

/* Follow a name through a file, or through an empty one if `file` is invalid. The name must be free or a dataset's, and
 * lead through groups of this file alone. A soft link is followed even to where nothing is yet. */
tsr_status tsr_hdf5_place_find(hid_t file, const char *name, tsr_hdf5_place *out);

#endif
