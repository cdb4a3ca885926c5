"""NumPy's simple functions, which are formulas over the graph's operations, against NumPy 2."""

import math
import os
import re
import unittest

import numpy as np
from programs import BAD_DTYPE, ProgramTest, require_numpy
from support import DTYPES, require_device
from test_numpy import INPUTS as BASIC_INPUTS
from test_numpy import expressions, quarters, statements

IS_NATIVE = os.environ["TESSERA_DEVICE"] == "native"
IS_FULL = bool(os.environ.get("TESSERA_TEST_FULL"))
RANDOM = np.random.default_rng(9)
INPUTS = {
    **BASIC_INPUTS,
    "g": np.where(RANDOM.random((6, 5)) < 0.3, np.nan, quarters(6, 5)) * [1, 1, np.nan, 1, 1],
    "p": RANDOM.uniform(0.1, 0.9, (6, 6)),
    "u": quarters(7, 3),
    "x": np.cumsum(RANDOM.uniform(0.5, 1, 11)),
    "long": quarters(400),
}
UNARY = """positive negative absolute fabs reciprocal cbrt exp2 log2 log10 sinh cosh arcsin arccos arctan arcsinh
arccosh arctanh asin acos atan asinh acosh atanh trunc fix isinf signbit conjugate bitwise_invert logical_not deg2rad
rad2deg spacing round angle nan_to_num isreal iscomplex count_nonzero""".split()  # noqa: SIM905
BINARY = """true_divide mod fmod atan2 hypot logaddexp logaddexp2 copysign nextafter fmax fmin heaviside logical_and
logical_or logical_xor isclose bitwise_left_shift""".split()  # noqa: SIM905
NAN_FOLDS = ["nansum", "nanprod", "nanmax", "nanmin", "nanmean", "nanvar", "nanstd"]
NO_LOOP = ("ufunc '\\w+' (not supported|did not contain)", "does not take|must be an integer")

