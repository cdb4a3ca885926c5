/* The contractions. */
#include "src/compose/contract.h"
#include "src/language/function.h"
#include "src/language/operations.h"

/* References in the operands' common dtype, or in `wanted` if that is given. Python numbers count as arrays here. */
static void promote_all(tsr_program *program, int count, const tsr_object *given, const tsr_object *wanted,
                        const tsr_ref **refs)
{
    tsr_object *operands = TSR_NEW(&program->scratch, tsr_object, count);
    for (int i = 0; i < count; i++) operands[i] = tsr_to_tensor(program, &given[i]);
    const tsr_dtype dtype = tsr_to_dtype(program, wanted, tsr_result_type(count, operands));
    for (int i = 0; i < count; i++) {
        if (tsr_promote(operands[i].dtype, dtype) != dtype)
            tsr_refuse(program, TSR_ERR_DTYPE, "cannot safely cast the dtype %s to %s; convert with astype first",
                       tsr_dtype_name(operands[i].dtype), tsr_dtype_name(dtype));
        refs[i] = tsr_to_ref(program, &operands[i], dtype, NULL);
    }
}

typedef struct pair {
    const tsr_ref *refs[2];
} pair;

static pair promote_pair(tsr_program *program, const tsr_object *a, const tsr_object *b, const tsr_object *wanted)
{
    pair both;
    promote_all(program, 2, (tsr_object[]){*a, *b}, wanted, both.refs);
    return both;
}

static tsr_object multiply_matrices(tsr_program *program, pair both)
{
    return tsr_trace_scalar_result(program, tsr_compose_matmul(&program->graph, both.refs[0], both.refs[1], NULL));
}

tsr_object tsr_language_matmul(tsr_program *program, const tsr_object *a, const tsr_object *b)
{
    return multiply_matrices(program, promote_pair(program, a, b, NULL));
}

static tsr_object call_matmul(tsr_program *program, const tsr_arguments *arguments)
{
    return multiply_matrices(program, promote_pair(program, arguments->at[0], arguments->at[1], arguments->at[3]));
}

static tsr_object call_vdot(tsr_program *program, const tsr_arguments *arguments)
{
    const pair both = promote_pair(program, arguments->at[0], arguments->at[1], NULL);
    return tsr_trace_scalar_result(program, tsr_compose_vdot(&program->graph, both.refs[0], both.refs[1], NULL));
}

static const tsr_object *two_items(tsr_program *program, const tsr_object *object, const char *form)
{
    if (!tsr_is_sequence(object) || object->count != 2)
        tsr_refuse(program, TSR_ERR_PROGRAM, "write the axes as %s", form);
    return object->items;
}

static tsr_object contract_pair(tsr_program *program, pair both, const tsr_dot_axes *axes)
{
    return tsr_trace_result(program, tsr_compose_dot_general(&program->graph, both.refs[0], both.refs[1], axes, NULL));
}

static tsr_object call_tensordot(tsr_program *program, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[2];
    tsr_dot_axes axes = {0};
    if (given && tsr_is_sequence(given)) {
        const tsr_object *sides = two_items(program, given, "a count, or as (a_axes, b_axes)");
        axes.a_contracted = tsr_to_axes(program, &sides[0]);
        axes.b_contracted = tsr_to_axes(program, &sides[1]);
    } else {
        const int count = given ? tsr_to_axis(program, given) : 2;
        if (count < 0 || count > TSR_MAX_NDIM) tsr_refuse(program, TSR_ERR_SHAPE, "cannot contract %d axes", count);
        axes.a_contracted.count = axes.b_contracted.count = count;
        for (int i = 0; i < count; i++) {
            axes.a_contracted.axis[i] = i - count;
            axes.b_contracted.axis[i] = i;
        }
    }
    return contract_pair(program, promote_pair(program, arguments->at[0], arguments->at[1], NULL), &axes);
}

