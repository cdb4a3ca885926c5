/* Writing the kernel of a stencil. In its text, positions count from the domain's corner. The tile spans loA to hiA on
 * axis A, and a thread's first point is at atA, which is placeA in the tile's plane. Variable fF_G_P is field F at age
 * G and point P. */
#include "kernels/gpu/stencil.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/gpu/parts.h"

typedef struct writer {
    tsr_text *text;
    const tsr_stencil *stencil;
    const tsr_stencil_groups *groups;
    int points;
    const char *index_type;
    /* These say what is being written. */
    const tsr_stage *stage;
    int lag, point;
} writer;

static const char *type_of(const writer *out, int field)
{
    return tsr_dtype_name(out->stencil->fields[field].dtype);
}

/* How far a point lies from the thread's first along an axis across the sweep. */
static int distance_of(const writer *out, int point, int axis)
{
    const int width = out->groups->points[2];
    return axis == 2 ? point % width : axis == 1 ? point / width : 0;
}

static tsr_label position_text(const writer *out, int axis)
{
    if (axis == out->groups->axis) return tsr_label_of("(turn - %d)", out->lag);
    return tsr_label_of("(at%d + %d)", axis, distance_of(out, out->point, axis));
}

/* Open a block in which `inside` says whether the point is in a box, and `first` holds. A side that `assumed` has no
 * further out is not tested. */
static void open_test(const writer *out, const char *first, const tsr_region *box, const tsr_region *assumed)
{
    tsr_text_add(out->text, "{\nconst bool inside = %s", first);
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        const tsr_label position = position_text(out, axis);
        const int64_t corner = out->stencil->domain.lo[axis];
        if (!assumed || box->lo[axis] > assumed->lo[axis])
            tsr_text_add(out->text, " & (%s >= %" PRId64 ")", position.text, box->lo[axis] - corner);
        if (!assumed || box->hi[axis] < assumed->hi[axis])
            tsr_text_add(out->text, " & (%s < %" PRId64 ")", position.text, box->hi[axis] - corner);
    }
    tsr_text_add(out->text, ";\n");
}

static void write_pointer(const writer *out, const char *type, int buffer, int64_t offset)
{
    const int number = tsr_stencil_buffer(out->groups, buffer);
    tsr_text_add(out->text, "(TSR_GLOBAL tsr_%s *)(b%d + given.offset[%d]) + ((tsr_int64)%" PRId64, type, number,
                 number, offset);
}

static int64_t offset_at_corner(const writer *out, const tsr_patch *patch)
{
    int64_t offset = patch->offset;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) offset += out->stencil->domain.lo[axis] * patch->stride[axis];
    return offset;
}

static void write_address(const writer *out, int field, const tsr_patch *patch)
{
    write_pointer(out, type_of(out, field), patch->buffer, offset_at_corner(out, patch));
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        tsr_text_add(out->text, " + (tsr_int64)%s * %" PRId64, position_text(out, axis).text, patch->stride[axis]);
    tsr_text_add(out->text, ")");
}

/* Positions outside the tile's plane wrap round. What is computed from them is wrong, but nothing needs it. */
static void write_shared(const writer *out, int plane, const int *shift)
{
    const tsr_stencil_groups *groups = out->groups;
    tsr_text_add(out->text, "plane%d", plane);
    for (int axis = groups->axis + 1; axis < TSR_GRID_NDIM; axis++) {
        const int distance = distance_of(out, out->point, axis) + shift[axis];
        const bool is_own = distance >= 0 && distance < groups->points[axis];
        tsr_text_add(out->text, "[(place%d + %d) & %d]", axis, distance,
                     is_own ? -1 : groups->threads[axis] * groups->points[axis] - 1);
    }
}

