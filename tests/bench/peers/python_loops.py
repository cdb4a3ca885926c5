"""Measure loops in Python. The words are `whole NAME DEVICE`, `tiny TEXT`, `endurance` or `interruption`."""

import resource
import sys
import time
from pathlib import Path

from command import evaluate, require_device
from peer import checksum, np, report, require
from whole import CHECKED_STEPS, Program, loop, names_of, stepper

tessera = require("tessera")


def seconds_of(work):
    tessera.sync()
    start = time.perf_counter()
    work()
    tessera.sync()
    return time.perf_counter() - start


def whole(name, device):
    """The step is a function, so its temporaries have no names when a batch ends. The text runs before MPI starts."""
    require_device(device)
    program = Program(name)
    size = program.cpu_size if device == "native" else program.gpu_size
    options = ("--device", device, "--threads", 1, "--set")
    checked = program.setup + loop(CHECKED_STEPS, program.step)
    _, results = evaluate(checked, *options, f"n={program.check_size}", outputs=program.state)
    stats, _ = evaluate(program.timed_text(), *options, f"n={size}", "--set", "first_=1", "--repeat", 5)
    report("text", min(stats["seconds"][2:]) / program.steps, checksum(*results.values()))

    tessera.init(device=device, threads=1)
    names = names_of(tessera) | {"random": next(row[2] for row in tessera._core.functions() if row[0] == "random")}

    def prepare(n):
        made = {}
        exec(program.setup, names | {"n": n}, made)
        state = [made.pop(name) for name in program.state]
        advance = stepper(program.function(names, n, made), state, made, lambda array: array)

        def run(steps):
            for _ in range(steps - 1):
                advance()
            return advance()

        return run

    sums = checksum(*prepare(program.check_size)(CHECKED_STEPS))
    run = prepare(size)
    samples = [seconds_of(lambda: run(program.steps)) for _ in range(5)]
    report("tessera", min(samples[2:]) / program.steps, sums)


def tiny(text):
    """An array that nothing reads is never computed, so each result is kept until the next batch has run."""
    calls = 20000
    is_statement = " = " in text
    body = text if is_statement else f"kept[turn_ & 1023] = {text}"
    for side, module in (("numpy", np), ("tessera", tessera)):
        names = {"np": module, "x": module.arange(10.0), "y": module.ones(10), "m": module.ones((3, 3))}
        names["kept"] = [None] * 1024
        exec(f"def run():\n for turn_ in range({calls}): {body}", names)
        seconds = min(seconds_of(names["run"]) for _ in range(5))
        report(side, seconds / calls, checksum(names["x"] if is_statement else names["kept"][0]))


def endurance():
    """A million steps with moving subscripts, a new number in each, and now and then a value that is read."""

    def run(module, first, end, u):
        for step in range(first, end):
            row = 1 + step % 30
            u[row : row + 1] = 0.5 * u[row - 1 : row] + 1 / (1 + step)
            if step % 1000 == 0:
                u[0] = module.full(32, float(u.mean()))
        return u

    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    for side, module in (("numpy", np), ("tessera", tessera)):
        u = run(module, 0, 100_000, module.ones((32, 32)))
        tessera.sync()
        before = resident_bytes()
        seconds = seconds_of(lambda: run(module, 100_000, 1_000_000, u))  # noqa: B023
        note = f"{side}'s last 900,000 steps add {(resident_bytes() - before) / 1024:.0f} KiB"
        report(side, seconds, checksum(u), note)


def interruption():
    """Ctrl-C waits for one batch, so this finds the longest pause in a loop of products."""
    a = tessera.full((2560, 2560), 1 / 2560)
    report("one step", seconds_of(lambda: (a @ a).sum().item()))
    pauses, b = [], a
    for _ in range(10):
        start = time.perf_counter()
        b = b @ a
        pauses.append(time.perf_counter() - start)
    longest = max(*pauses, seconds_of(lambda: None))
    report("tessera", longest, note=f"the longest pause is {longest:.1f} s")


{"whole": whole, "tiny": tiny, "endurance": endurance, "interruption": interruption}[sys.argv[1]](*sys.argv[2:])
