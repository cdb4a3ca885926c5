"""Layouts that follow use, and layouts that a script names."""

import tempfile
from pathlib import Path

import numpy
import tessera as np
from checks import RankTest, main

SWEEP = """
b = np.arange(64.0)[:, None, None, None] + np.zeros((64, 33, 33, 32))
a = 1 - b
assert a.sum() < 0
for i in range(1, 64):
    a[i] = 0.5 * a[i - 1] + b[i]
r = a[:, ::8, ::8]
"""


def whole_axes(array):
    """Whether each axis is whole in every rank's block."""
    return [
        all(block[axis] == slice(0, extent) for block in np.blocks(array)) for axis, extent in enumerate(array.shape)
    ]


class Layouts(RankTest):
    def test_snapshots_are_made_where_a_reshape_needs_them(self):
        before = self.count("bytes_received")
        x = np.random.default_rng(1).random((2, 30, 90, 30)).reshape(2, -1)
        self.assertEqual(self.count("bytes_received"), before, x.shape)

    def test_a_sweep_keeps_every_rank_busy(self):
        ours, theirs = {"np": np}, {"np": numpy}
        exec(SWEEP, ours)
        exec(SWEEP, theirs)
        self.assert_same(ours["r"], theirs["r"])
        self.assertTrue(whole_axes(ours["a"])[0] and whole_axes(ours["b"])[0])

    def test_blocks_that_were_asked_for_stay(self):
        a = np.ones((64, 33, 33, 32))
        blocks = np.blocks(a)
        for i in range(1, 64):
            a[i] += a[i - 1]
        self.assertEqual((np.blocks(a), float(a[-1].max())), (blocks, 64))

    def test_a_formula_is_computed_in_the_layout_that_is_named(self):
        before = self.count("bytes_received")
        a = np.redistribute(np.arange(300.0)[:, None] + np.zeros((300, 200)), (1, None))
        self.assertEqual(self.count("bytes_received"), before)
        self.assertTrue(whole_axes(a)[0])
        self.assert_same(a[:, 199], numpy.arange(300.0))

    def test_a_file_is_read_into_the_layout_that_is_named(self):
        path = Path(tempfile.gettempdir()) / f"tessera-python-{int(np.random.default_rng().integers(2**60))}.npy"
        whole = numpy.arange(60000.0).reshape(300, 200)
        np.save(path, whole)
        before = self.count("bytes_received")
        a = np.load(path, parts=(1, None))
        self.assertEqual(self.count("bytes_received"), before)
        self.assertTrue(whole_axes(a)[0])
        self.assert_same(a, whole)
        refusals = {(1,): "parts for 1 axes", (0, 1): "use 1 to", (2**40, 1): "use 1 to", (1,) * 17: "each axis"}
        for parts, words in refusals.items():
            self.assertRaisesRegex(ValueError, words, np.load, path, parts=parts)
        if np.context().rank == 0:
            path.unlink()


if __name__ == "__main__":
    main()
