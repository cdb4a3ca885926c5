"""Elementwise functions that only the host has, such as SciPy's. Each rank applies them to its own block."""

from __future__ import annotations

import builtins
import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import update_wrapper
from typing import Any

import numpy

from . import _dtypes
from ._context import Context, context
from ._core import ndarray, operand
from ._embedding import local_block
from ._errors import RanksDifferError


def context_of(values: Sequence[Any]) -> Context:
    """That of the first array, or else the current one."""
    return next((each.device for each in values if isinstance(each, operand)), None) or context()


@contextmanager
def failing_together(ranks: Context) -> Iterator[None]:
    """If a `with` block raises on any rank, all raise the nearest built-in type of exception. Collective."""
    if ranks.ranks == 1:
        yield
        return
    own, failure = None, None
    try:
        yield
    except RanksDifferError:
        raise
    except Exception as error:
        kinds = (
            kind for kind in type(error).__mro__ if kind.__module__ == "builtins" and "Unicode" not in kind.__name__
        )
        own, failure = error, f"<{next(kinds).__name__}>{error}".replace("\0", "").encode(errors="replace").decode()
    try:
        ranks._agree(failure)
    except RuntimeError as shared:
        parts = re.split(r"<(\w+)>", str(shared), maxsplit=1)
        if type(shared) is not RuntimeError or len(parts) == 1:
            raise
        before, name, after = parts
        raise getattr(builtins, name)(before + after) from own


def apply_to_blocks(
    function: Callable[..., Any], operands: Sequence[Any], dtypes: Sequence[Any], parts: Sequence[int | None] = ()
) -> Any:
    """`function` takes NumPy's arrays and Python's numbers, and gives one result for each of `dtypes`.

    The operands are copied to one layout, which has `parts` or else follows from their shape alone.
    """
    package = sys.modules["tessera"]
    with context_of(operands) as ranks:
        shape = package.broadcast_shapes(*map(package.shape, operands))

        def spread(array: ndarray) -> Any:
            return package.redistribute(array, parts or [None] * len(shape))

        given = [
            each if type(each) in (int, float, complex) else local_block(spread(package.broadcast_to(each, shape)))
            for each in operands
        ]
        results = [spread(package.empty(shape, _dtypes.supported(dtype))) for dtype in dtypes]
        library = importlib.import_module("cupy") if ranks.kind == "cuda" else numpy
    with failing_together(ranks):
        blocks = function(*(each.get() if hasattr(each, "get") else each for each in given))
    for result, block in zip(results, blocks if len(results) > 1 else [blocks], strict=True):
        local_block(result)[...] = library.asarray(block)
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

    Without `otypes`, the dtypes are those of its result for the first element, which all ranks compute. Without
    `pyfunc`, it is a decorator.
    """

    def __init__(self, pyfunc: Any = None, otypes: str | Sequence[Any] | None = None) -> None:
        update_wrapper(self, pyfunc)
        self.pyfunc, self.otypes = pyfunc, otypes

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        def by_position(*values: Any) -> Any:
            return self.pyfunc(*values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :], strict=True)))

        if self.pyfunc is None:
            return vectorize(arguments[0], self.otypes)
        package = sys.modules["tessera"]
        function, operands = by_position if keywords else self.pyfunc, (*arguments, *keywords.values())
        otypes = self.otypes
        if otypes is None:
            if not all(map(package.size, operands)):
                raise ValueError("vectorize needs otypes for operands that have no elements")
            first = function(*(numpy.asarray(package.asarray(each).flat[0])[()] for each in operands))
            otypes = [numpy.asarray(each).dtype for each in (first if isinstance(first, tuple) else [first])]
        dtypes = [numpy.dtype(each) for each in otypes]
        return apply_to_blocks(numpy.vectorize(function, dtypes), operands, dtypes)
