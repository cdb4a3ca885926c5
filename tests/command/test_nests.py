"""Kernels that a device runs as one, row by row. The inputs are small whole numbers, so sums are exact in any order."""

import os
import random
import re
import unittest

import numpy as np
from programs import ProgramTest, require_numpy
from support import repeated, require_device

IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
KEEP = "axis=-1, keepdims=True"
SOFTMAX = f"e = (x - max(x, {KEEP})) ** 2; r = 512 * e / (1 + sum(e, {KEEP}))"
ALONG_AND_ACROSS = f"t = x * sum(x * w, {KEEP}); r0 = t.sum(0); r1 = t.max(); r2 = sum(max(t - w, axis=-1))"

# Each is a dtype, the shape of x, and a program that must become a nest. w is a row, and s has an element for each row.
NESTED = [
    ("float32", (1301, 530), SOFTMAX),
    ("float64", (8101, 100), "r = x.T @ (maximum(x @ w, 1) - s)"),
    ("int64", (20011, 33), ALONG_AND_ACROSS),
    ("float64", (131, 20011), f"x -= max(x * w, {KEEP}); s += sum(x * x, axis=1); r0 = x; r1 = s"),
    ("float32", (23, 150, 190), "r = x - min(x + w, axis=1, keepdims=True) * s[:, :1, None]"),
]
MORE_NESTED = [
    ("float64", (23, 150, 190), SOFTMAX),
    ("float32", (260, 8191), SOFTMAX),
    ("float32", (260, 16384), SOFTMAX),
    ("float32", (260, 70001), SOFTMAX),
    ("float16", (20011, 33), f"r = x - max(x, {KEEP})"),
    ("int8", (40001, 17), f"r = x * max(x, {KEEP}) + any(x > 1, {KEEP})"),
    ("complex128", (2101, 250), f"r0 = x * sum(x * w, {KEEP}); r1 = r0.sum(0)"),
    ("complex64", (4100, 200), f"r = x - sum(x, {KEEP})"),
    ("float64", (1301, 500), "r = (x @ w) @ x"),
    ("float64", (1301, 510), ALONG_AND_ACROSS),
    ("float64", (4100, 256), f"r = (x - mean(x, {KEEP})) / sqrt(var(x, {KEEP}) + 1) * w + s[:, None]"),
    ("float64", (4100, 256), "r = x - argmax(x * w, axis=1)[:, None] * arange(256) + arange(4100)[:, None]"),
    ("float32", (30, 40001), "t = x - max(x, axis=0); r0 = t / (1 + sum(t * t, axis=0)); r1 = t.sum(1)"),
    ("float64", (2100, 9001), "t = x - max(x, axis=0); r = t * sum(t, axis=0)"),
    ("float64", (1501, 300, 3), "r = x - sum(x, axis=1, keepdims=True)"),
    ("float64", (301, 40, 50), "r = (x - max(x * w, axis=(1, 2), keepdims=True)) * s[:, :, None]"),
    ("float64", (2602, 530), f"y = x[::-2, 3:]; r = y - sum(y * w[:2:-1], {KEEP})"),
    ("float64", (1301, 530), f"r = x - sum(x, {KEEP}) * x[:, ::-1] + x[:, :1]"),
    ("float64", (1301, 530), f"e = (x - max(x, {KEEP})) * 3; r0 = sum(e, axis=1); r1 = e.reshape(-1)[::7] * 2"),
]
# A thread would need what another has just computed, or a fold that is not finished.
NOT_WHOLLY_NESTED = [
    f"e = x - max(x, {KEEP}); r0 = e; r1 = e[:, ::-1] * sum(e, {KEEP})",
    f"x -= sum(x[:, ::-1] * w, {KEEP}); r = x",
    f"e = x - max(x, {KEEP}); r = e * e.sum(0) - e.sum()",
    f"e = x - max(x, {KEEP}); r0 = e; r1 = roll(e, 1, 1) - sum(e, {KEEP})[::-1]",
    f"m = max(x, {KEEP}); x[1:] -= m[:-1]; r = x",
    f"m = sum(x, {KEEP}); r = m * w[:100] + x[:, :100]",
]


def make_inputs(number, dtype, shape):
    numbers = np.random.default_rng(number)
    shapes = {"x": shape, "w": shape[-1:], "s": shape[:-1]}
    inputs = {name: numbers.integers(-2, 3, of, dtype="int8").astype(dtype) for name, of in shapes.items()}
    if np.dtype(dtype).kind == "c":
        inputs["x"] += 1j * inputs["x"][::-1]
    return {f"{name}{number}": value for name, value in inputs.items()}


def numbered(number, program):
    return re.sub(r"\b[xws]\b", rf"\g<0>{number}", program)


