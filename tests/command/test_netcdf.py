"""netCDF files, classic and 4, checked against Python's netCDF4."""

import importlib.util
import os
import unittest

import numpy as np
from support import DTYPES, CommandTest, repeated, sample, skip_all

try:
    import netCDF4
except ImportError:
    skip_all("this Python has no netCDF4")

CLASSIC = ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA")
FORMATS = (*CLASSIC, "NETCDF4_CLASSIC", "NETCDF4")
STORED = np.arange(-6, 1500)
# A variable's name, its stored dtype, and its attributes.
ENCODINGS = {
    "plain": ("f8", {}),
    "whole": ("i4", {}),
    "packed": ("i2", {"scale_factor": 0.01, "add_offset": 273.15, "_FillValue": np.int16(-5)}),
    "single": ("i2", {"scale_factor": np.float32(0.1), "add_offset": np.float32(7.7)}),
    "mixed": ("i2", {"scale_factor": np.float32(0.1), "add_offset": 7.7}),
    "wide": ("i4", {"scale_factor": np.float32(0.3)}),
    "floated": ("i2", {"scale_factor": np.float32(1), "add_offset": np.float32(0)}),
    "constant": ("i2", {"scale_factor": 0.0, "add_offset": 273.15}),
    "nan_filled": ("f4", {"_FillValue": np.float32("nan")}),
    "shifted": ("f4", {"add_offset": np.float32(0.5)}),
    "holes": ("f4", {"_FillValue": np.float32(-5), "missing_value": np.float32([-2, 9])}),
    "counts": ("i4", {"_FillValue": np.int32(-5)}),
    "full": ("i4", {"_FillValue": np.int32(-99)}),
    "ranged": ("f8", {"valid_range": [0.0, 2000.0]}),
    "bounded": ("i2", {"valid_min": np.int16(-3)}),
    "unsigned": ("i2", {"_Unsigned": "true"}),
    "bytes": ("i1", {"_Unsigned": "true", "_FillValue": np.int8(-1), "scale_factor": np.float32(0.5)}),
}


def values_of(variable):
    """What netCDF4 reads, with NaN for what it masks."""
    values = np.ma.asarray(variable[...])
    if not np.ma.is_masked(values):
        return values.data
    return values.astype(values.dtype if values.dtype.kind == "f" else "f8").filled(np.nan)


