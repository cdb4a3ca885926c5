"""Text, archives and open files, which one process must write. Rank 0 does, and gathers a piece at a time."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy
from numpy.lib import format as npy
from numpy.typing import NDArray

from . import _dtypes
from ._blockwise import context_of, failing_together
from ._context import Context, context
from ._core import operand
from ._numpy import from_numpy, holds_array, to_numpy

PIECE_BYTES = 8 << 20
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".lzma": lzma.open}
Pieces = Iterator[NDArray[Any]]


def as_either_array(value: Any) -> Any:
    """What holds none of Tessera's arrays stays with NumPy, so it may have any dtype."""
    return sys.modules["tessera"].asarray(value) if holds_array(value) else numpy.asanyarray(value)


def slabs_of(array: Any, least_ndim: int = 1) -> list[Any]:
    """Views that follow each other in row-major order. There is always one, and none has fewer axes than that."""
    if not isinstance(array, operand) or array.nbytes <= PIECE_BYTES:
        return [array]
    rows = PIECE_BYTES // (array.nbytes // len(array))
    if rows == 0 and array.ndim > least_ndim:
        return [slab for row in array for slab in slabs_of(row, least_ndim)]
    rows = max(rows, 1)
    return [array[start : start + rows] for start in range(0, len(array), rows)]


def write_on_first_rank(slabs: Sequence[Any], write: Callable[[Pieces], None]) -> None:
    """`write` is given the slabs' elements. All ranks gather all of those even if it fails, and so stay in step."""
    ranks = context_of(slabs)
    pieces = (to_numpy(slab) if isinstance(slab, operand) else slab for slab in slabs)
    with failing_together(ranks):
        try:
            if ranks.rank == 0:
                write(pieces)
        finally:
            for _ in pieces if ranks.ranks > 1 else ():
                pass


@contextmanager
def draft_of(file: Any) -> Iterator[Any]:
    """Where to write, so that a failure leaves an earlier file whole. An open file or a device is written as it is."""
    path = None if hasattr(file, "write") else Path(os.fsdecode(file))
    if path is None or (path.exists() and not path.is_file()):
        yield path or file
        return
    target = path.resolve()
    with TemporaryDirectory(prefix=".tessera-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_npy(file: IO[bytes], array: Any, pieces: Pieces, allow_pickle: bool) -> None:
    if not isinstance(array, operand):
        npy.write_array(file, next(pieces), allow_pickle=allow_pickle)
        return
    npy.write_array_header_1_0(file, {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape})
    for piece in pieces:
        file.write(piece.tobytes())


def save(file: IO[bytes], value: Any, allow_pickle: bool) -> None:
    def write(pieces: Pieces) -> None:
        write_npy(file, array, pieces, allow_pickle)
        file.flush()

    array = as_either_array(value)
    write_on_first_rank(slabs_of(array), write)


def save_archive(file: Any, unnamed: Sequence[Any], named: dict[str, Any], allow_pickle: bool, method: int) -> None:
    def write(pieces: Pieces) -> None:
        with draft_of(file) as draft, zipfile.ZipFile(draft, "w", method) as archive:
            for (name, array), own in zip(arrays.items(), slabs, strict=True):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    write_npy(member, array, islice(pieces, len(own)), allow_pickle)

    numbered = {f"arr_{number}": value for number, value in enumerate(unnamed)}
    if twice := numbered.keys() & named.keys():
        raise ValueError(f"{min(twice)} is the name of an array that is given with no name")
    arrays = {name: as_either_array(value) for name, value in (named | numbered).items()}
    if not hasattr(file, "write"):
        file = os.fsdecode(file).removesuffix(".npz") + ".npz"
    slabs = [slabs_of(array) for array in arrays.values()]
    write_on_first_rank(list(chain(*slabs)), write)


def savez(file: Any, *args: Any, allow_pickle: bool = True, **kwds: Any) -> None:
    """As numpy.savez. Rank 0 writes all of it, so save() and save_checkpoint() are the calls for large arrays."""
    save_archive(file, args, kwds, allow_pickle, zipfile.ZIP_STORED)


def savez_compressed(file: Any, *args: Any, allow_pickle: bool = True, **kwds: Any) -> None:
    """As savez(), but the archive is compressed."""
    save_archive(file, args, kwds, allow_pickle, zipfile.ZIP_DEFLATED)


def create_text(file: Any, encoding: str | None) -> Any:
    if hasattr(file, "write"):
        return nullcontext(file)
    return OPENERS.get(file.suffix, open)(file, "wt", encoding=encoding)


def savetxt(
    fname: Any,
    X: Any,
    fmt: str | Sequence[str] = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    """As numpy.savetxt. Rank 0 alone writes, also to a file that is open on all ranks."""

    def write(pieces: Pieces) -> None:
        with draft_of(fname) as draft, create_text(draft, encoding) as file:
            for number, piece in enumerate(pieces):
                before, after = header * (number == 0), footer * (number == len(slabs) - 1)
                numpy.savetxt(file, piece, fmt, delimiter, newline, before, after, comments, encoding)
            file.flush()

    slabs = slabs_of(array := as_either_array(X), array.ndim)
    write_on_first_rank(slabs, write)


def from_file(value: Any, ranks: Context, parts: Sequence[int | None] | None) -> Any:
    """What Tessera has no dtype for stays as NumPy has read it."""
    if not isinstance(value, numpy.ndarray) or value.dtype.newbyteorder("=") not in _dtypes.DTYPES:
        return value
    array = from_numpy(value, ranks)
    return array if parts is None else sys.modules["tessera"].redistribute(array, parts)


class Archive(Mapping[str, Any]):
    """The arrays of an .npz file, by name. Taking one is collective."""

    def __init__(self, source: Any, parts: Sequence[int | None] | None) -> None:
        self._source, self._context, self._parts = source, context(), parts
        self.files: list[str] = source.files

    def __getitem__(self, name: str) -> Any:
        return from_file(self._source[name], self._context, self._parts)

    def __contains__(self, name: object) -> bool:
        return name in self._source

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __enter__(self) -> Archive:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()


def load(file: Any, allow_pickle: bool, parts: Sequence[int | None] | None) -> Any:
    with failing_together(context()):
        found = numpy.load(file, allow_pickle=allow_pickle)
    return Archive(found, parts) if isinstance(found, numpy.lib.npyio.NpzFile) else from_file(found, context(), parts)
