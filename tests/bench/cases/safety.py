"""What safety costs: saving against a plain write, and reproducible sums against ordinary ones."""

from harness import BUILD, Case, program

FILES = {"npy": "u.npy", "hdf5": "u.h5:/u", "checkpoint": "checkpoint"}
SPREADS = {"1rank": (1, 1), "2ranks": (2, 1), "2threads": (1, 2)}


def spanning(bits):
    return f"(random(n, 1) - 0.5) * 2 ** ({bits} * (random(n, 2) - 0.5))"


def exact(name, terms, dtype="float64", text="y = sum(x)", target=0.5, spread="1rank"):
    ranks, threads = SPREADS[spread]
    draw = f"n = 2**25; x = ({terms}).astype({dtype})"
    command = program("exact", "--device", "native", "--program", text, draw, ranks=ranks, threads=threads)
    return Case(f"exact/{name}/{spread}", [command], "ordinary", target)


def exact_on_gpu(name, terms, dtype="float64", text="y = sum(x)", target=0.25):
    command = program("exact", "--device", "cuda", "--program", text, f"n = 2**27; x = ({terms}).astype({dtype})")
    return Case(f"gpu/exact/{name}", [command], "ordinary", target)


def cases():
    for kind, name in FILES.items():
        for spread in ("1rank", "2ranks"):
            command = program("save", BUILD.resolve(), name, ranks=SPREADS[spread][0])
            yield Case(f"save/{kind}/{spread}", [command], "plain write", 0.7)
    for spread in SPREADS:
        yield exact("sum", spanning(0), spread=spread)
    for dtype in ("float32", "complex128"):
        yield exact(f"sum-{dtype}", spanning(0), dtype)
    for bits in (100, 1000):
        yield exact(f"float64-over-{bits}-bits", spanning(bits), target=None)
    yield exact("dot", spanning(0), text="y = x @ x", target=None)
    for dtype in ("float32", "float64", "complex128"):
        yield exact_on_gpu(dtype, spanning(0), dtype)
    yield exact_on_gpu("float64-over-1000-bits", spanning(1000), target=None)
    for dtype in ("float32", "float64"):
        yield exact_on_gpu(f"dot-{dtype}", spanning(0), dtype, "y = x @ x")
        for axis in (0, 1):
            yield exact_on_gpu(f"axis{axis}-{dtype}", "random((n // 8192, 8192), 1)", dtype, f"y = sum(x, {axis})")
    yield exact_on_gpu("short-rows-float32", "random((n // 128, 128), 1)", "float32", "y = sum(x, 1)")
