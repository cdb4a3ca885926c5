"""NumPy's functions that take or give Python's own objects, and so are no rows of the function table."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy

from . import _core, _dtypes, _numpy
from ._context import Context, context

KINDS = {"bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu", "real floating": "f"}
KINDS |= {"complex floating": "c", "numeric": "iufc"}
MOST_AXES = 16


def fromfunction(function: Callable[..., Any], shape: Sequence[int], *, dtype: Any = float, **keywords: Any) -> Any:
    """Call `function` with an array of indices for each axis."""
    package = sys.modules["tessera"]
    axes = package.indices(shape, dtype=dtype, sparse=True)
    return function(*(package.broadcast_to(axis, shape).copy() for axis in axes), **keywords)


def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1) -> _core.ndarray:
    """A vector of the numbers that an iterable gives, which must be the same on all ranks."""
    return _numpy.from_numpy(numpy.fromiter(iter, dtype, count), context())


def frombuffer(buffer: Any, dtype: Any = float, count: int = -1, offset: int = 0) -> _core.ndarray:
    """A read-only copy of bytes that all ranks hold, as a vector."""
    vector = _numpy.from_numpy(numpy.frombuffer(buffer, dtype, count, offset), context())
    read_only: _core.ndarray = sys.modules["tessera"].broadcast_to(vector, vector.shape)
    return read_only


def loadtxt(fname: Any, *arguments: Any, **keywords: Any) -> _core.ndarray:
    """As numpy.loadtxt. Every rank reads the whole file, so load() is the call for large arrays."""
    return _numpy.from_numpy(numpy.loadtxt(fname, *arguments, **keywords), context())


def genfromtxt(fname: Any, *arguments: Any, **keywords: Any) -> _core.ndarray:
    """As numpy.genfromtxt, for one numeric dtype. Every rank reads the whole file."""
    return _numpy.from_numpy(numpy.genfromtxt(fname, *arguments, **keywords), context())


def fromfile(file: Any, *arguments: Any, **keywords: Any) -> _core.ndarray:
    """As numpy.fromfile. Every rank reads the whole file."""
    return _numpy.from_numpy(numpy.fromfile(file, *arguments, **keywords), context())


def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *arguments: Any, **keywords: Any) -> Any:
    """Where each condition holds, its number or its function's result. One more of those serves where none holds."""
    package = sys.modules["tessera"]
    x = package.asarray(x)
    masks = package.asarray(condlist, bool, device=x.device)
    conditions = list(masks) if masks.ndim > x.ndim else [masks]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~package.any(conditions, axis=0))
    if len(funclist) != len(conditions):
        raise ValueError(f"with {len(conditions)} conditions, as many functions or one more are expected")
    result = package.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[condition] = piece
        elif (chosen := x[condition]).size:
            result[condition] = piece(chosen, *arguments, **keywords)
    return result


def ndenumerate(arr: Any) -> Iterator[tuple[tuple[int, ...], _core.ndarray]]:
    """Each index of an array with its element, in row-major order."""
    array = sys.modules["tessera"].asarray(arr)
    return ((index, array[index]) for index in numpy.ndindex(array.shape))


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *arguments: Any, **keywords: Any) -> Any:
    """Call a function on each line along an axis, on all ranks together. Its results take that axis's place."""
    package = sys.modules["tessera"]
    lines = package.moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError(f"an array of shape {package.shape(arr)} has no lines along axis {axis}")
    results = None
    for index in numpy.ndindex(outer):
        result = package.asarray(func1d(lines[index], *arguments, **keywords), device=lines.device)
        if results is None:
            results = package.empty(outer + result.shape, result.dtype, device=lines.device)
        results[index] = result
    inner = range(result.ndim)
    return package.moveaxis(results, [len(outer) + k for k in inner], [axis % lines.ndim + k for k in inner])


def isscalar(element: Any) -> bool:
    """Whether NumPy would have a scalar in its place."""
    return isinstance(element, _core.scalar) or numpy.isscalar(element)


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
