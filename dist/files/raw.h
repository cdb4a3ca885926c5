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
/* Move a box with elements between the file and a dense block in the header's order. */
tsr_status tsr_raw_read_box(int descriptor, const tsr_header *header, const tsr_box *box, void *block);
/* What is written is added to `*checksum`, unless that is NULL. */
tsr_status tsr_raw_write_box(int descriptor, const tsr_header *header, const tsr_box *box, const void *block,
                             uint64_t *checksum);
/* Add the file's bytes in [from, to) to `*checksum`. */
tsr_status tsr_raw_checksum(int descriptor, int64_t from, int64_t to, uint64_t *checksum);

#endif
