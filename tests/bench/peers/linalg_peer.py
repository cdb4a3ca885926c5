"""Linear algebra in NumPy, or in PyTorch on the GPU. The words are the library, and then those of programs/linalg.c."""

import sys

from peer import best_seconds, report, require, serve


def measure(work):
    name, task, *extents = work.words
    batch, m, n = map(int, extents)
    library, place, finish = require(name), {}, lambda: None
    if name == "torch":
        if not library.cuda.is_available():
            sys.exit(77)
        place, finish = {"device": "cuda"}, library.cuda.synchronize
    i, j = library.arange(batch * m, **place)[:, None], library.arange(n, **place)
    residues = ((i + 1) * (j + 1) * 7919 + (i + j) * (i + j) * 104729) % 1000003
    a = library.asarray(residues * residues % 999983, dtype=library.float64) / 999983 - 0.5
    a = a + (i % m == j) * (n if task == "cholesky" else 0)
    a = a.reshape((m, n) if batch == 1 else (batch, m, n))
    b, linalg = library.ones_like(a[..., :1]), library.linalg
    run = {
        "solve": lambda: linalg.solve(a, b),
        "cholesky": lambda: linalg.cholesky(a),
        "qr": lambda: linalg.qr(a)[1],
        "eigh": lambda: linalg.eigh(a)[0],
        "svd": lambda: linalg.svd(a, full_matrices=False)[1],
    }[task]
    total = float(abs(run()).sum())
    report(name, best_seconds(run, finish), [total, total])


serve(measure)
