! A simulation keeps snapshots of its field, and Tessera computes their statistics where they lie: the mean and
! variance over time at each point, and the covariance between snapshots, from which a proper orthogonal decomposition
! starts. The program then checks all three with loops of its own.
program snapshots
    use, intrinsic :: iso_fortran_env, only: error_unit, real64
    use mpi_f08
    use tessera
    implicit none

    integer, parameter :: nx = 48, ny = 37, nt = 20
    real(real64), allocatable, target :: field(:, :, :), mean(:, :), variance(:, :)
    real(real64), target :: covariance(nt, nt)
    real(real64) :: error
    integer :: rank, ranks, first, last

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    first = rank * ny / ranks + 1
    last = (rank + 1) * ny / ranks
    allocate (field(nx, first:last, nt), mean(nx, first:last), variance(nx, first:last))

    call simulate()
    call compute_statistics()
    error = largest_error()
    if (rank == 0) print "(a, es9.2)", "largest error of the mean, variance and covariance:", error
    call MPI_Finalize()
    if (.not. error < 1d-12) error stop "FAILED"

contains

    ! A travelling wave and a standing one, on a shear flow.
    subroutine simulate()
        integer :: i, j, t
        do concurrent(i=1:nx, j=first:last, t=1:nt)
            field(i, j, t) = 0.1d0 * j + sin(0.3d0 * i - 0.7d0 * t) + 0.5d0 * cos(0.2d0 * j) * sin(0.4d0 * t)
        end do
    end subroutine

    ! All that the program needs of Tessera. In the text, axes count from 0, so axis 2 is time.
    subroutine compute_statistics()
        character(*), parameter :: text(*) = [character(80) :: &
            "mean[...] = field.mean(axis=2)", &
            "variance[...] = field.var(axis=2)", &
            "swing = field - mean[:, :, None]", &
            "covariance[...] = einsum('xys,xyt->st', swing, swing) / points"]
        character(*), parameter :: names(*) = [character(10) :: "field", "mean", "variance", "covariance"]
        type(tsr_context) :: ctx
        type(tsr_tensor) :: tensors(4)
        type(tsr_plan) :: plan
        integer :: i

        call check(tsr_context_create(MPI_COMM_WORLD, ctx))
        call check(tsr_tensor_adopt(ctx, field, tensors(1), first=[1, first, 1]))
        call check(tsr_tensor_adopt(ctx, mean, tensors(2), first=[1, first]))
        call check(tsr_tensor_adopt(ctx, variance, tensors(3), first=[1, first]))
        call check(tsr_tensor_adopt(ctx, covariance, tensors(4), first=[1, 1])) ! every rank holds all of it
        call check(tsr_plan_create(ctx, text, plan))
        do i = 1, size(tensors)
            call check(tsr_plan_bind(plan, names(i), tensors(i)))
        end do
        call check(tsr_plan_set(plan, "points", nx * ny))
        call check(tsr_plan_run(plan))
        call tsr_plan_release(plan)
        call tsr_tensor_release(tensors)
        call tsr_context_release(ctx)
    end subroutine

    subroutine check(status)
        integer, intent(in) :: status
        if (status == TSR_OK) return
        write (error_unit, "(2a)") "snapshots: ", tsr_error_message()
        call MPI_Abort(MPI_COMM_WORLD, 1)
    end subroutine

    real(real64) function largest_error() result(largest)
        real(real64), allocatable :: swing(:, :, :), errors(:)
        real(real64) :: products(nt, nt)
        integer :: s, t
        allocate (swing, source=field - spread(sum(field, dim=3) / nt, 3, nt))
        products = reshape([((sum(swing(:, :, s) * swing(:, :, t)), s=1, nt), t=1, nt)], shape(products))
        call MPI_Allreduce(MPI_IN_PLACE, products, nt * nt, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
        allocate (errors, source=abs([mean - sum(field, dim=3) / nt, variance - sum(swing**2, dim=3) / nt, &
                                      covariance - products / (nx * ny)]))
        largest = merge(maxval(errors), huge(largest), all(errors >= 0)) ! maxval passes over NaN
        call MPI_Allreduce(MPI_IN_PLACE, largest, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD)
    end function
end program
