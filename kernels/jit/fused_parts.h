/* The parts of a generated function. In their text, `r` is the row, `start` the first element of it that is left, and
 * p0, p1 and so on the rows of the lines that have an address. */
#ifndef TSR_KERNELS_JIT_FUSED_PARTS_H
#define TSR_KERNELS_JIT_FUSED_PARTS_H

#include "kernels/jit/fused.h"

static inline tsr_kernel kernel_of(const tsr_fused_code *code)
{
    return (tsr_kernel){.code_count = code->count, .code = code->code};
}

static inline bool has_address(const tsr_fused_code *code, int at)
{
    const tsr_code *line = &code->code[at];
    return line->kind == TSR_CODE_SCALAR ? code->operand[at].in_slot : line->kind != TSR_CODE_APPLY;
}

/* Say for each line whether its result must pass through its dtype's `canonical`: see kernels/cpu/nan.h. */
void tsr_fused_find_canonical(const tsr_fused_code *code, bool *is_canonical);

void tsr_fused_row_addresses(tsr_text *text, const tsr_fused_code *code, const char *row);
/* Open a loop over the rest of the row from `start`, or else over one set of lanes. */
void tsr_fused_open_loop(tsr_text *text, const tsr_fused_code *code, bool is_rest);
void tsr_fused_loop(tsr_text *text, const tsr_fused_code *code, bool is_rest);
/* Write the code that leaves the results of a call, for the whole row, where its line loads them. */
void tsr_fused_library_call(tsr_text *text, const tsr_fused_code *code, const tsr_fused_call *call);
/* Write the prefetches for one set of lanes. kernels/cpu/prefetch.h says when each line needs one. */
void tsr_fused_prefetches(tsr_text *text, const tsr_fused_code *code, bool each_line);

void tsr_fused_fold_constants(tsr_text *text, const tsr_fused_code *code);
/* Write a loop in which several rows are folded into each set of lanes while its results are in the first cache. The
 * loop leaves `r` after those rows. */
void tsr_fused_row_groups(tsr_text *text, const tsr_fused_code *code);
/* Write a loop that folds the whole sets of lanes of one row, and leaves `start` after them. */
void tsr_fused_row_into(tsr_text *text, const tsr_fused_code *code);
void tsr_fused_lanes(tsr_text *text, const tsr_fused_code *code);

void tsr_fused_line_macros(tsr_text *text);
/* The row is cut where the output's cache lines are. It leaves `start` at the end, unless the row is shorter than a
 * line or its elements straddle lines. */
void tsr_fused_lines(tsr_text *text, const tsr_fused_code *code);

#endif
