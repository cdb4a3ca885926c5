/* Statements: a graph's operations as the planner sees them, before and after fusion.
 * Everything here lives in an arena, and runs under tsr_arena_try() on it. */
#ifndef TSR_SRC_GRAPH_STATEMENT_H
#define TSR_SRC_GRAPH_STATEMENT_H

#include "src/device/kernel.h"
#include "src/graph/graph.h"

/* Within `box`, the statement's positions read `value` through `view`, which has the statement's shape. */
typedef struct tsr_piece {
    tsr_box box;
    int value;
    tsr_view view;
} tsr_piece;

/* What a piece reads at some of its positions. */
static inline tsr_view tsr_piece_within(const tsr_piece *piece, const tsr_box *positions)
{
    tsr_view view = piece->view;
    tsr_view_crop(&view, positions);
    return view;
}

/* An expression at each position of a statement. Terms are shared, so they never change, except for the marks. */
typedef struct tsr_term {
    tsr_code_kind kind; /* A term is never a store or a fold. */
    tsr_dtype dtype;
    tsr_op op;
    struct tsr_term *argument[TSR_MAX_ARITY];
    int piece_count; /* A load's pieces tile the statement's shape. */
    const tsr_piece *pieces;
    int64_t offset; /* An index is offset + sum of position * stride. */
    const int64_t *stride;
    tsr_scalar scalar;
    struct tsr_cost {
        int code, slots, scalars;
    } cost; /* The cost counts the term as a tree, with nothing shared. */
    bool listed;
} tsr_term;

/* Store a term to a view of a value, or fold it into a whole new value. */
typedef struct tsr_effect {
    tsr_term *term; /* It is NULL outside a kernel. */
    int value;
    tsr_view view;
    bool folds, averages; /* A sum that averages is divided by its count before it is rounded. */
    tsr_op op;
} tsr_effect;

/* A kernel has all its effects at each position of its shape. The statement of a standalone operation has instead one
 * effect for each result, and one term for each operand, which is a scalar or a load of one piece. */
typedef struct tsr_statement {
    const tsr_node *node; /* It is NULL in a kernel. */
    tsr_shape shape;
    uint32_t folded; /* These are the axes of its folds. */
    TSR_LIST(tsr_effect) effects;
    TSR_LIST(tsr_term *) terms;         /* A kernel lists each once, and arguments before their users. */
    const struct tsr_layout *placement; /* It says which rank computes where. Fusion only compares the pointers. */
    const void *choice;                 /* An operation's `place` leaves this for its `lower`. */
} tsr_statement;

static inline bool tsr_statement_is_kernel(const tsr_statement *statement)
{
    return !statement->node;
}

/* The statements of a graph, in the order in which they run. The first values are the graph's. */
typedef struct tsr_script {
    tsr_arena *arena;
    TSR_LIST(tsr_value) values;
    TSR_LIST(tsr_statement *) statements;
} tsr_script;

int tsr_script_value(tsr_script *script, tsr_dtype dtype, const tsr_shape *shape);

tsr_term *tsr_term_load(tsr_script *script, int value, const tsr_view *view);
tsr_term *tsr_term_of_ref(tsr_script *script, const tsr_ref *ref);
/* The pieces are borrowed. */
tsr_term *tsr_term_pieces(tsr_script *script, int count, const tsr_piece *pieces);
tsr_term *tsr_term_index(tsr_script *script, int64_t offset, const int64_t *stride);
tsr_term *tsr_term_scalar(tsr_script *script, tsr_dtype dtype, tsr_scalar scalar);
/* `arguments` has TSR_MAX_ARITY entries, NULL past the operation's arity. */
tsr_term *tsr_term_apply(tsr_script *script, tsr_op op, tsr_dtype dtype, tsr_term *const *arguments);
/* Whether the term is a load of one piece, through a view equal to `view`. */
bool tsr_term_loads_through(const tsr_term *term, const tsr_view *view);
/* Whether a load may read an element of `value` that `view` reaches. */
bool tsr_term_may_read(const tsr_term *term, int value, const tsr_view *view);

/* Whether a load may read, at one position, what `store` writes at another. */
bool tsr_term_clashes(const tsr_term *term, const tsr_effect *store);

/* A kernel that stores `term`, in no script's list yet. */
tsr_statement *tsr_statement_store(tsr_script *script, int value, const tsr_view *view, tsr_term *term);
/* List a kernel's terms anew from its effects. */
void tsr_statement_refresh(tsr_script *script, tsr_statement *statement);
/* The elements that an effect writes, by the kernel's positions. A fold's are repeated along the folded axes. */
tsr_view tsr_effect_view(const tsr_statement *kernel, const tsr_effect *effect);
/* Where a kernel lists one of its terms. */
int tsr_statement_line(const tsr_statement *kernel, const tsr_term *term);
bool tsr_statement_reads(const tsr_statement *statement, int value);
bool tsr_statement_writes(const tsr_statement *statement, int value);
/* Whether it is an operation that may fail as it runs. */
bool tsr_statement_may_fail(const tsr_statement *statement);
/* Whether one writes a value that the other uses, or may fail, so that they must stay in order. */
bool tsr_statements_conflict(const tsr_statement *a, const tsr_statement *b);

/* Run the statement that follows with `piece` set to each piece that `statement` loads. */
#define TSR_EACH_PIECE(piece, statement)                                                                               \
    for (int term_ = 0; term_ < (statement)->terms.count; term_++)                                                     \
        for (const tsr_piece *piece = (statement)->terms.at[term_]->pieces; /* NOLINT(bugprone-macro-parentheses) */   \
             (piece) && (piece) < (statement)->terms.at[term_]->pieces + (statement)->terms.at[term_]->piece_count;    \
             (piece)++)

#endif
