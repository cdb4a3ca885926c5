"""Adopted memory, blocks, halos, layouts, files and checkpoints."""

import gc
import shutil
import tempfile
import weakref
from pathlib import Path

import numpy
import tessera as np
from checks import RankTest, main

WHOLE = numpy.arange(77.0).reshape(11, 7)


def libraries():
    """The modules whose arrays the current context can adopt, each with its way to the host."""
    yield numpy, numpy.asarray
    if np.context().kind == "cuda":
        import cupy

        yield cupy, cupy.asnumpy


def own_rows():
    """Uneven blocks, of which the second rank's is empty."""
    cuts = [*[0, 4, 4, 9][: np.context().ranks], 11]
    return slice(*cuts[np.context().rank :][:2])


class Embedding(RankTest):
    def test_work_on_adopted_memory_is_done_at_its_own_line(self):
        for library, to_host in libraries():
            local = library.array(WHOLE[own_rows()])
            u = np.adopt(local)
            doubled, flat = u * 2, u.reshape(-1)
            local += 100
            u[1:] += u[:-1]
            want = WHOLE + 100
            want[1:] += want[:-1]
            numpy.testing.assert_array_equal(to_host(local), want[own_rows()])
            self.assert_same(doubled, WHOLE * 2)
            self.assert_same(flat, want.reshape(-1))

    def test_deferred_work_fuses(self):
        local = WHOLE[own_rows()].copy()
        u, before = np.adopt(local), self.count("kernels")
        with np.deferred():
            u[...] = (u * 2 + 1) * u - 3
        numpy.testing.assert_array_equal(local, ((WHOLE * 2 + 1) * WHOLE - 3)[own_rows()])
        self.assertLessEqual(self.count("kernels") - before, 1)

    def test_adopted_memory_lives_as_long_as_its_array(self):
        local = WHOLE[own_rows()].copy()
        watch, view = weakref.ref(local), np.adopt(local)[::2]
        del local
        gc.collect()
        self.assert_same(view, WHOLE[::2])
        del view
        np.sync()
        self.assertIsNone(watch())

    def test_a_loop_that_only_borrows_ends_its_loans(self):
        local, other = WHOLE[own_rows()].copy(), np.ones(3)
        watch, adopted = weakref.ref(local), np.adopt(local)
        del local, adopted
        np.local_block(other)
        self.assertIsNone(watch())

    def test_halos_and_ghosts(self):
        rows = own_rows()
        for library, to_host in libraries():
            local = library.array(numpy.pad(WHOLE[rows], [(1, 1), (2, 0)], constant_values=-1), order="F")
            u = np.adopt(local, [1, (2, 0)], offset=(rows.start, 0))
            self.assert_same(np.with_ghosts(u), numpy.pad(WHOLE, [(1, 1), (2, 0)], constant_values=-1))
            np.Halo(u, periodic=True, corners=True).exchange()
            if rows.start < rows.stop:
                wrapped = numpy.pad(WHOLE, [(1, 1), (2, 0)], mode="wrap")
                numpy.testing.assert_array_equal(to_host(local), wrapped[rows.start : rows.stop + 2])
            block = np.local_block(u, ghosts=True)
            self.assertTrue(rows.start == rows.stop or bool((block == local).all()))

    def test_a_block_is_the_arrays_own_memory(self):
        with np.Context() as context:
            whole = numpy.arange(60000.0).reshape(300, 200)
            a = np.redistribute(np.asarray(whole), (1, None))
            own = np.blocks(a)[context.rank]
            self.assertEqual(own[0], slice(0, 300))
            block = np.local_block(a)
            block *= -1
            self.assert_same(a + 1, 1 - whole)
        del a
        context.close()
        self.assertEqual(float(block.sum()), -whole[own].sum())

    def test_dlpack(self):
        if np.context().kind != "cuda":
            numpy.testing.assert_array_equal(numpy.from_dlpack(np.asarray(WHOLE).T), WHOLE.T)
        if np.context().ranks > 1:
            self.assertRaisesRegex(BufferError, "local_block", np.ones(10**5).__dlpack__, copy=False)
        if np.context().ranks > 1 and np.context().kind != "cuda":
            self.assertFalse(numpy.from_dlpack(np.ones(10**5)).flags.writeable)
        source = WHOLE.copy()
        copied, shared = np.from_dlpack(source), np.from_dlpack(source, copy=False)
        source += 1
        self.assert_same(shared - copied, numpy.ones_like(WHOLE))

    def test_bad_memory_is_refused(self):
        self.assertRaises(TypeError, np.adopt, [1.0])
        self.assertRaisesRegex(ValueError, "writable", np.adopt, numpy.broadcast_to(1.0, (3,)))
        self.assertRaisesRegex(ValueError, "room", np.adopt, numpy.ones(3), 2)
        self.assertRaisesRegex(ValueError, "ghosts", np.Halo, np.ones(5))

    def test_files_and_checkpoints(self):
        number = int(np.random.default_rng().integers(2**60))
        folder = Path(tempfile.gettempdir()) / f"tessera-python-{number}"
        folder.mkdir(exist_ok=True)
        a = np.arange(60000.0).reshape(300, 200)
        np.save(folder / "a", a.T[::2])
        self.assert_same(np.load(folder / "a.npy"), numpy.load(folder / "a.npy"))
        self.assertIsNone(np.load_checkpoint(folder))
        np.save_checkpoint(folder, 7, {"a": a + 1, "time": 0.5})
        step, arrays = np.load_checkpoint(folder)
        self.assertEqual((step, float(arrays["time"])), (7, 0.5))
        self.assert_same(arrays["a"], numpy.asarray(a) + 1)
        np.sync()
        if np.context().rank == 0:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
