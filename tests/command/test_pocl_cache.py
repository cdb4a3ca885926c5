"""PoCL's own cache, whose entries are damaged if two processes write one at once."""

import json
import subprocess
import unittest

from support import BIN, CommandTest, skip_all


class PoclCache(CommandTest):
    def entries_after_a_run(self, cache):
        pocl = self.folder / "pocl"
        environment = {"TESSERA_CACHE_DIR": str(self.folder / cache), "POCL_CACHE_DIR": str(pocl)}
        result = self.tessera("eval", "--device", "opencl", "-e", "print(sum(arange(10) * 2))", environment=environment)
        self.assertEqual(result.stdout, "90\n")
        return len(list(pocl.rglob("program.bc")))

    def test_no_two_processes_share_an_entry_and_a_cached_kernel_adds_none(self):
        entries = self.entries_after_a_run("one")
        self.assertGreater(entries, 0)
        self.assertEqual(self.entries_after_a_run("other"), 2 * entries)
        self.assertEqual(self.entries_after_a_run("one"), 2 * entries)


if __name__ == "__main__":
    probe = subprocess.run([BIN / "tessera", "info", "--json"], capture_output=True, text=True, timeout=100)
    if probe.returncode == 1:
        skip_all(probe.stderr.strip())
    if json.loads(probe.stdout)["ranks"][0]["device"]["platform"] != "Portable Computing Language":
        skip_all("the OpenCL device is not PoCL's")
    unittest.main()
