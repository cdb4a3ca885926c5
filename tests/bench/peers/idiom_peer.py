"""Measure an idiom in NumPy and in Tessera. Its file is a set-up, the line `# timed`, and the lines to measure."""

import tempfile
import time

from command import evaluate, random
from harness import HERE
from peer import checksum, np, report, serve


def measure(work):
    setup, text = (HERE / "idioms" / f"{work.words[0]}.tsr").read_text().split("# timed\n")
    inputs = {}
    exec(setup, {"np": np, "random": random}, inputs)
    seconds = []
    for _ in range(4):
        scope = {"np": np} | {name: value.copy() for name, value in inputs.items()}
        start = time.perf_counter()
        exec(text, scope)
        seconds.append(time.perf_counter() - start)
    arrays = {name: value for name, value in scope.items() if isinstance(value, np.ndarray | np.generic)}
    made = [name for name, value in arrays.items() if name not in inputs or not np.array_equal(value, inputs[name])]
    report("numpy", min(seconds), checksum(*(arrays[name] for name in made)))

    def run(repeat, **environment):
        options = ("--device", "native", "--threads", 1, "--repeat", repeat)
        stats, results = evaluate(text, *options, inputs=inputs, outputs=arrays, environment=environment)
        return min(stats["seconds"]), checksum(*(results[name] for name in made))

    with tempfile.TemporaryDirectory() as empty_cache:
        cold, sums = run(1, TESSERA_CACHE_DIR=empty_cache, TESSERA_JIT="")
    warm, _ = run(5, TESSERA_JIT="wait")
    report("tessera", warm, sums, note=f"a cold run takes {cold - seconds[0]:+.3f} s beside NumPy's first")


serve(measure)
