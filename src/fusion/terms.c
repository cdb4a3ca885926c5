#include "src/fusion/terms.h"

#include <stdlib.h>

#include "src/fusion/passes.h"

struct tsr_term_entry {
    tsr_hash hash;
    tsr_term *term;
};

tsr_kernel_size tsr_kernel_measure(const tsr_statement *kernel)
{
    tsr_kernel_size size = {.code = kernel->terms.count + kernel->effects.count, .slots = kernel->effects.count};
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_code_kind kind = kernel->terms.at[i]->kind;
        size.slots += kind == TSR_CODE_LOAD || kind == TSR_CODE_INDEX;
        size.scalars += kind == TSR_CODE_SCALAR;
    }
    for (int i = 0; i < kernel->effects.count; i++) size.folds += kernel->effects.at[i].folds;
    return size;
}

uint64_t tsr_kernel_signature(const tsr_statement *kernel)
{
    tsr_hash hash = {0};
    tsr_hash_word(&hash, (uint64_t)tsr_shape_count(&kernel->shape));
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_term *term = kernel->terms.at[i];
        tsr_hash_word(&hash, (uint64_t)term->piece_count << 24 | term->kind << 16 | term->op << 8 | term->dtype);
    }
    return hash.low;
}

bool tsr_kernel_fits(tsr_script *script, const tsr_statement *kernel)
{
    const tsr_kernel_size size = tsr_kernel_measure(kernel);
    return size.code <= TSR_MAX_CODE && size.slots <= TSR_MAX_SLOTS && size.scalars <= TSR_MAX_SCALARS &&
           size.folds <= TSR_MAX_FOLDS &&
           tsr_cells_are_few(script, &kernel->shape, kernel->terms.count, kernel->terms.at);
}

static bool reads_alike(const tsr_piece *a, const tsr_piece *b, const tsr_box *box)
{
    if (a->value != b->value) return false;
    const tsr_view first = tsr_piece_within(a, box), second = tsr_piece_within(b, box);
    return tsr_view_equal(&first, &second);
}

static bool same_loads(const tsr_term *a, const tsr_term *b)
{
    if (a->piece_count != b->piece_count) return false;
    for (int i = 0; i < a->piece_count; i++) {
        const tsr_piece *piece = &a->pieces[i];
        if (!tsr_box_equal(&piece->box, &b->pieces[i].box) || !reads_alike(piece, &b->pieces[i], &piece->box))
            return false;
    }
    return true;
}

static bool same_terms(const tsr_term *a, const tsr_term *b)
{
    if (a->kind != b->kind || a->dtype != b->dtype) return false;
    switch (a->kind) {
    case TSR_CODE_LOAD: return same_loads(a, b);
    case TSR_CODE_INDEX:
        return a->offset == b->offset && memcmp(a->stride, b->stride, TSR_MAX_NDIM * sizeof *a->stride) == 0;
    case TSR_CODE_SCALAR:
        if (a->scalar.argument != b->scalar.argument) return false;
        return a->scalar.argument >= 0 ||
               memcmp(a->scalar.constant.bytes, b->scalar.constant.bytes, tsr_dtype_size(a->dtype)) == 0;
    default: return a->op == b->op && memcmp(a->argument, b->argument, sizeof a->argument) == 0;
    }
}

/* Addresses go into the hash, so it differs between ranks. It decides only where in the table a term lies. */
static tsr_hash hash_of(const tsr_term *term)
{
    tsr_hash hash = {0};
    tsr_hash_word(&hash, (uint64_t)term->kind << 16 | term->op << 8 | term->dtype);
    tsr_hash_word(&hash, (uint64_t)term->offset + (uint64_t)term->scalar.argument);
    tsr_hash_bytes(&hash, term->argument, sizeof term->argument);
    if (term->piece_count == 0) return hash;
    const tsr_view first = tsr_piece_within(&term->pieces[0], &term->pieces[0].box);
    tsr_hash_word(&hash, (uint64_t)term->pieces[0].value);
    tsr_view_hash(&first, &hash);
    return hash;
}

/* The entry that holds the term, or the empty one where it belongs. */
static struct tsr_term_entry *find_entry(const tsr_term_table *table, tsr_hash hash, const tsr_term *term)
{
    for (uint64_t at = hash.low;; at++) {
        struct tsr_term_entry *entry = &table->entries[at % (uint64_t)table->capacity];
        if (!entry->term || (tsr_hash_equal(entry->hash, hash) && same_terms(entry->term, term))) return entry;
    }
}

static void grow(tsr_term_table *table)
{
    const tsr_term_table before = *table;
    table->capacity = before.capacity ? 4 * before.capacity : 64;
    table->entries = TSR_NEW(table->script->arena, struct tsr_term_entry, table->capacity);
    for (int i = 0; i < before.capacity; i++) {
        const struct tsr_term_entry *entry = &before.entries[i];
        if (entry->term) *find_entry(table, entry->hash, entry->term) = *entry;
    }
}

