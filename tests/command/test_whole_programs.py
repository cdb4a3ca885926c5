"""Seeded programs of several statements, large enough to be unrolled, recomputed, chained and scattered."""

import os
import random
import re
import unittest
from unittest import mock

import numpy as np
from programs import ProgramTest, require_numpy, results_of
from support import repeated, require_device

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
SHAPES = [(1301, 530), (20011, 33), (23, 150, 190), (70, 90)]
MECHANISMS = ["unrolling", "recomputing", "chains", "scattering", "nests"]
EXACT = 2**50


def make_inputs(draw, dtypes):
    """For each shape: two fields, fields of 3 and 6 components, and a row."""
    inputs = {}
    for s, shape in enumerate(SHAPES):
        shapes = {"a": shape, "b": shape, "last": (*shape, 3), "first": (6, *shape), "row": shape[-1:]}
        inputs |= {f"{name}{s}{dtype}": draw(of).astype(dtype) for name, of in shapes.items() for dtype in dtypes}
    return inputs


def draw_floats(shape):
    return np.random.default_rng(shape).uniform(-2, 2, shape)


class Writer:
    """Its fields are texts with a bound on their values, which keeps whole numbers exact in any order of sums."""

    def __init__(self, seed, dtypes, folds):
        self.random = random.Random(seed)
        number = self.random.randrange(len(SHAPES))
        self.suffix, self.shape, self.folds = f"{number}{self.random.choice(dtypes)}", SHAPES[number], folds
        self.fields = [(f"a{self.suffix}", 2), (f"b{self.suffix}", 2)]
        self.shifts = self.random.random() < 0.5
        self.lines = []

    def field(self):
        return self.random.choice(self.fields[-2:] + self.fields[-1:] + self.fields)

    def axis(self):
        return self.random.randrange(len(self.shape))

    def shifted(self, text):
        axis, shift = self.axis(), self.random.choice([-1, 1, 2])
        widths = tuple((1, 1) if i == axis else (0, 0) for i in range(len(self.shape)))
        padded = f"pad({text}, {widths})[{':, ' * axis}{self.random.choice([':-2', '2:'])}]"
        rolled = f"roll({text}, {shift}, {axis})"
        return self.random.choice([rolled, rolled, f"roll({text}, (1, {shift}), (0, -1))", padded])

    def operand(self):
        text, bound = self.field()
        if self.shifts and self.random.random() < 0.6:
            return self.shifted(text), bound
        return text, bound

    def expression(self):
        text, bound = self.operand()
        for _ in range(self.random.randint(1, 2)):
            other, other_bound = self.random.choice([self.operand()] * 4 + [(f"row{self.suffix}", 2), ("2", 2)])
            form = self.random.choice(["({} + {})", "({} - {})", "({} * {})", "maximum({}, {})"])
            text, bound = form.format(text, other), bound * other_bound if "*" in form else bound + other_bound
        return text, bound

    def fold_back(self):
        (text, bound), (other, other_bound) = self.expression(), self.field()
        axis = self.random.choice([len(self.shape) - 1] * 2 + [self.axis()])
        fold = f"{self.random.choice(self.folds)}({text}, axis={axis}, keepdims=True)"
        return f"{other} - {fold}", other_bound + bound * self.shape[axis]

    def components(self):
        """A field that passes through a short axis and back."""
        (text, bound), (other, other_bound) = self.expression(), self.field()
        name, axis, spread = self.random.choice([("last", -1, "[..., None]"), ("first", 0, "")])
        vector, fold = f"v{len(self.lines)}", self.random.choice(self.folds)
        self.lines.append(f"{vector} = {name}{self.suffix} * {text}{spread} + 1")
        self.lines.append(f"n{vector} = {fold}({vector} * {name}{self.suffix}, axis={axis})")
        scaled, result = f"{vector} * n{vector}{spread}", f"r{100 + len(self.lines)}"
        along = self.axis() + (axis == 0)
        parts = ", ".join(self.shifted(f"w{vector}[{'..., ' * -axis}{k}]") for k in range(3))
        endings = [
            f"{result} = {scaled}",
            f"{result} = {self.random.choice(self.folds)}({scaled}, axis={along})",
            f"{vector} -= n{vector}{spread}\n{result} = {vector}",
            f"w{vector} = {scaled}\n{result} = stack([{parts}], axis={axis})",
        ]
        if 60 * (2 * bound + 1) ** 2 * max(self.shape) < EXACT:
            self.lines.append(self.random.choice(endings))
        return f"{other} + n{vector}", other_bound + 12 * (2 * bound + 1)

    def joined(self):
        (first, bound), (second, other_bound), axis = self.expression(), self.expression(), self.axis()
        cut, before = self.random.randint(1, self.shape[axis] - 1), ":, " * axis
        return f"concatenate([{first}[{before}{cut}:], {second}[{before}:{cut}]], axis={axis})", bound + other_bound

    def add_statement(self):
        forms = [self.expression] * 3 + [self.fold_back] * 2 + [self.components, self.joined]
        text, bound = self.random.choice(forms)()
        if bound * np.prod(self.shape, dtype=float) > EXACT:
            return
        at = self.random.randrange(len(self.fields))
        name, old_bound = self.fields[at]
        if self.random.random() < 0.2:
            updates = [f"{name} += {text}", f"{name}[1:-1] = ({text})[1:-1]", f"{name}[...] = {text}"]
            self.lines.append(self.random.choice(updates))
            self.fields[at] = (name, old_bound + bound)
        else:
            self.fields.append((f"t{len(self.lines)}", bound))
            self.lines.append(f"{self.fields[-1][0]} = {text}")

    def program(self):
        for _ in range(self.random.randint(2, 7)):
            self.add_statement()
        last, other = self.fields[-1][0], self.field()[0]
        fold = self.random.choice(self.folds)
        endings = [f"r = {last}", f"r = {last}\nr1 = {other} + 1", f"r = {fold}({last}, axis={self.axis()})"]
        endings += [f"r = {last}\nr1 = {fold}({last} - {other}, axis=0)\nr2 = {fold}({other})"]
        return "\n".join([*self.lines, self.random.choice(endings)])


