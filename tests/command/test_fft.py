"""Fourier transforms: their values against NumPy, and their messages and memory against what they need."""

import json
import os
import re
import unittest
from random import Random

import numpy as np
from programs import ProgramTest, by_numpy, disagreement, require_numpy
from support import DTYPES, HAS_TRANSFORMS, NO_TRANSFORMS, require_device, skip_all

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
RANKS = (1, 3, 8) if IS_NATIVE else (1, 3) if IS_FULL else (3,)

FORMS = """
    fft(z); ifft(z, axis=0); fft2(a, norm='ortho'); ifftn(c, norm='forward'); fftn(c); rfftn(t); irfftn(c)
    irfftn(c, (9, 10, 13), (0, 1, 2)); fft(v); rfft(v); irfft(v); fftn(t[:, ::-1]); rfft(a, 7, 0); fft(v, n=61)
    fftn(c, axes=(0, 2)); irfft(z, 5, 0); rfftn(t, axes=(2, 1)); fft(c, axis=1); irfft2(c, axes=(2, 0)); hfft(z)
    fftn(c[:1, :, :1]); rfft(a[:, :1]); irfft(z, 1); irfft(z, 2); fftn(w); irfftn(w); rfftn(w.real); irfft(z * 1j, 64)
    fftn(c.astype(complex64)); rfft2(t.astype(float32)); irfftn(c.astype(complex64)); irfftn(c, (8, 8, 16))
    irfft2(z, (32, 4096))
"""
HOST_FORMS = """
    ihfft(a, norm='forward'); hfft(z, 9, 0, 'ortho'); ihfft(v, 8); fft(f); rfftn(f, axes=(1, 0)); irfftn(f); fftn(c.T)
    ifft2(c, s=(4, 20)); fftn(c, s=(5, -1), axes=(2, 0)); fftn(z, axes=(0, 0)); rfftn(t, axes=(1, 2, 1))
    fftn(z, axes=()); irfftn(c, axes=(2, 0, 2)); fft2(t, axes=None); fft(a[:0]); fft(a[:, :0], 4)
    rfftn(t[:0], axes=(1, 2)); fft([1, 2, 4]); fft(ones(12)); fftn(broadcast_to(v, (9, 50))); fft(t.sum(0), axis=0)
    fft(t.sum(1)); fftn(t[2:4, 3:]); fft(roll(v, 7)); fft(v[::-3]); fftn(2.5); fft(v[:1]); ifft(z, None, -2, None)
    fft(z, out=zeros(z.shape, complex128)); fftfreq(9); fftfreq(8, 0.3); fftfreq(1); rfftfreq(9, d=2); rfftfreq(10)
    fftfreq(4, v[0]); fftshift(v[:7]); fftshift(t); ifftshift(t, 1); ifftshift(c, axes=(0, -1))
    fftshift(np.fft.fftn(c)); fftshift(a[:0]); fftshift([1, 2, 3])
"""
# These have several slices, or lines that are spread over the ranks: with two factors, and with none.
LARGE = """
    fftn(big); ifftn(big); rfftn(big.real); irfftn(big); fft(big, axis=0); irfft(big.T); irfftn(np.fft.rfftn(big.real))
    rfftn(big.real.T); fft(line[:90000]); ifft(line[:65537]); rfft(line.real[:70000]); irfft(line[:40000])
    irfft(line[:40000], 77777); fftn(line[:140000].reshape(70000, 2))
    rfft(line.real[:65539].astype(float32), norm='ortho')
"""
TOGETHER = [
    "r1 = np.fft.fftn(c); r2 = np.fft.fftn(c[::-1] * 2); r3 = np.fft.fftn(c[:, ::-1]); r4 = np.fft.fftn(c)",
    "r = np.fft.irfftn(c * 2) * np.fft.irfftn(c[::-1]) + np.fft.irfftn(np.fft.fftn(c))",
    "x = c.copy(); r1 = np.fft.fftn(x); x[0] = 1; r2 = np.fft.fftn(x); r3 = np.fft.fftn(r2); r4 = x",
    "h = np.fft.rfftn(t); r1 = np.fft.irfftn(h); r2 = np.fft.irfftn(h); r3 = np.fft.irfft(h); r4 = np.fft.irfft(z * 2)",
    "h = np.fft.rfftn(t); g = h.reshape(54, 5); r1 = np.fft.irfftn(h); r2 = g + r1[0, 0, 0]",
    "r1 = np.fft.rfft(broadcast_to(v[:4], (9, 4))); r2 = np.fft.rfft(broadcast_to(v[:5], (9, 5)))",
    "r1 = np.fft.irfft(ones((9, 3)), 4, norm='forward'); r2 = np.fft.irfft(ones((9, 3)), 5, norm='forward')",
    "r = c.copy()\nr[...] = np.fft.fftn(r)",
    "g = t * 2; h = g[1:]; r = t.copy()\nfor i in range(6):\n  r = np.fft.ifftn(np.fft.fftn(r) * g).real / 9\n"
    "  g[0] += 0.125\nr1 = h; r2 = g",
    "r = zeros((3, 9, 10, 7), complex128)\nk = arange(10.0)\nfor i in range(3):\n"
    "  r[i] = np.fft.fftn(c + i) * k[:, None]\n  r *= c\n"
    "r1 = np.fft.ifftn(r, axes=(1, 2, 3)); r2 = stack([np.fft.fftn(c), c], 1)\n"
    "r3 = concatenate([np.fft.fftn(c), c], 1)",
]
REFUSED = {
    "r = np.fft.fft(v, 0)": "at least 1",
    "r = np.fft.fft(v[:0])": "at least 1",
    "r = np.fft.irfft(v[:1])": "at least 1",
    "r = np.fft.fft(v, 2.5)": "must be an integer",
    "r = np.fft.fft(v, axis=1)": "out of range",
    "r = np.fft.fft2(v)": "out of range",
    "r = np.fft.fft(v[0])": "out of range",
    "r = np.fft.fft(v, norm='both')": "norm must be",
    "r = np.fft.rfft(z)": "must be real",
    "r = np.fft.fftn(z, (3, 4), (0,))": "s has 2 entries",
    "r = np.fft.rfftn(a, axes=())": "at least one axis",
    "r = np.fft.fftfreq(0)": "at least 1",
    "r = np.fft.fftshift(v, 1)": "out of range",
}

