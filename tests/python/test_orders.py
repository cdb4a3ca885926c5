"""A result can be reshaped without a copy exactly where NumPy's can, since that decides which side sees a write."""

import contextlib
import itertools
import os
import random
import unittest
import warnings

import numpy
import tessera
from support import HAS_TRANSFORMS

IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
# `x` is any array of four axes, `s` a stack of positive definite matrices, and `A` an axis.
LISTED = """
-x; abs(x); angle(x); around(x, 1); round(x); array(x); array([x, x]); array(x, ndmin=5); asarray(x, float32)
ascontiguousarray(x); asfortranarray(x); astype(x, float32); x.astype(int32); x.copy(); copy(x); x.conj(); conj(x)
x.real; x.imag; x ** 2; x ** 0.5; x ** (-1); x ** 0; x ** 1; 2 ** x; x + 1; x == None; divmod(x, 2); modf(x); frexp(x)
spacing(x); sinc(x); fix(x); deg2rad(x); signbit(x); fabs(x); logical_not(x); logical_and(x, 1); fmax(x, 1)
heaviside(x, 1); ldexp(x, 1); float_power(x, 2); logaddexp(x, 1); gcd(int64(x), 2); lcm(int64(x), 2); reciprocal(x)
add(x, 1, where=x > 0, out=zeros_like(x)); add(x, 1, dtype=float32); add(x, 1, order='A'); clip(x, 0, 1)
clip(x, None, None); clip(x, x[0], None); where(x > 0, x, 1); nan_to_num(x); isclose(x, 1); isclose(1, x)
isclose(x, x, equal_nan=True); isneginf(x); isposinf(x); isreal(x); iscomplex(x); isin(x, [1, 2])
isin(x, [1, 2], invert=True); isin(int64(x), [1, 2]); all(x, A); any(x, A); sum(x, A); prod(x, A); max(x, A)
min(x, A, keepdims=True); mean(x, A); std(x, A); var(x, A); ptp(x, A); count_nonzero(x, A); argmax(x, A)
argmin(x, A, keepdims=True); sum(x, A, where=x > 0); sum(x, A, where=ones(x.shape, bool)); mean(x, A, where=x > 0)
var(x, A, where=x > 0); sum(x, (0, 2)); sum(x, ()); average(x, A); average(x, A, weights=x)
average(x, A, weights=ones(x.shape[A])); average(x, A, returned=True); average(x, A, weights=x, returned=True)
nansum(x, A); nanprod(x, A); nanmax(x, A); nanmin(x, A); nanmean(x, A); nanstd(x, A); nanvar(x, A); nanargmax(x, A)
nanargmin(x, A); nancumsum(x, A); nancumprod(x, A); nansum(int64(x), A); nanvar(int64(x), A); median(x, A)
median(x, A, keepdims=True); median(x, (0, 2)); nanmedian(x, A); nanmedian(x, (0, 2)); quantile(x, 0.3, A)
quantile(x, [0.3, 0.5], A); quantile(x, [[0.3, 0.5], [0.1, 0.2]], A); quantile(x, 0.3, A, method='lower')
quantile(x, [0.3, 0.4], A, method='lower'); quantile(x, 0.3, (0, 2)); quantile(x, 0.3, A, keepdims=True)
nanquantile(x, 0.3, A); nanquantile(x, [0.3, 0.5], A); percentile(x, 30, A); nanpercentile(x, [30, 4], A); cumsum(x, A)
cumprod(x, A); cumulative_sum(x, axis=A); cumulative_sum(x, axis=A, include_initial=True)
cumulative_prod(x, axis=A, include_initial=True); maximum.accumulate(x, A); add.reduce(x, A); subtract.reduce(x, A)
hypot.reduce(x, A); add.outer(x, x[0, 0, 0]); add.outer(x[0], x[0, 0]); subtract.accumulate(x, A); sort(x, A)
argsort(x, A); partition(x, 0, A); argpartition(x, 0, A); sort_complex(x); lexsort(x); lexsort((x, x), A)
unique(x, axis=A); unique(x, return_inverse=True); unique_inverse(x); searchsorted(arange(4.0), x)
digitize(x, arange(4.0)); interp(x, arange(4.0), arange(4.0)); polyval([1, 2], x); polyval([1], x); append(x, x, A)
concatenate((x, x), A); stack((x, x), A); hstack((x, x)); vstack((x, x)); dstack((x, x)); column_stack((x, x))
column_stack((x[0, 0, :, 0], x[0, 0, :, 0])); block([[x, x], [x, x]]); block([x, x]); block(x); r_[x, x]; c_[x, x]
c_[x[0, 0, :, 0], x[0, 0, :, 0]]; tile(x, 2); tile(x, 1); tile(x, (2, 1, 1, 1)); tile(x, (1, 1, 1, 1, 1))
repeat(x, 2, A); repeat(x, 1, A); repeat(x, arange(x.shape[A]) + 1, A); resize(x, (4, 5)); kron(x, x[0, 0])
kron(x[0, 0], x[0, 0]); kron(x, 2); roll(x, 1, A); roll(x, 0, A); roll(x, 1); pad(x, 1); pad(x, 0); pad(x, 1, 'edge')
pad(x, 1, 'wrap'); pad(x, 1, 'reflect'); pad(x, 1, 'mean'); pad(x, 1, 'linear_ramp'); delete(x, 0, A)
delete(x, [0, 1], A); delete(x, slice(0, 1), A); delete(x, slice(0, 0), A); delete(x, arange(x.shape[A]) < 1, A)
insert(x, 0, 1, A); insert(x, [0, 1], 1, A); take(x, 0, A); take(x, [0, 0], A); take(arange(5), int64(x) % 5)
take_along_axis(x, argsort(x, A), A); take_along_axis(x, zeros_like(x, int), A); compress([True] * x.shape[A], x, A)
choose(int64(x) % 2, [x, x]); choose(int64(x) % 2, [1, 2]); choose(0, [x, x]); select([x > 1], [x])
select([x > 1], [1]); select([x > 1], [1], x); argwhere(x); nonzero(x); where(x); flatnonzero(x); nonzero(x[0, 0, 0])
argwhere(x[0, 0, 0]); tril_indices(4); triu_indices(4); diag_indices(3); unique_all(x); histogram(x); diag(x[0, 0])
unravel_index([1, 2], (3, 3)); unravel_index([1, 2], (3,)); convolve(x[0, 0, 0], [1, 2])
correlate(x[0, 0, 0], x[0, 0, 0], 'full'); correlate([1, 2], x[0, 0, 0]); polyfit(arange(x.shape[2]), x[0, 0, :, 0], 1)
intersect1d(x, x, return_indices=True); fft.fftfreq(4); linalg.lstsq(x[0, 0], x[0, 0, :, 0])
linalg.norm(int64(x), axis=A); nanmedian(x.repeat(200, A), A); unravel_index(int64(x) % 9, (3, 3))
ravel_multi_index((int64(x) % 2, int64(x) % 2), (3, 3)); arange(5)[int64(x) % 5]; x[[0, 0]]; x[:, [0, 0]]
x[..., [0, 0]]; x[x[..., 0] > 0]; x[:, x[0, ..., 0] > 0]; x[True]; diff(x, axis=A); diff(x, 2, axis=A)
diff(x > 1, axis=A); diff(x, axis=A, prepend=0); diff(x, axis=A, append=x); gradient(x, axis=A)
gradient(x, arange(x.shape[A]) ** 2, axis=A); trapezoid(x, axis=A); trapezoid(x, x, axis=A)
trapezoid(x, arange(x.shape[A]), axis=A); unwrap(x, axis=A); cross(x[..., :3], x[..., :3]); cross(x[:3], x[:3], axis=0)
tril(x); triu(x); tril(x[0, 0]); triu(x[0, 0], 1); trace(x); trace(x, 0, 2, 3); diagonal(x); diag(x[0, 0, 0])
diagflat(x[0, 0]); vander(x[0, 0, 0]); vander(x[0, 0, 0], increasing=True); outer(x[0], x[0]); inner(x, x[0])
inner(x, 2); dot(x, x[0].mT); dot(x[0, 0], x[0, 0].T); tensordot(x, x, ([0, 1], [0, 1])); tensordot(x[0], x[0], 0)
x @ x.mT; x @ x[0, 0, 0]; vecdot(x, x, axis=A); vecdot(x, x[0, 0, 0]); matvec(x, x[..., 0, :]); vecmat(x[..., 0], x)
cov(x[0, 0]); corrcoef(x[0, 0]); cov(x[0, 0], rowvar=False); linalg.multi_dot([x[0, 0], x[0, 0].T, x[0, 0]])
polyfit(arange(x.shape[2]), x[0, 0], 1); linspace(x, 0, 3); linspace(0, x, 3, axis=A); linspace(x, x, 3, dtype=int)
linspace(x, x + 1, 3); logspace(x, 0, 3); geomspace(x + 1, 2, 3); meshgrid(x[0, 0, 0], x[0, 0, :, 0])
meshgrid(x[0, 0, 0], x[0, 0, :, 0], x[0, :, 0, 0]); meshgrid(x[0, 0, 0], x[0, 0, :, 0], indexing='ij')
meshgrid(x[0, 0, 0], x[0, 0, :, 0], copy=False); indices((2, 3)); mgrid[:2, :3]; histogram2d(x.ravel(), x.ravel(), 3)
tri(3); identity(3); zeros_like(x); full_like(x, x[0]); full(x.shape, x); zeros_like(x, shape=(2, 3, 4, 5))
zeros_like(x, shape=(2, 3, 4)); zeros_like(x, shape=(2, 3, 4, 5), order='A'); zeros_like(x, shape=(2, 3), order='A')
x.copy('K'); x.copy('A'); x.reshape(x.shape[::-1], order='F'); x.reshape(x.shape[::-1], order='A')
x.reshape(x.shape, copy=True); x.reshape(x.shape[::-1], order='F', copy=True); fft.fft(x, axis=A); fft.fft(x, 6, axis=A)
fft.fft(x, 2, axis=A); fft.ifft(x, axis=A); fft.rfft(x, axis=A); fft.rfft(x, 6, axis=A); fft.irfft(x, 6, axis=A)
fft.hfft(x, 6, axis=A); fft.ihfft(x, 6, axis=A); fft.fft2(x); fft.fftn(x); fft.fftn(x, (3, 4, 5, 2), (0, 1, 2, 3))
fft.rfftn(x); fft.rfftn(x, (3, 4, 5, 4), (0, 1, 2, 3)); fft.irfftn(x, (3, 4, 5, 4), (0, 1, 2, 3))
fft.ifft2(x, (4, 4), (0, 2)); fft.fftshift(x); fft.ifftshift(x, A); linalg.norm(x, axis=A); linalg.norm(x, 1, axis=A)
linalg.norm(x, 3, axis=A); linalg.norm(x, inf, axis=A); linalg.norm(x, 0, axis=A); linalg.norm(x, axis=(0, 2))
linalg.norm(x, 1, axis=(0, 2)); linalg.norm(x, 2, axis=(0, 2)); linalg.norm(x, 'nuc', axis=(3, 1))
linalg.norm(x, axis=A, keepdims=True); linalg.vector_norm(x, axis=A); linalg.vector_norm(x, axis=(0, 2))
linalg.vector_norm(x, axis=(1,)); linalg.matrix_norm(x); linalg.matrix_norm(x, ord=2, keepdims=True); linalg.inv(s)
linalg.solve(s, s); linalg.solve(s, s[0, 0, 0]); linalg.solve(s[0, 0], s); linalg.det(s); linalg.slogdet(s)
linalg.cholesky(s); linalg.cholesky(s, upper=True); linalg.qr(x); linalg.qr(x, 'complete'); linalg.qr(x, 'r')
linalg.eigh(s); linalg.eigvalsh(s); linalg.svd(x); linalg.svd(x, False); linalg.svdvals(x)
linalg.svd(s, hermitian=True); linalg.svd(s, compute_uv=False, hermitian=True); linalg.pinv(x)
linalg.pinv(s, hermitian=True); linalg.matrix_rank(x); linalg.cond(s); linalg.cond(s, 1); linalg.matrix_power(s, 0)
linalg.matrix_power(s, 2); linalg.matrix_power(s, 5); linalg.matrix_power(s, -1); linalg.matrix_power(s, -3)
linalg.inv(s[0, 0]); linalg.solve(s[0, 0], s[0, 0]); linalg.cholesky(s[0, 0]); linalg.qr(x[0, 0]); linalg.qr(x[0, 0].T)
linalg.qr(s[0, 0], 'complete'); linalg.qr(x[0, 0], 'r'); linalg.eigh(s[0, 0]); linalg.svd(x[0, 0])
linalg.svd(s[0, 0], hermitian=True); linalg.pinv(x[0, 0]); linalg.lstsq(s[0, 0], s[0, 0])
linalg.matrix_power(s[0, 0], 0); linalg.trace(x); linalg.cross(x[..., :3], x[..., :3])
random.default_rng(1).normal(x, 1); random.default_rng(1).uniform(x, x + 1); random.default_rng(1).permutation(x, A)
random.permutation(x); random.default_rng(1).choice(x, 2, axis=A); random.exponential(x); linalg.eig(s * 1j)
linalg.eigvals(s * 1j); geomspace(1, x + 1, 3, axis=A); x.ravel('k').reshape(2, -1, order='f')
hypot(x, x.tolist()); add(x.tolist(), 1, order='A'); add(x, 1, where=ones(x.shape, bool), out=None); x @ x.mT.tolist()
linalg.solve(s.tolist(), s); sum(ones((0, 4, 3)).T, 2)
"""
CALLS = [call for call in LISTED.strip().replace("\n", "; ").split("; ") if HAS_TRANSFORMS or "fft." not in call]
# NumPy's result of these follows the stride of an axis of extent 1, which its manual calls arbitrary.
LENGTHENS = ("fft.", "zeros_like(x, shape")
VIEWS = ["{}[::-1, :, ::-1]", "{}[:, ::2]", "{}[:, :1]", "{}[:, 0, None]"]
VIEWS += [f"broadcast_to({{}}[{index}], b.shape)" for index in (":, :1", "0", ":1, :1")]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "<"]
NAMES = {module: {name: getattr(module, name) for name in dir(module)} for module in (numpy, tessera)}


