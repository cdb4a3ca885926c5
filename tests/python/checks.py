"""What the suites that run on every rank share."""

import os
import sys
import unittest

import numpy
import tessera


class RankTest(unittest.TestCase):
    def assert_same(self, got, want, what=""):
        self.assertIsInstance(got, tessera._core.operand, what)
        self.assertEqual((got.dtype, got.shape), (want.dtype, want.shape), what)
        tolerance = 64 * numpy.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
        numpy.testing.assert_allclose(numpy.asarray(got), want, rtol=tolerance, atol=tolerance, err_msg=what)

    def assert_as_numpy(self, script):
        """A script gives the same `r` whichever module `np` is."""
        ours, theirs = {"np": tessera, "numpy": numpy}, {"np": numpy, "numpy": numpy}
        exec(script, theirs)
        exec(script, ours)
        self.assert_same(ours["r"], numpy.asarray(theirs["r"]), script)

    def count(self, name):
        tessera.sync()
        return tessera.counters()[name]


def main():
    """A failure ends the run at once, since the ranks may then be out of step."""
    try:
        rank = tessera.context().rank
    except (NotImplementedError, RuntimeError) as error:
        if os.environ["TESSERA_DEVICE"] == "native":
            raise
        print(f"skipped: {error}")
        sys.exit(77)
    unittest.main(failfast=True, verbosity=int(rank == 0))
