/* Plans: work that is built once, from calls or from program text, and run many times. */
#ifndef TESSERA_PLAN_H
#define TESSERA_PLAN_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_plan tsr_plan;

/** Make a plan from `length` bytes of program text. Messages call the text `name`, which may be NULL.
 *  Release `*out` with tsr_plan_release(). Errors: TSR_ERR_PROGRAM, with line and column. Collective. */
tsr_status tsr_plan_parse(tsr_context *ctx, const char *text, size_t length, const char *name, tsr_plan **out);
/** The same for a NUL-terminated string. Collective. */
tsr_status tsr_plan_create(tsr_context *ctx, const char *text, tsr_plan **out);

/** Start to record a plan. Until tsr_plan_end(), operations on the context's tensors are checked and added to the plan
 *  instead of being run, and are logically collective. Release `*out` with tsr_plan_release(). Collective. */
tsr_status tsr_plan_begin(tsr_context *ctx, tsr_plan **out);
/** While recording, make a tensor for a value that only the plan needs. It takes memory only if fusion cannot remove
 *  it, and then shares that with others. Release `*out` at any time. Logically collective. */
tsr_status tsr_plan_temporary(tsr_plan *plan, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_tensor **out);
/** Stop recording. If an operation was refused on any rank, this fails on all, and the plan cannot run.
 *  Passing another plan than the one that is being recorded counts as such a refusal. Collective. */
tsr_status tsr_plan_end(tsr_plan *plan);

/** NULL is allowed. Logically collective. */
void tsr_plan_release(tsr_plan *plan);

/** Bind a name to a tensor, whose elements the plan then shares and keeps alive.
 *  Program text writes to them with `name[...] = `; a plain `name = ` only rebinds the name, as in Python.
 *  While recording, this gives the name to a whole tensor or a constant. Afterwards it puts another tensor of the
 *  same shape and dtype in that one's place. The next run starts with one small allreduce, in which ranks compare the
 *  shapes, dtypes, layouts and views that they bound. Logically collective. */
tsr_status tsr_plan_bind(tsr_plan *plan, const char *name, const tsr_tensor *tensor);
/** Exchange the tensors of two bound names, as between the steps of a time loop. Unlike binding them again, this adds
 *  no collective to the next run. Errors: TSR_ERR_NAME, those of tsr_plan_bind(), and TSR_ERR_STATE while recording.
 *  Logically collective. */
tsr_status tsr_plan_swap(tsr_plan *plan, const char *first, const char *second);
/** Bind a name of the program text to a number, or change a recorded constant. A new value needs no new planning,
 *  unless the program uses it as an index or extent. Logically collective. */
tsr_status tsr_plan_set(tsr_plan *plan, const char *name, tsr_number value);
/** Ask that a variable of the program text outlast each run, for tsr_plan_get(). Bound names always do, and so do
 *  results that the program itself never reads. Others may be fused away. Logically collective. */
tsr_status tsr_plan_keep(tsr_plan *plan, const char *name);
/** Make a handle to what a name stands for now. A number becomes a 0-d tensor. A reshape, real or imag of a
 *  tensor that still exists gives a copy of its present values, which no later write links to that tensor. Collective.
 */
tsr_status tsr_plan_get(tsr_plan *plan, const char *name, tsr_tensor **out);

/** Run the plan. Variables of program text keep their values from one run to the next.
 *  The first run with given shapes, dtypes, layouts and aliasing plans, allocates and compiles, and all ranks agree
 *  on the outcome. Later ones compare the ranks' plans and numbers in one small allreduce. That is their folds' own if
 *  they start with a few small ones, and is left out with the context's `trusts_ranks`. A failure on one rank in such
 *  a run is reported on all by this call or the next that compares, and leaves the outputs undefined. Collective. */
tsr_status tsr_plan_run(tsr_plan *plan);
/** Run the plan `steps` times, with the results of as many calls of tsr_plan_run(). If it is a stencil, several steps
 *  share one pass over memory and one exchange. Text may end with `u, v = v, u`, and a recording may hold two steps.
 *  After a failure it is undefined how many steps have run. Errors: TSR_ERR_ARGUMENT if `steps` < 0. Collective. */
tsr_status tsr_plan_run_steps(tsr_plan *plan, int64_t steps);

/** On a model, go through the start of a plan, and move the tensors that are bound to it to the layouts that suit it.
 *  Read those with tsr_tensor_layout(), to load or make the real tensors there. A fault in the program only ends the
 *  rehearsal. The model then serves for nothing else. Local. */
tsr_status tsr_plan_rehearse(tsr_plan *plan);

typedef enum tsr_optimization {
    TSR_OPTIMIZE_ALL = 0,   /**< Fuse operations and reuse buffers. The default. */
    TSR_OPTIMIZE_REUSE = 1, /**< One kernel an operation, with buffers reused. */
    TSR_OPTIMIZE_NONE = 2   /**< One kernel an operation, and a buffer of its own for each result. */
} tsr_optimization;

/** Choose how later runs are planned. Elementwise results are the same bits, while a fold may take its terms in
 *  another order. Logically collective. */
tsr_status tsr_plan_optimize(tsr_plan *plan, tsr_optimization level);

/** Run the next operation of a recorded plan by itself, so that its result can be read, even if it is a temporary.
 *  `*more` is set to 0 after the last one, and the next call starts again. Collective. */
tsr_status tsr_plan_step(tsr_plan *plan, int *more);
/** Where this rank's block of a tensor lay on the device in the last run of a recorded plan: an allocation and a byte
 *  offset in it. `*base` is NULL if it was fused away. For inspection only. Local. */
tsr_status tsr_plan_address(const tsr_plan *plan, const tsr_tensor *tensor, const void **base, size_t *offset);

#ifdef __cplusplus
}
#endif
#endif
