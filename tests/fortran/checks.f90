! Assertions that all ranks make together, and the context that the suites share.
module checks
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use mpi_f08
    use tessera
    implicit none

    type(tsr_context) :: ctx
    integer :: rank, ranks, checked = 0, failed = 0

contains

    subroutine expect(what, holds)
        character(*), intent(in) :: what
        logical, intent(in) :: holds
        logical :: everywhere
        call MPI_Allreduce(holds, everywhere, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD)
        checked = checked + 1
        if (.not. everywhere) failed = failed + 1
        if (.not. holds) write (error_unit, "(a, i0, 2a)") "FAILED on rank ", rank, ": ", what
    end subroutine

    subroutine ok(status)
        integer, intent(in) :: status
        if (status == TSR_OK) return
        write (error_unit, "(a, i0, 2a)") "FAILED after check ", checked, ": ", tsr_error_message()
        call MPI_Abort(MPI_COMM_WORLD, 1)
    end subroutine

    subroutine refused(status, wanted, words)
        integer, intent(in) :: status, wanted
        character(*), intent(in) :: words
        character(:), allocatable :: message
        message = tsr_error_message()
        call expect("'" // words // "', not: " // message, status == wanted .and. index(message, words) > 0)
    end subroutine

    ! Whole numbers in no order, so that sums are exact and a mix-up of axes shows.
    function sample(count) result(values)
        integer, intent(in) :: count
        real(real64) :: values(count)
        integer :: i
        values = [(modulo(37 * i * i + 11 * i, 211) - 100, i=1, count)]
    end function

    type(tsr_tensor) function tensor_of(values) result(tensor)
        real(real64), intent(in) :: values(:, :)
        call ok(tsr_tensor_from_array(ctx, values, tensor))
    end function

    type(tsr_tensor) function zeros(extents, dtype) result(tensor)
        integer, intent(in) :: extents(:)
        integer, intent(in), optional :: dtype
        if (present(dtype)) call ok(tsr_tensor_create(ctx, dtype, extents, tensor))
        if (.not. present(dtype)) call ok(tsr_tensor_create(ctx, TSR_FLOAT64, extents, tensor))
    end function

    ! The tensor has these elements in array element order, whatever its dtype. It is released.
    subroutine expect_elements(what, tensor, wanted)
        character(*), intent(in) :: what
        type(tsr_tensor), intent(inout) :: tensor
        real(real64), intent(in) :: wanted(:)
        real(real64) :: got(size(wanted))
        type(tsr_tensor) :: work(2)
        work(1) = zeros(int(tsr_tensor_shape(tensor)))
        work(2) = zeros([size(wanted)])
        call ok(tsr_astype(work(1), tensor))
        call ok(tsr_reshape(work(2), work(1)))
        call ok(tsr_tensor_get(work(2), got))
        call expect(what, all(abs(got - wanted) <= 1d-13 * abs(wanted)))
        call tsr_tensor_release(work)
        call tsr_tensor_release(tensor)
    end subroutine
end module
