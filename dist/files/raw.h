/* POSIX I/O on arrays whose elements lie in one piece in a file. All of this is local. */
#ifndef TSR_DIST_FILES_RAW_H
#define TSR_DIST_FILES_RAW_H

#include "dist/files/format.h"

/* TSR_ERR_FILE, with the message "cannot `action`: " and errno's words. */
tsr_status tsr_fail_errno(const char *action);

/* Open a regular file to read, and give its size. */
tsr_status tsr_raw_open(const char *file, int *descriptor, int64_t *bytes);
/* Close a file that was written. Some file systems report a failed write only now. The first failure is returned. */
tsr_status tsr_raw_close(int descriptor, tsr_status status);

tsr_status tsr_raw_read(int descriptor, int64_t offset, void *data, int64_t bytes);
tsr_status tsr_raw_write(int descriptor, int64_t offset, const void *data, int64_t bytes);

/* The elements in each unbroken run that a box with elements makes in a row-major array. */
int64_t tsr_raw_run_length(const tsr_shape *shape, const tsr_box *box);
/* Read a box with elements, which is in storage order, into a dense block. */
tsr_status tsr_raw_read_box(int descriptor, const tsr_header *header, const tsr_box *box, void *block);

/* One rank's way to write its parts of a file. */
typedef struct tsr_raw_writer {
    int descriptor;
    bool locks;
    uint64_t *checksum; /* Unless it is NULL, all that is written is added to it. */
} tsr_raw_writer;

/* Open a file that exists. `is_shared` says that other ranks write other parts of it meanwhile. */
tsr_status tsr_raw_writer_open(const char *file, bool is_shared, tsr_raw_writer *writer);
tsr_status tsr_raw_write_box(const tsr_raw_writer *writer, const tsr_header *header, const tsr_box *box,
                             const void *block);

/* Add the file's bytes in [from, to) to `*checksum`. */
tsr_status tsr_raw_checksum(int descriptor, int64_t from, int64_t to, uint64_t *checksum);

#endif
