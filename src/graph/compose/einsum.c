#include "src/graph/compose/einsum.h"

#include <inttypes.h>
#include <string.h>

/* An index is an ASCII letter, or a number below TSR_MAX_NDIM: an axis of the ellipsis, counted from its end. */
enum { INDEX_COUNT = 128 };

typedef struct reader {
    tsr_graph *graph;
    const char *subscripts, *at;
    tsr_network network;
    int label_count;
    int ellipsis_ndim; /* An ellipsis stands for at most this many axes in any operand. */
    struct index {
        int uses, label;
        int operand; /* This operand gave the label its extent. */
    } index[INDEX_COUNT];
} reader;

/* The subscripts of an operand or of the output. */
typedef struct word {
    int count;
    int letter[TSR_MAX_NDIM];
    int ellipsis; /* This many letters come before the ellipsis. It is -1 if there is none. */
} word;

#define REFUSE(r, status, format, ...)                                                                                 \
    tsr_raise(&(r)->graph->arena, status, "einsum \"%.200s\": " format, (r)->subscripts, __VA_ARGS__)

static bool is_letter(int c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool accept(reader *r, const char *text)
{
    r->at += strspn(r->at, " ");
    if (strncmp(r->at, text, strlen(text)) != 0) return false;
    r->at += strlen(text);
    return true;
}

static word read_word(reader *r)
{
    word w = {.ellipsis = -1};
    for (;;) {
        r->at += strspn(r->at, " ");
        if (w.ellipsis < 0 && accept(r, "...")) {
            w.ellipsis = w.count;
            continue;
        }
        if (!is_letter(*r->at)) return w;
        if (w.count == TSR_MAX_NDIM) REFUSE(r, TSR_ERR_SHAPE, "a tensor can have %d indices at most", TSR_MAX_NDIM);
        w.letter[w.count++] = (unsigned char)*r->at++;
    }
}

static _Noreturn void refuse_character(const reader *r)
{
    REFUSE(r, TSR_ERR_ARGUMENT,
           "character %td is out of place; write letters and at most one ... for each tensor, as in \"ij,jk->ik\"",
           r->at - r->subscripts + 1);
}

/* The index of an axis, when the word's ellipsis stands for `covered` axes. */
static int index_of(const word *w, int covered, int axis)
{
    if (w->ellipsis < 0 || axis < w->ellipsis) return w->letter[axis];
    return axis < w->ellipsis + covered ? w->ellipsis + covered - 1 - axis : w->letter[axis - covered];
}

static int label_axis(reader *r, int name, int operand, int64_t extent)
{
    struct index *index = &r->index[name];
    if (index->uses++ == 0) {
        if (r->label_count == TSR_MAX_LABELS)
            REFUSE(r, TSR_ERR_SHAPE, "there can be %d indices at most", TSR_MAX_LABELS);
        index->label = r->label_count++;
        r->network.extent[index->label] = 1;
    }
    int64_t *known = &r->network.extent[index->label];
    if (*known == 1) {
        *known = extent;
        index->operand = operand;
    }
    if (extent != 1 && extent != *known)
        REFUSE(r, TSR_ERR_SHAPE,
               "index %s has extent %" PRId64 " in operand %d, of shape %s, but %" PRId64
               " in operand %d, of shape %s; they must match",
               is_letter(name) ? (const char[]){(char)name, '\0'} : "...", *known, index->operand,
               tsr_shape_text(&r->network.operands[index->operand]->view.shape).text, extent, operand,
               tsr_shape_text(&r->network.operands[operand]->view.shape).text);
    return index->label;
}

static tsr_labels label_operand(reader *r, const word *w, int operand)
{
    const tsr_shape *shape = &r->network.operands[operand]->view.shape;
    const int covered = shape->ndim - w->count;
    if (covered < 0 || (covered > 0 && w->ellipsis < 0))
        REFUSE(r, TSR_ERR_SHAPE, "operand %d has %d indices, but its shape %s has %d axes", operand, w->count,
               tsr_shape_text(shape).text, shape->ndim);
    if (covered > r->ellipsis_ndim) r->ellipsis_ndim = covered;
    tsr_labels labels = {.count = shape->ndim};
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int name = index_of(w, covered, axis);
        labels.at[axis] = label_axis(r, name, operand, shape->extent[axis]);
        for (int earlier = 0; earlier < axis; earlier++)
            if (labels.at[earlier] == labels.at[axis] && shape->extent[earlier] != shape->extent[axis])
                REFUSE(r, TSR_ERR_SHAPE, "index %c repeats in operand %d, of shape %s, on axes whose extents differ",
                       name, operand, tsr_shape_text(shape).text);
    }
    return labels;
}

