/* HDF5 datasets, with h5py's conventions for bool, float16 and complex. Only serial calls are made, so any build of
 * the library will do, and one rank's failure cannot hang another inside it. */
#ifdef TSR_HAVE_HDF5
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>
#endif

#include "dist/files/raw.h"
#include "src/dtype.h"
#include "src/error.h"

#ifdef TSR_HAVE_HDF5

/* A spell of HDF5 calls. It keeps other engines out, since most builds are not thread-safe, keeps the library from
 * printing, and closes at its end every handle that it was given. */
typedef struct visit {
    H5E_auto2_t printer;
    void *printer_data;
    int count;
    hid_t handles[24];
} visit;

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static visit begin_visit(void)
{
    visit v = {0};
    pthread_mutex_lock(&library_lock);
    H5Eget_auto2(H5E_DEFAULT, &v.printer, &v.printer_data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return v;
}

static hid_t own(visit *v, hid_t handle)
{
    if (handle >= 0) v->handles[v->count++] = handle;
    return handle;
}

static herr_t keep_first_cause(unsigned depth, const H5E_error2_t *error, void *cause)
{
    if (depth == 0 && error->desc) snprintf(((tsr_label *)cause)->text, sizeof(tsr_label), "%s", error->desc);
    return 0;
}

/* For the HDF5 call that has just failed. */
static tsr_status fail(const char *action)
{
    tsr_label cause = {"no cause given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first_cause, &cause);
    return tsr_fail(TSR_ERR_FILE, "cannot %s (HDF5: %s)", action, cause.text);
}

static tsr_status end_visit(visit *v, tsr_status status)
{
    while (v->count > 0)
        if (H5Idec_ref(v->handles[--v->count]) < 0 && status == TSR_OK) status = fail("close it");
    H5Eset_auto2(H5E_DEFAULT, v->printer, v->printer_data);
    pthread_mutex_unlock(&library_lock);
    return status;
}

static hid_t bool_type(visit *v)
{
    const hid_t type = own(v, H5Tenum_create(H5T_NATIVE_INT8));
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

enum { HALF_BIAS = 15 };

static hid_t half_type(visit *v)
{
    const hid_t type = own(v, H5Tcopy(H5T_NATIVE_FLOAT));
    H5Tset_fields(type, 15, 10, 5, 0, 10);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, HALF_BIAS);
    return type;
}

static hid_t complex_type(visit *v, hid_t part, const char *real, const char *imaginary)
{
    const hid_t type = own(v, H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(part)));
    H5Tinsert(type, real, 0, part);
    H5Tinsert(type, imaginary, H5Tget_size(part), part);
    return type;
}

static hid_t memory_type(visit *v, tsr_dtype dtype)
{
    switch (dtype) {
    case TSR_BOOL: return bool_type(v);
    case TSR_INT8: return H5T_NATIVE_INT8;
    case TSR_INT16: return H5T_NATIVE_INT16;
    case TSR_INT32: return H5T_NATIVE_INT32;
    case TSR_INT64: return H5T_NATIVE_INT64;
    case TSR_UINT8: return H5T_NATIVE_UINT8;
    case TSR_UINT16: return H5T_NATIVE_UINT16;
    case TSR_UINT32: return H5T_NATIVE_UINT32;
    case TSR_UINT64: return H5T_NATIVE_UINT64;
    case TSR_FLOAT16: return half_type(v);
    case TSR_FLOAT32: return H5T_NATIVE_FLOAT;
    case TSR_FLOAT64: return H5T_NATIVE_DOUBLE;
    case TSR_COMPLEX64: return complex_type(v, H5T_NATIVE_FLOAT, "r", "i");
    case TSR_COMPLEX128: return complex_type(v, H5T_NATIVE_DOUBLE, "r", "i");
    }
    return H5I_INVALID_HID;
}

/* If `type` is a pair of like floats with the names of a complex number's parts, those names, or else NULL. */
static const char *const *part_names(visit *v, hid_t type, size_t *part_size)
{
    static const char *const names[][2] = {{"r", "i"}, {"re", "im"}, {"real", "imag"}};
    if (H5Tget_nmembers(type) != 2 || H5Tget_member_class(type, 0) != H5T_FLOAT) return NULL;
    const hid_t part = own(v, H5Tget_member_type(type, 0));
    if (H5Tequal(part, own(v, H5Tget_member_type(type, 1))) <= 0) return NULL;
    *part_size = H5Tget_size(part);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (H5Tget_member_index(type, names[i][0]) >= 0 && H5Tget_member_index(type, names[i][1]) >= 0) return names[i];
    return NULL;
}

/* The kind of dtype that a stored type is, or 0. */
static int kind_of(hid_t type)
{
    switch (H5Tget_class(type)) {
    case H5T_INTEGER: return H5Tget_sign(type) == H5T_SGN_NONE ? TSR_KIND_UNSIGNED : TSR_KIND_SIGNED;
    case H5T_FLOAT: return H5Tget_size(type) > 2 || H5Tget_ebias(type) == HALF_BIAS ? TSR_KIND_FLOAT : 0;
    case H5T_COMPOUND: return TSR_KIND_COMPLEX;
    case H5T_ENUM:
        if (H5Tget_nmembers(type) != 2) return 0;
        return H5Tget_member_index(type, "FALSE") >= 0 && H5Tget_member_index(type, "TRUE") >= 0 ? TSR_KIND_BOOL : 0;
    default: return 0;
    }
}

/* Find a dataset's dtype, and the type that HDF5 converts its elements to for that. */
static tsr_status find_dtype(visit *v, hid_t dataset, tsr_dtype *dtype, hid_t *in_memory)
{
    const hid_t type = own(v, H5Dget_type(dataset));
    const int kind = kind_of(type);
    size_t part_size = 0;
    const char *const *names = kind == TSR_KIND_COMPLEX ? part_names(v, type, &part_size) : NULL;
    if (kind == TSR_KIND_COMPLEX && !names)
        return tsr_fail(TSR_ERR_FILE, "it has a record (compound) dtype; save each field as a dataset of its own");
    const size_t size = names ? 2 * part_size : H5Tget_size(type);
    for (int candidate = 0; candidate < TSR_DTYPE_COUNT; candidate++) {
        *dtype = (tsr_dtype)candidate;
        if (tsr_dtype_kind(*dtype) != kind || tsr_dtype_size(*dtype) != size) continue;
        *in_memory = memory_type(v, tsr_dtype_real(*dtype));
        if (names) *in_memory = complex_type(v, *in_memory, names[0], names[1]);
        return TSR_OK;
    }
    return tsr_fail(TSR_ERR_FILE, "its dtype is not supported; convert it to bool, an integer, float16 to float64, "
                                  "complex64 or complex128");
}

static tsr_status find_shape(visit *v, hid_t dataset, tsr_shape *shape)
{
    const hid_t space = own(v, H5Dget_space(dataset));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) return tsr_fail(TSR_ERR_FILE, "the dataset has no shape");
    hsize_t dimensions[H5S_MAX_RANK];
    const int ndim = H5Sget_simple_extent_dims(space, dimensions, NULL);
    if (ndim < 0) return fail("read its shape");
    int64_t extent[H5S_MAX_RANK];
    for (int axis = 0; axis < ndim; axis++) extent[axis] = (int64_t)dimensions[axis];
    return tsr_shape_read(ndim, extent, shape) == TSR_OK ? TSR_OK : TSR_ERR_FILE;
}