static void write_operand(tsr_text *text, const tsr_code *line, const void *context)
{
    const writer *out = context;
    const tsr_stencil_groups *groups = out->groups;
    if (line->kind == TSR_CODE_SCALAR) {
        const tsr_kernel scalars = tsr_stencil_scalars(out->stencil, groups);
        tsr_part_scalar(text, &scalars, &scalars.code[out->stage->first_scalar + line->slot]);
        return;
    }
    const tsr_field_access *slot = &out->stage->slots[line->slot];
    if (slot->field < 0) {
        tsr_text_add(text, "*(");
        write_pointer(out, tsr_dtype_name(line->dtype), slot->buffer, slot->offset);
        tsr_text_add(text, "))");
        return;
    }
    const int age = out->lag - slot->shift[groups->axis];
    int point = 0;
    for (int axis = groups->axis + 1; axis < TSR_GRID_NDIM && point >= 0; axis++) {
        const int distance = distance_of(out, out->point, axis) + slot->shift[axis];
        point = distance >= 0 && distance < groups->points[axis] ? point * groups->points[axis] + distance : -1;
    }
    if (point >= 0)
        tsr_text_add(text, "f%d_%d_%d", slot->field, age, point);
    else
        write_shared(out, tsr_stencil_plane(groups, slot->field, age), slot->shift);
}

static void write_tile(const writer *out)
{
    const tsr_stencil_groups *groups = out->groups;
    const char *type = out->index_type;
    int64_t faster_tiles = 1;
    for (int axis = TSR_GRID_NDIM - 1, faster_threads = 1; axis >= 0; faster_threads *= groups->threads[axis--]) {
        const int64_t length = tsr_region_extent(&out->stencil->domain, axis), extent = groups->extent[axis];
        tsr_text_add(out->text,
                     "const %s lo%d = (%s)(TSR_GROUP / %" PRId64 " %% %" PRId64 ") * %" PRId64 ";\n"
                     "const %s hi%d = lo%d < %" PRId64 " ? lo%d + %" PRId64 " : %" PRId64 ";\n",
                     type, axis, type, faster_tiles, groups->tiles[axis], extent, type, axis, axis, length - extent,
                     axis, extent, length);
        tsr_text_add(out->text,
                     "const int place%d = thread / %d %% %d * %d;\nconst %s at%d = lo%d + place%d + %" PRId64 ";\n",
                     axis, faster_threads, groups->threads[axis], groups->points[axis], type, axis, axis, axis,
                     out->stencil->margin.lo[axis]);
        faster_tiles *= groups->tiles[axis];
    }
}

static const char *stride_type(const writer *out, int number)
{
    const tsr_field *field = &out->stencil->fields[number];
    for (int i = 0; i < field->input_count; i++)
        if (llabs(field->inputs[i].stride[out->groups->axis]) > INT32_MAX / TSR_MAX_ELEMENT_BYTES) return "tsr_int64";
    return "int";
}

/* A row has an input's buffer and its offset, and then for each axis its bounds and its stride. They count bytes. */
static void declare_inputs(const writer *out, int number)
{
    const tsr_field *field = &out->stencil->fields[number];
    const int64_t size = (int64_t)tsr_dtype_size(field->dtype), *corner = out->stencil->domain.lo;
    tsr_text_add(out->text, "TSR_TABLE tsr_int64 inputs%d[][%d] = {\n", number, 2 + 3 * TSR_GRID_NDIM);
    for (const tsr_patch *input = field->inputs; input < field->inputs + field->input_count; input++) {
        tsr_text_add(out->text, "{%d, %" PRId64, tsr_stencil_buffer(out->groups, input->buffer),
                     offset_at_corner(out, input) * size);
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
            tsr_text_add(out->text, ", %" PRId64 ", %" PRId64 ", %" PRId64, input->box.lo[axis] - corner[axis],
                         input->box.hi[axis] - corner[axis], input->stride[axis] * size);
        tsr_text_add(out->text, "},\n");
    }
    tsr_text_add(out->text, "};\n%s change%d = at%d;\n", out->index_type, number, out->groups->axis);
}

