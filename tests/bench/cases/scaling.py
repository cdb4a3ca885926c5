"""Strong and weak scaling over this machine's cores, with a rank on each, up to 16.

A problem's `share` is its part of the work of the largest. Strong scaling runs the largest on every rank count, and
weak scaling gives each rank a sixteenth of it.
"""

import math
import os

from harness import Case, Work, tessera

MOST_RANKS = 16


def halved(shape, share):
    """The shape whose longest side has been halved until it has this share of the elements."""
    shape = list(shape)
    for _ in range(round(-math.log2(share))):
        shape[shape.index(max(shape))] //= 2
    return tuple(shape)


def stencil(share):
    neighbours = " + ".join(f"roll(u, {shift}, {axis})" for axis in range(3) for shift in (1, -1))
    shape = halved((512, 512, 256), share)
    return Work(f"v[...] = 0.4 * u + 0.1 * ({neighbours})", {"u": shape}, {"v": shape})


def product(share):
    shape = (round(2560 * share ** (1 / 3)),) * 2
    return Work("c[...] = a @ b", {"a": shape, "b": shape}, {"c": shape})


def fft(share):
    shape = halved((256, 256, 256), share)
    return Work("y[...] = np.fft.ifftn(np.fft.fftn(x))", {"x": shape}, {"y": shape}, "complex128")


def sort(share):
    """The input has few distinct values, so a ramp makes them all differ."""
    shape = halved((2**25,), share)
    return Work("y[...] = sort(x + 2.0**-40 * arange(len(x)))", {"x": shape}, {"y": shape})


def cases():
    counts = [ranks for ranks in (1, 2, 4, 8, MOST_RANKS) if ranks <= len(os.sched_getaffinity(0))]
    for problem in (stencil, product, fft, sort):
        strong = [tessera(problem(1), side=ranks, ranks=ranks) for ranks in counts]
        yield Case(f"scaling/strong/{problem.__name__}", strong, "1")
        weak = [tessera(problem(ranks / MOST_RANKS), side=ranks, ranks=ranks) for ranks in counts]
        yield Case(f"scaling/weak/{problem.__name__}", weak, "1", tolerance=math.inf)  # each has a result of its own
