"""Stencil loops on two private hosts, with 1 ms added to each message, against an exchange in every step."""

import os

from harness import BUILD, HERE, Case, Command, Work, tessera

STEPS = 96


def across_hosts(command, without):
    launcher = [str(HERE.parent / "hosts" / "sandbox"), os.environ.get("MPIEXEC", "mpirun"), "-np", "2"]
    settings = ["env", f"LD_PRELOAD={BUILD / 'lib' / 'libslow_links.so'}", f"TESSERA_WITHOUT={without}"]
    return Command(command.label, launcher + settings + command.words)


def cases():
    for shape in ((512, 512), (1024, 1024), (64, 64, 64)):
        neighbours = " + ".join(f"roll(v, {shift}, {axis})" for axis in range(len(shape)) for shift in (1, -1))
        text = f"v = u\nfor t in range({STEPS}):\n    v = (v + {neighbours}) * {1 / (1 + 2 * len(shape))}\nw[...] = v"
        work = Work(text, {"u": shape}, {"w": shape})
        sides = {"tessera": "", "every step": "tiling"}
        commands = [across_hosts(tessera(work, side=side), without) for side, without in sides.items()]
        yield Case(f"hosts/stencil/{'x'.join(map(str, shape))}", commands, "every step", 2)
