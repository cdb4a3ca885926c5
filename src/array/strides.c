#include "src/array/strides.h"

#include <stdlib.h>

#include "src/array/operations.h"

/* An operand along the axes of a result. An axis that it lacks has extent 1, and such axes have a stride of 0. */
typedef struct strided {
    int64_t extent[TSR_MAX_NDIM], stride[TSR_MAX_NDIM];
} strided;

/* What decides the order of a result. */
typedef struct ordering {
    int ndim;
    int new_axis;         /* A stack inserts this axis. Otherwise it is -1. */
    bool ranks_broadcast; /* A stride of 0 counts as the shortest, instead of saying nothing. */
    int count;
    const tsr_object *operands;
} ordering;

/* Broadcasting aligns the last axes. */
static void read_strides(const tsr_object *operand, int ndim, int new_axis, strided *out)
{
    int64_t offset = 0;
    int64_t stride[TSR_MAX_NDIM];
    tsr_view_address(operand->view, operand->buffer->stride, &offset, stride);
    int own = operand->view->shape.ndim;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        const bool has_axis = axis != new_axis && --own >= 0;
        out->extent[axis] = has_axis ? operand->view->shape.extent[own] : 1;
        out->stride[axis] = has_axis ? stride[own] : 0;
    }
}

tsr_object tsr_strides_set(tsr_object result, const int64_t *stride)
{
    const tsr_view *view = result.view;
    for (int j = 0; j < view->stored_ndim; j++)
        result.buffer->stride[j] = view->axis[j] < 0 ? 0 : stride[view->axis[j]] / view->step[j];
    return result;
}

static bool has_order(const tsr_object *object)
{
    int long_axes = 0;
    for (int axis = 0; object->kind == TSR_OBJECT_TENSOR && axis < object->view->shape.ndim; axis++)
        long_axes += object->view->shape.extent[axis] > 1;
    return long_axes > 1;
}

tsr_object tsr_strides_ordered(tsr_object result, const tsr_axes *order)
{
    int64_t stride[TSR_MAX_NDIM] = {0};
    int64_t next = tsr_shape_count(&result.view->shape) > 0; /* NumPy's new empty arrays have strides of 0. */
    for (int i = order->count - 1; i >= 0; i--) {
        stride[order->axis[i]] = next;
        next *= result.view->shape.extent[order->axis[i]];
    }
    return tsr_strides_set(result, stride);
}

tsr_object tsr_strides_moved(tsr_object result, int first, int count, int place)
{
    tsr_axes order = {.count = result.view->shape.ndim};
    for (int i = 0, other = 0; i < order.count; i++) {
        if (other == first) other += count;
        order.axis[i] = i >= place && i < place + count ? first + i - place : other++;
    }
    result.is_temporary = false;
    return tsr_strides_ordered(result, &order);
}

static tsr_object make_dense_in(tsr_object result, tsr_order order)
{
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(&result.view->shape, order, stride);
    if (tsr_shape_count(&result.view->shape) == 0) memset(stride, 0, sizeof stride);
    result.is_temporary = true;
    return tsr_strides_set(result, stride);
}

tsr_object tsr_strides_row_major(tsr_object result)
{
    return make_dense_in(result, TSR_ROW_MAJOR);
}

tsr_object tsr_strides_column_major(tsr_object result)
{
    return make_dense_in(result, TSR_COLUMN_MAJOR);
}

/* Any one operand can forbid an exchange. */
static int compare_axes(const void *subject, int earlier, int later)
{
    const ordering *by = subject;
    int verdict = 0;
    for (int i = 0; i < by->count; i++) {
        if (!has_order(&by->operands[i])) continue;
        strided operand;
        read_strides(&by->operands[i], by->ndim, by->new_axis, &operand);
        if (operand.extent[earlier] == 1 || operand.extent[later] == 1) continue;
        if (!by->ranks_broadcast && (operand.stride[earlier] == 0 || operand.stride[later] == 0)) continue;
        if (llabs(operand.stride[later]) <= llabs(operand.stride[earlier])) return -1;
        verdict = 1;
    }
    return verdict;
}

