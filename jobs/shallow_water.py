"""Waves from a drop in a periodic basin, by the shallow-water equations. It draws the surface as a picture.

    mpirun -np 4 python shallow_water.py --side 1024 --steps 2000 --picture surface.png

With `import numpy as np`, the same functions run on one core.
"""

import argparse
from typing import Any

import numpy
import tessera as np

GRAVITY, COURANT, MOST_PIXELS = 9.81, 0.3, 512


def step(h: Any, u: Any, v: Any, ratio: float) -> tuple[Any, Any, Any]:
    """One forward-backward step on a staggered grid, where u and v lie after h. `ratio` is dt / dx."""
    flux_x = u * (h + np.roll(h, -1, 0)) / 2
    flux_y = v * (h + np.roll(h, -1, 1)) / 2
    h = h - ratio * (flux_x - np.roll(flux_x, 1, 0) + flux_y - np.roll(flux_y, 1, 1))
    head = GRAVITY * h + (u * u + np.roll(u, 1, 0) ** 2 + v * v + np.roll(v, 1, 1) ** 2) / 4
    return h, u - ratio * (np.roll(head, -1, 0) - head), v - ratio * (np.roll(head, -1, 1) - head)


def draw(surface: Any, path: str) -> None:
    """All ranks gather a coarse copy, and the first draws it."""
    stride = -(-len(surface) // MOST_PIXELS)
    pixels = numpy.asarray(surface[::stride, ::stride])
    if np.context().rank == 0:
        from matplotlib import image

        image.imsave(path, pixels, cmap="Blues_r")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--picture", default="surface.png")
    options = parser.parse_args()

    x = np.linspace(-1, 1, options.side, endpoint=False)
    h = 1 + 0.05 * np.exp(-100 * ((x[:, None] - 0.3) ** 2 + x**2))
    u, v = np.zeros_like(h), np.zeros_like(h)
    water = float(h.sum())
    for _ in range(options.steps):
        h, u, v = step(h, u, v, COURANT / GRAVITY**0.5)
    np.print(f"highest wave {h.max() - 1:.6f}, water lost {1 - h.sum() / water:.1e}")
    draw(h, options.picture)


if __name__ == "__main__":
    main()
