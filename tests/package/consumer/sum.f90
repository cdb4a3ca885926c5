! With the older module `mpi`, whose communicators are integers.
program total
    use mpi
    use tessera
    implicit none
    type(tsr_context) :: ctx
    type(tsr_tensor) :: t(2)
    integer :: i, found, status

    call MPI_Init(status)
    status = tsr_context_create(MPI_COMM_WORLD, ctx)
    if (status == TSR_OK) status = tsr_tensor_from_array(ctx, [(i, i=0, 99)], t(1))
    if (status == TSR_OK) status = tsr_tensor_create(ctx, TSR_INT32, t(2))
    if (status == TSR_OK) status = tsr_sum(t(2), t(1))
    if (status == TSR_OK) status = tsr_tensor_item(t(2), found)
    if (status /= TSR_OK) error stop 1
    if (tsr_context_rank(ctx) == 0) print "(i0, a, i0, a)", found, " on ", tsr_context_ranks(ctx), " ranks"
    call tsr_tensor_release(t)
    call tsr_context_release(ctx)
    call MPI_Finalize(status)
end program
