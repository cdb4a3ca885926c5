/* One rank's steps for the stages of a transform. The fields of one method go through each exchange together. */
#include "dist/ops/fft/fft.h"
#include "dist/planner/library.h"
#include "dist/planner/phases.h"

struct group {
    tsr_planner *planner;
    const tsr_statement *statement;
    const tsr_fft *fft;
    const tsr_fft_method *method;
    tsr_dtype spectrum_dtype, result_dtype;
    int count;
    tsr_term *loads[TSR_FFT_MOST_FIELDS]; /* They read each field as the stages so far have left it. */
    int results[TSR_FFT_MOST_FIELDS];
};

static bool is_last(const struct group *group, const tsr_fft_stage *stage)
{
    return stage == &group->method->stages[group->method->stage_count - 1];
}

static bool has_real_axis(const struct group *group, const tsr_fft_stage *stage)
{
    return tsr_transform_is_real(group->fft->kind) && stage->axes >> (stage->whole.before->shape.ndim - 1) & 1;
}

static bool ends_real(const struct group *group, const tsr_fft_stage *stage)
{
    return group->fft->kind == TSR_TRANSFORM_TO_REAL && is_last(group, stage);
}

static tsr_term *load_whole(tsr_planner *planner, int value)
{
    const tsr_view whole = tsr_view_whole(&planner->script.values.at[value].shape);
    return tsr_term_load(&planner->script, value, &whole);
}

/* Start to copy each load to its value, with one message for each peer. The values have one layout. */
static tsr_lowering *begin_copies(tsr_planner *planner, int count, tsr_term *const *loads, const int *values)
{
    tsr_script *script = &planner->script;
    const tsr_view whole = tsr_view_whole(&script->values.at[values[0]].shape);
    tsr_statement *copy = tsr_statement_store(script, values[0], &whole, loads[0]);
    for (int i = 1; i < count; i++)
        (void)TSR_PUSH(script->arena, copy->effects, (tsr_effect){loads[i], values[i], .view = whole});
    tsr_statement_refresh(script, copy);
    copy->placement = planner->placed.at[values[0]].layout;
    return tsr_lower_begin(planner, copy);
}

/* Do a stage's axes on this rank's block. One that ends in real numbers may overwrite `spare`. */
static void transform_block(const struct group *group, const tsr_fft_stage *stage, int from, int spare, int to)
{
    tsr_planner *planner = group->planner;
    const tsr_fft *fft = group->fft;
    const tsr_layout *layout = planner->placed.at[ends_real(group, stage) ? to : from].layout;
    tsr_box block;
    if (!tsr_layout_box(layout, planner->rank, &block)) return;
    const tsr_transform transform = {has_real_axis(group, stage) ? fft->kind : tsr_transform_direction(fft->kind),
                                     group->spectrum_dtype,
                                     tsr_box_shape(&block),
                                     stage->axes,
                                     .scale = is_last(group, stage) ? fft->scale : 1,
                                     .from = tsr_planner_buffer_of(planner, from),
                                     .to = tsr_planner_buffer_of(planner, to),
                                     .spare = ends_real(group, stage) ? tsr_planner_buffer_of(planner, spare) : -1,
                                     .is_replica = layout->copies > 1};
    const tsr_buffer_use uses[] = {
        {transform.from, .reads = true}, {transform.to, .writes = true}, {.buffer = transform.spare}};
    tsr_planner_routine(planner, TSR_ROUTINE_TRANSFORM, &transform, sizeof transform, 3, uses);
}

static bool is_dense_in(const struct group *group, int field, const tsr_layout *layout)
{
    const tsr_piece *piece = group->loads[field]->pieces;
    const tsr_placed *placed = &group->planner->placed.at[piece->value];
    return placed->layout == layout && !placed->storage && tsr_view_is_whole(&piece->view, &layout->shape);
}

/* A value for a field in `layout` that may be overwritten. It is the operand itself if nothing else needs that. */
static int workplace(const struct group *group, int field, const tsr_layout *layout)
{
    const tsr_term *load = group->loads[field];
    if (is_dense_in(group, field, layout) &&
        tsr_planner_may_overwrite(group->planner, group->statement, load->pieces->value))
        return load->pieces->value;
    return tsr_planner_value(group->planner, load->dtype, layout);
}

/* The notes that each slice of a streamed stage returns to. `fetch` is -1 if the fields are already in place. */
struct lines {
    int fetch, transform;
};

/* Steps and bytes go to the last note, so another is exchanged with it for a while, and then exchanged back. */
static void exchange_with_last(tsr_planner *planner, int note)
{
    tsr_note *last = &planner->notes.at[planner->notes.count - 1];
    const tsr_note kept = *last;
    *last = planner->notes.at[note];
    planner->notes.at[note] = kept;
}

static int note_exchange(tsr_planner *planner, const tsr_layout *layout)
{
    tsr_planner_note(planner, "exchange to %s", planner->writes_notes ? tsr_layout_text(layout).text : "");
    return planner->notes.count - 1;
}

static int note_transform(const struct group *group, const tsr_fft_stage *stage)
{
    tsr_description axes = {0};
    tsr_describe_axes(stage->axes, &axes);
    const tsr_label slices = tsr_label_of(", in %d slices", stage->slice_count);
    tsr_planner_note(group->planner, "transform %d field%s%s%s", group->count, group->count > 1 ? "s" : "",
                     axes.parameters.text, stage->slice_count > 1 ? slices.text : "");
    return group->planner->notes.count - 1;
}

