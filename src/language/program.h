/* Programs in Tessera's language: parsed once, then run by recording graphs for a runner. */
#ifndef TSR_SRC_LANGUAGE_PROGRAM_H
#define TSR_SRC_LANGUAGE_PROGRAM_H

#include <stdio.h>

#include "src/graph/graph.h"

typedef struct tsr_program tsr_program;

/* What this rank knows of the caller's dealings with a store. Ranks may differ in all of it. */
typedef struct tsr_store_state {
    bool is_watched;   /* the caller can reach its elements, other than through the program's one reference */
    bool hides_writes; /* the caller may write to them without `writes` growing */
    uint64_t writes;
} tsr_store_state;

/* What a program needs of the layer that holds tensors and runs graphs. Where run() or read() fails, it does so on
 * every rank, and all ranks must make the same calls in the same order.
 *
 * A rank may run out of memory while it records, and must then find the others listening. All ranks record alike, so
 * they need new memory at the same points, and after each of those they agree before they do anything else together. */
typedef struct tsr_runner {
    void *self;
    /* Run the graph. Each kept value that had no store gets one, with a reference that passes to the caller.
     * An input that is not kept is dead: it may be overwritten, and the caller releases it afterwards.
     * A graph that was run before is not planned again, whatever its scalars and its stores of the same layouts.
     * If it `agrees`, the run starts as agree() does. */
    tsr_status (*run)(void *self, tsr_graph *graph, bool agrees);
    /* Copy a view of a store to a row-major array, with the same bits on every rank. It does not touch the graph. */
    tsr_status (*read)(void *self, tsr_store *store, const tsr_view *view, void *elements);
    /* Make one outcome of all ranks' recording. A rank that met an error calls it in place of its next run(). */
    tsr_status (*agree)(void *self, tsr_status status);
    /* As agree() after no error. Of the low 8 `bits`, those that any rank has set come back. */
    tsr_status (*vote)(void *self, unsigned *bits);
    void (*retain)(tsr_store *store);
    void (*release)(tsr_store *store);
    tsr_store_state (*inspect)(const tsr_store *store);
    bool (*overlap)(const tsr_store *a, const tsr_store *b); /* whether they share memory on this rank */
    FILE *output;                                            /* for print; NULL on the ranks that stay quiet */
    bool has_data;                                           /* false in a model, where read() gives zeros */
    bool sums_exactly;                                       /* in reproducible mode */
    bool has_host_maths; /* whether tsr_host_apply() gives the bits that every rank's kernels would */
} tsr_runner;

/* A view of a store. */
typedef struct tsr_stored {
    tsr_store *store;
    tsr_dtype dtype;
    tsr_shape shape; /* of the store */
    tsr_view view;
    /* Of the store as one array of NumPy's, in elements, and the same on all ranks. Only binding reads these. */
    int64_t stride[TSR_MAX_NDIM];
    bool strides_unknown;
} tsr_stored;

/* What a name stands for: a tensor, whose store is borrowed, or a number, with `tensor.store` NULL. */
typedef struct tsr_fetched {
    tsr_stored tensor;
    tsr_number number;
    bool is_snapshot;    /* the tensor is a copy of what NumPy would share with `original` */
    tsr_store *original; /* NULL on a rank that has released it */
} tsr_fetched;

/* The text, the name and the runner are copied. */
tsr_status tsr_program_parse(const char *text, size_t length, const char *name, const tsr_runner *runner,
                             tsr_program **out);
void tsr_program_release(tsr_program *program);

/* As tsr_plan_bind(), tsr_plan_set() and tsr_plan_keep(). They take any valid name, also one that the text lacks,
 * but keeping a name that is neither bound nor assigned is TSR_ERR_NAME. None calls run() or read(). */
tsr_status tsr_program_bind(tsr_program *program, const char *name, const tsr_stored *tensor);
tsr_status tsr_program_set(tsr_program *program, const char *name, tsr_number value);
tsr_status tsr_program_keep(tsr_program *program, const char *name);

/* As tsr_plan_swap(). It needs no memory. */
tsr_status tsr_program_swap(tsr_program *program, const char *first, const char *second);

/* What the caller has made of a name, as it stands now. */
typedef struct tsr_given {
    const char *name;
    bool is_kept;
    tsr_number number; /* TSR_NUMBER_NONE, unless it is bound and holds a number */
    tsr_stored tensor; /* with no store, unless it is bound and holds a tensor */
    const char *alias; /* NULL, or an earlier name that holds the same store */
} tsr_given;
/* False if `index` is past the last name. */
bool tsr_program_given(const tsr_program *program, int index, tsr_given *out);

/* Whether the number of this name has decided the path of a run: a branch, an extent, or whether Python raises. */
bool tsr_program_steers_by(const tsr_program *program, const char *name);

/* Whether those calls have needed new memory since the last run, and so may have failed on some ranks alone. */
bool tsr_program_has_grown(const tsr_program *program);
/* After all ranks have heard of a failure: go back to a state that they are sure to share. If it was a lack of memory,
 * one stopped before the others did, so only the caller's own values stay. A run or a get does this by itself.
 * If a rank `lost_a_value` that it was given, those go too. */
void tsr_program_recover(tsr_program *program, tsr_status failure, bool lost_a_value);

tsr_status tsr_program_run(tsr_program *program);

tsr_status tsr_program_get(tsr_program *program, const char *name, tsr_fetched *out);

#endif