static tsr_status open_file(visit *v, const char *name, unsigned mode, hid_t *file)
{
    int descriptor;
    int64_t bytes;
    TSR_TRY(tsr_raw_open(name, &descriptor, &bytes)); /* for its plainer messages */
    close(descriptor);
    *file = own(v, H5Fopen(name, mode, H5P_DEFAULT));
    return *file < 0 ? fail("open it as an HDF5 file") : TSR_OK;
}

static tsr_status check_is_dataset(hid_t object)
{
    return H5Iget_type(object) == H5I_DATASET ? TSR_OK : tsr_fail(TSR_ERR_FILE, "it is a group; name a dataset in it");
}

static tsr_status open_dataset(visit *v, const tsr_location *at, hid_t *dataset)
{
    hid_t file;
    TSR_TRY(open_file(v, at->file, H5F_ACC_RDONLY, &file));
    *dataset = own(v, H5Oopen(file, at->dataset, H5P_DEFAULT));
    return *dataset < 0 ? fail("find the dataset") : check_is_dataset(*dataset);
}

static tsr_status inspect(const tsr_location *at, tsr_header *header)
{
    visit v = begin_visit();
    hid_t dataset, type;
    *header = (tsr_header){.order = TSR_ROW_MAJOR};
    tsr_status status = open_dataset(&v, at, &dataset);
    if (status == TSR_OK) status = find_dtype(&v, dataset, &header->dtype, &type);
    if (status == TSR_OK) status = find_shape(&v, dataset, &header->shape);
    return end_visit(&v, status);
}

