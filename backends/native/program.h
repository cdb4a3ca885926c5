/* What is done to each tile of one cell: a kernel's code, translated for that cell's strides. */
#ifndef TSR_NATIVE_PROGRAM_H
#define TSR_NATIVE_PROGRAM_H

#include "backends/native/state.h"
#include "backends/native/tiling.h"
#include "kernels/jit/fused.h"

/* Instructions name places, in a table of addresses that each thread keeps. It holds the slots at the current tile,
 * then the scalars, then the registers. A register is scratch memory for one tile's values, row after row, or for one
 * value. So a slot that is contiguous serves as an operand or a result with no copy. */
enum { TSR_MAX_REGISTERS = 2 * TSR_MAX_CODE, TSR_MAX_PLACES = TSR_MAX_SLOTS + TSR_MAX_SCALARS + TSR_MAX_REGISTERS };

typedef enum tsr_instruction_kind {
    TSR_DO_APPLY,
    TSR_DO_GATHER,  /* Read through any strides. Strides of 0 spread one value over the tile. */
    TSR_DO_INDEX,   /* Compute the addresses of an index slot. */
    TSR_DO_SCATTER, /* Write through any strides. */
    TSR_DO_COPY,    /* Copy one slot straight to another, each with its own strides. */
    TSR_DO_STREAM,  /* Write contiguous rows, bypassing the cache. */
    TSR_DO_FUSED,   /* Run generated code on a tile as one row. */
    TSR_DO_SWEEP    /* Run generated code on the rows of a tile, where they lie. */
} tsr_instruction_kind;

typedef struct tsr_instruction {
    uint8_t kind;
    bool single; /* The value is the same all over the tile, and only one is computed. */
    uint8_t size;
    uint16_t out, in[TSR_MAX_ARITY];
    int64_t along, across;           /* These are the strides of its slot, in bytes. */
    int64_t from_along, from_across; /* These are the strides of a copy's source, in bytes. */
    tsr_vector_loop *loop;
} tsr_instruction;

typedef struct tsr_tile_fold {
    tsr_vector_loop *combine;
    tsr_row_reduction *reduce;
    tsr_element identity;
    bool starts_from_identity; /* Even a fold that overwrites its output combines its result with the identity. */
    int slot, value;           /* These are places. */
    int leaf;                  /* TSR_FOLDS_INTO uses this place too. */
    int64_t size, along, across;
    size_t bytes;   /* One tile of output needs this much room. */
    size_t run;     /* The tiles of a run are combined at this offset in a thread's scratch. */
    size_t stack;   /* The partial results start at this offset in a thread's scratch. */
    size_t partial; /* They start at this offset in a task's part of the shared scratch. */
} tsr_tile_fold;

typedef struct tsr_tile_program {
    const tsr_cell *cell;
    tsr_tiling tiling;
    int slot_count, scalar_count, register_count;
    uint8_t slot_size[TSR_MAX_SLOTS]; /* It is 1 for an index. */
    int64_t *jump;                    /* Row a is added when axis a moves on and faster ones start over. */
    size_t *register_offset;
    size_t scratch_bytes;

    /* The first `once_count` give the same values for every tile, and run once. */
    int once_count, instruction_count;
    tsr_instruction *instructions;
    bool streams;
    /* Passes over a tile that is in the cache leave memory idle. So the `prefetch_passes` that follow the first ask for
     * the next tile of these slots, an equal part each. */
    int prefetch_passes, prefetch_count;
    int64_t prefetch_width; /* A part has this many elements. */
    uint8_t prefetched[TSR_MAX_SLOTS];
    tsr_fused *fused;
    tsr_fused_folding folding;        /* It says how generated code folds. */
    int lanes, taken, loops;          /* They are as in tsr_fused_code. */
    int64_t row_bytes[TSR_MAX_SLOTS]; /* Only TSR_DO_SWEEP uses them. */

    int fold_count;
    tsr_tile_fold *folds;
    /* Tiles are combined in turn into runs, those in turn into leaves, and leaves in pairs. Powers of two. */
    int64_t run_tiles, leaf_tiles;
    size_t work;          /* The folds have room for one tile at this offset in a thread's scratch. */
    size_t partial_bytes; /* One task needs this much for all its folds. */
} tsr_tile_program;

/* `large` says that the launch's output would not stay in the cache. With `fused`, which is filled in, the arithmetic
 * is left to code that the caller generates from that description and puts in `out->fused`.
 * Free the program even after a failure. */
tsr_status tsr_tile_program_make(const tsr_kernel *kernel, const tsr_cell *cell, bool large, tsr_fused_code *fused,
                                 tsr_tile_program *out);
void tsr_tile_program_free(tsr_tile_program *program);

#endif
