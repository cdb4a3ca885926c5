#include "backends/native/module.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernels/jit/compiler.h"
#include "src/base/hash.h"

/* A compiler takes as long as some hundred million operations do, so only a large cell starts one. Loading what is in
 * the cache is worth it much sooner. A launch that is large enough to compile gets code for its faces too: they are
 * strided, and so cost the library's loops many times their share. */
enum {
    POSITIONS_OF_A_FACE = 1 << 11,
    POSITIONS_TO_LOAD = 1 << 15,
    POSITIONS_TO_COMPILE = 1 << 18,
    OPERATIONS_TO_COMPILE = 1 << 23,
    MOST_FLOAT16_OPERATIONS = 6
};

/* Each compilation that is under way holds two of the host's descriptors. */
enum { MOST_COMPILATIONS = 16, MILLISECONDS_TO_ASK_AGAIN = 5, MILLISECONDS_TO_START_AGAIN = 500 };

typedef enum stage {
    ABSENT, /* It is not in the cache, and nothing has yet been worth compiling it for. */
    WANTED, /* The node or this state is busy with other compilations. */
    COMPILING,
    SETTLED /* The library is loaded, or is empty because compiling failed, which is not tried again. */
} stage;

typedef struct tsr_native_module {
    struct tsr_native_module *next;
    tsr_hash hash;
    int holders;
    stage stage;
    tsr_library library;
    /* The rest is used until the module is settled. */
    tsr_text source;
    tsr_isa isa;
    tsr_compilation compilation;
    int64_t due; /* Nothing is done for the module before this millisecond. */
} module;

struct tsr_native_hold {
    tsr_native_hold *next;
    module *module;
    bool was_settled;
};

static bool setting_is(const char *value)
{
    const char *setting = getenv("TESSERA_JIT");
    return setting && strcmp(setting, value) == 0;
}

static int64_t milliseconds_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void settle(module *self)
{
    self->stage = SETTLED;
    tsr_text_free(&self->source);
}

static void collect(module *self)
{
    const tsr_compile_outcome outcome = tsr_compilation_collect(&self->compilation, &self->library);
    if (outcome == TSR_COMPILE_BUSY) {
        self->stage = WANTED;
        self->due = milliseconds_now() + MILLISECONDS_TO_START_AGAIN;
    } else if (outcome != TSR_COMPILE_RUNNING) {
        settle(self);
    }
}

/* Collect the compilations that have ended, and count the others. */
static int collect_all(const tsr_native_state *state)
{
    int running = 0;
    for (module *each = state->modules; each; each = each->next) {
        if (each->stage == COMPILING) collect(each);
        running += each->stage == COMPILING;
    }
    return running;
}

static void start(const tsr_native_state *state, module *self, bool waits)
{
    if (!waits && collect_all(state) >= MOST_COMPILATIONS) {
        self->due = milliseconds_now() + MILLISECONDS_TO_START_AGAIN;
        return;
    }
    self->stage = COMPILING;
    if (!tsr_compilation_start(&self->source, self->isa, TSR_FUSED_NAME, waits, &self->compilation))
        settle(self);
    else if (waits)
        collect(self);
}

static void advance(const tsr_native_state *state, module *self)
{
    const int64_t now = milliseconds_now();
    if (self->stage == SETTLED || now < self->due) return;
    self->due = now + MILLISECONDS_TO_ASK_AGAIN;
    if (self->stage == COMPILING)
        collect(self);
    else if (tsr_library_find(&self->source, self->isa, TSR_FUSED_NAME, &self->library))
        settle(self);
    else
        start(state, self, false);
}

/* Take the module that `*link` points to off its list, and free it. */
static void unload(module **link)
{
    module *self = *link;
    *link = self->next;
    if (self->stage == COMPILING) tsr_compilation_leave(&self->compilation);
    tsr_library_close(&self->library);
    tsr_text_free(&self->source);
    free(self);
}

static size_t bytes_of(const module *self)
{
    return sizeof *self + self->library.bytes + self->source.capacity;
}

/* Unload the idle modules that were used longest ago until there is room for another, and say whether there is. */
static bool make_room(tsr_native_state *state)
{
    for (;;) {
        size_t bytes = 0;
        module **oldest_idle = NULL;
        for (module **link = &state->modules; *link; link = &(*link)->next) {
            bytes += bytes_of(*link);
            if ((*link)->holders == 0) oldest_idle = link;
        }
        if (bytes < TSR_NATIVE_MODULE_BYTES) return true;
        if (!oldest_idle) return false;
        unload(oldest_idle);
    }
}

/* Take the module with this hash off the state's list, or return NULL. */
static module *take_known(tsr_native_state *state, tsr_hash hash)
{
    for (module **link = &state->modules; *link; link = &(*link)->next) {
        module *known = *link;
        if (!tsr_hash_equal(known->hash, hash)) continue;
        *link = known->next;
        return known;
    }
    return NULL;
}

