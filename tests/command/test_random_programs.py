"""Seeded programs of many statements, with aliases, writes and loops, against NumPy."""

import os
import random
import unittest

import numpy as np
from programs import ProgramTest, require_numpy

SHAPES = [(), (9,), (9,), (2,), (5, 5), (5, 5), (4, 7), (3, 4, 3), (70, 66)]
DTYPES = ["int64", "float32", "float64", "complex64", "complex128"]


def draw(dtype, seed):
    generator, shape = np.random.default_rng(seed), SHAPES[seed]
    if dtype == "int64":
        return np.asarray(generator.integers(-9, 10, shape), order="CF"[seed % 2])
    real, imag = generator.uniform(-2, 2, (2, *shape))
    return np.asarray(real + 1j * imag if dtype[0] == "c" else real, dtype, order="CF"[seed % 2])


INPUTS = {f"x{i}_{dtype}": draw(dtype, i) for dtype in DTYPES for i in range(len(SHAPES))}


class Writer:
    """Writes one program, all of whose variables have one dtype, and knows the shape of each."""

    def __init__(self, seed, dtype):
        self.random = random.Random(seed)
        self.dtype = dtype
        self.shapes = {f"x{i}_{dtype}": SHAPES[i] for i in self.random.sample(range(len(SHAPES)), 3)}
        self.counter = None

    def name(self):
        return self.random.choice(sorted(self.shapes))

    def window(self, extent, length):
        step = self.random.choice([s for s in (1, 1, 1, 2, 3) if (length - 1) * s < extent])
        first = self.random.randint(0, extent - 1 - (length - 1) * step)
        last = first + (length - 1) * step
        if self.random.random() < 0.2:
            return f"{last}:{first - 1 if first else ''}:{-step}"
        return f"{first}:{last + 1}:{step}"

    def view(self, name, shape):
        """A view of a variable that broadcasts to `shape`, and its own shape."""
        stored = self.shapes[name]
        if stored == shape and self.random.random() < 0.6:
            return name, shape
        if self.random.random() < 0.3:
            name, stored = f"{name}.T", stored[::-1]
        kept = sorted(self.random.sample(range(len(stored)), min(len(stored), len(shape))))
        lengths = dict(zip(kept, shape[len(shape) - len(kept) :], strict=True))
        lengths = {axis: length if length <= stored[axis] else 1 for axis, length in lengths.items()}
        indices = [
            self.window(extent, lengths[axis]) if axis in lengths else self.position(extent)
            for axis, extent in enumerate(stored)
        ]
        return f"{name}[{', '.join([*indices, '...'])}]", tuple(lengths.values())

    def position(self, extent):
        return f"{self.counter} % {extent}" if self.counter else str(self.random.randrange(-extent, extent))

    def expression(self, shape, depth):
        if depth == 0:
            text, own = self.view(self.name(), shape)
            return text if own == shape else f"broadcast_to({text}, {shape})"
        return self.random.choice([self.elementwise, self.elementwise, self.rearranged, self.reduced])(shape, depth - 1)

    def elementwise(self, shape, depth):
        forms = ["({} + {})", "({} - {})", "({} * {})", "maximum({}, {})", "where({} > 0, {}, 1)"]
        forms += ["conj({})" if self.dtype[0] == "c" else "({} % 7 - 3)"]
        if self.dtype != "int64":
            forms += ["({} / (abs({}) + 0.5))", "({} * 1e-7)"]
        form = self.random.choice([*forms, f"({{}} + {self.counter or 2})"])
        return form.format(*(self.expression(shape, self.random.randint(0, depth)) for _ in range(form.count("{}"))))

    def rearranged(self, shape, depth):
        if not shape:
            return self.elementwise(shape, depth)
        axis = self.random.randrange(len(shape))
        cut = self.random.randint(1, shape[axis])

        def resized(extent):
            return self.expression((*shape[:axis], extent, *shape[axis + 1 :]), depth)

        match self.random.randrange(6):
            case 0:
                return f"roll({self.expression(shape, depth)}, {self.random.randint(-3, 3)}, {axis})"
            case 1:
                return f"copy({self.expression(shape[::-1], depth)}.reshape({shape}))"
            case 2 if cut < shape[axis]:
                return f"concatenate(({resized(cut)}, {resized(shape[axis] - cut)}), {axis})"
            case 3:
                widths = [(shape[axis] - cut, 0) if i == axis else (0, 0) for i in range(len(shape))]
                return f"pad({resized(cut)}, {widths}, constant_values=5)"
            case 4:
                return f"{resized(shape[axis] + 2)}[{':, ' * axis}{self.window(shape[axis] + 2, shape[axis])}]"
        return f"(arange({shape[-1]}, dtype={self.dtype}) + {self.expression(shape[::-1], depth)}.T)"

    def reduced(self, shape, depth):
        inner = self.random.choice([1, 2, 5])
        if len(shape) in (1, 2) and self.random.random() < 0.4:
            left, right = (shape[0], inner), (inner, *shape[1:])
            return f"({self.expression(left, depth)} @ {self.expression(right, depth)})"
        axis = self.random.randint(0, len(shape))
        operand = self.expression((*shape[:axis], inner, *shape[axis:]), depth)
        fold = self.random.choice(["sum", "sum", "np.max", "argmin"])
        converts = fold == "argmin" and self.dtype != "int64"
        return f"{fold}({operand}, {axis})" + converts * f".astype({self.dtype})"

    def part(self, name):
        wanted = tuple(self.random.choice([n, n, max(n - 1, 1), self.random.randint(1, n)]) for n in self.shapes[name])
        return self.view(name, wanted[self.random.random() < 0.2 :])

    def statement(self):
        name = self.name()
        shape = self.shapes[name]
        depth = self.random.randint(0, 3)
        target, part = self.part(name)
        fresh = f"y{len(self.shapes)}"
        match self.random.randrange(7):
            case 0 | 1 | 2 if shape:
                return f"{target}[...] {self.random.choice(['=', '=', '+=', '-='])} {self.expression(part, depth)}"
            case 3 if shape and not self.counter:
                self.shapes[fresh] = part
                return f"{fresh} = {target}"
            case 4 if not self.counter:
                line = f"{fresh} = {self.expression(part, depth)} + 1"
                self.shapes[fresh] = part
                return line
            case 5:
                other = self.random.choice(sorted(other for other in self.shapes if self.shapes[other] == shape))
                return f"{name}, {other} = {other}, {name}"
        return f"{name} = {self.expression(shape, depth)} - 1"

    def loop(self):
        self.counter = "i"
        body = [self.statement() for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.3:
            test = "% 3 == 0" if self.dtype == "int64" else "> 1"
            body.insert(self.random.randint(0, len(body)), f"if {self.expression((), 1)} {test}: break")
        self.counter = None
        return f"for i in range({self.random.randint(0, 4)}):" + "".join(f"\n    {line}" for line in body)

    def program(self):
        count = self.random.randint(1, 8)
        lines = [self.loop() if self.random.random() < 0.15 else self.statement() for _ in range(count)]
        return "\n".join(lines + [f"r{i} = {self.name()}" for i in range(self.random.randint(1, 3))])


class RandomPrograms(ProgramTest):
    def test_on_several_rank_counts(self):
        count = 1500 if os.environ.get("TESSERA_TEST_FULL") else 100
        for ranks in (1, 2, 3, 4, 6):
            dtypes = count * DTYPES[:1] + count // 4 * DTYPES[1:]
            programs = [Writer(f"{ranks} {i}", dtype).program() for i, dtype in enumerate(dtypes)]
            self.assert_as_numpy(programs, INPUTS, ranks, may_cancel=True)


if __name__ == "__main__":
    require_numpy()
    unittest.main()
