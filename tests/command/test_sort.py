"""Sorts and the functions that are built on them, against NumPy."""

import json
import os
import shutil
import unittest

import numpy as np
from programs import ProgramTest, require_numpy
from support import BIN, DTYPES, require_device, skip_all

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
RANKS = (1, 3, 7) if IS_NATIVE else (3,)
MODEL_RANKS, MODEL_COUNT = 12, 12 << 20
METHODS = """linear midpoint averaged_inverted_cdf interpolated_inverted_cdf hazen weibull median_unbiased
    normal_unbiased lower higher nearest inverted_cdf closest_observation"""

SORTS = """
    sort(a); sort(a, 0); sort(a, None); sort(g, 0); sort(t, 1, 'heapsort'); sort(f, -2); sort(a[::-1, 1::2].T)
    sort(a[:0]); sort(a[:0], 0); sort(a[:1], 0); sort([3, 1, 2]); sort(broadcast_to(v, (9, 50)), 0); sort(long[5:4200])
    sort(ones(5000)); sort(sum(t, 0)); sort(v[2], None); sort(wide); sort(wide.T, 0); sort(wide.reshape(2, 2, -1))
    argsort(g, 0, 'stable'); g.argsort(axis=None, stable=True); argsort(v[2]); argsort(wide, stable=True)
    argsort(zeros(5000), stable=True); argsort(a[:, :0]); sort_complex(k); partition(v, 7)[7]
    partition(v, array([3, 7, 9]))[7]; sort(v[argpartition(v, arange(2) + 3)[:3]])
    sort(v[argpartition(v, [3, -9])[:3]]); lexsort((k[0], k[1] // 4)); lexsort(k); lexsort((a, g, k > 0), 0)
    lexsort((long, long > 0))
"""
SEARCHES = """
    searchsorted(sort(v), a); searchsorted(sort(g.ravel()), g.T, 'right'); sort(v).searchsorted(0.5)
    searchsorted(v[:0], a)
    searchsorted([1, 2], v[:0]); searchsorted(sort(k[0]), 1e300); searchsorted(v, a, sorter=argsort(v))
    searchsorted(arange(4), broadcast_to(v, (9, 50))); searchsorted(arange(70000) // 3, k * 999, 'right')
    searchsorted(arange(70000) // 3, arange(80000)[::-1] % 9); searchsorted(arange(70000) // 3, arange(80000), 'right')
    digitize(g, [-1, 0, 0, 0.5]); digitize(g, [1, 0.25, 0], True); digitize(0.5, [0, 1]); digitize(a, [0])
    digitize(a, [1, 1], right=True); digitize(a, v[:0])
"""
LARGE_SEARCHES = """
    searchsorted(arange(70000), full(80000, 5)); searchsorted(zeros(70000), zeros((2, 40000)), 'right')
    searchsorted(arange(70000), arange(80000).reshape(400, 200).T - 75000)
    searchsorted(arange(70000), arange(80000) + 1e6)
    searchsorted(arange(70000), broadcast_to(arange(300) * 250, (300, 300)))
    searchsorted(arange(700000)[-70000:], arange(700000)[:70000] * 11)
    isin(2**62 + arange(70000), uint64(2**62 + 2 * arange(70000)))
    searchsorted(arange(700) * 1j, arange(800) * 1j, 'right')
"""
SETS = """
    unique(g); unique(g, equal_nan=False); unique(k[:0]); unique(3); unique(long); unique(k // 5, axis=0)
    unique_counts(g).counts; unique_inverse(k).inverse_indices; unique_all(g).indices; sort(unique_values(k))
    isin(k, [1, -3]); isin(g, v); isin(g, g, invert=True); isin(k, k[:0]); isin(3, k); isin(long, long[::50] * 2)
    isin(2**62 + arange(99), uint64(2**62 + 2 * arange(99))); isin(uint64(arange(-99, 99)), arange(-99, 99, 2))
    isin(uint64(2**62 + arange(99)), 2**62 + 2 * arange(99)); isin(arange(-9, 9), uint64(arange(-99, 99)))
    union1d(k, g); intersect1d(k, v * 4); intersect1d(k, k[:0]); setxor1d(k, v * 8); setxor1d(v[:0], v[:0])
    setdiff1d(k, v * 4); setdiff1d([5, 1, 3], [1], True)
"""
TUPLES = [
    *(f"r, r1, r2, r3 = unique({x}, True, True, True)" for x in ("g", "long", "k[:0]", "k[0, 0]")),
    *(f"r, r1, r2, r3 = unique(t[..., :2] > 0, True, True, True, {axis})" for axis in (1, -1)),
    "r, r1, r2, r3 = unique(k[:, :2] // 7, True, True, True, 0)",
    "r, r1, r2 = intersect1d(k, v * 4, return_indices=True)",
    "r = a.copy()\nr[::2].sort(0)\nr.T[1].sort()",
    "r = long * 2\nr1 = sort(r)\nr[::-1] = r1",
    "r = v.copy()\nfor i in range(4): r = sort(-r * arange(50))",
]
QUANTILES = """
    median(a); median(a, 0); median(g, 1); median(t, (0, 2), keepdims=True); median(k, 1); median(a[:0], 0)
    median(long)
    median(v[3]); median(a, ()); nanmedian(g); nanmedian(g, 0); nanmedian(g[:, :1], 1); nanmedian(k, 0); median(k > 0)
    quantile(a, 0.3); quantile(g, [0, 0.3, 1], 1); quantile(t, [[0.1], [0.7]], (2, 0), keepdims=True); quantile(k, 1)
    quantile(k, 0.4, 0); percentile(k, 100); percentile(long, [5, 95]); nanquantile(g, 0.3, 0); quantile(v, v[:0])
    nanpercentile(g, [10, 50], 1); nanquantile(g[:, :1], [0.5], 1); nanquantile(a[:0], 0.5, 0)
    quantile(v, abs(v[0]) / 9)
    quantile(a.astype(float32), 0.25); quantile(a.astype(float32), [0.25]); quantile(k, float32(0.5))
"""
REFUSED = {
    **dict.fromkeys(["r = sort(a, 2)", "r = sort(v[0])", "r = median(a, -3)", "r = unique(a, axis=2)"], "out of range"),
    **dict.fromkeys(["r = sort(a, kind='x')", "r = searchsorted(v, 1, 'up')"], "must be '"),
    **dict.fromkeys(["r = quantile(a, 1.5)", "r = quantile(a, [0.5, nan])", "r = percentile(a, [-1])"], "must lie"),
    "r = quantile(a, 0.5, method='x')": "must be '",
    "r = quantile(a * 1j, 0.5)": "complex",
    "r = quantile(v[:0], 0.5)": "empty",
    "r = sort(a, kind='stable', stable=True)": "not both",
    "r = partition(v, 50)": "kth is 50",
    "r = searchsorted(a, 1)": "one axis",
    "r = searchsorted(v, 1, sorter=[0])": "sorter",
    "r = digitize(a, [0, 2, 1])": "rise or fall",
    "r = lexsort((v, v[1:]))": "different shapes",
    "r = lexsort(())": "one key",
    "r = broadcast_to(v, (2, 50))\nr.sort()": "read-only",
}


