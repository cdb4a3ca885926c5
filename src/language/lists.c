/* Lists that can grow. The array layer takes sequences by value, so an instruction is given a shared list's present
 * items. Those that only pass items on keep the lists among them shared, so that c[0].append(x) reaches c. */
#include "src/language/machine.h"

/* A copy of an object that has items, whose items the caller may change. */
static tsr_object *copy_items(tsr_tracer *tracer, const tsr_object *object)
{
    return tsr_arena_copy(&tracer->scratch, object->items, (size_t)object->count * sizeof *object->items);
}

/* What a list holds counts as not changing with the steps of loops. A step that fills one is never plain. */
static void append(tsr_tracer *tracer, tsr_mutable *list, const tsr_object *item)
{
    tsr_motion_forget(tsr_mutable_append(tracer, list, item));
}

static tsr_object share_items(tsr_tracer *tracer, const tsr_object *object)
{
    if (!tsr_has_items(object) || object->count == 0) return *object;
    tsr_object copy = *object;
    tsr_object *items = copy_items(tracer, object);
    for (int i = 0; i < object->count; i++) items[i] = tsr_lists_share(tracer, &items[i]);
    copy.items = items;
    return copy;
}

tsr_object tsr_lists_share(tsr_tracer *tracer, const tsr_object *object)
{
    const tsr_object copy = share_items(tracer, object);
    if (object->kind != TSR_OBJECT_LIST) return copy;
    const tsr_object list = tsr_mutable_create(tracer, TSR_OBJECT_SHARED_LIST);
    for (int i = 0; i < copy.count; i++) append(tracer, list.mutable, &copy.items[i]);
    return list;
}

tsr_object tsr_list_items(const tsr_object *object)
{
    return object->kind == TSR_OBJECT_SHARED_LIST ? object->mutable->list : *object;
}

typedef struct unsharing {
    tsr_tracer *tracer;
    const tsr_mutable *forbidden; /* The object must not hold this list. */
    int64_t weight;
} unsharing;

static tsr_object unshare(unsharing *job, const tsr_object *object, int depth)
{
    if (object->kind == TSR_OBJECT_SHARED_LIST && object->mutable == job->forbidden)
        tsr_refuse(job->tracer, TSR_ERR_PROGRAM, "a list cannot hold itself");
    const tsr_object plain = tsr_list_items(object);
    if (!tsr_has_items(&plain) || plain.count == 0) return plain;
    tsr_check_weight(job->tracer, job->weight += plain.count);
    tsr_check_depth(job->tracer, depth);
    tsr_object *items = copy_items(job->tracer, &plain);
    for (int i = 0; i < plain.count; i++) items[i] = unshare(job, &items[i], depth + 1);
    const tsr_object measured = tsr_sequence_make(job->tracer, plain.kind, plain.count, items);
    tsr_object result = plain;
    result.items = measured.items;
    result.weight = measured.weight;
    result.depth = measured.depth;
    return result;
}

tsr_object tsr_lists_unshare(tsr_tracer *tracer, const tsr_object *object)
{
    return unshare(&(unsharing){.tracer = tracer}, object, 0);
}

static tsr_object call_append(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *receiver = arguments->at[0];
    if (receiver->kind != TSR_OBJECT_LIST && receiver->kind != TSR_OBJECT_SHARED_LIST)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no attribute 'append'; only a list has",
                   tsr_object_describe(receiver).text);
    const tsr_object list = tsr_lists_share(tracer, receiver);
    tsr_refuse_iterator(tracer, arguments->at[1]);
    const tsr_object item = tsr_lists_share(tracer, arguments->at[1]);
    unshare(&(unsharing){tracer, .forbidden = list.mutable}, &item, 0);
    append(tracer, list.mutable, &item);
    return TSR_NONE;
}

static const tsr_function list_functions[] = {
    {"append",
     TSR_FORM_METHOD | TSR_FORM_PYTHON | TSR_FORM_ANY_OBJECT,
     TSR_SENDS_NOTHING,
     call_append,
     0,
     2,
     {"list", "item"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(list_functions);

static bool takes_shared_lists(const tsr_object *callee)
{
    if (callee->kind != TSR_OBJECT_FUNCTION) return callee->kind == TSR_OBJECT_DEFINED;
    return callee->function == list_functions || tsr_function_is_in(tsr_iteration_functions, callee->function);
}

static bool is_list_or_tuple(const tsr_object *object)
{
    return tsr_is_sequence(object) || object->kind == TSR_OBJECT_SHARED_LIST;
}

/* Whether the instruction only joins or repeats sequences. */
static bool passes_items_on(const tsr_stack_instruction *instruction, const tsr_object *a, const tsr_object *b)
{
    if (instruction->opcode != TSR_DO_BINARY && instruction->opcode != TSR_DO_UPDATE) return false;
    if (instruction->operand == TSR_OP_ADD) return is_list_or_tuple(a) && is_list_or_tuple(b);
    return instruction->operand == TSR_OP_MULTIPLY && (is_list_or_tuple(a) ? b->scalar : a->scalar);
}

void tsr_lists_prepare(tsr_tracer *tracer, const tsr_stack_instruction *instruction)
{
    const tsr_opcode opcode = instruction->opcode;
    const bool indexes = opcode == TSR_DO_INDEX || opcode == TSR_DO_PEEK_INDEX;
    const bool operates = opcode == TSR_DO_BINARY || opcode == TSR_DO_UPDATE;
    const bool stores = opcode == TSR_DO_STORE_INDEX || opcode == TSR_DO_PUT_BACK;
    if (!indexes && !operates && !stores && opcode != TSR_DO_CALL) return;
    const int count = stores ? 3 : tsr_operand_count(instruction);
    tsr_object *operands = tsr_stack_peek(tracer, count - 1);
    if (operates && instruction->operand == TSR_IS) return;
    if (opcode == TSR_DO_CALL && takes_shared_lists(operands)) return;
    const bool joins = operates && passes_items_on(instruction, &operands[0], &operands[1]);
    for (int i = 0; i < count; i++) {
        if (joins) operands[i] = share_items(tracer, &operands[i]);
        const bool is_shallow = joins || (indexes && i == 0);
        operands[i] = is_shallow ? tsr_list_items(&operands[i]) : tsr_lists_unshare(tracer, &operands[i]);
    }
}
