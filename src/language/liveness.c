/* Where each variable's value is last needed. The interpreter forgets it there, so that a flush keeps only what some
 * variable still holds. Each pass costs the program's length times the depth of its loops. */
#include "src/language/code.h"

typedef struct variable_state {
    int loop, mention;  /* Loop number `loop` - 1 was the last to list the variable, at place `mention`. */
    int assigned_until; /* Up to this instruction, it has surely been assigned in this iteration. */
    uint64_t after;     /* Bit d says that it is live after the open loop of depth d. */
    bool live;
} variable_state;

typedef struct analysis {
    tsr_bytecode *code;
    variable_state *variables;
    int *overwritten, overwritten_count; /* They list each store's variable, in the order of the backward pass. */
    int revived[TSR_MAX_LOOP_DEPTH + 1]; /* The open loop of each depth has looked at this many of `overwritten`. */
} analysis;

static void list_mentions(analysis *pass, int index)
{
    tsr_bytecode *code = pass->code;
    tsr_loop *loop = &code->loops.at[index];
    int ends[TSR_MAX_LOOP_DEPTH + 1] = {loop->end};
    int depth = 0;
    loop->mentions.count = 0;
    for (int i = loop->first; i < loop->end; i++) {
        const tsr_stack_instruction *instruction = &code->instructions.at[i];
        if (depth > 0 && i == ends[depth]) depth--;
        if (instruction->opcode == TSR_DO_LOOP) ends[++depth] = code->loops.at[instruction->operand].end;
        if (instruction->opcode != TSR_DO_LOAD && instruction->opcode != TSR_DO_STORE) continue;
        variable_state *variable = &pass->variables[instruction->operand];
        if (variable->loop != index + 1) {
            const int mention = TSR_PUSH(&code->arena, loop->mentions, (tsr_mention){.name = instruction->operand});
            *variable = (variable_state){.loop = index + 1, .mention = mention};
        }
        loop->mentions.at[variable->mention].assigned |= instruction->opcode == TSR_DO_STORE;
        if (i < variable->assigned_until) continue;
        if (instruction->opcode == TSR_DO_STORE)
            variable->assigned_until = ends[depth];
        else
            loop->mentions.at[variable->mention].carried = true;
    }
}

static void pass_loop_end(analysis *pass, tsr_loop *loop)
{
    pass->revived[loop->depth] = pass->overwritten_count;
    for (int i = 0; i < loop->mentions.count; i++) {
        tsr_mention *mention = &loop->mentions.at[i];
        variable_state *variable = &pass->variables[mention->name];
        mention->live_after = variable->live;
        variable->after = (variable->after & ~(UINT64_C(1) << loop->depth)) | (uint64_t)variable->live << loop->depth;
        variable->live |= mention->carried;
    }
}

/* What is live after the loop is live before a break, even if the rest of the body would assign it. */
static void pass_break(analysis *pass, const tsr_loop *loop)
{
    for (int *next = &pass->revived[loop->depth]; *next < pass->overwritten_count; ++*next) {
        variable_state *variable = &pass->variables[pass->overwritten[*next]];
        variable->live |= variable->after >> loop->depth & 1;
    }
}

static void pass_loop_start(analysis *pass, tsr_loop *loop)
{
    for (int i = 0; i < loop->mentions.count; i++) {
        tsr_mention *mention = &loop->mentions.at[i];
        variable_state *variable = &pass->variables[mention->name];
        mention->live_inside = variable->live;
        variable->live |= mention->live_after; /* The range may be empty. */
    }
}

static void pass_instruction(analysis *pass, tsr_stack_instruction *instruction)
{
    switch (instruction->opcode) {
    case TSR_DO_STORE:
        pass->overwritten[pass->overwritten_count++] = instruction->operand;
        __attribute__((fallthrough));
    case TSR_DO_LOAD:
        instruction->last = !pass->variables[instruction->operand].live;
        pass->variables[instruction->operand].live = instruction->opcode == TSR_DO_LOAD;
        break;
    case TSR_DO_NEXT: pass_loop_end(pass, &pass->code->loops.at[instruction->operand]); break;
    case TSR_DO_BREAK: pass_break(pass, &pass->code->loops.at[instruction->operand]); break;
    case TSR_DO_LOOP: pass_loop_start(pass, &pass->code->loops.at[instruction->operand]); break;
    default: break;
    }
}

void tsr_bytecode_find_liveness(tsr_bytecode *code, tsr_arena *scratch)
{
    analysis pass = {.code = code,
                     .variables = TSR_NEW(scratch, variable_state, code->names.count),
                     .overwritten = TSR_NEW(scratch, int, code->instructions.count)};
    for (int i = 0; i < code->loops.count; i++) list_mentions(&pass, i);
    for (int i = 0; i < code->names.count; i++) {
        const tsr_name *name = &code->names.at[i];
        pass.variables[i].live = name->bound || name->kept || name->result;
    }
    pass_loop_end(&pass, &code->loops.at[0]);
    for (int i = code->instructions.count - 1; i >= 0; i--) pass_instruction(&pass, &code->instructions.at[i]);
    pass_loop_start(&pass, &code->loops.at[0]);
}
