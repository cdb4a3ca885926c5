/* What a file format does for loads and saves. All of this is local, and messages leave the path to the caller. */
#ifndef TSR_DIST_FILES_FORMAT_H
#define TSR_DIST_FILES_FORMAT_H

#include "dist/files/encoding.h"
#include "dist/files/path.h"

typedef struct tsr_file_format tsr_file_format;

/* An array as a file stores it. */
typedef struct tsr_header {
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_order order;
    bool swapped; /* The elements come and go in the byte order that is not this machine's. */
    tsr_encoding encoding;
    int64_t offset; /* The elements start at this byte. It is 0 if only the format's library can reach them. */
} tsr_header;

/* The shape with its axes in storage order, slowest first. */
tsr_shape tsr_header_stored_shape(const tsr_header *header);

/* A file other than the one named, from which an array takes elements. */
typedef struct tsr_linked_file {
    char name[PATH_MAX];
    struct stat about;
} tsr_linked_file;

/* An array that is open for reading. */
typedef struct tsr_source {
    tsr_array_path path;
    int descriptor; /* It stays on the version that was opened, whatever takes its name. */
    struct stat about;
    const tsr_file_format *format;
    tsr_header header;
    int64_t handle; /* This and `variable` are the format's own. */
    int variable;
    int linked_count;
    tsr_linked_file *linked;
} tsr_source;

/* An array that rank 0 is writing into a draft. */
typedef struct tsr_sink {
    const tsr_array_path *path;
    const char *draft;
    int descriptor;  /* The draft is open as this. */
    int original;    /* The file that the draft will replace is open as this, unless it is -1. */
    tsr_dtype dtype; /* The dtype and the shape are the tensor's. */
    tsr_shape shape;
    tsr_header header;           /* Its shape may have leading axes of extent 1 that the tensor lacks. */
    int64_t chunk[TSR_MAX_NDIM]; /* Written boxes, in storage order, start and end at multiples of any but 0. */
    struct tsr_sink *next;       /* The sinks of one draft form a list. */

    /* The rest is the format's own. */
    int64_t handle;
    int variable;
    uint64_t address; /* The array that it replaces lies here in the file. */
    bool is_new, is_referenced;
} tsr_sink;

/* Boxes are in storage order, where the last axis is the fastest, and have elements. Blocks are dense. */
struct tsr_file_format {
    /* These enclose every other call, unless they are NULL. */
    void (*enter)(void);
    void (*leave)(void);

    /* Set the header. `close` follows, also after a failure, unless it is NULL. */
    tsr_status (*open)(tsr_source *source);
    tsr_status (*read)(tsr_source *source, const tsr_box *box, void *block);
    void (*close)(tsr_source *source);

    /* Fail if the path can be seen not to take an array. Otherwise write a `key` of PATH_MAX bytes at most, which
     * starts with another path's key if the two cannot both be saved. */
    tsr_status (*identify)(const tsr_array_path *path, bool file_exists, char *key);
    /* Do what is done once for all the sinks of a draft, which is empty or a file of this format. It may be NULL. */
    tsr_status (*begin)(tsr_sink *first);
    /* Make room for one array, and set the header and chunk. Any `finish` follows, also after a failure. */
    tsr_status (*prepare)(tsr_sink *sink);
    /* Write stored elements, if the header has no offset. */
    tsr_status (*write)(tsr_sink *sink, const tsr_box *box, const void *block);
    /* Returns the first failure. */
    tsr_status (*finish)(tsr_sink *sink, tsr_status status);
};

extern const tsr_file_format tsr_file_format_npy, tsr_file_format_hdf5, tsr_file_format_classic_netcdf;

/* The slots `enter` and `leave` of the formats that call HDF5 or netCDF. They keep other threads out, since most builds
 * are not thread-safe, and keep HDF5 from printing. */
void tsr_hdf5_enter(void);
void tsr_hdf5_leave(void);

/* The format of a path whose file is open as `descriptor`, or is to be written anew if that is -1. */
tsr_status tsr_file_format_choose(const tsr_array_path *path, int descriptor, const tsr_file_format **out);
/* These return their last argument, so that a slot is called as leave(format, enter(format)->slot(...)). */
const tsr_file_format *tsr_file_format_enter(const tsr_file_format *format);
tsr_status tsr_file_format_leave(const tsr_file_format *format, tsr_status status);

/* Note a linked file as it was before it was read, so that the load can fail if it changes. */
tsr_status tsr_source_link(tsr_source *source, const char *name, const struct stat *about);

/* The failure for an array that must keep its shape, which is not the tensor's. */
tsr_status tsr_sink_refuse_shape(const tsr_sink *sink, const tsr_shape *shape);

#endif
