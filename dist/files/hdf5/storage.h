/* Whether a dataset's elements are there to be read. HDF5 itself gives zeros for those that are not. */
#ifndef TSR_DIST_FILES_HDF5_STORAGE_H
#define TSR_DIST_FILES_HDF5_STORAGE_H

#include "dist/files/hdf5/library.h"

/* Refuse a dataset whose filters this HDF5 library lacks. */
tsr_status tsr_hdf5_check_filters(hid_t dataset);
/* Refuse a box of the dataset's positions unless each was written, or has a fill value that the file chose. Other
 * files that hold them are linked to the source. `nesting` counts the virtual datasets that led here. */
tsr_status tsr_hdf5_check_present(tsr_source *source, hid_t dataset, const tsr_box *box, int nesting);
/* The failure for positions that have neither. */
tsr_status tsr_hdf5_fail_unwritten(void);

#endif
