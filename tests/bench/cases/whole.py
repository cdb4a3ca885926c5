"""The programs of whole/, against hand-written C on one core and against the compilers of JAX and PyTorch on a GPU."""

from harness import HERE, Case, peer

SPREADS = {"1rank": (1, 1, 0.9), "2ranks": (2, 1, None), "2threads": (1, 2, None)}


def cases():
    for path in sorted((HERE / "whole").glob("*.tsr")):
        name = path.stem
        tolerance = 6e-5 if "float32" in path.read_text() else 1e-12
        for spread, (ranks, threads, target) in SPREADS.items():
            commands = [
                peer("whole", "tessera", name, "native", ranks, threads, is_peer=False),
                peer("whole", "hand", name, is_peer=False),
                *([peer("whole", "numpy", name)] if spread == "1rank" else []),
            ]
            yield Case(f"whole/{name}/{spread}", commands, "by hand", target, tolerance, family=f"whole/{spread}")
        commands = [
            peer("whole", "tessera", name, "cuda", 1, 1, is_peer=False),
            peer("whole_jax", name),
            peer("whole_torch", name),
        ]
        yield Case(f"whole_gpu/{name}", commands, "best peer", 1.5, tolerance, family="whole_gpu")
