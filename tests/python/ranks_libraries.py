"""Other libraries compute on Tessera's arrays what they do on NumPy's, and gather nothing large."""

import importlib
import os
import warnings

import numpy
import tessera
from checks import RankTest, main
from support import needs_transforms

os.environ["SCIPY_ARRAY_API"] = "1"
RANDOM = numpy.random.default_rng(0)
LABELS = RANDOM.integers(0, 3, 6000)
SAMPLES = RANDOM.normal(size=(6000, 6)) * numpy.arange(1, 7) + numpy.outer(LABELS, [4, 0, 0, 0, 0, 0])
INPUTS = {
    "X": SAMPLES,
    "c": LABELS,
    "y": SAMPLES @ numpy.arange(6.0) + RANDOM.normal(size=6000),
    "a": RANDOM.normal(size=30000),
    "b": RANDOM.normal(size=30000),
    "p": RANDOM.uniform(0.05, 0.95, 30000),
    "M": RANDOM.normal(size=(180, 200)),
    "W": RANDOM.normal(size=(200, 150)),
}
MOST_GATHERED = 8192

SCIPY = """
stats.describe(M)[1:], stats.zscore(M, axis=1), stats.moment(a, 3), stats.gmean(p), stats.entropy(p), stats.circmean(p)
stats.ttest_ind(a, b), stats.pearsonr(a, b), stats.f_oneway(a, b), stats.normaltest(a), stats.chisquare(p)
stats.quantile(a, 0.3), stats.rankdata(a), stats.mode(c), stats.tvar(a, (-1, 1)), stats.mannwhitneyu(a, b)
special.logsumexp(M, axis=0), special.softmax(M, axis=1), special.erf(a), special.sinc(p)
special.gammaln(p), special.xlogy(2, p), special.betainc(W[:, 0] ** 2, 1.5, p[:9000].reshape(-1, 1)[:180])
special.fresnel(M.T), special.jv(1, a)
integrate.trapezoid(M, axis=0), integrate.cumulative_trapezoid(a), integrate.cumulative_simpson(a)
"""
SCIPY_TRANSFORMS = """
fft.fft(a), fft.irfft(a), fft.rfft2(M), fft.ifftn(M, norm="ortho"), fft.fftshift(M)
signal.fftconvolve(a, b[:9]), signal.oaconvolve(a, b[:9]), signal.hilbert(a), signal.resample(a, 10000)
"""
SKLEARN = """
decomposition.PCA(3, svd_solver="full").fit_transform(X), decomposition.PCA(3).fit(X).score(X)
linear_model.Ridge(solver="svd").fit(X, y).predict(X), linear_model.RidgeCV().fit(X, y).coef_
linear_model.LogisticRegression(max_iter=5).fit(X, c).predict_proba(X)
preprocessing.StandardScaler().fit_transform(X), preprocessing.MinMaxScaler().fit_transform(X)
discriminant_analysis.LinearDiscriminantAnalysis().fit(X, c).predict_proba(X), naive_bayes.GaussianNB().fit(X, c).theta_
mixture.GaussianMixture(3, init_params="random_from_data", random_state=0, max_iter=3).fit(X).predict_proba(X)
"""
XARRAY = """
(A - A.mean("t")) / A.std("t"), A.where(A > 0).mean("x"), A.median("t"), A.idxmax("x"), A.weighted(abs(A)).mean("t")
A.sel(x=slice(3, 40)).isel(t=[1, 5, 7]), A.shift(t=2), A.reindex(t=[0, 3, 999]), A + A[5:], numpy.exp(A).cumsum("t")
A.groupby(A.t % 3).mean(), A.coarsen(t=4).mean(), A.rolling(t=3).mean(), A.differentiate("x"), A.dot(A, dim="t")
"""
OPT_EINSUM = """
opt_einsum.contract("ij,jk,lk->il", M, W, W), opt_einsum.contract_expression("ij,jk->ki", M.shape, W.shape)(M, W)
"""


def arrays_in(result):
    if isinstance(result, tuple):
        return [array for item in result for array in arrays_in(item)]
    return [result.data if hasattr(result, "dims") else result]


class Libraries(RankTest):
    def load(self, *names):
        if os.environ["TESSERA_DEVICE"] != "native" and not os.environ.get("TESSERA_TEST_FULL"):
            self.skipTest("a device would compile hundreds of kernels; set TESSERA_TEST_FULL")
        try:
            return {name.rpartition(".")[2]: importlib.import_module(name) for name in names}
        except ImportError as error:
            self.skipTest(str(error))

    def assert_lines(self, lines, names, prepare=""):
        for line in lines.strip().splitlines():
            results, before = [], self.count("bytes_gathered")
            for module in (numpy, tessera):
                scope = {"numpy": numpy, **names, **{name: module.array(value) for name, value in INPUTS.items()}}
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    exec(prepare, scope)
                    results.append(arrays_in(eval(line, scope)))
            self.assertLess(self.count("bytes_gathered") - before, MOST_GATHERED, line)
            for want, got in zip(*results, strict=True):
                numpy.testing.assert_allclose(numpy.asarray(got), want, rtol=1e-9, atol=1e-9, err_msg=line)

    def load_scipy(self):
        modules = self.load("scipy", *(f"scipy.{name}" for name in ["stats", "special", "fft", "signal", "integrate"]))
        if numpy.lib.NumpyVersion(modules["scipy"].__version__) < "1.17.0":
            self.skipTest("older SciPy has less of the Array API")
        return modules

    def test_scipy(self):
        self.assert_lines(SCIPY, self.load_scipy())

    @needs_transforms
    def test_scipys_transforms(self):
        self.assert_lines(SCIPY_TRANSFORMS, self.load_scipy())

    def test_scikit_learn(self):
        names = ["decomposition", "linear_model", "preprocessing", "discriminant_analysis", "naive_bayes", "mixture"]
        modules = self.load("sklearn", *(f"sklearn.{name}" for name in names))
        if numpy.lib.NumpyVersion(modules["sklearn"].__version__) < "1.9.0":
            self.skipTest("older scikit-learn has less of the Array API")
        with modules["sklearn"].config_context(array_api_dispatch=True):
            self.assert_lines(SKLEARN, modules)

    def test_xarray(self):
        prepare = "A = xarray.DataArray(M, coords={'t': numpy.arange(180), 'x': numpy.arange(200) / 2})"
        self.assert_lines(XARRAY, self.load("xarray"), prepare)

    def test_opt_einsum(self):
        self.assert_lines(OPT_EINSUM, self.load("opt_einsum"))


if __name__ == "__main__":
    main()
