"""PyTorch on the GPU. The words are `eager` and `compile`, for the program, or `copy BYTES` and `dgemm FLOPS`, for the
time in which the device's own copy reads and writes that many bytes, or cuBLAS does that much arithmetic."""

import math
import sys
from functools import cache

from peer import best_seconds, report, require, serve

torch = require("torch")
if not torch.cuda.is_available():
    sys.exit(77)
finish = torch.cuda.synchronize


def pattern(number, dtype, shape):
    positions = torch.arange(math.prod(shape), device="cuda")
    return (((positions * 389 + number * 131) % 1009 - 504) / 1024).to(getattr(torch, dtype)).reshape(shape)


def checksum(arrays):
    terms = [a.reshape(-1).double() * (torch.arange(a.numel(), device="cuda") % 251 + 1) for a in arrays]
    return [sum(float(each.sum()) for each in terms), sum(float(each.abs().sum()) for each in terms)]


@cache
def seconds_a_unit(kind):
    a = torch.ones((8192, 8192 if kind == "dgemm" else 16384), dtype=torch.float64, device="cuda")
    b = torch.empty_like(a)
    if kind == "dgemm":
        return best_seconds(lambda: torch.matmul(a, a, out=b), finish) / (2 * 8192**3)
    return best_seconds(lambda: b.copy_(a), finish) / (2 * a.nbytes)


def measure_program(work, mode):
    tensors = work.inputs | work.outputs
    names = {name: getattr(torch, name) for name in ("relu", "sum", "roll", "einsum", "matmul")}
    exec(f"def program({', '.join(tensors)}): {work.program}", names)
    program = torch.compile(names["program"], dynamic=False) if mode == "compile" else names["program"]
    seconds = best_seconds(lambda: program(*tensors.values()), finish)
    returned = program(*tensors.values())  # a program may return its result, which saves it a copy
    outputs = work.outputs.values() if returned is None else [returned]
    report("torch.compile" if mode == "compile" else "torch", seconds, checksum(outputs))


def measure(work):
    words = iter(work.words)
    for word in words:
        if word in ("copy", "dgemm"):
            report(word, seconds_a_unit(word) * float(next(words)))
        else:
            measure_program(work, word)
    torch.cuda.empty_cache()


serve(measure, pattern)
