"""The methods of arrays that belong to Python's protocols, and are no part of the function table."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import Any

from . import _core, _embedding, _numpy, _printing
from ._core import ndarray
from ._flat import flatiter

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def package() -> Any:
    return sys.modules["tessera"]


class Methods:
    """Each of these becomes an attribute of arrays and scalars."""

    __array_priority__ = 10
    __array__ = _numpy.as_numpy
    __array_ufunc__ = _numpy.array_ufunc
    __array_function__ = _numpy.array_function
    __dlpack__ = _embedding.to_dlpack
    __dlpack_device__ = _embedding.dlpack_device
    __str__ = _printing.to_str
    __repr__ = _printing.to_repr
    __format__ = _printing.to_format

    def __new__(cls, shape: Any, dtype: Any = float) -> Any:
        return package().empty(shape, dtype)

    def __array_namespace__(self: Any, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"version {api_version!r} of the Array API standard is not supported")
        return package()

    def __complex__(self: Any) -> complex:
        if self.ndim:
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
        return complex(self.item())

    def __iter__(self: Any) -> Iterator[ndarray]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self: Any) -> Iterator[ndarray]:
        return map(self.__getitem__, reversed(range(len(self))))

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __hash__(self: Any) -> int:
        return hash(self.item())

    def __divmod__(self: Any, other: Any) -> Any:
        return package().divmod(self, other)

    def __rdivmod__(self: Any, other: Any) -> Any:
        return package().divmod(other, self)

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else self.round(ndigits)

    def __trunc__(self: Any) -> int:
        return int(self)

    def __floor__(self: Any) -> Any:
        return math.floor(self.item())

    def __ceil__(self: Any) -> Any:
        return math.ceil(self.item())

    def __copy__(self: Any) -> Any:
        return self.copy()

    def __deepcopy__(self: Any, memo: Any) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        raise TypeError("pickling would gather the array; use tessera.save(), or gather it with numpy.asarray()")

    def __class_getitem__(cls, parameters: Any) -> Any:
        return cls

    def _reshaped_view(self: Any, shape: Any) -> Any:
        try:
            return self.reshape(shape, copy=False)
        except ValueError:
            self.reshape(shape)  # A shape of the wrong size stays a ValueError.
            raise AttributeError("this shape needs a copy; use reshape()") from None

    def is_integer(self: Any) -> bool:
        """Whether a scalar is a whole number."""
        return float(self).is_integer()

    def tolist(self: Any) -> Any:
        """Gather the whole array on every rank, as nested lists. Collective."""
        return _numpy.to_numpy(self).tolist()

    def tobytes(self: Any, order: Any = "C") -> bytes:
        """Gather the whole array on every rank, as bytes. Collective."""
        return _numpy.to_numpy(self).tobytes(order)

    def to_device(self: Any, device: Any, /, *, stream: None = None) -> Any:
        """The array itself, if `device` is its context."""
        if device is not self.device or stream is not None:
            raise ValueError("an array cannot move to another context; gather it with numpy.asarray()")
        return self

    @property
    def flat(self: Any) -> flatiter:
        """The elements in row-major order."""
        return flatiter(self)

    @flat.setter
    def flat(self: Any, values: Any) -> None:
        flatiter(self)[:] = values

    @property
    def itemsize(self: Any) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    @property
    def nbytes(self: Any) -> int:
        """The bytes of all elements, on all ranks together."""
        return int(self.size * self.dtype.itemsize)


# Scripts tell arrays from scalars by these too.
OWNERS = {"__hash__": _core.scalar, **dict.fromkeys(["__new__", "__iter__", "__reversed__", "__contains__"], ndarray)}


def install() -> None:
    for name, member in vars(Methods).items():
        if name not in ("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__static_attributes__"):
            setattr(OWNERS.get(name, _core.operand), name, member)
