"""Many ranks and nodes: broadcasts, large teams, sampled figures, and blocks that are dealt to nodes."""

import json
import os
import unittest

import numpy as np
from programs import ProgramTest, by_numpy, disagreement, require_numpy

MIB = 1 << 20
FIGURES = ("bytes_received", "bytes_sent", "bytes_between_nodes")
ON_DEALT_BLOCKS = [
    "r = a[1:-1, 2:] + a[2:, :-2]; r1 = a[3] + a[:, ::-1]; r2 = roll(a, (1, 2), (0, 1))",
    "r = a.sum(axis=0); r1 = a.max(axis=1); r2 = a.argmax(axis=0); r3 = a.argmin()",
    "r = a @ a.T; r1 = a.T @ a; r2 = a.reshape(-1, 6); r3 = linalg.solve(a[:, :90] + 300 * eye(90), a[:, 0])",
    "r = cumsum(a, axis=0); r1 = cumsum(a, axis=1); r2 = sort(a, axis=0); r3 = sort(a, axis=None)",
    "r = a[a > 3]; r1 = a[[5, 80, 2]]; r2 = copy(a); r2[a < 0] = 1; r3 = nonzero(a)[1]",
    "r = unique(a); r1 = a.ravel()[a.ravel() < 0] + 1; r2 = zeros(9000); add.at(r2, arange(150) * 60, a[0])",
]


def stencil(*shape):
    shifts = (f"roll(u, {step}, {axis})" for axis in range(len(shape)) for step in (1, -1))
    return f"u = random({shape}, 1); v = " + " + ".join(shifts)


def integers(*shape):
    return np.random.default_rng(len(shape)).integers(-9, 10, shape).astype(float)


class ScaleTest(ProgramTest):
    def figures(self, action, program, *options, ranks=None):
        result = self.tessera(action, "--stats", "stats.json", *options, "-e", program, ranks=ranks)
        return {**json.loads((self.folder / "stats.json").read_text()), "text": result.stdout}

    def explain(self, program, ranks, *options):
        return self.figures("explain", program, "--ranks", ranks, *options)


class Broadcasts(ScaleTest):
    def test_no_rank_packs_or_sends_a_copy_for_each_receiver(self):
        plan = self.explain("a = random((512000, 1000), 1); c = a @ a[:1000]", 512)
        self.assertEqual(plan["bytes_received"], 8_000_000)
        self.assertEqual(plan["bytes_sent"], 2 * 8_000_000)
        self.assertLessEqual(plan["peak_bytes"], 4 * 8_000_000)

    def test_a_few_receivers_share_one_packed_copy(self):
        plan = self.explain("r = random((5000, 200), 2); s = r @ r[:200].T", 5)
        self.assertEqual(plan["bytes_sent"], 4 * plan["bytes_received"])
        self.assertLessEqual(plan["peak_bytes"], 2 * 1000 * 200 * 8 + 2 * plan["bytes_received"])

    def test_trees_deliver_what_numpy_computes(self):
        inputs = {"a": integers(1300, 110), "b": integers(13, 20000), "c": integers(13 * 140000)}
        programs = [
            "r = a @ a[:110].T",  # two holders, which are members too
            "r = a[500:] @ a[:80].T",
            "r = a[:, None, :50] * a[90:130, :50] + a[None, -50:-10, 50:100]",  # two trees in one exchange
            "r = b[:, :, None][:, :800] + b[3, 100:1500]; r = r[::5, ::9]",
            "r = c[::70000, None] + c[:135000]",
            "r = (c[::140000, None, None] + 0 * c[5:135000])[:, 0, ::-7]",
            "r = copy(a)\nfor i in range(3):\n    r = r + (r[:, None, :] * r[i : i + 60]).sum(axis=1) % 3",
        ]
        for ranks in (7, 13):
            self.assert_as_numpy(programs, inputs, ranks)

    def test_a_run_counts_what_was_predicted(self):
        program = "a = random((4000, 400), 1); c = a @ a[:400].T"  # its tree carries several chunks
        plan = self.explain(program, 8, "--ranks-per-node", 4)
        run = self.figures("eval", program, "--ranks-per-node", 4, "-o", "a=a.npy", "-o", "c=c.npy", ranks=8)
        self.assertEqual([run[key] for key in FIGURES], [plan[key] for key in FIGURES])
        self.assertLess(run["bytes_sent"], 3 * 400 * 400 * 8)
        a = np.load(self.folder / "a.npy")
        np.testing.assert_allclose(np.load(self.folder / "c.npy"), a @ a[:400].T, rtol=1e-12)


