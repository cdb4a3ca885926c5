#include "dist/plan/text.h"

#include <stdlib.h>

#include "dist/runtime/runtime.h"
#include "dist/slabs.h"
#include "dist/transfer.h"
#include "src/language/program.h"

enum { KEPT_GIFTS = 8 };

/* What a name was given: a number, or else a tensor. */
struct gift {
    char name[32];
    tsr_number number;
    tsr_dtype dtype;
    tsr_shape shape;
};

struct tsr_text_plan {
    tsr_context *ctx;
    tsr_program *program;
    tsr_optimization level;
    /* Ranks whose names, integers or steering floats differ could take different paths, so they compare first. */
    bool must_compare;
    bool lost_a_value; /* for lack of memory, on this rank, in a call that does not wait for the others */
    tsr_hash given;
    struct gift gifts[KEPT_GIFTS]; /* the latest, for the message if ranks differ */
    uint64_t gift_count;           /* since the ranks last compared */
};

static tsr_status run_graph(void *self, tsr_graph *graph, bool agrees)
{
    const tsr_text_plan *plan = self;
    return tsr_runtime_run(plan->ctx, &(tsr_task){"program text", graph, .level = plan->level, .agrees = agrees});
}

static tsr_status read_store(void *self, tsr_store *store, const tsr_view *view, void *elements)
{
    const tsr_text_plan *plan = self;
    const tsr_tensor tensor = {.ctx = plan->ctx, .store = store, .dtype = store->dtype, .view = *view};
    return tsr_transfer_out("tsr_plan_run", &tensor, elements);
}

static tsr_status agree(void *self, tsr_status status)
{
    const tsr_text_plan *plan = self;
    return tsr_runtime_agree(plan->ctx, status);
}

static bool has_other_holder(const tsr_store *store)
{
    return store->references > 1;
}

typedef struct source {
    const char *text;
    size_t length;
} source;

static void describe_source(const void *subject, char *text, size_t size)
{
    const source *program = subject;
    snprintf(text, size, "a program of %zu bytes that starts '%.*s'", program->length,
             (int)tsr_min64((int64_t)program->length, 200), program->text);
}

tsr_status tsr_text_plan_parse(tsr_context *ctx, tsr_status status, const char *text, size_t length, const char *name,
                               tsr_text_plan **out)
{
    tsr_text_plan *plan = calloc(1, sizeof *plan);
    tsr_hash hash = {0};
    if (status == TSR_OK && !plan) status = tsr_fail(TSR_ERR_MEMORY, "out of memory for a plan");
    if (status == TSR_OK) {
        *plan = (tsr_text_plan){.ctx = ctx};
        const tsr_runner runner = {plan,
                                   run_graph,
                                   read_store,
                                   agree,
                                   tsr_store_retain,
                                   tsr_store_release,
                                   has_other_holder,
                                   ctx->rank == 0 ? stdout : NULL,
                                   !ctx->is_model};
        status = tsr_program_parse(text, length, name, &runner, &plan->program);
    }
    if (status == TSR_OK) tsr_hash_bytes(&hash, text, length);
    status = tsr_agree(ctx, status,
                       &(tsr_claim){.hash = hash.low, .describe = describe_source, .subject = &(source){text, length}});
    if (status == TSR_OK)
        *out = plan;
    else
        tsr_text_plan_release(plan);
    return status;
}

void tsr_text_plan_release(tsr_text_plan *plan)
{
    if (!plan) return;
    tsr_program_release(plan->program);
    free(plan);
}

static void note_given(tsr_text_plan *plan, const char *name, tsr_hash what)
{
    tsr_hash_bytes(&plan->given, name, strlen(name));
    tsr_hash_word(&plan->given, what.low);
}

static void note_gift(tsr_text_plan *plan, const char *name, struct gift gift)
{
    memcpy(gift.name, name, strnlen(name, sizeof gift.name - 1));
    plan->gifts[plan->gift_count++ % KEPT_GIFTS] = gift;
}

static tsr_status tell_later(tsr_text_plan *plan, tsr_status status)
{
    plan->lost_a_value |= status == TSR_ERR_MEMORY;
    return status;
}

/* Start a collective call, in which the other ranks hear if this one could not take a value that it was given. */
static tsr_status agree_to_start(tsr_text_plan *plan, tsr_claim *claim)
{
    tsr_status status = TSR_OK;
    if (plan->lost_a_value)
        status =
            tsr_fail(TSR_ERR_MEMORY, "tsr_plan_bind() or tsr_plan_set() ran out of memory; give all the values again");
    claim->flag = plan->lost_a_value;
    plan->lost_a_value = false;
    status = tsr_agree(plan->ctx, status, claim);
    if (status != TSR_OK) tsr_program_recover(plan->program, status, claim->flag);
    return status;
}

