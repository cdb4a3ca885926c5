"""The draws that Python adds to the function table's."""

import numpy
import tessera as np
from checks import RankTest, main

PARAMETERS = {
    "beta": (2, 5), "binomial": (40, 0.3), "chisquare": (3,), "gamma": (0.5, 2), "geometric": (0.2,), "pareto": (3,),
    "poisson": (30,), "rayleigh": (2,), "standard_cauchy": (), "standard_t": (4,), "triangular": (0, 1, 4),
    "vonmises": (0, 2), "weibull": (1.5,),
}  # fmt: skip


class Draws(RankTest):
    def test_distributions_are_numpys(self):
        ours, theirs, count = np.random.default_rng(1), numpy.random.default_rng(1), 10000
        for name, parameters in PARAMETERS.items():
            got, want = (numpy.sort(numpy.asarray(getattr(g, name)(*parameters, count))) for g in (ours, theirs))
            self.assertEqual(got.dtype, want.dtype, name)
            distance = abs(got.searchsorted(want) - want.searchsorted(want)).max() / count
            self.assertLess(distance, 0.03, name)
            self.assertIs(type(getattr(np.random, name)(*parameters)), type(getattr(theirs, name)(*parameters)))

    def test_values_do_not_depend_on_the_ranks_and_nothing_is_gathered(self):
        """Each run of 4,096 elements has a stream of its own."""
        means = numpy.arange(130.0)
        key, before = int(np.random.default_rng(3).random() * 2**53), self.count("bytes_gathered")
        got = np.random.default_rng(3).poisson(np.asarray(means), (170, 130))
        self.assertEqual(self.count("bytes_gathered"), before)
        runs = numpy.split(numpy.tile(means, 170), range(4096, got.size, 4096))
        streams = (numpy.random.Generator(numpy.random.Philox(key=[key, run])) for run in range(len(runs)))
        want = numpy.concatenate([stream.poisson(run) for stream, run in zip(streams, runs, strict=True)])
        self.assert_same(got, want.reshape(170, 130))

    def test_shapes_and_errors(self):
        for call in ["poisson(size=())", "poisson([1, 2])", "gamma(np.ones(3), size=(0, 3))", "randint(1, 7 / 2, 4)"]:
            self.assert_as_numpy(f"r = np.random.{call} * 0")
        self.assert_as_numpy("r = np.random.binomial(np.arange(9000), np.ones(3).mean())")
        self.assertRaisesRegex(ValueError, "lam", np.random.poisson, 8998 - np.arange(9000))
        self.assertRaisesRegex(ValueError, "broadcast", np.random.poisson, np.ones((2, 9000)), 9000)
        self.assertRaisesRegex(TypeError, "nan", np.random.randint, np.nan)

    def test_correlated_normals(self):
        mean, cov = [1, -2, 0], [[2, 1, 0], [1, 1, 0], [0, 0, 0]]
        drawn = np.random.RandomState(2).multivariate_normal(mean, cov, 20000)
        np.testing.assert_allclose(drawn.mean(0), mean, atol=0.05)
        np.testing.assert_allclose(np.cov(drawn.T), cov, atol=0.08)
        self.assertWarns(RuntimeWarning, np.random.multivariate_normal, [0, 0], [[1, 2], [2, 1]])

    def test_pythons_own_objects(self):
        for source in (np.random, np.random.default_rng(1)):
            np.random.seed(1)
            items = [(str(i), i) for i in range(20)]
            source.shuffle(shuffled := items.copy())
            self.assertCountEqual(shuffled, items)
            self.assertNotEqual(shuffled, items)
            self.assertEqual(source.choice(["up", "down"], p=[0, 1]), "down")
            self.assertCountEqual(source.choice([min, max, None], 3, replace=False), [min, max, None])


if __name__ == "__main__":
    main()
