/* The planner: a pure function from a graph, its inputs' layouts, a machine and a rank, to that rank's steps.
 *
 * It works in two phases. Analysis fuses statements and places them, and is the same on all ranks. Lowering then turns
 * each statement into one rank's steps. A model analyses once and lowers for many ranks, so what costs O(ranks), such
 * as making a layout, belongs in analysis where it can. Everything here raises its errors on `script.arena`. */
#ifndef TSR_DIST_PLANNER_PLANNER_H
#define TSR_DIST_PLANNER_PLANNER_H

#include <tessera/plan.h>

#include "dist/comm/messages.h"
#include "dist/layout/layout.h"
#include "dist/layout/machine.h"
#include "src/device/cell.h"
#include "src/device/executor.h"
#include "src/graph/operation.h"

/* Results of replicated operands stay replicated up to this many elements, even if they are broadcast. */
enum { TSR_MOST_REPLICATED = 4096 };

typedef enum tsr_space {
    TSR_SPACE_NONE,   /* The buffer is never used. */
    TSR_SPACE_TENSOR, /* It is the block of one of the graph's inputs or kept values. */
    TSR_SPACE_WORK,   /* It lies in the context's work memory on the device. */
    TSR_SPACE_STAGING /* It lies in the context's host memory for messages. */
} tsr_space;

/* Work and staging memory each come in banks, of which a device with no limit on a buffer's size needs only one. */
enum { TSR_MOST_BANKS = 64 };

typedef struct tsr_buffer {
    tsr_space space;
    size_t bytes, offset;
    int first_step, last_step;
    int bank; /* `offset` counts from the start of this one. */
} tsr_buffer;

/* One line of the explanation. All ranks write the same lines. */
typedef struct tsr_note {
    const char *text;
    uint64_t bytes_received, bytes_sent;
} tsr_note;

/* What one run costs one rank. */
typedef struct tsr_figures {
    uint64_t bytes_received, kernels, collectives, work_bytes, staging_bytes, bytes_sent, bytes_between_nodes;
    uint64_t leased_bytes; /* It is a guess of the most memory that one dynamic step takes as it runs. */
} tsr_figures;

/* Add a run to a rank's counters. */
static inline void tsr_figures_count(const tsr_figures *figures, uint64_t *counters)
{
    counters[TSR_COUNTER_BYTES_RECEIVED] += figures->bytes_received;
    counters[TSR_COUNTER_BYTES_SENT] += figures->bytes_sent;
    counters[TSR_COUNTER_BYTES_BETWEEN_NODES] += figures->bytes_between_nodes;
    counters[TSR_COUNTER_KERNELS] += figures->kernels;
    counters[TSR_COUNTER_COLLECTIVES] += figures->collectives;
}

/* What the planner knows of each of the script's values. */
typedef struct tsr_placed {
    const tsr_layout *layout; /* NULL until the first statement that writes it is placed */
    int home;        /* It uses this value's buffer, which is its own unless it is computed in another's place. */
    int buffer;      /* Lowering sets this to the number of its buffer plus 1. */
    bool may_borrow; /* It may come to use another's buffer, so no result is computed in its place. */
    bool has_twin;   /* A copy to or from it was dropped, since both values have one home. */
    bool is_state;   /* One step of a time loop leaves it to the next, so it is never recomputed. */
    /* NULL if its block is dense in the layout's order, as an allreduce and a shared buffer need it to be. */
    const tsr_storage *storage;
    const tsr_statement *scattered_by; /* It is NULL, or the copy whose destination the value's writer stores to. */
    bool is_anchored;                  /* Values that meet it in a kernel take its layout; see follow.c. */
    bool may_move;                     /* It is an input whose store could be given another layout. */
    bool is_free;                      /* It is such an input, and goes wherever a formula would be made. */
    const tsr_layout *preferred;       /* It is NULL, or the layout in which an operation would rather find it. */
    const tsr_layout *parts;           /* It is NULL, or divides the blocks of a fold's temporary; see fold_parts.h. */
} tsr_placed;

/* Elements of a scattered value that this rank's part of the copy does not take. They alone are stored. */
typedef struct tsr_spill {
    int value, buffer;
    tsr_box elements;
} tsr_spill;

