#include "dist/files/hdf5/fit.h"

#include "dist/files/hdf5/create.h"
#include "dist/files/hdf5/dataset.h"
#include "dist/files/hdf5/matlab.h"
#include "dist/files/hdf5/storage.h"

/* Elements in other files cannot be replaced all or nothing. */
tsr_status tsr_hdf5_check_replaceable(hid_t file, const char *name)
{
    TSR_CLOSED const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(dataset);
    if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0)
        return tsr_fail(TSR_ERR_FILE, "it is a virtual or external dataset, whose elements lie in other files; save to "
                                      "those, or under another name");
    /* The attributes of a netCDF variable, or of one of PyTables, describe its datatype. */
    TSR_RELEASED tsr_hdf5_element element = {0};
    if (tsr_hdf5_has_attribute(dataset, "CLASS") || tsr_hdf5_has_dimension_scales(dataset) ||
        tsr_hdf5_is_netcdf_variable(dataset))
        TSR_TRY(tsr_hdf5_element_read(dataset, &element));
    return tsr_hdf5_check_filters(dataset);
}

/* What has to change for a dataset to take a tensor. */
typedef struct change {
    enum { CHANGE_NOTHING, CHANGE_EXTENTS, CHANGE_DATASET } kind;
    bool is_for_matlab;
    tsr_shape shape; /* The dataspace gets this shape. */
    hid_t type;      /* This is the earlier dataset's type if a new one keeps it, and otherwise 0. */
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
static tsr_status choose_change(const tsr_sink *sink, hid_t dataset, change *out)
{
    out->is_for_matlab = !sink->path->is_raw && tsr_matlab_has_class(dataset);
    out->shape = out->is_for_matlab ? tsr_matlab_stored_shape(&sink->shape) : sink->shape;
    out->kind = CHANGE_DATASET;
    const bool is_variable = tsr_hdf5_is_netcdf_variable(dataset);
    TSR_CLOSED const hid_t space = H5Dget_space(dataset);
    const bool loses_labels =
        tsr_hdf5_has_attribute(dataset, "DIMENSION_LABELS") && H5Sget_simple_extent_ndims(space) != out->shape.ndim;
    const bool is_tied = is_variable || loses_labels || tsr_hdf5_has_dimension_scales(dataset);
    tsr_header header;
    TSR_RELEASED tsr_hdf5_element element = {0};
    tsr_shape extents;
    if (tsr_hdf5_element_read(dataset, &element) != TSR_OK || tsr_hdf5_extents(dataset, &extents, NULL) != TSR_OK)
        return is_tied ? TSR_ERR_FILE : TSR_OK;
    if (out->is_for_matlab &&
        (tsr_matlab_check_class(dataset) != TSR_OK || tsr_hdf5_has_attribute(dataset, "MATLAB_empty")))
        return TSR_OK;
    TSR_TRY(tsr_hdf5_describe(dataset, sink->path, sink->is_new ? -1 : sink->original, &header));

    const bool must_keep_type = is_tied || header.encoding.is_declared;
    const bool keeps_type = (must_keep_type || header.dtype == sink->dtype) && !element.is_narrowed &&
                            remove_element_axes(&element.shape, &out->shape);
    if (keeps_type && !out->is_for_matlab && can_grow_to(dataset, &out->shape, is_variable ? &header.shape : NULL))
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

static tsr_status change_in_place(const tsr_sink *sink, hid_t file, const char *name, change *needed)
{
    TSR_TRY(tsr_hdf5_check_replaceable(file, name));
    TSR_CLOSED const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    TSR_TRY(choose_change(sink, dataset, needed));
    return needed->kind == CHANGE_EXTENTS ? resize(dataset, &needed->shape) : TSR_OK;
}

tsr_status tsr_hdf5_provide_dataset(const tsr_sink *sink, hid_t file, const tsr_hdf5_place *place)
{
    change needed = {CHANGE_DATASET, .shape = sink->shape};
    if (place->has_dataset) {
        TSR_TRY(change_in_place(sink, file, place->path, &needed));
    } else if (!sink->path->is_raw && tsr_matlab_is_file(sink->descriptor)) {
        TSR_TRY(tsr_matlab_check_name(place->path));
        needed = (change){CHANGE_DATASET, .is_for_matlab = true, .shape = tsr_matlab_stored_shape(&sink->shape)};
    }
    if (needed.kind != CHANGE_DATASET) return TSR_OK;

    TSR_CLOSED const hid_t kept_type = needed.type;
    if (place->has_dataset && sink->is_referenced)
        return tsr_fail(TSR_ERR_FILE,
                        "references in the file may lead to it, and would break if its shape or dtype changed; "
                        "give the tensor its shape and dtype, or save under another name");
    TSR_CLOSED hid_t own_type = needed.is_for_matlab ? H5I_INVALID_HID : tsr_hdf5_type(sink->dtype);
    if (needed.is_for_matlab) TSR_TRY(tsr_matlab_type(sink, &own_type));
    const hid_t type = kept_type ? kept_type : own_type;
    TSR_TRY(place->has_dataset ? tsr_hdf5_recreate(file, sink->path->file, place->path, type, &needed.shape)
                               : tsr_hdf5_create(file, place->path, type, &needed.shape));
    if (!needed.is_for_matlab) return TSR_OK;
    TSR_CLOSED const hid_t dataset = H5Dopen2(file, place->path, H5P_DEFAULT);
    return tsr_matlab_set_class(dataset, sink->dtype);
}
