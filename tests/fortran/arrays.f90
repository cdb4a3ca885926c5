! Native arrays: copying, adopting, borrowing and exchanging their ghosts.
module arrays
    use checks
    implicit none
    integer, parameter, private :: nx = 4, ny = 5
    real(real64), private :: x(nx, ny)
    integer, private :: lo, hi ! this rank's columns: uneven, in reverse rank order, and none on some of 7 ranks

contains

    subroutine test_arrays()
        x = reshape(sample(nx * ny), shape(x))
        lo = (ranks - 1 - rank) * ny / ranks + 1
        hi = (ranks - rank) * ny / ranks
        call every_type_has_its_dtype()
        call sections_are_copied_in_and_out()
        call wrong_arrays_on_one_rank_fail_on_all()
        call adopted_arrays_change_in_place()
        call adopted_sections_are_not_copied()
        call overlapping_sections_are_noticed()
        call halos_fill_and_add()
        call borrowed_pointers_have_global_bounds()
        call layouts_count_from_one()
        call block_cyclic_parts_hold_their_columns()
    end subroutine

    subroutine every_type_has_its_dtype()
        type(tsr_tensor) :: t(8)
        integer :: i
        call ok(tsr_tensor_from_array(ctx, [.true._c_bool], t(1)))
        call ok(tsr_tensor_from_array(ctx, [1_int8], t(2)))
        call ok(tsr_tensor_from_array(ctx, [1_int16], t(3)))
        call ok(tsr_tensor_from_array(ctx, reshape([1], [1, 1, 1, 1, 1, 1, 1]), t(4)))
        call ok(tsr_tensor_from_array(ctx, [1_int64], t(5)))
        call ok(tsr_tensor_from_array(ctx, [1.0], t(6)))
        call ok(tsr_tensor_from_array(ctx, [(1.0, 0.0)], t(7)))
        call ok(tsr_tensor_from_array(ctx, [(1d0, 0d0)], t(8)))
        call expect("dtypes", all([(tsr_tensor_dtype(t(i)), i=1, 8)] == [TSR_BOOL, TSR_INT8, TSR_INT16, TSR_INT32, &
                                  TSR_INT64, TSR_FLOAT32, TSR_COMPLEX64, TSR_COMPLEX128]))
        call expect("seven axes", tsr_tensor_ndim(t(4)) == 7)
        do i = 1, 8
            call expect_elements("one of each type", t(i), [1d0])
        end do
    end subroutine

    subroutine sections_are_copied_in_and_out()
        real(real64) :: wide(2 * nx, ny), part(2, lo:hi), none(0, 0)
        type(tsr_tensor) :: t
        t = zeros(shape(x))
        call ok(tsr_tensor_set(t, x(nx:1:-1, :)))
        wide = 7
        call ok(tsr_tensor_get(t, wide(2 * nx:1:-2, :)))
        call expect("sections", all(abs(wide(2::2, :) - x) <= 0) .and. all(abs(wide(1::2, :) - 7) <= 0))
        if (rank == ranks - 1) call ok(tsr_tensor_scatter(t, ranks - 1, x))
        if (rank /= ranks - 1) call ok(tsr_tensor_scatter(t, ranks - 1, none))
        call ok(tsr_tensor_gather(t, 0, wide(:nx, :)))
        call expect("scatter and gather", rank /= 0 .or. all(abs(wide(:nx, :) - x) <= 0))
        call ok(tsr_tensor_read_box(t, [2, lo], part))
        call expect("a box", all(abs(part - x(2:3, lo:hi)) <= 0))
        call tsr_tensor_release(t)
    end subroutine

    subroutine wrong_arrays_on_one_rank_fail_on_all()
        real(real64), target :: y(nx, merge(ny - 1, ny, rank == ranks - 1))
        real(real32) :: single(nx, ny)
        type(tsr_tensor) :: t, adopted
        t = tensor_of(x)
        y = 1
        call refused(tsr_tensor_get(t, y), TSR_ERR_SHAPE, "the tensor has shape (4, 5), but the array has (4, 4)")
        call refused(tsr_tensor_set(t, y), TSR_ERR_SHAPE, "but the array has (4, 4)")
        call refused(tsr_tensor_gather(t, ranks - 1, y), TSR_ERR_SHAPE, "but the array has (4, 4)")
        call refused(tsr_tensor_scatter(t, ranks - 1, y), TSR_ERR_SHAPE, "but the array has (4, 4)")
        call refused(tsr_tensor_get(t, single), TSR_ERR_DTYPE, "holds float64, but the variable holds float32")
        call refused(tsr_tensor_read_box(t, spread(1, 1, size(y, 2) - 3), y), TSR_ERR_SHAPE, "first has 1 entries")
        call refused(tsr_tensor_adopt(ctx, y, adopted, ghosts=[0, 2], ghosts_after=[0, 3]), TSR_ERR_SHAPE, &
                     "smaller than its ghosts")
        call expect("the array is untouched", all(abs(y - 1) <= 0))
        call expect_elements("the tensor is untouched", t, [x])
    end subroutine

    subroutine adopted_arrays_change_in_place()
        real(real64), allocatable, target :: u(:, :)
        type(tsr_tensor) :: t, whole
        type(tsr_block_info) :: block
        type(c_ptr) :: owned
        allocate (u(0:nx + 1, lo - 1:hi + 1), source=-1d0)
        u(1:nx, lo:hi) = x(:, lo:hi)
        call ok(tsr_tensor_adopt(ctx, u, t, first=[1, lo], shape=shape(x), ghosts=[1, 1], reports_changes=.true.))
        call ok(tsr_square(t, t))
        call expect("in place", all(abs(u(1:nx, lo:hi) - x(:, lo:hi)**2) <= 0) .and. all(abs(u(0, :) + 1) <= 0))
        u(1:nx, lo:hi) = x(:, lo:hi)
        call ok(tsr_tensor_changed(t))
        call ok(tsr_tensor_borrow(t, TSR_ON_HOST, TSR_READ, block))
        owned = c_loc(u(1, lo))
        call expect("the block is the array", hi < lo .or. c_associated(block%data, owned))
        call expect("its place", hi < lo .or. all([block%first, block%extent] == [1, lo, nx, hi - lo + 1]))
        call expect("its shape", hi < lo .or. all([block%strides, block%ghosts_after] == [1, nx + 2, 1, 1]))
        call expect("its size", block%count == nx * (hi - lo + 1))
        call ok(tsr_tensor_with_ghosts(t, whole))
        call expect("the view has the ghosts", all(tsr_tensor_shape(whole) == shape(x) + 2))
        call tsr_tensor_release(whole)
        call expect_elements("global positions", t, [x])
    end subroutine

    subroutine adopted_sections_are_not_copied()
        real(real64), target :: u(3, nx, 2), wanted(3, nx, 2)
        type(tsr_tensor) :: t
        integer :: i
        u = 0
        call ok(tsr_tensor_adopt(ctx, u(2, nx:1:-1, :), t))
        call expect("ranks lie along the last axis", all(tsr_tensor_shape(t) == [nx, 2 * ranks]))
        call ok(tsr_arange(t, 1, 1))
        wanted = 0
        wanted(2, nx:1:-1, :) = reshape([(2 * nx * rank + i, i=1, 2 * nx)], [nx, 2])
        call expect("a strided section", all(abs(u - wanted) <= 0))
        call tsr_tensor_release(t)
        call ok(tsr_tensor_adopt(ctx, TSR_FLOAT64, [2_int64], c_loc(u), t, strides=[3_int64], start=1_int64))
        call ok(tsr_fill(t, -5))
        wanted(2, 1:2, 1) = -5
        call expect("an address", all(abs(u - wanted) <= 0))
        call tsr_tensor_release(t)
    end subroutine

    subroutine overlapping_sections_are_noticed()
        real(real64), target :: u(2, nx)
        type(tsr_tensor) :: t(3)
        u(1, :) = 1
        u(2, :) = 2
        call ok(tsr_tensor_adopt(ctx, u(1, :), t(1)))
        call ok(tsr_tensor_adopt(ctx, u(2, :), t(2)))
        call ok(tsr_tensor_adopt(ctx, u(1, nx:1:-1), t(3)))
        call refused(tsr_copy(t(1), t(3)), TSR_ERR_ARGUMENT, "overlaps in memory")
        call ok(tsr_add(t(2), t(1), t(3)))
        call ok(tsr_copy(t(1), t(2)))
        call expect("interleaved sections", all(abs(u - 2) <= 0))
        call tsr_tensor_release(t)
    end subroutine

    subroutine halos_fill_and_add()
        real(real64), target :: u(0:nx + 1, lo - 1:hi + 1), wrapped(nx, 0:ny + 1)
        type(tsr_tensor) :: t
        type(tsr_halo) :: halo
        u = -1
        u(1:nx, lo:hi) = x(:, lo:hi)
        wrapped = reshape([x(:, ny), x, x(:, 1)], shape(wrapped))
        call ok(tsr_tensor_adopt(ctx, u, t, first=[1_int64, int(lo, int64)], ghosts=[1, 1]))
        call ok(tsr_halo_create([t], halo, periodic=[.false., .true.]))
        call ok(tsr_halo_exchange(halo, TSR_HALO_FILL))
        call expect("ghosts", hi < lo .or. all(abs(u(1:nx, :) - wrapped(:, lo - 1:hi + 1)) <= 0))
        call expect("walls", all(abs(u(0, :) + 1) <= 0))
        call tsr_halo_release(halo)

        u = 1
        call ok(tsr_halo_create([t], halo, [0, 0], ghosts_after=[1, 0], periodic=[.true., .false.], corners=.true.))
        call ok(tsr_halo_begin(halo, TSR_HALO_ADD))
        call ok(tsr_halo_end(halo))
        call tsr_halo_release(halo)
        call expect_elements("the reverse", t, [spread([2d0, 1d0, 1d0, 1d0], 2, ny)])
    end subroutine

    subroutine borrowed_pointers_have_global_bounds()
        real(real64), pointer :: u(:, :)
        type(tsr_layout) :: layout
        type(tsr_tensor) :: t, view
        call ok(tsr_layout_from_blocks(ctx, [nx, hi - lo + 1], layout, first=[1, lo]))
        call ok(tsr_tensor_create_ghosted(ctx, TSR_FLOAT64, layout, t, [2, 1], ghosts_after=[0, 1]))
        call tsr_layout_release(layout)
        call ok(tsr_tensor_borrow(t, TSR_WRITE, u))
        call expect("bounds", all([lbound(u), ubound(u)] == merge([-1, lo - 1, nx, hi + 1], [1, 1, 0, 0], hi >= lo)))
        if (size(u) > 0) u(1:nx, lo:hi) = x(:, lo:hi)
        call ok(tsr_tensor_slice(t, [tsr_slice(step=2)], view))
        call expect("no pointer to a strided view", &
                    tsr_tensor_borrow(view, TSR_READ, u) == merge(TSR_ERR_UNSUPPORTED, TSR_OK, hi >= lo))
        call tsr_tensor_release(view)
        call expect_elements("written through a pointer", t, [x])
    end subroutine

    subroutine layouts_count_from_one()
        integer(int64) :: first(2), extent(2)
        type(tsr_layout) :: layout
        type(tsr_tensor) :: t(3)
        call ok(tsr_layout_create(ctx, [3 * ranks, 2], layout, parts=[TSR_SPLIT, TSR_WHOLE]))
        call ok(tsr_tensor_create_in(ctx, TSR_FLOAT64, layout, t(1)))
        call ok(tsr_layout_block(tsr_tensor_layout(t(1)), rank, first, extent))
        call expect("a block", all([first, extent] == [3 * rank + 1, 1, 3, 2]))
        call expect("its elements", tsr_shared_count(tsr_tensor_local(t(1))) == 6)
        call refused(tsr_layout_block(layout, rank, first(:1), extent), TSR_ERR_SHAPE, "first has 1 entries")
        call tsr_layout_release(layout)
        t(2) = tensor_of(x)
        call ok(tsr_layout_create(ctx, shape(x), layout, order=TSR_ROW_MAJOR))
        call ok(tsr_tensor_redistribute(t(2), layout, t(3)))
        call expect_elements("another layout and order", t(3), [x])
        call tsr_layout_release(layout)
        call tsr_tensor_release(t)
    end subroutine

    ! A grid of one row, which deals out single columns.
    subroutine block_cyclic_parts_hold_their_columns()
        real(real64) :: part(nx, (ny - rank + ranks - 1) / ranks)
        integer, parameter :: descriptor(9) = [1, 0, nx, ny, 2, 1, 0, 0, nx]
        type(tsr_tensor) :: t
        t = tensor_of(x)
        call ok(tsr_tensor_to_block_cyclic(t, descriptor, 1, ranks, 0, rank, part))
        call expect("columns in turn", all(abs(part - x(:, rank + 1::ranks)) <= 0))
        call refused(tsr_tensor_to_block_cyclic(t, descriptor, 1, ranks, 0, rank, part(:, merge(2, 1, rank == 0):)), &
                     TSR_ERR_SHAPE, "too small for this rank's part")
        call ok(tsr_tensor_from_block_cyclic(t, descriptor, 1, ranks, 0, rank, -part))
        call expect_elements("and back", t, [-x])
    end subroutine
end module
