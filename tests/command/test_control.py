"""Branches, loops, functions, lists and f-strings, against Python."""

import itertools
import json
import os
import random
import unittest
from textwrap import dedent

import numpy as np
from programs import IMPORT, ProgramTest, require_numpy

INPUTS = {"a": np.arange(35.0).reshape(7, 5) - 9, "v": np.array([3.0, -1, 4, 1, -5, 9, 2])}
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))

PROGRAMS = """
    r = v * 0
    for t in range(9):
        if t % 3 == 0: r += v
        elif r.sum() > 20: r -= 2 * v
        elif t == 4: pass
        else: continue
        r = r + 1
    ---
    r = np.abs(v) + 1; r1 = 0
    while r.max() > 1.001:
        r = np.sqrt(r); r1 += 1
    while False: r1 = -1
    while True:
        r1 += 1
        if r1 % 2: continue
        if r1 > 20: break
    ---
    r = [1 < 2 < 3, 1 < 3 < 2, 3 < 1 < 1 / 0, 0 <= v[0] < 4 == 4, 1 if v[1] > 0 else 2 if v[2] > 0 else 1 / 0]
    print(None is None, v is not None, not None, [] or 5, "a" and (), 2 in (1, 2), "b" not in ["a"], v[3] in [0, 1])
    print(a.shape == (7, 5), a.shape != (7,), [1] == (1,), a.dtype == np.float64, a.dtype == "int8", "a" + "b" == "ab")
    ---
    def lap(x, h=2.0, *SCALE*):
        return (np.roll(x, 1, 0) - x) / h * scale, x.sum()
    r, r1 = lap(lap(a)[0], scale=3, h=4.0)
    r2 = a + lap(a + 1)[0] * lap(x=a - 1)[1]
    ---
    k = 2; n = 0
    def f(x, k=k):
        y = x * k + late
        return y
    def count():
        global n
        n += 1
    k = 5; late = 7; y = 1
    r = f(v) + y; late = 8; r1 = f(v)
    for t in range(20): count()
    print(n, count(), n)
    ---
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    def total(x):
        if len(x) == 1: return x[0]
        half = len(x) // 2
        return total(x[:half]) + total(x[half:])
    def walk(depth):
        s = 1
        for i in range(depth): s += walk(i)
        return s
    r = total(a) * fib(12) + walk(5)
    ---
    def outer(x, c):
        calls = 0
        def inner(y):
            nonlocal calls
            calls += 1
            return c * y + x
        return twice(inner, x) + calls
    def twice(f, x): return f(f(x))
    def make():
        def plain(x, c=3): return x * c
        return plain
    r = outer(v, 2) + twice(np.abs, v) + make()(v)
    ---
    def first_above(x, level):
        for i, row in enumerate(x):
            for item in row:
                if item > level: return i, item
    def relax(u, steps):
        for t in range(steps): u = 0.5 * (u + np.roll(u, 1, 0))
        return u
    def bump(x): x += 1
    r = (a * 2) + relax(a * 3, 12) + (a - 1) * first_above(a, 3)[1]
    r1 = v + 0; bump(r1[2:]); print(first_above(a, 99))
    ---
    r = a + 0; r1 = 0
    for i, (row, x) in enumerate(zip(r, v), start=1): row *= x * i
    for x in reversed(v): r1 = 2 * r1 + x
    for i, j in zip(range(6, 0, -2), [1, 2, 3, 4]): r[i, j] = -i
    for axis in 0, 1: r = r + np.roll(r, 1, axis)
    for x in (): r = 0
    steps = range(2, 9, 3); p, q = zip((1, 2), (3, 4))
    print(len(steps), list(steps), list(enumerate(reversed(steps))), tuple([1]), p, q, np.array(steps), sum(steps))
    print(5 in steps, 6 in steps, np.stack((steps, range(3))), a[range(3), range(1, 4)])
    ---
    c = []; d = c; nested = [c, []]
    def note(log, x): log.append(x)
    for i, row in enumerate(a):
        note(d, row * i); nested[1].append(i)
    same = [[]] * 2; same[0].append(1); copy = c[:]; copy.append(v[:5])
    r = np.stack(c); r1 = np.array(nested[0]) + c[-1]; r2 = np.array(copy); r3 = nested[1]
    print(len(c), nested[1], same, nested[1] + [0] == [0, 1, 2, 3, 4, 5, 6, 0])
    ---
    queue = [1]; sums = []
    for x in queue:
        if x < 40: queue.append(2 * x + 1)
        sums.append((v * x).sum())
    def grow(log=[]):
        log.append(0)
        return len(log)
    print(queue, sums, [v[0] > 0, "s"], grow(), grow()); r = max(sums)
    ---
    r = 0; t = 7; w = 9; name = "é"
    print(f"u_{t:04d}.npy {{{t + 1}}} {v.sum():{w}.{t - 5}f} {name:*^5}|{t=} { t = :3d} {None} {v} {a.shape}" 'x' f'')
    print(f'{"a" if t > 3 else "b"!r:>5} {t != 2} {v[1:3]} {v[0]!r} {(v > 0).any()}', str(t) + str(v[0]))
""".replace("*SCALE*", "scale: float = 1")


