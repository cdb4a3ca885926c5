"""A file of whole/ or loops/ is a header, a set-up, the line `# step`, and one step of a program.

The header gives `sizes`, which are n for a check, for a CPU and for a GPU; the `steps` of a timed run; and the `state`
that is carried from step to step. Every side's checksum is that of the state after CHECKED_STEPS at the CPU's size.
"""

import re
import textwrap
import time

from command import random
from harness import HERE
from peer import checksum, np, report

CHECKED_STEPS = 5


def names_of(module):
    return {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}


def loop(count, text):
    return f"for turn_ in range({count}):\n{textwrap.indent(text, '    ')}\n"


class Program:
    def __init__(self, name):
        (path,) = [*HERE.glob(f"whole/{name}.tsr"), *HERE.glob(f"loops/{name}.tsr")]
        text = path.read_text()
        header = {key: value.split() for key, value in re.findall(r"^# (\w+): (.*)", text, re.MULTILINE)}
        self.name, self.steps, self.state = name, int(header["steps"][0]), header["state"]
        self.check_size, self.cpu_size, self.gpu_size = map(int, header["sizes"])
        self.setup, self.step = text.split("# step\n")

    def timed_text(self):
        """Variables last from run to run, so only the first run, in which `first_` is 1, sets up."""
        return f"{loop('first_', self.setup)}first_ = 0\n{loop(self.steps, self.step)}"

    def start(self, n):
        """The state as a list, and the constants by name."""
        made = {}
        exec(self.setup, names_of(np) | {"n": n, "random": random}, made)
        return [made.pop(name) for name in self.state], made

    def function(self, names, n, constants, text=None):
        """The step as a function of the state and the constants, which are arguments so that no compiler folds them."""
        state, scope = ", ".join(self.state), names | {"n": n}
        body = textwrap.indent(f"{text or self.step}\nreturn ({state},)", "    ")
        exec(f"def step({', '.join([*self.state, *constants])}):\n{body}", scope)
        return scope["step"]

    def measure(self, side, prepare, n, steps=None, wait=lambda state: None, fetch=np.asarray):
        """`prepare(n, state, constants, is_timed)` gives a function that takes one step and returns the state."""
        advance = prepare(self.cpu_size, *self.start(self.cpu_size), False)
        for _ in range(CHECKED_STEPS):
            state = advance()
        sums = checksum(*map(fetch, state))
        advance = prepare(n, *self.start(n), True)

        def sample(count):
            start = time.perf_counter()
            for _ in range(count):
                state = advance()
            wait(state)
            return (time.perf_counter() - start) / count

        sample(2)
        report(side, min(sample(steps or self.steps) for _ in range(3)), sums)


def stepper(function, state, constants, put):
    """For Program.measure(), from the result of Program.function(). `put` converts an array for it."""
    state, others = [put(array) for array in state], [put(array) for array in constants.values()]

    def advance():
        nonlocal state
        state = function(*state, *others)
        return state

    return advance
