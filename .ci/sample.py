"""Choose few conformance cases that cover every operation and dtype, for devices that compile kernels slowly.

usage: sample.py CASES FOLDER. The folder is filled with links to the chosen cases.
"""

import ast
import sys
from pathlib import Path

import numpy as np

SYNTAX = (ast.operator, ast.unaryop, ast.cmpop, ast.For, ast.Break, ast.AugAssign, ast.Slice)


def describe(case: Path) -> tuple[set[str], int]:
    """What a case uses, and its cost: the operations in its text."""
    with np.load(case) as data:
        nodes = list(ast.walk(ast.parse(str(data["program"]))))
        dtypes = {f"{key.split('_')[0]} {data[key].dtype.name}" for key in data if key.startswith(("in_", "out_"))}
    operations = [type(node).__name__ for node in nodes if isinstance(node, SYNTAX)]
    operations += [ast.unparse(node.func).split(".")[-1] for node in nodes if isinstance(node, ast.Call)]
    return dtypes | set(operations), 1 + len(operations)


def choose(cases: dict[Path, tuple[set[str], int]]) -> list[Path]:
    """A greedy set cover: always the case that adds most for its cost."""
    wanted = {feature for features, _ in cases.values() for feature in features}
    chosen: list[Path] = []
    while wanted:
        chosen.append(max(cases, key=lambda case: len(cases[case][0] & wanted) / cases[case][1]))
        wanted -= cases[chosen[-1]][0]
    return chosen


def main() -> None:
    source, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    cases = {case: describe(case) for case in sorted(source.glob("*.npz")) if not case.name.startswith("refuse_")}
    chosen = choose(cases)
    folder.mkdir(exist_ok=True)
    for old in folder.glob("*.npz"):
        if old.is_symlink():
            old.unlink()
    for case in chosen:
        (folder / case.name).symlink_to(case)
    covered = {feature for case in chosen for feature in cases[case][0]}
    print(f"{len(chosen)} of {len(cases)} cases cover all {len(covered)} operations and dtypes")


if __name__ == "__main__":
    main()
