""".npy files as NumPy and other writers make them, read and written through the command."""

import io
import os
import signal
import subprocess
import unittest

import numpy as np
from support import BIN, DTYPES, CommandTest, repeated, sample


def with_header(text, data=b""):
    return b"\x93NUMPY\x02\x00" + len(text).to_bytes(4, "little") + text.encode() + data


def saved(array, save=np.save):
    stream = io.BytesIO()
    save(stream, array)
    return stream.getvalue()


class Reading(CommandTest):
    def test_every_dtype_byte_order_storage_order_and_version(self):
        arrays = [sample((5, 3, 4), np.dtype(dtype).newbyteorder(order)) for dtype in DTYPES for order in "<>"]
        arrays += [sample(shape, "float64") for shape in [(), (0,), (3, 0, 2), (1,), (2,) * 16, (3, 1500), (700, 600)]]
        arrays += [np.asfortranarray(array) for array in arrays if array.ndim > 1]
        expected = {f"{i}.npy": array for i, array in enumerate(arrays)}
        for i, (name, array) in enumerate(expected.items()):
            with (self.folder / name).open("wb") as file:
                np.lib.format.write_array(file, array, version=(i % 3 + 1, 0))
        for ranks in (1, 4, 7):
            self.assert_loads(expected, ranks)

    def test_other_writers_headers(self):
        array = np.arange(6, dtype="<i4").reshape(2, 3)
        headers = [
            '{"descr":"<i4","fortran_order":False,"shape":(2,3)}',
            "{ 'shape' : ( 2 , 3 , ) ,\t'descr' : '=i4' ,\n 'fortran_order' : False , }\n",
            "{u'descr': u'<i4', u'fortran_order': False, u'shape': (2L, 3L), }",
            "{'descr': '<i4', 'fortran_order': False, 'shape': (2, 3), }" + " " * 100000 + "\n",
        ]
        for i, header in enumerate(headers):
            (self.folder / f"{i}.npy").write_bytes(with_header(header, array.tobytes()))
        self.assert_loads({f"{i}.npy": array for i in range(len(headers))}, 3)

    def test_any_byte_but_zero_is_true(self):
        np.save(self.folder / "a.npy", np.array([0, 1, 2, 255], np.uint8).view(bool))
        self.assertEqual(self.tessera("eval", "-i", "a=a.npy", "-e", "print(a.sum())").stdout, "3\n")

    def test_refusals_name_the_file_and_the_cause(self):
        good = saved(np.arange(100.0))
        of_shape = "{{'descr': '<f8', 'fortran_order': False, 'shape': {}}}".format
        for words, content in [
            ("empty", b""),
            ("not an .npy file", b"1,2,3\n4,5,6\n"),
            ("truncated", good[:-1]),
            ("truncated", good[:40]),
            ("truncated", with_header(of_shape((10**6, 10**6)))),
            ("version 9", good[:6] + b"\x09" + good[7:]),
            (r"\.npz", saved(np.arange(3), np.savez)),
            ("object", saved(np.array([{}, 1], object))),
            ("record", saved(np.zeros(2, [("x", "f8"), ("y", "i4")]))),
            ("'<U3'", saved(np.array(["abc"]))),
            ("16 axes", saved(np.zeros((1,) * 17))),
            ("malformed", with_header(of_shape((-1,)))),
            ("malformed", with_header("{'descr': '<f8', 'shape': (1,)}", bytes(8))),
            ("shape", with_header(of_shape((2**40, 2**40)))),
        ]:
            with self.subTest(words):
                (self.folder / "bad.npy").write_bytes(content)
                self.refused(f"'bad.npy'.*{words}", "eval", "-i", "a=bad.npy", "-o", "a=out.npy", "-e", "")

    def test_a_named_pipe_is_refused_without_waiting(self):
        os.mkfifo(self.folder / "pipe.npy")
        self.refused("not a regular file", "eval", "-i", "a=pipe.npy", "-e", "", ranks=2)


