/* Reading boxes of a dataset: the slots `open`, `read` and `close` of tsr_file_format_hdf5. */
#ifndef TSR_DIST_FILES_HDF5_READ_H
#define TSR_DIST_FILES_HDF5_READ_H

#include "dist/files/hdf5/library.h"

tsr_status tsr_hdf5_open(tsr_source *source);
tsr_status tsr_hdf5_read(tsr_source *source, const tsr_box *box, void *block);
void tsr_hdf5_close_source(tsr_source *source);

#endif
