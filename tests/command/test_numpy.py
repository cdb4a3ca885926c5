"""The language against NumPy 2, which runs the same text."""

import itertools
import re
import unittest

import numpy as np
from programs import (
    BAD_CAST,
    BAD_DTYPE,
    NEGATIVE_POWER,
    NOT_REAL,
    OUT_OF_BOUNDS,
    ProgramTest,
    by_numpy,
    disagreement,
    require_numpy,
)
from support import DTYPES

RANDOM = np.random.default_rng(4)
BINARY = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!="]
UNARY = """- + ~ abs sign sqrt square exp expm1 log log1p sin cos tan tanh floor ceil rint relu isnan isfinite conj real
imag copy zeros_like""".split()  # noqa: SIM905
FOLDS = ["sum", "prod", "max", "min", "mean", "var", "std", "any", "all", "argmax", "argmin"]
NUMBERS = ["True", "3", "-2", "200", "70000", "2**63", "2.5", "1e30", "1j"]


def quarters(*shape):
    """Floats whose sums are exact in any order."""
    return np.asarray(RANDOM.integers(-12, 13, shape) / 4)


def extremes(dtype):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.array([False, True, True])
    if kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([0, 1, 2, 7, 64, high, high - 1, *([-1, -3, low] if low else [])], dtype)
    reals = [0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, 7, np.inf, -np.inf, np.nan]
    parts = [0, 1, -2.5, 0.25]
    return np.array(reals if kind == "f" else [complex(x, y) for x in parts for y in parts], dtype)


def small(dtype):
    values = RANDOM.integers(0 if dtype[0] in "ub" else -2, 3, (2, 4, 5))
    return (values[0] + 1j * values[1] if dtype[0] == "c" else values[0]).astype(dtype)


INPUTS = {
    "a": quarters(6, 6),
    "b": np.asfortranarray(quarters(6, 6)),
    "t": quarters(3, 4, 5),
    "v": quarters(11),
    "w": quarters(6).astype("float32"),
    "s": quarters(),
    "e": quarters(0, 3),
    "z": quarters(6, 6) + 1j * quarters(6, 6),
    "n": RANDOM.integers(-9, 10, (6, 6)),
    "k": RANDOM.integers(0, 256, 7).astype("uint8"),
    "m": quarters(6, 6) > 0,
    **{f"x_{dtype}": extremes(dtype) for dtype in DTYPES},
    **{f"y_{dtype}": small(dtype) for dtype in DTYPES},
}


def expressions(text):
    return [f"r = {part.strip()}" for line in text.strip().splitlines() for part in line.split(";")]


def statements(text):
    """One program a line. A line that starts with | continues the one before."""
    return [part.replace("\n|", "\n") for part in re.split(r"\n(?!\|)", text.strip())]


