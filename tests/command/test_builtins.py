"""Names that are both Python's built-ins and NumPy's functions, against Python with NumPy."""

import itertools
import unittest

import numpy as np
from programs import IMPORT, ProgramTest, by_numpy, disagreement, require_numpy
from support import DTYPES, sample

INPUTS = {
    "a": sample((3, 4), "float64").round(),
    "b": sample((3, 4), "int8"),
    "v": np.array([2.0, -3, 1]),
    "s": np.array(2.0),
    "late_nan": np.array([1, 2, 3, 0, np.nan]),
    "first_nan": np.array([np.nan, 1, np.nan]),
    "empty": np.zeros(0),
    **{f"x_{dtype}": sample((7,), dtype) for dtype in DTYPES},
}
SINGLES = ["0", "-1", "2", "2.0", "-0.0", "nan", "True", "2**63 + 1", "int8(2)", "uint64(3)", "float32(0.1)", "0.1"]
SINGLES += ["v.min()", "v[0]", "s", "late_nan.max()", "x_int8[0]", "complex64(2 + 1j)"]
FOLDS = ["sum", "max", "min", "any", "all"]
REFUSALS = [
    ("empty", "the sequence is empty|of no elements has no value"),
    ("not supported between instances of 'int' and 'complex'", "does not take a Python complex"),
]


def revealing(call):
    """A program that shows the value, the sign of a zero, and whether the type is Python's."""
    return f"r = {call}\nprint(r)\nr1 = ones(1, float16) * r\nr2 = r + True"


