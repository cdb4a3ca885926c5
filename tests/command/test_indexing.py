"""Masks and index arrays, against NumPy."""

import json
import os
import unittest

import numpy as np
from programs import ProgramTest, by_numpy, require_numpy
from support import DTYPES, require_device

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
IS_FULL = "TESSERA_TEST_FULL" in os.environ
BUILDS_QUICKLY = os.environ["TESSERA_DEVICE"] != "opencl" or IS_FULL
RANKS = ((1, 2, 3, 4, 7) if IS_FULL else (1, 4, 7)) if IS_NATIVE else (2,)

# Other devices compile each kernel, so they take only the first few of each list.
READS = """
    a[a > 0]; t[:, k > 0]; a[i, j]; t[[2, 0], :, [1, -1]]; stack(nonzero(k > 3)); repeat(v, abs(k[0])); bincount(j % 5)
    a[i]; a[a[:, 0] > 0]; a[a > 9]; a[:, v > 9]; t[1:, i[:, None], j]; a[ix_(i, j)]; a[ix_(i, v > 0)]; t[0, :, j]
    t[:, 0, j]; t[[0], ..., j]; t[:, i, ..., j]; a[None, i, None, j]; a[[]]; a[[], []]; a[:0][:, j]; a[i, :0]
    v[[[0], [-1]]]; v[[True, False, True, True, False, False]]; v[True]; v[False]; a[True, i]; v[0][v[0] > -9]
    a[:, (0, 1)]; a[i[0], j]; a[array(1), j]; a.T[j]; a[::-1, 1::2][i]; a[::-1].T[j, i]; broadcast_to(v, (11, 6))[i, j]
    v[broadcast_to(j, (2, 9))]; a.T[a.T > 0]; t[t[:, :, 0] > 0, 2]; t[t[:, 0, 0] > -9, :, [1, 2, 3]]; ones(5)[[1, 2]]
    a[i][:, j][::2]; v[j[j % 9]]; take(a, j, axis=1); take(a, k); a.take(3); take(a, 2, 1)
    take(a, k * 9, 0, mode='wrap'); take(v, k, mode='clip'); take([1, 2, 3], [True, False]); take(v[0], [0, -1])
    take(a, []); take_along_axis(a, k % 6, axis=1); take_along_axis(a, k[:1], 0); take_along_axis(a, j, None)
    take_along_axis(a, k[:, :1] % 6); choose(k % 3, [a, 2, v]); choose(k, t, mode='clip'); (k % 2).choose([1, 2])
    choose(k, [1.5, 2], mode='wrap'); ravel_multi_index((i % 11, j % 6), (11, 6))
    ravel_multi_index((i, j), (4, 3), ('wrap', 'clip'), 'F'); ravel_multi_index((1, 2), (4, 3))
    stack(unravel_index(abs(k), (2, 3, 2))); stack(unravel_index(7, (4, 3), 'F')); flatnonzero(k); argwhere(t > 1)
    argwhere(v[0]); argwhere(a > 9); stack(where(k > 3)); v.nonzero()[0]; nonzero(v * 1j)[0]
    compress([0, 1, 1], a, axis=1); compress(v > 0, a); a.compress(a[:, 0] > 0, 0); extract(k > 0, a); delete(a, i, 0)
    delete(v, 2); delete(a, slice(1, 4), 1); delete(a, j); repeat(a, abs(k[:, 0]), axis=0); repeat(a, [2])
    repeat(v, k[0] * 0); a[range(11), k[:, 0] % 6]; v[range(0)]; bincount(abs(j), v[j], 9); bincount(j[:0], minlength=2)
    bincount([3, 1, 3]); bincount(v > 0); a[zeros((0, 0), bool)]; a[zeros((11, 0), bool)]; t[1:, zeros(0, bool)]
"""
HISTOGRAMS = """
    histogram(a, 5, (-1, 1), weights=a[::-1]); histogram(a); histogram(k, [-9, 0, 1, 4]); histogram(a[:0], 3)
    histogram(a, 4, density=True); histogram(ones(4), 3); histogram(a.astype(float32), 7); histogram(v, 2, weights=k[0])
    histogram(where(a > 0, nan, a), 3, [-1, 0]); histogram2d(a[:, 0], a[:, 1], 3)[:2]; histogram2d(v, k[0], [2, 3])[::2]
    histogram2d(a[:, 0], a[:, 1], [[-1, 0, 2], 2], density=True)[:2]; (histogram_bin_edges(a, 3), 0)
    histogram2d(a[:, 0], a[:, 1], 3, [[-1, 1], [0, 1]], weights=a[:, 2])[:2]
"""
WRITES = """
    r[r < 0] = 0; r[k > 1] *= 2; r[k > 0] = a[k > 0] * 3; r[i, j] = arange(9); r[i] += 1; add.at(r, (i, j), 1.5)
    maximum.at(r, i, a[::-1][i]); r[i] = v; r[:, j] = a[:, :1]; r[k[:, 0] > 0] = v; r[k[:, 0] > 0] -= v
    r[:, v > 0] = a[:, :1]; r[k > 0] += a[k > 0]; r[k > 0] = [7]; r[k > 99] = v[:0]; r[1:, 2][i[i < 9] % 10] = 5
    r.T[j] = a[i][:, :1]; r[[]] = 1; r[i, 1::2] = a[i, ::2]; r[True] = 3; r[False] += 3; r[2, v > 0] = 4
    r[i[:, None], j] = k[:9, :1]; r[i] = r[i[::-1]]; r[::-1][i] = r[:9]; r[[0, 0, 0], [1, 1, 1]] = [1, 2, 3]
    r[zeros((0, 6), bool)] = 1; r[zeros(0, bool)] += v; r[zeros((11, 0), bool)] *= 2
    subtract.at(r, i, v); multiply.at(r, (i, j), 2); minimum.at(r, (slice(None), j), 0); divide.at(r, i, 4)
    add.at(r, 3, v); add.at(r, k > 0, 1); add.at(r[0], j, r[1][j]); floor_divide.at(r[0], j, arange(9) + 1)
    negative.at(r, i); square.at(r, (i, j)); hypot.at(r, i, v); logical_and.at(r, k > 0, 2); less.at(r.T, j, 0.5)
    sign.at(r, 3); sign.at(r, []); heaviside.at(r, (slice(None), j), a[:, :1]); float_power.at(r[1], j, 2)
    put(r, k, v); r.put([1, -1], 4); put(r, k * 9, a, 'wrap'); put(r, j, []); r.reshape(-1)[i] = 5
    add.at(r.ravel(), j, 1); r.reshape(6, 11)[k.T > 0] -= 1; r[range(3), [1, 2, 0]] += 4
    put_along_axis(r, k % 6, a * 2, 1); put_along_axis(r, k[:1], 9, 0); place(r, k > 0, [1, 2, 3]); putmask(r, k > 0, v)
"""
# Past 4096 elements, a table stays where it is and the ranks exchange requests.
LARGE = """
    r = x[n]; r = x.copy()\\nr[n] = arange(9000); r = x.copy()\\nadd.at(r, n % 7, x[n]); r = x[x > 0]; r = g[p]
    r = g[p, q]; r = g[:, q]; r = x[n % 3]; r = x[:3000][n % 3000]; r = x[-5000:][n % 5000]; r = g.T[q[:5]]
    r = g[g > 0]; r = g[1::2, ::-1][p % 50, q]; r = g[g[:, 0] > 0]; r = flatnonzero(x[::-1] > 1); r = f[p, q]
    r = f[:, q]; r = c[p % 20, :, q % 20]; r = c[:, p % 20, q % 20]; r = sum(stack([x, x]), 0)[n]
    r = x[n.reshape(3, 3000)]; r = g.reshape(2, 60, 90)[:, p % 60]; r = repeat(x, arange(12000) % 3)
    r = g.copy()\\nr[p] = g[p[::-1]]; r = g.copy()\\nr[:, q] = arange(200); r = g.copy()\\nr[p, q] = arange(200)
    r = g.copy()\\nadd.at(r, p, g[p]); r = g.copy()\\nminimum.at(r, (slice(None), q), 0)
    r = f.copy()\\nr[p[:, None], q] += 1; r = x.copy()\\nr[n.reshape(90, 100)] = arange(9000).reshape(90, 100)
    r = x.copy()\\nr[x > 0] = x[x > 0] * 2; r = x.copy()\\nfloor_divide.at(r, n % 5000, arange(9000) % 3 + 0.5)
    r = arange(12000)\\nadd.at(r, n, x[:9000]); r = x.copy()\\nnegative.at(r, n % 3000); r = x > 0\\nadd.at(r, n, n)
    r = float16([0.001, 2])\\nmultiply.at(r, [0], 100000); r = -ones(2, float32)\\npower.at(r, [1], 2**24 + 1)
    r = zeros(9)\\nadd.at(r, n % 9, x[:9000]); r = zeros(9)\\nr[n % 9] = x[:9000]
    r = sum(stack([x, x]), 0)\\nr[n] = x[:9000]; r = sum(c, 0)\\nr[p % 20] = 1
    r = x.copy()\\nr[100:5100][n % 5000] = x[:9000]; r = c.copy()\\nr[p % 20, :, q % 20] = c[0, 0]; r = bincount(abs(n))
    r = zeros((4, 90))\\nadd.at(r, arange(120) % 4, g); r = -zeros(9)\\nadd.at(r, n % 3, 1)\\nr = 1 / r
    r = x.copy()\\nfor s in range(6):\\n    r = r[n[arange(12000) % 9000]] + 1
    r = g.copy()\\nfor s in range(9):\\n    r[s, x[:90] > 0] += s\\n    r[s + 1, q] = r[s, q[::-1]]
    def f():\\n    r[...] = 1\\n    return 2\\nr = x.copy()\\nr[x > 0] += f()
    r = x.copy()\\nm = n.copy()\\nfor s in range(6):\\n    m[-1] = s // 2\\n    add.at(r, m, r[m])
"""
REFUSED = {
    "r = v[[0, 6]]": "1:6: error on line 1: index 6 is out of bounds for axis 0 with size 6",
    "y = v + 1\nunused = a[i, j - 99 * (arange(9) == 8)]\nr = y": "2:11: error on line 2: index -105",
    "r = x[where(arange(9000) == 8000, 12000, n)]": "index 12000 is out of bounds for axis 0 with size 12000",
    "r = a.copy()\nr[:, [1, -7]] = 0": "index -7 is out of bounds for axis 1 with size 6",
    "r = a.copy()\nnegative.at(r, [1, 11])": "index 11 is out of bounds for axis 0 with size 11",
    "r = a.copy()\nnegative.at(r, [1], 2)": "takes no second operand",
    "r = a.copy()\nhypot.at(r, [1])": "is missing",
    "r = a.copy()\nhypot.at(r, [1], v[:2])": "cannot broadcast",
    "r = arange(6)\npower.at(r, [1, 2], -1)": "negative integer powers",
    "r = arange(6)\npower.at(r, [1, 2], [2, -1])": "negative integer powers",
    "r = v[:0][[0]]": "index 0 is out of bounds for axis 0 with size 0",
    "r = take(a, [2 ** 62])": f"index {2**62} is out of bounds",
    "r = choose([0, -1], [1, 2])": "index -1 is out of bounds",
    "r = unravel_index([12], (3, 4))[0]": "index 12 is out of bounds",
    "r = ravel_multi_index(([0], [-2]), (3, 4))": "index -2 is out of bounds for axis 1",
    "r = a[v > 0]": "does not match axis 0, which has size 11",
    "r = a[i, j[:2]]": "do not broadcast",
    "r = a[v]": "must be integers or bools",
    "r = v[a > 0]": "too many indices",
    "r = a.copy()\nr[a > 0] = v": "cannot broadcast",
    "r = k.copy()\nr[k > 0] += 0.5": "cannot cast",
    "r = broadcast_to(v, (2, 6))\nr[[0]] = 1": "read-only",
    "r = bincount(j)": "is negative",
    "r = repeat(v, k[0])": "is negative",
    "r = nonzero(v[0])[0]": "no positions",
}
REFUSED_HISTOGRAMS = {
    "r = histogram(a, [1, 0])[0]": "must ascend",
    "r = histogram(a / 0)[0]": "is not finite",
    "r = histogram(a, 0)[0]": "at least one bin",
}


