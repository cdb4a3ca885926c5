"""Gathers and scatter-adds against hand-written loops, against NumPy across ranks, and against PyTorch on a GPU."""

from harness import Case, peer, program

COUNT = 2**24
TABLES = {"gather": (2**20, 2**24), "add": (2**20,)}


def race(name, device, baseline, target, work, cells, count, ranks=1):
    commands = [peer("index", side, work, cells, count, ranks, is_peer=False) for side in (device, baseline)]
    return Case(name, commands, baseline, target, 1e-9)


def cases():
    for work, tables in TABLES.items():
        for cells in tables:
            yield Case(f"index/{work}/{cells}", [program("index", work, cells, COUNT)], "by hand", 0.8)
            yield race(f"index_gpu/{work}/{cells}", "cuda", "torch", 0.8, work, cells, COUNT)
        yield race(f"index/{work}/2ranks", "native", "numpy", None, work, COUNT // 2, COUNT // 2, 2)
    yield race("index/mask", "native", "numpy", None, "mask", COUNT, COUNT)
    yield race("index_gpu/mask", "cuda", "torch", None, "mask", COUNT, COUNT)
    yield race("index_gpu/add/64", "cuda", "torch", None, "add", 64, COUNT // 16)
    for count in (10**6, 10**7):
        yield race(f"index/memory/{count}", "native", "numpy", None, "gather", 2 * count, count, 2)
