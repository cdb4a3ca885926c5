"""The dtypes, which are NumPy's own objects, and the names such as float32 that stand for them."""

from __future__ import annotations

import sys
from numbers import Complex, Integral, Real
from typing import Any

import numpy

from . import _core

# They are in the order of the library's tsr_dtype.
NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()  # noqa: SIM905
DTYPES = tuple(numpy.dtype(name) for name in NAMES)


def is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


class ScalarType(type):
    """A name such as float32. It converts an array where that lies, while NumPy's own type would gather it."""

    dtype: numpy.dtype[Any]

    def __call__(cls, *arguments: Any) -> Any:
        if len(arguments) == 1 and isinstance(arguments[0], _core.operand):
            converted = arguments[0].astype(cls.dtype, copy=False)
            return converted if converted.ndim else converted[()]
        if len(arguments) == 1 and is_sequence(arguments[0]):
            return sys.modules["tessera"].asarray(arguments[0], cls.dtype)
        return cls.dtype.type(*arguments)

    def __eq__(cls, other: object) -> bool:
        other = other.dtype if isinstance(other, ScalarType) else other
        return other is cls.dtype.type or (isinstance(other, numpy.dtype) and other == cls.dtype)

    def __hash__(cls) -> int:
        return hash(cls.dtype)

    def __instancecheck__(cls, instance: Any) -> bool:
        if isinstance(instance, _core.scalar):
            return instance.dtype == cls.dtype
        return isinstance(instance, cls.dtype.type)

    def __subclasscheck__(cls, other: type) -> bool:
        return other is cls or issubclass(other, cls.dtype.type)


class AbstractType(type):
    """A name such as floating. It is NumPy's class, which also counts Tessera's scalars and their types as its own."""

    def __instancecheck__(cls, instance: Any) -> bool:
        if isinstance(instance, _core.scalar):
            return issubclass(instance.dtype.type, cls)
        return issubclass(type(instance), cls)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other.dtype.type if isinstance(other, ScalarType) else other, cls.__bases__[0])


def make_scalar_type(dtype: numpy.dtype[Any]) -> Any:
    """It is a subclass of the same kinds of Python's numbers as NumPy's type is."""
    bases = tuple(kind for kind in (float, complex) if issubclass(dtype.type, kind))
    made: Any = ScalarType(dtype.name, bases, {"dtype": dtype, "__module__": "tessera"})
    for kind in (Integral, Real, Complex):
        if issubclass(dtype.type, kind):
            kind.register(made)
    return made


SCALAR_TYPES = {dtype.name: make_scalar_type(dtype) for dtype in DTYPES}

ABSTRACT_TYPES = {
    name: AbstractType(name, (getattr(numpy, name),), {"__module__": "tessera"})
    for name in "generic number integer signedinteger unsignedinteger inexact floating complexfloating".split()  # noqa: SIM905
}

ALIASES = {
    "bool_": "bool", "byte": "int8", "short": "int16", "intc": "int32", "int_": "int64", "intp": "int64",
    "long": "int64", "longlong": "int64", "ubyte": "uint8", "ushort": "uint16", "uintc": "uint32", "uint": "uint64",
    "uintp": "uint64", "ulong": "uint64", "ulonglong": "uint64", "half": "float16", "single": "float32",
    "double": "float64", "csingle": "complex64", "cdouble": "complex128",
}  # fmt: skip


def numbers() -> dict[Any, int]:
    """The library's number of each type that stands for a dtype."""
    kinds: list[Any] = [bool, int, float, complex, numpy.longlong, numpy.ulonglong]
    kinds += [*(dtype.type for dtype in DTYPES), *SCALAR_TYPES.values()]
    return {kind: DTYPES.index(numpy.dtype(kind)) for kind in kinds}


def supported(dtype: Any) -> numpy.dtype[Any]:
    """The one of DTYPES that holds the same values."""
    native = numpy.dtype(dtype).newbyteorder("=")
    if native not in DTYPES:
        raise TypeError(f"Tessera has no dtype {numpy.dtype(dtype)}; it has {', '.join(NAMES)}")
    return DTYPES[DTYPES.index(native)]