/* Look for an absent module in the cache. If it is not there and may be compiled, start its compiler. */
static void obtain(tsr_native_state *state, module *self, const tsr_fused_code *code, bool may_compile)
{
    self->isa = tsr_fused_isa(code, state->loops->isa);
    tsr_fused_write(&self->source, code);
    if (!self->source.failed && tsr_library_find(&self->source, self->isa, TSR_FUSED_NAME, &self->library)) {
        settle(self);
    } else if (self->source.failed || !may_compile) {
        tsr_text_free(&self->source);
    } else {
        self->stage = WANTED;
        start(state, self, setting_is("wait") || setting_is("always"));
        if (self->stage != SETTLED || self->library.function) state->setup.counters[TSR_COUNTER_COMPILATIONS]++;
    }
}

static bool hold(const tsr_native_state *state, module *self)
{
    if (state->holds) {
        tsr_native_hold *added = malloc(sizeof *added);
        if (!added) return false;
        *added = (tsr_native_hold){*state->holds, self, self->stage == SETTLED};
        *state->holds = added;
    }
    self->holders++;
    return true;
}

static tsr_fused *find_function(tsr_native_state *state, const tsr_fused_code *code, bool may_compile)
{
    tsr_hash hash = {0};
    if (!tsr_fused_hash(code, &hash)) return NULL;
    module *known = take_known(state, hash);
    module *found = known || !make_room(state) ? known : calloc(1, sizeof *found);
    if (!found) return NULL;
    if (!known || (known->stage == ABSENT && may_compile)) obtain(state, found, code, may_compile);
    found->hash = hash;
    found->next = state->modules;
    state->modules = found;
    return found->stage != ABSENT && hold(state, found) ? (tsr_fused *)found->library.function : NULL;
}

static tsr_fused *function_for(tsr_native_state *state, const tsr_fused_code *code, double positions, bool always)
{
    const int operations = tsr_fused_operations(code);
    if (operations < (always ? 1 : 2)) return NULL;
    const bool may_compile =
        always || (positions >= POSITIONS_TO_COMPILE && positions * operations >= OPERATIONS_TO_COMPILE);
    return find_function(state, code, may_compile);
}

/* Generated code converts float16 in software, which makes each operation slow both to compile and to run. */
static bool has_many_float16_operations(const tsr_kernel *kernel)
{
    int count = 0;
    for (const tsr_code *line = kernel->code; line < kernel->code + kernel->code_count; line++)
        count += line->kind == TSR_CODE_APPLY && line->dtype == TSR_FLOAT16;
    return count > MOST_FLOAT16_OPERATIONS;
}

static void find_skews(const tsr_cell *cell, tsr_fused_code *fused)
{
    const tsr_code *store = &fused->code[fused->count - 1];
    const size_t size = tsr_dtype_size(store->dtype);
    if (!fused->stores_lines || size < sizeof(int32_t)) return;
    for (int i = 0; i < fused->count; i++) {
        const tsr_code *line = &fused->code[i];
        if (line->kind != TSR_CODE_LOAD || !fused->operand[i].in_slot || tsr_dtype_size(line->dtype) != size) continue;
        const int64_t distance = cell->access[line->slot].offset - cell->access[store->slot].offset;
        fused->operand[i].skew = (int)(distance & (fused->lanes - 1));
    }
}

bool tsr_native_generate(tsr_native_state *state, const tsr_kernel *kernel, const tsr_cell *cell, double positions,
                         double all_positions, bool large, bool is_padded, tsr_tile_program *out)
{
    const bool always = setting_is("always");
    const double least = all_positions >= POSITIONS_TO_COMPILE ? POSITIONS_OF_A_FACE : POSITIONS_TO_LOAD;
    if ((positions < least && !always) || setting_is("0") || has_many_float16_operations(kernel)) return false;
    tsr_fused_code code;
    if (tsr_tile_program_make(kernel, cell, large, &code, out) == TSR_OK) {
        if (is_padded && tsr_fused_isa(&code, state->loops->isa) == TSR_ISA_AVX512) find_skews(cell, &code);
        out->fused = function_for(state, &code, all_positions, always);
    }
    if (!out->fused) tsr_tile_program_free(out);
    return out->fused != NULL;
}

bool tsr_native_code_has_come(tsr_native_state *state, const tsr_native_hold *holds)
{
    bool has_come = false;
    for (; holds; holds = holds->next) {
        if (holds->was_settled) continue;
        advance(state, holds->module);
        has_come |= holds->module->library.function != NULL;
    }
    return has_come;
}

void tsr_native_drop_holds(tsr_native_hold *holds)
{
    while (holds) {
        tsr_native_hold *next = holds->next;
        holds->module->holders--;
        free(holds);
        holds = next;
    }
}

void tsr_native_unload_modules(tsr_native_state *state)
{
    collect_all(state); /* This reaps the finished workers that have become the host's children. */
    while (state->modules) unload(&state->modules);
}
