/* Kernels for nests. A team of a group's threads, its lanes, takes one row at a time, and makes a pass along it for
 * each level of folds and a last one for the stores. A row that fits stays in the team's registers from pass to pass.
 */
#ifndef TSR_KERNELS_GPU_NEST_H
#define TSR_KERNELS_GPU_NEST_H

#include "kernels/gpu/generate.h"
#include "src/device/routine.h"

typedef struct tsr_nest_line {
    bool is_wide;     /* Its value, or what it writes, changes along the row. */
    bool is_streamed; /* It is a wide load that changes from row to row too. */
    uint8_t level;    /* It can be computed after this many passes. */
} tsr_nest_line;

/* How a device runs a nest. It is a pure function of the nest and the tuning. */
typedef struct tsr_nest_tiling {
    tsr_nest_line lines[TSR_MAX_CODE];
    int last_pass;
    int64_t rows, width;
    int threads, lanes, warp;
    int points;            /* A lane takes this many positions at a time, `lanes` apart. */
    bool holds_rows;       /* Those are the whole row. Otherwise each pass loads and computes all that it needs. */
    bool is_interleaved;   /* Neighbouring threads take neighbouring rows, and not neighbouring positions of one. */
    int64_t tiles, groups; /* A tile has a row for each team, and the groups take the tiles in turn. */
} tsr_nest_tiling;

void tsr_nest_tiling_choose(const tsr_tuning *tuning, const tsr_nest *nest, tsr_nest_tiling *out);
/* Mark the wide lines whose values a pass uses. It need not compute those that it `has`. Both have TSR_MAX_CODE
 * entries. */
void tsr_nest_pass_lines(const tsr_nest *nest, const tsr_nest_tiling *tiling, int pass, const bool *has, bool *uses);

/* The kernel takes the buffers that tsr_device_tiled() does. But a fold across the rows writes one result for each
 * group, or one dense row of them, from its buffer's offset on. */
void tsr_device_nest(tsr_text *text, const tsr_nest *nest, const tsr_nest_tiling *tiling);

/* How many arguments a line of a nest has. */
static inline int tsr_nest_arity(const tsr_nest *nest, int number)
{
    const tsr_code *line = &nest->kernel.code[number];
    if (line->kind == TSR_CODE_STORE || line->kind == TSR_CODE_FOLD || nest->folds_row[number]) return 1;
    return line->kind == TSR_CODE_APPLY ? tsr_op_arity(line->op) : 0;
}

/* Whether a line is a fold or a store that a pass carries out. */
static inline bool tsr_nest_ends_pass(const tsr_nest *nest, const tsr_nest_tiling *tiling, int number, int pass)
{
    const tsr_code *line = &nest->kernel.code[number];
    if (nest->folds_row[number]) return tiling->lines[number].level == pass + 1;
    return pass == tiling->last_pass && (line->kind == TSR_CODE_STORE || line->kind == TSR_CODE_FOLD);
}

#endif
