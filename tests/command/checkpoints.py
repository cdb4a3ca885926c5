"""Reading what interrupted_save left, with NumPy alone, as docs/files.md describes."""

import numpy as np
from support import CommandTest


def checksum(data):
    words = np.frombuffer(data + bytes(-len(data) % 4), "<u4")
    spread = np.arange(1, len(words) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return f"{int((words * (spread ^ spread >> np.uint64(32) | np.uint64(1))).sum()):016x}"


class SaveTest(CommandTest):
    def read_checkpoint(self, folder):
        text = (folder / "checkpoint.txt").read_bytes()
        first, step, generation, *tensors, end = (line.split() for line in text.decode().splitlines())
        self.assertEqual(first, ["tessera", "checkpoint", "1"])
        self.assertEqual(end[1], checksum(text[: text.rindex(b"end ")]))
        arrays = {}
        for _, name, size, wanted in tensors:
            file = folder / generation[1] / f"{name}.npy"
            self.assertEqual((file.stat().st_size, checksum(file.read_bytes())), (int(size), wanted))
            arrays[name] = np.load(file)
        return int(step[1]), arrays

    def whole_steps(self, folder):
        """The steps that the checkpoint and the file hold, each of which must be all of one save."""
        step, arrays = self.read_checkpoint(folder / "run")
        self.assert_same(arrays["u"], np.full((300, 200), float(step)))
        self.assert_same(arrays["v"], np.array([step % 100], np.int8))
        u = np.load(folder / "u.npy")
        self.assert_same(u, np.full((300, 200), u[0, 0]))
        return step, int(u[0, 0])
