#include "dist/files/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dist/files/checksum.h"

/* Runs that start less than a page apart are read many at a time. The system reads what lies between them anyway. */
enum { PAGE_BYTES = 4096, SIEVE_BYTES = 1 << 20 };
enum { SUMMED_BYTES = 1 << 20 };

tsr_status tsr_fail_errno(const char *action)
{
    char words[128];
    return tsr_fail(TSR_ERR_FILE, "cannot %s: %s", action, strerror_r(errno, words, sizeof words));
}

tsr_status tsr_raw_open(const char *file, int *descriptor, int64_t *bytes)
{
    const int opened = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A named pipe must not block. */
    if (opened < 0) return tsr_fail_errno("open it");
    struct stat about;
    if (fstat(opened, &about) != 0 || !S_ISREG(about.st_mode)) {
        close(opened);
        return tsr_fail(TSR_ERR_FILE, "it is a directory, pipe or device, not a regular file");
    }
    *descriptor = opened;
    *bytes = about.st_size;
    return TSR_OK;
}

tsr_status tsr_raw_close(int descriptor, tsr_status status)
{
    if (close(descriptor) != 0 && status == TSR_OK) return tsr_fail_errno("write it");
    return status;
}

tsr_status tsr_raw_read(int descriptor, int64_t offset, void *data, int64_t bytes)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t moved = pread(descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (moved == 0) return tsr_fail(TSR_ERR_FILE, "the file is truncated");
        if (moved < 0 && errno != EINTR) return tsr_fail_errno("read it");
        if (moved > 0) done += moved;
    }
    return TSR_OK;
}

tsr_status tsr_raw_write(int descriptor, int64_t offset, const void *data, int64_t bytes)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t moved = pwrite(descriptor, (const char *)data + done, (size_t)(bytes - done), offset + done);
        if (moved == 0) return tsr_fail(TSR_ERR_FILE, "cannot write it: the file system takes no more");
        if (moved < 0 && errno != EINTR) return tsr_fail_errno("write it");
        if (moved > 0) done += moved;
    }
    return TSR_OK;
}

/* The last axis that the box does not span, or else the first. A run takes in this axis and those after it. */
static int first_run_axis(const tsr_shape *shape, const tsr_box *box)
{
    int axis = shape->ndim > 0 ? shape->ndim - 1 : 0;
    while (axis > 0 && box->hi[axis] - box->lo[axis] == shape->extent[axis]) axis--;
    return axis;
}

int64_t tsr_raw_run_length(const tsr_shape *shape, const tsr_box *box)
{
    int64_t length = 1;
    for (int axis = first_run_axis(shape, box); axis < shape->ndim; axis++) length *= box->hi[axis] - box->lo[axis];
    return length;
}

/* The unbroken runs of a box in a file, in the order of its block. Sizes and strides are in bytes. */
typedef struct runs {
    int64_t count, bytes, first;
    int ndim; /* This many axes lead from run to run. The slowest is first. */
    int64_t extent[TSR_MAX_NDIM], stride[TSR_MAX_NDIM];
} runs;

static runs find_runs(const tsr_header *header, const tsr_box *box)
{
    const tsr_shape shape = tsr_header_stored_shape(header);
    const int64_t size = (int64_t)tsr_dtype_size(header->dtype), length = tsr_raw_run_length(&shape, box);
    runs found = {.count = tsr_box_count(box) / length, .bytes = length * size, .first = header->offset};
    found.ndim = first_run_axis(&shape, box);
    tsr_shape_strides(&shape, TSR_ROW_MAJOR, found.stride);
    for (int axis = 0; axis < shape.ndim; axis++) {
        found.extent[axis] = box->hi[axis] - box->lo[axis];
        found.stride[axis] *= size;
        found.first += box->lo[axis] * found.stride[axis];
    }
    return found;
}

static int64_t run_offset(const runs *all, int64_t index)
{
    int64_t offset = all->first;
    for (int axis = all->ndim - 1; axis >= 0; axis--) {
        offset += index % all->extent[axis] * all->stride[axis];
        index /= all->extent[axis];
    }
    return offset;
}