def quarters(seed, *shape):
    return np.random.default_rng(seed).integers(-9, 10, shape) / 4


def make_inputs():
    inputs = {"a": quarters(1, 11, 6), "f": quarters(2, 5, 13).T, "v": quarters(3, 50), "t": quarters(4, 4, 9, 5)}
    inputs["g"] = np.where(quarters(5, 11, 6) > 1.25, np.nan, quarters(6, 11, 6))
    inputs["k"] = (quarters(7, 11, 6) * 4).astype(np.int32)
    return inputs | {"long": np.random.default_rng(8).normal(size=5003).round(2), "wide": quarters(9, 2, 4100)}


def forms(*texts):
    return [f"r = {form.strip()}" for text in texts for line in text.strip().split("\n") for form in line.split(";")]


def awkward(dtype, count):
    """Random bits, of which half are replaced by zeros of both signs, infinities, and NaNs with payloads."""
    random, dtype = np.random.default_rng(10), np.dtype(dtype)
    if dtype.kind == "c":
        return random.choice([0.0, -0.0, 1, -2, np.inf, np.nan], 2 * count).astype(np.finfo(dtype).dtype).view(dtype)
    if dtype.kind == "b":
        return random.random(count) > 0.5
    values = np.frombuffer(random.bytes(count * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        values[::2] = random.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], len(values[::2]))
    return values


