/* Fitting a dataset to the tensor that is saved to it, with the least change. */
#ifndef TSR_DIST_FILES_HDF5_FIT_H
#define TSR_DIST_FILES_HDF5_FIT_H

#include "dist/files/hdf5/names.h"

/* Refuse a dataset that no tensor can replace. */
tsr_status tsr_hdf5_check_replaceable(hid_t file, const char *name);
/* Have the place, in the sink's draft, hold a dataset with the tensor's shape. */
tsr_status tsr_hdf5_provide_dataset(const tsr_sink *sink, hid_t file, const tsr_hdf5_place *place);

#endif
