"""What the peers in Python share: the arguments, patterns, checksum and timing of support/bench.h."""

import argparse
import importlib
import json
import math
import os
import sys
import time


def require(module):
    """Import a module, or exit as skipped."""
    try:
        return importlib.import_module(module)
    except ImportError:
        sys.exit(77)


np = require("numpy")


def pattern(number, dtype, shape):
    period = ((np.arange(1009) * 389 + number * 131) % 1009 - 504) / 1024
    return np.resize(period.astype(dtype), shape)


def checksum(*arrays):
    weights = np.resize(np.arange(1.0, 252.0), 251 * 4096)
    signed = absolute = 0.0
    for array in arrays:
        flat = np.asarray(array).reshape(-1)
        if flat.dtype.kind == "c":
            flat = np.ascontiguousarray(flat).view(flat.real.dtype)
        for start in range(0, flat.size, weights.size):
            part = flat[start : start + weights.size]
            terms = part * weights[: part.size]
            signed += float(terms.sum())
            absolute += float(abs(terms).sum())
    return [signed, absolute]


def serve(measure, make=pattern):
    """Call `measure` with the options of each request: `program`, `words`, and `inputs` and `outputs` as dictionaries
    of arrays. The outputs are zeros."""
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*")
    parser.add_argument("--program")
    parser.add_argument("--in", dest="inputs", action="append", default=[])
    parser.add_argument("--out", dest="outputs", action="append", default=[])

    def forms(words):
        for name, dtype, shape in (word.split(":") for word in words):
            yield name, dtype, tuple(int(extent) for extent in shape.split(",") if extent)

    for line in sys.stdin:
        work = parser.parse_args(json.loads(line))
        work.inputs = {name: make(k, dtype, shape) for k, (name, dtype, shape) in enumerate(forms(work.inputs))}
        work.outputs = {name: make(0, dtype, shape) * 0 for name, dtype, shape in forms(work.outputs)}
        measure(work)
        del work
        print("done", flush=True)


def measure_text(side, work, names):
    """Measure the program as Python, on NumPy's arrays."""
    outputs = {name: np.asarray(array) for name, array in work.outputs.items()}
    names = {**names, **work.inputs, **outputs}
    code = compile(work.program, "program", "exec")
    report(side, best_seconds(lambda: exec(code, names)), checksum(*outputs.values()))


def best_seconds(run, finish=lambda: None):
    """The best time of one call of `run`. `finish` waits for a device."""

    def sample(calls):
        start = time.perf_counter()
        for _ in range(calls):
            run()
        finish()
        return (time.perf_counter() - start) / calls

    sample(1)
    samples = [sample(1)]
    calls = math.ceil(0.005 / samples[0])
    end = time.perf_counter() + float(os.environ.get("BENCH_SECONDS", 1))
    while len(samples) < 2 or time.perf_counter() < end:
        samples.append(sample(calls))
    return min(samples)


def report(side, seconds, sums=None, note=None):
    """With no checksum, the side is not compared with the others."""
    print(json.dumps({"side": side, "seconds": seconds, "checksum": sums, "note": note}))
