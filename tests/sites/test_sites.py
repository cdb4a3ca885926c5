"""GPUs, toolkits and MPI libraries that this machine lacks, as the mocks in this folder play them."""

import json
import re
import subprocess
import unittest
from pathlib import Path

import numpy as np
from programs import ProgramTest
from support import BIN, HAS_SCALAPACK, LAUNCHER, CommandTest, require_device

MOCKS = BIN.parent / "lib" / "mocks"
FOUR_GPUS = Path(__file__).resolve().parents[1] / "data" / "two-socket-four-gpu.xml"
HAS_UCX = "libucp" in subprocess.run(["ldd", BIN / "tessera"], capture_output=True, text=True, check=True).stdout
TOO_OLD, USUAL, TOO_NEW = "20", "80", "990"


class MockTest(CommandTest):
    def mocked(self, libraries, *arguments, ranks=1, status=0, **variables):
        """Only the ranks get the mocks and the variables."""
        variables["LD_PRELOAD"] = " ".join(str(MOCKS / f"lib{name}.so") for name in libraries)
        settings = [f"{name}={value}" for name, value in variables.items()]
        return self.launch([*LAUNCHER, ranks, "env", *settings, BIN / "tessera", *arguments], status=status)


@unittest.skipIf(HAS_UCX, "this MPI is itself linked with UCX")
class Cuda(MockTest):
    def cuda(self, *arguments, ucx=(), **options):
        """Open MPI must not take the mocks for its own, and no kernel may come from an earlier run."""
        variables = {"OMPI_MCA_pml": "ob1,cm", "OMPI_MCA_osc": "^ucx", "XDG_CACHE_HOME": self.folder}
        variables |= {"MOCK_GPUS": USUAL, "TESSERA_DEVICE": "cuda", "HWLOC_XMLFILE": FOUR_GPUS}
        return self.mocked(["cuda", *ucx], *arguments, **variables | options)

    def first_rank(self, **options):
        return json.loads(self.cuda("info", "--json", **options).stdout)["ranks"][0]

    def test_the_context_is_current_while_mpi_has_device_addresses(self):
        for program in ("b = roll(random(9000, 1), 1)", "b = random(9000, 1)[arange(9000) % 7]"):
            reports = set(re.findall("mock: (.*)", self.cuda("eval", "-e", program, ranks=2).stderr))
            self.assertEqual(reports - {"loaded machine code"}, {"MPI has a device address"})

    def test_open_mpi_4_gets_device_addresses_only_when_asked(self):
        old = {"MOCK_MPI": "Open MPI v4.1.6, package: Open MPI"}
        program = ("eval", "-e", "b = roll(random(9000, 1), 1)")
        self.assertNotIn("device address", self.cuda(*program, ranks=2, **old).stderr)
        self.assertIn("set TESSERA_STAGING=0", self.cuda("info", ranks=2, **old).stdout)
        self.assertTrue(self.first_rank(**old, TESSERA_STAGING=0)["mpi_takes_device"])

    def test_ucx_must_have_its_cuda_transport(self):
        both = ("ucp", "uct_cuda")
        cases = [
            (True, {}),
            (False, {"TESSERA_STAGING": 1}),
            (False, {"ucx": ["ucp"]}),
            (True, {"ucx": ["ucp"], "OMPI_MCA_pml": "ob1"}),
            (True, {"ucx": both}),
            (True, {"ucx": both, "UCX_TLS": "rc,cuda_copy,sm"}),
            (False, {"ucx": both, "UCX_TLS": "rc,cuda_ipc"}),
            (True, {"ucx": both, "UCX_TLS": "^tcp"}),
            (False, {"ucx": both, "UCX_TLS": "^tcp,cuda"}),
        ]
        for takes, options in cases:
            self.assertEqual(self.first_rank(MOCK_MPI="Open MPI v5.0.8", **options)["mpi_takes_device"], takes, options)

    def test_a_gpu_newer_than_the_toolkit_gets_ptx(self):
        for architecture, code in ((USUAL, "machine code"), (TOO_NEW, "PTX")):
            errors = self.cuda("eval", "-e", "a = random(99, 1)", MOCK_GPUS=architecture).stderr
            self.assertEqual(set(re.findall("mock: loaded (.*)", errors)), {code})

    def test_a_gpu_that_no_kernel_could_run_on_is_not_chosen(self):
        text = self.cuda("info", ranks=2, MOCK_GPUS=f"{TOO_OLD},{USUAL}").stdout
        self.assertEqual(re.findall(r"rank \d .* (cuda:\d)", text), ["cuda:1"] * 2)
        self.assertRegex(text, "not usable: CUDA .* does not compile for sm_20")
        self.assertNotEqual(self.first_rank(MOCK_GPUS=TOO_OLD, TESSERA_DEVICE="auto")["device"]["kind"], "cuda")
        self.assertIn("older toolkit", self.cuda("info", MOCK_GPUS=TOO_OLD, status=1).stderr)
        self.assertIn("driver is too old", self.cuda("info", MOCK_DRIVER=10020, status=1).stderr)

    def test_it_warns_when_ranks_share_a_gpu_and_others_are_idle(self):
        warning = "ranks share a GPU while others"
        four = ",".join([USUAL] * 4)
        self.assertIn(f"2 of 2 {warning}", self.cuda("info", ranks=2).stdout)
        self.assertIn(f"2 of 2 {warning}", self.cuda("info", "--device", "cuda:0", ranks=2, MOCK_GPUS=four).stdout)
        for ranks in (2, 5):
            self.assertNotIn(warning, self.cuda("info", ranks=ranks, MOCK_GPUS=four).stdout)


