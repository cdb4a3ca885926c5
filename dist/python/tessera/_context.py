"""Contexts: the ranks and devices that arrays lie on."""

from __future__ import annotations

import builtins
import random
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _core


def refuse_another_mpi() -> None:
    """Open MPI's handles differ from those of MPICH and its kin, so the first call would crash."""
    theirs = sys.modules.get("mpi4py.MPI")
    if theirs and (theirs.get_vendor()[0] == "Open MPI") != _core.is_for_open_mpi:
        ours = "Open MPI" if _core.is_for_open_mpi else "another MPI"
        raise RuntimeError(
            f"mpi4py uses {theirs.get_vendor()[0]}, but Tessera was built for {ours}; build both for one"
        )


class Context(_core.Context):
    """The ranks of an mpi4py communicator, or of the whole job, each with a device. Making one is collective.

    `device` is "auto", "native", "cuda" or "opencl", with ":INDEX" to name one; the default is TESSERA_DEVICE, or else
    "auto". `threads` defaults to the rank's share of the cores, and `memory_limit` is in bytes a rank. Inside
    `with context:`, new arrays are made on it.
    """

    def __init__(
        self,
        comm: Any = None,
        *,
        device: str | None = None,
        threads: int = 0,
        memory_limit: int = 0,
        reproducible: bool = False,
        allow_tf32: bool = False,
    ) -> None:
        if comm is not None and not hasattr(comm, "py2f"):
            raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
        if memory_limit < 0:
            raise ValueError(f"memory_limit is {memory_limit}; give a number of bytes, or 0 for no limit")
        refuse_another_mpi()
        handle = None if comm is None else comm.py2f()
        seed = self._open(handle, device, threads, memory_limit, reproducible, allow_tf32, secrets.randbits(64))
        self._entropy = random.Random(seed)  # It is the same on all ranks, and random.seed() leaves it alone.
        self.rank, self.ranks, self.threads, self.kind = self._describe()
        self._outer: list[_core.Context | None] = []

    def __enter__(self) -> Context:
        self._outer.append(_core.make_current(self))
        return self

    def __exit__(self, *_: object) -> None:
        _core.make_current(self._outer.pop())

    def __repr__(self) -> str:
        return f"<tessera.Context of {self.ranks} rank{'s' * (self.ranks != 1)} on {self.kind}>"

    def explain(self) -> str:
        """Finish the waiting work, and describe this rank's plans: layouts, steps, bytes and memory. Collective."""
        self.sync()
        return self._explain()


_default: Context | None = None
_making_default = threading.Lock()


def init(comm: Any = None, **options: Any) -> Context:
    """Make the default context, with the arguments of Context. Without this call, the first array makes it."""
    global _default
    if _default is not None:
        raise RuntimeError("the default context exists already; call init() before any array is made")
    _default = Context(comm, **options)
    _core.make_current(_default)
    return _default


def default_context() -> Context:
    with _making_default:
        context = _default or init()
    _core.make_current(context)
    return context


def context() -> Context:
    """The context on which new arrays are made."""
    current: Context = _core.current()
    return current


def sync() -> None:
    """Finish the work on all live arrays of the current context. Collective."""
    context().sync()


def counters() -> dict[str, int]:
    """This rank's counts in the current context. `bytes_gathered` counts whole arrays brought to it. Local."""
    return context().counters()


def explain() -> str:
    """Finish the waiting work, and describe the current context's plans. Collective."""
    return context().explain()


@contextmanager
def profile() -> Iterator[None]:
    """Print on standard error where the time of a `with` block went. Collective."""
    current = context()
    is_ours = current._profile(True)
    yield
    if is_ours:
        current._profile(False)


@contextmanager
def deferred() -> Iterator[None]:
    """Let the work on adopted and borrowed memory fuse until a `with` block ends. Leave that memory alone meanwhile."""
    current = context()
    current._flush()
    current._deferrals += 1
    try:
        yield
    finally:
        current._deferrals -= 1
        current._flush()


def print(
    *objects: object, sep: str | None = " ", end: str | None = "\n", file: Any = None, flush: bool = False
) -> None:
    """As Python's print, but shown once, by rank 0. Every rank calls it."""
    texts = [str(each) for each in objects]
    if context().rank == 0:
        builtins.print(*texts, sep=sep, end=end, file=file, flush=flush)
