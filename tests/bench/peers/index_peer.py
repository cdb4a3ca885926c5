"""Measure a gather, a scatter-add or a selection by a mask, in Tessera, NumPy or PyTorch on a GPU."""

from command import evaluate, require_device
from peer import best_seconds, checksum, np, report, require, serve

TEXTS = {
    "gather": "r = table[indices]",
    "add": "r = np.zeros_like(table); np.add.at(r, indices, values)",
    "mask": "r = values[values > 0]",
}


def measure_tessera(text, arrays, device, ranks):
    """The note gives a rank's peak memory, less its share of the inputs, for each of its indices."""
    require_device(device)
    inputs = {name: array for name, array in arrays.items() if name in text}
    options = ("--device", device, "--threads", 1, "--repeat", 5 if device == "native" else 20)
    stats, results = evaluate(text, *options, inputs=inputs, outputs=["r"], ranks=ranks)
    extra = stats["peak_bytes"] * ranks - sum(array.nbytes for array in inputs.values())
    note = f"{extra / arrays['indices'].size:.0f} bytes an index; first run {stats['seconds'][0] * 1e3:.0f} ms"
    report("tessera", min(stats["seconds"]), checksum(results["r"]), note=note)


def measure_torch(work, arrays):
    torch = require("torch")
    require_device("cuda")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    table, indices, values = (torch.from_numpy(array).cuda() for array in arrays.values())
    ways = {
        "gather": [lambda: table[indices], lambda: torch.gather(table, 0, indices)],
        "add": [lambda: torch.zeros_like(table).index_add_(0, indices, values)],
        "mask": [lambda: values[values > 0]],
    }[work]
    seconds = min(best_seconds(run, torch.cuda.synchronize) for run in ways)
    report("torch", seconds, checksum(ways[0]().cpu().numpy()))


def measure(request):
    side, work, *sizes = request.words
    cells, count, ranks = map(int, sizes)
    random = np.random.default_rng(1)
    arrays = {"table": random.random(cells), "indices": random.integers(0, cells, count)}
    arrays["values"] = random.random(count) - 0.5
    if side == "numpy":
        names = {"np": np, **arrays}
        report(side, best_seconds(lambda: exec(TEXTS[work], names)), checksum(names["r"]))
    elif side == "torch":
        measure_torch(work, arrays)
    else:
        measure_tessera(TEXTS[work], arrays, side, ranks)


serve(measure)
