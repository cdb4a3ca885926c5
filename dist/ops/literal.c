/* Literals: values whose elements are run-time arguments of the graph. Every rank holds all of one. */
#include "dist/planner/planner.h"

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    const tsr_literal *literal = node->parameters;
    *result = (tsr_value){literal->dtype, .shape = literal->shape};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_literal *literal = node->parameters;
    tsr_hash_word(hash, (uint64_t)literal->first_scalar);
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    planner->placed.at[statement->effects.at[0].value].layout = tsr_planner_replicated(planner, &statement->shape);
}

struct literal_step {
    tsr_step step;
    int buffer, first_scalar;
    size_t bytes;
};

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct literal_step *self = (struct literal_step *)step;
    return tsr_device_put(run->device, run->buffers[self->buffer], &run->scalars[self->first_scalar], self->bytes);
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    static const tsr_step_kind kind = {.run = run_step};
    const tsr_literal *literal = statement->node->parameters;
    const int buffer = tsr_planner_buffer_of(planner, statement->effects.at[0].value);
    struct literal_step *self = TSR_NEW(planner->keep, struct literal_step, 1);
    *self = (struct literal_step){{.kind = &kind}, buffer, literal->first_scalar, planner->buffers.at[buffer].bytes};
    tsr_planner_use(planner, buffer);
    tsr_planner_add(planner, &self->step);
}

static void evaluate(const tsr_node *node, const tsr_element *scalars, char *const *operands, char *result)
{
    (void)operands;
    const tsr_literal *literal = node->parameters;
    memcpy(result, &scalars[literal->first_scalar],
           (size_t)tsr_shape_count(&literal->shape) * tsr_dtype_size(literal->dtype));
}

static tsr_operation literals = {"literal",
                                 infer,
                                 hash,
                                 tsr_describe_no_parameters,
                                 .may_overlap = tsr_overlap_never,
                                 .place = place,
                                 .lower = lower,
                                 .evaluate = evaluate};
TSR_REGISTER_OPERATION(literals);
