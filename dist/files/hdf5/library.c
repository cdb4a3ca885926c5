#include "dist/files/hdf5/library.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static H5E_auto2_t host_printer;
static void *host_printer_data;

void tsr_hdf5_enter(void)
{
    pthread_mutex_lock(&library_lock);
    H5Eget_auto2(H5E_DEFAULT, &host_printer, &host_printer_data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void tsr_hdf5_leave(void)
{
    H5Eset_auto2(H5E_DEFAULT, host_printer, host_printer_data);
    pthread_mutex_unlock(&library_lock);
}

void tsr_hdf5_close(const hid_t *handle)
{
    if (*handle > 0) H5Idec_ref(*handle);
}

static herr_t keep_first_cause(unsigned depth, const H5E_error2_t *error, void *cause)
{
    if (depth == 0 && error->desc) snprintf(((tsr_label *)cause)->text, sizeof(tsr_label), "%s", error->desc);
    return 0;
}

/* HDF5's error codes do not tell these causes apart, so its words must. */
tsr_status tsr_hdf5_fail(const char *action)
{
    tsr_label cause = {"no cause given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first_cause, &cause);
    static const char lock_failure[] = "lock file, errno = ";
    const char *lock = strstr(cause.text, lock_failure);
    if (lock && strtol(lock + strlen(lock_failure), NULL, 10) == EWOULDBLOCK)
        return tsr_fail(TSR_ERR_FILE, "another program has it open for writing; close it there first");
    if (lock)
        return tsr_fail(TSR_ERR_FILE,
                        "its file system has no locks, which HDF5 asks for; set HDF5_USE_FILE_LOCKING=FALSE, and let "
                        "no other program write the file meanwhile (HDF5: %s)",
                        cause.text);
    if (strstr(cause.text, "version") && !strstr(cause.text, "conversion") && !strchr(cause.text, '\''))
        return tsr_fail(TSR_ERR_FILE,
                        "it is in a newer format than this build's HDF5 %d.%d reads; build Tessera with a newer HDF5, "
                        "or write the file with h5py's libver=('earliest', 'v%d%d') (HDF5: %s)",
                        H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_MAJOR, H5_VERS_MINOR, cause.text);
    return tsr_fail(TSR_ERR_FILE, "cannot %s (HDF5: %s)", action, cause.text);
}

tsr_status tsr_hdf5_open_file(const char *name, unsigned mode, hid_t *file)
{
    *file = H5Fopen(name, mode, H5P_DEFAULT);
    return *file < 0 ? tsr_hdf5_fail("open it as an HDF5 file") : TSR_OK;
}

hid_t tsr_hdf5_space(const tsr_shape *shape)
{
    hsize_t extents[TSR_MAX_NDIM];
    for (int axis = 0; axis < shape->ndim; axis++) extents[axis] = (hsize_t)shape->extent[axis];
    return H5Screate_simple(shape->ndim, extents, NULL);
}

herr_t tsr_hdf5_select(hid_t space, H5S_seloper_t operation, const tsr_box *box)
{
    hsize_t start[TSR_MAX_NDIM], count[TSR_MAX_NDIM];
    for (int axis = 0; axis < box->ndim; axis++) {
        start[axis] = (hsize_t)box->lo[axis];
        count[axis] = (hsize_t)(box->hi[axis] - box->lo[axis]);
    }
    return box->ndim == 0 ? 0 : H5Sselect_hyperslab(space, operation, start, NULL, count, NULL);
}

tsr_status tsr_hdf5_extents(hid_t dataset, tsr_shape *shape, hsize_t *most)
{
    TSR_CLOSED const hid_t space = H5Dget_space(dataset);
    if (H5Sget_simple_extent_type(space) == H5S_NULL) return tsr_fail(TSR_ERR_FILE, "the dataset has no shape");
    hsize_t now[H5S_MAX_RANK], limits[H5S_MAX_RANK];
    const int ndim = H5Sget_simple_extent_dims(space, now, limits);
    if (ndim < 0) return tsr_hdf5_fail("read its shape");
    int64_t extents[H5S_MAX_RANK];
    for (int axis = 0; axis < ndim; axis++) extents[axis] = (int64_t)now[axis];
    if (tsr_shape_read(ndim, extents, shape) != TSR_OK) return TSR_ERR_FILE;
    if (most) memcpy(most, limits, (size_t)ndim * sizeof *most);
    return TSR_OK;
}

bool tsr_hdf5_has_attribute(hid_t object, const char *name)
{
    return H5Aexists(object, name) > 0;
}

static herr_t read_text(hid_t attribute, hid_t type, tsr_attribute *out)
{
    TSR_CLOSED const hid_t in_memory = H5Tcopy(type);
    if (H5Tis_variable_str(type) <= 0) {
        H5Tset_size(in_memory, sizeof out->text);
        H5Tset_strpad(in_memory, H5T_STR_NULLTERM);
        return H5Aread(attribute, in_memory, out->text);
    }
    char *text = NULL;
    if (H5Aread(attribute, in_memory, (void *)&text) < 0) return -1;
    snprintf(out->text, sizeof out->text, "%s", text ? text : "");
    return H5free_memory(text);
}

static herr_t read_numbers(hid_t attribute, hid_t type, tsr_attribute *out)
{
    const bool is_float = H5Tget_class(type) == H5T_FLOAT, is_signed = !is_float && H5Tget_sign(type) != H5T_SGN_NONE;
    const tsr_dtype wide = is_float ? TSR_FLOAT64 : is_signed ? TSR_INT64 : TSR_UINT64;
    out->dtype = is_float && H5Tget_size(type) <= sizeof(float) ? TSR_FLOAT32 : wide;
    uint64_t words[TSR_MOST_ATTRIBUTE_VALUES];
    if (out->count > TSR_MOST_ATTRIBUTE_VALUES) return 0;
    if (H5Aread(attribute, is_float ? H5T_NATIVE_DOUBLE : is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64, words) < 0)
        return -1;
    for (int i = 0; i < out->count; i++) out->values[i] = tsr_number_from(wide, &words[i]);
    return 0;
}

tsr_status tsr_hdf5_read_attribute(const void *object, const char *name, tsr_attribute *out)
{
    const htri_t exists = H5Aexists(*(const hid_t *)object, name);
    if (exists <= 0) return exists == 0 ? TSR_OK : tsr_hdf5_fail("read its attributes");
    TSR_CLOSED const hid_t attribute = H5Aopen(*(const hid_t *)object, name, H5P_DEFAULT);
    if (attribute < 0) return tsr_hdf5_fail("read its attributes");
    TSR_CLOSED const hid_t type = H5Aget_type(attribute);
    TSR_CLOSED const hid_t space = H5Aget_space(attribute);
    const H5T_class_t class = H5Tget_class(type);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    herr_t result = 0;
    if (count > 0 && (class == H5T_INTEGER || class == H5T_FLOAT)) {
        out->count = count;
        result = read_numbers(attribute, type, out);
    } else if (count == 1 && class == H5T_STRING) {
        result = read_text(attribute, type, out);
    } else if (count > 0) {
        snprintf(out->text, sizeof out->text, "neither numbers nor a text");
    }
    return result < 0 ? tsr_hdf5_fail("read its attributes") : TSR_OK;
}
