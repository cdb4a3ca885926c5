#include "backends/native/module.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/jit/compiler.h"
#include "src/base/hash.h"

/* A compiler takes as long as some hundred million operations do, so only a large cell waits for it. Loading what is in
 * the cache is worth it much sooner. A launch that is large enough to compile gets code for its faces too: they are
 * strided, and so cost the library's loops many times their share. */
enum {
    POSITIONS_OF_A_FACE = 1 << 11,
    POSITIONS_TO_LOAD = 1 << 15,
    POSITIONS_TO_COMPILE = 1 << 18,
    OPERATIONS_TO_COMPILE = 1 << 23
};

typedef struct tsr_native_module {
    struct tsr_native_module *next;
    tsr_hash source;
    tsr_library library; /* empty if compiling failed, which is not tried again */
} tsr_native_module;

static bool setting_is(const char *value)
{
    const char *setting = getenv("TESSERA_JIT");
    return setting && strcmp(setting, value) == 0;
}

static tsr_fused *find_function(tsr_native_state *state, const tsr_text *source, tsr_isa isa, bool may_compile)
{
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, source->data, source->length);
    for (const tsr_native_module *known = state->modules; known; known = known->next)
        if (tsr_hash_equal(known->source, hash)) return (tsr_fused *)known->library.function;
    tsr_native_module *module = malloc(sizeof *module);
    if (!module) return NULL;
    *module = (tsr_native_module){.next = state->modules, .source = hash};
    if (!tsr_library_find(source, isa, TSR_FUSED_NAME, &module->library)) {
        if (!may_compile) {
            free(module);
            return NULL;
        }
        if (tsr_library_compile(source, isa, TSR_FUSED_NAME, &module->library))
            state->setup.counters[TSR_COUNTER_COMPILATIONS]++;
    }
    state->modules = module;
    return (tsr_fused *)module->library.function;
}

static tsr_fused *function_for(tsr_native_state *state, const tsr_fused_code *code, double positions, bool always)
{
    const int operations = tsr_fused_operations(code);
    if (operations < (always ? 1 : 2)) return NULL;
    const bool may_compile =
        always || (positions >= POSITIONS_TO_COMPILE && positions * operations >= OPERATIONS_TO_COMPILE);
    tsr_text source = {0};
    tsr_fused_write(&source, code);
    const tsr_isa isa = tsr_fused_isa(code, state->loops->isa);
    tsr_fused *function = source.failed ? NULL : find_function(state, &source, isa, may_compile);
    tsr_text_free(&source);
    return function;
}

bool tsr_native_generate(tsr_native_state *state, const tsr_kernel *kernel, const tsr_cell *cell, double positions,
                         double all_positions, bool large, tsr_tile_program *out)
{
    const bool always = setting_is("always");
    const double least = all_positions >= POSITIONS_TO_COMPILE ? POSITIONS_OF_A_FACE : POSITIONS_TO_LOAD;
    if ((positions < least && !always) || setting_is("0")) return false;
    tsr_fused_code code;
    if (tsr_tile_program_make(kernel, cell, large, &code, out) == TSR_OK)
        out->fused = function_for(state, &code, all_positions, always);
    if (!out->fused) tsr_tile_program_free(out);
    return out->fused != NULL;
}

void tsr_native_unload_modules(tsr_native_state *state)
{
    while (state->modules) {
        tsr_native_module *module = state->modules;
        state->modules = module->next;
        tsr_library_close(&module->library);
        free(module);
    }
}
