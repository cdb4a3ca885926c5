"""NumPy's arrays and functions, fused and spread over the ranks of an MPI job and their devices.

Write `import tessera as np`, and run the script with `mpirun -np 64 python script.py`.
"""

import atexit as _atexit
import builtins as _builtins
import gc as _gc
import sys as _sys
from typing import Any as _Any

import numpy as _np

from . import _context, _core, _dtypes, _errors, _methods, _numpy, _table
from ._context import Context, context, counters, deferred, explain, init, print, profile, sync  # noqa: F401
from ._core import ndarray  # noqa: F401
from ._embedding import Halo, adopt, blocks, from_dlpack, local_block, redistribute, with_ghosts  # noqa: F401
from ._errors import RanksDifferError  # noqa: F401
from ._files import load, load_checkpoint, save, save_checkpoint  # noqa: F401
from ._python_only import __array_namespace_info__, fromfunction, isscalar  # noqa: F401

__version__ = _core.version
__array_api_version__ = _methods.API_VERSIONS[-1]

# These hold no array, so NumPy's own serve.
_FROM_NUMPY = """
    e euler_gamma inf nan newaxis pi dtype finfo iinfo issubdtype promote_types s_ index_exp ndindex exceptions errstate
    seterr geterr printoptions set_printoptions get_printoptions format_float_positional format_float_scientific
    generic number integer signedinteger unsignedinteger inexact floating complexfloating True_ False_
"""

_core.connect(
    _dtypes.DTYPES,
    _dtypes.numbers(),
    (complex, list, tuple, range, _np.ndarray, _np.generic),
    _numpy.make_plain,
    _numpy.make_named,
    _errors.make_error,
    _context.default_context,
)
globals().update({name: getattr(_np, name) for name in _FROM_NUMPY.split()}, **_dtypes.SCALAR_TYPES)
globals().update({alias: _dtypes.SCALAR_TYPES[name] for alias, name in _dtypes.ALIASES.items()})
_methods.install()
_table.install(_sys.modules[__name__])
# `from tessera import *` leaves Python's built-ins alone.
__all__ = [name for name in dir() if not name.startswith("_") and not hasattr(_builtins, name)]
_context.end_job_on_uncaught_errors()
_gc.callbacks.append(_core.note_collection)
_atexit.register(_core.close_all)


def __getattr__(name: str) -> _Any:
    raise _table.lacks(__name__, name)
