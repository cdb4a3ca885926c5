"""The command line: usage, exit statuses, options, statistics and explain."""

import json
import unittest
from pathlib import Path

import numpy as np
from support import BIN, LAUNCHER, CommandTest, repeated

COUNTERS = {"bytes_received", "bytes_sent", "bytes_between_nodes", "peak_bytes", "kernels", "collectives"}


class Usage(CommandTest):
    def test_help_and_version_are_printed_once(self):
        self.assertEqual(self.tessera("eval", "--help", ranks=3).stdout.count("usage:"), 1)
        self.assertRegex(self.tessera("--version").stdout, r"^tessera \d+\.\d+\.\d+\n$")

    def test_wrong_usage_is_status_2(self):
        program = ("eval", "-e", "x = 1")
        for words, arguments in [
            ("no command", ()),
            ("unknown command 'run'", ("run",)),
            ("no program", ("eval",)),
            ("one program", (*program, "other.tsr")),
            ("unknown option '--fast'", (*program, "--fast")),
            ("-o needs a value", (*program, "-o")),
            ("NAME=PATH", (*program, "-i", "a.npy")),
            ("twice", (*program, "-i", "a=a.npy", "--set", "a=1")),
            ("two outputs", (*program, "-o", "x=a.npy", "-o", "y=a.npy")),
            ("expected a number", (*program, "--set", "a=1,5")),
            ("64 bits", (*program, "--set", f"a={2**64}")),
            ("--threads", (*program, "--threads", "0")),
            ("--repeat", (*program, "--repeat", "2x")),
            ("--memory-limit", (*program, "--memory-limit", "12Q")),
            ("--device", (*program, "--device", "gpu")),
            ("mpirun -np", (*program, "--ranks", "2")),
            ("info takes no program", ("info", "-e", "x = 1")),
        ]:
            with self.subTest(arguments):
                self.refused(words, *arguments, status=2)

    def test_wrong_usage_is_printed_once_on_many_ranks(self):
        self.refused("unknown option", "eval", "--fast", status=2, ranks=3)

    def test_ranks_with_different_work_do_not_hang(self):
        one = [BIN / "tessera", "eval", "-e", "x = ones(4)"]
        result = self.launch([*LAUNCHER, 1, *one, ":", "-n", 1, *one, "--repeat", 2], status=2)
        self.assertIn("different", result.stderr)

    def test_a_launcher_of_another_mpi_is_noticed(self):
        foreign = {"PMI_SIZE": "4", "PMI_RANK": "0"}
        self.refused("launcher", "eval", "-e", "x = ones(3)", "-o", "x=x.npy", environment=foreign)
        self.assertIn("launcher", self.tessera(program="heat3d", status=1, environment=foreign).stderr)


class Eval(CommandTest):
    def test_a_program_file_is_run_and_prints_once(self):
        a = np.arange(35.0).reshape(7, 5)
        np.save(self.folder / "a.npy", a)
        (self.folder / "p.tsr").write_text("c = a @ a.T\nprint('total', c.sum())\n")
        for ranks in (None, 3):
            result = self.tessera("eval", "p.tsr", "-i", "a=a.npy", "-o", "c=c.npy", ranks=ranks)
            self.assertEqual((result.stdout, result.stderr), (f"total {(a @ a.T).sum()}\n", ""))
            self.assert_same(np.load(self.folder / "c.npy"), a @ a.T)

    def test_a_program_can_come_through_a_pipe(self):
        self.assertEqual(self.tessera("eval", "/dev/stdin", input="print(6 * 7)", ranks=2).stdout, "42\n")

    def test_parameters_are_python_numbers(self):
        texts = [
            "3",
            "-7",
            "1_000",
            "0x1f",
            "-0b11",
            str(2**64 - 1),
            str(-(2**63)),
            "2.",
            "-2.5e-3",
            "2j",
            "1-2j",
            "True",
        ]
        values = {f"p{i}": text for i, text in enumerate(texts)}
        self.tessera("eval", "-e", "", *repeated("--set", values), *repeated("-o", {p: f"{p}.npy" for p in values}))
        for name, text in values.items():
            self.assert_same(np.load(self.folder / f"{name}.npy"), np.array(eval(text)), text)

    def test_repeat_is_a_loop_around_the_program(self):
        np.save(self.folder / "a.npy", np.arange(10))
        self.tessera("eval", "-e", "a = 2 * a + 1", "-i", "a=a.npy", "-o", "a=a.npy", "--repeat", 3, ranks=3)
        self.assert_same(np.load(self.folder / "a.npy"), 8 * np.arange(10) + 7)

    def test_a_failed_program_says_where_and_writes_nothing(self):
        np.save(self.folder / "x.npy", np.arange(3))
        (self.folder / "p.tsr").write_text("x = ones(3)\ny = x + ones(4)\n")
        self.refused(r"p\.tsr\D+2\D+\d", "eval", "p.tsr", "-o", "x=x.npy", "--stats", "stats.json", ranks=3)

    def test_faults_that_can_be_seen_early_stop_it_before_the_run(self):
        (self.folder / "folder.npy").mkdir()
        for words, arguments in [
            ("missing", ("-o", "missing=y.npy")),
            ("no/x.npy.*No such file", ("-o", "x=no/x.npy")),
            ("not a regular file", ("-o", "x=folder.npy")),
            ("FILE.npy", ("-o", "x=x.csv")),
            ("statistics.*No such file", ("--stats", "no/stats.json")),
            ("absent.npy.*No such file", ("-i", "a=absent.npy")),
            ("cuda", ("--device", "cuda:99")),
        ]:
            with self.subTest(arguments):
                program = ("-e", "print('ran'); x = ones(3)", "-o", "x=good.npy")
                self.assertEqual(self.refused(words, "eval", *program, *arguments).stdout, "")

    def test_it_starts_with_a_tmpdir_that_cannot_be_used(self):
        (self.folder / "plain").touch()
        command = [
            "env",
            "-u",
            "OMPI_MCA_orte_top_session_dir",
            "TMPDIR=plain",
            BIN / "tessera",
            "eval",
            "-e",
            "print(1)",
        ]
        self.assertEqual(self.launch(command).stdout, "1\n")

    def test_a_missing_program_file(self):
        self.refused("absent.tsr.*No such file", "eval", "absent.tsr", ranks=2)

    def test_the_memory_limit_holds(self):
        program = ("eval", "-e", "x = random(1000000, 1)", "-o", "x=x.npy", "--memory-limit")
        self.refused("limit", *program, "1M", ranks=2)
        self.tessera(*program, "6M", ranks=2)

    def test_lost_output_is_a_failure(self):
        with Path("/dev/full").open("w") as full:
            self.refused("standard output", "eval", "-e", "print(1)", stdout=full)


