#include "dist/comm/ballot.h"

#include <string.h>

static void combine_cargo(tsr_cargo *into, const tsr_cargo *other)
{
    if (memcmp(into->folds, other->folds, sizeof into->folds) != 0) return;
    size_t slot = 0;
    for (int i = 0; i < TSR_CARGO_SLOTS && into->folds[i].count > 0; i++) {
        const struct tsr_cargo_fold *fold = &into->folds[i];
        tsr_host_combine(fold->op, fold->dtype, fold->count, &into->slots[slot], &other->slots[slot]);
        slot += tsr_cargo_slots(fold->dtype, fold->count);
    }
}

static void combine(void *others, void *ballots, int *count,
                    MPI_Datatype *type) // NOLINT(readability-non-const-parameter)
{
    (void)type;
    if (*count == 0) return;
    tsr_ballot *into = ballots;
    const tsr_ballot *other = others;
    for (int i = 0; i < TSR_BALLOT_VOTES; i++)
        if (other->votes[i] > into->votes[i]) into->votes[i] = other->votes[i];
    into->flags |= other->flags;
    combine_cargo(&into->cargo, &other->cargo);
}

int tsr_ballot_box_create(tsr_ballot_box *out)
{
    *out = (tsr_ballot_box){MPI_DATATYPE_NULL, MPI_OP_NULL};
    int code = MPI_Type_contiguous(sizeof(tsr_ballot) / sizeof(uint64_t), MPI_UINT64_T, &out->type);
    if (code == MPI_SUCCESS) code = MPI_Type_commit(&out->type);
    return code == MPI_SUCCESS ? MPI_Op_create(combine, 1, &out->op) : code;
}

void tsr_ballot_box_release(tsr_ballot_box *box)
{
    if (box->type != MPI_DATATYPE_NULL) MPI_Type_free(&box->type);
    if (box->op != MPI_OP_NULL) MPI_Op_free(&box->op);
}

int tsr_ballot_cast(const tsr_ballot_box *box, MPI_Comm comm, tsr_ballot *ballot)
{
    return MPI_Allreduce(MPI_IN_PLACE, ballot, 1, box->type, box->op, comm);
}