void tsr_strides_sort(int ndim, bool from_first, tsr_axis_comparison *compare, const void *subject, int *order)
{
    for (int i = 0; i < ndim; i++) {
        const int axis = from_first ? i : ndim - 1 - i;
        int place = i;
        for (int k = i - 1; k >= 0; k--) {
            const int verdict = from_first ? compare(subject, order[k], axis) : compare(subject, axis, order[k]);
            if (verdict < 0) break;
            if (verdict > 0) place = k;
        }
        for (int k = i; k > place; k--) order[k] = order[k - 1];
        order[place] = axis;
    }
    for (int i = 0; !from_first && i < ndim / 2; i++) {
        const int fast = order[i];
        order[i] = order[ndim - 1 - i];
        order[ndim - 1 - i] = fast;
    }
}

static tsr_axes sort_axes(const ordering *by)
{
    tsr_axes order = {.count = by->ndim};
    tsr_strides_sort(by->ndim, by->ranks_broadcast, compare_axes, by, order.axis);
    return order;
}

/* Whether the strides of the long axes never grow from the first axis to the last, and none is 0. */
static bool is_row_major(const tsr_object *operand)
{
    if (!has_order(operand)) return true;
    const tsr_view *view = operand->view;
    int64_t offset = 0, limit = INT64_MAX;
    int64_t stride[TSR_MAX_NDIM];
    tsr_view_address(view, operand->buffer->stride, &offset, stride);
    for (int axis = 0; axis < view->shape.ndim; axis++) {
        if (view->shape.extent[axis] <= 1) continue;
        if (stride[axis] == 0 || llabs(stride[axis]) > limit) return false;
        limit = llabs(stride[axis]);
    }
    return true;
}

static bool all_row_major(int count, const tsr_object *operands)
{
    for (int i = 0; i < count; i++)
        if (!is_row_major(&operands[i])) return false;
    return true;
}

static tsr_object follow_operands(tsr_object result, const ordering *by)
{
    const tsr_axes order = sort_axes(by);
    return tsr_strides_ordered(result, &order);
}

tsr_object tsr_strides_joined(tsr_object result, int count, const tsr_object *operands, int new_axis)
{
    if (!has_order(&result) || all_row_major(count, operands)) return result;
    return follow_operands(result, &(ordering){result.view->shape.ndim, new_axis, true, count, operands});
}

tsr_object tsr_strides_like(tsr_object result, const tsr_object *operand)
{
    if (!has_order(&result) || operand->kind != TSR_OBJECT_TENSOR) return result;
    if (tsr_shape_equal(&result.view->shape, &operand->view->shape)) return tsr_strides_joined(result, 1, operand, -1);
    if (result.view->shape.ndim != operand->view->shape.ndim || tsr_strides_are_dense(operand, TSR_ROW_MAJOR))
        return result;
    if (tsr_strides_are_dense(operand, TSR_COLUMN_MAJOR)) return tsr_strides_column_major(result);
    return tsr_strides_joined(result, 1, operand, -1);
}

bool tsr_strides_are_dense(const tsr_object *tensor, tsr_order order)
{
    const tsr_shape *shape = &tensor->view->shape;
    if (tsr_shape_count(shape) == 0) return true;
    strided own;
    int64_t dense[TSR_MAX_NDIM];
    read_strides(tensor, shape->ndim, -1, &own);
    tsr_shape_strides(shape, order, dense);
    for (int axis = 0; axis < shape->ndim; axis++)
        if (shape->extent[axis] > 1 && own.stride[axis] != dense[axis]) return false;
    return true;
}

tsr_object tsr_strides_fortran_if(tsr_object result, const tsr_object *operand)
{
    if (!has_order(operand) || tsr_shape_count(&operand->view->shape) == 0) return result;
    return tsr_strides_are_dense(operand, TSR_COLUMN_MAJOR) ? tsr_strides_column_major(result) : result;
}

tsr_object tsr_strides_elementwise(tsr_object result, int count, const tsr_object *operands)
{
    if (!has_order(&result) || all_row_major(count, operands)) return result;
    return follow_operands(result, &(ordering){result.view->shape.ndim, -1, false, count, operands});
}

