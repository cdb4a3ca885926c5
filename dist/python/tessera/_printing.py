"""An array as text, by NumPy's rules and options. Only the elements that are shown are read."""

from __future__ import annotations

import sys
from typing import Any

import numpy
from numpy.typing import NDArray

from . import _core
from ._numpy import to_numpy


def shown_part(array: _core.ndarray) -> NDArray[Any]:
    """The array, or if NumPy would summarise it, its edges with one hidden element between them on each long axis."""
    options = numpy.get_printoptions()
    edge = options["edgeitems"]
    if array.size <= options["threshold"]:
        return to_numpy(array)
    for axis, extent in enumerate(array.shape):
        if extent > 2 * edge + 1:
            before = (slice(None),) * axis
            ends = [array[(*before, slice(edge + 1))], array[(*before, slice(extent - edge, None))]]
            array = sys.modules["tessera"].concatenate(ends, axis)
    return to_numpy(array, is_counted=False)


def threshold_for(array: _core.ndarray) -> int | None:
    return 0 if array.size > numpy.get_printoptions()["threshold"] else None


def to_str(self: _core.ndarray) -> str:
    """The same text on all ranks. Collective."""
    part = shown_part(self)
    return numpy.array2string(part, threshold=threshold_for(self)) if self.ndim else str(part[()])


def to_repr(self: _core.ndarray) -> str:
    """The same text on all ranks. Collective."""
    part = shown_part(self)
    if isinstance(self, _core.scalar):
        return repr(part[()])
    if threshold_for(self) is None:
        return repr(part)
    with numpy.printoptions(threshold=0):
        return repr(part).replace(f"shape={part.shape}", f"shape={self.shape}")


def array2string(a: Any, *arguments: Any, threshold: Any = None, edgeitems: Any = None, **keywords: Any) -> str:
    """As numpy.array2string. The text is the same on all ranks. Collective."""
    with numpy.printoptions(threshold=threshold, edgeitems=edgeitems):
        if not isinstance(a, _core.operand):
            return numpy.array2string(a, *arguments, **keywords)
        return numpy.array2string(shown_part(a), *arguments, threshold=threshold_for(a), **keywords)


def to_format(self: _core.ndarray, specification: str) -> str:
    if self.ndim == 0:
        return format(to_numpy(self)[()], specification)
    if specification:
        raise TypeError("unsupported format string passed to tessera.ndarray.__format__")
    return to_str(self)
