/* Nests: consecutive kernels that a device runs as one, since each uses only its own rows of the others' results.
 *
 * The first kernel has a fold. Its folded axes run along a row, and its others number the rows. Each later kernel has
 * all of those axes, in any order, or only those that number the rows. */
#ifndef TSR_DIST_PLANNER_NEST_H
#define TSR_DIST_PLANNER_NEST_H

#include "dist/planner/planner.h"
#include "src/device/routine.h"

enum { TSR_MOST_NESTED = 24 };

/* Some elements that a nest uses. Values that share their memory share this too. */
typedef struct tsr_nest_use {
    int value;
    tsr_view view;            /* It has the nest's shape. */
    int line;                 /* This line of the code holds what the elements are by now, or what is folded to them. */
    const tsr_effect *effect; /* This is the last that writes them, or NULL. */
    bool is_unfinished;       /* The effect folds across the rows. */
    bool is_needed;           /* What was written is used outside the nest. */
} tsr_nest_use;

/* What a slot addresses: a view of a value, or with a value of -1 an index. */
typedef struct tsr_nest_slot {
    int value;
    const tsr_view *view;
    const tsr_address *index;
} tsr_nest_slot;

/* The kernels of a nest as one piece of code, which is the same on all ranks. */
typedef struct tsr_nest_code {
    TSR_LIST(const tsr_statement *) members;
    uint32_t row_axes, inner_axes; /* Neither has an axis of one position. */
    TSR_LIST(tsr_code) lines;
    bool folds_row[TSR_MAX_CODE];
    TSR_LIST(tsr_nest_slot) slots;
    TSR_LIST(tsr_scalar) scalars;
    TSR_LIST(tsr_nest_use) uses;
    TSR_LIST(tsr_term *) loads; /* These are the members' loads that do read memory. */
} tsr_nest_code;

/* Add a kernel whose axis i is the nest's axis `to[i]`. It is false if some thread would need what another holds, and
 * the code is then spoilt. */
bool tsr_nest_add(tsr_planner *planner, tsr_nest_code *nest, const tsr_statement *kernel, const int *to);
/* End the code with the stores that are needed, and give the statement that replaces the members. `users` is from
 * tsr_count_users(). */
tsr_statement *tsr_nest_finish(tsr_planner *planner, tsr_nest_code *nest, const int *users);

/* A bit for each axis along which a view moves. */
static inline uint32_t tsr_moving_axes(const tsr_view *view)
{
    uint32_t axes = 0;
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] >= 0) axes |= 1U << view->axis[j];
    return axes;
}

#endif
