"""The package's type stubs are what the function table says. With --write, this writes them."""

import inspect
import sys
import unittest
from pathlib import Path

import numpy
import tessera
from tessera import _core, _draws, _dtypes, _methods, _random

FOLDER = Path(__file__).parents[2] / "dist/python/tessera"
HEADER = """# tests/python/test_stubs.py --write makes this file from the function table.
# ruff: noqa
# fmt: off
import builtins
from typing import Any

from ._core import ndarray
"""
# Any other function gives an array.
RESULTS = {
    "None": "at copyto fill fill_diagonal place put put_along_axis putmask shuffle a.partition a.sort",
    "builtins.bool": """allclose array_equal array_equiv can_cast iscomplexobj isdtype isrealobj may_share_memory
        shares_memory""",
    "int": "ndim size",
    "tuple[int, ...]": "broadcast_shapes shape",
    "list[ndarray]": "array_split dsplit hsplit split vsplit",
    "tuple[ndarray, ...]": """broadcast_arrays diag_indices diag_indices_from histogram histogram2d ix_ meshgrid nonzero
        tril_indices tril_indices_from triu_indices triu_indices_from unravel_index unstack""",
    # These depend on their arguments, or are named tuples.
    "Any": """atleast_1d atleast_2d atleast_3d average choice divmod eig eigh exponential frexp gradient indices
        intersect1d item laplace linspace lognormal lstsq modf normal qr rand randint randn random random_sample
        result_type slogdet standard_exponential standard_normal svd truncated_svd uniform unique unique_all
        unique_counts unique_inverse where""",
}
RESULT_OF = {name: result for result, names in RESULTS.items() for name in names.split()}
ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"


class Text(str):
    def __repr__(self):
        return str(self)


def definition(name, function, is_method=False):
    parameters = [each.replace(annotation=Text("Any")) for each in inspect.signature(function).parameters.values()]
    if is_method:
        parameters[0] = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    if is_method and name in ("reshape", "transpose", "item"):
        keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters[2:]]
        parameters[1:] = [
            parameters[1].replace(kind=inspect.Parameter.VAR_POSITIONAL, default=inspect._empty),
            *keywords,
        ]
    result = RESULT_OF.get(f"a.{name}" if is_method else name, RESULT_OF.get(name, "ndarray"))
    return f"{'    ' * is_method}def {name}{inspect.Signature(parameters)} -> {result}: ..."


def rows_of(owner):
    return sorted((name, each) for name, each in vars(owner).items() if isinstance(each, _core.function))


def methods_of(owner):
    rows = ((name.rpartition(".")[2], row) for name, _, row, *_ in _core.functions() if name.startswith(f"{owner}."))
    ours = {"ufunc": lambda name: getattr(tessera.add, name).func}
    find = ours.get(owner, lambda name: getattr(tessera.random.Generator, name).__wrapped__)
    return [definition(name, find(name), is_method=True) for name in sorted(dict(rows)) if name not in _random.WRAPPED]


def names_stub():
    lines = ["from . import fft as fft, linalg as linalg, random as random", "lib: Any"]
    taken = [*tessera._FROM_NUMPY.split(), *_dtypes.NAMES, *_dtypes.ALIASES, *_dtypes.ABSTRACT_TYPES]
    lines += [f"from numpy import {name} as {name}" for name in sorted(taken)]
    lines += ["", "class _Ufunc:", "    nin: int", "    nout: int", *methods_of("ufunc")]
    kinds = {}
    for name, function in rows_of(tessera):
        if not hasattr(function, "nin"):
            lines.append(definition(name, function))
            continue
        kind = f"_Ufunc{function.nin}To{function.nout}"
        kinds[kind] = definition(name, function).replace(f"def {name}(", "    def __call__(self, ")
        lines.append(f"{name}: {kind}")
    lines += [f"class {kind}(_Ufunc):\n{call}" for kind, call in sorted(kinds.items())]
    subscripted = (name for name, each in vars(tessera).items() if isinstance(each, tessera._table.Subscripted))
    return lines + [f"{name}: Any" for name in sorted(subscripted)]


def members_stub():
    lines = ["class Members:", *(definition(name, row, is_method=True) for name, row in rows_of(_core.operand))]
    for name, member in sorted(vars(_core.operand).items()):
        if isinstance(member, property) and name not in vars(_methods.Methods):
            lines.append(f"    {name}: ndarray")
    binary = [side + name for name in ARITHMETIC.split() for side in ("", "r", "i")] + ["lt", "le", "gt", "ge"]
    lines += [f"    def __{name}__(self, other: Any, /) -> ndarray: ..." for name in binary]
    return lines + [f"    def __{name}__(self) -> ndarray: ..." for name in ("neg", "pos", "abs", "invert")]


def module_stub(module):
    return [definition(name, function) for name, function in rows_of(module)]


def stubs():
    generator = ["class Generator(Draws):", "    _state: object", *methods_of("Generator")]
    made_in_python = [
        "from ._draws import Draws",
        "from ._random import RandomState as RandomState",
        "_own_stream: Draws",
        *(f"{name} = _own_stream.{name}" for name in sorted(vars(_draws.Draws)) if not name.startswith("_")),
        "def default_rng(seed: Any = ...) -> Generator: ...",
        "def seed(seed: Any = ...) -> None: ...",
    ]
    files = {
        "_names": names_stub(),
        "_members": members_stub(),
        "fft": module_stub(tessera.fft),
        "linalg": ["from numpy.linalg import LinAlgError as LinAlgError", *module_stub(tessera.linalg)],
        "random": [*made_in_python, *generator, *module_stub(tessera.random)],
    }
    return {FOLDER / f"{name}.pyi": "\n".join([HEADER, *lines, ""]) for name, lines in files.items()}


class Stubs(unittest.TestCase):
    def test_they_are_current(self):
        for path, text in stubs().items():
            self.assertEqual(path.read_text(), text, f"run {Path(__file__).name} --write")

    def test_every_function_says_what_it_does(self):
        for module in (tessera, tessera.fft, tessera.linalg, tessera.random, _core.operand):
            for name, function in rows_of(module):
                signature, summary, *_, sends = function.__doc__.split("\n\n")
                self.assertIn(f"{name}(", signature)
                self.assertTrue(summary and sends.startswith("What it communicates: "), name)
        self.assertIn(tessera.sum.__doc__.split("\n\n")[1], numpy.sum.__doc__)


if __name__ == "__main__":
    if sys.argv[1:] == ["--write"]:
        for path, text in stubs().items():
            path.write_text(text)
    else:
        unittest.main()