class LargeTeams(ScaleTest):
    def test_a_large_result_is_scattered_at_any_team_size(self):
        for ranks in (64, 1000):
            plan = self.explain("a = random((300, 100000000), 1); c = a @ a.T", ranks)
            self.assertIn("reduce-scatter", plan["text"])
            self.assertLess(plan["bytes_received"], 1.2 * 300 * 300 * 8)

    def test_a_large_fold_is_scattered_unless_it_is_broadcast_again(self):
        made = "s = redistribute(random((4000, 1000, 1000), 1), (None, 1, 1)); "
        for ranks in (8, 2000):
            plan = self.explain(made + "m = s.mean(axis=0)", ranks)
            self.assertIn("reduce-scatter", plan["text"])
            self.assertLessEqual(plan["bytes_received"], 8_000_000)
        self.assertNotIn("reduce-scatter", self.explain(made + "d = s - s.mean(axis=0)", 8)["text"])

    def test_scattered_folds_give_what_numpy_computes(self):
        named = {
            "(None, 1, 1)": "r = s.sum(axis=0); r1 = s.max(axis=0)[::-1] + 1; r1[0] = 0",  # several chunks
            "(2, 1, 2)": "m = s.sum(axis=0); r = m[:, 1:] - m[:, :-1]; r1 = m.T * 2",  # teams of two sizes
            "(3, 1, 1)": "r = s[2:].min(axis=0); r1 = s - s.mean(axis=0); r2 = s.var(axis=0)",  # replicas
        }
        inputs = {"a": integers(4, 3, 180001)}
        programs = [f"s = redistribute(a, {parts}); {text}" for parts, text in named.items()]
        for got, text in zip(self.run_programs(programs, inputs, 5), named.values(), strict=True):
            self.assertEqual(disagreement(got, by_numpy(f"s = a; {text}", inputs)), "", text)

    @unittest.skipUnless(os.environ.get("TESSERA_TEST_FULL"), "it needs 35 ranks; set TESSERA_TEST_FULL")
    def test_a_large_team_adds_up_its_sums(self):
        programs = [
            "r = a @ a.T",
            "r = a[:20] @ b.T",
            "r = zeros((70, 70)); r += (a @ a.T).T",
            "r = (a > 8) @ (a.T > 8)",
        ]
        self.assert_as_numpy(programs, {"a": integers(70, 35000), "b": integers(300, 35000)}, 35)


class Samples(ScaleTest):
    def test_a_sample_has_the_busiest_rank(self):
        plan = self.explain(stencil(100003, 100003), 250 * 250)
        self.assertIn("the figures are from", plan["text"])
        self.assertIn("these totals are estimates", plan["text"])
        self.assertNotIn("estimates", self.explain(stencil(100003, 100003), 1024)["text"])
        blocks = plan["text"].split("blocks of up to (")[1].split(")")[0]
        self.assertEqual(plan["bytes_received"], 2 * 8 * sum(map(int, blocks.split(","))))


class Nodes(ScaleTest):
    def test_a_node_holds_the_best_brick(self):
        for shape, brick in (((2048, 2048, 2048), (512, 512, 1024)), ((65536, 65536), (8192, 16384))):
            plan = self.explain(stencil(*shape), 4096, "--ranks-per-node", 128)
            self.assertEqual(plan["bytes_between_nodes"], sum(2 * 8 * np.prod(brick) // side for side in brick))
            self.assertEqual(plan["bytes_received"], self.explain(stencil(*shape), 4096)["bytes_received"])

    def test_a_named_layout_has_the_best_brick_too(self):
        named = stencil(8, 65536, 65536).replace("; v", "; u = redistribute(u, (1, 64, 64)); v")
        plan = self.explain(named, 4096, "--ranks-per-node", 128)
        self.assertEqual(plan["bytes_between_nodes"], 2 * 8 * 8 * (8192 + 16384))

    def test_a_collective_counts_the_share_of_its_team_on_other_nodes(self):
        made = "s = redistribute(random((64, 400, 1000), 1), {}); m = s.sum(axis=0)"
        for parts, share in {(16, 1, 1): 12 / 15, (8, 2, 1): 4 / 7, (4, 4, 1): 0}.items():
            plan = self.explain(made.format(parts), 16, "--ranks-per-node", 4)
            self.assertAlmostEqual(plan["bytes_between_nodes"], 4 * share * plan["bytes_received"], delta=4, msg=parts)

    def test_one_node_has_no_bytes_from_others(self):
        self.assertEqual(self.explain(stencil(64, 64), 16)["bytes_between_nodes"], 0)

    def test_a_run_counts_what_was_predicted(self):
        program, options = stencil(60, 200), ("--ranks-per-node", 2)
        plan, run = self.explain(program, 6, *options), self.figures("eval", program, *options, ranks=6)
        self.assertEqual([run[key] for key in FIGURES], [plan[key] for key in FIGURES])
        self.assertEqual(run["bytes_between_nodes"], 2 * 60 * 8)

    def test_dealt_blocks_give_what_numpy_computes(self):
        os.environ["TESSERA_RANKS_PER_NODE"] = "2"
        self.addCleanup(os.environ.pop, "TESSERA_RANKS_PER_NODE")
        for ranks in (4, 6):
            self.assert_as_numpy(ON_DEALT_BLOCKS, {"a": integers(90, 150)}, ranks)


if __name__ == "__main__":
    require_numpy()
    unittest.main()