tsr_term *tsr_term_share(tsr_term_table *table, const tsr_term *term)
{
    if (2 * table->count >= table->capacity) grow(table);
    const tsr_hash hash = hash_of(term);
    struct tsr_term_entry *entry = find_entry(table, hash, term);
    if (entry->term) return entry->term;
    tsr_arena *arena = table->script->arena;
    tsr_term *copy = tsr_arena_copy(arena, term, sizeof *term);
    if (term->pieces) copy->pieces = tsr_arena_copy(arena, term->pieces, term->piece_count * sizeof *term->pieces);
    if (term->stride) copy->stride = tsr_arena_copy(arena, term->stride, TSR_MAX_NDIM * sizeof *term->stride);
    *entry = (struct tsr_term_entry){hash, copy};
    table->count++;
    return copy;
}

bool tsr_terms_rewrite(tsr_term_table *table, const tsr_statement *kernel, tsr_leaf_rule *rule, const void *context,
                       tsr_term **images)
{
    for (int line = 0; line < kernel->terms.count; line++) {
        tsr_term term = *kernel->terms.at[line];
        for (int i = 0; i < TSR_MAX_ARITY && term.argument[i]; i++)
            term.argument[i] = images[tsr_statement_line(kernel, term.argument[i])];
        images[line] = term.kind == TSR_CODE_APPLY ? tsr_term_share(table, &term) : rule(table, &term, context);
        if (!images[line]) return false;
    }
    return true;
}

tsr_term *tsr_term_rewrite(tsr_term_table *table, const tsr_statement *kernel, tsr_leaf_rule *rule, const void *context)
{
    tsr_term *images[TSR_MAX_CODE] = {0};
    return tsr_terms_rewrite(table, kernel, rule, context, images) ? images[kernel->terms.count - 1] : NULL;
}

static tsr_term *keep_leaf(tsr_term_table *table, const tsr_term *leaf, const void *context)
{
    (void)context;
    return tsr_term_share(table, leaf);
}

tsr_term *tsr_term_of_kernel(tsr_term_table *table, const tsr_statement *kernel)
{
    return tsr_term_rewrite(table, kernel, keep_leaf, NULL);
}

/* Grow `into` over `other`, if together they are a box that one of their views reads rightly. */
static bool join_pieces(tsr_piece *into, const tsr_piece *other)
{
    tsr_box both = into->box;
    for (int axis = 0; axis < both.ndim; axis++) {
        both.lo[axis] = tsr_min64(both.lo[axis], other->box.lo[axis]);
        both.hi[axis] = tsr_max64(both.hi[axis], other->box.hi[axis]);
    }
    if (tsr_box_count(&both) != tsr_box_count(&into->box) + tsr_box_count(&other->box)) return false;
    if (!reads_alike(into, other, &other->box)) {
        if (!reads_alike(into, other, &into->box)) return false;
        into->view = other->view;
    }
    into->box = both;
    return true;
}

/* A shift and its inverse cut a load into pieces that all read alike. Returns how many are left after joining those. */
static int join_all(int count, tsr_piece *pieces)
{
    for (int i = 0; i < count; i++)
        for (int other = 0; other < count; other++)
            if (other != i && join_pieces(&pieces[i], &pieces[other])) {
                pieces[other] = pieces[--count];
                i = -1;
                break;
            }
    return count;
}

static int compare_corners(const void *left, const void *right)
{
    const tsr_box *a = &((const tsr_piece *)left)->box, *b = &((const tsr_piece *)right)->box;
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->lo[axis] != b->lo[axis]) return a->lo[axis] < b->lo[axis] ? -1 : 1;
    return 0;
}

/* Past this many pieces, a load would cut its kernel into more cells than it could gain from. */
enum { MOST_PIECES = 32 };

static tsr_term *load_through(tsr_term_table *table, const tsr_term *load, const tsr_term *reader)
{
    tsr_piece pieces[MOST_PIECES];
    int count = 0;
    for (const tsr_piece *outer = reader->pieces; outer < reader->pieces + reader->piece_count; outer++)
        for (const tsr_piece *inner = load->pieces; inner < load->pieces + load->piece_count; inner++) {
            tsr_box box = outer->box;
            if (!tsr_view_preimage(&outer->view, &inner->box, &box)) continue;
            if (count == MOST_PIECES) return NULL;
            pieces[count++] = (tsr_piece){box, inner->value, tsr_view_compose(&outer->view, &inner->view)};
        }
    if (count == 0) return NULL;
    count = join_all(count, pieces);
    qsort(pieces, (size_t)count, sizeof *pieces, compare_corners);
    return tsr_term_share(table, &(tsr_term){TSR_CODE_LOAD, load->dtype, .piece_count = count, .pieces = pieces});
}

static tsr_term *leaf_through(tsr_term_table *table, const tsr_term *leaf, const void *context)
{
    const tsr_term *reader = context;
    if (leaf->kind == TSR_CODE_SCALAR) return tsr_term_share(table, leaf);
    if (leaf->kind == TSR_CODE_LOAD) return load_through(table, leaf, reader);
    if (reader->piece_count > 1) return NULL;
    int64_t stride[TSR_MAX_NDIM] = {0};
    tsr_term index = {TSR_CODE_INDEX, TSR_INT64, .offset = leaf->offset, .stride = stride};
    tsr_view_address(&reader->pieces[0].view, leaf->stride, &index.offset, stride);
    return tsr_term_share(table, &index);
}

tsr_term *tsr_term_through(tsr_term_table *table, const tsr_statement *kernel, int count, const tsr_piece *pieces)
{
    return tsr_term_rewrite(table, kernel, leaf_through, &(tsr_term){.piece_count = count, .pieces = pieces});
}