def by_numpy(text, scope):
    """It is None if NumPy refuses."""
    with contextlib.suppress(ValueError, IndexError, TypeError):
        return eval(text, scope)


def stored_as(order):
    """Text for a copy of `b` that has its axes in this order in memory."""
    return f"b.transpose({list(order)}).copy().transpose({numpy.argsort(order).tolist()})"


def merges(module, y):
    """The pairs of axes that merge without a copy, and the orders in which ravel makes none."""
    if isinstance(y, tuple | list):
        return [merges(module, item) for item in y]
    if numpy.prod(numpy.shape(y) if module is numpy else y.shape) < 2:
        return None
    found = [order for order in "CF" if module.may_share_memory(y.ravel(order), y)]
    for pair in itertools.permutations([axis for axis in range(y.ndim) if y.shape[axis] > 1], 2):
        plane = y[tuple(slice(None) if axis in pair else 0 for axis in range(y.ndim))]
        with contextlib.suppress(ValueError):
            (plane if pair[0] < pair[1] else plane.T).reshape(-1, copy=False)
            found.append(pair)
    return found


def random_operand(rng, shape):
    text = stored_as(rng.sample(range(len(shape)), len(shape))).replace("b.", f"ones({shape}).", 1)
    return rng.choice([text] * 8 + [f"{text}[::-1]", f"broadcast_to({text}[:1], {shape})"])


