"""What the language promises beyond NumPy's values: messages, file formats, limits, accuracy and cost."""

import json
import re
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
from programs import ProgramTest
from support import BIN

MASK = 2**32 - 1


def philox(counter, key):
    x, y, z, w = counter
    for step in range(10):
        first, second = x * 0xD2511F53, z * 0xCD9E8D57
        low, high = (key[0] + step * 0x9E3779B9) & MASK, (key[1] + step * 0xBB67AE85) & MASK
        x, y, z, w = second >> 32 ^ y ^ low, second & MASK, first >> 32 ^ w ^ high, first & MASK
    return x, y, z, w


def uniform(index, seed):
    low, high, _, _ = philox((index & MASK, index >> 32, 0, 0), (seed & MASK, seed >> 32))
    return ((high << 32 | low) >> 11) / 2**53


class Messages(ProgramTest):
    def test_an_error_shows_the_file_the_line_and_a_caret(self):
        (self.folder / "p.tsr").write_text("x = ones((2, 3))\nfor i in range(2):\n\ty = 2 * x + ones(4)  # é\n")
        lines = self.refused(r"\(2, 3\).*\(4,\)", "eval", "p.tsr", ranks=3).stderr.splitlines()
        self.assertRegex(lines[0], r"^tessera: p\.tsr:3:12: ")
        self.assertEqual(lines[1].strip(), "y = 2 * x + ones(4)  # é")
        self.assertEqual(lines[2], " " * lines[1].index("+") + "^")

    def test_each_message_points_at_its_cause(self):
        """The $ stands before the place that the caret must show."""
        cases = {
            "x = $sqtr(2)": "did you mean 'sqrt'",
            "x = np.$einsun('i', [1])": "did you mean 'einsum'",
            "x = ones(2).$resahpe(2)": "did you mean 'reshape'",
            "x = $sum(ones(2), axes=0)": "did you mean 'axis'",
            "speed = 1; x = $sped": "did you mean 'speed'",
            "x = ones(2, $flaot32)": "did you mean 'float32'",
            "x = $crossed(1, 2)": "not defined",
            "x = ones(3) $& ones(3, int8)": "float64 and int8",
            "x = ones(3, int8); x $+= 0.5": "float64 to int8",
            "x = ones((2, 3)) $@ ones((4, 5))": r"\(2, 3\).*\(4, 5\)",
            "x = ones(3); x$[:2] = x": r"\(3,\).*\(2,\)",
            "x = ones(3)$[5]": "5",
            "x = ones(3); x = x$[x[1:] > 0]": "does not match axis 0",
            "x = $zeros((1,) * 17)": "16",
            "x = ones(2, uint8) $+ 300": "300.*uint8",
            "x = arange(3) $** (1 - arange(3)); print(x)": "negative",
            "for i in range(3):\n    if $ones(2): break": r"any\(\)",
            "print('é', 1 + $* 2)": "syntax",
            "x = $(1 + 2": "never closed",
            "x = $'abc": "never closed",
            "x = 1 < ones(2) $< 3": r"any\(\)",
            "$class C: pass": "class",
            "def f(x):\n    return x $+ ones(2)\nf(ones(3))": "broadcast",
            "print(f'a {1} ${2.5:d}')": "not a format",
            "$break": "outside",
            "x = 1\n  $y = 2": "indentation",
            "x = 2 $\u00d7 3": "ASCII",
            "for i in range(2):\n        x = 1\n\t$y = 2": "tabs",
        }
        outcomes = self.run_programs([text.replace("$", "") for text in cases])
        for (text, words), outcome in zip(cases.items(), outcomes, strict=True):
            with self.subTest(text):
                before = text[: text.index("$")].split("\n")
                self.assertRegex(outcome.error, f"^<program>:{len(before)}:{len(before[-1]) + 1}: .*{words}")
                self.assertEqual(outcome.error.splitlines()[-1], " " * (4 + len(before[-1])) + "^")

    def test_text_and_file_names_stay_text(self):
        odd = "a b;$(touch made)`touch made`%s%n'\".npy"
        np.save(self.folder / odd, np.arange(3.0))
        (self.folder / f"{odd}.tsr").write_text("int = x * 2  # */ %n\nprint('%s%n $(touch made)', int)\n")
        result = self.tessera("eval", f"{odd}.tsr", "-i", f"x={odd}", "-o", f"int=out {odd}")
        self.assertEqual(result.stdout, "%s%n $(touch made) [0. 2. 4.]\n")
        self.assertEqual({path.name for path in self.folder.iterdir()}, {odd, f"{odd}.tsr", f"out {odd}"})


