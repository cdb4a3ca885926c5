/* Making datasets in a draft. HDF5 cannot change the datatype of a dataset, nor its shape beyond the limits that it was
 * made with, so such a one is made again. */
#ifndef TSR_DIST_FILES_HDF5_CREATE_H
#define TSR_DIST_FILES_HDF5_CREATE_H

#include "dist/files/hdf5/library.h"

/* Make a dataset, and any groups above it. Its elements lie in one piece that HDF5 reserves now and never writes. */
tsr_status tsr_hdf5_create(hid_t file, const char *name, hid_t type, const tsr_shape *shape);

/* Replace a dataset with one that has its attributes, filters and other names, but not its elements or MATLAB's class.
 * `original` is the name of the file that `file` is a copy of. */
tsr_status tsr_hdf5_recreate(hid_t file, const char *original, const char *name, hid_t type, const tsr_shape *shape);

#endif
