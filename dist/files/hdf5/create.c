#include "dist/files/hdf5/create.h"

#include <stdlib.h>

#include "dist/files/hdf5/matlab.h"
#include "dist/layout/slabs.h"

enum { CHUNK_BYTES = 1 << 20 };

static bool make_contiguous(hid_t properties)
{
    return H5Pset_layout(properties, H5D_CONTIGUOUS) >= 0 && H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY) >= 0 &&
           H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER) >= 0;
}

static tsr_status create_with(hid_t file, const char *name, hid_t type, hid_t space, hid_t properties)
{
    TSR_CLOSED const hid_t links = H5Pcreate(H5P_LINK_CREATE);
    if (H5Pset_create_intermediate_group(links, 1) < 0 || H5Pset_char_encoding(links, H5T_CSET_UTF8) < 0)
        return tsr_hdf5_fail("describe the dataset");
    TSR_CLOSED const hid_t dataset = H5Dcreate2(file, name, type, space, links, properties, H5P_DEFAULT);
    return dataset < 0 ? tsr_hdf5_fail("create the dataset") : TSR_OK;
}

tsr_status tsr_hdf5_create(hid_t file, const char *name, hid_t type, const tsr_shape *shape)
{
    TSR_CLOSED const hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    TSR_CLOSED const hid_t space = tsr_hdf5_space(shape);
    if (!make_contiguous(properties) || H5Pset_obj_track_times(properties, 0) < 0)
        return tsr_hdf5_fail("describe the dataset");
    return create_with(file, name, type, space, properties);
}

/* Keep the chunks and the unlimited axes if the number of axes stays. Returns the new dataspace. */
static hid_t adapt_chunks(hid_t earlier, hid_t properties, size_t element_bytes, const tsr_shape *shape)
{
    tsr_shape before = {.ndim = -1};
    hsize_t most[TSR_MAX_NDIM], chunk[TSR_MAX_NDIM], extents[TSR_MAX_NDIM];
    const bool keeps_axes = tsr_hdf5_extents(earlier, &before, most) == TSR_OK && before.ndim == shape->ndim &&
                            H5Pget_chunk(properties, shape->ndim, chunk) >= 0;
    const tsr_box whole = tsr_box_whole(shape);
    const tsr_slabs slabs = tsr_slabs_cut(&whole, tsr_max64(1, CHUNK_BYTES / (int64_t)element_bytes));
    for (int axis = 0; axis < shape->ndim; axis++) {
        extents[axis] = (hsize_t)shape->extent[axis];
        if (!keeps_axes) chunk[axis] = (hsize_t)slabs.thickness[axis];
        if (!keeps_axes || most[axis] < extents[axis] || most[axis] == (hsize_t)before.extent[axis])
            most[axis] = extents[axis];
        if (chunk[axis] > most[axis]) chunk[axis] = most[axis];
        if (chunk[axis] == 0) chunk[axis] = 1;
    }
    H5Pset_chunk(properties, shape->ndim, chunk);
    return H5Screate_simple(shape->ndim, extents, most);
}

static tsr_status create_like(hid_t earlier, hid_t file, const char *name, hid_t type, const tsr_shape *shape)
{
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(earlier);
    const bool is_chunked = H5Pget_layout(properties) == H5D_CHUNKED && shape->ndim > 0;
    if (!is_chunked && (H5Premove_filter(properties, H5Z_FILTER_ALL) < 0 || !make_contiguous(properties)))
        return tsr_hdf5_fail("describe the dataset");
    tsr_element fill;
    const bool keeps_fill = H5Tget_size(type) <= sizeof fill && H5Pget_fill_value(properties, type, &fill) >= 0;
    if (!keeps_fill) {
        H5Pset_fill_value(properties, type, NULL);
        H5Pset_fill_time(properties, H5D_FILL_TIME_IFSET);
    }
    TSR_CLOSED const hid_t space =
        is_chunked ? adapt_chunks(earlier, properties, H5Tget_size(type), shape) : tsr_hdf5_space(shape);
    return create_with(file, name, type, space, properties);
}

