/* Saving to a dataset. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "dist/files/hdf5/dataset.h"
#include "dist/files/hdf5/fit.h"
#include "dist/files/hdf5/matlab.h"
#include "dist/files/hdf5/references.h"
#include "dist/files/hdf5/slots.h"
#include "dist/files/netcdf/variables.h"
#include "dist/files/raw.h"

static bool names_netcdf(const char *file)
{
    return tsr_path_has_suffix(file, ".nc") || tsr_path_has_suffix(file, ".nc4") || tsr_path_has_suffix(file, ".cdf");
}

tsr_status tsr_hdf5_identify(const tsr_array_path *path, bool file_exists, char *key)
{
    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    if (file_exists) TSR_TRY(tsr_hdf5_open_file(path->file, H5F_ACC_RDONLY, &file));
    tsr_hdf5_place place;
    TSR_TRY(tsr_hdf5_place_find(file, path->name, &place));
    snprintf(key, PATH_MAX, "%" PRIu64 "%.4000s/", (uint64_t)place.found_object, place.path + place.found_length);
    if (place.has_dataset) return tsr_hdf5_check_replaceable(file, place.path);
    if (!file_exists && tsr_path_has_suffix(path->file, ".mat")) return tsr_matlab_check_name(place.path);
    const bool is_netcdf = file_exists ? tsr_hdf5_is_netcdf(file) : names_netcdf(path->file);
    return is_netcdf ? tsr_netcdf_check_name(place.path + place.found_length) : TSR_OK;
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

/* Mark the sinks that need a new netCDF variable, and those whose datasets are referred to. */
static tsr_status survey(tsr_sink *first, int *new_variables)
{
    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    TSR_TRY(tsr_hdf5_open_file(first->draft, H5F_ACC_RDONLY, &file));
    const bool is_netcdf = tsr_hdf5_is_netcdf(file);
    bool replaces = false;
    for (tsr_sink *sink = first; sink; sink = sink->next) {
        tsr_hdf5_place place;
        TSR_TRY(tsr_hdf5_place_find(file, sink->path->name, &place));
        sink->address = place.found_object;
        sink->is_new = is_netcdf && !place.has_dataset;
        *new_variables += sink->is_new;
        replaces |= place.has_dataset;
    }
    if (replaces) tsr_hdf5_mark_referenced(file, first);
    return TSR_OK;
}

tsr_status tsr_hdf5_begin(tsr_sink *first)
{
    enum { VARIABLE_BYTES = 16 << 10 };
    if (lseek(first->descriptor, 0, SEEK_END) == 0) TSR_TRY(create_file(first));
    int new_variables = 0;
    TSR_TRY(survey(first, &new_variables));
    if (new_variables == 0) return TSR_OK;
    TSR_TRY(take_room(first, (int64_t)new_variables * VARIABLE_BYTES, 0));
    return tsr_netcdf_add_variables(first);
}

/* Whether the dataset has a filter other than the common ones that are known to lose nothing. */
static bool may_lose_values(hid_t dataset)
{
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        const H5Z_filter_t filter = H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32)
            return true;
    }
    return false;
}

static tsr_status check_reads_back(hid_t dataset, hid_t type, hid_t in_block, hid_t in_file, const void *block)
{
    const size_t bytes = (size_t)H5Sget_simple_extent_npoints(in_block) * H5Tget_size(type);
    TSR_FREED void *stored = tsr_allocate(bytes, "a buffer");
    if (!stored) return TSR_ERR_MEMORY;
    if (H5Dread(dataset, type, in_block, in_file, H5P_DEFAULT, stored) < 0) return tsr_hdf5_fail("read it back");
    if (memcmp(stored, block, bytes) == 0) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "it has a lossy filter, such as scale-offset, which would change these values; "
                                  "save under another name");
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
    return may_lose_values(sink->handle) ? check_reads_back(sink->handle, element.in_memory, in_block, in_file, block)
                                         : TSR_OK;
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
    TSR_TRY(take_room(sink, 0, tsr_shape_count(&sink->shape) * (int64_t)tsr_dtype_size(sink->dtype)));
    TSR_CLOSED hid_t file = H5I_INVALID_HID;
    TSR_TRY(tsr_hdf5_open_file(sink->draft, H5F_ACC_RDWR, &file));
    tsr_hdf5_place place;
    TSR_TRY(tsr_hdf5_place_find(file, sink->path->name, &place));
    if (sink->is_new && !place.has_dataset)
        return tsr_fail(TSR_ERR_FILE,
                        "netCDF would spell its name in another way; write it in Unicode's composed form");
    TSR_TRY(tsr_hdf5_provide_dataset(sink, file, &place));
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