class Netcdf(CommandTest):
    def open(self, mode="r", name="f.nc", **options):
        return netCDF4.Dataset(self.folder / name, mode, **options)

    def read(self, name="f.nc"):
        with self.open(name=name) as file:
            return {f"{name}:/{key}": values_of(variable) for key, variable in file.variables.items()}

    def make_encoded(self, kind):
        with self.open("w", format=kind) as file:
            file.createDimension("x", len(STORED))
            for i, (name, (dtype, attributes)) in enumerate(ENCODINGS.items()):
                options = {"zlib": i % 2 == 1, "fill_value": attributes.get("_FillValue")}
                variable = file.createVariable(name, dtype, ("x",), **options)
                variable[:] = STORED.astype(dtype)
                variable.setncatts({key: value for key, value in attributes.items() if key != "_FillValue"})

    @unittest.skipIf(np.__version__ < "2", "the dtypes of unpacked values follow NumPy 2")
    def test_values_are_decoded_as_netcdf4_does(self):
        for ranks, kind in enumerate(FORMATS, 1):
            with self.subTest(kind):
                self.make_encoded(kind)
                raw = {f"f.nc:/{name}:raw": STORED.astype(dtype) for name, (dtype, _) in ENCODINGS.items()}
                self.assert_loads(self.read() | raw, ranks)

    def test_a_save_encodes_and_keeps_the_rest(self):
        paths = {name: f"f.nc:/{name}" for name in ENCODINGS}
        for kind in ("NETCDF3_CLASSIC", "NETCDF4"):
            with self.subTest(kind):
                self.make_encoded(kind)
                before = self.read()
                with self.open() as file:
                    described = {name: (str(variable), variable.filters()) for name, variable in file.variables.items()}
                program = "; ".join(f"{name} = {name}[::-1]" for name in paths)
                self.tessera("eval", *repeated("-i", paths), *repeated("-o", paths), "-e", program, ranks=3)
                for path, values in self.read().items():
                    self.assert_same(values, before[path][::-1], path)
                with self.open() as file:
                    self.assertEqual({name: (str(v), v.filters()) for name, v in file.variables.items()}, described)

    def test_values_that_would_not_read_back_are_refused(self):
        for kind in ("NETCDF3_CLASSIC", "NETCDF4"):
            self.make_encoded(kind)
            for name, value, words in [
                ("packed", "1000.0", "outside the range"),
                ("packed", "inf", "outside the range"),
                ("whole", "0.5", "does not fit"),
                ("whole", "2**31", "does not fit"),
                ("unsigned", "-1", "does not fit"),
                ("holes", "0.1", "does not fit"),
                ("plain", "2**53 + 1", "does not fit"),
                ("holes", "9.0", "read back as missing"),
                ("ranged", "-1.0", "read back as missing"),
                ("plain", "1j", "complex128"),
            ]:
                with self.subTest(kind=kind, name=name, value=value):
                    program = f"x = full({len(STORED)}, {value}); x[:-1] = 300"
                    self.refused(words, "eval", "-e", program, "-o", f"x=f.nc:/{name}", ranks=2)
            self.refused(r"shape \(1506,\)", "eval", "-e", "x = ones(3)", "-o", "x=f.nc:/plain")

    def test_unwritten_values_and_short_variables_are_missing(self):
        for kind in ("NETCDF3_CLASSIC", "NETCDF4"):
            with self.open("w", format=kind) as file:
                file.createDimension("time", None)
                file.createDimension("x", 5)
                file.createVariable("long", "f8", ("time", "x"))[:4] = 1
                file.createVariable("short", "f4", ("time", "x"))[:1] = 2
                file.createVariable("counts", "i2", ("time",))[:2] = 3
                file.createVariable("never", "i2", ("x",))
                file.createVariable("scalar", "f8", ())[...] = 4
            expected = self.read()
            self.assertEqual(np.isnan(expected["f.nc:/short"]).sum(), 15)
            for ranks in (1, 4):
                self.assert_loads(expected, ranks)
            self.refused("shape", "eval", "-e", "x = ones((2, 5))", "-o", "x=f.nc:/short")
            self.tessera("eval", "-e", "x = arange(30.0).reshape(6, 5)", "-o", "x=f.nc:/short", ranks=3)
            self.assert_same(self.read()["f.nc:/short"], np.arange(30, dtype="f4").reshape(6, 5))
            self.assert_loads(self.read(), 2)

    def test_what_only_netcdf_4_has(self):
        with self.open("w") as file:
            for name, length in [("a", None), ("b", None), ("bare", 3), ("x", 2)]:
                file.createDimension(name, length)
            file.createVariable("both", "f8", ("a", "b"))[:3, :4] = 1
            file.createVariable("corner", "f8", ("a", "b"))[:2, :2] = [[1, 2], [3, 4]]
            file.createVariable("x", "i8", ("bare",))[:] = [2**62 + 1, 0, 1]
            file.createVariable("huge", "i8", ("bare",), fill_value=0)[:] = [2**62 + 1, 0, 1]
            file.createVariable("unfilled", "f8", ("bare",), fill_value=False)
            file.createVariable("pixels", "u1", ("bare",))[:] = [0, 1, 255]
            file.createVariable("g/h/big", ">f4", ("x",), endian="big")[:] = [5, 6]
            kinds = file.createEnumType("u1", "kinds", {"sea": 0, "land": 7})
            file.createVariable("kind", kinds, ("x",), fill_value=False)[:] = [7, 0]
            file.createVariable("words", str, ("x",))[0] = "one"
        corner = np.full((3, 4), np.nan)
        corner[:2, :2] = [[1, 2], [3, 4]]
        expected = {"corner": corner, "x": np.array([2**62 + 1, 0, 1]), "pixels": np.uint8([0, 1, 255])}
        expected |= {"g/h/big": np.float32([5, 6]), "kind": np.uint8([7, 0])}
        self.assert_loads({f"f.nc:/{name}": array for name, array in expected.items()}, 3)
        refusals = {"bare": "dimension", "huge": "cannot hold", "unfilled": "never written", "words": "text"}
        for name, words in refusals.items():
            self.refused(words, "eval", "-e", "", "-i", f"x=f.nc:/{name}", ranks=2)
        self.refused("dimension", "eval", "-e", "x = arange(3)", "-o", "x=f.nc:/bare")
        self.tessera("eval", "-e", "x = arange(3)", "-o", "x=f.nc:/x", "-o", "x=f.nc:/g/bare", ranks=2)
        with self.open() as file:
            for name in ("x", "g/bare"):
                self.assertEqual((file[name].dimensions, list(file[name][:])), (("bare",), [0, 1, 2]))

    def test_a_truncated_classic_file_is_refused(self):
        for kind in CLASSIC:
            for record_variables in range(3):
                with self.subTest(kind=kind, record_variables=record_variables):
                    with self.open("w", format=kind) as file:
                        file.title = "odd length"
                        file.createDimension("time", None)
                        file.createDimension("x", 3)
                        file.createVariable("fixed", "f8", ("x",))[:] = 1
                        file["fixed"].sizes = np.int16([1, 2, 3])
                        for i in range(record_variables):
                            file.createVariable(f"r{i}", "i2", ("time", "x"))[:5] = 1
                    self.assert_loads(self.read(), None)
                    (self.folder / "f.nc").write_bytes((self.folder / "f.nc").read_bytes()[:-3])
                    option = "-o" if record_variables == 1 else "-i"
                    self.refused("truncated", "eval", "-e", "x = ones(3)", option, "x=f.nc:/fixed")

    def test_a_damaged_classic_header_is_refused(self):
        with self.open("w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("x", 3)
            file.createVariable("v", "f8", ("x",))[:] = 1
        whole = (self.folder / "f.nc").read_bytes()
        for count_at in (12, 16, 40, 52, 56):
            (self.folder / "f.nc").write_bytes(whole[:count_at] + b"\x7f" + whole[count_at + 1 :])
            self.refused("damaged", "eval", "-e", "", "-i", "x=f.nc:/v")

    def test_names(self):
        for name in ("-x", "g/x "):
            self.assertEqual(
                self.refused("netCDF name", "eval", "-e", "x = 1; print(x)", "-o", f"x=f.nc:/{name}").stdout, ""
            )
        self.refused("composed", "eval", "-e", "x = 1", "-o", "x=f.nc:/e\u0301")
        self.tessera("eval", "-e", "x = ones(2); y = ones(3)", "-o", "x=f.nc:/w_dim0", "-o", "y=f.nc:/w")
        self.assertEqual([len(values) for values in self.read().values()], [2, 3])

    def test_a_new_file_opens_in_netcdf4_and_xarray(self):
        arrays = {f"v_{dtype}": sample((5, 7), dtype) for dtype in DTYPES}
        arrays |= {"scalar": sample((), "f8"), "empty": sample((4, 0), "i4"), "cube": sample((60, 70, 80), "f4")}
        arrays["v_uint8"][0, 0] = 255
        arrays["cube"][1, 2] = np.nan
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        paths = {name: f"out.nc:/{name}" for name in arrays}
        inputs = repeated("-i", {name: f"{name}.npy" for name in arrays})
        for _ in range(2):
            self.tessera("eval", *inputs, *repeated("-o", paths), "-o", "scalar=out.nc:/g/h/x", "-e", "", ranks=3)
        arrays["v_float16"] = arrays["v_float16"].astype("f4")
        self.assert_loads({paths[name]: array for name, array in arrays.items()}, 2)
        with self.open(name="out.nc") as file:
            self.assertEqual(file["g/h/x"][...], arrays["scalar"])
            for name, array in arrays.items():
                read = file[name][...]
                self.assertFalse(np.ma.is_masked(read), name)
                read = read["r"] + 1j * read["i"] if read.dtype.names else read
                np.testing.assert_array_equal(read, array, name)
        self.refused("read back as missing", "eval", "-e", "x = full(3, 65535, uint16)", "-o", "x=out.nc:/x")
        self.tessera("eval", "-e", "x = full(3, 65535, uint16)", "-o", "x=out.nc:/x:raw")
        self.assert_loads({"out.nc:/x:raw": np.full(3, 65535, "u2")}, None)
        if not importlib.util.find_spec("xarray"):
            self.skipTest("all held in netCDF4, but this Python has no xarray")
        import xarray

        with xarray.open_dataset(self.folder / "out.nc") as dataset:
            for name, array in arrays.items():
                if array.dtype.kind != "c":
                    self.assert_same(dataset[name].values, array, name)

    def test_coordinates_are_replaced_and_variables_added(self):
        for kind in FORMATS:
            with self.subTest(kind):
                with self.open("w", name="f.h5", format=kind) as file:
                    file.createDimension("x", 3)
                    file.createVariable("x", "f8", ("x",))[:] = [0, 1, 2]
                    file.createVariable("u", "f8", ("x",))[:] = [5, 6, 7]
                outputs = repeated("-o", {"x": "f.h5:/x", "n": "f.h5:/n"})
                self.tessera("eval", "-i", "x=f.h5:/x", *outputs, "-e", "x = 2 * x; n = eye(2, dtype=int64)", ranks=2)
                with self.open(name="f.h5") as file:
                    self.assertEqual((file.data_model, file["u"].dimensions), (kind, ("x",)))
                    got = {name: variable[:].tolist() for name, variable in file.variables.items()}
                self.assertEqual(got, {"x": [0, 2, 4], "u": [5, 6, 7], "n": [[1, 0], [0, 1]]})


if __name__ == "__main__":
    if not os.environ["TESSERA_TEST_NETCDF"]:
        skip_all("this build has no netCDF")
    unittest.main()
