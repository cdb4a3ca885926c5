"""Chains, folds, stencils, transposed copies and exchanges on a GPU, against the device's own copy of as many bytes."""

import math
from itertools import pairwise

from harness import Case, Work, peer, tessera
from stencils import INSIDE, stencil

COUNT = 2**28
SIDE = 2**14
CHAIN = Work("c[...] = relu(a + b) + b", {"a": (COUNT,), "b": (COUNT,)}, {"c": (COUNT,)}, "float32")
STENCIL = stencil(7, 512)
SOFTMAX = "e = exp(a - max(a, 1, keepdims=True)); b[...] = e / sum(e, 1, keepdims=True)"
LAYER_NORM = "b[...] = (a - mean(a, 1, keepdims=True)) / sqrt(var(a, 1, keepdims=True) + 1e-5) * g"
ROWS = {f"softmax{width}": (SOFTMAX, (COUNT // width, width), {}) for width in (50, 1024, 32000, 131072)}
ROWS["layer_norm768"] = (LAYER_NORM, (COUNT // 768, 768), {"g": (768,)})


def copy_of(work):
    size = 4 if work.dtype == "float32" else 8
    moved = size * sum(math.prod(shape) for shape in (work.inputs | work.outputs).values())
    return peer("torch", "copy", moved, is_peer=False)


def race(name, work, target, jax=None):
    commands = [
        tessera(work, device="cuda"),
        copy_of(work),
        peer("torch", "eager", "compile", *work.arguments()),
        peer("jax", *work.arguments(jax or work.text.partition(" = ")[2])),
    ]
    return Case(f"gpu/{name}", commands, "copy", target, 1e-12 if work.dtype == "float64" else 1e-3)


def tiny_kernels():
    names = ["a", *(f"t{i}" for i in range(20))]
    text = "; ".join(f"{new}[...] = roll({old}, 1) + 1" for old, new in pairwise(names))
    work = Work(text, {"a": (256,)}, dict.fromkeys(names[1:], (256,)))
    return Case("gpu/tiny_kernels", [tessera(work, device="cuda"), peer("torch", "eager", *work.arguments())], "torch")


def exchange(ranks):
    """Each rank sends its whole block of 128 MiB to the next."""
    block = 2**24
    work = Work(f"b[...] = roll(a, {block})", {"a": (ranks * block,)}, {"b": (ranks * block,)})
    commands = [tessera(work, device="cuda", ranks=ranks), tessera(work, side="host", ranks=ranks)]
    return Case(f"gpu/exchange/{ranks}ranks", commands, "host", bytes=8 * block * ranks)


def cases():
    yield race("chain", CHAIN, 0.9)
    yield race("sum", Work("s[...] = sum(a * a)", {"a": (COUNT,)}, {"s": ()}, "float32"), 0.9)
    for axis in (0, 1):
        work = Work(f"s[...] = sum(a * a, {axis})", {"a": (SIDE, SIDE)}, {"s": (SIDE,)}, "float32")
        yield race(f"sum_axis{axis}", work, 0.9)
    yield race("stencil7", STENCIL, 0.8, f"v.at{INSIDE}.set({STENCIL.text.partition(' = ')[2]})")
    yield race("transpose", Work("b[...] = a.T", {"a": (SIDE, SIDE)}, {"b": (SIDE, SIDE)}, "float32"), 0.8)
    for name, (text, shape, others) in ROWS.items():
        work = Work(text, {"a": shape} | others, {"b": shape}, "float32")
        yield Case(f"gpu/rows/{name}", [tessera(work, device="cuda"), copy_of(work)], "copy", 0.8)
    yield tiny_kernels()
    for name, work in (("chain", CHAIN), ("stencil7", STENCIL)):
        opencl = tessera(work, device="opencl")
        yield Case(f"gpu/opencl/{name}", [tessera(work, device="cuda", side="cuda"), opencl], "cuda", 0.85)
    yield from map(exchange, (2, 4))
