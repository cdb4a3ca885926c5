"""NumPy's everyday names, methods and keywords, as scripts use them."""

import importlib
import math

import numpy
import tessera as np
from checks import RankTest, main

SETUP = """from numbers import Integral, Number, Real
from collections.abc import Hashable, Iterable, Sized
KINDS = bool, int, float, complex, Integral, Real, Number, np.ndarray, Hashable, Iterable, Sized
a = np.arange(12.0).reshape(3, 4); big = np.sin(np.arange(24000.0)).reshape(160, 150)
"""
SCRIPTS = """
r = a.flat[5] + a.T.flat[-2] + a.flat[2:9:3] + big.T.flat[[7, 23000, -1]] + len(a.flat) + sum(a.flat)
r = big.T; r.flat[::161] = 5; r.flat[7] = -1; r.flat[[1, 2, 3]] = [8, 9]
r = a; r.flat = [1, 2, 3]; r[0] += np.array(a.flat)[:4] + a.flat[:4]
r = big; r[1].fill(3); v = r.view(); v.shape = -1; v[::7] = 0; r.view(float)[0] = 2
r = np.float64(numpy.arange(24.0)[::2]) + (a.flat == 3) + (a.flat != 5) + a[0, 1].is_integer()
r = np.stack([a == None, None != a]) & (a.sum() != None)
r = np.add(a, 1, order='F', casting='safe', subok=True); r.reshape(-1)[0] = 99; r.T.reshape(-1)[1] = 98
r = np.array(a, subok=False, like=None) + np.eye(3, 4, order='F') + np.broadcast_to(1, 4, subok=True)
r = np.concatenate([a, a], dtype=int, casting='unsafe'); np.einsum('i,i->i', r[0], r[1], out=r[2])
r = np.array([np.shares_memory(a, a.T), np.shares_memory(a[::2], a[1::2]), np.may_share_memory(a, a + 1)])
r = np.array([np.ndim(a), np.size([1, 2]), *np.shape(a), isinstance(np.sin, np.ufunc), isinstance(np.sum, np.ufunc)])
r = np.asanyarray(a).max(axis=1, keepdims=True) + np.ascontiguousarray(a.T).std(0, keepdims=True).T * np.pi
r = np.array(len([None, 'x'] * a[0, 2].astype(int)) + np.add.nin + np.modf.nout + np.iterable(a))
r = np.fromiter((i * i for i in range(4)), int) + np.frombuffer(b'abcd', np.uint8) + np.loadtxt(['1 2 3 4'])
r = np.array([i * j * value for (i, j), value in np.ndenumerate(a)])
r = np.apply_along_axis(lambda line, k: np.outer(line, line[:2]) * k, 0, a, 2) + np.apply_along_axis(np.ptp, -2, a)
r = np.vectorize(lambda x, y: x if x > y else y * 2)(big, big[0]) + np.vectorize(round, [int])(big.T * 9).T
r = np.stack(np.vectorize(divmod)(np.arange(9), 4)) + np.vectorize(abs)(a[1, 1])
r = np.array([isinstance(x, k) for x in (a[0, 0], a.argmax(), a, 1.0) for k in (np.floating, np.integer, np.generic)])
r = np.array([[isinstance(x, k) for k in KINDS] for t in '?ilfdD' for x in (a.astype(t).max(), np.ones((), t))])
r = np.array([issubclass(np.int8, np.number), issubclass(a.dtype.type, np.float64), np.issubdtype(int, np.inexact)])
w = np.lib.stride_tricks.sliding_window_view(big, 3, axis=0); float(w.sum()); big[54] = 7; del big; r = w.mean(-1)
r = numpy.clip(a, min=2) + a.clip(max=5) + numpy.clip(a, a_min=1, a_max=None)
r = np.array([line.split() for line in ('1 2.5', '-3e2 nan')], float) + np.asarray('7', dtype=np.int8)
import copy; r = copy.copy(np.vectorize(otypes=[float])(lambda x, y=0, z=0: x + y - z))(a, z=a[0])
r = np.piecewise(big, [big < 0, big < -0.5], [1, lambda x, k: x * k, lambda x, k: x - k], 3)
r = np.piecewise(a, [a > 4], [np.negative]) + np.piecewise(2.0, [False, True], [np.sin, 3])
r = np.add.reduceat(np.add.reduceat(big > 0, np.arange(0, 160, 7)), [0, 9, 3, 3, 149], axis=1)
r = np.maximum.reduceat(big.ravel(), [5, 20000, 7]) + numpy.subtract.reduceat(a[1], [0, 3, 1], dtype='f4')
r = np.zeros((3, 2)); np.multiply.reduceat(a, [0, 2], -1, out=r); r += np.add.reduceat(a, [], 1).size
"""


