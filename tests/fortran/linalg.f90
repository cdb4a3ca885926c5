! Linear algebra, checked with Fortran's own matmul.
module linalg
    use checks
    implicit none

contains

    subroutine test_linalg()
        real(real64) :: x(5, 5), y(5, 2), got(5, 2), q(5, 2), r(2, 2), norms(2)
        type(tsr_tensor) :: t(6)
        integer :: i
        x = reshape(sample(25), shape(x))
        y = reshape(sample(10), shape(y))
        t = [tensor_of(x), tensor_of(y), zeros([5, 2]), zeros([2, 2]), zeros([2]), zeros([5, 5])]
        call ok(tsr_solve(t(3), t(1), t(2)))
        call ok(tsr_tensor_get(t(3), got))
        call expect("solve", maxval(abs(matmul(x, got) - y)) < 1d-10)
        call ok(tsr_solve_triangular(t(3), t(1), t(2), upper=.true., adjoint=.true.))
        call ok(tsr_tensor_get(t(3), got))
        do i = 1, 4
            x(i + 1:, i) = 0
        end do
        call expect("solve_triangular", maxval(abs(matmul(transpose(x), got) - y)) < 1d-10)
        call ok(tsr_qr(t(3), t(4), t(2)))
        call ok(tsr_tensor_get(t(3), q))
        call ok(tsr_tensor_get(t(4), r))
        call expect("qr", maxval(abs(matmul(q, r) - y)) < 1d-10 .and. abs(r(2, 1)) <= 0)
        call ok(tsr_vector_norm(t(5), t(2), 2, axes=[1]))
        call ok(tsr_tensor_get(t(5), norms))
        call expect("vector_norm", maxval(abs(norms - norm2(y, dim=1))) < 1d-10)
        call refused(tsr_cholesky(t(6), t(6)), TSR_ERR_LINALG, "not positive definite")
        call refused(tsr_pinv(t(6), t(1), rtol=(0d0, 1d0)), TSR_ERR_DTYPE, "rtol")
        call tsr_tensor_release(t)
    end subroutine
end module