typedef struct tsr_planner {
    tsr_script script;
    const tsr_machine *machine;
    TSR_LIST(tsr_placed) placed;
    TSR_LIST(tsr_layout *) layouts;
    tsr_layout *unlisted;
    TSR_LIST(struct tsr_chain) chains; /* They are in the order of their statements. */
    TSR_LIST(tsr_spill) spills;
    bool shares_buffers; /* Values may use each other's memory. */
    bool has_steps;      /* Some value is a state. */

    /* Lowering. */
    int rank;
    const tsr_backend *backend;    /* It is this rank's, and says which routines the device has. */
    const tsr_device_info *device; /* It is this rank's, or in a model the host's. */
    bool stages_messages;          /* MPI cannot be given this rank's device memory */
    bool writes_notes;             /* If it is false, notes are counted but have no text. */
    tsr_arena *keep;         /* It holds the steps and all that they point to, which outlive the script's arena. */
    struct tsr_context *ctx; /* Steps communicate through it. It is NULL if none will run. */
    tsr_step *first_step, *last_step;
    int step_count;
    size_t cell_count;    /* It counts the cells of all the launches. */
    size_t ranks_seen;    /* It counts the peers that exchanges have looked at, and the ranks of new tables. */
    double expected_runs; /* The kernels' code may run this often, at any extents. It is 0 outside a loop. */
    bool will_repeat;     /* Later steps of the loop are likely to use this very plan. */
    TSR_LIST(tsr_buffer) buffers;
    TSR_LIST(tsr_note) notes;
    TSR_LIST(struct tsr_partial) partials; /* These values await their allreduce. */
    tsr_figures figures;
} tsr_planner;

/* The mechanisms that TESSERA_WITHOUT names, for a machine's `mechanisms_off`. */
unsigned tsr_mechanisms_switched_off(void);
/* A stencil on a tensor of fewer bytes is never tiled. */
int64_t tsr_least_tiled_bytes(const tsr_machine *machine, tsr_optimization level);

/* Take over a layout from one of the makers in dist/layout/layout.h, and raise if it is NULL. Equal ones become one
 * pointer.
 */
const tsr_layout *tsr_planner_layout(tsr_planner *planner, tsr_layout *layout);
/* Release all the layouts but the first `kept`. */
void tsr_planner_release_layouts(tsr_planner *planner, int kept);
/* A new temporary value. It takes work memory from the first step that uses it to the last. */
int tsr_planner_value(tsr_planner *planner, tsr_dtype dtype, const tsr_layout *layout);
/* Who holds each position of a view of a placed value, as a row-major layout. */
const tsr_layout *tsr_planner_holders(tsr_planner *planner, int value, const tsr_view *view);
/* The default layout of a shape, whose blocks may go to the ranks in any order, and the one that gives all of it to
 * every rank. */
const tsr_layout *tsr_planner_grid(tsr_planner *planner, const tsr_shape *shape);
const tsr_layout *tsr_planner_replicated(tsr_planner *planner, const tsr_shape *shape);
/* Each rank has a row-major range of the elements, and the ranges ascend with the ranks. */
const tsr_layout *tsr_planner_ranges(tsr_planner *planner, const tsr_shape *shape);
/* Give the different indices at which a layout's blocks start along an axis, in order, and then the axis's extent.
 * Returns how many starts there are. */
int tsr_block_starts(tsr_arena *arena, const tsr_layout *layout, int axis, int64_t **starts);
/* The layout for a new value that lies with a view. A slice of a column-major value passes that order on. */
const tsr_layout *tsr_planner_follow(tsr_planner *planner, int value, const tsr_view *view);
/* While a standalone operation is placed, make an operand the whole of a value that is dense in `layout`. It is copied
 * unless it already is. */
void tsr_planner_require(tsr_planner *planner, tsr_statement *statement, int operand, const tsr_layout *layout);
/* For each value, how many statements use it, or with `of_homes` any value in its memory. */
const int *tsr_count_users(const tsr_planner *planner, bool of_homes);

/* The rest is for lowering. */

/* Raw memory, by its number in a run's table. */
int tsr_planner_buffer(tsr_planner *planner, tsr_space space, size_t bytes);
/* The buffer of this rank's block of a value. */
int tsr_planner_buffer_of(tsr_planner *planner, int value);
/* If a new value that `may_borrow` can use the buffer of `operand`, of which `statement` would make it a copy, have it
 * do so and return true. It can unless one is written while the other is still needed, or both outlast the run. */
