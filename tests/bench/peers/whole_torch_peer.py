"""A whole program on the GPU, with each step compiled by `torch.compile`. The word is the program's name."""

import sys

from peer import require, serve
from whole import Program, names_of, stepper

torch = require("torch")
if not torch.cuda.is_available():
    sys.exit(77)


def pad(x, widths):
    pairs = [(widths, widths)] * x.ndim if isinstance(widths, int) else widths
    return torch.nn.functional.pad(x, [width for pair in reversed(pairs) for width in pair])


NAMES = names_of(torch) | {
    "pad": pad,
    "range": range,
    "max": lambda x, axis=(), keepdims=False: torch.amax(x, axis, keepdims),
    "maximum": lambda x, y: torch.clamp(x, min=y),
}


def measure(work):
    program = Program(work.words[0])

    def prepare(n, state, constants, is_timed):
        function = program.function(NAMES, n, constants, program.step.replace(".astype(", ".to("))
        function = torch.compile(function, dynamic=False) if is_timed else function
        return stepper(function, state, constants, lambda array: torch.tensor(array, device="cuda"))

    waiting = {"wait": lambda _: torch.cuda.synchronize(), "fetch": lambda tensor: tensor.cpu().numpy()}
    program.measure("torch.compile", prepare, program.gpu_size, **waiting)
    torch.cuda.empty_cache()


serve(measure)
