/* HDF5 files, which include netCDF-4 and MATLAB 7.3 files. */
#include "dist/files/hdf5/slots.h"

const tsr_file_format tsr_file_format_hdf5 = {
    .enter = tsr_hdf5_enter,
    .leave = tsr_hdf5_leave,
    .open = tsr_hdf5_open,
    .read = tsr_hdf5_read,
    .close = tsr_hdf5_close_source,
    .identify = tsr_hdf5_identify,
    .begin = tsr_hdf5_begin,
    .prepare = tsr_hdf5_prepare,
    .write = tsr_hdf5_write,
    .finish = tsr_hdf5_finish,
};
