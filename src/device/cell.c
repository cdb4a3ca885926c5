#include "src/device/cell.h"

#include <stdlib.h>

/* The slot whose strides order the loops: the first store, or else the load that moves along the most of them. Of
 * such loads, one that is dense along some loop comes first. */
static const tsr_address *leading_address(const tsr_kernel *kernel, const int *axes, int count,
                                          const tsr_address *const *addresses)
{
    const tsr_address *best = addresses[0];
    int most = -1;
    for (int i = 0; i < kernel->code_count; i++) {
        const tsr_code *code = &kernel->code[i];
        if (code->kind == TSR_CODE_STORE) return addresses[code->slot];
        if (code->kind != TSR_CODE_LOAD) continue;
        int moving = 0;
        bool is_dense = false;
        for (int loop = 0; loop < count; loop++) {
            const int64_t stride = addresses[code->slot]->stride[axes[loop]];
            moving += stride != 0;
            is_dense |= stride == 1;
        }
        if (2 * moving + is_dense > most) {
            most = 2 * moving + is_dense;
            best = addresses[code->slot];
        }
    }
    return best;
}

static int64_t reach(const tsr_address *address, int axis)
{
    return address->stride[axis] ? llabs(address->stride[axis]) : INT64_MAX;
}

static void sort_outermost_first(int *axes, int count, const tsr_address *leading)
{
    for (int i = 1; i < count; i++) {
        const int axis = axes[i];
        int at = i;
        for (; at > 0 && reach(leading, axes[at - 1]) < reach(leading, axis); at--) axes[at] = axes[at - 1];
        axes[at] = axis;
    }
}

static bool continues(int outer, int inner, int64_t inner_extent, int slots, const tsr_address *const *addresses)
{
    for (int slot = 0; slot < slots; slot++)
        if (addresses[slot]->stride[outer] != addresses[slot]->stride[inner] * inner_extent) return false;
    return true;
}

tsr_cell tsr_cell_make(tsr_arena *arena, const tsr_kernel *kernel, int ndim, const int64_t *lo, const int64_t *hi,
                       uint32_t folded, const tsr_address *const *addresses)
{
    int axes[TSR_MAX_LOOPS];
    int count = 0;
    for (int axis = 0; axis < ndim; axis++)
        if (hi[axis] - lo[axis] > 1) axes[count++] = axis;
    sort_outermost_first(axes, count, leading_address(kernel, axes, count, addresses));

    tsr_cell cell = {.extent = TSR_NEW(arena, int64_t, count + 1)};
    int loops = 0; /* From here on, `axes` collects the innermost axis of each joined loop. */
    for (int i = 0; i < count; i++) {
        const int axis = axes[i];
        const int64_t extent = hi[axis] - lo[axis];
        const uint32_t is_folded = folded >> axis & 1;
        if (loops == 0 || (folded >> axes[loops - 1] & 1) != is_folded ||
            !continues(axes[loops - 1], axis, extent, kernel->slot_count, addresses)) {
            cell.folded |= is_folded << loops;
            cell.extent[loops++] = 1;
        }
        cell.extent[loops - 1] *= extent;
        axes[loops - 1] = axis;
    }
    cell.loop_count = loops ? loops : 1;
    if (loops == 0) {
        cell.extent[0] = 1;
        cell.folded = folded != 0;
    }

    cell.access = TSR_NEW(arena, tsr_access, kernel->slot_count);
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        const tsr_address *address = addresses[slot];
        tsr_access *access = &cell.access[slot];
        *access = (tsr_access){address->buffer, address->offset, TSR_NEW(arena, int64_t, cell.loop_count)};
        for (int axis = 0; axis < ndim; axis++) access->offset += lo[axis] * address->stride[axis];
        for (int loop = 0; loop < loops; loop++) access->stride[loop] = address->stride[axes[loop]];
    }
    return cell;
}

tsr_kernel tsr_kernel_copy(tsr_arena *arena, tsr_dtype dtype, bool adds)
{
    const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = dtype},
                             {adds ? TSR_CODE_LOAD : TSR_CODE_STORE, .dtype = dtype, .slot = 1},
                             {TSR_CODE_APPLY, TSR_OP_ADD, dtype, .argument = {1, 0}},
                             {TSR_CODE_STORE, .dtype = dtype, .slot = 2, .argument = {2}}};
    return (tsr_kernel){adds ? 4 : 2, adds ? 3 : 2, 0, tsr_arena_copy(arena, code, sizeof code)};
}
