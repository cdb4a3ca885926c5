/* Translating a kernel's code into a tile program: what is known of its values, and the steps that both forms share. */
#ifndef TSR_NATIVE_TRANSLATION_H
#define TSR_NATIVE_TRANSLATION_H

#include "backends/native/program.h"

enum { MOST_INSTRUCTIONS = 2 * TSR_MAX_CODE + 1 };

/* How often a value changes. */
typedef enum pace { PER_CELL, PER_TILE, PER_ELEMENT } pace;

typedef struct value {
    pace pace;
    int last_use; /* This is the last line that reads the value. */
    int uses;
    int store;          /* This line stores the value. It is 0 if none does. */
    bool is_output;     /* It is stored or folded. */
    bool wanted_wide;   /* Something reads it as a whole tile. */
    bool owns_register; /* `wide` can be reused after the last use. */
    int single, wide;   /* These are its places, as one value and as a tile. */
} value;

typedef struct translation {
    const tsr_kernel *kernel;
    const tsr_loops *loops;
    tsr_tile_program *program;
    bool large, sweeps;
    size_t tile_bytes;
    value values[TSR_MAX_CODE];
    int free_count, free_registers[TSR_MAX_CODE];
    int once_count, each_count;
    int pairable, pairable_count; /* A loop computed this line by itself last, and left this `each_count`. */
    tsr_instruction once[MOST_INSTRUCTIONS], each[MOST_INSTRUCTIONS];
    size_t register_offset[TSR_MAX_REGISTERS];
    tsr_tile_fold folds[TSR_MAX_FOLDS];
} translation;

static inline bool is_output(const tsr_code *line)
{
    return line->kind == TSR_CODE_STORE || line->kind == TSR_CODE_FOLD;
}

static inline int argument_count(const tsr_code *line)
{
    return line->kind == TSR_CODE_APPLY ? tsr_op_arity(line->op) : is_output(line);
}

static inline int64_t size_of(const tsr_code *line)
{
    return (int64_t)tsr_dtype_size(line->dtype);
}

static inline const tsr_access *access_of(const translation *t, const tsr_code *line)
{
    return &t->program->cell->access[line->slot];
}

static inline bool has_one_output(const tsr_kernel *kernel)
{
    return !is_output(&kernel->code[kernel->code_count - 2]);
}

void tsr_study_values(translation *t);
/* The last line that uses a value which lines of this kind load from, or store to, the buffer; -1 if there is none. */
int tsr_last_use_of_buffer(const translation *t, tsr_code_kind kind, int buffer);
/* Returns its place. */
int tsr_new_register(translation *t, size_t bytes);
tsr_instruction *tsr_emit_instruction(translation *t, pace when, tsr_instruction_kind kind, const tsr_code *line,
                                      int out, int in);
tsr_instruction *tsr_emit_on_slot(translation *t, pace when, tsr_instruction_kind kind, const tsr_code *line, int out,
                                  int in);
int64_t tsr_row_bytes_of(const tsr_tile_program *program, int slot);
/* Whether it goes round the cache. */
bool tsr_is_streamed(const translation *t, const tsr_code *store);
/* Whether a load or a store works on its slot, with no register between. */
bool tsr_is_in_place(const translation *t, const tsr_code *line);
/* Whether no other load of the same buffer lies further on. */
bool tsr_is_leading(const translation *t, int at);
void tsr_emit_value(translation *t, int at, int out);
void tsr_translate_single(translation *t, int at);
void tsr_translate_output(translation *t, const tsr_code *line, int from);

/* The two forms: one pass over the tile for each operation, with the library's loops, or one call of generated code. */
void tsr_translate_to_passes(translation *t);
void tsr_translate_for_generation(translation *t, tsr_fused_code *fused);

#endif
