"""Check that each folder of the library includes only folders that come before it."""

import re
import sys
from pathlib import Path

ORDER = (
    "src/base",
    "src/device",
    "src/graph",
    "src/graph/compose",
    "src/fusion",
    "src/array",
    "src/language",
    "kernels/scalar",
    "kernels/cpu",
    "kernels/cpu/vector",
    "kernels/gpu",
    "kernels/jit",
    "kernels/jit/worker",
    "kernels/exact",
    "backends/vqsort",
    "backends/native",
    "backends/common",
    "backends/cuda",
    "backends/cuda/solver",
    "backends/opencl",
    "backends/fftw",
    "dist/layout",
    "dist/comm",
    "dist/topology",
    "dist/planner",
    "dist/ops",
    "dist/ops/contraction",
    "dist/ops/exact_sum",
    "dist/ops/fft",
    "dist/ops/indexing",
    "dist/ops/sort",
    "dist/ops/linalg",
    "dist/ops/linalg/scalapack",
    "dist/runtime",
    "dist/runtime/log",
    "dist/api",
    "dist/api/plans",
    "dist/api/operations",
    "dist/api/embedding",
    "dist/files",
    "dist/files/netcdf",
    "dist/files/hdf5",
    "dist/fortran",
    "dist/python/extension",
)
WITHOUT_MPI = ("src/", "kernels/", "backends/", "dist/layout", "dist/planner")
# Kernels and backends know nothing of graphs.
ABOVE_KERNELS = ("src/graph", "src/fusion", "src/array", "src/language")


def faults(root: Path, source: Path) -> list[str]:
    folder = source.parent.relative_to(root).as_posix()
    if folder not in ORDER:
        return ["its folder has no place in the order of .ci/folders.py"]
    text = source.read_text()
    allowed = ORDER[: ORDER.index(folder) + 1]
    if folder.startswith(("kernels/", "backends/")):
        allowed = tuple(other for other in allowed if not other.startswith(ABOVE_KERNELS))
    included = re.findall(r'^#include "(.+)/(.+)"', text, re.MULTILINE)
    found = [f"it may not include {other}/{name}" for other, name in included if other not in allowed]
    if folder.startswith(WITHOUT_MPI) and re.search(r"<mpi\.h>|\bMPI_[A-Z][a-z]", text):
        found.append("it may not use MPI")
    return found


def main() -> int:
    root = Path(__file__).resolve().parents[1]
    sources = [path for top in ("src", "kernels", "backends", "dist") for path in sorted((root / top).rglob("*.[ch]"))]
    lines = [f"{source.relative_to(root)}: {fault}" for source in sources for fault in faults(root, source)]
    lines += [
        f"{path.relative_to(root)}: it is no C header" for path in root.glob("include/*/*") if path.suffix != ".h"
    ]
    print("\n".join(lines) or f"{len(sources)} sources are in order")
    return bool(lines)


if __name__ == "__main__":
    sys.exit(main())