def random_program(seed):
    """Folds along the rows, and what is made of them. It has no float sum, so fusion must change no bit."""
    draw = random.Random(seed)
    wide, narrow, lines = ["x", "(x * w)"], ["s[..., None]"], []
    for number in range(draw.randint(3, 8)):
        a, b = draw.choice(wide[-2:]), draw.choice(wide + narrow[-2:] * 2 + ["w"])
        term = draw.choice(["({} - {})", "({} * {})", "({} / (1 + abs({})))", "exp(-abs({} + {}))"]).format(a, b)
        if number == 0 or draw.random() < 0.4:
            lines.append(f"n{number} = {draw.choice(['max', 'min'])}({term}, {KEEP}) * 0.3 + {draw.choice(narrow)}")
            narrow.append(f"n{number}")
        elif draw.random() < 0.2:
            lines.append(draw.choice([f"x[...] = {term}", f"s[...] = {narrow[-1]}[..., 0] * 2"]))
        else:
            lines.append(f"t{number} = {term}")
            wide.append(f"t{number}")
    last = f"({wide[-1]} - {narrow[-1]})"
    endings = [last, f"max({last}, axis=0)", f"min({last})", f"argmin({last}, axis=-1)"]
    return "\n".join([*lines, f"r0 = {draw.choice(endings)}", f"r1 = {draw.choice(wide + narrow)} + 0"])


class Nests(ProgramTest):
    def check(self, cases, ranks):
        inputs = {}
        for number, (dtype, shape, _) in enumerate(cases):
            inputs |= make_inputs(number, dtype, shape)
        self.assert_as_numpy([numbered(number, case[2]) for number, case in enumerate(cases)], inputs, ranks)

    def explain(self, dtype, shape, program, *options):
        made = f"x = ones({shape}, {dtype}); w = ones({shape[-1:]}, {dtype}); s = ones({shape[:-1]}, {dtype})"
        results = sorted(set(re.findall(r"\br\d*\b", program)))
        outputs = repeated("-o", {name: f"{name}.npy" for name in results})
        text = f"{made}\nfor step in range(2):\n    {program}"
        return self.tessera("explain", "--device", os.environ["TESSERA_DEVICE"], *options, *outputs, "-e", text).stdout

    def test_the_planner_nests_them(self):
        for case in NESTED + MORE_NESTED:
            self.assertIn("kernels run as one", self.explain(*case), case)

    def test_few_long_rows_and_rows_that_ranks_share_are_not_nested(self):
        self.assertNotIn("run as one", self.explain("float64", (4, 10**6), SOFTMAX))
        self.assertNotIn("run as one", self.explain("float64", (4000, 4000), SOFTMAX, "--ranks", 4))

    def test_on_one_rank(self):
        self.check(NESTED + MORE_NESTED * IS_FULL, 1)

    def test_on_several_ranks(self):
        cases = [("int64", (60013, 33), ALONG_AND_ACROSS), ("float64", (20011, 100), NESTED[1][2])]
        for ranks in (2, 3, 7) if IS_FULL else (2,):
            self.check(cases if IS_FULL else cases[1:], ranks)

    def test_in_loops(self):
        steps = f"for i in range(7):\n    x = (x - max(x * w, {KEEP})) % 5\nr = x"
        moving = f"for i in range(1, 5):\n    x[i] += x[i - 1] - max(x[i - 1] * w, {KEEP})\nr = x"
        self.check([("int32", (5, 4100, 70), moving), *[("int32", (4100, 70), steps)] * IS_FULL], 1)

    def test_what_needs_other_threads_waits_for_them(self):
        self.check([("float64", (1301, 530), text) for text in NOT_WHOLLY_NESTED[: None if IS_FULL else 2]], 1)

    def test_nesting_changes_no_bit_without_float_sums(self):
        shapes = [(1301, 530), (20011, 33), (23, 150, 190), (131, 20011)]
        programs = [numbered(i % len(shapes), random_program(i)) for i in range(16 if IS_FULL else 1)]
        inputs, numbers = {}, np.random.default_rng(0)
        for number, shape in enumerate(shapes[: len(programs)]):
            for name, value in make_inputs(number, "float64", shape).items():
                inputs[name] = value + numbers.uniform(-1, 1, value.shape)
        wanted = self.run_programs(programs, inputs, 1, {"TESSERA_WITHOUT": "nests"})
        for program, want, got in zip(programs, wanted, self.run_programs(programs, inputs, 1), strict=True):
            self.assertEqual((want.error, got.error), ("", ""), program)
            for name, value in want.values.items():
                self.assertTrue(got.values[name].tobytes() == value.tobytes(), f"{name}:\n{program}")


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
