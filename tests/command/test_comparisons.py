"""The comparisons that the other suites rely on must reject wrong values and wrong errors."""

import unittest
from unittest import mock

import numpy as np
from programs import (
    BAD_DTYPE,
    TOLERANCE,
    Outcome,
    ProgramTest,
    by_numpy,
    difference,
    disagreement,
    require_numpy,
    rounding_floors,
)

RAN = Outcome({"r": np.array(1.0)}, "", "")


def failed(words):
    return Outcome({}, "", words)


class Values(unittest.TestCase):
    def test_small_values_must_match_as_closely_as_large_ones(self):
        for dtype, tolerance in TOLERANCE.items():
            small = np.array([tolerance / 4], dtype)
            self.assertFalse(difference(np.nextafter(small.real, 1).astype(dtype), small), dtype)
            for wrong in (0 * small, -small, small * (1 + 4 * tolerance)):
                self.assertTrue(difference(wrong, small), dtype)
            self.assertTrue(difference(small, 0 * small), dtype)
        self.assertTrue(difference(np.array(1e-20 - 1e-20j), np.array(1e-20 + 1e-20j)))

    def test_special_values_and_integers_match_only_themselves(self):
        values = np.array([1, np.inf, -np.inf, np.nan])
        for got, want in np.ndindex(4, 4):
            self.assertEqual(not difference(values[got], values[want]), got == want)
        self.assertTrue(difference(np.array(2**62 + 1), np.array(2**62)))

    def test_a_floor_follows_the_terms_of_its_own_element(self):
        inputs = {"x": np.array([[1e6, -1e6], [1e-9, 2e-9]], "float32")}
        for program in ("r = sum(x, 1)", "r = x @ ones(2, float32)", "r = x[:, 0] * 1 + x[:, 1]"):
            want = by_numpy(program, inputs)
            floors = rounding_floors(program, inputs, want)
            for values, is_right in [([0.125, 3e-9], True), ([100, 3e-9], False), ([0, 3.001e-9], False)]:
                got = Outcome({"r": np.array(values, "float32")}, "", "")
                self.assertEqual(not disagreement(got, want, floors=floors), is_right, (program, values))


class Errors(ProgramTest):
    def test_two_errors_agree_only_as_a_named_refusal(self):
        ours, numpys = failed("floor does not take the dtype complex64"), failed("ufunc 'floor' not supported")
        self.assertFalse(disagreement(ours, numpys, [BAD_DTYPE]))
        self.assertTrue(disagreement(ours, numpys))
        for got, want in [(failed("out of memory"), numpys), (ours, failed("NameError")), (ours, RAN), (RAN, numpys)]:
            self.assertTrue(disagreement(got, want, [BAD_DTYPE]))

    def test_a_program_that_must_be_refused_must_fail_on_both_sides_with_its_words(self):
        def check(program, got):
            with mock.patch.object(self, "run_programs", return_value=[got]):
                self.assert_refused_as_by_numpy({program: "by zero"}, {})

        check("r = 1 / 0", failed("division by zero"))
        for case in [("r = 1 / 0", failed("syntax error")), ("r = 1.0", RAN), ("r = 1.0", failed("by zero"))]:
            self.assertRaises(AssertionError, check, *case)


if __name__ == "__main__":
    require_numpy()
    unittest.main()
