"""Generators of random numbers. Their values are the same on any ranks, and differ from NumPy's."""

from __future__ import annotations

from functools import wraps
from typing import Any

from . import _core


class Generator:
    """What default_rng() gives. Its methods are those of numpy.random.Generator."""

    __module__ = "tessera.random"

    def __init__(self, state: object) -> None:
        self._state = state


def add_method(name: str, row: _core.function) -> None:
    @wraps(row, updated=())
    def method(self: Generator, *arguments: Any, **keywords: Any) -> Any:
        return row(self._state, *arguments, **keywords)

    setattr(Generator, name, method)


def install(module: Any) -> None:
    make_state = module.default_rng

    def default_rng(seed: Any = None) -> Generator:
        """A generator. With no seed it differs from run to run, and is still the same on all ranks."""
        return seed if isinstance(seed, Generator) else Generator(make_state(seed))

    module.default_rng, module.Generator = default_rng, Generator
