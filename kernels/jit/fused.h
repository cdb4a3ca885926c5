/* Generating C for the arithmetic of a kernel: one loop over contiguous operands, with values in CPU registers. */
#ifndef TSR_KERNELS_JIT_FUSED_H
#define TSR_KERNELS_JIT_FUSED_H

#include "kernels/cpu/loops.h"
#include "kernels/scalar/text.h"
#include "src/base/hash.h"
#include "src/device/kernel.h"

/* An address, or an index that moves like one. */
typedef union tsr_fused_place {
    char *data;
    uint64_t number;
} tsr_fused_place;

/* The generated function. Row r of place p starts r * row_bytes[p] after it. An output may be at the very address of an
 * input, and may overlap it in no other way. */
typedef void tsr_fused(int64_t width, int64_t rows, const tsr_fused_place *place, const int64_t *row_bytes);
#define TSR_FUSED_NAME "tsr_fused"

typedef struct tsr_fused_operand {
    int place;
    int shift;    /* The operand starts this many elements after its place. */
    bool in_slot; /* Each row has its own elements. If not, it is scratch memory or a scalar that is read once. */
    int step;     /* This is the first slot whose rows are as far apart. Sharing its step saves a register. */
    bool leads;   /* No other load of its buffer lies further on, so this is the one that waits for memory. */
    /* Unless it is 0, a load starts this many elements into a cache line where the store starts one. Code that stores
     * lines then joins it from two whole lines, which is faster than loading across them. It needs AVX-512. */
    int skew;
    int leaf; /* With TSR_FOLDS_INTO, this place takes the fold's finished runs. */
} tsr_fused_operand;

/* What generated code does for a fold. */
typedef enum tsr_fused_folding {
    TSR_FOLDS_NOTHING, /* The code has no fold. */
    TSR_FOLDS_STORED,  /* The code leaves the values in the fold's place. */
    /* For each row, it leaves the results of `lanes` lanes and then the rest of the values: see tsr_row_reduction. Rows
     * follow one another in the fold's place, and without `has_rows` in every place. */
    TSR_FOLDS_IN_LANES,
    /* It combines the values of each row in turn into the one row of the place. Each TSR_ROW_RUN rows are a run. When
     * one starts after the call's first row, the place is first combined into the leaf, and set to the identity. */
    TSR_FOLDS_INTO
} tsr_fused_folding;

enum { TSR_ROW_GROUP = 4, TSR_ROW_RUN = 16, TSR_MOST_CALLS = 4 };

/* An operation that is left to one of the library's loops. Before a row's main loop, its operands are computed into
 * scratch memory and the loop is called. Its line then loads the results. */
typedef struct tsr_fused_call {
    int line;
    tsr_code operation;
    int second; /* This place takes the second operand, if there is one. The line's own takes the first. */
} tsr_fused_call;

/* Lines that load an array, read one scalar, apply an operation or store to an array. No size or stride is part of it,
 * so one compiled function serves them all. */
typedef struct tsr_fused_code {
    int count;
    bool has_rows;    /* If this is false, `rows` is 1 and `row_bytes` is not read. */
    bool is_column;   /* The `width` is 1. */
    bool groups_rows; /* With TSR_FOLDS_INTO, TSR_ROW_GROUP rows are walked side by side, with the same result. */
    /* There is one output, a store to a slot, and `lanes` of its elements fill a cache line. It is written line by
     * line. */
    bool stores_lines;
    bool joins_lines; /* The generator sets it while it writes the loop in which skews count. */
    bool streams;     /* With `stores_lines`, whole lines bypass the cache, as `stream` in tsr_loops does. */
    tsr_fused_folding folding;
    int lanes; /* Code that folds or stores lines takes this many elements at a time. */
    int taken; /* With TSR_FOLDS_INTO, the number in this place counts the rows before the call's first. */
    int call_count;
    int loops; /* With calls, this place is the table `apply` of tsr_loops. */
    tsr_fused_call calls[TSR_MOST_CALLS];
    tsr_code code[TSR_MAX_CODE];
    tsr_fused_operand operand[TSR_MAX_CODE];
} tsr_fused_code;

/* How many passes over a tile it saves or speeds up; 0 if all of them are better left to the library's own loops. */
int tsr_fused_operations(const tsr_fused_code *code);
/* The best instruction set, up to `limit`, for which the code is compiled right. */
tsr_isa tsr_fused_isa(const tsr_fused_code *code, tsr_isa limit);
void tsr_fused_write(tsr_text *text, const tsr_fused_code *code);
/* Add to `hash` what tells that text from others, which is far less than all of it. False if memory ran out. */
bool tsr_fused_hash(const tsr_fused_code *code, tsr_hash *hash);

#endif
