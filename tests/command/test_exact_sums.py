"""A device's reproducible sums have the bits of the CPU's, however its threads share the terms."""

import os
import unittest

import numpy as np
from support import CommandTest, repeated, require_device

IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
# One thread takes a short row, a team a longer one, and several groups the longest.
SHAPES = [(2100, 3), (301, 47), (301, 48), (37, 1000), (8, 20011), *[(3000, 2111), (8, 1500001)] * IS_FULL]
DTYPES = ["float32", "complex128", *["float16", "float64", "complex64"] * IS_FULL]


def draw(shape, dtype):
    """The rows take turns at having terms of like sizes, of all sizes, that are subnormal, that nearly cancel, that
    overflow, and that are not finite."""
    numbers, limits = np.random.default_rng(shape), np.finfo(dtype)
    terms = numbers.uniform(-1, 1, (2, *shape))
    terms[:, 1::8] *= 2.0 ** numbers.integers(limits.minexp, limits.maxexp, terms[:, 1::8].shape)
    terms[:, 2::8] *= float(limits.smallest_normal)
    terms[:, 3::8] -= terms[:, 3::8, ::-1]
    terms[:, 3::8, -1] = float(limits.smallest_subnormal)
    terms[:, 4::8] = abs(terms[:, 4::8]) * float(limits.max)
    terms[0, 5::8, 1], terms[1, 5::16, -1], terms[0, 13::16, 0], terms[0, 6::8, 2] = np.inf, -np.inf, -np.inf, np.nan
    values = terms[0].astype(dtype)
    if values.dtype.kind == "c":
        values.imag = terms[1]
    return values


class ExactSums(CommandTest):
    def test_the_bits_are_those_of_the_cpu(self):
        inputs, sums = {}, {}
        for number, shape in enumerate(SHAPES):
            for dtype in DTYPES:
                x = f"x{number}{dtype}"
                inputs[x] = f"{x}.npy"
                np.save(self.folder / inputs[x], draw(shape, dtype))
                forms = [f"sum({x}, 1)", f"mean({x}, 1)", f"sum({x}[:4], 0)", f"mean({x}[0])", f"sum({x}[2:4])"]
                sums |= {f"{x}_{i}": form for i, form in enumerate(forms)}
        text = "\n".join(f"{name} = {form}" for name, form in sums.items())

        def results(device, ranks):
            files = {name: f"{name}.npy" for name in sums}
            options = ["--reproducible", "--device", device, *repeated("-i", inputs), *repeated("-o", files)]
            self.tessera("eval", *options, "-e", text, ranks=ranks)
            return {name: np.load(self.folder / file).tobytes() for name, file in files.items()}

        wanted = results("native", 1)
        for ranks in (1, 3) if IS_FULL else (1,):
            got = results(os.environ["TESSERA_DEVICE"], ranks)
            self.assertEqual([sums[name] for name in sums if got[name] != wanted[name]], [], f"on {ranks} ranks")


if __name__ == "__main__":
    require_device()
    unittest.main()
