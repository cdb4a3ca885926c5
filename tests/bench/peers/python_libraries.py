"""Measure one script in one library. The words are `tessera`, `numpy`, `heat` or `dask`, and the script's name."""

import sys
import time

from peer import np, pattern, report, require


def stencil(xp, u):
    for _ in range(4):
        u = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
    return u


def logistic(xp, x, y, w):
    for _ in range(4):
        w = w - (1 / (1 + xp.exp(-(x @ w))) - y) @ x / len(y)
    return w


# Each has the shapes of its arguments. The sum of the squares of its result is read.
SCRIPTS = {
    "chain": (lambda xp, a, b: xp.sqrt(a * a + b * b) * 0.5 + a * b - 1, [(8_000_000,), (8_000_000,)]),
    "stencil": (stencil, [(2048, 2048)]),
    "standardize": (lambda xp, x: (x - xp.mean(x, axis=0)) / xp.std(x, axis=0) + x, [(100_000, 100)]),
    "logistic": (logistic, [(100_000, 100), (100_000,), (100,)]),
    "product": (lambda xp, a, b: a @ b, [(1500, 1500), (1500, 1500)]),
}


def open_library(name):
    """Its module, how it takes a NumPy array, and its rank. Large arrays are split in two along their first axis."""
    if name == "heat":
        heat = require("heat")
        return heat, lambda a: heat.array(a, split=0 if len(a) > 100 else None), heat.MPI_WORLD.rank
    if name == "dask":
        dask = require("dask.array")
        require("dask").config.set(scheduler="threads", num_workers=2)
        return dask, lambda a: dask.from_array(a, (len(a) // 2 if len(a) > 100 else -1, *a.shape[1:])).persist(), 0
    module = require(name)
    return module, module.asarray, 0 if module is np else module.context().rank


def measure(library, name):
    xp, put, rank = open_library(library)
    function, shapes = SCRIPTS[name]
    arrays = [put(pattern(k, "float64", shape)) for k, shape in enumerate(shapes)]
    samples = []
    for _ in range(4):
        start = time.perf_counter()
        result = function(xp, *arrays)
        total = xp.sum(result * result)
        del result
        total = float(total)
        samples.append(time.perf_counter() - start)
    if rank == 0:
        report(library, min(samples), [total, total])


measure(*sys.argv[1:])