def specifications(rng, types, count):
    parts = [["", "<", "*>", "0=", "^"], ["", "+", " "], ["", "", "z"], ["", "", "#"], ["", "0"], ["", "1", "12"]]
    parts += [["", "", ",", "_"], ["", "", ".0", ".3", ".17"], types]
    return ["".join(rng.choice(part) for part in parts) for _ in range(count)]


def random_block(rng, depth, in_loop, in_function):
    """Statements on x, y and z, in which values die on some paths and not on others."""
    lines = []
    for _ in range(rng.randint(1, 3)):
        p, q, target = (rng.choice("xyz") for _ in range(3))
        condition = rng.choice([f"{p}.sum() % 3 == 0", "n % 2", f"n > 4 and {q}[0] > 2", f"1 < n % 5 < {q}[1]"])
        choices = [f"{target} = ({p} + 2 * {q}) % 7", f"{target} = {p} if {condition} else {q} + 1", "n += 1"]
        choices += [f"{target} += 1"] + ([] if in_function else [f"{target} = {p} + f({q})"])
        choices += [
            f"if {condition}: {word}" for word in ["break", "continue"] * in_loop + [f"return {p}"] * in_function
        ]
        heads = [f"if {condition}:", f"for i in range({rng.choice([0, 2, 5])}):", "while n % 4:"]
        head = rng.choice(heads) if depth and rng.random() < 0.5 else None
        lines.append(head or rng.choice(choices))
        if head:
            body = ["n += 1"] * head.startswith("while")
            body += random_block(rng, depth - 1, in_loop or not head.startswith("if"), in_function)
            lines += ["    " + line for line in body]
        if head and head.startswith("if") and rng.random() < 0.5:
            lines += ["else:", *("    " + line for line in random_block(rng, depth - 1, in_loop, in_function))]
    return lines


def random_program(rng):
    body = ["global z", "n = 1; y = x + 1", *random_block(rng, 2, False, True), "return y"]
    start = ["x = arange(4); y = x * 2; z = x + 3; n = 0", "def f(x):", *("    " + line for line in body)]
    return "\n".join([*start, *random_block(rng, 3, False, False), f"r = {rng.choice('xyz')} + n"])


class Control(ProgramTest):
    def test_programs_run_as_in_python(self):
        programs = [IMPORT + text for text in dedent(PROGRAMS).split("---")]
        for ranks in (1, 3):
            self.assert_as_numpy(programs, INPUTS, ranks)

    def test_no_path_loses_a_value_that_it_needs(self):
        rng = random.Random(5)
        programs = [random_program(rng) for _ in range(3000 if IS_FULL else 200)]
        self.assert_as_numpy([text for text in programs if "while" not in text or ends(text)], ranks=1)

    def test_conditions_on_the_counter_hold_in_steps_that_are_not_recorded(self):
        conditions = [
            "t % 10 == 0",
            "t % 16 > 11",
            "not (t - 50) % 9",
            "t // 20 == 2",
            "17 <= t < 2 * t - 40",
            "t - 33",
        ]
        conditions += ["t != 41 and t < 60", "(3 * t) % 25 < 4", "(70 - t) // 12 == 3 or t == 5"]
        actions = ["r += 1", "print(t, r.sum())", "r1[t // 10] += r[0]", "continue", "r = r * 0 + t", "break"]
        programs = [
            f"r = v + 0; r1 = zeros(80)\nfor t in range(1, 80):\n"
            f"  if {condition}: {action}\n  r = r + 1; r1[t % 30] += 1"
            for condition, action in itertools.product(conditions, actions)
        ]
        self.assert_as_numpy(programs, INPUTS, ranks=2)

    def test_format_specifications(self):
        rng = random.Random(3)
        values = [
            "0",
            "-1234567",
            "2**70",
            "True",
            "0.0",
            "-1e-9",
            "1234.5678",
            "1e16",
            "100.0",
            "-inf",
            "nan",
            "1.5-2j",
        ]
        values += ["1e3j", "'text'", "float32(0.1)", "int8(-5)", "v[1]", "array(2.5)", "v[0] > 0", "complex64(1j)"]
        fields = [(value, "") for value in values]
        types = ["", "", "", *"bdoxXeEfFgG%s"]
        fields += [(rng.choice(values), spec) for spec in specifications(rng, types, 20000 if IS_FULL else 2500)]
        programs = [f'print(f"[{{{value}:{spec}}}]")' for value, spec in fields]
        self.assert_as_numpy(programs, INPUTS, ranks=1, refusals=[("ValueError", "is not a format")])

    def test_mistakes_are_refused(self):
        self.assert_refused_as_by_numpy(
            {
                "x = 1\ndef f():\n  x += 1\nf()": "local variable 'x'",
                "def f(x): return x\nr = f()": "f: the argument 'x' is missing",
                "def f(x): return x\nr = f(1, 2)": "too many",
                "def f(x): return x\nr = f(1, x=2)": "given twice",
                "def f(speed): return 1\nr = f(sped=2)": "did you mean 'speed'",
                "def f(x, x): pass": "two parameters",
                "def f(x=1, y): pass": "no default",
                "def f(): return f()\nf()": "limit of 200",
                "def f(): y = 1\nf(); r = y": "'y' is not defined",
                "for t in range(2):\n  def f(): break": "outside any loop",
                "return 1": "outside any function",
                "if v[1] > 0: y = 1\nr = y": "'y' is not defined",
                "r = 0 < v < 1": "any() or all()",
                "for x in 3: pass": "no items",
                "for x in zip(v, a[0], strict=True): pass": "5 items",
                "v.append(1)": "only a list",
                "r = 1 if v": "'else'",
                "print(f'{v:5}')": "not a format",
                "print(f'{v + 1')": "never closed",
                "print(f'}')": "closes nothing",
                "print(f'{}')": "expected a value",
            },
            INPUTS,
        )

    def test_what_would_differ_from_python_is_refused(self):
        cases = {
            "z = zip(v, v)": "list()",
            "c = []; c.append([c])": "itself",
            "def make(k):\n  def f(): return k\n  return f\nmake(1)()": "has returned",
            "r = v is v": "None",
            "s = 'x'\nwhile True: s += s": "limit of 16777216",
            "c = []\nwhile True: c.append(1)": "limit of 1048576",
            "c = [1]\nfor t in range(99):\n  d = [c]; d.append(c); c = d": "limit of 1048576",
            "def f():\n for i in (1,):\n  for j in (1,): f()\nf()": "limit of 250",
        }
        for words, outcome in zip(cases.values(), self.run_programs(list(cases), INPUTS, ranks=1), strict=True):
            self.assertIn(words, outcome.error)


