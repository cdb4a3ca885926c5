/* Where each variable's value is last needed. The interpreter forgets it there, so that a flush keeps only what some
 * variable still holds. This is the usual backward data flow over basic blocks, with a bit for each variable whose
 * value passes from one block to another. The end of the text leads to its start, as runs repeat. */
#include "src/language/code.h"

/* The blocks' sets have this many bits together, or one word each. Variables that get no bit always count as live. */
enum { MOST_BITS = 1 << 24, WORD_BITS = 64 };
/* These stand in place of a variable's bit. */
enum { WITHIN_BLOCKS = -1, ALWAYS_LIVE = -2 };

typedef struct block {
    int first, end;
    uint64_t *live;     /* These variables are live at its start. */
    uint64_t *arriving; /* These are live at the end of some block that leads to it. */
} block;

typedef struct analysis {
    tsr_bytecode *code;
    tsr_arena *scratch;
    TSR_LIST(block) blocks;
    int *block_at;               /* It has the number, plus 1, of the block that starts at an instruction, or 0. */
    int *bit_of;                 /* Each variable has an entry. */
    bool *is_read_later;         /* It is the liveness of the variables that stay within blocks. */
    TSR_LIST(int) variables;     /* Each bit has an entry. */
    int words;                   /* A set has this many. */
    uint64_t *captured, *wanted; /* A call may read the first set, and the caller the second after a run. */
} analysis;

/* Give the instructions that may follow number `at`, and their count. */
static int successors(const tsr_bytecode *code, int at, int out[2])
{
    const tsr_stack_instruction *instruction = &code->instructions.at[at];
    out[0] = (at + 1) % code->instructions.count;
    switch (instruction->opcode) {
    case TSR_DO_RETURN: return 0;
    case TSR_DO_JUMP: out[0] = instruction->operand; return 1;
    case TSR_DO_SKIP:
    case TSR_DO_BRANCH: out[1] = instruction->operand; return 2;
    case TSR_DO_BREAK: out[0] = code->loops.at[instruction->operand].end; return 1;
    case TSR_DO_LOOP:
    case TSR_DO_NEXT:
        if (instruction->opcode == TSR_DO_NEXT) out[0] = code->loops.at[instruction->operand].first;
        out[1] = code->loops.at[instruction->operand].end;
        return instruction->opcode == TSR_DO_LOOP && code->loops.at[instruction->operand].is_while ? 1 : 2;
    default: return 1;
    }
}

static void find_blocks(analysis *pass)
{
    const tsr_bytecode *code = pass->code;
    const int count = code->instructions.count;
    pass->block_at = TSR_NEW(pass->scratch, int, count + 1);
    for (int at = 0; at < count; at++) {
        int next[2];
        const int ways = successors(code, at, next);
        if (ways == 1 && next[0] == at + 1 && !tsr_may_call_definition(code, &code->instructions.at[at])) continue;
        pass->block_at[at + 1] = 1;
        for (int i = 0; i < ways; i++) pass->block_at[next[i]] = 1;
    }
    for (int first = 0, end = 1; end <= count; end++) {
        if (!pass->block_at[end]) continue;
        pass->block_at[first] = TSR_PUSH(pass->scratch, pass->blocks, (block){.first = first, .end = end}) + 1;
        first = end;
    }
}

static bool is_wanted(const tsr_name *name)
{
    return name->bound || name->kept || name->result;
}

static void give_bit(analysis *pass, int variable)
{
    if (pass->bit_of[variable] != WITHIN_BLOCKS) return;
    const int64_t given = pass->variables.count;
    const bool has_room = given < WORD_BITS || given * pass->blocks.count < MOST_BITS;
    pass->bit_of[variable] = has_room ? TSR_PUSH(pass->scratch, pass->variables, variable) : ALWAYS_LIVE;
}

static void give_bits(analysis *pass)
{
    const tsr_bytecode *code = pass->code;
    int *stored_in = TSR_NEW(pass->scratch, int, code->names.count);
    for (int i = 0; i < code->names.count; i++) pass->bit_of[i] = WITHIN_BLOCKS;
    for (int at = 0, present = 0; at < code->instructions.count; at++) {
        const tsr_stack_instruction *instruction = &code->instructions.at[at];
        if (pass->block_at[at]) present = pass->block_at[at];
        if (instruction->opcode == TSR_DO_STORE) stored_in[instruction->operand] = present;
        if (instruction->opcode == TSR_DO_LOAD && stored_in[instruction->operand] != present)
            give_bit(pass, instruction->operand);
    }
    for (int i = 0; i < code->names.count; i++)
        if (code->names.at[i].captured || is_wanted(&code->names.at[i])) give_bit(pass, i);
    pass->words = pass->variables.count / WORD_BITS + 1;
}

