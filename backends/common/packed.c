#include "backends/common/packed.h"

#include <stdlib.h>

#include "backends/common/packing.h"
#include "src/device/cell.h"
#include "src/device/routine.h"

/* The launches of a piece: a and b go to scratch, and c comes from there, with or without its old value. */
enum { UPDATE_C = TSR_ROLES, LAUNCHES };

typedef struct piece {
    bool continues_sum; /* An earlier piece has written this piece's part of c. */
    void *launch[LAUNCHES];
    const tsr_contraction *problem;
    void *product;
} piece;

struct tsr_packed {
    const tsr_backend *backend;
    const tsr_routine *multiplier;
    void *state;
    tsr_arena arena; /* It holds the descriptions of all that is prepared. */
    tsr_contraction whole;
    size_t most_bytes, scratch_bytes;
    TSR_LIST(piece) pieces;
};

double tsr_packed_reuse(const tsr_contraction *contraction)
{
    const tsr_contraction simple = tsr_contraction_simplify(contraction);
    const tsr_packing packing = tsr_packing_choose(&simple);
    const double outputs = (double)tsr_indices_size(&simple.batch) * (double)tsr_indices_size(&simple.rows) *
                           (double)tsr_indices_size(&simple.columns);
    return packing.elements > 0 ? outputs * (double)tsr_indices_size(&simple.inner) / (double)packing.elements : 0;
}

/* Slot 0 is the source and slot 1 the destination, whose old value slot 2 reads. */
static tsr_kernel write_copy(tsr_packed *self, bool conjugates, bool updates)
{
    const uint8_t dtype = (uint8_t)self->whole.dtype;
    tsr_code *code = TSR_NEW(&self->arena, tsr_code, 6);
    uint8_t count = 0;
    code[count++] = (tsr_code){.kind = TSR_CODE_LOAD, .dtype = dtype};
    if (conjugates) code[count++] = (tsr_code){.kind = TSR_CODE_APPLY, .op = TSR_OP_CONJ, .dtype = dtype};
    if (updates) {
        code[count++] = (tsr_code){.kind = TSR_CODE_LOAD, .dtype = dtype, .slot = 2};
        code[count++] = (tsr_code){.kind = TSR_CODE_SCALAR, .dtype = dtype};
        code[count++] = (tsr_code){.kind = TSR_CODE_APPLY, .op = TSR_OP_MULTIPLY, .dtype = dtype, .argument = {1, 2}};
        code[count++] = (tsr_code){.kind = TSR_CODE_APPLY, .op = TSR_OP_ADD, .dtype = dtype, .argument = {0, 3}};
    }
    code[count] = (tsr_code){.kind = TSR_CODE_STORE, .dtype = dtype, .slot = 1, .argument = {count - 1}};
    return (tsr_kernel){.code_count = count + 1, .slot_count = 2 + updates, .scalar_count = updates, .code = code};
}

/* Where a tensor's elements lie, by all the indices that it has. Returns how many those are. */
static int locate(const tsr_contraction *contraction, int tensor, int64_t *extent, tsr_address *address)
{
    const tsr_indices *groups[] = {&contraction->rows, &contraction->columns, &contraction->inner, &contraction->batch};
    const struct tsr_place place = (struct tsr_place[]){contraction->a, contraction->b, contraction->c}[tensor];
    *address = (tsr_address){.buffer = place.buffer, .offset = place.offset};
    int count = 0;
    for (int group = 0; group < TSR_GROUPS; group++)
        for (int i = 0; i < groups[group]->count && group != tsr_absent_group(tensor); i++) {
            extent[count] = groups[group]->at[i].extent;
            address->stride[count++] = tsr_index_stride(&groups[group]->at[i], tensor);
        }
    return count;
}

static void *prepare_copy(tsr_packed *self, const tsr_contraction *part, const tsr_packing *packing, int which)
{
    const int tensor = which == UPDATE_C ? TSR_C : which;
    if (!packing->permuted[tensor]) return NULL;
    int64_t lo[TSR_MAX_LOOPS] = {0}, hi[TSR_MAX_LOOPS];
    tsr_address home, scratch;
    const int count = locate(part, tensor, hi, &home);
    locate(&packing->product, tensor, hi, &scratch);
    const bool conjugates = tensor == TSR_A ? part->conjugate_a : tensor == TSR_B && part->conjugate_b;
    const tsr_address *inward[] = {&home, &scratch}, *outward[] = {&scratch, &home, &home};

    tsr_launch *launch = TSR_NEW(&self->arena, tsr_launch, 1);
    *launch =
        (tsr_launch){write_copy(self, conjugates, which == UPDATE_C), 1, .cells = TSR_NEW(&self->arena, tsr_cell, 1)};
    *launch->cells = tsr_cell_make(&self->arena, &launch->kernel, count, lo, hi, 0, tensor == TSR_C ? outward : inward);
    void *prepared = NULL;
    const tsr_status status = self->backend->prepare_launch(self->state, launch, &prepared);
    if (status != TSR_OK) tsr_reraise(&self->arena, status);
    return prepared;
}

