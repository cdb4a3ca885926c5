"""Elementwise chains, folds and transposed copies on the CPU, against the loops of programs/loops.c."""

from harness import Case, Work, peer, program

COUNT = 2**25
SPREADS = {"1rank": (1, 1), "2ranks": (2, 1), "2threads": (1, 2)}

CHAIN = Work("c[...] = relu(a + b) + b", {"a": (COUNT,), "b": (COUNT,)}, {"c": (COUNT,)})


def race(name, loop, work, numexpr):
    for spread, (ranks, threads) in SPREADS.items():
        commands = [program("loops", loop, *work.arguments(), ranks=ranks, threads=threads)]
        if spread == "1rank":
            commands += [peer("numpy", *work.arguments()), peer("numexpr", *work.arguments(numexpr))]
        yield Case(f"cpu/{name}/{spread}", commands, "by hand", 0.95)


def cases():
    yield from race("chain", "chain", CHAIN, "evaluate('where(a + b < 0, 0, a + b) + b', out=c)")
