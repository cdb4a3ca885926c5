"""NumPy's functions that take or give Python's own objects, and so are no rows of the function table."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from . import _core, _dtypes
from ._context import Context, context

KINDS = {"bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu", "real floating": "f"}
KINDS |= {"complex floating": "c", "numeric": "iufc"}
MOST_AXES = 16


def fromfunction(function: Callable[..., Any], shape: Sequence[int], *, dtype: Any = float, **keywords: Any) -> Any:
    """Call `function` with an array of indices for each axis."""
    package = sys.modules["tessera"]
    axes = package.indices(shape, dtype=dtype, sparse=True)
    return function(*(package.broadcast_to(axis, shape).copy() for axis in axes), **keywords)


def isscalar(element: Any) -> bool:
    """Whether NumPy would have a scalar in its place."""
    return bool(element._is_scalar) if isinstance(element, _core.ndarray) else numpy.isscalar(element)


class __array_namespace_info__:
    """What the Array API standard asks about a library. A device is a context."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MOST_AXES}

    def default_device(self) -> Context:
        return context()

    def devices(self) -> tuple[Context, ...]:
        return (context(),)

    def default_dtypes(self, *, device: Context | None = None) -> dict[str, numpy.dtype[Any]]:
        names = {"real floating": "float64", "complex floating": "complex128", "integral": "int64", "indexing": "int64"}
        return {kind: numpy.dtype(name) for kind, name in names.items()}

    def dtypes(
        self, *, device: Context | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, numpy.dtype[Any]]:
        kinds = KINDS if kind is None else (kind,) if isinstance(kind, str) else kind
        if not set(kinds) <= set(KINDS):
            raise ValueError(f"{kind!r} is no kind of dtype; the kinds are {', '.join(KINDS)}")
        letters = "".join(KINDS[each] for each in kinds)
        return {dtype.name: dtype for dtype in _dtypes.DTYPES if dtype.kind in letters and dtype.name != "float16"}