bool tsr_planner_borrow(tsr_planner *planner, const tsr_statement *statement, int result, int operand);
/* Whether a standalone operation may overwrite its operand `value`: nothing else will read that memory. */
bool tsr_planner_may_overwrite(tsr_planner *planner, const tsr_statement *statement, int value);
/* Where the positions of a view lie in this rank's block, for those that do. */
tsr_address tsr_planner_address(tsr_planner *planner, int value, const tsr_view *view);

/* Say that the next step to be added uses a buffer. */
void tsr_planner_use(tsr_planner *planner, int buffer);
void tsr_planner_add(tsr_planner *planner, tsr_step *step);
/* Add a launch, whose arrays are in `keep`, and note the buffers that it uses. With no cells it adds nothing. */
void tsr_planner_launch(tsr_planner *planner, const tsr_launch *launch, const tsr_scalar *scalars);
/* Start a line of the explanation, on every rank alike. Bytes moved until the next are counted with it. */
void tsr_planner_note(tsr_planner *planner, const char *format, ...) TSR_PRINTF(2);
void tsr_planner_count_bytes(tsr_planner *planner, uint64_t received, uint64_t sent);
/* Count a collective among the holders of this rank's block, in which it receives and sends `bytes`. MPI does not say
 * from whom, so they count as coming evenly from the others. */
void tsr_planner_count_collective(tsr_planner *planner, const tsr_layout *layout, uint64_t bytes);

/* Lower a kernel statement that has a placement, or if it has none and one store, where that store's elements lie.
 * Begin packs and starts its messages, and computes where none are needed. End waits for them and computes the rest.
 * Steps other than collectives may be added between the two. All ranks begin the same statements in the same order,
 * and end them in that order. Neither writes a note or counts a kernel. tsr_statement_store() of a tsr_term_load() is a
 * copy between any two views and layouts. */
typedef struct tsr_lowering tsr_lowering;
tsr_lowering *tsr_lower_begin(tsr_planner *planner, const tsr_statement *statement);
void tsr_lower_end(tsr_planner *planner, tsr_lowering *lowering);

/* Lower a placed kernel completely, with its allreduces, and count it. */
void tsr_lower_kernel(tsr_planner *planner, const tsr_statement *kernel);
/* Copy a load, at this rank's box in each of `count` layouts, to an address that the load's positions index. */
void tsr_lower_gather(tsr_planner *planner, tsr_term *load, int count, const tsr_layout *const *parts,
                      const tsr_address *to);

/* Set all of this rank's block of a value to a constant. */
void tsr_lower_fill(tsr_planner *planner, int value, tsr_element constant);

/* Add the step that starts an exchange's messages. Returns NULL, and adds no step, if there are none. */
tsr_messages *tsr_messages_start(tsr_planner *planner, const tsr_post *sends, const tsr_post *receives);
/* Add the step that waits for the messages. NULL is allowed. */
void tsr_messages_wait(tsr_planner *planner, tsr_messages *messages);

/* Add a step of dist/comm/dynamic.h, whose structure is in `keep`, for a statement. All ranks add it. If it calls
 * tsr_alltoall() on the device's memory, it `exchanges`. */
struct tsr_dynamic_step;
void tsr_planner_add_dynamic(tsr_planner *planner, const tsr_statement *statement, struct tsr_dynamic_step *step,
                             const tsr_step_kind *kind, bool exchanges);
/* Tell a model what such a step is likely to receive, and its collectives. A real run counts them as they happen. */
void tsr_planner_estimate(tsr_planner *planner, uint64_t bytes_received, int collectives);
/* The same for the memory that it leases. */
void tsr_planner_estimate_leases(tsr_planner *planner, uint64_t bytes);

/* Combine, by a fold's `op`, the blocks of all ranks that hold the same box of `value`, in place. All ranks call it.
 * It is put off, to share a collective with others, until a later statement uses the value or this next call. */
void tsr_lower_allreduce(tsr_planner *planner, int value, tsr_op op);
void tsr_lower_finish_allreduces(tsr_planner *planner);

#endif
