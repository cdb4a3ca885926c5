"""NumPy's arrays and functions, fused and spread over the ranks of an MPI job and their devices.

Write `import tessera as np`, and run the script with `mpirun -np 64 python script.py`.
"""

import builtins as _builtins
import gc as _gc
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

import numpy as _np

from . import _context, _core, _dtypes, _errors, _flat, _job, _methods, _numpy, _table
from ._public import *  # noqa: F403

__version__ = _core.version
__array_api_version__ = _methods.API_VERSIONS[-1]

# These hold no array, so NumPy's own serve.
_FROM_NUMPY = """
    e euler_gamma inf nan newaxis pi dtype finfo iinfo issubdtype promote_types s_ index_exp ndindex exceptions errstate
    seterr geterr printoptions set_printoptions get_printoptions format_float_positional format_float_scientific
    True_ False_ dtypes iterable typecodes binary_repr base_repr
"""

_context.refuse_another_mpi()
_core.connect(
    _dtypes.DTYPES,
    tuple(_dtypes.SCALAR_TYPES.values()),
    _dtypes.numbers(),
    (type(None), _flat.flatiter, complex, list, tuple, range, _np.ndarray, _np.generic),
    _numpy.make_plain,
    _numpy.make_named,
    _errors.make_error,
    _context.default_context,
)
globals().update(
    {name: getattr(_np, name) for name in _FROM_NUMPY.split()}, **_dtypes.SCALAR_TYPES, **_dtypes.ABSTRACT_TYPES
)
globals().update({alias: _dtypes.SCALAR_TYPES[name] for alias, name in _dtypes.ALIASES.items()})
_methods.install()
_table.install(_sys.modules[__name__])
_job.watch_the_end()
_gc.callbacks.append(_core.note_collection)

if _TYPE_CHECKING:
    from ._names import *  # noqa: F403
else:
    # `from tessera import *` leaves Python's built-ins alone.
    __all__ = [name for name in dir() if not name.startswith("_") and not hasattr(_builtins, name)]

    def __getattr__(name: str) -> object:
        raise _table.lacks(__name__, name)
