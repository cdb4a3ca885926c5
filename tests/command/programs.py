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

# A sweep names the kinds of refusal that it expects. Each is NumPy's words for an error, and then Tessera's.
BAD_DTYPE = (r"ufunc '\w+' not supported|numpy boolean|<ufunc '(positive|sign)'>", "does not take (the dtype|a tensor)")
BAD_CAST = ("'same_kind'", "cannot cast its result")
NEGATIVE_POWER = ("negative integer powers", "negative integer powers")
OUT_OF_BOUNDS = ("OverflowError", r"overflow: the Python \w+ \S+ is out of bounds")
NOT_REAL = ("not 'complex'", "a Python complex cannot be converted")
READ_ONLY = ("is read-only", "the destination is read-only")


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
        return node


def by_numpy(program, inputs, rewriter=None):
    """In a program that imports NumPy, all the names of Python's built-ins keep their meaning. A `rewriter` changes the
    program's syntax tree first, which may then call it by that name."""
    pythons = vars(builtins) if IMPORT in program else PYTHON_NAMES
    scope = {name: value for name, value in vars(np).items() if name not in pythons and name[0] != "_"}
    scope |= {"np": np, "relu": lambda x: np.maximum(x, 0), "_copy": copy.copy, "rewriter": rewriter}
    scope |= {name: inputs[name].copy(order="K") for name in set(re.findall(r"\w+", program)) & set(inputs)}
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree = rewriter.visit(ast.parse(program)) if rewriter else ast.parse(program)
            exec(compile(ast.fix_missing_locations(ReadFirst().visit(tree)), "program", "exec"), scope)
            values = {name: np.asarray(scope[name]) for name in results_of(program)}
        except Exception as error:
            return Outcome({}, "", repr(error))
    return Outcome(values, printed.getvalue(), "")


