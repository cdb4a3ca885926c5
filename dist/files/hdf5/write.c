#include "dist/files/hdf5/write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "dist/files/hdf5/create.h"
#include "dist/files/hdf5/dataset.h"
#include "dist/files/hdf5/matlab.h"
#include "dist/files/hdf5/names.h"
#include "dist/files/hdf5/storage.h"
#include "dist/files/netcdf/variables.h"
#include "dist/files/raw.h"

static bool names_netcdf(const char *file)
{
    return tsr_path_has_suffix(file, ".nc") || tsr_path_has_suffix(file, ".nc4") || tsr_path_has_suffix(file, ".cdf");
}

/* Elements in other files cannot be replaced all or nothing. */
static tsr_status check_replaceable(hid_t file, const char *name)
{
    TSR_CLOSED const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0)
        return tsr_fail(TSR_ERR_FILE, "it is a virtual or external dataset, whose elements lie in other files; save to "
                                      "those, or under another name");
    return tsr_hdf5_check_filters(dataset);
}

tsr_status tsr_hdf5_identify(const tsr_array_path *path, bool file_exists, char *key)
{
    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    if (file_exists) TSR_TRY(tsr_hdf5_open_file(path->file, H5F_ACC_RDONLY, &file));
    tsr_hdf5_place place;
    TSR_TRY(tsr_hdf5_place_find(file, path->name, &place));
    snprintf(key, PATH_MAX, "%" PRIu64 "%.4000s/", (uint64_t)place.found_object, place.path + place.found_length);
    if (place.has_dataset) return check_replaceable(file, place.path);
    if (!file_exists && tsr_path_has_suffix(path->file, ".mat")) return tsr_matlab_check_name(place.path);
    const bool is_netcdf = file_exists ? tsr_hdf5_is_netcdf(file) : names_netcdf(path->file);
    return is_netcdf ? tsr_netcdf_check_built() : TSR_OK;
}

/* HDF5 1.10 cannot close a file that it fails to write, and then crashes when the process exits. So a full disk must
 * show before HDF5 writes. Room is taken past the file's end for `written` bytes, and for HDF5's records on both sides
 * of `reserved` bytes that it will only set aside. tsr_hdf5_finish() gives back what is left. */
static tsr_status take_room(const tsr_sink *sink, int64_t written, int64_t reserved)
{
    enum { LEAST_ROOM = 64 << 10, MOST_GROWTH = 4 << 20 };
    const int file = sink->descriptor;
    const int64_t size = lseek(file, 0, SEEK_END), room = LEAST_ROOM + tsr_min64(size, MOST_GROWTH) + written;
    bool fits = ftruncate(file, size + reserved + room) == 0 && ftruncate(file, size) == 0;
    for (int side = 0; side < 2 && fits; side++)
        fits = fallocate(file, FALLOC_FL_KEEP_SIZE, side ? size + reserved : size, room) == 0 || errno == EOPNOTSUPP;
    return fits ? TSR_OK : tsr_fail_errno("write it");
}

