/* Rank 0 lists the files. The ranks share out the checking of their headers, and each then opens only those that its
 * block meets, one at a time. */
#include "dist/files/series.h"

#include <ctype.h>
#include <glob.h>

#include "dist/files/source.h"

typedef struct series {
    tsr_file_access *access; /* Its header is that of the first file, with the dtype of the values. */
    int64_t count, bytes;
    char *text;         /* It has the names end to end, in so many `bytes`. */
    const char **names; /* They point into it. */
    int64_t *versions;  /* Each file had this one when its header was checked. */
    tsr_dtype dtype;    /* The tensor has this one, which is float64 if an integer is missing. */
    bool lacks_nan;
} series;

tsr_status tsr_series_detect(const tsr_file_access *access, bool *is_series)
{
    *is_series = strchr(access->at.file, '*');
    if (!*is_series) return TSR_OK;
    struct stat about;
    if (access->ctx->rank == 0) *is_series = lstat(access->at.file, &about) != 0;
    return tsr_comm_broadcast(access->ctx, is_series, sizeof *is_series, 0);
}

/* Runs of digits compare as numbers. Names that differ only in leading zeros are in the order of their bytes. */
static int compare_naturally(const void *first, const void *second)
{
    const char *const one = *(char *const *)first, *const other = *(char *const *)second;
    for (const char *a = one, *b = other; *a || *b;) {
        size_t length = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, "0123456789");
            const size_t other_length = strspn(b, "0123456789");
            if (length != other_length) return length < other_length ? -1 : 1;
        }
        const int order = strncmp(a, b, length);
        if (order != 0) return order;
        a += length;
        b += length;
    }
    return strcmp(one, other);
}

static tsr_status pack_names(series *files, const glob_t *found)
{
    qsort((void *)found->gl_pathv, found->gl_pathc, sizeof *found->gl_pathv, compare_naturally);
    for (size_t i = 0; i < found->gl_pathc; i++) files->bytes += (int64_t)strlen(found->gl_pathv[i]) + 1;
    files->count = (int64_t)found->gl_pathc;
    files->text = tsr_allocate((size_t)files->bytes, "the names of the files");
    char *next = files->text;
    for (size_t i = 0; next && i < found->gl_pathc; i++) next = stpcpy(next, found->gl_pathv[i]) + 1;
    return files->text ? TSR_OK : TSR_ERR_MEMORY;
}

/* Only `*` is special, so the other characters of a pattern are escaped. */
static tsr_status find_names(series *files)
{
    char pattern[2 * PATH_MAX] = "";
    size_t length = 0;
    for (const char *c = files->access->at.file; *c; c++) {
        if (strchr("?[\\", *c)) pattern[length++] = '\\';
        pattern[length++] = *c;
    }
    glob_t found;
    const int outcome = glob(pattern, GLOB_NOSORT, NULL, &found);
    tsr_status status = TSR_OK;
    if (outcome == GLOB_NOSPACE)
        status = tsr_fail(TSR_ERR_MEMORY, "out of memory for the names of the files");
    else
        status = outcome == 0 ? pack_names(files, &found) : tsr_fail(TSR_ERR_FILE, "no file matches this pattern");
    globfree(&found);
    return status;
}

static tsr_status share_names(series *files)
{
    const tsr_context *ctx = files->access->ctx;
    TSR_TRY(tsr_file_access_agree(files->access, ctx->rank == 0 ? find_names(files) : TSR_OK));
    TSR_TRY(tsr_comm_broadcast(ctx, &files->count, sizeof files->count, 0));
    TSR_TRY(tsr_comm_broadcast(ctx, &files->bytes, sizeof files->bytes, 0));
    const char *const what = "the names of the files";
    if (!files->text) files->text = tsr_allocate((size_t)files->bytes, what);
    files->names = (const char **)tsr_allocate_zeros((size_t)files->count, sizeof *files->names, what);
    files->versions = tsr_allocate_zeros((size_t)files->count, sizeof *files->versions, what);
    const bool has_memory = files->text && files->names && files->versions;
    const tsr_status status = tsr_file_access_agree(files->access, has_memory ? TSR_OK : TSR_ERR_MEMORY);
    if (status != TSR_OK || !has_memory) return status;
    TSR_TRY(tsr_comm_broadcast(ctx, files->text, (size_t)files->bytes, 0));
    const char *next = files->text;
    for (int64_t i = 0; i < files->count; i++, next += strlen(next) + 1) files->names[i] = next;
    return TSR_OK;
}

