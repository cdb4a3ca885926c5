"""Generators of random numbers. Their values are the same on any ranks, and differ from NumPy's."""

from __future__ import annotations

import sys
from typing import Any

from . import _core
from ._context import context
from ._draws import Draws

# Draws has these names, and passes arrays on to the table's rows.
WRAPPED = ("choice", "shuffle")


class Generator(Draws):
    """What default_rng() gives. Its methods are those of numpy.random.Generator."""

    __module__ = "tessera.random"

    def __init__(self, state: object) -> None:
        self._state = state

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Tessera has no {type(self).__name__}.{name}")


class RandomState(Generator):
    """A generator with the methods of numpy.random.RandomState, which are the module's functions."""

    __module__ = "tessera.random"

    def __init__(self, seed: Any = None) -> None:
        self.seed(seed)

    def seed(self, seed: Any = None) -> None:
        self._state = sys.modules["tessera.random"].default_rng(seed)._state

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def random_sample(self, size: Any = None) -> Any:
        return self.random(size)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        drawn = self.integers(low, high, size, dtype)
        return int(drawn) if size is None and dtype is int else drawn


def add_method(name: str, row: _core.function) -> None:
    def method(self: Generator, *arguments: Any, **keywords: Any) -> Any:
        return row(self._state, *arguments, **keywords)

    method.__name__, method.__qualname__, method.__wrapped__ = name, f"Generator.{name}", row  # type: ignore[attr-defined]
    method.__doc__ = f"As numpy.random.Generator.{name}. What it communicates: {row._communicates}"
    setattr(Generator, f"_{name}" if name in WRAPPED else name, method)


def plain_seed(seed: Any) -> Any:
    """With no seed, the library would draw one from the module's stream, which the script may have seeded."""
    if seed is None:
        return context()._entropy.getrandbits(64)
    if isinstance(seed, int) and seed >= 2**127:
        return [seed >> shift & (2**64 - 1) for shift in range(0, seed.bit_length(), 64)]
    return seed.tolist() if hasattr(seed, "tolist") else seed


def install(module: Any) -> None:
    make_state, set_seed = module.default_rng, module.seed

    def default_rng(seed: Any = None) -> Generator:
        """A generator. With no seed it differs from run to run, and is still the same on all ranks."""
        return seed if isinstance(seed, Generator) else Generator(make_state(plain_seed(seed)))

    def seed(seed: Any = None) -> None:
        """Start the module's stream again. With no seed it differs from run to run, as in default_rng()."""
        set_seed(plain_seed(seed))

    own_stream = Draws()
    vars(own_stream).update({name: getattr(module, name) for name in ("permutation", "random", "standard_normal")})
    vars(own_stream).update({f"_{name}": getattr(module, name) for name in WRAPPED})
    vars(module).update({name: getattr(own_stream, name) for name in vars(Draws) if not name.startswith("_")})
    vars(module).update(default_rng=default_rng, seed=seed, Generator=Generator, RandomState=RandomState)