static herr_t copy_attribute(hid_t earlier, const char *name, const H5A_info_t *about, void *dataset)
{
    (void)about;
    if (tsr_matlab_has_class(earlier) && tsr_matlab_describes_values(name)) return 0;
    TSR_CLOSED const hid_t from = H5Aopen(earlier, name, H5P_DEFAULT);
    TSR_CLOSED const hid_t stored_type = H5Aget_type(from);
    TSR_CLOSED const hid_t type = H5Tcopy(stored_type);
    TSR_CLOSED const hid_t space = H5Aget_space(from);
    TSR_CLOSED const hid_t properties = H5Aget_create_plist(from);
    TSR_CLOSED const hid_t to = H5Acreate2(*(hid_t *)dataset, name, type, space, properties, H5P_DEFAULT);
    void *values = to < 0 ? NULL : calloc((size_t)H5Sget_simple_extent_npoints(space) + 1, H5Tget_size(type));
    if (!values) return -1;
    const bool is_copied = H5Aread(from, type, values) >= 0 && H5Awrite(to, type, values) >= 0;
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    free(values);
    return is_copied ? 0 : -1;
}

static tsr_status copy_attributes(hid_t earlier, hid_t file, const char *name)
{
    TSR_CLOSED hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    TSR_CLOSED const hid_t properties = H5Dget_create_plist(earlier);
    unsigned tracks_order = 0;
    H5Pget_attr_creation_order(properties, &tracks_order);
    char comment[PATH_MAX] = "";
    if (H5Aiterate2(earlier, tracks_order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL, copy_attribute,
                    &dataset) < 0 ||
        (H5Oget_comment(earlier, comment, sizeof comment) > 0 && H5Oset_comment(dataset, comment) < 0))
        return tsr_hdf5_fail("keep its attributes");
    return TSR_OK;
}

/* The hard links that the original file has to one dataset, and what to do to them in the draft. */
typedef struct relinking {
    haddr_t address;
    hid_t file;
    const char *name; /* The links lead to this new dataset, or are removed if it is NULL. */
} relinking;

static herr_t relink(hid_t root, const char *link_name, const H5L_info_t *link, void *argument)
{
    const relinking *job = argument;
    H5O_info_t about;
    if (link->type != H5L_TYPE_HARD || H5Oget_info_by_name(root, link_name, &about, H5P_DEFAULT) < 0 ||
        about.addr != job->address)
        return 0;
    if (!job->name) return H5Ldelete(job->file, link_name, H5P_DEFAULT);
    if (H5Lexists(job->file, link_name, H5P_DEFAULT) > 0) return 0;
    return H5Lcreate_hard(job->file, job->name, job->file, link_name, H5P_DEFAULT, H5P_DEFAULT);
}

/* The earlier dataset goes first, so that the new one can take its room. */
tsr_status tsr_hdf5_recreate(hid_t file, const char *original, const char *name, hid_t type, const tsr_shape *shape)
{
    TSR_CLOSED hid_t root = H5I_INVALID_HID;
    TSR_TRY(tsr_hdf5_open_file(original, H5F_ACC_RDONLY, &root));
    TSR_CLOSED const hid_t earlier = H5Dopen2(root, name, H5P_DEFAULT);
    H5O_info_t about;
    if (earlier < 0 || H5Oget_info(earlier, &about) < 0) return tsr_hdf5_fail("replace the dataset");
    relinking links = {about.addr, file, NULL};
    const herr_t removed = about.rc > 1 ? H5Lvisit(root, H5_INDEX_NAME, H5_ITER_NATIVE, relink, &links)
                                        : H5Ldelete(file, name, H5P_DEFAULT);
    if (removed < 0) return tsr_hdf5_fail("replace the dataset");
    TSR_TRY(create_like(earlier, file, name, type, shape));
    TSR_TRY(copy_attributes(earlier, file, name));
    links.name = name;
    if (about.rc > 1 && H5Lvisit(root, H5_INDEX_NAME, H5_ITER_NATIVE, relink, &links) < 0)
        return tsr_hdf5_fail("keep its other names");
    return TSR_OK;
}
