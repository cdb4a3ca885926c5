"""Running many programs in one launch, and comparing each with what NumPy 2 makes of the same text."""

import ast
import builtins
import contextlib
import copy
import io
import math
import os
import re
import subprocess
import warnings
from dataclasses import dataclass

import numpy as np
from support import BIN, LAUNCHER, CommandTest, skip_all

RESULT = re.compile(r"\br\d*\b")
TOLERANCE = {"float16": 2e-3, "float32": 1e-5, "complex64": 1e-5, "float64": 1e-12, "complex128": 1e-12}
IMPORT = "import numpy as np\n"
PYTHON_NAMES = ("int", "float", "complex", "range", "len", "print")


@dataclass
class Outcome:
    values: dict
    printed: str
    error: str


def require_numpy():
    if np.lib.NumpyVersion(np.__version__) < "2.3.0":
        skip_all(f"the language follows NumPy 2.3 or later, and this is {np.__version__}")


def results_of(program):
    """A program's results are its variables r, r0, r1 and so on."""
    return sorted(set(RESULT.findall(program)))


class ReadFirst(ast.NodeTransformer):
    """Copies the right side of `x[...] = y`. NumPy omits that for 1-D views whose steps differ, and so reads values
    that it has just written."""

    def visit_Assign(self, node):
        if isinstance(node.targets[0], ast.Subscript):
            node.value = ast.Call(ast.Name("_copy", ast.Load()), [node.value], [])
        return ast.fix_missing_locations(node)


def by_numpy(program, inputs):
    """In a program that imports NumPy, all the names of Python's built-ins keep their meaning."""
    pythons = vars(builtins) if IMPORT in program else PYTHON_NAMES
    scope = {name: value for name, value in vars(np).items() if name not in pythons and name[0] != "_"}
    scope |= {"np": np, "relu": lambda x: np.maximum(x, 0), "_copy": copy.copy}
    scope |= {name: inputs[name].copy(order="K") for name in set(re.findall(r"\w+", program)) & set(inputs)}
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            exec(compile(ReadFirst().visit(ast.parse(program)), "program", "exec"), scope)
            values = {name: np.asarray(scope[name]) for name in results_of(program)}
        except Exception as error:
            return Outcome({}, "", repr(error))
    return Outcome(values, printed.getvalue(), "")


def read_outcome(stream, names, printed):
    values = []
    while stream.read(1) == b"=":
        dtype, *shape = stream.readline().decode().split()
        shape = [int(extent) for extent in shape]
        data = stream.read(math.prod(shape) * np.dtype(dtype).itemsize)
        values.append(np.frombuffer(data, dtype).reshape(shape))
    error = b"".join(iter(lambda: stream.read(1) or b"\0", b"\0")).decode()
    return Outcome(dict(zip(names, values, strict=not error)), printed, error)


def difference(got, want):
    """How two arrays differ, or nothing. Floats may differ by rounding."""
    if (got.dtype.name, got.shape) != (want.dtype.name, want.shape):
        return f"got {got.dtype.name}{list(got.shape)}, want {want.dtype.name}{list(want.shape)}"
    same = got == want
    if want.dtype.kind in "fc":
        tolerance = TOLERANCE[want.dtype.name]
        with np.errstate(all="ignore"):
            same = np.isclose(got.astype(complex), want.astype(complex), tolerance, tolerance, equal_nan=True)
    if np.all(same):
        return ""
    at = tuple(np.argwhere(~np.asarray(same))[0].tolist())
    return f"{np.size(same) - np.count_nonzero(same)} wrong; at {list(at)} got {got[at]}, want {want[at]}"


def disagreement(got, want):
    if got.error or want.error:
        return "" if got.error and want.error else f"Tessera: {got.error or 'ran'}\nNumPy: {want.error or 'ran'}"
    if got.printed != want.printed:
        return f"printed\n{got.printed}instead of\n{want.printed}"
    found = {name: difference(got.values[name], value) for name, value in want.values.items()}
    return "; ".join(f"{name}: {problem}" for name, problem in found.items() if problem)


class ProgramTest(CommandTest):
    def run_programs(self, programs, inputs=None, ranks=3, environment=None):
        """An Outcome for each. Every program gets fresh copies of the inputs that it names."""
        inputs = inputs or {}
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
        with (self.folder / "programs").open("w", newline="") as records:
            for program in programs:
                words = [f"<{name}" for name in sorted(set(re.findall(r"\w+", program)) & set(inputs))]
                records.write(" ".join(words + [f">{name}" for name in results_of(program)]) + f"\n{program}\0")
        command = ["timeout", "280", *LAUNCHER, str(ranks), BIN / "run_programs", "programs", "results"]
        environment = {**os.environ, **(environment or {})}
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
        printed = run.stdout.decode().split("\f")
        self.assertEqual(run.returncode, 0, f"at or after {programs[len(printed) - 1 :][:1]}\n{run.stderr.decode()}")
        with (self.folder / "results").open("rb") as stream:
            return [read_outcome(stream, results_of(p), text) for p, text in zip(programs, printed[:-1], strict=True)]

    def assert_as_numpy(self, programs, inputs=None, ranks=3):
        """Each program gives NumPy's results and prints its text, or is refused where NumPy raises an error."""
        outcomes = self.run_programs(programs, inputs, ranks)
        found = {p: disagreement(got, by_numpy(p, inputs or {})) for p, got in zip(programs, outcomes, strict=True)}
        wrong = [f"--- {program}\n{problem}" for program, problem in found.items() if problem]
        if wrong:
            self.fail(f"{len(wrong)} of {len(programs)} differ on {ranks} ranks:\n" + "\n".join(wrong[:60]))
        return outcomes
