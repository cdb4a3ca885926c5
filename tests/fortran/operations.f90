! Views, operations, folds and contractions, each against Fortran's own sections and intrinsics.
module operations
    use checks
    implicit none
    real(real64), private :: x(5, 7)
    type(tsr_tensor), private :: a, c

contains

    subroutine test_operations()
        x = reshape(sample(35), shape(x))
        a = tensor_of(x)
        call slices_are_triplets()
        call views_count_from_one()
        call operands_keep_their_order()
        call numbers_are_native()
        call rearranging_is_in_element_order()
        call folds_match_intrinsics()
        call contractions_match_matmul()
        call bad_arguments_on_one_rank_fail_on_all()
        call tsr_tensor_release(a)
    end subroutine

    subroutine slices_are_triplets()
        integer :: first, last, step
        do step = -2, 2, 4
            do first = 1, 7, 3
                do last = 1, 7
                    call ok(tsr_tensor_slice(a, [tsr_slice(), tsr_slice(first, last, step)], c))
                    call expect_elements("a triplet", c, [x(:, first:last:step)])
                end do
            end do
        end do
        call ok(tsr_tensor_slice(a, [tsr_slice(2, -2), tsr_slice(step=-1)], c))
        call expect_elements("bounds from the end", c, [x(2:4, 7:1:-1)])
        call ok(tsr_tensor_slice(a, [tsr_slice(-2, -1), tsr_slice(-1, -3, -1)], c))
        call expect_elements("the last elements", c, [x(4:5, 7:5:-1)])
        call ok(tsr_tensor_slice(a, [tsr_slice(1, 0), tsr_slice(0, 1, -1)], c))
        call expect("empty triplets", all(tsr_tensor_shape(c) == 0))
        call tsr_tensor_release(c)
        call expect("a released handle is null", .not. c_associated(c%ptr))
    end subroutine

    subroutine views_count_from_one()
        type(tsr_tensor) :: wide
        integer :: i
        call ok(tsr_tensor_select(a, 2, 3, c))
        call expect_elements("a column", c, x(:, 3))
        call ok(tsr_tensor_select(a, -2, -1_int64, c))
        call expect_elements("the last row", c, x(5, :))
        call ok(tsr_tensor_transpose(a, c))
        call expect_elements("transpose", c, [transpose(x)])
        call ok(tsr_tensor_diagonal(a, 1, 1, 2, c))
        call expect_elements("diagonal", c, [(x(i, i + 1), i=1, 5)])
        call ok(tsr_tensor_expand_dims(a, 2, wide))
        call ok(tsr_tensor_broadcast_to(wide, [5, 2, 7], c))
        call expect_elements("spread", c, [spread(x, 2, 2)])
        call ok(tsr_tensor_transpose(wide, c, [3, 1, 2]))
        call expect("permuted axes", all(tsr_tensor_shape(c) == [7, 5, 1]))
        call tsr_tensor_release(c)
        call tsr_tensor_release(wide)
        call refused(tsr_tensor_select(a, 1, 0, c), TSR_ERR_SHAPE, "counts from 1")
        call refused(tsr_tensor_select(a, 3, 1, c), TSR_ERR_SHAPE, "does not have the axes (3)")
    end subroutine

    subroutine operands_keep_their_order()
        type(tsr_tensor) :: ten, mask
        call ok(tsr_tensor_constant(a, 10, ten))
        call ok(tsr_tensor_create_like(a, c))
        call ok(tsr_subtract(c, ten, a))
        call ok(tsr_abs(c, c))
        call expect_elements("abs(10 - x)", c, [abs(10 - x)])
        mask = zeros(shape(x), TSR_BOOL)
        c = zeros(shape(x))
        call ok(tsr_less(mask, a, ten))
        call ok(tsr_where(c, mask, ten, a))
        call expect_elements("where", c, [merge(10d0, x, x < 10)])
        c = zeros(shape(x))
        call ok(tsr_clip(c, a, high=ten))
        call expect_elements("clip", c, [min(x, 10d0)])
        c = zeros(shape(x))
        call ok(tsr_subtract(c, a, ten))
        call ok(tsr_fmod(c, c, ten))
        call ok(tsr_copysign(c, a, c))
        call expect_elements("copysign and fmod", c, [sign(x, mod(x - 10, 10d0))])
        c = zeros([5], TSR_BOOL)
        call ok(tsr_all(c, mask, [2]))
        call expect_elements("all", c, merge(1d0, 0d0, all(x < 10, 2)))
        call tsr_tensor_release(mask)
        call tsr_tensor_release(ten)
    end subroutine

    subroutine numbers_are_native()
        complex(real64) :: z
        integer(int64) :: bits
        call ok(tsr_tensor_create(ctx, TSR_COMPLEX128, c))
        call filled(.true., (1d0, 0d0))
        call filled(-3_int8, (-3d0, 0d0))
        call filled(2_int64**40, cmplx(2d0**40, 0, real64))
        call filled(0.5, (0.5d0, 0d0))
        call filled(0.1d0, (0.1d0, 0d0))
        call filled((1.5, -2.0), (1.5d0, -2d0))
        call filled(tsr_number_complex(0.1d0, 0.2d0), (0.1d0, 0.2d0))
        call filled(tsr_number_uint(-1_int64), cmplx(2d0**64, 0, real64))
        call filled(tsr_number_int(-1_int64), (-1d0, 0d0))
        call refused(tsr_fill(c, "one"), TSR_ERR_ARGUMENT, "tsr_fill: a number must be")
        call ok(tsr_tensor_item(c, bits))
        call expect("an item is converted", bits == -1)
        call tsr_tensor_release(c)
    contains
        subroutine filled(number, wanted)
            class(*), intent(in) :: number
            complex(real64), intent(in) :: wanted
            call ok(tsr_fill(c, number))
            call ok(tsr_tensor_item(c, z))
            call expect("a number keeps its value", abs(z - wanted) <= 0)
        end subroutine
    end subroutine

    subroutine rearranging_is_in_element_order()
        real(real64) :: y(7, 5), padded(8, 9)
        integer :: i
        c = zeros([7, 5])
        call ok(tsr_reshape(c, a))
        call ok(tsr_tensor_get(c, y))
        call expect("reshape", all(abs(y - reshape(x, [7, 5])) <= 0))
        call ok(tsr_arange(c, 1, 2))
        call expect_elements("arange", c, [(2d0 * i - 1, i=1, 35)])
        c = zeros([5])
        call ok(tsr_linspace(c, 0, 1d0, .true.))
        call expect_elements("linspace", c, [(i / 4d0, i=0, 4)])
        c = zeros([2, 3])
        call ok(tsr_eye(c, 1))
        call expect_elements("eye", c, [0d0, 0d0, 1d0, 0d0, 0d0, 1d0])
        c = zeros(shape(x))
        call ok(tsr_roll(c, a, [2, -1], [2, 1]))
        call expect_elements("roll", c, [cshift(cshift(x, -2, 2), 1, 1)])
        c = zeros(shape(x))
        call ok(tsr_roll(c, a, [3]))
        call expect_elements("a flat roll", c, cshift([x], -3))
        c = zeros([5, 14])
        call ok(tsr_concatenate(c, [a, a], 2))
        call expect_elements("concatenate", c, [x, x])
        c = zeros([2, 5, 7])
        call ok(tsr_stack(c, [a, a], 1))
        call expect_elements("stack", c, [spread(x, 1, 2)])
        c = zeros(shape(padded))
        call ok(tsr_pad(c, a, [1, 0], [2, 2], 9))
        padded = 9
        padded(2:6, 1:7) = x
        call expect_elements("pad", c, [padded])
    end subroutine

    subroutine first_negative(left, right)
        real(real64), intent(inout) :: left
        real(real64), intent(in) :: right
        if (left >= 0) left = right
    end subroutine

    subroutine folds_match_intrinsics()
        real(real64) :: value, flat(35)
        type(tsr_tensor) :: places, picked
        integer :: last
        flat = [x]
        c = zeros([7])
        call ok(tsr_sum(c, a, axes=[1], initial=3))
        call expect_elements("sum", c, sum(x, dim=1) + 3)
        c = zeros([5, 7])
        call ok(tsr_cumsum(c, a, [2]))
        call expect_elements("cumsum", c, [(sum(x(:, :last), dim=2), last=1, 7)])
        c = zeros([5, 7])
        call ok(tsr_accumulate(c, a, TSR_ACCUMULATE_MAXIMUM, 2))
        call expect_elements("accumulate", c, [(maxval(x(:, :last), dim=2), last=1, 7)])
        c = zeros([5, 7])
        call ok(tsr_accumulate(c, a, TSR_ACCUMULATE_MAXIMUM, 2))
        call ok(tsr_sort(c, c, -1, descending=.true.))
        call expect_elements("sort", c, [(maxval(x(:, :last), dim=2), last=7, 1, -1)])
        c = zeros([35])
        call ok(tsr_cumsum(c, a))
        call expect_elements("cumsum of all", c, [(sum(flat(:last)), last=1, 35)])
        c = zeros([35])
        call ok(tsr_arange(c, 0, -1))
        places = zeros([35], TSR_INT64)
        call ok(tsr_argsort(places, c, 1))
        picked = zeros([35])
        call ok(tsr_gather(picked, c, 1, places))
        call ok(tsr_scatter(c, -1, places, picked, TSR_SCATTER_ADD))
        call expect_elements("argsort", places, [(real(last, real64), last=35, 1, -1)])
        call expect_elements("gather", picked, [(real(last, real64), last=-34, 0)])
        call expect_elements("scatter", c, [(-2d0 * last, last=0, 34)])
        c = zeros([35])
        call ok(tsr_arange(c, 0, 1))
        places = zeros([35], TSR_INT64)
        call ok(tsr_searchsorted(places, c, c, right=.true.))
        call expect_elements("searchsorted", places, [(real(last, real64), last=1, 35)])
        call tsr_tensor_release(c)
        c = zeros([5, 1])
        call ok(tsr_max(c, a, [-1], keepdims=.true.))
        call expect_elements("max", c, maxval(x, dim=2))
        c = zeros([5])
        call ok(tsr_var(c, a, [2], ddof=1))
        call expect_elements("var", c, sum((x - spread(sum(x, 2) / 7, 2, 7))**2, 2) / 6)
        c = zeros([5], TSR_INT32)
        call ok(tsr_fold(c, a, TSR_FOLD_SUBTRACT, 100, [2], dtype=TSR_INT32))
        call expect_elements("fold", c, 100 - sum(x, 2))
        c = zeros([7], TSR_INT64)
        call ok(tsr_argmin(c, a, [1]))
        call expect_elements("argmin", c, real(minloc(x, dim=1), real64))
        call ok(tsr_tensor_create(ctx, TSR_INT64, c))
        call ok(tsr_argmax(c, a))
        call expect_elements("argmax", c, real(maxloc(flat), real64))
        value = 0
        call ok(tsr_fold_with(value, a, first_negative))
        call expect("fold_with", abs(value - flat(findloc(flat < 0, .true., 1))) <= 0)
    end subroutine

    subroutine contractions_match_matmul()
        real(real64) :: y(7, 3)
        complex(real64) :: z(2), product
        type(tsr_tensor) :: b
        y = reshape(sample(21), shape(y))
        b = tensor_of(y)
        c = zeros([5, 3])
        call ok(tsr_fill(c, 1))
        call ok(tsr_matmul(c, a, b, alpha=2, beta=0.5d0))
        call expect_elements("matmul", c, [2 * matmul(x, y) + 0.5d0])
        c = zeros([3, 5])
        call ok(tsr_tensordot(c, b, a, [1], [2]))
        call expect_elements("tensordot", c, [transpose(matmul(x, y))])
        c = zeros([7])
        call ok(tsr_dot_general(c, a, a, [1], [1], a_batch=[2], b_batch=[2]))
        call expect_elements("dot_general", c, sum(x * x, 1))
        c = zeros([3, 5])
        call ok(tsr_einsum(c, "ij,jk->ki   ", [a, b]))
        call expect_elements("einsum", c, [transpose(matmul(x, y))])
        call tsr_tensor_release(b)

        z = [(1d0, 2d0), (3d0, -1d0)]
        call ok(tsr_tensor_from_array(ctx, z, b))
        call ok(tsr_tensor_create(ctx, TSR_COMPLEX128, c))
        call ok(tsr_vdot(c, b, b))
        call ok(tsr_tensor_item(c, product))
        call expect("vdot", abs(product - dot_product(z, z)) <= 0)
        call ok(tsr_matmul(c, b, b, conjugate_b=.true.))
        call ok(tsr_tensor_item(c, product))
        call expect("a conjugate", abs(product - 15) <= 0)
        call tsr_tensor_release(b)
        call tsr_tensor_release(c)
    end subroutine

    subroutine bad_arguments_on_one_rank_fail_on_all()
        type(tsr_plan) :: plan
        integer :: axis, status
        axis = merge(0, 1, rank == ranks - 1)
        c = zeros([7])
        call refused(tsr_sum(c, a, [axis]), TSR_ERR_SHAPE, "they count from 1")
        call refused(tsr_pad(c, a, [1], [1], 0), TSR_ERR_SHAPE, "before has 1 entries")
        call ok(tsr_plan_begin(ctx, plan))
        status = tsr_sum(c, a, [axis])
        call expect("a refusal while recording is local", status == merge(TSR_ERR_SHAPE, TSR_OK, axis == 0))
        call refused(tsr_plan_end(plan), TSR_ERR_SHAPE, "they count from 1")
        call tsr_plan_release(plan)
        call expect_elements("the destination is untouched", c, spread(0d0, 1, 7))
    end subroutine
end module
