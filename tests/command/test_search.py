"""argmax and argmin against NumPy, with ties and NaN, on rows of every length that has a loop of its own."""

import unittest

import numpy as np
from programs import ProgramTest, require_numpy
from support import DTYPES

SHAPES = [(9001,), (1100, 3), (600, 33), (40, 130), (3, 5000), (5, 37, 21), (2, 3)]
VIEWS = ["{}", "{}.T", "{}[::-1]", "{}[..., 1::2]", "{}[1:2]"]


def variants(shape):
    """Few values give many ties. The extremes and the NaNs are rare, so that each block has its own."""
    numbers = np.random.default_rng(sum(shape))
    ties = numbers.integers(-2, 3, shape).astype(float)
    rare = numbers.random(shape) < 0.002
    yield ties
    yield np.asfortranarray(np.where(rare, ties * 9, ties))
    yield np.where(rare, np.nan, numbers.normal(size=shape))
    yield np.where(rare, np.inf, -np.inf)
    yield np.where(rare, 0.0, -0.0)


def searches(text, ndim):
    calls = [f"{text}.{name}({axis})" for name in ("argmax", "argmin") for axis in ("", *range(ndim))]
    return "\n".join(f"r{i + 1} = {call}" for i, call in enumerate(calls))


class Search(ProgramTest):
    def test_ties_nans_and_views(self):
        inputs = {f"x{s}_{v}": x for s, shape in enumerate(SHAPES) for v, x in enumerate(variants(shape))}
        programs = [searches(view.format(name), x.ndim) for name, x in inputs.items() for view in VIEWS]
        for ranks, step in [(1, 1), (4, 3), (7, 7)]:
            self.assert_as_numpy(programs[::step], inputs, ranks)

    def test_every_dtype(self):
        values = np.random.default_rng(1).integers(-120, 120, (50, 300))
        inputs = {f"x_{dtype}": values.astype(dtype) for dtype in DTYPES}
        self.assert_as_numpy([searches(f"{name}{part}", 2) for name in inputs for part in ("", "[:, :9]")], inputs, 3)

    def test_threads_share_the_rows_or_the_outputs(self):
        numbers = np.random.default_rng(2)
        for shape in [(2, 150001), (15000, 20), (600, 500)]:
            x = np.where(numbers.random(shape) < 1e-5, np.nan, numbers.integers(0, 5000, shape))
            np.save(self.folder / "x.npy", x)
            text = "r = concatenate([x.argmax(0), x.argmin(1), x.argmax()[None], x[:, 9::-1].argmin()[None]])"
            self.tessera("eval", "--threads", 3, "-i", "x=x.npy", "-o", "r=r.npy", "-e", text)
            want = {"x": x, "concatenate": np.concatenate}
            exec(text, want)
            self.assert_same(np.load(self.folder / "r.npy"), want["r"], str(shape))


if __name__ == "__main__":
    require_numpy()
    unittest.main()