class Dtypes(ProgramTest):
    def test_operators_on_every_pair(self):
        forms = [f"{{}} {operator} {{}}" for operator in BINARY]
        forms += ["maximum({}, {})", "minimum({}, {})", "arctan2({}, {})", "where(x_bool[0], {}, {})"]
        pairs = list(itertools.product(DTYPES, repeat=2))
        programs = ["r = " + form.format(f"x_{p}[:, None]", f"x_{q}") for form in forms for p, q in pairs]
        programs += [f"r = y_{p} ** y_{q}" for p, q in pairs]
        self.assert_as_numpy(programs, INPUTS, ranks=1, refusals=[BAD_DTYPE, NEGATIVE_POWER])

    def test_python_numbers_are_weak(self):
        programs = [
            f"r = {text}"
            for dtype, number, operator in itertools.product(DTYPES, NUMBERS, ["+", "/", "//", "&", "<", "=="])
            for text in (f"y_{dtype} {operator} {number}", f"{number} {operator} y_{dtype}")
        ]
        for dtype, number in itertools.product(DTYPES, NUMBERS):
            programs += [f"r = y_{dtype}; r[1:] = {number}", f"r = y_{dtype}; r *= {number}"]
            programs += [f"r = maximum(y_{dtype}, {number})", f"r = sum(y_{dtype}, initial={number})"]
        programs += [f"r = y_{dtype} ** {power}" for dtype in DTYPES for power in ("0", "1", "2", "3", "0.5", "2.0")]
        self.assert_as_numpy(programs, INPUTS, ranks=1, refusals=[BAD_DTYPE, BAD_CAST, OUT_OF_BOUNDS, NOT_REAL])

    def test_functions_of_one_operand(self):
        programs = [f"r = {name}(x_{dtype})" for name in UNARY for dtype in DTYPES]
        self.assert_as_numpy(programs, INPUTS, ranks=2, refusals=[BAD_DTYPE])

    def test_casts_and_updates(self):
        forms = ["r = y_{}.astype({})", "r = y_{}; r += y_{}", "r = y_{}; r[::2] = y_{}[1]", "r = y_{} @ y_{}.T"]
        forms += ["r = concatenate((y_{}, y_{}))"]
        pairs = itertools.product(DTYPES, repeat=2)
        programs = [form.format(p, q) for p, q in pairs for form in forms]
        self.assert_as_numpy(programs, INPUTS, ranks=1, refusals=[BAD_CAST])

    def test_folds(self):
        arguments = ["", ", axis=0", ", axis=-1, keepdims=True"]
        programs = [f"r = {name}(y_{dtype}{rest})" for name in FOLDS for dtype in DTYPES for rest in arguments]
        programs += [f"r = {name}(x_{dtype})" for name in ("max", "min", "argmax", "argmin") for dtype in DTYPES]
        self.assert_as_numpy(programs, INPUTS)

    def test_creation(self):
        forms = ["zeros((2, 3), dtype={})", "ones(4, {})", "full((3,), 2, dtype={})", "eye(3, 4, 1, dtype={})"]
        forms += ["arange(5, dtype={})", "arange(9, 1, -3, dtype={})", "linspace(0, 9, 5, dtype={})"]
        forms += ["array([[1, 0], [2, 3]], dtype={})", "{}(3)", "pad(y_{}, 1, constant_values=2)"]
        programs = [f"r = {form.format(dtype)}" for form in forms for dtype in DTYPES]
        self.assert_as_numpy(programs, INPUTS, ranks=2, refusals=[("only supported for booleans", "arange of bool")])


