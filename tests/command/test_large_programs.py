"""Seeded expressions and folds on arrays of many tiles, against NumPy. Small whole numbers make every dtype exact."""

import os
import random
import unittest
from unittest import mock

import numpy as np
from programs import ProgramTest, require_numpy
from support import require_device

SHAPES = [(300, 70), (37, 1100), (1100, 37), (5, 9000), (4000, 5), (7, 40, 130), (3, 35, 1030), (66, 3, 67), (70000,)]
DTYPES = ["int8", "int32", "int64", "float32", "float64", "complex128"]
MARGIN = 2
IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))


def make_inputs():
    """Each shape with a margin to shift in, and one row for each of its axes."""
    numbers, inputs = np.random.default_rng(0), {}
    for s, shape in enumerate(SHAPES):
        for dtype in DTYPES:
            inputs[f"x{s}_{dtype}"] = numbers.integers(-2, 3, shape).astype(dtype)
            inputs[f"f{s}_{dtype}"] = numbers.integers(-2, 3, shape[::-1]).astype(dtype)
            inputs[f"m{s}_{dtype}"] = numbers.integers(-2, 3, [n + MARGIN for n in shape]).astype(dtype)
            for axis, extent in enumerate(shape):
                inputs[f"v{s}_{axis}_{dtype}"] = numbers.integers(-2, 3, extent).astype(dtype)
    return inputs


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.number = self.random.randrange(len(SHAPES))
        self.shape = SHAPES[self.number]
        self.dtype = self.random.choice(DTYPES)

    def array(self, letter):
        return f"{letter}{self.number}_{self.dtype}"

    def shifted(self):
        starts = [self.random.randint(0, MARGIN) for _ in self.shape]
        return f"{self.array('m')}[{', '.join(f'{s}:{s + n}' for s, n in zip(starts, self.shape, strict=True))}]"

    def whole(self):
        x, axis = self.array("x"), self.random.randrange(len(self.shape))
        rolled = f"roll({x}, {self.random.choice([-1, 1, 3])}, {axis})"
        return self.random.choice([x, x, x, self.shifted(), self.shifted(), rolled, f"{self.array('f')}.T"])

    def broadcast(self):
        axis = self.random.randrange(len(self.shape))
        along = ", ".join(":" if i == axis else "None" for i in range(len(self.shape)))
        row = f"v{self.number}_{axis}_{self.dtype}"
        face = f"{self.array('x')}[{':, ' * axis}1:2]"
        counted = f"(arange({self.shape[axis]}) % 3)[{along}]"
        return self.random.choice([f"{row}[{along}]", f"{row}[{along}]", face, counted, f"{row}[1]", "2"])

    def expression(self):
        """It has one product at most, so that sums stay below 2^24."""
        text = self.whole()
        forms = ["({} + {})", "({} - {})", "({1} - {0})", "({} * {})"]
        forms += ["maximum({}, {})", "where({1} > 0, {0}, 1)"] if self.dtype != "complex128" else []
        for form in self.random.sample(forms, self.random.randint(1, 3)):
            text = form.format(text, self.random.choice([self.whole, self.broadcast])())
        return text

    def program(self):
        axes = range(len(self.shape))
        axis = tuple(sorted(self.random.sample(axes, self.random.randint(1, len(axes)))))
        ordered = ["sum"] if self.dtype == "complex128" else ["max", "min"]
        value, other = self.expression(), self.random.choice(ordered)
        forms = [
            f"r = sum({value}, {axis})",
            f"r = sum({value}, {axis})",
            f"r = {other}({value}, {axis})",
            f"r0 = sum({value}, {axis})\nr1 = {other}({self.expression()}, {axis})",
            f"r0 = {value}\nr1 = sum(r0, {axis})",
            f"r = {value}",
            f"{self.shifted()} = {value}\nr = {self.array('m')}",
            f"r = argmax(real({value}), {axis[0]})",
        ]
        return self.random.choice(forms)


class LargePrograms(ProgramTest):
    def check(self, jit, count):
        for ranks in (1, 3):
            programs = [Writer(f"{ranks} {jit} {i}").program() for i in range(count)]
            with mock.patch.dict(os.environ, TESSERA_JIT=jit):
                self.assert_as_numpy(programs, make_inputs(), ranks)

    def test_with_compiled_kernels(self):
        few, many = (15, 120) if IS_NATIVE else (3, 30)
        self.check("always", many if IS_FULL else few)

    @unittest.skipUnless(IS_NATIVE, "only the CPU can do without a compiler")
    def test_with_no_compiler(self):
        self.check("0", 1000 if IS_FULL else 100)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