/* Fetch and transform one slice of each field, into `transformed`. */
static void transform_slice(const struct group *group, const tsr_fft_stage *stage, const tsr_fft_sides *slice,
                            const struct lines *lines, const int *transformed)
{
    tsr_planner *planner = group->planner;
    int from[TSR_FFT_MOST_FIELDS], spare[TSR_FFT_MOST_FIELDS], fetched[TSR_FFT_MOST_FIELDS], fetch_count = 0;
    tsr_term *loads[TSR_FFT_MOST_FIELDS];
    for (int field = 0; field < group->count; field++) {
        tsr_term *load = group->loads[field];
        spare[field] = has_real_axis(group, stage) ? workplace(group, field, slice->before) : transformed[field];
        if (is_dense_in(group, field, slice->before)) {
            from[field] = load->pieces->value;
        } else {
            loads[fetch_count] = load;
            from[field] = fetched[fetch_count++] = spare[field];
        }
    }
    const int fetch_note = lines->fetch >= 0 ? lines->fetch : lines->transform;
    exchange_with_last(planner, fetch_note);
    if (fetch_count > 0) tsr_lower_end(planner, begin_copies(planner, fetch_count, loads, fetched));
    exchange_with_last(planner, fetch_note);
    exchange_with_last(planner, lines->transform);
    for (int field = 0; field < group->count; field++)
        transform_block(group, stage, from[field], spare[field], transformed[field]);
    exchange_with_last(planner, lines->transform);
}

/* A slice's messages travel while the next slice is transformed. */
static void stream(const struct group *group, const tsr_fft_stage *stage, const int *destinations)
{
    tsr_planner *planner = group->planner;
    const bool is_in_place = stage == group->method->stages && stage->whole.before == group->method->start;
    struct lines lines = {.fetch = is_in_place ? -1 : note_exchange(planner, stage->whole.before)};
    lines.transform = note_transform(group, stage);
    if (!is_last(group, stage)) note_exchange(planner, stage[1].whole.before);
    if (is_last(group, stage) && stage->slice_count == 1) {
        transform_slice(group, stage, &stage->whole, &lines, destinations);
        return;
    }
    const tsr_dtype dtype = is_last(group, stage) ? group->result_dtype : group->spectrum_dtype;
    tsr_lowering *delivery = NULL;
    for (const tsr_fft_sides *slice = stage->slices; slice < stage->slices + stage->slice_count; slice++) {
        int transformed[TSR_FFT_MOST_FIELDS] = {0};
        tsr_term *loads[TSR_FFT_MOST_FIELDS] = {0};
        for (int field = 0; field < group->count; field++) {
            transformed[field] = tsr_planner_value(planner, dtype, slice->after);
            loads[field] = load_whole(planner, transformed[field]);
        }
        transform_slice(group, stage, slice, &lines, transformed);
        if (delivery) tsr_lower_end(planner, delivery);
        delivery = begin_copies(planner, group->count, loads, destinations);
    }
    tsr_lower_end(planner, delivery);
}

static void start_in_place(struct group *group)
{
    const tsr_fft_stage *stage = group->method->stages;
    int blocks[TSR_FFT_MOST_FIELDS] = {0};
    for (int field = 0; field < group->count; field++) blocks[field] = workplace(group, field, stage->whole.before);
    transform_slice(group, stage, &stage->whole, &(struct lines){-1, note_transform(group, stage)}, blocks);
    for (int field = 0; field < group->count; field++) group->loads[field] = load_whole(group->planner, blocks[field]);
}

static void lower_group(struct group *group)
{
    tsr_planner *planner = group->planner;
    if (group->method->first_streamed > 0) start_in_place(group);
    for (int number = group->method->first_streamed; number < group->method->stage_count; number += 2) {
        const tsr_fft_stage *streamed = &group->method->stages[number], *next = streamed + 1;
        if (is_last(group, streamed)) {
            stream(group, streamed, group->results);
            return;
        }
        const bool works_in_result = is_last(group, next) && !ends_real(group, next);
        int blocks[TSR_FFT_MOST_FIELDS] = {0};
        for (int field = 0; field < group->count; field++)
            blocks[field] = works_in_result ? group->results[field]
                                            : tsr_planner_value(planner, group->spectrum_dtype, next->whole.before);
        stream(group, streamed, blocks);
        note_transform(group, next);
        for (int field = 0; field < group->count; field++) {
            const int block = blocks[field];
            transform_block(group, next, block, block, is_last(group, next) ? group->results[field] : block);
            group->loads[field] = load_whole(planner, block);
        }
    }
}

void tsr_fft_lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_fft_method *const *methods = statement->choice;
    const tsr_fft *fft = statement->node->parameters;
    const tsr_dtype result_dtype = planner->script.values.at[statement->effects.at[0].value].dtype;
    const tsr_dtype spectrum_dtype = fft->kind == TSR_TRANSFORM_TO_REAL ? statement->terms.at[0]->dtype : result_dtype;
    uint32_t done = 0;
    for (int first = 0; first < statement->effects.count; first++) {
        if (done >> first & 1) continue;
        struct group group = {planner, statement, fft, methods[first], spectrum_dtype, .result_dtype = result_dtype};
        for (int field = first; field < statement->effects.count; field++) {
            if (methods[field] != group.method) continue;
            done |= 1U << field;
            group.loads[group.count] = statement->terms.at[field];
            group.results[group.count++] = statement->effects.at[field].value;
        }
        lower_group(&group);
    }
}
