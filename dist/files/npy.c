/* NumPy's .npy format, versions 1 to 3: a magic string, a version, a length, a Python dictionary, and the elements. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dist/files/raw.h"

#define MAGIC "\x93NUMPY"
#define OWN_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')
enum { MAGIC_BYTES = 6, VERSION_END = 8, ALIGNMENT = 64, MOST_HEADER_BYTES = 16 << 20 };

/* Such as "f8". */
static tsr_label type_code(tsr_dtype dtype)
{
    return tsr_label_of("%c%zu", tsr_dtype_name(dtype)[0], tsr_dtype_size(dtype));
}

static bool take(const char **at, const char *token)
{
    while (isspace((unsigned char)**at)) ++*at;
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

static bool take_string(const char **at, tsr_label *out)
{
    take(at, "u"); /* Python 2 wrote this prefix. */
    const char *end = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
    if (!end || end - *at > 64) return false;
    snprintf(out->text, sizeof out->text, "%.*s", (int)(end - *at - 1), *at + 1);
    *at = end + 1;
    return true;
}

static tsr_status malformed(const char *expected)
{
    return tsr_fail(TSR_ERR_FILE, "its .npy header is malformed: expected %s", expected);
}

static tsr_status parse_dtype(const char **at, tsr_header *header)
{
    if (take(at, "["))
        return tsr_fail(TSR_ERR_FILE, "it has a record (structured) dtype; save each field as an array of its own");
    tsr_label given;
    if (!take_string(at, &given)) return malformed("a dtype in quotes");
    const char order = given.text[0];
    const char *code = given.text + (order && strchr("<>|=", order));
    header->swapped = (order == '<' || order == '>') && order != OWN_ORDER;
    for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++) {
        header->dtype = (tsr_dtype)dtype;
        if (!strcmp(code, type_code(header->dtype).text) || !strcmp(code, tsr_dtype_name(header->dtype))) return TSR_OK;
    }
    if (code[0] == 'O')
        return tsr_fail(TSR_ERR_FILE, "it has the object dtype, which is pickled; convert it with astype, and save it");
    return tsr_fail(TSR_ERR_FILE,
                    "its dtype '%s' is not supported; convert it to bool, an integer, float16 to float64, "
                    "complex64 or complex128",
                    given.text);
}

static tsr_status parse_order(const char **at, tsr_header *header)
{
    header->order = take(at, "True") ? TSR_COLUMN_MAJOR : TSR_ROW_MAJOR;
    return header->order == TSR_COLUMN_MAJOR || take(at, "False") ? TSR_OK : malformed("True or False");
}

static tsr_status parse_shape(const char **at, tsr_header *header)
{
    int64_t extent[TSR_MAX_NDIM];
    int ndim = 0;
    if (!take(at, "(")) return malformed("a shape in parentheses");
    for (bool parted = true; !take(at, ")"); parted = take(at, ",")) {
        if (!parted || !isdigit((unsigned char)**at)) return malformed("a shape of whole numbers");
        if (ndim == TSR_MAX_NDIM) return tsr_fail(TSR_ERR_FILE, "it has more than %d axes", TSR_MAX_NDIM);
        char *end;
        errno = 0;
        extent[ndim++] = strtoll(*at, &end, 10);
        if (errno) return malformed("a shape whose extents fit 64 bits");
        *at = end + (*end == 'L');
    }
    return tsr_shape_read(ndim, extent, &header->shape) == TSR_OK ? TSR_OK : TSR_ERR_FILE;
}