# Each loop's step makes `transforms` of an n**3 grid, and must send nothing else.
SETUP = """
u = random((n, n, n), 1)
k = np.fft.fftfreq(n, 1 / n)
kx, ky, kz = k[:, None, None], k[:, None], k[:n // 2 + 1]
k2 = kx**2 + ky**2 + kz**2
"""
LOOPS = {
    "for i in range(steps):\n  u = np.fft.irfftn(exp(-k2) * np.fft.rfftn(u))": 2,
    "h = zeros(k2.shape, complex128)\nfor i in range(steps):\n"
    "  h += k2 * np.fft.rfftn(u * np.fft.irfftn(1j * ky * h))": 2,
    "h = np.fft.rfftn(u)\nfor i in range(steps):\n  h = h / (1 + k2) * kx\nu = np.fft.irfftn(h)": 0,
    "h = zeros((3,) + k2.shape, complex128)\nfor i in range(steps):\n  h[1] = np.fft.rfftn(u)\n  h = h * k2\n"
    "  u = np.fft.irfftn(h[0] + h[1])": 2,
    "for i in range(steps):\n  h = np.fft.rfftn(u)\n  g = np.fft.irfftn(stack([kx * h, ky * h]), axes=(1, 2, 3))\n"
    "  u = u + g[0] * g[1]": 3,
}


def programs_of(forms):
    return [f"r = np.fft.{form.strip()}" for line in forms.strip().split("\n") for form in line.split(";")]


def noise(seed, *shape):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1]


INPUTS = {
    **{"v": noise(1, 50).real, "a": noise(2, 11, 6).real, "f": noise(3, 5, 13).real.T, "t": noise(4, 6, 9, 8).real},
    **{"z": noise(5, 7, 12), "c": noise(6, 9, 10, 7), "w": noise(7, 3, 4, 2, 5, 3)},
}


def random_program(random):
    """Transforms of random views, among the kinds of work that follow a spectrum, in a loop or not."""
    shape = tuple(random.choice([1, 2, 3, 5, 8, 12, 17]) for _ in range(random.randint(1, 4)))
    axes = tuple(random.sample(range(len(shape)), random.randint(1, len(shape))))
    axis = random.randrange(len(shape))
    lengths = tuple(shape[each] for each in axes)
    before = ":, " * axis
    lines = [
        f"r1 = np.fft.fftn(r1 * r3, axes={axes}, norm='ortho')",
        f"r2 = np.fft.ifftn(r1[{before}::-1] + r2, axes={axes})",
        f"r3 = np.fft.irfftn(np.fft.rfftn(r3, axes={axes}) * 1j, {lengths}, {axes}) + r3",
        f"r4[1] = np.fft.fft(r2, axis={axis}, norm='ortho')",
        f"r2 = np.fft.ifft(r4, {shape[axis] + 2}, {axis + 1})[0][{before}2:]",
        f"r1 = r1 + roll(r2, 1, {axis}) * k",
        f"r2[{before}1:] += r1[{before}:-1] / 2",
        f"r1 += np.fft.fftshift(r4[1]) - r2.mean({axis}, keepdims=True)",
        "r4 = r4 * cos(r3) + stack([r1, r2]) / 4",
        "r3[...] = sin(r2.real)",
        "r2 = np.fft.fftn(r1.T, norm='ortho').T",
        f"r5 = concatenate([r1, r2], {axis}).sum(0)",
        "print(abs(r1).max() >= 0)",
    ]
    indent = random.choice(["", "  "])
    return "\n".join(
        [
            f"r3 = cos(arange({np.prod(shape)})).reshape({shape}); r1 = r3 * 1j; r2 = r1 + 1; r5 = 0",
            f"r4 = ones({(2, *shape)}, complex128); k = sin(arange({shape[-1]}))",
            "for i in range(4):" if indent else "",
            *(indent + line for line in random.choices(lines, k=6)),
        ]
    )


