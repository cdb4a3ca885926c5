/* Copies that stand for what NumPy would give as views. A write to one member of an alias set makes the others stale,
 * and a stale one is refused when it is read.
 *
 * What the caller does with a source between calls is known only rank by rank. So the ranks combine it before they use
 * a copy that was made in an earlier call, and before they write to a copy whose source the caller may be looking at.
 */
#include "src/array/tracer.h"

enum { IS_WATCHED = 1, HAS_CHANGED = 2, COPY_IS_STALE = 4, OVERLAPS = 8, HIDES_WRITES = 16 };

static unsigned combine_flags(tsr_tracer *tracer, unsigned bits)
{
    tsr_require_runner(tracer, tracer->runner.combine_flags(tracer->runner.self, &bits));
    return bits;
}

static tsr_store *source_store(const tsr_alias_set *set)
{
    return set->source ? set->source->store : set->store;
}

static void list_outside(tsr_tracer *tracer, tsr_alias_set *set)
{
    if (set->has_outside) return;
    set->has_outside = true;
    set->next = tracer->outside_sets;
    tracer->outside_sets = set;
    tracer->listings++;
}

static void drop_store(tsr_tracer *tracer, tsr_alias_set *set)
{
    if (set->store) tracer->runner.release(set->store);
    set->store = NULL;
}

static void unlist_outside(tsr_tracer *tracer, tsr_alias_set *set)
{
    if (!set->has_outside) return;
    tsr_alias_set **link = &tracer->outside_sets;
    while (*link != set) link = &(*link)->next;
    *link = set->next;
    set->has_outside = false;
    drop_store(tracer, set);
}

static void create_set(tsr_tracer *tracer, tsr_array_buffer *source)
{
    tsr_alias_set *set = tsr_trace_take_record(tracer);
    *set = (tsr_alias_set){.members = 1, .source = source};
    source->aliases = set;
    source->writes_seen = 0;
    if (source->external) list_outside(tracer, set);
}

void tsr_sharing_join(tsr_tracer *tracer, const tsr_object *source, tsr_object *copy)
{
    if (source->scalar || copy->scalar) return;
    copy->read_only = source->read_only;
    if (tsr_shape_count(&copy->view->shape) == 0) return;
    tsr_array_buffer *buffer = source->buffer;
    if (!buffer->aliases) create_set(tracer, buffer);
    buffer->aliases->members++;
    copy->buffer->aliases = buffer->aliases;
    copy->buffer->writes_seen = buffer->writes_seen;
    copy->buffer->checked_in = tracer->calls;
}

void tsr_sharing_release_store(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    tsr_alias_set *set = buffer->aliases;
    tsr_store *store = buffer->store;
    buffer->store = NULL;
    const bool is_source = set && set->source == buffer;
    if (is_source) set->source = NULL;
    if (is_source && set->has_outside && tracer->runner.inspect(store).is_watched)
        set->store = store;
    else if (store)
        tracer->runner.release(store);
}

void tsr_sharing_leave(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    tsr_alias_set *set = buffer->aliases;
    buffer->aliases = NULL;
    buffer->compared_at = 0;
    buffer->overlaps_source = false;
    if (!set) return;
    if (set->source == buffer) set->source = NULL;
    if (--set->members > 0) return;
    unlist_outside(tracer, set);
    tsr_trace_return_record(tracer, set);
}

void tsr_sharing_begin_call(tsr_tracer *tracer, bool is_run)
{
    tracer->calls++;
    for (tsr_alias_set *set = tracer->outside_sets; set; set = set->next) {
        if (!source_store(set)) continue;
        const tsr_store_state state = tracer->runner.inspect(source_store(set));
        const bool may_have_changed = is_run && state.hides_writes;
        if (may_have_changed || state.writes != set->store_writes) set->changed_in = tracer->calls;
        if (!state.is_watched) drop_store(tracer, set);
    }
}

void tsr_sharing_end_call(tsr_tracer *tracer)
{
    for (tsr_alias_set *set = tracer->outside_sets; set; set = set->next)
        if (source_store(set)) set->store_writes = tracer->runner.inspect(source_store(set)).writes;
}

static bool has_seen_all_writes(const tsr_array_buffer *buffer)
{
    return !buffer->aliases || buffer->writes_seen == buffer->aliases->writes;
}

void tsr_sharing_dissolve(tsr_tracer *tracer, const tsr_object *object)
{
    for (int i = 0; tsr_has_items(object) && i < object->count; i++) tsr_sharing_dissolve(tracer, &object->items[i]);
    const tsr_alias_set *set = object->kind == TSR_OBJECT_TENSOR ? object->buffer->aliases : NULL;
    if (set && set->members == 1 && set->source && has_seen_all_writes(set->source))
        tsr_sharing_leave(tracer, set->source);
}

static bool is_copy_of_outside(const tsr_array_buffer *buffer)
{
    return buffer->aliases && buffer->aliases->has_outside && buffer->aliases->source != buffer;
}

