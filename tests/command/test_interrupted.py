"""Saves that meet a killed rank or a full disk."""

import importlib.util
import os
import shlex
import subprocess
import unittest
from pathlib import Path

import numpy as np
from checkpoints import SaveTest
from support import BIN, IS_OPEN_MPI, LAUNCHER

AT_ONCE = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
KILLED = 137 if IS_OPEN_MPI else 9  # how the launcher reports SIGKILL
STRIDE = 1 if os.environ.get("TESSERA_TEST_FULL") == "1" else 9
HAS_HDF5 = os.environ.get("TESSERA_TEST_HDF5") and importlib.util.find_spec("h5py")


class Interrupted(SaveTest):
    def save(self, victim, call, step, *file, status=0):
        options = {"ranks": 2, "program": "interrupted_save", "environment": AT_ONCE, "status": status}
        return self.tessera(victim, call, step, *file, **options)

    def test_the_kept_checkpoint_of_version_1(self):
        step, arrays = self.read_checkpoint(Path(__file__).parents[1] / "data" / "checkpoint-1")
        self.assertEqual(step, 1200)
        self.assert_same(arrays["u"], np.arange(6).reshape(2, 3) / 4)

    def test_a_rank_killed_before_any_file_call(self):
        step = 0
        self.save(0, -1, step)
        for victim in (0, 1):
            calls = int(self.save(victim, -1, step).stdout)
            kept = set()
            for call in range(calls - 1, -1, -STRIDE):
                before, step = self.whole_steps(self.folder), step + 1
                self.save(victim, call, step, status=KILLED)
                after = self.whole_steps(self.folder)
                for old, new in zip(before, after, strict=True):
                    self.assertIn(new, (old, step))
                kept.add(after[0] != step)
            self.assertEqual(kept, {True, False})
        self.save(0, -1, step + 1)
        self.assertEqual(len(list((self.folder / "run").glob("save-*"))), 1)

    @unittest.skipUnless(HAS_HDF5, "it needs a build with HDF5, and h5py")
    def test_a_rank_killed_while_it_replaces_a_dataset(self):
        import h5py

        with h5py.File(self.folder / "u.h5", "w") as file:
            file["other"] = np.arange(5)
        for victim in (0, 1):
            held, kept = 0, set()
            self.save(victim, -1, held, "u.h5:/u")
            calls = int(self.save(victim, -1, held, "u.h5:/u").stdout)
            for step, call in enumerate(range(calls - 1, -1, -STRIDE), 1):
                self.save(victim, call, step, "u.h5:/u", status=KILLED)
                with h5py.File(self.folder / "u.h5") as file:
                    self.assert_same(file["other"][()], np.arange(5))
                    u = file["u"][()]
                self.assertIn(u[0, 0], (held, step))
                held = u[0, 0]
                self.assert_same(u, np.full((300, 200), held))
                kept.add(held != step)
            self.assertIn(True, kept)

    def on_small_disk(self, size, *commands):
        """Run shell commands in a file system of their own, whose files are then copied to `kept`."""
        if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", self.folder], check=False).returncode:
            self.skipTest("this user cannot mount a file system of its own")
        (self.folder / "disk").mkdir()
        script = [f"mount -t tmpfs -o size={size} none disk", "cd disk", *commands, "cp -r . ../kept"]
        return self.launch(["unshare", "-rm", "sh", "-ec", "\n".join(script)], environment=AT_ONCE)

    def test_a_full_disk_keeps_the_earlier_checkpoint(self):
        save = shlex.join([*LAUNCHER, "2", str(BIN / "interrupted_save"), "0", "-1"])
        result = self.on_small_disk("1200k", f"{save} 1", f"! {save} 2")
        self.assertIn("No space left", result.stderr)
        self.assertEqual(self.whole_steps(self.folder / "kept"), (1, 1))
        self.assertEqual(len(list((self.folder / "kept/run").glob("save-*"))), 1)

    @unittest.skipUnless(os.environ["TESSERA_TEST_HDF5"], "this build has no HDF5")
    def test_a_full_disk_keeps_an_hdf5_file(self):
        """The disk fills up in the elements, in HDF5's own records, in the copy, and before a new file has a byte."""
        save = shlex.join([str(BIN / "tessera"), "eval", "-e", "x = arange(n)", "--set"])
        commands = [f"{save} n=1000 -o x=f.h5:/kept", "cp f.h5 ../before.h5", "head -c 200k /dev/zero >room"]
        commands += ["! cat /dev/zero >rest"]
        for free, file in ((200, "f.h5"), (12, "f.h5"), (4, "f.h5"), (0, "new.h5")):
            commands += [f"head -c {200 - free}k /dev/zero >room", f"{save} n=99999 -o x={file}:/a/b/x || echo $?"]
        self.assertEqual(self.on_small_disk("1m", *commands).stdout.split(), ["1"] * 4)
        self.assertEqual((self.folder / "kept/f.h5").read_bytes(), (self.folder / "before.h5").read_bytes())
        self.assertEqual({path.name for path in (self.folder / "kept").iterdir()}, {"f.h5", "room", "rest"})

    @unittest.skipUnless(HAS_HDF5 and os.environ["TESSERA_TEST_NETCDF"], "it needs a build with netCDF, and h5py")
    def test_a_full_disk_while_a_library_writes(self):
        import h5py

        with h5py.File(self.folder / "f.h5", "w") as file:
            file.create_dataset("x", data=np.zeros(99999), compression="gzip")
        save = shlex.join([str(BIN / "tessera"), "eval", "-e", "x = random(99999, 1)", "-o"])
        commands = ["cp ../f.h5 .", "head -c 400k /dev/zero >room", "! cat /dev/zero >rest"]
        for free, file in ((400, "f.h5"), (100, "f.h5"), (400, "new.nc"), (20, "new.nc")):
            commands += [f"head -c {400 - free}k /dev/zero >room", f"{save} x={file}:/x || echo $?"]
        result = self.on_small_disk("1m", *commands)
        self.assertEqual((result.stdout.split(), result.stderr.count("write it: No space left")), (["1"] * 4, 4))
        self.assertEqual((self.folder / "kept/f.h5").read_bytes(), (self.folder / "f.h5").read_bytes())
        self.assertEqual({path.name for path in (self.folder / "kept").iterdir()}, {"f.h5", "room", "rest"})


if __name__ == "__main__":
    unittest.main()
