"""The everyday lines of idioms/, against NumPy on one core."""

from harness import HERE, Case, peer


def cases():
    for path in sorted((HERE / "idioms").glob("*.tsr")):
        yield Case(
            f"idioms/{path.stem}", [peer("idiom", path.stem, is_peer=False)], "numpy", 1.5, 1e-6, family="idioms"
        )
