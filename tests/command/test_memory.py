"""Programs that must fit a memory limit, and those whose planning or scratch must be refused by one."""

import json
import unittest

import numpy as np
from support import CommandTest


class Memory(CommandTest):
    def result(self, program, limit, *options, ranks=None):
        self.tessera("eval", "--memory-limit", limit, "-e", program, "-o", "r=r.npy", *options, ranks=ranks)
        return np.load(self.folder / "r.npy")

    def assert_fits(self, program, limit, ranks=None):
        want = dict(vars(np))
        exec(program, want)
        self.assert_same(self.result(program, limit, ranks=ranks), np.asarray(want["r"]), program)

    def kernels(self, program):
        self.tessera("explain", "--ranks", 1, "--stats", "stats.json", "-e", program)
        return json.loads((self.folder / "stats.json").read_text())["kernels"]

    def test_pieces_that_cross_are_not_fused(self):
        stacks = "a = arange(500.0); r = stack([a] * 500, 0) + 2 * stack([a] * 500, 1)"
        rolls = " + ".join(f"{shift + 1} * roll(a, {shift}, (0, 1, 2, 3, 4, 5))" for shift in range(8))
        for ranks in (None, 3):
            self.assert_fits(stacks, "16M", ranks)
            self.assert_fits(f"a = arange(8.0**6).reshape((8,) * 6); print(a[1].sum()); r = {rolls}", "24M", ranks)

    def test_the_rolls_of_a_stencil_are_fused(self):
        rolls = " + ".join(f"roll(a, {shift}, {axis})" for axis in range(4) for shift in (-2, -1, 1, 2))
        start = "a = random((32,) * 4, 1); print(a.sum()); "
        self.assertEqual(self.kernels(f"{start}r = {rolls}"), self.kernels(f"{start}r = a + 1"))

    def test_a_copied_row_lets_its_matrix_be_updated_in_place(self):
        start = "a = arange(1000.0)[:, None] * arange(1, 1001.0); print(a[1, 1]); "
        for update in [
            "b = a[3].copy(); a -= b",
            "b = a[3].copy(); a = a - 2 * b",
            "b = a[:, 5].copy(); a[...] = a + b[:, None]",
            "a += roll(a[7], 2)",
        ]:
            self.assert_fits(f"{start}{update}; r = a[::97, ::89].copy()", "12M")

    def test_planning_counts_toward_the_limit(self):
        program = "a = arange(2.0); r = stack([a] * 20000)"
        self.refused("planning needs more", "eval", "--memory-limit", "1M", "-e", program, "-o", "r=r.npy", ranks=3)
        self.assert_fits(program, "200M")


if __name__ == "__main__":
    unittest.main()
