"""Seeded loops that index by their variables, against NumPy.

The arrays are of several sizes, so that the same texts take the short path and go through windows. The subscripts pass
through zero, the ends of their axes and each other, which is where one step stops being like the one before."""

import json
import os
import random
import unittest
from unittest import mock

import numpy as np
from programs import ProgramTest, require_numpy
from support import require_device

SIDE = 14
DEPTHS = (3, 50, 2100)
DTYPES = ("int64", "int16", "float64")
ON_HOST = os.environ["TESSERA_DEVICE"] == "native"


def draw(shape, dtype, seed):
    values = np.random.default_rng(seed).integers(-9, 10, shape)
    return np.asarray(values, dtype, order="CF"[seed % 3 == 2])


INPUTS = {
    f"x{i}_{depth}_{dtype}": draw((SIDE, SIDE, depth), dtype, i)
    for i in range(3)
    for depth in DEPTHS
    for dtype in DTYPES
}


class Writer:
    """Writes one program on the cubes r0, r1 and r2. All its values stay small whole numbers, so sums are exact."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.depth = self.random.choice(DEPTHS)
        self.dtype = self.random.choice(DTYPES)
        self.counters = {}

    def cube(self):
        return self.random.choice(["r0", "r0", "r1", "r2", "r1.transpose(1, 0, 2)", "r0[::-1]"])

    def linear(self, lowest, highest):
        """A linear function of the counters, or now and then another, whose values all lie within the bounds."""
        for _ in range(20):
            name = self.random.choice(sorted(self.counters))
            text = self.random.choice(["{}", "{}", "{}", "-{}", "2 * {}", "{} * {} // 9", "{} % 5"]).format(name, name)
            values = [eval(text, {name: value}) for value in self.counters[name]]
            if max(values) - min(values) <= highest - lowest:
                return f"{text} + {self.random.randint(lowest - min(values), highest - max(values))}"
        return str(highest)

    def index(self):
        return self.linear(-SIDE, SIDE - 1) if self.random.random() < 0.8 else str(self.random.randrange(SIDE))

    def window(self, length):
        start = self.linear(0, SIDE - length)
        return f"{start}:{start} + {length}"

    def any_slice(self):
        start, stop = (self.random.choice(["", "3", self.linear(-20, 20), self.linear(0, 16)]) for _ in range(2))
        return f"{start}:{stop}:{self.random.choice([1, 1, 1, -1, 2])}"

    def update(self, place):
        """An assignment among views that `place` makes, all of one shape."""
        value = self.random.choice(
            ["{}", "({} + {}) % 11", "({} * {} - 2) % 7", "maximum({}, -{})", "where({} > 2, {}, 1)", "{} + r3[1] % 2"]
        )
        value = value.format(*(place() for _ in range(value.count("{}"))))
        return f"{place()} {self.random.choice(['=', '=', '&=' if self.dtype != 'float64' else '='])} {value}"

    def rows(self):
        return self.update(lambda: f"{self.cube()}[{self.random.choice(['', ':, '])}{self.index()}]")

    def lines(self):
        return self.update(lambda: f"{self.cube()}[{self.index()}, {self.index()}]")

    def elements(self):
        return self.update(lambda: f"{self.cube()}[{self.index()}, {self.index()}, 1]")

    def windows(self):
        length = self.random.randint(1, 4)
        return self.update(lambda: f"{self.cube()}[{self.window(length)}, {self.index()}]")

    def triangles(self):
        part = self.any_slice()
        return self.update(lambda: f"{self.cube()}[{self.index()}, {part}]")

    def folds(self):
        part = self.any_slice()
        a, b = (f"{self.cube()}[{self.index()}, {part}]" for _ in range(2))
        value = self.random.choice(
            [
                f"sum({a}, 0)",
                f"max({a}, 0, initial=-3)",
                f"{a}[:, 0] @ {b}[:, 1]",
                f"{a}[:, 0] @ {b}",
                f"sum({a}[1:] * {b}[:-1])",
                f"sum({a}[::-1][:4], 0)",
                f"sum({a}, 1).sum()",
                f"len({a})",
                f"{a}.size // 5",
                f"{self.cube()}[2].sum(0)",
            ]
        )
        return f"{self.cube()}[{self.index()}, {self.index()}] = ({value}) % 13"

    def carried(self):
        line = f"{self.cube()}[{self.index()}, {self.index()}]"
        return self.random.choice(
            [
                f"r3 = (r3 + {line}) % 5",
                f"r3, r4 = r4, (r3 - {line}) % 5",
                f"r4 = {line}",
                f"r3, r4 = (r4 - {line}) % 5, (r3 + 1) % 7",
                "r3 = (r3[::-1] + r4) % 7; r4 = (r4 * 3 + 1) % 5",
                f"r3[...] = (r4 + {line}) % 9",
                "r1, r2 = r2, r1",
                "r2 = (r2 + r1) % 6",
                f"r0[k, 2] = {line}; k = 7",
                f"r0[k % {SIDE}, 3] = {line}; k += 1",
                f"r0[5, 5] = {line} * 0 + {self.linear(0, 30)}",
                f"r1[int(abs(r3[0])) % {SIDE}, 1] = {line}",
            ]
        )

    def loop(self, names, indent):
        start, count = self.random.randint(-3, 3), self.random.randint(4, 12)
        step = self.random.choice([1, 1, 1, -1, 2])
        self.counters[names[0]] = steps = range(start, start + count * step, step)
        lines = [f"{indent}for {names[0]} in {steps}:"]
        kinds = [self.rows, self.lines, self.elements, self.windows, self.triangles, self.folds, self.carried]
        lines += [f"{indent}    {self.random.choice(kinds)()}" for _ in range(self.random.choice([1, 1, 2, 3]))]
        if len(names) > 1 and self.depth < max(DEPTHS) and self.random.random() < 0.3:
            lines += self.loop(names[1:], indent + "    ")
        del self.counters[names[0]]
        return lines

    def program(self):
        lines = [f"r{i} = x{i}_{self.depth}_{self.dtype}" for i in range(3)]
        lines += ["r3 = r0[0, 0] + 1; r4 = r3 * 2; k = 0", *self.loop("ij", ""), "r5 = i"]
        return "\n".join(lines)


class Loops(ProgramTest):
    def test_random_loops(self):
        count = (600 if os.environ.get("TESSERA_TEST_FULL") else 120) if ON_HOST else 6
        for ranks in (1, 2, 3, 5) if ON_HOST else (1, 3):
            programs = [Writer(f"{ranks} {i}").program() for i in range(count * (4 if ranks == 1 and ON_HOST else 1))]
            self.assert_as_numpy(programs, INPUTS, ranks)

    def test_random_loops_without_each_mechanism(self):
        count = (40 if os.environ.get("TESSERA_TEST_FULL") else 10) if ON_HOST else 1
        for ranks, without in [(2, "short_path"), (4, "windows"), (7 if ON_HOST else 1, "short_path,windows")]:
            with mock.patch.dict(os.environ, TESSERA_WITHOUT=without):
                self.assert_as_numpy([Writer(f"{without} {i}").program() for i in range(count)], INPUTS, ranks)

    @unittest.skipUnless(ON_HOST, "a device's blocks are fetched whole")
    def test_an_elimination_sends_only_its_pivots(self):
        text = "r = random((150, 150), 1) + 150 * eye(150)\nfor k in range(149):\n"
        text += "    r[k + 1:, k] /= r[k, k]\n    r[k + 1:, k + 1:] -= r[k + 1:, k, None] * r[k, k + 1:]"
        self.assert_as_numpy([text.replace("random((150, 150), 1)", "sin(arange(22500.0)).reshape(150, 150)")], ranks=4)
        self.tessera("explain", "--ranks", 4, "--stats", "stats.json", "-e", text + "\nprint(r[0, 0])")
        self.assertLess(json.loads((self.folder / "stats.json").read_text())["bytes_received"], 2 * 150 * 150 * 8)

    def test_steps_that_only_seem_alike(self):
        start = "r = arange(40.0); r1 = zeros(40)\n"
        bodies = [
            "r1[i] = r[:i + 1].mean()",
            "r1[i] = (r[:i + 1, None] * r[:38 - i]).mean()",
            "r1[i] = r[i - 60:].sum() + r[3 * i - 60:].sum()",
            "r1[i] = r[i:2 * i - 9].sum()",
            "r1[i * (i - 1) % 40] += 1",
            "r1[(r[:i, None] * r[:i]).size // 40] += 1",
            "r1[:i + 2] += roll(r[:i + 2], 1)",
            "r1[i] = r1.sum() + 1",
            "r[1:i + 2] = r[:i + 1]",
            "r1[i] = r[:i + 1].argmax() + (i > 9)",
            "r1[i] = r[i]\n    if i == 21: break",
        ]
        programs = [f"{start}for i in range(36):\n    {body}" for body in bodies[:: 1 if ON_HOST else 4]]
        for ranks in (1, 3):
            self.assert_as_numpy(programs, ranks=ranks)

    def test_a_product_whose_depth_keeps_changing(self):
        """A device's third kernel takes the depth as an argument, and has more threads than a tile has elements."""
        z = np.random.default_rng(0).integers(0, 9, (300, 300, 2)) @ [1, 1j]
        self.assert_as_numpy([f"r = z[:197, :{k}] @ z[:{k}, :276]" for k in (88, 92, 96)], {"z": z}, ranks=1)

    def test_an_index_that_leaves_its_axis_is_refused_at_its_step(self):
        loops = {"range(90)": "index 40 is out", "range(0, -90, -1)": "index -41 is out"}
        words = {f"r = zeros(40)\nfor i in {steps}:\n    r[i] += 1": message for steps, message in loops.items()}
        self.assert_refused_as_by_numpy(words, {})


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