class Sorts(ProgramTest):
    def test_sorts_and_searches(self):
        for ranks in RANKS:
            self.assert_as_numpy(forms(SORTS, SEARCHES), make_inputs(), ranks)

    def test_searches_with_two_large_operands(self):
        """Neither operand is small enough for every rank to get all of it."""
        programs = forms(LARGE_SEARCHES)
        for dtype in ("float64", "float16", "int32", "bool"):
            programs += [f"r = searchsorted(sort(x_{dtype}), x_{dtype}[::-1], '{side}')" for side in ("left", "right")]
            programs.append(f"r = isin(x_{dtype}[:70000], x_{dtype}[-70000:])")
        inputs = {f"x_{dtype}": awkward(dtype, 90001) for dtype in ("float64", "float16", "int32", "bool")}
        for ranks in RANKS[-2:]:
            self.assert_as_numpy(programs, inputs, ranks)

    def test_a_large_search_among_unsorted_elements_stays_in_range(self):
        got = self.run_programs(["r = searchsorted(random(70000, 1), random(80000, 2))"])[0].values["r"]
        self.assertTrue(got.min() >= 0 and got.max() <= 70000)

    def test_sets(self):
        for ranks in RANKS:
            self.assert_as_numpy(forms(SETS) + TUPLES, make_inputs(), ranks)

    def test_quantiles(self):
        calls = ("quantile(a, 0.3, 0", "quantile(k[:10], arange(21) / 20, 0", "nanquantile(g, [0, 0.25, 0.5, 1], 1")
        methods = "\n".join(f"{call}, method='{method}')" for method in METHODS.split() for call in calls)
        for ranks in RANKS[-1:]:
            self.assert_as_numpy(forms(QUANTILES, methods), make_inputs(), ranks)

    def test_bad_arguments(self):
        self.assert_refused_as_by_numpy(REFUSED, make_inputs())

    def assert_stable_to_the_bit(self, dtypes, environment=None):
        inputs = {f"x_{dtype}": awkward(dtype, 6000) for dtype in dtypes}
        text = (
            "r = sort({0})\nr1 = argsort({0})\nr2 = sort({0}.reshape(-1, 6))\nr3 = searchsorted(r, {0}[:99], 'right')"
        )
        outcomes = self.run_programs([text.format(name) for name in inputs], inputs, 3, environment)
        for (name, x), got in zip(inputs.items(), outcomes, strict=True):
            self.assertEqual(got.error, "")
            order, rows = np.argsort(x, stable=True), x.reshape(-1, 6)
            by_rows = np.take_along_axis(rows, np.argsort(rows, stable=True), 1)
            self.assertTrue(got.values["r"].tobytes() == x[order].tobytes(), name)
            self.assertTrue(got.values["r2"].tobytes() == by_rows.tobytes(), name)
            self.assert_same(got.values["r1"], order, name)
            self.assert_same(got.values["r3"], np.searchsorted(x[order], x[:99], "right"), name)

    def test_every_dtype_is_stable_to_the_bit(self):
        self.assert_stable_to_the_bit(DTYPES)

    def test_the_library_sorts_without_its_modules(self):
        if not IS_NATIVE:
            self.skipTest("a device needs its module")
        shutil.copy(BIN.parent / "lib" / "libtessera.so.0", self.folder)
        self.assert_stable_to_the_bit(DTYPES, {"LD_PRELOAD": str(self.folder / "libtessera.so.0")})

    def test_a_descending_sort_is_stable_and_ends_with_nan(self):
        x = awkward("float64", 6000)
        got = self.run_programs(["r = sort(x, descending=True)\nr1 = argsort(x, descending=True)"], {"x": x})[0].values
        self.assert_same(got["r1"], np.argsort(-x, stable=True))
        self.assertTrue(got["r"].tobytes() == x[got["r1"]].tobytes())

    def assert_holds(self, shares, program, kept):
        outputs = [word for name in kept for word in ("-o", f"{name}={name}.npy")]
        self.tessera("explain", "--ranks", MODEL_RANKS, "--stats", "stats.json", *outputs, "-e", program)
        peak = json.loads((self.folder / "stats.json").read_text())["peak_bytes"]
        self.assertLessEqual(peak, (shares + 0.01) * 8 * MODEL_COUNT / MODEL_RANKS, program)

    def test_no_rank_holds_more_than_four_shares(self):
        count = MODEL_COUNT
        for shape in ((count,), (3, count // 3), (count // 96, 96)):
            for axis in range(len(shape)):
                self.assert_holds(4, f"x = random({shape}, 1)\nr = sort(x, {axis})", "xr")
        for x in (f"random({count}, 1)", f"redistribute(random((3, {count // 3}), 1), (3, 4))"):
            self.assert_holds(4, f"x = {x}\nr = argsort(x)", "xr")

    def test_a_search_holds_its_operands_its_result_and_their_like(self):
        operands = f"x = random({MODEL_COUNT}, 1)\ns = linspace(0, 1, {MODEL_COUNT})\n"
        self.assert_holds(6, operands + "r = searchsorted(s, x)", "xsr")
        self.assert_holds(8.2, operands + "r = isin(x, s)", "xsr")


if __name__ == "__main__":
    require_numpy()
    if not IS_NATIVE and "TESSERA_TEST_FULL" not in os.environ:
        skip_all("this compiles hundreds of kernels, so a device gets it only in a full run")
    require_device()
    unittest.main()
