/* Reading boxes of a dataset. */
#include "dist/files/hdf5/dataset.h"
#include "dist/files/hdf5/slots.h"
#include "dist/files/hdf5/storage.h"
#include "dist/files/raw.h"
#include "dist/layout/layout.h"
#include "dist/layout/slabs.h"

enum { BUFFER_BYTES = 1 << 20 };

/* An external link leads to a dataset in another file. That file is watched through the descriptor that HDF5 reads. */
static tsr_status link_other_file(tsr_source *source)
{
    char name[PATH_MAX] = "";
    H5Fget_name(source->handle, name, sizeof name);
    if (strcmp(name, source->path.file) == 0) return TSR_OK;
    TSR_CLOSED const hid_t file = H5Iget_file_id(source->handle);
    TSR_CLOSED const hid_t access = H5Fget_access_plist(file);
    void *descriptor = NULL;
    struct stat about;
    const bool has_descriptor = H5Pget_driver(access) == H5FD_SEC2 && H5Fget_vfd_handle(file, access, &descriptor) >= 0;
    if ((has_descriptor ? fstat(*(int *)descriptor, &about) : stat(name, &about)) != 0)
        return tsr_fail_errno("read it");
    return tsr_source_link(source, name, &about);
}

tsr_status tsr_hdf5_open(tsr_source *source)
{
    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    TSR_TRY(tsr_hdf5_open_file(source->path.file, H5F_ACC_RDONLY, &file));
    char name[PATH_MAX];
    tsr_hdf5_stored_name(file, source->path.name, name);
    source->handle = H5Oopen(file, name, H5P_DEFAULT);
    if (source->handle < 0) return tsr_hdf5_fail("find the dataset");
    TSR_TRY(link_other_file(source));
    return tsr_hdf5_describe(source->handle, &source->path, source->descriptor, &source->header);
}

void tsr_hdf5_close_source(tsr_source *source)
{
    tsr_hdf5_close(&source->handle);
}

/* Give all of a block the dataset's fill value, or else the element that marks a missing one. */
static tsr_status fill(const tsr_source *source, hid_t type, hid_t in_block, void *block)
{
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(source->handle);
    const tsr_encoding *encoding = &source->header.encoding;
    tsr_element value = encoding->markers[0];
    const bool has_own = tsr_hdf5_has_own_fill(properties);
    if ((!has_own && encoding->marker_count == 0) || H5Tget_size(type) > sizeof value) return tsr_hdf5_fail_unwritten();
    if ((has_own && H5Pget_fill_value(properties, type, &value) < 0) ||
        H5Dfill(&value, type, block, type, in_block) < 0)
        return tsr_hdf5_fail("read its fill value");
    return TSR_OK;
}

/* The box may reach past the dataset's end, since a netCDF variable can be shorter than its unlimited dimension. */
static tsr_status read_positions(tsr_source *source, hid_t type, const tsr_box *box, void *block)
{
    const hid_t dataset = source->handle;
    const tsr_shape shape = tsr_box_shape(box);
    tsr_shape extents;
    TSR_TRY(tsr_hdf5_extents(dataset, &extents, NULL));
    TSR_CLOSED const hid_t in_block = tsr_hdf5_space(&shape);
    TSR_CLOSED const hid_t in_file = H5Dget_space(dataset);
    tsr_box stored = tsr_box_whole(&extents);
    const bool has_stored = tsr_box_intersect(&stored, box);
    if (!has_stored || !tsr_box_equal(&stored, box)) TSR_TRY(fill(source, type, in_block, block));
    if (!has_stored) return TSR_OK;

    if (source->path.is_raw) /* HDF5 leaves the block as it is where a dataset has neither elements nor a fill value */
        memset(block, 0, (size_t)tsr_shape_count(&shape) * H5Tget_size(type));
    else
        TSR_TRY(tsr_hdf5_check_present(source, dataset, &stored, 0));
    const tsr_shape stored_shape = tsr_box_shape(&stored);
    const tsr_box within_block = tsr_box_whole(&stored_shape);
    if (tsr_hdf5_select(in_file, H5S_SELECT_SET, &stored) < 0 ||
        tsr_hdf5_select(in_block, H5S_SELECT_SET, &within_block) < 0)
        return tsr_hdf5_fail("select a block of it");
    return H5Dread(dataset, type, in_block, in_file, H5P_DEFAULT, block) < 0 ? tsr_hdf5_fail("read it") : TSR_OK;
}

/* HDF5 reads whole elements, so a box that cuts through array-typed ones is picked out of slabs of those. */
static tsr_status read_within_elements(tsr_source *source, const tsr_hdf5_element *element, const tsr_box *box,
                                       void *block)
{
    tsr_box positions = *box;
    positions.ndim -= element->shape.ndim;
    const size_t element_bytes = H5Tget_size(element->in_memory);
    const int64_t most = tsr_max64(1, BUFFER_BYTES / (int64_t)element_bytes);
    TSR_FREED void *buffer = tsr_allocate((size_t)most * element_bytes, "reading it");
    if (!buffer) return TSR_ERR_MEMORY;
    const tsr_storage in_block = tsr_storage_dense(box, TSR_ROW_MAJOR);
    const tsr_slabs slabs = tsr_slabs_cut(&positions, most);
    for (int64_t index = 0; index < slabs.count; index++) {
        const tsr_box slab = tsr_slabs_get(&slabs, index);
        TSR_TRY(read_positions(source, element->in_memory, &slab, buffer));
        tsr_box held = tsr_box_whole(&source->header.shape);
        memcpy(held.lo, slab.lo, (size_t)slab.ndim * sizeof *held.lo);
        memcpy(held.hi, slab.hi, (size_t)slab.ndim * sizeof *held.hi);
        const tsr_storage in_buffer = tsr_storage_dense(&held, TSR_ROW_MAJOR);
        if (tsr_box_intersect(&held, box))
            tsr_strided_copy(&held, TSR_ROW_MAJOR, tsr_dtype_size(element->dtype), block, &in_block, buffer,
                             &in_buffer);
    }
    return TSR_OK;
}

tsr_status tsr_hdf5_read(tsr_source *source, const tsr_box *box, void *block)
{
    TSR_TRY(tsr_hdf5_check_filters(source->handle));
    TSR_RELEASED tsr_hdf5_element element = {0};
    TSR_TRY(tsr_hdf5_element_read(source->handle, &element));
    tsr_box positions = *box;
    positions.ndim -= element.shape.ndim;
    if (tsr_box_count(&positions) * tsr_shape_count(&element.shape) != tsr_box_count(box))
        return read_within_elements(source, &element, box, block);
    return read_positions(source, element.in_memory, &positions, block);
}
