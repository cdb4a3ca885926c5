"""HDF5 files, checked against h5py."""

import os
import unittest

import numpy as np
from support import DTYPES, CommandTest, repeated, sample, skip_all

try:
    import h5py
except ImportError:
    skip_all("this Python has no h5py")

ARRAYS = {dtype: sample((5, 7), dtype) for dtype in DTYPES} | {
    "scalar": sample((), "float64"),
    "empty": sample((4, 0), "int32"),
    "cube": sample((30, 40, 50), "float32"),
}


class Hdf5(CommandTest):
    def test_what_h5py_wrote_is_read(self):
        with h5py.File(self.folder / "in.h5", "w") as file:
            for name, array in ARRAYS.items():
                file[f"plain/{name}"] = array
                file[f"big/endian/{name}"] = array.astype(array.dtype.newbyteorder(">"))
                if array.ndim and array.size:
                    file.create_dataset(f"packed/{name}", data=array, chunks=(3,) * array.ndim, compression="gzip")
            groups = ("plain", "big/endian", "packed")
            expected = {f"in.h5:/{group}/{name}": ARRAYS[name] for group in groups for name in file[group]}
        for ranks in (1, 4):
            self.assert_loads(expected, ranks)

    def test_what_is_saved_h5py_reads(self):
        for name, array in ARRAYS.items():
            np.save(self.folder / f"{name}.npy", array.T)
        inputs = repeated("-i", {f"x_{name}": f"{name}.npy" for name in ARRAYS})
        outputs = repeated("-o", {f"x_{name}": f"out.hdf5:/new/group/{name}" for name in ARRAYS})
        self.tessera("eval", *inputs, *outputs, "-e", "", ranks=3)
        with h5py.File(self.folder / "out.hdf5") as file:
            for name, array in ARRAYS.items():
                self.assert_same(file[f"new/group/{name}"][...], array.T, name)

    def test_a_save_keeps_the_rest_of_the_file(self):
        for options in ({}, {"userblock_size": 512, "libver": ("earliest", "v110")}):
            with h5py.File(self.folder / "f.h5", "w", **options) as file:
                file["run/x"] = np.zeros(1000)
                file.create_dataset("run/kept", data=np.arange(99), compression="gzip").attrs["unit"] = "K"
            self.tessera("eval", "-i", "k=f.h5:/run/kept", "-o", "x=f.h5:/run/x", "-e", "x = 2 * k", ranks=3)
            with h5py.File(self.folder / "f.h5") as file:
                self.assert_same(file["run/x"][...], 2 * np.arange(99))
                self.assert_same(file["run/kept"][...], np.arange(99))
                self.assertEqual(file["run/kept"].attrs["unit"], "K")

    def test_refusals_are_one_line_and_change_nothing(self):
        with h5py.File(self.folder / "other.h5", "w") as file:
            file["x"] = [1]
        with h5py.File(self.folder / "f.h5", "w") as file:
            file["group/x"] = np.arange(5000)
            file["words"] = ["a", "b"]
            file["records"] = np.zeros(2, [("x", "f8"), ("y", "f8")])
            file.create_dataset("packed", data=np.zeros(5000), compression="lzf")
            file["null"] = h5py.Empty("f8")
            file["outside"] = h5py.ExternalLink("other.h5", "/")
        (self.folder / "text.h5").write_text("not HDF5")
        (self.folder / "cut.h5").write_bytes((self.folder / "f.h5").read_bytes()[:9000])
        for words, option, path in [
            ("no dataset is named", "-i", "f.h5"),
            ("find the dataset", "-i", "f.h5:/absent"),
            ("No such file", "-i", "absent.h5:/x"),
            ("group", "-i", "f.h5:/group"),
            ("dtype", "-i", "f.h5:/words"),
            ("record", "-i", "f.h5:/records"),
            ("filter 'lzf'", "-i", "f.h5:/packed"),
            ("no shape", "-i", "f.h5:/null"),
            ("truncated", "-i", "cut.h5:/group/x"),
            ("group", "-o", "f.h5:/group"),
            ("create the dataset", "-o", "f.h5:/group/x/below"),
            ("another file", "-o", "f.h5:/outside/y"),
            ("as an HDF5 file", "-o", "text.h5:/x"),
        ]:
            with self.subTest(path):
                result = self.refused(words, "eval", "-e", "x = ones(3)", option, f"x={path}")
                self.assertEqual(result.stderr.count("\n"), 1, result.stderr)


if __name__ == "__main__":
    if not os.environ["TESSERA_TEST_HDF5"]:
        skip_all("this build has no HDF5")
    unittest.main()
