/* Objects as str() and repr() show them. A tensor is laid out as NumPy does by default, and only the elements that are
 * shown are fetched. */
#include "src/language/format.h"
#include "src/language/text.h"

enum { LINE_WIDTH = 75, MOST_IN_FULL = 1000, EDGE = 3, MOST_SHOWN = 1 << 22 };

/* The elements to show, in row-major order. */
typedef struct summary {
    tsr_shape shape;
    uint32_t cut; /* Bit i is set if axis i has only its two edges. */
    size_t size;  /* An element has this many bytes. */
    char *elements;
} summary;

/* Fetch one corner: on each axis that is cut, the last edge if its bit is in `corner`, and otherwise the first. */
static void fetch_corner(tsr_tracer *tracer, const tsr_object *tensor, const summary *shown, uint32_t corner,
                         char *buffer)
{
    tsr_view view = *tensor->view;
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(&shown->shape, TSR_ROW_MAJOR, stride);
    int64_t origin = 0;
    for (int axis = 0; axis < view.shape.ndim; axis++) {
        const bool is_last = corner >> axis & 1;
        if (shown->cut >> axis & 1) tsr_view_slice(&view, axis, is_last ? view.shape.extent[axis] - EDGE : 0, 1, EDGE);
        if (is_last) origin += EDGE * stride[axis];
    }
    tsr_trace_fetch(tracer, tensor, &view, buffer);
    const int64_t count = tsr_shape_count(&view.shape);
    for (int64_t i = 0; i < count; i++) {
        int64_t place = origin;
        int64_t rest = i;
        for (int axis = view.shape.ndim - 1; axis >= 0; rest /= view.shape.extent[axis--])
            place += rest % view.shape.extent[axis] * stride[axis];
        memcpy(shown->elements + (size_t)place * shown->size, buffer + (size_t)i * shown->size, shown->size);
    }
}

static summary fetch_summary(tsr_tracer *tracer, const tsr_object *tensor)
{
    summary shown = {.shape = tensor->view->shape, .size = tsr_dtype_size(tensor->dtype)};
    const bool summarizes = tsr_shape_count(&shown.shape) > MOST_IN_FULL;
    for (int axis = 0; summarizes && axis < shown.shape.ndim; axis++) {
        if (shown.shape.extent[axis] <= 2 * EDGE) continue;
        shown.shape.extent[axis] = 2 * EDGE;
        shown.cut |= 1U << axis;
    }
    const int64_t count = tsr_shape_count(&shown.shape);
    if (count > MOST_SHOWN)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "even the corners of shape %s are over %d elements; print a slice",
                   tsr_shape_text(&tensor->view->shape).text, MOST_SHOWN);
    shown.elements = tsr_arena_alloc(&tracer->scratch, (size_t)count, shown.size);
    char *buffer = tsr_arena_alloc(&tracer->scratch, (size_t)count, shown.size);
    for (uint32_t corner = 0; count > 0 && corner <= shown.cut; corner++)
        if ((corner & ~shown.cut) == 0) fetch_corner(tracer, tensor, &shown, corner, buffer);
    return shown;
}

typedef struct printer {
    tsr_string *text;
    const summary *shown;
    tsr_format format;
    const char *next; /* This element is printed next. */
    int column;
    int spaces; /* These are not yet written, as none may end a line. */
} printer;

static void print_word(printer *out, const char *word)
{
    const int indent = out->shown->shape.ndim;
    const int length = (int)strlen(word);
    if (out->column + length > LINE_WIDTH - indent && out->column > indent) {
        tsr_string_add(out->text, "\n");
        out->column = out->spaces = indent;
    }
    int visible = length;
    while (word[visible - 1] == ' ') visible--;
    tsr_string_repeat(out->text, " ", out->spaces);
    tsr_string_add_bytes(out->text, word, (size_t)visible);
    out->spaces = length - visible + 1;
    out->column += length + 1;
}

static void print_row(printer *out, int axis)
{
    out->column = axis + 1;
    out->spaces = 0;
    for (int64_t i = 0; i < out->shown->shape.extent[axis]; i++, out->next += out->shown->size) {
        if (i == EDGE && out->shown->cut >> axis & 1) print_word(out, "...");
        print_word(out, tsr_format_element(&out->format, out->next).text);
    }
    tsr_string_repeat(out->text, " ", out->spaces - 1);
}