class Forms(ProgramTest):
    def check(self, programs):
        self.assert_as_numpy(programs, INPUTS)

    def test_python_arithmetic(self):
        self.check(
            expressions("""
            2 + 3 * 4 ** 2 // 5 % 7; -2 ** 2; 2 ** -1; 2 ** 3 ** 2; -7 // 2; -7 % 3; 7.5 % -2; 1 // 0.1; 1 / 3; ~5
            1 << 4 | 3 & 6 ^ 1; True + True; True & False; 1 < 2.5; (1 + 2j) * (3 - 1j); 1j ** 2; 2 ** 64 - 1; -2 ** 63
            0x1f + 0b11 + 0o7 + 1_000; 1e3 + .5 + 2.; pi; -inf; nan; np.pi * np.inf; 2 ** 70 / 2 ** 69; (-8) ** 0.5
            sqrt(2); sqrt(4) * w; abs(-3); maximum(2, 3.5); floor(2.5); float32(0.1) + 0.2; int8(100) + int8(100)
            a.shape[0] * w; a.shape[-1] / 4; t.shape; t.shape[1:]; len(t); t.ndim + t.size; int(abs(s) * 8) * k
            float(s) * w
            not True; 1 and 2; 0 or 3; sum(a) * w; (sum(n) > 0) + 1; a[1, 2] * w; s + 1; -s; real(1j); imag(2)
            """)
        )

    def test_indexing(self):
        self.check(
            expressions("""
            t[1]; t[-1, 2]; t[1, 2, 3]; t[::-1]; t[:, ::-2, 1::3]; t[..., 0]; t[None, ..., None]; t[1, ..., None, 2]
            t[5:]; t[-99:99]; t[2:1]; t[:, 3:0:-1]; t[:, -1:-99:-2]; t.T; t.T[1:, 2].T; t[()]; t[...]; t[:][:][1][2]
            v[::100]; v[::-100]; v[2**70:]; v[np.newaxis]; s[()]; s[None]; s[...]; s.T; e[:, 1]; e.T; e[::-1, None]
            v[argmax(v)]; v[:argmin(v)]; a[n[0, 0] % 6]; v[int8(3)]; sum(a)[None]; a[a.shape[0] // 2:, :-1]
            """)
        )

    def test_shapes(self):
        self.check(
            expressions("""
            reshape(t, -1); t.reshape(6, 10); t.reshape((5, -1, 2)); t.T.reshape(4, 15); b.reshape(4, 9)
            e.reshape(3, 0)
            s.reshape(1, 1); v[:1].reshape(()); reshape(t, [2, 30]); t[:, ::2].reshape(-1, 3); reshape(3, (1,))
            transpose(t); transpose(t, (1, 0, 2)); t.transpose(2, 0, 1); t.transpose((-1, 0, 1)); t.transpose()
            broadcast_to(w, (2, 6)); broadcast_to(s, 3); broadcast_to(2, (2, 0)); broadcast_to(w, (3, 6)).reshape(2, 9)
            roll(v, 3); roll(v, -25); roll(t, 7); roll(t, 1, 1); roll(t, (1, 2), (0, 2)); roll(t, 1, axis=(0, 1, -1))
            roll(t, (1, 2), axis=1); roll(t, (1, 1), axis=(2, 2)); roll(e, 1, 0); roll(s, 1); roll(t.T[::-1], shift=2)
            concatenate((a, b)); concatenate([a, n, m], axis=-1); concatenate((t, v), axis=None); concatenate(t)
            concatenate((e, t[0, :, :3])); concatenate((v, [1, 2])); concatenate([v]); concatenate((e, e), 1)
            stack((a, b)); stack([a, n], axis=-1); stack((s, 1, sum(v))); stack(t, 1); stack((e, e))
            pad(v, 2); pad(a, (1, 2)); pad(t, ((0, 1), (2, 0), (1, 1))); pad(a, 1, 'constant', constant_values=-1.5)
            pad(a, 1, constant_values=(1, 2)); pad(n, [[1, 2]], constant_values=((1, 2), (3, 4))); pad(e, 1); pad(v, 0)
            pad(a, (1,), mode='constant'); pad(v, 1, constant_values=sum(v)); pad(roll(pad(a, 1), 2, 0), 1)[1:, ::2]
            """)
        )

    def test_elementwise_functions(self):
        self.check(
            expressions("""
            where(m, a, 0); where(a, 1, 2.5); where(m, w, 1); where(True, a, w); where(m[0], n, b); where(m, 1, 0)
            clip(a, -1, 1); clip(a, None, 0); clip(n, 0.5, None); a.clip(min=0); a.clip(max=w); clip(a, 2, 1)
            clip(k, -1, 300); clip(a, a_min=b, a_max=2); clip(x_float64, 0, 1); clip(v, nan, 1); z.conj(); z.real
            z.imag; a.real; a.imag; a.copy(); astype(a, int8); a.astype('float32'); a.astype(n.dtype); n.astype(float)
            a + [1, 2, 3, 4, 5, 6]; sqrt([1, 4]); 2 ** a; 2 ** abs(n); a ** -1; abs(a) ** 0.5; z ** 2; e + 1
            """)
        )

    def test_folds(self):
        self.check(
            expressions("""
            t.sum(); t.sum(1); sum(t, (0, 2)); sum(t, ()); sum(t, axis=None, keepdims=True); sum(s); sum(3); sum([1, 2])
            sum(k, dtype=uint8); sum(n, dtype=float32); sum(a, dtype=int64); sum(m, dtype=bool); sum(k, initial=2.7)
            sum(e); sum(e, 0); sum(e, 1); prod(e, 0); max(e, 1); max(e, 0, initial=1); mean(e, 0); all(e); any(e, 0)
            t.max((0, 1)); t.min(initial=-9); n.mean(dtype=float32); mean(m, 0); var(t, (0, 2)); t.var(ddof=1)
            var(z, 0)
            std(n, axis=1, keepdims=True); var(s); std(w, dtype=float64); t.argmax(); argmin(t.T); argmax(t[::-1], 1)
            argmax(t, keepdims=True); argmax(m, axis=0); argmin(e, 1); argmax(s); any(a > 2, 1); m.all(); argmax(b)
            sum(broadcast_to(w, (4, 6)), 0); sum(t - mean(t, 1, keepdims=True), 2); max(a, initial=sum(w))
            """)
        )

    def test_contractions(self):
        self.check(
            expressions("""
            a @ b; a @ w; w @ a; w @ w; t @ t[0].T; t[:, None] @ transpose(t, (0, 2, 1)); e @ e.T; e.T @ e; m @ m; n @ z
            matmul(a[::2, ::-1], b); tensordot(a, b); tensordot(a, b, 1); tensordot(w, v, 0); tensordot(t, t, 3)
            tensordot(t, t, axes=([0, 2], [0, 2])); tensordot(t, t, (1, -2)); tensordot(s, s, 0); vdot(z, z)
            dot(a, b); a.dot(b); dot(v, v); dot(t, transpose(t, (0, 2, 1))); dot(s, a); dot(a, 2)
            dot(z, z); dot(a, a[0]); vdot(z.T, a)
            vdot(t, t.reshape(-1)); einsum('ij,jk', a, b); einsum('ji', a); einsum('ii', a); einsum('ii->i', a)
            einsum('i,j->ij', v, w); einsum('...j,j->...', a, w); einsum('i...->...', t); einsum(',ij->ji', 2, a)
            einsum('ij, jk, kl -> il', a, b, n); einsum('ni,nj,n->ij', a, b, w); einsum('ij,ij->i', a[:1], b)
            einsum('aB,Bc', a, b); einsum('ij->', k[None]); einsum('ij,jk->ik', m, m); einsum('', s); einsum('ij->j', e)
            einsum('ij,jk', a, b, optimize=['einsum_path', arange(2)]); einsum('ij,jk', a, b, optimize='auto')
            einsum('ij,jk', a, b, optimize=True); einsum('iij->j', broadcast_to(a, (6, 6, 6))); [1, 2] @ a[:2]
            """)
        )

    def test_creation(self):
        self.check(
            expressions("""
            zeros(3); zeros(()); ones((2, 0)); ones([2, 3]); zeros(t.shape); zeros(t.shape[:2] + (2,)); zeros((2,) * 4)
            full(3, 1); full((2, 2), 1j); full(2, True); full((2, 6), w); full(3, sum(a)); zeros_like(k); ones_like(b)
            zeros_like(a, dtype=int8); zeros_like(2.5); eye(3); eye(2, 5, k=-1); eye(0); eye(3, k=7); arange(0)
            arange(7); arange(2, 9); arange(9, 2); arange(0, 1, 0.1); arange(5.0); arange(10, -10, -3); arange(-3)
            arange(1, 2, 0.25, dtype=float32); arange(2**62, 2**62 + 3); linspace(0, 1); linspace(2, -1, 7)
            linspace(0, 1, 1); linspace(0, 1, 0); linspace(0, 1, num=4, endpoint=False); linspace(0, 1j, 3)
            array(3); array([]); array([[]]); array([1, 2.5]); array([True, 2]); array([[1j], [2]]); array((1, 2))
            array([2**63]); array(a); array([w, w]); array([[s, 1], [sum(w), -1]]); array([1.7, -1.7], dtype=int32)
            """)
        )

    def test_what_numpy_refuses_is_refused(self):
        refused = {
            "cannot broadcast": ["a + v", "broadcast_to(a, 6)", "w; r += a", "a; r[0] = v"],
            "is out of bounds for an axis": ["t[3]"],
            "too many indices": ["t[0, 0, 0, 0]", "s[0]"],
            "only one ellipsis": ["t[..., ...]"],
            "cannot be zero": ["t[::0]", "arange(0, 5, 0)"],
            "must be an integer": ["t[1.0]", "argmax(a, (0, 1))", "zeros(2.0)"],
            "cannot multiply shapes": ["a @ v", "tensordot(a, t)"],
            "needs an axis in each": ["a @ 2"],
            "cannot reshape": ["t.reshape(7, -1)"],
            "only one extent": ["t.reshape(-1, -1)"],
            "division by zero": ["1 / 0", "1 % 0"],
            "is repeated": ["transpose(t, (0, 0, 1))", "sum(a, (0, 0))", "einsum('ij->ii', a)"],
            "must name all 3 axes": ["transpose(t, (0, 1))"],
            "is out of range": ["roll(a, 1, 2)", "concatenate((s, s))", "sum(a, 2)", "t.shape[3]"],
            "is out of bounds for uint8": ["k + 256", "k - -1", "array([300], dtype=uint8)", "k; r[0] = 256"],
            "cannot concatenate shapes": ["concatenate((a, v))"],
            "the sequence is empty": ["concatenate(())"],
            "cannot stack shapes": ["stack((a, a[1:]))"],
            "a width is negative": ["pad(v, -1)"],
            "found 3 items": ["pad(a, (1, 2, 3))"],
            "the axis is a list": ["sum(a, [0])"],
            "of no elements has no value": ["max(e)", "argmax(e)"],
            "the keyword argument": ["mean(a, initial=1)", "sum(a, axes=0)"],
            "does not take the dtype": ["-m", "m - m", "a & a", "a << 1", "z // z", "floor(z)"],
            "negative integer powers": ["n ** -1", "n ** n"],
            "has a negative extent": ["zeros(-1)", "linspace(0, 1, -1)", "eye(-1)"],
            "expected a dtype": ["zeros(2, 3)"],
            "ragged": ["array([[1], [2, 3]])"],
            "are for 2 operands": ["einsum('ij,jk', a)"],
            "is in no operand": ["einsum('ij->k', a)"],
            "index j has extent": ["einsum('ij,j', a, v)"],
            "has 2 axes": ["einsum('i', a)"],
            "equally many elements": ["vdot(a, v)"],
            "is missing": ["sqrt()"],
            "both x and y": ["where(m, a)"],
            "no attribute or method": ["a.relu()"],
            "cannot be called": ["a(1)"],
            "a condition must be one value": ["not a"],
            "is given twice": ["a.sum(axis=0, axis=1)"],
            "by a negative count": ["1 << -1"],
            "cannot cast its result": ["n; r += 0.5"],
            "is read-only": ["broadcast_to(w, (2, 6)); r[0] = 1", "a.imag; r += 1"],
            "an item of a scalar": ["sum(a); r[...] = 1"],
            "a Python complex cannot be converted": ["a; r[0] = 1j"],
        }
        programs = {f"r = {text}": words for words, texts in refused.items() for text in texts}
        self.assert_refused_as_by_numpy(programs | {"r0, r1 = a": "cannot unpack"}, INPUTS)

    def test_assignment_and_sharing(self):
        self.check(
            statements("""
r = a; y = r; y += 1
r = a; y = r; y = y + 1
r = a; y = r.T[1:]; y *= 2; y[0] = w
r = a; y = copy(r); y += 1; y = r.astype(float64); y += 1; y = +r; y += 1; y = roll(r, 0); y += 1
r = a[1, 2]; a[1, 2] = 9
r = a[1, 2, ...]; a[1, 2] = 9
r = a[1]; a[...] = 9
r = sum(a); y = r; y += 1
r = s; y = r; y += 1
r = s; r[...] = 2; r[()] += 1
r = a + 1; a[...] = 0
r = roll(a, 1, 0); a[...] = 0
r = concatenate((a, a)); a += 1
r = broadcast_to(w, (2, 6)); w += 1
r = n; r[1:3] = 2.7; r[4] = a[0]; r[:, -1] = [1, 2, 3, 4, 5, 6]
r = a; r[0] = b[None, None, 1]; r[2:2] = 5; r[1][2] = 7; r.T[3] = w
r = a; r[0], r[1] = r[1], r[0]
r = a; r[0, 0], r[1, 1] = r[1, 1], r[0, 0]
r0, r1 = a, b; r0, r1 = r1, r0 + r1
r0 = r1 = zeros(3); r0 += 1
(r0, r1), r2 = a[:2], 3
r0, r1, r2 = t.shape
r0, r1, r2 = t
r = a; r -= 1; r *= b; r /= 2; r **= 2; r //= 0.25; r %= 7; r @= b
r = n; r &= 14; r |= 1; r ^= n.T; r <<= 2; r >>= 1
r = w; r += a[0]
r = 1; r += a; r += 1
r = a.reshape(4, 9); r = copy(r); a += 1
sum = np.sum(a); max = 2; r = sum * max
import numpy as np; r = np.ones(2, np.bool)
""")
        )

    def test_loops(self):
        self.check(
            statements("""
r = 0
|for i in range(5): r = r + i * w
r = zeros(11)
|for i in range(10, 0, -3):
|    r[i] = v[i - 1] * i
|r0 = i
r = 7
|for r in range(0): pass
r = n
|for i in range(6):
|    for j in range(i):
|        r[i, j] += r[j, i]
|        if j == 3: break
|    r[i] *= 2
r = abs(a) + 1
|for r0 in range(100):
|    y = sqrt(r)
|    if max(abs(y - r)) < 1e-3:
|        break
|    r = y
|r1 = y
r = v
|for i in range(4):
|    r = r[1:] - r[:-1]
r = k
|for i in range(3):
|    r = concatenate((r, [i * 0.5]))
r0, r1, r2 = a, b, a.T
|for _ in range(7):
|    r0, r1, r2 = r1, r2, r0
|    r0[1:] += r2[:-1]
r = 0
|for i in range(argmax(v), v.shape[0] + 1):
|    i = i * 2
|    r += i
|    if r > 20 and not any(m[0] > 1): break
r = a
|for i in range(3):
|    y = r
|    r = r * 2
|    y += r
|r0 = y; r1 = a
""")
        )


