"""Measure a sort, a search or a scan of random elements, in Tessera, NumPy or PyTorch on a GPU."""

import math

from command import evaluate, require_device
from peer import best_seconds, checksum, np, report, require, serve

# A search's second operand, `s`, is as large as `x` and sorted. Other functions take `x` and its last axis.
CALLS = {"searchsorted": "searchsorted(s, x)", "isin": "isin(x, s)", "unique": "unique(x)"}


def draw(dtype, shape):
    random = np.random.default_rng(1)
    if np.dtype(dtype).kind == "f":
        return random.random(shape, dtype) - 0.5
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def operands_of(function, x):
    return {"x": x, "s": np.sort(np.abs(x))} if function in ("searchsorted", "isin") else {"x": x}


def measure_tessera(function, x, device, ranks):
    require_device(device)
    options = ("--device", device, "--threads", 1, "--repeat", 7 if device == "native" else 20)
    call = CALLS.get(function, f"{function}(x, -1)")
    stats, results = evaluate(f"r = {call}", *options, inputs=operands_of(function, x), outputs=["r"], ranks=ranks)
    shares = stats["peak_bytes"] / math.ceil(max(x.nbytes, results["r"].nbytes) / ranks)
    report("tessera", min(stats["seconds"]), checksum(results["r"]), note=f"a rank holds {shares:.2f} shares")


def measure_numpy(function, x):
    """Like Tessera's warm runs, the sort does not wait for new pages."""
    result, s = x.copy(), operands_of(function, x).get("s")

    def sort():
        result[...] = x
        result.sort()
        return result

    run = {
        "sort": sort,
        "argsort": x.argsort,
        "searchsorted": lambda: np.searchsorted(s, x),
        "isin": lambda: np.isin(x, s),
        "unique": lambda: np.unique(x),
    }[function]
    report("numpy", best_seconds(run), checksum(run()))


def measure_torch(function, x):
    torch = require("torch")
    require_device("cuda")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    x = torch.from_numpy(x).cuda()
    run = {
        "sort": lambda: torch.sort(x, stable=True).values,
        "argsort": lambda: torch.argsort(x, stable=True),
        "cumsum": lambda: torch.cumsum(x, -1),
    }[function]
    report("torch", best_seconds(run, torch.cuda.synchronize), checksum(run().cpu().numpy()))


def measure(work):
    side, function, dtype, shape, ranks = work.words
    x = draw(dtype, tuple(map(int, shape.split(","))))
    if side == "numpy":
        measure_numpy(function, x)
    elif side == "torch":
        measure_torch(function, x)
    else:
        measure_tessera(function, x, side, int(ranks))


serve(measure)
