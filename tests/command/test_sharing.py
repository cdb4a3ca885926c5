"""Where NumPy shares storage, a write is seen on both sides. Where it copies, the write is not."""

import contextlib
import json
import math
import random
import re
import unittest

import numpy as np
from programs import READ_ONLY, ProgramTest, require_numpy

BASE = np.arange(48.0).reshape(4, 2, 6)
INPUTS = {"c": BASE, "f": np.asfortranarray(BASE), "z": BASE * (1 + 2j), "w": np.asfortranarray(BASE * (3 - 1j))}
COMPOSED = """
gradient(x, axis=0); delete(x, 1, 0); delete(x, [1, 2], 2); delete(x, slice(1, 3), 2); insert(x, [0, 1], 1, 1)
median(x, 1); median(x, 0, keepdims=True); argwhere(x); select([x > 9], [x]); round(x, 2); isreal(x); iscomplex(x)
cumulative_sum(x, axis=1, include_initial=True); isin(x, [1, 2]); bitwise_or.reduce(int8(x), 1)
unravel_index(int64(x), (7, 7))[0]; delete(x, [1], 0); delete(x, (1,), 1); round(int64(x), -1)
"""
TURNS = ("", ".T", ".swapaxes(0, 1)", ".swapaxes(-1, -2)")
# Earlier versions of NumPy give the result of an optimised einsum another order.
OPTIMIZES = np.lib.NumpyVersion(np.__version__) >= "2.4.0"


def random_shape(rng, count):
    shape = []
    while count > 1 and len(shape) < 3:
        shape.append(rng.choice([extent for extent in range(1, count + 1) if count % extent == 0]))
        count //= shape[-1]
    return (*shape, count) if count > 1 or not shape else tuple(shape)


def random_view(rng, x):
    letters = "ijklmnopq"[: x.ndim]
    slices = ", ".join(rng.choice([":", ":", ":", "::2", "::-1", "1:", ":-1", "::3"]) for _ in x.shape)
    return rng.choice(
        [
            "x.T",
            f"x.transpose({rng.sample(range(x.ndim), x.ndim)})",
            f"x[{slices}]",
            f"x[{':, ' * rng.randrange(x.ndim)}{rng.choice(['None', '0', 'array(0)'])}]",
            f"broadcast_to(x, {(2, *(3 if extent == 1 else extent for extent in x.shape))})",
            f"x.reshape({random_shape(rng, x.size)})",
            f"einsum('{letters}->{''.join(rng.sample(letters, x.ndim))}', x)",
            "einsum('ii...->...i', x[:2, :2])",
            rng.choice(["x.real", "x.imag", "real(x)", "imag(x)", "x.conj()", "float64(x.real)"]),
        ]
    )


def random_result(rng, x):
    axis = rng.randrange(x.ndim)
    other = rng.choice(["x", "x.copy()", "x.T.copy().T", "x[:1]", "x[0]", "x[..., :1]", f"ones({x.shape})"])
    return rng.choice(
        [
            rng.choice(["x + 1", "-x", "x ** 2", "abs(x)", "conj(x)", "clip(x.real, 3, 20)"]),
            rng.choice([f"x + {other}", f"{other} * x", f"where({other} == 2, x, 1)"]),
            rng.choice(["copy(x)", "x.copy()", "array(x)", "array([x, x])", "x.astype(complex64)", "complex64(x)"]),
            rng.choice(["zeros_like(x)", "ones_like(x, dtype=float32)", f"full({x.shape}, x)"]),
            rng.choice(
                [f"zeros_like(x, shape={tuple(n + (n > 1) for n in x.shape)})", "dot(x, 2)", "dot(2, int8(x.real))"]
            ),
            rng.choice([f"roll(x, 1, {axis})", "roll(x, 1)", "pad(x, 1)"]),
            f"concatenate((x, {rng.choice(['x', 'x.copy()', 'x.T.copy().T'])}), {axis})",
            f"stack((x, {rng.choice(['x', 'x.copy()', 'x.T.copy().T'])}), {rng.randint(-x.ndim - 1, x.ndim)})",
            f"{rng.choice(['sum', 'max', 'mean', 'var', 'argmax'])}(x.real, {axis}, keepdims={rng.random() < 0.3})",
            f"{rng.choice(['dot', 'tensordot'])}(x, ones({(*x.shape[-2:], 2)}))",
        ]
    )


