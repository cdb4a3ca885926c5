/* A product of a matrix and a vector uses each of the matrix's elements once. Where it gains from fusing with its
 * neighbours, it is planned as a fold of products. */
#include "dist/ops/contraction/choice.h"

enum {
    TINY_SIDE = 4,
    LEAST_TINY_ELEMENTS = 1 << 14,
    LEAST_SHARED_BYTES = 1 << 22, /* A rank's part of a smaller matrix stays in a cache anyway. */
    LEAST_ROW = 64,
    NEARBY = 32 /* The matrix's other users are looked for among this many statements on each side. */
};

/* The operand that has the rows or the columns, and the range of its axes that are summed over. */
struct matrix {
    int operand;
    const tsr_piece *piece;
    int first_inner, end_inner;
};

/* Say whether a contraction is a plain product of a matrix and a vector, or a batch of them. */
static bool find_matrix(const tsr_statement *statement, struct matrix *matrix)
{
    const tsr_product *product = tsr_product_of(statement);
    const int operand = product->columns > 0 ? TSR_PRODUCT_B : TSR_PRODUCT_A;
    const int first_inner = product->batch + product->rows;
    *matrix = (struct matrix){operand, statement->terms.at[operand]->pieces, first_inner, first_inner + product->inner};
    return !product->is_scaled && !product->accumulates && product->inner > 0 && !(product->rows && product->columns);
}

static bool is_batch_of_tiny(const tsr_product *product, const struct matrix *matrix)
{
    const tsr_shape *shape = &matrix->piece->view.shape;
    int64_t side[2] = {1, 1};
    for (int axis = product->batch; axis < shape->ndim; axis++)
        side[axis >= matrix->first_inner && axis < matrix->end_inner] *= shape->extent[axis];
    return side[0] <= TINY_SIDE && side[1] <= TINY_SIDE && tsr_shape_count(shape) >= LEAST_TINY_ELEMENTS;
}

/* The stored axis that a statement sums over if it is a product of this matrix and a vector, and else -1. */
static int summed_axis(const tsr_statement *statement, const tsr_operation *contraction, int value)
{
    struct matrix matrix;
    if (!statement->node || statement->node->operation != contraction || !find_matrix(statement, &matrix)) return -1;
    if (matrix.piece->value != value || matrix.piece->view.shape.ndim != 2) return -1;
    return matrix.piece->view.axis[0] != matrix.first_inner;
}

/* Whether the matrix then need not be stored, or can be read once for `A @ x` and a later `y @ A`. */
static bool saves_a_pass(const tsr_planner *planner, const tsr_script *script, int at, const tsr_piece *matrix)
{
    const tsr_value *value = &script->values.at[matrix->value];
    const int64_t bytes = tsr_shape_count(&value->shape) * (int64_t)tsr_dtype_size(value->dtype);
    if (value->shape.ndim != 2 || value->shape.extent[1] < LEAST_ROW ||
        !tsr_view_covers(&matrix->view, &value->shape) || bytes / planner->machine->ranks < LEAST_SHARED_BYTES)
        return false;
    const tsr_operation *contraction = script->statements.at[at]->node->operation;
    const int summed = summed_axis(script->statements.at[at], contraction, matrix->value);
    bool is_computed = false, has_partner = false, has_other_readers = false;
    for (int64_t i = tsr_max64(0, at - NEARBY); i < tsr_min64(script->statements.count, at + NEARBY); i++) {
        const tsr_statement *other = script->statements.at[i];
        const int other_summed = summed_axis(other, contraction, matrix->value);
        is_computed |= tsr_statement_is_kernel(other) && !other->folded && tsr_statement_writes(other, matrix->value);
        has_partner |= i < at ? other_summed == 1 && summed == 0 : other_summed == 0 && summed == 1;
        has_other_readers |= i != at && tsr_statement_reads(other, matrix->value);
    }
    const bool is_temporary = is_computed && !value->kept && !value->store;
    return (is_temporary && !has_other_readers) || has_partner;
}

