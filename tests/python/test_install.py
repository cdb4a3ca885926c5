"""pip installs the package into a clean environment, which then runs a job."""

import sys
import unittest

from support import JOBS, LAUNCHER, CommandTest


class Install(CommandTest):
    def test_a_wheel_built_from_a_git_url(self):
        python = self.folder / "environment/bin/python"
        clean = {"PYTHONPATH": ""}
        self.launch([sys.executable, "-m", "venv", "environment"], environment=clean)
        source = f"git+file://{JOBS.parent}#subdirectory=dist/python"
        self.launch([python, "-m", "pip", "wheel", "--no-deps", source], environment=clean, seconds=1500)
        self.launch([python, "-m", "pip", "install", *self.folder.glob("tessera-*.whl")], environment=clean)
        script = """
import tessera as np
x = np.fft.fft(np.sort(np.arange(3e5)[::-1]))[0].real + ((np.arange(2.0**23) * 2 + 1) / 4 + 1).sum()
np.print(int(round(x)), np.counters()["compilations"] > 0, "site-packages" in np.__file__)"""
        result = self.launch(
            [*LAUNCHER, 2, python, "-c", script], environment=clean | {"XDG_CACHE_HOME": str(self.folder)}
        )
        self.assertEqual(result.stdout, f"{299999 * 150000 + 2**44 + 2**23} True True\n")


if __name__ == "__main__":
    unittest.main()