static void declare_fields(const writer *out)
{
    const tsr_stencil_groups *groups = out->groups;
    for (int field = 0; field < out->stencil->field_count; field++)
        if (out->stencil->fields[field].input_count > 0) declare_inputs(out, field);
    for (int plane = 0; plane < groups->plane_count; plane++) {
        tsr_text_add(out->text, "TSR_SHARED tsr_%s plane%d", type_of(out, groups->planes[plane].field), plane);
        for (int axis = groups->axis + 1; axis < TSR_GRID_NDIM; axis++)
            tsr_text_add(out->text, "[%d]", groups->threads[axis] * groups->points[axis]);
        tsr_text_add(out->text, ";\n");
    }
    for (int field = 0; field < out->stencil->field_count; field++)
        for (int point = 0; point < out->points; point++) {
            for (int age = groups->sweep.newest[field]; age <= groups->sweep.oldest[field]; age++)
                tsr_text_add(out->text, "tsr_%s f%d_%d_%d = {0};\n", type_of(out, field), field, age, point);
            if (out->stencil->fields[field].input_count > 0)
                tsr_text_add(out->text, "TSR_GLOBAL const char *input%d_%d = 0;\n%s stride%d_%d = 0;\n", field, point,
                             stride_type(out, field), field, point);
        }
}

/* Point at the inputs that the thread's points have in this turn, and find the next turn in which any starts or ends.
 * Written out for each input, this would keep many registers from the rest. */
static void write_search(writer *out, int number)
{
    const int sweep = out->groups->axis;
    tsr_text_add(out->text, "change%d = hi%d + %d;\n", number, sweep, out->groups->sweep.longest_lag);
    for (int point = 0; point < out->points; point++) tsr_text_add(out->text, "input%d_%d = 0;\n", number, point);
    tsr_text_add(out->text, "#pragma unroll 1\nfor (int i = 0; i < %d; i++) {\n#define ROW(word) inputs%d[i][word]\n",
                 out->stencil->fields[number].input_count, number);
    tsr_text_add(out->text,
                 "const tsr_int64 next = ROW(%d) > turn ? ROW(%d) : ROW(%d);\nif (next > turn && next < change%d) "
                 "change%d = next;\nif (ROW(%d) > turn || next <= turn) continue;\n",
                 2 + 3 * sweep, 2 + 3 * sweep, 3 + 3 * sweep, number, number, 2 + 3 * sweep);
    tsr_text_add(out->text, "TSR_GLOBAL const char *const start = ROW(1) + (");
    for (int i = 0; i < out->groups->buffer_count; i++)
        tsr_text_add(out->text, "ROW(0) == %d ? b%d + given.offset[%d] : ", i, i, i);
    tsr_text_add(out->text, "b0);\n");
    out->lag = 0;
    for (out->point = 0; out->point < out->points; out->point++) {
        tsr_label inside = {"1"}, address = {"start"};
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
            const tsr_label position = position_text(out, axis);
            inside = tsr_label_of("%s && %s >= ROW(%d) && %s < ROW(%d)", inside.text, position.text, 2 + 3 * axis,
                                  position.text, 3 + 3 * axis);
            address = tsr_label_of("%s + %s * ROW(%d)", address.text, position.text, 4 + 3 * axis);
        }
        tsr_text_add(out->text, "if (%s) {\ninput%d_%d = %s;\nstride%d_%d = ROW(%d);\n}\n", inside.text, number,
                     out->point, address.text, number, out->point, 4 + 3 * sweep);
    }
    tsr_text_add(out->text, "#undef ROW\n}\n");
}

static void write_inputs(writer *out, int number)
{
    tsr_text_add(out->text, "if (turn == change%d) {\n", number);
    write_search(out, number);
    tsr_text_add(out->text, "}\n");
    for (int point = 0; point < out->points; point++) {
        const tsr_label input = tsr_label_of("input%d_%d", number, point),
                        stride = tsr_label_of("stride%d_%d", number, point);
        tsr_text_add(out->text, "if (%s) {\nf%d_0_%d = *(TSR_GLOBAL const tsr_%s *)%s;\n", input.text, number, point,
                     type_of(out, number), input.text);
        tsr_text_add(out->text, "%s += %s;\n}\n", input.text, stride.text);
    }
}

static void write_sharing(writer *out)
{
    const tsr_stencil_groups *groups = out->groups;
    tsr_text_add(out->text, "TSR_BARRIER();\n");
    for (int plane = 0; plane < groups->plane_count; plane++)
        for (out->point = 0; out->point < out->points; out->point++) {
            write_shared(out, plane, (int[TSR_GRID_NDIM]){0});
            tsr_text_add(out->text, " = f%d_%d_%d;\n", groups->planes[plane].field, groups->planes[plane].age,
                         out->point);
        }
    tsr_text_add(out->text, "TSR_BARRIER();\n");
}

