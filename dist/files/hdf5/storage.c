#include "dist/files/hdf5/storage.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "dist/files/hdf5/dataset.h"
#include "dist/layout/slabs.h"

enum { LZF_FILTER = 32000, MOST_NESTING = 8 };

tsr_status tsr_hdf5_check_filters(hid_t dataset)
{
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        char name[64] = "";
        const H5Z_filter_t filter = H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        /* Debian's plugin for LZF is not linked to the library that it calls. */
        if (filter == LZF_FILTER) dlopen("liblzf.so.1", RTLD_NOW | RTLD_GLOBAL);
        if (H5Zfilter_avail(filter) <= 0)
            return tsr_fail(TSR_ERR_FILE,
                            "it is compressed with the filter '%s' (%d), which this HDF5 library lacks; install its "
                            "plugin%s, have HDF5_PLUGIN_PATH name its folder, or save it with gzip",
                            name, filter, filter == LZF_FILTER ? " (hdf5-plugin-lzf and liblzf1 on Debian)" : "");
    }
    return TSR_OK;
}

tsr_status tsr_hdf5_fail_unwritten(void)
{
    return tsr_fail(TSR_ERR_FILE, "some of its elements were never written, and it has no fill value; add :raw to the "
                                  "path to read zeros for them");
}

static tsr_status check_chunks(hid_t dataset, hid_t properties, const tsr_box *box)
{
    hsize_t extents[TSR_MAX_NDIM], corner[TSR_MAX_NDIM];
    if (H5Pget_chunk(properties, box->ndim, extents) < 0) return tsr_hdf5_fail("read its chunks");
    int64_t chunk[TSR_MAX_NDIM];
    tsr_box covered = *box;
    for (int axis = 0; axis < box->ndim; axis++) {
        chunk[axis] = (int64_t)extents[axis];
        covered.lo[axis] -= box->lo[axis] % chunk[axis];
    }
    const tsr_slabs chunks = tsr_slabs_cut_chunks(&covered, chunk, 1);
    for (int64_t index = 0; index < chunks.count; index++) {
        const tsr_box one = tsr_slabs_get(&chunks, index);
        for (int axis = 0; axis < box->ndim; axis++) corner[axis] = (hsize_t)one.lo[axis];
        hsize_t bytes = 0;
        if (H5Dget_chunk_storage_size(dataset, corner, &bytes) < 0 || bytes == 0) return tsr_hdf5_fail_unwritten();
    }
    return TSR_OK;
}

/* The elements fill a row of ranges in plain files. */
static tsr_status check_external_files(tsr_source *source, hid_t dataset, hid_t properties)
{
    TSR_CLOSED const hid_t type = H5Dget_type(dataset);
    TSR_CLOSED const hid_t space = H5Dget_space(dataset);
    TSR_CLOSED const hid_t access = H5Dget_access_plist(dataset);
    char prefix[PATH_MAX] = "";
    H5Pget_efile_prefix(access, prefix, sizeof prefix);
    hsize_t left = (hsize_t)H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
    for (int i = 0; i < H5Pget_external_count(properties) && left > 0; i++) {
        char name[PATH_MAX] = "", file[2 * PATH_MAX];
        off_t offset;
        hsize_t bytes;
        if (H5Pget_external(properties, (unsigned)i, sizeof name - 1, name, &offset, &bytes) < 0)
            return tsr_hdf5_fail("find its external files");
        const bool is_prefixed = prefix[0] && name[0] != '/';
        snprintf(file, sizeof file, "%s%s%s", is_prefixed ? prefix : "", is_prefixed ? "/" : "", name);
        if (bytes > left) bytes = left;
        struct stat about;
        if (stat(file, &about) != 0 || (hsize_t)about.st_size < (hsize_t)offset + bytes)
            return tsr_fail(TSR_ERR_FILE,
                            "its elements lie in the external file '%.1000s', which is missing or truncated", file);
        TSR_TRY(tsr_source_link(source, file, &about));
        left -= bytes;
    }
    return TSR_OK;
}

static bool is_in_folder(const char *folder, int folder_length, const char *name, char *found, struct stat *about)
{
    const char *slash = folder_length > 0 ? "/" : "";
    return snprintf(found, PATH_MAX, "%.*s%s%s", folder_length, folder, slash, name) < PATH_MAX &&
           stat(found, about) == 0;
}

/* Find a virtual dataset's source file where HDF5 does: under its own name if that is absolute, and otherwise, without
 * such folders, in those of HDF5_VDS_PREFIX, beside the virtual dataset's file, or in the current folder. */