static void read_operands(reader *r)
{
    tsr_labels *labels = TSR_NEW(&r->graph->arena, tsr_labels, r->network.count);
    r->network.labels = labels;
    word *words = TSR_NEW(&r->graph->arena, word, r->network.count);
    size_t named = 0;
    do {
        const word w = read_word(r);
        if (named < (size_t)r->network.count) words[named] = w;
        named++;
    } while (accept(r, ","));
    if (*r->at != '\0' && strncmp(r->at, "->", 2) != 0) refuse_character(r);
    if (named != (size_t)r->network.count)
        REFUSE(r, TSR_ERR_ARGUMENT, "the subscripts are for %zu operands, not %d", named, r->network.count);
    for (int i = 0; i < r->network.count; i++) labels[i] = label_operand(r, &words[i], i);
}

static void add_output(reader *r, int name)
{
    tsr_labels *output = &r->network.output;
    if (r->index[name].uses == 0) REFUSE(r, TSR_ERR_ARGUMENT, "output index %c is in no operand", name);
    for (int i = 0; i < output->count; i++)
        if (output->at[i] == r->index[name].label) REFUSE(r, TSR_ERR_ARGUMENT, "output index %c is repeated", name);
    if (output->count == TSR_MAX_NDIM) REFUSE(r, TSR_ERR_SHAPE, "the output can have %d axes at most", TSR_MAX_NDIM);
    output->at[output->count++] = r->index[name].label;
}

static void read_output(reader *r)
{
    if (!accept(r, "->")) {
        for (int name = r->ellipsis_ndim - 1; name >= 0; name--) add_output(r, name);
        for (int name = 'A'; name <= 'z'; name++)
            if (r->index[name].uses == 1) add_output(r, name);
        return;
    }
    const word w = read_word(r);
    if (*r->at != '\0') refuse_character(r);
    if (w.ellipsis < 0 && r->ellipsis_ndim > 0)
        REFUSE(r, TSR_ERR_SHAPE, "the ... stands for %d axes, so the output needs one too", r->ellipsis_ndim);
    for (int axis = 0; axis < w.count + r->ellipsis_ndim; axis++) add_output(r, index_of(&w, r->ellipsis_ndim, axis));
}

tsr_einsum tsr_einsum_read(tsr_graph *graph, const char *subscripts, int count, const tsr_ref *const *operands)
{
    reader r = {
        .graph = graph, .subscripts = subscripts, .at = subscripts, .network = {.count = count, .operands = operands}};
    if (count < 1 || count > TSR_MAX_EINSUM_OPERANDS)
        REFUSE(&r, TSR_ERR_ARGUMENT, "there are %d operands; pass 1 to %d", count, TSR_MAX_EINSUM_OPERANDS);
    read_operands(&r);
    read_output(&r);
    tsr_einsum einsum = {.network = r.network};
    for (const struct index *index = r.index; index < r.index + INDEX_COUNT; index++)
        if (index->uses > 0) einsum.by_letter[einsum.label_count++] = index->label;
    return einsum;
}

const tsr_ref *tsr_compose_einsum(tsr_graph *graph, const char *subscripts, int count, const tsr_ref *const *operands,
                                  const tsr_contract_setup *setup)
{
    const tsr_einsum einsum = tsr_einsum_read(graph, subscripts, count, operands);
    return tsr_network_contract(graph, &einsum.network, setup);
}
