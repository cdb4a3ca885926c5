"""The package's names that are written in Python. The function table gives the others."""

from . import special, testing
from ._blockwise import vectorize
from ._context import Context, context, counters, deferred, explain, init, print, profile, sync
from ._core import ndarray
from ._embedding import Halo, adopt, blocks, from_dlpack, local_block, with_ghosts
from ._errors import RanksDifferError
from ._files import load, load_checkpoint, save, save_checkpoint
from ._flat import flatiter
from ._printing import array2string
from ._python_only import (
    __array_namespace_info__,
    apply_along_axis,
    frombuffer,
    fromfile,
    fromfunction,
    fromiter,
    genfromtxt,
    isscalar,
    loadtxt,
    ndenumerate,
    piecewise,
)
from ._streams import savetxt, savez, savez_compressed
from ._table import ufunc

__all__ = [
    "Context", "Halo", "RanksDifferError", "__array_namespace_info__", "adopt", "apply_along_axis", "array2string",
    "blocks", "context", "counters", "deferred", "explain", "flatiter", "from_dlpack", "frombuffer", "fromfile",
    "fromfunction", "fromiter", "genfromtxt", "init", "isscalar", "load", "load_checkpoint", "loadtxt", "local_block",
    "ndarray", "ndenumerate", "piecewise", "print", "profile", "save", "save_checkpoint", "savetxt", "savez",
    "savez_compressed", "special", "sync", "testing", "ufunc", "vectorize", "with_ghosts",
]  # fmt: skip