class Perturber(ast.NodeTransformer):
    """Moves each float that an operator or a sum gives at random, by up to the tolerance of the size of its terms."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, function, is_sum, *operands):
        value = function(*operands)
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "fc":
            return value
        size = function(*map(abs, operands)) if is_sum else abs(value)
        real, imag = self.random.uniform(-1, 1, (2, *value.shape)) * size * TOLERANCE[value.dtype.name]
        return (value + (real + 1j * imag if value.dtype.kind == "c" else real)).astype(value.dtype)

    def call(self, function, is_sum, operands):
        return ast.Call(ast.Name("rewriter", ast.Load()), [function, ast.Constant(is_sum), *operands], [])

    def visit_BinOp(self, node):
        self.generic_visit(node)
        function = ast.parse("lambda a, b: a + b", mode="eval").body
        function.body.op = node.op
        return self.call(function, isinstance(node.op, ast.MatMult), [node.left, node.right])

    def visit_Call(self, node):
        self.generic_visit(node)
        return self.call(node.func, True, node.args) if getattr(node.func, "id", "") == "sum" else node


def rounding_floors(program, inputs, want, tries=4):
    """For each float result, how far rounding on the way may move each element. It is large only where terms cancel."""
    floats = {name: value for name, value in want.values.items() if value.dtype.kind in "fc"}
    runs = [by_numpy(program, inputs, Perturber(seed)).values for seed in range(tries) if floats]
    with np.errstate(all="ignore"):
        return {
            name: np.nan_to_num(np.max([abs(run[name] - value) for run in runs], axis=0), posinf=0)
            for name, value in floats.items()
        }


def read_outcome(stream, names, printed):
    values = []
    while stream.read(1) == b"=":
        dtype, *shape = stream.readline().decode().split()
        shape = [int(extent) for extent in shape]
        data = stream.read(math.prod(shape) * np.dtype(dtype).itemsize)
        values.append(np.frombuffer(data, dtype).reshape(shape))
    error = b"".join(iter(lambda: stream.read(1) or b"\0", b"\0")).decode()
    return Outcome(dict(zip(names, values, strict=not error)), printed, error)


def difference(got, want, floor=0):
    """How two arrays differ, or nothing. Floats may differ by a relative tolerance, the least subnormal and `floor`."""
    if (got.dtype.name, got.shape) != (want.dtype.name, want.shape):
        return f"got {got.dtype.name}{list(got.shape)}, want {want.dtype.name}{list(want.shape)}"
    same = got == want
    if want.dtype.kind in "fc":
        tolerance, floor = TOLERANCE[want.dtype.name], floor + float(np.finfo(want.dtype).smallest_subnormal)
        with np.errstate(all="ignore"):
            same = np.isclose(got.astype(complex), want.astype(complex), tolerance, floor, equal_nan=True)
    if np.all(same):
        return ""
    at = tuple(np.argwhere(~np.asarray(same))[0].tolist())
    return f"{np.size(same) - np.count_nonzero(same)} wrong; at {list(at)} got {got[at]}, want {want[at]}"


def disagreement(got, want, refusals=(), floors=None):
    """How Tessera's outcome differs from NumPy's, or nothing. Both must succeed, unless their errors have the words of
    one of the `refusals`."""
    if got.error or want.error:
        is_named = any(re.search(numpys, want.error) and re.search(ours, got.error) for numpys, ours in refusals)
        return "" if is_named else f"Tessera: {got.error or 'ran'}\nNumPy: {want.error or 'ran'}"
    if got.printed != want.printed:
        return f"printed\n{got.printed}instead of\n{want.printed}"
    floors = floors or {}
    found = {name: difference(got.values[name], value, floors.get(name, 0)) for name, value in want.values.items()}
    return "; ".join(f"{name}: {problem}" for name, problem in found.items() if problem)


class ProgramTest(CommandTest):
    def run_programs(self, programs, inputs=None, ranks=3, environment=None, wrapper=()):
        """An Outcome for each. Every program gets fresh copies of the inputs that it names. Each rank starts through
        the command `wrapper`."""
        inputs = inputs or {}
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
        with (self.folder / "programs").open("w", newline="") as records:
            for program in programs:
                words = [f"<{name}" for name in sorted(set(re.findall(r"\w+", program)) & set(inputs))]
                records.write(" ".join(words + [f">{name}" for name in results_of(program)]) + f"\n{program}\0")
        command = ["timeout", "280", *LAUNCHER, str(ranks), *wrapper, BIN / "run_programs", "programs", "results"]
        environment = {**os.environ, **(environment or {})}
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
        printed = run.stdout.decode().split("\f")
        self.assertEqual(run.returncode, 0, f"at or after {programs[len(printed) - 1 :][:1]}\n{run.stderr.decode()}")
        with (self.folder / "results").open("rb") as stream:
            return [read_outcome(stream, results_of(p), text) for p, text in zip(programs, printed[:-1], strict=True)]

    def assert_agreement(self, problems, ranks):
        wrong = [f"--- {program}\n{problem}" for program, problem in problems.items() if problem]
        if wrong:
            self.fail(f"{len(wrong)} of {len(problems)} differ on {ranks} ranks:\n" + "\n".join(wrong[:60]))

    def assert_as_numpy(self, programs, inputs=None, ranks=3, refusals=(), may_cancel=False):
        """Each program gives NumPy's results and prints its text, or both give one of the `refusals`. If terms
        `may_cancel`, the results have the floors of rounding_floors()."""
        inputs, problems = inputs or {}, {}
        for program, got in zip(programs, self.run_programs(programs, inputs, ranks), strict=True):
            want = by_numpy(program, inputs)
            floors = rounding_floors(program, inputs, want) if may_cancel else None
            if may_cancel and disagreement(got, want, refusals, floors):
                # Rounding decides an argmin of near ties, and a few tries may all decide it as NumPy did.
                floors = rounding_floors(program, inputs, want, tries=40)
            problems[program] = disagreement(got, want, refusals, floors)
        self.assert_agreement(problems, ranks)

    def assert_refused_as_by_numpy(self, words, inputs, ranks=3):
        """NumPy raises an error for each program that is a key of `words`, and Tessera's error has those words."""
        problems = {}
        for program, got in zip(words, self.run_programs(list(words), inputs, ranks), strict=True):
            refusal = (".", re.escape(words[program]))
            problems[program] = disagreement(got, by_numpy(program, inputs), [refusal]) if got.error else "Tessera: ran"
        self.assert_agreement(problems, ranks)
