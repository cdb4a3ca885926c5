/* HDF5's datatypes as dtypes, with h5py's conventions for bool, float16 and complex. */
#ifndef TSR_DIST_FILES_HDF5_TYPES_H
#define TSR_DIST_FILES_HDF5_TYPES_H

#include "dist/files/hdf5/library.h"

/* What each position of a dataset holds. */
typedef struct tsr_hdf5_element {
    tsr_dtype dtype;
    tsr_shape shape;  /* It has axes if the datatype is an array. */
    hid_t in_memory;  /* It is read and written as this type. */
    bool swapped;     /* `in_memory` has the byte order that is not this machine's. */
    bool is_verbatim; /* `in_memory` is the stored type, so HDF5 would convert nothing. */
    bool is_narrowed; /* The stored type has fewer bits than the dtype. */
} tsr_hdf5_element;

/* Declare `*out` with TSR_RELEASED, and as all zeros. */
tsr_status tsr_hdf5_element_read(hid_t dataset, tsr_hdf5_element *out);
#define TSR_RELEASED __attribute__((cleanup(tsr_hdf5_element_release)))
void tsr_hdf5_element_release(const tsr_hdf5_element *element);

/* The caller closes these. */
hid_t tsr_hdf5_type(tsr_dtype dtype);
hid_t tsr_hdf5_complex_type(tsr_dtype dtype, const char *real, const char *imaginary);

#endif
