#include "dist/files/hdf5/dataset.h"

#include <stdio.h>

#include "dist/files/hdf5/matlab.h"
#include "dist/files/netcdf/variables.h"

bool tsr_hdf5_is_bare_dimension(hid_t dataset)
{
    static const char words[] = "This is a netCDF dimension but not a netCDF variable";
    tsr_attribute name = {0};
    return tsr_hdf5_read_attribute(&dataset, "NAME", &name) == TSR_OK && !strncmp(name.text, words, strlen(words));
}

static herr_t stop_at_netcdf_dimension(hid_t group, const char *name, const H5L_info_t *link, void *unused)
{
    (void)unused;
    TSR_CLOSED const hid_t object = link->type == H5L_TYPE_HARD ? H5Oopen(group, name, H5P_DEFAULT) : H5I_INVALID_HID;
    return tsr_hdf5_has_attribute(object, "_Netcdf4Dimid") || tsr_hdf5_is_bare_dimension(object);
}

/* Files from before netCDF 4.4.1 have no mark of their own, but they track the order of their members. */
bool tsr_hdf5_is_netcdf(hid_t object)
{
    TSR_CLOSED const hid_t root = H5Gopen2(object, "/", H5P_DEFAULT);
    if (tsr_hdf5_has_attribute(root, "_NCProperties") || tsr_hdf5_has_attribute(root, "_nc3_strict")) return true;
    TSR_CLOSED const hid_t properties = H5Gget_create_plist(root);
    unsigned tracks_order = 0;
    return H5Pget_link_creation_order(properties, &tracks_order) >= 0 && tracks_order &&
           H5Literate(root, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, stop_at_netcdf_dimension, NULL) > 0;
}

bool tsr_hdf5_has_dimension_scales(hid_t dataset)
{
    tsr_attribute class = {0};
    return tsr_hdf5_has_attribute(dataset, "DIMENSION_LIST") ||
           (tsr_hdf5_read_attribute(&dataset, "CLASS", &class) == TSR_OK && !strcmp(class.text, "DIMENSION_SCALE"));
}

bool tsr_hdf5_is_netcdf_variable(hid_t dataset)
{
    TSR_CLOSED const hid_t space = H5Dget_space(dataset);
    return (H5Sget_simple_extent_ndims(space) == 0 || tsr_hdf5_has_dimension_scales(dataset)) &&
           tsr_hdf5_is_netcdf(dataset);
}

void tsr_hdf5_stored_name(hid_t file, const char *name, char *stored)
{
    const int group_length = tsr_path_folder_length(name);
    if (snprintf(stored, PATH_MAX, "%.*s_nc4_non_coord_%s", group_length, name, name + group_length) >= PATH_MAX ||
        H5Lexists(file, stored, H5P_DEFAULT) <= 0)
        snprintf(stored, PATH_MAX, "%s", name);
}

bool tsr_hdf5_has_own_fill(hid_t creation_properties)
{
    H5D_fill_value_t origin;
    H5D_fill_time_t time;
    return H5Pfill_value_defined(creation_properties, &origin) >= 0 && origin == H5D_FILL_VALUE_USER_DEFINED &&
           H5Pget_fill_time(creation_properties, &time) >= 0 && time != H5D_FILL_TIME_NEVER;
}

/* An unlimited dimension is as long as its longest variable, which only the netCDF library knows. */
static tsr_status lengthen_records(hid_t dataset, const tsr_array_path *path, int descriptor, tsr_shape *shape)
{
    tsr_shape stored;
    hsize_t most[TSR_MAX_NDIM];
    TSR_TRY(tsr_hdf5_extents(dataset, &stored, most));
    for (int axis = 0; axis < stored.ndim; axis++)
        if (most[axis] == H5S_UNLIMITED) return tsr_netcdf_shape(descriptor, path->name, shape);
    return TSR_OK;
}

static tsr_status read_encoding(hid_t dataset, bool is_variable, tsr_header *header)
{
    TSR_TRY(tsr_encoding_read(tsr_hdf5_read_attribute, &dataset, is_variable, &header->dtype, &header->encoding));
    /* Nobody packs into floats or 64-bit integers, and a cosmologist's scale_factor has another meaning. */
    const tsr_encoding *encoding = &header->encoding;
    const bool is_wide = tsr_dtype_kind(header->dtype) == TSR_KIND_FLOAT || tsr_dtype_size(header->dtype) == 8;
    if (is_variable || !is_wide || !encoding->is_packed) return TSR_OK;
    return tsr_fail(
        TSR_ERR_FILE,
        "it holds %s with a scale_factor or add_offset, which outside a netCDF file may or may not be meant "
        "for them; add :raw to the path for the stored values",
        tsr_dtype_name(header->dtype));
}

tsr_status tsr_hdf5_describe(hid_t dataset, const tsr_array_path *path, int descriptor, tsr_header *header)
{
    *header = (tsr_header){.order = TSR_ROW_MAJOR};
    const bool is_from_matlab = !path->is_raw && tsr_matlab_has_class(dataset);
    if (is_from_matlab) TSR_TRY(tsr_matlab_check_class(dataset));
    if (H5Iget_type(dataset) != H5I_DATASET) return tsr_fail(TSR_ERR_FILE, "it is a group; name a dataset in it");
    if (tsr_hdf5_is_bare_dimension(dataset))
        return tsr_fail(TSR_ERR_FILE, "it is a netCDF dimension with no variable, so it has no values");
    TSR_RELEASED tsr_hdf5_element element = {0};
    TSR_TRY(tsr_hdf5_element_read(dataset, &element));
    header->dtype = element.dtype;
    header->swapped = element.swapped;

    tsr_shape shape;
    TSR_TRY(tsr_hdf5_extents(dataset, &shape, NULL));
    const bool is_variable = !path->is_raw && tsr_hdf5_is_netcdf_variable(dataset);
    if (is_variable && descriptor >= 0) TSR_TRY(lengthen_records(dataset, path, descriptor, &shape));
    int64_t extents[2 * TSR_MAX_NDIM];
    memcpy(extents, shape.extent, (size_t)shape.ndim * sizeof *extents);
    memcpy(extents + shape.ndim, element.shape.extent, (size_t)element.shape.ndim * sizeof *extents);
    if (tsr_shape_read(shape.ndim + element.shape.ndim, extents, &header->shape) != TSR_OK) return TSR_ERR_FILE;
    if (is_from_matlab) return tsr_matlab_describe(dataset, header);
    return path->is_raw ? TSR_OK : read_encoding(dataset, is_variable, header);
}