/* Set the dtype, shape and orders from the dictionary of a header, which ends with a NUL. */
static tsr_status parse_dictionary(const char *text, tsr_header *header)
{
    static const struct {
        const char *name;
        tsr_status (*parse)(const char **at, tsr_header *header);
    } keys[] = {{"descr", parse_dtype}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    const char *const all_keys = "the keys 'descr', 'fortran_order' and 'shape'";
    enum { KEYS = sizeof keys / sizeof *keys };
    unsigned seen = 0;
    if (!take(&text, "{")) return malformed("'{'");
    for (bool parted = true; !take(&text, "}"); parted = take(&text, ",")) {
        tsr_label name;
        if (!parted) return malformed("',' or '}'");
        if (!take_string(&text, &name) || !take(&text, ":")) return malformed(all_keys);
        unsigned key = 0;
        while (key < KEYS && strcmp(name.text, keys[key].name) != 0) key++;
        if (key == KEYS) return malformed(all_keys);
        TSR_TRY(keys[key].parse(&text, header));
        seen |= 1U << key;
    }
    return seen == (1U << KEYS) - 1 ? TSR_OK : malformed(all_keys);
}

/* Find where the dictionary starts, and how long it is. */
static tsr_status read_preamble(int descriptor, int64_t file_bytes, int64_t *start, int64_t *length)
{
    unsigned char bytes[VERSION_END + 4] = {0};
    if (file_bytes == 0) return tsr_fail(TSR_ERR_FILE, "the file is empty");
    TSR_TRY(tsr_raw_read(descriptor, 0, bytes, tsr_min64(file_bytes, sizeof bytes)));
    if (memcmp(bytes, MAGIC, (size_t)tsr_min64(file_bytes, MAGIC_BYTES)) != 0)
        return tsr_fail(TSR_ERR_FILE, "it is not an .npy file; write it with numpy.save");
    const int version = bytes[MAGIC_BYTES];
    if (file_bytes > MAGIC_BYTES && (version < 1 || version > 3))
        return tsr_fail(TSR_ERR_FILE, "it is in version %d of the .npy format; versions 1 to 3 can be read", version);
    *start = VERSION_END + (version == 1 ? 2 : 4);
    *length = 0;
    for (int64_t at = *start - 1; at >= VERSION_END; at--) *length = *length * 256 + bytes[at];
    if (*start + *length > file_bytes) return tsr_fail(TSR_ERR_FILE, "the file is truncated inside its header");
    if (*length > MOST_HEADER_BYTES)
        return tsr_fail(TSR_ERR_FILE, "its header is longer than %d bytes", MOST_HEADER_BYTES);
    return TSR_OK;
}

static tsr_status read_header(tsr_source *source)
{
    const int descriptor = source->descriptor;
    const int64_t file_bytes = source->about.st_size;
    tsr_header *header = &source->header;
    int64_t start, length;
    TSR_TRY(read_preamble(descriptor, file_bytes, &start, &length));
    TSR_FREED char *text = tsr_allocate_zeros((size_t)length + 1, 1, "its header");
    if (!text) return TSR_ERR_MEMORY;
    TSR_TRY(tsr_raw_read(descriptor, start, text, length));
    TSR_TRY(parse_dictionary(text, header));

    header->offset = start + length;
    const int64_t needed = tsr_shape_count(&header->shape) * (int64_t)tsr_dtype_size(header->dtype);
    if (needed > file_bytes - header->offset)
        return tsr_fail(
            TSR_ERR_FILE, "the file is truncated: %s of shape %s takes %" PRId64 " bytes, but it has %" PRId64,
            tsr_dtype_name(header->dtype), tsr_shape_text(&header->shape).text, needed, file_bytes - header->offset);
    return TSR_OK;
}

static tsr_status read_box(tsr_source *source, const tsr_box *box, void *block)
{
    return tsr_raw_read_box(source->descriptor, &source->header, box, block);
}

static tsr_status identify(const tsr_array_path *path, bool file_exists, char *key)
{
    (void)file_exists;
    key[0] = '\0';
    if (tsr_path_has_suffix(path->file, ".npy")) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "the name gives no format; write FILE.npy or FILE:/name");
}

static tsr_status write_header(tsr_sink *sink)
{
    tsr_header *header = &sink->header;
    *header = (tsr_header){.dtype = sink->dtype, .shape = sink->shape, .order = TSR_ROW_MAJOR};
    enum { START = VERSION_END + 2 };
    char text[1024] = MAGIC "\1";
    const int used =
        START + snprintf(text + START, sizeof text - START, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                         tsr_dtype_size(header->dtype) > 1 ? OWN_ORDER : '|', type_code(header->dtype).text,
                         tsr_shape_text(&header->shape).text);
    const int end = (used / ALIGNMENT + 1) * ALIGNMENT;
    memset(text + used, ' ', (size_t)(end - used));
    text[end - 1] = '\n';
    text[VERSION_END] = (char)((end - START) % 256);
    text[VERSION_END + 1] = (char)((end - START) / 256);
    header->offset = end;

    TSR_TRY(tsr_raw_write(sink->descriptor, 0, text, end));
    /* With the size set first, no rank's write extends the file, for which an NFS client would pad pages with zeros. */
    const int64_t size = end + tsr_shape_count(&header->shape) * (int64_t)tsr_dtype_size(header->dtype);
    return ftruncate(sink->descriptor, size) == 0 ? TSR_OK : tsr_fail_errno("write it");
}

const tsr_file_format tsr_file_format_npy = {
    .open = read_header, .read = read_box, .identify = identify, .prepare = write_header};