static tsr_status open_member(const series *files, int64_t number, tsr_source *source)
{
    tsr_array_path path = files->access->at;
    snprintf(path.file, sizeof path.file, "%s", files->names[number]);
    return tsr_source_open_here(&path, source);
}

/* Close a file, and name it in the message if `status` is a failure. */
static tsr_status close_member(const series *files, int64_t number, tsr_source *source, tsr_status status)
{
    tsr_source_close(source);
    return status == TSR_OK ? TSR_OK : tsr_fail(status, "'%.500s': %s", files->names[number], tsr_error_message());
}

static tsr_status share_first_header(series *files)
{
    tsr_file_access *access = files->access;
    tsr_header header = {.order = TSR_ROW_MAJOR};
    tsr_status status = TSR_OK;
    if (access->ctx->rank == 0) {
        tsr_source source;
        status = open_member(files, 0, &source);
        header.dtype = tsr_encoding_dtype(&source.header.encoding, source.header.dtype);
        header.shape = source.header.shape;
        status = close_member(files, 0, &source, status);
    }
    TSR_TRY(tsr_file_access_agree(access, status));
    TSR_TRY(tsr_comm_broadcast(access->ctx, &header, sizeof header, 0));
    access->header = header;
    files->dtype = header.dtype;
    return TSR_OK;
}

static tsr_status check_header(const series *files, const tsr_header *own)
{
    const tsr_header *first = &files->access->header;
    const tsr_dtype dtype = tsr_encoding_dtype(&own->encoding, own->dtype);
    if (dtype == first->dtype && tsr_shape_equal(&own->shape, &first->shape)) return TSR_OK;
    return tsr_fail(dtype == first->dtype ? TSR_ERR_SHAPE : TSR_ERR_DTYPE,
                    "it holds %s of shape %s, but '%.500s' holds %s of shape %s; the files of a series must be alike",
                    tsr_dtype_name(dtype), tsr_shape_text(&own->shape).text, files->names[0],
                    tsr_dtype_name(first->dtype), tsr_shape_text(&first->shape).text);
}

/* Each rank takes a range, so the lowest rank that fails has met the first file that is at fault. */
static tsr_status check_headers(series *files)
{
    const tsr_context *ctx = files->access->ctx;
    const int64_t ranks = ctx->is_model ? 1 : ctx->machine.ranks, share = (files->count + ranks - 1) / ranks;
    const int64_t end = tsr_min64((ctx->rank + 1) * share, files->count);
    tsr_status status = TSR_OK;
    for (int64_t i = ctx->rank * share; status == TSR_OK && i < end; i++) {
        tsr_source source;
        status = open_member(files, i, &source);
        if (status == TSR_OK) status = check_header(files, &source.header);
        files->versions[i] = tsr_source_version(&source);
        status = close_member(files, i, &source, status);
    }
    TSR_TRY(tsr_file_access_agree(files->access, status));
    return tsr_comm_max(ctx, files->versions, (int)files->count);
}

static void copy_to_row_major(const tsr_shape *shape, size_t size, const char *column_major, char *row_major)
{
    int64_t stride[TSR_MAX_NDIM], index[TSR_MAX_NDIM] = {0};
    tsr_shape_strides(shape, TSR_COLUMN_MAJOR, stride);
    for (int64_t left = tsr_shape_count(shape), from = 0; left > 0; left--) {
        row_major = mempcpy(row_major, column_major + (size_t)from * size, size);
        for (int axis = shape->ndim - 1; axis >= 0; axis--) {
            from += stride[axis];
            if (++index[axis] < shape->extent[axis]) break;
            from -= index[axis] * stride[axis];
            index[axis] = 0;
        }
    }
}

