"""Loops: the work that is done at once, and where the rest is cut into batches."""

import numpy
import tessera as np
from checks import RankTest, main

UNARY = ["negative", "abs", "sqrt", "exp", "sin", "floor", "rint", "sign", "square", "isnan", "invert"]
BINARY = ["add", "subtract", "multiply", "divide", "floor_divide", "remainder", "maximum", "less", "equal"]
BINARY += ["bitwise_xor", "left_shift", "arctan2"]
# Each starts when no work is waiting, with `a` as 40 x 40 floats, `v` as 40 of them, and `k` as some indices.
SCRIPTS = [
    "r = a\nfor i in range(1, 40): r[i, :i] += 0.5 * a[:i, i][::-1] - v[:i]; r[i, i] -= a[i, :i] @ v[:i] / 50",
    "r = v; r[1:] += r[:-1]; r[::-1] = r; r[:-3] = r[3:]; r *= r; r[::2] -= r[1::2]; r[5:5] = 1",
    "r = v * 2; r[3] = r[-1]; r += r; r[::-1] = r; r[2:9] = 4; r[0] = r @ v; w = r[1:]; w += 1; r[1] = 7",
    "r = np.zeros(5); r += np.ones(5) * 3; r[1] = len(np.empty(0)) + np.ones(64).sum(); r[3:] = r[:2]",
    "r = np.array([v[1] * 2, 0.5, -a[2, 3]]) + np.asarray((v[0], 1.0, v[2])); r[:0] = np.array([]); r[0] = v[4]",
    "r = np.concatenate([np.array([k[0], 1.5]), np.array([np.float32(0.1), 2.0]), np.array([1.0, v.sum()])])",
    "r = v + 1; s = r; r.shape = 5, 8; s[0, 0] = 3",
    "r = np.concatenate([v[k], a[:, 3][k.astype(np.int8)], (v - 1)[k[:0]], k[k[:2] % 3] * 2])",
    "r = np.array([v[:0] @ v[:0], np.dot(v, a[3]), k @ k, (v > 0) @ (v > 0), v @ np.arange(40), v[:1] @ v[1:2]])",
    "r = np.stack([v + v[:1], v * k[1], numpy.float32(3) * v, v[3] - v, 2 ** v, np.broadcast_to(v[:1], 40) + v])",
    "t = np.asarray(numpy.asarray(a).T); sync(); r = t[2] - t[:, 5] + np.diagonal(t) + a.T[1, ::-1]",
    "r = a; w = a.reshape(-1); sync(); w[:40] += 1; sync(); r[1] += w[:40]; sync(); r[2] = w[40:80]",
    "r = k\nfor i in range(200): r[i % 5] = (r[(i + 1) % 5] << 1 ^ i) & 255; r[1:] //= 2",
    """r = np.zeros((400, 6))
for i in range(1, 400):
    r[i] = np.roll(r[i - 1], 1) / 2 + np.array([1.0, i, 2, 3, 4, 5])
    r[i] += (a[:2, :2] @ a[2:4, :3]).reshape(6) * np.arange(6)""",
    """r = np.sin(np.arange(90000.0)).reshape(30, 50, 60)
for j in range(1, 60):
    t = r[:, :, j] * 0.5 + r[:, :, j - 1]; r[:, :, j] = np.hstack([t[:, 7:] * t[:, 7:], t[:, :7] + 1]) / (2 + t * t)""",
]
FAILURES = [
    "v[k + 3]", "v[k - 40]", "v[k.astype(np.uint8)]", "v + v[1:]", "v @ v[1:]", "k + 2**70", "k.__iadd__(0.5)",
    "k.__itruediv__(k)", "v[::0]", "a[40, :]", "a[:, :, :]", "np.broadcast_to(v, 40).__iadd__(1)", "v & v",
    "np.broadcast_to(v, 40).__setitem__(slice(None), v)", "v.__setitem__(slice(3), v)", "k[0] & 1.5",
]  # fmt: skip


def operands(module):
    a = numpy.sin(numpy.arange(1600.0)).reshape(40, 40)
    given = {"a": a, "v": a[7].copy(), "k": numpy.array([3, -1, 39, 0, -40])}
    np.sync()
    names = {name: module.asarray(array) for name, array in given.items()}
    return names | {"np": module, "numpy": numpy, "sync": np.sync}


