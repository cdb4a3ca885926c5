/* Which format, file and dataset a path names. */
#include <string.h>

#include "dist/files/format.h"
#include "src/error.h"

bool tsr_path_ends_with(const char *path, const char *ending)
{
    const size_t length = strlen(path), ending_length = strlen(ending);
    return length >= ending_length && strcmp(path + length - ending_length, ending) == 0;
}

static tsr_status name_dataset(const char *dataset, tsr_location *out)
{
    if (dataset[strspn(dataset, "/")] == '\0')
        return tsr_fail(TSR_ERR_FILE, "no dataset is named; write FILE.h5:/dataset");
    out->dataset = dataset;
#ifdef TSR_HAVE_HDF5
    out->format = &tsr_format_hdf5;
    return TSR_OK;
#else
    return tsr_fail(TSR_ERR_UNSUPPORTED, "this build has no HDF5; install it and configure again, or use .npy");
#endif
}

tsr_status tsr_location_parse(const char *path, tsr_location *out)
{
    if (!path) return tsr_fail(TSR_ERR_ARGUMENT, "the path is NULL");
    *out = (tsr_location){.format = &tsr_format_npy};
    const char *hdf5 = strstr(path, ".h5:");
    if (!hdf5) hdf5 = strstr(path, ".hdf5:");
    const size_t length = hdf5 ? (size_t)(strchr(hdf5, ':') - path) : strlen(path);
    if (length >= sizeof out->file) return tsr_fail(TSR_ERR_FILE, "the path is longer than %d bytes", PATH_MAX - 1);
    memcpy(out->file, path, length);
    if (hdf5) return name_dataset(path + length + 1, out);
    if (tsr_path_ends_with(path, ".h5") || tsr_path_ends_with(path, ".hdf5")) return name_dataset("", out);
    return TSR_OK;
}
