/* Moving a tensor's elements into a file that has room for them, encoded as its header says. Ranks may fail alone, so
 * the caller agrees on the status. Both calls are collective. */
#ifndef TSR_DIST_FILES_ELEMENTS_H
#define TSR_DIST_FILES_ELEMENTS_H

#include "dist/api/transfer.h"
#include "dist/files/raw.h"

/* Each rank writes its own part, at the header's offset. */
tsr_status tsr_elements_write(const tsr_tensor *tensor, const tsr_header *header, const tsr_raw_writer *writer);
/* Rank 0 writes all, through the format's library. The other ranks need only the sink's header and chunk. */
tsr_status tsr_elements_stream(const tsr_tensor *tensor, const tsr_file_format *format, tsr_sink *sink);

#endif
