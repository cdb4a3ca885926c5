"""A reshape may use its operand's memory, and must still behave as a copy when either is written."""

import json
import os
import unittest

import numpy as np
from programs import ProgramTest, require_numpy
from support import require_device

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
SHAPES = ["(-1, 5)", "(12, 30)", "(-1,)", "(4, 3, 6, 5)", "(2, 6, 2, 15)", "(5, 72)", "(12, 1, 30)"]
USES = [
    "r = a.reshape(S) * 2\nr1 = a",
    "r = (a + 1).reshape(S)",
    "r = (a + 1).reshape(S)\nr += 2",
    "t = a * 3\nr = t.reshape(S)\nr1 = t.reshape(-1)\nr2 = t.sum(0)",
    "t = a * 3\nm = t.reshape(S).copy()\nt += 1\nr = m * 2\nr1 = t",
    "t = a * 3\nm = t.reshape(S).copy()\nm[1] = 0\nr = m.sum(0)\nr1 = t.sum(1)",
    "m = a.reshape(S).copy()\na[...] = 7\nr = m + 1\nr1 = a",
    "m = a.reshape(S).copy()\nm[0] = 1\nr = m + 1\nr1 = a",
    "a[...] = a.reshape(S)[::-1].reshape(a.shape)\nr = a",
    "a += a.reshape(S).reshape(-1).reshape(a.shape)[::-1]\nr = a",
    "t = a.reshape(S).sum(-1)\na[...] = t.sum() + a\nr = a",
    "t = a * a\nm = t.reshape(S)\nr = (t + t.sum()).sum(0)\nr1 = m + r.sum()",
    "r = a.T.reshape(S) + a[::-1].reshape(S) + f.reshape(S) + a[:, None].reshape(S)",
    "r = a.sum(1).reshape(-1) + a.sum(0).reshape(-1).sum()",
    "r = a.copy()\nfor i in range(3): r = (r.reshape(S) + i).reshape(a.shape) * 2",
]


class Reshape(ProgramTest):
    def test_writes_and_lifetimes(self):
        a = np.arange(360.0).reshape(12, 6, 5)
        programs = [use.replace("S", shape) for use in USES for shape in (SHAPES if IS_NATIVE else SHAPES[:1])]
        for ranks in (1, 2, 3, 4, 7) if IS_NATIVE else (3,):
            self.assert_as_numpy(programs, {"a": a, "f": np.asfortranarray(a)}, ranks)

    def test_uneven_blocks_keep_their_owners(self):
        def figures(ranks, use):
            text = f"a = random((100, 7, 9), 1); print(a.sum()); print({use}); print(a.sum())"
            self.tessera("explain", "--ranks", ranks, "--stats", "stats.json", "-e", text)
            stats = json.loads((self.folder / "stats.json").read_text())
            return stats["kernels"], stats["bytes_received"]

        for ranks in (1, 3, 7):
            for use in ("a.reshape(700, 9).max()", "a.reshape(-1).max()", "a.reshape(100, 21, 3).max()"):
                self.assertEqual(figures(ranks, use), figures(ranks, "a.max()"), use)


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
