"""The library's function table, as the package's functions, its modules and the methods of arrays."""

from __future__ import annotations

import sys
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy

from . import _core, _docstrings, _random
from ._context import Context

# The extension has these itself, since they need no call.
OWN_ATTRIBUTES = ("shape", "ndim", "size", "dtype")
# Program text's random(shape, seed) gives way to the module, and Python has its own slice.
TEXT_ONLY = ("random", "slice")
TWO_RESULTS = ("divmod", "frexp", "modf")


class Subscripted:
    """A function such as mgrid, which takes its argument in square brackets."""

    def __init__(self, function: _core.function) -> None:
        self._function = function

    def __getitem__(self, index: Any) -> Any:
        return self._function(index)


class UfuncType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, (_core.function, numpy.ufunc)) and hasattr(instance, "nin")


class ufunc(metaclass=UfuncType):
    """What isinstance() finds Tessera's elementwise functions to be, and NumPy's too."""

    __module__ = "tessera"


def on_device(function: _core.function, *arguments: Any, device: Any, **keywords: Any) -> Any:
    """Make a call that has the Array API's `device`, which is a context."""
    if device is None:
        return function(*arguments, **keywords)
    if not isinstance(device, Context):
        raise ValueError(f"device must be a tessera.Context, such as x.device, not {device!r}")
    if any(isinstance(each, _core.operand) and each.device is not device for each in arguments):
        raise ValueError("an array cannot move to another context; gather it with numpy.asarray()")
    with device:
        return function(*arguments, **keywords)


def of_text(function: _core.function, text: Any, dtype: Any = None, **keywords: Any) -> Any:
    """Make an array of numbers that are written as strings."""
    return function(numpy.asarray(text, dtype), **keywords)


def attribute(function: _core.function) -> property:
    def assign(array: _core.ndarray, values: Any) -> None:
        if function.__name__ == "imag" and array.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        function(array)[...] = values

    return property(function, assign if function.__name__ in ("real", "imag") else None, doc="As in NumPy.")


def lacks(module: str, name: str) -> AttributeError:
    """The error for a name that a module does not have."""
    counterpart = reduce(getattr, module.split(".")[1:], numpy)
    if name.startswith("_") or name not in dir(counterpart):
        return AttributeError(f"module {module!r} has no attribute {name!r}")
    return AttributeError(f"Tessera has no {module}.{name}; numpy.asarray(x) gathers an array for NumPy's own")


def submodule(package: ModuleType, name: str) -> ModuleType:
    full_name = f"{package.__name__}.{name}"
    if full_name not in sys.modules:

        def refuse(missing: str) -> Any:
            raise lacks(full_name, missing)

        sys.modules[full_name] = ModuleType(full_name, f"The counterpart of numpy.{name}.")
        vars(sys.modules[full_name]).update(__getattr__=refuse, __path__=[])
        parent, _, last = name.rpartition(".")
        setattr(submodule(package, parent) if parent else package, last, sys.modules[full_name])
    return sys.modules[full_name]


def install(package: ModuleType) -> None:
    vars_of_type = {
        "_on_device": on_device,
        "_of_text": of_text,
        "__repr__": lambda function: f"<tessera function {function.__qualname__}>",
        "__reduce__": lambda function: function.__qualname__,
        "__signature__": property(_docstrings.signature),
        "__doc__": property(_docstrings.docstring),
    }
    for name, member in vars_of_type.items():
        setattr(_core.function, name, member)
    ufuncs, ufunc_methods = [], {}
    for dotted, use, function, parameters, required, communicates in _core.functions():
        owner, _, name = dotted.rpartition(".")
        function.__name__, function.__qualname__, function.__module__ = name, dotted, package.__name__
        function._parameters, function._required, function._communicates = parameters, required, communicates
        if owner == "ufunc":
            ufunc_methods[name] = function
        elif owner == "Generator":
            _random.add_method(name, function)
        elif use in ("method", "attribute"):
            if not owner and name not in OWN_ATTRIBUTES and name not in vars(_core.operand):
                setattr(_core.operand, name, function if use == "method" else attribute(function))
        elif dotted not in TEXT_ONLY:
            namespace = vars(submodule(package, owner) if owner else package)
            namespace.setdefault(name, Subscripted(function) if use == "subscript" else function)
        if use == "ufunc":
            function.nin, function.nout = required, 1 + (name in TWO_RESULTS)
            ufuncs.append(function)
    _random.install(submodule(package, "random"))
    vars(submodule(package, "linalg"))["LinAlgError"] = numpy.linalg.LinAlgError
    for function in ufuncs:
        for name, method in ufunc_methods.items():
            setattr(function, name, partial(method, function))
