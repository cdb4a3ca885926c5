/* Windows make the offsets of a loop's views into run-time arguments.
 *
 * A window is a box of an input that holds some of a graph's views of it. The planner is given a graph in which each
 * window is an input of its own, and a run points that input's buffer at where the box lies now. Views that could meet
 * in a write share a window, so the planner's decisions on overlaps hold wherever the windows lie. What else it could
 * learn of their places, such as which ranks hold which parts, is in the key. All calls are local, give the same on all
 * ranks unless they say otherwise, and need no memory unless they take a graph to fill or a planner. */
#ifndef TSR_DIST_RUNTIME_WINDOWS_H
#define TSR_DIST_RUNTIME_WINDOWS_H

#include "dist/planner/planner.h"
#include "dist/runtime/store.h"

enum { TSR_MOST_WINDOWS = 32 };

typedef struct tsr_window {
    int value;
    tsr_box box;
} tsr_window;

typedef struct tsr_windows {
    int count;
    bool are_enough; /* As far as the hints tell, no view moves within its window or outside all of them. */
    tsr_window at[TSR_MOST_WINDOWS];
} tsr_windows;

void tsr_windows_find(const tsr_graph *graph, tsr_windows *windows);
/* Add to `hash` what tsr_graph_hash() would of the graph of windows, and how these lie in their stores' layouts. */
void tsr_windows_hash(const tsr_graph *graph, const tsr_windows *windows, tsr_hash *hash);
/* Fill the empty graph `out`, under its arena. Window i becomes the value after the graph's own and i other windows. */
void tsr_windows_apply(const tsr_graph *graph, const tsr_windows *windows, tsr_graph *out);
/* The layout of a window, and where this rank's elements of it lie in its buffer. */
tsr_placed tsr_window_place(tsr_planner *planner, const tsr_window *window);
/* The bytes from this rank's block of the store to the window's buffer. */
size_t tsr_window_shift(const tsr_store *store, const tsr_window *window);

#endif
