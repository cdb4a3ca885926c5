/* The planner's phases, in the order in which they run. */
#ifndef TSR_DIST_PLANNER_PHASES_H
#define TSR_DIST_PLANNER_PHASES_H

#include "dist/planner/planner.h"

/* Let standalone operations replace their statements by kernels, before any are fused or placed. */
void tsr_expand_operations(tsr_planner *planner);
/* Give each statement its placement and each value that it writes a layout. The inputs have theirs. */
void tsr_place_statements(tsr_planner *planner);
/* The layouts that the `count` values from before placement should have, or NULL for each that has no wish. */
typedef struct tsr_wishes {
    int count;
    const tsr_layout **layouts;
    bool moves_inputs; /* The graph has anchors of its own, so its key tells which inputs may move. */
} tsr_wishes;
/* Add the wishes that a placed script shows, and say whether placing it again with them would move some value. */
bool tsr_find_wishes(tsr_planner *planner, tsr_wishes *wishes);
/* Make few kernels of the placed statements, with the passes that follow and those of src/fusion. */
void tsr_fuse_placed_statements(tsr_planner *planner);
/* Turn short folds, and short axes along which a computed value is repeated, into lines of code. */
void tsr_unroll_short_axes(tsr_planner *planner);
/* Mark the values that pass from one step of a time loop to the next, and say whether there are any. */
bool tsr_mark_states(tsr_planner *planner);
/* Have readers compute the temporaries that would cost more to store. */
void tsr_recompute_temporaries(tsr_planner *planner);
/* Copy small strided operands that a kernel reads many times to where they are dense. */
void tsr_pack_repeated_operands(tsr_planner *planner);
/* Replace the kernels of several steps by one statement that runs them tile by tile. */
void tsr_tile_time_steps(tsr_planner *planner);
/* Let results take the place of operands that die as they are computed. */
void tsr_reuse_in_place(tsr_planner *planner);
/* On a device, replace the kernels that go on from a fold along its rows by one statement that runs them as one. */
void tsr_nest_kernels(tsr_planner *planner);
/* Let the states of a time loop take turns in the memory of dead inputs and of results, so that a loop holds its state
 * only twice. A state that gets neither becomes kept, if it is one of the graph's values: work memory would still be
 * held while the next graph makes its results. */
void tsr_alternate_states(tsr_planner *planner, int graph_values);
/* Find the kernels that can run tile by tile together. Small statements between them move to before them. */
void tsr_find_chains(tsr_planner *planner);
/* Find the temporaries that can be stored straight to where a copy would take them. */
void tsr_find_scatters(tsr_planner *planner);

/* Whether every rank holds all that a load reads at its box in `where`. False may be wrong. */
bool tsr_load_is_local(tsr_planner *planner, const tsr_term *load, const tsr_layout *where);
/* Whether some rank holds a block of a fold's result that it cannot compute alone, with its replicas' bits. */
bool tsr_fold_needs_allreduce(const tsr_planner *planner, const tsr_statement *statement, const tsr_layout *result);

/* It may change the buffer and offset of an address, whose elements have this dtype. */
typedef void tsr_readdressing(void *context, tsr_dtype dtype, tsr_address *address);
/* The launch of a kernel on a box, in which all that it reads is this rank's. A kernel that folds has no load of
 * several pieces, and sets its outputs. Its scalars are copied to `scalars`. */
tsr_launch tsr_lower_box(tsr_planner *planner, const tsr_statement *kernel, const tsr_box *box,
                         tsr_readdressing *readdress, void *context, tsr_scalar *scalars);
/* The code of a kernel, whose slots are in the order of its terms and then of its effects. */
tsr_kernel tsr_lower_code(tsr_planner *planner, const tsr_statement *kernel, tsr_scalar *scalars);
/* Set this rank's blocks of a kernel's folds to their identities. */
void tsr_reset_folds(tsr_planner *planner, const tsr_statement *statement);
/* Ask for the allreduces that a kernel's folds need. */
void tsr_combine_folds(tsr_planner *planner, const tsr_statement *statement);

/* Add one rank's steps for all the statements. */
void tsr_lower_statements(tsr_planner *planner);
/* Whether a statement uses a value that awaits its allreduce. */
bool tsr_uses_partial(const tsr_planner *planner, const tsr_statement *statement);
/* Give each work and staging buffer its offset, and total them in the figures. With `reuse`, buffers that are never
 * in use at the same time share memory. */
void tsr_assign_offsets(tsr_planner *planner, bool reuse);

/* For notes: a layout in a few words, and the line that starts a statement's steps. */
tsr_label tsr_layout_text(const tsr_layout *layout);
void tsr_note_statement(tsr_planner *planner, const tsr_statement *statement);

#endif
