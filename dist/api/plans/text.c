#include "dist/api/plans/text.h"

#include "dist/api/transfer.h"
#include "dist/runtime/describe.h"

typedef struct source {
    const char *text;
    size_t length;
} source;

static void describe_source(const void *subject, FILE *text)
{
    const source *program = subject;
    fprintf(text, " '%.*s'", (int)program->length, program->text);
}

tsr_status tsr_text_plan_parse(tsr_context *ctx, tsr_status status, const char *text, size_t length, const char *name,
                               tsr_text_plan *plan)
{
    tsr_hash hash = {0};
    if (status == TSR_OK) {
        *plan = (tsr_text_plan){.front_end = {ctx, "tsr_plan_run", .work = "program text"}};
        const tsr_runner runner = tsr_runner_of(&plan->front_end);
        status = tsr_program_parse(text, length, name, &runner, &plan->program);
        tsr_hash_bytes(&hash, text, length);
    }
    return tsr_agree(ctx, status,
                     &(tsr_claim){"the program", hash.low, describe_source, .subject = &(source){text, length}});
}

/* Start a collective call, in which the other ranks hear if this one could not take a value that it was given. */
static tsr_status agree_to_start(tsr_text_plan *plan, tsr_claim *claim)
{
    tsr_status status = TSR_OK;
    if (plan->lost_a_value)
        status =
            tsr_fail(TSR_ERR_MEMORY, "tsr_plan_bind() or tsr_plan_set() ran out of memory; give all the values again");
    claim->flags = plan->lost_a_value ? TSR_FLAG_LOST_VALUE : 0;
    plan->lost_a_value = false;
    status = tsr_agree(plan->front_end.ctx, status, claim);
    if (status != TSR_OK) tsr_program_recover(plan->program, status, claim->flags & TSR_FLAG_LOST_VALUE);
    return status;
}

tsr_status tsr_text_plan_give(tsr_text_plan *plan, const char *name, const tsr_tensor *tensor, tsr_number number)
{
    if (tensor && !tensor->store)
        return tsr_fail(TSR_ERR_ARGUMENT, "'%.100s' would name a constant; give a number with tsr_plan_set()", name);
    tsr_stored stored;
    if (tensor) stored = tsr_tensor_stored(tensor);
    const tsr_status status = tsr_program_give(plan->program, name, tensor ? &stored : NULL, number);
    plan->lost_a_value |= status == TSR_ERR_MEMORY; /* The other ranks hear of it in the next collective call. */
    return status;
}

bool tsr_text_plan_steers_by(const tsr_text_plan *plan, const char *name, tsr_number value)
{
    return !(tsr_dtype_kind(tsr_number_dtype(value)) & TSR_KINDS_INEXACT) ||
           (name && tsr_program_steers_by(plan->program, name));
}

static void describe_name(const void *subject, FILE *text)
{
    fprintf(text, " of '%s'", (const char *)subject);
}

tsr_status tsr_text_plan_get(tsr_text_plan *plan, const char *name, tsr_tensor **out)
{
    tsr_context *ctx = plan->front_end.ctx;
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, name, strlen(name));
    TSR_TRY(agree_to_start(plan, &(tsr_claim){"tsr_plan_get", hash.low, describe_name, .subject = name}));
    tsr_fetched fetched;
    TSR_TRY(tsr_program_get(plan->program, name, &fetched));
    if (!fetched.tensor.store) {
        const tsr_dtype dtype = tsr_number_dtype(fetched.number);
        return tsr_tensor_create_filled(ctx, "tsr_plan_get", TSR_OK, dtype,
                                        tsr_layout_replicated(ctx->machine.ranks, &(tsr_shape){0}, TSR_ROW_MAJOR),
                                        tsr_number_cast(fetched.number, dtype), out);
    }
    tsr_tensor *handle = NULL;
    const tsr_status status = tsr_agree_in(ctx, tsr_tensor_of_stored(&fetched.tensor, &handle), "tsr_plan_get");
    return tsr_tensor_hand_over(status, handle, out);
}

static bool is_given(const tsr_given *given)
{
    return given->is_kept || given->tensor.store || given->number.kind != TSR_NUMBER_NONE;
}

static uint64_t hash_given(const tsr_given *given)
{
    const tsr_stored *tensor = &given->tensor;
    tsr_hash hash = {0};
    if (tensor->store) {
        hash = tsr_tensor_key(&(tsr_tensor){.store = tensor->store, .dtype = tensor->dtype, .view = tensor->view});
        /* The strides decide which reshapes are copies, and so where the ranks agree later. */
        tsr_hash_bytes(&hash, tensor->stride, (size_t)tensor->shape.ndim * sizeof *tensor->stride);
        if (tensor->store->overlap != TSR_OVERLAP_NONE) tsr_hash_word(&hash, tensor->store->number);
    }
    tsr_hash_bytes(&hash, given->name, strlen(given->name));
    if (given->alias) tsr_hash_bytes(&hash, given->alias, strlen(given->alias));
    tsr_hash_word(&hash, given->is_kept);
    tsr_hash_word(&hash, given->number.kind);
    if (given->number.kind == TSR_NUMBER_NONE) return hash.low;
    const tsr_element element = tsr_number_cast(given->number, tsr_number_dtype(given->number));
    tsr_hash_bytes(&hash, &element, sizeof element);
    return hash.low;
}

static void print_given(FILE *text, const tsr_given *given)
{
    const tsr_stored *tensor = &given->tensor;
    fprintf(text, ", %s%s", given->is_kept ? "kept " : "", given->name);
    if (given->number.kind != TSR_NUMBER_NONE)
        fprintf(text, " = %s as %s", tsr_number_text(given->number).text,
                tsr_dtype_name(tsr_number_dtype(given->number)));
    if (!tensor->store) return;
    fputs(" = ", text);
    tsr_print_view(text, tensor->dtype, &tensor->view, &tensor->shape, tensor->store);
    if (given->alias) fprintf(text, " in the memory of %s", given->alias);
}

static void describe_given(const void *subject, FILE *text)
{
    const tsr_text_plan *plan = subject;
    tsr_print_level(text, plan->front_end.level);
    tsr_given given;
    for (int i = 0; tsr_program_given(plan->program, i, &given); i++)
        if (is_given(&given)) print_given(text, &given);
}

/* The claim covers what the names hold now, and not the calls that led to it, so ranks differ as long as their plans
 * do. */
static tsr_claim claim_given(const tsr_text_plan *plan)
{
    tsr_claim claim = {"program text", plan->front_end.level, describe_given, .subject = plan};
    tsr_given given;
    for (int i = 0; tsr_program_given(plan->program, i, &given); i++)
        if (is_given(&given)) claim.hash += hash_given(&given);
    return claim;
}

tsr_status tsr_text_plan_run(tsr_text_plan *plan, tsr_optimization level, bool agrees, int64_t *steps)
{
    plan->front_end.level = level;
    if (agrees || plan->front_end.ctx->checks_every_run || tsr_program_has_grown(plan->program)) {
        tsr_claim claim = claim_given(plan);
        TSR_TRY(agree_to_start(plan, &claim));
    }
    tsr_tracing_begin(&plan->front_end);
    const tsr_status status = tsr_program_run(plan->program, steps);
    tsr_tracing_end(&plan->front_end);
    return status;
}
