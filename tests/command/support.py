"""Running the built commands. CTest names them, and the launcher, in the environment."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

BIN = Path(os.environ["TESSERA_TEST_BIN"])
LAUNCHER = [os.environ["TESSERA_TEST_MPIEXEC"], "-n"]
IS_OPEN_MPI = "open-mpi" in subprocess.run([LAUNCHER[0], "--version"], capture_output=True, text=True).stdout
JOBS = Path(__file__).resolve().parents[2] / "jobs"
HAS_SCALAPACK = bool(os.environ.get("TESSERA_TEST_SCALAPACK"))
HAS_TRANSFORMS = bool(os.environ.get("TESSERA_TEST_FFTW")) or os.environ.get("TESSERA_DEVICE") == "cuda"
NO_TRANSFORMS = "this build has no FFTW"
needs_transforms = unittest.skipUnless(HAS_TRANSFORMS, NO_TRANSFORMS)
DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def sample(shape, dtype):
    """Seeded values, in which the bytes of an element and the parts of a complex number differ."""
    values = np.random.default_rng(1).uniform(0, 120, (2, *shape))
    kind = np.dtype(dtype).kind
    if kind == "c":
        return np.asarray(values[0] + 1j * values[1]).astype(dtype)
    return np.asarray(values[0] > 60 if kind == "b" else values[0]).astype(dtype)


def repeated(option, pairs):
    return [word for name, value in pairs.items() for word in (option, f"{name}={value}")]


def skip_all(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def require_device():
    probe = subprocess.run([BIN / "tessera", "info"], capture_output=True, text=True, timeout=100)
    if probe.returncode == 1 and os.environ["TESSERA_DEVICE"] != "native":
        skip_all(probe.stderr.strip())


class CommandTest(unittest.TestCase):
    """Each test runs its commands in an empty folder of its own."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def launch(self, command, status=0, environment=None, seconds=200, **options):
        options = {"stdout": subprocess.PIPE, "input": "", **options}
        result = subprocess.run(
            ["timeout", str(seconds), *map(str, command)],  # on SIGTERM, mpirun ends its ranks
            cwd=self.folder,
            env={**os.environ, **(environment or {})},
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            **options,
        )
        self.assertEqual(result.returncode, status, f"{command}\n{result.stdout}{result.stderr}")
        return result

    def tessera(self, *arguments, ranks=None, program="tessera", **options):
        """With no `ranks` it runs alone, without a launcher."""
        return self.launch([*([*LAUNCHER, ranks] if ranks else []), BIN / program, *arguments], **options)

    def refused(self, words, *arguments, status=1, **options):
        """The command fails, says `words` once, and changes no file."""
        before = self.contents()
        result = self.tessera(*arguments, status=status, **options)
        self.assertEqual(result.stderr.count("tessera: "), 1, result.stderr)
        self.assertRegex(result.stderr, words)
        self.assertEqual(self.contents(), before)
        return result

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def assert_same(self, got, want, what=""):
        self.assertEqual((got.dtype.name, got.shape), (want.dtype.name, want.shape), what)
        np.testing.assert_array_equal(got, want, err_msg=what)

    def assert_loads(self, expected, ranks):
        """Each path loads as its array: all are copied to .npy files in one run."""
        inputs = {f"x{i}": path for i, path in enumerate(expected)}
        outputs = {name: f"copy_{name}.npy" for name in inputs}
        self.tessera("eval", *repeated("-i", inputs), *repeated("-o", outputs), "-e", "", ranks=ranks)
        for name, path in inputs.items():
            self.assert_same(np.load(self.folder / outputs[name]), expected[path], path)
