"""Fourier transforms there and back, against FFTW-MPI on two ranks and cuFFT on a GPU, and the memory of one."""

from harness import Case, Work, program, tessera

KINDS = {"complex": ("", "complex128"), "real": ("r", "float64"), "real32": ("r", "float32")}


def round_trip(kind, side):
    """With these norms neither direction scales, as in the libraries."""
    real, dtype = KINDS[kind]
    text = f"y[...] = np.fft.i{real}fftn(np.fft.{real}fftn(x), norm='forward')"
    return Work(text, {"x": (side,) * 3}, {"y": (side,) * 3}, dtype)


def cases():
    for kind in ("complex", "real"):
        command = program("fftw", *round_trip(kind, 256).arguments(), ranks=2)
        yield Case(f"fft/{kind}/2ranks", [command], "FFTW measured", 0.85)
        for side in (256, 552):
            command = tessera(round_trip(kind, side), "--memory", ranks=2)
            yield Case(f"fft/memory/{kind}-{side}", [command], "tessera")
    for kind in KINDS:
        for side in (256, 512):
            command = program("cufft", "--device", "cuda", *round_trip(kind, side).arguments())
            yield Case(f"gpu/fft/{kind}-{side}", [command], "cuFFT", 0.95, 1e-5 if kind == "real32" else 1e-12)
