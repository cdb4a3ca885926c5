"""The signatures and docstrings of the table's functions, which are made when they are asked for."""

from __future__ import annotations

import inspect
import keyword
from functools import reduce
from typing import Any

import numpy

# NumPy has no function of these names.
SUMMARIES = {
    "dot_general": "Contract two arrays. `axes` is ((a_contracted, b_contracted), (a_batch, b_batch)).",
    "erf": "The error function of each element.",
    "erfc": "One minus the error function of each element, which stays accurate where that is near 1.",
    "redistribute": "A copy whose axes are cut into so many parts each, where None is as many as suits the shape.",
    "relu": "The greater of each element and 0.",
    "linalg.solve_triangular": "Solve a @ x = b for a triangular matrix, as scipy.linalg.solve_triangular does.",
    "linalg.solve_tridiagonal": "Solve a tridiagonal system along an axis, for each line of `b`.",
    "linalg.truncated_svd": "The largest singular values and their vectors, by a randomized method.",
}
# The Array API standard gives these a `device`.
ON_DEVICE = """arange asarray astype empty empty_like eye full full_like linspace ones ones_like zeros zeros_like
fft.fftfreq fft.rfftfreq""".split()  # noqa: SIM905


class Default:
    """It stands for NumPy's default, which the table does not hold."""

    def __repr__(self) -> str:
        return "..."


def signature(function: Any) -> inspect.Signature:
    """Of a parameter's several names, the others follow as keywords."""
    kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    listed, others = [], []
    for position, words in enumerate(function._parameters):
        name, *synonyms = words.split("|")
        others += synonyms
        if name == "*":
            listed.append(inspect.Parameter("arguments", inspect.Parameter.VAR_POSITIONAL))
            kind = inspect.Parameter.KEYWORD_ONLY
        else:
            default = inspect.Parameter.empty if position < function._required else Default()
            listed.append(inspect.Parameter(name + "_" * keyword.iskeyword(name), kind, default=default))
    if function.__qualname__ in ON_DEVICE and "device" not in function._parameters:
        others.append("device")
    listed += [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=Default()) for name in others]
    return inspect.Signature(listed)


def summary(name: str) -> str:
    """The first paragraph of prose about NumPy's function or method of this name."""
    if name in SUMMARIES:
        return SUMMARIES[name]
    for owner in (numpy, numpy.ndarray, numpy.random):
        found = reduce(lambda parent, part: getattr(parent, part, None), name.split("."), owner)  # type: ignore[arg-type, return-value]
        if found is not None:
            paragraphs = inspect.cleandoc(found.__doc__ or "").split("\n\n")
            prose = (each for each in paragraphs if "(" not in each.split(" ")[0] and each.strip("-\n"))
            return f"{next(prose, '')}\n\nNumPy's manual describes the parameters."
    return ""


def docstring(function: Any) -> str:
    name = function.__qualname__
    return f"{name}{signature(function)}\n\n{summary(name)}\n\nWhat it communicates: {function._communicates}"