class Exactness(ProgramTest):
    """No tolerance, which would hide the low bits of a large integer."""

    LARGE = ("2**53 + 1", "2**60 + 2**36 + 1", "2**63 - 2", "2**63 + 2**39 + 1", "2**64 - 4", "-(2**53) - 1")

    def assert_exact(self, texts, refusals):
        programs = [f"r = {text}" for text in texts]
        for program, got in zip(programs, self.run_programs(programs), strict=True):
            want = by_numpy(program, {})
            self.assertEqual(disagreement(got, want, refusals), "", program)
            if not want.error:
                self.assert_same(got.values["r"], want.values["r"], program)

    def test_creation_from_large_integers(self):
        forms = """arange(N, N + 3, dtype=D); arange(N, N - 3, -1, dtype=D); arange(0, N, N // 3, dtype=D)
            arange(1, N, N // 2, dtype=D); arange(0, N, N - 1, dtype=D); arange(N, N + 1, 2**62, dtype=D)
            arange(N - 5000, N, 1025, dtype=D); arange(-5, N, 2**62, dtype=D); linspace(0, N // 2, 4, dtype=D)
            full(2, N, D); array([N, 1], D); pad(ones(1, D), 1, constant_values=N); sum(zeros(2, D), initial=N)
            eye(2, k=N, dtype=D); zeros(2, D) + N"""
        dtypes = ["None", "int32", "int64", "uint64", "float16", "float32", "float64", "complex64"]
        cases = itertools.product(re.split(r"[;\n]\s*", forms), self.LARGE, dtypes)
        texts = [re.sub(r"\bN\b", f"({n})", form).replace("D", dtype) for form, n, dtype in cases]
        self.assert_exact(texts, [OUT_OF_BOUNDS])

    def test_integers_beyond_64_bits(self):
        forms = (
            "A * N; N - A; A / N; A < N; A == N; where(A > 1, A, N); where(N, A, 0); full(2, N, D); array([N, 1], D)"
        )
        cases = itertools.product(forms.split("; "), ["2**64", "(-3**70)"], ["int8", "uint64", "float32", "complex128"])
        texts = [form.replace("A", "arange(3).astype(D)").replace("N", n).replace("D", d) for form, n, d in cases]
        self.assert_exact(texts, [OUT_OF_BOUNDS])

    def test_bounds_keep_their_own_arithmetic(self):
        texts = ["arange(float32(0.1), 2, 0.1)", "arange(float32(0), float32(0.3), float32(0.1))", "arange(0, 1, inf)"]
        texts += [
            "arange(uint8(5), uint8(1), -1)",
            "arange(int8(-100), int8(100), 50)",
            "arange(255, 260, dtype=uint8)",
        ]
        texts += [
            "arange(uint64(2**64 - 4), 2**64 - 1, dtype=uint64)",
            "arange(int64(2**40), 2**41, 2**40, dtype=int32)",
        ]
        texts += ["linspace(float32(0.1), 7, 9, dtype=float64)", "linspace(float16(0.1), 7, 90)"]
        self.assert_exact(texts, [OUT_OF_BOUNDS])

    def test_python_integers_divide_with_one_rounding(self):
        numbers = [*self.LARGE, "3", "-7", "0", "2**54 + 2", "2**126 + 2**73 + 1", "-(2**126) * 2", "10**30"]
        texts = [f"({a}) / ({b})" for a, b in itertools.product(numbers, repeat=2)]
        self.assert_exact(texts, [("ZeroDivisionError", "division by zero")])