/* Beyond its margin a stage may write what it likes, unless it reads there itself. A grid of one axis has one plane,
 * which would be computed in every turn. */
static void write_stage(writer *out, int number)
{
    const tsr_stage *stage = out->stage = &out->stencil->stages[number];
    const tsr_region reach = tsr_region_widened(out->stencil->domain, &stage->margin);
    const bool tests_all = out->stencil->ndim == 1 ||
                           tsr_shifts_own_field(stage->slots, tsr_stage_load_count(stage), stage->kernel.slot_count);
    /* With no branches between the large stages, the compiler can interleave them. */
    const bool is_rare = out->stencil->ndim == 1 || 4 * tsr_region_count(&stage->box) < tsr_region_count(&reach);
    out->lag = out->groups->sweep.lag[number];
    for (out->point = 0; out->point < out->points; out->point++) {
        open_test(out, "1", &stage->box, tests_all ? NULL : &reach);
        tsr_text_add(out->text, "if (%s) {\n", is_rare ? "inside" : "1");
        tsr_source_values(out->text, &stage->kernel, write_operand, out);
        TSR_EACH_LINE(line, &stage->kernel, TSR_CODE_STORE)
        {
            const tsr_label stored = tsr_label_of("f%d_%d_%d", stage->slots[line->slot].field, out->lag, out->point);
            tsr_text_add(out->text, "%s = inside ? v%d : %s;\n", stored.text, line->argument[0], stored.text);
        }
        tsr_text_add(out->text, "}\n}\n");
    }
}

static void write_output(writer *out, int field, const tsr_patch *output)
{
    out->lag = out->groups->sweep.output_lag[field];
    for (out->point = 0; out->point < out->points; out->point++) {
        tsr_label in_tile = {"1"};
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
            const tsr_label position = position_text(out, axis);
            in_tile =
                tsr_label_of("%s & (%s >= lo%d) & (%s < hi%d)", in_tile.text, position.text, axis, position.text, axis);
        }
        open_test(out, in_tile.text, &output->box, &out->stencil->domain);
        tsr_text_add(out->text, "if (inside) *(");
        write_address(out, field, output);
        tsr_text_add(out->text, ") = f%d_%d_%d;\n}\n", field, out->lag, out->point);
    }
}

static void write_ageing(const writer *out, int field)
{
    const tsr_sweep *sweep = &out->groups->sweep;
    for (int age = sweep->oldest[field]; age > sweep->newest[field]; age--)
        for (int point = 0; point < out->points; point++)
            tsr_text_add(out->text, "f%d_%d_%d = f%d_%d_%d;\n", field, age, point, field, age - 1, point);
}

void tsr_device_stencil(tsr_text *text, const tsr_stencil *stencil, const tsr_stencil_groups *groups)
{
    writer out = {text, stencil, groups, groups->points[1] * groups->points[2], .index_type = "int"};
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        if (tsr_region_extent(&stencil->domain, axis) > INT32_MAX / 2) out.index_type = "tsr_int64";
    const tsr_kernel scalars = tsr_stencil_scalars(stencil, groups);
    const tsr_label opening =
        tsr_label_of("TSR_CROWDED(%d, %d)", groups->threads[1] * groups->threads[2], groups->resident);
    tsr_part_heading_as(text, &scalars, groups->buffer_count, opening.text);
    write_tile(&out);
    declare_fields(&out);
    tsr_text_add(text, "#pragma unroll %d\nfor (%s turn = at%d; turn < hi%d + %d; turn++) {\n", groups->unroll,
                 out.index_type, groups->axis, groups->axis, groups->sweep.longest_lag);
    for (int field = 0; field < stencil->field_count; field++)
        if (stencil->fields[field].input_count > 0) write_inputs(&out, field);
    write_sharing(&out);
    for (int stage = 0; stage < stencil->stage_count; stage++) write_stage(&out, stage);
    for (int field = 0; field < stencil->field_count; field++) {
        for (int i = 0; i < stencil->fields[field].output_count; i++)
            write_output(&out, field, &stencil->fields[field].outputs[i]);
        write_ageing(&out, field);
    }
    tsr_text_add(text, "}\n}\n");
}