class Builtins(ProgramTest):
    def assert_as_python(self, programs, prefix, ranks=3):
        outcomes = self.run_programs([prefix + program for program in programs], INPUTS, ranks)
        for program, got in zip(programs, outcomes, strict=True):
            self.assertEqual(disagreement(got, by_numpy(IMPORT + program, INPUTS), REFUSALS), "", program)

    def assert_ambiguous(self, calls, prefix):
        programs = [f"{prefix}r = {call}" for call in calls]
        for call, got in zip(calls, self.run_programs(programs, INPUTS), strict=True):
            self.assertRegex(got.error, rf"Python's \w+ and NumPy's differ.*; write np\.{call[:3]}.*, or ", call)

    def test_max_and_min_of_several_numbers_are_pythons(self):
        arguments = [", ".join(pair) for pair in itertools.product(SINGLES, repeat=2)]
        arguments += [", ".join(triple) for triple in itertools.permutations(["1", "nan", "v[0]", "2.0"], 3)]
        arguments += ["1, 5, 2, 9, 3, 4, 8, 7", "a.shape", "[1, 2.5]", "(3, 2.5)", "[v.min(), 0]", "[1, nan]", "[]"]
        arguments += ["1j, 2", "[7]"]
        programs = [revealing(f"{name}({text})") for name in ("max", "min") for text in arguments]
        programs += ["r = s; y = max(r, 1); y += 1", "f = max; r = f(-1, 0)", "max = np.max; r = max(-1, 0)"]
        programs += ["r = zeros(3)\nfor i in range(3): r[i] = v[max(i - 1, 0)] - v[min(i + 1, 2)]"]
        self.assert_as_python(programs, "")
        self.assert_as_python(programs[::7], IMPORT, ranks=1)

    def test_without_the_import_folds_are_numpys(self):
        arguments = ["a", "b", "a, 1", "b, axis=0", "s", "3", "late_nan", "x_int8", "[a, a], axis=0", "s, axis=0"]
        arguments += ["v[:1], 0"]
        calls = [f"{name}({text})" for name in FOLDS for text in arguments]
        calls += ["sum(a.shape)", "sum([[1, 2], [3, 4]], 1)", "sum([v.max(), s, 1])", "sum([1, 2], 0)", "any([0, s])"]
        calls += ["abs(-2.0)", "bool(v)", "np.max(-1, 0)", "np.sum([a, a])", "np.min([1, nan])", "v.min().max(0)"]
        self.assert_as_numpy([revealing(call) for call in calls], INPUTS)

    def test_lists_of_tensors_are_refused(self):
        calls = [f"{name}({text})" for name in FOLDS for text in ("[a, a]", "(v, 1)", "[v[:1], v[1:2]]")]
        calls += [
            "max(a, a)",
            "min(0, v)",
            "max(v, 0.5)",
            "max(a, b[0, :1])",
            "max(a.shape, (0,))",
            "min([[1, 2], [0, 3]])",
        ]
        calls += ["sum([a, a], 1)", "sum([1, 2], -1)", "sum([x_int8[0], x_int8[1]])", "sum([x_float32[0], 0.1])"]
        calls += ["sum([2**62, 2**62])", "sum([2**63, 1])"]
        for prefix in ("", IMPORT):
            self.assert_ambiguous(calls if not prefix else calls[:-4], prefix)

    def test_with_the_import_results_are_pythons(self):
        calls = [f"{name}(x_{dtype})" for name in FOLDS[1:] for dtype in DTYPES]
        calls += [f"sum(x_{dtype})" for dtype in ("bool", "int64", "uint64", "float32", "float64", "complex128")]
        calls += [f"{name}({text})" for name in FOLDS for text in ("first_nan", "a.shape", "[]", "[0, s]", "[0.5, 0]")]
        calls += [
            "sum(v, 0)",
            "sum([2**62, 2**62])",
            "sum([int8(100), int8(100)])",
            "any(empty)",
            "all(empty)",
            "max(empty)",
        ]
        calls += [f"{name}({text})" for name in ("abs", "bool") for text in [*SINGLES, "3 - 4j", "1j * s", "v[:1]"]]
        calls += ["bool([0])", "bool(())", "ones(2, bool)", "int(s)", "float(x_float32[0])", "complex(s)", "abs(a)"]
        programs = [revealing(call).replace("print(r)", "") for call in calls]
        self.assert_as_python([*programs, "r = ~any(v)", "r = abs(-(2**63))"], IMPORT)

    def test_with_the_import_what_would_differ_is_refused(self):
        calls = [f"{name}({text})" for name in FOLDS for text in ("a", "v, -1", "a, 1", "a, axis=0", "s")]
        calls += [f"{name}(v, 0)" for name in FOLDS[1:]]
        calls += [f"sum(x_{dtype})" for dtype in ("int8", "uint8", "int32", "float16")]
        self.assert_ambiguous([*calls, "sum(empty)", "max(late_nan)", "min(late_nan)", "bool(v)"], IMPORT)

    def test_with_the_import_round_pow_and_divmod_are_pythons(self):
        calls = [f"round({text})" for text in ("2.5", "-3.5", "7", "True", "v[0]", "float32(1.5)", "x_int8[0]", "1e18")]
        calls += [f"round({text})" for text in ("2.675, 2", "0.5, 0", "7, 1", "v.max() / 3, 2", "inf, 1", "2.5, None")]
        calls += ["pow(2, -1)", "pow(3, 39)", "pow(v, 2)", "divmod(-7, 2)[0]", "divmod(7.5, 2)[1]", "divmod(v, 2)[1]"]
        self.assert_as_python([revealing(call) for call in calls], IMPORT)
        self.assert_ambiguous(["round(v)", "round(25, -1)", "pow(2, 3, 5)"], IMPORT)

    def test_eulers_number_needs_its_prefix(self):
        (outcome,) = self.run_programs(["r = np.e + e"])
        self.assertRegex(outcome.error, "^<program>:1:12: .*'e' is not defined")

    def test_the_import_counts_wherever_it_stands(self):
        (outcome,) = self.run_programs(["r = sum(a)\n" + IMPORT], INPUTS)
        self.assertRegex(outcome.error, "^<program>:1:5: .*differ")


if __name__ == "__main__":
    require_numpy()
    unittest.main()