class Overlap(ProgramTest):
    """Reads come before writes, also where a block spans many tiles and threads."""

    def test_small_and_large(self):
        programs = statements("""
r = v; r[1:] += r[:-1]
r = arange(9); r[::2] = r[:5]
r = arange(25).reshape(5, 5); r[:, 4] = r[1, :]
r = v; r[:-1] = r[1:]
r = v; r[...] = r[::-1]
r = v; r[::2] += r[:(len(r) + 1) // 2]
r = v; r -= r[3]
r = v; r[...] = roll(r, 5) - r
r = v; r[1:-1] = r[2:] + r[:-2]; r[1:-1] = r[2:] - r[:-2]
r = a; r += r.T
r = a; r[...] = r @ r
r = a; r @= r.T
r = a; r[1:] = r[:-1] @ r
r = a; r -= r[0]
r = a; r *= r[:, :1]
r = a; r[0] = sum(r, 0); r[:, 1] = max(r, 1)
r = a; r[...] = r.T.reshape(-1)[::-1].reshape(r.shape)
r = a; r[...] = pad(r, 1)[2:, :-2]
r = a; r[1] = einsum('ii->i', r)
""")
        for ranks, length, side in [(1, 300001, 301), (3, 300001, 301), (4, 5, 3)]:
            self.assert_as_numpy(programs, {"v": quarters(length), "a": quarters(side, side)}, ranks)