static bool has_bit(const uint64_t *set, int bit)
{
    return set[bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

static void set_bit(uint64_t *set, int bit, bool value)
{
    const uint64_t mask = UINT64_C(1) << bit % WORD_BITS;
    set[bit / WORD_BITS] = value ? set[bit / WORD_BITS] | mask : set[bit / WORD_BITS] & ~mask;
}

/* Say whether the set has grown. */
static bool add_set(const analysis *pass, uint64_t *set, const uint64_t *more)
{
    uint64_t added = 0;
    for (int i = 0; i < pass->words; i++) {
        added |= more[i] & ~set[i];
        set[i] |= more[i];
    }
    return added != 0;
}

static uint64_t *new_set(const analysis *pass)
{
    return TSR_NEW(pass->scratch, uint64_t, pass->words);
}

static void find_live_at_end(analysis *pass, const block *present, uint64_t *live)
{
    const tsr_bytecode *code = pass->code;
    const tsr_stack_instruction *last = &code->instructions.at[present->end - 1];
    int next[2];
    const int ways = successors(code, present->end - 1, next);
    memset(live, 0, (size_t)pass->words * sizeof *live);
    if (present->end == code->instructions.count) add_set(pass, live, pass->wanted);
    if (last->opcode == TSR_DO_RETURN || tsr_may_call_definition(code, last)) add_set(pass, live, pass->captured);
    for (int i = 0; i < ways; i++) add_set(pass, live, pass->blocks.at[pass->block_at[next[i]] - 1].live);
    for (int i = 0; i < ways; i++) add_set(pass, pass->blocks.at[pass->block_at[next[i]] - 1].arriving, live);
}

static void pass_mention(analysis *pass, tsr_stack_instruction *mention, uint64_t *live)
{
    const int bit = pass->bit_of[mention->operand];
    const bool reads = mention->opcode == TSR_DO_LOAD;
    if (bit == WITHIN_BLOCKS) {
        mention->last = !pass->is_read_later[mention->operand];
        pass->is_read_later[mention->operand] = reads;
    } else {
        mention->last = bit != ALWAYS_LIVE && !has_bit(live, bit);
        if (bit != ALWAYS_LIVE) set_bit(live, bit, reads);
    }
}

/* It takes a few more rounds than loops are deep. */
static void propagate(analysis *pass)
{
    uint64_t *live = new_set(pass);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int number = pass->blocks.count - 1; number >= 0; number--) {
            const block *present = &pass->blocks.at[number];
            find_live_at_end(pass, present, live);
            for (int at = present->end - 1; at >= present->first; at--)
                if (tsr_mentions_variable(&pass->code->instructions.at[at]))
                    pass_mention(pass, &pass->code->instructions.at[at], live);
            has_grown |= add_set(pass, present->live, live);
        }
    }
}

static void list_dead(analysis *pass, const block *present)
{
    tsr_bytecode *code = pass->code;
    tsr_stack_instruction *first = &code->instructions.at[present->first];
    first->first_dead = code->dead.count;
    for (int word = 0; word < pass->words; word++)
        for (uint64_t dead = present->arriving[word] & ~present->live[word]; dead; dead &= dead - 1)
            TSR_PUSH(&code->arena, code->dead, pass->variables.at[word * WORD_BITS + __builtin_ctzll(dead)]);
    first->dead_count = code->dead.count - first->first_dead;
}

static bool is_live_at_start(const analysis *pass, int variable)
{
    const int bit = pass->bit_of[variable];
    if (pass->code->names.at[variable].owner != 0) return false;
    return bit >= 0 ? has_bit(pass->blocks.at[0].live, bit) : bit == ALWAYS_LIVE;
}

static bool starts_with_assigned_value(const analysis *pass)
{
    for (int i = 0; i < pass->code->names.count; i++)
        if (pass->code->names.at[i].assigned && is_live_at_start(pass, i)) return true;
    return false;
}

void tsr_bytecode_find_liveness(tsr_bytecode *code, tsr_arena *scratch)
{
    analysis pass = {code, scratch, .bit_of = TSR_NEW(scratch, int, code->names.count),
                     .is_read_later = TSR_NEW(scratch, bool, code->names.count)};
    find_blocks(&pass);
    give_bits(&pass);
    pass.captured = new_set(&pass);
    pass.wanted = new_set(&pass);
    for (int bit = 0; bit < pass.variables.count; bit++)
        set_bit(pass.captured, bit, code->names.at[pass.variables.at[bit]].captured);
    for (int i = 0; i < pass.blocks.count; i++) {
        pass.blocks.at[i].live = new_set(&pass);
        pass.blocks.at[i].arriving = new_set(&pass);
    }
    /* The caller's wishes come second, since a value that a run may only leave in place is not read by it. */
    propagate(&pass);
    code->reads_last_run = starts_with_assigned_value(&pass);
    for (int bit = 0; bit < pass.variables.count; bit++)
        set_bit(pass.wanted, bit, is_wanted(&code->names.at[pass.variables.at[bit]]));
    propagate(&pass);
    code->dead.count = 0;
    for (int i = 0; i < pass.blocks.count; i++) list_dead(&pass, &pass.blocks.at[i]);
    for (int i = 0; i < code->names.count; i++) code->names.at[i].outlasts_runs = is_live_at_start(&pass, i);
}
