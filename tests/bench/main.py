"""Measure Tessera, a baseline and the peers, check that their results agree, and write a table and a plot."""

import argparse
import contextlib
import fnmatch
import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import report
from harness import BUILD, HERE

SKIPPED = 77
PEERS = {}


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="names of cases, their first parts, or globs: cpu/chain '*/2ranks'")
    parser.add_argument("--list", action="store_true", help="name the cases, and run nothing")
    parser.add_argument("--no-peers", action="store_true", help="measure only Tessera and the baselines")
    parser.add_argument("--seconds", type=float, default=1, help="how long to sample each side (default: 1)")
    parser.add_argument("--output", type=Path, default=BUILD / "bench", help="the folder for the results")
    parser.add_argument("--report", type=Path, nargs="+", metavar="JSON", help="tabulate and plot earlier results")
    return parser.parse_args()


def is_selected(name, patterns):
    return not patterns or any(fnmatch.fnmatch(name, p) or fnmatch.fnmatch(name, p + "/*") for p in patterns)


def all_cases():
    for file in sorted((HERE / "cases").glob("*.py")):
        yield from importlib.import_module(f"cases.{file.stem}").cases()


def environment_of(command, seconds):
    threads = str(command.threads)
    return {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_pml": "ob1",
        "XDG_CACHE_HOME": str(BUILD / "cache"),
        "TESSERA_JIT": "wait",
        **os.environ,
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"), threads),
        "BENCH_SECONDS": str(seconds),
        **command.environment,
    }


def ask_peer(command, seconds):
    key = (*command.words, command.threads)
    if key not in PEERS:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        PEERS[key] = subprocess.Popen(command.words, env=environment_of(command, seconds), **pipes)
    process, answer = PEERS[key], ""
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps(command.request), file=process.stdin, flush=True)
    for line in process.stdout:
        if line == "done\n":
            return subprocess.CompletedProcess(command.words, 0, answer, "")
        answer += line
    return subprocess.CompletedProcess(command.words, PEERS.pop(key).wait(), "", "see above")


def launch(command, seconds):
    if command.request is not None:
        return ask_peer(command, seconds)
    environment = environment_of(command, seconds)
    launcher = [os.environ.get("MPIEXEC", "mpirun"), "-np", str(command.ranks)] if command.ranks else []
    if launcher and command.threads > 1:
        launcher += ["--bind-to", "none"]
    words = launcher + command.words
    return subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")


def disagreements(case, sides):
    checked = {name: side["checksum"] for name, side in sides.items() if side.get("checksum")}
    if len(checked) < 2:
        return []
    reference = case.baseline if case.baseline in checked else next(iter(checked))
    limit = case.tolerance * checked[reference][1]
    return [
        f"{name} gives the checksum {checksum}, but {reference} gives {checked[reference]}"
        for name, checksum in checked.items()
        if not all(abs(got - wanted) <= limit for got, wanted in zip(checksum, checked[reference], strict=True))
    ]


def measure(case, options):
    sides, skipped, errors = {}, [], []
    for command in case.commands:
        if command.is_peer and options.no_peers:
            continue
        done = launch(command, options.seconds) if Path(command.words[0]).exists() else None
        if done is None or done.returncode == SKIPPED:
            skipped.append(command.label)
            if not command.is_peer:
                break
        elif done.returncode:
            errors.append(f"{command.label} failed: {done.stderr.strip()[-1500:]}")
        else:
            lines = [json.loads(line) for line in re.findall(r'\{"side".*\}', done.stdout)]
            if not lines:
                errors.append(f"{command.label} measured nothing: {(done.stdout + done.stderr)[-1500:]!r}")
            sides |= {line.pop("side"): line for line in lines}
    errors += disagreements(case, sides)
    if "dgemm" in sides and "copy" in sides:
        sides["roofline"] = {"seconds": max(sides.pop("dgemm")["seconds"], sides.pop("copy")["seconds"])}
    peers = [side["seconds"] for name, side in sides.items() if name != "tessera" and side.get("checksum")]
    if case.baseline == "best peer" and peers:
        sides["best peer"] = {"seconds": min(peers)}
    if case.bytes and "tessera" in sides:
        sides["tessera"]["note"] = f"{case.bytes / sides['tessera']['seconds'] / 1e9:.1f} GB/s"
    facts = {"name": case.name, "baseline": case.baseline, "target": case.target, "family": case.family}
    return facts | {"sides": sides, "skipped": skipped, "errors": errors}


def main():
    options = parse_options()
    if options.report:
        results = [result for file in options.report for result in json.loads(file.read_text())]
        results = [r for r in {r["name"]: r for r in results}.values() if is_selected(r["name"], options.patterns)]
    else:
        cases = [case for case in all_cases() if is_selected(case.name, options.patterns)]
        if not cases:
            sys.exit(f"no case matches {' '.join(options.patterns)}; --list names them")
        if options.list:
            print(*(case.name for case in cases), sep="\n")
            return 0
        results = []
        for case in cases:
            results.append(measure(case, options))
            print(report.line(results[-1]), *results[-1]["errors"], sep="\n    ", flush=True)
            report.save(results, options.output)  # now, so that a run that is cut short keeps what it has
    print(*map(report.line, report.means(results)), sep="\n")
    report.write(results, options.output)
    return int(any(result["errors"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