class Figures(CommandTest):
    PROGRAM = ("-i", "a=a.npy", "-o", "b=b.npy", "-e", "b = a[1:] - a[:-1]; s = sum(a)")

    def figures(self, *arguments, **options):
        np.save(self.folder / "a.npy", np.arange(30000.0))
        result = self.tessera(*arguments, *self.PROGRAM, "--stats", "stats.json", **options)
        return json.loads((self.folder / "stats.json").read_text()), result.stdout

    def test_statistics_are_for_one_run(self):
        twice, _ = self.figures("eval", "--repeat", 2, ranks=3)
        often, _ = self.figures("eval", "--repeat", 5, ranks=3)
        self.assertEqual(set(often), {"ranks", "device", "seconds", *COUNTERS})
        self.assertEqual((often["ranks"], often["device"], len(often["seconds"])), (3, "native", 5))
        self.assertTrue(all(seconds > 0 for seconds in often["seconds"]))
        self.assertEqual({key: often[key] for key in COUNTERS}, {key: twice[key] for key in COUNTERS})
        self.assertTrue(0 < often["bytes_received"] < 1000, often)
        self.assertTrue(160000 <= often["peak_bytes"] < 300000, often)

    def test_explain_predicts_a_run_and_writes_no_output(self):
        model, text = self.figures("explain", "--ranks", 3)
        self.assertIn("30000", text)
        self.assertFalse((self.folder / "b.npy").exists())
        self.assertEqual(set(model), {"ranks", "device", *COUNTERS})
        real, _ = self.figures("eval", ranks=3)
        for key in ("ranks", "bytes_received", "kernels"):
            self.assertEqual(model[key], real[key], key)

    def test_explain_follows_the_breaks_that_it_can_know(self):
        for text, kernels in [
            ("a = random(10, 1); print(a.sum())\nfor i in range(100):\n a[i] = 0\n if i == 9: break", 11),
            ("r = random(9, 1); print(float(r.sum()) / float(r.max()))", 2),
            ("a = ones(4)\nfor i in range(10**9):\n s = float(a.sum()) + 1\n if s > 0: break", 1001),
        ]:
            self.tessera("explain", "--stats", "s.json", "-e", text)
            self.assertEqual(json.loads((self.folder / "s.json").read_text())["kernels"], kernels, text)

    def test_explain_refuses_no_values_that_it_cannot_know(self):
        self.tessera("explain", "-e", "x = arange(1, 5); print(geomspace(x, x.sum(), 3)); lcm.at(x, x % 2, 3)")

    def test_explain_needs_no_memory_for_tensors(self):
        self.tessera("explain", "--ranks", 512, "--stats", "s.json", "-e", "x = random((2**20, 2**20), 1)", ranks=2)
        self.assertGreaterEqual(json.loads((self.folder / "s.json").read_text())["peak_bytes"], 2**43 // 512)

    def test_info_as_json(self):
        info = json.loads(self.tessera("info", "--json", "--threads", 1, ranks=3).stdout)
        self.assertEqual([(rank["rank"], rank["threads"]) for rank in info["ranks"]], [(0, 1), (1, 1), (2, 1)])
        for rank in info["ranks"]:
            self.assertTrue(rank["host"] and rank["cpus"])
            self.assertLessEqual({"kind", "name", "pci"}, set(rank["device"]))
        self.assertIsInstance(info["platforms"], list)


if __name__ == "__main__":
    unittest.main()
