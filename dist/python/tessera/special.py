"""The ufuncs of scipy.special, which SciPy calls in place of its own when it is given Tessera's arrays.

`erf`, `erfc` and `sinc` are Tessera's, and fuse. Each rank has SciPy compute the others for its own block.
"""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

from ._blockwise import apply_ufunc


def __getattr__(name: str) -> Callable[..., Any]:
    if name in ("erf", "erfc", "sinc"):
        own: Callable[..., Any] = getattr(sys.modules["tessera"], name)
        return own
    found = None if name.startswith("_") else getattr(importlib.import_module("scipy.special"), name, None)
    ufunc = inspect.unwrap(found) if callable(found) else None
    if not isinstance(ufunc, numpy.ufunc) or ufunc.signature:
        raise AttributeError(f"Tessera has no tessera.special.{name}, which is no elementwise ufunc of SciPy's")
    return partial(apply_ufunc, ufunc)
