"""The forms, the errors and the plans of numpy.linalg. test_linalg_accuracy.py has the hard matrices."""

import os
import unittest

import matrices
import numpy as np
from programs import ProgramTest, by_numpy, difference, require_numpy
from support import HAS_SCALAPACK, require_device

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
# PoCL takes seconds to build each program's kernels.
IS_BRIEF = os.environ["TESSERA_DEVICE"] == "opencl" and not os.environ.get("TESSERA_TEST_FULL")
LIMIT = {"TESSERA_TEST_MEMORY_LIMIT": str(4 << 20)}

FORMS = """
    solve(a, v); solve(a, y.T); solve(a.T, a[::-1]); solve(z, v); solve(u, u[0]); solve(u[0], u); solve(u, v[:3])
    solve(a, stack([a, a.T])); solve(u[:, None], u[:2]); solve(f, f); solve(f, v); solve(k, k); solve(a[:0, :0], v[:0])
    solve(a, a[:, :0]); solve(u[:0], u[:0]); solve([[2, 1], [1, 3]], [1, 2]); solve(broadcast_to(a, (4, 11, 11)), a)
    inv(a); inv(z); inv(u); inv(f); inv(k); inv(a[1::2, 1::2]); inv(a[:0, :0]); inv(u[:0]); inv(full((1, 1), 4.0))
    det(a); det(z); det(u); det(k); det(f); det(a[::-1]); det(a[:0, :0]); det(u[:0]); det(a * 0); det(ones((2, 2)))
    det(eye(12) * array([1e200] * 6 + [1e-200] * 6)); slogdet(a[::-1])[0]; slogdet(z).sign; slogdet(u).logabsdet
    slogdet(a * 0)[0]; slogdet(a * 0)[1]; slogdet(a[:0, :0])[1]; det(a * nan); solve(a * nan, v); solve(u * nan, u)
    cholesky(s); cholesky(h); cholesky(h, upper=True); cholesky(a); cholesky(u); cholesky(u, upper=True)
    cholesky(a[:0, :0]); eigvalsh(a); eigvalsh(a, 'U'); eigvalsh(z); eigvalsh(u); eigvalsh(k); eigh(a[:0, :0])[1]
    eigh(u[:0]).eigenvectors; eigvalsh(where(eye(11, k=1) > 0, nan, a)); svd(y, compute_uv=False); svd(y.T).S
    svdvals(z); svdvals(u); svdvals(k); svd(a, hermitian=True)[1]; svd(y[:, :0])[0]; svd(y[:0])[2]; svd(y[:0], False)[0]
    svd(u[:0])[2]; svdvals(y[:, :0]); qr(y[:, :0], 'complete').Q; qr(y[:0])[1]; qr(y[:, :0], 'complete').R; qr(u[:0])[0]
    pinv(y); pinv(y.T); pinv(z); pinv(u); pinv(f); pinv(y, 0.7); pinv(u, rtol=full(29, 0.8)); pinv(a, hermitian=True)
    pinv(y[:0]); pinv(ones((4, 6)), rtol=None); matrix_rank(y); matrix_rank(ones((5, 9))); matrix_rank(u)
    matrix_rank(v); matrix_rank(y, 6.0); matrix_rank(y, rtol=0.7); lstsq(y, w)[0]; lstsq(y, w)[1]; lstsq(y, w)[2]
    lstsq(y, w)[3]; lstsq(y.T, v)[0]; lstsq(y.T, v)[1]; lstsq(y, y * y, -1)[0]; lstsq(y, y * y)[1]
    lstsq(y[:14], y[:14] ** 2)[1]; lstsq(y[:, :1] * v, w)[0]; lstsq(y[:, :1] * v, w)[1]; lstsq(z, v)[0]
    lstsq(y, w, 0.7)[0]; lstsq(y[:0], w[:0])[0]; lstsq(y[:, :0], w)[0]; lstsq(y * 1j + 1, w)[1]; cond(a); cond(u, -2)
    cond(u[:0]); cond(u[:0], 1)
    cond(z, 1); matrix_power(u, 0); matrix_power(a, 1); matrix_power(k, 5); matrix_power(z, -3); matrix_power(k, -1)
    matrix_power(k > 2, 2); norm(v); norm(y); norm(u); norm(z); norm(k); norm(v, 0); norm(v, 1); norm(v, -inf)
    norm(v, 3); norm(v, -1.5); norm(v[:0], inf); norm(y, 1); norm(y, -1); norm(y, inf); norm(y, -inf); norm(y, 2)
    norm(y, -2); norm(y, 'nuc'); norm(z, 'fro'); norm(3); norm(u, 1, (2, 0)); norm(u, 2, (0, 1), True); norm(u, axis=1)
    norm(u, inf, -1, keepdims=True); norm(u, keepdims=True); norm(v.astype(float16)); vector_norm(u)
    vector_norm(u, axis=(0, 2), ord=1, keepdims=True); vector_norm(z, axis=0, ord=inf); matrix_norm(u)
    matrix_norm(u, ord='nuc', keepdims=True); matrix_norm(f, ord=-1); matrix_norm(y[:0], ord=2); cross(u, u[::-1])
    cross(u, u[0].T, axis=-2); outer(v, w); diagonal(u); diagonal(u, offset=1); trace(u); matmul(y, v)
    trace(k, offset=-1, dtype=float32); matrix_transpose(u); tensordot(u, u[0]); tensordot(y, a, axes=1)
    vecdot(z, z, axis=0)
"""
SAMPLE = "solve(a, v); solve(u, u[0]); det(u); cholesky(h); eigvalsh(u); pinv(y); norm(y, 2); lstsq(y, w)[1]"
# These are unique once the signs follow the rule.
SIGNED = [
    "x, c = linalg.qr(y); e = sign(c.diagonal()); r0 = x * e; r1 = c * e[:, None]",
    "c = linalg.qr(y.T, 'r'); r = c * sign(c.diagonal())[:, None]",
    "e, x = linalg.eigh(z, 'U'); r = (x * e) @ x.conj().T",
    "x = linalg.eig(a).eigenvalues + 0j; r = (x ** 3).sum().real",
    "x, c = linalg.qr(y); x[0] = 0; c[0] = 1; r = x[0] + c[0]",
]
REFUSED = {
    "inv(y)": "must be square",
    "det(v)": "expected a matrix",
    "solve(a, w)": "shape mismatch",
    "solve(u, u[:5])": "broadcast",
    "inv(a.astype(float16))": "float16",
    "qr(y, 'fat')": "mode must be",
    "eigh(a, 'X')": "UPLO must be",
    "norm(y, 3)": "order of a matrix norm",
    "norm(v, 'fro')": "order of a vector norm",
    "norm(u, 1)": "one axis or two",
    "lstsq(u, u)": "expected one matrix",
    "matrix_power(a, 0.5)": "must be an integer",
    "pinv(a, 0.1, rtol=0.1)": "not both",
    "outer(a, v)": "two vectors",
    "cross(v, v)": "3 components",
    "solve(a * (arange(11) != 4), v)": "the matrix is singular: the pivot in column 4 is 0",
    "inv(u * (arange(29) != 17)[:, None, None])": "the matrix at (17,) is singular: the pivot in column 0 is 0",
    "cholesky(s - 1e4 * diag(arange(11) == 9))": "the matrix is not positive definite: the pivot in column 9",
    "cholesky(u - 9 * (arange(29) == 28)[:, None, None])": "the matrix at (28,) is not positive definite",
    "svd(y * nan)": "has a NaN or an infinity",
    "eigvals(a * inf)": "has a NaN or an infinity",
}
OWN_ERRORS = {
    "cholesky(s * nan)": "not positive definite: the pivot in column 0",
    "cholesky(u * nan)": "not positive definite: the pivot in column 0",
    "eigh(where(arange(29)[:, None, None] == 20, inf, u))": "the matrix at (20,) has a NaN or an infinity",
    "svdvals(full((2000, 10), inf))": "has a NaN or an infinity",
    "solve_triangular(a * (arange(11) != 3), v)": "singular: the pivot in column 3 is 0",
    "solve_triangular(u * array([1, 0, 0]), u, lower=True)": "singular: the pivot in column 1 is 0",
    "solve_triangular(a, v, 3)": "trans must be",
    "solve_tridiagonal(0, (arange(40) != 33)[:, None] + 0 * y, 0, y)": "the matrix at (33,) is singular",
    "solve_tridiagonal(v[:5], v, v, y)": "broadcast",
    "truncated_svd(y)": "give a rank",
    "truncated_svd(y, 12)": "must be from 0 to 11",
    "truncated_svd(y, rtol=-1)": "must not be negative",
}


