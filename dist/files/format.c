/* Which format a path has. */
#include "dist/files/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dist/files/raw.h"
#include "dist/layout/layout.h"

tsr_shape tsr_header_stored_shape(const tsr_header *header)
{
    const tsr_box whole = tsr_box_whole(&header->shape), stored = tsr_box_in_order(&whole, header->order);
    return tsr_box_shape(&stored);
}

static bool starts_with(const char *bytes, const char *magic)
{
    return strncmp(bytes, magic, strlen(magic)) == 0;
}

/* Name the formats that users mistake for the ones that can be read. */
static tsr_status refuse_other_formats(const char *start, bool names_dataset)
{
    if (starts_with(start, "PK"))
        return tsr_fail(TSR_ERR_FILE, "it is an .npz (zip) archive; unzip it, and name one of its .npy files");
    if (starts_with(start, "MATLAB 5.0"))
        return tsr_fail(TSR_ERR_FILE, "it is a MATLAB file of version 7 or earlier; save it with -v7.3");
    if (starts_with(start, "\x0e\x03\x13\x01"))
        return tsr_fail(TSR_ERR_FILE, "it is an HDF4 file; convert it with h4toh5");
    if (starts_with(start, "\x1f\x8b")) return tsr_fail(TSR_ERR_FILE, "it is compressed with gzip; unpack it first");
    if (names_dataset && starts_with(start, "\x93NUMPY"))
        return tsr_fail(TSR_ERR_FILE, "it is an .npy file, which holds one array; leave out the name after the colon");
    if (!names_dataset && (starts_with(start, "\x89HDF") || starts_with(start, "CDF") || starts_with(start, "MATLAB")))
        return tsr_fail(TSR_ERR_FILE, "no dataset is named; write FILE:/name");
    return TSR_OK;
}

static tsr_status choose_library(bool is_classic_netcdf, const tsr_file_format **out)
{
    *out = NULL;
#ifdef TSR_HAVE_HDF5
    if (!is_classic_netcdf) *out = &tsr_file_format_hdf5;
#endif
#ifdef TSR_HAVE_NETCDF
    if (is_classic_netcdf) *out = &tsr_file_format_classic_netcdf;
#endif
    if (*out) return TSR_OK;
    return tsr_fail(TSR_ERR_UNSUPPORTED, "this build has no %s; install it and configure again, or use .npy",
                    is_classic_netcdf ? "netCDF" : "HDF5");
}

tsr_status tsr_file_format_choose(const tsr_array_path *path, int descriptor, const tsr_file_format **out)
{
    char start[16] = "";
    if (descriptor >= 0 && pread(descriptor, start, sizeof start - 1, 0) < 0) return tsr_fail_errno("read it");
    TSR_TRY(refuse_other_formats(start, path->name[0]));
    if (path->name[0]) return choose_library(starts_with(start, "CDF"), out);
    *out = &tsr_file_format_npy;
    return TSR_OK;
}

const tsr_file_format *tsr_file_format_enter(const tsr_file_format *format)
{
    if (format->enter) format->enter();
    return format;
}

tsr_status tsr_file_format_leave(const tsr_file_format *format, tsr_status status)
{
    if (format->leave) format->leave();
    return status;
}

tsr_status tsr_source_link(tsr_source *source, const char *name, const struct stat *about)
{
    tsr_linked_file *linked = realloc(source->linked, (size_t)(source->linked_count + 1) * sizeof *linked);
    if (!linked) return tsr_fail(TSR_ERR_MEMORY, "out of memory for the list of its linked files");
    source->linked = linked;
    tsr_linked_file *added = &linked[source->linked_count++];
    snprintf(added->name, sizeof added->name, "%s", name);
    added->about = *about;
    return TSR_OK;
}

tsr_status tsr_sink_refuse_shape(const tsr_sink *sink, const tsr_shape *shape)
{
    return tsr_fail(TSR_ERR_FILE,
                    "it has shape %s, which its dimensions or attributes depend on, but the tensor has %s; save under "
                    "another name, or to a new file",
                    tsr_shape_text(shape).text, tsr_shape_text(&sink->shape).text);
}