def jacobi(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4


class Loops(RankTest):
    def test_scripts(self):
        """Other devices compile many kernels for the loops, so they run the rest."""
        for script in SCRIPTS:
            if "for " in script and np.context().kind != "native":
                continue
            ours, theirs = operands(np), operands(numpy)
            exec(script, theirs)
            exec(script, ours)
            self.assert_same(ours["r"], theirs["r"], script)

    def test_failures_have_numpys_types(self):
        for text in FAILURES:
            with self.assertRaises(Exception, msg=text) as wanted:
                eval(text, operands(numpy))
            kind = next(each for each in type(wanted.exception).__mro__ if "_exceptions" not in each.__module__)
            with self.assertRaises(kind, msg=text):
                eval(text, operands(np))

    def test_later_steps_fuse_as_well_as_the_first(self):
        def kernels(steps):
            u, s = np.ones((2, 4096, 3, 3)), np.ones((4096, 3))
            before = self.count("kernels")
            for _ in range(steps):
                s = np.einsum("xab,xb->xa", u[0], np.roll(s, 1, 0)) + np.einsum("xab,xb->xa", u[1], np.roll(s, -1, 0))
            count = self.count("kernels") - before
            self.assertEqual(float(s.max()), 6**steps)
            return count

        self.assertLessEqual(kernels(3), 3 * kernels(1))


class LoopsOnTheHost(RankTest):
    def setUp(self):
        if np.context().kind != "native":
            self.skipTest("it is about the host's ways of working")

    def test_work_at_once_has_the_bits_of_recorded_work(self):
        for dtype in ("bool", "int8", "uint8", "int32", "uint64", "float16", "float32", "float64", "complex128"):
            x = np.asarray((numpy.arange(-9, 28) * 3).astype(dtype))
            for name in UNARY + BINARY:
                function, others = getattr(np, name), [()] if name in UNARY else [(x[::-1],), (3,), (x[5],)]
                for other in others:
                    try:
                        recorded = numpy.asarray(function(x[None], *other))[0]
                    except TypeError:
                        self.assertRaises(TypeError, function, x, *other)
                        continue
                    got = numpy.asarray(function(x, *other))
                    self.assertEqual((got.dtype, got.tobytes()), (recorded.dtype, recorded.tobytes()), (dtype, name))
                    if not other or numpy.ndim(other[0]) == 0:
                        self.assertEqual(numpy.asarray(function(x[2], *other)).tobytes(), recorded[2].tobytes())

    def test_a_loop_over_short_vectors_soon_needs_no_kernel(self):
        a = np.ones((30, 30))
        for i in range(600):
            if i == 100:
                before = np.counters()["kernels"]
            a[i % 30, 1:] += a[:-1, i % 30] / (a[0] @ a[1])
        self.assertEqual(self.count("kernels"), before)

    def test_small_moving_work_needs_few_plans(self):
        r = np.zeros((500, 2, 3))
        before = self.count("plans")
        for i in range(1, 500):
            r[i] = np.roll(r[i - 1], 1) + np.array([[1.0, i], [2, 3]]) @ np.arange(6).reshape(2, 3)
        np.sync()
        self.assertLess(np.counters()["plans"] - before, 12)
        self.assertEqual(float(r[499].sum()), sum(15 + 12 * i + 30 for i in range(1, 500)))

    def test_a_long_loop_reuses_its_plans(self):
        u = np.ones((100, 100))
        jacobi(u, 200)
        before = self.count("plans")
        jacobi(u, 2000)
        self.assertLessEqual(self.count("plans") - before, 2)

    def test_a_cut_stores_no_large_temporary(self):
        def step(x):
            d = x[None, :] - x[:, None]
            return x + 1e-6 * np.sum(d / (1 + d * d), axis=1)

        with np.Context() as context:
            x = np.linspace(0, 1, 700)
            for _ in range(100):
                x = step(x)
            context.sync()
            self.assertLess(context.counters()["peak_bytes"], 700 * 700 * 8 // 4)
        context.close()

    def test_kernels_on_different_levels_are_not_chained(self):
        with np.Context() as context:
            d, c = np.ones((48, 192, 128)), np.full((48, 192, 128), 0.5)
            context.sync()
            for k in range(1, 48):
                d[k] = (d[k] + c[k] * d[k - 1]) / (1 + c[k])
            self.assertNotIn("chain of", context.explain())
            self.assertEqual(float(d.sum()), d.size)
        context.close()

    def test_a_cut_waits_for_the_copies_that_end_a_step(self):
        def step(f):
            rho = f.sum(axis=0)
            flux = (f[0] - f[1]) / rho
            g = f + (rho * (1 + flux * flux) / 4 - f) / 2
            return np.stack([np.roll(g[i], i - 1, 0) for i in range(4)])

        with np.Context() as context:
            f = np.ones((4, 1024, 128))
            for _ in range(40):
                f = step(f)
            self.assertEqual(float(f.sum()), f.size)
            self.assertLess(context.counters()["peak_bytes"], 3.4 * f.nbytes / context.ranks)
        context.close()


if __name__ == "__main__":
    main()
