"""The draws that are no rows of the function table: those of Python's own objects, and further distributions.

NumPy's samplers draw the distributions, on the host. An array's elements are cut into runs in row-major order. Each run
has a stream of its own, and is drawn by the rank that holds it, so the values are the same on any ranks.
"""

from __future__ import annotations

import math
import sys
import threading
import warnings
from collections.abc import Callable, MutableSequence, Sequence
from numbers import Number
from typing import Any

import numpy

from ._blockwise import apply_to_blocks, context_of
from ._core import operand
from ._numpy import from_numpy, to_numpy

RUN = 4096
COUNTS = ("binomial", "geometric", "poisson")
NUMERIC = (Number, list, tuple, operand, numpy.ndarray, numpy.bool)


class Sampler(threading.local):
    """One of NumPy's generators. To set its state costs far less than to make one."""

    def __init__(self) -> None:
        self.generator = numpy.random.Generator(numpy.random.Philox(0))
        self.start: Any = {**self.generator.bit_generator.state, "state": {"counter": [0] * 4}, "buffer": [0] * 4}

    def draw(self, name: str, key: int, run: int, parameters: Sequence[Any], size: Any) -> Any:
        self.start["state"]["key"] = [key, run]
        self.generator.bit_generator.state = self.start
        return getattr(self.generator, name)(*parameters, size)


sampler = Sampler()


def draw_in_runs(name: str, key: int, parameters: Sequence[Any], shape: tuple[int, ...]) -> Any:
    package, count = sys.modules["tessera"], math.prod(shape)
    runs, dtype = -(-count // RUN), numpy.int64 if name in COUNTS else numpy.float64

    def in_runs(parameter: Any) -> Any:
        elements = package.broadcast_to(parameter, shape).ravel()
        return package.pad(elements, (0, runs * RUN - count), "edge").reshape(runs, RUN)

    def draw_block(numbers: Any, *blocks: Any) -> Any:
        block = numpy.empty(numbers.shape, dtype)
        for row in range(len(block) if block.size else 0):
            own = [each[row] if numpy.ndim(each) else each for each in blocks]
            block[row] = sampler.draw(name, key, int(numbers[row, 0]), own, RUN)
        return block

    numbers = package.broadcast_to(package.arange(runs)[:, None], (runs, RUN))
    operands = [in_runs(each) if package.ndim(each) else package.asarray(each).item() + 0 for each in parameters]
    drawn = apply_to_blocks(draw_block, [numbers, *operands], [dtype], parts=(None, 1))
    return drawn.ravel()[:count].reshape(shape).copy()


def holds_objects(population: Any) -> bool:
    if isinstance(population, numpy.ndarray):
        return population.dtype.kind not in "biufc"
    if not isinstance(population, (list, tuple)) or not population:
        return False
    return holds_objects(population[0]) or not isinstance(population[0], NUMERIC)


class Draws:
    """What a generator and the module `random` have in common. They supply the table's rows."""

    random: Callable[..., Any]
    standard_normal: Callable[..., Any]
    permutation: Callable[..., Any]
    _choice: Callable[..., Any]
    _shuffle: Callable[..., Any]

    def _draw(self, name: str, size: Any, *parameters: Any) -> Any:
        key = int(self.random() * 2**53)
        if size is None and all(isinstance(each, (int, float)) for each in parameters):
            return sampler.draw(name, key, 0, parameters, None)
        package = sys.modules["tessera"]
        with context_of(parameters) as ranks:
            shapes = [package.shape(each) for each in parameters]
            shape = package.broadcast_shapes(*(shapes if size is None else [size]))
            if package.broadcast_shapes(shape, *shapes) != shape:
                raise ValueError(f"parameters of shapes {shapes} cannot be broadcast to the size {shape}")
            if math.prod(shape) > RUN:
                return draw_in_runs(name, key, parameters, shape)
        own = [to_numpy(each, is_counted=False) if isinstance(each, operand) else each for each in parameters]
        drawn = sampler.draw(name, key, 0, own, None if size is None else shape)
        return from_numpy(drawn, ranks) if isinstance(drawn, numpy.ndarray) else drawn

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0) -> Any:
        """As NumPy's. A choice among strings or other objects is NumPy's array, since Tessera has no such dtype."""
        if not holds_objects(a):
            return self._choice(a, size, replace, p, axis)
        population = numpy.asarray(a)
        return population.take(numpy.asarray(self._choice(population.shape[axis], size, replace, p)), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffle an array along an axis, or a list, in place."""
        if isinstance(x, MutableSequence) and axis == 0:
            for place, item in enumerate([x[each] for each in self.permutation(len(x)).tolist()]):
                x[place] = item
        else:
            self._shuffle(x, axis)

    def multivariate_normal(
        self, mean: Any, cov: Any, size: Any = None, check_valid: str = "warn", tol: float = 1e-8
    ) -> Any:
        """As NumPy's. The last bits depend on the ranks, as those of a matrix product do."""
        package = sys.modules["tessera"]
        with context_of((mean, cov)):
            mean, cov = package.asarray(mean, float), package.asarray(cov, float)
            if mean.ndim != 1 or cov.shape != mean.shape * 2:
                raise ValueError(f"mean has shape {mean.shape} and cov {cov.shape}, but they must be (n,) and (n, n)")
            # Unlike the eigenvectors, the symmetric square root is unique.
            variances, axes = package.linalg.eigh(cov)
            root = (axes * package.sqrt(abs(variances))) @ axes.T
            if check_valid != "ignore" and not package.allclose(root @ root, cov, tol, tol):
                if check_valid == "raise":
                    raise ValueError("cov is not symmetric and positive semidefinite")
                warnings.warn("cov is not symmetric and positive semidefinite", RuntimeWarning, stacklevel=2)
            shape = () if size is None else package.broadcast_shapes(size)
            return mean + self.standard_normal(shape + mean.shape) @ root

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return self._draw("beta", size, a, b)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._draw("binomial", size, n, p)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self._draw("chisquare", size, df)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self._draw("gamma", size, shape, scale)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._draw("geometric", size, p)

    def pareto(self, a: Any, size: Any = None) -> Any:
        return self._draw("pareto", size, a)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._draw("poisson", size, lam)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._draw("rayleigh", size, scale)

    def standard_cauchy(self, size: Any = None) -> Any:
        return self._draw("standard_cauchy", size)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return self._draw("standard_t", size, df)

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        return self._draw("triangular", size, left, mode, right)

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        return self._draw("vonmises", size, mu, kappa)

    def weibull(self, a: Any, size: Any = None) -> Any:
        return self._draw("weibull", size, a)
