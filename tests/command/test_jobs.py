"""The example jobs, each against an answer that it does not compute itself, on the device of TESSERA_DEVICE."""

import os
import re
import signal
import subprocess
import unittest

import numpy as np
from support import BIN, JOBS, CommandTest, needs_transforms, repeated, require_device

BUILDS_QUICKLY = os.environ["TESSERA_DEVICE"] != "opencl" or bool(os.environ.get("TESSERA_TEST_FULL"))


class Jobs(CommandTest):
    def run_job(self, name, result, *arguments):
        self.tessera("eval", JOBS / name, "-o", f"{result}=result.npy", *arguments, ranks=3)
        return np.load(self.folder / "result.npy")

    def test_heat3d_cools_and_matches_its_exact_solution(self):
        for ranks in (1, 3):
            text = self.tessera(17, 25, program="heat3d", ranks=ranks).stdout
            energies = [float(energy) for energy in re.findall(r"energy (\S+) .* left", text)]
            self.assertEqual(len(energies), 10)
            self.assertTrue(np.all(np.diff(energies) < 0), energies)
            self.assertEqual(text.count(f", {os.environ['TESSERA_DEVICE']}:"), ranks)
            self.assertIn("cell updates a second", text)
            self.assertLess(float(re.search(r"exact solution: (\S+)", text)[1]), 1e-13)

    def test_heat3d_reports_failures(self):
        self.assertIn("usage", self.tessera("-3", program="heat3d", status=2).stderr)
        errors = self.tessera("--device", "cuda:99", program="heat3d", status=1, ranks=2).stderr
        self.assertEqual(errors.count("heat3d: "), 1, errors)

    def test_heat3d_stops_on_a_signal_and_resumes_only_what_fits(self):
        command = [BIN / "heat3d", "--checkpoint", "saved", "17", "1000000000"]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as run:
            try:
                self.assertTrue(any("saved step 0" in line for line in run.stdout))
                run.send_signal(signal.SIGUSR1)
                self.assertEqual(run.wait(timeout=100), 0)
            finally:
                run.kill()
            step = int(re.search(r"saved step (\d+)", run.stdout.read())[1])
        resume = {"program": "heat3d", "ranks": 2}
        self.assertIn("passed", self.tessera("--checkpoint", "saved", 17, step + 5, **resume).stdout)
        self.assertIn("past the last", self.tessera("--checkpoint", "saved", 17, 4, status=1, **resume).stderr)
        self.assertIn("shape", self.tessera("--checkpoint", "saved", 18, step + 9, status=1, **resume).stderr)

    def test_mp2_gives_the_energy_that_pyscf_does(self):
        inputs = {path.stem: path for path in (JOBS / "water").glob("*.npy")}
        self.assertAlmostEqual(
            self.run_job("mp2.tsr", "energy", *repeated("-i", inputs)), -0.12885091716053, delta=1e-12
        )

    @unittest.skipUnless(BUILDS_QUICKLY, "it builds many kernels")
    def test_ccsd_gives_the_energy_that_pyscf_does(self):
        inputs = {path.stem: path for path in (JOBS / "water").glob("*.npy")}
        energy = self.run_job("ccsd.tsr", "energy", "--set", "tolerance=1e-9", *repeated("-i", inputs))
        self.assertAlmostEqual(energy, -0.13537949961, delta=1e-9)

    @needs_transforms
    @unittest.skipUnless(BUILDS_QUICKLY, "it builds many kernels")
    def test_taylor_green_loses_energy_as_its_series_in_time_says(self):
        reynolds, t = 100, 0.2
        settings = {"n": 16, "reynolds": reynolds, "dt": t / 10, "steps": 10}
        energy = self.run_job("taylor_green.tsr", "energy", *repeated("--set", settings))
        # The dissipation is 3 / (4 * reynolds) times this. Vortex stretching, the 5 / 48, takes 2e-6 of the energy.
        series = np.polynomial.Polynomial([1, -6, 5 / 48 * reynolds**2 + 18, -5 / 3 * reynolds**2 - 36])
        self.assertAlmostEqual(energy, 1 / 8 - 3 / 4 * series.integ()(t / reynolds), delta=1e-8)

    def test_pod_finds_the_patterns_that_made_the_snapshots(self):
        random = np.random.default_rng(1)
        patterns = np.linalg.qr(random.normal(size=(30 * 41, 3)))[0].T.reshape(3, 30, 41)
        phases = 2 * np.pi * np.arange(12) / 12
        weights = np.stack([9 * np.cos(phases), 0.5 * np.sin(phases), 1e-6 * np.cos(2 * phases)], axis=1)
        for t, snapshot in enumerate(random.normal(size=(30, 41)) + np.tensordot(weights, patterns, 1)):
            np.save(self.folder / f"snap_{t}.npy", snapshot)
        options = ("-i", "snapshots=snap_*.npy", "--set", "count=3", "-o", "amplitudes=amplitudes.npy")
        modes = self.run_job("pod.tsr", "modes", *options)
        signs = np.sign(np.sum(modes * patterns, axis=(1, 2)))
        np.testing.assert_allclose(modes * signs[:, None, None], patterns, rtol=0, atol=1e-8)
        np.testing.assert_allclose(np.load(self.folder / "amplitudes.npy") * signs, weights, rtol=0, atol=1e-12)

    def test_poisson_cg_solves_the_dense_system(self):
        n = 19
        u = self.run_job("poisson_cg.tsr", "u", "--set", f"n={n}", "--set", "tolerance=1e-12")
        x, y = np.mgrid[1 : n + 1, 1 : n + 1] / (n + 1)
        line = (2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)) * (n + 1) ** 2
        f = 6 * x * y * (1 - y) + 2 * x * (1 - x * x)
        want = np.linalg.solve(np.kron(line, np.eye(n)) + np.kron(np.eye(n), line), f.ravel())
        np.testing.assert_allclose(u.ravel(), want, rtol=0, atol=1e-12 * abs(want).max())

    def test_lattice_boltzmann_reaches_the_parabola(self):
        ux = self.run_job("lattice_boltzmann.tsr", "ux", "--set", "nx=5", "--set", "ny=6")
        y = (np.arange(6)[:, None] + 0.5) / 6
        np.testing.assert_allclose(ux, np.broadcast_to(0.02 * 4 * y * (1 - y), (6, 5)), rtol=1e-6)

    @unittest.skipUnless(BUILDS_QUICKLY, "it builds many kernels")
    def test_two_streams_grow_at_the_rate_of_linear_theory(self):
        """Two beams of half the density give 2 = 1 / (w - k)^2 + 1 / (w + k)^2 for the frequency w."""
        energy = self.run_job("two_stream.tsr", "energy", "--set", "cells=64", "--set", "particles=8192")
        k = np.sqrt(3 / 8)
        want = np.roots([1, 0, -2 * k**2 - 1, 0, k**4 - k**2]).imag.max()
        rate = np.polyfit(0.1 * np.arange(150, 250), np.log(energy[150:250]) / 2, 1)[0]
        self.assertAlmostEqual(rate, want, delta=0.01 * want)

    @unittest.skipUnless(BUILDS_QUICKLY, "it builds many kernels")
    def test_k_means_finds_planted_clusters(self):
        random = np.random.default_rng(1)
        planted = random.integers(0, 4, 5000)
        points = 6 * np.eye(4)[planted] + random.uniform(-1.5, 1.5, (5000, 4))
        np.save(self.folder / "points.npy", points)
        centres = self.run_job("k_means.tsr", "centres", "-i", "points=points.npy", "--set", "k=4")
        want = [points[planted == cluster].mean(axis=0) for cluster in centres.argmax(axis=1)]
        self.assertEqual(sorted(centres.argmax(axis=1)), [0, 1, 2, 3])
        np.testing.assert_allclose(centres, want, rtol=0, atol=1e-12)


if __name__ == "__main__":
    require_device()
    unittest.main()
