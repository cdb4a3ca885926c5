"""What a file in cases/ is written with. Each has a function `cases()`, which yields Case objects.

A case is some commands. Each prints one JSON line for each side that it measures:

    {"side": "tessera", "seconds": 0.012, "checksum": [signed, absolute], "note": "optional text"}

It exits with 77 if it cannot run on this machine. support/bench.h and peers/peer.py print these lines. A peer in Python
is slow to start, so it stays, and takes the arguments of one command after another on its standard input.
"""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
BUILD = Path(os.environ.get("TESSERA_BUILD", HERE.parent.parent / "build"))


@dataclass(frozen=True)
class Work:
    """A program with its tensors, which are given as name: shape, or name: (dtype, shape).

    Input number k starts as pattern k (see support/bench.h), and outputs as zeros. The text writes `output[...] = `.
    """

    text: str
    inputs: dict
    outputs: dict
    dtype: str = "float64"

    def arguments(self, text=None):
        words = ["--program", text or self.text]
        for option, tensors in (("--in", self.inputs), ("--out", self.outputs)):
            for name, form in tensors.items():
                dtype, shape = form if form and isinstance(form[0], str) else (self.dtype, form)
                words += [option, f"{name}:{dtype}:{','.join(map(str, shape))}"]
        return words


@dataclass(frozen=True)
class Command:
    label: str  # for messages
    words: list
    ranks: int = 0  # 0: no MPI launcher
    threads: int = 1
    environment: dict = field(default_factory=dict)
    is_peer: bool = False
    request: list | None = None  # the arguments for a peer in Python


@dataclass(frozen=True)
class Case:
    """Every side's speed is shown as a ratio to the side named `baseline`.

    All sides that give a checksum must agree to `tolerance`. One that does other work, such as a plain copy, gives
    none. The baseline "roofline" is the slower of the sides "dgemm" and "copy", and "best peer" the fastest peer.
    """

    name: str  # GROUP/WHAT[/HOW]
    commands: list
    baseline: str
    target: float | None = None  # the least ratio for the side "tessera"
    tolerance: float = 1e-12
    family: str = ""  # the cases of a family also get a row with their geometric means
    bytes: int = 0  # if not 0, Tessera's rate over these is shown


def program(name, *words, ranks=1, threads=1, environment=None, is_peer=False):
    """Run programs/NAME.c under the MPI launcher."""
    words = [str(BUILD / "bin" / f"bench_{name}"), "--threads", str(threads), *map(str, words)]
    return Command(name, words, ranks, threads, environment or {}, is_peer)


def tessera(work, *words, device="native", side="tessera", **options):
    """Measure Tessera alone."""
    return program("tessera", "--device", device, "--side", side, *words, *work.arguments(), **options)


def peer(name, *words, threads=1, is_peer=True):
    """Ask peers/NAME_peer.py. The environment's BENCH_PYTHON_NAME may give it a Python of its own."""
    python = os.environ.get(f"BENCH_PYTHON_{name.upper()}", sys.executable)
    words = list(map(str, words))
    return Command(name, [python, str(HERE / "peers" / f"{name}_peer.py")], 0, threads, {}, is_peer, words)
