"""Each method of linear algebra beside its peer: a bare LAPACK call, NumPy, ScaLAPACK at its best, and PyTorch."""

from harness import Case, peer, program

TASKS = ("solve", "cholesky", "qr", "eigh", "svd")
TALL, TINY = (1, 10**6, 100), (100_000, 4, 4)
TOLERANCE = 1e-7  # Some of the systems are ill-conditioned.


def beside_library(name, library, task, shape, target, *sides, ranks=2):
    command = program("linalg", task, *shape, "tessera", library, *sides, ranks=ranks)
    return Case(f"linalg/{name}", [command], library, target, TOLERANCE)


def beside_peer(name, library, task, shape, target, device):
    commands = [program("linalg", "--device", device, task, *shape, "tessera"), peer("linalg", library, task, *shape)]
    return Case(name, commands, library, target, TOLERANCE)


def cases():
    for task in TASKS:
        yield beside_library(f"small/{task}/1rank", "LAPACK", task, (1, 200, 200), 0.9, ranks=1)
        yield beside_library(f"small/{task}/2ranks", "LAPACK", task, (1, 200, 200), 0.9, "replicated")
    yield beside_peer("linalg/batch/solve", "numpy", "solve", TINY, 3, "native")
    for task in ("qr", "svd"):
        yield beside_library(f"tall/{task}", "ScaLAPACK", task, TALL, 2)
        yield beside_peer(f"gpu/linalg/tall/{task}", "torch", task, TALL, 1.5, "cuda")
    for task in ("cholesky", "solve", "eigh"):
        yield beside_library(f"large/{task}", "ScaLAPACK", task, (1, 4000, 4000), 0.9)
    for task in TASKS:
        shapes = {"small": (1, 200, 200), "large": (1, *[1000 if task == "svd" else 4000] * 2), "tiny": TINY}
        for name, shape in (shapes | {"batch": (1000, 32, 32)}).items():
            if name != "tiny" or task not in ("qr", "eigh"):  # There PyTorch takes seconds, or fails.
                yield beside_peer(f"gpu/linalg/{name}/{task}", "torch", task, shape, 0.95, "cuda")
