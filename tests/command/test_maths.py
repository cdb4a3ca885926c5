"""Elementwise functions: a scalar gets the bits of an array's element, and results are right at the edges of range."""

import os
import unittest

import numpy as np
from programs import ProgramTest, by_numpy, require_numpy
from support import BIN, DTYPES, LAUNCHER, require_device

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
ISAS = [{"TESSERA_ISA": isa} for isa in ("baseline", "avx2", "avx512")] if IS_NATIVE else [{}]
FLOATS = ["float16", "float32", "float64"]
MATHS = ["exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "sqrt"]
INVERSES = ["arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"]
MATHS += ["sinh", "cosh", "exp2", "log2", "log10", "cbrt", *INVERSES]
OTHERS = ["abs", "sign", "square", "floor", "ceil", "rint", "relu", "isnan", "isfinite", "conj", "-", "~"]
PAIRED = [f"X {operator} Y" for operator in ("+", "-", "*", "/", "//", "%", "**", "<", "==", "&", "<<", ">>")]
PAIRED += ["arctan2(X, Y)", "maximum(X, Y)", "minimum(X, Y)"]
PAIRED += [f"{name}(X, Y)" for name in ("hypot", "logaddexp", "copysign", "nextafter", "fmod", "fmax")]
POWERS = ["X ** 2", "X ** 0.5", "X ** -1.0", "X ** 1.7", "1.7 ** X", "X ** 3", "X ** 6", "X ** -5.0"]


def operands(dtype, count, seed):
    real, imag = np.random.default_rng(seed).uniform(0.1, 9, (2, count))
    real[:3] = [2, 0.5, -1 if dtype[0] in "fc" else 0]
    imag[:3] = 0
    return (real + 1j * imag if dtype[0] == "c" else real).astype(dtype)[:: -1 if seed else 1]


class Scalars(ProgramTest):
    def check(self, forms, dtypes, count, environment, ranks=1):
        """Each form runs on arrays, on numbers that the host knows, and on 0-d tensors."""
        inputs = {f"{name}_{d}": operands(d, count, seed) for d in dtypes for seed, name in enumerate("yx")}
        programs = []
        for dtype in dtypes:
            python = {"f": "float", "c": "complex"}.get(dtype[0], "int")
            ways = [f"{dtype}({python}({{}}[i]))", "{}[i]"]
            for form in forms:
                is_function = form[0].isalpha() and form[-1] == ")"
                takes_python = is_function and dtype in ("int64", "float64", "complex128")
                text = f"r = {form.replace('X', f'x_{dtype}').replace('Y', f'y_{dtype}')}\n"
                for k, way in enumerate(ways + takes_python * [f"{python}({{}}[i])"]):
                    element = form.replace("X", way.format(f"x_{dtype}")).replace("Y", way.format(f"y_{dtype}"))
                    text += f"r{k} = zeros_like(r)\nfor i in range({count}): r{k}[i] = {element}\n"
                programs.append(text)
        programs = [program for program in programs if not by_numpy(program.split("\n")[0], inputs).error]
        for program, got in zip(programs, self.run_programs(programs, inputs, ranks, environment), strict=True):
            self.assertEqual(got.error, "")
            for name, value in got.values.items():
                self.assertEqual(value.tobytes(), got.values["r"].tobytes(), f"{name} with {environment} of\n{program}")

    def test_maths_functions(self):
        forms = [f"{name}(X)" for name in MATHS] + ["X ** Y", "arctan2(X, Y)", *POWERS]
        if not IS_NATIVE:  # each kernel is compiled
            self.check(["exp(X)", "tan(X)", "X ** Y", "X ** 0.5", "X ** 5"], ["float32", "float64"], 60, {})
            return
        for environment in ISAS:
            self.check(forms, [*FLOATS, "int8", "int64", "complex64", "complex128"], 100, environment)

    @unittest.skipUnless(IS_NATIVE, "a device would compile a thousand kernels")
    def test_all_other_functions(self):
        self.check([f"{name}(X)" for name in OTHERS] + PAIRED, DTYPES, 12, {}, ranks=2)

    @unittest.skipUnless(IS_NATIVE, "other devices always compile")
    def test_compiled_kernels(self):
        forms = ["sqrt(X * Y + X) / Y", "exp(X * Y - X)", "X ** 0.5 + X ** -1.0 + X ** 2 + X ** 5"]
        forms += ["hypot(X, Y) + trunc(X) * copysign(X, Y - 4) + fmin(X, Y)", "sinh(X) * Y + nextafter(X, Y)"]
        self.check(forms, ["float32", "float64"], 40, {"TESSERA_JIT": "always"})
        self.check(["abs(X + Y)", "X * Y + X"], ["float16", "complex64", "complex128"], 40, {"TESSERA_JIT": "always"})

    @unittest.skipUnless(IS_NATIVE, "other devices always compile")
    def test_compiling_changes_no_bit_of_a_nan(self):
        random = np.random.default_rng(0)
        special = [np.nan, -np.nan, np.inf, -np.inf, 0, 1.5, np.uint64(0x7FFC << 48).view(float)]
        forms = "r0 = X + -Y; r1 = -(X * Y); r2 = where(X == Y, X / Y, -X * Y) - X; r3 = sqrt(X - Y); r4 = abs(X * Y)"
        folds = "r0 = sum(X * Y, 0); r1 = prod(X + Y, 0); r2 = prod(Y - X, 1); r3 = max(-(X - Y), 1)"
        inputs, programs = {}, []
        for dtype in ["float16", "float32", "float64", "complex128"]:
            for name in "xy":
                parts = random.choice(special, (3, 70, 2))
                inputs[f"{name}_{dtype}"] = (
                    parts.view(dtype)[..., 0] if dtype[0] == "c" else parts[..., 0].astype(dtype)
                )
            for text in [forms, folds] if dtype == "float64" else [forms]:
                programs.append(text.replace("X", f"x_{dtype}").replace("Y", f"y_{dtype}"))
        wanted = self.run_programs(programs, inputs, 1, {"TESSERA_JIT": "always"})
        for isa in ISAS:
            outcomes = self.run_programs(programs, inputs, 1, {"TESSERA_JIT": "0"} | isa)
            for program, want, got in zip(programs, wanted, outcomes, strict=True):
                self.assertEqual((want.error, got.error), ("", ""))
                for name, value in want.values.items():
                    self.assertTrue(got.values[name].tobytes() == value.tobytes(), f"{name} with {isa} of {program}")

    def test_a_whole_power_depends_on_its_value_alone(self):
        inputs = {f"x_{dtype}": operands(dtype, 100, 1) for dtype in FLOATS}
        inputs |= {f"n_{dtype}": np.arange(-7, 8).astype(dtype) for dtype in FLOATS}
        programs = [
            f"x = x_{dtype}; n = n_{dtype}; r = x ** n[:, None]; r0 = r * 0; r1 = r * 0; r2 = r * 0\n"
            "for i in range(15): r0[i] = x ** (i - 7); r1[i] = x ** n[i]; r2[i] = (x[:, None] ** n)[:, i]"
            for dtype in FLOATS
        ]
        for dtype, got in zip(FLOATS, self.run_programs(programs, inputs, 2), strict=True):
            self.assertEqual(got.error, "")
            for name in ("r0", "r1", "r2"):
                self.assertEqual(got.values[name].tobytes(), got.values["r"].tobytes(), f"{name} of {dtype}")
            x = inputs[f"x_{dtype}"].astype(np.promote_types(dtype, "float32"))
            self.assertEqual(got.values["r"][7 + 3].tobytes(), (x * x * x).astype(dtype).tobytes())

    def test_the_size_of_a_complex_number_neither_overflows_nor_underflows(self):
        for dtype, places in (("complex64", [-120, -60, 0, 60, 125]), ("complex128", [-1020, -500, 0, 500, 1021])):
            scales = 2.0 ** np.array(places)
            z = np.array([*(3 - 4j) * scales, complex(np.nan, -np.inf), complex(np.inf, np.nan), 0], dtype)
            (got,) = self.run_programs(["r = abs(z)"], {"z": z})
            self.assertEqual(got.values["r"].tolist(), [*5 * scales, np.inf, np.inf, 0])

    @unittest.skipUnless(IS_NATIVE, "it is about the CPU's instruction sets")
    def test_ranks_with_unlike_maths_take_the_same_path(self):
        """The extent of a tensor depends on the last bits of sin."""
        program = "r = 0\nfor i in range(200): r += int(sin(i + 0.1) * 2**53) % 2\nprint(sum(ones(r)) == r)"
        (self.folder / "p.tsr").write_text(program)
        command = [BIN / "tessera", "eval", "--threads", 1, "p.tsr"]
        result = self.launch([*LAUNCHER, 1, *command, ":", "-n", 1, "env", "TESSERA_ISA=baseline", *command])
        self.assertEqual(result.stdout, "True\n")


def edges(dtype, dense):
    """Where functions overflow, underflow or change method. If `dense`, with neighbours at all distances."""
    limits = np.finfo(dtype)
    ends = np.array([limits.max, limits.tiny, limits.smallest_subnormal], "float64")
    logs = abs(np.log(ends))
    points = np.array(
        [*ends, *np.sqrt(ends), *logs, logs[0] + 0.3, logs[0] / 2, 2 * logs[0] + 5, limits.eps, 0.5, 1, 2, 3]
    )
    distances = 2.0 ** -np.arange(1, limits.nmant + 1)
    with np.errstate(over="ignore"):
        points = np.outer(points, 1 + np.array([0, *distances, *-distances] if dense else [0])).astype(dtype)
    points = np.array([*points.flat, 0, np.inf, np.nan], dtype)
    return np.concatenate([points, -points])


@unittest.skipUnless(IS_NATIVE, "other devices have their vendor's functions")
class Edges(ProgramTest):
    def assert_near(self, got, want, units, what):
        """Within so many units of the last place of the larger part, and with the same infinities and NaNs."""
        self.assertEqual(got.dtype, want.dtype, what)
        limits = np.finfo(want.dtype)
        got, want = (np.array([x.real, x.imag], np.longdouble) for x in (got, want))
        size = np.where(np.isfinite(want), abs(want), 0).max(axis=0)
        with np.errstate(invalid="ignore"):
            near = abs(got - want) <= units * limits.eps * size + limits.smallest_subnormal
        wrong = ~(near | (got == want) | np.isnan(got) & np.isnan(want))
        self.assertFalse(wrong.any(), f"{what}: got {got[wrong][:3]}, want {want[wrong][:3]}")

    def test_real_functions(self):
        inputs = {f"{name}_{d}": edges(d, name == "x") for d in FLOATS for name in "xy"}
        forms = [f"{name}(x_D)" for name in MATHS] + ["x_D[:, None] ** y_D", "y_D ** x_D[:, None]"]
        forms += ["arctan2(x_D[:, None], y_D)", "x_D[:, None] // y_D", "x_D[:, None] % y_D"]
        forms += [f"{name}(x_D[:, None], y_D)" for name in ("hypot", "copysign", "fmod")]
        programs = ["r = " + form.replace("D", dtype) for form in forms for dtype in FLOATS]
        wanted = [by_numpy(program, inputs).values["r"] for program in programs]
        for environment in ISAS:
            outcomes = self.run_programs(programs, inputs, 2, environment)
            for program, outcome, want in zip(programs, outcomes, wanted, strict=True):
                got, what = outcome.values["r"], f"{program} with {environment}"
                self.assert_near(got, want, 4, what)
                self.assert_same(np.signbit(got[~np.isnan(want)]), np.signbit(want[~np.isnan(want)]), what)

    def test_complex_functions(self):
        inputs = {}
        for dtype in ("complex64", "complex128"):
            parts = edges(np.finfo(dtype).dtype, dense=False)
            parts = parts[np.isfinite(parts)]
            inputs[f"z_{dtype}"] = (parts[:, None] + 1j * parts).astype(dtype).ravel()
        forms = [f"{name}(Z)" for name in ("abs", "exp", "expm1", "log", "sin", "cos", "tan", "tanh", "sqrt")]
        forms += ["Z[:, None] / Z[::37]", "Z ** 0.5", *(f"{name}(Z)" for name in ("sinh", "cosh", "log2", *INVERSES))]
        programs = ["r = " + form.replace("Z", name) for form in forms for name in inputs]
        for program, got in zip(programs, self.run_programs(programs, inputs), strict=True):
            self.assert_near(got.values["r"], by_numpy(program, inputs).values["r"], 16, program)

    def test_complex_functions_on_branch_cuts_and_at_infinity(self):
        """Zeros have NumPy's signs too, unless the other part is a NaN, where the standards leave signs open."""
        parts = [0.0, -0.0, 0.5, 1, -1, 2, -2, np.inf, -np.inf, np.nan]
        inputs = {"z": np.array([complex(x, y) for x in parts for y in parts])}
        programs = [f"r = {name}(z)" for name in INVERSES]
        for program, outcome in zip(programs, self.run_programs(programs, inputs), strict=True):
            got, want = outcome.values["r"], by_numpy(program, inputs).values["r"]
            is_open = np.isnan(inputs["z"])
            for part in (np.real, np.imag):
                self.assert_near(abs(part(got)), abs(part(want)), 8, program)
                self.assert_same(np.signbit(part(got))[~is_open], np.signbit(part(want))[~is_open], program)

    def test_neighbours_are_exact(self):
        inputs = {f"x_{dtype}": edges(dtype, dense=False) for dtype in FLOATS}
        programs = [f"r = nextafter({name}[:, None], {name})" for name in inputs]
        for environment in ISAS:
            for program, got in zip(programs, self.run_programs(programs, inputs, 1, environment), strict=True):
                self.assert_same(got.values["r"], by_numpy(program, inputs).values["r"], program)

    def test_the_sign_of_a_complex_number_whose_size_overflows(self):
        (got,) = self.run_programs(["r = sign(array([1.2e308 - 1.6e308j]))"])
        self.assert_near(got.values["r"], np.array([0.6 - 0.8j]), 2, "sign")


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