static hid_t make_space(visit *v, const tsr_shape *shape, hsize_t *dimensions)
{
    for (int axis = 0; axis < shape->ndim; axis++) dimensions[axis] = (hsize_t)shape->extent[axis];
    return own(v, H5Screate_simple(shape->ndim, dimensions, NULL));
}

/* For a read that has just failed. HDF5's own words for a missing filter speak only of its folder of plugins. */
static tsr_status fail_to_read(visit *v, hid_t dataset)
{
    const tsr_status status = fail("read it");
    const hid_t properties = own(v, H5Dget_create_plist(dataset));
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        char name[64] = "";
        const H5Z_filter_t filter = H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return tsr_fail(status,
                            "it is compressed with the filter '%s' (%d), which this HDF5 library lacks; save it with "
                            "gzip, or set HDF5_PLUGIN_PATH",
                            name, filter);
    }
    return status;
}

static tsr_status read_selection(visit *v, const tsr_location *at, const tsr_header *header, const tsr_box *box,
                                 void *block)
{
    hid_t dataset, type;
    tsr_header now;
    TSR_TRY(open_dataset(v, at, &dataset));
    TSR_TRY(find_dtype(v, dataset, &now.dtype, &type));
    TSR_TRY(find_shape(v, dataset, &now.shape));
    if (now.dtype != header->dtype || !tsr_shape_equal(&now.shape, &header->shape))
        return tsr_fail(TSR_ERR_FILE, "it was replaced while it was being read");

    hsize_t start[TSR_MAX_NDIM], count[TSR_MAX_NDIM];
    for (int axis = 0; axis < box->ndim; axis++) start[axis] = (hsize_t)box->lo[axis];
    const tsr_shape shape = tsr_box_shape(box);
    const hid_t in_block = make_space(v, &shape, count), in_file = own(v, H5Dget_space(dataset));
    if (box->ndim > 0 && H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) < 0)
        return fail("select a block of it");
    return H5Dread(dataset, type, in_block, in_file, H5P_DEFAULT, block) < 0 ? fail_to_read(v, dataset) : TSR_OK;
}

static tsr_status read_box(const tsr_location *at, const tsr_header *header, const tsr_box *box, void *block)
{
    visit v = begin_visit();
    return end_visit(&v, read_selection(&v, at, header, box, block));
}

/* A file that cannot be looked at now must not pass for a new one, which would lose its datasets. */
static tsr_status look_for(const tsr_location *at, bool *exists)
{
    *exists = access(at->file, F_OK) == 0;
    return *exists || errno == ENOENT ? TSR_OK : tsr_fail_errno("write it");
}

static herr_t refuse_other_file(const char *parent_file, const char *parent_group, const char *file, const char *object,
                                unsigned *flags, hid_t access_list, void *met)
{
    (void)parent_file, (void)parent_group, (void)file, (void)object, (void)flags, (void)access_list;
    *(bool *)met = true;
    return -1;
}

/* The name must be free or a dataset's, and lead through groups of this file alone, where the elements will go. */
static tsr_status check_name(visit *v, const tsr_location *at)
{
    hid_t file;
    TSR_TRY(open_file(v, at->file, H5F_ACC_RDONLY, &file));
    bool leaves_file = false;
    const hid_t links = own(v, H5Pcreate(H5P_LINK_ACCESS));
    if (H5Pset_elink_cb(links, refuse_other_file, &leaves_file) < 0) return fail("look for the dataset");
    const hid_t object = own(v, H5Oopen(file, at->dataset, links));
    if (leaves_file) return tsr_fail(TSR_ERR_FILE, "the name is a link into another file; save to that file");
    return object < 0 ? TSR_OK : check_is_dataset(object);
}

static tsr_status check_save(const tsr_location *at)
{
    bool exists = false;
    TSR_TRY(look_for(at, &exists));
    if (!exists) return TSR_OK;
    visit v = begin_visit();
    return end_visit(&v, check_name(&v, at));
}

