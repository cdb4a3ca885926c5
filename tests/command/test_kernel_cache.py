"""The cache of compiled kernels on disk. A stand-in for the compiler counts its runs, and then calls the real one."""

import os
import shlex
import shutil
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BIN, CommandTest

LARGE = "a = arange(2**23) * 1.0; a[1:] = a[1:] * 3 + a[:-1] - 2; print(a[-1])"
ANSWER = f"{4.0 * (2**23 - 1) - 3}\n"


class WithCompiler(CommandTest):
    mode = "wait"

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
        folders["OMPI_MCA_orte_tmpdir_base"] = str(self.folder)
        return {**folders, "TESSERA_CC": str(self.compiler), "TESSERA_JIT": self.mode}

    def entries(self):
        return list(self.cache.glob("*/*"))

    def leftovers(self):
        return list(self.temporary.glob("tessera-*"))

    def compilations(self, program=LARGE, answer=ANSWER, ranks=None):
        before = self.log.stat().st_size
        result = self.tessera("eval", "-e", program, ranks=ranks, environment=self.environment())
        self.assertEqual((result.stdout, result.stderr), (answer, ""))
        return self.log.stat().st_size - before

    def wait_until(self, condition):
        deadline = time.monotonic() + 100
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)


class KernelCache(WithCompiler):
    def test_a_second_run_compiles_nothing_and_the_files_are_private(self):
        self.assertGreater(self.compilations(), 0)
        self.assertEqual(self.compilations(), 0)
        self.assertEqual({path.stat().st_mode & 0o077 for path in [self.cache, *self.cache.rglob("*")]}, {0})

    def test_a_small_program_never_waits_for_the_compiler(self):
        self.assertEqual(self.compilations("a = arange(10**5) * 2 + 1; print(sum(a[1:] - a[:-1]))", "199998\n"), 0)

    def test_a_long_float16_kernel_is_left_to_the_built_in_loops(self):
        program = f"a = ones(2**19, float16); print(a[0]); b = a{'; b = b * a + a' * 100}; print(b.max())"
        self.assertEqual(self.compilations(program, "1.0\n101.0\n"), 0)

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
        self.write_compiler('touch "$TMPDIR/own.o"; kill -KILL $PPID')
        self.compilations()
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


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


class Background(WithCompiler):
    """The compiler waits at a gate, so a run that waited for it would never end."""

    mode = ""

    def setUp(self):
        super().setUp()
        self.gate = self.folder / "gate"
        self.gate.touch()
        self.write_compiler(f'while [ -e {self.gate} ]; do sleep 0.05; done; exec cc "$@"')
        self.addCleanup(self.finish)
        self.seconds = "1000"

    def environment(self):
        return {**super().environment(), "TESSERA_CC_SECONDS": self.seconds}

    def workers(self):
        def is_ours(path):
            try:
                words = path.read_bytes().split(b"\0")
            except OSError:
                return False
            return words[0].endswith(b"tessera-compile") and os.fsencode(self.compiler) in words

        return sum(map(is_ours, Path("/proc").glob("[0-9]*/cmdline")))

    def finish(self):
        self.gate.unlink(missing_ok=True)
        self.wait_until(lambda: self.workers() == 0)

    def test_a_job_ends_before_its_compiler_which_then_fills_the_cache(self):
        for ranks in (None, 2):
            self.gate.touch()
            self.compilations(ranks=ranks)
            self.assertEqual(self.entries(), [])
            self.finish()
            self.assertEqual((len(self.entries()) > 0, self.leftovers()), (True, []))
            self.compilations(ranks=ranks)
            self.assertEqual(self.workers(), 0)
            shutil.rmtree(self.cache)

    def test_no_descriptor_of_the_job_stays_open(self):
        read_end, write_end = os.pipe()
        self.tessera("eval", "-e", LARGE, environment=self.environment(), pass_fds=[write_end])
        os.close(write_end)
        with os.fdopen(read_end) as pipe:
            self.assertEqual(pipe.read(), "")
        self.assertGreater(self.workers(), 0)

    def test_jobs_share_few_compilers_and_compile_each_kernel_once(self):
        self.write_compiler(f'while [ -e {self.gate} ]; do sleep 0.05; done; exec cc "$@" -O0')
        kernels, cores = 20, min(os.cpu_count(), 8)
        steps = [[f"b = b {'+*'[i >> bit & 1]} a" for bit in range(8)] for i in range(kernels)]
        lines = ["; ".join(["b = a", *some, "print(b.min() > 0)"]) for some in steps]
        program = "\n".join(["a = ones(2**20); print(a[0])", *lines])
        for _ in range(2):
            self.compilations(program, "1.0\n" + "True\n" * kernels)
        self.wait_until(lambda: self.log.stat().st_size > 0)
        self.assertLessEqual(self.log.stat().st_size, cores)
        for _ in range(2):
            self.finish()
            self.compilations(program, "1.0\n" + "True\n" * kernels)
        self.assertEqual((self.log.stat().st_size, len(self.entries())), (kernels, kernels))

    def test_a_compiler_that_hangs_is_ended_with_its_parts(self):
        parts = self.folder / "parts"
        self.write_compiler(f"trap '' TERM; sleep 1000 & echo $$ $! >>{parts}; wait")
        self.seconds = "1"
        for mode in ("", "wait"):
            self.mode = mode
            self.compilations()
            self.finish()
            self.assertFalse(any(map(is_running, parts.read_text().split())))
            self.assertEqual((self.entries(), self.leftovers()), ([], []))

    def test_a_cache_that_is_deleted_meanwhile_is_not_made_again(self):
        self.compilations()
        self.wait_until(lambda: self.log.stat().st_size > 0)
        shutil.rmtree(self.cache)
        self.finish()
        self.assertFalse(self.cache.exists())


if __name__ == "__main__":
    unittest.main()
