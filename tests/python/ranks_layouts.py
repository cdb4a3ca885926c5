"""Layouts that follow use, and layouts that a script names."""

import os
import tempfile
import unittest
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

STEPS = [
    "a[i] = b[i - 1] - a[i - 1] % 5",
    "a[i, :, 1:] += a[i, :, :-1] % 3",
    "a[i, :, ::-1] = a[i] + b[i - 2]",
    "b[i, 1:] = b[i - 1, :-1] + a[i, 1:] % 2",
    "t = a[i - 1] % 7; b[i] = t + 1; a[i] = t * b[i] % 9",
    "t = b[i] + 1; t[:, 0] = 2; t += a[i - 3]; a[i] = t % 11",
    "b[i, :, :4] = a[i - 1, :, 2:6] - a[i - 2, :, 3, None]",
    "a[i, :6, :6] = b[i, :6, :6].T + a[i - 1].max()",
]
on_the_cpu = unittest.skipUnless(os.environ["TESSERA_DEVICE"] == "native", "a device fetches small slices whole")


def integers(*shape):
    return numpy.random.default_rng(1).integers(0, 4, shape).astype(numpy.float32)


def gram(snapshots):
    x = snapshots.reshape(len(snapshots), -1)
    return x @ x.T


def sweep(a):
    for i in range(1, len(a)):
        a[i] += a[i - 1]


def whole_axes(array):
    """Whether each axis is whole in every rank's block."""
    return [
        all(block[axis] == slice(0, extent) for block in np.blocks(array)) for axis, extent in enumerate(array.shape)
    ]


class Layouts(RankTest):
    def saved(self, whole):
        """The path of a file that holds an array."""
        path = Path(tempfile.gettempdir()) / f"tessera-python-{int(np.random.default_rng().integers(2**60))}.npy"
        np.save(path, whole)
        if np.context().rank == 0:
            self.addCleanup(path.unlink)
        return path

    def bytes_of(self, work, *arguments):
        before = self.count("bytes_received")
        result = work(*arguments)
        return self.count("bytes_received") - before, result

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

    @on_the_cpu
    def test_small_slices_are_right_whichever_axes_are_whole(self):
        draws = numpy.random.default_rng(5)
        for parts in [(1, None, 1), (1, 1, None), (None, 1, 1), (1, None, None)] * 3:
            loop = "for i in range(3, 60): " + "; ".join(draws.choice(STEPS, 3))
            theirs = {"a": integers(60, 7, 9), "b": integers(60, 7, 9) + 1}
            ours = {name: np.redistribute(np.asarray(value), parts) for name, value in theirs.items()}
            np.sync()
            exec(loop, ours)
            exec(loop, theirs)
            for name in "ab":
                self.assert_same(ours[name], theirs[name], f"{parts}: {loop}")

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
        whole = numpy.arange(60000.0).reshape(300, 200)
        path = self.saved(whole)
        before = self.count("bytes_received")
        a = np.load(path, parts=(1, None))
        self.assertEqual(self.count("bytes_received"), before)
        self.assertTrue(whole_axes(a)[0])
        self.assert_same(a, whole)
        refusals = {(1,): "parts for 1 axes", (0, 1): "use 1 to", (2**40, 1): "use 1 to", (1,) * 17: "each axis"}
        for parts, words in refusals.items():
            self.assertRaisesRegex(ValueError, words, np.load, path, parts=parts)

    def test_loaded_snapshots_move_once_to_where_their_gram_matrix_needs_them(self):
        whole = integers(4, 32, 256, 32)
        path = self.saved(whole)
        loaded, shifted, named = np.load(path), np.load(path), np.load(path, parts=(1, None, 1, 1))
        np.save(path, 0)
        least = self.bytes_of(gram, named)[0]
        for array, work in ((loaded, gram), (shifted, lambda a: gram(a - 1))):
            self.assertEqual(float(array.max()), 3)
            first, result = self.bytes_of(work, array)
            self.assert_same(result, work(whole))
            self.assertLessEqual(first, least + whole.nbytes / np.context().ranks)
            self.assertEqual(self.bytes_of(work, array)[0], least)
            self.assertEqual(np.blocks(array), np.blocks(named))

    @on_the_cpu
    def test_a_loaded_array_is_swept_by_every_rank_unless_its_layout_was_named(self):
        whole = integers(128, 96, 96)
        path = self.saved(whole)
        loaded, named = np.load(path), np.load(path, parts=(None, 1, 1))
        for array in (loaded, named):
            sweep(array)
            self.assert_same(array[-1], whole.sum(axis=0))
        self.assertEqual(self.bytes_of(sweep, loaded)[0], 0)
        self.assertEqual((whole_axes(loaded)[0], whole_axes(named)[0]), (True, np.context().ranks == 1))

    def test_a_loaded_array_whose_blocks_were_asked_for_stays(self):
        whole = integers(4, 32, 256, 32)
        path = self.saved(whole)
        asked, lent = np.load(path), np.load(path)
        blocks, block = np.blocks(asked), np.local_block(lent)
        for array in (asked, lent):
            self.assert_same(gram(array), gram(whole))
            self.assertEqual(np.blocks(array), blocks)
        del block


if __name__ == "__main__":
    main()
