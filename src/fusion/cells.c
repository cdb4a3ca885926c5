/* The bound on a kernel's cells. Loads whose pieces cross each other multiply them, and each cell takes memory to plan.
 */
#include <math.h>
#include <stdlib.h>

#include "src/fusion/passes.h"

/* Any kernel may have FEW_CELLS. It may have more, up to MOST_CELLS, if they average LEAST_POSITIONS. */
enum { FEW_CELLS = 256, MOST_CELLS = 2048, LEAST_POSITIONS = 1024 };

static int compare_indices(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The number of ranges into which the pieces cut an axis. `starts` has room for an index of each piece. */
static int count_ranges(int count, tsr_term *const *terms, int axis, int64_t *starts)
{
    size_t listed = 0;
    for (int i = 0; i < count; i++)
        for (int p = 0; p < terms[i]->piece_count; p++) starts[listed++] = terms[i]->pieces[p].box.lo[axis];
    qsort(starts, listed, sizeof *starts, compare_indices);
    int ranges = 1;
    for (size_t i = 1; i < listed; i++) ranges += starts[i] != starts[i - 1];
    return ranges;
}

bool tsr_cells_are_few(tsr_script *script, const tsr_shape *shape, int count, tsr_term *const *terms)
{
    double allowed = fmax(FEW_CELLS, fmin(MOST_CELLS, (double)tsr_shape_count(shape) / LEAST_POSITIONS));
    double combinations = 1;
    int64_t pieces = 0;
    for (int i = 0; i < count; i++) {
        allowed = fmax(allowed, terms[i]->piece_count);
        combinations *= fmax(1, terms[i]->piece_count);
        pieces += terms[i]->piece_count;
    }
    if (combinations <= allowed) return true;

    const tsr_arena mark = *script->arena;
    int64_t *starts = TSR_NEW(script->arena, int64_t, pieces);
    double grid_cells = 1;
    for (int axis = 0; axis < shape->ndim; axis++) grid_cells *= count_ranges(count, terms, axis, starts);
    tsr_arena_rewind(script->arena, &mark);
    return grid_cells <= allowed;
}