def random_product(rng, x):
    letters = rng.sample("ijklmnopq", x.ndim)
    other, own = rng.choice([("x", letters), ("x.T.copy()", letters[::-1]), ("x[0]", letters[1:])])
    output = "".join(rng.sample(letters, rng.randint(min(x.ndim, 2), x.ndim)))
    mixed = "".join(rng.sample(output + "yz", len(output) + 2))
    return rng.choice(
        [
            f"einsum('{''.join(letters)},{''.join(own)}->{output}', x, {other})",
            f"einsum('{''.join(letters)},{''.join(own)}->{output}', x, {other}, optimize={OPTIMIZES})",
            f"einsum('{letters[0]}yz,{''.join(letters)}->{mixed}', ones({(len(x), 2, 3)}), x, optimize={OPTIMIZES})",
            f"einsum('{''.join(letters)}->{output}', x)",
            f"einsum('...z,zy->...y', x, ones({(x.shape[-1], 2)}))",
            rng.choice([f"x @ ones({(x.shape[-1], 2)})", f"x @ ones({x.shape[-1]})", "x[..., None] @ x[..., None, :]"]),
        ]
    )


def random_gather(rng, x):
    arrays = ["[0, -1]", "array([[0, -1], [-1, 0]])", "array([[0, -1], [-1, 0]]).T", "array([[0], [-1]])"]
    items = [rng.choice([":", ":", ":", "0", rng.choice(arrays), f"arange({extent}) < 2"]) for extent in x.shape]
    items[rng.randrange(x.ndim)] = rng.choice(arrays)
    return f"x[{', '.join(items)}]"


def random_operand(rng, make_steps):
    """Statements that end with an `x` of at least one axis, and NumPy's `x`."""
    name = rng.choice(sorted(INPUTS))
    lines, x = [f"x = {name}"], INPUTS[name]
    for _ in range(rng.randint(1, 5)):
        step = rng.choice(make_steps)(rng, x)
        try:
            y = eval(step, {**vars(np), "x": x})
        except (ValueError, IndexError):
            continue
        if 1 <= y.ndim <= 5 and 1 < y.size <= 600:
            lines.append(f"x = {step}")
            x = y
    return lines, x


def random_history(rng):
    """Views of one tensor are made, written to, read and dropped in any order."""
    name = rng.choice(sorted(INPUTS))
    lines, arrays = [f"x0 = {name} + 0" if rng.random() < 0.5 else f"x0 = {name}"], [INPUTS[name]]
    for _ in range(rng.randint(4, 14)):
        number, other = rng.randrange(len(arrays)), rng.randrange(len(arrays))
        x, kind = arrays[number], rng.random()
        if kind < 0.5:
            view = rng.choice(
                [f"x.reshape({random_shape(rng, x.size)})"] * 2 + ["x.real", "x.imag", random_view(rng, x)]
            )
            with contextlib.suppress(ValueError, IndexError):
                y = eval(view, {**vars(np), "x": x})
                if y.ndim and y.size > 1 and y.flags.writeable:
                    lines.append(f"x{len(arrays)} = " + re.sub(r"\bx\b", f"x{number}", view))
                    arrays.append(y)
            continue
        place = rng.choice(["...", "-1", "1:", "::2", f"{len(x) // 2}", f"..., t % {x.shape[-1]}"])
        write = f"x{number}[{place}] {rng.choice(['=', '+='])} {rng.choice(['t + 3', '2', f'x{other}.real.max() % 7'])}"
        loops = [f"for t in range(9): {write}", f"for t in range({len(x)}): x{number}[t] += 1"]
        lines.append(rng.choice([f"t = 1; {write}"] * 2 + [*loops, f"print(x{number}.real.sum())"]))
    shown = rng.sample(range(len(arrays)), min(len(arrays), rng.randint(1, 3)))
    return "\n".join(lines + [f"r{i} = x{i}" for i in shown])


