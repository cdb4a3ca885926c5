"""Elementwise chains, folds, stencils and transposed copies on the CPU, against loops written by hand."""

from harness import Case, Work, peer, program, tessera
from stencils import for_numexpr, stencil

COUNT = 2**25
SPREADS = {"1rank": (1, 1), "2ranks": (2, 1), "2threads": (1, 2)}
NO_COMPILER = {"TESSERA_JIT": "0"}


def chain(count):
    return Work("c[...] = relu(a + b) + b", {"a": (count,), "b": (count,)}, {"c": (count,)})


def moments(count):
    return Work("s[...] = sum(a); q[...] = sum(a * a)", {"a": (count,)}, {"s": (), "q": ()})


def race(name, words, work, numexpr=None, petsc=False):
    for spread, (ranks, threads) in SPREADS.items():
        commands = [program(*words, *work.arguments(), ranks=ranks, threads=threads)]
        if spread == "1rank":
            commands.append(peer("numpy", *work.arguments()))
            commands += [peer("numexpr", *work.arguments(numexpr))] if numexpr else []
            commands += [peer("petsc", name, *work.arguments())] if petsc else []
        yield Case(f"cpu/{name}/{spread}", commands, "by hand", 0.95)


def folds():
    work = Work("s[...] = sum((a - b) ** 2)", {"a": (COUNT,), "b": (COUNT,)}, {"s": ()})
    yield from race("distance", ("loops", "distance"), work, "s[...] = evaluate('sum((a - b) ** 2)')", petsc=True)
    numexpr = "s[...] = evaluate('sum(a)'); q[...] = evaluate('sum(a * a)')"
    yield from race("moments", ("loops", "moments"), moments(COUNT), numexpr)
    shapes = {"row_sums": ((8192, 4096), 1), "column_sums": ((8192, 4096), 0), "middle_sums": ((512, 256, 256), 1)}
    for name, (shape, axis) in shapes.items():
        work = Work(f"s[...] = sum(a, {axis})", {"a": shape}, {"s": shape[:axis] + shape[axis + 1 :]})
        yield from race(name, ("loops", name), work, f"s[...] = evaluate('sum(a, {axis})')")
    tiny = moments(64)
    for name, text in (("tiny_folds", tiny.text), ("tiny_folds_in_a_loop", f"for i in range(1): {tiny.text}")):
        yield Case(f"cpu/{name}/2ranks", [program("loops", "tiny_moments", *tiny.arguments(text), ranks=2)], "by hand")


def stencils():
    for points in (7, 27):
        work = stencil(points, 256)
        yield from race(f"stencil{points}", ("stencil", points, "fixed"), work, for_numexpr(points), points == 7)
        yield from race(f"periodic{points}", ("stencil", points, "periodic"), stencil(points, 256, periodic=True))


def transposes():
    orders = {"2d": ((8192, 4096), (1, 0)), "2d_odd": ((5791, 5801), (1, 0))}
    orders |= {"4d": ((64, 80, 72, 96), (3, 2, 1, 0)), "4d_mixed": ((64, 80, 72, 96), (1, 3, 0, 2))}
    for name, (shape, order) in orders.items():
        work = Work(f"b[...] = transpose(a, {order})", {"a": shape}, {"b": tuple(shape[axis] for axis in order)})
        commands = [program("loops", "memcpy", *work.arguments()), peer("numpy", *work.arguments())]
        yield Case(f"cpu/transpose/{name}", commands, "memcpy", 0.6)


def without_compiler():
    command = program("loops", "chain", *chain(COUNT).arguments(), environment=NO_COMPILER)
    yield Case("cpu/no_compiler/chain", [command], "by hand", 0.9)
    command = program("stencil", 7, "fixed", *stencil(7, 256).arguments(), environment=NO_COMPILER)
    yield Case("cpu/no_compiler/stencil7", [command], "by hand", 0.45)


def ten_times():
    pairs = {
        "chain": (chain(COUNT), chain(10 * COUNT), 10),
        "stencil7": (stencil(7, 256), stencil(7, 552), (550 / 254) ** 3),
    }
    for name, (usual, large, scale) in pairs.items():
        commands = [tessera(large, "--memory", ranks=2), tessera(usual, "--scale", scale, side="usual size", ranks=2)]
        yield Case(f"cpu/ten_times/{name}", commands, "usual size")


def cases():
    numexpr = "evaluate('where(a + b < 0, 0, a + b) + b', out=c)"
    yield from race("chain", ("loops", "chain"), chain(COUNT), numexpr, petsc=True)
    for group in (folds, stencils, transposes, without_compiler, ten_times):
        yield from group()