static tsr_status read_member(series *files, int64_t number, tsr_source *source, const tsr_box *box, char *layer)
{
    if (tsr_source_version(source) != files->versions[number])
        return tsr_fail(TSR_ERR_FILE, "the ranks do not see one version of it; load it again once it is written");
    const bool is_turned = source->header.order != TSR_ROW_MAJOR;
    const tsr_shape shape = tsr_box_shape(box);
    const size_t size = tsr_dtype_size(files->dtype);
    TSR_FREED char *turned = is_turned ? tsr_allocate((size_t)tsr_box_count(box) * size, "a part of the file") : NULL;
    if (is_turned && !turned) return TSR_ERR_MEMORY;
    bool lacks_nan = false;
    TSR_TRY(tsr_source_read(source, box, files->dtype, is_turned ? turned : layer, &lacks_nan));
    files->lacks_nan |= lacks_nan;
    if (is_turned) copy_to_row_major(&shape, size, turned, layer);
    return tsr_source_check_unchanged(source);
}

static tsr_status read_members(void *argument, const tsr_box *box, void *block)
{
    series *files = argument;
    tsr_box part = {.ndim = box->ndim - 1};
    memcpy(part.lo, box->lo + 1, (size_t)part.ndim * sizeof *part.lo);
    memcpy(part.hi, box->hi + 1, (size_t)part.ndim * sizeof *part.hi);
    char *layer = block;
    for (int64_t i = box->lo[0]; i < box->hi[0]; i++) {
        tsr_source source;
        tsr_status status = open_member(files, i, &source);
        if (status == TSR_OK) status = check_header(files, &source.header);
        if (status == TSR_OK) status = read_member(files, i, &source, &part, layer);
        TSR_TRY(close_member(files, i, &source, status));
        layer += (size_t)tsr_box_count(&part) * tsr_dtype_size(files->dtype);
    }
    return TSR_OK;
}

static tsr_status read_tensor(series *files, tsr_tensor **out)
{
    tsr_context *ctx = files->access->ctx;
    const tsr_shape *member = &files->access->header.shape;
    int64_t extent[TSR_MAX_NDIM + 1] = {files->count};
    memcpy(extent + 1, member->extent, (size_t)member->ndim * sizeof *extent);
    tsr_shape shape;
    tsr_status status = tsr_shape_read(member->ndim + 1, extent, &shape);
    if (status == TSR_OK) status = tsr_file_access_create(files->access, files->dtype, &shape, TSR_ROW_MAJOR, out);
    if (status == TSR_OK) status = tsr_source_fill_block(*out, read_members, files);
    TSR_TRY(tsr_file_access_agree(files->access, status));
    int64_t lacks_nan = files->lacks_nan;
    TSR_TRY(tsr_comm_max(ctx, &lacks_nan, 1));
    files->lacks_nan = lacks_nan;
    return TSR_OK;
}

static tsr_status load(series *files, tsr_tensor **out)
{
    TSR_TRY(share_names(files));
    TSR_TRY(share_first_header(files));
    TSR_TRY(check_headers(files));
    TSR_TRY(read_tensor(files, out));
    if (!files->lacks_nan) return TSR_OK;
    tsr_tensor_release(*out);
    *out = NULL;
    files->dtype = TSR_FLOAT64;
    return read_tensor(files, out);
}

tsr_status tsr_series_load(tsr_file_access *access, tsr_tensor **out)
{
    series files = {.access = access};
    const tsr_status status = load(&files, out);
    free(files.text);
    free((void *)files.names);
    free(files.versions);
    return status;
}
