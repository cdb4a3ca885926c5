/* The public calls on plans, of either kind. */
#include <stdlib.h>

#include "dist/api/plans/recording.h"
#include "dist/api/plans/text.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/runtime.h"

struct tsr_plan {
    tsr_context *ctx;
    tsr_text_plan text; /* It has no program in a plan that is recorded. */
    tsr_recording recording;
    tsr_optimization level;
    uint64_t number;     /* It tells the context's plans apart. */
    uint64_t mismatches; /* The context had this many when the plan last made sure that ranks hold it alike. */
    /* The next run need not compare what names hold. No tensor may decide this, since ranks may pass different ones. */
    bool is_warm;
};

static tsr_status null_argument(const char *function, const char *argument)
{
    return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", function, argument);
}

static void free_plan(tsr_plan *plan)
{
    if (!plan) return;
    tsr_program_release(plan->text.program);
    tsr_recording_free(&plan->recording);
    free(plan);
}

static tsr_status allocate(const char *function, tsr_context *ctx, tsr_plan **out, tsr_plan **plan)
{
    if (!out) return null_argument(function, "out");
    *plan = calloc(1, sizeof **plan);
    if (!*plan) return tsr_fail(TSR_ERR_MEMORY, "%s: out of memory", function);
    (*plan)->ctx = (*plan)->recording.ctx = ctx;
    return TSR_OK;
}

static tsr_status hand_over(tsr_status status, tsr_plan *plan, tsr_plan **out)
{
    if (status == TSR_OK && out && plan) {
        plan->number = ++plan->ctx->plans;
        plan->mismatches = plan->ctx->mismatches;
        *out = plan;
    } else {
        free_plan(plan);
    }
    return status;
}

tsr_status tsr_plan_parse(tsr_context *ctx, const char *text, size_t length, const char *name, tsr_plan **out)
{
    if (!ctx) return null_argument(__func__, "ctx");
    tsr_plan *plan = NULL;
    tsr_status status = text ? allocate(__func__, ctx, out, &plan) : null_argument(__func__, "the text");
    status = tsr_text_plan_parse(ctx, status, text, length, name, plan ? &plan->text : NULL);
    return hand_over(status, plan, out);
}

tsr_status tsr_plan_create(tsr_context *ctx, const char *text, tsr_plan **out)
{
    return tsr_plan_parse(ctx, text, text ? strlen(text) : 0, NULL, out);
}

tsr_status tsr_plan_begin(tsr_context *ctx, tsr_plan **out)
{
    if (!ctx) return null_argument(__func__, "ctx");
    TSR_TRY(tsr_refuse_recording(ctx, __func__));
    tsr_plan *plan = NULL;
    const tsr_status status = tsr_agree_in(ctx, allocate(__func__, ctx, out, &plan), __func__);
    if (status == TSR_OK && plan) ctx->runtime->recording = &plan->recording;
    return hand_over(status, plan, out);
}

static tsr_status require_recording(const char *function, const tsr_plan *plan)
{
    if (!plan) return null_argument(function, "the plan");
    if (plan->ctx->runtime->recording == &plan->recording) return TSR_OK;
    return tsr_fail(TSR_ERR_STATE, "%s: the plan is not being recorded; call this after tsr_plan_begin()", function);
}

static tsr_status create_temporary(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_tensor **out)
{
    tsr_shape checked;
    TSR_TRY(tsr_dtype_check(dtype));
    TSR_TRY(tsr_shape_read(ndim, shape, &checked));
    tsr_store *store = NULL;
    TSR_TRY(tsr_store_create(ctx, dtype, &checked, &store));
    store->temporary = true;
    const tsr_view whole = tsr_view_whole(&checked);
    const tsr_status status = tsr_tensor_of_store(store, &whole, out);
    tsr_store_release(store);
    return status;
}

tsr_status tsr_plan_temporary(tsr_plan *plan, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_tensor **out)
{
    TSR_TRY(require_recording(__func__, plan));
    const tsr_status status = out ? tsr_error_name(create_temporary(plan->ctx, dtype, ndim, shape, out), __func__)
                                  : null_argument(__func__, "out");
    return status == TSR_ERR_MEMORY ? tsr_recording_fail(&plan->recording, status) : status;
}

tsr_status tsr_plan_end(tsr_plan *plan)
{
    if (!plan) return null_argument(__func__, "the plan");
    const tsr_status status = require_recording(__func__, plan);
    tsr_recording *recording = plan->ctx->runtime->recording;
    if (!recording) return tsr_agree_in(plan->ctx, status, __func__);
    if (status != TSR_OK) (void)tsr_recording_fail(recording, status); /* Other ranks may be ending it. */
    return tsr_recording_end(recording);
}

void tsr_plan_release(tsr_plan *plan)
{
    if (plan) tsr_runtime_trim(plan->ctx);
    free_plan(plan);
}

