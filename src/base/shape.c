#include "src/base/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "src/base/dtype.h"
#include "src/base/error.h"

static tsr_status refuse_extent(int ndim, const int64_t *extent, int wrong)
{
    tsr_shape shape = {.ndim = ndim};
    for (int axis = 0; axis < ndim; axis++) shape.extent[axis] = extent[axis];
    if (extent[wrong] < 0)
        return tsr_fail(TSR_ERR_SHAPE, "shape %s has a negative extent", tsr_shape_text(&shape).text);
    return tsr_fail(TSR_ERR_SHAPE, "shape %s is too large: its size must stay below 2^59 elements",
                    tsr_shape_text(&shape).text);
}

tsr_status tsr_shape_read(int ndim, const int64_t *extent, tsr_shape *out)
{
    if (ndim < 0 || ndim > TSR_MAX_NDIM)
        return tsr_fail(TSR_ERR_SHAPE, "a shape has %d axes; tensors have 0 to %d", ndim, TSR_MAX_NDIM);
    if (ndim > 0 && !extent) return tsr_fail(TSR_ERR_ARGUMENT, "the shape is NULL, but has %d axes", ndim);
    int64_t bytes = TSR_MAX_ELEMENT_BYTES;
    for (int axis = 0; axis < ndim; axis++)
        if (extent[axis] < 0 || __builtin_mul_overflow(bytes, tsr_max64(extent[axis], 1), &bytes))
            return refuse_extent(ndim, extent, axis);
    out->ndim = ndim;
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++) out->extent[axis] = axis < ndim ? extent[axis] : 0;
    return TSR_OK;
}

tsr_status tsr_order_check(tsr_order order)
{
    if (order == TSR_ROW_MAJOR || order == TSR_COLUMN_MAJOR) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "%d is not an order; pass TSR_ROW_MAJOR or TSR_COLUMN_MAJOR", order);
}

int64_t tsr_shape_count(const tsr_shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->ndim; axis++) count *= shape->extent[axis];
    return count;
}

bool tsr_shape_equal(const tsr_shape *a, const tsr_shape *b)
{
    if (a->ndim != b->ndim) return false;
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->extent[axis] != b->extent[axis]) return false;
    return true;
}

void tsr_shape_strides(const tsr_shape *shape, tsr_order order, int64_t *stride)
{
    int64_t next = 1;
    for (int i = 0; i < shape->ndim; i++) {
        const int axis = order == TSR_COLUMN_MAJOR ? i : shape->ndim - 1 - i;
        stride[axis] = next;
        next *= shape->extent[axis];
    }
}

tsr_label tsr_label_of(const char *format, ...)
{
    tsr_label label;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label.text, sizeof label.text, format, arguments);
    va_end(arguments);
    return label;
}

tsr_label tsr_shape_text(const tsr_shape *shape)
{
    tsr_label label = {"("};
    size_t used = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        used += (size_t)snprintf(label.text + used, sizeof label.text - used, "%s%" PRId64, axis ? ", " : "",
                                 shape->extent[axis]);
    snprintf(label.text + used, sizeof label.text - used, "%s)", shape->ndim == 1 ? "," : "");
    return label;
}

tsr_label tsr_bytes_text(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++) bytes /= 1024;
    return tsr_label_of("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

tsr_box tsr_box_whole(const tsr_shape *shape)
{
    tsr_box box = {.ndim = shape->ndim};
    for (int axis = 0; axis < shape->ndim; axis++) box.hi[axis] = shape->extent[axis];
    return box;
}

tsr_shape tsr_box_shape(const tsr_box *box)
{
    tsr_shape shape = {.ndim = box->ndim};
    for (int axis = 0; axis < box->ndim; axis++) shape.extent[axis] = tsr_max64(box->hi[axis] - box->lo[axis], 0);
    return shape;
}

int64_t tsr_box_count(const tsr_box *box)
{
    int64_t count = 1;
    for (int axis = 0; axis < box->ndim; axis++) count *= tsr_max64(box->hi[axis] - box->lo[axis], 0);
    return count;
}

bool tsr_box_equal(const tsr_box *a, const tsr_box *b)
{
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->lo[axis] != b->lo[axis] || a->hi[axis] != b->hi[axis]) return false;
    return true;
}

void tsr_box_shift(tsr_box *box, const tsr_box *by)
{
    for (int axis = 0; axis < box->ndim; axis++) {
        box->lo[axis] += by->lo[axis];
        box->hi[axis] += by->lo[axis];
    }
}

void tsr_box_project(tsr_box *box, uint32_t axes)
{
    int kept = 0;
    for (int axis = 0; axis < box->ndim; axis++) {
        if (axes >> axis & 1) continue;
        box->lo[kept] = box->lo[axis];
        box->hi[kept++] = box->hi[axis];
    }
    box->ndim = kept;
}

bool tsr_box_intersect(tsr_box *box, const tsr_box *other)
{
    bool any = true;
    for (int axis = 0; axis < box->ndim; axis++) {
        box->lo[axis] = tsr_max64(box->lo[axis], other->lo[axis]);
        box->hi[axis] = tsr_min64(box->hi[axis], other->hi[axis]);
        any = any && box->lo[axis] < box->hi[axis];
    }
    return any;
}

int64_t tsr_common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

int tsr_largest_prime_factor(int number)
{
    for (int factor = 2; factor <= number / factor; factor++)
        while (number % factor == 0 && number > factor) number /= factor;
    return number;
}
