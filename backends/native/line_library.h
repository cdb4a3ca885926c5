/* What the native backend needs of an FFT library: the transform of one unbroken line. */
#ifndef TSR_NATIVE_LINE_LIBRARY_H
#define TSR_NATIVE_LINE_LIBRARY_H

#include "src/device/transform.h"

/* Lines start at multiples of this many bytes. */
enum { TSR_LINE_ALIGNMENT = 16 };

typedef struct tsr_line_problem {
    tsr_transform_kind kind;
    tsr_dtype dtype;
    int64_t length;
    /* With TSR_PLAN_MEASURE, timings choose the method. TSR_PLAN_FORGET estimates, whatever has been measured. */
    enum { TSR_PLAN_ESTIMATE, TSR_PLAN_MEASURE, TSR_PLAN_FORGET } planning;
} tsr_line_problem;

/* The calls are thread-safe. The two lines never overlap. */
typedef struct tsr_line_library {
    /* The library aborts if it is refused memory. Executing allocates at most this, and planning three times it. */
    size_t (*inner_bytes)(const tsr_line_problem *problem);
    /* It may overwrite both lines, and gives NULL if it fails. */
    void *(*plan)(const tsr_line_problem *problem, void *from, void *to);
    /* Only TSR_TRANSFORM_TO_REAL may overwrite `from`. */
    void (*execute)(const tsr_line_problem *problem, void *plan, void *from, void *to);
    void (*destroy)(const tsr_line_problem *problem, void *plan);
} tsr_line_library;

/* The module tessera_fftw.so exports this. */
extern const tsr_line_library tsr_fftw_lines;

#endif