class Values(ProgramTest):
    def assert_transforms(self, programs, inputs, ranks, environment=None, roundings=16):
        """A transform's error is relative to its largest element, or to the inputs' size of 1."""
        problems = {}
        for program, got in zip(programs, self.run_programs(programs, inputs, ranks, environment), strict=True):
            want = by_numpy(program, inputs)
            floats = {name: value for name, value in want.values.items() if value.dtype.kind in "fc"}
            floors = {
                name: roundings * np.finfo(x.dtype).eps * float(abs(x).max(initial=1)) for name, x in floats.items()
            }
            problems[program] = disagreement(got, want, floors=floors)
        self.assert_agreement(problems, ranks)

    def test_forms_views_and_lengths(self):
        sample = programs_of(FORMS) + TOGETHER
        programs = sample + programs_of(HOST_FORMS) if IS_NATIVE or IS_FULL else sample[:7]
        for ranks in RANKS:
            self.assert_transforms(programs, INPUTS, ranks)

    @unittest.skipUnless(IS_NATIVE or IS_FULL, "it builds many kernels")
    def test_slices_and_long_lines(self):
        inputs = {"big": noise(8, 61, 70, 66), "line": noise(9, 140000)}
        for ranks in (2, 7) if IS_FULL else (4,):
            self.assert_transforms(programs_of(LARGE), inputs, ranks)

    @unittest.skipUnless(IS_NATIVE, "layouts are the same on every device")
    def test_random_programs(self):
        for ranks in (2, 4, 5, 6, 8) if IS_FULL else (6,):
            random = Random(ranks)
            programs = [random_program(random) for _ in range(120 if IS_FULL else 30)]
            self.assert_transforms(programs, {}, ranks, {"TESSERA_JIT": "0"}, roundings=1000)

    @unittest.skipUnless(IS_NATIVE, "the array layer is the same on every device")
    def test_dtypes_and_refusals_are_numpys(self):
        inputs = {f"x_{dtype}": (abs(INPUTS["a"]) * 4).astype(dtype) for dtype in DTYPES}
        programs = [
            f"r = np.fft.fft({x}, axis=0); r1 = np.fft.irfft({x}, 8); r2 = np.fft.irfft2({x}, (8, 8))" for x in inputs
        ]
        self.assert_transforms(programs, inputs, 2)
        self.assert_refused_as_by_numpy(REFUSED, INPUTS, 2)

    @unittest.skipUnless(IS_NATIVE, "the array layer is the same on every device")
    def test_a_reshape_of_a_result_shares_storage_where_numpys_does(self):
        operands = ("x.T", "x.transpose(1, 0, 2)", "x.transpose(2, 0, 1)[::2]", "broadcast_to(x[0], (2, 3, 4))")
        calls = ("fft({})", "rfft({}, axis=0)", "irfft2({})", "ifftn({}, (3, 2), (0, 2))", "ihfft({})")
        programs = [
            f"r = np.fft.{call.format(operand)}; m = r{turn}.reshape(-1); m[1] = 99"
            for operand in operands
            for call in calls
            for turn in ("", ".T", ".transpose(1, 0, 2)", ".transpose(1, 2, 0)")
        ]
        self.assert_transforms(programs, {"x": noise(3, 4, 3, 4).real.copy()}, 2)

    @unittest.skipUnless(IS_NATIVE, "only FFTW measures plans and uses threads")
    def test_threads_change_no_bit_and_measured_plans_are_right(self):
        program = "x = random((48, 50, 36), 1); r = np.fft.irfftn(np.fft.fftn(x))"
        for threads in (1, 3):
            self.tessera("eval", "--threads", threads, "-o", f"r={threads}.npy", "-e", program)
        self.assertEqual((self.folder / "1.npy").read_bytes(), (self.folder / "3.npy").read_bytes())
        self.assert_transforms(programs_of("fftn(c); irfftn(c); fft([1, 2, 4])"), INPUTS, 2, {"TESSERA_FFT": "measure"})
        self.refused("use estimate or measure", "eval", "-e", program, environment={"TESSERA_FFT": "fast"})


