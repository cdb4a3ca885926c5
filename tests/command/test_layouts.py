"""Layouts that follow use, and layouts that a program or the command names."""

import unittest

import numpy as np
from programs import require_numpy
from test_scale import MIB, ScaleTest, integers

SWEEP = "for i in range(1, {n}):\n    a[i] = 0.5 * a[i - 1] + b[i]"


class FollowingUse(ScaleTest):
    def test_snapshots_are_made_where_their_gram_matrix_needs_them(self):
        program = "s = random((200, 256, 256, 256), 1); x = s.reshape(200, -1); g = x @ x.T"
        for ranks in (48, 64, 512):
            self.assertLess(self.explain(program, ranks)["bytes_received"], 0.7 * MIB)

    def test_reshapes_of_formulas_give_what_numpy_computes(self):
        made = "s = arange(6)[:, None, None] * a + 1; "
        programs = [made + f"r = s.reshape({shape}); r1 = s + 1" for shape in ("6, -1", "-1", "-1, 50", "3, 8, -1")]
        for ranks in (4, 6):
            self.assert_as_numpy(programs, {"a": integers(40, 50)}, ranks)

    def test_a_sweep_keeps_every_rank_busy(self):
        plan = self.explain("a = zeros((512, 512, 512)); b = random(a.shape, 1)\n" + SWEEP.format(n=512), 64)
        self.assertRegex(plan["text"].split("\nplan ")[-1], r"\(1, 512, 512\) in 64 blocks")

    def test_a_later_operand_joins_a_tensor_that_has_moved(self):
        sweep = SWEEP.format(n=512)
        plan = self.explain(f"a = zeros((512, 512, 512)); b = a + 1\n{sweep}\nb = random(a.shape, 2)\n{sweep}", 8)
        self.assertEqual(plan["text"].count("move the input"), 3)

    def test_sweeps_give_what_numpy_computes(self):
        start = "a = copy(c); b = 2 * c\n"
        across = "\nfor j in range(1, 70):\n    a[:, j] += a[:, j - 1]"
        programs = [
            start + SWEEP.format(n=200) + "\nr = a + b",
            start + SWEEP.format(n=200) + across + "\nr = a",
            "a = copy(c); b = c\n" + SWEEP.format(n=200) + "\nr = a",
        ]
        self.assert_as_numpy(programs, {"c": integers(200, 70, 64)}, 4)


class Inputs(ScaleTest):
    def blank(self, *shape):
        """The option for an input whose file is only a header and a hole."""
        np.lib.format.open_memmap(self.folder / "a.npy", "w+", float, shape)
        return "-i", "a=a.npy"

    def test_snapshots_are_loaded_where_their_gram_matrix_needs_them(self):
        program = "print(a.max()); x = (a - 1).reshape(200, -1); g = x @ x.T"
        self.assertLess(self.explain(program, 64, *self.blank(200, 64, 64, 64))["bytes_received"], 0.7 * MIB)

    def test_a_cube_is_loaded_where_its_transform_starts(self):
        for options in ((8,), (1024, "--ranks-per-node", 32)):
            loaded = self.explain("f = fft.fftn(a)", *options, *self.blank(128, 128, 128))
            made = self.explain("f = fft.fftn(random((128, 128, 128), 1))", *options)
            for figure in ("bytes_received", "bytes_between_nodes"):
                self.assertEqual(loaded[figure], made[figure], options)

    def test_a_swept_input_is_loaded_with_that_axis_whole(self):
        c = integers(256, 64, 64)
        np.save(self.folder / "c.npy", c)
        program = "print('once')\nfor i in range(1, 256):\n    a[i] += a[i - 1]"
        run = self.figures("eval", program, "-i", "a=c.npy", "-o", "a=a.npy", ranks=4)
        self.assertEqual((run["bytes_received"], run["text"]), (0, "once\n"))
        self.assert_same(np.load(self.folder / "a.npy"), c.cumsum(axis=0))

    def test_a_fault_is_reported_once(self):
        self.refused("not defined", "eval", *self.blank(1024, 1024), "-e", "print(a.sum()); b = missing", ranks=2)


class Naming(ScaleTest):
    def test_text_names_a_layout(self):
        plan = self.explain("a = redistribute(random((64, 64, 64), 1), (1, None, 1)); b = a.sum(axis=0)", 8)
        self.assertIn("8 blocks of up to (64, 8, 64)", plan["text"])
        self.assertEqual(plan["bytes_received"], 0)

    def test_a_named_layout_keeps_the_values(self):
        a = integers(9, 7)
        cases = {"a, (1, None)": a, "a.T[::2], [2, 2]": a.T[::2], "a + 1, (1, 1)": a + 1, "a[:0], (2, 1)": a[:0]}
        programs = [f"r = redistribute({arguments})" for arguments in cases]
        for got, want in zip(self.run_programs(programs, {"a": a}, 4), cases.values(), strict=True):
            self.assert_same(got.values["r"], want)

    def test_bad_parts_are_refused(self):
        words = {"(1,)": "each of the 2 axes", "(0, 1)": "use 1 to 4", "(2, 3)": "more blocks than", "2": "a tuple"}
        programs = [f"r = redistribute(a, {parts})" for parts in words]
        for got, want in zip(self.run_programs(programs, {"a": integers(9, 7)}, 4), words.values(), strict=True):
            self.assertIn(want, got.error)

    def test_the_command_names_the_layout_of_an_input(self):
        s = integers(6, 8, 9)
        for i, snapshot in enumerate(s):
            np.save(self.folder / f"s{i}.npy", snapshot)
        np.save(self.folder / "all.npy", s)
        for path in ("s*.npy", "all.npy"):
            options = ("--layout", "s=1,0,1", "-i", f"s={path}", "-o", "x=x.npy")
            self.assertEqual(self.figures("eval", "x = s.reshape(6, -1)", *options, ranks=4)["bytes_received"], 0)
            self.assert_same(np.load(self.folder / "x.npy"), s.reshape(6, -1))
        given = ("explain", "--ranks", 4, "-i", "s=all.npy", "-e", "", "--layout")
        self.refused("parts for 2 axes", *given, "s=1,0")
        self.refused("more blocks than", *given, "s=1,3,2")
        self.refused("a count for each axis", *given, "s=1,,2", status=2)
        self.refused("no input", *given, "t=1", status=2)


if __name__ == "__main__":
    require_numpy()
    unittest.main()
