"""Do the work that the first word names with PETSc's vectors, and a stencil with its sparse matrices."""

from peer import best_seconds, checksum, np, report, require, serve

PETSc = require("petsc4py.PETSc")


def vectors(arrays):
    return [PETSc.Vec().createWithArray(array.reshape(-1)) for array in arrays.values()]


def chain(work):
    (a, b), (c,) = vectors(work.inputs), vectors(work.outputs)
    zeros = a.duplicate()
    zeros.set(0)

    def run():
        c.waxpy(1, a, b)
        c.pointwiseMax(c, zeros)
        c.axpy(1, b)

    return run


def distance(work):
    a, b = vectors(work.inputs)
    difference = a.duplicate()

    def run():
        difference.waxpy(-1, b, a)
        work.outputs["s"] = difference.dot(difference)

    return run


def stencil7(work):
    (u,), (v,) = vectors(work.inputs), vectors(work.outputs)
    shape = work.inputs["u"].shape
    inside = np.zeros(shape, bool)
    inside[1:-1, 1:-1, 1:-1] = True
    rows = np.flatnonzero(inside).astype(PETSc.IntType)
    offsets = np.array([-shape[1] * shape[2], -shape[2], -1, 0, 1, shape[2], shape[1] * shape[2]], PETSc.IntType)
    starts = np.concatenate([[0], 7 * np.cumsum(inside)]).astype(PETSc.IntType)
    weights = np.tile([0.1, 0.1, 0.1, 0.4, 0.1, 0.1, 0.1], rows.size)
    matrix = PETSc.Mat().createAIJ(inside.size, csr=(starts, (rows[:, None] + offsets).reshape(-1), weights))
    return lambda: matrix.mult(u, v)


def measure(work):
    seconds = best_seconds({"chain": chain, "distance": distance, "stencil7": stencil7}[work.words[0]](work))
    report("petsc", seconds, checksum(*work.outputs.values()))


serve(measure)