class Writing(CommandTest):
    def test_views_and_numbers(self):
        a = np.arange(24).reshape(4, 6)
        expected = {"t": a.T, "s": a[::-1, 1::2], "b": np.broadcast_to(a[0], (3, 6)), "n": np.array(2.5)}
        program = "a = arange(24).reshape(4, 6); t = a.T; s = a[::-1, 1::2]; b = broadcast_to(a[0], (3, 6)); n = 2.5"
        self.tessera("eval", "-e", program, *repeated("-o", {name: f"{name}.npy" for name in expected}), ranks=3)
        for name, array in expected.items():
            self.assert_same(np.load(self.folder / f"{name}.npy"), array, name)

    def test_file_names_are_only_text(self):
        names = ["a b.npy", "$(touch x);`y`.npy", "%s%n.npy", "a=b.npy", "é\n'\".npy", "-e.npy", "n" * 251 + ".npy"]
        self.tessera("eval", "-e", "x = arange(5)", *[w for name in names for w in ("-o", f"x={name}")], ranks=2)
        self.assertEqual({path.name for path in self.folder.iterdir()}, set(names))
        self.assert_loads(dict.fromkeys(names, np.arange(5)), 2)

    def test_a_link_and_permissions_are_kept(self):
        target, link = self.folder / "target.npy", self.folder / "link.npy"
        np.save(target, np.zeros(9))
        target.chmod(0o640)
        link.symlink_to(target.name)
        self.tessera("eval", "-e", "x = arange(3)", "-o", "x=link.npy", ranks=2)
        self.assertTrue(link.is_symlink())
        self.assertEqual(target.stat().st_mode & 0o777, 0o640)
        self.assert_same(np.load(target), np.arange(3))

    def test_a_link_to_a_file_that_is_yet_to_be_made(self):
        (self.folder / "scratch").mkdir()
        (self.folder / "link.npy").symlink_to("scratch/next.npy")
        (self.folder / "scratch/next.npy").symlink_to("target.npy")
        self.tessera("eval", "-e", "x = arange(3)", "-o", "x=link.npy", ranks=2)
        self.assertTrue((self.folder / "link.npy").is_symlink())
        self.assert_same(np.load(self.folder / "scratch/target.npy"), np.arange(3))

    def test_a_process_killed_while_it_saves_leaves_the_earlier_file(self):
        np.save(self.folder / "x.npy", np.arange(3))
        command = [BIN / "tessera", "eval", "-e", "x = ones(2**25)", "-o", "x=x.npy"]
        with subprocess.Popen(command, cwd=self.folder) as process:
            while process.poll() is None and not any(self.folder.glob(".tessera-*")):
                pass
            process.kill()
        self.assertEqual(process.returncode, -signal.SIGKILL)
        self.assert_same(np.load(self.folder / "x.npy"), np.arange(3))


class Series(CommandTest):
    def test_files_are_stacked_in_natural_order(self):
        layers = sample((13, 40, 3, 50), "float32")
        for i, layer in enumerate(layers):
            np.save(self.folder / f"snap[{i}].npy", [layer, np.asfortranarray(layer), layer.astype(">f4")][i % 3])
            np.save(self.folder / f"t{i // 5}_{i % 5 * 30:0{i % 2 * 4}d}.npy", np.int8(i))
            np.save(self.folder / f"empty{i}.npy", np.ones((0, 2)))
        np.save(self.folder / "empty*1.npy", np.arange(3))
        expected = {"snap[*].npy": layers, "t*_*.npy": np.arange(13, dtype="int8"), "*[7].npy": layers[7:8]}
        expected |= {"empty1*.npy": np.ones((4, 0, 2)), "empty*1.npy": np.arange(3)}
        for ranks in (1, 3, 4):
            self.assert_loads(expected, ranks)

    def test_a_series_that_is_not_one_is_refused(self):
        for i in range(7):
            np.save(self.folder / f"shape{i}.npy", np.ones(3 + (i > 3)))
            np.save(self.folder / f"dtype{i}.npy", np.ones(3, "f4" if i == 6 else "f8"))
            (self.folder / f"cut{i}.npy").write_bytes(saved(np.ones(9))[: -8 if i == 2 else None])
        np.save(self.folder / "deep0.npy", np.ones((1,) * 16))
        cases = {"none": "no file matches", "shape": r"'shape4.npy'.*\(4,\).*'shape0.npy'.*\(3,\)"}
        for stem, words in (
            cases | {"dtype": "'dtype6.npy'.*float32.*float64", "cut": "'cut2.npy'", "deep": "16"}
        ).items():
            self.refused(words, "eval", "-i", f"x={stem}*.npy", "-e", "", ranks=3)
        self.refused("'dtype6.npy'", "explain", "--ranks", 64, "-i", "x=dtype*.npy", "-e", "")


if __name__ == "__main__":
    unittest.main()
