"""An mpi4py solver that hands one routine to Tessera: the implicit diffusion of a field that it advects itself.

    mpirun -np 4 python diffusion.py

The solver keeps its own NumPy slab, ghost rows and messages. Tessera computes on that slab with no copy.
"""

import numpy
import tessera as np
from mpi4py import MPI
from numpy.typing import NDArray

SIDE, STEPS, DIFFUSION = 96, 20, 0.5


def advect(slab: NDArray[numpy.float64], comm: MPI.Intracomm) -> None:
    """The solver's own routine: move the field on by one row. The slab's first row is a ghost."""
    comm.Sendrecv(slab[-1], (comm.rank + 1) % comm.size, recvbuf=slab[0], source=(comm.rank - 1) % comm.size)
    slab[1:] = slab[:-1].copy()


def damping(side: int) -> np.ndarray:
    """What a backward Euler step of the five-point Laplacian divides each Fourier mode by."""
    down, across = np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)
    divisor: np.ndarray = 1 + 4 * DIFFUSION * (np.sin(np.pi * down) ** 2 + np.sin(np.pi * across) ** 2)
    return divisor


def diffuse(field: np.ndarray, divisor: np.ndarray) -> None:
    """The routine that is handed over. It needs the whole field, which no rank holds."""
    with np.deferred():
        field[...] = np.fft.irfft2(np.fft.rfft2(field) / divisor, s=field.shape)


def main() -> None:
    comm = MPI.COMM_WORLD
    rows = numpy.array_split(numpy.arange(SIDE), comm.size)[comm.rank]
    slab = numpy.zeros((1 + len(rows), SIDE))
    slab[1:] = numpy.sin(2 * numpy.pi * 3 * rows / SIDE)[:, None]

    np.init(comm)
    field, divisor = np.adopt(slab, ghosts=[(1, 0), 0]), damping(SIDE)
    for _ in range(STEPS):
        advect(slab, comm)
        diffuse(field, divisor)

    decay = (1 + 4 * DIFFUSION * numpy.sin(numpy.pi * 3 / SIDE) ** 2) ** -STEPS
    exact = decay * numpy.sin(2 * numpy.pi * 3 * (rows - STEPS) / SIDE)[:, None]
    error = comm.allreduce(abs(slab[1:] - exact).max(initial=0), MPI.MAX)
    np.print(f"the wave fell to {decay:.6f}, and the largest error is {error:.1e}")


if __name__ == "__main__":
    main()