/* Have the next agreement check that all ranks gave this plan. */
static void compare_plan_later(const tsr_plan *plan)
{
    tsr_trust(plan->ctx, &plan->number, sizeof plan->number);
}

/* Have the next agreement check that all ranks gave this plan and this name. */
static tsr_status compare_name_later(const tsr_plan *plan, const char *name)
{
    if (!plan || !name) return tsr_fail(TSR_ERR_ARGUMENT, "%s is NULL", plan ? "the name" : "the plan");
    compare_plan_later(plan);
    tsr_trust(plan->ctx, name, strlen(name));
    return TSR_OK;
}

/* Have the next agreement check that, if this rank was refused, all were. */
static tsr_status compare_outcome_later(const tsr_plan *plan, tsr_status status)
{
    if (plan && status != TSR_OK) tsr_trust_refusal(plan->ctx, status);
    return status;
}

static tsr_status bind_name(tsr_plan *plan, const char *name, const tsr_tensor *tensor)
{
    if (plan) plan->is_warm = false;
    TSR_TRY(compare_name_later(plan, name));
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "the tensor is NULL");
    if (tensor->ctx != plan->ctx) return tsr_fail(TSR_ERR_ARGUMENT, "the tensor belongs to another context");
    if (tensor->store && tensor->store->temporary)
        return tsr_fail(TSR_ERR_ARGUMENT, "a plan's temporary cannot be bound to a name");
    return plan->text.program ? tsr_text_plan_give(&plan->text, name, tensor, (tsr_number){0})
                              : tsr_recording_bind(&plan->recording, name, tensor);
}

tsr_status tsr_plan_bind(tsr_plan *plan, const char *name, const tsr_tensor *tensor)
{
    return compare_outcome_later(plan, tsr_error_name(bind_name(plan, name, tensor), __func__));
}

static tsr_status swap_names(tsr_plan *plan, const char *first, const char *second)
{
    TSR_TRY(compare_name_later(plan, first));
    TSR_TRY(compare_name_later(plan, second));
    return plan->text.program ? tsr_program_swap(plan->text.program, first, second)
                              : tsr_recording_swap(&plan->recording, first, second);
}

tsr_status tsr_plan_swap(tsr_plan *plan, const char *first, const char *second)
{
    return compare_outcome_later(plan, tsr_error_name(swap_names(plan, first, second), __func__));
}

static tsr_status set_name(tsr_plan *plan, const char *name, tsr_number value)
{
    if (plan && plan->text.program && tsr_text_plan_steers_by(&plan->text, name, value)) plan->is_warm = false;
    TSR_TRY(compare_name_later(plan, name));
    const tsr_element element = tsr_number_cast(value, TSR_COMPLEX128);
    tsr_trust(plan->ctx, &value.kind, sizeof value.kind);
    tsr_trust(plan->ctx, &element, sizeof element);
    return plan->text.program ? tsr_text_plan_give(&plan->text, name, NULL, value)
                              : tsr_recording_set(&plan->recording, name, value);
}

tsr_status tsr_plan_set(tsr_plan *plan, const char *name, tsr_number value)
{
    return compare_outcome_later(plan, tsr_error_name(set_name(plan, name, value), __func__));
}

static tsr_status keep_name(tsr_plan *plan, const char *name)
{
    if (plan) plan->is_warm = false;
    const tsr_status status = compare_name_later(plan, name);
    if (status != TSR_OK) return tsr_error_name(status, "tsr_plan_keep");
    tsr_tensor found;
    return plan->text.program ? tsr_program_keep(plan->text.program, name)
                              : tsr_recording_find(&plan->recording, name, &found);
}

tsr_status tsr_plan_keep(tsr_plan *plan, const char *name)
{
    return compare_outcome_later(plan, keep_name(plan, name));
}

/* After a failure no spare store is counted on, since ranks may have released different ones on their way to it. */
static tsr_status forget_spares_if_failed(const tsr_plan *plan, tsr_status status)
{
    if (status != TSR_OK) plan->ctx->runtime->sure_spares = 0;
    return status;
}

/* Ranks that made different calls have taken different memory, and so would not go on to agree at the same points. */
static void recover_from_mismatch(tsr_plan *plan)
{
    if (plan->mismatches == plan->ctx->mismatches) return;
    plan->mismatches = plan->ctx->mismatches;
    plan->is_warm = false;
    if (plan->text.program) tsr_program_recover(plan->text.program, TSR_ERR_MISMATCH, false);
}

