"""What embedding costs: plans on the caller's ghosted arrays, and the halo exchange against hand-written MPI."""

from harness import Case, program

AROUND = (
    "U[:-2, 1:-1, 1:-1] + U[2:, 1:-1, 1:-1] + U[1:-1, :-2, 1:-1] + U[1:-1, 2:, 1:-1]"
    " + U[1:-1, 1:-1, :-2] + U[1:-1, 1:-1, 2:]"
)
PROGRAMS = {
    "stencil": f"V[1:-1, 1:-1, 1:-1] = {AROUND} - 6 * U[1:-1, 1:-1, 1:-1]",
    # A temporary that has to be stored, and that no whole tensor lends a layout to.
    "temporary": f"t = {AROUND}\nV[1:-1, 1:-1, 1:-1] = U[1:-1, 1:-1, 1:-1] * 2\nV[2:-1, 1:-1, 1:-1] += t[1:] - t[:-1]",
}


def cases():
    for spread, ranks in (("1rank", 1), ("2ranks", 2)):
        for name, text in PROGRAMS.items():
            for order in ("row", "column"):
                command = program("adopted", "--program", text, 256, order, ranks=ranks)
                yield Case(f"embed/{name}-{order}-major/{spread}", [command], "own tensors")
    for side in (16, 64, 256):
        yield Case(f"embed/halo-{side}/2ranks", [program("halo", side, ranks=2)], "hand-written")
        yield Case(f"embed/halo-{side}-trusting/2ranks", [program("halo", side, "trust", ranks=2)], "hand-written")
