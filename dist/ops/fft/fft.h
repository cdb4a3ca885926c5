/* Fourier transforms across ranks. A transform is a few stages, each of which does the axes that are whole in its
 * layout, with an exchange between one stage and the next. The result stays in the layout of the last. */
#ifndef TSR_DIST_OPS_FFT_FFT_H
#define TSR_DIST_OPS_FFT_FFT_H

#include "dist/planner/planner.h"
#include "src/device/transform.h"

/* The parameters of a node. Its operand is real for TSR_TRANSFORM_FROM_REAL, and otherwise complex. */
typedef struct tsr_fft {
    tsr_transform_kind kind;
    uint32_t axes;       /* There is at least one, and a real transform has the last. */
    int64_t real_length; /* It is the last extent of the result of TSR_TRANSFORM_TO_REAL, and otherwise 0. */
    double scale;
} tsr_fft;

/* Record one node. Each of its lines is transformed on one rank. */
const tsr_ref *tsr_fft_record(tsr_graph *graph, const tsr_fft *fft, const tsr_ref *a);

/* Whether the lines along an axis are so long and so few that each should be spread over several ranks. */
bool tsr_fft_is_long(int ranks, const tsr_shape *lengths, int axis);
/* Record a transform along one such axis, as transforms of shorter lines. */
const tsr_ref *tsr_fft_record_long(tsr_graph *graph, int ranks, const tsr_fft *fft, const tsr_ref *a);

/* Where some data lies before it is transformed, and after. They differ only in the extent of a real axis. */
typedef struct tsr_fft_sides {
    const tsr_layout *before, *after;
} tsr_fft_sides;

/* Every second stage is streamed: a slice of each block at a time is fetched, transformed and delivered to the next
 * stage. The others work in place. So a rank holds at most one block besides the operand and the result. */
typedef struct tsr_fft_stage {
    uint32_t axes;
    tsr_fft_sides whole;
    int slice_count;
    const tsr_fft_sides *slices;
} tsr_fft_stage;

typedef struct tsr_fft_method {
    const tsr_layout *start; /* The operand lies so, or with NULL in a way that is of no use. */
    int stage_count;
    int first_streamed; /* It is 0 or 1. */
    tsr_fft_stage stages[TSR_MAX_NDIM];
} tsr_fft_method;

const tsr_fft_method *tsr_fft_choose(tsr_planner *planner, const tsr_fft *fft, const tsr_shape *shape, tsr_dtype dtype,
                                     const tsr_layout *start);

/* A statement has up to this many fields, each of which is an operand and its result. Its choice lists their methods.
 */
enum { TSR_FFT_MOST_FIELDS = 8 };
void tsr_fft_lower(tsr_planner *planner, const tsr_statement *statement);

#endif
