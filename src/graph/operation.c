/* The registry of operations. */
#include "src/graph/operation.h"

static const tsr_operation *registered;

void tsr_hash_no_parameters(const tsr_node *node, tsr_hash *hash)
{
    (void)node, (void)hash;
}

void tsr_describe_no_parameters(const tsr_node *node, tsr_description *description)
{
    (void)node, (void)description;
}

bool tsr_overlap_never(const tsr_node *node, int operand)
{
    (void)node, (void)operand;
    return false;
}

static const tsr_operation *look_up(const char *name)
{
    const tsr_operation *operation = registered;
    while (operation && strcmp(operation->name, name) != 0) operation = operation->next;
    return operation;
}

static const char *find_fault(const tsr_operation *operation)
{
    if (look_up(operation->name)) return "is registered twice";
    if (operation->takes_over) return operation->lower ? NULL : "lacks the slot lower";
    if (!operation->infer || !operation->hash || !operation->describe) return "lacks the slot infer, hash or describe";
    if (operation->express || (operation->may_overlap && operation->place && operation->lower)) return NULL;
    return "lacks the slot may_overlap, place or lower";
}

void tsr_operation_register(tsr_operation *operation)
{
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, operation->name, strlen(operation->name));
    operation->key = hash.low;
    operation->fault = find_fault(operation);
    operation->next = registered;
    registered = operation;
}

void tsr_operation_check(tsr_arena *arena, const tsr_operation *operation)
{
    if (operation->fault) tsr_raise(arena, TSR_ERR_STATE, "the operation %s %s", operation->name, operation->fault);
}

const tsr_operation *tsr_operation_find(tsr_arena *arena, const char *name)
{
    const tsr_operation *operation = look_up(name);
    if (!operation || !operation->infer) tsr_raise(arena, TSR_ERR_UNSUPPORTED, "there is no operation %s", name);
    return operation;
}

const tsr_operation *tsr_operation_for_kernel(tsr_arena *arena, const struct tsr_planner *planner,
                                              const tsr_statement *kernel)
{
    for (const tsr_operation *operation = registered; operation; operation = operation->next) {
        if (!operation->takes_over || !operation->takes_over(planner, kernel)) continue;
        tsr_operation_check(arena, operation);
        return operation;
    }
    return NULL;
}