static tsr_status read_through_sieve(int descriptor, const runs *all, char *block)
{
    TSR_FREED char *sieve = tsr_allocate(SIEVE_BYTES, "reading it");
    if (!sieve) return TSR_ERR_MEMORY;
    const int64_t row = all->extent[all->ndim - 1], stride = all->stride[all->ndim - 1];
    for (int64_t index = 0; index < all->count;) {
        const int64_t count = tsr_min64(row - index % row, SIEVE_BYTES / stride);
        TSR_TRY(tsr_raw_read(descriptor, run_offset(all, index), sieve, (count - 1) * stride + all->bytes));
        for (int64_t i = 0; i < count; i++)
            memcpy(block + (index + i) * all->bytes, sieve + i * stride, (size_t)all->bytes);
        index += count;
    }
    return TSR_OK;
}

tsr_status tsr_raw_read_box(int descriptor, const tsr_header *header, const tsr_box *box, void *block)
{
    const runs all = find_runs(header, box);
    if (all.ndim > 0 && all.stride[all.ndim - 1] <= PAGE_BYTES) return read_through_sieve(descriptor, &all, block);
    for (int64_t index = 0; index < all.count; index++)
        TSR_TRY(tsr_raw_read(descriptor, run_offset(&all, index), (char *)block + index * all.bytes, all.bytes));
    return TSR_OK;
}

/* Sum the data in pieces, each of which is still in the cache when it is written. */
static tsr_status write_summed(int descriptor, int64_t offset, const char *data, int64_t bytes, uint64_t *checksum)
{
    for (int64_t done = 0; done < bytes; done += SUMMED_BYTES) {
        const int64_t piece = tsr_min64(SUMMED_BYTES, bytes - done);
        *checksum += tsr_checksum(offset + done, data + done, piece);
        TSR_TRY(tsr_raw_write(descriptor, offset + done, data + done, piece));
    }
    return TSR_OK;
}

static int lock_range(int descriptor, short type, int64_t offset, int64_t bytes)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = bytes};
    int result;
    while ((result = fcntl(descriptor, F_SETLKW, &range)) != 0 && errno == EINTR) continue;
    return result;
}

/* Linux's NFS client widens a write to whole cached pages, and so overwrites what another node wrote beside it, unless
 * the range is locked or the file was opened with O_DSYNC (nfs_can_extend_write() in fs/nfs/write.c). */
tsr_status tsr_raw_writer_open(const char *file, bool is_shared, tsr_raw_writer *writer)
{
    writer->descriptor = open(file, O_RDWR | O_CLOEXEC);
    struct flock probe = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    writer->locks = writer->descriptor >= 0 && is_shared && fcntl(writer->descriptor, F_GETLK, &probe) == 0;
    if (writer->descriptor >= 0 && is_shared && !writer->locks) {
        close(writer->descriptor);
        writer->descriptor = open(file, O_RDWR | O_CLOEXEC | O_DSYNC);
    }
    if (writer->descriptor >= 0) return TSR_OK;
    return tsr_fail_errno("open the file that rank 0 made, so the folder may not be shared by all ranks");
}

static tsr_status write_run(const tsr_raw_writer *writer, int64_t offset, const char *data, int64_t bytes)
{
    const int descriptor = writer->descriptor;
    if (writer->locks && lock_range(descriptor, F_WRLCK, offset, bytes) != 0)
        return tsr_fail_errno("lock this rank's part of it");
    const tsr_status status = writer->checksum ? write_summed(descriptor, offset, data, bytes, writer->checksum)
                                               : tsr_raw_write(descriptor, offset, data, bytes);
    if (writer->locks && lock_range(descriptor, F_UNLCK, offset, bytes) != 0 && status == TSR_OK)
        return tsr_fail_errno("write it");
    return status;
}

tsr_status tsr_raw_write_box(const tsr_raw_writer *writer, const tsr_header *header, const tsr_box *box,
                             const void *block)
{
    const runs all = find_runs(header, box);
    for (int64_t index = 0; index < all.count; index++)
        TSR_TRY(write_run(writer, run_offset(&all, index), (const char *)block + index * all.bytes, all.bytes));
    return TSR_OK;
}

tsr_status tsr_raw_checksum(int descriptor, int64_t from, int64_t to, uint64_t *checksum)
{
    TSR_FREED char *buffer = tsr_allocate(SUMMED_BYTES, "reading it");
    if (!buffer) return TSR_ERR_MEMORY;
    for (int64_t at = from; at < to; at += SUMMED_BYTES) {
        const int64_t piece = tsr_min64(SUMMED_BYTES, to - at);
        TSR_TRY(tsr_raw_read(descriptor, at, buffer, piece));
        *checksum += tsr_checksum(at, buffer, piece);
    }
    return TSR_OK;
}
