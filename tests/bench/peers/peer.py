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
        for start in range(0, flat.size, weights.size):
            part = flat[start : start + weights.size]
            terms = part * weights[: part.size]
            signed += float(terms.sum())
            absolute += float(abs(terms).sum())
    return [signed, absolute]


def read_work(parser=None):
    """The options, with `program`, and `inputs` and `outputs` as dictionaries of NumPy arrays."""
    parser = parser or argparse.ArgumentParser()
    parser.add_argument("--program", required=True)
    parser.add_argument("--in", dest="inputs", action="append", default=[])
    parser.add_argument("--out", dest="outputs", action="append", default=[])
    options = parser.parse_args()

    def forms(words):
        for name, dtype, shape in (word.split(":") for word in words):
            yield name, dtype, tuple(int(extent) for extent in shape.split(",") if extent)

    options.inputs = {name: pattern(k, dtype, shape) for k, (name, dtype, shape) in enumerate(forms(options.inputs))}
    options.outputs = {name: np.zeros(shape, dtype) for name, dtype, shape in forms(options.outputs)}
    return options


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
    while len(samples) < 3 or time.perf_counter() < end:
        samples.append(sample(calls))
    return min(samples)


def report(side, seconds, *outputs):
    """With no outputs, the side is not compared with the others."""
    print(json.dumps({"side": side, "seconds": seconds, "checksum": checksum(*outputs) if outputs else None}))
