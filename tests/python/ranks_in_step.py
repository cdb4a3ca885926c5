"""Ranks that free their arrays at different moments stay in step, and ranks that differ are told so."""

import gc

import numpy
import tessera as np
from checks import RankTest, main


def steps(between):
    """Run some steps that leave arrays in cycles, and give the bits of the result, the plans and the messages."""
    with np.Context() as context:
        u = np.sin(np.arange(40000.0))
        for step in range(12):
            flat = u * 1.5
            cycle = [flat, flat + step, flat.reshape(200, 200)]
            cycle.append(cycle)
            square = flat.reshape(400, 100)
            between(context.rank, step, [flat, square])
            del cycle, flat
            square[step] = 1
            between(context.rank, step + 1, [])
            u = square.reshape(-1) / float(square.sum())
        outcome = numpy.asarray(u).tobytes(), context.counters()["plans"], context.counters()["collectives"]
    context.close()
    return outcome


class InStep(RankTest):
    def setUp(self):
        gc.disable()
        self.addCleanup(gc.enable)

    def test_the_collector_changes_no_plan_and_sends_no_message(self):
        never = steps(lambda rank, step, arrays: None)
        self.assertEqual(steps(lambda rank, step, arrays: gc.collect() if (step + rank) % 3 == 0 else None), never)

    def test_one_rank_may_keep_what_the_others_drop(self):
        kept = []
        for step in range(6):
            flat = np.arange(40000.0) + step
            square, other = flat.reshape(200, 200), flat * 2
            if np.context().rank == step % 3:
                kept += [flat, other, other[1:].T]
            total = other.sum()
            del flat, other
            self.assertEqual(float(total), 39999 * 40000 + 80000 * step)
            square[0] = 0
            self.assertEqual(float(square[:, 0].sum()), 200 * 199 * 100 + 199 * step)

    def test_a_failed_call_leaves_nothing_that_only_some_ranks_clear(self):
        a, extra = np.broadcast_to(np.ones(40000), 40000), [np.zeros(40000)]
        np.sync()
        self.assertRaises(ValueError, a.__setitem__, 0, 3.5)
        if np.context().rank == 0:
            extra.clear()
        self.assertEqual(float((a + 1).sum()), 80000)

    def test_values_and_small_work_that_differ_are_refused(self):
        def assign(rank):
            a = np.zeros(3)
            np.sync()
            a[0] = rank
            return a

        def cut(rank):
            a = np.arange(30000)
            np.sync()
            return a[9990 : 10000 + rank]

        if np.context().ranks == 1:
            self.skipTest("one rank cannot differ")
        values = [lambda rank: np.ones(9) * rank, lambda rank: np.ones(2) + numpy.full(2, rank), assign]
        values.append(lambda rank: np.array([0.5, rank / 2]))
        for make in [*values, cut, lambda rank: (np.add if rank else np.multiply)(np.eye(3), 2)]:
            with np.Context() as context:
                self.assertRaises(np.RanksDifferError, lambda: float(make(context.rank).sum()))  # noqa: B023
                self.assertEqual(float(np.ones(40000).sum()), 40000)
            context.close()


if __name__ == "__main__":
    main()
