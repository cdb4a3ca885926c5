/* Classic netCDF files, in all three versions. Their elements move through the netCDF library. */
#include <stdio.h>

#include "dist/files/netcdf/classic_size.h"
#include "dist/files/netcdf/variables.h"

typedef struct variable {
    int file, id;
} variable;

static tsr_status read_attribute(const void *array, const char *name, tsr_attribute *out)
{
    const variable *of = array;
    nc_type type;
    size_t count;
    if (nc_inq_att(of->file, of->id, name, &type, &count) != NC_NOERR) return TSR_OK;
    unsigned char values[TSR_MOST_ATTRIBUTE_VALUES * sizeof(double)];
    const bool is_numeric = tsr_netcdf_dtype(type, &out->dtype);
    if (is_numeric) out->count = (int64_t)count;
    if (!is_numeric && count >= sizeof out->text) snprintf(out->text, sizeof out->text, "a long text");
    if (is_numeric ? count > TSR_MOST_ATTRIBUTE_VALUES : count >= sizeof out->text) return TSR_OK;
    TSR_TRY(tsr_netcdf_check(nc_get_att(of->file, of->id, name, is_numeric ? (void *)values : out->text),
                             "read its attributes"));
    for (int i = 0; i < out->count; i++)
        out->values[i] = tsr_number_from(out->dtype, values + (size_t)i * tsr_dtype_size(out->dtype));
    return TSR_OK;
}

/* `name` has room for NC_MAX_NAME bytes and a NUL. */
static tsr_status read_name(const tsr_array_path *path, char *name)
{
    const char *start = path->name + strspn(path->name, "/");
    if (strchr(start, '/')) return tsr_fail(TSR_ERR_FILE, "it is a classic netCDF file, which has no groups");
    if (strlen(start) > NC_MAX_NAME) return tsr_netcdf_check(NC_EMAXNAME, "use the name");
    memcpy(name, start, strlen(start) + 1);
    return TSR_OK;
}

/* Find the variable of a path, and set its header. */
static tsr_status describe(int file, const tsr_array_path *path, int *id, tsr_header *header)
{
    char name[NC_MAX_NAME + 1];
    TSR_TRY(read_name(path, name));
    TSR_TRY(tsr_netcdf_check(nc_inq_varid(file, name, id), "find the variable"));
    *header = (tsr_header){.order = TSR_ROW_MAJOR};
    nc_type type;
    TSR_TRY(tsr_netcdf_check(nc_inq_vartype(file, *id, &type), "read its dtype"));
    if (!tsr_netcdf_dtype(type, &header->dtype)) return tsr_fail(TSR_ERR_FILE, "its dtype is text, not numbers");
    TSR_TRY(tsr_netcdf_variable_shape(file, *id, &header->shape));
    if (path->is_raw) return TSR_OK;
    return tsr_encoding_read(read_attribute, &(variable){file, *id}, true, &header->dtype, &header->encoding);
}

static tsr_status open_checked(int descriptor, int mode, int *file)
{
    TSR_TRY(tsr_netcdf_check_size(descriptor));
    return tsr_netcdf_open(descriptor, mode, file);
}

static tsr_status open_variable(tsr_source *source)
{
    int file;
    TSR_TRY(open_checked(source->descriptor, NC_NOWRITE, &file));
    source->handle = file; /* The library never numbers a file 0. */
    return describe(file, &source->path, &source->variable, &source->header);
}

typedef struct selection {
    size_t start[TSR_MAX_NDIM], count[TSR_MAX_NDIM];
} selection;

static selection select_box(const tsr_box *box)
{
    selection chosen = {{0}, {0}};
    for (int axis = 0; axis < box->ndim; axis++) {
        chosen.start[axis] = (size_t)box->lo[axis];
        chosen.count[axis] = (size_t)(box->hi[axis] - box->lo[axis]);
    }
    return chosen;
}

static tsr_status read_box(tsr_source *source, const tsr_box *box, void *block)
{
    const selection at = select_box(box);
    return tsr_netcdf_check(nc_get_vara((int)source->handle, source->variable, at.start, at.count, block), "read it");
}

static void close_source(tsr_source *source)
{
    if (source->handle) nc_close((int)source->handle);
}

static tsr_status identify(const tsr_array_path *path, bool file_exists, char *key)
{
    (void)file_exists;
    char name[NC_MAX_NAME + 1];
    TSR_TRY(read_name(path, name));
    snprintf(key, PATH_MAX, "%s/", name);
    return tsr_netcdf_check_name(name);
}

/* A variable keeps its dimensions, of which the unlimited one can grow. */
static tsr_status fit_shape(tsr_sink *sink)
{
    const int file = (int)sink->handle;
    tsr_shape shape = sink->header.shape;
    int unlimited = -1, dimensions[TSR_MAX_NDIM];
    nc_inq_unlimdim(file, &unlimited);
    if (shape.ndim > 0 && sink->shape.ndim > 0 && nc_inq_vardimid(file, sink->variable, dimensions) == NC_NOERR &&
        dimensions[0] == unlimited)
        shape.extent[0] = tsr_max64(shape.extent[0], sink->shape.extent[0]);
    if (!tsr_shape_equal(&shape, &sink->shape)) return tsr_sink_refuse_shape(sink, &sink->header.shape);
    sink->header.shape = shape;
    return TSR_OK;
}

/* A longer header moves all the elements, so the new variables are defined together. */
static tsr_status define_missing(int file, const tsr_sink *first)
{
    TSR_TRY(tsr_netcdf_check(nc_redef(file), "create the variable"));
    for (const tsr_sink *sink = first; sink; sink = sink->next) {
        char name[NC_MAX_NAME + 1];
        int id;
        TSR_TRY(read_name(sink->path, name));
        if (nc_inq_varid(file, name, &id) != NC_NOERR) TSR_TRY(tsr_netcdf_define(file, name, sink, &id));
    }
    return tsr_netcdf_check(nc_enddef(file), "create the variable");
}

static tsr_status begin(tsr_sink *first)
{
    int file;
    TSR_TRY(open_checked(first->descriptor, NC_WRITE, &file));
    return tsr_netcdf_close(file, define_missing(file, first));
}

static tsr_status prepare(tsr_sink *sink)
{
    int file;
    TSR_TRY(tsr_netcdf_open(sink->descriptor, NC_WRITE, &file));
    sink->handle = file;
    TSR_TRY(describe(file, sink->path, &sink->variable, &sink->header));
    return fit_shape(sink);
}

static tsr_status write_box(tsr_sink *sink, const tsr_box *box, const void *block)
{
    const selection at = select_box(box);
    return tsr_netcdf_check(nc_put_vara((int)sink->handle, sink->variable, at.start, at.count, block), "write it");
}

static tsr_status finish(tsr_sink *sink, tsr_status status)
{
    return sink->handle ? tsr_netcdf_close((int)sink->handle, status) : status;
}

const tsr_file_format tsr_file_format_classic_netcdf = {
    .enter = tsr_hdf5_enter,
    .leave = tsr_hdf5_leave,
    .open = open_variable,
    .read = read_box,
    .close = close_source,
    .identify = identify,
    .begin = begin,
    .prepare = prepare,
    .write = write_box,
    .finish = finish,
};