def listed(text, few):
    forms = [form.strip().replace("\\n", "\n") for line in text.strip().split("\n") for form in line.split(";")]
    return forms if IS_NATIVE else forms[:few]


def make_inputs():
    """Sums of eighths are exact in any order."""
    random = np.random.default_rng(1)

    def eighths(*shape):
        return random.integers(-9, 10, shape) / 8

    return {
        **{
            "a": eighths(11, 6),
            "v": eighths(6),
            "t": eighths(3, 11, 6),
            "k": random.integers(-9, 10, (11, 6), np.int32),
        },
        **{"i": random.integers(-11, 11, 9), "j": random.integers(-6, 6, 9), "n": random.integers(-12000, 12000, 9000)},
        **{"x": eighths(12000), "g": eighths(120, 90), "f": eighths(90, 120).T, "c": eighths(20, 20, 20)},
        **{"p": random.integers(-120, 120, 200), "q": random.integers(-90, 90, 200)},
    }


def random_subscript(random, shape, inputs):
    """The text of a subscript that is valid for the shape. Its arrays are added to the inputs."""
    length = int(random.choice([1, 3, 70]))

    def named(array):
        inputs[f"index{len(inputs)}"] = array
        return f"index{len(inputs) - 1}"

    items, axis, has_ellipsis = [], 0, False
    while axis < len(shape) and (random.random() < 0.9 or has_ellipsis):
        extent, kind = shape[axis], random.choice(["int", "slice", "array", "array", "mask", "None", "..."])
        used = 1
        if kind == "int":
            items.append(str(random.integers(-extent, extent)))
        elif kind == "slice":
            items.append(str(random.choice([":", "1:", "::-1", "::2", ":-1"])))
        elif kind == "array":
            own = [(length,), (length,), (2, 1), (1,)][random.integers(4)]
            dtype = np.dtype(random.choice(["int64", "int8", "int32", "uint8", "uint64"]))
            items.append(named(random.integers(-extent if dtype.kind == "i" else 0, extent, own).astype(dtype)))
        elif kind == "mask":
            used = int(random.integers(1, len(shape) - axis + 1))
            mask = np.zeros(shape[axis : axis + used], bool)
            mask.flat[random.permutation(mask.size)[: length if length <= mask.size else 1]] = True
            items.append(named(mask))
        else:
            used = 0 if kind == "None" or has_ellipsis else int(random.integers(0, len(shape) - axis + 1))
            items.append("None" if has_ellipsis else str(kind))
            has_ellipsis |= kind == "..."
        axis += used
    return f"({', '.join(items)},)" if not items else ", ".join(items)