static tsr_status create_file(const tsr_sink *sink)
{
    TSR_TRY(take_room(sink, 0, 0));
    if (names_netcdf(sink->path->file)) return tsr_netcdf_create_file(sink->descriptor);
    if (tsr_path_has_suffix(sink->path->file, ".mat")) return tsr_matlab_create_file(sink);
    const hid_t file = H5Fcreate(sink->draft, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    return file < 0 || H5Fclose(file) < 0 ? tsr_hdf5_fail("write it") : TSR_OK;
}

static tsr_status lacks_netcdf_variable(const tsr_sink *sink, tsr_hdf5_place *place, bool *lacks)
{
    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    TSR_TRY(tsr_hdf5_open_file(sink->draft, H5F_ACC_RDONLY, &file));
    TSR_TRY(tsr_hdf5_place_find(file, sink->path->name, place));
    *lacks = !place->has_dataset && tsr_hdf5_is_netcdf(file);
    return TSR_OK;
}

/* What has to change for a dataset to take a tensor. */
typedef struct change {
    enum { CHANGE_NOTHING, CHANGE_EXTENTS, CHANGE_DATASET } kind;
    bool is_for_matlab;
    tsr_shape shape; /* of the dataspace */
    hid_t type;      /* of a new dataset, if the earlier one's is kept */
} change;

static bool can_grow_to(hid_t dataset, const tsr_shape *shape, const tsr_shape *least)
{
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    tsr_shape now;
    hsize_t most[TSR_MAX_NDIM];
    bool fits = H5Pget_layout(properties) == H5D_CHUNKED && tsr_hdf5_extents(dataset, &now, most) == TSR_OK &&
                now.ndim == shape->ndim;
    for (int axis = 0; fits && axis < shape->ndim; axis++)
        fits = (hsize_t)shape->extent[axis] <= most[axis] && (!least || shape->extent[axis] >= least->extent[axis]);
    return fits;
}

/* Take an array-typed element's axes off the end of a shape, if it ends with them. */
static bool remove_element_axes(const tsr_shape *element, tsr_shape *shape)
{
    const int ndim = shape->ndim - element->ndim;
    if (ndim < 0 || memcmp(shape->extent + ndim, element->extent, (size_t)element->ndim * sizeof(int64_t)) != 0)
        return false;
    shape->ndim = ndim;
    return true;
}

/* A dataset keeps its datatype if that is the tensor's, or if its attributes or other datasets depend on it. */
static tsr_status choose_change(const tsr_sink *sink, hid_t dataset, bool is_new, change *out)
{
    out->is_for_matlab = !sink->path->is_raw && tsr_matlab_has_class(dataset);
    out->shape = out->is_for_matlab ? tsr_matlab_stored_shape(&sink->shape) : sink->shape;
    out->kind = CHANGE_DATASET;
    const bool is_variable = tsr_hdf5_is_netcdf_variable(dataset);
    const bool is_tied = is_variable || tsr_hdf5_has_dimension_scales(dataset);
    tsr_header header;
    TSR_RELEASED tsr_hdf5_element element = {0};
    const tsr_status element_status = tsr_hdf5_element_read(dataset, &element);
    tsr_shape extents;
    if (element_status != TSR_OK || tsr_hdf5_extents(dataset, &extents, NULL) != TSR_OK)
        return is_tied ? TSR_ERR_FILE : TSR_OK;
    if (out->is_for_matlab &&
        (tsr_matlab_check_class(dataset) != TSR_OK || tsr_hdf5_has_attribute(dataset, "MATLAB_empty")))
        return TSR_OK;
    TSR_TRY(tsr_hdf5_describe(dataset, sink->path, is_new ? -1 : sink->original, &header));

    const bool must_keep_type = is_tied || header.encoding.is_declared;
    const bool keeps_type = (must_keep_type || header.dtype == sink->dtype) && !element.is_narrowed &&
                            remove_element_axes(&element.shape, &out->shape);
    if (keeps_type && can_grow_to(dataset, &out->shape, is_variable ? &header.shape : NULL))
        out->kind = CHANGE_EXTENTS;
    else if (keeps_type && tsr_shape_equal(&extents, &out->shape) &&
             (!is_variable || tsr_shape_equal(&extents, &header.shape)))
        out->kind = CHANGE_NOTHING;
    else if (is_tied || (must_keep_type && !keeps_type))
        return tsr_sink_refuse_shape(sink, &header.shape);
    else if (keeps_type)
        out->type = H5Dget_type(dataset);
    return TSR_OK;
}

static tsr_status resize(hid_t dataset, const tsr_shape *shape)
{
    hsize_t extents[TSR_MAX_NDIM];
    for (int axis = 0; axis < shape->ndim; axis++) extents[axis] = (hsize_t)shape->extent[axis];
    return H5Dset_extent(dataset, extents) < 0 ? tsr_hdf5_fail("resize the dataset") : TSR_OK;
}

static tsr_status change_in_place(const tsr_sink *sink, hid_t file, const char *name, bool is_new, change *needed)
{
    TSR_TRY(check_replaceable(file, name));
    TSR_CLOSED const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    TSR_TRY(choose_change(sink, dataset, is_new, needed));
    return needed->kind == CHANGE_EXTENTS ? resize(dataset, &needed->shape) : TSR_OK;
}

/* Have the place hold a dataset with the tensor's shape. `is_new` says that the netCDF library has just made it. */
static tsr_status provide_dataset(const tsr_sink *sink, hid_t file, const tsr_hdf5_place *place, bool is_new)
{
    change needed = {CHANGE_DATASET, .shape = sink->shape};
    if (place->has_dataset) {
        TSR_TRY(change_in_place(sink, file, place->path, is_new, &needed));
    } else if (!sink->path->is_raw && tsr_matlab_is_file(sink->descriptor)) {
        TSR_TRY(tsr_matlab_check_name(place->path));
        needed = (change){CHANGE_DATASET, .is_for_matlab = true, .shape = tsr_matlab_stored_shape(&sink->shape)};
    }
    if (needed.kind != CHANGE_DATASET) return TSR_OK;

    TSR_CLOSED const hid_t kept_type = needed.type;
    TSR_CLOSED hid_t own_type = needed.is_for_matlab ? H5I_INVALID_HID : tsr_hdf5_type(sink->dtype);
    if (needed.is_for_matlab) TSR_TRY(tsr_matlab_type(sink, &own_type));
    const hid_t type = kept_type ? kept_type : own_type;
    TSR_TRY(place->has_dataset ? tsr_hdf5_recreate(file, sink->path->file, place->path, type, &needed.shape)
                               : tsr_hdf5_create(file, place->path, type, &needed.shape));
    if (!needed.is_for_matlab) return TSR_OK;
    TSR_CLOSED const hid_t dataset = H5Dopen2(file, place->path, H5P_DEFAULT);
    return tsr_matlab_set_class(dataset, sink->dtype);
}

static tsr_status write_box(const tsr_sink *sink, const tsr_box *box, const void *block)
{
    TSR_RELEASED tsr_hdf5_element element = {0};
    TSR_TRY(tsr_hdf5_element_read(sink->handle, &element));
    tsr_box positions = *box;
    positions.ndim -= element.shape.ndim;
    const tsr_shape shape = tsr_box_shape(&positions);
    TSR_CLOSED const hid_t in_block = tsr_hdf5_space(&shape);
    TSR_CLOSED const hid_t in_file = H5Dget_space(sink->handle);
    if (tsr_hdf5_select(in_file, H5S_SELECT_SET, &positions) < 0 ||
        H5Dwrite(sink->handle, element.in_memory, in_block, in_file, H5P_DEFAULT, block) < 0 ||
        H5Fflush(sink->handle, H5F_SCOPE_LOCAL) < 0)
        return tsr_hdf5_fail("write it");
    return TSR_OK;
}

/* HDF5 sets a contiguous dataset's room aside at the first write, as for one that the netCDF library made. */
static tsr_status allocate_contiguous(tsr_sink *sink, hid_t properties)
{
    H5D_fill_time_t fill_time = H5D_FILL_TIME_ALLOC;
    H5Pget_fill_time(properties, &fill_time);
    const int64_t bytes = tsr_shape_count(&sink->shape) * (int64_t)tsr_dtype_size(sink->header.dtype);
    TSR_TRY(fill_time == H5D_FILL_TIME_NEVER ? take_room(sink, 0, bytes) : take_room(sink, bytes, 0));
    tsr_box first = {.ndim = sink->header.shape.ndim};
    for (int axis = 0; axis < first.ndim; axis++) first.hi[axis] = 1;
    return write_box(sink, &first, &(tsr_element){{0}});
}

/* Say where the ranks can write the elements themselves, or else in which chunks the library takes them. */
static tsr_status find_elements(tsr_sink *sink)
{
    const hid_t dataset = sink->handle;
    TSR_RELEASED tsr_hdf5_element element = {0};
    TSR_TRY(tsr_hdf5_element_read(dataset, &element));
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    const H5D_layout_t layout = H5Pget_layout(properties);
    const int ndim = sink->header.shape.ndim - element.shape.ndim;
    hsize_t chunk[TSR_MAX_NDIM] = {0};
    if (layout == H5D_CHUNKED && H5Pget_chunk(properties, ndim, chunk) < 0) return tsr_hdf5_fail("read its chunks");
    for (int axis = 0; axis < sink->header.shape.ndim; axis++)
        sink->chunk[axis] = axis < ndim ? (int64_t)chunk[axis] : element.shape.extent[axis - ndim];
    if (layout != H5D_CONTIGUOUS || tsr_shape_count(&sink->shape) == 0) return TSR_OK;

    if (H5Dget_storage_size(dataset) == 0 && element.shape.ndim == 0) TSR_TRY(allocate_contiguous(sink, properties));
    if (H5Dget_storage_size(dataset) > 0 && element.is_verbatim) sink->header.offset = (int64_t)H5Dget_offset(dataset);
    return TSR_OK;
}

tsr_status tsr_hdf5_prepare(tsr_sink *sink)
{
    if (lseek(sink->descriptor, 0, SEEK_END) == 0) TSR_TRY(create_file(sink));
    TSR_TRY(take_room(sink, 0, tsr_shape_count(&sink->shape) * (int64_t)tsr_dtype_size(sink->dtype)));
    tsr_hdf5_place place;
    bool is_new_variable;
    TSR_TRY(lacks_netcdf_variable(sink, &place, &is_new_variable));
    if (is_new_variable) TSR_TRY(tsr_netcdf_add_variable(sink, place.path));

    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    TSR_TRY(tsr_hdf5_open_file(sink->draft, H5F_ACC_RDWR, &file));
    TSR_TRY(tsr_hdf5_place_find(file, sink->path->name, &place));
    TSR_TRY(provide_dataset(sink, file, &place, is_new_variable));
    /* With no cache for chunks, each is written within the call that room was taken for. */
    TSR_CLOSED const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 0, 0, 1);
    sink->handle = H5Dopen2(file, place.path, access);
    if (sink->handle < 0) return tsr_hdf5_fail("open the dataset");
    TSR_TRY(tsr_hdf5_describe(sink->handle, sink->path, -1, &sink->header));
    return find_elements(sink);
}

