"""Stencils on a cube, as program text. programs/stencil.c has the same weights."""

from itertools import product

from harness import Work

WEIGHTS = {7: (0.4, 0.1), 27: (0.4, 0.05, 0.02, 0.0075)}
INSIDE = "[1:-1, 1:-1, 1:-1]"


def sliced(offset):
    return "u[" + ", ".join((":-2", "1:-1", "2:")[step + 1] for step in offset) + "]"


def rolled(offset):
    axes = tuple(axis for axis, step in enumerate(offset) if step)
    return f"roll(u, {tuple(-offset[axis] for axis in axes)}, {axes})" if axes else "u"


def expression(points, term):
    """A weight times the sum of the neighbours at each distance."""
    offsets = list(product((-1, 0, 1), repeat=3))
    shells = [[term(o) for o in offsets if sum(map(abs, o)) == distance] for distance in range(4)]
    return " + ".join(f"{w} * ({' + '.join(shell)})" for w, shell in zip(WEIGHTS[points], shells, strict=False))


def stencil(points, side, periodic=False):
    text = f"v[...] = {expression(points, rolled)}" if periodic else f"v{INSIDE} = {expression(points, sliced)}"
    return Work(text, {"u": (side,) * 3}, {"v": (side,) * 3})


def for_numexpr(points):
    views = {}

    def name(offset):
        views[f"u{len(views)}"] = sliced(offset)
        return f"u{len(views) - 1}"

    text = expression(points, name)
    return f"evaluate('{text}', dict({', '.join(f'{key}={view}' for key, view in views.items())}), out=v{INSIDE})"