tsr_axes tsr_strides_order_of(const tsr_object *tensor)
{
    return sort_axes(&(ordering){tensor->view->shape.ndim, -1, false, 1, tensor});
}

tsr_object tsr_strides_folded(tsr_object result, const tsr_object *operand, const tsr_axes *axes)
{
    if (!has_order(&result) || is_row_major(operand)) return result;
    const int ndim = operand->view->shape.ndim;
    const tsr_axes walked = tsr_strides_order_of(operand);
    if (result.view->shape.ndim == ndim) return tsr_strides_ordered(result, &walked);

    bool is_folded[TSR_MAX_NDIM] = {false};
    for (int i = 0; i < axes->count; i++) is_folded[(axes->axis[i] + ndim) % ndim] = true;
    int kept_as[TSR_MAX_NDIM];
    for (int axis = 0, kept = 0; axis < ndim; axis++) kept_as[axis] = is_folded[axis] ? -1 : kept++;
    tsr_axes order = {0};
    for (int i = 0; i < ndim; i++)
        if (!is_folded[walked.axis[i]]) order.axis[order.count++] = kept_as[walked.axis[i]];
    return tsr_strides_ordered(result, &order);
}

tsr_object tsr_strides_unmerged(tsr_object result, const tsr_object *merged, int place)
{
    const tsr_shape *shape = &merged->view->shape;
    int own[TSR_MAX_NDIM];
    for (int axis = 0, next = 0; axis < shape->ndim; axis++) {
        if (axis == place) continue;
        while (result.view->shape.extent[next] != shape->extent[axis]) next++;
        own[axis] = next++;
    }
    result.is_temporary &= result.view->shape.ndim < shape->ndim;
    const tsr_axes walked = tsr_strides_order_of(merged);
    tsr_axes order = {0};
    for (int i = 0; i < walked.count; i++)
        if (walked.axis[i] != place) order.axis[order.count++] = own[walked.axis[i]];
    return tsr_strides_ordered(result, &order);
}

tsr_object tsr_strides_windows(tsr_object result, const tsr_object *operand, int axis)
{
    const int ndim = operand->view->shape.ndim;
    strided own;
    read_strides(operand, ndim, -1, &own);
    own.stride[ndim] = own.stride[axis];
    return tsr_strides_set(result, own.stride);
}

/* The axes of the batch keep the order that they have in the operands, and the others are row-major within them. */
tsr_object tsr_strides_batched(tsr_object result, int core_ndim, int count, const tsr_object *operands)
{
    for (int i = 0; tsr_is_sequence(&result) && i < result.count; i++)
        tsr_strides_batched(result.items[i], core_ndim, count, operands);
    if (!has_order(&result) || all_row_major(count, operands)) return result;
    tsr_object batches[2];
    tsr_view views[2];
    ordering by = {0, -1, false, 0, batches};
    for (int i = 0; i < count; i++) {
        const int batch_ndim = tsr_object_shape(&operands[i])->ndim - core_ndim;
        if (batch_ndim < 1) continue;
        tsr_view *view = &views[by.count];
        *view = *operands[i].view;
        while (view->shape.ndim > batch_ndim) tsr_view_select(view, batch_ndim, 0);
        batches[by.count] = operands[i];
        batches[by.count++].view = view;
        if (batch_ndim > by.ndim) by.ndim = batch_ndim;
    }
    tsr_axes order = sort_axes(&by);
    for (; order.count < result.view->shape.ndim; order.count++) order.axis[order.count] = order.count;
    return tsr_strides_ordered(result, &order);
}

/* The axes of the index arrays are the slowest, wherever they stand. They keep their order only for single elements. */
tsr_object tsr_strides_gathered(tsr_object result, const tsr_object *item, int first, int count,
                                const tsr_object *arrays)
{
    if (!has_order(&result)) return result;
    if (tsr_shape_count(&item->view->shape) > 1) count = 0;
    result.is_temporary &= first == 0;
    const int item_ndim = item->view->shape.ndim, index_ndim = result.view->shape.ndim - item_ndim;
    tsr_axes order = sort_axes(&(ordering){index_ndim, -1, false, count, arrays});
    for (int i = 0; i < index_ndim; i++) order.axis[i] += first;
    const tsr_axes within = sort_axes(&(ordering){item_ndim, -1, true, 1, item});
    for (int i = 0; i < item_ndim; i++)
        order.axis[order.count++] = within.axis[i] + (within.axis[i] < first ? 0 : index_ndim);
    return tsr_strides_ordered(result, &order);
}

