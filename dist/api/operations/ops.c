#include <tessera/ops.h>

#include "dist/api/operations/call.h"

typedef struct map_arguments {
    tsr_op op;
    const tsr_tensor *out, *operands[TSR_MAX_ARITY];
} map_arguments;

static void record_map(tsr_call *call)
{
    static const char *const roles[TSR_MAX_ARITY] = {"the first operand", "the second operand", "the third operand"};
    const map_arguments *map = call->arguments;
    const tsr_ref *target = tsr_call_target(call, map->out);
    const tsr_ref *operands[TSR_MAX_ARITY] = {NULL};
    for (int i = 0; i < TSR_MAX_ARITY && i < tsr_op_arity(map->op); i++)
        operands[i] = tsr_call_ref(call, map->operands[i], roles[i]);
    tsr_graph_map(call->graph, map->op, target, operands[0], operands[1], operands[2]);
}

static tsr_status run(const char *name, void (*record)(tsr_call *call), map_arguments map)
{
    return tsr_call_run(name, map.out, TSR_MAX_ARITY, map.operands, record, &map);
}

/* One call for each row of the operation table, under the row's name. */
#define DEFINE_1(id, name)                                                                                             \
    tsr_status name(tsr_tensor *out, const tsr_tensor *a)                                                              \
    {                                                                                                                  \
        return run(__func__, record_map, (map_arguments){id, out, {a}});                                               \
    }
#define DEFINE_2(id, name)                                                                                             \
    tsr_status name(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b)                                         \
    {                                                                                                                  \
        return run(__func__, record_map, (map_arguments){id, out, {a, b}});                                            \
    }
#define DEFINE_3(id, name)                                                                                             \
    tsr_status name(tsr_tensor *out, const tsr_tensor *condition, const tsr_tensor *a, const tsr_tensor *b)            \
    {                                                                                                                  \
        return run(__func__, record_map, (map_arguments){id, out, {condition, a, b}});                                 \
    }
/* The rows with a FLOAT64 result draw random numbers. Their operands are positions and a seed, so they get no call
 * here. */
#define DEFINE_FLOAT64(definition)
#define DEFINE_SAME(definition) definition
#define DEFINE_BOOL(definition) definition
#define DEFINE_REAL(definition) definition
#define DEFINE_ANY(definition) definition
#define DEFINE(id, name, arity, kinds, result, ...) DEFINE_##result(DEFINE_##arity(TSR_OP_##id, tsr_##name))
TSR_OPERATIONS(DEFINE)

static void record_copy(tsr_call *call)
{
    const map_arguments *map = call->arguments;
    const tsr_ref *target = tsr_call_target(call, map->out);
    tsr_compose_assign(call->graph, target, tsr_call_ref(call, map->operands[0], "the operand"));
}

tsr_status tsr_copy(tsr_tensor *out, const tsr_tensor *a)
{
    return run(__func__, record_copy, (map_arguments){.out = out, .operands = {a}});
}

static void record_clip(tsr_call *call)
{
    const map_arguments *map = call->arguments;
    const tsr_ref *target = tsr_call_target(call, map->out);
    const tsr_ref *a = tsr_call_ref(call, map->operands[0], "the operand");
    const tsr_ref *low = map->operands[1] ? tsr_call_ref(call, map->operands[1], "the lower bound") : NULL;
    const tsr_ref *high = map->operands[2] ? tsr_call_ref(call, map->operands[2], "the upper bound") : NULL;
    tsr_compose_assign(call->graph, target, tsr_compose_clip(call->graph, a, low, high));
}

tsr_status tsr_clip(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *low, const tsr_tensor *high)
{
    return run(__func__, record_clip, (map_arguments){.out = out, .operands = {a, low, high}});
}
