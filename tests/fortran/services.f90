! Contexts, devices, plans and files.
module services
    use checks
    implicit none
    real(real64), private :: x(3, 4)

contains

    subroutine test_services(folder)
        character(*), intent(in) :: folder
        x = reshape(sample(12), shape(x))
        call contexts_take_their_options()
        call devices_and_ranks_are_described()
        call shared_tensors_move()
        call text_counts_from_zero()
        call arrays_batch()
        call recorded_plans_step()
        call files_keep_indices(folder // "/x.npy")
        call checkpoints_keep_names(folder // "/checkpoint")
    end subroutine

    logical function has_line(unit, words)
        integer, intent(in) :: unit
        character(*), intent(in) :: words
        character(500) :: line
        integer :: failure
        rewind (unit)
        do
            read (unit, "(a)", iostat=failure) line
            has_line = failure == 0 .and. index(line, words) > 0
            if (has_line .or. failure /= 0) exit
        end do
        close (unit)
    end function

    subroutine contexts_take_their_options()
        type(MPI_Comm) :: half
        type(tsr_context) :: other
        type(tsr_tensor) :: t
        integer :: unit
        call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half)
        call ok(tsr_context_create(half%MPI_VAL, other, device="native  ", threads=3, memory_limit=2_int64**20))
        call expect("an integer communicator", tsr_context_rank(other) == rank / 2 .and. &
                    tsr_context_ranks(other) == (ranks + 1 - mod(rank, 2)) / 2)
        call expect("options", tsr_context_threads(other) == 3 .and. .not. c_associated(tsr_context_queue(other)))
        call refused(tsr_tensor_create(other, TSR_INT8, [2_int64**32], t), TSR_ERR_MEMORY, "1.0 MiB")
        call tsr_context_release(other)
        call MPI_Comm_free(half)
        call refused(tsr_context_create_engine(other, device="abacus"), TSR_ERR_ARGUMENT, "abacus")
        if (ranks > 1) call refused(tsr_context_create(MPI_COMM_WORLD, other, trusts_ranks=rank == 0), &
                                    TSR_ERR_MISMATCH, "trusts_ranks = 1")

        call ok(tsr_context_create_model(64, other))
        call ok(tsr_tensor_create(other, TSR_FLOAT32, [4096, 4096], t))
        open (newunit=unit, status="scratch")
        call ok(tsr_context_explain(other, unit))
        call expect("explain", has_line(unit, "64 ranks"))
        call tsr_tensor_release(t)
        call tsr_context_release(other)
        call expect("names", tsr_dtype_name(TSR_UINT16) == "uint16" .and. tsr_dtype_size(TSR_COMPLEX64) == 8)
        call expect("a version", index(tsr_version(), ".") > 1)
    end subroutine

    subroutine devices_and_ranks_are_described()
        type(tsr_device_list) :: list
        type(tsr_device_info) :: device
        type(tsr_survey) :: survey
        type(tsr_rank_info) :: last
        character(20) :: kind
        integer :: unit
        call ok(tsr_device_list_create(list, "native"))
        device = tsr_device_list_get(list, 0)
        call expect("the native device", tsr_device_list_count(list) == 1 .and. device%kind == "native" .and. &
                    device%has_float64 .and. .not. device%is_gpu .and. index(device%blas, "BLAS") > 0)
        device = tsr_device_list_get(list, 1)
        call expect("no such device", device%index == -1 .and. device%name == "")
        call tsr_device_list_release(list)

        call get_environment_variable("TESSERA_DEVICE", kind)
        call ok(tsr_survey_create(ctx, survey))
        last = tsr_survey_rank(survey, ranks - 1)
        device = tsr_device_describe(tsr_context_device(ctx))
        call expect("a rank", last%rank == ranks - 1 .and. size(last%cpus) > 0 .and. last%threads > 0 .and. &
                    last%device%kind == kind .and. device%kind == kind)
        call expect("its MPI", index(tsr_survey_mpi_library(survey), "MPI") > 0)
        call tsr_survey_release(survey)
        open (newunit=unit, status="scratch")
        call ok(tsr_context_print_ranks(ctx, unit))
        call expect("rank 0 prints", has_line(unit, last%host) .eqv. rank == 0)
    end subroutine

    subroutine shared_tensors_move()
        real(real64), target :: sent(6), back(6)
        real(real64), pointer :: values(:)
        type(tsr_shared) :: shared
        type(tsr_device) :: device
        type(c_ptr) :: address
        device = tsr_context_device(ctx)
        sent = sample(6)
        call ok(tsr_shared_create(TSR_FLOAT64, [2, 3], shared))
        call expect("no copy yet", .not. tsr_shared_is_current(shared, TSR_HOST))
        call ok(tsr_shared_write(shared, device, address))
        call ok(tsr_device_upload(device, address, c_loc(sent), 48_int64))
        call ok(tsr_shared_reshape(shared, [6]))
        call ok(tsr_shared_read_write(shared, TSR_HOST, address))
        call c_f_pointer(address, values, tsr_shared_shape(shared))
        values = 2 * values
        call ok(tsr_shared_read(shared, device, address))
        call ok(tsr_device_download(device, c_loc(back), address, 48_int64))
        call expect("there and back", all(abs(back - 2 * sent) <= 0) .and. tsr_shared_is_current(shared, device))
        call ok(tsr_shared_dealloc(shared, TSR_HOST))
        call expect("dropped", .not. tsr_shared_is_current(shared, TSR_HOST))
        call tsr_shared_release(shared)
        call refused(tsr_device_open("native", 1, device), TSR_ERR_DEVICE, "native")
    end subroutine

    subroutine text_counts_from_zero()
        type(tsr_plan) :: plan
        type(tsr_tensor) :: a, y
        a = tensor_of(x)
        call ok(tsr_plan_create(ctx, [character(40) :: "y = a.sum(axis=0) * s", "a[0, 1:3] = y[1:3]"], plan))
        y = tensor_of(2 * x)
        call ok(tsr_plan_bind(plan, "a", y))
        call tsr_tensor_release(y)
        call ok(tsr_plan_bind(plan, "b  ", a))
        call ok(tsr_plan_swap(plan, "a ", "b"))
        call ok(tsr_plan_set(plan, "s", 0.5d0))
        call ok(tsr_plan_keep(plan, "y"))
        call ok(tsr_plan_run(plan))
        call ok(tsr_plan_get(plan, "y", y))
        call expect_elements("axis 0 is the first", y, sum(x, dim=1) / 2)
        x(1, 2:3) = sum(x(:, 2:3), dim=1) / 2
        call expect_elements("a[0, 1:3] is a(1, 2:3)", a, [x])
        call tsr_plan_release(plan)
        call refused(tsr_plan_parse(ctx, "x = 1" // new_line("") // "y = (", "mine", plan), TSR_ERR_PROGRAM, "mine")
    end subroutine

    subroutine arrays_batch()
        type(tsr_array) :: a, sums
        type(tsr_tensor) :: t
        integer(int64), allocatable :: extents(:)
        integer :: dtype, has_fftw
        real(real32) :: largest
        t = tensor_of(x)
        call tsr_array_keep(a, tsr_array_from_tensor(t))
        call tsr_tensor_release(t)
        sums = tsr_array_call(ctx, "sum", [a, tsr_array_keyword("axis ", tsr_array_number(ctx, 0))])
        call ok(tsr_array_inspect(sums, dtype, extents))
        call expect("a lazy shape", dtype == TSR_FLOAT64 .and. all(extents == [4]))
        call ok(tsr_array_to_tensor(sums, t))
        call expect_elements("an array's axis 0 is the first", t, sum(x, dim=1))
        sums = tsr_array_call(ctx, "astype", [a, tsr_array_text(ctx, "float32 ")])
        call ok(tsr_array_item(tsr_array_call(ctx, "max", [sums]), largest))
        call expect("an item", abs(largest - real(maxval(x), real32)) <= 0)
        call get_environment_variable("TESSERA_TEST_FFTW", length=has_fftw)
        if (has_fftw > 0) then
            sums = tsr_array_call(ctx, "fft.rfft", [a, tsr_array_keyword("axis", tsr_array_number(ctx, 0))])
            sums = tsr_array_call(ctx, "getitem", [sums, tsr_array_number(ctx, 0)])
            call ok(tsr_array_to_tensor(tsr_array_call(ctx, "real", [sums]), t))
            call expect_elements("the wave of frequency 0 is the sum", t, sum(x, dim=1))
        end if
        call tsr_array_keep(a, tsr_array_number(ctx, "one"))
        call refused(tsr_array_evaluate(ctx), TSR_ERR_ARGUMENT, "no number")
        call tsr_array_release(a)
    end subroutine

    subroutine recorded_plans_step()
        type(tsr_plan) :: plan
        type(tsr_tensor) :: a, square, out
        integer(int64) :: kernels
        logical :: more(2)
        a = tensor_of(x)
        out = zeros(shape(x))
        call ok(tsr_plan_begin(ctx, plan))
        call ok(tsr_plan_temporary(plan, TSR_FLOAT64, shape(x), square))
        call ok(tsr_square(square, a))
        call ok(tsr_add(out, square, a))
        call ok(tsr_plan_end(plan))
        call ok(tsr_plan_optimize(plan, TSR_OPTIMIZE_NONE))
        call tsr_context_reset_counters(ctx)
        call ok(tsr_plan_run(plan))
        call ok(tsr_sync(ctx))
        call ok(tsr_context_counter(ctx, TSR_COUNTER_KERNELS, kernels))
        call expect("a kernel an operation", kernels == 2)
        call ok(tsr_plan_step(plan, more(1)))
        call expect_elements("the temporary", square, [x**2])
        call ok(tsr_plan_step(plan, more(2)))
        call expect("two steps", more(1) .and. .not. more(2))
        call expect_elements("the result", out, [x**2 + x])
        call tsr_plan_release(plan)
        call tsr_tensor_release(a)
    end subroutine

    subroutine files_keep_indices(path)
        character(*), intent(in) :: path
        integer(int64), allocatable :: extents(:)
        type(tsr_tensor) :: t
        integer :: dtype
        t = tensor_of(x)
        call ok(tsr_file_check_writable(ctx, path))
        call ok(tsr_file_check_all_writable(ctx, [path]))
        call ok(tsr_file_save_all(ctx, [path], [t]))
        call expect("the same file", tsr_file_is_same(path, path // "  "))
        call expect("another file", .not. tsr_file_is_same(path, "other.npy"))
        call ok(tsr_tensor_save(t, path // "  "))
        call ok(tsr_file_inspect(ctx, path, dtype, extents))
        call expect("the file's shape", dtype == TSR_FLOAT64 .and. all(extents == shape(x)))
        call ok(tsr_random(t, 1))
        call ok(tsr_tensor_load_into(t, path))
        call expect_elements("the whole file", t, [x])
        call ok(tsr_tensor_load(ctx, path, t))
        call expect_elements("loaded", t, [x])
        t = zeros([2, 2])
        call refused(tsr_tensor_load_into(t, path), TSR_ERR_SHAPE, "has shape (3, 4)")
        call ok(tsr_tensor_load_into(t, path, first=[2, 3]))
        call expect_elements("a box of the file", t, [x(2:3, 3:4)])
    end subroutine

    subroutine checkpoints_keep_names(path)
        character(*), intent(in) :: path
        type(tsr_checkpoint) :: saved
        type(tsr_tensor) :: t(2)
        logical :: exists(2)
        t(1) = tensor_of(x)
        t(2) = tensor_of(-x)
        call ok(tsr_checkpoint_save(ctx, path, 40, [character(8) :: "u", "pressure"], t))
        call refused(tsr_checkpoint_save(ctx, path, 41, ["u"], t), TSR_ERR_ARGUMENT, "one name for each")
        call ok(tsr_checkpoint_exists(ctx, path, exists(1)))
        call ok(tsr_checkpoint_exists(ctx, path // "2", exists(2)))
        call ok(tsr_checkpoint_open(ctx, path, saved))
        call expect("it exists", exists(1) .and. .not. exists(2))
        call expect("its step", tsr_checkpoint_step(saved) == 40)
        call expect("its last name", tsr_checkpoint_name(saved, tsr_checkpoint_count(saved)) == "pressure")
        call ok(tsr_checkpoint_load_into(saved, "pressure", t(1)))
        call expect_elements("loaded into", t(1), [-x])
        call ok(tsr_checkpoint_load(saved, "u", t(1)))
        call expect_elements("loaded", t(1), [x])
        call tsr_checkpoint_release(saved)
        call tsr_tensor_release(t)
    end subroutine
end module
