"""What safety costs: saving against a plain write, and reproducible sums against ordinary ones."""

from harness import BUILD, Case, program

FILES = {"npy": "u.npy", "hdf5": "u.h5:/u", "checkpoint": "checkpoint"}
SPREADS = {"1rank": (1, 1), "2ranks": (2, 1), "2threads": (1, 2)}


def exact(name, text, dtype="float64", bits=0, target=None, spread="1rank", cancel=False):
    ranks, threads = SPREADS[spread]
    terms = [dtype, bits, "cancel"] if cancel else [dtype, bits]
    command = program("exact", "--device", "native", "--program", text, *terms, ranks=ranks, threads=threads)
    return Case(f"exact/{name}/{spread}", [command], "ordinary", target)


def cases():
    for kind, name in FILES.items():
        for spread in ("1rank", "2ranks"):
            command = program("save", BUILD.resolve(), name, ranks=SPREADS[spread][0])
            yield Case(f"save/{kind}/{spread}", [command], "plain write", 0.7)
    for spread in SPREADS:
        yield exact("sum", "y = sum(x)", target=0.5, spread=spread)
    yield exact("sum-float32", "y = sum(x)", "float32", target=0.5)
    yield exact("sum-complex128", "y = sum(x)", "complex128", target=0.5)
    yield exact("sum-over-100-bits", "y = sum(x)", bits=100, target=0.5)
    yield exact("sum-over-1000-bits", "y = sum(x)", bits=1000, target=0.5)
    yield exact("sum-float32-over-100-bits", "y = sum(x)", "float32", bits=100, target=0.5)
    for dtype, bits in (("float64", 100), ("float64", 1000), ("float32", 50), ("float32", 100), ("float32", 240)):
        yield exact(f"{dtype}-over-{bits}-bits-cancelling", "y = sum(x)", dtype, bits, target=0.5, cancel=True)
    yield exact("dot", "y = x @ x")