def random_programs(seed, count, inputs):
    random, programs = np.random.default_rng(seed), []
    views = ["a", "t", "c", "g", "f", "c.T", "c[::-1, 1:]", "g.reshape(6, 20, 9, 10)"]
    while len(programs) < count:
        view = str(random.choice(views))
        subscript = random_subscript(random, eval(view, dict(inputs)).shape, inputs)
        if "index" not in subscript:
            continue
        target, own = f"r{view[1:]}", f"r = {view[0]}.copy()"
        if "reshape" in view:
            target, own = "r", f"r = {view}.copy()"
        values = f"y = {view}[{subscript}]\ny = arange(y.size).reshape(y.shape)"
        forms = [f"r = {view}[{subscript}]", f"{own}\n{values}\n{target}[{subscript}] = y"]
        forms += [f"{own}\n{target}[{subscript}] -= 3", f"{own}\n{values}\nadd.at({target}, {as_tuple(subscript)}, y)"]
        programs.append(forms[random.integers(len(forms))])
    return programs


def as_tuple(subscript):
    def item(text):
        return f"slice({', '.join(part or 'None' for part in text.split(':'))})" if ":" in text else text

    return f"({', '.join(map(item, subscript.split(', ')))},)"


class OnAnyDevice(ProgramTest):
    def test_a_mask_selects_elements_and_positions(self):
        x = make_inputs()["x"]
        at = np.arange(x.size)
        masks = [x > 0, x > 1, x > -2, at % 501 == 3, at >= x.size - 8, (at < 9) | (at == x.size - 1)]
        programs = [f"r = x[m{i}]\nr1 = flatnonzero(m{i})" for i in range(len(masks))]
        self.assert_as_numpy(programs, {"x": x} | {f"m{i}": mask for i, mask in enumerate(masks)}, 1)

    def test_long_runs_of_one_index_repeat_their_bits(self):
        random = np.random.default_rng(2)
        inputs = {"x": random.normal(size=(40000, 2)), "n": random.geometric(0.9, 40000) - 1}
        programs = 2 * ["r = zeros((20, 2))\nadd.at(r, n, x)"] + ["r = zeros((2, 2))\nadd.at(r, n, x)"]
        first, second, refused = self.run_programs(programs, inputs, 1)
        self.assertEqual(first.values["r"].tobytes(), second.values["r"].tobytes())
        want = np.zeros((20, 2))
        np.add.at(want, inputs["n"], inputs["x"])
        np.testing.assert_allclose(first.values["r"], want, rtol=0, atol=1e-10)
        self.assertIn(f"index {inputs['n'][inputs['n'] > 1][0]} is out of bounds", refused.error)


