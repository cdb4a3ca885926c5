/* Copies that stand for what NumPy would give as views. A write to one member of a family makes the others stale, and a
 * stale one is refused when it is read.
 *
 * What the caller does with a source between calls is known only rank by rank. So the ranks vote before they use a copy
 * that was made in an earlier call, and before they write to a copy whose source the caller may be looking at. */
#include "src/language/machine.h"

enum { IS_WATCHED = 1, HAS_CHANGED = 2, COPY_IS_STALE = 4, OVERLAPS = 8, HIDES_WRITES = 16 };

static unsigned vote(tsr_program *program, unsigned bits)
{
    tsr_require_runner(program, program->runner.vote(program->runner.self, &bits));
    return bits;
}

void tsr_sharing_add_spare(tsr_program *program, tsr_family *family)
{
    family->next = program->free_families;
    program->free_families = family;
}

static tsr_store *source_store(const tsr_family *family)
{
    return family->source ? family->source->store : family->store;
}

static void list_outside(tsr_program *program, tsr_family *family)
{
    if (family->has_outside) return;
    family->has_outside = true;
    family->next = program->outside_families;
    program->outside_families = family;
    program->listings++;
}

static void drop_store(tsr_program *program, tsr_family *family)
{
    if (family->store) program->runner.release(family->store);
    family->store = NULL;
}

static void unlist_outside(tsr_program *program, tsr_family *family)
{
    if (!family->has_outside) return;
    tsr_family **link = &program->outside_families;
    while (*link != family) link = &(*link)->next;
    *link = family->next;
    family->has_outside = false;
    drop_store(program, family);
}

static void found_family(tsr_program *program, tsr_buffer *source)
{
    tsr_family *family = program->free_families;
    program->families_owed += !family;
    if (family)
        program->free_families = family->next;
    else
        family = tsr_trace_allocate(program, sizeof *family);
    *family = (tsr_family){.members = 1, .source = source};
    source->family = family;
    source->writes_seen = 0;
    if (source->external) list_outside(program, family);
}

void tsr_sharing_join(tsr_program *program, const tsr_object *source, tsr_object *copy)
{
    if (source->scalar || copy->scalar) return;
    copy->read_only = source->read_only;
    if (tsr_shape_count(&copy->view->shape) == 0) return;
    tsr_buffer *buffer = source->buffer;
    if (!buffer->family) found_family(program, buffer);
    buffer->family->members++;
    copy->buffer->family = buffer->family;
    copy->buffer->writes_seen = buffer->writes_seen;
    copy->buffer->checked_in = program->calls;
}

void tsr_sharing_release_store(tsr_program *program, tsr_buffer *buffer)
{
    tsr_family *family = buffer->family;
    tsr_store *store = buffer->store;
    buffer->store = NULL;
    const bool is_source = family && family->source == buffer;
    if (is_source) family->source = NULL;
    if (is_source && family->has_outside && program->runner.inspect(store).is_watched)
        family->store = store;
    else if (store)
        program->runner.release(store);
}

void tsr_sharing_leave(tsr_program *program, tsr_buffer *buffer)
{
    tsr_family *family = buffer->family;
    buffer->family = NULL;
    buffer->compared_at = 0;
    buffer->overlaps_source = false;
    if (!family) return;
    if (family->source == buffer) family->source = NULL;
    if (--family->members > 0) return;
    unlist_outside(program, family);
    tsr_sharing_add_spare(program, family);
}

void tsr_sharing_begin_call(tsr_program *program, bool is_run)
{
    program->calls++;
    for (tsr_family *family = program->outside_families; family; family = family->next) {
        if (!source_store(family)) continue;
        const tsr_store_state state = program->runner.inspect(source_store(family));
        const bool may_have_changed = is_run && state.hides_writes;
        if (may_have_changed || state.writes != family->store_writes) family->changed_in = program->calls;
        if (!state.is_watched) drop_store(program, family);
    }
}

void tsr_sharing_end_call(tsr_program *program)
{
    for (tsr_family *family = program->outside_families; family; family = family->next)
        if (source_store(family)) family->store_writes = program->runner.inspect(source_store(family)).writes;
}

static bool has_seen_all_writes(const tsr_buffer *buffer)
{
    return !buffer->family || buffer->writes_seen == buffer->family->writes;
}

static bool is_copy_of_outside(const tsr_buffer *buffer)
{
    return buffer->family && buffer->family->has_outside && buffer->family->source != buffer;
}

