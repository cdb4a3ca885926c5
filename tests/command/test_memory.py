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

    def test_a_reshape_that_moves_nothing_needs_no_memory(self):
        start = "a = arange(120.0)[:, None, None] + arange(100.0)[:, None] * arange(100.0); print(a[1, 1, 1]); "
        for use in ["a.reshape(-1, 100) @ arange(100.0)", "(a.reshape(120, -1) * 2).sum(1)", "a.reshape(-1).argmax()"]:
            self.assert_fits(f"{start}r = {use}; print(a[2, 2, 2])", "11M")
            self.assert_fits(f"{start}r = {use}; print(a[2, 2, 2])", "4M", ranks=3)

    def test_contraction_scratch_counts_toward_the_limit(self):
        """The limit just holds the tensors, and the scratch takes at most 1/32 of it."""
        start = "a = ones((48, 64, 2, 64)); b = ones((64, 48, 64, 2)); "
        product = "c = einsum('aibj,jcid->cbda', a, b); print(c[0, 0, 0, 0], a[0, 0, 0, 0], b[0, 0, 0, 0]); "
        ending = "d = ones(2 * 10**6); print(d.sum()); print(d[0], a[0, 0, 0, 0], b[0, 0, 0, 0], c[0, 0, 0, 0])"
        plain = "c = ones((48, 2, 2, 48)); print(c[0, 0, 0, 0], a[0, 0, 0, 0], b[0, 0, 0, 0]); "
        limit = 2 * 8 * 48 * 64 * 2 * 64 + 8 * 96 * 96 + 16 * 10**6 + 8192
        options = ("eval", "--threads", 2, "--memory-limit")
        self.tessera(*options, limit, "-e", start + plain + ending)
        self.refused("out of memory", *options, limit, "-e", start + product + ending)
        self.tessera(*options, limit * 32 // 31, "-e", start + product + ending)


if __name__ == "__main__":
    unittest.main()
