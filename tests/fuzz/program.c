/* Any text is parsed, recorded and planned for a model of several ranks, or else refused with a message. */
#include <stdlib.h>
#include <string.h>
#include <tessera/core.h>

#include "tests/fuzz/harness.h"

static void require(int holds)
{
    if (!holds) abort();
}

static int count_word(const char *text, size_t size, const char *word)
{
    int count = 0;
    for (size_t at = 0; at + strlen(word) <= size; at++) count += memcmp(text + at, word, strlen(word)) == 0;
    return count;
}

/* A valid program may loop for years. So only a few loops with these very heads are let through, and one function,
 * which is named no more often than a call of itself and one from outside need. A model soon leaves the `while`. */
static int may_run_long(const char *text, size_t size)
{
    static const char *const heads[] = {
        " in range(3):", " in range(9):", " in (a, b):", " in enumerate(ones((3, 2))):", " in zip(range(9), a):"};
    const int fors = count_word(text, size, "for"), whiles = count_word(text, size, "while");
    int short_loops = count_word(text, size, "while ones(2).sum():");
    for (size_t i = 0; i < sizeof heads / sizeof *heads; i++) short_loops += count_word(text, size, heads[i]);
    const int functions = count_word(text, size, "def"), mentions = count_word(text, size, "step");
    const int is_one_function = functions == 1 && count_word(text, size, "def step(") == 1;
    const int may_recurse_widely = mentions > 3 || count_word(text, size, "step(") != mentions || fors + whiles > 0;
    return fors + whiles > 2 || short_loops != fors + whiles ||
           (functions > 0 && (!is_one_function || may_recurse_widely));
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
    if (status == TSR_OK && !may_run_long((const char *)data, size)) {
        give_tensor(*ctx, plan, "a", TSR_FLOAT64, TSR_SHAPE(6, 5));
        give_tensor(*ctx, plan, "b", TSR_INT16, TSR_SHAPE(5));
        give_tensor(*ctx, plan, "c", TSR_COMPLEX64, TSR_SHAPE(2, 5, 3));
        for (int run = 0; run < 3; run++) status = tsr_plan_run(plan);
    }
    require(status == TSR_OK || tsr_error_message()[0]);
    tsr_plan_release(plan);
    return 0;
}