static bool find_source_file(hid_t dataset, const char *name, char *found, struct stat *about)
{
    char own[PATH_MAX] = "", expanded[PATH_MAX] = "";
    H5Fget_name(dataset, own, sizeof own);
    if (strcmp(name, ".") == 0) return is_in_folder("", 0, own, found, about);
    if (name[0] == '/' && is_in_folder("", 0, name, found, about)) return true;
    if (name[0] == '/') name += tsr_path_folder_length(name);
    for (const char *list = getenv("HDF5_VDS_PREFIX"); list && *list; list += strspn(list, ":")) {
        const int length = (int)strcspn(list, ":");
        if (is_in_folder(list, length, name, found, about)) return true;
        list += length;
    }
    TSR_CLOSED const hid_t access = H5Dget_access_plist(dataset);
    H5Pget_virtual_prefix(access, expanded, sizeof expanded); /* HDF5 fills in ${ORIGIN} in the prefix. */
    return (expanded[0] && is_in_folder(expanded, (int)strlen(expanded), name, found, about)) ||
           is_in_folder(own, tsr_path_folder_length(own), name, found, about) ||
           is_in_folder("", 0, name, found, about);
}

/* Set `*used` to the bounds of what a mapping of `count` positions takes from its source, if the source has them. */
static bool find_used_box(hid_t selection, hssize_t count, const tsr_shape *shape, tsr_box *used)
{
    *used = tsr_box_whole(shape);
    if (H5Sget_select_type(selection) == H5S_SEL_ALL) return tsr_shape_count(shape) >= count;
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
    if (H5Sget_simple_extent_ndims(selection) != shape->ndim || H5Sget_select_bounds(selection, first, last) < 0)
        return false;
    for (int axis = 0; axis < shape->ndim; axis++) {
        if (last[axis] >= (hsize_t)shape->extent[axis]) return false;
        used->lo[axis] = (int64_t)first[axis];
        used->hi[axis] = (int64_t)last[axis] + 1;
    }
    return true;
}

static tsr_status check_mapping(tsr_source *source, hid_t dataset, hid_t properties, size_t index, hssize_t count,
                                int nesting)
{
    char file_name[PATH_MAX] = "", name[PATH_MAX] = "", found[PATH_MAX];
    H5Pget_virtual_filename(properties, index, file_name, sizeof file_name);
    H5Pget_virtual_dsetname(properties, index, name, sizeof name);
    struct stat about;
    TSR_CLOSED const hid_t file = find_source_file(dataset, file_name, found, &about)
                                      ? H5Fopen(found, H5F_ACC_RDONLY, H5P_DEFAULT)
                                      : H5I_INVALID_HID;
    TSR_CLOSED const hid_t mapped = H5Dopen2(file, name, H5P_DEFAULT);
    TSR_CLOSED const hid_t selection = H5Pget_virtual_srcspace(properties, index);
    tsr_shape shape;
    tsr_box used;
    if (mapped < 0 || tsr_hdf5_extents(mapped, &shape, NULL) != TSR_OK ||
        !find_used_box(selection, count, &shape, &used))
        return tsr_fail(TSR_ERR_FILE,
                        "it is a virtual dataset whose source '%.500s:%.500s' is missing, unreadable or too small; add "
                        ":raw to the path to read the fill value for it",
                        file_name, name);
    TSR_TRY(tsr_source_link(source, found, &about));
    TSR_TRY(tsr_hdf5_check_filters(mapped));
    return tsr_hdf5_check_present(source, mapped, &used, nesting + 1);
}

static tsr_status check_mappings(tsr_source *source, hid_t dataset, hid_t properties, const tsr_box *box, int nesting)
{
    size_t mappings = 0;
    if (H5Pget_virtual_count(properties, &mappings) < 0) return tsr_hdf5_fail("read its mappings");
    int64_t covered = 0;
    for (size_t index = 0; index < mappings; index++) {
        TSR_CLOSED const hid_t positions = H5Pget_virtual_vspace(properties, index);
        const hssize_t count = H5Sget_select_npoints(positions);
        if (count < 0 || nesting == MOST_NESTING)
            return tsr_fail(TSR_ERR_FILE,
                            "it is a virtual dataset with unlimited or deeply nested mappings, whose sources "
                            "cannot be checked; add :raw to the path to read it all the same");
        if (tsr_hdf5_select(positions, H5S_SELECT_AND, box) < 0) return tsr_hdf5_fail("read its mappings");
        const hssize_t inside = H5Sget_select_npoints(positions);
        if (inside > 0) TSR_TRY(check_mapping(source, dataset, properties, index, count, nesting));
        covered += inside;
    }
    return covered >= tsr_box_count(box) || tsr_hdf5_has_own_fill(properties) ? TSR_OK : tsr_hdf5_fail_unwritten();
}

tsr_status tsr_hdf5_check_present(tsr_source *source, hid_t dataset, const tsr_box *box, int nesting)
{
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    const H5D_layout_t layout = H5Pget_layout(properties);
    if (layout == H5D_VIRTUAL) return check_mappings(source, dataset, properties, box, nesting);
    if (H5Pget_external_count(properties) > 0) return check_external_files(source, dataset, properties);
    if (tsr_hdf5_has_own_fill(properties)) return TSR_OK;
    if (layout == H5D_CHUNKED) return check_chunks(dataset, properties, box);
    return H5Dget_storage_size(dataset) > 0 ? TSR_OK : tsr_hdf5_fail_unwritten();
}
