"""The exception that NumPy would raise, for each failure of the library."""

from __future__ import annotations

import enum
import re

from numpy.exceptions import AxisError
from numpy.linalg import LinAlgError


class RanksDifferError(RuntimeError):
    """The ranks of a context did not make the same calls."""

    __module__ = "tessera"


# These are the values of tsr_status, from 1.
Status = enum.IntEnum(
    "Status", "ARGUMENT SHAPE DTYPE MEMORY UNINITIALIZED DEVICE MPI FILE PROGRAM NAME MISMATCH UNSUPPORTED STATE LINALG"
)

BY_STATUS: dict[int, type[Exception]] = {
    Status.ARGUMENT: ValueError,
    Status.SHAPE: ValueError,
    Status.DTYPE: TypeError,
    Status.MEMORY: MemoryError,
    Status.FILE: OSError,
    Status.PROGRAM: ValueError,
    Status.NAME: KeyError,
    Status.UNSUPPORTED: NotImplementedError,
    Status.LINALG: LinAlgError,
}

# NumPy tells more causes apart than the statuses do. Each row has patterns for the function and for the message,
# and the first that fits decides. A test reaches every row, so a message that is reworded cannot slip past its own.
BY_WORDS: list[tuple[str, str, type[Exception]]] = [
    ("", r"No such file", FileNotFoundError),
    ("", r"\baxis -?\d+ is out of (range|bounds)", AxisError),
    ("unravel_index", r"is out of bounds", ValueError),
    ("", r"float nan is out of bounds", ValueError),
    ("arange", r"cannot be zero", ZeroDivisionError),
    ("", r"\bindex -?\d+ is out|an index is too large|too many indices|ellipsis", IndexError),
    ("", r"out of (range|bounds) for (the dtype )?u?int|does not fit|too large for a Python", OverflowError),
    ("", r"arguments are too many|the argument '.*' is (missing|given twice)|keyword argument", TypeError),
    ("", r"expected a (tensor|sequence)|out must be a tensor|cannot be called", TypeError),
    ("(?![gs]etitem)", r"must be (an integer|a number), not", TypeError),
    ("[gs]etitem", r"slice's bound", TypeError),
    ("[gs]etitem", r"\b(an index|index arrays|mask|indices|indexing)\b", IndexError),
    ("linalg", r"square|two axes|expected a matrix", LinAlgError),
]

IN_STEP = (
    ". Every rank must run every statement that uses an array, print(x) included: "
    "write tessera.print(x) or `text = str(x)` outside any `if rank == 0:`. The numbers in it must be the same too, "
    "so draw them with tessera.random, or seed any other generator"
)


def find_row(function: str, message: str) -> int | None:
    rows = enumerate(BY_WORDS)
    return next((i for i, (name, words, _) in rows if re.match(name, function) and re.search(words, message)), None)


def make_error(status: int, function: str, message: str) -> Exception:
    if status == Status.MISMATCH and "tsr_plan_set" in message:
        return RanksDifferError(
            "ranks differed in a NumPy array that they gave to Tessera, or in a number that they assigned to an "
            "element; such values must be the same on all ranks"
        )
    if status == Status.MISMATCH:
        return RanksDifferError(message.replace("tsr_context_release", "come to its end") + IN_STEP)
    kind = BY_STATUS.get(status, RuntimeError)
    if kind in (ValueError, TypeError, OSError):
        row = find_row(function, message)
        kind = kind if row is None else BY_WORDS[row][2]
    return kind(message)
