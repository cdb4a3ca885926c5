"""TESSERA_TRACE and TESSERA_PROFILE."""

import json
import re
import unittest

from support import CommandTest

PROGRAM = ("eval", "--repeat", 4, "-e", "a = random((3000,), 1); b = a[1:] - a[:-1]; print(sum(b) < 2)")


class Reports(CommandTest):
    def test_the_timeline_has_every_rank_in_order_of_time(self):
        self.tessera(*PROGRAM, ranks=3, environment={"TESSERA_TRACE": "a trace %s.json"})
        events = json.loads((self.folder / "a trace %s.json").read_text())["traceEvents"]
        self.assertEqual([e["args"]["name"] for e in events if e["ph"] == "M"], ["rank 0", "rank 1", "rank 2"])
        for rank in range(3):
            own = [e for e in events if e["ph"] == "X" and e["pid"] == rank]
            self.assertLessEqual({"kernel", "messages", "wait", "collective"}, {e["cat"] for e in own})
            self.assertEqual(sum(e["cat"] == "collective" for e in own), 4)
            ends = [e["ts"] + e["dur"] for e in own]
            self.assertEqual(ends, sorted(ends))
            self.assertTrue(all(e["ts"] >= 0 and e["dur"] >= 0 for e in own))
        self.assertEqual(sum(e["args"]["bytes"] for e in events if e.get("cat") == "wait"), 4 * 2 * 8)

    def test_the_profile_is_printed_once(self):
        result = self.tessera(*PROGRAM, ranks=2, environment={"TESSERA_PROFILE": "1"})
        self.assertEqual(result.stdout, "True\n" * 4)
        self.assertEqual(result.stderr.count("imbalance"), 1)
        rows = re.findall(r"^ *([\d.]+) +(\d+) +(\S+) +([\d.]+)  (\w+) +(.*)$", result.stderr, re.MULTILINE)
        self.assertEqual([row[1] for row in rows if row[4] == "collective"], ["4"])
        self.assertTrue(any(row[4] == "kernel" and "subtract" in row[5] and row[2] != "-" for row in rows), rows)
        self.assertTrue(all(1 <= float(row[3]) <= 2 for row in rows), rows)

    def test_the_profile_shows_the_work_before_a_run(self):
        result = self.tessera(*PROGRAM, ranks=2, environment={"TESSERA_PROFILE": "1"})
        calls = {name: int(count) for count, name in re.findall(r"(\d+) +- +[\d.]+  (\w+ing) ", result.stderr)}
        self.assertGreaterEqual(calls["tracing"], 4)
        self.assertEqual(calls["compiling"], calls["planning"])
        once = self.tessera("eval", *PROGRAM[3:], ranks=2, environment={"TESSERA_PROFILE": "1"})
        self.assertRegex(once.stderr, rf" {calls['planning']} +- +[\d.]+  planning ")

    def test_nothing_is_reported_unasked(self):
        result = self.tessera(*PROGRAM, environment={"TESSERA_PROFILE": "0", "TESSERA_TRACE": ""})
        self.assertEqual((result.stderr, list(self.folder.iterdir())), ("", []))

    def test_a_trace_that_cannot_be_written_is_refused_at_the_start(self):
        result = self.tessera(*PROGRAM, ranks=2, status=1, environment={"TESSERA_TRACE": "none/trace.json"})
        self.assertIn("cannot write 'none/trace.json'", result.stderr)
        self.assertEqual(result.stdout, "")


if __name__ == "__main__":
    unittest.main()
