"""LAPACK's kinds of test matrix, and its test ratios. A ratio is an error in units of what a stable method may leave.
Each is computed in double precision, from a matrix that is first scaled to size 1. The unit is half of epsilon
throughout, so the ratios of eigenproblems and the SVD are twice LAPACK's own."""

import numpy as np

FLOATS = ("float32", "float64", "complex64", "complex128")
THRESHOLD, SVD_THRESHOLD, EIGH_THRESHOLD = 30, 50, 60
REGULAR = ("mild", "sqrt_condition", "worst_condition", "clustered", "huge", "faint")
KINDS = (*REGULAR, "deficient", "zero", "identity")


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def gaussian(random, dtype, *shape):
    values = random.standard_normal(shape)
    return values + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else values


def spectrum(kind, dtype, count):
    limits = np.finfo(dtype)
    epsilon, steps = float(limits.eps), np.linspace(0, 1, count)
    faint = 0.25 * float(limits.tiny) / epsilon
    return {
        "mild": 2**-steps,
        "sqrt_condition": (epsilon / 0.1) ** (steps / 2),
        "worst_condition": (epsilon / 0.1) ** steps,
        "clustered": np.where(steps < 0.5, 1 - epsilon * np.arange(count), 1e-3),
        "huge": 2**-steps / faint,
        "faint": 2**-steps * faint,
        "deficient": np.where(steps < 0.4, 2**-steps, 0),
        "zero": 0 * steps,
        "identity": 1 + 0 * steps,
    }[kind]


def make(random, kind, dtype, shape, symmetry=None):
    """A stack of matrices with the kind's singular values. `symmetry` is None, "hermitian" or "definite"."""
    *batch, m, n = shape
    count = min(m, n)
    left, right = (np.linalg.qr(gaussian(random, dtype, *batch, side, count))[0] for side in (m, n))
    values = spectrum(kind, dtype, count)
    if symmetry == "hermitian":
        values = values * random.choice([-1, 1], count)
    a = (
        np.broadcast_to(np.eye(m, n), shape)
        if kind == "identity"
        else (left * values) @ adjoint(left if symmetry else right)
    )
    return (a / 2 + adjoint(a) / 2 if symmetry else a).astype(dtype)


def wide(a):
    return a.astype(np.promote_types(a.dtype, np.float64))


def size(a):
    return np.abs(a).sum(-2).max(-1)


def ratio(error, scale, dtype):
    """The worst of a stack. A NaN counts as infinite."""
    with np.errstate(all="ignore"):
        ratios = np.where(error == 0, 0, error / scale / (np.finfo(dtype).eps / 2))
    return float(np.max(np.where(np.isnan(ratios), np.inf, ratios)))


def unit(a):
    """A power of two near the largest entry."""
    return 2.0 ** np.frexp(np.abs(wide(a)).max())[1]


def residual(a, product):
    """`product` is given a's unit, and gives the product of the factors in that unit."""
    scaled = wide(a) / unit(a)
    return ratio(size(scaled - product(unit(a))), max(a.shape[-2:]) * size(scaled), a.dtype)


def orthogonality(q):
    return ratio(size(np.eye(q.shape[-1]) - adjoint(wide(q)) @ wide(q)), q.shape[-2], q.dtype)


def solve_ratio(a, b, x):
    """LAPACK's matrices have at most 50 rows. Beyond that, the bound on the error grows with their number."""
    error = np.abs(wide(b) - wide(a) @ wide(x)).sum(-2)
    scale = size(wide(a))[..., None] * np.abs(wide(x)).sum(-2) * max(1, a.shape[-1] / 50)
    return ratio(error, scale, a.dtype)


def cholesky_ratio(a, factor):
    assert np.array_equal(factor, np.tril(factor)), "the factor is not triangular"
    return residual(a, lambda unit: wide(factor) / unit @ adjoint(wide(factor)))


def qr_ratio(a, q, r):
    diagonal = np.diagonal(r, axis1=-2, axis2=-1)
    assert np.array_equal(r, np.triu(r)), "R is not triangular"
    assert np.all((diagonal.real >= 0) & (diagonal.imag == 0)), "R's diagonal breaks the rule of signs"
    return max(orthogonality(q), residual(a, lambda unit: wide(q) @ (wide(r) / unit)))


def assert_leading_entries_are_positive(columns):
    sizes = np.abs(columns)
    first = np.argmax(sizes >= 0.999 * sizes.max(-2, keepdims=True), -2, keepdims=True)
    entries = np.take_along_axis(columns, first, -2)
    assert np.all((entries.real > 0) & (np.abs(entries.imag) < 1e-5)), "a vector breaks the rule of signs"


def eigh_ratio(a, values, vectors):
    assert np.all(np.diff(values) >= 0), "the eigenvalues do not ascend"
    assert_leading_entries_are_positive(vectors)
    v = wide(vectors)
    return max(orthogonality(vectors), residual(a, lambda unit: (v * (wide(values) / unit)[..., None, :]) @ adjoint(v)))


def eig_ratio(a, values, vectors):
    assert_leading_entries_are_positive(vectors)
    scaled, v = wide(a) / unit(a), wide(vectors)
    error = size(scaled @ v - v * (wide(values) / unit(a))[..., None, :])
    lengths = np.abs(np.linalg.norm(v, axis=-2) - 1)
    return max(ratio(error, a.shape[-1] * size(scaled) * size(v), a.dtype), ratio(lengths, a.shape[-1], a.dtype))


def svd_ratio(a, u, s, vh):
    assert np.all(np.diff(s) <= 0), "the singular values do not descend"
    assert np.all(s >= 0), "a singular value is negative"
    assert_leading_entries_are_positive(adjoint(vh) if a.shape[-2] >= a.shape[-1] else u)
    count = s.shape[-1]
    error = residual(a, lambda unit: wide(u[..., :count]) * (wide(s) / unit)[..., None, :] @ wide(vh[..., :count, :]))
    return max(orthogonality(u), orthogonality(adjoint(vh)), error)


def values_ratio(a, got, function):
    """Eigenvalues or singular values, beside those that NumPy's `function` gives in double precision."""
    scaled = wide(a) / unit(a)
    return ratio(np.abs(wide(got) / unit(a) - function(scaled)).max(-1), max(a.shape[-2:]) * size(scaled), a.dtype)


def least_squares_ratio(a, b, x):
    """The residual is orthogonal to the columns of the matrix."""
    scaled = wide(a) / unit(a)
    error = size(adjoint(scaled) @ (wide(b) - wide(a) @ wide(x)))
    scale = size(scaled) * (size(wide(b)) + size(wide(a)) * size(wide(x))) * max(a.shape)
    return ratio(error, scale, a.dtype)
