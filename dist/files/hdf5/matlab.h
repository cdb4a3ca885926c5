/* MATLAB 7.3 files: HDF5 files after a header of 512 bytes, whose datasets have their axes in reverse. */
#ifndef TSR_DIST_FILES_HDF5_MATLAB_H
#define TSR_DIST_FILES_HDF5_MATLAB_H

#include "dist/files/hdf5/library.h"

bool tsr_matlab_has_class(hid_t object);
/* Whether an attribute of a variable tells its class or shape, to MATLAB or to Python's hdf5storage. */
bool tsr_matlab_describes_values(const char *attribute);
/* Refuse a variable that is no dense numeric or logical array. */
tsr_status tsr_matlab_check_class(hid_t object);
/* Turn the header of the dataset into that of MATLAB's array. */
tsr_status tsr_matlab_describe(hid_t dataset, tsr_header *header);

bool tsr_matlab_is_file(int descriptor);
/* Make an empty draft into a file with no variables. */
tsr_status tsr_matlab_create_file(const tsr_sink *sink);
/* Refuse a name that MATLAB would not load as a variable. */
tsr_status tsr_matlab_check_name(const char *name);
/* The dataset's shape for a tensor. MATLAB has no arrays of fewer than two axes, so a vector becomes a row. */
tsr_shape tsr_matlab_stored_shape(const tsr_shape *shape);
/* The dataset's datatype for a tensor. The caller closes it. */
tsr_status tsr_matlab_type(const tsr_sink *sink, hid_t *type);
tsr_status tsr_matlab_set_class(hid_t dataset, tsr_dtype dtype);

#endif