/* Chunks at the edges are stored whole, and a filter can make a chunk somewhat larger. */
tsr_status tsr_hdf5_write(tsr_sink *sink, const tsr_box *box, const void *block)
{
    enum { BYTES_PER_CHUNK = 512 };
    int64_t chunks = 1, chunk_bytes = (int64_t)tsr_dtype_size(sink->header.dtype);
    for (int axis = 0; axis < box->ndim; axis++) {
        const int64_t extent = sink->chunk[axis] ? sink->chunk[axis] : box->hi[axis] - box->lo[axis];
        chunks *= (box->hi[axis] - box->lo[axis] + extent - 1) / extent;
        chunk_bytes *= extent;
    }
    TSR_TRY(take_room(sink, chunks * (chunk_bytes + chunk_bytes / 8 + BYTES_PER_CHUNK), 0));
    return write_box(sink, box, block);
}

tsr_status tsr_hdf5_finish(tsr_sink *sink, tsr_status status)
{
    if (status == TSR_OK && H5Fflush(sink->handle, H5F_SCOPE_LOCAL) < 0) status = tsr_hdf5_fail("write it");
    if (sink->handle > 0 && H5Dclose(sink->handle) < 0 && status == TSR_OK) status = tsr_hdf5_fail("close it");
    if (status != TSR_OK) return status;
    /* Cutting a file at its own size frees the room that was taken past its end. */
    return ftruncate(sink->descriptor, lseek(sink->descriptor, 0, SEEK_END)) == 0 ? TSR_OK : tsr_fail_errno("write it");
}