/* Refuse a copy whose source the caller has changed, and give what any rank knows of that source. */
static unsigned consult_ranks(tsr_program *program, tsr_buffer *copy)
{
    tsr_family *family = copy->family;
    const tsr_store *store = source_store(family);
    const tsr_store_state state = store ? program->runner.inspect(store) : (tsr_store_state){0};
    unsigned own = (state.is_watched ? IS_WATCHED : 0) | (state.hides_writes ? HIDES_WRITES : 0);
    if (family->changed_in > 0) own |= HAS_CHANGED;
    if (family->changed_in > copy->checked_in) own |= COPY_IS_STALE;
    tsr_replay_cancel(program);
    const unsigned any = vote(program, own);
    if (any & COPY_IS_STALE)
        tsr_refuse(
            program, TSR_ERR_PROGRAM,
            "this value is a reshape, real or imag from an earlier run, of a tensor that may have changed since; "
            "make it again in each run and under a name of its own, or copy() it");
    copy->checked_in = program->calls;
    if (!any) unlist_outside(program, family);
    return any;
}

void tsr_sharing_check_output(tsr_program *program, const tsr_buffer *buffer)
{
    if (!has_seen_all_writes(buffer))
        tsr_refuse(program, TSR_ERR_PROGRAM,
                   "this value depends on whether a reshape, real or imag shares storage with its operand, because one "
                   "of the two was changed afterwards; write to the operand itself, or copy() the result");
}

void tsr_sharing_check_read(tsr_program *program, tsr_buffer *buffer)
{
    tsr_sharing_check_output(program, buffer);
    if (is_copy_of_outside(buffer) && buffer->checked_in != program->calls) consult_ranks(program, buffer);
}

/* Count a write, which `current` has seen if it is not NULL. */
static void count_write(tsr_program *program, tsr_family *family, tsr_buffer *current)
{
    tsr_replay_cancel(program);
    family->writes++;
    if (current) current->writes_seen = family->writes;
}

static bool other_sources_have_copies(const tsr_program *program, const tsr_buffer *buffer)
{
    for (const tsr_family *family = program->outside_families; family; family = family->next)
        if (family != buffer->family && family->members > (family->source ? 1 : 0)) return true;
    return false;
}

static void compare_with_sources(tsr_program *program, tsr_buffer *buffer)
{
    unsigned own = 0;
    for (const tsr_family *family = program->outside_families; family; family = family->next) {
        const tsr_store *store = family == buffer->family ? NULL : source_store(family);
        if (store && program->runner.overlap(store, buffer->store)) own = OVERLAPS;
    }
    buffer->overlaps_source = vote(program, own) != 0;
    buffer->compared_at = program->listings;
}

/* One of the caller's tensors may lie in the memory of another, whose copies a write to the first makes stale. */
static void write_to_external(tsr_program *program, tsr_buffer *buffer)
{
    if (!other_sources_have_copies(program, buffer)) return;
    if (buffer->compared_at != program->listings) compare_with_sources(program, buffer);
    for (tsr_family *family = program->outside_families; family && buffer->overlaps_source; family = family->next) {
        tsr_buffer *source = family->source;
        if (family != buffer->family)
            count_write(program, family, source && has_seen_all_writes(source) ? source : NULL);
    }
}

void tsr_sharing_write(tsr_program *program, const tsr_object *tensor)
{
    tsr_buffer *buffer = tensor->buffer;
    if (is_copy_of_outside(buffer) && consult_ranks(program, buffer) & IS_WATCHED)
        tsr_refuse(program, TSR_ERR_PROGRAM,
                   "a reshape, real or imag is a copy of the caller's tensor here, so this write would not reach it; "
                   "assign to the tensor itself, or write to a copy()");
    if (buffer->external) write_to_external(program, buffer);
    if (!buffer->family) return;
    const bool is_current = has_seen_all_writes(buffer) || tsr_view_covers(tensor->view, &buffer->shape);
    count_write(program, buffer->family, is_current ? buffer : NULL);
}

bool tsr_sharing_expose(tsr_program *program, tsr_buffer *buffer, tsr_store **original)
{
    tsr_sharing_check_output(program, buffer);
    const unsigned source = is_copy_of_outside(buffer) ? consult_ranks(program, buffer) : 0;
    if (source & HIDES_WRITES)
        tsr_refuse(
            program, TSR_ERR_PROGRAM,
            "this value is a reshape, real or imag of adopted memory, and would not follow what you write there; "
            "have the text copy() it, or adopt the array with reports_changes");
    tsr_family *family = buffer->family;
    buffer->external = true;
    if (!family) return false;
    /* A source that nobody can reach any more gives its place to the first copy that the caller gets. */
    if (!family->source && !(source & IS_WATCHED)) {
        drop_store(program, family);
        family->source = buffer;
        program->listings++;
    }
    if (family->source) family->source->external = true;
    list_outside(program, family);
    *original = source_store(family);
    return family->source != buffer;
}
