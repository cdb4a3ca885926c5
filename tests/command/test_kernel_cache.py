"""The cache of compiled kernels on disk. A stand-in for the compiler counts its runs, and then calls the real one."""

import shlex
import shutil
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

from support import BIN, CommandTest

LARGE = "a = arange(2**23) * 1.0; a[1:] = a[1:] * 3 + a[:-1] - 2; print(a[-1])"
ANSWER = f"{4.0 * (2**23 - 1) - 3}\n"


class KernelCache(CommandTest):
    def setUp(self):
        super().setUp()
        self.cache, self.log = self.folder / "home" / "tessera", self.folder / "compiled"
        self.log.touch()
        self.compiler = self.folder / "compiler"
        self.write_compiler()
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()

    def write_compiler(self, commands='exec cc "$@"'):
        """In the commands, $out is the library to write."""
        find_output = 'for word; do [ "$last" != -o ] || out=$word; last=$word; done'
        self.compiler.write_text(f'#!/bin/sh\necho >>"$(dirname "$0")/compiled"\n{find_output}\n{commands}\n')
        self.compiler.chmod(0o700)

    def environment(self):
        folders = {"XDG_CACHE_HOME": str(self.cache.parent), "TMPDIR": str(self.temporary)}
        return {**folders, "TESSERA_CC": str(self.compiler), "OMPI_MCA_orte_tmpdir_base": str(self.folder)}

    def entries(self):
        return list(self.cache.glob("*/*"))

    def leftovers(self):
        return list(self.temporary.glob("tessera-*"))

    def compilations(self, program=LARGE, answer=ANSWER, ranks=None):
        before = self.log.stat().st_size
        result = self.tessera("eval", "-e", program, ranks=ranks, environment=self.environment())
        self.assertEqual((result.stdout, result.stderr), (answer, ""))
        return self.log.stat().st_size - before

    def test_a_second_run_compiles_nothing_and_the_files_are_private(self):
        self.assertGreater(self.compilations(), 0)
        self.assertEqual(self.compilations(), 0)
        self.assertEqual({path.stat().st_mode & 0o077 for path in [self.cache, *self.cache.rglob("*")]}, {0})

    def test_a_small_program_never_waits_for_the_compiler(self):
        self.assertEqual(self.compilations("a = arange(10**5) * 2 + 1; print(sum(a[1:] - a[:-1]))", "199998\n"), 0)

    def test_many_ranks_and_jobs_fill_it_at_once(self):
        with ThreadPoolExecutor() as pool:
            self.assertGreater(sum(pool.map(lambda _: self.compilations(ranks=2), range(3))), 0)
        self.assertEqual(self.compilations(ranks=2), 0)

    def test_damaged_files_are_replaced(self):
        wanted = self.compilations()
        flip = lambda data: data[:4200] + bytes([data[4200] ^ 1]) + data[4201:]  # noqa: E731
        for damage in (lambda data: b"", lambda data: data[: len(data) // 2], flip):
            for file in self.cache.glob("*/*"):
                file.write_bytes(damage(file.read_bytes()))
            self.assertEqual(self.compilations(), wanted)
        self.assertEqual(self.compilations(), 0)

    def test_a_folder_that_others_can_write_is_not_trusted(self):
        wanted = self.compilations()
        self.cache.chmod(0o777)
        self.assertEqual(self.compilations(), wanted)

    def test_a_cache_that_cannot_be_written_does_no_harm(self):
        self.cache.parent.write_text("a file, which stops even root")
        self.assertGreater(self.compilations(), 0)
        self.assertGreater(self.compilations(), 0)

    def test_a_broken_compiler_leaves_nothing_behind(self):
        endings = (
            'rm "$out"; echo broken; exit 1',
            'truncate -s 6000 "$out"; exit 1',
            'truncate -s 6000 "$out"; kill -KILL $$',
            'truncate -s 6000 "$out"',
            'truncate -s -1 "$out"',
            ': >"$out"',
            'echo text >"$out"',
            'dd if=/dev/zero of="$out" bs=4096 seek=1 count=1 conv=notrunc; exit 1',
            'echo "int other;" | cc -shared -x c - -o "$out"',
        )
        for ending in endings:
            self.write_compiler(f'cc "$@" -O0; {ending}')
            self.assertGreater(self.compilations(), 0, ending)
            self.assertEqual((self.entries(), self.leftovers()), ([], []), ending)
        self.write_compiler()
        self.assertGreater(self.compilations(), 0)
        self.assertEqual(self.compilations(), 0)

    def test_a_tmpdir_that_cannot_be_used_still_compiles(self):
        self.compilations()
        wanted = len(self.entries())
        for temporary in (self.folder / "missing", self.log, "", "/proc"):
            self.temporary = temporary
            shutil.rmtree(self.cache)
            self.compilations()
            self.assertEqual(len(self.entries()), wanted, temporary)

    def runs_with_mounts(self, mounts):
        """How often the compiler runs in a first run and in a second, with a small file system on each folder."""
        if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", self.folder], check=False).returncode:
            self.skipTest("this user cannot mount a file system of its own")
        self.cache.mkdir(parents=True, exist_ok=True)
        run = f": >compiled; {shlex.join([str(BIN / 'tessera'), 'eval', '-e', LARGE])}; wc -l <compiled"
        script = [f"mount -t tmpfs -o mode=700,{options} none {folder}" for folder, options in mounts.items()]
        script += [run, run, "find tmp home -name 'tessera-*' -o -type f -name '*.*'"]
        result = self.launch(["unshare", "-rm", "sh", "-ec", "\n".join(script)], environment=self.environment())
        answer, first, again, second = result.stdout.splitlines(keepends=True)
        self.assertEqual((answer, again), (ANSWER, ANSWER))
        return int(first), int(second)

    def test_folders_that_are_full_read_only_or_noexec(self):
        for options in ("ro", "noexec", "size=4k", "size=48k"):
            first, second = self.runs_with_mounts({"tmp": options, "home/tessera": "noexec"})
            self.assertEqual((first > 0, second), (True, 0), options)
        first, second = self.runs_with_mounts({"home/tessera": "size=4k"})
        self.assertEqual((first > 0, second), (True, first))

    def test_the_next_run_removes_a_killed_ones_temporaries_and_no_others(self):
        mine = [self.temporary / name for name in ("tessera-backup", "tessera-" + "0" * 48)]
        for folder in mine:
            folder.mkdir()
            (folder / "kernel.c").touch()
        self.write_compiler('touch "$TMPDIR/own.o"; kill -KILL "$(cat job)"')
        job = [
            "sh",
            "-c",
            'sh -c \'echo $$ >job; exec "$@"\' - "$@"; exit $?',
            "-",
            BIN / "tessera",
            "eval",
            "-e",
            LARGE,
        ]
        self.launch(job, status=137, environment=self.environment())
        self.assertEqual(len(self.leftovers()), len(mine) + 1)
        self.write_compiler()
        self.compilations()
        self.assertCountEqual(self.temporary.rglob("*"), [*mine, *(folder / "kernel.c" for folder in mine)])

    def test_the_next_run_removes_a_killed_ones_draft(self):
        self.compilations()
        entries = self.entries()
        for entry in entries:
            entry.rename(f"{entry}.{entry.name}")
        self.compilations()
        self.assertCountEqual(self.entries(), entries)


if __name__ == "__main__":
    unittest.main()
