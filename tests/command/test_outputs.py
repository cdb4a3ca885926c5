"""What a run may overwrite, what a replaced file keeps, and jobs that save side by side."""

import errno
import os
import signal
import struct
import subprocess
import unittest
from pathlib import Path

import numpy as np
from support import BIN, CommandTest

PROGRAM = ("eval", "-e", "x = arange(3); print(x)")
needs_hdf5 = unittest.skipUnless(os.environ["TESSERA_TEST_HDF5"], "this build has no HDF5")


def access_list(user):
    """The extended attribute of an access control list in which the owner and `user` may read and write."""
    entries = [(0x01, 6, -1), (0x02, 6, user), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


class Targets(CommandTest):
    def setUp(self):
        super().setUp()
        (self.folder / "sub").mkdir()
        (self.folder / "here").symlink_to(".")
        (self.folder / "link.npy").symlink_to("a.npy")

    def test_no_two_outputs_share_a_target(self):
        for exists in (False, True):
            if exists:
                np.save(self.folder / "a.npy", [7])
            for other in ("./a.npy", "sub/../a.npy", "here/a.npy", "link.npy", self.folder / "a.npy"):
                with self.subTest(other=other, exists=exists):
                    self.refused("two outputs", *PROGRAM, "-o", "x=a.npy", "-o", f"x={other}", status=2)
                    self.refused("--stats would", *PROGRAM, "-o", "x=a.npy", "--stats", other, status=2)
        self.refused("two outputs", *PROGRAM, "-o", "x=a.npy", "-o", "x=link.npy", status=2, ranks=3)

    def test_statistics_and_traces_overwrite_no_file_of_the_run(self):
        np.save(self.folder / "a.npy", [7])
        (self.folder / "p.tsr").write_text("x = 1")
        trace = {"environment": {"TESSERA_TRACE": "link.npy"}, "status": 2}
        self.refused("TESSERA_TRACE would", *PROGRAM, "-o", "x=a.npy", **trace)
        self.refused("TESSERA_TRACE would", *PROGRAM, "-i", "a=a.npy", ranks=2, **trace)
        self.refused("--stats would", *PROGRAM, "--stats", "a.npy", **trace)
        self.refused("--stats would", *PROGRAM, "-o", "x=r.h5:/x", "--stats", "./r.h5", status=2)
        self.refused("--stats would", "eval", "p.tsr", "--stats", "here/p.tsr", status=2)

    def test_standard_output_is_an_output_too(self):
        with (self.folder / "a.npy").open("w") as printed:
            self.refused("open for writing", *PROGRAM, "-o", "x=a.npy", stdout=printed)
        with (self.folder / "log").open("w") as printed:
            self.tessera(*PROGRAM, "--stats", "/dev/stdout", stdout=printed)
        self.assertRegex((self.folder / "log").read_text(), r'^\[0 1 2\]\n{\n  "ranks"')

    def test_a_run_whose_printing_failed_saves_nothing(self):
        with Path("/dev/full").open("w") as full:
            self.refused("standard output", *PROGRAM, "-o", "x=a.npy", "--stats", "stats.json", stdout=full)


class Replacing(CommandTest):
    def setUp(self):
        super().setUp()
        self.target = self.folder / "a.npy"
        np.save(self.target, [7])

    def save(self):
        self.tessera(*PROGRAM, "-o", "x=a.npy", ranks=2)
        self.assert_same(np.load(self.target), np.arange(3))

    def set_attribute(self, path, name, value):
        try:
            os.setxattr(path, name, value)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            self.skipTest(f"this file system has no {name}")

    def test_extended_attributes_and_access_lists_are_kept(self):
        attributes = {"user.origin": b"run 7", "system.posix_acl_access": access_list(1234)}
        for name, value in attributes.items():
            self.set_attribute(self.target, name, value)
        self.save()
        self.assertEqual({name: os.getxattr(self.target, name) for name in attributes}, attributes)

    def test_the_folders_access_list_is_not_added(self):
        self.set_attribute(self.folder, "system.posix_acl_default", access_list(1234))
        self.save()
        self.assertNotIn("system.posix_acl_access", os.listxattr(self.target))

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_the_owner_and_the_group_are_kept(self):
        os.chown(self.target, 1234, 5678)
        self.target.chmod(0o2770)
        self.save()
        about = self.target.stat()
        self.assertEqual((about.st_uid, about.st_gid, about.st_mode & 0o7777), (1234, 5678, 0o2770))

    def test_a_file_with_hard_links_is_refused_before_the_run(self):
        os.link(self.target, self.folder / "twin.npy")
        self.assertEqual(self.refused("hard links", *PROGRAM, "-o", "x=a.npy").stdout, "")


class SideBySide(CommandTest):
    def start(self, *arguments):
        job = subprocess.Popen([BIN / "tessera", "eval", *arguments], cwd=self.folder)
        self.addCleanup(job.wait)
        self.addCleanup(job.kill)
        return job

    def stop_in_a_save(self, path):
        """A job that is stopped while its draft holds elements."""
        job = self.start("-e", "x = broadcast_to(arange(1000.0), (2**14, 1000))", "-o", f"x={path}")
        while True:
            self.assertIsNone(job.poll())
            try:
                if any(draft.stat().st_blocks > 2000 for draft in self.folder.glob(".tessera-*")):
                    break
            except FileNotFoundError:
                pass
        job.send_signal(signal.SIGSTOP)
        return job

    def test_what_a_killed_job_left_is_removed_and_nothing_else(self):
        own = {".tessera-0123456789abcdef": b"mine", ".tessera-0123456789abcdef.lock": b"mine too"}
        for name, content in own.items():
            (self.folder / name).write_bytes(content)
        for later in ("a.npy", "b.npy"):
            job = self.stop_in_a_save("a.npy")
            job.kill()
            job.wait()
            self.assertEqual(len(list(self.folder.glob(".tessera-*"))), len(own) + 2)
            self.tessera(*PROGRAM, "-o", f"x={later}")
            self.assertEqual({path.name: path.read_bytes() for path in self.folder.glob(".tessera-*")}, own)

    def test_a_living_jobs_draft_is_left_alone(self):
        job = self.stop_in_a_save("a.npy")
        self.tessera(*PROGRAM, "-o", "x=b.npy")
        job.send_signal(signal.SIGCONT)
        self.assertEqual(job.wait(200), 0)
        self.assertEqual(np.load(self.folder / "a.npy")[-1, -1], 999)

    @needs_hdf5
    def test_jobs_that_save_to_one_file_take_turns(self):
        first = self.stop_in_a_save("f.h5:/first")
        others = [self.start("-e", f"x = full(3, {i})", "-o", f"x=f.h5:/job{i}") for i in range(3)]
        with self.assertRaises(subprocess.TimeoutExpired):
            others[0].wait(2)
        first.send_signal(signal.SIGCONT)
        self.assertEqual([job.wait(200) for job in (first, *others)], [0] * 4)
        self.assert_loads({f"f.h5:/job{i}": np.full(3, i) for i in range(3)}, None)
        self.assertEqual(self.tessera("eval", "-i", "x=f.h5:/first", "-e", "print(x[-1, -1])").stdout, "999.0\n")


if __name__ == "__main__":
    unittest.main()