class SharingTest(ProgramTest):
    def assert_seen(self, programs, ranks):
        self.assert_as_numpy(programs, INPUTS, ranks, [READ_ONLY])

    def test_a_reshape_is_a_copy_exactly_where_numpy_makes_one(self):
        rng = random.Random(16)
        cases, shared = [], 0
        while len(cases) < 2000:
            makers = [random_result] if len(cases) % 4 else [random_product, random_gather]
            lines, x = random_operand(rng, [random_view, random_view, *makers])
            shape = rng.choice([(-1,), (x.shape[0], -1), (-1, x.shape[-1]), random_shape(rng, x.size)])
            lines.append(f"m = x.reshape({shape})")
            lines.append(rng.choice(["m[0] = 99; r = x + 0", "m *= 0; r = x + 0", "x[-1] = 99; r = m + 0"]))
            cases.append("; ".join(lines))
            shared += np.shares_memory(x, x.reshape(shape))
        self.assertTrue(500 < shared < 1500)
        self.assert_seen(cases[:1800], 1)
        self.assert_seen(cases[1800:], 3)

    def test_a_write_at_either_end_of_a_chain_is_seen(self):
        rng = random.Random(17)
        cases = []
        for _ in range(300):
            lines, _ = random_operand(rng, [random_view])
            name = lines[0][-1]
            lines.append(rng.choice([f"x[0] = 99; r = {name} + 0", f"{name}[...] = 99; r = x + 0"]))
            cases.append("; ".join(lines))
        self.assert_seen(cases, 2)

    def test_writes_among_many_views_are_seen_across_flushes_and_loops(self):
        rng = random.Random(18)
        self.assert_as_numpy([random_history(rng) for _ in range(300)], INPUTS, ranks=1)
        self.assert_as_numpy([random_history(rng) for _ in range(60)], INPUTS, ranks=3)

    def test_parts_are_assigned_exactly(self):
        programs = [
            "r = z; r.imag[0] = inf; r.real[1] = nan; r.real[2] = -0.0; r1 = 1 / r.real; r2 = r.imag",
            "r = complex64(w); r.real = 2; r.imag += r.real; r.T.ravel()[0] = 5",
            "r = c; m = r.reshape(-1); m[[3, 40]] = -1; np.add.at(m, [1, 1], 5); m[m > 44] = 0",
            "r = c; m = r.ravel(); np.sqrt(m[5:9], out=m[5:9])",
            "r = z; r.imag[c > 20] = 1; r.real.sort(axis=0); r1 = r.ravel(); r[[0, 2], 1] = 7",
            "x = z + 0; r, r1 = x.real, x.imag; print(r[0, 0, 0]); r += r1; r1 -= r",
            "r = ones((300, 200)); flat = r.ravel(); flat[777:40000:7] = 2; r[5] *= 3; r1 = flat[::3] + 0",
        ]
        self.assert_as_numpy(programs, INPUTS, ranks=3)

    def test_an_operand_that_is_gone_is_not_stored(self):
        np.lib.format.open_memmap(self.folder / "a.npy", "w+", "float64", (1024, 1024))
        loop = "\nfor t in range(5): a[1:] *= 2\nb = a + 1; print(b[0]); r = (a * b).sum()"
        for start in ("a = a.reshape(-1)", "a = (a + 1).reshape(4, -1)[::-1].reshape(8, -1).reshape(-1)"):
            self.tessera("eval", "-i", "a=a.npy", "--stats", "s.json", "-e", start + loop)
            self.assertLess(json.loads((self.folder / "s.json").read_text())["peak_bytes"], 3.1 * 2**23, start)

    def test_functions_over_others_give_their_results_numpys_order(self):
        probes = "; ".join(
            f"m = y{view}.reshape(-1); m[{i}] = m[{i}] == 0; r{i} = y.copy()" for i, view in enumerate(TURNS)
        )
        calls = COMPOSED.strip().replace("\n", "; ").split("; ")
        self.assert_seen(
            [f"x = {x}; y = {call}; {probes}" for call in calls for x in ("c.T", "c.transpose(1, 2, 0)")], 1
        )

    def test_a_chain_of_products_and_a_reused_temporary_have_numpys_order(self):
        start = "def twice(a):\n    b = a * 2\n    return b\nbig = ones((200, 200)); named = big.T * 2\n"
        makers = ["big.T * 2 + big", "big + big.T * 2", "big - big.T * 2", "named + big", "twice(big.T) + big"]
        makers.append(f"einsum('ijk,kl,lm->imj', f, c[:, 0].T, f[:, 0], optimize={OPTIMIZES})")
        probe = "; m = x{}.reshape(-1); m[1] = 99; r = x + 0; x *= 2; r1 = m"
        self.assert_seen([f"{start}x = {maker}{probe.format(turn)}" for maker in makers for turn in ("", ".T")], 2)

    def test_views_by_einsum_and_conversions_that_change_nothing_are_written_through(self):
        programs = [
            "r = zeros((5, 5)); d = einsum('ii->i', r); d += arange(5)",
            "x = zeros((5, 5)); r = einsum('ii->i', x); x += 1",
            "r = c; einsum('iij->ji', r[:2])[...] = einsum('iij->ji', r[2:, ::-1])",
            "r = f; y = einsum('...k->k...', r); y[1] = -1",
            "r = einsum('ijk->kji', c, dtype=complex128)",
            "x = array(2.0); r = einsum('', x); x += 1",
            "r = c.transpose(1, 2, 0); r.ravel('K')[7] = -1; r[::-1].ravel('K')[9] = -1",
            "r = c; y = float64(r); y += 1",
            "r = c; y = float32(r); y += 1",
            "r = broadcast_to(arange(3.0), (2, 3)).reshape(6); r += 1",
        ]
        for ranks in (1, 3, 4):
            self.assert_as_numpy(programs, INPUTS, ranks)
            still_a_broadcast = "r = broadcast_to(arange(6.0), (2, 6)).reshape(2, 2, 3); r += 1"
            self.assert_refused_as_by_numpy({still_a_broadcast: "the destination is read-only"}, INPUTS, ranks)

    def test_repeats_and_outputs(self):
        np.save(self.folder / "a.npy", BASE)
        carried = "a = a.reshape(-1); a += 1"
        self.tessera("eval", "-i", "a=a.npy", "-o", "a=b.npy", "--repeat", "3", "-e", carried, ranks=2)
        self.assert_same(np.load(self.folder / "b.npy"), BASE.ravel() + 3)

        both = ("eval", "-i", "a=a.npy", "-o", "a=b.npy", "-o", "m=m.npy", "--repeat", "3", "-e")
        self.tessera(*both, "a += 1; m = a.reshape(6, 8)", ranks=2)
        self.assert_same(np.load(self.folder / "m.npy"), BASE.reshape(6, 8) + 3)
        self.tessera(*both, "m = a.T.reshape(-1); m += 1; a *= 2", ranks=2)
        self.assert_same(np.load(self.folder / "m.npy"), 4 * BASE.T.reshape(math.prod(BASE.shape)) + 1)
        for program in ("m = a.reshape(-1); m += 1", "m = a.reshape(-1); a += 1"):
            self.tessera(*both, program, ranks=2)
            self.assert_same(np.load(self.folder / "b.npy"), BASE + 3)
            self.assert_same(np.load(self.folder / "m.npy"), BASE.ravel() + 3)


if __name__ == "__main__":
    require_numpy()
    unittest.main()