tsr_object tsr_strides_interleaved(tsr_object result, int count)
{
    for (int j = 0; j < result.view->stored_ndim; j++) result.buffer->stride[j] *= count;
    result.is_temporary = false;
    return result;
}

tsr_object tsr_strides_part(tsr_object result, const tsr_object *operand)
{
    const int ndim = operand->view->shape.ndim;
    strided whole;
    read_strides(operand, ndim, -1, &whole);
    for (int axis = 0; axis < ndim; axis++) whole.stride[axis] *= 2;
    return tsr_strides_set(result, whole.stride);
}

/* From the last axis on, each new axis takes its extent from a run of old axes that step evenly through memory. */
bool tsr_strides_reshape(const tsr_object *result, const tsr_object *operand)
{
    const tsr_shape *shape = &result->view->shape;
    if (tsr_shape_count(shape) == 0) return true;
    int old_axis = operand->view->shape.ndim;
    strided old = {0};
    read_strides(operand, old_axis, -1, &old);
    int64_t stride[TSR_MAX_NDIM];
    int64_t run_extent = 1, run_stride = 0; /* The new axes have not yet taken this run. */
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        while (run_extent % shape->extent[axis] != 0 && old_axis > 0) {
            old_axis--;
            if (old.extent[old_axis] == 1) continue;
            const int64_t next = old.stride[old_axis];
            if (run_extent == 1)
                run_stride = next;
            else if (next != run_stride * run_extent)
                return false;
            run_extent *= old.extent[old_axis];
        }
        stride[axis] = run_stride;
        run_stride *= shape->extent[axis];
        run_extent /= shape->extent[axis];
    }
    tsr_strides_set(*result, stride);
    return true;
}

tsr_object tsr_strides_model(tsr_tracer *tracer, const tsr_shape *shape)
{
    tsr_view *view = TSR_NEW(&tracer->scratch, tsr_view, 1);
    tsr_view_set_whole(view, shape);
    return tsr_strides_row_major(
        (tsr_object){TSR_OBJECT_TENSOR, .buffer = TSR_NEW(&tracer->scratch, tsr_array_buffer, 1), .view = view});
}

tsr_object tsr_strides_model_of_sequence(tsr_tracer *tracer, const tsr_object *operand)
{
    if (!tsr_is_sequence(operand)) return *operand;
    const tsr_shape shape = tsr_nested_shape(tracer, operand);
    return tsr_strides_model(tracer, &shape);
}

tsr_object tsr_strides_model_of_copy(tsr_tracer *tracer, const tsr_object *operand)
{
    return tsr_strides_like(tsr_strides_model(tracer, tsr_object_shape(operand)), operand);
}

tsr_object tsr_strides_model_of_merge(tsr_tracer *tracer, const tsr_object *tensor, const tsr_axes *axes, int place)
{
    const tsr_shape *shape = &tensor->view->shape;
    tsr_shape moved = *shape, merged = {.ndim = shape->ndim - axes->count + 1};
    merged.extent[place] = 1;
    int to[TSR_MAX_NDIM];
    memset(to, -1, sizeof to);
    for (int i = 0; i < axes->count; i++) to[(axes->axis[i] + shape->ndim) % shape->ndim] = place + i;
    for (int axis = 0, kept = 0; axis < shape->ndim; axis++) {
        if (to[axis] >= 0) {
            merged.extent[place] *= shape->extent[axis];
        } else {
            merged.extent[kept + (kept >= place)] = shape->extent[axis];
            to[axis] = kept < place ? kept : kept + axes->count;
            kept++;
        }
        moved.extent[to[axis]] = shape->extent[axis];
    }
    tsr_view view = *tensor->view;
    tsr_view_rearrange(&view, &moved, to);
    const tsr_object source = tsr_trace_view(tracer, tensor, &view), model = tsr_strides_model(tracer, &merged);
    tsr_strides_reshape(&model, &source);
    return model;
}
