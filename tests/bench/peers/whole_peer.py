"""Measure a whole program. The words are `tessera NAME DEVICE RANKS THREADS`, the same with `untiled` for Tessera
without time tiling, `hand NAME` or `numpy NAME`."""

import ctypes
from functools import partial

from command import evaluate, require_device
from harness import BUILD
from peer import checksum, np, report, serve
from whole import CHECKED_STEPS, Program, loop, names_of, stepper


def in_tessera(program, device, ranks, threads, side="tessera"):
    require_device(device)
    environment = {"TESSERA_JIT": "wait"} | ({"TESSERA_WITHOUT": "tiling"} if side == "untiled" else {})

    def run(text, n, *options, **more):
        options = ("--device", device, "--threads", threads, "--set", f"n={n}", *options)
        return evaluate(text, *options, ranks=int(ranks), environment=environment, **more)

    state, constants = program.start(program.cpu_size)
    inputs = dict(zip(program.state, state, strict=True)) | constants
    _, results = run(loop(CHECKED_STEPS, program.step), program.cpu_size, inputs=inputs, outputs=program.state)
    n = program.cpu_size if device == "native" else program.gpu_size
    stats, _ = run(program.timed_text(), n, "--set", "first_=1", "--repeat", 5)
    seconds = min(stats["seconds"][2:]) / program.steps
    report(side, seconds, checksum(*results.values()), note=f"{stats['peak_bytes'] / 2**20:.0f} MiB")


def by_hand(program):
    function = ctypes.CDLL(str(BUILD / "lib" / "libbench_by_hand.so"))[program.name]

    def prepare(n, state, constants, _):
        arrays = {array.ctypes.data: array for array in map(np.array, (*state, *constants.values(), *state))}
        table = (ctypes.c_void_p * len(arrays))(*arrays)

        def advance():
            function(ctypes.c_long(n), table)
            return [arrays[address] for address in table[: len(state)]]

        return advance

    program.measure("by hand", prepare, program.cpu_size)


def in_numpy(program):
    names = names_of(np) | {"einsum": partial(np.einsum, optimize=True)}

    def prepare(n, state, constants, _):
        return stepper(program.function(names, n, constants), state, constants, np.asarray)

    program.measure("numpy", prepare, program.cpu_size, steps=2 if program.steps < 100 else None)


def measure(work):
    side, name, *words = work.words
    sides = {"tessera": in_tessera, "untiled": partial(in_tessera, side=side), "hand": by_hand, "numpy": in_numpy}
    sides[side](Program(name), *words)


serve(measure)