@unittest.skipUnless(IS_NATIVE, "they are planned and not run")
class Costs(ProgramTest):
    def explain(self, program, ranks, *options):
        text = self.tessera("explain", "--ranks", ranks, "--stats", "stats.json", *options, "-e", program).stdout
        return text, json.loads((self.folder / "stats.json").read_text())

    def test_loops_send_only_their_transforms(self):
        for ranks, n, exchanges in ((2, 32, 1), (4, 32, 1), (8, 32, 1), (64, 24, 2)):
            _, one = self.explain(f"n = {n}{SETUP}u = np.fft.irfftn(np.fft.rfftn(u))", ranks)
            block = 16 * n * n * (n // 2 + 1) / ranks
            self.assertLess(one["bytes_received"], 2 * exchanges * 1.25 * block)
            for loop, transforms in LOOPS.items():
                with self.subTest(loop=loop, ranks=ranks):
                    few, more = (
                        self.explain(f"n = {n}; steps = {steps}{SETUP}{loop}\nprint(u[0, 0, 0])", ranks)[1]
                        for steps in (4, 14)
                    )
                    each_step = (more["bytes_received"] - few["bytes_received"]) / 10
                    self.assertLessEqual(each_step, 1.1 * transforms * one["bytes_received"] / 2)

    def test_a_product_with_wavenumbers_adds_no_message(self):
        _, bare = self.explain("v = np.fft.irfftn(np.fft.rfftn(random((32, 32, 32), 1)))", 8)
        _, product = self.explain(f"n = 32{SETUP}v = np.fft.irfftn(k2 * np.fft.rfftn(u) * ky)", 8)
        self.assertEqual(product["bytes_received"], bare["bytes_received"])

    def test_fields_share_an_exchange(self):
        program = "u = random((32, 32, 32), 1); a = np.fft.rfftn(u); b = np.fft.rfftn(u * u); c = np.fft.rfftn(sin(u))"
        text, _ = self.explain(program, 2)
        self.assertEqual((text.count("exchange to"), text.count("transform 3 fields")), (1, 2), text)

    def test_pencils_take_two_exchanges_of_a_block(self):
        for name, last in (("fftn", 1024), ("rfftn", 513)) if IS_FULL else (("rfftn", 513),):
            text, _ = self.explain(f"h = np.fft.{name}(random((1024, 1024, 1024), 1))", 4096)
            received = [float(size) for size in re.findall(r"receives (\S+) MiB", text)]
            self.assertEqual((len(received), text.count("receives")), (2, 2), text)
            self.assertLess(max(received), 1.1 * 16 * last / 4096)

    def test_memory_is_three_blocks(self):
        for n, ranks in ((256, 1), (256, 2), (552, 2), (512, 8)):
            for real, dtype in (("", "complex128"), ("r", "float64")):
                there, back = f"np.fft.{real}fftn", f"np.fft.i{real}fftn"
                block = np.dtype(dtype).itemsize * n**3 / ranks
                np.lib.format.open_memmap(self.folder / "x.npy", "w+", dtype, (n, n, n))  # a sparse file
                _, stats = self.explain(
                    f"y = {back}({there}(x)); print(y[0, 0, 0] - x[0, 0, 0])", ranks, "-i", "x=x.npy"
                )
                self.assertLess(stats["peak_bytes"], 3.15 * block, (n, ranks, dtype))
                _, stats = self.explain(f"y = {there}(x); print(y[0, 0, 0] - x[0, 0, 0])", ranks, "-i", "x=x.npy")
                self.assertLess(stats["peak_bytes"], 3.15 * block, (n, ranks, dtype))

    def test_no_rank_holds_a_long_line(self):
        for length in (1 << 24, 16777259):
            _, stats = self.explain(f"y = np.fft.fft(random(({length},), 1))", 64)
            self.assertLess(stats["peak_bytes"], 16 * length / 4)

    def test_the_hosts_routine_is_shown(self):
        text, _ = self.explain("y = np.fft.fft(ones(8))", 1, "--device", "opencl")
        self.assertIn("on the host", text)


if __name__ == "__main__":
    require_numpy()
    require_device()
    if not HAS_TRANSFORMS:
        skip_all(NO_TRANSFORMS)
    unittest.main()
