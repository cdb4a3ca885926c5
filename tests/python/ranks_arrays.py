"""Scripts for which only the import changes."""

import collections
import copy
import itertools
import pickle
import re
import threading

import numpy
import tessera as np
from checks import RankTest, main
from support import needs_transforms

SCRIPTS = [
    "a = np.arange(12.0).reshape(3, 4); r = (a * 2 + numpy.ones(4)).T @ a - np.float32(1.5)",
    "a = np.arange(30000).reshape(100, 300); r = numpy.arange(300) - a[::-2] // 7 % 5 ** 2 + [[1]] + range(300)",
    "r = np.zeros((200, 200)); v = r[1:, ::2]; v += 2; r.reshape(-1)[5:90] = 7; w = r.T; w *= 3",
    "a = np.arange(40000.0); r = a.reshape(200, 200); r.sum(); a[3] = -1; del a; r[0, 0] = 5",
    "r = np.zeros(40000, complex); r.real[1::2] = 1; part = r.imag; part += 2",
    "r = np.zeros(9, complex); r.real = range(9); r.imag += r.real; r.imag *= 2; x = np.ones(9); x.real = 3; r += x",
    "r = np.arange(4.0); np.add(r.flat, 1, out=r); r += numpy.ma.masked_array([1, 2, 3, 4])",
    "history = [1.5] * 70000; history.append(np.ones(40000).sum()); r = np.array(history)",
    "r = np.arange(6); r.shape = 2, 3; r[1] = np.ndarray((3,), dtype=int).size",
    "r = np.ones((7, 7))\nfor i in range(1, 7):\n    for j in range(1, 7): r[i, j] = r[i - 1, j] / 3 + r[i, j - 1] * j",
    "r = np.zeros(900, np.int16)\nfor i in range(1, 900): r[i] = r[i - 1] + 100 if r[i - 1] < 30000 else -5",
    "r = np.sin(np.arange(22500.0)).reshape(150, 150)\nfor k in range(149): r[k + 1:, k] -= r[k, :k] @ r[:k, k] / 99",
    "a = np.arange(30000) % 97; r = a[a > 90]; r[np.array([1, 1, -1])] += 1; np.add.at(r, numpy.array([0, 0]), 2)",
    "r = np.stack([row * i for i, row in enumerate(np.eye(3))]); r[int(r.max())] = max(r[0, 0], 4)",
    "a = np.linspace(0, 1, 9); r = numpy.concatenate([numpy.sin(a), numpy.add.accumulate(a)])",
    "r = np.array([[1.0, 2], [3, 4]], dtype='f4'); r = np.linalg.solve(r, r.astype('<f8')) + np.linalg.slogdet(r).sign",
    "r = np.array([[float(i + j) for i in range(1500)] for j in range(800)]).sum(axis=0, keepdims=True)",
    "r = np.asarray(numpy.arange(12, dtype='>i4').reshape(3, 4).T)[:, ::-1] + np.mgrid[0:4, 0:3][1]",
    "r = np.fromfunction(lambda i, j: i * 10 + j, (3, 4), dtype=np.int32) + divmod(np.arange(4), 3)[1]",
    "r = np.float64(np.arange(3)) + round(np.array([2.6])[0]) + len(range(np.arange(5)[3])) + (2 in np.arange(3))",
]
FAILURES = [
    "a + np.ones(3)", "a[5]", "a[0, 0, 0]", "a[1.5]", "a[0.5:]", "a.sum(3)", "a.reshape(5)", "a.sum(axes=0)",
    "np.ones(2, np.int8) + 300", "a & a", "-(a > 0)", "float(a)", "bool(a)", "len(a.sum())", "list(a.sum())", "hash(a)",
    "a[np.array([0, 9])]", "a[numpy.ones(2, bool)]", "np.arange(3) ** np.array([1, -1, 2])", "a + 'x'", "a + None",
    "np.linalg.inv(np.zeros((2, 2)))", "np.linalg.cholesky(-np.eye(2))", "np.linalg.det(a)", "np.zeros(-1)",
    "np.broadcast_to(a, (2, 3, 4)).__setitem__(0, 1)", "np.arange(3).__iadd__(0.5)", "np.concatenate([a, a.T])",
    "np.zeros(3, dtype='no')", "range(a[0, 0])", "np.load('/no/such/file.npy')", "a.transpose(0, 5)",
    "a.T.__setattr__('shape', 12)", "np.sum()", "np.unravel_index(99, (2, 2))", "np.array([np.nan], dtype=int)",
    "np.arange(0, 1, 0)", "a[[0, 1], [0, 1, 2]]", "np.linalg.qr(a[0])", "np.zeros(2.5)", "np.sin(None)", "a.flat[12]",
    "setattr(a, 'imag', 1)", "np.copyto(numpy.broadcast_to(1.0, 4), a[0])",
]  # fmt: skip