/* The last axis of `a` with the last but one of `b`, or its only one. With a 0-d operand it multiplies. */
static tsr_object call_dot(tsr_program *program, const tsr_arguments *arguments)
{
    const pair both = promote_pair(program, arguments->at[0], arguments->at[1], NULL);
    const int b_ndim = both.refs[1]->view.shape.ndim;
    tsr_dot_axes axes = {0};
    if (both.refs[0]->view.shape.ndim > 0 && b_ndim > 0) {
        axes.a_contracted = TSR_AXES(-1);
        axes.b_contracted = TSR_AXES(b_ndim > 1 ? -2 : 0);
    }
    tsr_object result = contract_pair(program, both, &axes);
    result.scalar = result.view->shape.ndim == 0;
    return result;
}

static tsr_object call_dot_general(tsr_program *program, const tsr_arguments *arguments)
{
    static const char form[] = "((a_contracted, b_contracted), (a_batch, b_batch))";
    const tsr_object *groups = two_items(program, arguments->at[2], form);
    const tsr_object *contracted = two_items(program, &groups[0], form);
    const tsr_object *batch = two_items(program, &groups[1], form);
    tsr_dot_axes axes;
    axes.a_contracted = tsr_to_axes(program, &contracted[0]);
    axes.b_contracted = tsr_to_axes(program, &contracted[1]);
    axes.a_batch = tsr_to_axes(program, &batch[0]);
    axes.b_batch = tsr_to_axes(program, &batch[1]);
    return contract_pair(program, promote_pair(program, arguments->at[0], arguments->at[1], NULL), &axes);
}

/* Whether the valid subscripts of one operand sum over a letter. If not, NumPy's result is a view. */
static bool sums(const char *subscripts)
{
    const char *arrow = strstr(subscripts, "->");
    for (const char *c = subscripts; *c && c != arrow; c++)
        if (*c != '.' && *c != ' ' && (arrow ? !strchr(arrow, *c) : strchr(c + 1, *c) != NULL)) return true;
    return false;
}

/* `optimize` is taken and ignored: the order of pairs is always chosen by cost. */
static tsr_object call_einsum(tsr_program *program, const tsr_arguments *arguments)
{
    const tsr_object *subscripts = arguments->at[0];
    const tsr_object *operands = arguments->at[1];
    if (subscripts->kind != TSR_OBJECT_STRING || operands->count == 0)
        tsr_refuse(program, TSR_ERR_PROGRAM, "expected a string of subscripts, such as 'ij,jk->ik', and then operands");
    const tsr_ref **refs = TSR_NEW(&program->scratch, const tsr_ref *, operands->count);
    promote_all(program, operands->count, operands->items, arguments->at[2], refs);
    tsr_object result = tsr_trace_scalar_result(
        program, tsr_compose_einsum(&program->graph, subscripts->text, operands->count, refs, NULL));
    if (operands->count == 1 && operands->items->kind == TSR_OBJECT_TENSOR && !sums(subscripts->text))
        tsr_trace_may_share(program, operands->items, &result);
    return result;
}

const tsr_function tsr_contraction_functions[] = {
    {"matmul", TSR_FORM_FUNCTION, call_matmul, 0, 2, {"x1", "x2", "out", "dtype"}},
    {"dot", TSR_FORM_BOTH, call_dot, 0, 2, {"a", "b", "out"}},
    {"vdot", TSR_FORM_FUNCTION, call_vdot, 0, 2, {"a", "b"}},
    {"tensordot", TSR_FORM_FUNCTION, call_tensordot, 0, 2, {"a", "b", "axes"}},
    {"dot_general", TSR_FORM_FUNCTION, call_dot_general, 0, 3, {"a", "b", "axes"}},
    {"einsum", TSR_FORM_FUNCTION, call_einsum, 0, 1, {"subscripts", "*", "dtype", "optimize"}},
    {0},
};
