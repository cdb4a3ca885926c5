"""Matrix products on two ranks and on a GPU, and the contractions of a table.

The environment's BENCH_CONTRACTIONS names the table: a header, and then lines of a group, an einsum and its sizes,
parted by tabs, such as `ccsd  ki,jk->ji  i=5136,j=5120,k=5136`. Without one there are no such cases.
"""

import csv
import math
import os
from pathlib import Path

from harness import Case, Work, peer, program, tessera

PRODUCTS = {"square": (3000, 3000, 3000), "thin": (128, 128, 10**6), "flat": (6000, 6000, 64)}


def product(m, n, k, dtype="float64"):
    return Work("c[...] = a @ b", {"a": (m, k), "b": (k, n)}, {"c": (m, n)}, dtype)


def products():
    for name, extents in PRODUCTS.items():
        words = product(*extents).arguments()
        commands = [program("product", *words, ranks=2), program("pdgemm", *words, ranks=2, is_peer=True)]
        yield Case(f"product/{name}", commands, "OpenBLAS", 0.9)
    for dtype in ("float64", "float32"):
        work = product(8192, 8192, 8192, dtype)
        cublas = peer("torch", "eager", *work.arguments("matmul(a, b, out=c)"), is_peer=False)
        yield Case(f"gpu/product/{dtype}", [tessera(work, device="cuda"), cublas], "torch", 0.97, 1e-5)


def contraction(group, einsum, sizes):
    extents = {label: int(extent) for label, extent in (pair.split("=") for pair in sizes.split(","))}
    a, b, c = (tuple(extents[label] for label in labels) for labels in einsum.replace("->", ",").split(","))
    call = f"einsum('{einsum}', a, b)"
    work = Work(f"c[...] = {call}", {"a": a, "b": b}, {"c": c})
    flops, moved = 2 * math.prod(extents.values()), 8 * sum(map(math.prod, (a, b, c)))
    name = f"{group}/{einsum}"

    commands = [
        program("roofline", flops, moved, *work.arguments()),
        peer("numpy", *work.arguments()),
        peer("tblis", *work.arguments(f"contract('{einsum}', a, b, out=c)")),
    ]
    yield Case(f"core/{name}", commands, "roofline", 0.65, family="core")
    commands = [tessera(work, ranks=2), tessera(work, side="one rank")]
    yield Case(f"ranks/{name}", commands, "one rank", 1.6, family="ranks")
    commands = [
        tessera(work, device="cuda"),
        peer("torch", "dgemm", flops, "copy", moved, "eager", *work.arguments(f"return {call}.contiguous()")),
        peer("jax", *work.arguments(call)),
    ]
    yield Case(f"cuda/{name}", commands, "best peer", 1.5, family="cuda")


def cases():
    yield from products()
    if "BENCH_CONTRACTIONS" in os.environ:
        with Path(os.environ["BENCH_CONTRACTIONS"]).open(newline="", encoding="utf-8") as table:
            for row in csv.DictReader(table, delimiter="\t"):
                yield from contraction(**row)
