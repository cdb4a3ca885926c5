"""Text, archives and open files, which rank 0 writes a piece at a time."""

import gzip
import io
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy
import tessera as np
from checks import RankTest, main

TABLE = numpy.arange(6000.0).reshape(60, 100) / 7


@mock.patch.object(np._streams, "PIECE_BYTES", 7000)
class Files(RankTest):
    def setUp(self):
        """The ranks are on one machine, and all learn the first one's folder."""
        is_first = np.context().rank == 0
        own = os.fsencode(tempfile.mkdtemp()) if is_first else b""
        self.folder = Path(os.fsdecode(np.adopt(numpy.frombuffer(own, "u1").copy()).tobytes()))
        if is_first:
            self.addCleanup(shutil.rmtree, self.folder)
        self.addCleanup(np.sync)

    def test_text_is_numpys(self):
        options = {"fmt": "%.3f", "delimiter": ",", "header": "x,y\nz", "footer": "end"}
        tables = [TABLE, TABLE.reshape(2, -1), TABLE.ravel(), TABLE[:0], TABLE[:, :30] * 1j]
        for number, table in enumerate(tables):
            want = io.StringIO()
            numpy.savetxt(want, table, **options)
            np.savetxt(self.folder / f"{number}.gz", np.asarray(table), **options)
            self.assertEqual(gzip.decompress((self.folder / f"{number}.gz").read_bytes()).decode(), want.getvalue())
        numpy.savetxt(self.folder / "t", np.asarray(TABLE), delimiter=",")
        self.assert_same(np.genfromtxt(self.folder / "t", delimiter=","), TABLE)

    def test_a_file_that_all_ranks_have_open_is_written_once(self):
        with (self.folder / "t").open("a") as text, (self.folder / "b").open("ab") as binary:
            for k in range(2):
                np.savetxt(text, (np.arange(2) + k, [5, 6]), "%d")
                np.save(binary, np.asarray(TABLE).T + k)
            np.savetxt(text, ["a"], "%s")
        self.assertEqual((self.folder / "t").read_text(), "0 1\n5 6\n1 2\n5 6\na\n")
        with (self.folder / "b").open("rb") as binary:
            for k in range(2):
                self.assert_same(np.load(binary), TABLE.T + k)
        self.assert_same(np.fromfile(self.folder / "t", np.int8, sep=" ", count=3), numpy.int8([0, 1, 5]))

    def test_archives_are_numpys(self):
        arrays = {"wide": TABLE.reshape(2, 3, -1), "turned": TABLE.T, "none": TABLE[:0], "flags": TABLE > 9}
        ours = {name: np.asarray(array) for name, array in arrays.items()}
        for save in (np.savez, numpy.savez_compressed):
            save(self.folder / save.__name__, np.arange(3).sum(), title="a run", **ours)
            path = self.folder / f"{save.__name__}.npz"
            with np.load(path) as archive, numpy.load(path) as theirs:
                self.assertEqual(archive.files, ["title", *arrays, "arr_0"])
                self.assertEqual((str(archive["title"]), int(archive["arr_0"])), ("a run", 3))
                for name, array in arrays.items():
                    self.assert_same(archive[name], array)
                    numpy.testing.assert_array_equal(theirs[name], array, strict=True)

    def test_a_failure_is_raised_on_all_ranks(self):
        table = np.asarray(TABLE)
        for write in (np.savetxt, np.savez):
            self.assertRaisesRegex(FileNotFoundError, "missing", write, self.folder / "missing/a", table)
        self.assertRaises(FileNotFoundError, np.load, self.folder / "missing.npz")
        self.assertRaisesRegex(ValueError, "1D or 2D", np.savetxt, self.folder / "a", table[None])
        self.assertRaisesRegex(ValueError, "arr_0", np.savez, self.folder / "a", table, arr_0=table)
        self.assert_same(table, TABLE)

    def test_a_failure_leaves_the_earlier_file(self):
        table, text, archive = np.asarray(TABLE), self.folder / "a.txt", self.folder / "a.npz"
        np.savetxt(text, table)
        np.savez(archive, table)
        self.assertRaises(ValueError, np.savetxt, text, table[None])
        self.assertRaises(ValueError, np.savez, archive, -table, numpy.array([None]), allow_pickle=False)
        self.assert_same(np.loadtxt(text), TABLE)
        with np.load(archive) as saved:
            self.assert_same(saved["arr_0"], TABLE)
        self.assertEqual(sorted(self.folder.iterdir()), [archive, text])


if __name__ == "__main__":
    main()
