"""The attribute `flat` of an array."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy

from ._core import ndarray


class flatiter:
    """An array's elements in row-major order. It can be indexed, assigned to and iterated over."""

    __module__ = "tessera"

    def __init__(self, base: ndarray) -> None:
        self.base = base
        self._positions = iter(range(base.size))

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[ndarray]:
        return self

    def __next__(self) -> ndarray:
        return self[next(self._positions)]

    def _position(self, index: int | numpy.integer[Any]) -> tuple[Any, ...]:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of bounds for size {len(self)}")
        return numpy.unravel_index(int(index) % len(self), self.base.shape)

    def __getitem__(self, index: Any) -> ndarray:
        if isinstance(index, (int, numpy.integer)):
            return self.base[self._position(index)]
        return self.base.flatten()[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        """The values repeat as often as needed."""
        if isinstance(index, (int, numpy.integer)):
            self.base[self._position(index)] = values
        else:
            self.base.put(sys.modules["tessera"].arange(len(self), device=self.base.device)[index], values)

    def __eq__(self, other: object) -> Any:
        return self.copy() == other

    def __ne__(self, other: object) -> Any:
        return self.copy() != other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.copy().__array__(dtype, copy)

    def copy(self) -> ndarray:
        return self.base.flatten()
