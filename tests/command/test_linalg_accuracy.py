"""Each method of linear algebra, by LAPACK's ratios on LAPACK's kinds of matrix."""

import functools
import os
import unittest

import matrices
import numpy as np
from matrices import EIGH_THRESHOLD, FLOATS, KINDS, REGULAR, SVD_THRESHOLD, THRESHOLD
from programs import ProgramTest, require_numpy
from support import HAS_SCALAPACK, require_device, skip_all

DEVICE = os.environ["TESSERA_DEVICE"]
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
# PoCL takes seconds to build each program's kernels, so it gets a sample, and only in a full run.
IS_SAMPLE = DEVICE == "opencl"
HARD = ("worst_condition", "deficient", "huge", "faint")
# Under this limit, a matrix of more than 256 KiB is large.
LIMIT = {"TESSERA_TEST_MEMORY_LIMIT": str(4 << 20)}
LARGE_ORDER = {"float32": 259, "float64": 185, "complex64": 185, "complex128": 131}


class Cases:
    """Programs, each with the function that gives the ratio of its results, and the threshold."""

    def __init__(self):
        self.random, self.inputs, self.checks = np.random.default_rng(20), {}, {}

    def add(self, text, label, ratio, *operands, threshold=THRESHOLD):
        names = [f"x{len(self.inputs) + i}" for i in range(len(operands))]
        self.inputs |= dict(zip(names, operands, strict=True))
        self.checks[f"{text.format(*names)}  # {label}"] = (functools.partial(ratio, *operands), threshold)

    def add_systems(self, kind, dtype, shape, sides):
        label, make = f"{kind} {dtype} {shape}", functools.partial(matrices.make, self.random, kind, dtype, shape)
        a, lower = make(), np.linalg.cholesky(matrices.wide(definite := make("definite")))
        x = matrices.gaussian(self.random, dtype, *shape[:-1], sides)
        self.add("r = linalg.solve({}, {})", label, matrices.solve_ratio, a, (a @ x).astype(dtype))
        self.add("r = linalg.cholesky({})", label, matrices.cholesky_ratio, definite)
        text = "r = linalg.solve_triangular({}, {}, lower=True)"
        self.add(text, label, matrices.solve_ratio, lower.astype(dtype), (lower @ x).astype(dtype))
        text = "r = linalg.solve_triangular({}, {})"
        self.add(text, label, matrices.solve_ratio, lower.mT.astype(dtype), (lower.mT @ x).astype(dtype))

    def add_eigenproblems(self, kind, dtype, shape):
        label, a = f"{kind} {dtype} {shape}", matrices.make(self.random, kind, dtype, shape, "hermitian")
        self.add("r0, r1 = linalg.eigh({})", label, matrices.eigh_ratio, a, threshold=EIGH_THRESHOLD)
        of_values = functools.partial(matrices.values_ratio, function=np.linalg.eigvalsh)
        self.add("r = linalg.eigvalsh({})", label, of_values, a, threshold=EIGH_THRESHOLD)

    def add_factors(self, kind, dtype, shape, complete=False):
        label, a = f"{kind} {dtype} {shape}", matrices.make(self.random, kind, dtype, shape)
        self.add(f"r0, r1 = linalg.qr({{}}, '{'complete' if complete else 'reduced'}')", label, matrices.qr_ratio, a)
        self.add(f"r0, r1, r2 = linalg.svd({{}}, {complete})", label, matrices.svd_ratio, a, threshold=SVD_THRESHOLD)
        of_values = functools.partial(matrices.values_ratio, function=np.linalg.svdvals)
        self.add("r = linalg.svdvals({})", label, of_values, a, threshold=SVD_THRESHOLD)
        if len(shape) == 2:
            b = matrices.gaussian(self.random, dtype, shape[0], 2).astype(dtype)
            # A tolerance keeps the work in the operands' precision.
            text = f"r = linalg.lstsq({{}}, {{}}, {max(shape) * float(np.finfo(dtype).eps)})[0]"
            self.add(text, label, matrices.least_squares_ratio, a, b)

    def add_square(self, kind, dtype, shape):
        if kind in REGULAR:
            self.add_systems(kind, dtype, shape, 3)
        self.add_eigenproblems(kind, dtype, shape)
        self.add_factors(kind, dtype, shape)


def sweep(kinds, turn=0, is_whole=IS_FULL):
    """Every kind in every dtype, or outside a full run, each in one dtype that changes with `turn`."""
    if IS_SAMPLE:
        return [(kind, FLOATS[1 + turn % 2]) for kind in HARD[:2]]
    if is_whole:
        return [(kind, dtype) for kind in kinds for dtype in FLOATS]
    return [(kind, FLOATS[(i + turn) % len(FLOATS)]) for i, kind in enumerate(kinds)]


