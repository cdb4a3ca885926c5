/* The arguments `out`, `where`, `dtype`, `casting` and `order` of NumPy's ufuncs. */
#include "src/array/building.h"

tsr_object tsr_to_mask(tsr_tracer *tracer, const tsr_object *where)
{
    const tsr_object mask = tsr_to_operand(tracer, where);
    if (where->kind == TSR_OBJECT_TENSOR && mask.dtype != TSR_BOOL)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "where must have the dtype bool, not %s", tsr_dtype_name(mask.dtype));
    return tsr_converted(tracer, mask, TSR_BOOL);
}

tsr_object tsr_ufunc_operand(tsr_tracer *tracer, const tsr_arguments *arguments, int i)
{
    const tsr_object operand = tsr_to_operand(tracer, arguments->at[i]);
    const tsr_object *asked = arguments->at[arguments->function->required + 2];
    if (!tsr_is_given(asked)) return operand;
    const tsr_dtype dtype = tsr_to_dtype(tracer, asked, operand.dtype);
    const tsr_dtype from = operand.weak ? tsr_result_type(TSR_OBJECTS(operand, TSR_DTYPE(dtype))) : operand.dtype;
    tsr_check_cast(tracer, from, dtype, tsr_argument(arguments, "casting"));
    return tsr_converted(tracer, operand, dtype);
}

tsr_object tsr_ufunc_finish(tsr_tracer *tracer, const tsr_arguments *arguments, tsr_object result)
{
    if (tsr_is_sequence(&result)) {
        const tsr_object first = tsr_ufunc_finish(tracer, arguments, result.items[0]);
        return TSR_TUPLE(tracer, first, tsr_ufunc_finish(tracer, arguments, result.items[1]));
    }
    const int count = arguments->function->required;
    const tsr_object *where = arguments->at[count + 1];
    if (tsr_is_given(where) && !tsr_is_given(arguments->at[count])) {
        const tsr_shape shape = tsr_common_shape(tracer, TSR_OBJECTS(result, tsr_to_mask(tracer, where)));
        if (shape.ndim > 0) result = tsr_trace_result(tracer, tsr_to_ref(tracer, &result, result.dtype, &shape));
    }
    const char order = tsr_order_among(tracer, arguments->at[count + 4], TSR_WORDS("K", "C", "F", "A"));
    if (tsr_ndim_of(result) < 2) return result;
    tsr_object operands[] = {*arguments->at[0], *arguments->at[count - 1], tsr_optional(where)};
    enum { WITH_MASK = sizeof operands / sizeof *operands };
    bool is_fortran = order == 'F' || order == 'A';
    for (int i = 0; i < WITH_MASK; i++) {
        operands[i] = tsr_strides_model_of_sequence(tracer, &operands[i]);
        if (order == 'A' && operands[i].kind == TSR_OBJECT_TENSOR)
            is_fortran &= tsr_strides_are_dense(&operands[i], TSR_COLUMN_MAJOR);
    }
    result = is_fortran ? tsr_strides_column_major(result) : tsr_strides_row_major(result);
    return order == 'K' ? tsr_strides_elementwise(result, WITH_MASK, operands) : result;
}

/* A ufunc's result is broadcast to its destination, and any other must have that shape. */
static void store(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_object *out, const tsr_object *result,
                  const tsr_object *mask)
{
    if (out->kind != TSR_OBJECT_TENSOR || out->scalar)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "out must be a tensor, not %s", tsr_object_describe(out).text);
    tsr_check_cast(tracer, result->dtype, out->dtype, tsr_argument(arguments, "casting"));
    const bool broadcasts = arguments->function->forms & TSR_FORM_UFUNC;
    const tsr_shape *shape = &out->view->shape;
    const tsr_shape needed = broadcasts
                                 ? tsr_common_shape(tracer, 3, (tsr_object[]){*result, *out, mask ? *mask : *out})
                                 : *tsr_object_shape(result);
    if (!tsr_shape_equal(&needed, shape))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the result has the shape %s, but out has the shape %s",
                   tsr_shape_text(&needed).text, tsr_shape_text(shape).text);
    const tsr_ref *value = tsr_to_ref(tracer, result, out->dtype, shape);
    if (mask)
        value = tsr_graph_map(&tracer->graph, TSR_OP_WHERE, NULL, tsr_to_ref(tracer, mask, TSR_BOOL, shape), value,
                              tsr_trace_read(tracer, out));
    tsr_trace_write(tracer, out, value);
}

tsr_object tsr_output_store(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_object *result)
{
    const tsr_object *out = tsr_argument(arguments, "out");
    const bool is_ufunc = arguments->function->forms & TSR_FORM_UFUNC;
    const tsr_object *where = is_ufunc ? tsr_argument(arguments, "where") : NULL;
    const tsr_object mask = where ? tsr_to_mask(tracer, where) : TSR_NONE;
    const bool has_several = result->kind == TSR_OBJECT_TUPLE;
    const int count = has_several ? result->count : 1;
    const tsr_object *results = has_several ? result->items : result;
    const tsr_object *places = out->kind == TSR_OBJECT_TUPLE ? out->items : out;
    if ((out->kind == TSR_OBJECT_TUPLE ? out->count : 1) != count)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "out must hold %d tensor%s", count, count == 1 ? "" : "s");
    tsr_object *stored = TSR_NEW(&tracer->scratch, tsr_object, count);
    for (int i = 0; i < count; i++) {
        stored[i] = tsr_is_given(&places[i]) ? places[i] : results[i];
        if (tsr_is_given(&places[i])) store(tracer, arguments, &places[i], &results[i], where ? &mask : NULL);
    }
    return has_several ? tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, stored) : stored[0];
}