def make_inputs():
    random = np.random.default_rng(20)
    y, z = random.standard_normal((40, 11)), matrices.gaussian(random, complex, 11, 11) + 9 * np.eye(11)
    a = random.standard_normal((11, 11)) + 9 * np.eye(11)
    return {
        **{"a": a, "y": y, "z": np.asfortranarray(z), "s": y.T @ y, "h": z @ z.conj().T, "f": a.astype(np.float32)},
        **{"u": random.random((29, 3, 3)) + 3 * np.eye(3), "k": np.rint(a[:5, :5]).astype(np.int32)},
        **{"v": random.standard_normal(11), "w": random.standard_normal(40)},
    }


def calls(text):
    return [f"r = linalg.{call.strip()}" for line in text.strip().splitlines() for call in line.split(";")]


def mismatch(got, want):
    """How two results differ, by more than the rounding of the largest element."""
    sizes = np.abs(want[np.isfinite(want)]) if want.dtype.kind in "fc" else np.zeros(1)
    epsilon = float(np.finfo(want.dtype).eps) if want.dtype.kind in "fc" else 0
    return difference(got, want, 300 * epsilon * float(sizes.max(initial=0)))


class LinearAlgebra(ProgramTest):
    def assert_values(self, expected, inputs, ranks, environment=None):
        """Each program gives its arrays, in the order of their names."""
        problems = {}
        for program, got in zip(expected, self.run_programs(list(expected), inputs, ranks, environment), strict=True):
            pairs = [] if got.error else zip(got.values.values(), expected[program], strict=True)
            problems[program] = got.error or "".join(mismatch(value, np.asarray(want)) for value, want in pairs)
        self.assert_agreement(problems, ranks)

    def assert_errors(self, words, inputs, ranks, environment=None):
        outcomes = self.run_programs(list(words), inputs, ranks, environment)
        pairs = zip(words, outcomes, strict=True)
        self.assert_agreement({p: "" if words[p] in got.error else got.error or "it ran" for p, got in pairs}, ranks)

    def test_forms_are_numpys(self):
        inputs, expected = make_inputs(), {}
        for program in calls(FORMS) + SIGNED if IS_NATIVE else calls(SAMPLE)[: 2 if IS_BRIEF else None]:
            want = by_numpy(program, inputs)
            self.assertEqual(want.error, "", program)
            expected[program] = want.values.values()
        for ranks in (1, 3) if IS_NATIVE else (3,):
            self.assert_values(expected, inputs, ranks)

    @unittest.skipUnless(IS_NATIVE, "these rules are the same code on every device")
    def test_singular_and_nearly_singular_matrices_are_measured_as_by_numpy(self):
        """Single precision's epsilon times the 100,000 rows would drop the fit's last singular value."""
        fit = "t = linspace(0, 1, 100000); x = (t[:, None] ** arange(5)).astype(float32); "
        programs = [fit + "r0, r1, r2, r3 = linalg.lstsq(x, exp(5 * t).astype(float32))"]
        programs += calls("""
            pinv(ones((4, 6), float32)); pinv(full((3, 2), 1j, complex64)); lstsq(f + 1j, f[0])[0]
            cond(ones((3, 3)), 1); cond(stack([z, 0 * z]), 'fro'); cond(u * (arange(29) != 3)[:, None, None], -inf)
            cond(a * nan, 1); svd(z, hermitian=True).S; pinv(z, hermitian=True); pinv(z, hermitian=(z == z).all())
        """)
        inputs = make_inputs()
        self.assert_values({program: by_numpy(program, inputs).values.values() for program in programs}, inputs, 3)

    @unittest.skipIf(IS_BRIEF, "it builds many kernels")
    def test_errors_reach_all_ranks_and_say_where(self):
        own = {f"r = linalg.{call}": words for call, words in OWN_ERRORS.items()}
        refused = {f"r = linalg.{call}": words for call, words in REFUSED.items()}
        self.assert_refused_as_by_numpy(refused if IS_NATIVE else dict(list(refused.items())[-5:-3]), make_inputs())
        self.assert_errors(own if IS_NATIVE else dict(list(own.items())[:3]), make_inputs(), 3)
        self.refused("line 2.*\n?.*singular", "eval", "-e", "a = ones((2, 2))\nprint(linalg.inv(a))", ranks=2)

    @unittest.skipIf(IS_BRIEF, "it builds many kernels")
    def test_triangular_solves_read_one_triangle(self):
        inputs, expected = make_inputs(), {}
        for name, b in [("z", "v"), ("u", "u")][0 if IS_NATIVE else 1 :]:
            for trans, lower, unit in [(0, False, False), (1, True, True), ("'C'", False, False), ("'N'", True, True)]:
                a = (np.tril if lower else np.triu)(inputs[name])
                a = np.where(np.eye(a.shape[-1]) > 0, 1, a) if unit else a
                a = {1: a.mT, "'C'": a.conj().mT}.get(trans, a)
                program = f"r = linalg.solve_triangular({name}, {b}, {trans}, {lower}, unit_diagonal={unit})"
                expected[program] = [np.linalg.solve(a, inputs[b])]
        self.assert_values(expected, inputs, 2)

    def test_tridiagonal_systems_along_each_axis(self):
        random, inputs, ratios = np.random.default_rng(3), {}, {}
        cases = [((21, 7, 35), 0), ((21, 7, 35), 1), ((21, 7, 35), -1), ((90,), 0), ((1, 5), 0), ((40, 2), 1)]
        for i, (shape, axis) in enumerate(cases if IS_NATIVE else cases[1 : 2 if IS_BRIEF else 3]):
            dtype, n = matrices.FLOATS[i % 4], shape[axis]
            # No diagonal is dominant, so rows must be exchanged. Every other case shares its outer bands.
            low, middle, high, b = matrices.gaussian(random, dtype, 4, *shape).astype(dtype)
            lines = [np.moveaxis(array, axis, -1) for array in (low, middle, high, b)]
            if i % 2:
                lines[0], lines[2] = (band.reshape(-1, n)[0] for band in (lines[0], lines[2]))
                low, high = lines[0][1:], lines[2][:-1]
            inputs |= {f"l{i}": low, f"d{i}": middle, f"u{i}": high, f"b{i}": b}
            a = sum(band[..., None] * np.eye(n, k=k - 1, dtype=dtype) for k, band in enumerate(lines[:3]))
            ratios[f"r = linalg.solve_tridiagonal(l{i}, d{i}, u{i}, b{i}, {axis})"] = (a, lines[3], axis)
        for ranks in (1, 4) if IS_NATIVE else (2,):
            for (a, b, axis), got in zip(ratios.values(), self.run_programs(list(ratios), inputs, ranks), strict=True):
                self.assertEqual(got.error, "")
                x = np.moveaxis(got.values["r"], axis, -1)
                self.assertEqual(x.dtype, b.dtype)
                self.assertLess(matrices.solve_ratio(a, b[..., None], x[..., None]), matrices.THRESHOLD)

    @unittest.skipIf(IS_BRIEF, "it builds many kernels")
    def test_truncated_svd_finds_the_leading_triplets(self):
        random = np.random.default_rng(4)
        left, right = (np.linalg.qr(matrices.gaussian(random, complex, side, 60))[0] for side in (700, 60))
        values = 0.5 ** np.arange(60)
        inputs = {"a": (left * values) @ right.conj().T}
        cases = {"a, 5": 5, "a.T, 5, seed=3": 5, "a, rtol=1e-6": 20, "a.T, 7, 1e-6": 7, "a, 0": 0, "0 * a, rtol=0.1": 0}
        cases = cases if IS_NATIVE else {"a, 5": 5}
        programs = [f"r0, r1, r2 = linalg.truncated_svd({arguments})" for arguments in cases]
        whole, *outcomes = self.run_programs(["r = linalg.svd(a, False).Vh", *programs], inputs)
        for (arguments, rank), got in zip(cases.items(), outcomes, strict=True):
            self.assertEqual(got.error, "")
            u, s, vh = got.values.values()
            np.testing.assert_allclose(s, values[:rank], rtol=1e-9)
            best = (left[:, :rank] * values[:rank]) @ right[:, :rank].conj().T
            np.testing.assert_allclose((u * s) @ vh, best.T if ".T" in arguments else best, atol=1e-12)
        np.testing.assert_allclose(outcomes[0].values["r2"], whole.values["r"][:5], atol=1e-11)

    @unittest.skipUnless(IS_NATIVE, "the rule of signs is the same code on every device")
    def test_signs_do_not_depend_on_the_ranks(self):
        """The vectors of this matrix have pairs of entries that are equal but for rounding."""
        laplacian = "a = 2 * eye(190) - eye(190, k=1) - eye(190, k=-1); "
        programs = [laplacian + "r = linalg.eigh(a)[1]", laplacian + "r0, r1 = linalg.qr(a)"]
        programs += ["r0, r1, r2 = linalg.svd(random((3000, 9), 1) - 0.5, False)"]
        alone = self.run_programs(programs, ranks=1)
        for first, got in zip(alone, self.run_programs(programs, ranks=4, environment=LIMIT), strict=True):
            self.assertEqual((first.error, got.error), ("", ""))
            for name, value in first.values.items():
                np.testing.assert_allclose(got.values[name], value, atol=1e-9)

    @unittest.skipUnless(IS_NATIVE and HAS_SCALAPACK, "it needs ScaLAPACK, which runs on the host")
    def test_large_matrices_fail_and_go_on(self):
        random = np.random.default_rng(5)
        inputs = {"a": random.standard_normal((190, 190)) / 30 + np.eye(190)}
        inputs["n"] = np.where(np.arange(190)[:, None] * np.arange(190) == 151 * 149, np.nan, inputs["a"])
        errors = {
            "r = linalg.solve(a * (arange(190) != 150), a)": "singular: the pivot in column 150 is 0",
            "r = linalg.solve_triangular(a * (arange(190) != 99), a)": "singular: the pivot in column 99 is 0",
            "r = linalg.cholesky(diag(170.0 - arange(190)))": "not positive definite: the pivot in column 170",
            "r = linalg.cholesky(n + 9 * eye(190))": "not positive definite: the pivot in column 151",
            "r = linalg.cholesky(diag(where(arange(190) == 70, nan, 170.0 - arange(190))))": "the pivot in column 70",
            "r = linalg.solve_triangular(a * (arange(190) % 50 != 49), a)": "the pivot in column 49",
            "r = linalg.inv(stack([a, 0 * a]))": "the matrix at (1,) is singular",
            "r = linalg.eigh(n)": "has a NaN",
            "r = linalg.svdvals(n)": "has a NaN",
        }
        self.assert_errors(errors, inputs, 4, LIMIT)
        expected = {
            "r0, r1 = linalg.slogdet(a[::-1])": np.linalg.slogdet(inputs["a"][::-1]),
            "r = linalg.det(stack([a, a.T * 1.01]))": [np.linalg.det([inputs["a"], inputs["a"] * 1.01])],
            "r = linalg.inv(a.T[::-1])": [np.linalg.inv(inputs["a"].T[::-1])],
            "r = isnan(linalg.inv(n)).any() & isnan(linalg.qr(n).R).any() & isnan(linalg.det(n))": [np.True_],
        }
        self.assert_values(expected, inputs, 5, LIMIT)

    @unittest.skipUnless(IS_NATIVE, "these plans are the host's")
    def test_a_matrix_that_one_rank_must_take_is_refused_if_it_does_not_fit(self):
        options = ["--memory-limit", "4M", "-e"]
        without = {"TESSERA_WITHOUT": "scalapack"}
        self.refused(
            "does not fit.*libscalapack", "eval", *options, "print(linalg.inv(eye(500)))", ranks=2, environment=without
        )
        self.refused("does not fit.*one rank", "eval", *options, "print(linalg.eigvals(eye(600)))", ranks=2)
        self.assertEqual(
            self.tessera("eval", *options, "print(linalg.det(eye(200)))", ranks=2, environment=without).stdout, "1.0\n"
        )

    @unittest.skipUnless(IS_NATIVE, "these plans are the host's")
    def test_explain_shows_the_method(self):
        methods = {
            "inv(ones((200, 200)))": "one whole matrix by LAPACK: every rank alike",
            "eig(ones((2000, 2000)))": "one whole matrix by LAPACK: one rank",
            "inv(ones((100000, 4, 4)))": "a batch of 100000 by a kernel for tiny matrices: each rank its own",
            "svd(ones((100, 1000000)), False)": "TSQR of 64 blocks of rows, in 3 levels",
            **({"eigh(ones((4000, 4000)))": "ScaLAPACK on a grid of 8 x 8"} if HAS_SCALAPACK else {}),
        }
        for call, words in methods.items():
            self.assertIn(words, self.tessera("explain", "--ranks", 64, "-e", f"r = linalg.{call}").stdout)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