static tsr_status copy_file(const char *from, const char *to)
{
    int source;
    int64_t left;
    TSR_TRY(tsr_raw_open(from, &source, &left));
    const int target = open(to, O_WRONLY | O_CLOEXEC);
    ssize_t moved = target < 0 ? -1 : 1;
    while (moved > 0 && left > 0) left -= moved = sendfile(target, source, NULL, (size_t)left);
    const tsr_status status = moved > 0 ? TSR_OK : tsr_fail_errno("copy its other datasets");
    close(source);
    return target < 0 ? status : tsr_raw_close(target, status);
}

/* Make a dataset whose elements lie in one piece that HDF5 reserves now and never writes. */
static tsr_status reserve_dataset(visit *v, hid_t file, const char *name, tsr_header *header)
{
    if (H5Lexists(file, name, H5P_DEFAULT) > 0 && H5Ldelete(file, name, H5P_DEFAULT) < 0)
        return fail("replace the dataset");
    const hid_t links = own(v, H5Pcreate(H5P_LINK_CREATE)), storage = own(v, H5Pcreate(H5P_DATASET_CREATE));
    if (H5Pset_create_intermediate_group(links, 1) < 0 || H5Pset_char_encoding(links, H5T_CSET_UTF8) < 0 ||
        H5Pset_layout(storage, H5D_CONTIGUOUS) < 0 || H5Pset_alloc_time(storage, H5D_ALLOC_TIME_EARLY) < 0 ||
        H5Pset_fill_time(storage, H5D_FILL_TIME_NEVER) < 0 || H5Pset_obj_track_times(storage, 0) < 0)
        return fail("describe the dataset");
    hsize_t dimensions[TSR_MAX_NDIM];
    const hid_t space = make_space(v, &header->shape, dimensions), type = memory_type(v, header->dtype);
    const hid_t dataset = own(v, H5Dcreate2(file, name, type, space, links, storage, H5P_DEFAULT));
    if (dataset < 0) return fail("create the dataset");
    if (tsr_shape_count(&header->shape) == 0) return TSR_OK;
    const haddr_t offset = H5Dget_offset(dataset);
    header->offset = (int64_t)offset;
    return offset == HADDR_UNDEF ? fail("reserve room for the dataset") : TSR_OK;
}

/* HDF5 1.10 cannot close a file that it fails to write, and then crashes when the process exits. So a full disk must
 * show before HDF5 writes: room for its records is taken on both sides of the new elements, where that can be done. */
static tsr_status take_room(const char *draft, const tsr_header *header)
{
    enum { LEAST_ROOM = 64 << 10, MOST_GROWTH = 4 << 20 };
    const int file = open(draft, O_WRONLY | O_CLOEXEC);
    if (file < 0) return tsr_fail_errno("write it");
    const int64_t size = lseek(file, 0, SEEK_END), room = LEAST_ROOM + tsr_min64(size, MOST_GROWTH);
    const int64_t after = size + tsr_shape_count(&header->shape) * (int64_t)tsr_dtype_size(header->dtype);
    bool fits = ftruncate(file, after + room) == 0 && ftruncate(file, size) == 0;
    for (int side = 0; side < 2 && fits; side++)
        fits = fallocate(file, FALLOC_FL_KEEP_SIZE, side ? after : size, room) == 0 || errno == EOPNOTSUPP;
    return tsr_raw_close(file, fits ? TSR_OK : tsr_fail_errno("write it"));
}

static tsr_status lay_out(const tsr_location *at, const char *draft, tsr_header *header)
{
    bool adding = false;
    TSR_TRY(look_for(at, &adding));
    if (adding) TSR_TRY(copy_file(at->file, draft));
    TSR_TRY(take_room(draft, header));
    visit v = begin_visit();
    const hid_t file = own(&v, adding ? H5Fopen(draft, H5F_ACC_RDWR, H5P_DEFAULT)
                                      : H5Fcreate(draft, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    tsr_status status = file < 0 ? fail("write it") : TSR_OK;
    if (status == TSR_OK && !adding) status = take_room(draft, header); /* again, as creating it gave that back */
    return end_visit(&v, status == TSR_OK ? reserve_dataset(&v, file, at->dataset, header) : status);
}

const tsr_format tsr_format_hdf5 = {.inspect = inspect, .read = read_box, .check_save = check_save, .lay_out = lay_out};

#endif
