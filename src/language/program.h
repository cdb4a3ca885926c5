/* Programs in Tessera's language: parsed once, then run by recording graphs for a runner. */
#ifndef TSR_SRC_LANGUAGE_PROGRAM_H
#define TSR_SRC_LANGUAGE_PROGRAM_H

#include "src/array/runner.h"

typedef struct tsr_program tsr_program;

/* The text, the name and the runner are copied. */
tsr_status tsr_program_parse(const char *text, size_t length, const char *name, const tsr_runner *runner,
                             tsr_program **out);
void tsr_program_release(tsr_program *program);

/* As tsr_plan_bind(), or with no `tensor` as tsr_plan_set(). It takes any valid name, also one that the text lacks.
 * Like the next two, it calls neither run() nor read(). */
tsr_status tsr_program_give(tsr_program *program, const char *name, const tsr_stored *tensor, tsr_number number);
/* As tsr_plan_keep(). A name that is neither bound nor assigned is TSR_ERR_NAME. */
tsr_status tsr_program_keep(tsr_program *program, const char *name);
/* As tsr_plan_swap(). It needs no memory. */
tsr_status tsr_program_swap(tsr_program *program, const char *first, const char *second);

/* What the caller has made of a name, as it stands now. */
typedef struct tsr_given {
    const char *name;
    bool is_kept;
    tsr_number number; /* TSR_NUMBER_NONE, unless it is bound and holds a number */
    tsr_stored tensor; /* It has no store, unless the name is bound and holds a tensor. */
    const char *alias; /* NULL, or an earlier name that holds the same store */
} tsr_given;
/* Describe the name with this number, or return false if it is past the last. */
bool tsr_program_given(const tsr_program *program, int index, tsr_given *out);

/* Whether the number of this name has decided the path of a run: a branch, an extent, or whether Python raises. */
bool tsr_program_steers_by(const tsr_program *program, const char *name);

/* Whether binding or setting names has needed new memory since the last run, and so may have failed on some ranks
 * alone. */
bool tsr_program_has_grown(const tsr_program *program);
/* After all ranks have heard of a failure: go back to a state that they are sure to share. If it was a lack of memory,
 * one stopped before the others did, so only the caller's own values stay. A run or a get does this by itself.
 * If a rank `lost_a_value` that it was given, those go too. */
void tsr_program_recover(tsr_program *program, tsr_status failure, bool lost_a_value);
/* Have the next run interpret the text, where it might have repeated the one step of the last run's graph. */
void tsr_program_record_again(tsr_program *program);

/* Run the text once, or if it is a stencil up to `*steps` times in one graph. The runs are taken off `*steps`. */
tsr_status tsr_program_run(tsr_program *program, int64_t *steps);

tsr_status tsr_program_get(tsr_program *program, const char *name, tsr_fetched *out);

#endif
