#include "dist/files/netcdf/classic_size.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "dist/files/raw.h"

/* A place in the header, whose numbers are big-endian. After a failure, all numbers read as 0. */
typedef struct cursor {
    int descriptor;
    int64_t at;
    int count_bytes; /* of a count or a length */
    tsr_status status;
} cursor;

enum { TAG_BYTES = 4, ALIGNMENT = 4 };

static int64_t take(cursor *header, int bytes)
{
    unsigned char digits[sizeof(int64_t)];
    if (header->status == TSR_OK) header->status = tsr_raw_read(header->descriptor, header->at, digits, bytes);
    header->at += bytes;
    uint64_t number = 0;
    for (int i = 0; i < bytes && header->status == TSR_OK; i++) number = number << 8 | digits[i];
    return (int64_t)number;
}

static int64_t padded(int64_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int64_t type_bytes(nc_type type)
{
    tsr_dtype dtype;
    return tsr_netcdf_dtype(type, &dtype) ? (int64_t)tsr_dtype_size(dtype) : 1;
}

/* Pass over a count and that many items. */
static void skip_items(cursor *header, int64_t item_bytes)
{
    const int64_t count = take(header, header->count_bytes);
    header->at += padded(count * item_bytes);
}

static int64_t start_list(cursor *header)
{
    header->at += TAG_BYTES;
    return take(header, header->count_bytes);
}

static void skip_attributes(cursor *header)
{
    for (int64_t left = start_list(header); left > 0 && header->status == TSR_OK; left--) {
        skip_items(header, 1);
        skip_items(header, type_bytes((nc_type)take(header, TAG_BYTES)));
    }
}

/* The bytes of a variable, or of one record of it. Floats keep a damaged header from overflowing. */
static double measure(int file, int variable, bool *has_records)
{
    int ndim = 0, unlimited = -1, dimensions[NC_MAX_VAR_DIMS];
    nc_type type = NC_BYTE;
    nc_inq_unlimdim(file, &unlimited);
    nc_inq_varndims(file, variable, &ndim);
    if (ndim > NC_MAX_VAR_DIMS || nc_inq_var(file, variable, NULL, &type, NULL, dimensions, NULL) != NC_NOERR) ndim = 0;
    *has_records = ndim > 0 && dimensions[0] == unlimited;
    double bytes = (double)type_bytes(type);
    for (int axis = *has_records; axis < ndim; axis++) {
        size_t length = 0;
        nc_inq_dimlen(file, dimensions[axis], &length);
        bytes *= (double)length;
    }
    return bytes;
}

tsr_status tsr_netcdf_check_size(int descriptor, int file)
{
    cursor header = {descriptor, .at = 3};
    const int64_t version = take(&header, 1);
    header.count_bytes = version == 5 ? 8 : 4;
    const double records = (double)take(&header, header.count_bytes);
    for (int64_t left = start_list(&header); left > 0 && header.status == TSR_OK; left--) {
        skip_items(&header, 1);
        header.at += header.count_bytes;
    }
    skip_attributes(&header);

    double end = 0, first_record_end = 0, record_bytes = 0, last_bytes = 0;
    int record_variables = 0;
    const int64_t count = start_list(&header);
    for (int variable = 0; variable < count && header.status == TSR_OK; variable++) {
        skip_items(&header, 1);
        skip_items(&header, header.count_bytes);
        skip_attributes(&header);
        header.at += TAG_BYTES + header.count_bytes;
        const double start = (double)take(&header, version == 1 ? 4 : 8);
        bool has_records;
        const double bytes = measure(file, variable, &has_records);
        if (!has_records) {
            end = fmax(end, start + bytes);
            continue;
        }
        first_record_end = fmax(first_record_end, start + bytes);
        record_bytes += ceil(bytes / ALIGNMENT) * ALIGNMENT;
        last_bytes = bytes;
        record_variables++;
    }
    TSR_TRY(header.status);
    if (record_variables == 1) record_bytes = last_bytes; /* a lone variable's records are not padded */
    if (records > 0) end = fmax(end, first_record_end + (records - 1) * record_bytes);
    const int64_t size = lseek(descriptor, 0, SEEK_END);
    if ((double)size >= end) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "the file is truncated: its variables take %.0f bytes, but it has %" PRId64, end,
                    size);
}
