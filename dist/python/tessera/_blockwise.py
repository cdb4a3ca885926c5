"""Elementwise functions that only the host has, such as SciPy's. Each rank applies them to its own block."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import update_wrapper
from typing import Any

import numpy

from . import _dtypes
from ._core import ndarray
from ._embedding import local_block


def spread(array: ndarray) -> Any:
    """A copy whose layout follows from its shape alone."""
    return sys.modules["tessera"].redistribute(array, [None] * array.ndim)


def apply_to_blocks(function: Callable[..., Any], operands: Sequence[Any], dtypes: Sequence[Any]) -> Any:
    """`function` takes NumPy's arrays and Python's numbers, and gives one result for each of `dtypes`."""
    package = sys.modules["tessera"]
    with next((each.device for each in operands if isinstance(each, ndarray)), None) or package.context():
        shape = package.broadcast_shapes(*map(package.shape, operands))
        given = [
            each if type(each) in (int, float, complex) else local_block(spread(package.broadcast_to(each, shape)))
            for each in operands
        ]
        results = [spread(package.empty(shape, _dtypes.supported(dtype))) for dtype in dtypes]
        library = importlib.import_module("cupy") if package.context().kind == "cuda" else numpy
    parts = function(*(each.get() if hasattr(each, "get") else each for each in given))
    for result, part in zip(results, parts if len(results) > 1 else [parts], strict=True):
        local_block(result)[...] = library.asarray(part)
    # Work on the copies can wait and fuse, as that on lent memory cannot.
    copies = tuple(result.copy() if shape else result[()] for result in results)
    return copies if len(copies) > 1 else copies[0]


def apply_ufunc(ufunc: numpy.ufunc, *operands: Any) -> Any:
    package = sys.modules["tessera"]
    kinds = [type(each) if type(each) in (int, float, complex) else package.asarray(each).dtype for each in operands]
    dtypes = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))
    return apply_to_blocks(ufunc, operands, dtypes[ufunc.nin :])


class vectorize:
    """Apply a Python function to each element. A rank calls it for its own elements, so it must not use Tessera.

    Without `otypes`, the dtypes are those of its result for the first element, which all ranks compute.
    """

    def __init__(self, pyfunc: Callable[..., Any], otypes: str | Sequence[Any] | None = None) -> None:
        update_wrapper(self, pyfunc)
        self.pyfunc, self.otypes = pyfunc, otypes

    def __call__(self, *operands: Any) -> Any:
        package = sys.modules["tessera"]
        otypes = self.otypes
        if otypes is None:
            if not all(map(package.size, operands)):
                raise ValueError("vectorize needs otypes for operands that have no elements")
            first = self.pyfunc(*(numpy.asarray(package.asarray(each).flat[0])[()] for each in operands))
            otypes = [numpy.asarray(each).dtype for each in (first if isinstance(first, tuple) else [first])]
        dtypes = [numpy.dtype(each) for each in otypes]
        return apply_to_blocks(numpy.vectorize(self.pyfunc, dtypes), operands, dtypes)
