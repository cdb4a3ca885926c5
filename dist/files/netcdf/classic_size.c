#include "dist/files/netcdf/classic_size.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "dist/files/raw.h"

/* A place in the header, whose numbers are big-endian. After a failure, all numbers read as 0. */
typedef struct cursor {
    int descriptor;
    int64_t at, file_bytes;
    int count_bytes, offset_bytes;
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

static int64_t take_at_most(cursor *header, int bytes, int64_t most)
{
    const int64_t number = take(header, bytes);
    if (number >= 0 && number <= most) return number;
    if (header->status == TSR_OK) header->status = tsr_fail(TSR_ERR_FILE, "its netCDF header is damaged or truncated");
    return 0;
}

/* Pass over a count and that many items. */
static void skip_items(cursor *header, int64_t item_bytes, int64_t most)
{
    const int64_t bytes = take_at_most(header, header->count_bytes, most) * item_bytes;
    header->at += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int64_t take_type_bytes(cursor *header)
{
    tsr_dtype dtype;
    const nc_type type = (nc_type)take_at_most(header, TAG_BYTES, NC_UINT64);
    return tsr_netcdf_dtype(type, &dtype) ? (int64_t)tsr_dtype_size(dtype) : 1;
}

static int64_t start_list(cursor *header)
{
    header->at += TAG_BYTES;
    return take_at_most(header, header->count_bytes, tsr_min64(INT_MAX, header->file_bytes / (2 * ALIGNMENT)));
}

static void skip_attributes(cursor *header)
{
    for (int64_t left = start_list(header); left > 0 && header->status == TSR_OK; left--) {
        skip_items(header, 1, NC_MAX_NAME);
        skip_items(header, take_type_bytes(header), header->file_bytes);
    }
}

/* Where the last element ends. The unlimited dimension has length 0, and floats keep sizes from overflowing. */
static double find_end(cursor *header, const int64_t *lengths, int64_t dimensions, double records)
{
    double end = 0, first_record_end = 0, record_bytes = 0, last_bytes = 0;
    int record_variables = 0;
    for (int64_t left = start_list(header); left > 0 && header->status == TSR_OK; left--) {
        skip_items(header, 1, NC_MAX_NAME);
        bool has_records = false;
        double bytes = 1;
        for (int64_t axes = take_at_most(header, header->count_bytes, NC_MAX_VAR_DIMS); axes > 0; axes--) {
            const int64_t length = lengths[take_at_most(header, header->count_bytes, dimensions - 1)];
            has_records |= length == 0;
            bytes *= (double)tsr_max64(1, length);
        }
        skip_attributes(header);
        bytes *= (double)take_type_bytes(header);
        header->at += header->count_bytes;
        const double start = (double)take(header, header->offset_bytes);
        if (!has_records) {
            end = fmax(end, start + bytes);
            continue;
        }
        first_record_end = fmax(first_record_end, start + bytes);
        record_bytes += ceil(bytes / ALIGNMENT) * ALIGNMENT;
        last_bytes = bytes;
        record_variables++;
    }
    if (record_variables == 1) record_bytes = last_bytes; /* A lone variable's records are not padded. */
    return records > 0 ? fmax(end, first_record_end + (records - 1) * record_bytes) : end;
}

tsr_status tsr_netcdf_check_size(int descriptor)
{
    cursor header = {descriptor, .at = 3, .file_bytes = lseek(descriptor, 0, SEEK_END)};
    const int64_t version = take(&header, 1);
    header.count_bytes = version == 5 ? 8 : 4;
    header.offset_bytes = version == 1 ? 4 : 8;
    const double records = (double)take_at_most(&header, header.count_bytes, INT64_MAX);
    const int64_t dimensions = start_list(&header);
    int64_t *lengths = calloc((size_t)dimensions + 1, sizeof *lengths);
    if (!lengths) return tsr_fail(TSR_ERR_MEMORY, "out of memory for its header");
    for (int64_t i = 0; i < dimensions && header.status == TSR_OK; i++) {
        skip_items(&header, 1, NC_MAX_NAME);
        lengths[i] = take_at_most(&header, header.count_bytes, INT64_MAX);
    }
    skip_attributes(&header);
    const double end = find_end(&header, lengths, dimensions, records);
    free(lengths);
    if (header.status != TSR_OK || (double)header.file_bytes >= end) return header.status;
    return tsr_fail(TSR_ERR_FILE, "the file is truncated: its variables take %.0f bytes, but it has %" PRId64, end,
                    header.file_bytes);
}
