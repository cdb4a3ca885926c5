"""The Python package: against program text, against NumPy on tiny arrays, and beside Heat and Dask."""

import os
import sys

from harness import BUILD, HERE, Case, Command

TINY = ("x + y", "m + m", "x[2:5]", "x[3]", "x[3] = 1.5", "x @ y", "m @ m", "np.zeros(10)", "np.sqrt(m)", "m.sum()")
SCRIPTS = ("chain", "stencil", "standardize", "logistic", "product")


def script(name, *words, library="tessera", ranks=0, threads=1):
    """Run peers/NAME.py. The environment's BENCH_PYTHON_LIBRARY may give a library a Python of its own."""
    python = os.environ.get(f"BENCH_PYTHON_{library.upper()}", sys.executable)
    path = {"PYTHONPATH": f"{BUILD / 'python'}:{HERE}"}
    return Command(
        library, [python, str(HERE / "peers" / f"{name}.py"), *words], ranks, threads, path, library != "tessera"
    )


def cases():
    for path in sorted((HERE / "whole").glob("*.tsr")):
        tolerance = 6e-5 if "float32" in path.read_text() else 1e-10
        for group, device in (("python/whole", "native"), ("python_gpu", "cuda")):
            commands = [script("python_loops", "whole", path.stem, device)]
            yield Case(f"{group}/{path.stem}", commands, "text", 0.9, tolerance, family=group)
    for text in TINY:
        yield Case(f"python/tiny/{text}", [script("python_loops", "tiny", text)], "numpy", 1 / 3, family="python/tiny")
    yield Case("python/endurance", [script("python_loops", "endurance")], "numpy", tolerance=1e-9)
    yield Case("python/interruption", [script("python_loops", "interruption")], "one step")
    for name in SCRIPTS:
        commands = [
            script("python_libraries", "tessera", name, ranks=2),
            script("python_libraries", "numpy", name, library="numpy"),
            script("python_libraries", "heat", name, library="heat", ranks=2),
            script("python_libraries", "dask", name, library="dask", threads=2),
        ]
        yield Case(f"python/libraries/{name}", commands, "numpy", tolerance=1e-9, family="python/libraries")
