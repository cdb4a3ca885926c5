/* The table of a program's names. */
#include "src/language/bare.h"

/* A slot holds a name's number plus 1, or 0 if it is free. */
static int *find_slot(const tsr_bytecode *code, const char *text, size_t length)
{
    tsr_hash hash = {0, 0};
    tsr_hash_bytes(&hash, text, length);
    for (uint64_t i = hash.low;; i++) {
        int *slot = &code->name_table[i & (uint64_t)(code->name_slots - 1)];
        if (*slot == 0) return slot;
        const char *other = code->names.at[*slot - 1].text;
        if (strncmp(other, text, length) == 0 && other[length] == '\0') return slot;
    }
}

static void grow_table(tsr_bytecode *code)
{
    const int slots = code->name_slots ? 2 * code->name_slots : 64;
    code->name_table = TSR_NEW(&code->arena, int, slots);
    code->name_slots = slots;
    for (int i = 0; i < code->names.count; i++)
        if (code->names.at[i].owner == 0)
            *find_slot(code, code->names.at[i].text, strlen(code->names.at[i].text)) = i + 1;
}

int tsr_bytecode_add_name(tsr_bytecode *code, const char *text, size_t length)
{
    if (2 * code->names.count >= code->name_slots) grow_table(code);
    int *slot = find_slot(code, text, length);
    if (*slot == 0) {
        const char *copy = memcpy(TSR_NEW(&code->arena, char, length + 1), text, length);
        const tsr_name name = {.text = copy, .builtin = tsr_bare_find(copy), .first_read = -1};
        *slot = TSR_PUSH(&code->arena, code->names, name) + 1;
    }
    return *slot - 1;
}

int tsr_bytecode_add_local(tsr_bytecode *code, const char *text, int owner)
{
    return TSR_PUSH(&code->arena, code->names, (tsr_name){.text = text, .owner = owner, .first_read = -1});
}

int tsr_bytecode_find_name(const tsr_bytecode *code, const char *text)
{
    return code->name_slots ? *find_slot(code, text, strlen(text)) - 1 : -1;
}
