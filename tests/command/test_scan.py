"""Scans, against NumPy."""

import os
import unittest

import numpy as np
from programs import ProgramTest, require_numpy
from support import DTYPES, require_device

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"

FORMS = """
    cumsum(a); cumsum(a, 0); cumsum(a, 1); a.cumsum(axis=-1); a.cumsum(); np.cumsum(a, None); cumsum(v); cumsum(v, -1)
    cumsum(f, 0); cumsum(f, 1); cumsum(f); cumsum(a.T, 0); cumsum(a[::-1, 1::2], 0); cumsum(v[5:9]); cumsum(v[::-3])
    cumsum(a[:1], 0); cumsum(a[:2, :2], 1); cumsum(a[:0], 0); cumsum(a[:0], 1); cumsum(a[:, :0]); cumsum(t, 1)
    cumsum(broadcast_to(v, (9, 50)), 0); cumsum(broadcast_to(v, (9, 50)), 1); cumsum(sum(t, 0), 1); cumsum(sum(t, 1), 0)
    cumsum(3); cumsum(v[2], 0); cumsum([[1, 2], [3, 4]], 1); cumsum(ones(40)); cumsum(roll(v, 7))
    cumsum(a > 0, 0); cumsum(a, 0, int8); cumsum(a * 8, dtype=int32); cumsum(v > 1, dtype=bool); v - cumsum(v * 2)
    1 / cumsum(-zeros(20)); cumsum(where(v > 1, inf, v)); cumsum(where(v > 1, nan, v)); cumsum(arange(100001))
    cumsum(cumsum(t, 0), 1)
"""
OTHERS = """
    cumprod(sign(a) + 2, 0); nancumsum(where(a > 0, nan, a), 0); maximum.accumulate(where(v > 1, nan, v))
    cumprod(arange(1000.0)); cumprod(array([0, 2, inf, 1, 0]))
    a.cumprod(); cumprod(v > 0, dtype=int8); nancumprod(where(v > 0, nan, -2)); nancumsum(v > 0); cumprod(v[:9] + 1j)
    cumulative_sum(v); cumulative_sum(a, axis=-1, include_initial=True); cumulative_prod(v[:0], include_initial=True)
    cumulative_prod(a, axis=0, include_initial=True); cumulative_sum(3); add.accumulate(a > 0)
    np.minimum.accumulate(t, 1)
    multiply.accumulate(a, -1, float32); logical_and.accumulate(v); logical_or.accumulate(v > 1)
    logical_xor.accumulate(a)
    bitwise_xor.accumulate(arange(5000)); bitwise_or.accumulate(arange(40, dtype=uint8))
    bitwise_and.accumulate(~arange(40))
    maximum.accumulate(v + 1j * v[::-1]); minimum.accumulate(a.astype(float16)); logaddexp.accumulate(v + 3)
    fmax.accumulate(where(v > 0, nan, v)); fmin.accumulate(where(a > 0, nan, a)); logaddexp.accumulate(arange(9))
    subtract.accumulate(a); divide.accumulate(arange(1, 9)); lcm.accumulate(arange(1, 20)); hypot.accumulate(t, -1)
    subtract.accumulate(a[:0], 1); subtract.accumulate(a[:1]); power.accumulate(array([2, 3, 2]), dtype=float32)
"""
REFUSED = {
    "r = cumulative_sum(a)": "an axis is needed",
    "r = add.accumulate(a, None)": "one axis",
    "r = add.accumulate(v[0])": "is out of range",
    "r = subtract.accumulate(v[0])": "is out of range",
    "r = negative.accumulate(a)": "has one operand",
    "r = divmod.accumulate(a)": "has two results",
    "r = bitwise_or.accumulate(a)": "does not take",
    **dict.fromkeys(["r = cumsum(a, 2)", "r = cumsum(a, -3)", "r = cumsum(v[2], 1)"], "is out of range"),
    **dict.fromkeys(["r = cumsum(a, (0, 1))", "r = cumsum(a, 0.5)"], "must be an integer"),
}
WRITES = [
    "r = a.copy()\nr[...] = cumsum(r, 0)",
    "r = v.copy()\nr[::-1] = r.cumsum()",
    "r = a * 2\nr1 = cumsum(r, 0)\nr2 = cumsum(r, 1)",
    "r = v.copy()\nfor i in range(3): r = cumsum(r)",
    "r = cumsum(v[:1])\nr[0] = 7\nr1 = v",
]


def eighths(seed, *shape):
    """Their sums are exact in any order."""
    return np.random.default_rng(seed).integers(-9, 10, shape) / 8


class Scans(ProgramTest):
    def test_forms_views_and_writes(self):
        inputs = {"a": eighths(1, 11, 6), "f": eighths(2, 5, 13).T, "v": eighths(3, 50), "t": eighths(4, 4, 9, 5)}
        lines = FORMS.strip().split("\n") + OTHERS.strip().split("\n")[: None if IS_NATIVE else 2]
        programs = [f"r = {form.strip()}" for line in lines for form in line.split(";")]
        for ranks in (1, 4, 7) if IS_NATIVE else (3,):
            self.assert_as_numpy(programs + WRITES, inputs, ranks)
        self.assert_refused_as_by_numpy(REFUSED, inputs)

    def test_every_dtype_widens_as_in_numpy(self):
        inputs = {f"x_{dtype}": (eighths(5, 40, 3) * 24).astype(np.int64).astype(dtype) for dtype in DTYPES}
        programs = [f"r = cumsum({name}, 0)\nr1 = cumsum({name}, 0, {name}.dtype)" for name in inputs]
        self.assert_as_numpy(programs, inputs, 3)

    def test_a_run_repeats_its_bits(self):
        inputs = {"x": np.random.default_rng(6).normal(size=30000)}
        first, second = (self.run_programs(["r = cumsum(x)"], inputs, 3)[0].values["r"] for _ in range(2))
        self.assertEqual(first.tobytes(), second.tobytes())
        np.testing.assert_allclose(first, np.cumsum(inputs["x"]), rtol=0, atol=1e-10)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
