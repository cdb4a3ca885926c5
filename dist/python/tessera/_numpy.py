"""Passing values to and from NumPy, and taking over the NumPy calls that are given Tessera's arrays."""

from __future__ import annotations

import operator
import sys
from collections import namedtuple
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any

import numpy
from numpy.typing import NDArray

from . import _core, _dtypes
from ._blockwise import apply_ufunc
from ._flat import flatiter

# A longer list of numbers is converted by NumPy, which is quicker and has no limit.
LONGEST_LIST = 1024
# This is the object that NumPy is converting for a call of Tessera's. Any arrays inside it must not be gathered.
converting: ContextVar[Any] = ContextVar("converting", default=None)
SCALAR_TYPES = frozenset(dtype.type for dtype in _dtypes.DTYPES)


def from_numpy(source: Any, context: _core.Context, dtype: Any = None) -> _core.ndarray:
    """A copy of what numpy.asarray() makes of `source`, which all ranks hold."""
    if hasattr(source, "_mask") and numpy.ma.is_masked(source):
        raise TypeError("Tessera has no masked arrays, and this one hides elements; pass its filled() or its data")
    if isinstance(source, numpy.matrix):
        raise TypeError("Tessera has no numpy.matrix, whose * is a product of matrices; pass its .A, and write @")
    outer = converting.set(source)
    try:
        array = numpy.asarray(source, dtype)
    finally:
        converting.reset(outer)
    dtype = _dtypes.supported(array.dtype)
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    return _core.from_host(context, numpy.require(array, dtype, [order, "A"]), dtype)  # type: ignore[list-item]


def to_numpy(array: _core.ndarray, is_counted: bool = True) -> NDArray[Any]:
    result = numpy.empty(array.shape, array.dtype)
    _core.to_host(array, result, is_counted)
    return result


def holds_array(value: Any) -> bool:
    if isinstance(value, _core.ndarray):
        return True
    return isinstance(value, (list, tuple)) and any(map(holds_array, value))


def is_long_list(value: Any) -> bool:
    count, first = 1, value
    while isinstance(first, (list, tuple)) and first and count <= LONGEST_LIST:
        count, first = count * len(first), first[0]
    return count > LONGEST_LIST and not holds_array(value)


def make_plain(value: Any, context: _core.Context) -> Any:
    """What stands for an argument among the types that the extension takes."""
    if value is None or value is ... or isinstance(value, (_core.operand, _core.function, str, bool)):
        return value
    if isinstance(value, flatiter):
        return value.copy()
    if isinstance(value, slice):
        return slice(*(make_plain(part, context) for part in (value.start, value.stop, value.step)))
    if isinstance(value, (list, tuple)) and not is_long_list(value):
        items = [make_plain(item, context) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, (numpy.dtype, type)):
        return _dtypes.supported(value)
    if isinstance(value, numpy.generic):
        return _dtypes.supported(value.dtype).type(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, (float, complex)):
        return float(value) if isinstance(value, float) else complex(value)
    if hasattr(value, "__index__") and not hasattr(value, "__array__"):
        return operator.index(value)
    return from_numpy(value, context)


@cache
def named_tuple(names: tuple[str, ...]) -> Any:
    return namedtuple("Result", names)


def make_named(names: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    return named_tuple(names)(*items)


def counterpart(module: str | None, name: str) -> Callable[..., Any]:
    """Tessera's function of the same name as one of NumPy's."""
    package, *path = (module or "numpy").split(".")
    path = [part for part in path if not part.startswith("_")]
    found = reduce(lambda owner, part: getattr(owner, part, None), [*path, name], sys.modules["tessera"])  # type: ignore[arg-type, return-value]
    if package != "numpy" or not callable(found):
        raise TypeError(
            f"Tessera has no {'.'.join([package, *path, name])}; numpy.asarray(x) gathers an array for NumPy's own"
        )
    return found


@cache
def counterpart_of_ufunc(ufunc: Any) -> Callable[..., Any] | None:
    """It is None for another library's ufunc that Tessera lacks."""
    name = ufunc.__name__
    return counterpart("numpy", name) if getattr(numpy, name, None) is ufunc or name in ("erf", "erfc") else None


def is_known(kind: type) -> bool:
    """Another library's array gets its own turn at a call."""
    return issubclass(kind, (_core.operand, numpy.ndarray, numpy.generic)) or not hasattr(kind, "__array_ufunc__")


def array_ufunc(self: _core.ndarray, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    # A NumPy scalar on the left of an operator comes this way, perhaps in an inner loop.
    is_simple = method == "__call__" and not keywords and len(inputs) == 2 and type(inputs[0]) in SCALAR_TYPES
    if is_simple and (function := counterpart_of_ufunc(ufunc)):
        return function(*inputs)
    outputs = keywords.pop("out", ())
    if not all(is_known(type(each)) for each in (*inputs, *outputs)):
        return NotImplemented
    name = ufunc.__name__
    function = counterpart_of_ufunc(ufunc)
    if function is None:
        if method != "__call__" or ufunc.signature or outputs or keywords:
            raise TypeError(f"{name} is another library's ufunc, which takes Tessera's arrays only in a plain call")
        return apply_ufunc(ufunc, *inputs)
    written = inputs[:1] if method == "at" else outputs
    reads_array = any(isinstance(each, _core.operand) and each.ndim > 0 for each in inputs)
    if reads_array and any(isinstance(each, numpy.ndarray) for each in written):
        raise TypeError(
            f"{name} would gather a Tessera array into a NumPy array; make the destination with Tessera, "
            "or gather the operand with numpy.asarray()"
        )
    if any(isinstance(each, numpy.ndarray) for each in written):
        on_host = [to_numpy(each) if isinstance(each, _core.operand) else each for each in inputs]
        return getattr(ufunc, method)(*on_host, **keywords, **({"out": outputs} if outputs else {}))
    if outputs:
        keywords["out"] = outputs[0] if len(outputs) == 1 else outputs
    return (function if method == "__call__" else getattr(function, method))(*inputs, **keywords)


def array_function(
    self: _core.ndarray, function: Any, types: Collection[type], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, (_core.operand, numpy.ndarray)) for kind in types):
        return NotImplemented
    return counterpart(function.__module__, function.__name__)(*arguments, **keywords)


def as_numpy(self: _core.ndarray, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    """Gather the whole array on every rank. Collective."""
    if copy is False:
        raise ValueError("a Tessera array reaches NumPy only as a copy")
    if self.ndim and converting.get() is not None:
        raise TypeError(
            f"this {type(converting.get()).__name__} holds a Tessera array, which converting it would gather; "
            "pass that array, or call the object's own method or NumPy's function"
        )
    return numpy.asarray(to_numpy(self), dtype)
