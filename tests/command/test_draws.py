"""Random numbers: NumPy's shapes and dtypes, the right distributions, and the same bits on any ranks and device."""

import json
import math
import os
import unittest

import numpy as np
from programs import ProgramTest, by_numpy, require_numpy
from support import require_device
from test_language import MASK, philox

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
SEEDED = "np.random.seed(1); g = np.random.default_rng(2)\n"
N = 100000
CALLS = """
    np.random.rand(3, 4); np.random.rand(); np.random.randn(2, 0); np.random.randn(); np.random.random((2, 3))
    np.random.random_sample(4); np.random.standard_normal(()); np.random.randint(5); np.random.randint(-3, 4, (2, 5))
    np.random.randint(0, 2, 7, dtype=bool); np.random.randint(9, dtype=int8); np.random.normal(arange(3), 2)
    np.random.uniform(1, [2, 3], (4, 2)); np.random.exponential(size=3); np.random.permutation(9)
    np.random.permutation(ones((4, 2), int8)); np.random.choice(7); np.random.choice([1.5, 2], (2, 2), p=[0.25, 0.75])
    ones(2, float32) * np.random.rand(); ones(2, int8) * np.random.randint(3); ones(2, int8) * g.integers(3)
    g.random(); g.random(5, float32); g.random(out=zeros((2, 2))); g.standard_normal((2, 3), dtype=float32)
    g.integers(0, 2**64, 3, uint64); g.integers(-128, 127, 9, int8, endpoint=True); g.normal(1, 2, 3); g.uniform()
    g.exponential([1, 2]); g.permutation(ones((2, 3)), axis=1); g.permutation(0); g.choice(ones((5, 2)), 3, False)
    g.choice(4, p=[0, 0, 1, 0]); g.choice(6, (2, 3), replace=False); g.choice(ones((2, 3)), axis=1); g.choice(5, 0)
    g.laplace(); np.random.laplace([1, 2], 3); g.lognormal(size=2); np.random.lognormal(); g.standard_exponential(3)
    g.choice(3, replace=False); np.random.default_rng([1, 2]).random(2); np.random.default_rng().normal(size=1)"""


def distance(values, cumulative):
    """Kolmogorov's statistic, which is over 1.95 for one sample in a thousand."""
    return np.abs(cumulative(np.sort(values)) - np.arange(len(values)) / len(values)).max() * math.sqrt(len(values))


