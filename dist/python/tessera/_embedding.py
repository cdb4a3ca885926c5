"""For simulations: adopting each rank's array, borrowing blocks, halos and layouts."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Sequence
from typing import Any

import numpy

from . import _core, _dtypes
from ._context import context
from ._core import ndarray, operand

Ghosts = int | Sequence[int | tuple[int, int]]


def await_cupy() -> None:
    importlib.import_module("cupy").cuda.get_current_stream().synchronize()


def layers_of(ghosts: Ghosts, ndim: int) -> tuple[list[int], list[int]]:
    """The layers before and after the block, on each axis."""
    each_axis = list(ghosts) if isinstance(ghosts, Sequence) else [ghosts] * ndim
    pairs = [pair if isinstance(pair, Sequence) else (pair, pair) for pair in each_axis]
    if len(pairs) != ndim:
        raise ValueError(f"ghosts has {len(pairs)} entries, but the array has {ndim} axes")
    return [operator.index(before) for before, _ in pairs], [operator.index(after) for _, after in pairs]


def adopt(
    local: Any, ghosts: Ghosts = 0, *, shape: Sequence[int] | None = None, offset: Sequence[int] | None = None
) -> ndarray:
    """One array of all the ranks' NumPy or CuPy arrays, with no copy. Collective.

    `ghosts` are the layers around this rank's block: a number, or for each axis a number or (before, after). `offset`
    is the global index of the block's first element. Without it, blocks lie as the ranks do: by the dimensions of a
    Cartesian communicator, and otherwise along the slowest axis. Without `shape`, the array ends where the blocks do.
    """
    is_on_device = hasattr(local, "__cuda_array_interface__")
    if not is_on_device and not isinstance(local, numpy.ndarray):
        raise TypeError(f"only a NumPy or CuPy array can be adopted, not {type(local).__name__}")
    if is_on_device and context().kind != "cuda":
        raise ValueError(f"a CuPy array needs a context on CUDA, but this one is on {context().kind}")
    address, is_read_only = (local.__cuda_array_interface__ if is_on_device else local.__array_interface__)["data"]
    dtype = _dtypes.supported(local.dtype)
    if is_read_only or dtype != local.dtype or any(stride % dtype.itemsize for stride in local.strides):
        raise ValueError("an adopted array must be writable, aligned and in this machine's byte order")
    before, after = layers_of(ghosts, local.ndim)
    extent = [whole - first - last for whole, first, last in zip(local.shape, before, after, strict=True)]
    if min(extent, default=0) < 0:
        raise ValueError(f"an array of shape {local.shape} has no room for the ghosts {ghosts}")
    is_column_major = local.flags.f_contiguous and not local.flags.c_contiguous
    strides = [stride // dtype.itemsize for stride in local.strides]
    if is_on_device:
        context()._await_device = await_cupy
    return _core.adopt(
        local, address, is_on_device, dtype, is_column_major, extent, strides, before, after, shape, offset
    )


def with_ghosts(array: ndarray, *, writable: bool = False) -> ndarray:
    """A view of an adopted array that also has the ghosts beyond its edges, such as a stencil's boundary values.

    With `writable`, which is collective, operations may write those ghosts from then on.
    """
    return _core.with_writable_ghosts(array) if writable else _core.with_ghosts(array)


class Loan:
    """The memory of a block, which stays valid while this object lives."""

    def __init__(self, token: object, protocol: str, interface: dict[str, Any]) -> None:
        self._token = token
        setattr(self, protocol, interface)


def local_block(array: ndarray, *, ghosts: bool = False) -> Any:
    """This rank's block as a NumPy array, or on CUDA a CuPy array, with no copy. Collective.

    Writes to it are writes to `array`, and ranks that hold the same block must write the same values. On OpenCL it is
    the host's copy, which must be borrowed again after each operation on `array`.
    """
    if not isinstance(array, operand):
        raise TypeError(f"expected a Tessera array, not {type(array).__name__}")
    (address, is_on_device, is_writable, _, extent, strides, before, after), token = _core.borrow(array)
    library = importlib.import_module("cupy") if is_on_device else numpy
    if is_on_device:
        array.device._await_device = await_cupy
    if not address:
        return library.empty(extent, array.dtype)
    byte_strides = tuple(stride * array.itemsize for stride in strides)
    if ghosts:
        address -= sum(map(operator.mul, before, byte_strides))
        extent = tuple(map(sum, zip(before, extent, after, strict=True)))
    interface = {
        "shape": extent,
        "strides": byte_strides,
        "typestr": array.dtype.str,
        "data": (address, not is_writable),
        "version": 3,
    }
    return library.asarray(
        Loan(token, "__cuda_array_interface__" if is_on_device else "__array_interface__", interface)
    )


def blocks(array: ndarray) -> list[tuple[slice, ...]]:
    """For each rank, the slices of the array that it holds. Collective."""
    return [tuple(map(slice, first, end)) for first, end in _core.blocks(array)]


class Halo:
    """The exchange of adopted arrays' ghosts, for the caller's own code. Tessera's operations need none. Collective."""

    def __init__(self, *arrays: ndarray, periodic: bool | Sequence[bool] = False, corners: bool = False) -> None:
        if not arrays or not all(isinstance(array, operand) for array in arrays):
            raise TypeError("a halo takes one or more arrays from adopt()")
        wraps = periodic if isinstance(periodic, Sequence) else [periodic] * max(array.ndim for array in arrays)
        self._context = arrays[0].device
        _, self._token = _core.create_halo(arrays, [int(each) for each in wraps], corners)

    def begin(self, *, add: bool = False) -> None:
        """Start to fill the ghosts, or to add them to their owners. Leave them alone until end()."""
        _core.exchange(self._context, self._token, add)

    def end(self) -> None:
        _core.exchange(self._context, self._token, -1)

    def exchange(self, *, add: bool = False) -> None:
        self.begin(add=add)
        self.end()


def to_dlpack(
    self: ndarray, /, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
) -> Any:
    """Lend an array that every rank holds whole, or else gather a copy of it. Collective."""
    options = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
    whole = tuple(slice(0, extent) for extent in self.shape)
    if self.size == 0 or all(block == whole for block in blocks(self)):
        return local_block(self).__dlpack__(**options, copy=copy)
    if copy is False:
        raise BufferError("the array is spread over the ranks; lend each one's part with tessera.local_block(x)")
    gathered = numpy.asarray(self)
    library = importlib.import_module("cupy") if self.device.kind == "cuda" else numpy
    # A write would not reach the array, as it does on one rank. Older consumers cannot be told that.
    gathered.flags.writeable = bool(copy) or max_version is None or max_version < (1, 0)
    return library.asarray(gathered).__dlpack__(**options)


def dlpack_device(self: ndarray) -> tuple[int, int]:
    """DLPack's number for the kind of memory that blocks are lent in, and the device's index."""
    if self.device.kind != "cuda":
        return (1, 0)
    kind, index = local_block(self).__dlpack_device__()
    return (kind, index)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> ndarray:
    """An array of another library's, which all ranks hold. With copy=False, its memory is adopted."""
    if isinstance(x, operand):
        return x.to_device(device or x.device).copy() if copy else x.to_device(device or x.device)
    is_on_host = x.__dlpack_device__()[0] == 1
    local = (numpy if is_on_host else importlib.import_module("cupy")).from_dlpack(x)
    with device or context():
        if copy is False:
            return adopt(local, offset=[0] * local.ndim)
        on_host = numpy.array(local if is_on_host else local.get(), order="C")
        return _core.from_host(context(), on_host, _dtypes.supported(local.dtype))
