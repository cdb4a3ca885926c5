"""Scans against a hand-written loop, sorts against NumPy's on one core, and both against PyTorch's on a GPU."""

from harness import Case, Work, peer, program

COUNT = 2**25
SPREADS = {"1rank": 1, "2ranks": 2}


def race(name, device, baseline, target, function, dtype, shape, ranks=1):
    problem = (function, dtype, ",".join(map(str, shape)), ranks)
    commands = [peer("order", side, *problem, is_peer=False) for side in (device, baseline)]
    return Case(name, commands, baseline, target, 1e-3 if (function, dtype) == ("cumsum", "float32") else 1e-9)


def cases():
    work = Work("b[...] = cumsum(a)", {"a": (COUNT,)}, {"b": (COUNT,)})
    for spread, ranks in SPREADS.items():
        yield Case(f"order/cumsum/{spread}", [program("scan", *work.arguments(), ranks=ranks)], "by hand", 0.8)
        for dtype in ("float64", "int32"):
            target = 0.7 if ranks == 1 else 0.7 * 1.4
            yield race(f"order/sort_{dtype}/{spread}", "native", "numpy", target, "sort", dtype, (COUNT,), ranks)
    yield race("order/argsort", "native", "numpy", None, "argsort", "float64", (COUNT // 8,))
    for length in (4, 32, 200, 1000):
        yield race(f"order/rows{length}", "native", "numpy", None, "sort", "float64", (COUNT // 8 // length, length))
    for count in (6 * 10**5, 6 * 10**6):
        for function in ("sort", "argsort", "searchsorted", "isin", "unique"):
            yield race(f"order/memory/{function}/{count}", "native", "numpy", None, function, "float64", (count,), 3)

    for function, dtypes in {"cumsum": "float64 float32", "sort": "float64 int32", "argsort": "float64 int32"}.items():
        for dtype in dtypes.split():
            yield race(f"order_gpu/{function}_{dtype}", "cuda", "torch", 0.8, function, dtype, (COUNT,))
    for function in ("cumsum", "sort"):
        for length in (16, 1000, 10000):
            shape = (COUNT // length, length)
            yield race(f"order_gpu/{function}_rows{length}", "cuda", "torch", None, function, "float32", shape)