static void part_blocks(const printer *out, int axis)
{
    for (int i = axis + 1; i < out->shown->shape.ndim; i++) tsr_string_add(out->text, "\n");
    tsr_string_repeat(out->text, " ", axis + 1);
}

static void print_block(printer *out, int axis)
{
    const bool is_row = axis == out->shown->shape.ndim - 1;
    tsr_string_add(out->text, "[");
    if (is_row) print_row(out, axis);
    for (int64_t i = 0; !is_row && i < out->shown->shape.extent[axis]; i++) {
        if (i > 0) part_blocks(out, axis);
        if (i == EDGE && out->shown->cut >> axis & 1) {
            tsr_string_add(out->text, "...");
            part_blocks(out, axis);
        }
        print_block(out, axis + 1);
    }
    tsr_string_add(out->text, "]");
}

static void print_tensor(tsr_string *text, const tsr_object *tensor)
{
    const summary shown = fetch_summary(text->tracer, tensor);
    const int64_t count = tsr_shape_count(&shown.shape);
    if (count == 0) {
        tsr_string_add(text, "[]");
    } else if (shown.shape.ndim == 0) {
        const tsr_object number = tsr_object_scalar(tensor->dtype, shown.elements);
        tsr_string_add(text, tsr_format_number(&number).text);
    } else {
        const tsr_format format = tsr_format_choose(tensor->dtype, count, shown.elements);
        print_block(&(printer){text, &shown, format, .next = shown.elements}, 0);
    }
}

static void print_sequence(tsr_string *text, const tsr_object *sequence)
{
    const bool is_list = sequence->kind == TSR_OBJECT_LIST;
    tsr_string_add(text, is_list ? "[" : "(");
    for (int i = 0; i < sequence->count; i++) {
        if (i > 0) tsr_string_add(text, ", ");
        tsr_string_add_repr(text, &sequence->items[i]);
    }
    if (!is_list && sequence->count == 1) tsr_string_add(text, ",");
    tsr_string_add(text, is_list ? "]" : ")");
}

void tsr_string_add_str(tsr_string *text, const tsr_object *object)
{
    switch (object->kind) {
    case TSR_OBJECT_NONE: tsr_string_add(text, "None"); break;
    case TSR_OBJECT_STRING: tsr_string_add(text, object->text); break;
    case TSR_OBJECT_DTYPE: tsr_string_add(text, tsr_dtype_name(object->dtype)); break;
    case TSR_OBJECT_NUMBER: tsr_string_add(text, tsr_format_number(object).text); break;
    case TSR_OBJECT_TENSOR: print_tensor(text, object); break;
    case TSR_OBJECT_TUPLE:
    case TSR_OBJECT_LIST: print_sequence(text, object); break;
    default: tsr_refuse(text->tracer, TSR_ERR_PROGRAM, "%s cannot be printed", tsr_object_describe(object).text);
    }
}

/* As in np.float64(1.5), np.complex128(1+2j) and np.True_. */
static void print_numpy_scalar(tsr_string *text, const tsr_object *scalar)
{
    const tsr_object number = tsr_to_single(text->tracer, scalar);
    const tsr_label value = tsr_format_number(&number);
    const char *name = tsr_dtype_name(number.dtype);
    if (number.dtype == TSR_BOOL)
        tsr_string_add(text, tsr_label_of("np.%s_", value.text).text);
    else
        tsr_string_add(text, tsr_label_of(*value.text == '(' ? "np.%s%s" : "np.%s(%s)", name, value.text).text);
}

/* Whether repr() only puts quotes round a string. */
static bool needs_no_escape(const char *string)
{
    while (*string >= ' ' && *string <= '~' && *string != '\'' && *string != '\\') string++;
    return *string == '\0';
}

void tsr_string_add_repr(tsr_string *text, const tsr_object *object)
{
    if (tsr_is_sequence(object) || object->kind == TSR_OBJECT_NONE || (tsr_is_numeric(object) && object->weak)) {
        tsr_string_add_str(text, object);
    } else if (tsr_is_numeric(object) && object->scalar) {
        print_numpy_scalar(text, object);
    } else if (object->kind == TSR_OBJECT_STRING && needs_no_escape(object->text)) {
        tsr_string_add(text, tsr_arena_format(&text->tracer->scratch, "'%s'", object->text));
    } else {
        tsr_refuse(text->tracer, TSR_ERR_PROGRAM,
                   "%s cannot be printed inside a tuple or list, or as repr() would; pass it by itself",
                   tsr_object_describe(object).text);
    }
}