def random_path(rng, left):
    steps = ["einsum_path"]
    while left > 1 or len(steps) == 1:
        steps.append(rng.sample(range(left), rng.randint(min(left, 2), min(left, 3))))
        left -= len(steps[-1]) - 1
    return steps


def random_einsum(rng, letters):
    extent = {letter: rng.choice([1, 2, 2, 3, 3, 4, 5] if len(letters) < 9 else [1, 2, 2]) for letter in letters}
    most = 3 if len(letters) < 9 else 7
    terms = [
        rng.choices(letters, k=4) if rng.random() < 0.1 else rng.sample(letters, rng.randint(most // 2, most))
        for _ in range(rng.choice([1, 2, 2, 3, 3, 4, 5, 6]))
    ]
    used = sorted({letter for term in terms for letter in term})
    output = rng.sample(used, min(len(used), rng.randint(2, 4)))
    operands = [random_operand(rng, [extent[letter] for letter in term]) for term in terms]
    optimize = rng.choice([False, True, True, "optimal", ("greedy", 20), random_path(rng, len(terms))])
    return f"einsum('{','.join(map(''.join, terms))}->{''.join(output)}', {', '.join(operands)}, {optimize=})"


@unittest.skipIf(numpy.lib.NumpyVersion(numpy.__version__) < "2.4.0", "it needs NumPy 2.4")
class Orders(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore")
        self.compared = 0

    def compare(self, text, scopes=NAMES, what=""):
        wanted = by_numpy(text, scopes[numpy])
        if wanted is None:
            return
        with self.subTest(f"{text} {what}"):
            self.assertEqual(merges(tessera, eval(text, scopes[tessera])), merges(numpy, wanted))
        self.compared += 1

    def scopes(self, maker, shape):
        rng = numpy.random.default_rng(0)
        x, s = 5 * rng.random(shape), rng.random((*shape[:3], shape[2]))
        given = {"x": x, "s": s @ s.mT + 5 * numpy.eye(shape[2])}
        return {
            module: names | {name: eval(maker, names | {"b": module.array(b)}) for name, b in given.items()}
            for module, names in NAMES.items()
        }

    def test_functions(self):
        makers = [stored_as(order) for order in itertools.permutations(range(4))]
        makers += [view.format(makers[i]) for view in VIEWS for i in (0, 6, 13, 23)]
        for maker in makers if IS_FULL else makers[::4] + makers[-5::4]:
            scopes = self.scopes(maker, (3, 4, 5, 6))
            for call in CALLS:
                if 1 in scopes[numpy]["x"].shape and call.startswith(LENGTHENS):
                    continue
                for axis in range(4 if "A" in call else 1):
                    self.compare(call, {module: scopes[module] | {"A": axis} for module in scopes}, f"{maker} {axis}")
        self.assertGreater(self.compared, 9000)

    def test_einsums(self):
        rng = random.Random(5)
        for i in range(6000 if IS_FULL else 600):
            self.compare(random_einsum(rng, "abcdeABC"[: rng.randint(3, 8)] if i % 20 else "abcdefghijklmnopqrstu"))
        self.assertGreater(self.compared, 550)

    def test_operators_reuse_large_temporaries(self):
        pairs = ["-F, C", "C, -F", "-C, -F", "-F, -C", "F, C", "(-C).T, C", "(-F)[...], C", "-F, C[0]", "-F, int8(C)"]
        pairs += [
            "int32(F), C",
            "-F, H",
            "squeeze(-F), C",
            "flip(-F, ()), C",
            "rot90(-F, 0), C",
            "made(F), C",
            "C[:, arange(len(C))], C",
            "einsum('ij,jk', C, C, optimize=True), C",
        ]
        for side, dtype in itertools.product((181, 182), (float, int)):
            scopes = {}
            for module, names in NAMES.items():
                square = module.ones((side, side), dtype)
                scopes[module] = names | {
                    "H": numpy.ones((side, side), dtype),
                    "C": square,
                    "F": square.copy().T,
                    "made": lambda a: a * 2,
                }
            for pair, operator in itertools.product(pairs, OPERATORS):
                self.compare(f" {operator} ".join(f"({part})" for part in pair.rsplit(", ", 1)), scopes)
        self.assertGreater(self.compared, 500)

    def test_only_new_arrays_are_temporaries(self):
        for order in ((0, 1, 2, 3), (3, 2, 1, 0)):
            scopes = self.scopes(stored_as(order), (14, 14, 14, 14))
            scopes = {module: scopes[module] | {"A": 1} for module in scopes}
            for call in CALLS:
                y = by_numpy(call, scopes[numpy])
                if isinstance(y, numpy.ndarray) and y.nbytes >= 2**18:
                    other = "F" if y.flags.c_contiguous else "C"
                    self.compare(f"({call}) + zeros({y.shape}, '{y.dtype}', '{other}')", scopes, str(order))
        self.assertGreater(self.compared, 200)

    def test_large_blocks(self):
        for side, order in itertools.product((362, 363), "CF"):
            self.compare(
                f"block([[ones(({side}, {side}), order='{order}'), ones(({side}, {side * 2}), order='F')[:, ::2]]])"
            )
            self.compare(f"block([[ones(({side}, {side}), order='{order}')] * 2])")
        self.assertEqual(self.compared, 8)


if __name__ == "__main__":
    unittest.main()