@unittest.skipUnless(BUILDS_QUICKLY, "it builds many kernels")
class Indexing(ProgramTest):
    def test_reads_and_writes(self):
        programs = [f"r = {form}" for form in listed(READS, 7)] + listed(LARGE, 6)
        programs += [f"r = a.copy()\n{form}" for form in listed(WRITES, 7)]
        for ranks in RANKS:
            with self.subTest(ranks=ranks):
                self.assert_as_numpy(programs, make_inputs(), ranks)

    def test_histograms(self):
        programs = [f"r, r1 = {form}" for form in listed(HISTOGRAMS, 1)]
        self.assert_as_numpy(programs, make_inputs(), 3)
        if IS_NATIVE:
            self.assert_refused_as_by_numpy(REFUSED_HISTOGRAMS, make_inputs())

    def test_random_subscripts(self):
        for ranks in RANKS:
            inputs = make_inputs()
            count = (600 if IS_FULL else 100) if IS_NATIVE else 5
            with self.subTest(ranks=ranks):
                self.assert_as_numpy(random_programs(ranks, count, inputs), inputs, ranks)

    def test_every_dtype(self):
        given = make_inputs()
        dtypes = DTYPES if IS_NATIVE else ["complex64"]
        inputs = {f"x_{dtype}": (given["x"][:5000] * 8).astype(np.int64).astype(dtype) for dtype in dtypes}
        text = (
            "r = X[n]\nr1 = X[n > 0]\nr2 = X.copy()\nadd.at(r2, n // 2, X)\nr3 = X[:9].copy()\nmaximum.at(r3, n % 9, X)"
        )
        programs = [text.replace("X", name) for name in inputs]
        self.assert_as_numpy(programs, {**inputs, "n": given["n"][:5000] // 3}, 3)

    def test_errors_are_numpys_on_any_ranks(self):
        for ranks in (1, 3) if IS_NATIVE else (2,):
            self.assert_refused_as_by_numpy(
                dict(list(REFUSED.items())[: None if IS_NATIVE else 4]), make_inputs(), ranks
            )


@unittest.skipUnless(IS_NATIVE, "the figures are the same on every device")
class Costs(ProgramTest):
    COUNT = 1 << 18

    def stats(self, program, *options, command="eval", **inputs):
        words = []
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
            words += ["-i", f"{name}={name}.npy"]
        words += ["-e", program, "-o", "r=r.npy", "--stats", "stats.json", *options]
        self.output = self.tessera(command, *words, ranks=4 if command == "eval" else None).stdout
        return json.loads((self.folder / "stats.json").read_text())

    def test_a_rank_asks_only_for_what_it_needs(self):
        x = np.arange(float(self.COUNT))
        self.assertLess(self.stats("r = x[n]", x=x, n=np.roll(np.arange(self.COUNT), 10))["bytes_received"], 1000)
        crowded = self.stats("r = x[n]", x=x, n=np.arange(self.COUNT) % 5)
        self.assertLess(crowded["bytes_received"], 1000)
        self.assertLess(crowded["peak_bytes"], 7 * x.nbytes / 4)

    def test_routes_are_kept_while_the_indices_stay(self):
        inputs = {"x": np.arange(float(self.COUNT)), "n": np.random.default_rng(3).permutation(self.COUNT)}
        once = self.stats("r = x[n]", **inputs)["bytes_received"]
        looped = self.stats("r = x\nfor s in range(20):\n    r = r[n]", **inputs)["bytes_received"]
        self.assertLess(looped, 12 * once)

    def test_a_masked_update_is_one_kernel(self):
        program = "r = x * 2\nr[r < 0] = 0\nr[x > 9] += 1"
        stats = self.stats(program, x=np.arange(-9.0, 99))
        self.assertEqual((stats["kernels"], stats["bytes_received"]), (1, 0))

    def test_a_selection_is_balanced(self):
        x = np.arange(float(self.COUNT))
        self.assertGreaterEqual(self.stats(f"r = x[x < {self.COUNT // 4}]", x=x)["bytes_received"], x.nbytes / 16)

    def test_a_batch_of_rows_is_balanced_though_one_rank_has_its_indices(self):
        x, n = np.arange(float(self.COUNT)).reshape(64, -1), np.random.default_rng(6).integers(0, 64, 8192)
        peak = self.stats("r = x[n[:64]]", "--ranks", 32, command="explain", x=x, n=n)["peak_bytes"]
        self.assertLess(peak, x.nbytes / 4)
        self.stats("r = x[n[:64]]", x=x, n=n)
        self.assert_same(np.load(self.folder / "r.npy"), x[n[:64]])

    def test_kept_routes_give_way_to_tensors(self):
        inputs = {"x": np.arange(float(self.COUNT)), "n": np.random.default_rng(4).permutation(self.COUNT)}
        program = "for t in range(2):\n    for s in range(3):\n        x = x[n]\n"
        program += "    r = cumsum(outer(x, ones(9)), 1)[:, 0].copy()"
        peak = self.stats(program, **inputs)["peak_bytes"]
        self.stats(program, "--memory-limit", peak - self.COUNT, **inputs)
        want = inputs["x"]
        for _ in range(6):
            want = want[inputs["n"]]
        self.assert_same(np.load(self.folder / "r.npy"), want)

    def test_threads_change_no_bit(self):
        random = np.random.default_rng(5)
        x, n = random.normal(size=(64, 4096)), random.integers(-64, 64, 100)
        program = "r = x.copy()\nadd.at(r, n, x[n])\nadd.at(r, (..., n), x[:, n])\nr[x > 0] = 2 * r[x > 0]"
        np.save(self.folder / "x.npy", x)
        np.save(self.folder / "n.npy", n)
        self.tessera("eval", "--threads", 3, "-i", "x=x.npy", "-i", "n=n.npy", "-o", "r=r.npy", "-e", program)
        self.assert_same(np.load(self.folder / "r.npy"), by_numpy(program, {"x": x, "n": n}).values["r"])

    def test_explain_foresees_the_memory_of_messages_and_routes(self):
        inputs = {"x": np.arange(float(self.COUNT)), "n": np.random.default_rng(7).permutation(self.COUNT)}
        for program in ("r = x[n]", "r = x\nfor s in range(3):\n    add.at(r, n, 1)", "r = x[n >= 0]"):
            model = self.stats(program, "--ranks", 4, command="explain", **inputs)["peak_bytes"]
            self.assertAlmostEqual(model / self.stats(program, **inputs)["peak_bytes"], 1, delta=0.15, msg=program)

    def test_explain_says_what_it_assumes(self):
        self.stats("r = x[x > 0]\nx[x > 1] = [1, 2]\nr = r[[0]]", "--ranks", 64, command="explain", x=np.ones(9000))
        self.assertIn("this plan assumes 9000 of 9000", self.output)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