VIEWS = """
swapaxes(t, 0, -1); t.swapaxes(1, 2); t.mT; matrix_transpose(a); permute_dims(t, (1, 2, 0)); moveaxis(t, 0, -1)
moveaxis(t, (0, 1), (2, 0)); expand_dims(a, 1); expand_dims(a, (0, -1)); expand_dims(3, 0); squeeze(t[:1, :, None])
t[:1, :, None].squeeze(2); flip(t); flip(t, (0, 2)); flip(e); flipud(a); fliplr(t); rot90(t); rot90(a, -2)
rot90(t, 3, (2, 1)); atleast_1d(s); atleast_2d(v); atleast_3d(v); atleast_3d(a); atleast_3d(2); atleast_2d(w, a)[0]
broadcast_arrays(w, a)[0]; broadcast_shapes((3, 1), 4, (2, 1, 1)); diagonal(a); t.diagonal(1, 1, 2); diagonal(a, -9)
unstack(t, axis=1)[2]; unstack(v)[3]; split(a, 3)[1]; split(t, [1, 4, 2], axis=2)[1]; split(v, array([3, 20]))[2]
array_split(v, 4)[2]; array_split(v, 20)[15]; hsplit(a, 2)[1]; hsplit(w, 3)[1]; vsplit(a, [2])[1]; dsplit(t, 5)[4]
shape([[1, 2]]); ndim(3); size(t, -1); size(t); t.nbytes
rollaxis(t, 2); rollaxis(t, 0, 3); rollaxis(t, -1, -2); t.view(); w.view(w.dtype); shares_memory(a, a.reshape(-1)[3:])
shares_memory(v[::4], v[1::3]); shares_memory(v[:4:3], v[1:6:2]); shares_memory(v[:7:3], v[5::-2][:1])
shares_memory(v[:5:4], v[1:4:3]); shares_memory(v[0:9:4], v[1:4]); shares_memory(a[0], a.T[1]); shares_memory(a, 1)
shares_memory(z.real, z); may_share_memory(a, a.copy()); may_share_memory(v[:5], v[3:]); a == None; None != s
np.lib.stride_tricks.sliding_window_view(t, (2, 1, 3)); np.lib.stride_tricks.sliding_window_view(v, (3, 2), (0, -1))
"""
JOINS = """
concat((a, n), axis=1); vstack([w, a]); hstack([a, n]); hstack((v, 1, k)); dstack([a, b]); dstack([w, w])
column_stack([w, a]); hstack([w, w], dtype=float64); block([[a, w[:, None]], [w, 1]]); block([v, 2])
block([[[1]], [[2]]]); append(a, 1); append(a, n, 0); tile(a, 2); tile(v, (2, 3)); tile(t, (2, 1)); tile(a, (0, 2))
tile(s, 3); tile(e, 2); tile(a, 1); tile(a.T[::-1], (3, 2)); repeat(a, 2); a.repeat(3, axis=0); repeat(t, 2, -1)
repeat(s, 2); repeat(v, 0); repeat(2.5, 3); resize(v, (3, 9)); resize(a, 4); delete(a, -2, 1); delete(a, 7)
insert(v, [3, -1, 3, 0], [1, 2, 3, 4]); insert(a, [1], w[:, None][:1], 1); insert(a, slice(1, 4), 7, 0)
insert(v, v > 0, 0); insert(v, [], 1); insert(t, (2, 0), [[5], [6]], 1)
t.transpose(1, 2, 0)[::-1].ravel('K'); a.T.flatten('K')
insert(a, 2, 9, 1); insert(v, -1, [1, 2]); insert(a, 6, w, axis=0); insert(a, 1, w, 1); a.ravel(); ravel(t.T)
b.flatten(); t.flatten('F'); ravel(b, 'A'); ravel(3); e.ravel(); r_[v, 1, 2:5]; r_[w, 0.5]; r_[0:1:5j]; c_[w, a]
"""
CREATION = """
empty((2, 3), int8).shape; empty_like(w).dtype.itemsize; ndarray(4, dtype=float32).size; full_like(n, 2.7)
full_like(a, w); ones_like(a, shape=(2,), dtype=bool); zeros((2, 3), order='F'); zeros(2, device=None); asarray([1, 2])
asarray(n, float32); array(v, ndmin=3); ascontiguousarray(b); asfortranarray(a); ascontiguousarray(2); identity(3, int8)
tri(3, 4, -1); tri(2, dtype=bool); meshgrid(v, w)[0]; meshgrid(v, w, k)[1]; meshgrid(v, w, indexing='ij')[1]
meshgrid(v, w, sparse=True)[0]; meshgrid(v)[0]; indices((2, 3)); indices((2, 3), float32, True)[1]; mgrid[0:3, 1:9:3]
mgrid[:5]; mgrid[0:1:5j, :2]; mgrid[-1:1:0.3, 2:0:-1]; mgrid[0:1:4j]; ogrid[:3, :4][0]; ogrid[0:1:3j, :4][1]
linspace(0, 1, 5, retstep=True)[1]; logspace(0, 2, 4); logspace(0, 3, 3, False, 2); geomspace(1, 1000, 4)
geomspace(abs(v) + 1, [[2], [3]], 4, axis=1); logspace(0, 2, 3, base=[2, 3], axis=-1); logspace([0, 1], 2, 3, axis=1)
add(1, v[0], where=v == v); divmod(v, 2, where=ones((2, 1), bool))[1]; nanquantile(zeros((0, 3)), [0.2, 0.3], 1)
geomspace(-2, -50, 5, False); geomspace(1j, 8j, 4); unravel_index(argmax(t), t.shape); unravel_index(k, (16, 16), 'F')
unravel_index(7, (3, 4)); ravel_multi_index((k // 16, k % 16), (16, 16)); ravel_multi_index((n, n.T), (4, 5), 'wrap')
ravel_multi_index((n, 2), (4, 5), 'clip', 'F'); np.e + euler_gamma
"""
MATRICES = """
triu(a); tril(t, -1); triu(w, 2); tril(m, 1); triu(z, 99); triu(e); diag(v); diag(k, 2); diag(m[0], -1); diag(a, 1)
diagflat(u[:2]); trace(a); t.trace(1, 1, 2); trace(n, dtype=float32); diag_indices(3); vander(w)
vander(k[:3] % 4, 5, True); outer(a, w); outer(2, v); inner(a, w); inner(v, v); inner(t, t[0]); inner(2, w)
vecdot(z, z[0]); vecdot(a, n, axis=0); vecdot(m, m); matvec(t, t[0, 0]); vecmat(z, z); kron(a, u); kron(w, t)
kron(2, k); cross(u, u[::-1]); cross(u.T, u[0], axis=0); cross(u[0], [1, 2, 3]); cross(u, u.T, axisb=0, axisc=0)
tril_indices_from(t[0], 1); triu_indices_from(a); diag_indices_from(a); np.linalg.multi_dot([w, a, b, u[:6]])
np.linalg.multi_dot((u.T[:, :6], a, w)); np.linalg.multi_dot([w, a, w]); np.linalg.multi_dot([a, w])
"""
STATISTICS = """
sum(a, where=m); prod(a, 0, where=m[0]); a.max(1, where=m, initial=-9); min(n, where=m, initial=99); mean(a, 0, where=m)
var(a, where=m, ddof=1); std(z, 1, where=m, keepdims=True); any(m, 0, where=m.T); all(m, where=m); std(a, correction=1)
amax(a, 0); amin(v); nansum(g, where=g > 0); nanmax(g, 0, initial=1); nanvar(g, 1, ddof=3); nanargmax(g)
nanargmin(g, 1, keepdims=True); nanargmax(n, 0); ptp(a); ptp(n, 0, keepdims=True); count_nonzero(n, (0, 1)); average(n)
average(a, 0, p); average(n, 1, p[0], keepdims=True); average(t, (2, 0), 1 + abs(t[:, 0].T))
average(a, 0, returned=True); average(w, weights=k[:6], returned=True); cov(p); cov(u, rowvar=False); cov(v); cov(v, x)
cov(z, bias=True); cov(p, ddof=2, fweights=k[:6]); cov(p, aweights=p[0], fweights=k[:6]); corrcoef(p); corrcoef(v, x)
corrcoef(z); add.reduce(a); np.multiply.reduce(t, (0, 2)); maximum.reduce(a, None)
minimum.reduce(n, 1, keepdims=True, initial=-3); fmax.reduce(g); logical_and.reduce(n); logical_or.reduce(m, 1)
logical_xor.reduce(n, None); bitwise_and.reduce(k); bitwise_or.reduce(n, 1, where=m); bitwise_xor.reduce(n[:0])
hypot.reduce(v); logaddexp.reduce(t, 2); gcd.reduce(6 * n, initial=4); subtract.reduce(a, 1); divide.reduce(k + 1.0)
add.reduce(k, dtype=uint8); add.outer(v, a); less.outer(w, 1); np.logical_and.outer(n[0], v)
subtract.outer([1, 2], [3]); add.outer(w, w, out=ones((6, 6)), where=m); subtract.reduce(3.0); hypot.reduce(s, -1)
subtract.reduce(a, (), initial=2); subtract.reduce(a, 1, where=m[0], initial=1); divide.reduce(a[:0], initial=2)
subtract.reduce(zeros((2000, 0))); subtract.reduce(int8(n) * 20, out=zeros(6)); equal.reduce(m)
not_equal.accumulate(m, out=zeros(m.shape, int)); np.max(v, where=True); subtract.reduce(v, where=True)
"""
CALCULUS = """
diff(a); diff(t, 2, 1); diff(m, axis=0); diff(k); diff(v, 0); diff(v, 30); diff(a, prepend=0, append=w[:, None])
diff(long, 300)[:0]; gradient(v); gradient(n); gradient(a, 0.5, axis=1); gradient(t, 2, 3, axis=(0, 2))
gradient(w, edge_order=2); gradient(v, x); gradient(a, x[:6], axis=0, edge_order=2); gradient(z[:2], axis=0)
gradient(g[0], arange(5)); trapezoid(v); trapezoid(a, dx=0.5, axis=0); trapezoid(a, w, axis=0); trapezoid(t, t[0] ** 2)
trapezoid(v[:1]); polyval(v[:4], a); polyval([1, 2, 3], 2); polyval(k[:3], w); polyval(v[:0], v); convolve(v, w)
convolve(w[:4], v, 'same'); convolve(v, w[:3], 'same'); convolve(v, w, 'valid'); convolve(k, k); convolve(v, 2)
convolve(m[0], m[1]); convolve(v, [inf, 1, nan]); convolve(long, long[:190], 'valid'); correlate(v, v)
correlate(z[0], z[1, :4], 'full'); correlate(z[0, :4], z[1], 'same'); correlate(z[0, :3], z[1], 'full')
correlate(v, w, 'same'); correlate(w, v); unwrap(3 * v); unwrap(n, axis=0, period=4.0); unwrap(4 * w, 5); unwrap(v[:1])
polyfit(x, v, 2); polyfit(arange(6), a, 1, w=p[0]); polyfit(x[:6], z[0], 0)
"""
ELEMENTWISE = """
round(a * 1.37, 1); around(n * 17, -1); (z / 3).round(2); round(array([complex128(inf), 1.26]), 1); round(w / 7, 2)
angle(z, deg=True); sinc(p); sinc(0); nan_to_num(x_float32, nan=1, posinf=2, neginf=-2); nan_to_num(1 / (z - z))
isposinf(x_float16); isneginf(n); isclose(a, b, 0.5, 0.25); isclose(g, g, equal_nan=True); isclose(1, 1 + 1e-9)
allclose(a, a + 1e-12); allclose(a, b); array_equal(g, g); array_equal(g, g, True); array_equal(a, w)
array_equiv(w, tile(w, (2, 1))); array_equiv(v, w); select([a > 1, a < -1], [n, w], 7); select([m], [1])
float_power(n, 2); np.divmod(a, 0.75); np.divmod(n, 4); modf(x_float32); frexp(x_float64); frexp(x_float16)
frexp(p * 1e-310); ldexp(w, n); gcd(n, 6); lcm(n, n.T); np.pow(p, a); add(k, k, dtype=int16); less(a, 0.1, dtype=bool)
sqrt(k, dtype=float64); abs(z, dtype=float64); add(a, 1, dtype=int8, casting='unsafe')
"""
OTHERS = """
interp(a, x - 4, v); interp(x, x, v); interp(a, x - 4, v, -9, 9); interp(2.5, [1, 2, 3], [3, 2, 0])
interp(g, x[:6] - 2, z[0]); interp(v, [1], [5], right=7); interp(n, x, v, period=-3)
interp([0.5, 1.5, 2.5], arange(4), [inf, inf, 1, -inf]); interp(e, x, v); triu_indices(4, 1); tril_indices(3, -1, 5)
delete(a, [0, -1], 1); delete(v, slice(0, 9, 2)); delete(w, m[0]); delete(w, (0, 1)); repeat(v, [2])
repeat(a, arange(6), 1); pad(v, 2, 'median', stat_length=3); linspace(w, 3, 4)
linspace(n[0], [[1], [9]], 3, False, axis=-1); linspace(0, k, 5, dtype=int16); linspace(v, 2, 1)
linspace(v, z[:, :1], 3, retstep=True)[1]; logspace(w, 1, 3); ldexp(3, n); ldexp(3, 2); hypot.reduce(w, ())
reshape(t, (5, -1), order='F'); b.reshape(4, 9, order='A'); reshape(a, -1, copy=True); a.reshape((1, 36), copy=False)
a[slice(1, None, 2), slice(3)]; t[s_[1:, ::2]]; hanning(7); hamming(4); blackman(6) + 1; bartlett(5); hanning(1)
hamming(0); pad(a, [arange(2), array([3, 0])], constant_values=(w[:2], w[2:4]))
"""
TYPES = """
finfo(float32).eps; finfo(z.dtype).max; finfo(float16).min; finfo(float).smallest_normal; finfo(complex64).bits
finfo(half).smallest_subnormal; finfo(double).resolution; finfo(single).epsneg; finfo(w.dtype).nmant; iinfo(uint64).max
iinfo(n.dtype).min; iinfo(int8).bits; ones(1, finfo(csingle).dtype); ones(1, result_type(k, int8, 1))
ones(1, result_type(w, 1j)); ones(1, promote_types(int64, float16)); ones(1, dtype('int16')); can_cast(int8, uint8)
can_cast(k, float16); can_cast(float64, float32, 'same_kind'); isdtype(int8, 'integral')
isdtype(float32, ('bool', float32)); issubdtype(w.dtype, floating); issubdtype(bool_, number); iscomplexobj(z)
isrealobj(1j); isscalar(s); isscalar(v[0]); s.item(); w[:1].item() * w; t.item(-7); t.item(1, 2, 3); t.item((0, 1, 2))
m.item(3); a.tolist(); z[0].tolist(); e.tolist(); a.astype(int8, copy=False)
"""
WRITES = """
r = empty_like(a); r0 = add(a, b, out=r); r0 += 1
r = a.copy(); multiply(r, r, r); logical_not(m, m); r0 = m
r = a.copy(); divide(1, n, out=r, where=n != 0)
r = zeros((2, 6), float32); sqrt(p[0], out=(r,)); add(1, 2, out=r[0, :2], where=[True, False])
r = zeros(6, int8); add(v[:6], 1, out=r, casting='unsafe')
r = zeros(6); sum(n, 0, out=r); r0 = zeros(6, int64); argmax(a, 1, r0); r1 = zeros(()); mean(w, out=r1)
r = zeros((6, 6)); matmul(a, b, out=r); dot(a, b, r); clip(r, -1, 1, out=r)
|r0 = zeros(12); concatenate([w, w], out=r0)
r0 = zeros(11); r1 = zeros(11); np.divmod(v, 2, out=(r0, r1))
r0 = a.copy(); r1 = np.lib.stride_tricks.sliding_window_view(r0.T[1:], 3, 1); r2 = r1.reshape(-1); r3 = r1.sum(-1)
|r0[2] = 9; r2[0] = 1
r0 = z.copy(); r1 = np.lib.stride_tricks.sliding_window_view(r0, 2, 0); r0.real[1] = 5
r = v.copy(); subtract(r[1:], r[:-1], out=r[1:])
r = zeros((6, 6))
|for i in range(6): add(a[i], r[i - 1], out=r[i])
r = v.copy()
|for i in range(1, 11): r[:i] += 0.5 * flip(r[:i])
r = a.copy(); copyto(r, w, where=m); r[0].fill(3); fill_diagonal(r, [1, 2])
|r0 = zeros((2, 2, 2)); fill_diagonal(r0, 1)
r = a.copy(); reshape(r, (1, 36), copy=True)[0] = 1; reshape(r[0], (6, 1), copy=True)[1] = 2
r = g.copy(); nan_to_num(r, copy=False)
r = t.copy(); flip(r, 1)[0, 0] = 1; moveaxis(r, 0, 2)[1] = 2; split(r, 3)[2][0, 3] = 3
|expand_dims(r, 0)[0, 0, 0, 0] = 4
r = v.copy(); asarray(r)[0] = 9; array(r)[1] = 9; r.flatten()[2] = 9; r[::2].ravel()[2] = 9
|r.ravel()[3] = 9; tile(r, 1)[5] = 9
r = v.copy(); r0, r1 = meshgrid(r, r); r0[0] = 1; r2 = pad(r, 0, 'edge'); r2[0] = 5
|r3 = add.reduce(r[None]); r3[1] = 5
r = b.copy('C'); ascontiguousarray(r)[0] = 1; asfortranarray(r)[1] = 2; r.astype(float64, copy=False)[2] = 3
"""