class WholePrograms(ProgramTest):
    def test_against_numpy(self):
        dtypes = ["int64", "float64"]
        inputs = make_inputs(lambda shape: np.random.default_rng(shape).integers(-2, 3, shape), dtypes)
        runs = [(1, "0", 12), (3, "0", 8), (1, "always", 2)] if IS_NATIVE else [(2, "0", 2)]
        if IS_FULL:
            runs = [(ranks, "0", 30 if IS_NATIVE else 4) for ranks in range(1, 8)] + [(2, "always", 10)]
        for ranks, jit, count in runs:
            programs = [Writer(f"{ranks} {jit} {i}", dtypes, ["sum", "sum", "max"]).program() for i in range(count)]
            with mock.patch.dict(os.environ, TESSERA_JIT=jit):
                self.assert_as_numpy(programs, inputs, ranks)

    def test_no_mechanism_changes_a_bit_without_float_sums(self):
        inputs = make_inputs(draw_floats, ["float64"])
        count = (30 if IS_FULL else 8) if IS_NATIVE else 2
        programs = [Writer(f"bits {i}", ["float64"], ["max", "min"]).program() for i in range(count)]
        wanted = self.run_programs(programs, inputs, 2, {"TESSERA_JIT": "0"})
        for without in [",".join(MECHANISMS), *(MECHANISMS if IS_FULL else [])]:
            outcomes = self.run_programs(programs, inputs, 2, {"TESSERA_JIT": "0", "TESSERA_WITHOUT": without})
            for program, want, got in zip(programs, wanted, outcomes, strict=True):
                self.assertEqual((want.error, got.error), ("", ""), program)
                for name, value in want.values.items():
                    self.assertTrue(got.values[name].tobytes() == value.tobytes(), f"{name}, {without}:\n{program}")

    @unittest.skipUnless(IS_NATIVE, "only the CPU has threads, and can do without a compiler")
    def test_threads_and_the_compiler_change_no_bit_of_sums(self):
        text = """
x = random((20011, 70), 1); w = random(70, 2); c = random((20, 9), 3); y = random((5003, 9), 4)
p = 1 / (1 + exp(-(x @ w)))
r0 = x.T @ p
d = sum((y[:, None, :] - c) ** 2, axis=2)
r1 = sum(d / sum(d, axis=1, keepdims=True), axis=0)
r2 = sum(x * p[:, None], axis=1)"""
        outputs, saved = repeated("-o", {name: f"{name}.npy" for name in results_of(text)}), []
        for threads, jit in [(1, "0"), (3, "0"), (2, "always")]:
            self.tessera("eval", "--threads", threads, *outputs, "-e", text, environment={"TESSERA_JIT": jit})
            saved.append(self.contents())
        self.assertEqual(len(saved[0]), 3)
        self.assertTrue(saved[0] == saved[1] == saved[2])

    def test_products_with_a_vector(self):
        numbers = np.random.default_rng(0)
        shapes = {"m": (9001, 130), "u": (9001,), "v": (130,), "t": (7001, 3, 2), "s": (7001, 2)}
        inputs = {name: numbers.integers(-2, 3, shape).astype("float64") for name, shape in shapes.items()}
        programs = [
            "r = m.T @ (m @ v - u)",
            "r = (m @ v) @ m",
            "r = (m * m - 1) @ v + u",
            "r = u @ (m + v)",
            "r0 = m[::-1] @ v; r1 = u @ m[:, ::-1]",
            "z = m + 1j * m[::-1]; r0 = z @ v; r1 = conj(z).T @ r0",
            "r = einsum('nab,nb->na', t, roll(s, 1, 0)) + 1",
            "r = einsum('nb,nab->an', s, t)",
        ]
        for ranks in (1, 2):
            self.assert_as_numpy(programs, inputs, ranks)

    def test_a_rolled_temporary_that_shares_its_memory_with_a_copy(self):
        numbers = np.random.default_rng(0)
        inputs = {"a": numbers.integers(1, 9, (300, 200)), "c": numbers.integers(1, 9, (20, 300, 200))}
        too_many_to_merge_past = "r2 = arange(5)\n" + "r2 = r2[::-1] * 2 + r2\n" * 14
        programs = [
            "t = max(c, axis=0).copy(); t[1:-1] = a[1:-1] * 2; r = roll(t, 1, 0)",
            f"t = a // 3 + a ** 2; r = roll(t, 1, 0)\n{too_many_to_merge_past}r1 = t.copy()",
        ]
        for ranks in (1, 2):
            self.assert_as_numpy(programs, inputs, ranks)


