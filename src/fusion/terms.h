/* Rewriting expressions so that equal terms are one pointer, and so can be counted and computed once. */
#ifndef TSR_SRC_FUSION_TERMS_H
#define TSR_SRC_FUSION_TERMS_H

#include "src/graph/statement.h"

/* The terms that have been made through it. It starts with only its script set. */
typedef struct tsr_term_table {
    tsr_script *script;
    struct tsr_term_entry *entries;
    int count, capacity;
} tsr_term_table;

/* What one kernel needs of the limits in src/device/kernel.h. */
typedef struct tsr_kernel_size {
    int code, slots, scalars, folds;
} tsr_kernel_size;

tsr_kernel_size tsr_kernel_measure(const tsr_statement *kernel);
/* Kernels that do the same arithmetic have the same signature, whatever they read and write. */
uint64_t tsr_kernel_signature(const tsr_statement *kernel);
/* Whether a kernel is within the limits of src/device/kernel.h, and has few enough cells. */
bool tsr_kernel_fits(tsr_script *script, const tsr_statement *kernel);

/* The table's term that equals `term`, whose arguments are already the table's. It is a copy if it is new. */
tsr_term *tsr_term_share(tsr_term_table *table, const tsr_term *term);

/* It gives the table's term that stands for a load, an index or a scalar, or NULL if there can be none. */
typedef tsr_term *tsr_leaf_rule(tsr_term_table *table, const tsr_term *leaf, const void *context);
/* Set `images` to a kernel's terms with each leaf replaced by the rule. It is false if the rule fails on one. */
bool tsr_terms_rewrite(tsr_term_table *table, const tsr_statement *kernel, tsr_leaf_rule *rule, const void *context,
                       tsr_term **images);
/* The same for the term of a kernel's one effect. It is NULL if the rule fails. */
tsr_term *tsr_term_rewrite(tsr_term_table *table, const tsr_statement *kernel, tsr_leaf_rule *rule,
                           const void *context);
/* The term of a kernel's one effect as the table's. */
tsr_term *tsr_term_of_kernel(tsr_term_table *table, const tsr_statement *kernel);
/* The term of a kernel's one effect at the positions that some pieces read, whatever values they name. It is NULL if
 * a load would have too many pieces, or an index more than one. */
tsr_term *tsr_term_through(tsr_term_table *table, const tsr_statement *kernel, int count, const tsr_piece *pieces);

#endif