def padding_programs():
    modes = ["'edge'", "'wrap'", "'reflect'", "'symmetric'", "'maximum'", "'minimum', stat_length=2"]
    modes += ["'reflect', reflect_type='odd'", "'symmetric', reflect_type='odd'", "'mean', stat_length=(1, 2)"]
    modes += ["'linear_ramp', end_values=(4, -8)", "'constant', constant_values=array([1, 2])"]
    operands = ["a, 2", "n[:3, :1], ((8, 1), (0, 4))", "v[:2], array([1, 16])"]
    return [f"r = pad({operand}, {mode})" for mode in modes for operand in operands]


class Functions(ProgramTest):
    def test_forms(self):
        """A device compiles each kernel, so it takes a sample."""
        groups = [VIEWS, JOINS, CREATION, MATRICES, STATISTICS, CALCULUS, ELEMENTWISE, OTHERS, TYPES]
        programs = [program for group in groups for program in expressions(group)]
        programs += statements(WRITES) + padding_programs()
        if not IS_NATIVE:
            self.assert_as_numpy(programs[:: 7 if IS_FULL else 61], INPUTS, ranks=2)
            return
        for ranks in (1, 3, 7) if IS_FULL else (3,):
            self.assert_as_numpy(programs, INPUTS, ranks)

    @unittest.skipUnless(IS_NATIVE, "a device would compile a thousand kernels")
    def test_every_dtype(self):
        programs = [f"r = {name}(x_{dtype})" for name in UNARY for dtype in DTYPES]
        # The inverse of an integer 0 has no defined value.
        programs = [p.replace("reciprocal(x", "reciprocal(1 | x") if "int" in p or "bool" in p else p for p in programs]
        pairs = [(dtype, dtype) for dtype in DTYPES] + [("int8", "float16"), ("uint16", "int8"), ("bool", "float32")]
        programs += [f"r = {name}(x_{p}[:, None], x_{q})" for name in BINARY for p, q in pairs]
        programs += [f"r = {name}(y_{dtype}, 1)" for name in BINARY for dtype in DTYPES]
        programs += [f"r = {name}(y_{dtype}, axis=0)" for name in NAN_FOLDS for dtype in DTYPES]
        programs += [f"r = {name}(g.astype({dtype}), 0)" for name in NAN_FOLDS for dtype in DTYPES[-5:]]
        forms = [
            "diff(Y)",
            "triu(Y)",
            "outer(Y, Y)",
            "vecdot(Y, Y)",
            "convolve(Y[0], Y[1])",
            "average(Y)",
            "trapezoid(Y)",
        ]
        programs += ["r = " + form.replace("Y", f"y_{dtype}") for form in forms for dtype in DTYPES]
        self.assert_as_numpy(programs, INPUTS, ranks=1, refusals=[BAD_DTYPE, NO_LOOP])

    def test_error_functions(self):
        (got,) = self.run_programs(["r = erf(v); r0 = np.erfc(v)"], INPUTS)
        np.testing.assert_allclose(got.values["r"], [math.erf(x) for x in INPUTS["v"]], rtol=1e-14)
        np.testing.assert_allclose(got.values["r0"], [math.erfc(x) for x in INPUTS["v"]], rtol=1e-14)

    @unittest.skipUnless(IS_NATIVE, "no device takes part")
    def test_refusals(self):
        words = {
            "add(a, b, out=n)": "cannot cast the dtype float64 to int64",
            "add(a, b, out=w)": "but out has the shape (6,)",
            "sum(a, 0, out=b)": "but out has the shape (6, 6)",
            "add(a, b, out=3)": "out must be a tensor",
            "add(a, b, out=b, where=n)": "where must have the dtype bool",
            "max(a, where=m)": "'initial'",
            "nanargmax(g, 0)": "all elements are NaN",
            "average(v, weights=0 * v)": "sum to 0",
            "average(a, 0, v)": "the weights have the shape (11,)",
            "sin.reduce(a)": "sin has one operand",
            "sum.reduce(a)": "has no attribute 'reduce'",
            "a.outer(a)": "has no attribute 'outer'",
            "subtract.reduce(a, None)": "the order matters",
            "subtract.reduce(a[:0])": "needs 'initial'",
            "subtract.reduce(a, where=m)": "needs 'initial'",
            "equal.reduce(n)": "does not take the dtype int64",
            "less.accumulate(a)": "does not take the dtype float64",
            "squeeze(a, 0)": "does not have extent 1",
            "moveaxis(t, (0, 1), 2)": "do not match",
            "expand_dims(a, (0, 0))": "axis",
            "split(v, 2)": "use array_split",
            "v.mT": "at least 2 axes",
            "diagonal(a)[0] = 1": "read-only",
            "repeat(v, -1)": "cannot be negative",
            "tile(a, (2**40, 2**40))": "shape",
            "block([[1, 2], 3])": "equally deep",
            "pad(e, 1, 'edge')": "axis 0 is empty",
            "pad(a, -1, 'wrap')": "negative",
            "pad(a, 1, 'around')": "mode must be 'constant', ",
            "pad(a, 1, 'edge', constant_values=1)": "does not take the argument 'constant_values'",
            "asarray([1], copy=False)": "cannot be avoided",
            "unravel_index(k, (2, 2))": "out of bounds",
            "reshape(a.T, -1, copy=False)": "cannot be avoided",
            "v.item()": "is not one element",
            "v.item(11)": "index 11 is out of",
            "finfo(int8)": "use iinfo",
            "iinfo(int8).eps": "has no attribute 'eps'",
            "gradient(v[:1])": "needs at least 2",
            "gradient(v, w)": "coordinates do not match",
            "convolve(v, v[:0])": "cannot be empty",
            "cross(a, a)": "3 components",
            "vecdot(v, w)": "cannot contract",
            "polyfit(x, v, -1)": "cannot be negative",
            "np.lib.stride_tricks.sliding_window_view(v, 12)": "from 1 to 11",
            "np.lib.stride_tricks.sliding_window_view(v, 1)[0] = 1": "read-only",
            "rollaxis(t, 0, 4)": "axis 4",
            "diag_indices_from(t)": "must all be equal",
            "np.linalg.multi_dot([a, u, a])": "cannot contract",
            "geomspace(1, [2, 0])": "cannot include 0",
            "geomspace(0, 1)": "cannot include 0",
        }
        self.assert_refused_as_by_numpy(words, INPUTS)

    @unittest.skipUnless(IS_NATIVE, "no device takes part")
    def test_a_hint_has_the_same_meaning(self):
        modules = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft, "np.random": np.random, "ones(2)": np.ndarray}
        wanted = {
            f"{prefix}.{name}": None for prefix, names in modules.items() for name in dir(names) if name[0] != "_"
        }
        wanted |= dict.fromkeys(
            ["sech", "cot", "logit", "gamma", "erfi", "expit", "bfloat16", "float8", "np.fft.ihfft2"]
        )
        wanted |= {"np.row_stack": "vstack", "np.trapz": "trapezoid", "ln": "log", "np.NaN": "nan"}
        wanted |= {"zeroslike": "zeros_like", "np.cumsmu": "cumsum", "np.arrange": "arange", "rfftn": "fft.rfftn"}
        wanted |= {"np.str_": "str", "np.fft": "fft.fft"}
        for name, outcome in zip(wanted, self.run_programs(list(wanted), ranks=1), strict=True):
            hint = re.search("did you mean '(.*)'", outcome.error)
            if outcome.error:
                with self.subTest(name):
                    self.assertEqual(hint and hint[1], wanted[name])


if __name__ == "__main__":
    require_numpy()
    require_device()
    unittest.main()
