"""The library's function table, as the package's functions, its modules and the methods of arrays."""

from __future__ import annotations

import inspect
import keyword
import sys
from functools import partial
from types import ModuleType
from typing import Any

from . import _core, _random
from ._context import Context

# The extension has these itself, since they need no call.
OWN_ATTRIBUTES = ("shape", "ndim", "size", "dtype")


class Subscripted:
    """A function such as mgrid, which takes its argument in square brackets."""

    def __init__(self, function: _core.function) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __getitem__(self, index: Any) -> Any:
        return self._function(index)


def on_device(function: _core.function, *arguments: Any, device: Any, **keywords: Any) -> Any:
    """Make a call that has the Array API's `device`, which is a context."""
    if device is None:
        return function(*arguments, **keywords)
    if not isinstance(device, Context):
        raise ValueError(f"device must be a tessera.Context, such as x.device, not {device!r}")
    if any(isinstance(each, _core.ndarray) and each.device is not device for each in arguments):
        raise ValueError("an array cannot move to another context; gather it with numpy.asarray()")
    with device:
        return function(*arguments, **keywords)


def signature_of(parameters: tuple[str, ...], required: int) -> inspect.Signature:
    """Of a parameter's several names, the others follow as keywords."""
    kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    listed, others = [], []
    for position, words in enumerate(parameters):
        name, *synonyms = words.split("|")
        others += synonyms
        if name == "*":
            listed.append(inspect.Parameter("arguments", inspect.Parameter.VAR_POSITIONAL))
            kind = inspect.Parameter.KEYWORD_ONLY
        else:
            default = inspect.Parameter.empty if position < required else None
            listed.append(inspect.Parameter(name + "_" * keyword.iskeyword(name), kind, default=default))
    listed += [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in others]
    return inspect.Signature(listed)


def lacks(module: str, name: str) -> AttributeError:
    """The error for a name that a module does not have."""
    counterpart = sys.modules.get(module.replace("tessera", "numpy", 1))
    if name.startswith("_") or name not in dir(counterpart):
        return AttributeError(f"module {module!r} has no attribute {name!r}")
    return AttributeError(f"Tessera has no {module}.{name}; numpy.asarray(x) gathers an array for NumPy's own")


def submodule(package: ModuleType, name: str) -> ModuleType:
    full_name = f"{package.__name__}.{name}"
    if full_name not in sys.modules:

        def refuse(missing: str) -> Any:
            raise lacks(full_name, missing)

        sys.modules[full_name] = ModuleType(full_name, f"The counterpart of numpy.{name}.")
        vars(sys.modules[full_name])["__getattr__"] = refuse
        setattr(package, name, sys.modules[full_name])
    return sys.modules[full_name]


def install(package: ModuleType) -> None:
    vars_of_type = {
        "_on_device": on_device,
        "__repr__": lambda function: f"<tessera function {function.__qualname__}>",
        "__reduce__": lambda function: function.__qualname__,
    }
    for name, member in vars_of_type.items():
        setattr(_core.function, name, member)
    ufuncs, ufunc_methods = [], {}
    for dotted, use, function, parameters, required, communicates in _core.functions():
        owner, _, name = dotted.rpartition(".")
        function.__name__, function.__qualname__, function.__module__ = name, dotted, package.__name__
        function.__signature__ = signature_of(parameters, required)
        function.__doc__ = f"{dotted}{function.__signature__}\n\nAs in NumPy. What it communicates: {communicates}"
        if owner == "ufunc":
            ufunc_methods[name] = function
        elif owner == "Generator":
            _random.add_method(name, function)
        elif use in ("method", "attribute"):
            if not owner and name not in OWN_ATTRIBUTES and name not in vars(_core.ndarray):
                setattr(_core.ndarray, name, function if use == "method" else property(function))
        elif dotted != "random":  # Program text's random(shape, seed) gives way to the module.
            namespace = vars(submodule(package, owner) if owner else package)
            namespace.setdefault(name, Subscripted(function) if use == "subscript" else function)
        if use == "ufunc":
            function.nin = required
            ufuncs.append(function)
    _random.install(submodule(package, "random"))
    for ufunc in ufuncs:
        for name, method in ufunc_methods.items():
            setattr(ufunc, name, partial(method, ufunc))
