"""What crosses the links between three hosts, and what a broken link leaves. tests/hosts/sandbox runs this."""

import json
import os
import re
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
from checkpoints import SaveTest
from programs import ProgramTest
from support import BIN, JOBS, LAUNCHER
from test_scale import ON_DEALT_BLOCKS, integers

SLOWLY = [*LAUNCHER, "3", "env", f"LD_PRELOAD={BIN.parent / 'lib' / 'libslow_links.so'}"]
# Kept to TCP, MPICH 4.0 hangs in MPI_Finalize (pmodels/mpich pull request 6596).
needs_links = unittest.skipIf(
    b"HYDRA" in subprocess.check_output([LAUNCHER[0], "--version"]), "MPICH's UCX shares memory between these hosts"
)


def counts(result):
    """The messages to other hosts and the collectives of one rank."""
    return np.array(re.search(r"slow links: (\d+) messages, (\d+) collectives", result.stderr).groups(), int)


def bytes_to_hosts():
    """What the bridge has sent down each host's link."""
    rows = re.findall(r"port\d:(.*)", Path("/proc/net/dev").read_text())
    return np.array([int(row.split()[8]) for row in rows])


class Links(ProgramTest):
    def test_the_ranks_are_on_three_hosts(self):
        ranks = json.loads(self.tessera("info", "--json", ranks=4).stdout)["ranks"]
        self.assertEqual([rank["host"] for rank in ranks], ["host1", "host2", "host3", "host1"])

    def test_blocks_that_do_not_ascend_with_the_ranks_give_what_numpy_computes(self):
        """The first host has ranks 0 and 3, so even a vector's blocks are dealt in another order."""
        self.assert_as_numpy(ON_DEALT_BLOCKS, {"a": integers(90, 150)}, 4)

    def carried(self, *arguments):
        before = bytes_to_hosts()
        self.tessera("eval", *arguments, ranks=6)
        return bytes_to_hosts() - before

    @needs_links
    def test_the_links_carry_the_bytes_between_nodes(self):
        """Each host has two ranks, which are not numbered together. TCP and MPI add their headers."""
        neighbours = " + ".join(f"roll(u, {shift}, {axis})" for axis in range(3) for shift in (2, -2))
        stencil = f"u = random((192, 192, 192), 1); v = {neighbours}"
        product = "c = random((900, 900), 1) @ random((900, 900), 2)"
        start = self.carried("-e", "")
        for program in (stencil, product):
            carried = max(self.carried("--stats", "stats.json", "-e", program) - start)
            stats = json.loads((self.folder / "stats.json").read_text())
            self.assertLess(stats["bytes_between_nodes"], 2 * stats["bytes_received"], program)
            self.assertAlmostEqual(carried / stats["bytes_between_nodes"], 1.02, delta=0.04, msg=program)

    def test_a_stencil_loop_waits_far_less_often_than_once_a_step(self):
        steps = 200
        text = f"""u = random((384, 384), 1)
for t in range({steps}):
    u = 0.2 * (u + roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1))"""
        found = {}
        for without in ("", "tiling"):
            command = [BIN / "tessera", "eval", "-o", f"u=u{without}.npy", "-e", text]
            found[without] = counts(self.launch([*SLOWLY, f"TESSERA_WITHOUT={without}", *command]))
        self.assert_same(np.load(self.folder / "u.npy"), np.load(self.folder / "utiling.npy"))
        self.assertEqual(found["tiling"][0], 2 * steps)
        exchanges, further_collectives = found[""][0] / 2, found[""][1] - found["tiling"][1]
        self.assertLessEqual(exchanges + further_collectives, steps / 4, found)

    def test_conjugate_gradients_has_two_allreduces_an_iteration(self):
        """So has the method by hand. The difference between two runs leaves out their start and end."""
        runs = []
        for tolerance in (1e-1, 1e-4):
            settings = ("--set", "n=72", "--set", f"tolerance={tolerance}")
            result = self.launch([*SLOWLY, BIN / "tessera", "eval", *settings, JOBS / "poisson_cg.tsr"])
            runs.append([int(re.search(r"iterations: (\d+)", result.stdout)[1]), *counts(result)])
        iterations, _, collectives = np.diff(runs, axis=0)[0]
        self.assertGreater(iterations, 20)
        self.assertEqual(collectives, 2 * iterations)


@needs_links
class CutOff(SaveTest):
    def save_and_cut_off(self, step, collective):
        """The third host loses its link before that collective. The ranks go on as far as they can, and are killed."""
        paused = self.folder / "paused"
        apart = ["unshare", "--pid", "--mount-proc", "--fork", "--kill-child"]  # killing this ends all of the job
        command = [*apart, *SLOWLY, f"SLOW_LINKS_PAUSE={collective}", BIN / "interrupted_save", "0", "-1", str(step)]
        with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL) as job:
            try:
                deadline = time.monotonic() + 60
                while not paused.exists():
                    self.assertTrue(job.poll() is None and time.monotonic() < deadline)
                    time.sleep(0.02)
                self.launch(["ip", "link", "set", "port3", "down"])
                paused.rmdir()
                time.sleep(0.3)
                self.assertIsNone(job.poll())
            finally:
                job.kill()
                job.wait()
                self.launch(["ip", "link", "set", "port3", "up"])

    def test_a_host_cut_off_in_a_save_leaves_the_earlier_checkpoint_whole(self):
        def save(step):
            return counts(self.launch([*SLOWLY, BIN / "interrupted_save", 0, -1, step]))[1]

        save(0)
        broke_a_save = False
        stride = 1 if os.environ.get("TESSERA_TEST_FULL") == "1" else 3
        for step, collective in enumerate(range(save(0) - 1, 0, -stride), 1):
            before, folders = self.whole_steps(self.folder), set(self.folder.glob("run/save-*"))
            self.save_and_cut_off(step, collective)
            after = self.whole_steps(self.folder)
            for old, new in zip(before, after, strict=True):
                self.assertIn(new, (old, step))
            had_begun = bool(set(self.folder.glob("run/save-*")) - folders)
            if not had_begun:
                break
            broke_a_save |= after[0] != step
        self.assertTrue(broke_a_save)
        save(99)
        self.assertEqual(self.whole_steps(self.folder), (99, 99))


if __name__ == "__main__":
    unittest.main()