/* Refuse a copy whose source the caller has changed, and give what any rank knows of that source. */
static unsigned consult_ranks(tsr_tracer *tracer, tsr_array_buffer *copy)
{
    tsr_alias_set *set = copy->aliases;
    const tsr_store *store = source_store(set);
    const tsr_store_state state = store ? tracer->runner.inspect(store) : (tsr_store_state){0};
    unsigned own = (state.is_watched ? IS_WATCHED : 0) | (state.hides_writes ? HIDES_WRITES : 0);
    if (set->changed_in > 0) own |= HAS_CHANGED;
    if (set->changed_in > copy->checked_in) own |= COPY_IS_STALE;
    tsr_replay_cancel(tracer);
    const unsigned any = combine_flags(tracer, own);
    if (any & COPY_IS_STALE)
        tsr_refuse(
            tracer, TSR_ERR_PROGRAM,
            "this value is a reshape, real or imag from an earlier run, of a tensor that may have changed since; "
            "make it again in each run and under a name of its own, or copy() it");
    copy->checked_in = tracer->calls;
    if (!any) unlist_outside(tracer, set);
    return any;
}

void tsr_sharing_check_output(tsr_tracer *tracer, const tsr_array_buffer *buffer)
{
    if (!has_seen_all_writes(buffer))
        tsr_refuse(tracer, TSR_ERR_PROGRAM,
                   "this value depends on whether a reshape, real or imag shares storage with its operand, because one "
                   "of the two was changed afterwards; write to the operand itself, or copy() the result");
}

void tsr_sharing_check_read(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    tsr_sharing_check_output(tracer, buffer);
    if (is_copy_of_outside(buffer) && buffer->checked_in != tracer->calls) consult_ranks(tracer, buffer);
}

/* Count a write, which `current` has seen if it is not NULL. */
static void count_write(tsr_tracer *tracer, tsr_alias_set *set, tsr_array_buffer *current)
{
    tsr_replay_cancel(tracer);
    set->writes++;
    if (current) current->writes_seen = set->writes;
}

static bool other_sources_have_copies(const tsr_tracer *tracer, const tsr_array_buffer *buffer)
{
    for (const tsr_alias_set *set = tracer->outside_sets; set; set = set->next)
        if (set != buffer->aliases && set->members > (set->source ? 1 : 0)) return true;
    return false;
}

static void compare_with_sources(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    unsigned own = 0;
    for (const tsr_alias_set *set = tracer->outside_sets; set; set = set->next) {
        const tsr_store *store = set == buffer->aliases ? NULL : source_store(set);
        if (store && tracer->runner.overlap(store, buffer->store)) own = OVERLAPS;
    }
    buffer->overlaps_source = combine_flags(tracer, own) != 0;
    buffer->compared_at = tracer->listings;
}

/* One of the caller's tensors may lie in the memory of another, whose copies a write to the first makes stale. */
static void write_to_external(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    if (!other_sources_have_copies(tracer, buffer)) return;
    if (buffer->compared_at != tracer->listings) compare_with_sources(tracer, buffer);
    for (tsr_alias_set *set = tracer->outside_sets; set && buffer->overlaps_source; set = set->next) {
        tsr_array_buffer *source = set->source;
        if (set != buffer->aliases) count_write(tracer, set, source && has_seen_all_writes(source) ? source : NULL);
    }
}

void tsr_sharing_write(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_array_buffer *buffer = tensor->buffer;
    if (is_copy_of_outside(buffer) && consult_ranks(tracer, buffer) & IS_WATCHED)
        tsr_refuse(tracer, TSR_ERR_PROGRAM,
                   "a reshape, real or imag is a copy of the caller's tensor here, so this write would not reach it; "
                   "assign to the tensor itself, or write to a copy()");
    if (buffer->external) write_to_external(tracer, buffer);
    if (!buffer->aliases) return;
    const bool is_current = has_seen_all_writes(buffer) || tsr_view_covers(tensor->view, &buffer->shape);
    count_write(tracer, buffer->aliases, is_current ? buffer : NULL);
}

bool tsr_sharing_expose(tsr_tracer *tracer, tsr_array_buffer *buffer, tsr_store **original)
{
    tsr_sharing_check_output(tracer, buffer);
    const unsigned source = is_copy_of_outside(buffer) ? consult_ranks(tracer, buffer) : 0;
    if (source & HIDES_WRITES)
        tsr_refuse(
            tracer, TSR_ERR_PROGRAM,
            "this value is a reshape, real or imag of adopted memory, and would not follow what you write there; "
            "have the text copy() it, or adopt the array with reports_changes");
    tsr_alias_set *set = buffer->aliases;
    buffer->external = true;
    if (!set) return false;
    /* A source that nobody can reach any more gives its place to the first copy that the caller gets. */
    if (!set->source && !(source & IS_WATCHED)) {
        drop_store(tracer, set);
        set->source = buffer;
        tracer->listings++;
    }
    if (set->source) set->source->external = true;
    list_outside(tracer, set);
    *original = source_store(set);
    return set->source != buffer;
}
