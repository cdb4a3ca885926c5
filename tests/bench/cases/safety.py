"""What safety costs: saving against a plain write, and reproducible sums against ordinary ones."""

from harness import BUILD, Case, program

FILES = {"npy": "u.npy", "hdf5": "u.h5:/u", "checkpoint": "checkpoint"}
SPREADS = {"1rank": (1, 1), "2ranks": (2, 1), "2threads": (1, 2)}


def spanning(bits):
    return f"(random(n, 1) - 0.5) * 2 ** ({bits} * (random(n, 2) - 0.5))"


def uneven(bits):
    """Terms that span as widely, but of which many have one size."""
    return {
        "sparse": f"where(random(n, 3) < 0.9, 0, {spanning(bits)})",
        "sparser": f"where(random(n, 3) < 0.97, 0, {spanning(bits)})",
        "with-outliers": f"where(random(n, 3) < 0.99, random(n, 4), {spanning(bits)})",
        "bell-curves": f"2 ** (-{bits} / 2 * (arange(n) % 1000 / 500 - 1) ** 2)",
    }


def exact(name, terms, dtype="float64", text="y = sum(x)", target=0.5, spread="1rank", cancel=False):
    ranks, threads = SPREADS[spread]
    draw = f"n = 2**25; x = ({terms}).astype({dtype})" + ("; x[n // 2:] = -x[:n // 2]" if cancel else "")
    command = program("exact", "--device", "native", "--program", text, draw, ranks=ranks, threads=threads)
    return Case(f"exact/{name}/{spread}", [command], "ordinary", target)


def cases():
    for kind, name in FILES.items():
        for spread in ("1rank", "2ranks"):
            command = program("save", BUILD.resolve(), name, ranks=SPREADS[spread][0])
            yield Case(f"save/{kind}/{spread}", [command], "plain write", 0.7)
    for spread in SPREADS:
        yield exact("sum", spanning(0), spread=spread)
    for dtype in ("float32", "complex128"):
        yield exact(f"sum-{dtype}", spanning(0), dtype)
    for dtype, bits in (("float64", 100), ("float64", 1000), ("float32", 100)):
        yield exact(f"{dtype}-over-{bits}-bits", spanning(bits), dtype)
    for dtype, bits in (("float64", 100), ("float64", 1000), ("float32", 50), ("float32", 100), ("float32", 240)):
        yield exact(f"{dtype}-over-{bits}-bits-cancelling", spanning(bits), dtype, cancel=True)
    for dtype, bits in (("float64", 1000), ("float32", 240)):
        for name, terms in uneven(bits).items():
            yield exact(f"{dtype}-{name}-cancelling", terms, dtype, cancel=True)
    yield exact("dot", spanning(0), text="y = x @ x", target=None)
