"""Whole Python jobs: how they start, and how they end."""

import importlib.util
import os
import re
import signal
import subprocess
import sys
import unittest

from support import JOBS, LAUNCHER, CommandTest, needs_transforms

needs_mpi4py = unittest.skipUnless(importlib.util.find_spec("mpi4py"), "there is no mpi4py")
BOTH = "import tessera as np\nfrom mpi4py import MPI\n"
IDLE = "import threading, time\nthreading.Thread(target=time.sleep, args=[1000], daemon=True).start()\n"


class Jobs(CommandTest):
    def python(self, script, ranks=3, status=0):
        return self.launch([*LAUNCHER, ranks, sys.executable, "-B", "-c", script], status)

    def test_print_shows_once(self):
        result = self.python("import tessera as np\nnp.print('sum', np.arange(50000).sum(), end='!')")
        self.assertEqual((result.stdout, result.stderr), ("sum 1249975000!", ""))

    def test_the_example_in_the_readme(self):
        script = re.search(r"(?s)```python\n(.*?)```", (JOBS.parent / "README.md").read_text())[1]
        mean, largest = map(float, self.python(script).stdout.split())
        self.assertAlmostEqual(mean, 0.5, delta=0.01)
        self.assertAlmostEqual(largest / (512 * mean) ** 2, 1, delta=0.01)

    def test_a_lone_collective_ends_in_a_message(self):
        start = "import tessera as np\nx = np.arange(9.0)\n"
        for rest in ["", "float(x.sum())", "np.sync()"]:
            for before in ["", "np.sync()\n"]:
                result = self.python(f"{start}{before}if np.context().rank == 0: print(x)\n{rest}", 2, 1)
                self.assertRegex(result.stderr, "RanksDifferError: .*tessera.print")

    @needs_mpi4py
    def test_a_context_that_only_some_ranks_make_ends_in_a_message(self):
        first_array = "if MPI.COMM_WORLD.rank == 0: print(np.ones(3))\n"
        for script, ranks in [
            (f"{BOTH}{first_array}", 2),
            (f"{BOTH}{first_array}MPI.Finalize()", 3),
            (f"{BOTH}np.init().close()\nif MPI.COMM_WORLD.rank != 1: np.Context()", 3),
        ]:
            self.assertRegex(self.python(script, ranks, 1).stderr, "for ever: .*is making a context.*tessera.init")

    @needs_mpi4py
    def test_a_lone_collective_across_contexts_ends_in_a_message(self):
        two = "import tessera as np\na, b = np.Context(), np.Context()\n"
        pairs = f"""{BOTH}rank = MPI.COMM_WORLD.rank
comms = [MPI.COMM_WORLD.Split(rank == left_out) for left_out in range(3)]
pairs = [np.Context(comm) for comm in comms]
pairs[(rank + 1) % 3].sync()"""
        for script, ranks, words in [
            (f"{two}(b if a.rank else a).sync()", 2, "other than that one"),
            (f"{two}if a.rank == 0: a.sync()", 3, "has come to its end"),
            (pairs, 3, "other than that one"),
        ]:
            self.assertRegex(self.python(script, ranks, 1).stderr, f"for ever: .*{words}")

    @needs_mpi4py
    def test_an_idle_thread_does_not_hide_a_rank_that_has_ended(self):
        two = "a, b = np.Context(), np.Context()\nif a.rank == {}: a.sync()"
        for rest in ("if MPI.COMM_WORLD.rank == 0: print(np.ones(3))", two.format(0), two.format(2)):
            self.assertRegex(self.python(f"{BOTH}{IDLE}{rest}", 3, 1).stderr, "for ever: .*has come to its end")

    @needs_mpi4py
    @unittest.skipUnless(os.environ.get("TESSERA_TEST_FULL"), "it takes a minute, so it needs TESSERA_TEST_FULL")
    def test_other_threads_get_half_a_minute_or_for_their_own_contexts_any_time(self):
        start = f"{BOTH}{IDLE}both = [np.Context(), np.Context()]\nown, other = both[:: 1 - 2 * both[0].rank]\n"
        self.assertRegex(self.python(f"{start}own.sync()", 2, 1).stderr, "for ever: .*other than that one")
        late = """from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
pool.submit(lambda: [context.sync() for context in both]).result()
late = pool.submit(lambda: (time.sleep(34), other.sync()))
own.sync()
late.result()"""
        self.assertEqual(self.python(start + late, 2).stderr, "")

    @needs_mpi4py
    def test_slow_ranks_and_the_programs_own_messages_are_left_alone(self):
        """Rank 2 is late for a context, then waits in another while the first waits for it, and is late to end."""
        result = self.python(f"""{BOTH}import time
world = MPI.COMM_WORLD
def dawdle(rank):
    if world.rank == rank: time.sleep(0.3)
    assert not world.iprobe()
part = world.Split(world.rank == 0)
dawdle(2)
whole, pair = np.Context(), np.Context(part)
dawdle(1)
pair.sync(), whole.sync()
try: raise SystemExit(2)
except SystemExit as error: assert error.code == 2
dawdle(2)""")
        self.assertEqual(result.stderr, "")

    @needs_mpi4py
    def test_threads_may_use_contexts_in_different_orders(self):
        result = self.python(f"""{BOTH}import threading
contexts = [np.Context(), np.Context()]
late = threading.Timer(0.4, contexts[contexts[0].rank].sync)
late.start()
contexts[1 - contexts[0].rank].sync()
late.join()""", 2)  # fmt: skip
        self.assertEqual(result.stderr, "")

    @needs_mpi4py
    def test_a_rank_that_has_ended_still_closes_its_contexts(self):
        """Rank 1 waits for rank 0, which has ended and waits for rank 2, which waits for a late thread of rank 1."""
        result = self.python(f"""{BOTH}import threading
rank = MPI.COMM_WORLD.rank
threads, first, second = (np.Context(MPI.COMM_WORLD.Split(rank == left_out)) for left_out in (0, 2, 1))
if rank > 0:
    late = threading.Timer(1.0 * (rank == 1), threads.sync)
    late.start()
    if rank == 1: first.close()
    late.join()""")
        self.assertEqual(result.stderr, "")

    @needs_mpi4py
    def test_only_some_ranks_may_import_it(self):
        script = """
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
part = MPI.COMM_WORLD.Split(rank == 0)
if rank > 0:
    import tessera as np
    np.init(part)
    np.print(np.ones(50000).sum())"""
        result = self.python(script)
        self.assertEqual((result.stdout, result.stderr), ("50000.0\n", ""))

    @needs_mpi4py
    def test_a_failing_exit_on_one_rank_ends_the_job(self):
        script = f"{BOTH}import sys, time\nif np.context().rank == 1: sys.exit(7)\ntime.sleep(1000)"
        self.assertIn("rank 1 has exited with status 7", self.python(script, 2, 7).stderr)

    def test_an_exception_on_one_rank_ends_the_job(self):
        script = "import tessera as np, time\nif np.context().rank == 1: 1 / 0\ntime.sleep(1000)"
        self.assertIn("ZeroDivisionError", self.python(script, status=1).stderr)

    def test_an_interrupt_ends_a_loop(self):
        script = "import tessera as np\nu = np.ones(10**6)\nnp.print(u[0], flush=True)\nwhile True: u = np.sin(u)"
        with subprocess.Popen([sys.executable, "-Bc", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
            job.stdout.readline()
            job.send_signal(signal.SIGINT)
            self.assertIn(b"KeyboardInterrupt", job.communicate(timeout=100)[1])

    def test_threads_may_be_the_first_and_the_last_to_call(self):
        result = self.python(
            """
import tessera as np, threading
has_begun = threading.Semaphore(0)
def work():
    u = np.ones((300, 300))
    try:
        while (u @ u).any():
            has_begun.release()
    except RuntimeError as error:
        assert "closed" in str(error)
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
has_begun.acquire()
print(np.ones(50000).sum())
""",
            1,
        )
        self.assertEqual((result.stdout, result.stderr), ("50000.0\n", ""))

    def test_explain_and_the_profile(self):
        script = "import tessera as np\nwith np.profile(): x = np.exp(np.arange(1e5))\nnp.print(np.explain())"
        result = self.python(script)
        self.assertRegex(result.stdout, "3 ranks(.|\n)*exp")
        self.assertRegex(result.stderr, "profile of 3 ranks(.|\n)*exp")

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "there is no Matplotlib")
    def test_shallow_water_is_numpys_and_draws_its_field(self):
        from matplotlib import image

        script, arguments = JOBS / "shallow_water.py", ["--side", 150, "--steps", 120]
        ours = self.launch([*LAUNCHER, 3, sys.executable, "-B", script, *arguments]).stdout
        with_numpy = script.read_text().replace("import tessera as np", "import numpy as np")
        with_numpy = with_numpy.replace("np.print", "print").replace("np.context().rank", "0")
        theirs = self.launch([sys.executable, "-c", with_numpy, *arguments, "--picture", "theirs.png"]).stdout
        self.assertEqual(ours.split(",")[0], theirs.split(",")[0])
        self.assertLess(abs(float(ours.split()[-1])), 1e-13)
        drawn, wanted = (image.imread(self.folder / name) for name in ("surface.png", "theirs.png"))
        self.assertLess(abs(drawn - wanted).max(), 0.01)
        self.assertGreater(drawn.std(), 0.1)

    @needs_mpi4py
    @needs_transforms
    def test_the_solver_that_hands_over_a_routine(self):
        for ranks in (1, 5):
            said = self.launch([*LAUNCHER, ranks, sys.executable, "-B", JOBS / "embed/diffusion.py"]).stdout
            self.assertLess(float(re.fullmatch(r"the wave fell to 0.683\d+, .* (\S+)\n", said)[1]), 1e-13)

    @needs_mpi4py
    def test_either_may_start_or_end_mpi(self):
        use, other = "import tessera as np\nx = np.ones(50000)\n", "from mpi4py import MPI\n"
        check = "assert MPI.COMM_WORLD.allreduce(float(x.sum())) == 150000\n"
        for script in [use + other + check, other + use + check, other + use + check + "MPI.Finalize()"]:
            self.assertEqual(self.python(script).stderr, "")

    @needs_mpi4py
    def test_an_mpi4py_for_another_mpi_is_refused(self):
        script = """
import tessera as np
from mpi4py import MPI
other = "MPICH" if MPI.get_vendor()[0] == "Open MPI" else "Open MPI"
MPI.get_vendor = lambda: (other, (4, 0, 0))
np.init(MPI.COMM_WORLD)
"""
        self.assertIn("but Tessera was built for", self.python(script, 1, 1).stderr)

    @needs_mpi4py
    def test_contexts_on_parts_of_a_job(self):
        self.python("""
import tessera as np, numpy
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
with np.Context(MPI.COMM_WORLD.Split(rank == 0)) as part:
    whole = np.adopt(numpy.full(5, rank))
assert (part.ranks, int(whole.sum())) == ((2, 15) if rank else (1, 0))
try:
    whole + np.ones(whole.shape)
    raise AssertionError
except ValueError as error:
    assert "different contexts" in str(error)
""")


if __name__ == "__main__":
    unittest.main()
