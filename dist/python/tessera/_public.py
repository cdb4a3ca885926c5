"""The package's names that are written in Python. The function table gives the others."""

from . import special, testing
from ._blockwise import vectorize
from ._context import Context, context, counters, deferred, explain, init, print, profile, sync
from ._core import ndarray
from ._embedding import Halo, adopt, blocks, from_dlpack, local_block, with_ghosts
from ._errors import RanksDifferError
from ._files import load, load_checkpoint, save, save_checkpoint
from ._flat import flatiter
from ._python_only import (
    __array_namespace_info__,
    apply_along_axis,
    frombuffer,
    fromfunction,
    fromiter,
    isscalar,
    loadtxt,
    ndenumerate,
)
from ._table import ufunc

__all__ = [
    "Context", "Halo", "RanksDifferError", "__array_namespace_info__", "adopt", "apply_along_axis", "blocks", "context",
    "counters", "deferred", "explain", "flatiter", "from_dlpack", "frombuffer", "fromfunction", "fromiter", "init",
    "isscalar", "load", "load_checkpoint", "loadtxt", "local_block", "ndarray", "ndenumerate", "print", "profile",
    "save", "save_checkpoint", "special", "sync", "testing", "ufunc", "vectorize", "with_ghosts",
]  # fmt: skip