def ends(program):
    """Whether a random program's loops end soon."""
    steps = itertools.count()
    scope = {"arange": np.arange, "goes_on": lambda: 1 / (next(steps) < 300)}
    try:
        exec(program.replace("while ", "while goes_on() and "), scope)
    except ZeroDivisionError:
        return False
    return True


class Cost(ProgramTest):
    def figures(self, action, program, *options):
        self.tessera(action, "-e", program, "--stats", "s.json", *options)
        return json.loads((self.folder / "s.json").read_text())

    def test_temporaries_of_functions_and_branches_are_not_stored(self):
        program = """
            def step(u, c=0.1):
                left = u * c; right = u * u
                return left + right
            u = ones(2**20)
            for t in range(6):
                w = u + 1
                if t % 2: u = step(w) + step(u)
                elif t > 9: print(w)
                else: u = u * 2
            r = u.sum()"""
        self.assertLess(self.figures("explain", dedent(program))["peak_bytes"], 2.1 * 8 * 2**20)

    def test_steps_between_two_prints_are_not_recorded(self):
        program = "u = ones(64)\nfor t in range(2000):\n  u = u * 0.5 + 1\n  if t % 100 == 0: print(u[0])"
        self.tessera("eval", "-e", program, environment={"TESSERA_TRACE": "trace.json"})
        self.assertLess((self.folder / "trace.json").read_text().count("recording operations"), 400)

    def test_explain_shows_both_arms_and_ends(self):
        program = """
            def settle(x):
                if x.max() < 1: return x
                return settle(x / 2)
            u = settle(ones(1000)); k = 0
            while k < 5:
                if u.sum() > 0: k += 1; u = sin(u)
                else: k = 0; u = tanh(u)
            while u.max() > 0:
                while True:
                    u = cos(u)
                    if u.min() < 0: break"""
        shown = self.tessera("explain", "--ranks", 4, "-e", dedent(program)).stdout
        for name in ("divide", "sin", "tanh", "cos"):
            self.assertIn(name, shown)


class Saving(ProgramTest):
    PROGRAM = "u = arange(12).reshape(4, 3)\nfor t in range(5):\n  u += t\n  if t % 2 == 0: np.save(f'u_{t:03d}', u.T)"

    def test_a_loop_saves_numbered_files(self):
        self.tessera("eval", "-e", self.PROGRAM + "\nsave('t.npy', [t, 1])", ranks=3)
        self.assertEqual({path.name for path in self.contents()}, {"u_000.npy", "u_002.npy", "u_004.npy", "t.npy"})
        self.assert_same(np.load(self.folder / "u_002.npy"), np.arange(12).reshape(4, 3).T + 3)
        self.assert_same(np.load(self.folder / "t.npy"), np.array([4, 1]))

    def test_explain_saves_nothing_and_a_failure_names_its_line(self):
        self.tessera("explain", "--ranks", 3, "-e", self.PROGRAM)
        self.assertEqual(self.contents(), {})
        self.refused("-e:2:4: .*missing/u.npy", "eval", "-e", "u = ones(9)\nnp.save('missing/u', u)", ranks=3)


if __name__ == "__main__":
    require_numpy()
    unittest.main()