tsr_status tsr_text_plan_bind(tsr_text_plan *plan, const char *name, const tsr_tensor *tensor)
{
    tsr_store *store = tensor->store;
    if (!store)
        return tsr_fail(TSR_ERR_ARGUMENT, "'%.100s' would name a constant; give a number with tsr_plan_set()", name);
    const tsr_stored stored = {store, tensor->dtype, store->shape, tensor->view};
    TSR_TRY(tell_later(plan, tsr_program_bind(plan->program, name, &stored)));
    note_given(plan, name, tsr_slabs_key(tensor));
    note_gift(plan, name, (struct gift){.dtype = tensor->dtype, .shape = tensor->view.shape});
    return TSR_OK;
}

tsr_status tsr_text_plan_set(tsr_text_plan *plan, const char *name, tsr_number value)
{
    plan->must_compare |=
        !(tsr_dtype_kind(tsr_number_dtype(value)) & TSR_KINDS_INEXACT) || tsr_program_steers_by(plan->program, name);
    TSR_TRY(tell_later(plan, tsr_program_set(plan->program, name, value)));
    const tsr_element element = tsr_number_cast(value, tsr_number_dtype(value));
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, &element, sizeof element);
    note_given(plan, name, hash);
    note_gift(plan, name, (struct gift){.number = value});
    return TSR_OK;
}

tsr_status tsr_text_plan_keep(tsr_text_plan *plan, const char *name)
{
    TSR_TRY(tsr_program_keep(plan->program, name));
    note_given(plan, name, (tsr_hash){0});
    return TSR_OK;
}

static void describe_name(const void *subject, char *text, size_t size)
{
    snprintf(text, size, "tsr_plan_get of '%.100s'", (const char *)subject);
}

tsr_status tsr_text_plan_get(tsr_text_plan *plan, const char *name, tsr_tensor **out)
{
    tsr_context *ctx = plan->ctx;
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, name, strlen(name));
    TSR_TRY(agree_to_start(plan, &(tsr_claim){.hash = hash.low, .describe = describe_name, .subject = name}));
    tsr_stored stored;
    tsr_number number;
    TSR_TRY(tsr_program_get(plan->program, name, &stored, &number));
    if (!stored.store) {
        const tsr_dtype dtype = tsr_number_dtype(number);
        return tsr_tensor_create_filled(ctx, "tsr_plan_get", TSR_OK, dtype,
                                        tsr_layout_replicated(ctx->machine.ranks, &(tsr_shape){0}, TSR_ROW_MAJOR),
                                        tsr_number_cast(number, dtype), out);
    }
    tsr_tensor *handle = NULL;
    tsr_status status = tsr_store_expose(stored.store);
    if (status == TSR_OK) status = tsr_tensor_of_store(stored.store, &stored.view, &handle);
    status = tsr_agree(ctx, status, NULL);
    if (status == TSR_OK)
        *out = handle;
    else
        tsr_tensor_release(handle);
    return status;
}

static void describe_given(const void *subject, char *text, size_t size)
{
    const tsr_text_plan *plan = subject;
    size_t used = (size_t)snprintf(text, size, "a plan's names and numbers");
    for (uint64_t back = 1; back <= plan->gift_count && back <= KEPT_GIFTS && used < size; back++) {
        const struct gift *gift = &plan->gifts[(plan->gift_count - back) % KEPT_GIFTS];
        const bool is_number = gift->number.kind != TSR_NUMBER_NONE;
        used += (size_t)snprintf(text + used, size - used, ", %s = %s%s", gift->name,
                                 is_number ? "" : tsr_dtype_name(gift->dtype),
                                 (is_number ? tsr_number_text(gift->number) : tsr_shape_text(&gift->shape)).text);
    }
}

tsr_status tsr_text_plan_run(tsr_text_plan *plan, tsr_optimization level, bool agrees)
{
    plan->level = level;
    if (agrees || plan->must_compare || plan->ctx->checks_every_run || tsr_program_has_grown(plan->program)) {
        tsr_hash_word(&plan->given, level);
        tsr_claim claim = {.hash = plan->given.low, .describe = describe_given, .subject = plan};
        plan->given = (tsr_hash){0};
        plan->must_compare = false;
        const tsr_status status = agree_to_start(plan, &claim);
        plan->gift_count = 0;
        TSR_TRY(status);
    }
    return tsr_program_run(plan->program);
}
