/* Python's scopes. The parser takes each name for a global, and a `def` then claims those that it assigns. */
#include "src/language/parser.h"

static void claim_assigned(tsr_bytecode *code, int definition)
{
    for (int i = code->definitions.at[definition].first; i < code->instructions.count; i++) {
        const tsr_stack_instruction *store = &code->instructions.at[i];
        if (store->opcode != TSR_DO_STORE || store->definition != definition) continue;
        if (code->names.at[store->operand].resolved_by == definition) continue;
        const int local = tsr_bytecode_add_local(code, code->names.at[store->operand].text, definition);
        code->names.at[store->operand].resolved_by = definition;
        code->names.at[store->operand].resolves_to = local;
    }
}

void tsr_scope_resolve(tsr_bytecode *code, const tsr_scope *scope)
{
    tsr_definition *definition = &code->definitions.at[scope->definition];
    for (int i = 0; i < scope->declarations.count; i++) {
        const tsr_declaration declared = scope->declarations.at[i];
        code->names.at[declared.name].resolved_by = scope->definition;
        code->names.at[declared.name].resolves_to = declared.is_global ? declared.name : -1;
    }
    definition->first_local = code->names.count;
    claim_assigned(code, scope->definition);
    definition->local_count = code->names.count - definition->first_local;
    for (int i = definition->first; i < code->instructions.count; i++) {
        tsr_stack_instruction *mention = &code->instructions.at[i];
        if (!tsr_mentions_variable(mention) || mention->is_resolved) continue;
        const tsr_name *name = &code->names.at[mention->operand];
        if (name->resolved_by != scope->definition || name->resolves_to < 0) continue;
        mention->operand = name->resolves_to;
        mention->is_resolved = true;
    }
}

static void note_mention(tsr_bytecode *code, const tsr_stack_instruction *mention)
{
    tsr_name *name = &code->names.at[mention->operand];
    const bool stores = mention->opcode == TSR_DO_STORE;
    name->assigned |= stores;
    name->result = stores && name->owner == 0;
    if (!stores && name->first_read < 0) name->first_read = mention->at;
    if (mention->definition == name->owner) return;
    if (!name->captured) TSR_PUSH(&code->arena, code->captured, mention->operand);
    name->captured = true;
    name->assigned_by_calls |= stores;
    tsr_definition *definitions = code->definitions.at;
    for (int inner = mention->definition; name->owner > 0 && inner != name->owner; inner = definitions[inner].parent)
        definitions[inner].is_closure = true;
}

static void note_item_store(tsr_bytecode *code, const tsr_stack_instruction *store)
{
    const tsr_stack_instruction *base = &code->instructions.at[store->operand];
    if (base->opcode == TSR_DO_LOAD) code->names.at[base->operand].result = code->names.at[base->operand].owner == 0;
}

static bool may_be_defined(const tsr_bytecode *code, const tsr_call_instruction *call)
{
    if (code->definitions.count == 1 || call->site.method) return false;
    if (call->callee < 0) return true;
    const tsr_stack_instruction *callee = &code->instructions.at[call->callee];
    return callee->opcode == TSR_DO_LOAD && code->names.at[callee->operand].assigned;
}

/* `places` has, for each name, where it was last listed by any loop. */
static void list_mentions(tsr_bytecode *code, tsr_loop *loop, int *places)
{
    for (int i = loop->start; i < loop->end; i++) {
        const tsr_stack_instruction *instruction = &code->instructions.at[i];
        loop->calls |= tsr_may_call_definition(code, instruction);
        if (!tsr_mentions_variable(instruction)) continue;
        int *place = &places[instruction->operand];
        if (*place >= loop->mentions.count || loop->mentions.at[*place].name != instruction->operand)
            *place = TSR_PUSH(&code->arena, loop->mentions, (tsr_mention){.name = instruction->operand});
        loop->mentions.at[*place].assigned |= instruction->opcode == TSR_DO_STORE;
    }
}

void tsr_scopes_survey(tsr_bytecode *code)
{
    for (int i = 0; i < code->instructions.count; i++) {
        const tsr_stack_instruction *instruction = &code->instructions.at[i];
        if (tsr_mentions_variable(instruction)) note_mention(code, instruction);
        if (instruction->opcode == TSR_DO_STORE_INDEX || instruction->opcode == TSR_DO_PUT_BACK)
            note_item_store(code, instruction);
    }
    for (int i = 0; i < code->calls.count; i++)
        code->calls.at[i].may_be_defined = may_be_defined(code, &code->calls.at[i]);
    int *places = TSR_NEW(&code->arena, int, code->names.count);
    for (int i = 0; i < code->loops.count; i++) list_mentions(code, &code->loops.at[i], places);
}