class Text(ProgramTest):
    PROGRAM = """# Température
r = array([1,
           2])

for i in range(3):
    for j in range(2):
        r = r + \\
            i

        if i == 1:
            break
"""

    def test_other_editors_files_run_alike(self):
        windows = self.PROGRAM.replace("\n", "\r\n")
        tabs = self.PROGRAM.replace("    ", "\t")
        texts = [self.PROGRAM, windows, "\ufeff" + windows, tabs, tabs.rstrip(), self.PROGRAM.replace("\n", "\r")]
        for outcome in self.run_programs(texts):
            self.assertEqual(outcome.error, "")
            self.assert_same(outcome.values["r"], np.array([6, 7]))

    def test_a_windows_file_gives_the_same_message(self):
        plain, windows = self.run_programs(["x = 1\ny = x + z\n", "\ufeffx = 1\r\ny = x + z\r\n"])
        self.assertIn(":2:9:", plain.error)
        self.assertEqual(windows.error, plain.error)

    def test_utf16_is_refused_with_the_cure(self):
        (self.folder / "p.tsr").write_text("x = 1\n", encoding="utf-16")
        self.refused("UTF-8", "eval", "p.tsr")


class Limits(ProgramTest):
    @staticmethod
    def nested_loops(depth):
        return "r = 0\n" + "".join(" " * i + "for _ in range(1):\n" for i in range(depth)) + " " * depth + "r += 1"

    def test_programs_at_the_limits_run(self):
        cases = {
            "r = " + "abs(1 + " * 199 + "ones(1)" + ")" * 199: [200.0],
            "r = " + "-" * 990 + "ones(1)": [1.0],
            self.nested_loops(32): 1,
            "x = arange(2); r = " + " + ".join(["x"] * 20000): [0, 20000],
            "r = arange(2)\n" + "r = roll(r, 1) + 1\n" * 10000: [10000, 10001],
            "r = sum([" + "1, " * 100000 + "])": 100000,
            "r = 1\n#".ljust(16 << 20, "#"): 1,
        }
        for want, outcome in zip(cases.values(), self.run_programs(list(cases), ranks=1), strict=True):
            self.assertEqual(outcome.error, "")
            self.assert_same(outcome.values["r"], np.array(want))

    def test_programs_past_them_are_refused(self):
        cases = {
            "x = " + "(" * 201 + "1" + ")" * 201: "limit of 200",
            "x = " + "[" * 1000000: "limit of 200",
            "x = " + "-" * 1000000 + "1": "limit of 1000",
            "x = " + "2 ** " * 100000 + "1": "limit of 1000",
            self.nested_loops(33): "limit of 32",
            "x = ()\nfor i in range(999): x = (x,)": "limit of 200",
            "x = (1,)\nfor i in range(99): x = (x, x)": "limit of 1048576",
            "x = [0] * 10**12": "limit of 1048576",
            "x = relu((ones(1),) * 2**20)": "limit of 65536",
            "x = array([[ones(1)] * 1000] * 1000)": "limit of 65536",
            "x = stack([ones(1)] * 65537)": "limit of 65536",
            "x = concatenate([ones(1)] * 2**20)": "limit of 65536",
            "x = stack([[ones(1)] * 1000] * 1000)": "limit of 65536",
            "x = 9 ** 9 ** 9": "overflow",
            "x = 1\n#".ljust((16 << 20) + 1, "#"): "limit of 16777216",
        }
        for words, outcome in zip(cases.values(), self.run_programs(list(cases), ranks=2), strict=True):
            self.assertIn(words, outcome.error)
            self.assertLess(len(outcome.error), 600)

    def resident_kilobytes(self, program, steps):
        """The printed text, and the most memory that the process was seen to hold.

        The kernel's own peak would count the pages of libraries, which come and go with its cache, and this process's.
        """
        command = [BIN / "tessera", "eval", "--set", f"steps={steps}", "-e", program]
        sizes, deadline = [], time.monotonic() + 250
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            while process.poll() is None and time.monotonic() < deadline:
                sizes += re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                time.sleep(0.002)
            process.kill()
            printed = process.stdout.read()
        self.assertEqual(process.returncode, 0)
        return printed, max(map(int, sizes))

    def test_a_million_steps_take_the_memory_of_ten(self):
        program = "u = zeros(8); v = u + 0\nfor i in range(steps):\n    u, v = v + i, u\nprint(sum(u + v))"
        (_, short), (printed, long) = (self.resident_kilobytes(program, steps) for steps in (10, 10**6))
        self.assertEqual(float(printed), 8 * sum(range(10**6)))
        self.assertLess(long - short, 2000)

    def test_a_loop_whose_plan_always_changes_takes_bounded_memory(self):
        program = "u = zeros(50000)\nfor i in range(steps):\n    u[i] = i\nprint(sum(u))"
        (_, short), (printed, long) = (self.resident_kilobytes(program, steps) for steps in (5000, 50000))
        self.assertEqual(float(printed), sum(range(50000)))
        self.assertLess(long - short, 2000)


