"""Seeded time loops of stencils, whose steps are tiled together and share one exchange."""

import os
import random
import re
import unittest

import numpy as np
from programs import ProgramTest, by_numpy, require_numpy
from support import repeated, require_device

DEVICE = os.environ["TESSERA_DEVICE"]
IS_NATIVE = DEVICE == "native"
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
SMALL_SHAPES = [(997,), (41, 53), (5, 300), (13, 18, 23), (3, 30, 2)]
LARGE_SHAPES = [(1700, 1900), (130, 140, 190), (3300001,)]


def make_inputs(shapes, dtypes):
    inputs = {}
    for s, shape in enumerate(shapes):
        numbers = np.random.default_rng(shape)
        for dtype in dtypes:
            for name, of in {"a": shape, "b": shape, "c": shape, "row": shape[-1:]}.items():
                inputs[f"{name}{s}{dtype}"] = numbers.uniform(-9, 9, of).astype(dtype)
    return inputs


class Writer:
    """Its loops use only operations that NumPy rounds as Tessera does."""

    def __init__(self, seed, shapes, dtypes, most_steps=14):
        self.random = random.Random(seed)
        number, dtype = self.random.randrange(len(shapes)), self.random.choice(dtypes)
        self.shape, self.suffix = shapes[number], f"{number}{dtype}"
        self.axes = [axis for axis, extent in enumerate(self.shape) if extent > 4]
        self.scale = "3" if dtype.startswith("int") else "0.25"
        self.steps = self.random.randint(3, most_steps)

    def window(self, shifts):
        cuts = [f"{2 + shifts.get(axis, 0)}:{shifts.get(axis, 0) - 2 or ''}" for axis in range(len(self.shape))]
        return "[" + ", ".join(cut if axis in self.axes else ":" for axis, cut in enumerate(cuts)) + "]"

    def shifts(self):
        axes = self.random.sample(self.axes, self.random.choice([1, 1, min(2, len(self.axes))]))
        return {axis: self.random.choice([-1, 1, -1, 1, 2, -2]) for axis in axes}

    def rolled(self, name):
        shifts = self.shifts() | ({-1: 1} if self.shape[-1] == 2 and self.random.random() < 0.2 else {})
        return f"roll({name}, {tuple(shifts.values())}, {tuple(shifts)})"

    def sliced(self, name):
        return name + self.window(self.shifts())

    def padded(self, name):
        widths = tuple((2, 2) if axis in self.axes else (0, 0) for axis in range(len(self.shape)))
        return f"pad({name}, {widths}){self.window(self.shifts())}"

    def stencil(self, shifted, names, others=()):
        text = shifted(names[0])
        for _ in range(self.random.randint(1, 3)):
            operand = self.random.choice([shifted(self.random.choice(names)) for _ in range(4)] + list(others))
            text = self.random.choice(["({} + {})", "({} - {})", "maximum({}, {})"]).format(text, operand)
        return f"{self.scale} * {text}"

    def boundary(self, name):
        before = ":, " * self.random.choice(self.axes)
        corner = ", ".join(str(extent // 2) for extent in self.shape)
        forms = [
            f"{name}[{before}0] = {name}[{before}1]",
            f"{name}[{before}-1] = {name}[{before}-2]",
            f"{name}[{before}0] = {name}[{before}-2]",
            f"{name}[{before}-2:] = 1",
            f"{name}[{corner}] += t",
            f"{name}[{corner}] = number",
        ]
        return [self.random.choice(forms) for _ in range(self.random.choice([0, 0, 1, 2]))]

    def step(self):
        inside, row, field = self.window({}), f"row{self.suffix}", f"c{self.suffix}"
        whole, inner = [field, row, "number", "t"], [field + inside, "number"]
        anywhere = self.random.choice([self.rolled] * 3 + [self.padded])
        forms = [
            [f"u = {self.stencil(anywhere, 'u', whole)}", *self.boundary("u")],
            [f"f = {self.stencil(anywhere, 'uv', whole)}", f"v = v + f - {self.rolled('f')}", "u = u + v"],
            [f"u, v = {self.stencil(anywhere, 'u', whole)} - v, u"],
            [f"v{inside} = {self.stencil(self.sliced, 'u', inner)}", *self.boundary("v"), "u, v = v, u"],
            [f"u{inside} = {self.stencil(self.sliced, 'u', inner)}", *self.boundary("u")],
            [f"u{inside} += {self.stencil(self.sliced, 'v', inner)}", f"v{inside} -= {self.stencil(self.sliced, 'u')}"],
            ["v = u.copy()", f"u{inside} = {self.stencil(self.sliced, 'v', inner)}", *self.boundary("u")],
            [f"v[...] = {self.stencil(self.rolled, 'u', whole)}", f"u{inside} = {self.stencil(self.sliced, 'v')}"],
        ]
        return self.random.choice(forms)

    def program(self):
        start = f"u = a{self.suffix}.copy(); v = b{self.suffix}.copy(); number = max(row{self.suffix})"
        body = "".join(f"    {line}\n" for line in self.step())
        return f"{start}\nfor t in range({self.steps}):\n{body}{self.random.choice(['r = u', 'r = u; r1 = v'])}"


class SameBits(ProgramTest):
    def assert_bits_of_numpy(self, programs, inputs, ranks, environment):
        for program, got in zip(programs, self.run_programs(programs, inputs, ranks, environment), strict=True):
            want = by_numpy(program, inputs)
            self.assertEqual((got.error, want.error), ("", ""), program)
            for name, value in want.values.items():
                self.assert_same(got.values[name], value, f"{name} on {ranks} ranks:\n{program}")

    def test_deep_halos(self):
        dtypes = ["float64", "float32", "int32"]
        runs = [(2, "0", 40), (4, "0", 40), (7, "0", 20), (2, "always", 2)] if IS_NATIVE else [(2, "0", 3)]
        if IS_FULL:
            runs = [(ranks, "0", 150 if IS_NATIVE else 4) for ranks in range(2, 9)] + [(2, "always", 15)]
        inputs = make_inputs(SMALL_SHAPES, dtypes)
        for ranks, jit, count in runs:
            programs = [Writer(f"{ranks} {jit} {i}", SMALL_SHAPES, dtypes).program() for i in range(count)]
            self.assert_bits_of_numpy(programs, inputs, ranks, {"TESSERA_JIT": jit})
            if IS_FULL and IS_NATIVE:
                self.assert_bits_of_numpy(programs, inputs, ranks, {"TESSERA_JIT": "0", "TESSERA_WITHOUT": "tiling"})

    def test_blocks_of_many_tiles(self):
        inputs = make_inputs(LARGE_SHAPES, ["float64"])
        for ranks, count in [(1, 12), (3, 6)] if IS_FULL else [(1, 3)]:
            programs = [Writer(f"large {ranks} {i}", LARGE_SHAPES, ["float64"], 9).program() for i in range(count)]
            self.assert_bits_of_numpy(programs, inputs, ranks, {"TESSERA_JIT": "0"})

    @unittest.skipUnless(IS_NATIVE, "only the CPU's tiles have padded rows")
    def test_rows_of_every_length_within_their_padding(self):
        text = "r = a[:, :{}].copy()\nfor t in range(7):\n    r = roll(r, 1, 0) - roll(r, 1, 1) + roll(r, -1, 1)"
        inputs = {"a": np.random.default_rng(0).random((420, 420))}
        programs = [text.format(width) for width in range(380, 420, 4)]
        self.assert_bits_of_numpy(programs, inputs, 1, {"TESSERA_JIT": "0"})

    def test_loops_as_people_write_them(self):
        inner = "u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])"
        rolled = "u = 0.5 * (roll(u, 1, 0) + roll(u, -1, 1))"
        steps = [
            f"{rolled}; v = v + u[2, 1]",
            f"{rolled}; v = 0.5 * v + roll(u, 1, 0)",
            f"{rolled}; v = concatenate([v[1:], u[:1]])",
            f"{rolled}\n    if t == 90: v = u\n    if t == 150: break",
            f"{inner}; u[0] = u[-2]; u[:, -1] = t; v = maximum(v, u.astype(float32))",
            f"{inner}; u.reshape(-1)[3] = t",
        ]
        programs = [f"u = a.copy(); v = -a\nfor t in range(200):\n    {step}\nr = u; r1 = v" for step in steps]
        inputs = {"a": np.random.default_rng(0).random((23, 31))}
        self.assert_bits_of_numpy(programs if IS_NATIVE else programs[:1], inputs, 3, {"TESSERA_JIT": "0"})

    def test_a_long_loop_is_not_interpreted_to_its_end(self):
        text = "u = a.copy(); v = -a\nfor t in range(401):\n    v[1:-1] = u[2:] - u[:-2]; u, v = v, u\nr = u; r1 = v"
        programs = [text, "r = a\nfor t in range(777):\n    r = roll(r, 1) - 3 * roll(r, -1) + r"]
        self.assert_bits_of_numpy(programs, {"a": np.arange(500) ** 2}, 3, {})

    @unittest.skipUnless(IS_NATIVE, "only the CPU has threads")
    def test_threads_orders_and_small_tiles(self):
        """A memory limit makes the tiles small."""
        text = """
for t in range(9):
    a = 0.5 * a + 0.125 * (roll(a, 1, 0) + roll(a, -1, 1) + roll(a, 1, 2) - roll(a, (-1, -1), (0, 2)))
for t in range(12):
    b[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])
r0 = a; r1 = b"""
        numbers = np.random.default_rng(0)
        inputs = {"a": numbers.random((50, 61, 70)), "b": numbers.random((430, 700))}
        want = by_numpy(text, inputs).values
        files = [*repeated("-i", {"a": "a.npy", "b": "b.npy"}), *repeated("-o", {"r0": "r0.npy", "r1": "r1.npy"})]
        for order, options in [("C", ["--threads", 3]), ("F", ["--threads", 2, "--memory-limit", "12M"])]:
            for name, value in inputs.items():
                np.save(self.folder / f"{name}.npy", np.asarray(value, order=order))
            self.tessera("eval", *options, *files, "-e", text, ranks=2)
            for name, value in want.items():
                self.assert_same(np.load(self.folder / f"{name}.npy"), value, f"{name}, {options}")


class Choices(ProgramTest):
    """What tiling saves, by the planner's own account."""

    PERIODIC = "u = 0.5 * u + 0.125 * (roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1))"
    INTERIOR = "[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])"
    STEPS = (PERIODIC, f"v{INTERIOR}; u, v = v, u", f"u{INTERIOR}")

    def explain(self, step, side, steps, ranks, without=""):
        start = f"u = random(({side}, {side}), 1)" + ("; v = u.copy()" if "v" in step else "")
        text = f"{start}\nfor t in range({steps}):\n    {step}\nr = u[0, 0]"
        options = ["--device", DEVICE, "--ranks", ranks]
        return self.tessera("explain", *options, "-e", text, environment={"TESSERA_WITHOUT": without}).stdout

    def test_several_steps_make_one_pass(self):
        for step in self.STEPS:
            for side, ranks in [(8192, 1), (8192, 6), (64, 4)]:
                tiled, plain = (self.explain(step, side, 64, ranks, without) for without in ("", "tiling"))
                self.assertLess(int(re.search(r"kernels: (\d+)", tiled)[1]), 64 / 3, tiled)
                self.assertGreater(int(re.search(r"kernels: (\d+)", plain)[1]), 64)

    def test_steps_that_repeat_are_shown_once(self):
        for step in (self.PERIODIC, f"u = sin(exp(cos({self.PERIODIC[4:]})))"):
            for plan in self.explain(step, 8192, 200, 2).split("\nplan "):
                self.assertLessEqual(plan.count("kernel over"), 4, plan)
        self.assertRegex(self.explain(self.PERIODIC, 8192, 200, 2), r"\d+ to \d+\. like the last \d, \d+ more times")

    def test_an_accumulator_does_not_hold_the_state_of_every_step(self):
        for start, step in [
            ("u[0, 0] * 1", "s += u[2, 1]"),
            ("u[0] * 1", "s = s + u[2]"),
            ("u[0] * 1", "s = concatenate([s[1:], u[2, :1]])"),
            ("u * 1", "s = 0.5 * s + roll(u, 1, 0)"),
        ]:
            body = f"{self.PERIODIC}; {step}\n"
            for steps in (f"for t in range(70): {body}", 30 * body):
                text = f"u = random((4096, 4096), 1); s = {start}\n{steps}r = s"
                shown = self.tessera("explain", "--device", DEVICE, "-e", text).stdout
                self.assertLessEqual(float(re.search(r"peak memory: ([\d.]+) MiB", shown)[1]), 5.1 * 128, step)

    def test_the_state_is_held_twice(self):
        for step in [*self.STEPS, f"u = sin({self.PERIODIC[4:]})"]:
            for steps in (21, 70):
                peak = re.search(r"peak memory: ([\d.]+) MiB", self.explain(step, 4096, steps, 1))[1]
                self.assertLessEqual(float(peak), 2.1 * 128, step)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
