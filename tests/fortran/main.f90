! The Fortran suites, on the device of TESSERA_DEVICE. The argument is a folder for files.
program main
    use arrays
    use linalg
    use operations
    use services
    implicit none
    character(4096) :: folder
    integer :: early, status

    early = tsr_context_create(MPI_COMM_WORLD, ctx)
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call expect("no context before MPI runs", early == TSR_ERR_MPI)
    call get_command_argument(1, folder)
    status = tsr_context_create(MPI_COMM_WORLD, ctx)
    if (status == TSR_ERR_DEVICE) then
        if (rank == 0) print "(2a)", "skipped: ", tsr_error_message()
        call MPI_Finalize()
        stop 77
    end if
    call ok(status)

    call test_operations()
    call test_linalg()
    call test_arrays()
    call test_services(trim(folder))

    call tsr_context_release(ctx)
    call MPI_Finalize()
    if (rank == 0) print "(i0, a, i0, a)", checked, " checks, of which ", failed, " failed"
    if (failed > 0) error stop 1
end program
