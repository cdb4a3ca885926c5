"""The cache of compiled kernels on disk. A stand-in for the compiler counts its runs, and then calls the real one."""

import unittest
from concurrent.futures import ThreadPoolExecutor

from support import CommandTest

LARGE = "a = arange(2**23) * 1.0; a[1:] = a[1:] * 3 + a[:-1] - 2; print(a[-1])"
ANSWER = f"{4.0 * (2**23 - 1) - 3}\n"


class KernelCache(CommandTest):
    def setUp(self):
        super().setUp()
        self.cache, self.log = self.folder / "home" / "tessera", self.folder / "compiled"
        self.log.touch()
        self.compiler = self.folder / "compiler"
        self.compiler.write_text('#!/bin/sh\necho >>"$(dirname "$0")/compiled"\nexec cc "$@"\n')
        self.compiler.chmod(0o700)

    def compilations(self, program=LARGE, answer=ANSWER, ranks=None):
        before = self.log.stat().st_size
        environment = {"XDG_CACHE_HOME": str(self.cache.parent), "TESSERA_CC": str(self.compiler)}
        result = self.tessera("eval", "-e", program, ranks=ranks, environment=environment)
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

    def test_a_broken_compiler_does_no_harm(self):
        self.compiler.write_text('#!/bin/sh\necho >>"$(dirname "$0")/compiled"\necho broken\nexit 1\n')
        self.assertGreater(self.compilations(), 0)


if __name__ == "__main__":
    unittest.main()
