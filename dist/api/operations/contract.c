#include <tessera/contract.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/contract.h"

typedef enum contraction_kind { DOT_GENERAL, MATMUL, VDOT, EINSUM } contraction_kind;

typedef struct contraction {
    contraction_kind kind;
    const tsr_tensor *out;
    int count;
    const tsr_tensor *const *operands;
    const tsr_contract_options *options;
    const tsr_dot_axes *axes;
    const char *subscripts;
} contraction;

static tsr_contract_setup read_setup(tsr_call *call, const contraction *c)
{
    tsr_contract_options options;
    tsr_compose_require(call->graph, tsr_options_read(c->options, &options, sizeof options));
    tsr_compose_require(call->graph, tsr_dtype_check(options.dtype));
    tsr_contract_setup setup = {.target = tsr_call_target(call, c->out),
                                .conjugate_a = options.conjugate_a,
                                .conjugate_b = options.conjugate_b,
                                .converts = options.dtype != 0,
                                .dtype = options.dtype};
    if (options.alpha.kind != TSR_NUMBER_NONE)
        setup.alpha = tsr_call_number(call, setup.target->dtype, options.alpha, "alpha");
    if (options.beta.kind != TSR_NUMBER_NONE)
        setup.beta = tsr_call_number(call, setup.target->dtype, options.beta, "beta");
    return setup;
}

static void record(tsr_call *call)
{
    const contraction *c = call->arguments;
    const tsr_contract_setup setup = read_setup(call, c);
    const tsr_ref *const *operands = tsr_call_refs(call, c->count, c->operands);
    switch (c->kind) {
    case DOT_GENERAL: tsr_compose_dot_general(call->graph, operands[0], operands[1], c->axes, &setup); break;
    case MATMUL: tsr_compose_matmul(call->graph, operands[0], operands[1], &setup); break;
    case VDOT: tsr_compose_vdot(call->graph, operands[0], operands[1], &setup); break;
    case EINSUM:
        tsr_call_require_pointer(call, c->subscripts, "the string of subscripts");
        tsr_compose_einsum(call->graph, c->subscripts, c->count, operands, &setup);
        break;
    }
}

static tsr_status run(const char *name, contraction c)
{
    return tsr_call_run(name, c.out, c.count, c.operands, record, &c);
}

tsr_status tsr_dot_general(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, tsr_axes a_contracted,
                           tsr_axes b_contracted, tsr_axes a_batch, tsr_axes b_batch,
                           const tsr_contract_options *options)
{
    const tsr_dot_axes axes = {a_contracted, b_contracted, a_batch, b_batch};
    return run(__func__, (contraction){DOT_GENERAL, out, TSR_TENSORS(a, b), options, .axes = &axes});
}

tsr_status tsr_tensordot(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, tsr_axes a_contracted,
                         tsr_axes b_contracted, const tsr_contract_options *options)
{
    const tsr_dot_axes axes = {.a_contracted = a_contracted, .b_contracted = b_contracted};
    return run(__func__, (contraction){DOT_GENERAL, out, TSR_TENSORS(a, b), options, .axes = &axes});
}

tsr_status tsr_matmul(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, const tsr_contract_options *options)
{
    return run(__func__, (contraction){MATMUL, out, TSR_TENSORS(a, b), .options = options});
}

tsr_status tsr_vdot(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, const tsr_contract_options *options)
{
    return run(__func__, (contraction){VDOT, out, TSR_TENSORS(a, b), .options = options});
}

tsr_status tsr_einsum(tsr_tensor *out, const char *subscripts, int count, const tsr_tensor *const *operands,
                      const tsr_contract_options *options)
{
    return run(__func__, (contraction){EINSUM, out, count, operands, options, .subscripts = subscripts});
}