class Accuracy(ProgramTest):
    def assert_accurate(self, cases, ranks, environment=None):
        problems = {}
        outcomes = self.run_programs(list(cases.checks), cases.inputs, ranks, environment)
        for (program, (find_ratio, threshold)), got in zip(cases.checks.items(), outcomes, strict=True):
            try:
                assert not got.error, got.error
                found = find_ratio(*got.values.values())
                assert found < threshold, f"the ratio is {found:.3g}"
            except AssertionError as problem:
                problems[program] = str(problem)
        self.assert_agreement(dict.fromkeys(cases.checks, "") | problems, ranks)

    def assert_method(self, words, program, ranks, *options):
        plan = self.tessera("explain", "--ranks", ranks, *options, "-e", program).stdout
        self.assertIn(words, plan)

    def test_small_matrices(self):
        cases = Cases()
        for turn, n in enumerate([19] if IS_SAMPLE else [9, 50, 300] if IS_FULL else [9, 50]):
            for kind, dtype in sweep(KINDS, turn, is_whole=IS_FULL and n < 300):
                cases.add_square(kind, dtype, (n, n))
                a = matrices.make(cases.random, kind, dtype, (n, n))
                cases.add("r0, r1 = linalg.eig({})", f"{kind} {dtype}", matrices.eig_ratio, a)
                if not IS_SAMPLE:
                    cases.add_factors(kind, dtype, (n + 7, n) if turn else (n, 2 * n), complete=kind in HARD)
        self.assert_accurate(cases, 2)

    def test_batches(self):
        cases = Cases()
        shapes = [(100, 1, 1), (200, 2, 2), (200, 3, 3), (5, 20, 4, 4), (50, 8, 8), (40, 12, 12), (4, 40, 40)]
        for turn, shape in enumerate([shapes[2]] if IS_SAMPLE else shapes, 1):
            for kind, dtype in sweep(KINDS, turn):
                # A GPU compiles anew for each shape and dtype.
                cases.add_square(kind, FLOATS[turn % 4] if DEVICE == "cuda" else dtype, shape)
        for kind, dtype in [] if IS_SAMPLE else sweep(KINDS if DEVICE == "native" else HARD[:1]):
            cases.add_factors(kind, dtype, (90, 7, 3), complete=True)
            cases.add_factors(kind, dtype, (20, 9, 30), complete=True)
        for kind in [] if IS_SAMPLE else ["clustered", "faint"]:
            cases.add_square(kind, "complex64", (6, 33, 33))
        self.assert_accurate(cases, 3)

    def test_tall_and_wide_matrices(self):
        self.assert_method("TSQR of 3 blocks", "r = linalg.qr(ones((1501, 12)))", 3)
        for turn, ranks in enumerate([3] if IS_SAMPLE else [1, 3, 10] if IS_FULL else [1, 3]):
            cases = Cases()
            for kind, dtype in sweep(KINDS, turn):
                cases.add_factors(kind, dtype, (1501, 12))
            for kind, dtype in [] if IS_SAMPLE else sweep(HARD, turn + 1):
                cases.add_factors(kind, dtype, (2, 300, 60) if ranks > 1 else (5, 140001))
            if ranks == 1:
                # The host stacks the R of 11 chunks, and must cut that stack between two of them.
                a = matrices.make(cases.random, "deficient", "complex128", (11001, 130))
                cases.add("r0, r1 = linalg.qr({})", "three levels", matrices.qr_ratio, a)
            self.assert_accurate(cases, ranks)

    def test_many_right_hand_sides(self):
        self.assert_method("its own right-hand sides", "r = linalg.solve(eye(20), ones((20, 1000)))", 3)
        cases = Cases()
        for kind, dtype in sweep(REGULAR)[: 1 if IS_SAMPLE else None]:
            cases.add_systems(kind, dtype, (20, 20), 1000)
        self.assert_accurate(cases, 3)

    def test_large_matrices(self):
        if not HAS_SCALAPACK:
            self.skipTest("this build has no ScaLAPACK")
        self.assert_method("ScaLAPACK on a grid of 2 x 2", "r = linalg.inv(eye(185))", 4, "--memory-limit", "4M")
        for turn, ranks in enumerate([2, 3, 4, 7] if IS_FULL else [2] if IS_SAMPLE else [2, 4]):
            cases = Cases()
            for i, kind in enumerate(
                HARD[:1] if IS_SAMPLE else (*HARD, "clustered") if IS_FULL or turn == 0 else HARD[:2]
            ):
                dtype = FLOATS[(i + turn + 1) % len(FLOATS)]
                n = LARGE_ORDER[dtype]
                cases.add_square(kind, dtype, (n, n))
                if i == 1:
                    cases.add_factors(kind, dtype, (n + 30, n - 20), complete=True)
            if ranks > 2:
                cases.add_systems("mild", "float64", (2, 185, 185), 1)
            self.assert_accurate(cases, ranks, LIMIT)


if __name__ == "__main__":
    require_numpy()
    require_device()
    if IS_SAMPLE and not IS_FULL:
        skip_all("on OpenCL, only a full run has time to build these kernels")
    unittest.main()
