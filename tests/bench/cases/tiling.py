"""Time loops of stencils, against themselves with time tiling switched off."""

from harness import Case, peer

# The aims on a CPU and on a GPU. The last two programs compute too much to gain, and must not lose.
AIMS = {
    "heat": (1.6, 1.3),
    "five_point": (2, 2),
    "five_point_periodic": (2, 2),
    "shallow_water": (None, None),
    "limited_diffusion": (None, None),
}
SPREADS = {"1rank": ("native", 1, 1), "2ranks": ("native", 2, 1), "2threads": ("native", 1, 2), "gpu": ("cuda", 1, 1)}


def cases():
    for name, (on_cpu, on_gpu) in AIMS.items():
        for spread, words in SPREADS.items():
            commands = [peer("whole", side, name, *words, is_peer=False) for side in ("tessera", "untiled")]
            yield Case(f"tiling/{name}/{spread}", commands, "untiled", {"1rank": on_cpu, "gpu": on_gpu}.get(spread), 0)
