"""Running program text with the `tessera` command, for the cases that are made of whole texts."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD
from peer import np

COMMAND = BUILD / "bin" / "tessera"


def random(shape, seed):
    """It stands for Tessera's `random` where NumPy makes a program's inputs."""
    return np.random.default_rng(seed).random(shape)


def require_device(device):
    if subprocess.run([COMMAND, "eval", "--device", device, "-e", ""], capture_output=True, check=False).returncode:
        sys.exit(77)


def evaluate(text, *options, inputs=None, outputs=(), ranks=0, environment=None):
    """The statistics of the runs, and the outputs by name. With `ranks` 0 there is no launcher."""
    words = [os.environ.get("MPIEXEC", "mpirun"), "-np", ranks, "--bind-to", "none"] if ranks else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words += [COMMAND, "eval", "--stats", folder / "stats.json", *options, "-e", text]
        for name, value in (inputs or {}).items():
            np.save(folder / f"{name}.npy", value)
            words += ["-i", f"{name}={folder}/{name}.npy"]
        for name in outputs:
            words += ["-o", f"{name}={folder}/{name}.out.npy"]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        subprocess.run(list(map(str, words)), env=os.environ | (environment or {}), check=True, timeout=600, **quiet)
        results = {name: np.load(folder / f"{name}.out.npy") for name in outputs}
        return json.loads((folder / "stats.json").read_text()), results
