"""The bytes that `explain` predicts are those that MPI carries, as Open MPI's monitor and count_sends.c see."""

import json
import math
import os
import subprocess
import unittest
from collections import Counter

from support import BIN, LAUNCHER, CommandTest, skip_all

RANKS = (7, 16, 61, 64) if os.environ.get("TESSERA_TEST_FULL") else (7, 16)
MONITOR = {
    "OMPI_MCA_pml": "ob1,monitoring",
    "OMPI_MCA_pml_monitoring_enable": "2",  # the program's messages apart from those inside collectives
    "OMPI_MCA_pml_monitoring_enable_output": "3",
    "OMPI_MCA_pml_monitoring_filename": "traffic",
}


def product(m, n, k):
    return f"a = random(({m}, {k}), 1); b = random(({k}, {n}), 2); c = a @ b"


class Traffic(CommandTest):
    def carried(self, program, ranks):
        """The bytes that each rank receives in the program's own messages, and in collectives."""
        preload = f"LD_PRELOAD={os.environ['TESSERA_TEST_COUNT_SENDS']}"
        self.launch([*LAUNCHER, ranks, "-x", preload, BIN / "tessera", "eval", "-e", program], environment=MONITOR)
        received = {"E": Counter(), "I": Counter()}
        for file in list(self.folder.glob("*.prof")):
            for line in file.read_text().splitlines():
                kind, *words = line.split()
                if kind in received:
                    received[kind][int(words[1])] += int(words[2])
            file.unlink()
        return received["E"], received["I"]

    def predicted(self, program, ranks):
        self.tessera("explain", "--ranks", ranks, "--stats", "stats.json", "-e", program)
        return json.loads((self.folder / "stats.json").read_text())

    def test_messages_carry_just_what_was_predicted(self):
        others = [
            "a = random((40, 50, 60), 1); b = random((60, 30, 40), 2); c = einsum('ijk,kli->lj', a[::2], b[:, :, ::2])",
            "u = random((60, 70, 80), 1); v = roll(u, 1, 0) + roll(u, -2, 1) + roll(u, 1, 2); w = copy(u.T) + v.T",
        ]
        start = {ranks: self.carried("a = 1", ranks)[1] for ranks in RANKS}  # what making a context costs
        for program in [product(600, 600, 600), product(1500, 1500, 16), product(200, 200, 6000), *others]:
            for ranks in RANKS:
                with self.subTest(program=program, ranks=ranks):
                    plan = self.predicted(program, ranks)
                    own, collective = self.carried(program, ranks)
                    self.assertGreater(plan["bytes_received"], 0)
                    if plan["collectives"] == 0:
                        self.assertEqual(max(own.values()), plan["bytes_received"])
                        continue
                    # MPI chooses how to allreduce. It may send the whole result in each round of a tree.
                    self.assertLess(max(own.values(), default=0), plan["bytes_received"])
                    total = max((own + collective - start[ranks]).values())
                    self.assertLessEqual(plan["bytes_received"] / 2, total)
                    self.assertLessEqual(total, plan["bytes_received"] * math.ceil(math.log2(ranks)))


if __name__ == "__main__":
    version = subprocess.run([LAUNCHER[0], "--version"], capture_output=True, text=True, check=False).stdout
    if "open-mpi" not in version:
        skip_all("only Open MPI has this monitor")
    unittest.main()
