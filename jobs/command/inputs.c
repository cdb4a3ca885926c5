#include "inputs.h"

#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>

/* An input with fewer elements moves faster than a program is rehearsed. */
enum { LEAST_ELEMENTS = 1 << 20 };

typedef struct candidate {
    tsr_tensor *tensor; /* NULL unless the input's layout is to be chosen */
    int default_parts[TSR_MAX_NDIM];
} candidate;

/* Transforms and reshapes want their blocks in row-major order, whatever the nodes. */
static tsr_status load_as_rehearsed(tsr_context *ctx, const binding *input, tsr_tensor **out)
{
    tsr_layout *layout = NULL;
    (void)tsr_layout_create(ctx, input->ndim, input->shape, input->parts, TSR_ROW_MAJOR, &layout);
    /* A rank that had no memory for the layout fails in the load, together with the others. */
    const tsr_status status = tsr_tensor_load_in(ctx, input->text, layout, out);
    tsr_layout_release(layout);
    return status;
}

tsr_status inputs_load(tsr_context *ctx, const binding *input, tsr_tensor **out)
{
    if (input->is_rehearsed) return load_as_rehearsed(ctx, input, out);
    if (input->ndim == 0) return tsr_tensor_load(ctx, input->text, out);
    return tsr_tensor_load_split(ctx, input->text, input->ndim, input->parts, out);
}

/* Count the parts of each axis of a grid, and say whether they give each rank a block of its own. */
static bool count_parts(const tsr_tensor *tensor, int ranks, int *parts)
{
    int64_t reached[TSR_MAX_NDIM] = {0}, offset[TSR_MAX_NDIM], extent[TSR_MAX_NDIM], blocks = 1;
    const int ndim = tsr_tensor_ndim(tensor);
    for (int rank = 0; rank < ranks && tsr_layout_block(tsr_tensor_layout(tensor), rank, offset, extent) == TSR_OK;
         rank++)
        for (int axis = 0; axis < ndim; axis++) {
            if (extent[axis] == 0 || offset[axis] < reached[axis]) continue;
            reached[axis] = offset[axis] + extent[axis];
            parts[axis]++;
        }
    for (int axis = 0; axis < ndim; axis++) blocks *= parts[axis];
    return blocks == ranks;
}

static bool is_large(const tsr_tensor *tensor)
{
    int64_t elements = 1;
    for (int axis = 0; axis < tsr_tensor_ndim(tensor); axis++) elements *= tsr_tensor_shape(tensor)[axis];
    return tsr_tensor_ndim(tensor) > 1 && elements >= LEAST_ELEMENTS;
}

static bool bind_input(tsr_context *model, tsr_plan *plan, const binding *input, candidate *out)
{
    tsr_tensor *tensor = NULL;
    const bool ok = inputs_load(model, input, &tensor) == TSR_OK && tsr_plan_bind(plan, input->name, tensor) == TSR_OK;
    if (ok && input->ndim == 0 && is_large(tensor)) {
        out->tensor = tensor;
        count_parts(tensor, tsr_context_ranks(model), out->default_parts);
    } else {
        tsr_tensor_release(tensor);
    }
    return ok;
}

static void rehearse(tsr_context *model, tsr_plan *plan, const options *all, candidate *candidates)
{
    bool has_candidate = false;
    for (int i = 0; i < all->binding_count; i++) {
        const binding *each = &all->bindings[i];
        if (each->kind == BINDING_INPUT && !bind_input(model, plan, each, &candidates[i])) return;
        if (each->kind == BINDING_NUMBER && tsr_plan_set(plan, each->name, each->number) != TSR_OK) return;
        has_candidate |= candidates[i].tensor != NULL;
    }
    for (int i = 0; i < all->binding_count; i++)
        if (all->bindings[i].kind == BINDING_OUTPUT && tsr_plan_keep(plan, all->bindings[i].name) != TSR_OK) return;
    if (!has_candidate || tsr_plan_rehearse(plan) != TSR_OK) return;
    for (int i = 0; i < all->binding_count; i++) {
        int parts[TSR_MAX_NDIM] = {0};
        const tsr_tensor *tensor = candidates[i].tensor;
        if (!tensor || !count_parts(tensor, tsr_context_ranks(model), parts)) continue;
        if (memcmp(parts, candidates[i].default_parts, sizeof parts) == 0) continue;
        binding *input = &all->bindings[i];
        input->is_rehearsed = 1;
        input->ndim = tsr_tensor_ndim(tensor);
        memcpy(input->parts, parts, sizeof parts);
        memcpy(input->shape, tsr_tensor_shape(tensor), (size_t)input->ndim * sizeof *input->shape);
    }
}

static void choose_on_model(int ranks, const options *all, const char *text, size_t length)
{
    tsr_context *model = NULL;
    tsr_plan *plan = NULL;
    candidate *candidates = calloc((size_t)all->binding_count, sizeof *candidates);
    if (candidates && tsr_context_create_model(ranks, &all->context, &model) == TSR_OK &&
        tsr_plan_parse(model, text, length, NULL, &plan) == TSR_OK)
        rehearse(model, plan, all, candidates);
    for (int i = 0; candidates && i < all->binding_count; i++) tsr_tensor_release(candidates[i].tensor);
    free(candidates);
    tsr_plan_release(plan);
    tsr_context_release(model);
}

void inputs_choose_layouts(MPI_Comm comm, int ranks, const options *all, const char *text, size_t length)
{
    binding *end = all->bindings + all->binding_count;
    bool has_choice = false;
    for (const binding *each = all->bindings; each < end; each++)
        has_choice |= each->kind == BINDING_INPUT && each->ndim == 0;
    if (!has_choice || ranks == 1) return;
    int rank;
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) choose_on_model(ranks, all, text, length);
    for (binding *each = all->bindings; each < end; each++) {
        if (each->kind != BINDING_INPUT) continue;
        MPI_Bcast(&each->ndim, 1, MPI_INT, 0, comm);
        MPI_Bcast(each->parts, TSR_MAX_NDIM, MPI_INT, 0, comm);
        MPI_Bcast(&each->is_rehearsed, 1, MPI_INT, 0, comm);
        MPI_Bcast(each->shape, TSR_MAX_NDIM, MPI_INT64_T, 0, comm);
    }
}