static void add_piece(tsr_packed *self, const tsr_contraction *part, const tsr_packing *packing, bool continues_sum)
{
    const int at = TSR_PUSH(&self->arena, self->pieces, (piece){.continues_sum = continues_sum});
    piece *added = &self->pieces.at[at];
    for (int which = 0; which < LAUNCHES; which++) added->launch[which] = prepare_copy(self, part, packing, which);
    added->problem = tsr_arena_copy(&self->arena, &packing->product, sizeof *added->problem);
    const tsr_status status = self->multiplier->prepare(self->state, added->problem, &added->product);
    if (status != TSR_OK) tsr_reraise(&self->arena, status);
    if (packing->bytes > self->scratch_bytes) self->scratch_bytes = packing->bytes;
}

/* The batch, which costs nothing to cut, or else the largest group. */
static tsr_indices *group_to_cut(tsr_contraction *part)
{
    if (part->batch.count > 0) return &part->batch;
    tsr_indices *largest = &part->rows;
    if (tsr_indices_size(&part->columns) > tsr_indices_size(largest)) largest = &part->columns;
    return tsr_indices_size(&part->inner) > tsr_indices_size(largest) ? &part->inner : largest;
}

static void add_pieces(tsr_packed *self, const tsr_contraction *given, bool continues_sum)
{
    tsr_contraction part = tsr_contraction_simplify(given);
    const tsr_packing packing = tsr_packing_choose(&part);
    if (packing.bytes <= self->most_bytes) {
        add_piece(self, &part, &packing, continues_sum);
        return;
    }
    tsr_indices *group = group_to_cut(&part);
    tsr_index *index = &group->at[group->count - 1];
    const int64_t extent = index->extent;
    index->extent = extent / 2;
    add_pieces(self, &part, continues_sum);
    part.a.offset += index->extent * index->a;
    part.b.offset += index->extent * index->b;
    part.c.offset += index->extent * index->c;
    index->extent = extent - extent / 2;
    add_pieces(self, &part, continues_sum || group == &part.inner);
}

static void add_all_pieces(void *argument)
{
    tsr_packed *self = argument;
    tsr_contraction renumbered = self->whole;
    renumbered.a.buffer = TSR_A;
    renumbered.b.buffer = TSR_B;
    renumbered.c.buffer = TSR_C;
    add_pieces(self, &renumbered, false);
}

tsr_status tsr_packed_prepare(const tsr_backend *backend, void *state, const tsr_contraction *contraction,
                              size_t most_bytes, tsr_packed **out, size_t *scratch_bytes)
{
    tsr_packed *self = malloc(sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for the pieces of a contraction");
    *self = (tsr_packed){.backend = backend,
                         .multiplier = tsr_backend_routine(backend, TSR_ROUTINE_CONTRACTION),
                         .state = state,
                         .whole = *contraction,
                         .most_bytes = most_bytes};
    const tsr_status status = tsr_arena_try(&self->arena, add_all_pieces, self);
    if (status != TSR_OK) {
        tsr_packed_release(self);
        return status;
    }
    *scratch_bytes = self->scratch_bytes;
    *out = self;
    return TSR_OK;
}

static tsr_status run_piece(const tsr_packed *self, const piece *part, const tsr_memory *table,
                            const tsr_element *alpha, const tsr_element *beta)
{
    static const tsr_element zero;
    const tsr_backend *backend = self->backend;
    for (int tensor = TSR_A; tensor <= TSR_B; tensor++)
        if (part->launch[tensor]) TSR_TRY(backend->run_launch(self->state, part->launch[tensor], table, NULL));
    void *back = part->launch[tsr_scale_is_zero(self->whole.dtype, beta) ? TSR_C : UPDATE_C];
    const tsr_element scalars[] = {*alpha, back ? zero : *beta};
    TSR_TRY(self->multiplier->run(self->state, part->problem, part->product, table, scalars));
    return back ? backend->run_launch(self->state, back, table, beta) : TSR_OK;
}

tsr_status tsr_packed_run(const tsr_packed *packed, const tsr_memory *buffers, void *scratch, const tsr_element *alpha,
                          const tsr_element *beta)
{
    const tsr_contraction *whole = &packed->whole;
    const tsr_memory table[] = {buffers[whole->a.buffer], buffers[whole->b.buffer],
                                buffers[whole->c.buffer], [TSR_PACKING_BUFFER] = {scratch, 0}};
    const tsr_element one = tsr_op_identity(TSR_OP_MULTIPLY, whole->dtype);
    for (const piece *part = packed->pieces.at; part < packed->pieces.at + packed->pieces.count; part++)
        TSR_TRY(run_piece(packed, part, table, alpha, part->continues_sum ? &one : beta));
    return TSR_OK;
}

void tsr_packed_release(tsr_packed *packed)
{
    if (!packed) return;
    for (int i = 0; i < packed->pieces.count; i++) {
        const piece *part = &packed->pieces.at[i];
        for (int which = 0; which < LAUNCHES; which++)
            if (part->launch[which]) packed->backend->release_launch(packed->state, part->launch[which]);
        if (part->product) packed->multiplier->release(packed->state, part->product);
    }
    tsr_arena_free(&packed->arena);
    free(packed);
}
