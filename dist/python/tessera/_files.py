"""Files and checkpoints. Every rank makes each call, and reads or writes its own part if the format allows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

from . import _core, _streams
from ._core import ndarray

Path = str | os.PathLike[str]


def load(
    file: Path | IO[bytes],
    mmap_mode: None = None,
    allow_pickle: bool = False,
    *,
    parts: Sequence[int | None] | None = None,
) -> Any:
    """Load "FILE.npy", or "FILE:/name" from an HDF5, netCDF or MATLAB 7.3 file. A * stacks a series of files.

    `parts` names the layout that it is read into, as for redistribute(). Every rank reads the whole of an open file,
    and of each array that is taken from "FILE.npz".
    """
    if mmap_mode not in (None, "r", "c"):
        raise ValueError("a file cannot be mapped for writing; load it, and save it again")
    if not isinstance(file, (str, bytes, os.PathLike)) or os.fsdecode(file).endswith(".npz"):
        return _streams.load(file, allow_pickle, parts)
    return _core.load(os.fsdecode(file), parts)


def save(file: Path | IO[bytes], arr: Any, allow_pickle: bool = True) -> None:
    """Save to "FILE.npy" or "FILE:/name". It appears whole or not at all. As in NumPy, ".npy" is added if needed.

    To an open file, rank 0 alone writes, a piece at a time.
    """
    if not isinstance(file, (str, bytes, os.PathLike)):
        _streams.save(file, arr, allow_pickle)
        return
    path = os.fsdecode(file)
    _core.save((path if path.endswith(".npy") or ":/" in path else path + ".npy",), (arr,))


class Checkpoint(NamedTuple):
    step: int
    arrays: dict[str, ndarray]


def save_checkpoint(folder: Path, step: int, arrays: Mapping[str, Any]) -> None:
    """Save named arrays and a step, all or nothing, in place of any checkpoint in the folder."""
    _core.save_checkpoint(os.fsdecode(folder), step, tuple(arrays), tuple(arrays.values()))


def load_checkpoint(folder: Path) -> Checkpoint | None:
    """The step and the arrays of the folder's checkpoint, on any number of ranks, or None if none was ever saved."""
    if not _core.checkpoint_exists(os.fsdecode(folder)):
        return None
    step, pairs = _core.load_checkpoint(os.fsdecode(folder))
    return Checkpoint(step, dict(pairs))