/* Number the axes of a view in the order in which it is stored, and then those that it repeats along. */
static void number_as_stored(const tsr_view *view, int *number)
{
    int count = 0;
    for (int axis = 0; axis < view->shape.ndim; axis++) number[axis] = -1;
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] >= 0 && number[view->axis[j]] < 0) number[view->axis[j]] = count++;
    for (int axis = 0; axis < view->shape.ndim; axis++)
        if (number[axis] < 0) number[axis] = count++;
}

static tsr_term *factor(tsr_script *script, const tsr_statement *statement, int operand, const tsr_shape *shape,
                        const int *to)
{
    const tsr_product *product = tsr_product_of(statement);
    const tsr_piece *piece = statement->terms.at[operand]->pieces;
    tsr_view view = piece->view;
    tsr_view_rearrange(&view, shape, to);
    tsr_term *load = tsr_term_load(script, piece->value, &view);
    const bool conjugates = operand == TSR_PRODUCT_A ? product->conjugate_a : product->conjugate_b;
    return conjugates ? tsr_term_apply(script, TSR_OP_CONJ, load->dtype, (tsr_term *[]){load, NULL, NULL}) : load;
}

static void add_kernels(tsr_script *script, const tsr_statement *statement, const struct matrix *matrix)
{
    const tsr_product *product = tsr_product_of(statement);
    const tsr_view *view = &matrix->piece->view;
    int of_matrix[TSR_MAX_NDIM], of_vector[TSR_MAX_NDIM], in_target[TSR_MAX_NDIM];
    number_as_stored(view, of_matrix);
    tsr_shape shape = {.ndim = view->shape.ndim};
    uint32_t folded = 0;
    for (int axis = 0, vector_axes = 0, target_axes = 0; axis < shape.ndim; axis++) {
        const bool is_inner = axis >= matrix->first_inner && axis < matrix->end_inner;
        shape.extent[of_matrix[axis]] = view->shape.extent[axis];
        folded |= (uint32_t)is_inner << of_matrix[axis];
        in_target[of_matrix[axis]] = is_inner ? -1 : target_axes++;
        if (is_inner || axis < product->batch) of_vector[vector_axes++] = of_matrix[axis];
    }
    tsr_shape kept = {0};
    for (int axis = 0; axis < shape.ndim; axis++) {
        if (folded >> axis & 1) continue;
        in_target[kept.ndim] = in_target[axis];
        kept.extent[kept.ndim++] = shape.extent[axis];
    }

    tsr_term *factors[TSR_MAX_ARITY] = {0};
    for (int operand = TSR_PRODUCT_A; operand <= TSR_PRODUCT_B; operand++)
        factors[operand] =
            factor(script, statement, operand, &shape, operand == matrix->operand ? of_matrix : of_vector);
    const tsr_dtype dtype = factors[0]->dtype;
    const int sums = tsr_script_value(script, dtype, &kept);
    tsr_view whole = tsr_view_whole(&kept);
    tsr_statement *fold =
        tsr_statement_store(script, sums, &whole, tsr_term_apply(script, TSR_OP_MULTIPLY, dtype, factors));
    fold->shape = shape;
    fold->folded = folded;
    fold->effects.at[0].folds = true;
    fold->effects.at[0].op = TSR_OP_ADD;
    (void)TSR_PUSH(script->arena, script->statements, fold);

    const tsr_effect *target = &statement->effects.at[0];
    tsr_view_rearrange(&whole, &target->view.shape, in_target);
    tsr_statement *copy =
        tsr_statement_store(script, target->value, &target->view, tsr_term_load(script, sums, &whole));
    (void)TSR_PUSH(script->arena, script->statements, copy);
}

bool tsr_contraction_expand(tsr_planner *planner, const tsr_script *before, int at)
{
    const tsr_statement *statement = before->statements.at[at];
    const tsr_machine *machine = planner->machine;
    struct matrix matrix;
    if (machine->reproducible || machine->mechanisms_off & TSR_FOLDED_PRODUCTS || !find_matrix(statement, &matrix))
        return false;
    const bool unrolls = !machine->all_host && is_batch_of_tiny(tsr_product_of(statement), &matrix);
    if (!unrolls && !saves_a_pass(planner, before, at, matrix.piece)) return false;
    add_kernels(&planner->script, statement, &matrix);
    return true;
}