tsr_status tsr_plan_get(tsr_plan *plan, const char *name, tsr_tensor **out)
{
    if (!plan) return null_argument(__func__, "the plan");
    TSR_TRY(tsr_refuse_recording(plan->ctx, __func__));
    if (!name || !out) return tsr_agree_in(plan->ctx, null_argument(__func__, name ? "out" : "the name"), __func__);
    TSR_TRY(compare_name_later(plan, name));
    recover_from_mismatch(plan);
    if (plan->text.program) return forget_spares_if_failed(plan, tsr_text_plan_get(&plan->text, name, out));
    tsr_tensor found = {0};
    tsr_tensor *handle = NULL;
    tsr_status status = tsr_recording_find(&plan->recording, name, &found);
    if (status == TSR_OK) status = tsr_tensor_with_view(&found, &found.view, &handle);
    return forget_spares_if_failed(plan, tsr_tensor_hand_over(tsr_agree_in(plan->ctx, status, __func__), handle, out));
}

/* Run one step, or as many as go well into one graph, and take them off `*steps`. */
static tsr_status run_some(tsr_plan *plan, int64_t *steps)
{
    tsr_context *ctx = plan->ctx;
    tsr_backings_hold(ctx);
    compare_plan_later(plan);
    ctx->owes_agreement = !ctx->trusts_ranks;
    recover_from_mismatch(plan);
    const bool agrees = !plan->is_warm;
    const tsr_status status =
        tsr_agree_if_owed(ctx, plan->text.program ? tsr_text_plan_run(&plan->text, plan->level, agrees, steps)
                                                  : tsr_recording_run(&plan->recording, plan->level, agrees, steps));
    plan->is_warm = ctx->follows_plan = status == TSR_OK;
    return tsr_backings_settle(ctx, forget_spares_if_failed(plan, status));
}

tsr_status tsr_plan_run(tsr_plan *plan)
{
    if (!plan) return null_argument(__func__, "the plan");
    TSR_TRY(tsr_refuse_recording(plan->ctx, __func__));
    return run_some(plan, &(int64_t){1});
}

tsr_status tsr_plan_run_steps(tsr_plan *plan, int64_t steps)
{
    if (!plan) return null_argument(__func__, "the plan");
    TSR_TRY(tsr_refuse_recording(plan->ctx, __func__));
    tsr_status status = TSR_OK;
    if (steps < 0)
        status = tsr_fail(TSR_ERR_ARGUMENT, "%s: steps is %lld, but cannot be negative", __func__, (long long)steps);
    compare_plan_later(plan);
    status = tsr_agree_in(plan->ctx, status, tsr_label_of("%s of %lld", __func__, (long long)steps).text);
    if (status == TSR_OK && steps > 1 && plan->text.program) tsr_program_record_again(plan->text.program);
    while (status == TSR_OK && steps > 0) status = run_some(plan, &steps);
    return status;
}

tsr_status tsr_plan_rehearse(tsr_plan *plan)
{
    if (!plan) return null_argument(__func__, "the plan");
    if (!plan->ctx->is_model) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the plan's context is not a model", __func__);
    plan->ctx->runtime->rehearses = true;
    (void)tsr_plan_run(plan);
    return TSR_OK;
}

tsr_status tsr_plan_optimize(tsr_plan *plan, tsr_optimization level)
{
    if (!plan) return null_argument(__func__, "the plan");
    plan->is_warm = false;
    if ((unsigned)level > TSR_OPTIMIZE_NONE)
        return compare_outcome_later(plan,
                                     tsr_fail(TSR_ERR_ARGUMENT, "%s: %d is no tsr_optimization", __func__, level));
    plan->level = level;
    return TSR_OK;
}

static tsr_status require_recorded(const char *function, const tsr_plan *plan)
{
    if (!plan) return null_argument(function, "the plan");
    if (!plan->text.program) return TSR_OK;
    return tsr_fail(TSR_ERR_UNSUPPORTED, "%s: the plan is program text, but this needs one recorded from calls",
                    function);
}

tsr_status tsr_plan_step(tsr_plan *plan, int *more)
{
    if (!plan) return null_argument(__func__, "the plan");
    TSR_TRY(tsr_refuse_recording(plan->ctx, __func__));
    if (plan->text.program) return tsr_agree_in(plan->ctx, require_recorded(__func__, plan), __func__);
    bool has_more = false;
    compare_plan_later(plan);
    TSR_TRY(tsr_recording_step(&plan->recording, more ? TSR_OK : null_argument(__func__, "more"), &has_more));
    if (more) *more = has_more;
    return TSR_OK;
}

tsr_status tsr_plan_address(const tsr_plan *plan, const tsr_tensor *tensor, const void **base, size_t *offset)
{
    TSR_TRY(require_recorded(__func__, plan));
    if (!tensor || !base || !offset) return null_argument(__func__, "the tensor, base or offset");
    tsr_memory memory;
    TSR_TRY(tsr_error_name(tsr_recording_address(&plan->recording, tensor, &memory), __func__));
    *base = memory.base;
    *offset = memory.offset;
    return TSR_OK;
}
