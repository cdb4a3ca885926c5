/* Any text is parsed, recorded and planned for a model of several ranks, or else refused with a message. */
#include <stdlib.h>
#include <tessera/core.h>

#include "tests/fuzz/harness.h"

static void require(int holds)
{
    if (!holds) abort();
}

/* A valid program may loop for years, so this is the only range that is let through: range(DIGIT). */
static int may_loop_long(const char *text, size_t size)
{
    static const char word[] = "range";
    int loops = 0;
    for (size_t at = 0, matched = 0; at < size; at++) {
        matched = text[at] == word[matched] ? matched + 1 : text[at] == word[0];
        if (word[matched]) continue;
        matched = 0;
        if (at >= 5 && text[at - 5] == 'a') continue; /* arange */
        if (at + 3 >= size || text[at + 1] != '(' || text[at + 2] < '0' || text[at + 2] > '9' || text[at + 3] != ')')
            return 1;
        loops++;
    }
    return loops > 2;
}

static void give_tensor(tsr_context *ctx, tsr_plan *plan, const char *name, tsr_dtype dtype, int ndim,
                        const int64_t *shape)
{
    tsr_tensor *tensor = NULL;
    require(tsr_tensor_create(ctx, dtype, ndim, shape, &tensor) == TSR_OK);
    require(tsr_plan_bind(plan, name, tensor) == TSR_OK);
    tsr_tensor_release(tensor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Opening a device takes longer than most inputs do, so the contexts are kept. */
    static tsr_context *contexts[4];
    static const int ranks[] = {1, 3, 4, 6};
    tsr_context **ctx = &contexts[size % 4];
    if (!*ctx)
        require(tsr_context_create_model(
                    ranks[size % 4], TSR_OPTIONS(tsr_context_options, .reproducible = size % 4 == 3), ctx) == TSR_OK);
    tsr_plan *plan = NULL;
    tsr_status status = tsr_plan_parse(*ctx, (const char *)data, size, "fuzz", &plan);
    if (status == TSR_OK && !may_loop_long((const char *)data, size)) {
        give_tensor(*ctx, plan, "a", TSR_FLOAT64, TSR_SHAPE(6, 5));
        give_tensor(*ctx, plan, "b", TSR_INT16, TSR_SHAPE(5));
        give_tensor(*ctx, plan, "c", TSR_COMPLEX64, TSR_SHAPE(2, 5, 3));
        for (int run = 0; run < 3; run++) status = tsr_plan_run(plan);
    }
    require(status == TSR_OK || tsr_error_message()[0]);
    tsr_plan_release(plan);
    return 0;
}
