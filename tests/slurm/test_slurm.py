"""The sbatch scripts under a real Slurm of two nodes. tests/slurm/sandbox runs this."""

import json
import os
import re
import shutil
import subprocess
import time
import unittest

import numpy as np
from support import BIN, IS_OPEN_MPI, JOBS, LAUNCHER, CommandTest

LAUNCHERS = ("pmix" if IS_OPEN_MPI else "pmi2", "mpirun")
FOREVER = 10**9
TWO_GPUS = "--gpus-per-node=2 --ntasks-per-node=2"
PYTHON = os.environ.get("TESSERA_TEST_PYTHON")
SCRIPT = """import sys, tessera
tessera.print(tessera.context().ranks, "ranks, sum", int(tessera.arange(int(sys.argv[1])).sum()))
"""


class SlurmTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(subprocess.run, ["scancel", "--partition=all"])
        self.mpi = self.folder / "mpi"  # what a site's module would put on PATH
        self.mpi.mkdir()
        (self.mpi / "mpirun").write_text(f'#!/bin/sh\nexec "{LAUNCHER[0]}" "$@"\n')
        (self.mpi / "mpirun").chmod(0o755)

    def submit(self, options, script, *arguments, launcher=LAUNCHERS[0], **environment):
        environment.update(PATH=f"{BIN}:{self.mpi}:{os.environ['PATH']}", TESSERA_LAUNCHER=launcher)
        command = ["sbatch", "--parsable", *options.split(), JOBS / script, *arguments]
        return self.launch(command, environment=environment).stdout.strip()

    def log(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def state(self, job):
        return self.launch(["squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job]).stdout.strip()

    def wait(self, job, until=None):
        """Until the job's log has the words `until`, or it ends."""
        deadline = time.monotonic() + 90
        while self.state(job) in ("PENDING", "RUNNING", "COMPLETING") and not (until and until in self.log(job)):
            self.assertLess(time.monotonic(), deadline, self.log(job))
            time.sleep(0.1)

    def finish(self, job, state="COMPLETED"):
        self.wait(job)
        self.assertEqual(self.state(job), state, self.log(job))
        return self.log(job)

    def stopped_at(self, job):
        log = self.finish(job)
        self.assertIn("stopped by a warning signal", log)
        return int(re.findall(r"saved step (\d+)", log)[-1])

    def field(self, checkpoint):
        (path,) = (self.folder / checkpoint).glob("*/u.npy")
        return np.load(path)


class Scripts(SlurmTest):
    def test_eval_runs_one_job_on_all_tasks(self):
        a = np.arange(35.0).reshape(7, 5)
        np.save(self.folder / "a b.npy", a)
        for launcher in LAUNCHERS:
            program = ("-e", "c = a @ a.T\nprint('sum $HOME *', c.sum())")
            files = ("-i", "a=a b.npy", "-o", f"c={launcher}.npy", "--stats", "stats.json")
            job = self.submit("--nodes=2 --ntasks=3", "eval.sbatch", *files, *program, launcher=launcher)
            self.assertEqual(self.finish(job).count(f"sum $HOME * {(a @ a.T).sum()}\n"), 1)
            self.assert_same(np.load(self.folder / f"{launcher}.npy"), a @ a.T)
            self.assertEqual(json.loads((self.folder / "stats.json").read_text())["ranks"], 3)

    def test_a_failed_program_fails_the_job(self):
        runs = [("eval.sbatch", "-e", "x = y"), ("heat3d.sbatch", "--checkpoint", "no/such", 4), ("scaling.sbatch", 0)]
        jobs = [self.submit("--ntasks=2", *run, launcher=launcher) for run in runs for launcher in LAUNCHERS]
        for job in jobs:
            self.assertRegex(self.finish(job, "FAILED"), "(tessera|heat3d): |usage: heat3d")

    def test_heat3d_follows_nodes_tasks_and_cpus(self):
        """Its tasks are not bound, so they see more cores than the job has."""
        options = "--nodes=2 --ntasks=4 --cpus-per-task=2"
        for launcher in LAUNCHERS:
            job = self.submit(options, "heat3d.sbatch", 9, 5, launcher=launcher, HWLOC_SYNTHETIC="core:16 pu:1")
            log = self.finish(job)
            self.assertEqual(re.findall(r"rank \d on node(\d): .* 2 threads", log), list("1122"), log)
            self.assertIn("passed", log)
            shutil.rmtree(self.folder / "heat3d.checkpoint")

    def test_hardware_threads_get_one_thread_a_core(self):
        for launcher in LAUNCHERS:
            options = "--nodes=1 --ntasks=1 --cpus-per-task=4"
            job = self.submit(options, "heat3d.sbatch", 9, 5, launcher=launcher, HWLOC_SYNTHETIC="core:2 pu:2")
            self.assertIn("cpus 0-3, 2 threads, ", self.finish(job))
            shutil.rmtree(self.folder / "heat3d.checkpoint")

    @unittest.skipUnless(PYTHON, "it needs the Python package, and NumPy 2")
    def test_python_runs_a_script_on_all_tasks(self):
        (self.folder / "a script.py").write_text(SCRIPT)
        package = {"TESSERA_PYTHON": PYTHON, "PYTHONPATH": str(BIN.parent / "python")}
        for launcher in LAUNCHERS:
            job = self.submit(
                "--nodes=2 --ntasks=3", "python.sbatch", "a script.py", 9000, launcher=launcher, **package
            )
            self.assertEqual(self.finish(job).count(f"3 ranks, sum {sum(range(9000))}\n"), 1)
        job = self.submit("--ntasks=2", "python.sbatch", "a script.py", "many", **package)
        self.assertIn("ValueError", self.finish(job, "FAILED"))

    @unittest.skipUnless(PYTHON, "it needs the Python package, and NumPy 2")
    def test_a_lone_first_array_ends_the_job_and_a_late_one_does_not(self):
        package = {"TESSERA_PYTHON": PYTHON, "PYTHONPATH": str(BIN.parent / "python")}
        start = "import os, subprocess, sys, time, tessera\nis_first = os.environ['SLURM_PROCID'] == '0'\n"
        late = "subprocess.run([sys.executable, '-c', 'import tessera'])\ntime.sleep(2 * is_first)\ntessera.sync()"
        self.finish(self.submit("--nodes=2 --ntasks=3", "python.sbatch", "-c", start + late, **package))
        for starts_mpi in ("", "import mpi4py.MPI\n"):
            with self.subTest(starts_mpi):
                if subprocess.run([PYTHON, "-c", starts_mpi.replace(".MPI", "")], capture_output=True).returncode:
                    self.skipTest("there is no mpi4py")
                script = f"{start}{starts_mpi}if is_first: print(tessera.ones(3))"
                job = self.submit("--nodes=2 --ntasks=3", "python.sbatch", "-c", script, **package)
                self.assertRegex(self.finish(job, "FAILED"), "for ever: .*has come to its end")

    @unittest.skipUnless(PYTHON, "it needs the Python package, and NumPy 2")
    def test_a_task_that_leaves_does_not_end_the_job_that_another_has_started(self):
        inner = "import os, tessera, time\nrank = os.getenv('PMIX_RANK') or os.getenv('PMI_RANK')\n"
        inner += "time.sleep(2 * int(rank))\ntessera.print(tessera.context().ranks, 'ranks')"
        outer = f"""import os, subprocess, sys, tessera
del os.environ["SLURM_JOBID"], os.environ["SLURM_NODELIST"]  # so that mpirun stays on this node
if os.environ["SLURM_PROCID"] == "1":
    subprocess.run([*{list(map(str, LAUNCHER))}, "2", sys.executable, "-c", {inner!r}], check=True)"""
        command = ["srun", "--mpi=none", "--nodes=1", "--ntasks=2", PYTHON, "-c", outer]
        self.assertIn("2 ranks", self.launch(command, environment={"PYTHONPATH": str(BIN.parent / "python")}).stdout)

    def test_heat3d_saves_on_the_warning_and_resumes_to_the_same_field(self):
        for launcher in LAUNCHERS:
            job = self.submit("--nodes=2 --ntasks=2 --cpus-per-task=1", "heat3d.sbatch", 96, FOREVER, launcher=launcher)
            self.wait(job, until="saved step 0")
            time.sleep(0.2)
            self.launch(["scancel", "--batch", "--signal=USR1", job])
            step = self.stopped_at(job)
            log = self.finish(self.submit("--ntasks=3", "heat3d.sbatch", 96, step + 7, launcher=launcher))
            self.assertIn(f"resumed at step {step} ", log)
            self.assertIn("passed", log)
            self.tessera("--checkpoint", launcher, 96, step + 7, program="heat3d", ranks=1)
            self.assertGreater(self.field(launcher).max(), 0)
            self.assert_same(self.field("heat3d.checkpoint"), self.field(launcher))
            shutil.rmtree(self.folder / "heat3d.checkpoint")

    def test_scaling_doubles_the_ranks_up_to_all(self):
        for launcher in LAUNCHERS:
            log = self.finish(self.submit("--nodes=2 --ntasks=3", "scaling.sbatch", 8, 3, launcher=launcher))
            ranks, rate, speedup, _ = np.array(re.findall(r"(?m)^ +(\d+) +(\S+) +(\S+) +(\S+)$", log), float).T
            self.assertEqual(list(ranks), [1, 2, 3], log)
            np.testing.assert_allclose(speedup, rate / rate[0], rtol=0, atol=0.0051)

    def test_gpu_asks_for_a_gpu_a_rank_and_does_not_fall_back(self):
        """The GPUs are pretend, so this shows the request and the launch, and no work on a GPU."""
        job = self.submit(f"{TWO_GPUS} --nodes=2", "gpu.sbatch", "tessera", "info", TESSERA_DEVICE="native")
        self.assertEqual(re.findall(r"rank \d on node(\d)", self.finish(job)), list("1122"))
        job = self.submit(TWO_GPUS, "gpu.sbatch", TESSERA_DEVICE="")
        self.assertRegex(self.finish(job, "FAILED"), "heat3d: .*no cuda device")

    def test_gpu_lets_every_rank_see_all_its_nodes_gpus(self):
        for launcher in LAUNCHERS:
            show = ("sh", "-c", 'echo "$(hostname) has $SLURM_GPUS_ON_NODE GPUs"')
            log = self.finish(self.submit(f"{TWO_GPUS} --nodes=2", "gpu.sbatch", *show, launcher=launcher))
            self.assertEqual(sorted(re.findall(r"node(\d) has 2 GPUs", log)), list("1122"), log)

    def test_a_launcher_of_another_mpi_writes_nothing(self):
        """Under srun without PMIx, Open MPI stops by itself. MPICH would go on as separate jobs."""
        job = self.submit("--ntasks=2", "eval.sbatch", "-o", "x=x.npy", "-e", "x = ones(3)", launcher="none")
        self.assertRegex(self.finish(job, "FAILED"), "srun" if IS_OPEN_MPI else "tessera: srun started 2 processes")
        self.assertFalse((self.folder / "x.npy").exists())


class TimeLimit(SlurmTest):
    def test_slurm_itself_warns_heat3d_before_the_limit(self):
        job = self.submit("--ntasks=1", "heat3d.sbatch", 192, FOREVER)
        self.wait(job, until="saved step 0")
        self.launch(["scontrol", "update", f"JobId={job}", "TimeLimit=2"])  # the controller looks twice a minute
        step = self.stopped_at(job)
        log = self.finish(self.submit("--nodes=2", "heat3d.sbatch", 192, step + 3))
        self.assertIn(f"resumed at step {step} ", log)
        self.assertIn("passed", log)


if __name__ == "__main__":
    unittest.main()