class Choices(ProgramTest):
    """What the mechanisms leave unstored, by the planner's own account."""

    def work_mib(self, text, without="", ranks=1):
        device = ("--device", os.environ["TESSERA_DEVICE"], "--ranks", ranks)
        shown = self.tessera("explain", *device, "-e", text, environment={"TESSERA_WITHOUT": without}).stdout
        sizes = re.findall(r"with ([\d.]+) (\w+) of work memory", shown)
        return max(float(size) * {"bytes": 2**-20, "KiB": 2**-10, "MiB": 1}[unit] for size, unit in sizes)

    def assert_saves_memory(self, mechanisms, setup, step, ranks=1):
        text = f"{setup}\nfor step in range(2):\n    {step}\nprint(x.sum())"
        self.assertLess(self.work_mib(text, ranks=ranks), 1)
        self.assertGreater(self.work_mib(text, mechanisms, ranks), 20 / ranks)

    def test_pairs_are_not_stored(self):
        step = "d = x[None] - x[:, None]; x = x + sum(d / (1 + sum(d * d, axis=2))[:, :, None], axis=1)"
        self.assert_saves_memory("unrolling,chains,nests", "x = random((2000, 3), 1)", step)

    def test_a_cheap_flux_is_not_stored(self):
        step = "f = x * roll(x, 1, 0); x = x + f - roll(f, -1, 0)"
        self.assert_saves_memory("recomputing,tiling", "x = random((2000, 2000), 1)", step)

    def test_what_is_stacked_is_not_stored(self):
        step = "g = x * exp(sum(x, axis=0)); x = stack([roll(g[0], 1, 0), roll(g[1], -1, 1), g[2]])"
        for ranks in (1, 2, 6):
            self.assert_saves_memory("scattering", "x = random((3, 1500, 1500), 1)", step, ranks)

    def test_what_stays_within_rows_is_not_stored(self):
        step = "e = exp(x[:, None] * w); x = max(e / sum(e, axis=1, keepdims=True), axis=1)"
        self.assert_saves_memory("chains,nests", "x = random(20000, 1); w = random(500, 2)", step)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