class Draws(ProgramTest):
    def values(self, program, ranks=3, **options):
        [outcome] = self.run_programs([SEEDED + program], ranks=ranks, **options)
        self.assertEqual(outcome.error, "")
        return outcome.values

    def test_values_do_not_depend_on_the_ranks_or_the_device(self):
        program = "r = g.normal(1, 2, (70, 300)); r1 = g.integers(-2**40, 2**40, 9000); r2 = g.exponential(size=9000)"
        program += "; r3 = g.permutation(9000); r4 = g.choice(50, 9000, p=arange(50) / 1225)" * IS_NATIVE
        want = self.values(program, 1, environment={"TESSERA_DEVICE": "native", "TESSERA_JIT": "0"})
        for name, got in self.values(program, 3, environment={"TESSERA_JIT": "always"}).items():
            self.assert_same(got, want[name], name)

    @unittest.skipUnless(IS_NATIVE, "other devices give the same bits")
    def test_shapes_and_dtypes_are_numpys(self):
        programs = [f"{SEEDED}r = {call.strip()}" for call in CALLS.strip().replace("\n", ";").split(";")]
        for program, got in zip(programs, self.run_programs(programs), strict=True):
            want = by_numpy(program, {}).values["r"]
            self.assertEqual(got.error, "")
            self.assertEqual((got.values["r"].dtype, got.values["r"].shape), (want.dtype, want.shape), program)

    @unittest.skipUnless(IS_NATIVE, "other devices give the same bits")
    def test_distributions(self):
        got = self.values(
            f"r = g.normal(3, 2, {N}); r1 = np.random.uniform(-1, 3, {N}); r2 = g.exponential(2, {N})\n"
            f"r3 = g.integers(-2, 3, {N}); r4 = g.integers(2**50, size={N}); r5 = g.permutation({N})\n"
            f"r6 = g.choice(4, {N}, p=[0.1, 0, 0.6, 0.3]); r7 = g.random({N}, float32); r8 = np.random.randn(2, {N})\n"
            "r9 = arange(40).reshape(20, 2); g.shuffle(r9); r10 = g.choice(50, 20, False, (arange(50) % 2) / 25)\n"
            f"r11 = g.laplace(1, 2, {N}); r12 = log(g.lognormal(3, 2, {N})); r13 = 2 * g.standard_exponential({N})"
        )
        normal = np.vectorize(lambda x: (1 + math.erf((x - 3) / 2 / math.sqrt(2))) / 2)
        laws = {"r": normal, "r1": lambda x: (x + 1) / 4, "r2": lambda x: 1 - np.exp(-x / 2)}
        laws |= {
            "r11": lambda x: (1 - np.sign(x - 1) * np.expm1(-abs(x - 1) / 2)) / 2,
            "r12": normal,
            "r13": laws["r2"],
        }
        for name, law in (laws | {"r4": lambda x: x / 2**50, "r7": lambda x: x}).items():
            self.assertLess(distance(got[name], law), 1.95, name)
        np.testing.assert_allclose(np.bincount(got["r3"] + 2) / N, [0.2] * 5, atol=0.005)
        np.testing.assert_allclose(np.bincount(got["r6"]) / N, [0.1, 0, 0.6, 0.3], rtol=0.04)
        self.assert_same(np.sort(got["r5"]), np.arange(N))
        correlations = np.corrcoef([got["r"], got["r2"], got["r5"], np.arange(N), *got["r8"]]) - np.eye(6)
        self.assertLess(np.abs(correlations).max(), 4 / math.sqrt(N))
        self.assert_same(got["r9"][np.argsort(got["r9"][:, 0])], np.arange(40).reshape(20, 2))
        self.assertFalse((np.diff(got["r9"][:, 0]) > 0).all())
        self.assertTrue(len(set(got["r10"])) == 20 and (got["r10"] % 2).all())

    def test_a_normal_value_is_box_and_mullers_of_philox(self):
        def mix(seed, steps):
            z = (seed + (steps + 1) * 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            return z ^ z >> 31

        key = mix(mix(mix(0, 2), 0), 0)
        words = [philox((i, 0, 0, 0), (key & MASK, key >> 32)) for i in range(5000)]
        u, v = np.array([[((y << 32 | x) >> 11) / 2**53, ((w << 32 | z) >> 11) / 2**53] for x, y, z, w in words]).T
        want = np.sqrt(-2 * np.log(1 - u)) * np.sin((v - 0.5) * np.pi)
        np.testing.assert_allclose(self.values("r = g.standard_normal(5000)", 1)["r"], want, rtol=2e-15)

    @unittest.skipUnless(IS_NATIVE, "the state is the host's")
    def test_a_generator_is_one_object_and_each_draw_is_new(self):
        got = self.values(
            "def draw(source): return source.random(4)\n"
            "same = g; r = stack([draw(g), draw(same), draw(np.random.default_rng(g))]); g = np.random.default_rng(2)\n"
            "r1 = zeros((30, 4)); r2 = np.random.rand(4); np.random.seed(1); r3 = np.random.rand(4)\n"
            "for t in range(30): r1[t] = g.random(4)"
        )
        self.assert_same(got["r"], got["r1"][:3])
        self.assert_same(got["r2"], got["r3"])
        self.assertEqual(len(np.unique(got["r1"])), 120)
        printed = self.tessera("eval", "--repeat", 4, "-e", "print(np.random.rand(1))").stdout
        self.assertEqual(len(set(printed.splitlines())), 4)

    @unittest.skipUnless(IS_NATIVE, "plans are the same on each device")
    def test_a_draw_in_a_loop_is_fused_and_planned_once(self):
        program = "x = zeros(2**20)\nfor t in range(9): x += np.random.normal(0, 0.1 * t, 2**20)"
        shown = self.tessera("explain", "--ranks", 2, "--stats", "s.json", "-e", program).stdout
        self.assertEqual(shown.count("normal"), 1, shown)
        self.assertLess(json.loads((self.folder / "s.json").read_text())["peak_bytes"], 1.1 * 8 * 2**19)

    @unittest.skipUnless(IS_NATIVE, "the checks are the host's")
    def test_mistakes_are_refused(self):
        cases = {
            "np.random.seed(-1)": "negative",
            "g.normal(0, -1)": "negative",
            "g.normal(0, arange(3) - 1)": "negative",
            "g.normal(ones(3), 1, 2)": "broadcast",
            "g.integers(3, 3)": "no integer",
            "g.integers(300, dtype=int8)": "out of bounds",
            "g.random(2, int8)": "float32 or float64",
            "g.choice(0)": "nothing",
            "g.choice(3, 4, replace=False)": "no repeats",
            "g.choice(2, p=[0.5, 0.6])": "sum to 1",
            "g.choice(2, p=[-1, 2])": "negative",
            "g.choice(3, p=[0.5, 0.5])": "shape",
            "g.choice(2, 2, False, [0, 1])": "fewer",
            "ones(2).normal()": "no generator",
        }
        self.assert_refused_as_by_numpy({f"{SEEDED}r = {call}": words for call, words in cases.items()}, {})


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