class Print(ProgramTest):
    def test_it_is_numpys_text(self):
        shown = [name for name in INPUTS if name[:2] != "y_"]
        shown += ["a / 7", "w / 7", "z / 3", "a * 1e9", "a * 1e-7", "exp(v * 9)", "t[None]", "arange(1000)", "t > 0"]
        shown += ["arange(1001)", "arange(4000.).reshape(40, 100) / 3", "arange(5000).reshape(2, 10, 250)[:, ::-1]"]
        shown += ["sum(a) / 7", "sum(w) / 7", "sum(z)", "sum(n)", "any(m)", "float16(0.1)", "a.shape, v.shape, a.dtype"]
        shown += ["1, 2.0, 1e16, 1e-5, 0.1 + 0.2, -0.0, 2j, 1 - 1j, True, None, nan, [1, (2.5,)]", "", "'a', \"b\\n\""]
        shown += ["1, 2, sep=', ', end='!\\n'", "'é # ;'", "linspace(0, 1, 40, dtype=float16)", "ones((7,) * 4)"]
        self.assert_as_numpy([f"print({text})" for text in shown], INPUTS)

    def test_floats_have_the_fewest_digits(self):
        inputs = {"float16s": np.arange(2**16, dtype="uint16").view("float16")}
        for dtype in ("float32", "float64"):
            limits = np.finfo(dtype)
            powers = np.ldexp(np.ones(1, dtype), np.arange(limits.minexp - limits.nmant, limits.maxexp))
            others = np.array([7.038531e-26, 1e23, 0.999999999, 99999999.9, limits.max], dtype)
            inputs[f"{dtype}s"] = np.concatenate(
                [powers, -np.nextafter(powers, 0), np.nextafter(powers, np.inf), others]
            )
        inputs["halves"] = np.concatenate([inputs["float16s"][::1024], inputs["float16s"][1::37]])
        programs = ["for i in range(len(float16s)): print(float16s[i])"]
        for x in ("halves", "float32s", "float64s"):
            shown = f"{x}[i], {x}[i:i + 1], {x}[i:i + 3], {x}[i] * (1 - 1j), {x}[i:i + 2] * (1 - 1j), float({x}[i])"
            programs.append(f"for i in range(len({x})): print({shown})")
        for program, got in zip(programs, self.run_programs(programs, inputs, ranks=1), strict=True):
            lines = zip(got.printed.splitlines(), by_numpy(program, inputs).printed.splitlines(), strict=True)
            self.assertEqual([pair for pair in lines if pair[0] != pair[1]][:5], [])


if __name__ == "__main__":
    require_numpy()
    unittest.main()
