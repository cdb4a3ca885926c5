/* Generated code for the cells that are worth it. A module is the code of one source, loaded or still to come. */
#ifndef TSR_NATIVE_MODULE_H
#define TSR_NATIVE_MODULE_H

#include "backends/native/program.h"

/* A state adds no module while its modules take this much memory. */
enum { TSR_NATIVE_MODULE_BYTES = 32 << 20 };

/* A list of modules, which stay loaded while they are on it. */
typedef struct tsr_native_hold tsr_native_hold;

/* Make a program that runs generated code. False, with nothing to free, if the cell is too small to gain or the code
 * cannot be had yet: the interpreter then gives the same results. Either way the module goes on `*state->holds`, or is
 * kept until the state closes if that is NULL. */
bool tsr_native_generate(tsr_native_state *state, const tsr_kernel *kernel, const tsr_cell *cell, double positions,
                         double all_positions, bool large, bool is_padded, tsr_tile_program *out);

/* Ask, without waiting, after the modules that were still to come when they were listed. Say whether one is loaded. */
bool tsr_native_code_has_come(tsr_native_state *state, const tsr_native_hold *holds);
void tsr_native_drop_holds(tsr_native_hold *holds);

/* Compilers that are at work go on, and fill the cache. */
void tsr_native_unload_modules(tsr_native_state *state);

#endif