class Arrays(RankTest):
    def test_scripts(self):
        for script in SCRIPTS:
            self.assert_as_numpy(script)

    def test_histograms_of_elements_on_and_beside_the_edges(self):
        for dtype, (low, high) in itertools.product(["f4", "f8"], [(-0.3, 0.9), (1000, 1000.5), (1e-42, 9e-42)]):
            edges = numpy.asarray(np.histogram_bin_edges(np.zeros(1, dtype), 77, (low, high)))
            beside = [numpy.nextafter(edges, -numpy.inf), numpy.nextafter(edges, numpy.inf)]
            elements = numpy.concatenate([edges, *beside, [numpy.nan, numpy.inf, -numpy.inf]] * 200, dtype=dtype)
            counts = np.histogram(elements, 77, (low, high))[0]
            self.assert_same(counts, numpy.histogram(elements, edges)[0], f"{dtype} from {low}")

    def test_integers_beyond_64_bits(self):
        uses = """a * v; v - a; a / v; a // v; a & v; a < v; v != a; a[1] + v; a[1] >= v; np.maximum(a, v); a[v]; a[:v]
            a.__setitem__(0, v) or a; a.__setitem__(a > 1, v) or a; np.asarray([1, v], a.dtype); np.clip(a, 0, v)
            np.where(a > 1, a, v); np.where(v, a, 0); np.full(2, v, np.result_type(a, 1)); np.add(v, 1.5)"""
        dtypes = ["bool", "int8", "uint64", "float32", "float64", "complex128"]
        for use, dtype, v in itertools.product(re.split(r"[;\n]\s*", uses), dtypes, [2**64, -(3**130), 2**2000]):
            script = f"a = np.arange(1, 4).astype('{dtype}'); a.tolist(); v = {v}; r = {use}"
            try:
                with numpy.errstate(over="ignore", invalid="ignore"):
                    exec(script, {"np": numpy})
            except (OverflowError, IndexError, TypeError) as error:
                with self.assertRaises(type(error), msg=script):
                    exec(script, {"np": np})
            else:
                with numpy.errstate(over="ignore", invalid="ignore"):
                    self.assert_as_numpy(script)
        self.assertRaises(OverflowError, np.asarray, 2**200)
        self.assertNotEqual(*(float(np.random.default_rng(2**200 + i).random()) for i in range(2)))

    @needs_transforms
    def test_numpys_transform_takes_an_array(self):
        self.assert_as_numpy("r = numpy.fft.fft(np.linspace(0, 1, 9)).real")

    def test_a_failure_has_numpys_type_and_costs_no_waiting_work(self):
        rows, find_row = set(), np._errors.find_row
        self.addCleanup(setattr, np._errors, "find_row", find_row)
        np._errors.find_row = lambda *failure: rows.add(find_row(*failure)) or find_row(*failure)
        for text in FAILURES:
            with self.assertRaises(Exception) as wanted:
                eval(text, {"np": numpy, "numpy": numpy, "a": numpy.arange(12.0).reshape(3, 4)})
            kind = next(each for each in type(wanted.exception).__mro__ if "_exceptions" not in each.__module__)
            a = np.arange(12.0).reshape(3, 4)
            waiting = a + 1
            waiting[0] = 0
            with self.assertRaises(kind, msg=text):
                eval(text, {"np": np, "numpy": numpy, "a": a})
            self.assertEqual(float(waiting.sum()), 68, text)
        self.assertEqual(rows - {None}, set(range(len(np._errors.BY_WORDS))))

    def test_a_write_that_fails_late_is_not_dropped_in_silence(self):
        with np.Context(memory_limit=2**24) as context:
            large, small, flat, read = np.zeros(40000), np.zeros(3), np.zeros(40000), np.ones(40000)
            context.sync()
            self.assertRaises(MemoryError, read.__setitem__, np.broadcast_to(np.array(0), 10**9), 2)
            large += read
            small[0] = large[0]
            flat.reshape(200, 200)[0] = 1
            too_large = np.ones(10**9)
            self.assertRaises(MemoryError, context.sync)
            for lost in (too_large, large, small, flat):
                self.assertRaisesRegex(RuntimeError, "no values", lost.__getitem__, 0)
            self.assertEqual(float(read.sum()), 40000)
        context.close()

    def test_scalars_give_numpys_dtypes_and_bits(self):
        names = ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "float64", "complex64"]
        others = ["y", "True", "3", "-2", "300", "0.1", "1e300", "2j", "numpy.float32(0.1)", "numpy.int64(7)"]
        for name in names:
            theirs = numpy.array([100, 7]).astype(name)
            ours = np.asarray(theirs)
            for text in (f"x {operator} {other}" for operator in ("+", "-", "*", "/", "<", "==") for other in others):
                try:
                    with numpy.errstate(all="ignore"):
                        want = eval(text, {"numpy": numpy, "x": theirs[0], "y": theirs[1]})
                except (TypeError, OverflowError) as error:
                    self.assertRaises(type(error), eval, text, {"numpy": numpy, "x": ours[0], "y": ours[1]})
                    continue
                self.assert_same(eval(text, {"numpy": numpy, "x": ours[0], "y": ours[1]}), want, f"{name}: {text}")

    def test_results_that_are_their_arguments(self):
        a = b = np.ones(3)
        a += 1
        self.assertIs(a, b)
        self.assertIs(np.add(a, 1, out=b), b)
        self.assertIs(np.asarray(a), a)
        self.assertIsNot(a[...], a)
        copy.deepcopy(a)[0] = 9
        self.assertEqual(a.tolist(), [3, 3, 3])

    def test_a_numpy_array_that_is_a_destination_is_written(self):
        writes = ["np.sin(n, n)", "assert np.sum(a, 0, out=n[1]).base is n", "np.divmod(a, 5, out=(a, n))"]
        writes += ["numpy.copyto(n, a)", "np.fill_diagonal(n, 7)", "np.add.at(n, [0, 0], a[1])", "np.put(n.T, 1, 9)"]
        for write in writes:
            self.assert_as_numpy(f"a = np.arange(12.0).reshape(3, 4); n = numpy.ones((3, 4)); {write}; r = a * n + n")
        cards = numpy.arange(50)
        np.random.default_rng(1).shuffle(cards)
        self.assertEqual(cards.tolist(), np.random.default_rng(1).permutation(numpy.arange(50)).tolist())

    def test_text_is_numpys_and_gathers_nothing_large(self):
        before = self.count("bytes_gathered")
        for shape in [(), (0, 3), (4, 3), (2000,), (300, 2, 400)]:
            want = numpy.asarray(numpy.arange(numpy.prod(shape, dtype=int)).reshape(shape) / 8)
            self.assertEqual(str(np.asarray(want)), str(want))
            if want.size < 1000:
                self.assertEqual(repr(np.asarray(want)), repr(want))
        self.assertEqual(f"{np.ones(3).mean():.2f} {np.ones(3).sum()!r}", "1.00 np.float64(3.0)")
        self.assertLess(self.count("bytes_gathered") - before, 1000)

    def test_nothing_is_gathered_unasked(self):
        a, before = np.ones(50000), self.count("bytes_gathered")
        self.assertRaisesRegex(TypeError, "numpy.i0", numpy.i0, a)
        self.assertRaisesRegex(AttributeError, "tessera.i0", getattr, np, "i0")
        self.assertRaisesRegex(TypeError, "gather", numpy.ones(50000).__iadd__, a)
        self.assertRaisesRegex(TypeError, "gather", pickle.dumps, a)
        self.assertRaisesRegex(TypeError, "deque holds a Tessera array", np.sum, collections.deque([a]))
        self.assertRaisesRegex(TypeError, "masked", np.sum, numpy.ma.masked_less([1, 2], 2))
        self.assertRaisesRegex(TypeError, "matrix", lambda: np.eye(2) * numpy.eye(2).view(numpy.matrix))
        self.assertIsInstance(np.float32(a), np.ndarray)
        self.assertIsInstance(np.float32([a, a]), np.ndarray)
        self.assertEqual(self.count("bytes_gathered"), before)
        numpy.asarray(a)
        self.assertEqual(self.count("bytes_gathered"), before + a.nbytes)

    def test_dtypes_are_numpys(self):
        a = np.zeros(2, np.float32)
        self.assertIs(a.dtype, numpy.dtype("float32"))
        self.assertTrue(a.dtype == np.float32 and np.float32 == a.dtype and a.dtype != np.float64)
        self.assertTrue(numpy.issubdtype(np.float32, np.floating) and isinstance(a[0], np.float32))
        self.assertEqual(np.finfo(np.float32).eps, 2**-23)

    def test_generators(self):
        np.random.seed(5)
        waiting = np.ones(3) + 1
        first = np.random.choice(np.arange(50), 9).tolist()
        np.random.seed(5)
        self.assertEqual(np.random.choice(np.arange(50), 9).tolist(), first)
        generator = np.random.default_rng(1)
        self.assertRaises(ValueError, generator.normal, size=-1)
        self.assertEqual(generator.normal(size=4).tolist(), np.random.default_rng(1).normal(size=4).tolist())
        # NumPy's array is compared between the ranks as it comes back.
        unseeded = np.asarray(numpy.asarray(np.random.default_rng().random(5) + np.random.rand(5) + waiting[0]))
        self.assertEqual(len(set(unseeded.tolist())), 5)
        draws = set()
        for _ in range(2):
            np.random.seed(5)
            draws.add(np.random.default_rng().random())
            np.random.seed()
            draws.add(np.random.rand())
        self.assertEqual(len(draws), 4)

    def test_dropped_temporaries_are_not_stored(self):
        with np.Context() as context:
            x = np.arange(1e6)
            total = float((np.sin(x) * x + x * x).sum() + np.abs(x - 3).max())
            self.assertLess(context.counters()["peak_bytes"], 1.1 * x.nbytes / context.ranks + 2**16)
        context.close()
        self.assertAlmostEqual(total / (1e18 / 3), 1, 4)
        self.assertRaisesRegex(RuntimeError, "closed", x.sum)

    def test_a_loop_needs_few_plans_and_no_more_memory(self):
        def advance(steps):
            u, v = np.ones((60, 500)), np.zeros((60, 500))
            for step in range(steps):
                v[1:-1] = (u[2:] + u[:-2]) / 2 + step
                u, v = v, u * 0.5 + np.roll(v, 1, 1) / 4
            return self.count("plans"), self.count("peak_bytes")

        plans, peak = advance(300)
        more_plans, later_peak = advance(1500)
        self.assertLessEqual(more_plans - plans, 2)
        self.assertLess(later_peak, 1.5 * peak)

    def test_another_thread_may_use_the_context(self):
        totals = []
        if np.context().ranks > 1:
            self.skipTest("threads would make their calls in another order on each rank")
        threads = [
            threading.Thread(
                target=lambda k=k: totals.append(sum(float((np.ones(50000) * k).sum()) for _ in range(50)))
            )
            for k in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(sorted(totals), [0, 2.5e6, 5e6, 7.5e6])


if __name__ == "__main__":
    main()
