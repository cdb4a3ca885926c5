#include "src/array/einsum_order.h"

#include <math.h>

#include "src/array/tracer.h"

/* An array that NumPy would hold on its way. A stride is 0 where the array is broadcast or lacks the label. */
typedef struct term {
    int count;
    int at[TSR_MAX_LABELS]; /* These are its distinct labels, in the order of its axes. */
    uint64_t labels, long_labels;
    double stride[TSR_MAX_LABELS];
    bool is_view;
} term;

typedef struct walk {
    int count;
    const term *terms;
    int label[TSR_MAX_LABELS]; /* Each axis of NumPy's iterator has one. */
} walk;

static bool has(uint64_t labels, int label)
{
    return labels >> label & 1;
}

static void append(term *to, int label)
{
    if (!has(to->labels, label)) to->at[to->count++] = label;
    to->labels |= UINT64_C(1) << label;
}

static void append_among(term *to, const term *from, uint64_t wanted)
{
    for (int i = 0; i < from->count; i++)
        if (has(wanted, from->at[i])) append(to, from->at[i]);
}

static term term_of(const tsr_labels *labels, const tsr_object *tensor)
{
    int64_t offset = 0, stride[TSR_MAX_NDIM];
    tsr_view_address(tensor->view, tensor->buffer->stride, &offset, stride);
    term own = {0};
    for (int axis = 0; axis < labels->count; axis++) {
        append(&own, labels->at[axis]);
        own.stride[labels->at[axis]] += (double)stride[axis];
        if (tensor->view->shape.extent[axis] > 1) own.long_labels |= UINT64_C(1) << labels->at[axis];
    }
    return own;
}

/* Give a term dense strides, with its labels from the slowest to the fastest as they are in `order`. */
static void lay_out(const tsr_network *network, term *result, const term *order)
{
    double next = 1;
    for (int i = order->count - 1; i >= 0; i--) {
        const int label = order->at[i];
        if (!has(result->long_labels, label)) continue;
        result->stride[label] = next;
        next *= (double)network->extent[label];
    }
}

static int compare_labels(const void *subject, int earlier, int later)
{
    const walk *over = subject;
    int verdict = 0;
    for (const term *own = over->terms; own < over->terms + over->count; own++) {
        const double first = fabs(own->stride[over->label[earlier]]), second = fabs(own->stride[over->label[later]]);
        if (first == 0 || second == 0) continue;
        if (second <= first) return -1;
        verdict = 1;
    }
    return verdict;
}

/* One loop over all labels. The iterator has the result's first, and then the others in the order of their letters. */
static void contract_at_once(const tsr_einsum *einsum, int count, const term *terms, term *result)
{
    walk over = {count, terms, {0}};
    uint64_t summed = 0;
    for (int i = 0; i < count; i++) summed |= terms[i].labels & ~result->labels;
    int ndim = result->count;
    memcpy(over.label, result->at, sizeof over.label);
    for (int i = 0; i < einsum->label_count; i++)
        if (has(summed, einsum->by_letter[i])) over.label[ndim++] = einsum->by_letter[i];
    term order = {.count = ndim};
    tsr_strides_sort(ndim, false, compare_labels, &over, order.at);
    for (int i = 0; i < ndim; i++) order.at[i] = over.label[order.at[i]];
    lay_out(&einsum->network, result, &order);
}

/* A pair is a batch of matrix products. If it shares nothing to sum, each is summed alone and the two are multiplied.
 */
static void contract_pair(const tsr_einsum *einsum, const term *a, const term *b, term *result)
{
    const uint64_t shared = a->long_labels & b->long_labels;
    if (shared & ~result->labels) {
        term order = {0};
        append_among(&order, a, result->labels & shared);
        append_among(&order, a, result->labels & a->long_labels);
        append_among(&order, b, result->labels & b->long_labels);
        lay_out(&einsum->network, result, &order);
        result->is_view = result->count != 2 || order.count != 2 || order.at[0] != result->at[0];
        return;
    }
    term factors[] = {*a, *b};
    for (term *factor = factors; factor < factors + 2; factor++) {
        if (!(factor->labels & ~result->labels)) continue;
        term summed = {.long_labels = factor->long_labels & result->labels};
        append_among(&summed, result, factor->labels);
        contract_at_once(einsum, 1, factor, &summed);
        *factor = summed;
    }
    contract_at_once(einsum, 2, factors, result);
}

/* The axes of a product on the way ascend by extent, and then by letter. */
static term product_with(const tsr_einsum *einsum, uint64_t labels)
{
    const int64_t *extent = einsum->network.extent;
    term product = {0};
    while (product.labels != labels) {
        int least = -1;
        for (int i = 0; i < einsum->label_count; i++) {
            const int label = einsum->by_letter[i];
            if (has(labels & ~product.labels, label) && (least < 0 || extent[label] < extent[least])) least = label;
        }
        append(&product, least);
    }
    return product;
}

tsr_object tsr_strides_contracted(tsr_tracer *tracer, tsr_object result, const tsr_einsum *einsum,
                                  const tsr_object *operands, tsr_einsum_path *path)
{
    if (result.view->shape.ndim < 2) return result;
    const tsr_network *network = &einsum->network;
    tsr_einsum_path_find(&tracer->scratch, network, path);
    int count = network->count;
    term *terms = TSR_NEW(&tracer->scratch, term, 2 * count), *taken = terms + count;
    for (int i = 0; i < count; i++) terms[i] = term_of(&network->labels[i], &operands[i]);
    term output = {0};
    for (int i = 0; i < network->output.count; i++) append(&output, network->output.at[i]);

    for (int step = 0; step < path->step_count; step++) {
        uint64_t own = 0, long_labels = 0, needed = output.labels;
        int taken_count = 0, kept = 0;
        for (int i = count - 1; i >= 0; i--) {
            if (!has(path->steps[step], i)) continue;
            taken[taken_count++] = terms[i];
            own |= terms[i].labels;
            long_labels |= terms[i].long_labels;
        }
        for (int i = 0; i < count; i++) {
            if (has(path->steps[step], i)) continue;
            needed |= terms[i].labels;
            terms[kept++] = terms[i];
        }
        term *product = &terms[kept];
        count = kept + 1;
        *product = step == path->step_count - 1 ? output : product_with(einsum, own & needed);
        product->long_labels = long_labels & product->labels;
        if (taken_count == 2 && path->kind != TSR_EINSUM_AT_ONCE)
            contract_pair(einsum, &taken[0], &taken[1], product);
        else
            contract_at_once(einsum, taken_count, taken, product);
    }
    int64_t stride[TSR_MAX_NDIM];
    for (int i = 0; i < output.count; i++) stride[i] = (int64_t)terms->stride[output.at[i]];
    result.is_temporary = !terms->is_view;
    return tsr_strides_set(result, stride);
}
