"""What `tessera info` says of the machine, and of how its ranks share it."""

import json
import re
import unittest
from pathlib import Path

from support import CommandTest

TWO_SOCKETS = {"HWLOC_XMLFILE": str(Path(__file__).resolve().parents[1] / "data" / "two-socket-four-gpu.xml")}


class Info(CommandTest):
    def test_it_names_the_libraries_and_every_device(self):
        text = self.tessera("info", ranks=2).stdout
        facts = json.loads(self.tessera("info", "--json", ranks=2).stdout)
        self.assertRegex(text, r"MPI: .*MPI.* \((not )?CUDA-aware\)")
        self.assertRegex(text, r"BLAS: OpenBLAS.*\w")
        for platform in facts["platforms"]:
            self.assertIn(f"{platform['kind']} platform: {platform['name']}", text)
            for device in platform["devices"]:
                self.assertIn(f"{device['kind']}:{device['index']} {device['name']}", text)

    def test_it_shows_each_share_and_warns_only_of_shared_cores(self):
        text = self.tessera("info", ranks=3, environment=TWO_SOCKETS).stdout
        self.assertEqual(re.findall(r"cpus (\S+), (\d) threads", text), [("0-2", "3"), ("3-5", "3"), ("6-7", "2")])
        self.assertNotIn("warning", text)
        text = self.tessera("info", "--threads", 3, ranks=3, environment=TWO_SOCKETS).stdout
        self.assertIn("warning: threads share a core on 1 of 3 ranks", text)

    def test_the_limit_of_openmp_caps_only_the_default_threads(self):
        for options, threads in (((), 3), (("--threads", 4), 4)):
            text = self.tessera("info", *options, environment=TWO_SOCKETS | {"OMP_THREAD_LIMIT": "3"}).stdout
            self.assertIn(f"cpus 0-7, {threads} threads", text)

    def test_with_no_platform_nothing_fails(self):
        nowhere = {"OCL_ICD_VENDORS": str(self.folder), "OCL_ICD_FILENAMES": ""}
        facts = json.loads(self.tessera("info", "--json", environment=nowhere).stdout)
        self.assertNotIn("opencl", [platform["kind"] for platform in facts["platforms"]])
        self.assertIn("there is no opencl device", self.tessera("info", environment=nowhere).stdout)


if __name__ == "__main__":
    unittest.main()