class Names(RankTest):
    def test_scripts(self):
        for script in SCRIPTS.strip().splitlines():
            self.assert_as_numpy(SETUP + script)

    def test_each_rank_computes_its_share_of_a_python_function(self):
        seen, before = [], self.count("bytes_gathered")
        roots = np.vectorize(lambda x: seen.append(x) or math.sqrt(x), [float])(np.arange(6000))
        self.assertLessEqual(len(seen), -(-6000 // np.context().ranks))
        np.testing.assert_allclose(roots**2, np.arange(6000))
        self.assertEqual(self.count("bytes_gathered"), before)

    def test_an_error_in_one_ranks_share_is_raised_on_all(self):
        invert = np.vectorize(lambda x: 1 / (int(x) - 5999), [float])
        self.assertRaisesRegex(ZeroDivisionError, "division by zero", invert, np.arange(6000))

    def test_segments_must_start_inside_the_array(self):
        for start in (-1, 4):
            self.assertRaisesRegex(IndexError, f"index {start} is out", np.add.reduceat, np.ones(4), [0, start])

    def test_text_is_numpys(self):
        for array in (numpy.arange(3000).reshape(30, 100), numpy.ones(2000, "f4") / 3, numpy.ones((2, 2)) / 3):
            ours = np.asarray(array)
            self.assertEqual(repr(ours), repr(array))
            for options in ({"precision": 2, "separator": ","}, {"threshold": 3, "edgeitems": 1}, {"threshold": 9000}):
                self.assertEqual(numpy.array2string(ours, **options), numpy.array2string(array, **options))

    def test_a_scalar_takes_an_assignment_as_the_array_api_asks(self):
        a = np.arange(30000.0)
        for scalar in (a.sum(), a[2]):
            kept, derived, before = scalar.copy(), scalar + 0, float(scalar + 0)
            scalar[scalar < 0] = 5
            self.assertEqual(float(scalar), before)
            scalar[scalar > 0] = 7
            self.assertEqual([float(each) for each in (scalar, kept, derived, a[2])], [7, before, before, 2])

    def test_assertions_agree_with_numpys(self):
        x = numpy.append(numpy.arange(30000.0), [numpy.nan, numpy.inf])
        others = [x, x + 1e-9, x * (1 + 1e-9), x + 1e-6, x + 1, x[1:], numpy.nan_to_num(x), 0]
        names = ["allclose", "array_equal", "equal", "array_almost_equal", "almost_equal", "array_less"]
        ours, before = [np.asarray(each) for each in others], self.count("bytes_gathered")
        for name in names:
            for other, our_other in zip(others, ours, strict=True):
                end = -1 if name == "array_less" and numpy.ndim(other) else None
                outcomes = []
                for module, a, b in [(numpy, x, other), (np, ours[0], our_other)]:
                    try:
                        getattr(module.testing, f"assert_{name}")(a[:end], b[:end] if end else b)
                        outcomes.append(True)
                    except AssertionError:
                        outcomes.append(False)
                self.assertEqual(*outcomes, name)
        self.assertLess(self.count("bytes_gathered") - before, 10000)
        np.testing.assert_equal({"a": [ours[0], "text"]}, {"a": [x, "text"]})
        self.assertRaisesRegex(AssertionError, r"at \(1,\): 2 and 3", np.testing.assert_array_equal, [1, 2], [1, 3])

    def test_a_random_state_has_its_own_stream(self):
        first, second = np.random.RandomState(3), np.random.RandomState(numpy.int64(3))
        self.assertEqual(first.randn(2, 3).tolist(), second.normal(size=(2, 3)).tolist())
        self.assertEqual((type(first.rand()), type(first.randint(5)), first.randint(2, 4, 9).shape), (float, int, (9,)))
        first.seed(3)
        self.assertEqual(first.rand(4).tolist(), np.random.RandomState(3).random_sample(4).tolist())

    def test_modules_can_be_imported_from(self):
        for name in ["linalg.solve", "linalg.LinAlgError", "fft.rfft", "random.default_rng", "testing.assert_equal"]:
            module, member = name.split(".")
            self.assertTrue(callable(getattr(importlib.import_module(f"tessera.{module}"), member)))

    def test_what_is_lacking_is_named(self):
        a = np.ones((2, 2))
        lacking = {
            "a.strides": "strides",
            "a.view(np.int64)": "cannot be viewed as int64",
            "np.ma": "tessera.ma",
            "np.random.zipf": "tessera.random.zipf",
            "np.random.default_rng().zipf": "Generator.zipf",
            "numpy.packbits(a)": "numpy.packbits",
            "numpy.bitwise_count(a)": "numpy.bitwise_count",
            "numpy.frompyfunc(max, 2, 1)(a, a)": "no dtype object",
            "np.zeros(2, 'U3')": "U3",
        }
        for text, words in lacking.items():
            with self.assertRaisesRegex((AttributeError, TypeError, NotImplementedError), words):
                eval(text, {"np": np, "numpy": numpy, "a": a})


if __name__ == "__main__":
    main()