class Numbers(ProgramTest):
    def test_random_is_philox_of_the_global_index(self):
        # The first known answer of Random123's tests/kat_vectors. tests/unit/test_philox.c has the others.
        self.assertEqual(philox((0, 0, 0, 0), (0, 0)), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8))
        seeds = [0, 7, 2**64 - 1]
        programs = [f"r = random((9, 11), {seed})" for seed in seeds] + ["r = random(2**40, 5)[-3:] + 0"]
        wanted = [np.reshape([uniform(i, seed) for i in range(99)], (9, 11)) for seed in seeds]
        wanted.append(np.array([uniform(2**40 - i, 5) for i in (3, 2, 1)]))
        for ranks in (1, 4):
            for outcome, want in zip(self.run_programs(programs, ranks=ranks), wanted, strict=True):
                self.assertEqual(outcome.error, "")
                self.assert_same(outcome.values["r"], want)

    def test_variance_is_accurate_when_the_mean_dwarfs_the_spread(self):
        noise = np.random.default_rng(2).normal(size=(1000, 300))
        inputs = {"p": (101325 + 0.05 * noise).astype("float32"), "q": 1e12 + noise, "c": np.full(9999, 101325.1, "f4")}
        program = "r0 = var(p); r1 = std(p, axis=0); r2 = var(p, axis=1, ddof=1); r3 = var(q); r4 = var(c)"
        p, q = inputs["p"].astype("float64") - 101325, inputs["q"] - 1e12
        for ranks in (1, 3):
            got = self.run_programs([program], inputs, ranks)[0].values
            np.testing.assert_allclose(got["r0"], p.var(), rtol=2e-6)
            np.testing.assert_allclose(got["r1"], p.std(axis=0), rtol=2e-6)
            np.testing.assert_allclose(got["r2"], p.var(axis=1, ddof=1), rtol=2e-6)
            np.testing.assert_allclose(got["r3"], q.var(), rtol=1e-13)
            self.assertEqual(got["r4"], 0)


class Cost(ProgramTest):
    def figures(self, program, *arguments):
        self.tessera("eval", "-e", program, "--stats", "stats.json", *arguments, ranks=3)
        return json.loads((self.folder / "stats.json").read_text())

    def test_print_fetches_only_the_corners(self):
        np.save(self.folder / "a.npy", np.ones((900, 800)))
        self.assertLess(self.figures("print(a)", "-i", "a=a.npy")["bytes_received"], 1000)

    def test_no_operation_gathers_a_tensor(self):
        """On 64 ranks, each statement leaves a rank far short of one whole operand."""
        calls = """a.T + a; a[::-1, ::3] * 2; roll(a, 700); a.T.reshape(-1); concatenate((a, a)); stack((a, a), 2);
            pad(a, 99); var(a, 0); argmax(a); argmin(a, 1); a @ a; einsum('ii', a); vdot(a, a.T); a + eye(4096);
            a + linspace(0, 1, 4096); einsum('ni,nj,n->ij', a, a, a[0]); where(a > 0, a[0], a[:, :1])"""
        np.lib.format.open_memmap(self.folder / "a.npy", "w+", "float64", (4096, 4096))
        for call in re.split(r";\s+", calls):
            with self.subTest(call):
                self.tessera("explain", "--ranks", 64, "-i", "a=a.npy", "--stats", "s.json", "-e", f"r = {call}")
                figures = json.loads((self.folder / "s.json").read_text())
                self.assertLess(max(figures["peak_bytes"], figures["bytes_received"]), 4096**2 * 8 / 2)


if __name__ == "__main__":
    unittest.main()