class SmallBuffers(MockTest):
    def setUp(self):
        super().setUp()
        require_device()

    def test_temporaries_may_together_pass_the_largest_buffer(self):
        a = np.random.default_rng(1).integers(0, 9, (400, 400)).astype(float)  # a block has 0.6 of the largest
        np.save(self.folder / "a.npy", a)
        files = ("-i", "a=a.npy", "-o", "c=c.npy", "--stats", "stats.json")
        self.mocked(
            ["small_buffers"], "eval", *files, "-e", "c = cumsum(a, 0) * cumsum(a, 1) + cumsum(a.T, 1)", ranks=2
        )
        self.assert_same(np.load(self.folder / "c.npy"), a.cumsum(0) * a.cumsum(1) + a.T.cumsum(1))
        self.assertGreater(json.loads((self.folder / "stats.json").read_text())["peak_bytes"], a.nbytes + 2**20)

    def test_a_block_or_temporary_past_it_is_refused_with_the_limit(self):
        for program in ("a = ones(200000)", "a = cumsum(ones(200000))[-1] + 1"):
            errors = self.mocked(["small_buffers"], "eval", "-e", program, status=1).stderr
            self.assertRegex(errors, r"in one buffer, but the largest that the opencl device allows is 1(\.0*)? MiB")


class StalledIterations(ProgramTest):
    def assert_stalls(self, stalled_ranks, first_in_batch):
        """On 3 ranks, of which those that match the shell pattern have the mock."""
        places = {f"{name}(random((30, 30), 1))": "the matrix" for name in ("eigh", "eigvalsh", "svd", "eig")}
        batch = f"the matrix at ({first_in_batch},)"
        places |= {f"{name}(random((60, 30, 30), 1))": batch for name in ("eigh", "svdvals", "eigvals")}
        places |= {f"{name}(random((4000, 10), 1))": "the matrix" for name in ("svdvals", "pinv")}
        if HAS_SCALAPACK:
            large = ("eigh", "eigvalsh", "svd", "svdvals")
            places |= {f"{name}(random((190, 190), 1))": "the matrix" for name in large}
            places["svd(random((2, 190, 190), 1))"] = "the matrix at (0,)"
        preload = f"export LD_PRELOAD={MOCKS / 'libstalled_lapack.so'}"
        script = f'case $OMPI_COMM_WORLD_RANK$PMI_RANK in {stalled_ranks}) {preload};; esac; exec "$@"'
        programs = [f"x = 1\nr = linalg.{call}[0]" for call in places] + ["r = linalg.det(2 * eye(10))"]
        limit = {"TESSERA_TEST_MEMORY_LIMIT": str(4 << 20), "OMP_NUM_THREADS": "1", "TESSERA_JIT": "off"}
        *failures, last = self.run_programs(programs, environment=limit, wrapper=["sh", "-c", script, "sh"])
        for (call, place), got in zip(places.items(), failures, strict=True):
            with self.subTest(call):
                self.assertRegex(got.error, f"(?s)line 2.*the iteration on {re.escape(place)} did not converge")
        self.assertEqual(last.values, {"r": 1024})

    def test_on_all_ranks(self):
        self.assert_stalls("*", 0)

    def test_on_one_rank(self):
        self.assert_stalls("1", 20)


if __name__ == "__main__":
    unittest.main()
