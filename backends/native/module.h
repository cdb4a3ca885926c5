/* Generated code for the cells that are worth it. */
#ifndef TSR_NATIVE_MODULE_H
#define TSR_NATIVE_MODULE_H

#include "backends/native/program.h"

/* Make a program that runs generated code, which the state keeps loaded. False, with nothing to free, if the cell is
 * too small to gain or the code cannot be had: the interpreter then gives the same results. */
bool tsr_native_generate(tsr_native_state *state, const tsr_kernel *kernel, const tsr_cell *cell, double positions,
                         double all_positions, bool large, tsr_tile_program *out);

void tsr_native_unload_modules(tsr_native_state *state);

#endif
