#include "dist/comm/agreement_op.h"

#include <string.h>

#include "dist/comm/allreduce.h"

static void combine_folds(tsr_small_folds *into, const tsr_small_folds *other)
{
    if (memcmp(into->list, other->list, sizeof into->list) != 0) return;
    size_t slot = 0;
    for (int i = 0; i < TSR_AGREEMENT_SLOTS && into->list[i].count > 0; i++) {
        const struct tsr_small_fold *fold = &into->list[i];
        tsr_host_combine(fold->op, fold->dtype, fold->count, &into->slots[slot], &other->slots[slot]);
        slot += tsr_record_slots(fold->dtype, fold->count);
    }
}

static void combine(void *others, void *own, int *count,
                    MPI_Datatype *type) // NOLINT(readability-non-const-parameter)
{
    (void)type;
    if (*count == 0) return;
    tsr_agreement_data *into = own;
    const tsr_agreement_data *other = others;
    for (int i = 0; i < TSR_AGREEMENT_MAXIMA; i++)
        if (other->maxima[i] > into->maxima[i]) into->maxima[i] = other->maxima[i];
    into->flags |= other->flags;
    combine_folds(&into->folds, &other->folds);
}

int tsr_agreement_op_create(tsr_agreement_op *out)
{
    *out = (tsr_agreement_op){MPI_DATATYPE_NULL, MPI_OP_NULL};
    int code = MPI_Type_contiguous(sizeof(tsr_agreement_data) / sizeof(uint64_t), MPI_UINT64_T, &out->type);
    if (code == MPI_SUCCESS) code = MPI_Type_commit(&out->type);
    return code == MPI_SUCCESS ? MPI_Op_create(combine, 1, &out->op) : code;
}

void tsr_agreement_op_release(tsr_agreement_op *op)
{
    if (op->type != MPI_DATATYPE_NULL) MPI_Type_free(&op->type);
    if (op->op != MPI_OP_NULL) MPI_Op_free(&op->op);
}
