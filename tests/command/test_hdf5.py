"""HDF5 files, checked against h5py."""

import os
import unittest
from ctypes.util import find_library
from pathlib import Path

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

    def test_a_dataset_of_a_series_of_files_is_stacked(self):
        layers = sample((11, 6, 7), "int16")
        for i, layer in enumerate(layers):
            with h5py.File(self.folder / f"run_{i}.h5", "w") as file:
                file["u"] = file["gaps"] = layer
                file["gaps"].attrs["_FillValue"] = layer[0, 0] if i == 9 else np.int16(-1)
        gaps = layers.astype(float)
        gaps[9][gaps[9] == gaps[9, 0, 0]] = np.nan
        self.assert_loads({"run_*.h5:/u": layers, "run_*.h5:/gaps": gaps, "run_*.h5:/gaps:raw": layers}, ranks=3)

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
            file.create_dataset("packed", (9,), "f8", compression=32013, allow_unknown_filter=True)
            file["ragged"] = np.array([np.arange(2), np.arange(3)], h5py.vlen_dtype("i8"))
            file["loop"] = h5py.SoftLink("/loop")
            file["null"] = h5py.Empty("f8")
            file["outside"] = h5py.ExternalLink("other.h5", "/")
        np.save(self.folder / "x.npy", [1])
        (self.folder / "old.mat").write_text("MATLAB 5.0 MAT-file")
        (self.folder / "text.h5").write_text("not HDF5")
        (self.folder / "cut.h5").write_bytes((self.folder / "f.h5").read_bytes()[:9000])
        for words, option, path in [
            ("no dataset is named", "-i", "f.h5"),
            ("find the dataset", "-i", "f.h5:/absent"),
            ("No such file", "-i", "absent.h5:/x"),
            ("group", "-i", "f.h5:/group"),
            ("dtype", "-i", "f.h5:/words"),
            ("record", "-i", "f.h5:/records"),
            ("filter .*32013", "-i", "f.h5:/packed"),
            ("filter .*32013", "-o", "f.h5:/packed"),
            ("variable length", "-i", "f.h5:/ragged"),
            ("circle", "-o", "f.h5:/loop"),
            ("-v7.3", "-i", "old.mat:/x"),
            ("holds one array", "-i", "x.npy:/x"),
            ("holds one array", "-o", "x.npy:/x"),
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

    def test_the_suffix_does_not_matter(self):
        (self.folder / "12:").mkdir()
        names = ["a.hdf", "a.H5", "a.he5", "plain", "a:b.dat", "12:/a.h5"]
        self.tessera("eval", "-e", "x = arange(5)", *[w for name in names for w in ("-o", f"x={name}:/g/x")], ranks=2)
        for name in names:
            with h5py.File(self.folder / name) as file:
                self.assert_same(file["g/x"][...], np.arange(5), name)
        self.assert_loads(dict.fromkeys([*(f"{name}:/g/x" for name in names), "a.H5:g/x"], np.arange(5)), 2)

    def test_enums_bit_fields_and_arrays_are_numbers(self):
        kinds, vectors = np.array([0, 1, 300, 7], ">i2"), sample((2, 9, 3), "float32")
        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("enum", data=kinds, dtype=h5py.enum_dtype({"sea": 0, "land": 1, "ice": 300}, ">i2"))
            file.create_dataset("vectors", (2,), np.dtype((">f4", (9, 3))), compression="gzip")[...] = vectors
            file.create_dataset("one", (), np.dtype(("f4", (2, 9, 3))))[...] = vectors
            byte = h5py.h5t.STD_B8LE
            one_bit = h5py.h5t.decode(byte.encode()[:-2] + b"\1\0")  # the last field is the precision
            for name, kind, values in [(b"bits", byte, [1, 0, 5]), (b"bools", one_bit, [1, 0, 1])]:
                bits = h5py.h5d.create(file.id, name, kind, h5py.h5s.create_simple((3,)))
                bits.write(h5py.h5s.ALL, h5py.h5s.ALL, np.uint8(values), kind)
            types = {name: file[name].id.get_type().encode() for name in file}
        arrays = {"enum": kinds, "vectors": vectors, "one": vectors}
        arrays |= {"bits": np.array([1, 0, 5], "u1"), "bools": np.array([True, False, True])}
        paths = {name: f"f.h5:/{name}" for name in arrays}
        for ranks in (1, 7):
            self.assert_loads({paths[name]: array for name, array in arrays.items()}, ranks)
        program = "; ".join(f"{name} = {name}[::-1]" for name in arrays)
        self.tessera("eval", *repeated("-i", paths), *repeated("-o", paths), "-e", program, ranks=3)
        self.assert_loads({paths[name]: array[::-1] for name, array in arrays.items()}, 2)
        with h5py.File(self.folder / "f.h5") as file:
            self.assertEqual({name: file[name].id.get_type().encode() for name in file}, types)
            self.assert_same(file["enum"][...], kinds[::-1])

    @unittest.skipUnless(
        find_library("lzf") and any(Path("/usr/lib").glob("*/hdf5/*/plugins/liblzf_filter.so")),
        "it needs the packages hdf5-plugin-lzf and liblzf1",
    )
    def test_lzf_is_read_and_kept(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("x", data=np.ones(5000), compression="lzf")
        self.tessera("eval", "-i", "x=f.h5:/x", "-o", "x=f.h5:/x", "-e", "x += 1", ranks=2)
        with h5py.File(self.folder / "f.h5") as file:
            self.assert_same(file["x"][...], np.full(5000, 2.0))
            self.assertLess(file["x"].id.get_storage_size(), 5000)

    def test_a_newer_format_is_named(self):
        """The superblock claims a version that no library has."""
        with h5py.File(self.folder / "f.h5", "w") as file:
            file["x"] = [1]
        content = (self.folder / "f.h5").read_bytes()
        (self.folder / "f.h5").write_bytes(content[:8] + b"\x09" + content[9:])
        for option in ("-i", "-o"):
            self.refused("newer format.*libver", "eval", "-e", "x = ones(1)", option, "x=f.h5:/x")

    def test_attributes_that_change_values_count_in_any_file(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file["packed"] = np.array([2, 4, -1], "i2")
            file["packed"].attrs.update({"scale_factor": np.float32([0.5]), "_FillValue": np.int16(-1)})
            file["expanding"] = [1.0, 2.0]
            file["expanding"].attrs["scale_factor"] = 0.5
        expected = {"f.h5:/packed": np.float32([1, 2, np.nan]), "f.h5:/packed:raw": np.int16([2, 4, -1])}
        self.assert_loads(expected | {"f.h5:/expanding:raw": np.array([1.0, 2.0])}, 2)
        self.refused("scale_factor.*:raw", "eval", "-e", "", "-i", "x=f.h5:/expanding")
        self.tessera("eval", "-e", "x = array([nan, 3.5])", "-o", "x=f.h5:/packed", ranks=2)
        with h5py.File(self.folder / "f.h5") as file:
            self.assert_same(file["packed"][...], np.int16([-1, 7]))


class AbsentData(CommandTest):
    def test_elements_that_were_never_written(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("never", (40,), "f8")
            file.create_dataset("partly", (40,), "f8", chunks=(7,), compression="gzip")[:35] = 1
            file.create_dataset("sparse", (40,), "f8", chunks=(7,), fillvalue=0)[:35] = 1
        part = np.where(np.arange(40) < 35, 1.0, 0)
        self.assert_loads({"f.h5:/sparse": part, "f.h5:/partly:raw": part, "f.h5:/never:raw": np.zeros(40)}, 3)
        for name in ("never", "partly"):
            self.refused("never written", "eval", "-e", "", "-i", f"x=f.h5:/{name}", ranks=3)
        self.tessera("eval", "-e", "x = arange(40.0)", "-o", "x=f.h5:/never", "-o", "x=f.h5:/partly", ranks=3)
        self.assert_loads(dict.fromkeys(["f.h5:/never", "f.h5:/partly"], np.arange(40.0)), 2)

    def test_virtual_datasets(self):
        (self.folder / "run").mkdir()
        layout = h5py.VirtualLayout((3, 4), "f8")
        with h5py.File(self.folder / "run/all.h5", "w") as file:
            for row in range(3):
                with h5py.File(self.folder / f"run/{row}.h5", "w") as part:
                    part["x"] = np.full(4, row + 1.0)
                layout[row] = h5py.VirtualSource(f"{row}.h5", "x", (4,))
                if row == 1:
                    file.create_virtual_dataset("gap", layout)
            file.create_virtual_dataset("x", layout)
            file["linked"] = h5py.ExternalLink("2.h5", "/x")
        whole = np.repeat([[1.0], [2], [3]], 4, 1)
        self.assert_loads({"run/all.h5:/x": whole, "run/all.h5:/linked": whole[2]}, 3)
        self.refused("never written", "eval", "-e", "", "-i", "x=run/all.h5:/gap", ranks=2)
        (self.folder / "run/all.h5").rename(self.folder / "all.h5")
        for prefix in ("none:run", "${ORIGIN}/run"):
            arguments = ("eval", "-i", "x=all.h5:/x", "-e", "print(x.sum())")
            self.assertEqual(self.tessera(*arguments, environment={"HDF5_VDS_PREFIX": prefix}).stdout, "24.0\n")
        (self.folder / "all.h5").rename(self.folder / "run/all.h5")
        self.refused("virtual", "eval", "-e", "x = ones((3, 4))", "-o", "x=run/all.h5:/x")
        with h5py.File(self.folder / "run/1.h5", "w") as part:
            part.create_dataset("x", (4,), "f8")
        self.refused("never written", "eval", "-e", "", "-i", "x=run/all.h5:/x", ranks=2)
        (self.folder / "run/1.h5").unlink()
        self.refused("'1.h5:x' is missing", "eval", "-e", "", "-i", "x=run/all.h5:/x", ranks=2)

    def test_external_storage(self):
        raw = self.folder / "x.bin"
        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("x", data=np.arange(50.0), external=[(str(raw), 0, h5py.h5f.UNLIMITED)])
        self.assert_loads({"f.h5:/x": np.arange(50.0)}, 3)
        self.refused("external", "eval", "-e", "x = ones(50)", "-o", "x=f.h5:/x")
        raw.write_bytes(raw.read_bytes()[:-8])
        self.refused("x.bin.*truncated", "eval", "-e", "", "-i", "x=f.h5:/x", ranks=2)


class Replacing(CommandTest):
    ATTRIBUTES = (("units", "K"), ("fixed", np.bytes_("abc")), ("table", np.eye(2)), ("names", ["a", "bc"]))

    def make(self, **storage):
        with h5py.File(self.folder / "f.h5", "w") as file:
            dataset = file.create_dataset("g/x", data=np.ones((6, 5)), fillvalue=-1, track_order=True, **storage)
            dataset.attrs.update(self.ATTRIBUTES)
            file["hard"] = dataset
            file["g/soft"] = h5py.SoftLink("x")
            file["group"] = h5py.SoftLink("/g")

    def test_all_but_the_values_is_kept(self):
        filters = {"compression": "gzip", "compression_opts": 7, "shuffle": True, "fletcher32": True}
        storages = [{}, {"dtype": ">f8"}, {"chunks": (4, 2), **filters}, {"maxshape": (None, 5), **filters}]
        if h5py.version.version_tuple >= (3, 12):  # Earlier versions always do this.
            storages[-1]["fill_time"] = "alloc"
        arrays = [sample((6, 5), "f8"), sample((9, 5), "f8"), sample((2, 3), "i2"), sample((4, 1, 300), "c8")]
        for case, (storage, array) in enumerate((storage, array) for storage in storages for array in arrays):
            with self.subTest(storage=storage, shape=array.shape):
                self.make(**storage)
                np.save(self.folder / "x.npy", array)
                name = ("g/x", "hard", "group/soft")[case % 3]
                self.tessera("eval", "-e", "", "-i", "x=x.npy", "-o", f"x=f.h5:/{name}", ranks=1 + case % 3)
                with h5py.File(self.folder / "f.h5") as file:
                    dataset = file["g/x"]
                    self.assert_same(dataset[...], array)
                    self.assertEqual([file["hard"], file["group/soft"]], [dataset] * 2)
                    self.assertIsInstance(file.get("g/soft", getlink=True), h5py.SoftLink)
                    self.assertEqual(list(dataset.attrs), [name for name, _ in self.ATTRIBUTES])
                    for key, value in self.ATTRIBUTES:
                        np.testing.assert_array_equal(dataset.attrs[key], value)
                    for key in filters.keys() & storage.keys():
                        self.assertEqual(getattr(dataset, key), storage[key])
                    if array.ndim == 2:
                        self.assertEqual((dataset.maxshape[0] is None, dataset.fillvalue), ("maxshape" in storage, -1))

    def test_a_large_compressed_dataset_from_a_view(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("x", (900, 700), "f8", chunks=(64, 300), compression="gzip", compression_opts=1)
        program = "x = arange(900 * 700.0).reshape(700, 900).T"
        self.tessera("eval", "-e", program, "-o", "x=f.h5:/x", "--memory-limit", "16M", ranks=3)
        with h5py.File(self.folder / "f.h5") as file:
            self.assert_same(file["x"][...], np.arange(900 * 700.0).reshape(700, 900).T)
            self.assertLess((self.folder / "f.h5").stat().st_size, file["x"].id.get_storage_size() + 20000)

    def test_a_lossy_filter_may_not_change_the_values(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("x", data=np.arange(4), scaleoffset=3)
        self.refused("lossy", "eval", "-e", "x = arange(4) * 1000", "-o", "x=f.h5:/x", ranks=2)
        self.tessera("eval", "-e", "x = arange(4)[::-1]", "-o", "x=f.h5:/x", ranks=2)
        self.assert_loads({"f.h5:/x": np.arange(4)[::-1]}, None)

    def test_a_soft_link_to_nothing_yet_stays_a_link(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file["latest"] = h5py.SoftLink("/runs/7")
        self.tessera("eval", "-e", "x = arange(3)", "-o", "x=f.h5:/latest")
        with h5py.File(self.folder / "f.h5") as file:
            self.assert_same(file["runs/7"][...], np.arange(3))
            self.assertIsInstance(file.get("latest", getlink=True), h5py.SoftLink)

    def test_references_and_scales_stay_valid(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file["x"], file["axis"], file["scaled"] = np.zeros(3), np.zeros(3), np.zeros(3)
            file.attrs["main"] = file["x"].ref
            file["part"], file["free"] = np.zeros(3), np.zeros(3)
            file["free"].dims[0].label = "time"
            file.create_dataset("regions", (2,), h5py.regionref_dtype)[1] = file["part"].regionref[:2]
            file["axis"].make_scale()
            file["scaled"].dims[0].attach_scale(file["axis"])
        self.tessera("eval", "-e", "x = arange(4)", "-o", "x=f.h5:/free")
        self.refused("shape", "eval", "-e", "x = eye(2)", "-o", "x=f.h5:/free")
        for name, words in [("x", "references"), ("part", "references"), ("axis", "shape"), ("scaled", "shape")]:
            self.refused(words, "eval", "-e", "x = ones(4)", "-o", f"x=f.h5:/{name}")
        self.tessera(
            "eval", "-e", "x = arange(3.0)", *[w for n in ("x", "axis", "scaled") for w in ("-o", f"x=f.h5:/{n}")]
        )
        with h5py.File(self.folder / "f.h5") as file:
            self.assert_same(file[file.attrs["main"]][...], np.arange(3.0))
            self.assert_same(file["scaled"].dims[0][0][...], np.arange(3.0))

    def test_two_names_of_one_dataset_are_one_target(self):
        self.make()
        for first, second in [("g/x", "hard"), ("g/x", "group/soft"), ("g//y/", "group/./y"), ("new", "new/below")]:
            outputs = ("-o", f"x=f.h5:/{first}", "-o", f"x=./f.h5:/{second}")
            self.refused("two outputs", "eval", "-e", "x = ones(3)", *outputs, status=2)

    def test_a_file_that_another_program_is_writing(self):
        with h5py.File(self.folder / "f.h5", "w") as file:
            file["x"] = [1]
            file.flush()
            for option in ("-i", "-o"):
                self.refused("another program has it open", "eval", "-e", "x = ones(1)", option, "x=f.h5:/x")
        with (self.folder / "f.h5").open("r+b"):
            self.refused("another program has it open", "eval", "-e", "x = ones(1)", "-o", "x=f.h5:/x")

    def test_no_room_is_wasted(self):
        """Neither in the file, by replacing a dataset again and again, nor past its end."""
        for count in (100000, 100001, 100000, 100002):
            self.tessera("eval", "-e", f"a = ones({count}); b = ones(1)", "-o", "a=f.h5:/a", "-o", "b=f.h5:/b")
        about = (self.folder / "f.h5").stat()
        self.assertLess(about.st_size, 2 * 8 * 100002 + 20000)
        self.assertLess(about.st_blocks * 512, about.st_size + 20000)
        with h5py.File(self.folder / "sparse.h5", "w") as file:
            file.create_dataset("x", (10**7,), "f8")[-1] = 1
        before = (self.folder / "sparse.h5").stat().st_blocks
        self.tessera("eval", "-e", "y = ones(1)", "-o", "y=sparse.h5:/y")
        self.assertLess((self.folder / "sparse.h5").stat().st_blocks, before + 100)


class Matlab(CommandTest):
    """The files are laid out as MATLAB's `save -v7.3` does it: each dataset is the transpose of its variable."""

    def make(self):
        matrix = sample((3, 4, 5), "float64")
        pairs = np.zeros((2, 1), [("real", "f4"), ("imag", "f4")])
        pairs["real"], pairs["imag"] = [[1], [2]], [[3], [4]]
        variables = {
            "m": ("double", matrix.T, matrix),
            "z": ("single", pairs, np.complex64([[1 + 3j, 2 + 4j]])),
            "flags": ("logical", np.uint8([[1, 0]]), np.array([[True], [False]])),
            "none": ("int16", np.uint64([0, 3]), np.zeros((0, 3), "i2")),
            "s/field": ("int8", np.int8([[7]]), np.int8([[7]])),
        }
        with h5py.File(self.folder / "f.mat", "w", userblock_size=512) as file:
            for name, (kind, stored, _) in (variables | {"word": ("char", np.uint16([[104], [105]]), None)}).items():
                file.create_dataset(name, data=stored, compression="gzip").attrs["MATLAB_class"] = np.bytes_(kind)
            file["none"].attrs.update({"MATLAB_empty": np.uint8(1), "Python.Empty": np.uint8(1)})
            file["s"].attrs["MATLAB_class"] = np.bytes_("struct")
            file.create_group("thin").attrs.update({"MATLAB_class": np.bytes_("double"), "MATLAB_sparse": np.uint64(3)})
        with (self.folder / "f.mat").open("r+b") as file:
            file.write(b"MATLAB 7.0 MAT-file".ljust(124) + b"\0\2IM")
        return {f"f.mat:/{name}": array for name, (_, _, array) in variables.items()}

    def test_arrays_have_matlabs_axes(self):
        expected = self.make()
        for ranks in (1, 4):
            self.assert_loads(expected | {"f.mat:/m:raw": expected["f.mat:/m"].T}, ranks)
        for name, words in [("word", "MATLAB char"), ("s", "struct.*field"), ("thin", "sparse")]:
            self.refused(words, "eval", "-e", "", "-i", f"x=f.mat:/{name}")

    def test_saves_are_variables(self):
        self.make()
        program = "m = arange(60.0).reshape(3, 4, 5); z = arange(3) * 1j; flags = ones((2, 3), int8); none = 5 > m[0]"
        m = np.arange(60.0).reshape(3, 4, 5)
        saved = {"m": ("double", m), "z": ("double", np.arange(3)[None] * 1j)}
        saved |= {"flags": ("int8", np.ones((2, 3), "i1")), "none": ("logical", m[0] < 5)}
        for target in ("f.mat", "new.mat"):
            self.tessera("eval", "-e", program, *repeated("-o", {name: f"{target}:/{name}" for name in saved}), ranks=3)
            self.assertRegex((self.folder / target).read_bytes()[:128], rb"^MATLAB 7\.[03] MAT-file.*\x00\x02IM$")
            self.assert_loads({f"{target}:/{name}": array for name, (_, array) in saved.items()}, 2)
            with h5py.File(self.folder / target) as file:
                self.assert_same(file["m"][...], m.T)
                self.assertEqual(set(file["none"].attrs), {"MATLAB_class", "MATLAB_int_decode"})
                for name, (kind, _) in saved.items():
                    self.assertEqual(file[name].attrs["MATLAB_class"].decode(), kind)
            self.refused("MATLAB variable's name", "eval", "-e", "x = ones(1)", "-o", f"x={target}:/2x")


if __name__ == "__main__":
    if not os.environ["TESSERA_TEST_HDF5"]:
        skip_all("this build has no HDF5")
    unittest.main()
